//! An allocation, which is freed after all its uses on whatever streams and graphs.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};

use anystride_core::{Access, Need, Result, log};
use parking_lot::Mutex;

use super::framework::{self, Owner};
use super::pool::{Charge, Pool};
use crate::order::{Capture, History, Site, Stream};

/// Device memory, aligned to 256 bytes. Dropping it never waits, and frees it after all recorded uses.
pub struct Allocation {
    pub address: u64,
    /// `None` if the host framework orders the memory.
    block: Option<Arc<Block>>,
    /// The stream that it was made on, while that is sure to be valid.
    stream: Option<Arc<Stream>>,
    _owner: Option<Owner>,
}

/// Memory from the pool, shared by its allocation and by the graphs that captured a use of it.
struct Block {
    pool: &'static Pool,
    /// 0 once it is freed.
    address: u64,
    history: Mutex<History>,
    /// The history's [only stream](History::only_stream), so that a call on it need not take the lock to learn that.
    only_stream: AtomicPtr<Stream>,
    charge: Option<Charge>,
}

/// A graph's share of a block.
struct Share(Option<Arc<Block>>);

impl Drop for Share {
    fn drop(&mut self) {
        if let Some(block) = self.0.take() {
            block.pool.adopt(block);
        }
    }
}

impl Allocation {
    pub(super) fn from_framework(need: Need) -> Option<Result<Self>> {
        let outcome = framework::allocate(need)?;
        Some(outcome.map(|(address, owner)| Self { address, block: None, stream: None, _owner: Some(owner) }))
    }

    /// The context must be current and relaxed.
    pub(super) fn from_pool(
        pool: &'static Pool,
        Site { stream, capture }: Site,
        bytes: usize,
        charge: Option<Charge>,
    ) -> Result<Self> {
        // Memory taken on a captured stream would exist only while the graph runs.
        let taker = if capture.is_some() { &pool.allocating } else { stream };
        taker.resume()?;
        let address = pool.take(bytes, taker)?;
        pool.note_peak();
        let mut block = Block { pool, address, history: Mutex::default(), only_stream: AtomicPtr::default(), charge };
        block.history.get_mut().after(taker, Access::Write, taker.advance()?);
        *block.only_stream.get_mut() = block.history.get_mut().only_stream();
        if capture.is_some() {
            taker.synchronize()?;
        }
        Ok(Self { address, block: Some(Arc::new(block)), stream: Some(stream.clone()), _owner: None })
    }

    /// The same, to be freed on a stream that will still be valid then, or else on the pool's own.
    pub(super) fn freed_on(mut self, stream: Option<Arc<Stream>>) -> Self {
        self.stream = stream;
        self
    }

    /// Orders a call that is about to be queued. Returns whether the call must be noted with `after`.
    #[inline]
    pub fn before(&self, stream: &Arc<Stream>, access: Access, capture: Option<Capture>) -> Result<bool> {
        let Some(block) = &self.block else { return Ok(false) };
        match capture {
            None if std::ptr::eq(block.only_stream.load(Ordering::Acquire), &**stream) => Ok(true),
            None => block.update(|history| history.before(stream, access)).map(|()| true),
            Some(capture) => {
                let adopt = || capture.keep(block.pool.context.driver, Share(Some(block.clone())));
                block.update(|history| history.before_captured(stream, access, capture, adopt)).map(|()| false)
            }
        }
    }

    /// Notes that the caller may queue work of its own on it, on a stream that has just been ordered for that.
    pub fn lend(&self, stream: &Arc<Stream>) {
        if let Some(block) = &self.block {
            block.update(|history| history.lend(stream));
        }
    }

    /// Notes a call that has been queued.
    #[inline]
    pub fn after(&self, stream: &Arc<Stream>, access: Access, position: u64) {
        if let Some(block) = &self.block {
            block.update(|history| history.after(stream, access, position));
        }
    }
}

impl Drop for Allocation {
    /// Frees on its own stream, whose next allocation can then have the memory at once. Where that cannot be done,
    /// the block's own drop takes over.
    fn drop(&mut self) {
        if let (Some(block), Some(stream)) = (&mut self.block, &self.stream)
            && let Some(block) = Arc::get_mut(block)
            && let Ok(_current) = block.pool.context.enter_relaxed()
            && matches!(stream.capture(), Ok(None))
        {
            let _ = stream.resume().and_then(|()| block.free(stream));
        }
    }
}

impl Block {
    #[inline]
    fn update<R>(&self, change: impl FnOnce(&mut History) -> R) -> R {
        let mut history = self.history.lock();
        let outcome = change(&mut history);
        self.only_stream.store(history.only_stream(), Ordering::Release);
        outcome
    }

    fn free(&mut self, stream: &Arc<Stream>) -> Result<()> {
        self.history.get_mut().wait(stream, Access::Write, None)?;
        // SAFETY: no graph shares the block, and the stream has waited for all its uses.
        unsafe { self.pool.give_back(mem::take(&mut self.address), stream) }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let pool = self.pool;
        if self.address != 0
            && let Ok(_current) = pool.context.enter_relaxed()
        {
            if self.history.get_mut().is_hidden() {
                let (history, charge) = (mem::take(&mut self.history), self.charge.take());
                pool.adopt(Arc::new(Self {
                    pool,
                    address: self.address,
                    history,
                    only_stream: AtomicPtr::default(),
                    charge,
                }));
            } else if let Err(cause) = self.free(&pool.freeing) {
                log!(DEBUG, "an allocation was not freed: {cause}");
            }
        }
    }
}
