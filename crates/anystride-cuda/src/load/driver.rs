//! The driver's functions, and its errors in words.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::OnceLock;

use anystride_core::{Error, ErrorKind, Result, error, fail};

use super::{Version, fork, search};

handles!(CUcontext, CUevent, CUfunction, CUgraph, CUmemoryPool, CUmodule, CUstream, CUuserObject);

// The header's names, less the prefix that says which enum they are of, where the rest is clear alone.
constants! {
    ERROR_OUT_OF_MEMORY = 2, ERROR_NOT_INITIALIZED = 3, ERROR_UNSUPPORTED_PTX_VERSION = 222,
    ERROR_ILLEGAL_ADDRESS = 700, ERROR_MISALIGNED_ADDRESS = 716;
    MULTIPROCESSOR_COUNT = 16, MEMORY_CLOCK_RATE = 36, GLOBAL_MEMORY_BUS_WIDTH = 37, COMPUTE_CAPABILITY_MAJOR = 75,
    COMPUTE_CAPABILITY_MINOR = 76, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97, MEMORY_POOLS_SUPPORTED = 115;
    STREAM_NON_BLOCKING = 1;
    EVENT_DEFAULT = 0, EVENT_DISABLE_TIMING = 2;
    CAPTURE_STATUS_NONE = 0, CAPTURE_STATUS_ACTIVE = 1;
    CAPTURE_MODE_RELAXED = 2;
    USER_OBJECT_NO_DESTRUCTOR_SYNC = 1;
    GRAPH_USER_OBJECT_MOVE = 1;
    ALLOCATION_TYPE_PINNED = 1;
    LOCATION_TYPE_DEVICE = 1;
    POINTER_DEVICE_ORDINAL = 9;
    MEMPOOL_RELEASE_THRESHOLD = 4, MEMPOOL_RESERVED_MEM_CURRENT = 5;
    FUNC_SHARED_SIZE_BYTES = 1, FUNC_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8;
    LAUNCH_CLUSTER_DIMENSION = 4;
    LAUNCH_PROGRAMMATIC_STREAM_SERIALIZATION = 6;
    TENSOR_MAP_UINT8 = 0, TENSOR_MAP_UINT16 = 1, TENSOR_MAP_UINT32 = 2, SWIZZLE_128B = 3;
    L2_PROMOTION_128B = 2, L2_PROMOTION_256B = 3;
}

/// `CUmemPoolProps`. Zero is every field's default.
#[repr(C)]
#[derive(Default)]
pub struct PoolProperties {
    pub allocation_type: u32,
    pub handle_types: u32,
    pub location_type: u32,
    pub device: c_int,
    pub reserved: [u64; 9],
}

/// `CUlaunchConfig`.
#[repr(C)]
pub struct LaunchConfig {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    pub stream: CUstream,
    pub attributes: *const LaunchAttribute,
    pub attribute_count: u32,
}

/// `CUlaunchAttribute`. The value is a union of 64 bytes, and a flag is its first word.
#[repr(C)]
pub struct LaunchAttribute {
    pub id: u32,
    pub value: [u64; 8],
}

functions! {
    /// The functions of `libcuda` that we call. All exist in CUDA 12.0.
    Driver {
        fn cuInit(c_uint);
        fn cuDriverGetVersion(*mut c_int);
        fn cuGetErrorName(u32, *mut *const c_char);
        fn cuGetErrorString(u32, *mut *const c_char);
        fn cuDeviceGetCount(*mut c_int);
        fn cuDeviceGet(*mut c_int, c_int);
        fn cuDeviceGetName(*mut c_char, c_int, c_int);
        fn cuDeviceGetAttribute(*mut c_int, c_uint, c_int);
        fn cuDeviceTotalMem_v2(*mut usize, c_int);
        fn cuDevicePrimaryCtxRetain(*mut CUcontext, c_int);
        fn cuDevicePrimaryCtxGetState(c_int, *mut c_uint, *mut c_int);
        fn cuCtxGetId(CUcontext, *mut u64);
        fn cuCtxGetDevice(*mut c_int);
        fn cuCtxGetCurrent(*mut CUcontext);
        fn cuCtxPushCurrent_v2(CUcontext);
        fn cuCtxPopCurrent_v2(*mut CUcontext);

        fn cuStreamCreate(*mut CUstream, c_uint);
        fn cuStreamDestroy_v2(CUstream);
        fn cuStreamGetId(CUstream, *mut u64);
        fn cuStreamSynchronize(CUstream);
        fn cuStreamWaitEvent(CUstream, CUevent, c_uint);
        fn cuEventCreate(*mut CUevent, c_uint);
        fn cuEventDestroy_v2(CUevent);
        fn cuEventRecord(CUevent, CUstream);
        fn cuEventQuery(CUevent);
        fn cuEventSynchronize(CUevent);
        fn cuEventElapsedTime(*mut f32, CUevent, CUevent);

        fn cuStreamGetCaptureInfo_v2(CUstream, *mut c_uint, *mut u64, *mut CUgraph, *mut c_void, *mut usize);
        fn cuThreadExchangeStreamCaptureMode(*mut c_uint);
        fn cuUserObjectCreate(*mut CUuserObject, *mut c_void, unsafe extern "C" fn(*mut c_void), c_uint, c_uint);
        fn cuUserObjectRelease(CUuserObject, c_uint);
        fn cuGraphRetainUserObject(CUgraph, CUuserObject, c_uint, c_uint);

        fn cuMemGetInfo_v2(*mut usize, *mut usize);
        fn cuPointerGetAttribute(*mut c_int, c_uint, u64);
        fn cuMemAlloc_v2(*mut u64, usize);
        fn cuMemHostAlloc(*mut *mut u8, usize, c_uint);
        fn cuMemPoolCreate(*mut CUmemoryPool, *const PoolProperties);
        fn cuMemPoolSetAttribute(CUmemoryPool, c_uint, *const u64);
        fn cuMemPoolGetAttribute(CUmemoryPool, c_uint, *mut u64);
        fn cuMemPoolTrimTo(CUmemoryPool, usize);
        fn cuMemAllocFromPoolAsync(*mut u64, usize, CUmemoryPool, CUstream);
        fn cuMemFreeAsync(u64, CUstream);
        fn cuMemcpyHtoDAsync_v2(u64, *const u8, usize, CUstream);
        fn cuMemcpyDtoHAsync_v2(*mut u8, u64, usize, CUstream);

        fn cuModuleLoadData(*mut CUmodule, *const u8);
        fn cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
        fn cuFuncGetAttribute(*mut c_int, c_uint, CUfunction);
        fn cuFuncSetAttribute(CUfunction, c_uint, c_int);
        fn cuLaunchKernelEx(*const LaunchConfig, CUfunction, *mut *mut c_void, *mut *mut c_void);
        fn cuTensorMapEncodeTiled(
            *mut c_void, c_uint, c_uint, u64, *const u64, *const u64, *const u32, *const u32, c_uint, c_uint, c_uint, c_uint,
        );
    }
}

/// Calls a function of the driver, and turns its status into a `Result`. It needs an `unsafe` block.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr),* $(,)?)) => {
        match ($driver.$name)($($argument),*) {
            0 => Ok(()),
            status => Err($driver.failure(stringify!($name), status)),
        }
    };
}
pub(crate) use call;

const OLDEST: Version = Version { major: 12, minor: 0 };

/// The started driver, and the newest version of CUDA that it supports.
pub fn get() -> Result<(&'static Driver, Version)> {
    static DRIVER: OnceLock<Result<(Driver, Version)>> = OnceLock::new();
    fork::check()?;
    DRIVER.get_or_init(start).as_ref().map(|(driver, version)| (driver, *version)).map_err(Error::clone)
}

fn start() -> Result<(Driver, Version)> {
    let path = search::variable("ANYSTRIDE_DRIVER").unwrap_or_else(|| "libcuda.so.1".into());
    let library = match search::open(&path) {
        Ok(library) => &*Box::leak(Box::new(library)),
        Err(why) => fail!(Unavailable, "no NVIDIA driver was found ({why})"),
    };
    let driver = match Driver::resolve(library) {
        Ok(driver) => driver,
        Err(why) => fail!(Unavailable, "the NVIDIA driver must support CUDA {OLDEST} (release 525), but {why}"),
    };
    let mut number = 0;
    // SAFETY: it writes one integer.
    unsafe { call!(driver, cuDriverGetVersion(&mut number)) }.map_err(|cause| unavailable(&cause, ""))?;
    let version = Version { major: number as u32 / 1000, minor: number as u32 % 1000 / 10 };
    if version < OLDEST {
        fail!(Unavailable, "the NVIDIA driver supports CUDA {version}, but CUDA {OLDEST} (release 525) is needed");
    }
    fork::watch();
    // SAFETY: it takes no pointers.
    let status = unsafe { (driver.cuInit)(0) };
    let hint = if status == ERROR_NOT_INITIALIZED { "; was this process forked after CUDA had started?" } else { "" };
    if status == 0 { Ok((driver, version)) } else { Err(unavailable(&driver.failure("cuInit", status), hint)) }
}

fn unavailable(cause: &Error, hint: &str) -> Error {
    error(ErrorKind::Unavailable, format!("the NVIDIA driver did not start: {cause}{hint}"))
}

impl Driver {
    /// The error for a function's status.
    #[cold]
    pub fn failure(&self, function: &str, status: u32) -> Error {
        let [name, meaning] = [self.cuGetErrorName, self.cuGetErrorString].map(|describe| {
            let mut text = ptr::null();
            // SAFETY: it gives a static string, or null for a status that it does not know.
            unsafe {
                describe(status, &mut text);
                if text.is_null() { "unknown".into() } else { CStr::from_ptr(text).to_string_lossy() }
            }
        });
        let kind = if status == ERROR_OUT_OF_MEMORY { ErrorKind::OutOfMemory } else { ErrorKind::Device };
        let hint = match status {
            ERROR_UNSUPPORTED_PTX_VERSION => "; the driver is older than NVRTC, so update the driver",
            ERROR_ILLEGAL_ADDRESS | ERROR_MISALIGNED_ADDRESS => {
                "; an earlier kernel made a bad access, and this process can no longer use the GPU"
            }
            _ => "",
        };
        error(kind, format!("{function} failed with {name} ({status}): {meaning}{hint}"))
    }
}
