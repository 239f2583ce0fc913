//! Scratch from the caller's allocator.

use anystride_core::{Need, fail};

use crate::cuda;

/// Runs `work`, whose GPU calls on this thread take their plans' scratch from `allocate` in place of our pool.
///
/// `allocate` is given a number of bytes. It returns their address and a guard whose drop gives them back, or `None` if
/// it has no room, and the call then takes a plan that needs less. The guard is dropped as soon as the call is queued.
/// Tensors, an einsum's temporaries and the calls that a graph captures still use our pool, and the CPU its own memory.
///
/// # Safety
///
/// The bytes must lie on the call's GPU, and be free to use on the call's stream at once. Whatever uses them after the
/// guard's drop must come after the work that is then queued on that stream, as a stream-ordered allocator ensures.
///
/// ```
/// use anystride::{Device, Tensor};
///
/// let device = Device::best()?;
/// let x = Tensor::full(&device, &[1 << 20], 1f32)?;
/// let allocate = |bytes| {
///     let mut memory = Tensor::zeros(&device, &[bytes], anystride::DType::U8).ok()?;
///     Some((memory.as_mut_ptr(), memory))
/// };
/// // SAFETY: the memory is taken and freed in order on the stream that the call runs on.
/// let sum = unsafe { anystride::with_scratch(allocate, || anystride::dot(&x, &x).eval()) }?;
/// assert_eq!(sum.to_vec::<f32>()?, [1_048_576.]);
/// # Ok::<(), anystride::Error>(())
/// ```
pub unsafe fn with_scratch<G: Send + Sync + 'static, R>(
    allocate: impl Fn(usize) -> Option<(*mut u8, G)>,
    work: impl FnOnce() -> R,
) -> R {
    let lend = |bytes| match allocate(bytes) {
        Some((pointer, guard)) => Ok((pointer, Box::new(guard) as Box<dyn Send + Sync>)),
        None => fail!(OutOfMemory, "the caller's allocator has no room for {bytes} bytes of scratch"),
    };
    let allocator =
        |need: Need| -> Option<crate::Result<_>> { (need.is_scratch && !need.is_captured).then(|| lend(need.bytes)) };
    cuda::with_allocator(&allocator, work)
}
