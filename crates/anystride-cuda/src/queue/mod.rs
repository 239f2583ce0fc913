//! A GPU and one stream on it: the way into this crate.

mod run;
mod timing;

use std::cell::RefCell;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::Arc;

use anystride_core::{DType, Result, Usage};

use crate::load::{driver::CUstream, fork};
use crate::memory::Allocation;
use crate::order::{Access, Capture, Stream};
use crate::runtime::Runtime;
use crate::tuning::runtime::LENT_STREAMS;
pub use run::{Outcome, Reason, Terms};

/// A GPU and one stream on it. Every method leaves the thread's current context as it was.
pub struct Queue {
    runtime: &'static Runtime,
    stream: Arc<Stream>,
}

/// Memory that a call touches, and so what it must be ordered against.
#[derive(Clone, Copy)]
pub enum Use<'a> {
    /// One of our allocations.
    Own(&'a Allocation, Access),
    /// Memory that is not ours, which is in order on this queue: the call comes after that queue's present work, and
    /// before its later work.
    Foreign(&'a Queue),
}

impl Queue {
    /// A GPU's default queue, which has the same stream each time.
    pub fn open(gpu: usize) -> Result<Self> {
        Runtime::open(gpu).map(|runtime| Self { runtime, stream: runtime.stream.clone() })
    }

    /// Another queue on the same GPU.
    pub fn new_stream(&self) -> Result<Self> {
        let _current = self.runtime.context.enter_relaxed()?;
        Ok(Self { runtime: self.runtime, stream: Arc::new(Stream::new(self.runtime.context)?) })
    }

    /// The queue on the caller's stream. A thread gets the same one each time, with no lock, allocation or driver
    /// call, so its calls share their scratch.
    ///
    /// # Safety
    /// `raw` must be a stream of the GPU's primary context, or a default stream's handle (0, 1 or 2). It must be valid
    /// whenever the queue is used, and until every allocation made on the queue has been dropped.
    pub unsafe fn lent(gpu: usize, raw: *mut c_void) -> Result<Arc<Self>> {
        thread_local!(static KNOWN: RefCell<Vec<Arc<Queue>>> = const { RefCell::new(Vec::new()) });
        fork::check()?;
        let is_it = |queue: &&Arc<Self>| queue.index() == gpu && queue.stream() == raw;
        if let Ok(Some(queue)) = KNOWN.try_with(|known| known.borrow().iter().rfind(is_it).cloned()) {
            queue.stream.lend_again();
            return Ok(queue);
        }
        let runtime = Runtime::open(gpu)?;
        // SAFETY: the caller's promise is stream invariant 1.
        let stream = Arc::new(unsafe { Stream::lent(runtime.context, CUstream(raw)) });
        let queue = Arc::new(Self { runtime, stream });
        // While a thread's locals are being destroyed, nothing is remembered.
        _ = KNOWN.try_with(|known| {
            let mut known = known.borrow_mut();
            known.push(queue.clone());
            (known.len() > LENT_STREAMS).then(|| known.remove(0))
        });
        Ok(queue)
    }

    /// The stream's handle.
    #[inline]
    pub fn stream(&self) -> *mut c_void {
        self.stream.raw().0
    }

    /// The GPU's number.
    #[inline]
    pub fn index(&self) -> usize {
        self.runtime.context.index
    }

    /// The GPU's name, compute capability and memory.
    pub fn describe(&self) -> String {
        self.runtime.context.hardware.to_string()
    }

    /// Waits for all that is queued.
    pub fn synchronize(&self) -> Result<()> {
        self.stream.synchronize()
    }

    /// Memory that holds anything.
    pub fn allocate(&self, bytes: usize) -> Result<Allocation> {
        let _current = self.runtime.context.enter()?;
        self.runtime.memory.allocate(&self.stream, self.stream.capture()?, bytes)
    }

    /// A constant 1, which needs no ordering.
    pub fn one(&self, dtype: DType) -> *const u8 {
        self.runtime.one(dtype) as *const u8
    }

    /// The GPU's accounts.
    pub fn usage(&self) -> Usage {
        self.runtime.memory.pool.usage()
    }

    /// Caps the bytes in use on the GPU.
    pub fn set_limit(&self, limit: Option<usize>) {
        self.runtime.memory.set_limit(limit);
    }

    /// Gives the GPU's cached memory back to the driver.
    pub fn trim(&self) -> Result<()> {
        self.runtime.memory.trim()
    }

    /// Copies at least one byte to the GPU, and waits for that.
    ///
    /// # Safety
    /// `to` must have room for them, in memory that `used` covers.
    pub unsafe fn upload(&self, from: &[u8], to: *mut u8, used: Use) -> Result<()> {
        // SAFETY: the caller's promise.
        self.transfer(used, || unsafe { self.runtime.staging.upload(&self.stream, from, to as u64) })
    }

    /// Copies at least one byte from the GPU, and waits for that.
    ///
    /// # Safety
    /// `from` must hold that many, in memory that `used` covers.
    pub unsafe fn download(&self, from: *const u8, to: &mut [MaybeUninit<u8>], used: Use) -> Result<()> {
        // SAFETY: the caller's promise.
        self.transfer(used, || unsafe { self.runtime.staging.download(&self.stream, from as u64, to) })
    }

    fn transfer(&self, used: Use, copy: impl FnOnce() -> Result<()>) -> Result<()> {
        let _current = self.runtime.context.enter_relaxed()?;
        self.stream.refuse_capture("copy data through")?;
        self.ordered([used].into_iter(), None, copy)
    }

    /// Readies an allocation for the caller's own kernels on this queue: they come after its recorded uses. On a
    /// stream of ours, the next use on any other queue also comes after them.
    pub fn lend(&self, allocation: &Allocation, access: Access) -> Result<()> {
        let _current = self.runtime.context.enter()?;
        let capture = self.stream.capture()?;
        self.ordered([Use::Own(allocation, access)].into_iter(), capture, || Ok(()))?;
        if capture.is_none() {
            // No event covers this position, so whoever waits for it records a new one.
            allocation.after(&self.stream, access, u64::MAX);
        }
        Ok(())
    }

    /// Queues work after the uses that it conflicts with, and records it. The context must be current.
    #[inline]
    fn ordered<'a>(
        &self,
        uses: impl Iterator<Item = Use<'a>> + Clone,
        capture: Option<Capture>,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let stream = &self.stream;
        if capture.is_none() {
            stream.resume()?;
        }
        let uses = uses.filter(|used| !matches!(used, Use::Foreign(queue) if queue.stream() == self.stream()));
        let mut recorded = stream.is_per_thread();
        for used in uses.clone() {
            recorded |= match used {
                Use::Own(allocation, access) => allocation.before(stream, access, capture)?,
                Use::Foreign(queue) => stream.follow(&queue.stream).map(|()| true)?,
            };
        }
        // Some steps may be queued even if the work fails, so it is recorded either way.
        let outcome = work();
        if recorded {
            let position = capture.is_none().then(|| stream.advance()).transpose()?;
            for used in uses {
                match (used, position) {
                    (Use::Own(allocation, access), Some(position)) => allocation.after(stream, access, position),
                    // A queue outside the capture cannot wait for work that runs only when the graph is replayed.
                    (Use::Foreign(queue), _) if capture.is_none() || queue.stream.capture()?.is_some() => {
                        queue.stream.follow(stream)?;
                    }
                    _ => {}
                }
            }
        }
        outcome
    }
}
