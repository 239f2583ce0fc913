//! The plans `split` and `streamed`: a large f32 product as three products of f16 halves on the tensor cores, under a
//! guard. `split` also takes complex64, whose parts it scales apart.
//!
//! Three launches: halve the lines into scratch, multiply and guard, and repair what the guard refused. Long lines are
//! surveyed by one more before those, and split-K adds its parts by one after. In `streamed`, one input that TMA
//! can read skips the halving.

mod places;
mod strips;

use anystride_core::{Cut, MOST_TERMS, Operand, PartOrder, Value};

use super::groups::find_spans;
use super::tiled::contiguity::{arranged, arranged_as};
use super::tiled::epilogue::Epilogue;
use super::tiled::hopper::with_readable_rows;
use super::tiled::pipeline::TmaInput;
use super::tiled::schedule::{Schedule, TileCost};
use super::{Choice, Composer, Offer, Task, fastest};
use crate::gpu::Gpu;
use crate::tuning::tiled::PipelineShape;
use crate::tuning::{MOST_PART_BYTES, SPARE_BYTES, STEP_TIME, halves as tuning};
use places::{Places, SPAN};
use strips::Strips;

pub const NAME: &str = "split";

/// The plan that halves one input as it streams through the product. That input may be of a half type.
pub mod streamed {
    use super::{Gpu, Offer, Operand, Task};

    pub const NAME: &str = "streamed";

    pub fn offer(task: &Task, gpu: &Gpu, room: usize) -> Option<Offer> {
        super::cheapest(NAME, &[Some(Operand::A), Some(Operand::B)], task, gpu, room)
    }
}

#[derive(Clone, Copy)]
struct Halves {
    streamed: Option<Operand>,
    shape: PipelineShape,
    parts: usize,
}

/// Applies on Hopper, to a product that need not keep to IEEE operations.
pub fn offer(task: &Task, gpu: &Gpu, room: usize) -> Option<Offer> {
    cheapest(NAME, &[None], task, gpu, room)
}

fn cheapest(name: &'static str, streamed: &[Option<Operand>], task: &Task, gpu: &Gpu, room: usize) -> Option<Offer> {
    let [batch, m, n, k] = task.problem.sizes();
    // A group may start anywhere, but the halves' terms start on 16 bytes, and complex lines come in turns of eight.
    let finds_members = task.members.is_none() || (task.cut().is_some_and(|cut| cut != Cut::K) && task.reals() == 1);
    let allowed = task.problem.formula.value == Value::Product && task.allows_pieces() && finds_members;
    let lines = match task.cut() {
        Some(Cut::M) => m.max(batch * n),
        Some(Cut::N) => n.max(batch * m),
        Some(Cut::K) | None => batch * m.max(n),
    };
    if !gpu.is_hopper() || !allowed || !(tuning::LEAST_TERMS..=MOST_TERMS).contains(&k) || lines >= 1 << 28 {
        return None;
    }
    let room = room.min(task.footprint().saturating_add(SPARE_BYTES));
    let forms = streamed.iter().filter_map(|&streamed| {
        let (task, rows) = &prepared(task, streamed)?;
        let fills_cells = |shape: &&PipelineShape| shape.tile[1].is_multiple_of(32 * task.reals());
        let fills_spans = |shape: &&PipelineShape| task.cut().is_none_or(|cut| shape.tile[cut as usize] == SPAN);
        let shapes = if streamed.is_some() { tuning::STREAMED_SHAPES } else { tuning::SHAPES };
        let choices = shapes
            .iter()
            .filter(fills_cells)
            .filter(fills_spans)
            .flat_map(|&shape| useful_parts(task, gpu, shape).map(move |parts| Halves { streamed, shape, parts }));
        fastest(choices.filter_map(|choice| {
            let (scratch, cost) = choice.weigh(task, *rows, gpu).filter(|&(scratch, _)| scratch <= room)?;
            Some(((choice, scratch), cost))
        }))
    });
    fastest(forms).map(|((choice, scratch), cost)| Offer::new(name, cost, scratch, choice))
}

/// One part, and those of split-K that fill whole waves of blocks.
fn useful_parts(task: &Task, gpu: &Gpu, shape: PipelineShape) -> impl Iterator<Item = usize> {
    let (k, tiles) =
        (task.problem.sizes()[3], Schedule::whole(task, shape.tile.map(|lines| lines / task.reals()), 1).count());
    // Parts start between the tiles of `strips.cuh`, which could then straddle two runs of a mode.
    let may_split = task.problem.k.len() == 1 && task.may_store_parts();
    let filling =
        (1..=tuning::MOST_WAVES).map(move |waves| (waves * gpu.processors / tiles).min(k / tuning::LEAST_PART_TERMS));
    let filling =
        filling.filter(move |&parts| may_split && parts > 1 && task.split_k_scratch(parts) <= MOST_PART_BYTES);
    [1].into_iter().chain(filling)
}

impl Halves {
    fn strips(&self, task: &Task) -> Strips {
        Strips::new(task.problem.sizes()[3], self.parts)
    }

    /// Its bytes of scratch, and its microseconds.
    fn weigh(&self, task: &Task, streamed: Option<TmaInput>, gpu: &Gpu) -> Option<(usize, f64)> {
        let (strips, mut trial) = (self.strips(task), Composer::new(gpu));
        trial.reserve(task.split_k_scratch(strips.parts))?;
        let places = Places::reserve(task, streamed, strips, &mut trial)?;
        let ((pipeline, schedule), reals) = (places.pipeline(self.shape), task.reals());
        let cost = pipeline.cost(gpu, if task.width(Operand::A) == 2 { 2 } else { 3 }, &Epilogue::new(task, true));
        let (step, unhidden, starting) = match streamed {
            Some(_) => (cost.step.max(tuning::LEAST_STREAMED_STEP), tuning::STREAMED_UNHIDDEN, tuning::STREAMED_TIME),
            None => (cost.step, cost.unhidden, 0.0),
        };
        let (step_latency, store) =
            (cost.step_latency.max(step), cost.store + (reals * reals) as f64 * tuning::GUARD_CYCLES);
        let cost = TileCost { tile: cost.tile.map(|lines| lines / reals), step, step_latency, store, unhidden, ..cost };
        Some((
            trial.scratch,
            strips.time(task, gpu, places.halved) + starting + schedule.time(task, gpu, &cost) + STEP_TIME,
        ))
    }
}

/// The task in the order that the kernels take it, with any streamed input as `a`, and that input.
fn prepared(task: &Task, streamed: Option<Operand>) -> Option<(Task, Option<TmaInput>)> {
    let Some(streamed) = streamed else {
        return (task.width(Operand::A) == task.width(Operand::B)).then(|| (arranged(task), None));
    };
    let task = Some(arranged_as(task, streamed == Operand::B)).filter(|task| task.width(Operand::B) == 4)?;
    with_readable_rows(task).map(|(task, rows)| (task, Some(rows)))
}

impl Choice for Halves {
    fn lower(&self, task: &Task, to: &mut Composer) -> Option<()> {
        let ((task, streamed), [rows, columns]) =
            (prepared(task, self.streamed)?, self.shape.tile.map(|lines| lines / task.reals()));
        to.note(format_args!("both inputs as two f16 halves, "));
        if let Some(input) = self.streamed {
            to.note(format_args!("{} read in place, ", input.name()));
        }
        to.note(format_args!("{rows}×{columns} tiles by TMA, wgmma, guarded"));
        let strips = self.strips(&task);
        find_spans(&task, SPAN, to)?;
        to.split_k_in_steps(&task, (strips.parts, PartOrder::Tiles), |task, to| {
            let places = Places::reserve(task, streamed, strips, to)?;
            if strips.surveyed {
                to.launch(places.pass("halves/survey.cu"))?;
            }
            to.launch(places.pass("halves/halve.cu"))?;
            to.launch(places.guarded(to.gpu, self.shape))?;
            to.launch(places.repair(to.gpu))
        })
    }
}
