//! Running plans. Nothing here is generic: dtypes and instruction sets are chosen through the table of kernels.
//!
//! Every `unsafe fn` here asks for the same: the operands keep their guarantees for the nest, the regions that it is
//! given lie within the nest and belong to the calling task, and its buffers are large enough for them.

mod axis;
mod map;
mod output;
mod packed;
mod reduce;
mod side;
mod single;
mod skinny;
mod small;
mod split;
mod sweep;

use std::ops::Range;

use anystride_core::{Mode, Operand, Operands, Problem, Result, Storage};

use crate::kernels::{Kernels, Matrix, tiny};
use crate::machine::Machine;
use crate::plan::{Method, Plan, nest};
use crate::threads::{Shared, Threads};
use crate::tuning::{LINE, SHORT_ROW};
use side::{Region, Side};

/// Runs a plan.
///
/// # Safety
///
/// `plan` was made for `problem` and `machine`, and `operands` keep their guarantees for it.
#[inline]
pub unsafe fn execute(
    machine: &Machine,
    threads: &Threads,
    problem: &Problem,
    plan: &Plan,
    operands: &Operands,
) -> Result<()> {
    let (kernels, Problem { formula, batch, m, n, k }) = (machine.kernels, problem);
    // SAFETY: the caller's guarantees are passed on.
    unsafe {
        match plan.method {
            Method::Tiny => tiny(formula.input(), plan.depth, plan.columns)(problem, operands),
            Method::Small { staged: false } if batch.is_empty() => {
                single::product(problem, plan.swapped, operands).run(kernels, formula.input())
            }
            Method::Small { staged: true } if batch.is_empty() && m.len().max(n.len()).max(k.len()) == 1 => {
                single::staged(kernels, problem, plan.swapped, operands)?
            }
            Method::Map
                if plan.threads == 1
                    && let Some(row) = single::row(problem, operands) =>
            {
                (kernels.arithmetic(formula.input()).pointwise)(&row)
            }
            _ => in_tasks(machine, threads, problem, plan, operands)?,
        }
    }
    Ok(())
}

unsafe fn in_tasks(
    machine: &Machine,
    threads: &Threads,
    problem: &Problem,
    plan: &Plan,
    operands: &Operands,
) -> Result<()> {
    let nest = &nest(problem, plan.method, plan.swapped);
    let operands = if plan.swapped { Operands { a: operands.b, b: operands.a, ..*operands } } else { *operands };
    let job = Job { kernels: machine.kernels, threads, nest, plan, operands, sizes: nest.sizes() };
    // SAFETY: a nest reaches the same elements as its problem.
    unsafe { if plan.part.is_some() { split::run(machine, &job) } else { job.run() } }
}

/// A plan with all that it runs on.
struct Job<'a> {
    kernels: &'a Kernels,
    threads: &'a Threads,
    nest: &'a Problem,
    plan: &'a Plan,
    /// If k is split, the output is one dense array for each part.
    operands: Operands,
    sizes: [usize; 4],
}

/// One thread's piece of work: a block of the output, and the terms that it sums.
struct Task {
    region: Region,
    terms: Range<usize>,
}

impl Job<'_> {
    unsafe fn run(&self) -> Result<()> {
        // SAFETY: the caller's guarantees are passed on.
        unsafe {
            match self.plan.method {
                Method::Map => map::run(self),
                Method::Tiny => unreachable!("a tiny product has no tasks"),
                Method::Small { staged } => small::run(self, staged),
                Method::Reduce { paired } => reduce::run(self, paired),
                Method::Skinny => skinny::run(self),
                Method::Packed { pack_a, pack_b } => packed::run(self, pack_a, pack_b),
            }
        }
    }

    /// The bytes in one element of the accumulator's type.
    fn size(&self) -> usize {
        self.nest.formula.accumulator().bytes()
    }

    /// An operand as a matrix over these modes, with buffers of the accumulator's type.
    fn side(&self, operand: Operand, rows: &[Mode], columns: &[Mode]) -> Side {
        Side::new(self, operand, self.nest.formula.accumulator(), rows, columns)
    }

    /// Calls `work` on each thread, with its tasks and with buffers of these numbers of bytes.
    fn spread<const N: usize>(
        &self,
        tasks: usize,
        buffers: [usize; N],
        work: impl Fn(&mut dyn Iterator<Item = usize>, [*mut u8; N]),
    ) -> Result<()> {
        let buffers = buffers.map(|bytes| bytes.next_multiple_of(LINE));
        let work = Shared(&work);
        self.threads.run(self.plan.threads, tasks, buffers.iter().sum(), &|tasks, mut scratch| {
            work.get()(
                tasks,
                buffers.map(|bytes| {
                    scratch = scratch.wrapping_add(bytes);
                    scratch.wrapping_sub(bytes)
                }),
            );
        })
    }

    /// The number of blocks of the output, times the parts of k.
    fn tasks(&self) -> usize {
        let [batch, m, n, k] = self.sizes;
        batch * m.div_ceil(self.plan.rows) * n.div_ceil(self.plan.columns) * k.div_ceil(self.plan.part.unwrap_or(k))
    }

    /// One of [`Self::tasks`]. Neighbours differ in their rows if `downward`, else in their columns.
    fn task(&self, mut index: usize, downward: bool) -> Task {
        let [batch, m, n, k] = self.sizes;
        let mut next = |extent: usize, size: usize| {
            if size >= extent {
                return 0..extent;
            }
            let (blocks, position) = (extent.div_ceil(size), index);
            index /= blocks;
            let start = position % blocks * size;
            start..extent.min(start + size)
        };
        let (rows, columns);
        if downward {
            (rows, columns) = (next(m, self.plan.rows), next(n, self.plan.columns));
        } else {
            (columns, rows) = (next(n, self.plan.columns), next(m, self.plan.rows));
        }
        let mut base = offsets(&self.nest.batch, next(batch, 1).start);
        let part = self.plan.part.unwrap_or(k);
        base[Operand::Out as usize] += (index * batch * m * n) as isize;
        Task { region: Region { base, rows, columns }, terms: index * part..k.min((index + 1) * part) }
    }
}

/// How far each operand has moved, in elements, after `index` steps of nested modes.
fn offsets(modes: &[Mode], mut index: usize) -> [isize; 4] {
    let mut offsets = [0; 4];
    for mode in modes {
        let (steps, rest) = if index < mode.extent { (index, 0) } else { (index % mode.extent, index / mode.extent) };
        for (offset, stride) in offsets.iter_mut().zip(mode.strides()) {
            *offset += steps as isize * stride;
        }
        index = rest;
    }
    offsets
}

/// Cuts a range into pieces of `size` and a shorter last one.
fn blocks(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let mut start = range.start;
    std::iter::from_fn(move || {
        let block = start..range.end.min(start + size);
        start = block.end;
        (!block.is_empty()).then_some(block)
    })
}

/// A buffer with rows of `columns` elements. Short rows lie end to end, so that kernels can take them as one. Long
/// ones are an odd number of cache lines apart, so that a column spreads over the cache's sets.
fn buffer(at: *mut u8, columns: usize, size: usize) -> Matrix {
    let row = if columns <= SHORT_ROW { columns * size } else { ((columns * size).div_ceil(LINE) | 1) * LINE };
    Matrix { at, row: row as isize, column: size as isize }
}

/// The bytes that [`buffer`] needs for up to this many rows and columns.
fn buffer_bytes(rows: usize, columns: usize, size: usize) -> usize {
    rows * buffer(std::ptr::null_mut(), columns, size).row as usize
}
