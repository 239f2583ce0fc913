//! All that the queues of one GPU share. It is made once, and lives as long as the process.

use std::sync::Arc;

use anystride_core::{DType, Result, Storage};
use parking_lot::Mutex;

use crate::compile::Target;
use crate::context::Context;
use crate::execute::Executor;
use crate::load::{driver, driver::call, nvrtc};
use crate::memory::{Pool, Staging};
use crate::order::Stream;

/// The bytes from one constant to the next, so that each has the best alignment.
const CONSTANT_PITCH: usize = 256;

pub struct Place {
    pub context: &'static Context,
    pub pool: Pool,
    pub staging: Staging,
    pub executor: Executor,
    /// The default queue's stream.
    pub stream: Arc<Stream>,
    /// A 1 of each dtype.
    ones: u64,
}

impl Place {
    /// The GPU with this number.
    pub fn open(index: usize) -> Result<&'static Self> {
        static PLACES: Mutex<Vec<&'static Place>> = Mutex::new(Vec::new());
        driver::get()?;
        let mut places = PLACES.lock();
        if let Some(place) = places.iter().find(|place| place.context.index == index) {
            return Ok(place);
        }
        let place = &*Box::leak(Box::new(Self::new(index)?));
        places.push(place);
        Ok(place)
    }

    fn new(index: usize) -> Result<Self> {
        let (context, nvrtc) = Context::open(index, nvrtc::get)?;
        let context = &*Box::leak(Box::new(context));
        let _current = context.enter_relaxed()?;
        let target = Target::choose(context.hardware.gpu.capability, &nvrtc.architectures);
        tracing::info!(
            "opened cuda:{index}: {}; NVRTC {} from {}",
            context.hardware,
            nvrtc.version,
            nvrtc.path.display()
        );

        let (pool, staging) = (Pool::new(context)?, Staging::default());
        let mut constants = [0; CONSTANT_PITCH * DType::ALL.len()];
        for dtype in DType::ALL {
            constants[dtype as usize * CONSTANT_PITCH..][..16].copy_from_slice(&dtype.facts().one.to_ne_bytes());
        }
        let mut ones = 0;
        // SAFETY: the first writes the address of as many bytes as the second copies.
        unsafe {
            call!(context.driver, cuMemAlloc_v2(&mut ones, constants.len()))?;
            staging.upload(&pool.side, &constants, ones)?;
        }
        let stream = Arc::new(Stream::new(context)?);
        Ok(Self { context, pool, staging, executor: Executor::new(context, target), stream, ones })
    }

    /// The address of a constant 1.
    pub fn one(&self, dtype: DType) -> u64 {
        self.ones + (dtype as usize * CONSTANT_PITCH) as u64
    }
}
