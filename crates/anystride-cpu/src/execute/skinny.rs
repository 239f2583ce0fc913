//! The skinny plan: a few rows of `a` times a wide `b`, which streams from memory once, a few long rows at a time.

use anystride_core::{Operand, Result};

use super::buffer::{Buffer, Buffers};
use super::job::{Job, Task, blocks};
use super::output::Output;
use super::side::Side;
use super::sweep::Product;
use crate::kernels::Streams;
use crate::tuning::SKINNY_DEPTH;

pub fn run(job: &Job) -> Result<()> {
    let (nest, plan, size, signs) = (job.nest, job.plan, job.size(), job.signs);
    let (a, b) = (Side::of(job, Operand::A, &nest.m, &nest.k), Side::of(job, Operand::B, &nest.k, &nest.n));
    let (output, kernels) = (Output::new(job, &nest.m, &nest.n), job.machine.kernels);
    let staged = &job.arithmetic().streaming;
    let stored = nest.dtype(Operand::B).and_then(|dtype| kernels.streaming(dtype, job.accumulator));
    let (pair, block) = (2 * kernels.vector / size, Buffer::bytes(plan.rows, plan.columns, size));
    let (for_a, for_b) = (Buffer::bytes(plan.rows, plan.depth, size), Buffer::bytes(plan.depth, plan.columns, size));
    job.each_task(Buffers { a: for_a, b: for_b, addend: block, sums: block }, |Task { region, terms }, buffers| {
        let (rows, columns) = (region.rows.len(), &region.columns);
        let sums = buffers.sums.matrix(rows, columns.len(), size);
        // SAFETY: every block is of this task's region and terms (job invariant 2), and `sums` is this thread's (3).
        unsafe {
            sums.clear(rows);
            for terms in blocks(terms, plan.depth) {
                let a = a.fetch(Side::native, &region.with(&region.rows, &terms), &mut buffers.a);
                let pairs = if terms.len() == SKINNY_DEPTH { columns.len() / pair } else { 0 };
                let middle = columns.start + pairs * pair;
                if pairs > 0 {
                    let block = region.with(&terms, &(columns.start..middle));
                    let (streaming, b) =
                        stored.zip(b.adjacent(&block)).unwrap_or_else(|| (staged, b.stage(&block, &mut buffers.b)));
                    for strip in blocks(0..rows, rows.div_ceil(rows.div_ceil(streaming.streams.len()))) {
                        let [a, sums] = [a, sums].map(|matrix| matrix.from(strip.start, 0));
                        let asks_ahead = plan.ahead > 0 && strip.start == 0;
                        (streaming.streams[strip.len() - 1])(&Streams { pairs, a, b, sums, signs, asks_ahead });
                    }
                }
                if middle < columns.end {
                    let (block, sums) = (region.with(&terms, &(middle..columns.end)), sums.from(0, pairs * pair));
                    let b = b.fetch(Side::dense, &block, &mut buffers.b);
                    let bare = Product::new([rows, block.columns.len(), terms.len()], a, b, sums);
                    Product { earlier: sums, signs, ..bare }.run(kernels, job.accumulator);
                }
            }
            output.finish(&region, sums, &mut buffers.addend);
        }
    })
}
