//! A GPU's primary context, which we share with the caller and make current only for the length of a call.

use std::ffi::CStr;
use std::marker::PhantomData;

use anystride_core::{ErrorKind, Result, error, fail};

use crate::gpu::Gpu;
use crate::load::driver::{self, CUcontext, Driver, call};
use crate::load::fork;

const OLDEST_CAPABILITY: u32 = 80;

/// What the driver says of a GPU, without a context.
pub struct Hardware {
    pub device: i32,
    pub name: String,
    pub memory: usize,
    pub gpu: Gpu,
    has_pools: bool,
}

impl Hardware {
    /// The number of GPUs.
    pub fn count(driver: &Driver) -> Result<usize> {
        let mut count = 0;
        // SAFETY: it writes one integer.
        unsafe { call!(driver, cuDeviceGetCount(&mut count)) }?;
        Ok(count as usize)
    }

    /// Asks about one GPU.
    pub fn query(driver: &Driver, index: usize) -> Result<Self> {
        match Self::count(driver)? {
            count if index < count => {}
            0 => fail!(Unavailable, "there is no cuda:{index}: the driver sees no GPU"),
            1 => fail!(Unavailable, "there is no cuda:{index}: the driver sees 1 GPU, cuda:0"),
            count => fail!(Unavailable, "there is no cuda:{index}: the driver sees {count} GPUs, numbered from 0"),
        }
        let (mut device, mut memory, mut name) = (0, 0, [0u8; 256]);
        // SAFETY: each writes one value, or a name of at most the length given.
        unsafe {
            call!(driver, cuDeviceGet(&mut device, index as i32))?;
            call!(driver, cuDeviceTotalMem_v2(&mut memory, device))?;
            call!(driver, cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
        }
        let get = |attribute| -> Result<usize> {
            let mut value = 0;
            // SAFETY: it writes one integer.
            unsafe { call!(driver, cuDeviceGetAttribute(&mut value, attribute, device)) }?;
            Ok(value as usize)
        };
        let major = get(driver::COMPUTE_CAPABILITY_MAJOR)?;
        let kilohertz = get(driver::MEMORY_CLOCK_RATE)?;
        let gpu = Gpu {
            capability: (10 * major + get(driver::COMPUTE_CAPABILITY_MINOR)?) as u32,
            processors: get(driver::MULTIPROCESSOR_COUNT)?,
            shared: get(driver::MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            bandwidth: (2 * kilohertz * get(driver::GLOBAL_MEMORY_BUS_WIDTH)? / 8_000_000).max(1),
            vendor: true,
        };
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { device, name, memory, gpu, has_pools: get(driver::MEMORY_POOLS_SUPPORTED)? != 0 })
    }

    /// Why we cannot run on it, if we cannot.
    pub fn unsupported(&self) -> Option<&'static str> {
        if self.gpu.capability < OLDEST_CAPABILITY {
            Some("compute capability 8.0 (Ampere) or later is needed")
        } else {
            (!self.has_pools).then_some("its driver offers no stream-ordered memory pools")
        }
    }
}

impl std::fmt::Display for Hardware {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (capability, gibibytes) = (self.gpu.capability, self.memory as f64 / f64::from(1 << 30));
        write!(f, "{}, compute capability {}.{}, {gibibytes:.1} GiB", self.name, capability / 10, capability % 10)
    }
}

/// A retained primary context. It is never released, since the caller's own CUDA code may live in it.
pub struct Context {
    pub driver: &'static Driver,
    pub index: usize,
    pub hardware: Hardware,
    raw: CUcontext,
    /// The driver's number for it, which changes if the program resets the GPU.
    pub id: u64,
}

impl Context {
    /// Retains a GPU's context, once `ready` has agreed that the rest of what we need is there.
    pub fn open<T>(index: usize, ready: impl FnOnce() -> Result<T>) -> Result<(Self, T)> {
        let (driver, _) = driver::get()?;
        let hardware = Hardware::query(driver, index)?;
        if let Some(why) = hardware.unsupported() {
            fail!(Unavailable, "cuda:{index} ({hardware}) is not supported: {why}");
        }
        let rest = ready()?;
        let (mut raw, mut id) = (CUcontext::default(), 0);
        // SAFETY: each writes one value.
        unsafe {
            call!(driver, cuDevicePrimaryCtxRetain(&mut raw, hardware.device))
                .and_then(|()| call!(driver, cuCtxGetId(raw, &mut id)))
        }
        .map_err(|cause| error(ErrorKind::Unavailable, format!("cuda:{index} cannot be opened: {cause}")))?;
        Ok((Self { driver, index, hardware, raw, id }, rest))
    }

    /// Whether the objects that we made in it still exist, which `cudaDeviceReset` ends.
    pub fn is_intact(&self) -> bool {
        let mut id = 0;
        // SAFETY: it writes one integer, and a primary context's handle outlasts a reset.
        unsafe { (self.driver.cuCtxGetId)(self.raw, &mut id) == 0 && id == self.id }
    }

    /// Makes the context current until the guard is dropped. Every way into the driver passes through here.
    #[inline]
    pub fn enter(&self) -> Result<Current> {
        fork::check()?;
        let mut current = CUcontext::default();
        // SAFETY: the first writes one handle, and the second takes a context that is retained for good.
        unsafe {
            call!(self.driver, cuCtxGetCurrent(&mut current))?;
            if current != self.raw {
                call!(self.driver, cuCtxPushCurrent_v2(self.raw))?;
            }
        }
        Ok(Current { driver: self.driver, pushed: current != self.raw, mode: None, _thread: PhantomData })
    }

    /// The same, for calls that allocate, load or wait. Unless this thread says that it knows what it is doing, the
    /// driver refuses those while any stream is being captured, and ruins the capture.
    pub fn enter_relaxed(&self) -> Result<Current> {
        let mut current = self.enter()?;
        let mut mode = driver::CAPTURE_MODE_RELAXED;
        // SAFETY: it swaps one integer.
        unsafe { call!(self.driver, cuThreadExchangeStreamCaptureMode(&mut mode)) }?;
        current.mode = Some(mode);
        Ok(current)
    }
}

/// The GPU whose memory holds an address. It needs no context.
pub fn gpu_of(address: usize) -> Result<usize> {
    let ((driver, _), mut gpu) = (driver::get()?, 0);
    // SAFETY: this attribute is one integer, and the address is only looked up.
    match unsafe { call!(driver, cuPointerGetAttribute(&mut gpu, driver::POINTER_DEVICE_ORDINAL, address as u64)) } {
        Ok(()) if gpu >= 0 => Ok(gpu as usize),
        _ => fail!(Placement, "an array is said to be on a GPU, but the driver does not know its address {address:#x}"),
    }
}

/// Puts this thread's context and capture mode back as they were.
#[must_use]
pub struct Current {
    driver: &'static Driver,
    pushed: bool,
    mode: Option<u32>,
    _thread: PhantomData<*const ()>,
}

impl Drop for Current {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: each undoes what `enter` did on this thread.
        unsafe {
            if let Some(mode) = &mut self.mode {
                (self.driver.cuThreadExchangeStreamCaptureMode)(mode);
            }
            if self.pushed {
                (self.driver.cuCtxPopCurrent_v2)(&mut CUcontext::default());
            }
        }
    }
}
