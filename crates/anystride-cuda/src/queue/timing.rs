//! The device's time for a benchmark's work.

use std::time::Duration;

use anystride_core::Result;

use super::Queue;
use crate::execute::{self, Shape};
use crate::kernel::{Kernel, source};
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
            let wait = self.runtime.executor.functions.get(&Kernel::new(source!("wait.cu")))?;
            let mut nanoseconds = head_start.as_nanos() as u64;
            let shape = Shape { grid: [1; 3], threads: 1, shared: 0, overlap: false };
            // SAFETY: the kernel takes one `u64`.
            unsafe { execute::queue(&self.stream, wait, shape, &mut [(&raw mut nanoseconds).cast()]) }?;
        }
        // SAFETY: stream invariant 1.
        unsafe { start.record(self.stream.raw()) }?;
        drop(current);
        work()?;
        let _current = context.enter_relaxed()?;
        // SAFETY: as above.
        unsafe { end.record(self.stream.raw()) }?;
        self.stream.synchronize()?;
        end.since(&start)
    }
}
