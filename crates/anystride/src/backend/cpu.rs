//! The CPU as a back end.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anystride_core::{DType, Operands, Problem, Result, Usage};

use super::{Allocation, Place, Plan, Queue, Uses};

/// A CPU's queue, with a planner's number that no other queue has.
pub struct Cpu(anystride_cpu::Queue, u64);

/// The queue that uses the caller's rayon pool.
pub static DEFAULT: Cpu = Cpu(anystride_cpu::Queue::new(), 1);

pub fn queue(queue: anystride_cpu::Queue) -> Arc<dyn Queue> {
    static NEXT: AtomicU64 = AtomicU64::new(2);
    Arc::new(Cpu(queue, NEXT.fetch_add(1, Ordering::Relaxed)))
}

#[inline(always)]
fn made(plan: &Plan) -> &anystride_cpu::Plan {
    let Plan::Made(plan) = plan else { unreachable!("the CPU defers no plan") };
    plan
}

impl Queue for Cpu {
    fn place(&self) -> Place {
        Place::Cpu
    }

    fn describe(&self) -> String {
        self.0.describe()
    }

    fn allocate(&self, bytes: usize, zeroed: bool) -> Result<(*mut u8, Box<Allocation>)> {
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

    fn plans(&self) -> &'static [&'static str] {
        anystride_cpu::PLANS
    }

    fn planner(&self) -> u64 {
        self.1
    }

    fn plan(&self, problem: &Problem, prefer: Option<&'static str>) -> Result<Plan> {
        self.0.plan(problem, prefer).map(Plan::Made)
    }

    fn explain(&self, _: &Problem, plan: &Plan, _: &Operands) -> Result<(&'static str, String)> {
        Ok((made(plan).name(), made(plan).to_string()))
    }

    #[inline(always)]
    unsafe fn run(&self, problem: &Problem, plan: &Plan, operands: &Operands, _: &Uses) -> Result<()> {
        tracing::debug!("{problem}: {}", made(plan));
        // SAFETY: the caller's promise; queues with one planner have one instruction set.
        unsafe { self.0.run(problem, made(plan), operands) }
    }
}
