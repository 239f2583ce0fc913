//! Each thread's memory of the calls that it has prepared, so that a repeated call neither checks nor plans.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, Hash, Hasher};
use std::rc::Rc;

use anystride_core::Opaque;
use rustc_hash::{FxBuildHasher, FxHasher};

use crate::describe::{Call, Description, MOST_OPERANDS, Target, shares_memory};
use crate::form::Form;
use crate::schedule::{self, Schedule};
use crate::{DType, Device, Op, Result, View};

/// The most calls that a thread remembers, of about 2 kB each.
const MOST_CALLS: usize = 1024;
/// The most inputs of all those calls together, of about 1 kB each, which only networks reach.
const MOST_INPUTS: usize = 4 * MOST_OPERANDS;

/// A call that has been checked and scheduled.
pub struct Prepared {
    pub call: Call,
    pub out: Form,
    /// The type of alpha and beta.
    pub accumulator: DType,
    pub schedule: Schedule,
    /// One for each step.
    pub plans: Vec<Box<Opaque>>,
    /// Whether a call of several steps has had its kernels compiled.
    pub has_run: Cell<bool>,
    planner: u64,
    /// Whether it has been looked up since the memo last thought of forgetting it.
    recalled: Cell<bool>,
}

struct Memo {
    /// The latest call, which a loop finds without hashing.
    latest: Option<Rc<Prepared>>,
    by_fingerprint: HashMap<u64, Rc<Prepared>, FxBuildHasher>,
    /// The fingerprints, with the next to be forgotten first.
    order: VecDeque<u64>,
    /// The inputs of the calls in `by_fingerprint`.
    inputs: usize,
}

thread_local! {
    static MEMO: RefCell<Memo> =
        const { RefCell::new(Memo { latest: None, by_fingerprint: HashMap::with_hasher(FxBuildHasher), order: VecDeque::new(), inputs: 0 }) };
}

/// Checks and schedules a call, or recalls that.
///
/// The memo is not borrowed while the call runs, because a thread that waits for rayon may start another.
#[inline(always)]
pub fn prepare(op: &Op, target: Target<&View>, device: &Device) -> Result<Rc<Prepared>> {
    match MEMO.try_with(|memo| memo.borrow().latest.clone()) {
        Ok(Some(latest)) if latest.serves(op, target, device) => Ok(latest),
        // The target goes in registers: a copy of it in memory would stall the warm path.
        _ => match target {
            Target::Given(out) => look_up(op, Some(out), None, device),
            Target::Fresh(dtype) => look_up(op, None, dtype, device),
        },
    }
}

#[inline(never)]
fn look_up(op: &Op, out: Option<&View>, dtype: Option<DType>, device: &Device) -> Result<Rc<Prepared>> {
    let target = out.map_or(Target::Fresh(dtype), Target::Given);
    let key = fingerprint(op, target, device);
    // While a thread's locals are being destroyed there is no memo, and each call is prepared anew.
    let known = MEMO.try_with(|memo| memo.borrow().by_fingerprint.get(&key).cloned()).ok().flatten();
    let prepared = match known.filter(|known| known.serves(op, target, device)).inspect(|x| x.recalled.set(true)) {
        Some(known) => known,
        None => Rc::new(Prepared::new(op, target, device)?),
    };
    _ = MEMO.try_with(|memo| memo.borrow_mut().remember(key, prepared.clone()));
    Ok(prepared)
}

impl Memo {
    /// Makes a call the latest. To make room, the oldest call that has not been recalled lately is forgotten.
    fn remember(&mut self, key: u64, prepared: Rc<Prepared>) {
        if !prepared.recalled.get() {
            self.inputs += prepared.call.inputs.len();
            match self.by_fingerprint.insert(key, prepared.clone()) {
                Some(replaced) => self.inputs -= replaced.call.inputs.len(),
                None => self.order.push_back(key),
            }
        }
        while (self.order.len() > MOST_CALLS || self.inputs > MOST_INPUTS)
            && let Some(oldest) = self.order.pop_front()
        {
            match self.by_fingerprint[&oldest].recalled.take() {
                true => self.order.push_back(oldest),
                false => self.inputs -= self.by_fingerprint.remove(&oldest).map_or(0, |old| old.call.inputs.len()),
            }
        }
        self.latest = Some(prepared);
    }
}

fn fingerprint(op: &Op, target: Target<&View>, device: &Device) -> u64 {
    fn add(hasher: &mut FxHasher, view: &View) {
        hasher.write_usize(2 * view.dtype() as usize + usize::from(view.is_conj()));
        for (extent, stride) in view.form.layout.axes() {
            hasher.write_usize(extent ^ stride.cast_unsigned().rotate_left(usize::BITS / 2));
        }
    }
    let mut hasher = FxBuildHasher.build_hasher();
    (&op.kind, &op.options, device.planner(), shares_memory(op)).hash(&mut hasher);
    for input in op.inputs.as_slice().iter().chain(&op.addend) {
        match &input.0 {
            Some(view) => add(&mut hasher, view),
            None => hasher.write_usize(usize::MAX),
        }
    }
    match target {
        Target::Given(out) => add(&mut hasher, out),
        Target::Fresh(dtype) => (dtype, usize::MAX).hash(&mut hasher),
    }
    hasher.finish()
}

impl Prepared {
    fn new(op: &Op, target: Target<&View>, device: &Device) -> Result<Self> {
        let call = Call::new(op, target)?;
        let description = call.describe()?;
        let schedule = schedule::schedule(&call, &description)?;
        let plans = schedule
            .steps
            .iter()
            .map(|step| device.queue().plan(&step.problem, op.options.prefer))
            .collect::<Result<_>>()?;
        let Description { out, accumulator, .. } = description;
        let (has_run, recalled) = Default::default();
        Ok(Self { call, out, accumulator, schedule, plans, has_run, planner: device.planner(), recalled })
    }

    #[inline(always)]
    fn serves(&self, op: &Op, target: Target<&View>, device: &Device) -> bool {
        self.planner == device.planner() && self.call.matches(op, target)
    }
}
