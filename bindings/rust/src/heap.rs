//! A heap. It owns all the memory that safe code can give it, so forgetting a heap only leaks.

use crate::{error::check, sys, Block, Error, Result};
use std::{mem, mem::MaybeUninit, os::raw::c_int, ptr, time::Duration};

extern "C" {
    fn getpagesize() -> c_int;
}

/// A heap's statistics.
pub type Stats = sys::rmh_stats_t;

/// The fields of `rmh_config_t` that are plain numbers. Zero means the default.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Config {
    pub initial_bytes: usize,
    pub max_bytes: usize,
    pub max_pool_bytes: usize,
    pub cache_bytes: usize,
    /// Such as [`sys::RMH_NO_UCX`].
    pub flags: u64,
    pub max_pools: usize,
    pub headroom_bytes: usize,
    pub spare_bytes: usize,
    pub idle_ms: u64,
    /// Such as [`sys::RMH_PLACE_PREFAULT`].
    pub placement: u64,
    pub numa_nodes: u64,
    pub memory_type: u64,
    pub exact_sizes: [usize; sys::RMH_EXACT_SIZES_MAX],
    pub max_cached_size: usize,
    pub start_threads: usize,
}

impl Config {
    /// For [`Heap::from_raw_config`], once its pointers are filled in.
    pub fn to_raw(&self) -> sys::rmh_config_t {
        sys::rmh_config_t {
            struct_size: mem::size_of::<sys::rmh_config_t>(),
            initial_bytes: self.initial_bytes,
            max_bytes: self.max_bytes,
            max_pool_bytes: self.max_pool_bytes,
            cache_bytes: self.cache_bytes,
            flags: self.flags,
            max_pools: self.max_pools,
            headroom_bytes: self.headroom_bytes,
            spare_bytes: self.spare_bytes,
            idle_ms: self.idle_ms,
            placement: self.placement,
            numa_nodes: self.numa_nodes,
            memory_type: self.memory_type,
            exact_sizes: self.exact_sizes,
            max_cached_size: self.max_cached_size,
            start_threads: self.start_threads,
            // SAFETY: the other fields are numbers, raw pointers and optional functions.
            ..unsafe { mem::zeroed() }
        }
    }
}

/// What to allocate. A `usize` converts to one.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub(crate) size: usize,
    pub(crate) alignment: usize,
    pub(crate) flags: u32,
}

impl Request {
    /// Uninitialised bytes, aligned to 64.
    #[inline]
    pub const fn new(size: usize) -> Self {
        Self { size, alignment: 0, flags: 0 }
    }

    /// Aligned to a power of two.
    pub const fn aligned(self, alignment: usize) -> Self {
        Self { alignment, ..self }
    }

    /// All zero, and so initialised.
    pub const fn zeroed(self) -> Self {
        Self { flags: self.flags | sys::RMH_ZERO, ..self }
    }

    /// Fails with `Again` rather than register or wait.
    pub const fn no_wait(self) -> Self {
        Self { flags: self.flags | sys::RMH_NO_WAIT, ..self }
    }

    /// Takes from `headroom_bytes` if all else fails.
    pub const fn use_headroom(self) -> Self {
        Self { flags: self.flags | sys::RMH_USE_HEADROOM, ..self }
    }
}

impl From<usize> for Request {
    #[inline]
    fn from(size: usize) -> Self {
        Self::new(size)
    }
}

/// The buffer of [`Heap::over`]. It is a raw pointer, since moving a `Box` would claim its bytes.
#[derive(Debug)]
struct Buffer(*mut dyn Send);

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: it came from `Box::into_raw`, and no heap uses it any more.
        drop(unsafe { Box::from_raw(self.0) });
    }
}

/// Registered memory, for any number of threads. Dropping it deregisters that memory.
#[derive(Debug)]
pub struct Heap {
    raw: *mut sys::rmh_heap_t,
    pub(crate) origin: Option<usize>,
    buffer: Option<Buffer>,
}

// SAFETY: only destroy and check may not overlap other calls, and both take `&mut self`. The buffer
// is `Send`, and `&self` never reaches it.
unsafe impl Send for Heap {}
unsafe impl Sync for Heap {}

impl Heap {
    /// A heap that maps and registers its own pools.
    pub fn new(config: &Config) -> Result<Self> {
        // SAFETY: every pointer is null.
        unsafe { Self::from_raw_config(&config.to_raw()) }
    }

    /// A heap with a UCX context, a provider, registrations or events of the caller's.
    ///
    /// # Safety
    /// The pointers are as `rmaheap.h` asks, on any thread, until the heap is dropped. A provider
    /// sets `memory_type` for memory that the CPU cannot touch.
    pub unsafe fn from_raw_config(config: &sys::rmh_config_t) -> Result<Self> {
        let mut raw = ptr::null_mut();
        check(sys::rmh_heap_create(config, &mut raw))?;
        Ok(Self { raw, origin: None, buffer: None })
    }

    /// A heap of the whole pages of `buffer`, such as a `Vec<u8>`, which it drops when it ends.
    ///
    /// A borrow will not do: `mem::forget` would end it while peers could still write.
    /// ```compile_fail,E0597
    /// let mut buffer = vec![0u8; 1 << 20];
    /// std::mem::forget(rmaheap::Heap::over(&mut buffer[..], &Default::default()));
    /// ```
    pub fn over(buffer: impl AsMut<[u8]> + Send + 'static, config: &Config) -> Result<Self> {
        let boxed = Box::into_raw(Box::new(buffer));
        let buffer = Buffer(boxed);
        // SAFETY: nothing else uses or moves the buffer until the heap is destroyed.
        let mut heap = unsafe {
            let bytes = (*boxed).as_mut();
            Self::over_raw(bytes.as_mut_ptr(), bytes.len(), config)?
        };
        heap.buffer = Some(buffer);
        Ok(heap)
    }

    /// The same for a range, which holds memory of the config's `memory_type`.
    ///
    /// # Safety
    /// The range is writable, and is used only through blocks until the heap is dropped. If the
    /// heap is forgotten, that means for ever.
    pub unsafe fn over_raw(start: *mut u8, length: usize, config: &Config) -> Result<Self> {
        let page = getpagesize() as usize;
        let skipped = (start as usize).wrapping_neg() % page;
        let region = sys::rmh_region_t {
            base: start.wrapping_add(skipped).cast(),
            length: length.saturating_sub(skipped) / page * page,
            memory_type: config.memory_type,
            ..mem::zeroed()
        };
        if region.length == 0 {
            let sentence = format!(
                "cannot make a heap of {length} bytes at {start:p}: pass a whole page of {page}"
            );
            return Err(Error::new(sys::RMH_ERR_INVALID, sentence));
        }
        let flags = config.flags | sys::RMH_ADOPTED_ONLY;
        let mut heap = Self::new(&Config { flags, memory_type: 0, ..config.clone() })?;
        check(sys::rmh_adopt(heap.raw, &region, 0))?;
        heap.origin = Some(start as usize);
        Ok(heap)
    }

    /// For calls in [`sys`].
    #[inline]
    pub fn as_raw(&self) -> *mut sys::rmh_heap_t {
        self.raw
    }

    /// Allocates a block, and grows the heap if it must.
    #[inline]
    pub fn alloc(&self, request: impl Into<Request>) -> Result<Block<'_>> {
        let request @ Request { size, alignment, flags } = request.into();
        // SAFETY: either call gives a new block if it succeeds.
        unsafe {
            if alignment == 0 && flags == 0 {
                // This call is the faster, since it does not look up the region.
                let address = sys::rmh_alloc(self.raw, size);
                if address.is_null() {
                    return Err(Error::last(sys::rmh_alloc_refusal()));
                }
                return Ok(Block::new(self, address.cast(), size, 0));
            }
            self.deliver(request, |block| {
                sys::rmh_alloc_block(self.raw, size, alignment, flags, block)
            })
        }
    }

    /// The same, but sleeps while there is no room. `None` waits for ever.
    pub fn alloc_wait(
        &self,
        request: impl Into<Request>,
        timeout: Option<Duration>,
    ) -> Result<Block<'_>> {
        let request @ Request { size, alignment, flags } = request.into();
        let ns = timeout.and_then(|t| t.as_nanos().try_into().ok()).unwrap_or(sys::RMH_FOREVER);
        // SAFETY: as in `alloc`.
        unsafe {
            self.deliver(request, |block| {
                sys::rmh_alloc_wait(self.raw, size, alignment, flags, ns, block)
            })
        }
    }

    /// Makes the time run out for every wait, for good.
    pub fn stop_waiting(&self) {
        // SAFETY: the heap is live, as in every call below.
        unsafe { sys::rmh_stop_waiting(self.raw) }
    }

    /// Allocates `count` blocks, or none.
    pub fn alloc_batch(&self, request: impl Into<Request>, count: usize) -> Result<Vec<Block<'_>>> {
        let Request { size, alignment, flags } = request.into();
        let (mut addresses, mut blocks) = (Vec::new(), Vec::new());
        if addresses.try_reserve_exact(count).and(blocks.try_reserve_exact(count)).is_err() {
            let sentence = format!("cannot list {count} blocks: ask for fewer");
            return Err(Error::new(sys::RMH_ERR_NO_MEMORY, sentence));
        }
        // SAFETY: there is room for `count` addresses, and success fills in all of them.
        unsafe {
            let list = addresses.as_mut_ptr();
            check(sys::rmh_alloc_batch(self.raw, size, alignment, flags, count, list))?;
            addresses.set_len(count);
            blocks.extend(addresses.iter().map(|a| Block::new(self, a.cast(), size, flags)));
        }
        Ok(blocks)
    }

    /// Registers what it takes for `count` more blocks of `size` to fit.
    pub fn reserve(&self, size: usize, count: usize) -> Result<()> {
        check(unsafe { sys::rmh_reserve(self.raw, size, count) })
    }

    /// Grows ahead of demand, and trims after `idle_ms`. Call it from a progress loop.
    pub fn maintain(&self) -> Result<()> {
        check(unsafe { sys::rmh_maintain(self.raw) })
    }

    /// Releases empty pools down to `keep_bytes`, and returns how many bytes went.
    pub fn trim(&self, keep_bytes: usize) -> usize {
        unsafe { sys::rmh_trim(self.raw, keep_bytes) }
    }

    /// Replaces the cap; 0 means none. After `Busy` or `Again` it is set, but not yet met.
    pub fn set_max_bytes(&self, max_bytes: usize) -> Result<()> {
        check(unsafe { sys::rmh_set_max_bytes(self.raw, max_bytes) })
    }

    /// The bytes of the pages in use. It never blocks, so it suits a watermark.
    pub fn used_bytes(&self) -> usize {
        unsafe { sys::rmh_used_bytes(self.raw) }
    }

    /// Takes time in proportion to the memory in use.
    pub fn stats(&self) -> Result<Stats> {
        // SAFETY: every field is a number.
        let mut stats = Stats { struct_size: mem::size_of::<Stats>(), ..unsafe { mem::zeroed() } };
        check(unsafe { sys::rmh_heap_stats(self.raw, &mut stats) })?;
        Ok(stats)
    }

    /// Audits the heap's metadata.
    pub fn check(&mut self) -> Result<()> {
        check(unsafe { sys::rmh_check(self.raw) })
    }

    /// # Safety
    /// If `call` succeeds, it has filled in a new block that meets `request`.
    #[inline]
    pub(crate) unsafe fn deliver(
        &self,
        request: Request,
        call: impl FnOnce(*mut sys::rmh_block_t) -> sys::rmh_status_t,
    ) -> Result<Block<'_>> {
        let mut block = MaybeUninit::uninit();
        check(call(block.as_mut_ptr()))?;
        Ok(Block::new(self, block.assume_init().address.cast(), request.size, request.flags))
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the heap, so any block that is still live was forgotten.
        unsafe { sys::rmh_heap_destroy(self.raw, sys::RMH_FORCE) };
    }
}
