//! Copies to and from memory that clones and peers may write meanwhile.
//!
//! Each byte of that memory is read or written as a relaxed atomic, so a race tears the copy but is
//! not undefined.

/// # Safety
/// Both ranges are mapped and apart, and the one at `from` is initialised.
#[cfg(target_arch = "x86_64")]
pub(crate) unsafe fn copy(from: *const u8, to: *mut u8, length: usize) {
    std::arch::asm!(
        "rep movsb",
        inout("rsi") from => _,
        inout("rdi") to => _,
        inout("rcx") length => _,
        options(nostack, preserves_flags)
    );
}

/// # Safety
/// Both ranges are mapped and apart, and the one at `from` is initialised.
#[cfg(not(target_arch = "x86_64"))]
pub(crate) unsafe fn copy(from: *const u8, to: *mut u8, length: usize) {
    use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
    for i in 0..length {
        let byte = (*from.add(i).cast::<AtomicU8>()).load(Relaxed);
        (*to.add(i).cast::<AtomicU8>()).store(byte, Relaxed);
    }
}
