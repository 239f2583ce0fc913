//! Turns a description into steps in normal form. It is pure: it needs no pointer or device.
//!
//! Most calls are one step. Earlier steps write temporaries: a copy for `dot`, conversions that `arithmetic` asks
//! for, sums over the labels that only one input has, and the pairs of a long einsum. Only the last step touches the
//! output, so a failure leaves it as it was.
//!
//! A long einsum becomes a [`Network`], which `search` orders into pairs. Those give a [`Tree`] of steps, whose
//! temporaries get their axes from `layout` and their places from `arena`. If they exceed the call's limit, `slices`
//! cuts it into smaller calls.

mod arena;
mod arithmetic;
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

use anystride_core::{
    Alpha, Binding, Extra, Formula, Mode, Operand, OperandType, Problem, Storage, Value, fail, mirrors, normalise,
    normalise_extra,
};
use smallvec::SmallVec;

use self::arena::Arena;
use self::network::size;
pub use self::order::Order;
use self::tuning::{LEAST_SAVING, STEP_COST};
use crate::Result;
use crate::describe::{Call, Description, Expression, Extras, Path, Strides};
use crate::form::Form;

/// Where a step finds `a`, `b` or the addend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Input(usize),
    /// The call's addend.
    Addend,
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
    pub sources: [Source; 3],
    /// Whether it takes the call's alpha and beta. The other steps take 1.
    pub has_scalars: bool,
    /// What it writes; `None` for the last step, which writes the call's output.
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

/// One of the things that a step reads or writes.
#[derive(Clone, Copy)]
struct Factor<'a> {
    source: Source,
    strides: &'a Strides,
    stored: OperandType,
}

/// What a step writes.
struct Output<'a> {
    /// It has the output's type; the factors and the addend bring their own.
    formula: Formula,
    /// `None` for a step without the call's scalars.
    alpha: Option<Alpha>,
    addend: Option<Factor<'a>>,
    strides: &'a Strides,
    temporary: Option<Temporary>,
}

pub fn schedule(call: &Call, description: &Description) -> Result<Schedule> {
    let Description { formula, expression, addend, out, .. } = description;
    let is_absent = description.is_absent();
    let has_intermediates =
        expression.inputs.len() > 2 || (formula.value == Value::Product && pays_to_sum_first(expression));
    let is_direct = (is_absent || !has_intermediates) && arithmetic::is_direct(description, is_absent);
    if !is_direct && !out.layout.is_empty() {
        return in_steps(call, description);
    }

    order::check_path(call, expression)?;
    let input = |(index, strides)| Factor { source: Source::Input(index), strides, stored: description.factors[index] };
    let mut factors: SmallVec<[_; 2]> = expression.inputs.iter().enumerate().map(input).collect();
    let mut schedule = Schedule { steps: Vec::with_capacity(1), ..Schedule::default() };
    if is_absent {
        factors.clear();
    } else if expression.copies_last {
        schedule.copy_input(call, 1)?;
        factors[1] = Factor { source: Source::Temporary(0), stored: factors[1].stored.dtype.into(), ..factors[1] };
    }
    let stored = formula.types[Operand::Addend as usize];
    let addend = stored.map(|stored| Factor { source: Source::Addend, strides: addend, stored });
    let (alpha, strides) = (Some(description.alpha), &Strides::of(&out.layout, 0..));
    schedule.push(expression, &factors, Output { formula: *formula, alpha, addend, strides, temporary: None })?;
    Ok(schedule)
}

/// Whether two inputs should each be summed over the labels that only it has, before they are multiplied.
fn pays_to_sum_first(expression: &Expression) -> bool {
    let Expression { extents, rank, inputs, extras, .. } = expression;
    let ([a, b], None) = (&inputs[..], extras) else { return false };
    let all = 0..extents.len();
    let after = size(extents, all.clone().filter(|&label| label < *rank || (a.has(label) && b.has(label))));
    let passes = size(extents, a.labels()) + size(extents, b.labels());
    size(extents, all) > LEAST_SAVING * (passes + after + STEP_COST)
}

/// Schedules a call with intermediates or conversions.
fn in_steps(call: &Call, description: &Description) -> Result<Schedule> {
    let Description { formula, expression, .. } = description;
    let order = Order::new(call, description)?;
    let mut schedule = Schedule { arena: order.bytes, ..Schedule::default() };
    if order.extents[..] != expression.extents[..] {
        let path = order.path().into_iter().map(SmallVec::from_buf).collect();
        schedule.slices = Some(Box::new(Slices { description: description.clone(), extents: order.extents, path }));
        return Ok(schedule);
    }

    let (tree, out) = (&order.tree, Strides::of(&description.out.layout, 0..));
    let orders = layout::orders(tree, description, &out);
    // Each node's source, strides and type, once it has them.
    let inputs = expression.inputs.iter().zip(&description.factors).enumerate();
    let mut known: Vec<_> =
        inputs.map(|(at, (strides, &stored))| (Source::Input(at), strides.clone(), stored)).collect();
    known.extend(
        formula.types[Operand::Addend as usize].map(|stored| (Source::Addend, description.addend.clone(), stored)),
    );
    known.extend(tree.nodes[tree.inputs..].iter().map(|node| (Source::Unread, Strides::default(), node.dtype.into())));
    if expression.copies_last && !description.is_absent() {
        schedule.copy_input(call, 1)?;
        (known[1].0, known[1].2.conjugated) = (Source::Temporary(0), false);
    }
    let is_gram = formula.gram && inputs_mirror(description);
    for (index, offset) in Arena::new(tree, &expression.extents).places() {
        let node = &tree.nodes[index];
        if index != tree.root() && node.value == Value::Convert {
            // Conjugation is left to the reader, so that a Gram product's factors stay equal.
            known[index].2.conjugated = std::mem::take(&mut known[node.parts[0]].2.conjugated);
        }
        let factor = |&part: &usize| Factor { source: known[part].0, strides: &known[part].1, stored: known[part].2 };
        let parts: SmallVec<[_; 3]> = node.parts.iter().map(factor).collect();
        let (factors, addend) = parts.split_at(node.factors);
        let is_epilogue = index == tree.epilogue;
        let is_input = |&part: &usize| tree.is_input_or_converted(part);
        let gram = is_gram && node.factors == 2 && node.parts[..2].iter().all(is_input);
        let mut own =
            Formula { value: node.value, gram, ..if is_epilogue { *formula } else { formula.bare(node.dtype) } };
        let (strides, temporary) = if index == tree.root() {
            own.types[Operand::Out as usize] = formula.types[Operand::Out as usize];
            (out.clone(), None)
        } else {
            own = own.with(Operand::Out, node.dtype);
            let shape: SmallVec<[_; 8]> = orders[index].iter().map(|&label| expression.extents[label]).collect();
            let form = Form::row_major(&shape, node.dtype)?;
            (Strides::of(&form.layout, orders[index].iter().copied()), Some(Temporary { form, offset }))
        };
        let (alpha, addend) = (is_epilogue.then_some(description.alpha), addend.first().copied());
        schedule.push(expression, factors, Output { formula: own, alpha, addend, strides: &strides, temporary })?;
        drop(parts);
        (known[index].0, known[index].1) =
            (Source::Temporary(schedule.steps.len() - 1), strides.repeated(&node.repeated));
    }
    Ok(schedule)
}

/// Whether two inputs that start at one address hold the same elements, with n for m. So then do their conversions.
fn inputs_mirror(Description { expression, factors, .. }: &Description) -> bool {
    let [a, b] = [0, 1].map(|input| &expression.inputs[input]);
    let mode = |(label, &extent)| Mode::new(extent, [a.along(label), b.along(label)]);
    let modes: Vec<_> = expression.extents.iter().enumerate().map(mode).collect();
    factors[0].dtype == factors[1].dtype && mirrors(&modes[..expression.rank], &modes[expression.rank..])
}

/// The normal form of a grouped or scaled product, whose labels have these modes.
fn with_extras(formula: Formula, extras: &Extras, mode: impl Fn(usize) -> Mode) -> (Problem, Binding) {
    let mut extra = extras.extra.clone();
    if let (Extra::Groups(groups), Some(label)) = (&mut extra, extras.groups) {
        groups.each = mode(label);
    }
    let batch: Vec<_> = (0..extras.batch).map(&mode).collect();
    normalise_extra(formula, &batch, &extras.roles.map(|label| label.map_or(Mode::UNIT, &mode)), extra)
}

impl Schedule {
    /// Adds a row-major copy of an input, which lies after the other temporaries.
    fn copy_input(&mut self, call: &Call, index: usize) -> Result<()> {
        let input @ Form { layout, dtype, .. } = &call.inputs[index];
        let (form, offset) = (Form::row_major(layout.shape(), *dtype)?, self.arena);
        self.arena += form.bytes();
        if let Some(limit) = call.options.max_bytes.filter(|&limit| limit < self.arena) {
            let name = call.kind.input_name(index);
            fail!(OutOfMemory, "a copy of {name} needs {} bytes, and the limit is {limit}", self.arena);
        }
        let modes =
            layout.axes().zip(form.layout.strides()).map(|((extent, a), &out)| Mode::new(extent, [a, 0, 0, out]));
        let mut formula = Formula::plain(Value::Convert, *dtype, *dtype);
        formula.types[Operand::A as usize] = Some(input.operand_type());
        let (problem, binding) = normalise(formula, Alpha::One, &modes.collect::<Vec<_>>(), &[])?.expect("not empty");
        let (sources, temporary) =
            ([Source::Input(index), Source::Unread, Source::Unread], Some(Temporary { form, offset }));
        self.steps.push(Step { problem, binding, sources, has_scalars: false, temporary, verb: "copy" });
        Ok(())
    }

    /// Adds the step that writes the output's labels and sums the factors' others, unless the output is empty.
    fn push(&mut self, expression: &Expression, factors: &[Factor], output: Output) -> Result<()> {
        let Output { mut formula, alpha, addend, strides: out, temporary } = output;
        let along = |index: usize, label| factors.get(index).map_or(0, |factor| factor.strides.along(label));
        let added = |label| addend.map_or(0, |addend| addend.strides.along(label));
        let mode = |l: usize| Mode::new(expression.extents[l], [along(0, l), along(1, l), added(l), out.along(l)]);
        let kept: SmallVec<[_; 8]> = out.labels().map(mode).collect();
        let mut summed = SmallVec::<[Mode; 8]>::new();
        // The labels that a conversion drops are those along which its input repeats.
        for (index, factor) in factors.iter().enumerate().filter(|_| formula.value != Value::Convert) {
            let is_new = |label: usize| !factors[..index].iter().any(|earlier| earlier.strides.has(label));
            summed.extend(factor.strides.labels().filter(|&label| !out.has(label) && is_new(label)).map(mode));
        }

        let ([a, b], verb) = match (factors, formula.value) {
            ([], _) => ([Source::Unread; 2], "write the result without reading the inputs"),
            ([a], Value::Product) => ([a.source, Source::One], "sum"),
            ([a], Value::Convert) => ([a.source, Source::Unread], "convert"),
            ([a], _) => ([a.source, Source::Unread], "map"),
            ([a, b, ..], Value::Product) => ([a.source, b.source], "contract"),
            ([a, b, ..], _) => ([a.source, b.source], "map"),
        };
        let stored = |index: usize| factors.get(index).map(|factor| factor.stored);
        formula.types[Operand::A as usize] = stored(0);
        formula.types[Operand::B as usize] =
            if b == Source::One { stored(0).map(|a| a.dtype.real().into()) } else { stored(1) };
        formula.types[Operand::Addend as usize] = addend.map(|addend| addend.stored);
        if formula.value != Value::Convert {
            formula.types.iter_mut().flatten().for_each(|operand| operand.dtype = arithmetic::stand_in(operand.dtype));
        }
        let class = if factors.is_empty() { Alpha::Zero } else { alpha.unwrap_or(Alpha::One) };
        let normal = match &expression.extras {
            Some(extras) if factors.len() == 2 => Some(with_extras(formula, extras, mode)),
            _ => normalise(formula, class, &kept, &summed)?,
        };
        if let Some((problem, binding)) = normal {
            let sources = [a, b, addend.map_or(Source::Unread, |addend| addend.source)];
            self.steps.push(Step { problem, binding, sources, has_scalars: alpha.is_some(), temporary, verb });
        }
        Ok(())
    }
}
