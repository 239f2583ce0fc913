//! Runs a prepared call's steps on its pointers.

mod arena;
mod sliced;

use std::ptr;
use std::rc::Rc;

use anystride_core::{Access, Number, Operands, Storage, Use, error, log};
use smallvec::SmallVec;

pub use self::arena::free_host_bytes;
pub use self::sliced::Slice;
use crate::describe::Target;
use crate::memo::{self, Prepared};
use crate::schedule::{Source, Step};
use crate::{DType, Device, Error, ErrorKind, Input, Op, Result, Tensor, View, ViewMut};

/// A call that has passed every check.
pub struct Job<'s> {
    pub op: &'s Op<'s>,
    pub device: &'s Device,
    pub prepared: Rc<Prepared>,
    /// Alpha and beta.
    scalars: [Number; 2],
}

/// The views that one step reads and writes.
pub struct Views<'s> {
    /// `a`, `b` and the addend.
    pub read: [Option<&'s View<'s>>; 3],
    pub out: &'s View<'s>,
}

#[track_caller]
pub fn eval(op: &Op, dtype: Option<DType>) -> Result<Tensor> {
    let job = Job::new(op, Target::Fresh(dtype))?;
    let mut out = Tensor::unwritten(job.device, job.prepared.out.clone())?;
    job.run(&out.view_mut())?;
    Ok(out)
}

#[track_caller]
pub fn write(op: &Op, out: &mut ViewMut) -> Result<()> {
    Job::new(op, Target::Given(&out.0))?.run(out)
}

/// As `eval`, into memory that the caller made for it. That needs no second schedule if it is laid out as `eval`'s.
#[track_caller]
pub fn write_fresh(op: &Op, dtype: Option<DType>, out: &mut ViewMut) -> Result<()> {
    let job = Job::new(op, Target::Fresh(dtype))?;
    let is_as_prepared = job.prepared.out == out.0.form && job.device.place() == out.0.device().place();
    if is_as_prepared { job.run(out) } else { write(op, out) }
}

impl<'s> Job<'s> {
    #[inline(always)]
    pub fn new(op: &'s Op<'s>, target: Target<&'s View<'s>>) -> Result<Self> {
        let device = op.device_for(target);
        let prepared = memo::prepare(op, target, device)?;
        let place = device.place();
        let out = if let Target::Given(out) = target { Some(out) } else { None };
        let mut together = out.is_none_or(|out| out.device().place() == place);
        op.each_view(|view| together &= view.device().place() == place);
        if !together {
            return Err(misplaced(op, out));
        }
        let (accumulator, input) = (prepared.accumulator, prepared.call.inputs[0].dtype);
        let scalars = [
            op.alpha.for_accumulator(accumulator, input, "alpha")?,
            op.beta.for_accumulator(accumulator, input, "beta")?,
        ];
        Ok(Self { op, device, prepared, scalars })
    }

    /// Runs every step. `out` has the prepared form, and the caller holds it as a [`ViewMut`].
    #[inline(always)]
    #[track_caller]
    fn run(&self, out: &ViewMut) -> Result<()> {
        let out = &out.0;
        log!(DEBUG, "{:?}, into {} on {}", self.op, out.form, self.device);
        match &self.prepared.schedule.steps[..] {
            [Step { sources: [a, b, addend], .. }] => self.run_step(
                0,
                &Views { read: [self.input(*a, out), self.input(*b, out), self.input(*addend, out)], out },
            ),
            [] => self.prepared.schedule.slices.as_ref().map_or(Ok(()), |slices| self.run_in_slices(slices, out)),
            _ => self.run_in_arena(out),
        }
    }

    /// The view of a source that is one of the call's operands.
    #[inline(always)]
    pub fn input<'v>(&'v self, source: Source, out: &'v View<'v>) -> Option<&'v View<'v>> {
        match source {
            Source::Input(index) => Some(self.op.inputs.as_slice()[index].or(out)),
            Source::Addend => self.op.addend.as_ref().map(|addend| addend.or(out)),
            Source::Temporary(_) | Source::One | Source::Unread => None,
        }
    }

    /// The operands of a step's problem, given the pointers of `a`, `b`, the addend and the output.
    #[inline(always)]
    pub fn operands(&self, index: usize, [a, mut b, addend, out]: [*mut u8; 4]) -> Operands {
        let step = &self.prepared.schedule.steps[index];
        if step.sources[1] == Source::One {
            b = self.device.queue().one(step.problem.formula.input().real()).cast_mut();
        }
        let [alpha, beta] = if step.has_scalars { self.scalars } else { [Number::Int(1); 2] };
        let extra = match self.extra_inputs(index) {
            [] => [ptr::null(); 2],
            inputs => [inputs.first(), inputs.last()]
                .map(|x| x.and_then(|x| x.0.as_ref()).map_or(ptr::null(), |x| x.pointer.cast_const())),
        };
        step.binding.apply(Operands { a, b, addend, out, extra, alpha, beta })
    }

    /// The ends or the scales that a step reads.
    #[inline(always)]
    fn extra_inputs(&self, index: usize) -> &[Input<'s>] {
        if self.prepared.schedule.steps[index].problem.extra.is_some() { &self.op.inputs.as_slice()[2..] } else { &[] }
    }

    #[inline(always)]
    fn run_step(&self, index: usize, views: &Views) -> Result<()> {
        let (problem, plan) = (&self.prepared.schedule.steps[index].problem, &*self.prepared.plans[index]);
        let operands = self.operands(index, views.pointers());
        // SAFETY: the problem was made from these views' forms, so it reaches only their elements, which are valid and
        // in this place (view invariant 1), and in order (2). The output is a `ViewMut` or a `Temporary`: it does not
        // overlap itself, and an input shares its elements only as `InPlace`, which only an addend or a map's input can
        // be (4 and 5). The memo gave the plan for this queue's planner.
        self.device.dispatch(
            #[inline(always)]
            |queue| unsafe { queue.run(problem, plan, &operands, &|uses| views.list(self.extra_inputs(index), uses)) },
        )
    }
}

impl<'s> Views<'s> {
    fn list(&self, extra: &'s [Input<'s>], uses: &mut SmallVec<[Use<'s>; 4]>) {
        for view in self.read.into_iter().chain(extra.iter().map(|input| input.0.as_ref())).flatten() {
            // Temporaries share one allocation, and writing it covers reading it.
            if !ptr::eq(view, self.out) && !view.owner.is_tensor_of(&self.out.owner) {
                uses.push(view.owner.usage(Access::Read));
            }
        }
        uses.push(self.out.owner.usage(Access::Write));
    }

    #[inline(always)]
    pub fn pointers(&self) -> [*mut u8; 4] {
        let pointer = |view: Option<&View>| view.map_or(ptr::null_mut(), |view| view.pointer);
        [pointer(self.read[0]), pointer(self.read[1]), pointer(self.read[2]), self.out.pointer]
    }
}

#[cold]
fn misplaced(op: &Op, out: Option<&View>) -> Error {
    let inputs = op.inputs.as_slice().iter().enumerate().map(|(index, input)| (op.kind.input_name(index), input));
    let operands = op.addend.iter().map(|addend| (op.kind.addend_name().to_owned(), addend)).chain(inputs);
    let mut places: Vec<_> =
        operands.filter_map(|(name, input)| Some(format!("{name} is on {}", input.0.as_ref()?.device()))).collect();
    if let Some(out) = out {
        places.push(format!("the output is on {}", out.device()));
    }
    places.extend(op.device.iter().map(|device| format!("the work is to run on {device}")));
    let places = places.join(", ");
    error(ErrorKind::Placement, format!("{places}; all must be in one place"))
}
