//! Reads an einsum equation against its operands' shapes.

use std::fmt;

use anystride_core::{MOST_AXES, fail};

use super::MOST_OPERANDS;
use super::expression::{Expression, broadcast_extent};
use crate::Result;
use crate::form::Form;

/// What the equation calls one axis. The order is that of an implicit output.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Name {
    /// An axis of the ellipsis, counted from its end: -1 is the last.
    Ellipsis(isize),
    Letter(char),
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ellipsis(axis) => write!(f, "axis {axis} of `...`"),
            Self::Letter(letter) => write!(f, "label `{letter}`"),
        }
    }
}

/// The part of an equation for one operand or for the output.
struct Subscripts<'a> {
    text: &'a str,
    letters: Vec<Name>,
    /// How many letters come before the ellipsis, if there is one.
    ellipsis: Option<usize>,
}

impl<'a> Subscripts<'a> {
    fn parse(text: &'a str, equation: &str) -> Result<Self> {
        let (before, after) = text.split_once("...").map_or((text, None), |(before, after)| (before, Some(after)));
        let symbols = |part: &'a str| part.chars().filter(|symbol| !symbol.is_whitespace());
        let letter = |symbol: char| match symbol {
            _ if symbol.is_alphabetic() => Ok(Name::Letter(symbol)),
            '.' => fail!(Argument, "`{equation}` has a stray `.`; each term may have one ellipsis, written `...`"),
            _ => fail!(Argument, "`{equation}` has a stray `{symbol}`; it takes letters, `...`, commas and one `->`"),
        };
        let letters = symbols(before).chain(symbols(after.unwrap_or(""))).map(letter).collect::<Result<_>>()?;
        Ok(Self { text: text.trim(), letters, ellipsis: after.map(|_| symbols(before).count()) })
    }

    /// The name of each axis, if the ellipsis stands for `unnamed` of them.
    fn names(&self, unnamed: usize) -> Vec<Name> {
        let mut names = self.letters.clone();
        if let Some(start) = self.ellipsis {
            names.splice(start..start, (-(unnamed as isize)..0).map(Name::Ellipsis));
        }
        names
    }

    /// The name of each axis of an operand.
    fn names_of(&self, operand: usize, shape: &[usize]) -> Result<Vec<Name>> {
        let (text, letters) = (self.text, self.letters.len());
        match shape.len().checked_sub(letters) {
            Some(unnamed) if unnamed == 0 || self.ellipsis.is_some() => Ok(self.names(unnamed)),
            _ => {
                let bound = if self.ellipsis.is_some() { "at least " } else { "" };
                fail!(Shape, "operand {operand} is {shape:?}, but `{text}` needs a rank of {bound}{letters}")
            }
        }
    }
}

/// What the operands say of one name.
struct Axis {
    name: Name,
    extent: usize,
    /// The operand that gave the extent.
    operand: usize,
    uses: usize,
}

pub fn expression(equation: &str, operands: &[Form]) -> Result<Expression> {
    if !(1..=MOST_OPERANDS).contains(&operands.len()) {
        let given = if operands.is_empty() { "none" } else { "more" };
        fail!(Argument, "it takes 1 to {MOST_OPERANDS} operands, but was given {given}");
    }
    let (left, right) = equation.split_once("->").map_or((equation, None), |(left, right)| (left, Some(right)));
    let terms = left.split(',').map(|text| Subscripts::parse(text, equation)).collect::<Result<Vec<_>>>()?;
    let output = right.map(|text| Subscripts::parse(text, equation)).transpose()?;
    if terms.len() != operands.len() {
        let (terms, operands) = (terms.len(), operands.len());
        fail!(Argument, "the number of terms in `{equation}` ({terms}) must equal that of the operands ({operands})");
    }
    let names = (terms.iter().zip(operands).enumerate())
        .map(|(operand, (term, form))| term.names_of(operand, form.layout.shape()))
        .collect::<Result<Vec<_>>>()?;

    let mut axes = axes(&names, operands)?;
    let output = output_names(output, &axes, equation)?;
    axes.sort_by_key(|axis| output.iter().position(|&name| name == axis.name).unwrap_or(usize::MAX));
    let extents: Vec<_> = axes.iter().map(|axis| axis.extent).collect();
    let (shape, summed) = extents.split_at(output.len());
    let label = |name: &Name| axes.iter().position(|axis| axis.name == *name).expect("every name has an axis");
    let inputs = names.iter().zip(operands);
    Ok(inputs.fold(Expression::new(shape, summed), |all, (names, x)| all.input(&x.layout, names.iter().map(label))))
}

/// Each name once, with the extent to which its axes broadcast.
fn axes(names: &[Vec<Name>], operands: &[Form]) -> Result<Vec<Axis>> {
    let mut axes = Vec::<Axis>::new();
    for (operand, (names, form)) in names.iter().zip(operands).enumerate() {
        let shape = form.layout.shape();
        for (&name, &extent) in names.iter().zip(shape) {
            if let Some((_, other)) = names.iter().zip(shape).find(|&(&twin, &other)| twin == name && other != extent) {
                fail!(Shape, "operand {operand} is {shape:?}; {name} takes a diagonal, so {extent} must equal {other}");
            }
            let Some(axis) = axes.iter_mut().find(|axis| axis.name == name) else {
                axes.push(Axis { name, extent, operand, uses: 1 });
                continue;
            };
            let Some(common) = broadcast_extent(axis.extent, extent) else {
                let (first, known) = (axis.operand, axis.extent);
                fail!(
                    Shape,
                    "operand {first} is {:?} and operand {operand} is {shape:?}; the extents of {name} ({known} and \
                     {extent}) must be equal or 1",
                    operands[first].layout.shape()
                );
            };
            if common != axis.extent {
                (axis.extent, axis.operand) = (common, operand);
            }
            axis.uses += 1;
        }
    }
    Ok(axes)
}

fn output_names(output: Option<Subscripts>, axes: &[Axis], equation: &str) -> Result<Vec<Name>> {
    let unnamed = |axis: &&Axis| matches!(axis.name, Name::Ellipsis(_));
    let names = match output {
        Some(output) => output.names(axes.iter().filter(unnamed).count()),
        None => {
            let mut names: Vec<_> =
                axes.iter().filter(|axis| unnamed(axis) || axis.uses == 1).map(|a| a.name).collect();
            names.sort_unstable();
            names
        }
    };
    for (position, name) in names.iter().enumerate() {
        if !axes.iter().any(|axis| axis.name == *name) {
            fail!(Argument, "the output of `{equation}` has {name}, which no operand has");
        }
        if names[..position].contains(name) {
            fail!(Argument, "the output of `{equation}` has {name} twice; it may have each once");
        }
    }
    if names.len() > MOST_AXES {
        fail!(Shape, "the output of `{equation}` has {} axes; the most is {MOST_AXES}", names.len());
    }
    Ok(names)
}
