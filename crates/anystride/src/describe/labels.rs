//! Reads an einsum's equation against its operands' shapes, and gives each axis a label.

use std::fmt;

use anystride_core::{MOST_AXES, fail};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::MOST_OPERANDS;
use super::equation::{Equation, Token, quoted};
use super::expression::{Expression, broadcast_extent};
use crate::Result;
use crate::form::Form;

/// What the equation calls one axis. The order is that of an implicit output.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Name {
    /// An axis of the ellipsis, counted from its end: -1 is the last.
    Ellipsis(isize),
    Letter(char),
    Number(usize),
}

type Names = SmallVec<[Name; 8]>;

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ellipsis(axis) => write!(f, "axis {axis} of `...`"),
            Self::Letter(letter) => write!(f, "label `{letter}`"),
            Self::Number(number) => write!(f, "label {number}"),
        }
    }
}

/// What the operands say of one name.
#[derive(Clone, Copy)]
pub struct Axis {
    pub name: Name,
    pub extent: usize,
    /// The operand that gave the extent.
    operand: usize,
    uses: usize,
}

/// An equation with nothing left implicit. Labels are numbered as in an [`Expression`].
pub struct Labelling {
    /// What each label stands for.
    pub axes: SmallVec<[Axis; 8]>,
    pub rank: usize,
    /// The label of each axis of each operand, one operand after another.
    labels: SmallVec<[usize; 16]>,
}

impl Labelling {
    pub fn new(equation: &Equation, operands: &[Form]) -> Result<Self> {
        if !(1..=MOST_OPERANDS).contains(&operands.len()) {
            let given = if operands.is_empty() { "none" } else { "more" };
            fail!(Argument, "it takes 1 to {MOST_OPERANDS} operands, but was given {given}");
        }
        let tokens = equation.tokens()?;
        let mut sides = tokens.split(|&token| token == Token::Arrow);
        let terms = sides.next().unwrap_or_default().split(|&token| token == Token::Comma);
        if terms.clone().count() != operands.len() {
            let (terms, operands) = (terms.count(), operands.len());
            fail!(Argument, "the number of terms in {equation} ({terms}) must equal that of the operands ({operands})");
        }

        // Labels are first numbered as they appear.
        let mut found = Self { axes: SmallVec::new(), rank: 0, labels: SmallVec::new() };
        let mut by_name = FxHashMap::with_capacity_and_hasher(tokens.len(), FxBuildHasher);
        for (operand, term) in terms.enumerate() {
            found.add(operands, operand, term, &mut by_name)?;
        }
        let mut order = SmallVec::<[usize; 8]>::new();
        for name in found.output(sides.next(), equation)? {
            match by_name.get(&name) {
                None => fail!(Argument, "the output of {equation} has {name}, which no operand has"),
                Some(label) if order.contains(label) => {
                    fail!(Argument, "the output of {equation} has {name} twice; it may have each once")
                }
                Some(&label) => order.push(label),
            }
        }
        Ok(found.with_output_first(&order))
    }

    /// The labels of each operand's axes.
    pub fn terms(&self, operands: &[Form]) -> impl Iterator<Item = &[usize]> {
        let mut rest = &self.labels[..];
        operands.iter().map(move |form| rest.split_off(..form.layout.rank()).expect("each axis has a label"))
    }

    pub fn expression(&self, operands: &[Form]) -> Expression {
        let extents: SmallVec<[_; 8]> = self.axes.iter().map(|axis| axis.extent).collect();
        let empty = Expression::new(&extents[..self.rank], &extents[self.rank..]);
        self.terms(operands).zip(operands).fold(empty, |all, (term, x)| all.input(&x.layout, term.iter().copied()))
    }

    /// Labels one operand's axes, and broadcasts their extents with those of the operands before it.
    fn add(
        &mut self,
        operands: &[Form],
        operand: usize,
        term: &[Token],
        by_name: &mut FxHashMap<Name, usize>,
    ) -> Result<()> {
        let shape = operands[operand].layout.shape();
        let has_ellipsis = term.contains(&Token::Ellipsis);
        let named = term.len() - usize::from(has_ellipsis);
        if shape.len() < named || (shape.len() > named && !has_ellipsis) {
            let bound = if has_ellipsis { "at least " } else { "" };
            fail!(Shape, "operand {operand} is {shape:?}, but {} needs a rank of {bound}{named}", quoted(term));
        }
        let names = names(term, shape.len() - named);
        for (&name, &extent) in names.iter().zip(shape) {
            if let Some((_, other)) = names.iter().zip(shape).find(|&(&twin, &other)| twin == name && other != extent) {
                fail!(Shape, "operand {operand} is {shape:?}; {name} takes a diagonal, so {extent} must equal {other}");
            }
            let label = *by_name.entry(name).or_insert(self.axes.len());
            if label == self.axes.len() {
                self.axes.push(Axis { name, extent, operand, uses: 0 });
            }
            let axis = &mut self.axes[label];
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
            self.labels.push(label);
        }
        Ok(())
    }

    /// The names of the output's axes: those of its term, or else the ellipsis and the labels that occur once.
    fn output(&self, term: Option<&[Token]>, equation: &Equation) -> Result<Names> {
        let unnamed = |axis: &&Axis| matches!(axis.name, Name::Ellipsis(_));
        let names = match term {
            Some(term) => names(term, self.axes.iter().filter(unnamed).count()),
            None => {
                let kept = self.axes.iter().filter(|axis| unnamed(axis) || axis.uses == 1);
                let mut names: Names = kept.map(|axis| axis.name).collect();
                names.sort_unstable();
                names
            }
        };
        if names.len() > MOST_AXES {
            fail!(Shape, "the output of {equation} has {} axes; the most is {MOST_AXES}", names.len());
        }
        Ok(names)
    }

    /// Numbers the labels anew, beginning with these.
    fn with_output_first(self, output: &[usize]) -> Self {
        let summed = (0..self.axes.len()).filter(|label| !output.contains(label));
        let (mut axes, mut renumbered) = (SmallVec::new(), SmallVec::<[usize; 8]>::from_elem(0, self.axes.len()));
        for label in output.iter().copied().chain(summed) {
            renumbered[label] = axes.len();
            axes.push(self.axes[label]);
        }
        Self { axes, rank: output.len(), labels: self.labels.iter().map(|&label| renumbered[label]).collect() }
    }
}

/// The name of each axis of a term whose ellipsis stands for `unnamed` of them.
fn names(term: &[Token], unnamed: usize) -> Names {
    let mut names = Names::new();
    for token in term {
        match *token {
            Token::Letter(letter) => names.push(Name::Letter(letter)),
            Token::Number(number) => names.push(Name::Number(number)),
            Token::Ellipsis => names.extend((-(unnamed as isize)..0).map(Name::Ellipsis)),
            Token::Comma | Token::Arrow => unreachable!("they end a term"),
        }
    }
    names
}
