//! All that the queues of one GPU share. It is made once, and lives as long as the process.

use std::cell::Cell;
use std::sync::Arc;

use anystride_core::{DType, Result, Storage, log};
use parking_lot::Mutex;

use crate::compile::Target;
use crate::context::Context;
use crate::execute::Executor;
use crate::load::driver::{self, CUcontext, call};
use crate::load::nvrtc;
use crate::memory::{CappedMemory, Memory, Staging};
use crate::order::Stream;

/// The bytes from one constant to the next, so that each has the best alignment.
const CONSTANT_PITCH: usize = 256;

static RUNTIMES: Mutex<Vec<&'static Runtime>> = Mutex::new(Vec::new());

pub struct Runtime {
    pub context: &'static Context,
    pub memory: Memory,
    pub capped: CappedMemory,
    pub staging: Staging,
    pub executor: Executor,
    /// The default queue's stream.
    pub stream: Arc<Stream>,
    /// A 1 of each dtype.
    ones: u64,
}

impl Runtime {
    /// The GPU with this number.
    pub fn open(index: usize) -> Result<&'static Self> {
        driver::get()?;
        let mut runtimes = RUNTIMES.lock();
        if let Some(runtime) = runtimes.iter().find(|runtime| runtime.context.index == index) {
            return Ok(runtime);
        }
        let runtime = &*Box::leak(Box::new(Self::new(index)?));
        runtimes.push(runtime);
        Ok(runtime)
    }

    fn new(index: usize) -> Result<Self> {
        let (context, nvrtc) = Context::open(index, nvrtc::get)?;
        let context = &*Box::leak(Box::new(context));
        let _current = context.enter_relaxed()?;
        let target = Target::choose(context.hardware.gpu.capability, &nvrtc.architectures);
        log!(INFO, "opened cuda:{index}: {}; NVRTC {} from {}", context.hardware, nvrtc.version, nvrtc.path.display());

        let (memory, capped, staging) = (Memory::new(context)?, CappedMemory::new(context)?, Staging::default());
        let mut constants = [0; CONSTANT_PITCH * DType::ALL.len()];
        for dtype in DType::ALL {
            constants[dtype as usize * CONSTANT_PITCH..][..16].copy_from_slice(&dtype.facts().one.to_ne_bytes());
        }
        let (mut ones, stream) = (0, Arc::new(Stream::new(context)?));
        // SAFETY: the first writes the address of as many bytes as the second copies.
        unsafe {
            call!(context.driver, cuMemAlloc_v2(&mut ones, constants.len()))?;
            staging.upload(&stream, &constants, ones)?;
        }
        Ok(Self { context, memory, capped, staging, executor: Executor::new(context, target), stream, ones })
    }

    /// The address of a constant 1.
    pub fn one(&self, dtype: DType) -> u64 {
        self.ones + (dtype as usize * CONSTANT_PITCH) as u64
    }
}

/// The GPU whose primary context is current on this thread, unless the program has reset it since we opened it. It
/// creates no context.
pub fn current_gpu() -> Option<usize> {
    thread_local!(static LAST: Cell<(Option<u64>, Option<usize>)> = Cell::default());
    let (driver, _) = driver::get().ok()?;
    let (mut id, mut primary_id, mut primary, mut device, mut active) = (0, 0, CUcontext::default(), 0, 0);
    // SAFETY: each writes the values that it is given. A null context stands for the current one.
    unsafe {
        call!(driver, cuCtxGetId(CUcontext::default(), &mut id)).ok()?;
        if LAST.get().0 == Some(id) {
            return LAST.get().1;
        }
        call!(driver, cuCtxGetDevice(&mut device)).ok()?;
        call!(driver, cuDevicePrimaryCtxGetState(device, &mut 0, &mut active)).ok().filter(|()| active != 0)?;
        call!(driver, cuDevicePrimaryCtxRetain(&mut primary, device)).ok()?;
        call!(driver, cuCtxGetId(primary, &mut primary_id)).ok()?;
    }
    let opened = RUNTIMES.lock().iter().map(|runtime| runtime.context).find(|ours| ours.hardware.device == device);
    let gpu = (id == primary_id && opened.is_none_or(|ours| ours.id == id)).then_some(device as usize);
    LAST.set((Some(id), gpu));
    gpu
}
