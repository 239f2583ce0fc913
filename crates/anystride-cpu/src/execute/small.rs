//! The small plan: whole matrices, a run of them to each kernel call.

use anystride_core::{Mode, Modes, Operand, Result};

use super::buffer::{Buffer, Buffers};
use super::job::{Job, Region, offsets};
use super::output::Output;
use super::side::Side;
use super::sweep::Product;
use crate::kernels::Matrix;
use crate::plan::first;

pub fn run(job: &Job, staged: bool) -> Result<()> {
    let (nest, size, [batch, m, n, k]) = (job.nest, job.size(), job.sizes);
    let (kernels, dtype) = (job.machine.kernels, job.accumulator);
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
        return job.spread(tasks, Buffers::default(), |tasks, _| {
            for Region { base, rows, .. } in tasks.map(region) {
                let product = Product::first_of(nest, &job.operands_at(base));
                let steps = along.strides().map(|stride| stride * size as isize);
                // SAFETY: these matrices are this task's (job invariant 2), and the plan found their rows dense (1).
                unsafe { Product { items: rows.len(), steps, signs: job.signs, ..product }.run(kernels, dtype) }
            }
        });
    }

    let row_major = |rows: &[Mode], columns: &[Mode]| columns.iter().chain(rows).copied().collect::<Modes>();
    let a = Side::of(job, Operand::A, &[along], &row_major(&nest.m, &nest.k));
    let b = Side::of(job, Operand::B, &[along], &row_major(&nest.k, &nest.n));
    let output = Output::new(job, &[along], &row_major(&nest.m, &nest.n));
    let [for_a, for_b, block] = [m * k, k * n, m * n].map(|elements| Buffer::bytes(most, elements, size));
    job.spread(tasks, Buffers { a: for_a, b: for_b, addend: block, sums: block }, |tasks, mut buffers| {
        for region in tasks.map(region) {
            let (items, sums) = (region.rows.len(), buffers.sums.matrix(region.rows.len(), m * n, size));
            // SAFETY: these matrices are this task's (job invariant 2), and `sums` is this thread's (3).
            unsafe {
                let a = a.fetch(Side::dense, &region.with(&region.rows, &(0..m * k)), &mut buffers.a);
                let b = b.fetch(Side::dense, &region.with(&region.rows, &(0..k * n)), &mut buffers.b);
                let first = |items: Matrix, columns| Matrix::dense(items.at, columns, size);
                let product = Product::new([m, n, k], first(a, k), first(b, n), first(sums, n));
                Product { items, steps: [a.row, b.row, 0, sums.row], signs: job.signs, ..product }.run(kernels, dtype);
                output.finish(&region, sums, &mut buffers.addend);
            }
        }
    })
}
