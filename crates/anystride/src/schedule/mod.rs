//! Turns a description into steps in normal form. It is pure: it needs no pointer or device.
//!
//! Most calls are one step. Earlier steps write temporaries: a copy for `dot`, sums over the labels that only one
//! input has, and the pairs of a long einsum. Only the last step touches the output, so a failure leaves it as it was.
//!
//! A long einsum becomes a [`Network`], which `search` orders into pairs. Those give a [`Tree`] of steps, whose
//! temporaries get their axes from `layout` and their places from `arena`. If they exceed the call's limit, `slices`
//! cuts it into smaller calls.

mod arena;
mod greedy;
mod layout;
mod network;
mod order;
mod search;
mod slices;
#[cfg(test)]
mod tests;
mod tree;
mod tuning;

use anystride_core::{Alpha, Binding, Formula, Mode, Operand, Problem, Value, fail, normalise};
use smallvec::SmallVec;

use self::arena::Arena;
use self::network::size;
pub use self::order::Order;
use self::tuning::{LEAST_SAVING, STEP_COST};
use crate::Result;
use crate::describe::{Call, Description, Expression, Path, Strides};
use crate::form::Form;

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
    /// What it writes; `None` for the last step, which has the call's addend and output.
    pub temporary: Option<Temporary>,
    /// What it does, for `explain`.
    pub verb: &'static str,
}

/// A part of the arena. It shares no byte with any temporary that lives at the same time.
pub struct Temporary {
    pub form: Form,
    /// In bytes.
    pub offset: usize,
}

/// How a checked call runs.
#[derive(Default)]
pub struct Schedule {
    /// In order. There are none if the output is empty, or if the call runs in slices.
    pub steps: Vec<Step>,
    /// The most bytes of temporaries that live at once.
    pub arena: usize,
    pub slices: Option<Box<Slices>>,
}

/// A call that runs as several smaller ones.
pub struct Slices {
    pub description: Description,
    /// The extent of each label in one slice. A label's last slice may be shorter.
    pub extents: Vec<usize>,
    pub path: Path,
}

impl Slices {
    /// How many calls it makes.
    pub fn count(&self) -> f64 {
        slices::count(&self.description.expression, &self.extents)
    }
}

/// One of the things that a step reads.
#[derive(Clone, Copy)]
struct Factor<'a> {
    source: Source,
    strides: &'a Strides,
}

/// What a step writes.
struct Output<'a> {
    formula: Formula,
    alpha: Alpha,
    addend: &'a Strides,
    strides: &'a Strides,
    temporary: Option<Temporary>,
}

pub fn schedule(call: &Call, description: &Description) -> Result<Schedule> {
    let Description { formula, expression, addend, out } = description;
    let strides = &Strides::of(&out.layout, 0..);
    let mut output = Output { formula: *formula, alpha: call.options.alpha, addend, strides, temporary: None };
    let input = |(index, strides)| Factor { source: Source::Input(index), strides };
    let mut factors: SmallVec<[_; 2]> = expression.inputs.iter().enumerate().map(input).collect();
    let mut schedule = Schedule { steps: Vec::with_capacity(1), ..Schedule::default() };

    let is_absent = output.alpha == Alpha::Zero || expression.extents.contains(&0);
    let has_intermediates = factors.len() > 2 || (formula.value == Value::Product && pays_to_sum_first(expression));
    if has_intermediates && !is_absent {
        return in_pairs(call, description, output);
    }
    order::check_path(call, expression)?;
    if is_absent {
        // The value is absent, so no input is read.
        output.alpha = Alpha::Zero;
        factors.clear();
    } else if expression.copies_last {
        schedule.copy_input(call, 1)?;
        factors[1].source = Source::Temporary(0);
    }
    schedule.push(expression, &factors, output)?;
    Ok(schedule)
}

/// Whether two inputs should each be summed over the labels that only it has, before they are multiplied.
fn pays_to_sum_first(expression: &Expression) -> bool {
    let Expression { extents, rank, inputs, .. } = expression;
    let [a, b] = &inputs[..] else { return false };
    let all = 0..extents.len();
    let after = size(extents, all.clone().filter(|&label| label < *rank || (a.has(label) && b.has(label))));
    let passes = size(extents, a.labels()) + size(extents, b.labels());
    size(extents, all) > LEAST_SAVING * (passes + after + STEP_COST)
}

/// Schedules a product with intermediates. `last` is the call's own output.
fn in_pairs(call: &Call, description: &Description, last: Output) -> Result<Schedule> {
    let expression = &description.expression;
    let order = Order::new(call, description)?;
    let mut schedule = Schedule { arena: order.bytes, ..Schedule::default() };
    if order.extents[..] != expression.extents[..] {
        let path = order.path().into_iter().map(SmallVec::from_buf).collect();
        schedule.slices = Some(Box::new(Slices { description: description.clone(), extents: order.extents, path }));
        return Ok(schedule);
    }

    let tree = &order.tree;
    let orders = layout::orders(tree, expression, last.strides);
    // Each node's source and strides, once it has them.
    let mut known: Vec<_> =
        expression.inputs.iter().cloned().enumerate().map(|(at, x)| (Source::Input(at), x)).collect();
    known.resize(tree.nodes.len(), (Source::Unread, Strides::default()));
    for (index, offset) in Arena::new(tree, &expression.extents).places() {
        let node = &tree.nodes[index];
        let factor = |&part: &usize| Factor { source: known[part].0, strides: &known[part].1 };
        let factors: SmallVec<[_; 2]> = node.parts.iter().map(factor).collect();
        let input = tree.nodes[node.parts[0]].dtype;
        if index == tree.root() {
            let formula = Formula { gram: false, ..last.formula.with(Operand::A, input).with(Operand::B, input) };
            schedule.push(expression, &factors, Output { formula, ..last })?;
            break;
        }
        let shape: SmallVec<[_; 8]> = orders[index].iter().map(|&label| expression.extents[label]).collect();
        let form = Form::row_major(&shape, node.dtype)?;
        let strides = Strides::of(&form.layout, orders[index].iter().copied());
        let output = Output {
            formula: Formula { precision: last.formula.precision, ..Formula::plain(node.value, input, node.dtype) },
            alpha: Alpha::One,
            addend: &Strides::default(),
            strides: &strides,
            temporary: Some(Temporary { form, offset }),
        };
        schedule.push(expression, &factors, output)?;
        drop(factors);
        known[index] = (Source::Temporary(schedule.steps.len() - 1), strides);
    }
    Ok(schedule)
}

impl Schedule {
    /// Adds a row-major copy of an input, as the only temporary.
    fn copy_input(&mut self, call: &Call, index: usize) -> Result<()> {
        let Form { layout, dtype } = &call.inputs[index];
        let form = Form::row_major(layout.shape(), *dtype)?;
        self.arena = form.bytes();
        if let Some(limit) = call.options.max_bytes.filter(|&limit| limit < self.arena) {
            let name = call.kind.input_name(index);
            fail!(OutOfMemory, "a copy of {name} needs {} bytes, and the limit is {limit}", self.arena);
        }
        let modes =
            layout.axes().zip(form.layout.strides()).map(|((extent, a), &out)| Mode::new(extent, [a, 0, 0, out]));
        let formula = Formula::plain(Value::Convert, *dtype, *dtype);
        let (problem, binding) = normalise(formula, Alpha::One, &modes.collect::<Vec<_>>(), &[])?.expect("not empty");
        let (sources, temporary) = ([Source::Input(index), Source::Unread], Some(Temporary { form, offset: 0 }));
        self.steps.push(Step { problem, binding, sources, temporary, verb: "copy" });
        Ok(())
    }

    /// Adds the step that writes the output's labels and sums the factors' others, unless the output is empty.
    fn push(&mut self, expression: &Expression, factors: &[Factor], output: Output) -> Result<()> {
        let Output { formula, alpha, addend, strides: out, temporary } = output;
        let along = |index: usize, label| factors.get(index).map_or(0, |factor| factor.strides.along(label));
        let mode =
            |l: usize| Mode::new(expression.extents[l], [along(0, l), along(1, l), addend.along(l), out.along(l)]);
        let kept: SmallVec<[_; 8]> = out.labels().map(mode).collect();
        let mut summed = SmallVec::<[Mode; 8]>::new();
        for (index, factor) in factors.iter().enumerate() {
            let is_new = |label: usize| !factors[..index].iter().any(|earlier| earlier.strides.has(label));
            summed.extend(factor.strides.labels().filter(|&label| !out.has(label) && is_new(label)).map(mode));
        }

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
