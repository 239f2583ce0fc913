//! Device memory: the pool, allocations, scratch, and transfers to and from the host.

mod allocation;
mod capped;
mod framework;
mod pool;
mod scratch;
mod transfer;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anystride_core::{ErrorKind, Need, Result, error};

use crate::context::Context;
use crate::order::Site;
use crate::tuning::runtime::{KEPT_SCRATCH, SHORTAGE_RETRY};
pub use allocation::Allocation;
pub use capped::CappedMemory;
pub use framework::with_allocator;
use pool::Pool;
pub use scratch::Scratch;
use scratch::{Piece, ScratchCache};
pub use transfer::Staging;

/// A GPU's pool, and the scratch that is kept out of it between calls. Methods expect the context to be current.
pub struct Memory {
    pub pool: Pool,
    kept: ScratchCache,
    /// The least scratch that could not be had even after making room for it, or `usize::MAX`.
    short_of: AtomicUsize,
    /// How often that much has been asked for since.
    asked: AtomicUsize,
}

impl Memory {
    pub fn new(context: &'static Context) -> Result<Self> {
        Ok(Self {
            pool: Pool::new(context, u64::MAX)?,
            kept: ScratchCache::default(),
            short_of: usize::MAX.into(),
            asked: 0.into(),
        })
    }

    /// Memory for a tensor, from the caller's allocator if that offers any. The context must be relaxed.
    pub fn allocate(&'static self, site: Site, bytes: usize) -> Result<Allocation> {
        let need = Need { bytes, is_scratch: false, is_captured: site.capture.is_some() };
        Allocation::from_framework(need).unwrap_or_else(|| self.take(site, bytes, true, true))
    }

    /// At least this many bytes for one call. If they cannot be had, `room` is lowered to what the limit allows.
    pub fn scratch(&'static self, site: Site, bytes: usize, room: &mut usize) -> Result<Scratch> {
        // Making room waits for the GPU, in our pool and in a framework's, so it is not tried for each call.
        let was_short = bytes >= self.short_of.load(Relaxed);
        let outcome = if was_short && self.is_hopeless(site, bytes) {
            Err(error(ErrorKind::OutOfMemory, format!("the GPU still has no room for {bytes} bytes of scratch")))
        } else {
            self.find_scratch(site, bytes, !was_short)
        };
        match &outcome {
            Ok(_) if was_short => self.short_of.store(usize::MAX, Relaxed),
            Err(cause) if cause.kind() == ErrorKind::OutOfMemory => {
                *room = self.pool.room().min(*room);
                if bytes <= self.pool.room() {
                    self.short_of.fetch_min(bytes, Relaxed);
                }
            }
            _ => {}
        }
        outcome
    }

    /// Whether asking is sure to fail. A framework's cache cannot be seen from here, so it is asked now and then.
    fn is_hopeless(&self, site: Site, bytes: usize) -> bool {
        self.kept.bytes(site) < bytes
            && self
                .pool
                .context
                .enter_relaxed()
                .is_ok_and(|_relaxed| self.pool.free() + self.pool.usage().cached < bytes)
            && !(self.asked.fetch_add(1, Relaxed) + 1).is_multiple_of(SHORTAGE_RETRY)
    }

    fn find_scratch(&'static self, site: Site, bytes: usize, may_trim: bool) -> Result<Scratch> {
        let is_captured = site.capture.is_some();
        if let Some(allocation) = Allocation::from_framework(Need { bytes, is_scratch: true, is_captured }) {
            return allocation.map(Scratch::borrowed);
        }
        // Scratch counts as in use only during a call, and as cache between calls, unless a graph holds it.
        let charge = (!is_captured).then(|| self.pool.charge(bytes)).transpose()?;
        let piece = match self.kept.take(site, bytes) {
            Some(piece) => piece,
            None => {
                let _relaxed = self.pool.context.enter_relaxed()?;
                if may_trim {
                    self.kept.discard(site);
                }
                Piece::new(site, bytes, self.take(site, bytes, is_captured, may_trim)?)?
            }
        };
        self.pool.note_peak();
        Ok(Scratch::new(piece, (is_captured || bytes <= KEPT_SCRATCH).then_some(&self.kept), charge))
    }

    /// Memory from the pool, which counts as in use while it lives if it is `charged`. If there is too little, and it
    /// `may_trim`, it releases the cache and tries again. The context must be relaxed.
    fn take(&'static self, site: Site, bytes: usize, charged: bool, may_trim: bool) -> Result<Allocation> {
        self.pool.free_orphans();
        let attempt =
            || Allocation::from_pool(&self.pool, site, bytes, charged.then(|| self.pool.charge(bytes)).transpose()?);
        match attempt() {
            Err(cause) if may_trim && cause.kind() == ErrorKind::OutOfMemory => self.trim().and_then(|()| attempt()),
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
        let limit = limit.unwrap_or(usize::MAX);
        self.pool.set_limit(limit);
        if self.pool.set_cache(limit) {
            // A broken GPU shows itself in the next call.
            let _ = self.trim();
        }
    }
}

/// What is really allocated: a kernel may read the whole aligned 16 bytes that hold an operand's last element.
fn padded(bytes: usize) -> usize {
    bytes.max(1).checked_next_multiple_of(16).unwrap_or(bytes)
}
