//! A stream, with numbered positions that other streams can wait for.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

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
/// so it records after each call that they will remember, and from then on only its event is used. Methods that touch
/// the stream itself are called only on behalf of a live `Queue` or `Allocation` of it.
pub struct Stream {
    pub context: &'static Context,
    raw: CUstream,
    owned: bool,
    /// The position of the latest call.
    queued: AtomicU64,
    /// The host has seen everything up to this position finish.
    finished: AtomicU64,
    signal: Mutex<Signal>,
}

#[derive(Default)]
struct Signal {
    event: Option<Event>,
    /// The event's record comes after this position.
    covers: u64,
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
        Self { context, raw, owned, queued: 0.into(), finished: 0.into(), signal: Mutex::default() }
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
        // SAFETY: the stream is valid, by the type's rule.
        unsafe { Capture::of(self.context.driver, self.raw()) }
    }

    /// Comes before work outside a capture. The per-thread stream was perhaps another stream in the last call.
    #[inline]
    pub fn resume(&self) -> Result<()> {
        if self.is_per_thread() { self.follow_own_event(&self.signal.lock()) } else { Ok(()) }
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
        // SAFETY: the stream is valid, by the type's rule.
        signal.event.as_ref().map_or(Ok(()), |event| unsafe { event.hold_up(self.raw()) })
    }

    fn record(&self, signal: &mut Signal) -> Result<()> {
        if self.is_per_thread() {
            self.follow_own_event(signal)?;
        }
        let event = match &mut signal.event {
            Some(event) => event,
            empty => empty.insert(Event::new(self.context)?),
        };
        // A position is given out only once its work is queued, so the record comes after all of these.
        let covers = self.queued.load(SeqCst);
        // SAFETY: the stream is valid, by the type's rule.
        unsafe { event.record(self.raw()) }?;
        signal.covers = covers;
        Ok(())
    }

    /// Whether nothing outside a capture can wait for a position now: an event after it would be captured too.
    pub fn hides(&self, position: u64) -> bool {
        let pending = self.finished.load(SeqCst) < position && self.signal.lock().covers < position;
        self.owned && pending && !matches!(self.capture(), Ok(None))
    }

    /// Calls `wait` with an event that comes after a position, unless that is known to be finished.
    fn with_event(&self, position: u64, wait: impl FnOnce(&Event) -> Result<()>) -> Result<()> {
        if self.finished.load(SeqCst) >= position {
            return Ok(());
        }
        let mut signal = self.signal.lock();
        if self.owned && signal.covers < position {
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

    /// Makes this stream's later work wait for a position of another.
    pub fn wait_for(&self, other: &Self, position: u64, capture: Option<Capture>) -> Result<()> {
        let Some(capture) = capture else {
            // SAFETY: this stream is valid, by the type's rule.
            return other.with_event(position, |event| unsafe { event.hold_up(self.raw()) });
        };
        // What a stream queued before it joined the capture is for the caller to finish before a replay.
        if other.owned && other.capture()?.is_some_and(|theirs| theirs.id == capture.id) {
            return Ok(());
        }
        // A graph cannot depend on work outside it, so that work finishes first.
        let _relaxed = self.context.enter_relaxed()?;
        other.await_position(position)
    }

    /// Blocks this thread until a position is finished.
    pub fn await_position(&self, position: u64) -> Result<()> {
        self.with_event(position, Event::synchronize)
    }

    /// The position of the latest call.
    pub fn position(&self) -> u64 {
        self.queued.load(SeqCst)
    }

    /// Makes this stream's later work wait for all that another live stream holds, the caller's own work included.
    pub fn follow(&self, other: &Self) -> Result<()> {
        match (self.capture()?, other.capture()?) {
            // SAFETY: the other stream is live.
            (None, None) => unsafe { self.follow_raw(other.raw()) },
            // SAFETY: as above.
            (Some(ours), Some(theirs)) if ours.id == theirs.id => unsafe { self.follow_raw(other.raw()) },
            (Some(_), None) => other.synchronize(),
            _ => fail!(Argument, "an operand's stream is being captured into a graph that the call's stream is not in"),
        }
    }

    /// The same for a bare stream, which is in the same capture as this one or, like this one, in none.
    ///
    /// # Safety
    /// The other stream must be valid.
    pub unsafe fn follow_raw(&self, other: CUstream) -> Result<()> {
        let event = Event::new(self.context)?;
        // SAFETY: the caller vouches for the other stream, and this one is valid by the type's rule.
        unsafe { event.record(other).and_then(|()| event.hold_up(self.raw())) }
    }

    /// Blocks this thread until all that is queued has finished.
    pub fn synchronize(&self) -> Result<()> {
        let _current = self.context.enter_relaxed()?;
        self.refuse_capture("wait for")?;
        let position = self.position();
        self.resume()?;
        // SAFETY: the stream is valid, by the type's rule.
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
