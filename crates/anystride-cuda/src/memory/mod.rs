//! Device memory: the pool, allocations, scratch, and transfers to and from the host.

mod allocation;
mod framework;
mod pool;
mod scratch;
mod transfer;

use std::sync::Arc;

use anystride_core::{Access, ErrorKind, Result};

use crate::context::Context;
use crate::order::{Capture, Stream};
pub use allocation::Allocation;
pub use framework::with_allocator;
use pool::Pool;
pub use scratch::Scratch;
use scratch::ScratchCache;
pub use transfer::Staging;

/// A GPU's pool, and the scratch that is kept out of it between calls. Methods expect the context to be current.
pub struct Memory {
    pub pool: Pool,
    kept: ScratchCache,
}

impl Memory {
    pub fn new(context: &'static Context) -> Result<Self> {
        Ok(Self { pool: Pool::new(context)?, kept: ScratchCache::default() })
    }

    /// Memory for use on a stream, from the host framework if it offers any.
    pub fn allocate(&'static self, stream: &Arc<Stream>, capture: Option<Capture>, bytes: usize) -> Result<Allocation> {
        let from_pool = || Allocation::from_pool(&self.pool, stream, capture, bytes, Some(self.pool.charge(bytes)?));
        Allocation::from_framework(bytes).unwrap_or_else(|| self.trimming_if_short(from_pool))
    }

    /// At least this many bytes for one call.
    pub fn scratch(&'static self, stream: &Arc<Stream>, capture: Option<Capture>, bytes: usize) -> Result<Scratch> {
        if let Some(allocation) = Allocation::from_framework(bytes) {
            return Ok(Scratch::borrowed(allocation?));
        }
        // Scratch counts as in use only during a call, and as cache between calls, unless a graph holds it.
        let charge = capture.is_none().then(|| self.pool.charge(bytes)).transpose()?;
        let scratch = self.kept.take(stream, capture, bytes, charge, || match capture {
            None => self.trimming_if_short(|| Allocation::from_pool(&self.pool, stream, None, bytes, None)),
            Some(_) => {
                // The graph takes a share, and so keeps the memory after this allocation is dropped.
                let allocation = self.allocate(stream, capture, bytes)?;
                allocation.before(stream, Access::Write, capture).map(|_| allocation)
            }
        });
        scratch.inspect(|_| self.pool.note_peak())
    }

    /// Runs an attempt to get memory, and again after releasing the cache if there was too little.
    fn trimming_if_short<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        let _relaxed = self.pool.context.enter_relaxed()?;
        self.pool.free_orphans();
        match attempt() {
            Err(cause) if cause.kind() == ErrorKind::OutOfMemory => self.trim().and_then(|()| attempt()),
            outcome => outcome,
        }
    }

    /// Gives the driver all the memory that is not in use, waiting for queued frees. It makes the context current.
    pub fn trim(&self) -> Result<()> {
        let _current = self.pool.context.enter_relaxed()?;
        self.kept.clear();
        self.pool.trim()
    }

    /// Caps the bytes in use. The cache goes back to the driver where it would pass the limit.
    pub fn set_limit(&self, limit: Option<usize>) {
        if self.pool.set_limit(limit.unwrap_or(usize::MAX)) {
            // A broken GPU shows itself in the next call.
            let _ = self.trim();
        }
    }
}

/// What is really allocated: a kernel may read the whole aligned 16 bytes that hold an operand's last element.
fn padded(bytes: usize) -> usize {
    bytes.max(1).checked_next_multiple_of(16).unwrap_or(bytes)
}
