//! The end of every plan: from a block of values, through the formula, to the output.

use anystride_core::{Activation, Mode, Number, Operand, Value};

use super::Job;
use super::side::{Region, Side};
use crate::kernels::{Arithmetic, Matrix, Pointwise};

pub struct Output<'a> {
    arithmetic: &'a Arithmetic,
    activation: Activation,
    alpha: Number,
    beta: Number,
    addend: Option<Side>,
    out: Side,
}

impl<'a> Output<'a> {
    /// The output and the addend as matrices over these modes.
    pub(super) fn new(job: &Job<'a>, rows: &[Mode], columns: &[Mode]) -> Self {
        let formula = &job.nest.formula;
        Self {
            arithmetic: job.kernels.arithmetic(formula.input()),
            activation: formula.activation,
            alpha: job.operands.alpha,
            beta: job.operands.beta,
            addend: formula.addend().map(|_| job.side(Operand::Addend, rows, columns)),
            out: job.side(Operand::Out, rows, columns),
        }
    }

    /// A block of the addend and of the output, if the tile kernel can apply the whole formula to them.
    pub fn direct(&self, region: &Region) -> Option<[Matrix; 2]> {
        if self.activation != Activation::None {
            return None;
        }
        let addend = self.addend.as_ref().map_or(Some(Matrix::NONE), |addend| addend.dense(region))?;
        Some([addend, self.out.dense(region)?])
    }

    /// Applies the formula to finished sums. It may overwrite them, and `spare`, which has the same shape.
    pub unsafe fn finish(&self, region: &Region, sums: Matrix, spare: *mut u8) {
        // SAFETY: the caller's guarantees are passed on.
        unsafe {
            if self.addend.is_none() && self.activation == Activation::None && self.alpha.as_f64() == 1.0 {
                self.out.copy(region, sums);
            } else {
                self.evaluate(region, Value::Identity, [sums, Matrix::NONE], sums, spare);
            }
        }
    }

    /// Applies the formula to a value of `a` and `b`, whose rows are dense. It may overwrite `results` and `spare`.
    pub unsafe fn evaluate(&self, region: &Region, value: Value, [a, b]: [Matrix; 2], results: Matrix, spare: *mut u8) {
        let Self { alpha, beta, activation, .. } = *self;
        // SAFETY: every matrix is a block that the caller vouches for, or a buffer of its shape.
        unsafe {
            let addend = self.addend.as_ref().map_or(Matrix::NONE, |addend| {
                addend
                    .streaming(region)
                    .unwrap_or_else(|| addend.stage(region, Matrix { at: spare, ..results }, &mut None))
            });
            let direct = self.out.streaming(region);
            let (rows, columns, out) = (region.rows.len(), region.columns.len(), direct.unwrap_or(results));
            (self.arithmetic.pointwise)(
                &Pointwise { value, activation, rows, columns, a, b, addend, out, alpha, beta }.joined(),
            );
            if direct.is_none() {
                self.out.copy(region, results);
            }
        }
    }
}
