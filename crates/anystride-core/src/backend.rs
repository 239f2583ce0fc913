//! The one interface to both back ends.

use std::any::Any;
use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use crate::{DType, Operands, Problem, Result};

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

/// The memory that anystride holds in one place, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Held by tensors, and as scratch by running calls.
    pub in_use: usize,
    /// Free, but kept for reuse.
    pub cached: usize,
    /// The most that was ever in use at once.
    pub peak: usize,
}

/// An allocation or a plan, whose type only the back end that made it knows.
pub type Opaque = dyn Any + Send + Sync;

/// GPU memory that a call needs.
#[derive(Clone, Copy)]
pub struct Need {
    /// Its size.
    pub bytes: usize,
    /// Whether it is a plan's scratch, and not a tensor.
    pub is_scratch: bool,
    /// Whether the call is being captured, so that a graph will use the memory after it has been given back.
    pub is_captured: bool,
}

/// The caller's allocator. It gives an address and a guard whose drop frees it, or `None` to leave a need to our pool.
pub type Allocator<'a> = dyn Fn(Need) -> Option<Result<(*mut u8, Box<dyn Send + Sync>)>> + 'a;

/// What a call does with some memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// It comes after the memory's writes.
    Read,
    /// It comes after all the memory's uses.
    Write,
}

/// Memory that a call touches, and so must be ordered against.
#[derive(Clone, Copy)]
pub struct Use<'a> {
    /// `None` for the caller's own memory. The call then comes after `queue`'s present work, and before its later work.
    pub allocation: Option<&'a Opaque>,
    /// The queue that it was made on, or that the caller keeps it in order on.
    pub queue: &'a dyn Backend,
    /// What the call does with it.
    pub access: Access,
}

/// Lists what a call touches. Only a queue that returns before its work is done needs to ask.
pub type Uses<'a> = dyn Fn(&mut SmallVec<[Use<'a>; 4]>) + 'a;

/// A back end's ordered queue of work in one place. The defaults suit one that finishes each call before it returns.
#[expect(unsafe_code, reason = "two methods state a contract; there is no unsafe block")]
pub trait Backend: Any + Send + Sync {
    /// Where its memory lies.
    fn place(&self) -> Place;
    /// A line on the hardware.
    fn describe(&self) -> String;

    /// An address, and the allocation whose drop frees it. Only the CPU can hand it out `zeroed`.
    fn allocate(&self, bytes: usize, zeroed: bool) -> Result<(*mut u8, Box<Opaque>)>;
    /// A constant 1, which needs no ordering.
    fn one(&self, dtype: DType) -> *const u8;
    /// The place's accounts.
    fn usage(&self) -> Usage;
    /// Caps the bytes in use in the place.
    fn set_limit(&self, bytes: Option<usize>);
    /// Gives the place's cached memory back to the system.
    fn trim(&self) -> Result<()>;

    /// Copies at least one byte from the host to this place if `used` writes, or else back, and waits for that.
    ///
    /// # Safety
    /// `from` holds that many, `to` has room for them that nothing else uses, and `used` covers this place's side.
    unsafe fn transfer(&self, from: *const u8, to: *mut u8, bytes: usize, used: Use) -> Result<()>;

    /// The names of its plans.
    fn plans(&self) -> &'static [&'static str];
    /// Queues with the same number can run each other's plans.
    fn planner(&self) -> u64;
    /// Decides all that the problem alone decides. `prefer` names a plan, to be used if it applies.
    fn plan(&self, problem: &Problem, prefer: Option<&'static str>) -> Result<Box<Opaque>>;
    /// The name and the text of the plan that `run` would take, given enough memory. The pointers are not followed.
    fn explain(&self, problem: &Problem, plan: &Opaque, operands: &Operands) -> Result<(&'static str, String)>;

    /// Compiles side by side what these steps, each a problem with its plan, will need. Only their runs report errors.
    fn compile(&self, _steps: &mut dyn Iterator<Item = (&Problem, &Opaque, Operands)>) {}

    /// Runs a problem, or queues it.
    ///
    /// # Safety
    /// A queue with this planner made `plan` for `problem`, and `operands` keep their guarantees 1 to 3 for it, in
    /// memory of this place that `uses` covers.
    unsafe fn run(&self, problem: &Problem, plan: &Opaque, operands: &Operands, uses: &Uses) -> Result<()>;

    /// Another queue whose work may overlap this one's, if there can be one.
    fn new_stream(&self) -> Result<Option<Arc<dyn Backend>>> {
        Ok(None)
    }

    /// The handle of its CUDA stream.
    fn stream(&self) -> Option<*mut c_void> {
        None
    }

    /// Waits for all that is queued.
    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    /// Readies memory for the caller's own kernels on this queue's stream: they come after its recorded uses. On a
    /// stream of ours, the next use on any other queue also comes after them.
    fn lend(&self, _used: Use) -> Result<()> {
        Ok(())
    }

    /// The time that `work` takes: on a GPU, that of what it queues, behind a wait of `head_start` on the device.
    fn time(&self, _head_start: Duration, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        let start = Instant::now();
        work().map(|()| start.elapsed())
    }
}
