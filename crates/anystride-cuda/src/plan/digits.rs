//! The digits plan: a large i32 product as products of bytes on the tensor cores.
//!
//! Modulo 2³², a·b is the sum of aᵢ·bⱼ·256ⁱ⁺ʲ over the pairs of unsigned bytes with i + j < 4. The inputs are copied
//! into a plane for each byte. The pairs of one weight are then one contraction, with a further k mode, and Horner's
//! rule joins the four weights in scratch. Every step wraps, so the result is exact.

use anystride_core::{DType, Formula, Mode, Operand, Value};

use super::packing::{copy, copying, finish, in_packing_order, is_packable, normal, pack, room_for_copies};
use super::tiled::{hopper, portable};
use super::{Choice, Composer, Offer, Task, map};
use crate::gpu::Gpu;
use crate::program::Scalar;

pub const NAME: &str = "digits";

const DIGITS: usize = 4;

/// The offer for each of the [`steps`].
struct Digits(Vec<Offer>);

/// Applies to an i32 contraction.
pub fn offer(task: &Task, gpu: &Gpu, room: usize) -> Option<Offer> {
    if task.problem.formula.input() != DType::I32 || !is_packable(&task.problem) {
        return None;
    }
    let mut trial = Composer::new(gpu);
    let steps = steps(task, &mut trial).filter(|_| trial.scratch <= room_for_copies(task, room))?;
    let first = |step| [map::offer, hopper::offer, portable::offer].iter().find_map(|planner| planner(step, gpu, 0));
    let offers: Vec<_> = steps.iter().map(first).collect::<Option<_>>()?;
    Some(Offer::new(NAME, offers.iter().map(|offer| offer.cost).sum(), trial.scratch, Digits(offers)))
}

impl Choice for Digits {
    fn lower(&self, task: &Task, to: &mut Composer) -> Option<()> {
        to.note(format_args!("copies a and b as planes of bytes; four times "));
        let last_product = self.0.len() - 2;
        self.0.iter().zip(steps(task, to)?).enumerate().try_for_each(|(index, (offer, step))| {
            if index == last_product { to.include(offer, &step) } else { to.include_quietly(offer, &step) }
        })
    }
}

/// The two copies into planes, the product of each weight, and the copy back that applies the formula.
fn steps(task: &Task, from: &mut Composer) -> Option<Vec<Task>> {
    let operands = [(Operand::A, DType::U8), (Operand::B, DType::U8), (Operand::Out, DType::I32)];
    let original = in_packing_order(&task.problem, &operands.map(|(operand, _)| operand));
    let mut packed = original.clone();
    let sizes = operands.map(|(operand, dtype)| pack(&mut packed, operand, dtype).next_multiple_of(256));
    let [a, b, sums] = [from.reserve(DIGITS * sizes[0])?, from.reserve(DIGITS * sizes[1])?, from.reserve(sizes[2])?];
    let [plane_a, plane_b, _] = sizes.map(usize::cast_signed);

    // The planes of b go from the highest byte down, so that both inputs step forwards through the pairs of a weight.
    let mut steps = Vec::new();
    for (input, planes, plane, first, step) in [(Operand::A, a, plane_a, 0, 1), (Operand::B, b, plane_b, 3, -1)] {
        let mut modes = copying(input, &original, &packed);
        modes.iter_mut().for_each(|mode| mode.a *= DIGITS as isize);
        modes.push(Mode::new(DIGITS, [step, 0, 0, plane]));
        steps.push(copy(task, DType::U8, &modes, task.address(input).plus(first), planes)?);
    }
    for weight in (0..DIGITS).rev() {
        let higher = DIGITS - 1 - weight;
        let formula = Formula::plain(Value::Product, DType::U8, DType::I32)
            .with(Operand::Addend, (higher > 0).then_some(DType::I32));
        let mut modes: Vec<_> = packed.modes().map(|mode| Mode { addend: mode.out, ..*mode }).collect();
        modes.push(Mode::new(weight + 1, [plane_a, plane_b]));
        let (problem, addresses) = (normal(formula, &modes)?, Operand::ALL.map(|_| sums));
        let product = Task { problem, addresses, alpha: Scalar::ONE, beta: Scalar::Whole(256), needed: None, ..*task };
        steps.push(product.at(Operand::A, a).at(Operand::B, b.plus(higher as isize * plane_b)));
    }
    steps.push(finish(task, &copying(Operand::Out, &packed, &original), sums)?);
    Some(steps)
}
