//! Runs a call in slices. Each is an ordinary einsum of narrowed views, which the memo prepares once for each shape.
//!
//! All share one arena, which is taken before the first of them writes its part of the output.

use anystride_core::{Layout, Storage};

use super::Job;
use super::arena::allocate;
use crate::describe::{Options, Strides, Target};
use crate::form::Form;
use crate::schedule::Slices;
use crate::{ErrorKind, InPlace, Op, Result, Tensor, View, einsum_labels};

/// One combination of slices.
pub struct Slice<'s> {
    job: &'s Job<'s>,
    slices: &'s Slices,
    out: &'s View<'s>,
    /// The first index of each label.
    starts: Vec<usize>,
}

impl Job<'_> {
    #[inline(never)]
    #[track_caller]
    pub(super) fn run_in_slices(&self, slices: &Slices, out: &View) -> Result<()> {
        let (sums, arena) = match self.memory_for(slices, out) {
            Err(cause) if cause.kind() == ErrorKind::OutOfMemory => return self.run_in_less_memory(out, cause),
            memory => memory?,
        };
        let arena = arena.view();
        // The target is a part of the output, which the caller holds as a `ViewMut`, or of the partial sums.
        self.each_slice(slices, out, sums.as_ref(), |job, target| job.run_steps(&arena, target))
    }

    /// The partial sums, if there are any, and an arena that serves every slice.
    ///
    /// Each slice is asked for its need: a shorter one, or the first or last of a sum, may take other steps.
    #[track_caller]
    fn memory_for(&self, slices: &Slices, out: &View) -> Result<(Option<Tensor>, Tensor)> {
        let form = Slice::first(self, slices, out).partial_sums()?;
        let sums = form.map(|form| Tensor::unwritten(self.device, form)).transpose()?;
        let mut bytes = 0;
        self.each_slice(slices, out, sums.as_ref(), |job, _| {
            bytes = bytes.max(job.prepared.schedule.arena);
            self.check_interrupt()
        })?;
        Ok((sums, allocate(self.device, bytes)?))
    }

    /// Gives `visit` each slice's job in turn, and what that writes.
    fn each_slice(
        &self,
        slices: &Slices,
        out: &View,
        sums: Option<&Tensor>,
        mut visit: impl FnMut(&Job, &View) -> Result<()>,
    ) -> Result<()> {
        let (mut slice, sums) = (Slice::first(self, slices, out), sums.map(Tensor::view));
        loop {
            let (op, target) = slice.call(sums.as_ref())?;
            visit(&Job::new(&op, Target::Given(&target))?, &target)?;
            if !slice.advance() {
                return Ok(());
            }
        }
    }
}

impl<'s> Slice<'s> {
    pub fn first(job: &'s Job<'s>, slices: &'s Slices, out: &'s View<'s>) -> Self {
        Self { job, slices, out, starts: vec![0; slices.extents.len()] }
    }

    /// The form of the temporary in which the slices of summed labels add up, if any of those is cut.
    pub fn partial_sums(&self) -> Result<Option<Form>> {
        let Slices { description, extents, .. } = self.slices;
        let (shape, summed) = extents.split_at(description.expression.rank);
        let is_cut = *summed != description.expression.extents[shape.len()..];
        is_cut.then(|| Form::row_major(shape, description.partial_sums())).transpose()
    }

    /// The operation of this slice, and what it writes.
    ///
    /// Of the slices that share a part of the output, the first takes the addend, the others add to the partial sums,
    /// and the last applies the activation and narrows into the output.
    pub fn call<'v>(&'v self, sums: Option<&View<'v>>) -> Result<(Op<'v>, View<'v>)> {
        let (whole, description) = (self.job.op, &self.slices.description);
        let expression = &description.expression;
        let (kept, mut summed) = (0..expression.rank, expression.rank..expression.extents.len());
        let is_first = summed.clone().all(|label| self.starts[label] == 0);
        let is_last = summed.all(|label| self.starts[label] + self.extent(label) == expression.extents[label]);

        let mut operands = Vec::new();
        for (input, strides) in whole.inputs.as_slice().iter().zip(&expression.inputs) {
            let labels: Vec<_> = strides.labels().collect();
            operands.push((self.narrowed(input.or(self.out), strides, &labels)?, labels));
        }
        // An extent of 1 is no operand's label, so the slice's output lacks it too.
        let output: Vec<_> = kept.filter(|&label| expression.extents[label] != 1).collect();
        let sums = sums.map(|sums| {
            let strides = Strides::of(&sums.form.layout, 0..);
            sums.relaid("a slice", self.layout(&strides, &output))
        });

        let mut op = Op {
            alpha: whole.alpha,
            options: Options { path: Some(self.slices.path.clone()), max_bytes: None, ..whole.options.clone() },
            device: Some(self.job.device.clone()),
            interrupt: whole.interrupt,
            ..einsum_labels(operands, &output)
        };
        let out = self.narrowed(self.out, &Strides::of(&self.out.form.layout, 0..), &output)?;
        if is_first {
            let addend =
                whole.addend.as_ref().map(|addend| self.narrowed(addend.or(self.out), &description.addend, &output));
            (op.addend, op.beta) = (addend.transpose()?.map(Into::into), whole.beta);
        }
        Ok(match (sums.transpose()?, is_first, is_last) {
            (None, ..) => (op, out),
            (Some(sums), _, true) => (op.plus(sums).beta(1), out),
            (Some(sums), _, false) => {
                op.options.activation = anystride_core::Activation::None;
                (if is_first { op } else { op.plus(InPlace).beta(1) }, sums)
            }
        })
    }

    /// Moves to the next combination, if there is one. The summed labels come last, so they move fastest.
    fn advance(&mut self) -> bool {
        let whole = &self.slices.description.expression.extents;
        for (label, start) in self.starts.iter_mut().enumerate().rev() {
            *start += self.slices.extents[label];
            if *start < whole[label] {
                return true;
            }
            *start = 0;
        }
        false
    }

    fn extent(&self, label: usize) -> usize {
        self.slices.extents[label].min(self.slices.description.expression.extents[label] - self.starts[label])
    }

    fn layout(&self, strides: &Strides, labels: &[usize]) -> Result<Layout> {
        let axes = labels.iter().map(|&label| (self.extent(label), strides.along(label)));
        let (shape, strides): (Vec<_>, Vec<_>) = axes.unzip();
        Layout::new(&shape, &strides)
    }

    /// This slice of a view that has these strides, with one axis for each of `labels`.
    fn narrowed<'v>(&self, view: &View<'v>, strides: &Strides, labels: &[usize]) -> Result<View<'v>> {
        let offset: isize = labels.iter().map(|&label| self.starts[label] as isize * strides.along(label)).sum();
        let pointer = view.pointer.wrapping_offset(offset * view.dtype().bytes() as isize);
        Ok(View { pointer, ..view.relaid("a slice", self.layout(strides, labels))? })
    }
}
