//! The fp8 products that cuBLASLt takes, with scales in its few layouts.

use anystride_core::{Activation, DType, Operand, SCALE_BLOCK, ScaleAxis};

use super::{INPUTS, InputScale};
use crate::gpu::{Gpu, VECTOR};
use crate::plan::Task;
use crate::plan::vendor::column_major;
use crate::program::{Gemm, ScaleMode, Scales};
use crate::tuning::{STEP_TIME, scaled as tuning, vendor};

/// The product in cuBLASLt's terms, which want both inputs along k.
pub fn gemm(task: &Task, gpu: &Gpu) -> Option<Gemm> {
    let (formula, [batch, m, n, k]) = (task.problem.formula, task.problem.sizes());
    let dtypes = [formula.input(), formula.dtype(Operand::B)?];
    let typed = dtypes.contains(&DType::F8E4M3) && dtypes.iter().all(|x| matches!(x, DType::F8E4M3 | DType::F8E5M2));
    let plain = formula.addend().is_none() && formula.activation == Activation::None;
    if !gpu.is_hopper() || !typed || !plain || batch > 1 || [m, n, k].iter().any(|size| !size.is_multiple_of(VECTOR)) {
        return None;
    }
    let [a, b] = [(INPUTS[0], m), (INPUTS[1], n)].map(|(input, lines)| mode(&InputScale::new(task, input)?, lines, k));
    let (mut modes, mut addresses) = ([a?, b?], task.extra);
    use ScaleMode::*;
    let paired = matches!(modes, [Tensor, Tensor] | [Line, Line] | [Run, Run | Block] | [Block, Run]);
    let swapped = task.problem.m[0].out != 1;
    modes.rotate_left(usize::from(swapped));
    addresses.rotate_left(usize::from(swapped));
    let gemm = column_major(&task.without_extra().oriented(swapped))?;
    let scales = Some(Scales { second: dtypes[usize::from(!swapped)], modes, addresses });
    (paired && gemm.a.transposed && !gemm.b.transposed).then_some(Gemm { scales, ..gemm })
}

fn mode(scale: &InputScale, lines: usize, k: usize) -> Option<ScaleMode> {
    let axis = |stride: usize, blocked| ScaleAxis { stride: stride as isize, blocked };
    let (shared, is_whole) = (ScaleAxis::default(), k.is_multiple_of(SCALE_BLOCK));
    let pitch = (k / SCALE_BLOCK).next_multiple_of(4);
    let mode = match [scale.own, scale.depth] {
        _ if scale.scaling == super::Scaling::None => return None,
        axes if axes == [shared; 2] => ScaleMode::Tensor,
        axes if axes == [axis(1, false), shared] => ScaleMode::Line,
        axes if axes == [axis(1, false), axis(lines, true)] && is_whole => ScaleMode::Run,
        // Its rows of blocks must not need padding, which the caller's memory may lack.
        axes if axes == [axis(pitch, true), axis(1, true)]
            && k == pitch * SCALE_BLOCK
            && lines.is_multiple_of(SCALE_BLOCK) =>
        {
            ScaleMode::Block
        }
        _ => return None,
    };
    (scale.address.alignment() >= VECTOR).then_some(mode)
}

/// The microseconds that it should take.
pub fn time(task: &Task, gpu: &Gpu, gemm: &Gemm) -> f64 {
    let rate = gpu.tensor_rate(DType::I8).unwrap_or(1.0) * gpu.processors as f64 * tuning::VENDOR_EFFICIENCY;
    let time =
        gpu.time(task.multiply_adds() / rate).max(gpu.memory_time(task.bytes()) / tuning::VENDOR_MEMORY_EFFICIENCY);
    let is_simple = gemm.scales.is_some_and(|scales| scales.modes[0] == ScaleMode::Tensor);
    STEP_TIME + vendor::CALL_TIME + time * if is_simple { 1.0 } else { tuning::VENDOR_SCALES_SLOWDOWN }
}
