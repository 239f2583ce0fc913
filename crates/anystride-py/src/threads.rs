//! The CPU's queues with a given number of threads.

use std::sync::{Mutex, PoisonError};

use anystride::{Device, Result};
use pyo3::prelude::*;

use crate::errors::OrRaise;

/// A queue and its count. It is kept, since a pool is slow to start and the count seldom changes.
pub struct Kept(Mutex<Option<(usize, Device)>>);

/// The queue that `set_num_threads` made.
static CHOSEN: Kept = Kept::new();

impl Kept {
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// A queue with this many threads.
    pub fn with(&self, threads: usize) -> Result<Device> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match &*kept {
            Some((count, device)) if *count == threads => Ok(device.clone()),
            _ => Ok(kept.insert((threads, Device::cpu().with_threads(threads)?)).1.clone()),
        }
    }

    fn get(&self) -> Option<(usize, Device)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// The queue of the package's own functions.
pub fn cpu() -> Device {
    CHOSEN.get().map_or_else(Device::cpu, |(_, device)| device)
}

#[pyfunction]
pub fn set_threads(count: usize) -> PyResult<()> {
    CHOSEN.with(count).map(drop).or_raise()
}

#[pyfunction]
pub fn threads() -> usize {
    CHOSEN.get().map_or_else(|| anystride_cpu::Queue::new().threads(), |(count, _)| count)
}
