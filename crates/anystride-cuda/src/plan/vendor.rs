//! The vendor plan: plain products by cuBLASLt.

use anystride_core::{Activation, DType, MOST_TERMS, Mode, Operand, Precision, Storage, Value};

use super::Task;
use crate::gpu::Gpu;
use crate::program::{Gemm, Matrix, Program, Scale, Step};
use crate::tuning::{CYCLES_A_MICROSECOND, STEP_TIME, vendor as tuning};

/// Offers a program for a float product with one mode in each group, whose whole formula cuBLASLt can apply.
///
/// Activations stay with our kernels: cuBLASLt promises neither that ReLU keeps NaN nor an accurate GELU. So do
/// integers, for which it takes no alpha but 1, and half outputs with an addend, which it adds after narrowing.
pub fn plan(task: &Task, gpu: &Gpu, _room: usize) -> Option<Program> {
    let formula = task.problem.formula;
    let typed = formula.input().is_float() && [formula.input(), formula.accumulator()].contains(&formula.out());
    let addable = |addend| addend == formula.out() && addend == formula.accumulator();
    let plain = formula.activation == Activation::None && formula.addend().is_none_or(addable);
    if !gpu.vendor || formula.value != Value::Product || !typed || !plain {
        return None;
    }
    // Its matrices are column-major, so m is whichever mode is contiguous in the output.
    let gemm = gemm(task).or_else(|| gemm(&task.swapped()))?;
    let summary = format!(
        "cuBLASLt{}{}",
        if gemm.tf32 { " with TF32" } else { "" },
        if gemm.bias.is_some() { ", bias fused" } else { "" }
    );
    Some(Program { name: "vendor", summary, cost: cost(task, gpu, &gemm), scratch: 0, steps: vec![Step::Vendor(gemm)] })
}

fn gemm(task: &Task) -> Option<Gemm> {
    let (problem, formula) = (&task.problem, task.problem.formula);
    let (&[m], &[n], &[k], [] | [_]) = (&problem.m[..], &problem.n[..], &problem.k[..], &problem.batch[..]) else {
        return None;
    };
    let sizes = problem.sizes();
    if k.extent > MOST_TERMS || sizes.iter().any(|&size| i32::try_from(size).is_err()) {
        return None;
    }
    let upright = |operand| matrix(task, operand, m, n).filter(|matrix| !matrix.transposed);
    let out = upright(Operand::Out)?;
    let is_bias = task.beta == Scale::ONE && m.addend == 1 && problem.elements(Operand::Addend) == m.extent;
    let bias = task.address(Operand::Addend);
    let (addend, bias, beta) = match formula.addend() {
        None => (out, None, Scale::ZERO),
        Some(_) if is_bias && bias.alignment() >= 16 => (out, Some(bias), Scale::ZERO),
        Some(_) => (upright(Operand::Addend)?, None, task.beta),
    };
    Some(Gemm {
        sizes,
        input: formula.input(),
        output: formula.out(),
        tf32: formula.input() == DType::F32 && formula.precision == Precision::Tf32,
        a: matrix(task, Operand::A, m, k)?,
        b: matrix(task, Operand::B, k, n)?,
        addend,
        out,
        bias,
        alpha: task.alpha,
        beta,
    })
}

/// An operand as a matrix whose columns do not overlap. Some versions of cuBLASLt go wrong with a pitch of 2 GiB or
/// more, or with a batch stride of 0.
fn matrix(task: &Task, operand: Operand, rows: Mode, columns: Mode) -> Option<Matrix> {
    let transposed = rows.stride(operand) != 1;
    let (inner, outer) = if transposed { (columns, rows) } else { (rows, columns) };
    let leading = usize::try_from(outer.stride(operand)).ok().filter(|&leading| leading >= inner.extent)?;
    let batch_stride = match task.problem.batch.first() {
        Some(batch) => usize::try_from(batch.stride(operand)).ok().filter(|&stride| stride > 0)?,
        None => 0,
    };
    let sound = inner.stride(operand) == 1 && i32::try_from(leading * task.width(operand)).is_ok();
    sound.then_some(Matrix { address: task.address(operand), transposed, leading, batch_stride })
}

fn cost(task: &Task, gpu: &Gpu, gemm: &Gemm) -> f64 {
    let [batch, m, n, k] = gemm.sizes;
    let tiles = (batch * m.div_ceil(tuning::TILE) * n.div_ceil(tuning::TILE)) as f64;
    let work = tiles * (tuning::TILE * tuning::TILE * k) as f64;
    let tensor_time = gpu.tensor_time(gemm.input, work).filter(|_| gemm.input != DType::F32 || gemm.tf32);
    let mut computing = tensor_time.unwrap_or_else(|| gpu.plain_time(gemm.input, work)) / tuning::EFFICIENCY;

    let contiguous = [if gemm.a.transposed { k } else { m }, if gemm.b.transposed { n } else { k }, m];
    let aligned = |(matrix, dtype): (Matrix, DType)| {
        matrix.address.alignment() >= 16 && ((matrix.leading | matrix.batch_stride) * dtype.bytes()).is_multiple_of(16)
    };
    let matrices = [(gemm.a, gemm.input), (gemm.b, gemm.input), (gemm.addend, gemm.output), (gemm.out, gemm.output)];
    let whole = contiguous.iter().all(|extent| (extent * gemm.input.bytes()).is_multiple_of(16));
    if !(whole && matrices.into_iter().all(aligned)) {
        let narrow = gemm.input.bytes() == 2 || gemm.tf32;
        computing *= if narrow { tuning::MISALIGNED_SLOWDOWN } else { tuning::WIDE_MISALIGNED_SLOWDOWN };
    }
    if tensor_time.is_none() {
        computing += computing.min(tuning::PLAIN_RAMP_TIME);
    }
    let moving = gpu.memory_time(task.bytes()) / tuning::MEMORY_EFFICIENCY;
    let starting = tiles * tuning::TILE_CYCLES / (gpu.processors as f64 * CYCLES_A_MICROSECOND);
    let slowdown = if tiles < tuning::FEW_TILES { tuning::FEW_TILES_SLOWDOWN } else { 1.0 };
    STEP_TIME + tuning::CALL_TIME + slowdown * computing.max(moving).max(starting)
}
