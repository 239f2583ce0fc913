//! A GPU's stream-ordered pool, its limit and its accounts.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anystride_core::{Error, ErrorKind, Result, Usage, error};
use parking_lot::Mutex;

use super::padded;
use crate::context::Context;
use crate::load::driver::{
    self, CUmemoryPool, MEMPOOL_RELEASE_THRESHOLD, MEMPOOL_RESERVED_MEM_CURRENT, PoolProperties, call,
};
use crate::order::Stream;
use crate::tuning::runtime::REMEMBERED_STREAMS;

/// A pool of our own, so that the settings of the caller's pools stay as they are.
pub struct Pool {
    pub context: &'static Context,
    raw: CUmemoryPool,
    /// Allocates for the streams that are being captured. It waits for nothing, so the host can wait for it.
    pub allocating: Arc<Stream>,
    /// Frees for the streams that cannot: those being captured, and those that may be gone.
    pub freeing: Arc<Stream>,
    in_use: AtomicUsize,
    peak: AtomicUsize,
    limit: AtomicUsize,
    /// Blocks that were let go where they could not be freed.
    orphans: Mutex<Vec<Arc<dyn Send + Sync>>>,
    /// The streams with recent frees, which must finish before the driver can take that memory back.
    pending: Mutex<Vec<Arc<Stream>>>,
}

/// Bytes that count as in use until this is dropped.
pub struct Charge {
    pool: &'static Pool,
    bytes: usize,
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.pool.in_use.fetch_sub(self.bytes, Relaxed);
    }
}

impl Pool {
    /// An empty pool that holds on to up to `cache` bytes. The context must be current.
    pub fn new(context: &'static Context, cache: u64) -> Result<Self> {
        let properties = PoolProperties {
            allocation_type: driver::ALLOCATION_TYPE_PINNED,
            location_type: driver::LOCATION_TYPE_DEVICE,
            device: context.hardware.device,
            ..Default::default()
        };
        let mut raw = CUmemoryPool::default();
        // SAFETY: the first writes one handle, and the second reads one integer.
        unsafe {
            call!(context.driver, cuMemPoolCreate(&mut raw, &properties))?;
            call!(context.driver, cuMemPoolSetAttribute(raw, MEMPOOL_RELEASE_THRESHOLD, &cache))?;
        }
        Ok(Self {
            context,
            raw,
            allocating: Arc::new(Stream::new(context)?),
            freeing: Arc::new(Stream::new(context)?),
            in_use: 0.into(),
            peak: 0.into(),
            limit: usize::MAX.into(),
            orphans: Mutex::default(),
            pending: Mutex::default(),
        })
    }

    /// The bytes that the limit still allows.
    pub fn room(&self) -> usize {
        self.limit.load(Relaxed).saturating_sub(self.in_use.load(Relaxed))
    }

    /// Counts bytes as in use, if the limit allows.
    pub(super) fn charge(&'static self, bytes: usize) -> Result<Charge> {
        let limit = self.limit.load(Relaxed).min(self.context.hardware.memory);
        let add = |in_use: usize| in_use.checked_add(bytes).filter(|&total| bytes == 0 || total <= limit);
        match self.in_use.fetch_update(Relaxed, Relaxed, add) {
            Ok(_) => Ok(Charge { pool: self, bytes }),
            Err(in_use) => Err(self.shortage(bytes, in_use)),
        }
    }

    /// Notes that all that is charged has really been had.
    pub(super) fn note_peak(&self) {
        let in_use = self.in_use.load(Relaxed);
        if in_use > self.peak.load(Relaxed) {
            self.peak.fetch_max(in_use, Relaxed);
        }
    }

    /// Takes memory that a stream may use from now on.
    pub(super) fn take(&self, bytes: usize, stream: &Stream) -> Result<u64> {
        let mut address = 0;
        // SAFETY: it writes one address, and the stream is valid (stream invariant 1).
        let taken = unsafe {
            call!(self.context.driver, cuMemAllocFromPoolAsync(&mut address, padded(bytes), self.raw, stream.raw()))
        };
        match taken {
            Ok(()) => Ok(address),
            Err(cause) if cause.kind() == ErrorKind::OutOfMemory => {
                Err(self.shortage(bytes, self.in_use.load(Relaxed).saturating_sub(bytes)))
            }
            Err(cause) => Err(cause),
        }
    }

    /// Gives memory back once a stream has finished its present work.
    ///
    /// # Safety
    /// The address must come from `take`, and every use of it must be ordered before the stream's present end.
    pub(super) unsafe fn give_back(&self, address: u64, stream: &Arc<Stream>) -> Result<()> {
        // SAFETY: the memory is this pool's and is free by then, and the stream is valid (stream invariant 1).
        unsafe { call!(self.context.driver, cuMemFreeAsync(address, stream.raw())) }?;
        // The memory is gone whatever happens now, and the position only helps a later trim.
        let _ = stream.advance();
        let mut pending = self.pending.lock();
        if !pending.iter().rev().any(|known| Arc::ptr_eq(known, stream)) {
            if pending.len() == REMEMBERED_STREAMS {
                pending.remove(0);
            }
            pending.push(stream.clone());
        }
        Ok(())
    }

    /// The bytes of the GPU that no one holds.
    pub(super) fn free(&self) -> usize {
        let mut free = 0;
        // SAFETY: it writes two sizes.
        unsafe { (self.context.driver.cuMemGetInfo_v2)(&mut free, &mut 0) };
        free
    }

    #[cold]
    fn shortage(&self, bytes: usize, in_use: usize) -> Error {
        let (index, limit) = (self.context.index, self.limit.load(Relaxed));
        let bound = if limit != usize::MAX && in_use.saturating_add(bytes) > limit {
            format!("the limit is {}", size(limit))
        } else {
            format!("the GPU has {} free of {}", size(self.free()), size(self.context.hardware.memory))
        };
        let (bytes, in_use) = (size(bytes), size(in_use));
        error(
            ErrorKind::OutOfMemory,
            format!("out of memory on cuda:{index}: {bytes} asked for, {in_use} in use, and {bound}"),
        )
    }

    /// Keeps a block until the next allocation, trim or report. It calls nothing in CUDA.
    pub(super) fn adopt(&self, block: Arc<dyn Send + Sync>) {
        self.orphans.lock().push(block);
    }

    pub(super) fn free_orphans(&self) {
        // A block that still cannot be freed comes back, so the lock must be open by then.
        let orphans = mem::take(&mut *self.orphans.lock());
        drop(orphans);
    }

    /// Gives the driver all the memory that is not in use, waiting for queued frees.
    pub(super) fn trim(&self) -> Result<()> {
        self.free_orphans();
        let pending = self.pending.lock().clone();
        for stream in pending {
            if !stream.is_owned() {
                stream.await_calls()?;
            } else if matches!(stream.capture(), Ok(None)) {
                stream.synchronize()?;
            }
        }
        // SAFETY: the pool is never destroyed.
        unsafe { call!(self.context.driver, cuMemPoolTrimTo(self.raw, 0)) }
    }

    /// Caps the bytes in use.
    pub(super) fn set_limit(&self, limit: usize) {
        self.limit.store(limit, Relaxed);
    }

    /// Lets the driver have back what the pool holds beyond `bytes`, and says whether it holds more now.
    pub(super) fn set_cache(&self, bytes: usize) -> bool {
        let (set, threshold) = (self.context.driver.cuMemPoolSetAttribute, bytes as u64);
        self.context.enter_relaxed().is_ok_and(|_current| {
            // SAFETY: it reads one integer.
            unsafe { set(self.raw, MEMPOOL_RELEASE_THRESHOLD, &threshold) };
            self.reserved() > bytes
        })
    }

    fn reserved(&self) -> usize {
        let mut bytes = 0;
        // SAFETY: it writes one integer.
        unsafe { (self.context.driver.cuMemPoolGetAttribute)(self.raw, MEMPOOL_RESERVED_MEM_CURRENT, &mut bytes) };
        bytes as usize
    }

    /// The accounts. All that the pool holds beyond what is in use counts as cached.
    pub fn usage(&self) -> Usage {
        let reserved = self.context.enter_relaxed().map_or(0, |_current| {
            self.free_orphans();
            self.reserved()
        });
        let in_use = self.in_use.load(Relaxed);
        Usage { in_use, cached: reserved.saturating_sub(in_use), peak: self.peak.load(Relaxed).max(in_use) }
    }
}

/// A size for people, with the exact count.
fn size(bytes: usize) -> String {
    match bytes {
        ..0x10_0000 => format!("{bytes} bytes"),
        0x10_0000..0x4000_0000 => format!("{bytes} bytes ({:.1} MiB)", bytes as f64 / f64::from(1 << 20)),
        _ => format!("{bytes} bytes ({:.1} GiB)", bytes as f64 / f64::from(1 << 30)),
    }
}
