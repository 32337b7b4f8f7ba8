//! The safe calls, as a program uses them.

use rmaheap::{sys, Block, Config, ErrorKind, Heap, Request, Result, Victim, KEEP};
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::sync::{Arc, Mutex};
use std::{collections::HashMap, mem, thread, time::Duration};

const MIB: usize = 1 << 20;

fn config(max_bytes: usize) -> Config {
    Config { max_bytes, flags: sys::RMH_NO_UCX | sys::RMH_IGNORE_ENV, ..Config::default() }
}

/// Has room for exactly four blocks of a MiB.
fn small_heap() -> Heap {
    Heap::new(&Config { initial_bytes: 4 * MIB, ..config(4 * MIB) }).unwrap()
}

fn fill(heap: &Heap) -> HashMap<u64, Block<'_>> {
    let blocks: HashMap<_, _> = (1..).zip(heap.alloc_batch(MIB, 4).unwrap()).collect();
    blocks.iter().for_each(|(tag, block)| block.set_tag(*tag).unwrap());
    blocks
}

fn live(heap: &Heap) -> usize {
    heap.stats().unwrap().live_blocks
}

fn kind<T>(result: Result<T>) -> Option<ErrorKind> {
    result.err().map(|error| error.kind())
}

#[test]
fn the_last_clone_frees_the_block() {
    let heap = small_heap();
    let mut block = heap.alloc(3).unwrap();
    block.write(0, b"abc").unwrap();
    let clone = block.clone();
    block.set_tag(7).unwrap();
    drop(block);
    assert_eq!((live(&heap), clone.tag()), (1, 7));
    assert_eq!(unsafe { clone.as_slice() }.unwrap(), b"abc");
    drop(clone);
    assert_eq!(live(&heap), 0);
}

#[test]
fn blocks_of_every_size_and_alignment_are_freed() {
    let heap = Heap::new(&config(0)).unwrap();
    for size in [0, 1, 65, 5000, 70_000, 3 * MIB] {
        for alignment in [1, 256, 4096, MIB] {
            let block = heap.alloc(Request::new(size).aligned(alignment)).unwrap();
            assert_eq!((block.as_ptr() as usize % alignment, block.size()), (0, size));
        }
    }
    assert_eq!(live(&heap), 0);
}

#[test]
fn only_initialised_bytes_can_be_read() {
    let heap = small_heap();
    let mut block = heap.alloc(8).unwrap();
    let mut bytes = [9; 4];
    assert_eq!(kind(block.read(0, &mut bytes)), Some(ErrorKind::Invalid));
    block.write(4, b"efgh").unwrap();
    assert_eq!(block.initialised(), 0);
    block.write(0, b"abcd").unwrap();
    assert_eq!(kind(block.read(1, &mut bytes)), Some(ErrorKind::Invalid));
    unsafe { block.assume_initialised(8) };
    block.read(2, &mut bytes).unwrap();
    assert_eq!(&bytes, b"cdef");
    for offset in [5, usize::MAX] {
        assert_eq!(kind(block.write(offset, &bytes)), Some(ErrorKind::Invalid));
    }
    drop(block);
    heap.alloc(Request::new(8).zeroed()).unwrap().read(4, &mut bytes).unwrap();
    assert_eq!(bytes, [0; 4]);
}

#[test]
fn a_devices_memory_is_never_touched() {
    let device = Config { memory_type: 1, ..config(0) };
    let unmapped = (1usize << 40) as *mut u8;
    let heap = unsafe { Heap::over_raw(unmapped, MIB, &device) }.unwrap();
    let mut block = heap.alloc(64).unwrap();
    assert_eq!(kind(block.write(0, b"a")), Some(ErrorKind::Unsupported));
    assert_eq!(kind(block.read(0, &mut [0])), Some(ErrorKind::Unsupported));
    assert_eq!(kind(unsafe { block.as_mut_slice() }), Some(ErrorKind::Unsupported));
}

#[test]
fn a_heap_over_a_buffer_uses_its_whole_pages_and_owns_it() {
    struct Buffer(Vec<u8>, Arc<()>);
    impl AsMut<[u8]> for Buffer {
        fn as_mut(&mut self) -> &mut [u8] {
            assert_eq!(Arc::strong_count(&self.1), 2);
            &mut self.0[1..]
        }
    }
    let token = Arc::new(());
    let buffer = |length| Buffer(vec![0; length], token.clone());
    assert_eq!(kind(Heap::over(buffer(100), &config(0))), Some(ErrorKind::Invalid));

    let first = buffer(MIB);
    let start = first.0.as_ptr() as usize + 1;
    let heap = Heap::over(first, &config(0)).unwrap();
    let block = heap.alloc(MIB / 2).unwrap();
    assert_eq!(start + block.offset(), block.as_ptr() as usize);
    assert!(block.offset() + block.size() < MIB);
    assert_eq!(kind(heap.alloc(MIB)), Some(ErrorKind::TooBig));
    mem::forget(block);
    drop(heap);
    assert_eq!(Arc::strong_count(&token), 1);

    mem::forget(Heap::over(buffer(MIB), &config(0)).unwrap());
    assert_eq!(Arc::strong_count(&token), 2);
}

#[test]
fn a_block_has_a_key_only_with_ucx() {
    assert!(small_heap().alloc(1).unwrap().rkey().is_empty());
    let heap = Heap::new(&Config::default()).unwrap();
    let block = heap.alloc(1).unwrap();
    assert!(!block.rkey().is_empty() && block.keys().is_empty());
    assert!(block.offset() < block.region().length);
}

#[test]
fn an_error_keeps_its_sentence() {
    let heap = small_heap();
    let error: Box<dyn std::error::Error + Send + Sync> = heap.alloc(8 * MIB).unwrap_err().into();
    assert_eq!(kind(heap.alloc(Request::new(1).aligned(3))), Some(ErrorKind::Invalid));
    assert!(error.to_string().contains("8 MiB"), "{error}");
}

#[test]
fn a_batch_is_all_or_nothing() {
    let heap = small_heap();
    assert!(heap.alloc_batch(MIB, 5).is_err());
    assert_eq!(kind(heap.alloc_batch(1, usize::MAX)), Some(ErrorKind::NoMemory));
    assert!(heap.alloc_batch(1, 0).unwrap().is_empty());
    assert_eq!(live(&heap), 0);
}

#[test]
fn the_cap_moves_and_trim_releases() {
    let heap = small_heap();
    let blocks = fill(&heap);
    assert_eq!(heap.used_bytes(), 4 * MIB);
    assert_eq!(kind(heap.alloc(MIB)), Some(ErrorKind::Full));
    assert_eq!(heap.stats().unwrap().failures[sys::RMH_ERR_FULL as usize], 1);
    heap.set_max_bytes(8 * MIB).unwrap();
    assert_eq!(kind(heap.alloc(Request::new(MIB).no_wait())), Some(ErrorKind::Again));
    heap.reserve(MIB, 1).unwrap();
    heap.alloc(Request::new(MIB).no_wait()).unwrap();
    drop(blocks);
    assert!(heap.trim(0) > 4 * MIB);
}

#[test]
fn a_wait_ends_by_timeout_by_a_free_or_by_a_stop() {
    let heap = small_heap();
    let mut blocks = fill(&heap);
    assert_eq!(kind(heap.alloc_wait(MIB, Some(Duration::from_millis(1)))), Some(ErrorKind::Full));
    thread::scope(|scope| {
        let served = scope.spawn(|| heap.alloc_wait(MIB, Some(Duration::MAX)));
        blocks.remove(&1);
        let _block = served.join().unwrap().unwrap();
        let stopped = scope.spawn(|| heap.alloc_wait(MIB, None));
        heap.stop_waiting();
        assert_eq!(kind(stopped.join().unwrap()), Some(ErrorKind::Full));
    });
}

#[test]
fn eviction_takes_no_block_that_is_still_owned() {
    let heap = small_heap();
    let mut blocks = fill(&heap);
    assert_eq!(kind(heap.alloc_evicting(MIB, |_| ())), Some(ErrorKind::Busy));
    let clones: Vec<_> = blocks.values().cloned().collect();
    let near = Some(blocks[&2].as_ptr() as usize);
    let refused = heap.alloc_evicting_by(MIB, near, |_| 1, |v| drop(blocks.remove(&v.tag)));
    assert_eq!((kind(refused), blocks.len(), live(&heap)), (Some(ErrorKind::Busy), 3, 4));
    drop(clones);

    let _refill = heap.alloc(MIB).unwrap();
    let address = blocks[&3].as_ptr();
    let cost = |victim: Victim| if victim.tag == 3 { 1 } else { KEEP };
    let block = heap.alloc_evicting_by(MIB, None, cost, |v| drop(blocks.remove(&v.tag)));
    assert_eq!(block.unwrap().as_ptr(), address);
}

#[test]
fn a_panic_in_a_closure_reaches_the_caller_and_leaks_nothing() {
    for culprit in ["cost", "evict", "evict after a drop"] {
        let mut heap = small_heap();
        let mut blocks = fill(&heap);
        let mut evictions = 0;
        let cost = |_| if culprit == "cost" { std::panic::panic_any(culprit) } else { 1 };
        let evict = |victim: Victim| {
            evictions += 1;
            blocks.retain(|tag, _| culprit == "evict" || *tag != victim.tag);
            std::panic::panic_any(culprit)
        };
        let call = AssertUnwindSafe(|| heap.alloc_evicting_by(MIB, None, cost, evict).is_ok());
        assert_eq!(catch_unwind(call).unwrap_err().downcast_ref(), Some(&culprit));
        assert_eq!((evictions, live(&heap)), (i32::from(culprit != "cost"), blocks.len()));
        drop(blocks);
        heap.alloc(4 * MIB).unwrap();
        heap.check().unwrap();
    }
}

#[test]
fn threads_evict_and_clone_without_losing_a_value() {
    let mut heap = small_heap();
    let index = Mutex::new(HashMap::new());
    let work = |first: u64| {
        for tag in first..first + 2000 {
            let evict = |victim: Victim| drop(index.lock().unwrap().remove(&victim.tag));
            let mut block = match heap.alloc_evicting(40_000 << (tag % 3), evict) {
                Err(error) if error.kind() == ErrorKind::Busy => continue,
                block => block.unwrap(),
            };
            block.write(0, &tag.to_ne_bytes()).unwrap();
            let clone = block.clone();
            index.lock().unwrap().insert(tag, block);
            clone.set_tag(tag).unwrap();
            let older = index.lock().unwrap().get(&(tag - 5)).cloned();
            for block in older.iter().chain([&clone]) {
                let mut bytes = [0; 8];
                block.read(0, &mut bytes).unwrap();
                assert_eq!(u64::from_ne_bytes(bytes), block.tag());
            }
        }
    };
    thread::scope(|scope| {
        for thread in 1..=4 {
            scope.spawn(move || work(thread << 32));
        }
    });
    let kept = index.into_inner().unwrap().len();
    assert!(kept > 0 && live(&heap) == 0);
    thread::spawn(move || heap.check()).join().unwrap().unwrap();
}
