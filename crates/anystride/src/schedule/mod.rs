//! Turns a description into steps in normal form. It is pure: it needs no pointer or device.
//!
//! Most calls are one step. Earlier steps write temporaries: a copy for `dot`, sums over the labels that only one
//! input has, and the pairs of a long einsum. Only the last step touches the output, so a failure leaves it as it was.

mod order;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use anystride_core::{Alpha, Binding, Formula, Mode, Operand, Problem, Value, normalise, within};

use crate::describe::{Call, Description, Expression, Strides};
use crate::form::Form;
use crate::{DType, Precision, Result};

/// The work of one more step, in multiplies: its call or launch, and its temporary.
const STEP_COST: f64 = 16384.0;
/// Lone labels are summed first only if that cuts the work by this factor, since it adds passes over memory.
const LEAST_SAVING: f64 = 4.0;

/// Where a step finds `a` or `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Input(usize),
    /// What the step with this index wrote. Exactly one later step reads it.
    Temporary(usize),
    /// A constant 1.
    One,
    Unread,
}

/// One problem for a back end.
pub struct Step {
    pub problem: Problem,
    pub binding: Binding,
    pub sources: [Source; 2],
    /// The form of the temporary that it writes; `None` for the last step, which has the call's addend and output.
    pub temporary: Option<Form>,
    /// What it does, for `explain`.
    pub verb: &'static str,
}

/// An input or a temporary that a later step will read.
struct Factor {
    source: Source,
    dtype: DType,
    strides: Strides,
}

struct Scheduler<'a> {
    expression: &'a Expression,
    precision: Precision,
    steps: Vec<Step>,
}

/// The steps of a checked call, in order. An empty output has none.
pub fn steps(call: &Call, description: &Description) -> Result<Vec<Step>> {
    let Description { formula, expression, addend, out } = description;
    let mut scheduler = Scheduler { expression, precision: formula.precision, steps: Vec::new() };
    let mut factors: Vec<_> = (expression.inputs.iter().enumerate())
        .map(|(index, strides)| Factor {
            source: Source::Input(index),
            dtype: formula.input(),
            strides: strides.clone(),
        })
        .collect();

    let (mut formula, mut alpha) = (*formula, call.options.alpha);
    if alpha == Alpha::Zero || expression.extents.contains(&0) {
        // The value is absent, so no input is read.
        alpha = Alpha::Zero;
        factors.clear();
    } else if formula.value == Value::Product {
        if expression.copies_last {
            factors[1].source = scheduler.copy_input(1, &call.inputs[1])?;
        }
        factors = scheduler.reduce_to_one_step(factors)?;
        formula = formula.with(Operand::A, factors[0].dtype).with(Operand::B, factors[0].dtype);
    }

    let out = Strides::of(&out.layout, 0..);
    let kept: Vec<_> = (0..expression.rank).collect();
    scheduler.push(formula, alpha, &factors, &kept, [addend, &out], None)?;
    Ok(scheduler.steps)
}

impl Scheduler<'_> {
    /// Schedules all but the last product, and returns that product's one or two factors, which share a dtype.
    fn reduce_to_one_step(&mut self, mut factors: Vec<Factor>) -> Result<Vec<Factor>> {
        if factors.len() > 2 {
            for index in 0..factors.len() {
                let factor = factors.remove(index);
                let factor = self.sum_lone_labels(factor, &factors)?;
                factors.insert(index, factor);
            }
            let labels: Vec<_> = factors.iter().map(|factor| &factor.strides).collect();
            for [first, second] in order::pairs(self.expression, &labels) {
                let (b, a) = (factors.remove(second), factors.remove(first));
                let pair = self.in_one_dtype(vec![a, b])?;
                factors.push(self.intermediate(&pair, &factors)?);
            }
        } else if let [a, b] = &factors[..]
            && self.pays_to_sum_first(a, b)
        {
            for _ in 0..2 {
                let factor = factors.remove(0);
                let factor = self.sum_lone_labels(factor, &factors)?;
                factors.push(factor);
            }
        }
        self.in_one_dtype(factors)
    }

    /// Whether the result or one of `others` has a label, so that it cannot be summed yet.
    fn is_needed(&self, label: usize, others: &[Factor]) -> bool {
        label < self.expression.rank || others.iter().any(|other| other.strides.has(label))
    }

    fn pays_to_sum_first(&self, a: &Factor, b: &Factor) -> bool {
        let Expression { extents, rank, .. } = self.expression;
        let size = |has: &dyn Fn(usize) -> bool| -> f64 {
            (0..extents.len()).filter(|&label| has(label)).map(|label| extents[label] as f64).product()
        };
        let after = size(&|label| label < *rank || (a.strides.has(label) && b.strides.has(label)));
        let passes = size(&|label| a.strides.has(label)) + size(&|label| b.strides.has(label));
        size(&|_| true) > LEAST_SAVING * (passes + after + STEP_COST)
    }

    fn sum_lone_labels(&mut self, factor: Factor, others: &[Factor]) -> Result<Factor> {
        let has_lone = factor.strides.labels().any(|label| !self.is_needed(label, others));
        if has_lone { self.intermediate(&[factor], others) } else { Ok(factor) }
    }

    /// Widens an input that meets an intermediate, since both factors of a product have one dtype.
    fn in_one_dtype(&mut self, factors: Vec<Factor>) -> Result<Vec<Factor>> {
        let mixed = factors.iter().any(|factor| factor.dtype != factors[0].dtype);
        let widen = |factor: Factor| match mixed && factor.dtype != factor.dtype.accumulator() {
            true => self.write_temporary(Value::Convert, &[factor], |_| true),
            false => Ok(factor),
        };
        factors.into_iter().map(widen).collect()
    }

    /// Multiplies one or two factors, and sums the labels that neither the result nor `others` have.
    fn intermediate(&mut self, factors: &[Factor], others: &[Factor]) -> Result<Factor> {
        let needed: Vec<_> = (0..self.expression.extents.len()).map(|label| self.is_needed(label, others)).collect();
        self.write_temporary(Value::Product, factors, |label| needed[label])
    }

    /// Schedules a value into a temporary of the accumulator's dtype, with those labels of the factors that it `keeps`.
    fn write_temporary(&mut self, value: Value, factors: &[Factor], keeps: impl Fn(usize) -> bool) -> Result<Factor> {
        let extents = &self.expression.extents;
        let (a, b) = (&factors[0].strides, &factors[factors.len() - 1].strides);
        // Batch, then m, then n, each in its factor's own order: the modes of a group then merge where they can.
        let mut kept: Vec<_> = (0..extents.len()).filter(|&l| keeps(l) && (a.has(l) || b.has(l))).collect();
        kept.sort_by_key(|&l| (!a.has(l), !b.has(l), Reverse((a.along(l).unsigned_abs(), b.along(l).unsigned_abs()))));

        let (input, dtype) = (factors[0].dtype, factors[0].dtype.accumulator());
        let shape: Vec<_> = kept.iter().map(|&label| extents[label]).collect();
        let form = Form::row_major(&shape, dtype).map_err(|cause| within("an intermediate is too large", cause))?;
        let strides = Strides::of(&form.layout, kept.iter().copied());
        let formula = Formula { precision: self.precision, ..Formula::plain(value, input, dtype) };
        self.push(formula, Alpha::One, factors, &kept, [&Strides::default(), &strides], Some(form))?;
        Ok(Factor { source: Source::Temporary(self.steps.len() - 1), dtype, strides })
    }

    /// Schedules a row-major copy of an input.
    fn copy_input(&mut self, index: usize, form: &Form) -> Result<Source> {
        let copy = Form::row_major(form.layout.shape(), form.dtype)?;
        let modes =
            form.layout.axes().zip(copy.layout.strides()).map(|((extent, a), &out)| Mode::new(extent, [a, 0, 0, out]));
        let formula = Formula::plain(Value::Convert, form.dtype, form.dtype);
        let (problem, binding) = normalise(formula, Alpha::One, &modes.collect::<Vec<_>>(), &[])?.expect("not empty");
        let (sources, temporary) = ([Source::Input(index), Source::Unread], Some(copy));
        self.steps.push(Step { problem, binding, sources, temporary, verb: "copy" });
        Ok(Source::Temporary(self.steps.len() - 1))
    }

    /// Adds the step that writes the `kept` labels and sums the factors' others, unless its output is empty.
    fn push(
        &mut self,
        formula: Formula,
        alpha: Alpha,
        factors: &[Factor],
        kept: &[usize],
        [addend, out]: [&Strides; 2],
        temporary: Option<Form>,
    ) -> Result<()> {
        let along = |index: usize, label| factors.get(index).map_or(0, |factor: &Factor| factor.strides.along(label));
        let extents = &self.expression.extents;
        let mode = |l: usize| Mode::new(extents[l], [along(0, l), along(1, l), addend.along(l), out.along(l)]);
        let is_summed = |label: &usize| !kept.contains(label) && factors.iter().any(|x| x.strides.has(*label));
        let summed: Vec<_> = (0..extents.len()).filter(is_summed).map(mode).collect();
        let kept: Vec<_> = kept.iter().copied().map(mode).collect();

        let (sources, verb) = match (factors, formula.value) {
            ([], _) => ([Source::Unread; 2], "write the result without reading the inputs"),
            ([a], Value::Product) => ([a.source, Source::One], "sum"),
            ([a], Value::Convert) => ([a.source, Source::Unread], "convert"),
            ([a], _) => ([a.source, Source::Unread], "map"),
            ([a, b, ..], Value::Product) => ([a.source, b.source], "contract"),
            ([a, b, ..], _) => ([a.source, b.source], "map"),
        };
        if let Some((problem, binding)) = normalise(formula, alpha, &kept, &summed)? {
            self.steps.push(Step { problem, binding, sources, temporary, verb });
        }
        Ok(())
    }
}
