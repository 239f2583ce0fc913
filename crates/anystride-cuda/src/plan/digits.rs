//! The digits plan: a large i32 product as products of bytes on the tensor cores.
//!
//! Modulo 2³², a·b is the sum of aᵢ·bⱼ·256ⁱ⁺ʲ over the pairs of unsigned bytes with i + j < 4. The inputs are copied
//! into a plane for each byte. The pairs of one weight are then one contraction, with a further k mode, and Horner's
//! rule joins the four weights in scratch. Every step wraps, so the result is exact.

use anystride_core::{DType, Formula, Mode, Operand, Value};

use super::packing::{copy, copying, finish, in_packing_order, is_packable, normal, pack, room_for_copies};
use super::tiled::{hopper, portable};
use super::{Task, map};
use crate::gpu::Gpu;
use crate::program::{Address, Program, Scale};

const DIGITS: usize = 4;

/// Offers a program for an i32 contraction.
pub fn plan(task: &Task, gpu: &Gpu, room: usize) -> Option<Program> {
    if task.problem.formula.input() != DType::I32 || !is_packable(&task.problem) {
        return None;
    }
    let operands = [(Operand::A, DType::U8), (Operand::B, DType::U8), (Operand::Out, DType::I32)];
    let original = in_packing_order(&task.problem, &operands.map(|(operand, _)| operand));
    let mut packed = original.clone();
    let [plane_a, plane_b, sums_bytes] =
        operands.map(|(operand, dtype)| pack(&mut packed, operand, dtype).next_multiple_of(256) as isize);
    let a = Address::SCRATCH;
    let b = a.plus(DIGITS as isize * plane_a);
    let sums = b.plus(DIGITS as isize * plane_b);
    let scratch = (sums.offset + sums_bytes) as usize;
    if scratch > room_for_copies(task, room) {
        return None;
    }

    // The planes of b go from the highest byte down, so that both inputs step forwards through the pairs of a weight.
    let mut parts = Vec::new();
    for (input, planes, plane, first, step) in [(Operand::A, a, plane_a, 0, 1), (Operand::B, b, plane_b, 3, -1)] {
        let mut modes = copying(input, &original, &packed);
        modes.iter_mut().for_each(|mode| mode.a *= DIGITS as isize);
        modes.push(Mode::new(DIGITS, [step, 0, 0, plane]));
        parts.push(map::plan(&copy(task, DType::U8, &modes, task.address(input).plus(first), planes)?, gpu, 0)?);
    }
    for weight in (0..DIGITS).rev() {
        let higher = DIGITS - 1 - weight;
        let formula = Formula::plain(Value::Product, DType::U8, DType::I32)
            .with(Operand::Addend, (higher > 0).then_some(DType::I32));
        let mut modes: Vec<_> = packed.modes().map(|mode| Mode { addend: mode.out, ..*mode }).collect();
        modes.push(Mode::new(weight + 1, [plane_a, plane_b, 0, 0]));
        let addresses = [a, b.plus(higher as isize * plane_b), sums, sums];
        let product = Task { problem: normal(formula, &modes)?, addresses, alpha: Scale::ONE, beta: Scale::Whole(256) };
        parts.push(hopper::plan(&product, gpu, 0).or_else(|| portable::plan(&product, gpu, 0))?);
    }
    let product = &parts.last()?;
    let summary = format!("copies a and b as planes of bytes; four times {}: {}", product.name, product.summary);
    parts.push(map::plan(&finish(task, &copying(Operand::Out, &packed, &original), sums)?, gpu, 0)?);

    let cost = parts.iter().map(|part| part.cost).sum();
    let steps = parts.into_iter().flat_map(|part| part.steps).collect();
    Some(Program { name: "digits", summary, cost, scratch, steps })
}
