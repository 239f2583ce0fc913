//! What stands for the GPUs' back end in a build without it.

use std::sync::Arc;

use anystride_core::{Result, fail};

use super::Queue;

const WHY: &str = "anystride was built without its `cuda` feature";

pub fn open(gpu: usize) -> Result<Arc<dyn Queue>> {
    fail!(Unavailable, "cuda:{gpu} cannot be used: {WHY}");
}

pub unsafe fn lent(gpu: usize, _stream: *mut std::ffi::c_void) -> Result<Arc<dyn Queue>> {
    open(gpu)
}

pub fn report() -> String {
    format!("cuda: {WHY}")
}

pub fn with_allocator<A: ?Sized, R>(_allocator: &A, work: impl FnOnce() -> R) -> R {
    work()
}
