//! Rough costs of the steps that plans share, in cycles.

use anystride_core::{Activation, DType, Mode, Operand, Problem, Storage, Value, count};

use super::accumulator_bytes;
use super::nest::first;
use crate::kernels::SQUARE_BYTES;
use crate::machine::Target;
use crate::tuning::*;

/// Whether kernels can take an operand's elements as they are stored, or it is absent.
#[inline]
pub fn native(problem: &Problem, operand: Operand) -> bool {
    let formula = &problem.formula;
    let by_signs = formula.value == Value::Product && operand != Operand::Addend;
    problem.dtype(operand).is_none_or(|dtype| dtype == formula.accumulator())
        && (by_signs || !formula.is_conjugated(operand))
}

/// The real products that one vector of a product's terms takes.
#[inline]
pub fn parts(problem: &Problem) -> usize {
    1 + usize::from(problem.formula.accumulator().is_complex())
}

/// Whether kernels can take rows along `columns` straight from an operand, for blocks of up to `width` columns.
pub fn dense(nest: &Problem, operand: Operand, columns: &[Mode], width: usize) -> bool {
    nest.dtype(operand).is_none() || native(nest, operand) && adjacent(operand, columns, width)
}

/// The same for `b` and the kernels that stream it, which may be able to widen it as they read.
pub fn streams(nest: &Problem, target: &Target, columns: &[Mode], width: usize) -> bool {
    let readable = native(nest, Operand::B)
        || target.widens_halves && matches!(nest.dtype(Operand::B), Some(DType::F16 | DType::BF16));
    readable && adjacent(Operand::B, columns, width)
}

fn adjacent(operand: Operand, columns: &[Mode], width: usize) -> bool {
    let mut run = 1;
    let adjacent = columns.iter().take_while(|mode| {
        let continues = mode.stride(operand) == run as isize;
        run *= if continues { mode.extent } else { 1 };
        continues
    });
    adjacent.count() == columns.len() || run >= width
}

/// The steps of the first modes that one stride describes in an operand.
fn run(operand: Operand, modes: &[Mode]) -> usize {
    let continues =
        |pair: &&[Mode]| pair[0].stride(operand).checked_mul(pair[0].extent as isize) == Some(pair[1].stride(operand));
    first(modes).extent * modes.windows(2).take_while(continues).map(|pair| pair[1].extent).product::<usize>()
}

/// Copying one element of an operand to or from dense rows.
pub fn staging(nest: &Problem, operand: Operand, rows: &[Mode], columns: &[Mode]) -> f64 {
    let Some(dtype) = nest.dtype(operand) else { return 0.0 };
    let (row, column) = if columns.is_empty() { (&Mode::UNIT, first(rows)) } else { (first(rows), first(columns)) };
    let near = |mode: &Mode| mode.extent > 1 && mode.stride(operand).unsigned_abs() < LINE / dtype.bytes();
    if run(operand, rows) * run(operand, columns) < TABLES_BELOW.min(count(rows) * count(columns)) {
        SCATTERED_COST
    } else if matches!(column.stride(operand), 0 | 1) && column.extent >= DENSE_RUN {
        DENSE_COST
    } else if row.stride(operand) == 1 && row.extent.min(column.extent) >= SQUARE_BYTES / dtype.bytes() {
        TRANSPOSED_COST
    } else if near(row) || near(column) {
        SINGLE_COST
    } else {
        SCATTERED_COST
    }
}

/// The same, or nothing where kernels can take the rows as they are.
pub fn fetching(nest: &Problem, operand: Operand, rows: &[Mode], columns: &[Mode]) -> f64 {
    if dense(nest, operand, columns, USUAL_WIDTH) { 0.0 } else { staging(nest, operand, rows, columns) }
}

/// Taking one sum from a buffer, through the formula, to the output.
pub fn finishing(nest: &Problem) -> f64 {
    POINTWISE_COST + fetching(nest, Operand::Addend, &nest.m, &nest.n) + fetching(nest, Operand::Out, &nest.m, &nest.n)
}

/// Whether the tile kernel can apply the formula and write the output itself.
pub fn direct(nest: &Problem) -> bool {
    let fits = |operand| dense(nest, operand, &nest.n, usize::MAX);
    nest.formula.activation == Activation::None && fits(Operand::Out) && fits(Operand::Addend)
}

/// One matrix's work where the method halves a square product, from that of the whole. Bands overlap the diagonal.
pub fn halved(nest: &Problem, whole: f64, band: usize) -> f64 {
    if !nest.formula.is_square() {
        return whole;
    }
    let side = count(&nest.m) as f64;
    whole * (0.5 + band as f64 / side / 2.0).min(1.0) + side * (ROW_COST + side * TRANSPOSED_COST / 2.0)
}

/// The tile kernel's work on one matrix of a nest.
pub fn tiles(nest: &Problem, target: &Target) -> f64 {
    let [_, m, n, k] = nest.sizes();
    let m = m * parts(nest);
    let (strips, vectors) = (m.div_ceil(TILE_ROWS), n.div_ceil(target.vector / accumulator_bytes(nest)));
    let height = m as f64 / strips as f64;
    let strip = |vectors: usize| TILE_COST + k as f64 * (height * vectors as f64 / 2.0).max(LATENCY_COST);
    let (whole, rest) = (vectors / target.tile_vectors, vectors % target.tile_vectors);
    let edge = if (n * accumulator_bytes(nest)).is_multiple_of(target.vector) { 0.0 } else { height * EDGE_COST };
    strips as f64 * (whole as f64 * strip(target.tile_vectors) + if rest > 0 { strip(rest) } else { 0.0 } + edge)
}
