//! Producers fill registered blocks and pass them through a channel to a consumer, which drops
//! them. The channel has no bound: the heap's cap is what makes the producers wait.

use rmaheap::{Block, Config, Heap, Result};
use std::{sync::mpsc, thread};

const PRODUCERS: u8 = 3;
const MESSAGES: usize = 200;
const SIZE: usize = 100_000;

fn produce<'heap>(heap: &'heap Heap, id: u8, channel: mpsc::Sender<Block<'heap>>) -> Result<()> {
    let message = vec![id; SIZE];
    for _ in 0..MESSAGES {
        let mut block = heap.alloc_wait(SIZE, None)?;
        block.write(0, &message)?;
        block.set_tag(id.into())?;
        if channel.send(block).is_err() {
            break; // The consumer has failed.
        }
    }
    Ok(())
}

fn consume(channel: mpsc::Receiver<Block<'_>>) -> Result<usize> {
    let mut message = vec![0; SIZE];
    let mut count = 0;
    for block in channel {
        // A server would give block.as_ptr() and block.rkey() to a peer here.
        block.read(0, &mut message)?;
        assert!(message == vec![block.tag() as u8; SIZE]);
        count += 1;
    }
    Ok(count)
}

fn main() -> Result<()> {
    let heap = &Heap::new(&Config { max_bytes: 4 << 20, ..Config::default() })?;
    let count = thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        let mut producers = Vec::new();
        for id in 1..=PRODUCERS {
            let sender = sender.clone();
            producers.push(scope.spawn(move || produce(heap, id, sender)));
        }
        drop(sender);
        let count = consume(receiver);
        producers.into_iter().try_for_each(|producer| producer.join().unwrap()).and(count)
    })?;
    println!("{count} blocks passed, {} live", heap.stats()?.live_blocks);
    Ok(())
}
