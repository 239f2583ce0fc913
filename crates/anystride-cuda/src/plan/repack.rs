//! The repack plan: copy the operands whose layouts are in the way, and multiply with the fastest kernel.

use anystride_core::{Activation, Operand};

use super::packing::{copy, copying, finish, in_packing_order, is_packable, normal, pack, room_for_copies};
use super::tiled::{hopper, portable};
use super::{Choice, Composer, Offer, Task, fastest, halves, map, thirds, vendor};
use crate::gpu::Gpu;
use crate::program::Scalar;
use crate::tuning::{STEP_TIME, vendor as tuning};
use Operand::{A, B, Out};

pub const NAME: &str = "repack";

/// The sets of operands that may be copied.
const SETS: [&[Operand]; 7] = [&[A], &[B], &[A, B], &[Out], &[A, Out], &[B, Out], &[A, B, Out]];

struct Repack {
    packed: &'static [Operand],
    product: Offer,
}

/// Offers the fastest way that copies at least one of a, b and the output.
pub fn offer(task: &Task, gpu: &Gpu, room: usize) -> Option<Offer> {
    let room = is_packable(&task.problem).then(|| room_for_copies(task, room))?;
    let ((choice, scratch), cost) = fastest(SETS.into_iter().filter_map(|packed| {
        let mut trial = Composer::new(gpu);
        let Packing { before, product, after } = Packing::new(task, packed, &mut trial)?;
        let copies = trial.taken();
        let room = room.checked_sub(copies)?;
        let offers = [vendor::offer, hopper::offer, portable::offer, thirds::hopper::offer, halves::offer]
            .map(|planner| planner(&product, gpu, room));
        let product = offers.into_iter().flatten().min_by(|one, other| one.cost.total_cmp(&other.cost))?;
        let time = |copy: &Task| STEP_TIME + gpu.memory_time(copy.bytes()) / tuning::REPACK_EFFICIENCY;
        let (scratch, cost) =
            (copies + product.scratch, product.cost + before.iter().chain(&after).map(time).sum::<f64>());
        Some(((Repack { packed, product }, scratch), cost))
    }))?;
    Some(Offer::new(NAME, cost, scratch, choice))
}

impl Choice for Repack {
    fn lower(&self, task: &Task, to: &mut Composer) -> Option<()> {
        let Packing { before, product, after } = Packing::new(task, self.packed, to)?;
        let names: Vec<_> = self.packed.iter().map(|&x| if x == Out { "the output" } else { x.name() }).collect();
        to.note(format_args!("copies {}; ", names.join(" and ")));
        before.iter().try_for_each(|copy| map::include(copy, to))?;
        to.include(&self.product, &product)?;
        after.iter().try_for_each(|copy| map::include(copy, to))
    }
}

/// A task as copies into scratch, a product, and a copy back that applies what is left of the formula.
struct Packing {
    before: Vec<Task>,
    product: Task,
    after: Option<Task>,
}

impl Packing {
    fn new(task: &Task, packed: &[Operand], from: &mut Composer) -> Option<Self> {
        let original = in_packing_order(&task.problem, packed);
        let formula = original.formula;
        let (mut before, mut product, mut after) = (Vec::new(), Task { problem: original.clone(), ..*task }, None);
        // A bare product narrows in its own last step, which halves the copy. Any other waits for the formula.
        let bare = formula.addend().is_none() && formula.activation == Activation::None;

        for &operand in packed {
            let dtype = if operand == Out && !bare { formula.accumulator() } else { formula.dtype(operand)? };
            let (own, copied) = (task.address(operand), from.reserve(pack(&mut product.problem, operand, dtype))?);
            product = product.at(operand, copied);
            if operand != Out {
                before.push(copy(task, dtype, &copying(operand, &original, &product.problem), own, copied)?);
                continue;
            }
            let modes = copying(operand, &product.problem, &original);
            after = Some(if bare { copy(task, dtype, &modes, copied, own) } else { finish(task, &modes, copied) }?);
            product.problem.formula = formula.bare(dtype);
            product.alpha = if bare { task.alpha } else { Scalar::ONE };
        }
        product.problem = normal(product.problem.formula, &product.problem.modes().copied().collect::<Vec<_>>())?;
        Some(Self { before, product, after })
    }
}
