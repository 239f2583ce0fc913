//! The vendor plan: plain products by cuBLASLt.

use anystride_core::{Activation, DType, Extra, MOST_TERMS, Mode, Operand, Precision, Storage, Value};

use super::{Choice, Composer, Offer, Task, scaled};
use crate::gpu::Gpu;
use crate::program::{Gemm, Matrix, Scalar, Step};
use crate::tuning::{STEP_TIME, vendor as tuning};

pub const NAME: &str = "vendor";

struct Vendor;

/// Applies to a float product with one mode in each role, whose whole formula cuBLASLt can apply.
///
/// Activations stay with our kernels: cuBLASLt promises neither that ReLU keeps NaN nor an accurate GELU. So do
/// integers, for which it takes no alpha but 1, and half outputs with an addend, which it adds after narrowing.
pub fn offer(task: &Task, gpu: &Gpu, _room: usize) -> Option<Offer> {
    if task.problem.extra.is_some() {
        let gemm = scaled::vendor::gemm(task, gpu).filter(|_| gpu.vendor)?;
        return Some(Offer::new(NAME, scaled::vendor::time(task, gpu, &gemm), 0, Vendor));
    }
    let formula = task.problem.formula;
    let input = formula.input();
    let typed = input.is_float()
        && formula.dtype(Operand::B) == Some(input)
        && [input, input.accumulator()].contains(&formula.out());
    let addable = |addend| addend == formula.out() && addend == formula.accumulator();
    let plain = formula.activation == Activation::None && formula.addend().is_none_or(addable);
    if !gpu.vendor || formula.value != Value::Product || !typed || !plain {
        return None;
    }
    let [batch, m, n, k] = task.problem.sizes();
    let tiles = batch * m.div_ceil(tuning::TILE) * n.div_ceil(tuning::TILE);
    let is_bulky = m.min(n) > tuning::TILE && 2 * tiles >= gpu.processors && k >= tuning::TRUSTED_TERMS;
    let trust = if input.bytes() == 2 && is_bulky { tuning::TRUST } else { 1.0 };
    gemm(task).map(|_| Offer::new(NAME, time(task, gpu) * trust, 0, Vendor))
}

impl Choice for Vendor {
    fn lower(&self, task: &Task, to: &mut Composer) -> Option<()> {
        let gemm = if task.problem.extra.is_some() { scaled::vendor::gemm(task, to.gpu) } else { gemm(task) }?;
        let (tf32, bias) = (if gemm.tf32 { " with TF32" } else { "" }, gemm.bias.map_or("", |_| ", bias fused"));
        to.note(format_args!("cuBLASLt{tf32}{bias}"));
        to.steps.push(Step::Vendor(gemm));
        Some(())
    }
}

/// Its matrices are column-major, so m is whichever mode is contiguous in the output.
fn gemm(task: &Task) -> Option<Gemm> {
    column_major(task).or_else(|| column_major(&task.oriented(true)))
}

pub fn column_major(task: &Task) -> Option<Gemm> {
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
    let is_bias =
        task.is_uniform() && task.beta == Scalar::ONE && m.addend == 1 && problem.elements(Operand::Addend) == m.extent;
    let bias = task.address(Operand::Addend);
    let (addend, bias, beta) = match formula.addend() {
        None => (out, None, Scalar::ZERO),
        Some(_) if is_bias && bias.alignment() >= 16 => (out, Some(bias), Scalar::ZERO),
        Some(_) => (upright(Operand::Addend)?, None, task.beta),
    };
    Some(Gemm {
        sizes,
        input: formula.input(),
        output: formula.out(),
        tf32: task.allows_tf32(),
        a: matrix(task, Operand::A, m, k)?,
        b: matrix(task, Operand::B, k, n)?,
        addend,
        out,
        bias,
        alpha: task.alpha,
        beta,
        scales: None,
    })
}

/// An operand as a matrix whose columns do not overlap. Some versions of cuBLASLt go wrong with a pitch of 2 GiB or
/// more, or with a batch stride of 0. It conjugates only what it transposes.
fn matrix(task: &Task, operand: Operand, rows: Mode, columns: Mode) -> Option<Matrix> {
    let transposed = rows.stride(operand) != 1;
    let (inner, outer) = if transposed { (columns, rows) } else { (rows, columns) };
    let leading = usize::try_from(outer.stride(operand)).ok().filter(|&leading| leading >= inner.extent)?;
    let batch_stride = match task.problem.batch.first() {
        Some(batch) => usize::try_from(batch.stride(operand)).ok().filter(|&stride| stride > 0)?,
        None => 0,
    };
    let sound = inner.stride(operand) == 1 && i32::try_from(leading * task.width(operand)).is_ok();
    let conjugated = task.problem.formula.is_conjugated(operand);
    let readable = (transposed || !conjugated) && !task.straddles(operand);
    (sound && readable).then_some(Matrix {
        address: task.address(operand),
        transposed,
        conjugated,
        leading,
        batch_stride,
    })
}

/// The microseconds that cuBLAS should take for a product, also for one that this plan does not take.
pub fn time(task: &Task, gpu: &Gpu) -> f64 {
    if let Some(&Extra::Pointers(count)) = task.problem.extra.as_deref() {
        // The members are taken to be as aligned as the arrays of their pointers.
        let mut strided = task.without_extra();
        strided.problem.batch.push(Mode::new(count, [16; 4]));
        return time(&strided, gpu);
    }
    let ([batch, m, n, k], input) = (task.problem.sizes(), task.problem.formula.input());
    let tiles = (batch * m.div_ceil(tuning::TILE) * n.div_ceil(tuning::TILE)) as f64;
    let tiles = if task.problem.formula.triangle.is_some() { tiles / 2.0 } else { tiles };
    if m.min(n).min(k) == 1 {
        return STEP_TIME + tuning::CALL_TIME + gpu.memory_time(task.traffic(&Operand::ALL));
    }
    if input.is_complex() {
        return complex_time(task, gpu);
    }
    let in_turn = |cycles: f64| gpu.time(tiles * cycles / gpu.processors as f64);
    let tensor_rate = task.tensor_rate(gpu);
    let rate = tensor_rate.unwrap_or_else(|| gpu.plain_rate(input)) * tuning::EFFICIENCY;
    let terms = if tensor_rate.is_none() { k.next_multiple_of(tuning::PLAIN_DEPTH) } else { k };
    let mut computing = in_turn((tuning::TILE * tuning::TILE) as f64 * terms as f64 / rate);
    if gemm(task).is_some_and(|gemm| !is_aligned(&gemm)) {
        let narrow = input.bytes() == 2 || task.allows_tf32();
        computing *= if narrow { tuning::MISALIGNED_SLOWDOWN } else { tuning::WIDE_MISALIGNED_SLOWDOWN };
    }
    if tensor_rate.is_none() {
        let starting = (k as f64 * tuning::PLAIN_TIME_A_TERM).min(tuning::PLAIN_START_TIME);
        computing += (computing + starting).min(tuning::PLAIN_RAMP_TIME);
    }
    let storing = if tensor_rate.is_none() { tuning::PLAIN_STORES } else { tuning::TENSOR_STORES };
    computing += storing * gpu.memory_time(task.traffic(&[Operand::Out]));
    let moving = gpu.memory_time(task.bytes()) / tuning::MEMORY_EFFICIENCY;
    let slowdown = if tiles < tuning::FEW_TILES { tuning::FEW_TILES_SLOWDOWN } else { 1.0 };
    let working = computing.max(moving).max(in_turn(tuning::TILE_CYCLES)) + tuning::UNHIDDEN * computing.min(moving);
    let lasting = (k as f64 * tuning::TIME_A_TERM).min(tuning::SPLIT_TIME);
    STEP_TIME + tuning::CALL_TIME + lasting + slowdown * working
}

/// Its complex kernels have smaller tiles, and do not depend on alignment.
fn complex_time(task: &Task, gpu: &Gpu) -> f64 {
    let ([batch, m, n, k], formula) = (task.problem.sizes(), task.problem.formula);
    let is_plain = formula.input() == DType::Complex64 && formula.precision != Precision::Tf32;
    let tensor_rate = gpu.tensor_rate(formula.input().real()).filter(|_| !is_plain);
    let costs = if is_plain { tuning::PLAIN_COMPLEX } else { tuning::TENSOR_COMPLEX };
    let rate = tensor_rate.unwrap_or_else(|| gpu.plain_rate(formula.input())) * tuning::EFFICIENCY;

    let matrices = batch as f64 * if formula.triangle.is_some() { 0.5 } else { 1.0 };
    let in_turn = |cycles: f64| gpu.time(matrices * cycles / gpu.processors as f64);
    let [rows, columns] = [m, n].map(|extent| extent.next_multiple_of(costs.granule) as f64);
    let multiplying = in_turn(4.0 * rows * columns * k as f64 / rate);
    let slowdown = if multiplying > tuning::LONG_TIME { costs.long_slowdown } else { 1.0 };
    let tiles = m.div_ceil(tuning::TILE) as f64 * n.div_ceil(tuning::TILE / 2) as f64;
    let computing = slowdown * multiplying + multiplying.min(costs.ramp_time) + in_turn(tiles * costs.tile_cycles);
    let moving = gpu.memory_time(task.bytes()) / costs.memory_efficiency;
    STEP_TIME + tuning::CALL_TIME + costs.start_time + computing.max(moving)
}

/// Whether every pointer, pitch and contiguous extent is a multiple of 16 bytes.
fn is_aligned(gemm: &Gemm) -> bool {
    let [_, m, n, k] = gemm.sizes;
    let contiguous = [if gemm.a.transposed { k } else { m }, if gemm.b.transposed { n } else { k }, m];
    let aligned = |(matrix, dtype): (Matrix, DType)| {
        matrix.address.alignment() >= 16 && ((matrix.leading | matrix.batch_stride) * dtype.bytes()).is_multiple_of(16)
    };
    let matrices = [(gemm.a, gemm.input), (gemm.b, gemm.input), (gemm.addend, gemm.output), (gemm.out, gemm.output)];
    contiguous.iter().all(|extent| (extent * gemm.input.bytes()).is_multiple_of(16))
        && matrices.into_iter().all(aligned)
}
