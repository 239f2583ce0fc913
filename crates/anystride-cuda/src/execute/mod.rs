//! From a call to the launches that its plan lists.

mod executable;
mod functions;
mod launch;
mod vendor;

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anystride_core::{DType, Number, Operands, Problem, Result, Storage, log};
use quick_cache::sync::Cache;
use quick_cache::{Equivalent, UnitWeighter};
use rustc_hash::FxBuildHasher;

use crate::compile::Target;
use crate::context::Context;
use crate::gpu::Gpu;
use crate::plan::{self, Offer, Placement, Task};
use crate::program::{Address, Base, Program, Scalar, Step};
use crate::tuning::runtime::{CACHED_PLANS, HOST_BOUND_TIME, VENDOR_MARGIN, vendor_workspace};
pub use executable::Executable;
use functions::Functions;
pub use launch::queue;
use vendor::{Product, Vendor};

/// Which plans a call may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Policy {
    /// The fastest, be it ours or cuBLASLt's.
    Best,
    /// The fastest of our own.
    Own,
    /// The fastest of our own, if its estimate [wins](Estimate::wins).
    Faster,
}

/// The fastest of our own plans for a problem, beside the vendor's. Times are in microseconds.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// The plan's name.
    pub plan: &'static str,
    /// Its time.
    pub time: f64,
    /// The vendor's time.
    pub vendor_time: f64,
    /// The plan's bytes of scratch.
    pub scratch: usize,
    /// The plan's number of kernels.
    pub launches: usize,
}

impl Estimate {
    /// Whether ours is the faster by more than the estimates may err, and on the host too where that could matter.
    pub fn wins(&self) -> bool {
        self.time * VENDOR_MARGIN < self.vendor_time && (self.launches == 1 || self.time >= HOST_BOUND_TIME)
    }
}

/// All that decides a call's program on one GPU, beside its problem.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Request {
    placement: Placement,
    prefer: Option<&'static str>,
    /// The most scratch that it may use, cuBLASLt's workspace included.
    room: usize,
    policy: Policy,
}

impl Request {
    #[inline]
    pub fn new(
        problem: &Problem,
        operands: &Operands,
        prefer: Option<&'static str>,
        policy: Policy,
        room: usize,
    ) -> Self {
        Self { placement: Placement::of(problem, operands), prefer, room, policy }
    }
}

/// A cache's key that only borrows its problem.
#[derive(Hash)]
struct Key<'a>(&'a Problem, Request);

impl Equivalent<(Problem, Request)> for Key<'_> {
    fn equivalent(&self, (problem, request): &(Problem, Request)) -> bool {
        (self.0, self.1) == (problem, *request)
    }
}

/// The standard hasher would take longer than all the rest of a warm call.
type ByProblem<T> = Cache<(Problem, Request), Option<Arc<T>>, UnitWeighter, FxBuildHasher>;

fn by_problem<T>() -> ByProblem<T> {
    Cache::with(CACHED_PLANS, CACHED_PLANS as u64, UnitWeighter, FxBuildHasher, Default::default())
}

/// One GPU's plans and kernels.
pub struct Executor {
    context: &'static Context,
    gpu: Gpu,
    pub functions: Functions,
    vendor: Vendor,
    plans: ByProblem<Executable>,
    /// The hashes of keys whose programs were made but not cached.
    seen: Box<[AtomicU64]>,
    /// The choice for each class of problems, by its representative.
    choices: ByProblem<Offer>,
}

impl Executor {
    pub fn new(context: &'static Context, target: Target) -> Self {
        Self {
            context,
            gpu: Gpu { capability: target.capability, ..context.hardware.gpu },
            functions: Functions::new(context, target),
            vendor: Vendor::default(),
            plans: by_problem(),
            seen: (0..4 * CACHED_PLANS).map(|_| AtomicU64::new(0)).collect(),
            choices: by_problem(),
        }
    }

    /// A call's program, ready to run, or `None` if the policy leaves the call to the vendor. `kept` says that the
    /// caller will keep it for its own repeats.
    #[inline]
    pub fn executable(
        &self,
        problem: &Problem,
        request: Request,
        captured: bool,
        kept: bool,
    ) -> Result<Option<Arc<Executable>>> {
        match self.plans.get(&Key(problem, request)) {
            Some(executable) => Ok(executable),
            // Starting cuBLASLt, or searching its algorithms, can ruin a capture.
            None if captured && request.policy == Policy::Best => {
                self.executable(problem, Request { policy: Policy::Own, ..request }, false, false)
            }
            None => self.build(problem, request, kept),
        }
    }

    #[cold]
    fn build(&self, problem: &Problem, request: Request, kept: bool) -> Result<Option<Arc<Executable>>> {
        let mut executable = None;
        if let Some(request) = self.narrowed(problem, request)? {
            let (program, products) = self.choose(problem, request)?;
            executable = Some(Arc::new(Executable::new(program, products, &self.functions)?));
        }
        // A loop over growing lengths would fill the cache with programs that never run again, and each new page of it
        // costs a fault. Those of cuBLASLt are dear to make again, and a capture cannot.
        let is_own =
            |executable: &Arc<Executable>| executable.program.launches().count() == executable.program.steps.len();
        if !(kept && executable.as_ref().is_some_and(is_own) && self.is_first_sight(Key(problem, request))) {
            self.plans.insert((problem.clone(), request), executable.clone());
        }
        Ok(executable)
    }

    /// Whether no program has lately been made for this key.
    fn is_first_sight(&self, key: Key) -> bool {
        let hash = FxBuildHasher.hash_one(key);
        self.seen[hash as usize % self.seen.len()].swap(hash, Ordering::Relaxed) != hash
    }

    /// The terms on which the policy takes a call, if it does. A plan without scratch is one launch, so it may win
    /// where the best would cost the host too much.
    fn narrowed(&self, problem: &Problem, request: Request) -> Result<Option<Request>> {
        if request.policy != Policy::Faster {
            return Ok(Some(request));
        }
        let (best, single) = (self.estimate(problem, request)?, Request { room: 0, ..request });
        let single_wins = || best.launches > 1 && self.estimate(problem, single).is_ok_and(|estimate| estimate.wins());
        Ok(if best.wins() { Some(request) } else { single_wins().then_some(single) })
    }

    /// Compiles the new kernels of several calls side by side. One that fails has its error when it runs.
    pub fn compile<'a>(&self, calls: impl Iterator<Item = (&'a Problem, Request)>) {
        let new = calls.filter(|&(problem, request)| self.plans.get(&Key(problem, request)).is_none());
        let plan = |(problem, request): (&Problem, Request)| {
            self.plan(&Task::new(problem.clone(), request.placement), request)
        };
        let programs: Vec<_> = new.flat_map(plan).collect();
        _ = self.functions.get_all(programs.iter().flat_map(Program::launches).map(|launch| &launch.kernel));
    }

    pub fn estimate(&self, problem: &Problem, request: Request) -> Result<Estimate> {
        let task = Task::new(problem.clone(), request.placement);
        let Program { name, cost, scratch, steps, .. } =
            self.plan(&task, Request { policy: Policy::Own, ..request })?;
        let vendor_time = plan::vendor_time(&task.representative(), &self.gpu);
        Ok(Estimate { plan: name, time: cost, vendor_time, scratch, launches: steps.len() })
    }

    /// Plans a call, and finds cuBLASLt's algorithms for it. Nothing is compiled.
    pub fn choose(&self, problem: &Problem, request: Request) -> Result<(Program, Vec<Product>)> {
        let task = Task::new(problem.clone(), request.placement);
        let program = self.plan(&task, request)?;
        let spare = request.room.saturating_sub(executable::workspace_offset(&program));
        let workspace = spare.min(vendor_workspace(self.gpu.capability));
        let products = program.steps.iter().filter_map(|step| match step {
            Step::Vendor(gemm) => {
                Some(self.context.enter_relaxed().map(|_current| self.vendor.product(gemm, workspace)))
            }
            Step::Launch(_) => None,
        });
        match products.collect::<Result<_>>()? {
            Ok(products) => Ok((program, products)),
            Err::<_, String>(why) => {
                log!(DEBUG, "planning {problem} without cuBLASLt: {why}");
                Ok((self.plan(&task, Request { policy: Policy::Own, ..request })?, Vec::new()))
            }
        }
    }

    /// [`plan::plan`], with the choice for the task's class remembered.
    fn plan(&self, task: &Task, request: Request) -> Result<Program> {
        let (gpu, class) = (Gpu { vendor: request.policy == Policy::Best, ..self.gpu }, task.representative());
        let offer = self.choices.get(&Key(&class.problem, request)).unwrap_or_else(|| {
            let offer = plan::choose(&class, &gpu, request.room, request.prefer).map(Arc::new);
            self.choices.insert((class.problem, request), offer.clone());
            offer
        });
        plan::lower(offer.as_deref(), task, &gpu, request.room, request.prefer)
    }
}

/// What a program's symbols stand for in one call.
pub struct Values<'a> {
    pub operands: &'a Operands,
    pub scratch: u64,
}

impl Values<'_> {
    #[inline]
    fn address(&self, address: Address) -> u64 {
        let base = match address.base {
            Base::Scratch => self.scratch,
            Base::Operand(operand) => self.operands.pointer(operand) as u64,
            Base::Extra(index) => self.operands.extra[usize::from(index)] as u64,
        };
        base.wrapping_add_signed(address.offset as i64)
    }

    /// A scalar as a value of an accumulator's dtype, in the first bytes of a word.
    #[inline]
    fn scalar(&self, scalar: Scalar, dtype: DType) -> u128 {
        let number = match scalar {
            Scalar::Alpha { .. } => self.operands.alpha,
            Scalar::Beta { .. } => self.operands.beta,
            Scalar::Whole(value) => Number::Int(value.into()),
        };
        number.to_word(dtype.facts().accumulator)
    }
}
