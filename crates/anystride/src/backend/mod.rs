//! The one interface to both back ends.

#![cfg_attr(not(feature = "cuda"), expect(dead_code, reason = "the CPU orders nothing and defers no plan"))]

pub mod cpu;
#[cfg_attr(not(feature = "cuda"), path = "no_cuda.rs")]
pub mod cuda;

use std::any::Any;
use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anystride_core::{DType, Operands, Problem, Result, Usage};
use smallvec::SmallVec;

/// Where memory lies. All the operands of a call share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The host, pinned or not.
    Cpu,
    /// The GPU with this number.
    Cuda(usize),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(index) => write!(f, "cuda:{index}"),
        }
    }
}

/// Memory that is freed when this is dropped. Only the back end that made it knows its type.
pub type Allocation = dyn Any + Send + Sync;

/// Memory that a call touches, and so must be ordered against.
#[derive(Clone, Copy)]
pub struct Use<'a> {
    /// `None` for the caller's own memory.
    pub allocation: Option<&'a Allocation>,
    /// The queue that it was made on, or that the caller keeps it in order on.
    pub queue: &'a dyn Queue,
    pub writes: bool,
}

/// Lists what a call touches. Only a queue that returns before its work is done needs to ask.
pub type Uses<'a> = dyn Fn() -> SmallVec<[Use<'a>; 4]> + 'a;

/// What a queue decides from a problem alone.
pub enum Plan {
    Made(anystride_cpu::Plan),
    /// A GPU's plans also depend on pointers, so its back end keeps them. This is the one to prefer.
    Deferred(Option<&'static str>),
}

/// An ordered queue of work in one place. The defaults suit one that finishes each call before it returns.
pub trait Queue: Any + Send + Sync {
    fn place(&self) -> Place;
    /// A line on the hardware.
    fn describe(&self) -> String;

    /// Memory and its address. Only the CPU can hand it out `zeroed`.
    fn allocate(&self, bytes: usize, zeroed: bool) -> Result<(*mut u8, Box<Allocation>)>;
    /// A constant 1 in this place.
    fn one(&self, dtype: DType) -> *const u8;
    fn usage(&self) -> Usage;
    fn set_limit(&self, bytes: Option<usize>);
    fn trim(&self) -> Result<()>;

    /// The names of its plans.
    fn plans(&self) -> &'static [&'static str];
    /// Queues with the same number can run each other's plans.
    fn planner(&self) -> u64;
    fn plan(&self, problem: &Problem, prefer: Option<&'static str>) -> Result<Plan>;
    /// The name and the text of the plan that `run` would take. The pointers are not followed.
    fn explain(&self, problem: &Problem, plan: &Plan, operands: &Operands) -> Result<(&'static str, String)>;
    /// # Safety
    ///
    /// A queue with this planner made `plan` for `problem`, and `operands` keep their guarantees for it, in memory of
    /// this place that `uses` covers.
    unsafe fn run(&self, problem: &Problem, plan: &Plan, operands: &Operands, uses: &Uses) -> Result<()>;

    /// Copies at least one byte from the host to this place if `used` writes, or else back, and waits for that.
    ///
    /// # Safety
    ///
    /// `from` holds that many bytes, `to` has room for them that nothing else uses, and `used` covers this place's side.
    unsafe fn transfer(&self, from: *const u8, to: *mut u8, bytes: usize, _used: Use) -> Result<()> {
        // SAFETY: the caller's promise, and both sides are the host's.
        unsafe { to.copy_from_nonoverlapping(from, bytes) };
        Ok(())
    }

    /// Another queue whose work may overlap this one's, if there can be one.
    fn new_stream(&self) -> Result<Option<Arc<dyn Queue>>> {
        Ok(None)
    }

    fn stream(&self) -> Option<*mut c_void> {
        None
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    /// Orders what the caller queues next on this queue's stream after the memory's uses on other queues.
    fn lend(&self, _used: Use) {}

    /// The time that `work` takes: on a GPU, that of what it queues, behind a wait of `head_start` on the device.
    fn time(&self, _head_start: Duration, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        let start = Instant::now();
        work().map(|()| start.elapsed())
    }
}
