//! A heap of memory that is already registered for remote access.
//!
//! ```
//! # use rmaheap::*;
//! let heap = Heap::new(&Config { max_bytes: 64 << 20, ..Config::default() })?;
//! let mut block = heap.alloc(5)?;
//! block.write(0, b"hello")?;
//! let mut copy = [0; 5];
//! block.clone().read(0, &mut copy)?;
//! assert_eq!(&copy, b"hello");
//! # Ok::<(), Error>(())
//! ```
//!
//! A key opens a whole pool, so a peer can write to any block at any time. Safe code therefore
//! never gets a `&[u8]` or `&mut [u8]` into a pool: it copies, with [`Block::read`] and
//! [`Block::write`].
#![warn(missing_docs)]

mod block;
mod copy;
mod error;
mod evict;
mod heap;
pub mod sys;

pub use block::Block;
pub use error::{Error, ErrorKind, Result};
pub use evict::{Victim, KEEP};
pub use heap::{Config, Heap, Request, Stats};
