//! An event: a point in a stream that other streams, or the host, can wait for.

use std::time::Duration;

use anystride_core::Result;

use crate::context::Context;
use crate::load::driver::{self, CUevent, CUstream, call};

/// An event of the driver's. Waiting for it means waiting for its latest record.
pub struct Event {
    context: &'static Context,
    raw: CUevent,
}

impl Event {
    /// An event. One that is not `timed` is cheaper.
    pub fn new(context: &'static Context, timed: bool) -> Result<Self> {
        let flags = if timed { driver::EVENT_DEFAULT } else { driver::EVENT_DISABLE_TIMING };
        let mut raw = CUevent::default();
        // SAFETY: it writes one handle.
        unsafe { call!(context.driver, cuEventCreate(&mut raw, flags)) }?;
        Ok(Self { context, raw })
    }

    /// Marks the present end of a stream.
    ///
    /// # Safety
    /// The stream must be valid.
    pub unsafe fn record(&self, stream: CUstream) -> Result<()> {
        // SAFETY: the event is alive, and the caller vouches for the stream.
        unsafe { call!(self.context.driver, cuEventRecord(self.raw, stream)) }
    }

    /// Makes a stream's later work wait for the record.
    ///
    /// # Safety
    /// The stream must be valid.
    pub unsafe fn delay(&self, stream: CUstream) -> Result<()> {
        // SAFETY: the event is alive, and the caller vouches for the stream.
        unsafe { call!(self.context.driver, cuStreamWaitEvent(stream, self.raw, 0)) }
    }

    /// Blocks this thread until the record is reached.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the event is alive.
        unsafe { call!(self.context.driver, cuEventSynchronize(self.raw)) }
    }

    /// Whether the record has been reached. It does not wait.
    pub fn is_reached(&self) -> bool {
        // SAFETY: the event is alive.
        unsafe { (self.context.driver.cuEventQuery)(self.raw) == 0 }
    }

    /// The time from an earlier record to this one. Both must have been reached.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        let mut milliseconds = 0.0;
        // SAFETY: both events are alive, and it writes one float.
        unsafe { call!(self.context.driver, cuEventElapsedTime(&mut milliseconds, start.raw, self.raw)) }?;
        Ok(Duration::from_secs_f64(f64::from(milliseconds.max(0.0)) / 1e3))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // A thread's lent streams are dropped when it ends, and many programs reset the GPU before that.
        if let Ok(_current) = self.context.enter()
            && self.context.is_intact()
        {
            // SAFETY: nothing uses the handle again, and the driver lets pending waits finish.
            unsafe { (self.context.driver.cuEventDestroy_v2)(self.raw) };
        }
    }
}
