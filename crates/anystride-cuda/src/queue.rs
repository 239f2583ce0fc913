//! A GPU and one stream on it: the way into this crate.

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anystride_core::{DType, ErrorKind, Operands, Problem, Result, Usage};

use crate::execute::{self, Request, Shape};
use crate::kernel::{Kernel, source};
use crate::load::{driver::CUstream, fork};
use crate::memory::{Allocation, Scratch};
use crate::order::{Access, Capture, Event, Stream};
use crate::place::Place;

/// A GPU and one stream on it. Every method leaves the thread's current context as it was.
#[derive(Clone)]
pub struct Queue {
    place: &'static Place,
    stream: Arc<Stream>,
}

/// Memory that a call touches, and so what it must be ordered against.
#[derive(Clone, Copy)]
pub enum Use<'a> {
    /// It comes after the allocation's writes.
    Read(&'a Allocation),
    /// It comes after all the allocation's uses.
    Write(&'a Allocation),
    /// Memory that is not ours, which is in order on this queue: the call comes after that queue's present work, and
    /// before its later work.
    Foreign(&'a Queue),
}

impl Queue {
    /// A GPU's default queue, which is the same one each time.
    pub fn open(index: usize) -> Result<Self> {
        let place = Place::open(index)?;
        Ok(Self { place, stream: place.stream.clone() })
    }

    /// Another queue on the same GPU.
    pub fn new_stream(&self) -> Result<Self> {
        let _current = self.place.context.enter_relaxed()?;
        Ok(Self { place: self.place, stream: Arc::new(Stream::new(self.place.context)?) })
    }

    /// A queue on the caller's stream. It calls nothing in CUDA.
    ///
    /// # Safety
    /// `raw` must be a stream of this GPU's primary context, or a default stream's handle (0, 1 or 2). It must be valid
    /// whenever the queue is used, and until every allocation made on the queue has been dropped.
    pub unsafe fn on_stream(&self, raw: *mut c_void) -> Result<Self> {
        fork::check()?;
        if self.stream.is_owned() && raw == self.stream() {
            return Ok(self.clone());
        }
        // SAFETY: the caller's promise.
        Ok(Self { place: self.place, stream: Arc::new(unsafe { Stream::lent(self.place.context, CUstream(raw)) }) })
    }

    /// The stream's handle.
    #[inline]
    pub fn stream(&self) -> *mut c_void {
        self.stream.raw().0
    }

    /// The GPU's number.
    #[inline]
    pub fn index(&self) -> usize {
        self.place.context.index
    }

    /// The GPU's name, compute capability and memory.
    pub fn describe(&self) -> String {
        self.place.context.hardware.to_string()
    }

    /// Waits for all that is queued.
    pub fn synchronize(&self) -> Result<()> {
        self.stream.synchronize()
    }

    /// Memory that holds anything.
    pub fn allocate(&self, bytes: usize) -> Result<Allocation> {
        fork::check()?;
        Allocation::new(&self.place.pool, &self.stream, bytes)
    }

    /// A constant 1, which needs no ordering.
    pub fn one(&self, dtype: DType) -> Result<*const u8> {
        Ok(self.place.one(dtype) as *const u8)
    }

    /// The GPU's accounts.
    pub fn usage(&self) -> Usage {
        self.place.pool.usage()
    }

    /// Caps the bytes in use on the GPU.
    pub fn set_limit(&self, limit: Option<usize>) {
        self.place.pool.set_limit(limit);
    }

    /// Gives the GPU's cached memory back to the driver.
    pub fn trim(&self) -> Result<()> {
        self.place.pool.trim()
    }

    /// Copies bytes to the GPU, and waits for that.
    ///
    /// # Safety
    /// `to` must have room for them, in memory that `uses` covers.
    pub unsafe fn upload(&self, from: &[u8], to: *mut u8, uses: &[Use]) -> Result<()> {
        // SAFETY: the caller's promise.
        self.transfer(from.len(), uses, || unsafe { self.place.staging.upload(&self.stream, from, to as u64) })
    }

    /// Copies bytes from the GPU, and waits for that.
    ///
    /// # Safety
    /// `from` must hold that many, in memory that `uses` covers.
    pub unsafe fn download(&self, from: *const u8, to: &mut [u8], uses: &[Use]) -> Result<()> {
        // SAFETY: the caller's promise.
        self.transfer(to.len(), uses, || unsafe { self.place.staging.download(&self.stream, from as u64, to) })
    }

    fn transfer(&self, bytes: usize, uses: &[Use], copy: impl FnOnce() -> Result<()>) -> Result<()> {
        let _current = self.place.context.enter_relaxed()?;
        if bytes == 0 {
            return Ok(());
        }
        self.stream.refuse_capture("copy data through")?;
        self.ordered(uses, None, copy)
    }

    /// Queues a problem. With too little memory for the best plan's scratch, it runs a plan that needs less.
    ///
    /// # Safety
    /// The operands must meet the guarantees of [`Operands`], in this GPU's memory, which `uses` must cover.
    pub unsafe fn run(
        &self,
        problem: &Problem,
        operands: &Operands,
        prefer: Option<&'static str>,
        uses: &[Use],
    ) -> Result<()> {
        let Place { context, pool, executor, .. } = self.place;
        let _current = context.enter()?;
        let capture = self.stream.capture()?;
        let mut request = Request::new(problem, operands, prefer);
        let (executable, scratch) = loop {
            let executable = executor.executable(problem, request, capture.is_some())?;
            if executable.scratch == 0 {
                break (executable, None);
            }
            match Scratch::new(pool, &self.stream, capture, executable.scratch) {
                Ok(scratch) => break (executable, Some(scratch)),
                // Powers of two, so that a shortage adds few plans to the cache.
                Err(cause) if cause.kind() == ErrorKind::OutOfMemory && request.room > 0 => {
                    let fits = pool.room().min(request.room.min(executable.scratch) - 1);
                    request.room = fits.checked_ilog2().map_or(0, |bits| 1 << bits);
                }
                Err(cause) => return Err(cause),
            }
        };
        tracing::trace!("cuda:{}: {problem}: {}", context.index, executable.program);
        let address = scratch.as_ref().map_or(0, Scratch::address);
        // SAFETY: the caller vouches for the operands, and the scratch is this stream's until it is dropped.
        self.ordered(uses, capture, || unsafe { executable.run(&self.stream, operands, address) })
    }

    /// The name and the text of the plan that `run` would use, given enough memory. Nothing is compiled.
    pub fn explain(
        &self,
        problem: &Problem,
        operands: &Operands,
        prefer: Option<&'static str>,
    ) -> Result<(&'static str, String)> {
        let request = Request::new(problem, operands, prefer);
        let (program, _) = self.place.executor.choose(problem, request)?;
        Ok((program.name, program.to_string()))
    }

    /// Readies an allocation for the caller's own kernels on this queue: they come after its recorded uses. On a
    /// stream of ours, the next use on any other queue also comes after them.
    pub fn lend(&self, allocation: &Allocation, writable: bool) -> Result<()> {
        let _current = self.place.context.enter()?;
        let capture = self.stream.capture()?;
        let (lent, access) =
            if writable { (Use::Write(allocation), Access::Write) } else { (Use::Read(allocation), Access::Read) };
        self.ordered(&[lent], capture, || Ok(()))?;
        if capture.is_none() {
            // No event covers this position, so whoever waits for it records a new one.
            allocation.after(&self.stream, access, u64::MAX);
        }
        Ok(())
    }

    /// Queues work after the uses that it conflicts with, and records it. The context must be current.
    #[inline]
    fn ordered(&self, uses: &[Use], capture: Option<Capture>, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let stream = &self.stream;
        if capture.is_none() {
            stream.resume()?;
        }
        let (mut recorded, mut fenced) = (false, false);
        for used in uses {
            match used {
                Use::Read(allocation) => recorded |= allocation.before(stream, Access::Read, capture)?,
                Use::Write(allocation) => recorded |= allocation.before(stream, Access::Write, capture)?,
                Use::Foreign(queue) if *queue == self => {}
                Use::Foreign(queue) => fenced = stream.follow(&queue.stream).map(|()| true)?,
            }
        }
        // Some steps may be queued even if the work fails, so it is recorded either way.
        let outcome = work();
        if recorded || fenced || stream.is_per_thread() {
            let position = if capture.is_none() { Some(stream.advance()?) } else { None };
            for used in uses {
                match (used, position) {
                    (Use::Read(allocation), Some(position)) => allocation.after(stream, Access::Read, position),
                    (Use::Write(allocation), Some(position)) => allocation.after(stream, Access::Write, position),
                    // A queue outside the capture cannot wait for work that runs only when the graph is replayed.
                    (Use::Foreign(queue), _)
                        if *queue != self && (capture.is_none() || queue.stream.capture()?.is_some()) =>
                    {
                        queue.stream.follow(stream)?;
                    }
                    _ => {}
                }
            }
        }
        outcome
    }

    /// The device time of what `work` queues, between two events, behind a wait of `head_start` on the device.
    pub fn time(&self, head_start: Duration, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        let context = self.place.context;
        let current = context.enter_relaxed()?;
        self.stream.refuse_capture("time")?;
        let (start, end) = (Event::timed(context)?, Event::timed(context)?);
        if !head_start.is_zero() {
            let wait = self.place.executor.functions.get(&Kernel::new(source!("wait.cu")))?;
            let mut nanoseconds = head_start.as_nanos() as u64;
            let shape = Shape { grid: [1; 3], threads: 1, shared: 0, overlap: false };
            // SAFETY: the kernel takes one `u64`.
            unsafe { execute::queue(&self.stream, wait, shape, &mut [(&raw mut nanoseconds).cast()]) }?;
        }
        // SAFETY: this queue's stream is valid.
        unsafe { start.record(self.stream.raw()) }?;
        drop(current);
        work()?;
        let _current = context.enter_relaxed()?;
        // SAFETY: as above.
        unsafe { end.record(self.stream.raw()) }?;
        self.synchronize()?;
        end.since(&start)
    }
}

impl PartialEq for Queue {
    /// Whether they are the same stream of the same GPU.
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.index() == other.index() && self.stream() == other.stream()
    }
}

impl Eq for Queue {}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cuda:{} on stream {:p}", self.index(), self.stream())
    }
}
