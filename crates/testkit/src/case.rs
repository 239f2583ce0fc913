//! The description of one call.

use std::fmt;

use crate::{Layout, Number, Type, Values};

/// The function that a case calls.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Operation {
    Dot,
    Addmv,
    Addr,
    Addmm,
    Baddbmm,
    Addbmm,
    AddProduct,
    Matmul,
    Einsum(String),
    Add,
    Copy,
    Abs,
    AbsBackward,
}

impl Operation {
    /// Whether the addend is one of its arguments.
    pub fn takes_addend(&self) -> bool {
        use Operation::*;
        matches!(self, Addmv | Addr | Addmm | Baddbmm | Addbmm | AddProduct | Add)
    }
}

/// The last function of the formula.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Activation {
    Relu,
    Gelu,
    GeluTanh,
    Silu,
}

/// Which methods an `f32` product may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Precision {
    Full,
    Ieee,
    Tf32,
}

/// An operand that is read.
#[derive(Clone, Debug)]
pub struct Input {
    /// The type of its elements.
    pub dtype: Type,
    /// Whether the call takes the conjugates of what is stored.
    pub conjugated: bool,
    /// What the oracle sees: the label and the extent of each axis. An extent of 1 broadcasts.
    pub axes: Vec<(usize, usize)>,
    /// What the library sees: the same elements in row-major order, perhaps in another shape. `None` is `InPlace`.
    pub layout: Option<Layout>,
}

/// One call: `out = activation(alpha * value + beta * addend)`. Labels that the output lacks are summed.
#[derive(Clone, Debug)]
pub struct Case {
    /// What the layouts were drawn from, and the data will be.
    pub seed: u64,
    /// The function to call.
    pub operation: Operation,
    /// The extent of each label.
    pub extents: Vec<usize>,
    /// The operands of the value.
    pub inputs: Vec<Input>,
    /// What beta multiplies.
    pub addend: Option<Input>,
    /// The labels of the output's axes.
    pub kept: Vec<usize>,
    /// The output, which may have further axes of extent 1.
    pub out: Layout,
    /// The output's type.
    pub out_dtype: Type,
    /// Whether the output stores the conjugates of the result.
    pub out_conjugated: bool,
    /// `None` leaves it unset.
    pub alpha: Option<Number>,
    /// `None` leaves it unset.
    pub beta: Option<Number>,
    /// `None` leaves it unset.
    pub activation: Option<Activation>,
    /// `None` leaves it unset.
    pub precision: Option<Precision>,
    /// What the operands hold.
    pub values: Values,
}

impl Case {
    /// A plain product of row-major operands, as einsum with an explicit output and no ellipsis. `extents` belong to
    /// the letters in the order of their first appearance.
    pub fn einsum(equation: &str, extents: &[usize], dtype: Type) -> Self {
        let mut letters = Vec::new();
        let mut labels = |term: &str| -> Vec<usize> {
            let label = |letter| {
                letters.iter().position(|&known| known == letter).unwrap_or_else(|| {
                    letters.push(letter);
                    letters.len() - 1
                })
            };
            term.chars().map(label).collect()
        };
        let dense = |labels: &[usize]| Layout::dense(&labels.iter().map(|&label| extents[label]).collect::<Vec<_>>());
        let (terms, result) = equation.split_once("->").expect("the output is explicit");
        let input = |labels: Vec<usize>| {
            let axes = labels.iter().map(|&label| (label, extents[label])).collect();
            Input { dtype, conjugated: false, axes, layout: Some(dense(&labels)) }
        };
        let inputs = terms.split(',').map(&mut labels).map(input).collect();
        let kept = labels(result);
        let out = dense(&kept);
        Self::plain(Operation::Einsum(equation.into()), extents.to_vec(), inputs, kept, out)
    }

    pub(crate) fn plain(
        operation: Operation,
        extents: Vec<usize>,
        inputs: Vec<Input>,
        kept: Vec<usize>,
        out: Layout,
    ) -> Self {
        Self {
            seed: 0,
            out_dtype: inputs[0].dtype,
            out_conjugated: false,
            operation,
            extents,
            inputs,
            addend: None,
            kept,
            out,
            alpha: None,
            beta: None,
            activation: None,
            precision: None,
            values: Values::Whole,
        }
    }

    /// The output's old contents as an operand.
    pub fn in_place(&self) -> Input {
        let axes = self.kept.iter().map(|&label| (label, self.extents[label])).collect();
        Input { dtype: self.out_dtype, conjugated: self.out_conjugated, axes, layout: None }
    }

    /// The type of the value.
    pub fn dtype(&self) -> Type {
        Type::holding(&self.factors().collect::<Vec<_>>())
    }

    fn factors(&self) -> impl Iterator<Item = Type> {
        self.inputs.iter().map(|input| if self.operation == Operation::Abs { input.dtype.real() } else { input.dtype })
    }

    /// The type in which the formula runs.
    pub fn accumulator(&self) -> Type {
        let others = self.read_addend().map(|addend| addend.dtype).into_iter().chain([self.out_dtype]);
        match Type::holding(&self.factors().chain(others).collect::<Vec<_>>()) {
            Type::F64 if !self.out_dtype.is_float() => [Type::I64, Type::U64][usize::from(self.is_unsigned())],
            widest => widest.accumulator(),
        }
    }

    fn is_unsigned(&self) -> bool {
        self.dtype().kind() == 1 && self.dtype().range().0 == 0
    }

    /// The labels that are summed.
    pub(crate) fn summed(&self) -> Vec<usize> {
        let used = |label: &usize| self.inputs.iter().flat_map(|input| &input.axes).any(|axis| axis.0 == *label);
        (0..self.extents.len()).filter(|label| used(label) && !self.kept.contains(label)).collect()
    }

    /// The number of terms in each sum.
    pub fn terms(&self) -> usize {
        self.summed().iter().map(|&label| self.extents[label]).product()
    }

    /// Whether the value's operands may be read.
    pub(crate) fn reads_inputs(&self) -> bool {
        self.alpha.is_none_or(|alpha| !alpha.is_zero())
    }

    /// The addend, if it may be read.
    pub(crate) fn read_addend(&self) -> Option<&Input> {
        self.addend.as_ref().filter(|_| self.beta.is_none_or(|beta| !beta.is_zero()))
    }
}

fn star(conjugated: bool) -> &'static str {
    if conjugated { "*" } else { "" }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.layout {
            Some(layout) => write!(f, "{}{} {layout}", self.dtype, star(self.conjugated)),
            None => f.write_str("InPlace"),
        }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "seed {}: {:?}, {:?} values", self.seed, self.operation, self.values)?;
        self.alpha.iter().try_for_each(|alpha| write!(f, ", alpha {alpha}"))?;
        self.beta.iter().try_for_each(|beta| write!(f, ", beta {beta}"))?;
        self.activation.iter().try_for_each(|activation| write!(f, ", {activation:?}"))?;
        self.precision.iter().try_for_each(|precision| write!(f, ", {precision:?}"))?;
        self.inputs.iter().try_for_each(|input| write!(f, "\n  input:  {input}"))?;
        self.addend.iter().try_for_each(|addend| write!(f, "\n  addend: {addend}"))?;
        write!(f, "\n  out:    {}{} {}", self.out_dtype, star(self.out_conjugated), self.out)
    }
}
