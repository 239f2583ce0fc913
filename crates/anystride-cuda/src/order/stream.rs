//! A stream, with numbered positions that other streams can wait for.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use anystride_core::{Result, fail};
use parking_lot::Mutex;

use super::{Capture, Event};
use crate::context::Context;
use crate::load::driver::{self, CUstream, call};

/// The handle that names a different stream on each thread.
const PER_THREAD: usize = 2;

/// One of our streams, or one that the caller lent.
///
/// Ours record their event only when someone waits. A lent one may be destroyed while allocations still remember it,
/// so it records after each call that they will remember, and from then on only its event is used.
///
/// Invariants:
/// 1. Methods that touch the stream itself are called only on behalf of a live `Queue` or `Allocation` of it, and so
///    while `raw` is valid.
/// 2. Its positions finish in order, even when a lent handle comes to name another stream: see [`Self::resume`].
pub struct Stream {
    pub context: &'static Context,
    raw: CUstream,
    owned: bool,
    /// The handle was lent again, so the stream that it named may have been destroyed and the handle reused.
    relent: AtomicBool,
    /// The position of the latest call.
    queued: AtomicU64,
    /// The host has seen everything up to this position finish.
    finished: AtomicU64,
    signal: Mutex<Signal>,
}

/// Where a call is queued: on a stream, in a capture or outside any.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub stream: &'a Arc<Stream>,
    pub capture: Option<Capture>,
}

/// What to wait for in a stream.
#[derive(Clone, Copy)]
pub struct Point {
    pub position: u64,
    /// The caller may have queued work of its own on the memory at any later time.
    pub lent: bool,
}

#[derive(Default)]
struct Signal {
    event: Option<Event>,
    /// The event's record comes after this position.
    covers: u64,
    /// The driver's number for the stream that last resumed. Unlike a handle, it is never reused.
    id: Option<u64>,
}

impl Stream {
    /// A stream of our own, which does not synchronise with the legacy default stream.
    pub fn new(context: &'static Context) -> Result<Self> {
        let mut raw = CUstream::default();
        // SAFETY: it writes one handle.
        unsafe { call!(context.driver, cuStreamCreate(&mut raw, driver::STREAM_NON_BLOCKING)) }?;
        Ok(Self::with(context, raw, true))
    }

    /// The caller's stream.
    ///
    /// # Safety
    /// It must belong to this context, and be valid whenever a queue or an allocation of it is used or an allocation
    /// is dropped.
    pub unsafe fn lent(context: &'static Context, raw: CUstream) -> Self {
        Self::with(context, raw, false)
    }

    fn with(context: &'static Context, raw: CUstream, owned: bool) -> Self {
        let (queued, finished) = (0.into(), 0.into());
        Self { context, raw, owned, relent: false.into(), queued, finished, signal: Mutex::default() }
    }

    /// Notes that the caller has passed this handle once more. The handles of default streams are never reused.
    pub fn lend_again(&self) {
        if self.raw.0.addr() > PER_THREAD && self.position() > 0 {
            self.relent.store(true, SeqCst);
        }
    }

    #[inline]
    pub fn raw(&self) -> CUstream {
        self.raw
    }

    #[inline]
    pub fn is_owned(&self) -> bool {
        self.owned
    }

    #[inline]
    pub fn is_per_thread(&self) -> bool {
        self.raw.0.addr() == PER_THREAD
    }

    /// The capture that it is part of.
    #[inline]
    pub fn capture(&self) -> Result<Option<Capture>> {
        // SAFETY: invariant 1.
        unsafe { Capture::of(self.context.driver, self.raw()) }
    }

    /// Comes before work outside a capture. If the handle may have named another stream in the last call, the work
    /// waits for that one.
    #[inline]
    pub fn resume(&self) -> Result<()> {
        if !self.is_per_thread() && !self.relent.load(SeqCst) {
            return Ok(());
        }
        let (mut signal, mut id) = (self.signal.lock(), None);
        if !self.is_per_thread() {
            let _relaxed = self.context.enter_relaxed()?;
            // SAFETY: it writes one integer (invariant 1). It would ruin a capture of this stream, but there is none.
            unsafe { call!(self.context.driver, cuStreamGetId(self.raw, id.insert(0))) }?;
        }
        if id.is_none() || id != signal.id {
            self.follow_own_event(&signal)?;
        }
        signal.id = id;
        self.relent.store(false, SeqCst);
        Ok(())
    }

    /// Comes after work outside a capture, and gives its position.
    #[inline]
    pub fn advance(&self) -> Result<u64> {
        let position = self.queued.fetch_add(1, SeqCst) + 1;
        if !self.owned {
            self.record(&mut self.signal.lock())?;
        }
        Ok(position)
    }

    fn follow_own_event(&self, signal: &Signal) -> Result<()> {
        // SAFETY: invariant 1.
        signal.event.as_ref().map_or(Ok(()), |event| unsafe { event.delay(self.raw()) })
    }

    fn record(&self, signal: &mut Signal) -> Result<()> {
        if self.is_per_thread() {
            self.follow_own_event(signal)?;
        }
        let event = match &mut signal.event {
            Some(event) => event,
            empty => empty.insert(Event::new(self.context, false)?),
        };
        // A position is given out only once its work is queued, so the record comes after all of these.
        let covers = self.queued.load(SeqCst);
        // SAFETY: invariant 1.
        unsafe { event.record(self.raw()) }?;
        signal.covers = covers;
        Ok(())
    }

    /// Whether nothing outside a capture can wait for a position now: an event after it would be captured too.
    pub fn hides(&self, position: u64) -> bool {
        let pending = self.finished.load(SeqCst) < position && self.signal.lock().covers < position;
        self.owned && pending && !matches!(self.capture(), Ok(None))
    }

    /// Whether all our work on it is known to be finished. It does not wait.
    pub fn is_idle(&self) -> bool {
        let (position, signal) = (self.position(), self.signal.lock());
        self.finished.load(SeqCst) >= position
            || signal.covers >= position && signal.event.as_ref().is_some_and(Event::is_reached)
    }

    /// Calls `wait` with an event that comes after a point, unless that is known to be finished.
    fn with_event(&self, Point { position, lent }: Point, wait: impl FnOnce(&Event) -> Result<()>) -> Result<()> {
        // No event covers the caller's own work, so whoever waits for that records a new one. A capture forbids this,
        // and then it is enough that the host has waited for the stream since.
        let anew = lent && self.owned;
        if self.finished.load(SeqCst) >= position && (!anew || self.capture()?.is_some()) {
            return Ok(());
        }
        let mut signal = self.signal.lock();
        if anew || self.owned && signal.covers < position {
            if self.capture()?.is_some() {
                fail!(
                    Argument,
                    "an operand was last used on a stream that is now being captured into a graph; synchronize that \
                     stream before the capture begins"
                );
            }
            self.record(&mut signal)?;
        }
        signal.event.as_ref().map_or(Ok(()), wait)
    }

    /// Makes this stream's later work wait for a point of another.
    pub fn wait_for(&self, other: &Self, point: Point, capture: Option<Capture>) -> Result<()> {
        let Some(capture) = capture else {
            // SAFETY: invariant 1.
            return other.with_event(point, |event| unsafe { event.delay(self.raw()) });
        };
        // What a stream queued before it joined the capture is for the caller to finish before a replay.
        if other.owned && other.capture()?.is_some_and(|theirs| theirs.id == capture.id) {
            return Ok(());
        }
        // A graph cannot depend on work outside it, so that work finishes first.
        let _relaxed = self.context.enter_relaxed()?;
        other.with_event(point, Event::synchronize)
    }

    /// Blocks this thread until all our work on it is finished, without touching a lent stream itself.
    pub fn await_calls(&self) -> Result<()> {
        self.with_event(Point { position: self.position(), lent: false }, Event::synchronize)
    }

    /// The position of the latest call.
    pub fn position(&self) -> u64 {
        self.queued.load(SeqCst)
    }

    /// Makes this stream's later work wait for all that another live stream holds, the caller's own work included.
    pub fn follow(&self, other: &Self) -> Result<()> {
        match (self.capture()?.map(|ours| ours.id), other.capture()?.map(|theirs| theirs.id)) {
            // SAFETY: the other stream's invariant 1.
            (ours, theirs) if ours == theirs => unsafe { self.follow_raw(other.raw()) },
            (Some(_), None) => other.synchronize(),
            _ => fail!(Argument, "an operand's stream is being captured into a graph that the call's stream is not in"),
        }
    }

    /// The same for a bare stream, which is in the same capture as this one or, like this one, in none.
    ///
    /// # Safety
    /// The other stream must be valid.
    pub unsafe fn follow_raw(&self, other: CUstream) -> Result<()> {
        let event = Event::new(self.context, false)?;
        // SAFETY: the caller vouches for the other stream, and this one is valid by invariant 1.
        unsafe { event.record(other).and_then(|()| event.delay(self.raw())) }
    }

    /// Blocks this thread until all that is queued has finished.
    pub fn synchronize(&self) -> Result<()> {
        let _current = self.context.enter_relaxed()?;
        self.refuse_capture("wait for")?;
        let position = self.position();
        self.resume()?;
        // SAFETY: invariant 1.
        unsafe { call!(self.context.driver, cuStreamSynchronize(self.raw())) }?;
        self.finished.fetch_max(position, SeqCst);
        Ok(())
    }

    /// Fails, leaving the capture sound, if the stream is being captured.
    pub fn refuse_capture(&self, action: &str) -> Result<()> {
        if self.capture()?.is_some() {
            fail!(Argument, "the host cannot {action} a stream that is being captured into a graph");
        }
        Ok(())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.owned
            && let Ok(_current) = self.context.enter_relaxed()
        {
            // SAFETY: nothing uses the handle again, and the driver lets its queued work finish.
            unsafe { (self.context.driver.cuStreamDestroy_v2)(self.raw()) };
        }
    }
}
