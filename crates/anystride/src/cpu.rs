//! The CPU as a back end.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anystride_core::{Backend, DType, Opaque, Operands, Place, Problem, Result, Usage, Use, Uses, log};

/// A CPU's queue, with a planner's number that no other queue has.
pub struct Cpu(anystride_cpu::Queue, u64);

/// The queue that uses the caller's rayon pool.
pub static DEFAULT: Cpu = Cpu(anystride_cpu::Queue::new(), 1);

pub fn queue(queue: anystride_cpu::Queue) -> Arc<dyn Backend> {
    static NEXT: AtomicU64 = AtomicU64::new(2);
    Arc::new(Cpu(queue, NEXT.fetch_add(1, Ordering::Relaxed)))
}

fn made(plan: &Opaque) -> &anystride_cpu::Plan {
    plan.downcast_ref().expect("a CPU made the plan")
}

impl Backend for Cpu {
    fn place(&self) -> Place {
        Place::Cpu
    }

    fn describe(&self) -> String {
        self.0.describe()
    }

    fn allocate(&self, bytes: usize, zeroed: bool) -> Result<(*mut u8, Box<Opaque>)> {
        let allocation = anystride_cpu::Allocation::new(bytes, zeroed)?;
        Ok((allocation.pointer(), Box::new(allocation)))
    }

    fn one(&self, dtype: DType) -> *const u8 {
        anystride_cpu::one(dtype)
    }

    fn usage(&self) -> Usage {
        anystride_cpu::usage()
    }

    fn set_limit(&self, bytes: Option<usize>) {
        anystride_cpu::set_limit(bytes);
    }

    fn trim(&self) -> Result<()> {
        anystride_cpu::trim();
        Ok(())
    }

    unsafe fn transfer(&self, from: *const u8, to: *mut u8, bytes: usize, _: Use) -> Result<()> {
        // SAFETY: the caller's promise, and both sides are the host's.
        unsafe { to.copy_from_nonoverlapping(from, bytes) };
        Ok(())
    }

    fn plans(&self) -> &'static [&'static str] {
        anystride_cpu::PLANS
    }

    #[inline]
    fn planner(&self) -> u64 {
        self.1
    }

    fn plan(&self, problem: &Problem, prefer: Option<&'static str>) -> Result<Box<Opaque>> {
        // A problem with an extra plans its ordinary problems as it runs.
        Ok(if problem.extra.is_some() { Box::new(prefer) } else { Box::new(self.0.plan(problem, prefer)?) })
    }

    fn explain(&self, problem: &Problem, plan: &Opaque, _: &Operands) -> Result<(&'static str, String)> {
        if let Some(extra) = &problem.extra {
            let (name, text) = anystride_cpu::Queue::explain_extra(extra);
            return Ok((name, text.to_owned()));
        }
        Ok((made(plan).name(), made(plan).to_string()))
    }

    #[inline(always)]
    unsafe fn run(&self, problem: &Problem, plan: &Opaque, operands: &Operands, _: &Uses) -> Result<()> {
        if let Some(extra) = &problem.extra {
            // SAFETY: the caller's promise.
            return unsafe {
                self.0.run_extra(problem, extra, operands, *plan.downcast_ref().expect("a CPU made the plan"))
            };
        }
        log!(DEBUG, "{problem}: {}", made(plan));
        // SAFETY: the caller's promise. A queue with this planner makes this type of plan, for this instruction set.
        unsafe { self.0.run(problem, &*std::ptr::from_ref(plan).cast(), operands) }
    }
}
