//! Devices: where tensors live and work runs.

use std::cell::RefCell;
use std::ffi::c_void;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use anystride_core::{Backend, Place, Usage, fail, log};

use crate::{Error, LiveAllocation, Result, cpu, cuda, ledger};

/// A cheap handle to a place (the CPU or one GPU), one ordered queue of work on it, and the place's memory pool.
///
/// Work runs on the output's device unless [`Op::on`](crate::Op::on) names another queue of the same place. Operands in
/// different places are an error, never a hidden transfer.
///
/// A call on the CPU has finished when it returns. A call on a GPU returns without waiting, yet safe code never races:
/// calls on one [`Tensor`](crate::Tensor) take effect in call order on any queues, and its memory is freed after all
/// of them.
///
/// It prints as `cpu` or `cuda:N`, and parses from those, `cuda` and `auto`.
///
/// ```
/// use anystride::{Device, Tensor};
///
/// let device: Device = "cpu".parse()?;
/// let x = Tensor::full(&device, &[100, 100], 1f32)?;
/// let square = anystride::matmul(&x, &x).on(&device.with_threads(2)?).eval()?;
/// assert_eq!(square.device().to_string(), "cpu");
/// # Ok::<(), anystride::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(
    /// `None` is the CPU's default queue, so that views of host memory count no references.
    Option<Arc<Handle>>,
);

/// A queue behind one word, since every call copies its views' devices, with what every call asks of it.
struct Handle {
    queue: Arc<dyn Backend>,
    place: Place,
    planner: u64,
}

/// The most of the caller's streams for which a thread keeps a device.
const LENT_DEVICES: usize = 32;

impl Device {
    pub(crate) const CPU: Self = Self(None);

    /// The first GPU if it can be used, and otherwise the CPU. [`Device::cuda`] says why a GPU cannot be used.
    pub fn best() -> Result<Self> {
        Ok(Self::cuda(0).unwrap_or_else(|cause| {
            log!(INFO, "using the CPU: {cause}");
            Self::cpu()
        }))
    }

    /// The CPU. Large calls use the threads of the caller's rayon pool.
    #[inline]
    pub fn cpu() -> Self {
        Self::CPU
    }

    /// The default queue of the NVIDIA GPU with this number. If it cannot be used, the error says what is missing.
    pub fn cuda(index: usize) -> Result<Self> {
        Ok(Self::from_queue(cuda::Queue::open(index)?))
    }

    /// A queue of the CPU with a pool of its own, of this many threads. It is an error on a GPU.
    pub fn with_threads(&self, threads: usize) -> Result<Self> {
        if self.place() != Place::Cpu {
            fail!(Argument, "with_threads: the device is {self}; only cpu has threads");
        }
        anystride_cpu::Queue::with_threads(threads).map(cpu::queue).map(Self::from_queue)
    }

    /// Another queue of the same place, whose work may overlap this one's. On a GPU it is a new stream; the CPU
    /// finishes each call before it returns, so it gives this queue again.
    pub fn new_stream(&self) -> Result<Self> {
        Ok(self.queue().new_stream()?.map_or_else(|| self.clone(), Self::from_queue))
    }

    /// A queue of the same GPU that runs its work on the caller's `CUstream` or `cudaStream_t`. It is an error on the
    /// CPU.
    ///
    /// # Safety
    ///
    /// `stream` must be null, for the default stream, or a stream of this GPU's primary context. It must be valid
    /// whenever the returned device or a clone of it is used, and until every tensor made on one has been dropped.
    pub unsafe fn on_cuda_stream(&self, stream: *mut c_void) -> Result<Self> {
        match self.place() {
            Place::Cpu => fail!(Argument, "on_cuda_stream: the device is cpu; stream {stream:?} needs a GPU"),
            Place::Cuda(_) if self.cuda_stream() == Some(stream) => Ok(self.clone()),
            // SAFETY: the caller vouches for the stream.
            Place::Cuda(gpu) => unsafe { Self::lent(gpu, stream) },
        }
    }

    /// The `CUstream` of this queue, for the caller's own kernels, or `None` on the CPU.
    pub fn cuda_stream(&self) -> Option<*mut c_void> {
        self.queue().stream()
    }

    /// Waits until all the work on this queue has finished.
    pub fn synchronize(&self) -> Result<()> {
        self.queue().synchronize()
    }

    /// How much memory the library holds in this place, over all its queues.
    ///
    /// ```
    /// # use anystride::{DType, Device, Tensor};
    /// let device = Device::best()?;
    /// let x = Tensor::zeros(&device, &[1000], DType::F32)?;
    /// assert!(device.memory().in_use() >= 4000);
    /// # Ok::<(), anystride::Error>(())
    /// ```
    pub fn memory(&self) -> MemoryUsage {
        MemoryUsage(self.queue().usage())
    }

    /// Gives this place's cached memory back to the system.
    pub fn trim(&self) -> Result<()> {
        self.queue().trim()
    }

    /// Caps the bytes that the library holds in this place, or with `None` lifts the cap. An allocation that would
    /// pass it even without the cache fails with [`ErrorKind::OutOfMemory`](crate::ErrorKind::OutOfMemory).
    pub fn set_memory_limit(&self, bytes: Option<usize>) {
        self.queue().set_limit(bytes);
    }

    /// The tensors that are alive in this place, oldest first. ANYSTRIDE_LEAKS=1 prints the list at exit.
    ///
    /// ```
    /// # use anystride::{DType, Device, Tensor};
    /// let device = Device::best()?;
    /// let x = Tensor::zeros(&device, &[10, 100], DType::F32)?;
    /// for allocation in device.live_allocations() {
    ///     println!("{allocation}"); // #1: 4000 bytes, f32 [10, 100] on cpu, allocated at src/main.rs:5:9
    /// }
    /// # Ok::<(), anystride::Error>(())
    /// ```
    pub fn live_allocations(&self) -> Vec<LiveAllocation> {
        ledger::live(self.place())
    }

    /// Asks the queue something. A tiny call on the default one cannot afford dynamic dispatch, so that has its own copy.
    #[inline(always)]
    pub(crate) fn dispatch<R>(&self, ask: impl FnOnce(&dyn Backend) -> R) -> R {
        match &self.0 {
            None => ask(&cpu::DEFAULT),
            Some(handle) => ask(&*handle.queue),
        }
    }

    pub(crate) fn from_queue(queue: Arc<dyn Backend>) -> Self {
        Self(Some(Arc::new(Handle { place: queue.place(), planner: queue.planner(), queue })))
    }

    /// As [`on_cuda_stream`](Self::on_cuda_stream), with its contract. A repeated call neither locks nor allocates.
    pub(crate) unsafe fn lent(gpu: usize, stream: *mut c_void) -> Result<Self> {
        thread_local!(static KNOWN: RefCell<Vec<Device>> = const { RefCell::new(Vec::new()) });
        // SAFETY: the caller vouches for the stream.
        let queue: Arc<dyn Backend> = unsafe { cuda::Queue::lent(gpu, stream) }?;
        let recall = |known: &mut Vec<Self>| {
            if let Some(device) = known.iter().rfind(|device| std::ptr::addr_eq(device.queue(), &*queue)) {
                return device.clone();
            }
            known.drain(..known.len().saturating_sub(LENT_DEVICES - 1));
            known.push_mut(Self::from_queue(queue.clone())).clone()
        };
        Ok(KNOWN.try_with(|known| recall(&mut known.borrow_mut())).unwrap_or_else(|_| Self::from_queue(queue)))
    }

    #[inline]
    pub(crate) fn queue(&self) -> &dyn Backend {
        self.0.as_ref().map_or(&cpu::DEFAULT, |handle| &*handle.queue)
    }

    #[inline]
    pub(crate) fn place(&self) -> Place {
        self.0.as_ref().map_or(Place::Cpu, |handle| handle.place)
    }

    #[inline]
    pub(crate) fn planner(&self) -> u64 {
        self.0.as_ref().map_or(cpu::DEFAULT.planner(), |handle| handle.planner)
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match (name, name.strip_prefix("cuda:").map(str::parse)) {
            ("auto", _) => Self::best(),
            ("cpu", _) => Ok(Self::cpu()),
            ("cuda", _) => Self::cuda(0),
            (_, Some(Ok(index))) => Self::cuda(index),
            _ => fail!(Argument, "unknown device `{name}`; the devices are auto, cpu, cuda and cuda:N"),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.place().to_string())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}

/// The bytes that the library holds in one place, as [`Device::memory`] found them.
#[derive(Clone, Copy)]
pub struct MemoryUsage(Usage);

impl MemoryUsage {
    /// The bytes of live tensors and of running calls' scratch.
    pub fn in_use(&self) -> usize {
        self.0.in_use
    }

    /// The bytes that were freed and are kept for reuse. [`Device::trim`] gives them back.
    pub fn cached(&self) -> usize {
        self.0.cached
    }

    /// The most bytes that have been in use at once.
    pub fn peak(&self) -> usize {
        self.0.peak
    }
}

impl fmt::Debug for MemoryUsage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Usage { in_use, cached, peak } = &self.0;
        f.debug_struct("MemoryUsage").field("in_use", in_use).field("cached", cached).field("peak", peak).finish()
    }
}
