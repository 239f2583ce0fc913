//! Scratch for calls that we take from cuBLAS, in a program whose own allocator may hold nearly all of the GPU.
//!
//! All that is held counts against one cap, over all streams and graphs. Nothing here waits for the GPU.

use anystride_core::{Result, fail};

use super::allocation::Allocation;
use super::pool::Pool;
use super::scratch::{Piece, Scratch, ScratchCache};
use crate::context::Context;
use crate::order::Site;
use crate::tuning::runtime::{FREE_FOR_EACH_TAKEN, POOL_STEP};

/// A pool that caches nothing, and the scratch that streams keep out of it.
pub struct CappedMemory {
    pool: Pool,
    kept: ScratchCache,
}

impl CappedMemory {
    pub fn new(context: &'static Context) -> Result<Self> {
        Ok(Self { pool: Pool::new(context, 0)?, kept: ScratchCache::default() })
    }

    /// At least this many bytes for one call. If they cannot be had, `room` is lowered to what can. The context must be
    /// current.
    pub fn scratch(&'static self, site: Site, bytes: usize, cap: usize, room: &mut usize) -> Result<Scratch> {
        let piece = self.kept.take(site, bytes).map_or_else(|| self.allocate(site, bytes, cap, room), Ok)?;
        Ok(Scratch::new(piece, Some(&self.kept), None))
    }

    #[cold]
    fn allocate(&'static self, site: Site, bytes: usize, cap: usize, room: &mut usize) -> Result<Piece> {
        let _relaxed = self.pool.context.enter_relaxed()?;
        self.pool.free_orphans();
        self.pool.set_limit(cap);
        // A larger piece takes the place of the site's own, unless a graph holds that.
        let under_cap = || self.pool.room() + if site.capture.is_none() { self.kept.bytes(site) } else { 0 };
        if under_cap() < bytes {
            self.kept.discard_idle_but(site);
        }
        let share = Some(self.pool.free() / FREE_FOR_EACH_TAKEN).filter(|&share| share >= POOL_STEP);
        let most = under_cap().min(share.unwrap_or(0));
        if most < bytes {
            *room = most.max(self.kept.bytes(site)).min(*room);
            fail!(OutOfMemory, "{bytes} bytes of scratch were asked for, and {most} may be taken");
        }
        self.kept.discard(site);
        Piece::new(site, bytes, Allocation::from_pool(&self.pool, site, bytes, Some(self.pool.charge(bytes)?))?)
    }

    /// Gives back all that no graph holds, waiting for its uses. The context must be current and relaxed.
    pub fn trim(&self) -> Result<()> {
        self.kept.clear();
        self.pool.trim()
    }
}
