//! What tests and benchmarks need to see of devices and plans.

use std::time::Duration;

use crate::{Device, Op, Result, View, cpu, cuda, explain};

/// The names of a device's plans.
pub fn plans(device: &Device) -> &'static [&'static str] {
    device.queue().plans()
}

/// Makes an operation use the named plan wherever it applies.
pub fn prefer<'a>(mut op: Op<'a>, plan: &'static str) -> Op<'a> {
    op.options.prefer = Some(plan);
    op
}

/// The plan of the last product, or else of the last step, or `none` if there is no work.
pub fn plan_name(op: &Op, out: &View) -> Result<&'static str> {
    explain::plan_name(op, out).map_err(|cause| op.named(cause))
}

/// A device for each instruction set that this CPU has.
pub fn cpu_instruction_sets() -> Result<Vec<(&'static str, Device)>> {
    let queue = anystride_cpu::Queue::new();
    let device = |name| Ok((name, Device::from_queue(cpu::queue(queue.with_instruction_set(name)?))));
    anystride_cpu::Queue::instruction_sets().into_iter().map(device).collect()
}

/// A line on a device's hardware.
pub fn describe(device: &Device) -> String {
    device.queue().describe()
}

/// The devices and libraries that were found, with versions, or why not.
pub fn devices_report() -> String {
    format!("cpu: {}\n{}", describe(&Device::cpu()), cuda::report())
}

/// The time that `work` takes: on a GPU, that of what it queues, behind a wait of `head_start` on the device.
pub fn time(device: &Device, head_start: Duration, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
    device.queue().time(head_start, work)
}
