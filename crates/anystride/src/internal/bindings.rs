//! What a binding to another language needs beyond the public API.

use std::ffi::c_void;

use anystride_core::{Layout, Need, Place};

pub use crate::describe::MOST_OPERANDS;
use crate::describe::{Call, Target};
pub use crate::execute::free_host_bytes;
use crate::execute::{self, Job};
pub use crate::op::Interrupt;
pub use crate::operations::scales::{quantize_into, scale_shape};
pub use crate::scalar::rounded;
use crate::{DType, Device, Op, Result, ViewMut, cuda, overlap};

/// A place's queue on the caller's stream, which the CPU ignores. A repeated call neither locks nor allocates.
///
/// # Safety
///
/// On a GPU, as for [`Device::on_cuda_stream`].
pub unsafe fn device(place: Place, stream: *mut c_void) -> Result<Device> {
    let Place::Cuda(gpu) = place else { return Ok(Device::cpu()) };
    // SAFETY: the caller vouches for the stream.
    unsafe { Device::lent(gpu, stream) }
}

/// The GPU whose memory holds an address. For managed memory it is the one for which that was allocated.
pub fn gpu_of(address: usize) -> Result<usize> {
    cuda::gpu_of(address)
}

/// Makes a call of several steps ask `should_stop` between them, and fail if it says so.
pub fn interruptible<'a>(op: Op<'a>, should_stop: &'a Interrupt<'a>) -> Op<'a> {
    Op { interrupt: Some(should_stop), ..op }
}

/// The shape and dtype that `eval` or `eval_as` would give. Nothing is planned, so a network's order is not searched for.
pub fn result(op: &Op, dtype: Option<DType>) -> Result<(Vec<usize>, DType)> {
    let out =
        Call::new(op, Target::Fresh(dtype)).and_then(|call| call.describe()).map_err(|cause| op.named(cause))?.out;
    Ok((out.layout.shape().to_vec(), out.dtype))
}

/// As [`result`], but the call is scheduled too, so that [`write_fresh`] only has to run it.
pub fn prepare_fresh(op: &Op, dtype: Option<DType>) -> Result<(Layout, DType)> {
    let job = Job::new(op, Target::Fresh(dtype)).map_err(|cause| op.named(cause))?;
    Ok((job.prepared.out.layout.clone(), job.prepared.out.dtype))
}

/// As [`Op::write_to`], for an output that was made as [`prepare_fresh`] said.
#[track_caller]
pub fn write_fresh(op: &Op, dtype: Option<DType>, out: &mut ViewMut) -> Result<()> {
    execute::write_fresh(op, dtype, out).map_err(|cause| op.named(cause))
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
///
/// A graph uses memory long after the captured call has given it back. So in a capture they take it from our pool,
/// unless the allocator `knows_graphs` and sets such memory aside, as PyTorch's does.
pub fn with_allocator<R>(allocator: &Allocator<'_>, knows_graphs: bool, work: impl FnOnce() -> R) -> R {
    cuda::with_allocator(&|need: Need| (knows_graphs || !need.is_captured).then(|| allocator(need.bytes)), work)
}
