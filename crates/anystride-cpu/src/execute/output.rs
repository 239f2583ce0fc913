//! The epilogue of every plan: from a block of values, through the formula, to the output.

use anystride_core::{Activation, Alpha, Mode, Operand, Value};

use super::buffer::Buffer;
use super::job::{Job, Region};
use super::side::Side;
use crate::kernels::{Ahead, Matrix, Pointwise, Signs, Stores};

pub struct Output<'a> {
    job: &'a Job<'a>,
    addend: Option<Side>,
    out: Side,
}

impl<'a> Output<'a> {
    /// The output and the addend as matrices over these modes.
    pub fn new(job: &'a Job<'a>, rows: &[Mode], columns: &[Mode]) -> Self {
        let side = |operand| Side::of(job, operand, rows, columns);
        Self { job, addend: job.nest.formula.addend().map(|_| side(Operand::Addend)), out: side(Operand::Out) }
    }

    /// A block of the addend and of the output, if the tile kernel can apply the whole formula to them.
    pub fn direct(&self, region: &Region) -> Option<[Matrix; 2]> {
        let addend = self.addend.as_ref().map_or(Some(Matrix::NONE), |addend| addend.dense(region))?;
        (self.job.nest.formula.activation == Activation::None).then_some([addend, self.out.dense(region)?])
    }

    /// A walk through a block of the output, in so many steps.
    pub fn ahead(&self, region: &Region, steps: usize) -> Ahead {
        self.out.ahead(region, steps)
    }

    /// Where one element of the output lies.
    pub fn element(&self, region: &Region) -> Matrix {
        self.out.view(region).expect("one element lies within one run")
    }

    /// Whether sums reach the output as they are, so that [`Self::finish`] leaves them.
    pub fn only_copies(&self) -> bool {
        let Job { nest, alpha, .. } = self.job;
        self.addend.is_none() && nest.formula.activation == Activation::None && Alpha::of(*alpha) == Alpha::One
    }

    /// Applies the formula to finished sums, which it may overwrite.
    ///
    /// # Safety
    ///
    /// As for [`Self::evaluate`].
    pub unsafe fn finish(&self, region: &Region, sums: Matrix, for_addend: &mut Buffer) {
        // SAFETY: by the contract.
        unsafe {
            if self.only_copies() {
                self.out.copy(region, sums, self.job.stores());
            } else {
                self.evaluate(region, (Value::Identity, Signs::PLAIN), [sums, Matrix::NONE], sums, for_addend);
            }
        }
    }

    /// Applies the formula to a value of `a` and `b`. It may overwrite `results`.
    ///
    /// # Safety
    ///
    /// The region is the calling task's (job invariant 2). The matrices have its shape, and suit [`Pointwise`].
    pub unsafe fn evaluate(
        &self,
        region: &Region,
        (value, signs): (Value, Signs),
        inputs: [Matrix; 2],
        results: Matrix,
        for_addend: &mut Buffer,
    ) {
        let Job { nest, alpha, beta, .. } = *self.job;
        let direct = self.out.streaming(region);
        let bare = Pointwise::new(value, [region.rows.len(), region.columns.len()], inputs, direct.unwrap_or(results));
        // SAFETY: by the contract. The output is exactly another matrix or apart from it (operand invariant 3).
        unsafe {
            let addend =
                self.addend.as_ref().map_or(Matrix::NONE, |side| side.fetch(Side::streaming, region, for_addend));
            let stores = if direct.is_some() { self.job.stores() } else { Stores::Cached };
            let work = Pointwise { activation: nest.formula.activation, addend, alpha, beta, signs, stores, ..bare };
            (self.job.arithmetic().pointwise)(&work.joined());
            if direct.is_none() {
                self.out.copy(region, results, self.job.stores());
            }
        }
    }
}
