//! The skinny plan: a few rows of `a` times a wide `b`, which streams from memory once, a few long rows at a time.

use anystride_core::{Operand, Result};

use super::output::Output;
use super::sweep::Product;
use super::{Job, Task, blocks, buffer, buffer_bytes};
use crate::kernels::Streams;
use crate::tuning::{SKINNY_DEPTH, TILE_ROWS};

pub(super) unsafe fn run(job: &Job) -> Result<()> {
    let (nest, plan, size, dtype) = (job.nest, job.plan, job.size(), job.nest.formula.input());
    let (a, b) = (job.side(Operand::A, &nest.m, &nest.k), job.side(Operand::B, &nest.k, &nest.n));
    let output = Output::new(job, &nest.m, &nest.n);
    let (staged, stored) = (&job.kernels.arithmetic(dtype).streaming, job.kernels.streaming(dtype));
    let pair = 2 * job.kernels.vector / size;
    let block = buffer_bytes(plan.rows, plan.columns, size);
    let buffers =
        [buffer_bytes(plan.rows, plan.depth, size), buffer_bytes(plan.depth, plan.columns, size), block, block];
    job.spread(job.tasks(), buffers, |tasks, [for_a, for_b, sums, spare]| {
        for Task { region, terms } in tasks.map(|task| job.task(task, false)) {
            let (rows, sums) = (region.rows.len(), buffer(sums, region.columns.len(), size));
            // SAFETY: the region is this task's, and the buffers hold its sums and a block of each input.
            unsafe {
                sums.at.write_bytes(0, rows * sums.row as usize);
                for terms in blocks(terms, plan.depth) {
                    let strip = region.with(&region.rows, &terms);
                    let a = a
                        .native(&strip)
                        .unwrap_or_else(|| a.stage(&strip, buffer(for_a, terms.len(), size), &mut None));
                    let pairs = if terms.len() == SKINNY_DEPTH { region.columns.len() / pair } else { 0 };
                    let middle = region.columns.start + pairs * pair;
                    if pairs > 0 {
                        let block = region.with(&terms, &(region.columns.start..middle));
                        let (kernels, b) = stored
                            .zip(b.adjacent(&block))
                            .unwrap_or_else(|| (staged, b.stage(&block, buffer(for_b, pairs * pair, size), &mut None)));
                        for strip in blocks(0..rows, rows.div_ceil(rows.div_ceil(TILE_ROWS))) {
                            let [a, sums] = [a, sums].map(|matrix| matrix.from(strip.start, 0));
                            (kernels.streams[strip.len() - 1])(&Streams { pairs, a, b, sums });
                        }
                    }
                    if middle < region.columns.end {
                        let (block, sums) =
                            (region.with(&terms, &(middle..region.columns.end)), sums.from(0, pairs * pair));
                        let columns = block.columns.len();
                        let b =
                            b.dense(&block).unwrap_or_else(|| b.stage(&block, buffer(for_b, columns, size), &mut None));
                        Product { earlier: sums, ..Product::new([rows, columns, terms.len()], a, b, sums) }
                            .run(job.kernels, dtype);
                    }
                }
                output.finish(&region, sums, spare);
            }
        }
    })
}
