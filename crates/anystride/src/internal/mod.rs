//! For this workspace's front ends and tests. Nothing here is stable.

pub mod dlpack;

use std::time::{Duration, Instant};

use anystride_core::Storage;

use crate::describe::Target;
use crate::execute::Job;
use crate::queue::Queue;
use crate::{DType, Device, Op, Result, View, ViewMut, explain, overlap};

/// Every dtype.
pub const DTYPES: [DType; anystride_core::DTYPES] = DType::ALL;

/// The names of a device's plans.
pub fn plans(device: &Device) -> &'static [&'static str] {
    match device.queue() {
        Queue::Cpu(..) => anystride_cpu::PLANS,
        #[cfg(feature = "cuda")]
        Queue::Cuda(_) => anystride_cuda::PLANS,
    }
}

/// Makes an operation use the named plan wherever it applies.
pub fn prefer<'a>(mut op: Op<'a>, plan: &'static str) -> Op<'a> {
    op.options.prefer = Some(plan);
    op
}

/// The plan of the step that writes the output, or `none` if there is no work.
pub fn plan_name(op: &Op, out: &View) -> Result<&'static str> {
    explain::plan_name(op, out).map_err(|cause| op.named(cause))
}

/// A device for each instruction set that this CPU has.
pub fn cpu_instruction_sets() -> Result<Vec<(&'static str, Device)>> {
    let queue = anystride_cpu::Queue::new();
    let device = |name| Ok((name, Device::from_queue(Queue::cpu(queue.with_instruction_set(name)?))));
    anystride_cpu::Queue::instruction_sets().into_iter().map(device).collect()
}

/// A line on a device's hardware.
pub fn describe(device: &Device) -> String {
    match device.queue() {
        Queue::Cpu(queue, _) => queue.describe(),
        #[cfg(feature = "cuda")]
        Queue::Cuda(queue) => queue.describe(),
    }
}

/// The devices and libraries that were found, with versions, or why not.
pub fn devices_report() -> String {
    crate::environment::start_logging();
    #[cfg(feature = "cuda")]
    let cuda = anystride_cuda::report();
    #[cfg(not(feature = "cuda"))]
    let cuda = "cuda: anystride was built without its `cuda` feature";
    format!("cpu: {}\n{cuda}", describe(&Device::cpu()))
}

/// The time that `work` takes: on a GPU, that of what it queues, behind a wait of `head_start` on the device.
#[cfg_attr(not(feature = "cuda"), expect(unused_variables, reason = "only a GPU needs a head start"))]
pub fn time(device: &Device, head_start: Duration, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
    match device.queue() {
        Queue::Cpu(..) => {
            let start = Instant::now();
            work().map(|()| start.elapsed())
        }
        #[cfg(feature = "cuda")]
        Queue::Cuda(queue) => queue.time(head_start, work),
    }
}

/// The shape and dtype that `eval` would give.
pub fn result(op: &Op) -> Result<(Vec<usize>, DType)> {
    let job = Job::new(op, Target::Fresh(None)).map_err(|cause| op.named(cause))?;
    Ok((job.prepared.out.layout.shape().to_vec(), job.prepared.out.dtype))
}

/// As [`Op::write_to`], for an output that may overlap the operands. One that is exactly the addend or a map's input is
/// in place, and any other overlap goes through a temporary.
///
/// # Safety
///
/// The views must be valid as `from_raw_parts` demands, except that `out` may share elements with the operands.
#[track_caller]
pub unsafe fn write_checked(op: &Op, out: &mut ViewMut) -> Result<()> {
    overlap::write(op, out).map_err(|cause| op.named(cause))
}

/// Takes this many bytes of GPU memory from a host framework; dropping the guard gives them back.
pub type Allocator<'a> = dyn Fn(usize) -> Result<(*mut u8, Box<dyn Send + Sync>)> + 'a;

/// While `work` runs on this thread, scratch and new tensors on a GPU take their memory from `allocator`.
#[cfg_attr(not(feature = "cuda"), expect(unused_variables, reason = "only a GPU takes memory from a framework"))]
pub fn with_allocator<R>(allocator: &Allocator<'_>, work: impl FnOnce() -> R) -> R {
    #[cfg(feature = "cuda")]
    return anystride_cuda::with_allocator(allocator, work);
    #[cfg(not(feature = "cuda"))]
    work()
}

/// Makes an error, as a front end's own checks and allocators need to.
pub use anystride_core::error;
