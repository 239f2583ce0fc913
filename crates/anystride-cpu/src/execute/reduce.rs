//! The reduce plan: dot products of a few rows of `a` with many of `b`, which is read once.

use anystride_core::{Operand, Result};

use super::buffer::{Buffer, Buffers};
use super::job::{Job, Task, blocks};
use super::side::Side;
use super::square::Epilogue;
use crate::kernels::{Dots, Matrix, Signs, Streaming, Walk};
use crate::plan::Pairing;
use crate::tuning::DOT_COLUMNS;

pub fn run(job: &Job, pairing: Pairing) -> Result<()> {
    let paired = pairing == Pairing::ByColumn;
    let (nest, plan, size, dtype) =
        (job.nest, job.plan, job.size(), job.nest.dtype(Operand::B).expect("a product has a `b`"));
    let a = Side::of(job, Operand::A, if paired { &nest.n } else { &nest.m }, &nest.k);
    let b = Side::of(job, Operand::B, &nest.n, &nest.k);
    let (output, kernels) = (Epilogue::new(job), job.machine.kernels);
    let (staged, stored) = (&job.arithmetic().streaming, kernels.streaming(dtype, job.accumulator));
    let (lanes, widens) = (kernels.vector / size, dtype != job.accumulator);
    let for_a = Buffer::bytes(if paired { plan.band } else { plan.rows }, plan.depth, size);
    let (for_b, block) = (Buffer::bytes(plan.band, plan.depth, size), Buffer::bytes(plan.rows, plan.columns, size));
    job.each_task(
        Buffers { a: for_a, b: for_b, addend: output.bytes(plan.rows, plan.columns), sums: block },
        |Task { region, terms }, buffers| {
            let sums = buffers.sums.matrix(region.rows.len(), region.columns.len(), size);
            // SAFETY: every block is of this task's region and terms (job invariant 2), and `sums` is this thread's (3).
            unsafe {
                sums.clear(region.rows.len());
                for terms in blocks(terms, plan.depth) {
                    let mut fetch_a = |rows: &_| a.fetch(Side::dense, &region.with(rows, &terms), &mut buffers.a);
                    let shared = (!paired).then(|| fetch_a(&region.rows));
                    let all = region.with(&region.columns, &terms);
                    let stored = stored.filter(|_| !widens || terms.len().is_multiple_of(lanes));
                    let in_place =
                        stored.is_some() && b.adjacent(&all).is_some() && (!paired || a.dense(&all).is_some());
                    // A few rows pass over all the columns once. More take them in bands that stay in the cache.
                    let at_once =
                        if in_place && region.rows.len() <= staged.dots.len() { plan.columns } else { plan.band };
                    for columns in blocks(region.columns.clone(), at_once) {
                        let band = region.with(&columns, &terms);
                        let (streaming, b) =
                            stored.zip(b.adjacent(&band)).unwrap_or_else(|| (staged, b.stage(&band, &mut buffers.b)));
                        let a = shared.unwrap_or_else(|| fetch_a(&columns));
                        let sums = sums.from(0, columns.start - region.columns.start);
                        let sizes = [region.rows.len(), columns.len(), terms.len()];
                        add_dots(streaming, (pairing, job.signs), sizes, [a, b, sums], plan.ahead);
                    }
                }
                output.finish(&region, sums, &mut buffers.addend);
            }
        },
    )
}

/// Adds to `sums[i][j]` the dot product of row `j` of `b` and row `i` of `a`, or row `j` of `a` by column.
/// It asks for the rows that come about `ahead` bytes later.
///
/// # Safety
///
/// The matrices have these sizes, and meet the contract of [`Dots`].
#[inline(always)]
pub unsafe fn add_dots(
    kernels: &Streaming,
    (pairing, signs): (Pairing, Signs),
    [rows, columns, depth]: [usize; 3],
    [a, b, sums]: [Matrix; 3],
    ahead: usize,
) {
    let (paired, size) = (pairing == Pairing::ByColumn, sums.column as usize);
    let wide = if paired { 0 } else { columns / DOT_COLUMNS };
    for rows in blocks(0..rows, kernels.dots.len()) {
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
                let asks = ahead > 0 && rows.start == 0 && columns > 1;
                let ahead = if asks { ahead.div_ceil(width * depth * size) } else { 0 };
                // SAFETY: by the contract, since the tiles lie within the matrices.
                unsafe { kernel(&Dots { count, depth, a, b, sums, signs, ahead }) }
            }
        }
    }
}
