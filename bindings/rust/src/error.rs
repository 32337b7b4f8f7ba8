//! Errors. Each takes the library's sentence at once, since the thread's next call may replace it.

use crate::sys;
use std::{ffi::CStr, fmt};

/// What the calls of this crate return.
pub type Result<T> = std::result::Result<T, Error>;

/// The statuses of the C library.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument or a setting is wrong.
    Invalid,
    /// The cap is reached; only a free can make room.
    Full,
    /// Not even an empty heap could hold the block.
    TooBig,
    /// The system has no memory to give.
    NoMemory,
    /// The transport would not register more.
    Register,
    /// It takes growth, a peer's answer, or memory that is moving.
    Again,
    /// A block that must go is still in use.
    Busy,
    /// Beyond this memory, provider or platform.
    Unsupported,
    /// [`Heap::check`](crate::Heap::check) found a fault.
    Corrupt,
    /// Any other: see [`Error::status`].
    Other,
}

/// A status, and a sentence with the cause, the figures and the remedy.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Error {
    status: sys::rmh_status_t,
    sentence: Box<str>,
}

impl Error {
    pub(crate) fn new(status: sys::rmh_status_t, sentence: impl Into<Box<str>>) -> Self {
        Self { status, sentence: sentence.into() }
    }

    #[cold]
    pub(crate) fn last(status: sys::rmh_status_t) -> Self {
        // SAFETY: the text is good until this thread calls the library again.
        Self::new(status, unsafe { CStr::from_ptr(sys::rmh_last_error()) }.to_string_lossy())
    }

    /// The `RMH_ERR_` constant.
    pub fn status(&self) -> sys::rmh_status_t {
        self.status
    }

    /// The status, to match on.
    pub fn kind(&self) -> ErrorKind {
        match self.status {
            sys::RMH_ERR_INVALID => ErrorKind::Invalid,
            sys::RMH_ERR_FULL => ErrorKind::Full,
            sys::RMH_ERR_TOO_BIG => ErrorKind::TooBig,
            sys::RMH_ERR_NO_MEMORY => ErrorKind::NoMemory,
            sys::RMH_ERR_REGISTER => ErrorKind::Register,
            sys::RMH_ERR_AGAIN => ErrorKind::Again,
            sys::RMH_ERR_BUSY => ErrorKind::Busy,
            sys::RMH_ERR_UNSUPPORTED => ErrorKind::Unsupported,
            sys::RMH_ERR_CORRUPT => ErrorKind::Corrupt,
            _ => ErrorKind::Other,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.sentence)
    }
}

impl std::error::Error for Error {}

/// For the status of this thread's latest call.
#[inline]
pub(crate) fn check(status: sys::rmh_status_t) -> Result<()> {
    match status {
        sys::RMH_OK => Ok(()),
        _ => Err(Error::last(status)),
    }
}
