//! Planning: pure functions from a task and a GPU's description to a program.
//!
//! Each planner that applies offers a choice with an estimate of its time. Only the cheapest is lowered to a program.

mod banks;
mod chunk;
mod class;
mod digits;
mod direct;
mod groups;
mod halves;
mod map;
mod offer;
mod packing;
mod placement;
mod real;
mod reduce;
mod repack;
mod scaled;
mod small;
mod square;
mod task;
#[cfg(test)]
mod tests;
mod thirds;
mod tiled;
mod vendor;

use anystride_core::{Extra, Result, fail};

use crate::gpu::Gpu;
use crate::program::Program;
use crate::tuning::STEP_TIME;
use crate::tuning::small::WORTH_COMPILING;
pub use offer::Offer;
use offer::{Choice, Composer, fastest};
pub use placement::Placement;
pub use task::Task;
pub use vendor::time as vendor_time;

/// Makes an offer for a task, with at most this many bytes of scratch.
type Planner = fn(&Task, &Gpu, usize) -> Option<Offer>;

/// Lists each plan with its floor: the least that it can take, given the time of the task's traffic. A plan that
/// cannot win is not asked.
macro_rules! planners {
    ($($($module:ident)::+: $floor:expr,)*) => {
        /// The names of the plans, which a caller may prefer.
        pub const PLANS: &[&str] = &[$($($module)::+::NAME),*];
        const PLANNERS: &[(Planner, fn(f64) -> f64)] = &[$(($($module)::+::offer, $floor)),*];
    };
}

planners! {
    map: |_| 0.0,
    reduce: |_| 0.0,
    tiled::hopper: |_| 0.0,
    tiled::portable: |_| 0.0,
    thirds::hopper: |_| 0.0,
    thirds::portable: |_| 0.0,
    direct: |_| 0.0,
    vendor: |_| 0.0,
    small: |memory| STEP_TIME + memory.max(WORTH_COMPILING),
    halves: |memory| 3.0 * STEP_TIME + memory,
    halves::streamed: |memory| 3.0 * STEP_TIME + memory,
    digits: |memory| 7.0 * STEP_TIME + memory,
    repack: |memory| 2.0 * STEP_TIME + memory,
    real::blocks: |memory| 2.0 * STEP_TIME + memory,
    real::parts: |memory| STEP_TIME + memory,
    real::widened: |memory| 2.0 * STEP_TIME + memory,
    groups::singly: |_| 0.0,
    scaled: |_| 0.0,
    scaled::rescale::dequantized: |memory| 3.0 * STEP_TIME + 3.0 * memory,
    scaled::rescale::quantize: |_| 0.0,
}

/// The cheapest offer whose scratch is at most `room` bytes: of the preferred plan, if that applies.
pub fn choose(task: &Task, gpu: &Gpu, room: usize, prefer: Option<&str>) -> Option<Offer> {
    let among = |plans: &[&str]| choose_among(task, gpu, room, prefer, |plan| plans.contains(&plan));
    match task.problem.extra.as_deref() {
        Some(Extra::Groups(_) | Extra::Pointers(_)) => groups::offer(task, gpu, room, prefer),
        Some(Extra::Scales(_)) => among(&[scaled::NAME, vendor::NAME, scaled::rescale::dequantized::NAME]),
        Some(Extra::Quantize(_)) => among(&[scaled::rescale::quantize::NAME]),
        None if task.problem.formula.is_square() => square::offer(task, gpu, room, prefer),
        None => choose_among(task, gpu, room, prefer, |_| true),
    }
}

/// The same among the plans that are `allowed`.
fn choose_among(
    task: &Task,
    gpu: &Gpu,
    room: usize,
    prefer: Option<&str>,
    allowed: impl Fn(&str) -> bool,
) -> Option<Offer> {
    let planners = || PLANS.iter().zip(PLANNERS).filter(|(name, _)| allowed(name));
    let ask = |planner: Planner| planner(task, gpu, room).filter(|offer| offer.scratch <= room);
    // Where Hopper's form of a plan does not apply, the portable one is that plan.
    let second =
        prefer.and_then(|name| PLANS.iter().copied().find(|plan| plan.strip_suffix("-portable") == Some(name)));
    prefer
        .into_iter()
        .chain(second)
        .filter(|name| allowed(name))
        .find_map(|name| preferred(name, task, gpu, room))
        .or_else(|| {
            let memory = gpu.memory_time(task.bytes());
            planners().fold(None, |best: Option<Offer>, (_, &(planner, floor))| {
                let to_beat = best.as_ref().map_or(f64::INFINITY, |best| best.cost);
                (floor(memory) < to_beat).then(|| ask(planner)).flatten().filter(|offer| offer.cost < to_beat).or(best)
            })
        })
}

/// One plan's offer, for the task itself or for a real product that it becomes.
fn preferred(name: &str, task: &Task, gpu: &Gpu, room: usize) -> Option<Offer> {
    let position = PLANS.iter().position(|&plan| plan == name)?;
    let own = PLANNERS[position].0(task, gpu, room).filter(|offer| offer.scratch <= room);
    let is_ordinary = task.problem.extra.is_none() && task.members.is_none();
    own.or_else(|| is_ordinary.then(|| real::through(PLANS[position], task, gpu, room))?)
}

/// A task's program, given what [`choose`] gave for its [representative](Task::representative).
pub fn lower(offer: Option<&Offer>, task: &Task, gpu: &Gpu, room: usize, prefer: Option<&str>) -> Result<Program> {
    let lower = |offer: &Offer| offer.lower(task, gpu).filter(|program| program.scratch <= room);
    match offer.and_then(lower).or_else(|| lower(&choose(task, gpu, room, prefer)?)) {
        Some(program) => Ok(program),
        None => fail!(OutOfMemory, "{} needs more than the {room} bytes of scratch that are free", task.problem),
    }
}

/// Chooses and lowers, with nothing remembered.
pub fn plan(task: &Task, gpu: &Gpu, room: usize, prefer: Option<&str>) -> Result<Program> {
    lower(choose(&task.representative(), gpu, room, prefer).as_ref(), task, gpu, room, prefer)
}

/// The offer of every plan that applies, for tests.
pub fn offers(task: &Task, gpu: &Gpu, room: usize) -> impl Iterator<Item = Offer> {
    PLANS.iter().zip(PLANNERS).filter_map(move |(&name, (planner, _))| {
        match task.problem.formula.is_square() || task.problem.extra.is_some() {
            true => choose(task, gpu, room, Some(name)).filter(|offer| offer.plan == name),
            false => planner(task, gpu, room),
        }
    })
}
