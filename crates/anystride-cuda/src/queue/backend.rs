//! A queue as the facade sees it.

use std::ffi::c_void;
use std::slice;
use std::sync::Arc;
use std::time::Duration;

use anystride_core::{Access, Backend, DType, Opaque, Operands, Place, Problem, Result, Usage, Use, Uses};
use smallvec::SmallVec;

use super::run::FirstRun;
use super::{Queue, Terms, allocation};
use crate::execute::Request;
use crate::order::{Site, Stream};

/// What the facade keeps for a problem. A GPU's plans also depend on pointers, so the executor keeps those.
struct Plan {
    terms: Terms,
    first: FirstRun,
}

impl Plan {
    fn of(plan: &Opaque) -> &Self {
        plan.downcast_ref().expect("a GPU made the plan")
    }
}

impl Backend for Queue {
    fn place(&self) -> Place {
        Place::Cuda(self.runtime.context.index)
    }

    fn describe(&self) -> String {
        self.runtime.context.hardware.to_string()
    }

    fn allocate(&self, bytes: usize, _zeroed: bool) -> Result<(*mut u8, Box<Opaque>)> {
        let _current = self.runtime.context.enter_relaxed()?;
        let allocation =
            self.runtime.memory.allocate(Site { stream: &self.stream, capture: self.stream.capture()? }, bytes)?;
        Ok((allocation.address as *mut u8, Box::new(allocation)))
    }

    fn one(&self, dtype: DType) -> *const u8 {
        self.runtime.one(dtype) as *const u8
    }

    fn usage(&self) -> Usage {
        self.runtime.memory.pool.usage()
    }

    fn set_limit(&self, bytes: Option<usize>) {
        self.runtime.memory.set_limit(bytes);
    }

    fn trim(&self) -> Result<()> {
        let _current = self.runtime.context.enter_relaxed()?;
        self.runtime.memory.trim().and(self.runtime.capped.trim())
    }

    unsafe fn transfer(&self, from: *const u8, to: *mut u8, bytes: usize, used: Use) -> Result<()> {
        let (staging, _current) = (&self.runtime.staging, self.runtime.context.enter_relaxed()?);
        self.stream.refuse_capture("copy data through")?;
        // SAFETY: the caller's promise. The host's side is taken to be initialised only if it is the source.
        self.ordered(&[used], None, None, || unsafe {
            match used.access {
                Access::Write => staging.upload(&self.stream, slice::from_raw_parts(from, bytes), to as u64),
                Access::Read => {
                    staging.download(&self.stream, from as u64, slice::from_raw_parts_mut(to.cast(), bytes))
                }
            }
        })
    }

    fn plans(&self) -> &'static [&'static str] {
        crate::PLANS
    }

    fn planner(&self) -> u64 {
        0
    }

    fn plan(&self, _: &Problem, prefer: Option<&'static str>) -> Result<Box<Opaque>> {
        Ok(Box::new(Plan { terms: Terms { prefer, ..Terms::DEFAULT }, first: FirstRun::new() }))
    }

    fn compile(&self, steps: &mut dyn Iterator<Item = (&Problem, &Opaque, Operands)>) {
        self.runtime.executor.compile(steps.map(|(problem, plan, operands)| {
            let Terms { policy, prefer, scratch_cap } = Plan::of(plan).terms;
            (problem, Request::new(problem, &operands, prefer, policy, scratch_cap))
        }));
    }

    fn explain(&self, problem: &Problem, plan: &Opaque, operands: &Operands) -> Result<(&'static str, String)> {
        let Terms { policy, prefer, scratch_cap } = Plan::of(plan).terms;
        let request = Request::new(problem, operands, prefer, policy, scratch_cap);
        let (program, _) = self.runtime.executor.choose(problem, request)?;
        Ok((program.name, program.to_string()))
    }

    unsafe fn run(&self, problem: &Problem, plan: &Opaque, operands: &Operands, uses: &Uses) -> Result<()> {
        let (Plan { terms, first }, mut listed) = (Plan::of(plan), SmallVec::new());
        uses(&mut listed);
        // SAFETY: the caller's promise. The default policy never declines.
        unsafe { self.try_run_again(&[(problem, *operands)], *terms, &listed, Some(first)) }.map(drop)
    }

    fn new_stream(&self) -> Result<Option<Arc<dyn Backend>>> {
        let _current = self.runtime.context.enter_relaxed()?;
        Ok(Some(Arc::new(Self { runtime: self.runtime, stream: Arc::new(Stream::new(self.runtime.context)?) })))
    }

    fn stream(&self) -> Option<*mut c_void> {
        Some(self.stream.raw().0)
    }

    fn synchronize(&self) -> Result<()> {
        self.stream.synchronize()
    }

    fn lend(&self, used: Use) -> Result<()> {
        let Some(allocation) = allocation(used) else { return Ok(()) };
        let _current = self.runtime.context.enter()?;
        let capture = self.stream.capture()?;
        self.ordered(&[used], None, capture, || Ok(()))?;
        if capture.is_none() {
            allocation.lend(&self.stream);
        }
        Ok(())
    }

    fn time(&self, head_start: Duration, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        self.time_on_device(head_start, work)
    }
}
