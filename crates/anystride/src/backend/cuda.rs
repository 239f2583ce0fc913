//! NVIDIA's GPUs as a back end. Where a method has the name of one of the queue's own, it calls that.

use std::any::Any;
use std::ffi::c_void;
use std::slice;
use std::sync::Arc;
use std::time::Duration;

use anystride_core::{DType, Operands, Problem, Result, Usage};
use anystride_cuda::{self as cuda, Access, Terms};
use smallvec::SmallVec;

use super::{Allocation, Place, Plan, Queue, Use, Uses};
pub use anystride_cuda::{report, with_allocator};

/// A GPU's default queue.
pub fn open(gpu: usize) -> Result<Arc<dyn Queue>> {
    Ok(Arc::new(cuda::Queue::open(gpu)?))
}

/// # Safety
///
/// As for [`Device::on_cuda_stream`](crate::Device::on_cuda_stream).
pub unsafe fn lent(gpu: usize, stream: *mut c_void) -> Result<Arc<dyn Queue>> {
    // SAFETY: the caller vouches for the stream.
    Ok(unsafe { cuda::Queue::lent(gpu, stream) }?)
}

fn translate(used: Use<'_>) -> cuda::Use<'_> {
    let access = if used.writes { Access::Write } else { Access::Read };
    let translated = match used.allocation {
        Some(allocation) => allocation.downcast_ref().map(|allocation| cuda::Use::Own(allocation, access)),
        None => (used.queue as &dyn Any).downcast_ref().map(cuda::Use::Foreign),
    };
    translated.expect("a call's operands share a place")
}

fn preferred(plan: &Plan) -> Option<&'static str> {
    if let Plan::Deferred(prefer) = plan { *prefer } else { None }
}

impl Queue for cuda::Queue {
    fn place(&self) -> Place {
        Place::Cuda(self.index())
    }

    fn describe(&self) -> String {
        self.describe()
    }

    fn allocate(&self, bytes: usize, _zeroed: bool) -> Result<(*mut u8, Box<Allocation>)> {
        let allocation = self.allocate(bytes)?;
        Ok((allocation.pointer(), Box::new(allocation)))
    }

    fn one(&self, dtype: DType) -> *const u8 {
        self.one(dtype)
    }

    fn usage(&self) -> Usage {
        self.usage()
    }

    fn set_limit(&self, bytes: Option<usize>) {
        self.set_limit(bytes);
    }

    fn trim(&self) -> Result<()> {
        self.trim()
    }

    fn plans(&self) -> &'static [&'static str] {
        cuda::PLANS
    }

    fn planner(&self) -> u64 {
        0
    }

    fn plan(&self, _: &Problem, prefer: Option<&'static str>) -> Result<Plan> {
        Ok(Plan::Deferred(prefer))
    }

    fn explain(&self, problem: &Problem, plan: &Plan, operands: &Operands) -> Result<(&'static str, String)> {
        self.explain(problem, operands, preferred(plan))
    }

    unsafe fn run(&self, problem: &Problem, plan: &Plan, operands: &Operands, uses: &Uses) -> Result<()> {
        let uses: SmallVec<[_; 4]> = uses().into_iter().map(translate).collect();
        let terms = Terms { prefer: preferred(plan), ..Terms::DEFAULT };
        // SAFETY: the caller's promise. These terms never decline.
        unsafe { self.try_run(&[(problem, *operands)], terms, &uses) }.map(drop)
    }

    unsafe fn transfer(&self, from: *const u8, to: *mut u8, bytes: usize, used: Use) -> Result<()> {
        // SAFETY: the caller's promise. The host's side is initialised only if it is the source.
        unsafe {
            match used.writes {
                true => self.upload(slice::from_raw_parts(from, bytes), to, translate(used)),
                false => self.download(from, slice::from_raw_parts_mut(to.cast(), bytes), translate(used)),
            }
        }
    }

    fn new_stream(&self) -> Result<Option<Arc<dyn Queue>>> {
        Ok(Some(Arc::new(self.new_stream()?)))
    }

    fn stream(&self) -> Option<*mut c_void> {
        Some(self.stream())
    }

    fn synchronize(&self) -> Result<()> {
        self.synchronize()
    }

    fn lend(&self, used: Use) {
        if let cuda::Use::Own(allocation, access) = translate(used) {
            // Only a broken context fails here, and the caller's own launch will report that.
            _ = self.lend(allocation, access);
        }
    }

    fn time(&self, head_start: Duration, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        self.time(head_start, work)
    }
}
