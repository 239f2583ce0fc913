//! Copies between the host and a GPU.
//!
//! The driver moves ordinary memory through a pinned buffer on one thread, at the speed of that thread's `memcpy`.
//! Large copies go through pinned buffers of our own, on several threads.

use std::mem::MaybeUninit;
use std::{ptr, slice, thread};

use anystride_core::Result;
use parking_lot::Mutex;

use crate::context::Context;
use crate::load::driver::call;
use crate::order::{Event, Stream};
use crate::tuning::runtime::{STAGE, STAGED_TRANSFER, TRANSFER_THREADS};

/// A GPU's pinned buffers, which the first large copy makes and which are kept for good.
#[derive(Default)]
pub struct Staging(Mutex<Vec<Stage>>);

/// One thread's buffer of `STAGE` bytes, and the event that says when the GPU has finished with it.
struct Stage {
    buffer: &'static mut [u8],
    done: Event,
}

impl Staging {
    /// Copies to the GPU, and waits for it.
    ///
    /// # Safety
    /// `to` must have room for all of `from`, and be ordered for writing on the stream.
    pub unsafe fn upload(&self, stream: &Stream, from: &[u8], to: u64) -> Result<()> {
        let driver = stream.context.driver;
        // SAFETY: the caller vouches for the device's side, and the host's is held until the copy has finished.
        let send = |part: &[u8], at: u64| unsafe {
            call!(driver, cuMemcpyHtoDAsync_v2(to + at, part.as_ptr(), part.len(), stream.raw()))
        };
        let staged = self.spread(stream, from.len(), from.chunks(STAGE), |stage, part, at| {
            let buffer = &mut stage.buffer[..part.len()];
            buffer.copy_from_slice(part);
            send(buffer, at).and_then(|()| stage.finish(stream))
        });
        staged.unwrap_or_else(|| send(from, 0)).and(stream.synchronize())
    }

    /// Copies from the GPU, and waits for it.
    ///
    /// # Safety
    /// `from` must hold as many bytes as `to`, and be ordered for reading on the stream.
    pub unsafe fn download(&self, stream: &Stream, from: u64, to: &mut [MaybeUninit<u8>]) -> Result<()> {
        let driver = stream.context.driver;
        // SAFETY: the caller vouches for the device's side, and the host's is held until the copy has finished.
        let fetch = |part: *mut u8, bytes: usize, at: u64| unsafe {
            call!(driver, cuMemcpyDtoHAsync_v2(part, from + at, bytes, stream.raw()))
        };
        let staged = self.spread(stream, to.len(), to.chunks_mut(STAGE), |stage, part, at| {
            fetch(stage.buffer.as_mut_ptr(), part.len(), at)?;
            stage.finish(stream)?;
            part.write_copy_of_slice(&stage.buffer[..part.len()]);
            Ok(())
        });
        staged.unwrap_or_else(|| fetch(to.as_mut_ptr().cast(), to.len(), 0)).and(stream.synchronize())
    }

    /// Shares a copy's parts among threads, each with a stage. Gives `None` if the driver should do the copy: it is
    /// small, another copy has the stages, or there are too few of them.
    fn spread<P>(
        &self,
        stream: &Stream,
        bytes: usize,
        parts: impl Iterator<Item = P> + Send,
        copy: impl Fn(&mut Stage, P, u64) -> Result<()> + Sync,
    ) -> Option<Result<()>> {
        if bytes < STAGED_TRANSFER || stream.is_per_thread() {
            return None;
        }
        let mut stages = self.0.try_lock()?;
        if stages.is_empty() {
            let threads = thread::available_parallelism().map_or(1, usize::from).min(TRANSFER_THREADS);
            stages.extend((0..threads).map_while(|_| Stage::new(stream.context).ok()));
        }
        let threads = stages.len().min(bytes / STAGE);
        let (first, rest) = stages[..threads].split_first_mut().filter(|(_, rest)| !rest.is_empty())?;
        // Otherwise every thread would spin until the work before the copy had finished.
        if let Err(cause) = stream.synchronize() {
            return Some(Err(cause));
        }
        let parts = Mutex::new(parts.zip((0..).step_by(STAGE)));
        let next = || parts.lock().next();
        let work = |stage: &mut Stage| {
            let _current = stream.context.enter_relaxed()?;
            std::iter::from_fn(next).try_for_each(|(part, at)| copy(stage, part, at))
        };
        Some(thread::scope(|scope| {
            // A thread that cannot start leaves its share to the others.
            let start = |stage| thread::Builder::new().spawn_scoped(scope, || work(stage)).ok();
            let others: Vec<_> = rest.iter_mut().filter_map(start).collect();
            let own = work(first);
            let outcomes = others.into_iter().map(|other| other.join());
            outcomes
                .map(|outcome| outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .fold(own, Result::and)
        }))
    }
}

impl Stage {
    fn new(context: &'static Context) -> Result<Self> {
        let done = Event::new(context, false)?;
        let mut buffer = ptr::null_mut();
        // SAFETY: it writes one pointer, to `STAGE` bytes that are ours alone, are never freed, and are then initialised.
        unsafe {
            call!(context.driver, cuMemHostAlloc(&mut buffer, STAGE, 0))?;
            buffer.write_bytes(0, STAGE);
            Ok(Self { buffer: slice::from_raw_parts_mut(buffer, STAGE), done })
        }
    }

    /// Waits for the copy that was just queued.
    fn finish(&self, stream: &Stream) -> Result<()> {
        // SAFETY: a live queue is copying (stream invariant 1).
        unsafe { self.done.record(stream.raw()) }?;
        self.done.synchronize()
    }
}
