//! The small plan: whole matrices, a run of them to each kernel call.

use anystride_core::{Mode, Modes, Operand, Result};

use super::output::Output;
use super::side::Region;
use super::sweep::Product;
use super::{Job, buffer, buffer_bytes, offsets, single};
use crate::kernels::Matrix;
use crate::plan::first;

pub(super) unsafe fn run(job: &Job, staged: bool) -> Result<()> {
    let (nest, size, [batch, m, n, k]) = (job.nest, job.size(), job.sizes);
    // A task is a piece of the first batch mode. As a region, it has a row for each matrix.
    let (along, most) = (*first(&nest.batch), job.plan.rows);
    let pieces = along.extent.div_ceil(most);
    let tasks = batch / along.extent * pieces;
    let region = |task: usize| {
        let start = task % pieces * most;
        let base = offsets(&nest.batch, task / pieces * along.extent + start);
        Region { base, rows: 0..most.min(along.extent - start), columns: 0..m * n }
    };
    if !staged {
        return job.spread(tasks, [], |tasks, []| {
            for Region { base, rows, .. } in tasks.map(region) {
                let mut product = single::product(nest, false, &job.operands);
                for (matrix, offset) in
                    [&mut product.a, &mut product.b, &mut product.addend, &mut product.out].into_iter().zip(base)
                {
                    matrix.at = matrix.at.wrapping_offset(offset * size as isize);
                }
                let steps = along.strides().map(|stride| stride * size as isize);
                // SAFETY: these matrices are this task's.
                unsafe { Product { items: rows.len(), steps, ..product }.run(job.kernels, nest.formula.input()) }
            }
        });
    }

    let row_major = |rows: &[Mode], columns: &[Mode]| columns.iter().chain(rows).copied().collect::<Modes>();
    let a = job.side(Operand::A, &[along], &row_major(&nest.m, &nest.k));
    let b = job.side(Operand::B, &[along], &row_major(&nest.k, &nest.n));
    let output = Output::new(job, &[along], &row_major(&nest.m, &nest.n));
    let buffers = [m * k, k * n, m * n, m * n].map(|elements| buffer_bytes(most, elements, size));
    job.spread(tasks, buffers, |tasks, [for_a, for_b, sums, spare]| {
        for region in tasks.map(region) {
            // SAFETY: these matrices are this task's, and each buffer holds a task's worth.
            unsafe {
                let [a, b] = [(&a, for_a, m * k), (&b, for_b, k * n)].map(|(side, at, elements)| {
                    let region = region.with(&region.rows, &(0..elements));
                    side.dense(&region).unwrap_or_else(|| side.stage(&region, buffer(at, elements, size), &mut None))
                });
                let sums = buffer(sums, m * n, size);
                let [first_a, first_b, first_sums] =
                    [(a, k), (b, n), (sums, n)].map(|(items, pitch)| Matrix::dense(items.at, pitch, size));
                let product = Product::new([m, n, k], first_a, first_b, first_sums);
                Product { items: region.rows.len(), steps: [a.row, b.row, 0, sums.row], ..product }
                    .run(job.kernels, nest.formula.input());
                output.finish(&region, sums, spare);
            }
        }
    })
}
