//! What a host program does with the driver on its own account.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::LazyLock;
use std::time::Duration;

use anystride::{Device, Result, internal};
use libloading::Library;

/// A handle of the driver's.
type Handle = *mut c_void;

static DRIVER: LazyLock<Library> = LazyLock::new(|| {
    // SAFETY: anystride has already loaded this library.
    unsafe { Library::new(std::env::var_os("ANYSTRIDE_DRIVER").unwrap_or("libcuda.so.1".into())) }.unwrap()
});

/// Calls a function of the driver, which must succeed.
macro_rules! driver {
    ($name:ident($($value:expr => $type:ty),*)) => {{
        // SAFETY: each use gives the types of the driver's header, and live handles.
        let status = unsafe { DRIVER.get::<unsafe extern "C" fn($($type),*) -> i32>(stringify!($name)).unwrap()($($value),*) };
        assert_eq!(status, 0, stringify!($name));
    }};
}

/// The first GPU's primary context, current on this thread until this is dropped.
pub struct Cuda(std::marker::PhantomData<Handle>);

impl Cuda {
    pub fn enter() -> Self {
        let mut context = null_mut();
        driver!(cuDevicePrimaryCtxRetain(&mut context => *mut Handle, 0 => i32));
        driver!(cuCtxPushCurrent_v2(context => Handle));
        Self(std::marker::PhantomData)
    }

    /// Makes a context of the caller's own current instead.
    pub fn enter_private() -> Self {
        driver!(cuCtxCreate_v2(&mut null_mut() => *mut Handle, 0 => u32, 0 => i32));
        Self(std::marker::PhantomData)
    }

    /// This thread's current context.
    pub fn current() -> usize {
        let mut context = null_mut();
        driver!(cuCtxGetCurrent(&mut context => *mut Handle));
        context.addr()
    }

    /// A queue on a stream that the caller made.
    pub fn lend_stream(&self, gpu: &Device) -> Result<Device> {
        let mut stream = null_mut();
        driver!(cuStreamCreate(&mut stream => *mut Handle, 1 => u32));
        // SAFETY: tests destroy it only when its tensors are gone.
        unsafe { gpu.on_cuda_stream(stream) }
    }

    pub fn destroy_stream(&self, queue: &Device) {
        driver!(cuStreamDestroy_v2(raw(queue) => Handle));
    }

    /// Device memory that anystride does not own. It is never freed.
    pub fn allocate(&self, bytes: usize) -> *mut u8 {
        let mut pointer = null_mut();
        driver!(cuMemAlloc_v2(&mut pointer => *mut *mut u8, bytes => usize));
        pointer
    }

    /// Holds up a queue's later work for long enough that a missing wait shows.
    pub fn delay(&self, queue: &Device) {
        extern "C" fn sleep(_: Handle) {
            std::thread::sleep(Duration::from_millis(30));
        }
        driver!(cuLaunchHostFunc(raw(queue) => Handle, sleep => extern "C" fn(Handle), null_mut() => Handle));
    }

    /// Makes one queue wait for another, which forks a capture into it or joins it back.
    pub fn follow(&self, queue: &Device, leader: &Device) {
        let mut event = null_mut();
        driver!(cuEventCreate(&mut event => *mut Handle, 2 => u32));
        driver!(cuEventRecord(event => Handle, raw(leader) => Handle));
        driver!(cuStreamWaitEvent(raw(queue) => Handle, event => Handle, 0 => u32));
    }

    /// Captures work in the strictest mode, and keeps only the graph's instance.
    pub fn capture<T>(&self, queue: &Device, work: impl FnOnce() -> Result<T>) -> Result<(Graph, T)> {
        let (mut graph, mut instance) = (null_mut(), null_mut());
        driver!(cuStreamBeginCapture_v2(raw(queue) => Handle, 0 => u32));
        let result = work()?;
        driver!(cuStreamEndCapture(raw(queue) => Handle, &mut graph => *mut Handle));
        driver!(cuGraphInstantiateWithFlags(&mut instance => *mut Handle, graph => Handle, 0 => u64));
        driver!(cuGraphDestroy(graph => Handle));
        Ok((Graph(instance), result))
    }
}

/// What the mock driver has seen.
#[derive(Default)]
pub struct Account {
    /// The bytes that are allocated from its pools.
    pub held: usize,
    /// How often the host has waited for a stream or an event, or trimmed a pool.
    pub waits: usize,
}

impl Account {
    pub fn now() -> Self {
        let mut account = Self::default();
        // SAFETY: the mock's function writes two words.
        unsafe {
            DRIVER.get::<unsafe extern "C" fn(*mut usize, *mut usize)>("mock_account").unwrap()(
                &mut account.held,
                &mut account.waits,
            )
        };
        account
    }
}

/// Changes what the mock driver does from now on.
pub fn set_mock(variable: &str, value: usize) {
    // SAFETY: a test's process has no other thread that reads the environment.
    unsafe { std::env::set_var(variable, value.to_string()) };
}

/// The queue that a call from C or Python would find for the same stream.
pub fn lent_again(queue: &Device) -> Result<Device> {
    // SAFETY: the stream is as valid as `queue`'s.
    unsafe { internal::device(internal::dlpack::Place::Cuda(0), raw(queue)) }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        driver!(cuCtxPopCurrent_v2(&mut null_mut() => *mut Handle));
    }
}

/// An instance of a graph.
pub struct Graph(Handle);

impl Graph {
    /// Runs it on a queue, and waits.
    pub fn replay(&self, queue: &Device) -> Result<()> {
        driver!(cuGraphLaunch(self.0 => Handle, raw(queue) => Handle));
        queue.synchronize()
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        driver!(cuGraphExecDestroy(self.0 => Handle));
    }
}

fn raw(queue: &Device) -> Handle {
    queue.cuda_stream().expect("it is a GPU's queue")
}
