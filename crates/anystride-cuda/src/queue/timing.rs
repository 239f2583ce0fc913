//! The device's time for a benchmark's work.

use std::time::Duration;

use anystride_core::{Number, Operands, Result};

use super::Queue;
use crate::execute;
use crate::kernel::wait;
use crate::order::Event;

impl Queue {
    /// The device time of what `work` queues, between two events, behind a wait of `head_start` on the device.
    pub(super) fn time_on_device(
        &self,
        head_start: Duration,
        work: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Duration> {
        let context = self.runtime.context;
        let current = context.enter_relaxed()?;
        self.stream.refuse_capture("time")?;
        let (start, end) = (Event::new(context, true)?, Event::new(context, true)?);
        if !head_start.is_zero() {
            let wait = wait(head_start);
            let function = self.runtime.executor.functions.get_all([&wait.kernel].into_iter())?[0];
            let none = Operands::from_fn(|_| std::ptr::null(), Number::Int(0), Number::Int(0));
            // SAFETY: the kernel touches no memory.
            unsafe { execute::queue(&self.stream, function, &wait, &execute::Values { operands: &none, scratch: 0 }) }?;
        }
        // SAFETY: stream invariant 1.
        unsafe { start.record(self.stream.raw()) }?;
        drop(current);
        work()?;
        let _current = context.enter_relaxed()?;
        // SAFETY: stream invariant 1.
        unsafe { end.record(self.stream.raw()) }?;
        self.stream.synchronize()?;
        end.since(&start)
    }
}
