//! The declarations of `rmaheap.h`, which gives each one's contract.
//!
//! `tests/sys.rs` has the C compiler compare this file with that header.
#![allow(non_camel_case_types, missing_docs, clippy::type_complexity)]

use std::os::raw::{c_char, c_int, c_uint, c_void};

#[repr(C)]
pub struct FILE([u8; 0]);
#[repr(C)]
pub struct ucp_context([u8; 0]);
#[repr(C)]
pub struct rmh_heap_t([u8; 0]);
#[repr(C)]
pub struct rmh_cache_t([u8; 0]);

pub type rmh_status_t = c_uint;
pub type rmh_event_t = c_uint;
pub type rmh_pool_kind_t = c_uint;
pub type rmh_format_t = c_uint;
pub type rmh_event_fn = Option<
    unsafe extern "C" fn(context: *mut c_void, event: rmh_event_t, region: *const rmh_region_t),
>;
pub type rmh_walk_fn =
    Option<unsafe extern "C" fn(context: *mut c_void, block: *const rmh_block_t) -> c_int>;
pub type rmh_cost_fn =
    Option<unsafe extern "C" fn(context: *mut c_void, candidate: *const rmh_victim_t) -> u64>;
pub type rmh_evict_fn =
    Option<unsafe extern "C" fn(context: *mut c_void, victim: *const rmh_victim_t)>;

pub const RMH_VERSION_MAJOR: u32 = 0;
pub const RMH_VERSION_MINOR: u32 = 3;
pub const RMH_VERSION_PATCH: u32 = 0;

pub const RMH_OK: rmh_status_t = 0;
pub const RMH_ERR_INVALID: rmh_status_t = 1;
pub const RMH_ERR_FULL: rmh_status_t = 2;
pub const RMH_ERR_TOO_BIG: rmh_status_t = 3;
pub const RMH_ERR_NO_MEMORY: rmh_status_t = 4;
pub const RMH_ERR_REGISTER: rmh_status_t = 5;
pub const RMH_ERR_AGAIN: rmh_status_t = 6;
pub const RMH_ERR_NOT_FOUND: rmh_status_t = 7;
pub const RMH_ERR_NOT_LIVE: rmh_status_t = 8;
pub const RMH_ERR_BUSY: rmh_status_t = 9;
pub const RMH_ERR_STALE: rmh_status_t = 10;
pub const RMH_ERR_UNSUPPORTED: rmh_status_t = 11;
pub const RMH_ERR_CORRUPT: rmh_status_t = 12;
pub const RMH_ERR_MUST_MOVE: rmh_status_t = 13;
pub const RMH_ERR_IO: rmh_status_t = 14;

pub const RMH_REGISTRATIONS_MAX: usize = 32;
pub const RMH_KIND_LOCAL: u32 = 0;
pub const RMH_KIND_UCX: u32 = 1;
pub const RMH_KIND_VERBS: u32 = 2;
pub const RMH_KIND_FABRIC: u32 = 3;
pub const RMH_KIND_USER: u32 = 256;

pub const RMH_EVENT_POOL_ADDED: rmh_event_t = 1;
pub const RMH_EVENT_POOL_RETIRING: rmh_event_t = 2;
pub const RMH_EVENT_ROOM: rmh_event_t = 3;

pub const RMH_EXACT_SIZES_MAX: usize = 8;

pub const RMH_PLACE_PREFAULT: u64 = 1 << 0;
pub const RMH_PLACE_NUMA: u64 = 1 << 1;
pub const RMH_PLACE_TRANSPARENT_HUGE: u64 = 1 << 2;
pub const RMH_PLACE_HUGE: u64 = 1 << 3;
pub const RMH_PLACE_LAZY: u64 = 1 << 4;
pub const RMH_PLACE_NIC: u64 = 1 << 5;
pub const RMH_PLACE_EXPANDABLE: u64 = 1 << 6;
pub const RMH_PLACE_NO_DUMP: u64 = 1 << 7;
pub const RMH_PLACE_GROUP: u64 = 1 << 8;
pub const RMH_PLACE_STRICT: u64 = 1 << 16;

pub const RMH_NO_CACHE: u64 = 1 << 0;
pub const RMH_IGNORE_ENV: u64 = 1 << 1;
pub const RMH_RECYCLE_POOLS: u64 = 1 << 2;
pub const RMH_FIXED: u64 = 1 << 3;
pub const RMH_MAINTAINED: u64 = 1 << 4;
pub const RMH_NO_MEMBARRIER: u64 = 1 << 5;
pub const RMH_CHECKED: u64 = 1 << 6;
pub const RMH_TRACK: u64 = 1 << 7;
pub const RMH_NO_UCX: u64 = 1 << 8;
pub const RMH_ADOPTED_ONLY: u64 = 1 << 9;
pub const RMH_HOST_FALLBACK: u64 = 1 << 10;
pub const RMH_NO_WAIT: c_uint = 1 << 16;
pub const RMH_ZERO: c_uint = 1 << 17;
pub const RMH_USE_HEADROOM: c_uint = 1 << 18;
pub const RMH_FORCE: c_uint = 1 << 24;
pub const RMH_REPORT_LEAKS: c_uint = 1 << 25;
pub const RMH_REGISTERED: c_uint = 1 << 26;

pub const RMH_POOL_ORDINARY: rmh_pool_kind_t = 0;
pub const RMH_POOL_HEADROOM: rmh_pool_kind_t = 1;
pub const RMH_POOL_ADOPTED: rmh_pool_kind_t = 2;

pub const RMH_FORMAT_TEXT: rmh_format_t = 0;
pub const RMH_FORMAT_JSON: rmh_format_t = 1;

pub const RMH_ALL_REGISTRATIONS: u64 = u64::MAX;
pub const RMH_KEEP: u64 = u64::MAX;
pub const RMH_FOREVER: u64 = u64::MAX;

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct rmh_keys_t {
    pub handle: *mut c_void,
    pub descriptor: *mut c_void,
    pub local_key: u64,
    pub remote_key: u64,
    pub remote_base: u64,
    pub packed: *const c_void,
    pub packed_length: usize,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct rmh_region_t {
    pub base: *mut c_void,
    pub length: usize,
    pub memh: *mut c_void,
    pub rkey: *const c_void,
    pub rkey_length: usize,
    pub cookie: *mut c_void,
    pub id: u64,
    pub placement: u64,
    pub memory_type: u64,
    pub keys: *const rmh_keys_t,
    pub key_count: usize,
    pub is_ring: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct rmh_block_t {
    pub address: *mut c_void,
    pub size: usize,
    pub region: *const rmh_region_t,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct rmh_provider_t {
    pub struct_size: usize,
    pub context: *mut c_void,
    pub acquire: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            length: usize,
            region: *mut rmh_region_t,
        ) -> rmh_status_t,
    >,
    pub release: Option<unsafe extern "C" fn(context: *mut c_void, region: *const rmh_region_t)>,
    pub granularity: usize,
    pub copy: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            to: *const rmh_block_t,
            from: *const rmh_block_t,
            length: usize,
        ) -> rmh_status_t,
    >,
    pub zero: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            block: *const rmh_block_t,
            length: usize,
        ) -> rmh_status_t,
    >,
    pub adopt: Option<
        unsafe extern "C" fn(context: *mut c_void, region: *mut rmh_region_t) -> rmh_status_t,
    >,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct rmh_registration_t {
    pub attach: Option<
        unsafe extern "C" fn(
            this: *const rmh_registration_t,
            region: *const rmh_region_t,
            keys: *mut rmh_keys_t,
        ) -> rmh_status_t,
    >,
    pub detach: Option<
        unsafe extern "C" fn(
            this: *const rmh_registration_t,
            region: *const rmh_region_t,
            keys: *const rmh_keys_t,
        ),
    >,
    pub context: *mut c_void,
    pub arguments: [u64; 4],
    pub max_length: usize,
    pub kind: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct rmh_config_t {
    pub struct_size: usize,
    pub ucp_context: *mut ucp_context,
    pub provider: *const rmh_provider_t,
    pub initial_bytes: usize,
    pub max_bytes: usize,
    pub max_pool_bytes: usize,
    pub cache_bytes: usize,
    pub flags: u64,
    pub max_pools: usize,
    pub headroom_bytes: usize,
    pub spare_bytes: usize,
    pub idle_ms: u64,
    pub on_event: rmh_event_fn,
    pub event_context: *mut c_void,
    pub trace_path: *const c_char,
    pub placement: u64,
    pub numa_nodes: u64,
    pub memory_type: u64,
    pub exact_sizes: [usize; 8],
    pub registrations: *const rmh_registration_t,
    pub registration_count: usize,
    pub max_cached_size: usize,
    pub start_threads: usize,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct rmh_stats_t {
    pub struct_size: usize,
    pub registered_bytes: usize,
    pub live_bytes: usize,
    pub live_blocks: usize,
    pub cached_bytes: usize,
    pub metadata_bytes: usize,
    pub pools: usize,
    pub registrations: u64,
    pub peak_registered_bytes: usize,
    pub registering_ns: u64,
    pub largest_fit_bytes: usize,
    pub failures: [u64; 16],
    pub requested_bytes: usize,
    pub peak_requested_bytes: usize,
    pub peak_live_bytes: usize,
    pub max_bytes: usize,
    pub max_pool_bytes: usize,
    pub max_pools: usize,
    pub cache_bytes: usize,
    pub spare_bytes: usize,
    pub headroom_bytes: usize,
    pub idle_ms: u64,
    pub flags: u64,
    pub placement: u64,
    pub placement_obtained: u64,
    pub headroom_live_bytes: usize,
    pub fallback_bytes: usize,
    pub exact_sizes: [usize; 8],
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct rmh_pool_stats_t {
    pub struct_size: usize,
    pub id: u64,
    pub base: *mut c_void,
    pub length: usize,
    pub placement: u64,
    pub memory_type: u64,
    pub kind: u64,
    pub live_bytes: usize,
    pub live_blocks: usize,
    pub free_bytes: usize,
    pub largest_free_bytes: usize,
    pub is_draining: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct rmh_class_stats_t {
    pub struct_size: usize,
    pub block_size: usize,
    pub slabs: usize,
    pub slab_bytes: usize,
    pub live_bytes: usize,
    pub live_blocks: usize,
    pub cached_blocks: usize,
    pub free_blocks: usize,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct rmh_victim_t {
    pub address: *mut c_void,
    pub size: usize,
    pub tag: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct rmh_eviction_t {
    pub struct_size: usize,
    pub size: usize,
    pub alignment: usize,
    pub near: *const c_void,
    pub cost: rmh_cost_fn,
    pub context: *mut c_void,
}

extern "C" {
    pub fn rmh_heap_create(config: *const rmh_config_t, heap: *mut *mut rmh_heap_t)
        -> rmh_status_t;
    pub fn rmh_heap_destroy(heap: *mut rmh_heap_t, flags: c_uint) -> rmh_status_t;
    pub fn rmh_heap_ucp_context(heap: *const rmh_heap_t) -> *mut ucp_context;
    pub fn rmh_heap_stats(heap: *const rmh_heap_t, stats: *mut rmh_stats_t) -> rmh_status_t;
    pub fn rmh_used_bytes(heap: *const rmh_heap_t) -> usize;
    pub fn rmh_heap_pool_stats(
        heap: *const rmh_heap_t,
        after_id: u64,
        stats: *mut rmh_pool_stats_t,
    ) -> rmh_status_t;
    pub fn rmh_heap_class_stats(
        heap: *const rmh_heap_t,
        size: usize,
        stats: *mut rmh_class_stats_t,
    ) -> rmh_status_t;
    pub fn rmh_heap_report(
        heap: *const rmh_heap_t,
        out: *mut FILE,
        format: rmh_format_t,
    ) -> rmh_status_t;
    pub fn rmh_walk(
        heap: *const rmh_heap_t,
        visit: rmh_walk_fn,
        context: *mut c_void,
    ) -> rmh_status_t;
    pub fn rmh_walk_pool(
        heap: *const rmh_heap_t,
        pool_id: u64,
        visit: rmh_walk_fn,
        context: *mut c_void,
    ) -> rmh_status_t;
    pub fn rmh_alloc(heap: *mut rmh_heap_t, size: usize) -> *mut c_void;
    pub fn rmh_alloc_refusal() -> rmh_status_t;
    pub fn rmh_alloc_block(
        heap: *mut rmh_heap_t,
        size: usize,
        alignment: usize,
        flags: c_uint,
        block: *mut rmh_block_t,
    ) -> rmh_status_t;
    pub fn rmh_free(heap: *mut rmh_heap_t, address: *mut c_void) -> rmh_status_t;
    pub fn rmh_free_sized(heap: *mut rmh_heap_t, address: *mut c_void, size: usize)
        -> rmh_status_t;
    pub fn rmh_alloc_at(
        heap: *mut rmh_heap_t,
        address: *mut c_void,
        size: usize,
        block: *mut rmh_block_t,
    ) -> rmh_status_t;
    pub fn rmh_alloc_batch(
        heap: *mut rmh_heap_t,
        size: usize,
        alignment: usize,
        flags: c_uint,
        count: usize,
        addresses: *mut *mut c_void,
    ) -> rmh_status_t;
    pub fn rmh_alloc_vector(
        heap: *mut rmh_heap_t,
        size: usize,
        alignment: usize,
        min_piece: usize,
        flags: c_uint,
        pieces: *mut rmh_block_t,
        capacity: usize,
        count: *mut usize,
    ) -> rmh_status_t;
    pub fn rmh_alloc_wait(
        heap: *mut rmh_heap_t,
        size: usize,
        alignment: usize,
        flags: c_uint,
        timeout_ns: u64,
        block: *mut rmh_block_t,
    ) -> rmh_status_t;
    pub fn rmh_stop_waiting(heap: *mut rmh_heap_t);
    pub fn rmh_free_batch(
        heap: *mut rmh_heap_t,
        count: usize,
        addresses: *const *mut c_void,
    ) -> rmh_status_t;
    pub fn rmh_retain(
        heap: *mut rmh_heap_t,
        address: *const c_void,
        block: *mut rmh_block_t,
    ) -> rmh_status_t;
    pub fn rmh_resize(
        heap: *mut rmh_heap_t,
        address: *mut c_void,
        size: usize,
        block: *mut rmh_block_t,
    ) -> rmh_status_t;
    pub fn rmh_realloc(
        heap: *mut rmh_heap_t,
        address: *mut c_void,
        size: usize,
        alignment: usize,
        flags: c_uint,
        block: *mut rmh_block_t,
    ) -> rmh_status_t;
    pub fn rmh_region_of(heap: *const rmh_heap_t, address: *const c_void) -> *const rmh_region_t;
    pub fn rmh_keys_of(
        heap: *const rmh_heap_t,
        address: *const c_void,
        registration: usize,
    ) -> *const rmh_keys_t;
    pub fn rmh_block_of(
        heap: *const rmh_heap_t,
        address: *const c_void,
        block: *mut rmh_block_t,
    ) -> rmh_status_t;
    pub fn rmh_set_tag(heap: *mut rmh_heap_t, address: *const c_void, tag: u64) -> rmh_status_t;
    pub fn rmh_get_tag(
        heap: *const rmh_heap_t,
        address: *const c_void,
        tag: *mut u64,
    ) -> rmh_status_t;
    pub fn rmh_find_victims(
        heap: *mut rmh_heap_t,
        request: *const rmh_eviction_t,
        victims: *mut rmh_victim_t,
        capacity: usize,
        count: *mut usize,
    ) -> rmh_status_t;
    pub fn rmh_alloc_evicting(
        heap: *mut rmh_heap_t,
        request: *const rmh_eviction_t,
        evict: rmh_evict_fn,
        flags: c_uint,
        block: *mut rmh_block_t,
    ) -> rmh_status_t;
    pub fn rmh_reserve(heap: *mut rmh_heap_t, size: usize, count: usize) -> rmh_status_t;
    pub fn rmh_fits(heap: *mut rmh_heap_t, size: usize, alignment: usize) -> rmh_status_t;
    pub fn rmh_maintain(heap: *mut rmh_heap_t) -> rmh_status_t;
    pub fn rmh_notify_room(heap: *mut rmh_heap_t, size: usize) -> rmh_status_t;
    pub fn rmh_adopt(
        heap: *mut rmh_heap_t,
        region: *const rmh_region_t,
        flags: c_uint,
    ) -> rmh_status_t;
    pub fn rmh_trim(heap: *mut rmh_heap_t, keep_bytes: usize) -> usize;
    pub fn rmh_drain_pool(heap: *mut rmh_heap_t, pool_id: u64) -> rmh_status_t;
    pub fn rmh_set_max_bytes(heap: *mut rmh_heap_t, max_bytes: usize) -> rmh_status_t;
    pub fn rmh_thread_attach(heap: *mut rmh_heap_t) -> rmh_status_t;
    pub fn rmh_cache_flush(heap: *mut rmh_heap_t);
    pub fn rmh_cache_create(heap: *mut rmh_heap_t, cache: *mut *mut rmh_cache_t) -> rmh_status_t;
    pub fn rmh_cache_destroy(cache: *mut rmh_cache_t);
    pub fn rmh_cache_alloc(
        cache: *mut rmh_cache_t,
        size: usize,
        alignment: usize,
        flags: c_uint,
        block: *mut rmh_block_t,
    ) -> rmh_status_t;
    pub fn rmh_cache_free(cache: *mut rmh_cache_t, address: *mut c_void) -> rmh_status_t;
    pub fn rmh_check(heap: *const rmh_heap_t) -> rmh_status_t;
    pub fn rmh_heap_counter(
        heap: *const rmh_heap_t,
        index: usize,
        count: *mut u64,
    ) -> *const c_char;
    pub fn rmh_status_string(status: rmh_status_t) -> *const c_char;
    pub fn rmh_status_name(status: rmh_status_t) -> *const c_char;
    pub fn rmh_last_error() -> *const c_char;
    pub fn rmh_fail(
        status: rmh_status_t,
        cause: *const c_char,
        error_number: c_int,
    ) -> rmh_status_t;
    pub fn rmh_version() -> c_uint;
    pub fn rmh_version_string() -> *const c_char;
}
