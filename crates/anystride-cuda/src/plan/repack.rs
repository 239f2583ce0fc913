//! The repack plan: copy the operands whose layouts are in the way, and multiply with the fastest kernel.

use anystride_core::{Activation, Operand};

use super::packing::{copy, copying, finish, in_packing_order, is_packable, normal, pack, room_for_copies};
use super::tiled::{hopper, portable};
use super::{Task, map, vendor};
use crate::gpu::Gpu;
use crate::program::{Address, Program, Scale};
use crate::tuning::{STEP_TIME, vendor as tuning};

const PACKABLE: [Operand; 3] = [Operand::A, Operand::B, Operand::Out];

/// Offers the fastest program that copies at least one of a, b and the output.
pub fn plan(task: &Task, gpu: &Gpu, room: usize) -> Option<Program> {
    if !is_packable(&task.problem) {
        return None;
    }
    let room = room_for_copies(task, room);
    let offers = (1..1 << PACKABLE.len()).filter_map(|set: usize| {
        let packed: Vec<_> =
            PACKABLE.into_iter().enumerate().filter(|(i, _)| set >> i & 1 == 1).map(|(_, operand)| operand).collect();
        let packing = Packing::new(task, &packed, 0)?;
        let product = packing.multiply(gpu, room.checked_sub(packing.end)?)?;
        let time = |copy: &Task| STEP_TIME + gpu.memory_time(copy.bytes()) / tuning::REPACK_EFFICIENCY;
        let cost = product.cost + packing.before.iter().chain(&packing.after).map(time).sum::<f64>();
        Some((packed, product.scratch, cost))
    });
    let (packed, own_scratch, cost) = offers.min_by(|x, y| x.2.total_cmp(&y.2))?;

    // The product's own scratch comes first, and the copies after it.
    let packing = Packing::new(task, &packed, own_scratch.next_multiple_of(256))?;
    let product = packing.multiply(gpu, own_scratch)?;
    let mut steps = Vec::new();
    for copy in &packing.before {
        steps.extend(map::plan(copy, gpu, 0)?.steps);
    }
    steps.extend(product.steps);
    if let Some(copy) = &packing.after {
        steps.extend(map::plan(copy, gpu, 0)?.steps);
    }
    let names = packed.iter().map(|&operand| ["a", "b", "the addend", "the output"][operand as usize]);
    let summary = format!("copies {}; {}: {}", names.collect::<Vec<_>>().join(" and "), product.name, product.summary);
    Some(Program { name: "repack", summary, cost, scratch: packing.end, steps })
}

/// A task as copies into scratch, a product, and a copy back that applies what is left of the formula.
struct Packing {
    before: Vec<Task>,
    product: Task,
    after: Option<Task>,
    /// Where its scratch ends.
    end: usize,
}

impl Packing {
    fn new(task: &Task, packed: &[Operand], start: usize) -> Option<Self> {
        let original = in_packing_order(&task.problem, packed);
        let formula = original.formula;
        let mut product = Task { problem: original.clone(), ..task.clone() };
        let (mut before, mut after, mut end) = (Vec::new(), None, start);
        // A bare product narrows in its own last step, which halves the copy. Any other waits for the formula.
        let bare = formula.addend().is_none() && formula.activation == Activation::None;

        for &operand in packed {
            let dtype = match operand {
                Operand::Out if bare => formula.out(),
                Operand::Out => formula.accumulator(),
                _ => formula.input(),
            };
            let address = Address::SCRATCH.plus(end as isize);
            end += pack(&mut product.problem, operand, dtype).next_multiple_of(256);
            product.addresses[operand as usize] = address;

            if operand != Operand::Out {
                before.push(copy(
                    task,
                    dtype,
                    &copying(operand, &original, &product.problem),
                    task.address(operand),
                    address,
                )?);
                continue;
            }
            let modes = copying(operand, &product.problem, &original);
            after = Some(if bare {
                copy(task, dtype, &modes, address, task.address(operand))?
            } else {
                finish(task, &modes, address)?
            });
            product.problem.formula = formula.bare(dtype);
            product.alpha = if bare { task.alpha } else { Scale::ONE };
        }
        product.problem = normal(product.problem.formula, &product.problem.modes().copied().collect::<Vec<_>>())?;
        Some(Self { before, product, after, end })
    }

    fn multiply(&self, gpu: &Gpu, room: usize) -> Option<Program> {
        let offers = [vendor::plan, hopper::plan, portable::plan].map(|planner| planner(&self.product, gpu, room));
        offers.into_iter().flatten().min_by(|x, y| x.cost.total_cmp(&y.cost))
    }
}
