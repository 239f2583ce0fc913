//! What stands for the GPUs' back end in a build without it.

use std::sync::Arc;

use anystride_core::{Backend, Result, fail};

const WHY: &str = "anystride was built without its `cuda` feature";

pub struct Queue;

impl Queue {
    pub fn open(gpu: usize) -> Result<Arc<dyn Backend>> {
        fail!(Unavailable, "cuda:{gpu} cannot be used: {WHY}");
    }

    pub unsafe fn lent(gpu: usize, _stream: *mut std::ffi::c_void) -> Result<Arc<dyn Backend>> {
        Self::open(gpu)
    }
}

pub fn gpu_of(address: usize) -> Result<usize> {
    fail!(Unavailable, "the GPU of the address {address:#x} cannot be found: {WHY}");
}

pub fn report() -> String {
    format!("cuda: {WHY}")
}

pub fn with_allocator<A: ?Sized, R>(_allocator: &A, work: impl FnOnce() -> R) -> R {
    work()
}
