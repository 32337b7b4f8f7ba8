//! A block: one reference to live memory, which only its `Drop` gives up.
//!
//! Safe code reaches the bytes only through `copy`, in the host's memory, and reads only those that
//! are known to be initialised.

use crate::{copy::copy, error::check, sys, Error, Heap, Result};
use std::{mem, ptr, slice};

/// Registered memory, which is freed when the last of its clones is dropped.
///
/// It cannot outlive its heap,
/// ```compile_fail,E0505
/// let heap = rmaheap::Heap::new(&Default::default()).unwrap();
/// let block = heap.alloc(1).unwrap();
/// drop(heap);
/// drop(block);
/// ```
/// not even on another thread,
/// ```compile_fail,E0597
/// let heap = rmaheap::Heap::new(&Default::default()).unwrap();
/// let block = heap.alloc(1).unwrap();
/// std::thread::spawn(move || drop(block));
/// ```
/// and its key cannot outlive it.
/// ```compile_fail,E0505
/// let heap = rmaheap::Heap::new(&Default::default()).unwrap();
/// let block = heap.alloc(1).unwrap();
/// let key = block.rkey();
/// drop(block);
/// println!("{key:?}");
/// ```
#[derive(Debug)]
pub struct Block<'heap> {
    heap: &'heap Heap,
    address: *mut u8,
    size: usize,
    initialised: usize,
}

// SAFETY: any thread may free, retain or tag a block, and copies are atomic.
unsafe impl Send for Block<'_> {}
unsafe impl Sync for Block<'_> {}

impl<'heap> Block<'heap> {
    /// # Safety
    /// The caller gives up a reference to a block of `size` bytes, allocated with `flags`.
    #[inline]
    pub(crate) unsafe fn new(heap: &'heap Heap, address: *mut u8, size: usize, flags: u32) -> Self {
        let initialised = if flags & sys::RMH_ZERO != 0 { size } else { 0 };
        Self { heap, address, size, initialised }
    }

    /// The address, for a transport. It may be a device's.
    #[inline]
    pub fn as_ptr(&self) -> *mut u8 {
        self.address
    }

    /// The size that was asked for.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// From the start of the buffer of [`Heap::over`], or else of the block's pool.
    pub fn offset(&self) -> usize {
        self.address as usize - self.heap.origin.unwrap_or(self.region().base as usize)
    }

    /// The block's pool.
    pub fn region(&self) -> &sys::rmh_region_t {
        // SAFETY: a region is valid, and does not change, while any block in it is live.
        unsafe { &*sys::rmh_region_of(self.heap.as_raw(), self.address.cast()) }
    }

    /// UCX's packed key for the whole pool. It is empty without UCX.
    pub fn rkey(&self) -> &[u8] {
        // SAFETY: the key lasts as long as its region.
        unsafe { slice_or_empty(self.region().rkey.cast(), self.region().rkey_length) }
    }

    /// The pool's keys, one for each of the heap's `registrations`.
    pub fn keys(&self) -> &[sys::rmh_keys_t] {
        // SAFETY: the keys last as long as their region.
        unsafe { slice_or_empty(self.region().keys, self.region().key_count) }
    }

    /// A word of the caller's, which clones share. It starts as 0.
    pub fn tag(&self) -> u64 {
        let mut tag = 0;
        // SAFETY: the block is live, so this cannot fail.
        unsafe { sys::rmh_get_tag(self.heap.as_raw(), self.address.cast(), &mut tag) };
        tag
    }

    /// Sets the word by which an eviction names this block.
    pub fn set_tag(&self, tag: u64) -> Result<()> {
        // SAFETY: `self` holds a reference.
        check(unsafe { sys::rmh_set_tag(self.heap.as_raw(), self.address.cast(), tag) })
    }

    /// Another reference to the same bytes. `clone` panics where this fails.
    pub fn try_clone(&self) -> Result<Self> {
        // SAFETY: `self` holds a reference, and the new one goes to the clone.
        check(unsafe {
            sys::rmh_retain(self.heap.as_raw(), self.address.cast(), ptr::null_mut())
        })?;
        Ok(Self { ..*self })
    }

    /// Whether the memory is the host's. A device's cannot be read or written through a `Block`.
    pub fn is_host_memory(&self) -> bool {
        let region = self.region();
        region.memory_type == 0 && region.placement & sys::RMH_PLACE_NIC == 0
    }

    /// How many bytes from the start this `Block` may read. A clone starts with the same number.
    pub fn initialised(&self) -> usize {
        self.initialised
    }

    /// Lets [`read`](Self::read) have the first `length` bytes, as after a peer's put.
    ///
    /// # Safety
    /// Something has written them.
    pub unsafe fn assume_initialised(&mut self, length: usize) {
        assert!(length <= self.size, "{length} bytes are more than the block's {}", self.size);
        self.initialised = self.initialised.max(length);
    }

    /// Copies bytes in. They can be read back if no uninitialised byte comes before them.
    pub fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        let to = self.locate(offset, bytes.len(), self.size, "allocated")?;
        // SAFETY: the range is in a live block of the host's, which safe code has no slice of.
        unsafe { copy(bytes.as_ptr(), to, bytes.len()) };
        if offset <= self.initialised {
            self.initialised = self.initialised.max(offset + bytes.len());
        }
        Ok(())
    }

    /// Copies initialised bytes out. A write at the same time gives a mix of old and new ones.
    pub fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let from = self.locate(offset, bytes.len(), self.initialised, "initialised")?;
        // SAFETY: as in `write`, and the range is initialised.
        unsafe { copy(from, bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    /// The initialised bytes, without a copy.
    ///
    /// # Safety
    /// No clone or peer writes to them while the slice lasts.
    pub unsafe fn as_slice(&self) -> Result<&[u8]> {
        Ok(slice::from_raw_parts(self.host_address()?, self.initialised))
    }

    /// The initialised bytes, to change in place.
    ///
    /// # Safety
    /// No clone or peer reads or writes them while the slice lasts.
    pub unsafe fn as_mut_slice(&mut self) -> Result<&mut [u8]> {
        Ok(slice::from_raw_parts_mut(self.host_address()?, self.initialised))
    }

    /// Gives up the reference without freeing it, for calls in [`sys`].
    pub fn into_raw(self) -> *mut u8 {
        mem::ManuallyDrop::new(self).address
    }

    fn host_address(&self) -> Result<*mut u8> {
        if self.is_host_memory() {
            return Ok(self.address);
        }
        let sentence = "cannot touch a device's memory: use a transfer of your own";
        Err(Error::new(sys::RMH_ERR_UNSUPPORTED, sentence))
    }

    fn locate(&self, offset: usize, length: usize, limit: usize, state: &str) -> Result<*mut u8> {
        let address = self.host_address()?;
        if offset <= limit && length <= limit - offset {
            return Ok(address.wrapping_add(offset));
        }
        let sentence = format!(
            "cannot copy {length} bytes at offset {offset}: only the block's first {limit} are {state}"
        );
        Err(Error::new(sys::RMH_ERR_INVALID, sentence))
    }
}

impl Clone for Block<'_> {
    fn clone(&self) -> Self {
        self.try_clone().unwrap_or_else(|error| panic!("{error}"))
    }
}

impl Drop for Block<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `self` holds a reference, so this cannot fail.
        unsafe { sys::rmh_free_sized(self.heap.as_raw(), self.address.cast(), self.size) };
    }
}

unsafe fn slice_or_empty<'a, T>(start: *const T, length: usize) -> &'a [T] {
    if start.is_null() {
        return &[];
    }
    slice::from_raw_parts(start, length)
}
