//! A plan with all that it runs on, and its tasks.

use std::ops::Range;

use anystride_core::{DType, Mode, Number, Operand, Operands, PerOperand, Problem, Result, Storage};

use super::buffer::{Buffer, Buffers};
use crate::kernels::{Arithmetic, Signs, Stores};
use crate::machine::Machine;
use crate::plan::Plan;
use crate::threads::{Address, Threads};

/// Whoever makes one guarantees the first invariant, and its methods keep the others.
///
/// 1. The pointers keep the invariants of [`Operands`] for `nest`, and `plan` was made for it and for `machine`. Under
///    split-K, the output is one dense array for each part.
/// 2. A task's region and terms lie within the nest. No two tasks share an element of the output (operand invariant 2),
///    none reads what another writes (operand invariant 3), and each runs once.
/// 3. A thread's buffers are its own. No block exceeds the plan's `rows`, `columns`, `depth` and `band`, by which they
///    are sized, and [`Buffer`] checks that.
pub struct Job<'a> {
    pub machine: &'a Machine,
    pub threads: &'a Threads,
    pub nest: &'a Problem,
    pub plan: &'a Plan,
    pub pointers: PerOperand<Address>,
    pub alpha: Number,
    pub beta: Number,
    /// Those of the nest.
    pub sizes: [usize; 4],
    pub accumulator: DType,
    pub signs: Signs,
    /// Whether only the lower triangle of each matrix is wanted. Tasks then end at the diagonal, and some are empty.
    pub halved: bool,
}

/// A block of a matrix, in whichever operand.
#[derive(Clone, PartialEq)]
pub struct Region {
    /// Where the matrix begins in each operand, in elements.
    pub base: PerOperand<isize>,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Region {
    /// Another block of the same matrices.
    pub fn with(&self, rows: &Range<usize>, columns: &Range<usize>) -> Self {
        Self { base: self.base, rows: rows.clone(), columns: columns.clone() }
    }
}

/// One thread's piece of work: a block of the output, and the terms that it sums.
#[derive(Clone)]
pub struct Task {
    pub region: Region,
    pub terms: Range<usize>,
}

/// Which way one task lies from the one before it.
#[derive(PartialEq)]
pub enum Order {
    Across,
    Down,
}

impl Job<'_> {
    /// The bytes in one element of the accumulator's type.
    pub fn size(&self) -> usize {
        self.accumulator.bytes()
    }

    /// The kernels that compute in the accumulator's type.
    pub fn arithmetic(&self) -> &Arithmetic {
        self.machine.kernels.arithmetic(self.accumulator)
    }

    /// How the output is written. Work in place has just read it into the cache.
    pub fn stores(&self) -> Stores {
        let at = |operand| self.pointers[operand as usize].get();
        if [at(Operand::A), at(Operand::B)].contains(&at(Operand::Out)) { Stores::Cached } else { self.plan.stores }
    }

    /// The operands, each moved by this many elements.
    pub fn operands_at(&self, base: PerOperand<isize>) -> Operands {
        let bytes = |operand| base[operand as usize] * self.nest.width(operand) as isize;
        let pointer = |operand| self.pointers[operand as usize].get().wrapping_offset(bytes(operand)).cast_const();
        Operands::from_fn(pointer, self.alpha, self.beta)
    }

    /// Calls `work` on each thread, with the indices of its tasks and with buffers of these numbers of bytes.
    pub fn spread(
        &self,
        tasks: usize,
        bytes: Buffers<usize>,
        work: impl Fn(&mut dyn Iterator<Item = usize>, Buffers<Buffer>) + Sync,
    ) -> Result<()> {
        self.threads.run(self.plan.threads, tasks, bytes.bytes(), &|tasks, scratch| work(tasks, bytes.within(scratch)))
    }

    /// Calls `work` on each of [`Self::tasks`], with its thread's buffers.
    pub fn each_task(&self, bytes: Buffers<usize>, work: impl Fn(Task, &mut Buffers<Buffer>) + Sync) -> Result<()> {
        self.spread(self.tasks(), bytes, |tasks, mut buffers| {
            let tasks = tasks.map(|index| self.task(index, Order::Across));
            tasks.filter(|task| !task.region.columns.is_empty()).for_each(|task| work(task, &mut buffers));
        })
    }

    /// The number of blocks of the output, times the parts of k.
    pub fn tasks(&self) -> usize {
        let [batch, m, n, k] = self.sizes;
        batch * m.div_ceil(self.plan.rows) * n.div_ceil(self.plan.columns) * k.div_ceil(self.plan.part.unwrap_or(k))
    }

    /// One of [`Self::tasks`].
    pub fn task(&self, mut index: usize, order: Order) -> Task {
        let [batch, m, n, k] = self.sizes;
        let mut next = |extent: usize, size: usize, folded: bool| {
            if size >= extent {
                return 0..extent;
            }
            let blocks = extent.div_ceil(size);
            let mut position = index % blocks;
            index /= blocks;
            // Long strips of a triangle take turns with short ones, so that any run of tasks has its share of the work.
            if folded {
                position = if position.is_multiple_of(2) { position / 2 } else { blocks - 1 - position / 2 };
            }
            position * size..extent.min((position + 1) * size)
        };
        let (rows, mut columns);
        if order == Order::Down {
            (rows, columns) = (next(m, self.plan.rows, false), next(n, self.plan.columns, self.halved));
        } else {
            (columns, rows) = (next(n, self.plan.columns, false), next(m, self.plan.rows, self.halved));
        }
        if self.halved {
            columns.end = rows.end.clamp(columns.start, columns.end);
        }
        let mut base = offsets(&self.nest.batch, next(batch, 1, false).start);
        let part = self.plan.part.unwrap_or(k);
        base[Operand::Out as usize] += (index * batch * m * n) as isize;
        Task { region: Region { base, rows, columns }, terms: index * part..k.min((index + 1) * part) }
    }
}

/// How far each operand has moved, in elements, after `index` steps of nested modes.
pub fn offsets(modes: &[Mode], mut index: usize) -> PerOperand<isize> {
    let mut offsets = PerOperand::default();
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
pub fn blocks(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    // Unlike `step_by`, this does not divide.
    let mut start = range.start;
    std::iter::from_fn(move || {
        let block = start..range.end.min(start + size);
        start = block.end;
        (!block.is_empty()).then_some(block)
    })
}
