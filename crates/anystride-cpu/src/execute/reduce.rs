//! The reduce plan: dot products of a few rows of `a` with many of `b`, which is read once.

use anystride_core::{Operand, Result};

use super::output::Output;
use super::{Job, Task, blocks, buffer, buffer_bytes};
use crate::kernels::{Dots, Matrix, Streaming, Walk};
use crate::tuning::{DOT_COLUMNS, DOT_ROWS};

pub(super) unsafe fn run(job: &Job, paired: bool) -> Result<()> {
    let (nest, plan, size) = (job.nest, job.plan, job.size());
    let a = job.side(Operand::A, if paired { &nest.n } else { &nest.m }, &nest.k);
    let b = job.side(Operand::B, &nest.n, &nest.k);
    let output = Output::new(job, &nest.m, &nest.n);
    let (staged, stored) =
        (&job.kernels.arithmetic(nest.formula.input()).streaming, job.kernels.streaming(nest.formula.input()));
    let (lanes, widens) = (job.kernels.vector / size, nest.formula.input() != nest.formula.accumulator());
    let [for_a, for_b] =
        [if paired { plan.band } else { plan.rows }, plan.band].map(|rows| buffer_bytes(rows, plan.depth, size));
    let block = buffer_bytes(plan.rows, plan.columns, size);
    job.spread(job.tasks(), [for_a, for_b, block, block], |tasks, [for_a, for_b, sums, spare]| {
        let (mut a_held, mut b_held) = (None, None);
        for Task { region, terms } in tasks.map(|task| job.task(task, false)) {
            let sums = buffer(sums, region.columns.len(), size);
            // SAFETY: the region is this task's, and the buffers hold its rows and a band of its columns.
            unsafe {
                sums.at.write_bytes(0, region.rows.len() * sums.row as usize);
                for terms in blocks(terms, plan.depth) {
                    let [for_a, for_b] = [for_a, for_b].map(|at| buffer(at, terms.len(), size));
                    let mut fetch_a = |rows| {
                        let region = region.with(&rows, &terms);
                        a.dense(&region).unwrap_or_else(|| a.stage(&region, for_a, &mut a_held))
                    };
                    let shared = (!paired).then(|| fetch_a(region.rows.clone()));
                    let all = region.with(&region.columns, &terms);
                    let stored = stored.filter(|_| !widens || terms.len().is_multiple_of(lanes));
                    let in_place =
                        stored.is_some() && b.adjacent(&all).is_some() && (!paired || a.dense(&all).is_some());
                    // A few rows pass over all the columns once. More take them in bands that stay in the cache.
                    let at_once = if in_place && region.rows.len() <= DOT_ROWS { plan.columns } else { plan.band };
                    for columns in blocks(region.columns.clone(), at_once) {
                        let part = region.with(&columns, &terms);
                        let (kernels, b) = stored
                            .zip(b.adjacent(&part))
                            .unwrap_or_else(|| (staged, b.stage(&part, for_b, &mut b_held)));
                        let a = shared.unwrap_or_else(|| fetch_a(columns.clone()));
                        let sums = sums.from(0, columns.start - region.columns.start);
                        let sizes = [region.rows.len(), columns.len(), terms.len()];
                        add_dots(kernels, paired, sizes, [a, b, sums]);
                    }
                }
                output.finish(&region, sums, spare);
            }
        }
    })
}

/// Adds to `sums[i][j]` the dot product of row `j` of `b` and row `i` of `a`, or row `j` of `a` if `paired`.
unsafe fn add_dots(kernels: &Streaming, paired: bool, [rows, columns, depth]: [usize; 3], [a, b, sums]: [Matrix; 3]) {
    let wide = if paired { 0 } else { columns / DOT_COLUMNS };
    for rows in blocks(0..rows, DOT_ROWS) {
        let [narrow_kernel, wide_kernel] = kernels.dots[rows.len() - 1];
        let rest = wide * DOT_COLUMNS;
        for (kernel, first, count, width) in
            [(wide_kernel, 0, wide, DOT_COLUMNS), (narrow_kernel, rest, columns - rest, 1)]
        {
            if count > 0 {
                let a = Walk { at: a.from(rows.start, 0).at, row: a.row, next: if paired { a.row } else { 0 } };
                let b = Walk { at: b.from(first, 0).at, row: b.row, next: b.row.wrapping_mul(width as isize) };
                let sums =
                    Walk { at: sums.from(rows.start, first).at, row: sums.row, next: width as isize * sums.column };
                // SAFETY: the tiles lie within the matrices, for which the caller vouches.
                unsafe { kernel(&Dots { count, depth, a, b, sums }) }
            }
        }
    }
}
