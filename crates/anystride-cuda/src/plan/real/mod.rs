//! The plans that make a complex or mixed product one of a single real dtype, which any other plan then runs.

mod tasks;
#[cfg(test)]
mod tests;

use anystride_core::Operand;

use super::packing::room_for_copies;
use super::{Choice, Composer, Offer, Task};
use crate::gpu::Gpu;
use crate::tuning::STEP_TIME;
pub use tasks::{Form, RealTasks};

/// Declares a plan that offers the fastest of these forms.
macro_rules! plan {
    ($module:ident, $name:literal, $forms:expr) => {
        pub mod $module {
            use super::*;

            pub const NAME: &str = $name;

            pub fn offer(task: &Task, gpu: &Gpu, room: usize) -> Option<Offer> {
                cheapest(NAME, &$forms, task, gpu, room, |product, room| best_product(product, gpu, room))
            }
        }
    };
}

plan!(blocks, "blocks", [Form::Blocks(Operand::A), Form::Blocks(Operand::B)]);
plan!(parts, "parts", [Form::Parts]);
plan!(widened, "widened", [Form::Widened]);

struct Real {
    form: Form,
    product: Offer,
}

/// A plan for real products, on one that it does not take as it is.
pub fn through(plan: &'static str, task: &Task, gpu: &Gpu, room: usize) -> Option<Offer> {
    let forms = [Form::Blocks(Operand::A), Form::Blocks(Operand::B), Form::Parts, Form::Widened];
    cheapest(plan, &forms, task, gpu, room, |product, room| super::preferred(plan, product, gpu, room))
}

/// `small` takes complex and mixed operands as they are, and is the slowest planner to ask.
fn best_product(product: &Task, gpu: &Gpu, room: usize) -> Option<Offer> {
    super::choose_among(product, gpu, room, None, |plan| plan != super::small::NAME)
}

fn cheapest(
    name: &'static str,
    forms: &[Form],
    task: &Task,
    gpu: &Gpu,
    room: usize,
    planner: impl Fn(&Task, usize) -> Option<Offer>,
) -> Option<Offer> {
    let weigh = |&form: &Form| {
        let mut trial = Composer::new(gpu);
        let RealTasks { before, product, after } = RealTasks::new(task, form, &mut trial)?;
        let passes: f64 = before.iter().chain(&after).map(|pass| pass.time(gpu)).sum();
        Some((form, product, trial.taken(), passes))
    };
    let mut candidates: Vec<_> = forms.iter().filter_map(weigh).collect();
    candidates.sort_by(|(.., one), (.., other)| one.total_cmp(other));
    candidates.into_iter().fold(None, |best: Option<Offer>, (form, product, copies, passes)| {
        let to_beat = best.as_ref().map_or(f64::INFINITY, |best| best.cost);
        let hopeful = passes + STEP_TIME + gpu.memory_time(product.bytes()) < to_beat;
        let room = room_for_copies(task, room).checked_sub(copies).filter(|_| hopeful);
        let product = room.and_then(|room| planner(&product, room)).filter(|product| passes + product.cost < to_beat);
        let offer =
            |product: Offer| Offer::new(name, passes + product.cost, copies + product.scratch, Real { form, product });
        product.map(offer).or(best)
    })
}

impl Choice for Real {
    fn lower(&self, task: &Task, to: &mut Composer) -> Option<()> {
        let RealTasks { before, product, after } = RealTasks::new(task, self.form, to)?;
        match self.form {
            Form::Blocks(input) => to.note(format_args!("copies {} as real 2×2 blocks", input.name())),
            Form::Parts => to.note(format_args!("reads real and imaginary parts in place")),
            Form::Widened => to.note(format_args!("copies the halves as f32")),
        }
        to.note(format_args!("{}; ", if after.is_some() { ", and finishes in a pass" } else { "" }));
        before.iter().try_for_each(|pass| pass.include(to))?;
        to.include(&self.product, &product)?;
        after.iter().try_for_each(|pass| pass.include(to))
    }
}
