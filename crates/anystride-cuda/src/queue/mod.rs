//! A GPU and one stream on it: the way into this crate.

mod backend;
mod run;
mod timing;

use std::any::Any;
use std::cell::RefCell;
use std::ffi::c_void;
use std::sync::Arc;

use anystride_core::{Access, Result, Use};

use crate::load::{driver::CUstream, fork};
use crate::memory::Allocation;
use crate::order::{Capture, Stream};
use crate::runtime::Runtime;
use crate::tuning::runtime::LENT_STREAMS;
pub use run::{Outcome, Reason, Terms};

/// A GPU and one stream on it. Every method leaves the thread's current context as it was.
pub struct Queue {
    runtime: &'static Runtime,
    stream: Arc<Stream>,
}

impl Queue {
    /// A GPU's default queue, which has the same stream each time.
    pub fn open(gpu: usize) -> Result<Arc<Self>> {
        Runtime::open(gpu).map(|runtime| Arc::new(Self { runtime, stream: runtime.stream.clone() }))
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
        let is_it = |queue: &&Arc<Self>| queue.runtime.context.index == gpu && queue.stream.raw().0 == raw;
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

    /// Queues work after the uses that it conflicts with, and records it. The context must be current.
    #[inline]
    fn ordered(
        &self,
        uses: &[Use],
        scratch: Option<&Allocation>,
        capture: Option<Capture>,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let stream = &self.stream;
        if capture.is_none() {
            stream.resume()?;
        }
        let mut recorded = stream.is_per_thread();
        if let Some(scratch) = scratch {
            recorded |= scratch.before(stream, Access::Write, capture)?;
        }
        for &used in uses {
            if let Some(allocation) = allocation(used) {
                recorded |= allocation.before(stream, used.access, capture)?;
            } else if let Some(other) = self.other_stream(used) {
                stream.follow(other)?;
                recorded = true;
            }
        }
        // Some steps may be queued even if the work fails, so it is recorded either way.
        let outcome = work();
        if recorded {
            let position = capture.is_none().then(|| stream.advance()).transpose()?;
            if let (Some(scratch), Some(position)) = (scratch, position) {
                scratch.after(stream, Access::Write, position);
            }
            for &used in uses {
                if let (Some(allocation), Some(position)) = (allocation(used), position) {
                    allocation.after(stream, used.access, position);
                } else if let Some(other) = self.other_stream(used)
                    // A queue outside the capture cannot wait for work that runs only when the graph is replayed.
                    && (capture.is_none() || other.capture()?.is_some())
                {
                    other.follow(stream)?;
                }
            }
        }
        outcome
    }

    /// The stream that the caller keeps its own memory in order on, unless that is this one.
    #[inline]
    fn other_stream<'a>(&self, used: Use<'a>) -> Option<&'a Stream> {
        let queue = used.allocation.is_none().then_some(used.queue as &dyn Any)?.downcast_ref::<Self>()?;
        (queue.stream.raw() != self.stream.raw()).then_some(&queue.stream)
    }
}

#[inline]
fn allocation(used: Use<'_>) -> Option<&Allocation> {
    used.allocation?.downcast_ref()
}
