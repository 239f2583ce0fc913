//! The packed plan: for each block of `b`, bands of `a` pass over it.
//!
//! Each task packs for itself, so threads never wait for each other. Sums stay in scratch until their last block of
//! k, and meet the formula once.

use std::ops::Range;

use anystride_core::{Operand, Result};

use super::buffer::{Buffer, Buffers};
use super::job::{Job, Order, Region, Task, blocks};
use super::panels::Panels;
use super::side::Side;
use super::square::Epilogue;
use super::sweep::Product;
use super::twins::{self, Twins};
use crate::kernels::{Ahead, Asks, Matrix};
use crate::plan::{Packs, first};
use crate::tuning::{AHEAD_ROWS, LINE, LONG_RUN, PREFETCH_FROM_DEPTH};

pub fn run(job: &Job, packs: Packs) -> Result<()> {
    let (nest, plan, size, [.., k]) = (job.nest, job.plan, job.size(), job.sizes);
    let (a, b) = (&Side::of(job, Operand::A, &nest.m, &nest.k), &Side::of(job, Operand::B, &nest.k, &nest.n));
    let output = &Epilogue::new(job);
    let width = job.machine.target.vector * job.machine.target.tile_vectors / size;
    let twins = if packs.twins { Twins::of(job)? } else { None };
    let (twins, depth) = (twins.as_ref(), if twins.is_some() { plan.depth.div_ceil(2) } else { plan.depth });
    // A line between panels keeps the same row of each from falling into one set of the cache.
    let panels = Panels { width, size, step: depth * width * size + LINE };
    let keeps_sums = plan.depth < k;
    let bytes = Buffers {
        // Twins of `b` pass through it too, a panel at a time.
        a: Buffer::bytes(if twins.is_some() { plan.band.max(width) } else { plan.band }, depth, size),
        b: panels.bytes(plan.columns),
        addend: output.bytes(plan.band, plan.columns),
        sums: Buffer::bytes(if keeps_sums { plan.rows } else { plan.band }, plan.columns, size),
    };
    let all_tasks = job.tasks();
    let task = |index| {
        let mut task = job.task(index, Order::Down);
        let Region { rows, columns, .. } = &mut task.region;
        if job.halved {
            rows.start = columns.start.clamp(rows.start, rows.end);
        }
        task
    };
    job.spread(all_tasks, bytes, |tasks, buffers| {
        let mut worker = Worker { job, a, b, twins, output, packs, keeps_sums, panels, buffers, packed: None };
        for index in tasks {
            let (task, following) = (task(index), task((index + 1) % all_tasks));
            if task.region.columns.is_empty() {
                continue;
            }
            for terms in blocks(task.terms.clone(), plan.depth) {
                // What this thread will most likely take next: the following block of k, or else the following task.
                let mut next = if terms.end < task.terms.end || following.region.columns.is_empty() {
                    Task { region: task.region.clone(), terms: terms.end.min(task.terms.end - 1)..task.terms.end }
                } else {
                    following.clone()
                };
                next.terms.end = next.terms.end.min(next.terms.start + plan.depth);
                // SAFETY: the task is this thread's (job invariant 2), and the block is of its terms.
                unsafe { worker.add_block(&task, terms, &next) }
            }
        }
    })
}

/// One thread's view of the operands, and its buffers.
struct Worker<'a> {
    job: &'a Job<'a>,
    a: &'a Side,
    b: &'a Side,
    twins: Option<&'a Twins>,
    output: &'a Epilogue<'a>,
    packs: Packs,
    /// Whether k has several blocks, so that a whole task's sums are kept and not one band's.
    keeps_sums: bool,
    panels: Panels,
    buffers: Buffers<Buffer>,
    /// The block of `b` that is in its buffer.
    packed: Option<Region>,
}

impl Worker<'_> {
    /// Adds one block of terms to a task's sums, and writes the output if it is the last. It asks ahead for `next`.
    ///
    /// # Safety
    ///
    /// The task is this thread's (job invariant 2), and `terms` is its first block of k or follows the last call's.
    unsafe fn add_block(&mut self, task: &Task, terms: Range<usize>, next: &Task) {
        let (job, output, kernels) = (self.job, self.output, self.job.machine.kernels);
        let (region, band, dtype, size) = (&task.region, job.plan.band, job.accumulator, job.size());
        let (is_first, is_last) = (terms.start == task.terms.start, terms.end == task.terms.end);
        let across = region.columns.len().div_ceil(self.panels.width);
        let tiles = |rows: &Range<usize>| rows.len().div_ceil(job.arithmetic().tiles.len()) * across;
        let asks_for_output = job.machine.target.processor.asks_for_output && terms.len() >= PREFETCH_FROM_DEPTH;
        let mut asks = Asks { walks: [Ahead::NONE; 3], output: asks_for_output };
        let [asks_for_a, asks_for_b, asks_for_band] = self.packs.asks;
        let asks_for_b = asks_for_b && region.rows.len() <= AHEAD_ROWS;
        let is_asking = asks_for_a || asks_for_b || asks_for_band || asks_for_output;
        if asks_for_b {
            asks.walks[1] = self.b.ahead(&next.region.with(&next.terms, &next.region.columns), tiles(&region.rows));
        }
        // SAFETY: by the contract.
        let (b, panel) = unsafe { self.fetch_b(region.with(&terms, &region.columns)) };
        for rows in bands(region.rows.clone(), band, first(&job.nest.m).extent) {
            // The band after this one: the following rows, or else the first of `next`.
            let (coming, first_row, its_terms) = if rows.end < region.rows.end {
                (region, rows.end, &terms)
            } else {
                (&next.region, next.region.rows.start, &next.terms)
            };
            let its_rows = first_row..coming.rows.end.min(first_row + band);
            if asks_for_a {
                asks.walks[0] = self.a.ahead(&coming.with(&its_rows, its_terms), tiles(&rows));
            }
            if asks_for_band {
                asks.walks[2] = output.ahead(&coming.with(&its_rows, &coming.columns), tiles(&rows));
            }

            let columns = region.columns.start..region.columns.end.min(if job.halved { rows.end } else { usize::MAX });
            let (strip, results) = (region.with(&rows, &terms), region.with(&rows, &columns));
            let row = if self.keeps_sums { rows.start - region.rows.start } else { 0 };
            let sums = self.buffers.sums.matrix(row + rows.len(), region.columns.len(), size).from(row, 0);
            let earlier = if is_first { Matrix::NONE } else { sums };
            // SAFETY: the band is this task's, by the contract. `sums` is this thread's (job invariant 3).
            unsafe {
                let in_place = |a: &Side, strip: &Region| a.native(strip).filter(|_| !self.packs.a);
                let (a, depth, table) = match self.twins {
                    Some(Twins { a, kernels, .. }) => {
                        (twins::fetch(a, &strip, &mut self.buffers.a), terms.len().div_ceil(2), kernels.tiles)
                    }
                    None => (self.a.fetch(in_place, &strip, &mut self.buffers.a), terms.len(), job.arithmetic().tiles),
                };
                let plain = Product::new([rows.len(), columns.len(), depth], a, b, sums);
                let ahead = if is_asking { &raw mut asks } else { std::ptr::null_mut() };
                let product = Product { panel, earlier, signs: job.signs, ahead, ..plain };
                if is_last && let Some([addend, out]) = output.direct(&results) {
                    Product { addend, out, alpha: job.alpha, beta: job.beta, ..product }.run_by(table, kernels, dtype);
                    continue;
                }
                product.run_by(table, kernels, dtype);
                if is_last {
                    output.finish(&results, sums, &mut self.buffers.addend);
                }
            }
        }
    }

    /// A block of `b` where it lies, or else in panels, with the bytes between those.
    ///
    /// # Safety
    ///
    /// The block is of this thread's task (job invariant 2).
    unsafe fn fetch_b(&mut self, mut block: Region) -> (Matrix, Option<isize>) {
        if !self.packs.b
            && let Some(b) = self.b.dense(&block)
        {
            return (b, None);
        }
        // Tasks that differ only in their other operands share the packed block.
        block.base = [0, block.base[Operand::B as usize], 0, 0];
        let at = self.buffers.b.start(self.panels.bytes(block.columns.len()));
        if self.packed.as_ref() != Some(&block) {
            // SAFETY: by the contract.
            unsafe {
                match self.twins {
                    Some(twins) => self.panels.pack_twins(self.job, &twins.b, &block, &mut self.buffers.a, at),
                    None => self.panels.pack(self.b, &block, at),
                }
            }
            self.packed = Some(block);
        }
        let Panels { width, size, step } = self.panels;
        (Matrix::dense(at, width, size), Some(step as isize))
    }
}

/// Cuts rows into bands of at most `band`. Where runs of the first mode hold a few tiles, no band crosses the end of
/// one, so that two strides describe it.
fn bands(rows: Range<usize>, band: usize, run: usize) -> impl Iterator<Item = Range<usize>> {
    let mut start = rows.start;
    std::iter::from_fn(move || {
        let in_run = if run >= LONG_RUN && run < rows.end { run - start % run } else { band };
        let piece = start..rows.end.min(start + band.min(in_run));
        start = piece.end;
        (!piece.is_empty()).then_some(piece)
    })
}
