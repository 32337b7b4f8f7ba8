//! Eviction through closures.
//!
//! Only dropping a `Block` frees a victim, so one that is still owned stays. A closure's panic is
//! held until the C call has returned, and no closure runs meanwhile.

use crate::{sys, Block, Heap, Request, Result};
use std::panic::{self, AssertUnwindSafe};
use std::{any::Any, mem, os::raw::c_void, ptr};

/// The cost of a block that must stay.
pub const KEEP: u64 = sys::RMH_KEEP;

/// Names a block, which another thread may have dropped by now.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Victim {
    /// As from [`Block::as_ptr`].
    pub address: usize,
    /// What it takes up, which is at least [`Block::size`].
    pub size: usize,
    /// As from [`Block::tag`].
    pub tag: u64,
}

struct Closures<'call> {
    cost: &'call mut dyn FnMut(Victim) -> u64,
    evict: &'call mut dyn FnMut(Victim),
    panic: Option<Box<dyn Any + Send>>,
}

/// Returns `None` once a closure has panicked.
unsafe fn guarded<T>(
    context: *mut c_void,
    victim: *const sys::rmh_victim_t,
    call: impl FnOnce(&mut Closures<'_>, Victim) -> T,
) -> Option<T> {
    let closures = &mut *context.cast::<Closures<'_>>();
    if closures.panic.is_some() {
        return None;
    }
    let sys::rmh_victim_t { address, size, tag } = *victim;
    let victim = Victim { address: address as usize, size, tag };
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| call(closures, victim)));
    outcome.map_err(|payload| closures.panic = Some(payload)).ok()
}

unsafe extern "C" fn on_cost(context: *mut c_void, victim: *const sys::rmh_victim_t) -> u64 {
    guarded(context, victim, |closures, victim| (closures.cost)(victim)).unwrap_or(KEEP)
}

unsafe extern "C" fn on_evict(context: *mut c_void, victim: *const sys::rmh_victim_t) {
    guarded(context, victim, |closures, victim| (closures.evict)(victim));
}

impl Heap {
    /// Allocates for a cache. At the cap, `evict` is asked to drop the `Block` of each victim, and
    /// may decline. Only blocks with a tag are victims. A panic in `evict` reaches the caller.
    pub fn alloc_evicting(
        &self,
        request: impl Into<Request>,
        evict: impl FnMut(Victim),
    ) -> Result<Block<'_>> {
        let cost = |victim: Victim| if victim.tag == 0 { KEEP } else { victim.size as u64 };
        self.alloc_evicting_by(request, None, cost, evict)
    }

    /// The same, but the block at the address `near` is offered first, even if it has clones, and
    /// `cost` says what losing each block would cost, or [`KEEP`].
    pub fn alloc_evicting_by(
        &self,
        request: impl Into<Request>,
        near: Option<usize>,
        mut cost: impl FnMut(Victim) -> u64,
        mut evict: impl FnMut(Victim),
    ) -> Result<Block<'_>> {
        let request = request.into();
        let mut closures = Closures { cost: &mut cost, evict: &mut evict, panic: None };
        let eviction = sys::rmh_eviction_t {
            struct_size: mem::size_of::<sys::rmh_eviction_t>(),
            size: request.size,
            alignment: request.alignment,
            near: near.unwrap_or(0) as *const c_void,
            cost: Some(on_cost),
            context: ptr::addr_of_mut!(closures).cast(),
        };
        // SAFETY: the callbacks run one at a time, on this thread, before the call returns.
        let block = unsafe {
            self.deliver(request, |block| {
                let flags = request.flags;
                sys::rmh_alloc_evicting(self.as_raw(), &eviction, Some(on_evict), flags, block)
            })
        };
        match closures.panic {
            Some(payload) => panic::resume_unwind(payload),
            None => block,
        }
    }
}
