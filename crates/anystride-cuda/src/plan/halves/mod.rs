//! The plans `split` and `streamed`: a large f32 product as three products of f16 halves on the tensor cores, under a
//! guard. `split` also takes complex64, whose parts it scales apart.
//!
//! Four launches: survey the lines, halve them into scratch, multiply and guard, and repair what the guard refused.
//! In `streamed`, one input that TMA can read skips the first two.

mod places;

use anystride_core::{MOST_TERMS, Operand, Value};

use super::tiled::block::Gather;
use super::tiled::contiguity::{arranged, arranged_as};
use super::tiled::epilogue::Epilogue;
use super::tiled::hopper::with_readable_rows;
use super::tiled::pipeline::TmaInput;
use super::tiled::schedule::TileCost;
use super::{Choice, Composer, Offer, Task, fastest};
use crate::gpu::Gpu;
use crate::tuning::tiled::PipelineShape;
use crate::tuning::{SPARE_BYTES, STEP_TIME, halves as tuning};
use places::Places;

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
}

/// Applies on Hopper, to a product that need not keep to IEEE operations.
pub fn offer(task: &Task, gpu: &Gpu, room: usize) -> Option<Offer> {
    cheapest(NAME, &[None], task, gpu, room)
}

fn cheapest(name: &'static str, streamed: &[Option<Operand>], task: &Task, gpu: &Gpu, room: usize) -> Option<Offer> {
    let [batch, m, n, k] = task.problem.sizes();
    let allowed = task.problem.formula.value == Value::Product && task.allows_pieces();
    if !gpu.is_hopper() || !allowed || !(tuning::LEAST_TERMS..=MOST_TERMS).contains(&k) || batch * m.max(n) >= 1 << 28 {
        return None;
    }
    let room = room.min(task.footprint().saturating_add(SPARE_BYTES));
    let forms = streamed.iter().filter_map(|&streamed| {
        let ((task, rows), mut trial) = (prepared(task, streamed)?, Composer::new(gpu));
        let places = Places::reserve(&task, rows, &mut trial).filter(|_| trial.scratch <= room)?;
        let epilogue = Epilogue::new(&task, true);
        let (reals, products) = (task.reals(), if task.width(Operand::A) == 2 { 2 } else { 3 });
        let fills_cells = |shape: &&PipelineShape| shape.tile[1].is_multiple_of(32 * reals);
        let shapes = if streamed.is_some() { tuning::STREAMED_SHAPES } else { tuning::SHAPES };
        let (shape, multiplying) = fastest(shapes.iter().filter(fills_cells).map(|&shape| {
            let (pipeline, schedule) = places.pipeline(shape);
            let cost = pipeline.cost(gpu, products, &epilogue);
            let step = if streamed.is_some() { cost.step.max(tuning::LEAST_STREAMED_STEP) } else { cost.step };
            let (step_latency, store) =
                (cost.step_latency.max(step), cost.store + (reals * reals) as f64 * tuning::GUARD_CYCLES);
            let unhidden = if streamed.is_some() { tuning::STREAMED_UNHIDDEN } else { cost.unhidden };
            let tile = cost.tile.map(|lines| lines / reals);
            (shape, schedule.time(&task, gpu, &TileCost { tile, step, step_latency, store, unhidden, ..cost }))
        }))?;
        // Each input is read twice, and its halves are written.
        let traffic = |&input: &Operand| {
            let read = Gather::new(&task, input).traffic(tuning::SIDE / reals, tuning::SIDE);
            task.problem.elements(input) as f64 * (2.0 * read + task.width(input) as f64)
        };
        let passes = 3.0 * STEP_TIME + gpu.memory_time(places.halved.iter().map(traffic).sum());
        Some((
            (Halves { streamed, shape }, trial.scratch),
            multiplying + passes + streamed.map_or(0.0, |_| tuning::STREAMED_TIME),
        ))
    });
    fastest(forms).map(|((choice, scratch), cost)| Offer::new(name, cost, scratch, choice))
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
        let places = Places::reserve(&task, streamed, to)?;
        to.note(format_args!("both inputs as two f16 halves, "));
        if let Some(input) = self.streamed {
            to.note(format_args!("{} read in place, ", input.name()));
        }
        to.note(format_args!("{rows}×{columns} tiles by TMA, wgmma, guarded"));
        to.launch(places.pass("halves/survey.cu"))?;
        to.launch(places.pass("halves/halve.cu"))?;
        to.launch(places.guarded(to.gpu, self.shape))?;
        to.launch(places.repair(to.gpu))
    }
}
