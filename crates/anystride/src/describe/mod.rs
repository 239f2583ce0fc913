//! Checks a call's shapes and dtypes, and says what it computes in terms that name no operation.

mod equation;
mod expression;
mod extras;
mod formula;
mod labels;
mod shapes;

use std::fmt;
use std::sync::Arc;

use anystride_core::{Activation, Alpha, Formula, OperandType, fail};
use smallvec::SmallVec;

pub use self::equation::{Equation, Token};
pub use self::expression::{Expression, Strides};
pub use self::extras::{Extras, scale_axes};
pub use self::labels::Labelling;
use crate::form::Form;
use crate::{DType, Input, Op, Precision, Result, View};

/// The most operands of one einsum.
pub const MOST_OPERANDS: usize = 10_000;

/// An order of contraction in NumPy's form: the positions that each step takes out of the list of factors.
pub type Path = Arc<[SmallVec<[usize; 2]>]>;

/// Which operation a call is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Dot,
    Addmv,
    Addr,
    Addmm,
    Gemm,
    Baddbmm,
    Addbmm,
    AddProduct,
    Matmul,
    /// Its third input is the ends.
    GroupedMatmul,
    /// With whether `a`, and whether `b`, has a scale. Those that there are follow them among the inputs.
    ScaledMatmul([bool; 2]),
    Einsum(Equation),
    Add,
    Copy,
    Abs,
    AbsBackward,
}

impl Kind {
    /// The operation's name, and those of its first two inputs.
    fn names(&self) -> (&'static str, [&'static str; 2]) {
        match self {
            Self::Dot => ("dot", ["a", "b"]),
            Self::Addmv => ("addmv", ["a", "x"]),
            Self::Addr => ("addr", ["x", "y"]),
            Self::Addmm => ("addmm", ["a", "b"]),
            Self::Gemm => ("gemm", ["a", "b"]),
            Self::Baddbmm => ("baddbmm", ["a", "b"]),
            Self::Addbmm => ("addbmm", ["a", "b"]),
            Self::AddProduct => ("add_product", ["a", "b"]),
            Self::Matmul => ("matmul", ["a", "b"]),
            Self::GroupedMatmul => ("grouped_matmul", ["a", "b"]),
            Self::ScaledMatmul(_) => ("scaled_matmul", ["a", "b"]),
            Self::Einsum(_) => ("einsum", ["", ""]),
            Self::Add => ("add", ["x", ""]),
            Self::Copy => ("copy", ["x", ""]),
            Self::Abs => ("abs", ["x", ""]),
            Self::AbsBackward => ("abs_backward", ["x", "grad"]),
        }
    }

    /// What messages call an input.
    pub fn input_name(&self, index: usize) -> String {
        match self {
            Self::Einsum(_) => format!("operand {index}"),
            Self::GroupedMatmul if index == 2 => "ends".to_owned(),
            Self::ScaledMatmul([true, _]) if index == 2 => "a_scale".to_owned(),
            Self::ScaledMatmul(_) if index >= 2 => "b_scale".to_owned(),
            _ => self.names().1[index].to_owned(),
        }
    }

    /// What messages call the addend.
    pub fn addend_name(&self) -> &'static str {
        match self {
            Self::Gemm => "c",
            _ if self.has_addend() => "t",
            _ => "the addend",
        }
    }

    /// Whether the addend is one of the operation's own arguments.
    pub fn has_addend(&self) -> bool {
        matches!(
            self,
            Self::Addmv
                | Self::Addr
                | Self::Addmm
                | Self::Gemm
                | Self::Baddbmm
                | Self::Addbmm
                | Self::AddProduct
                | Self::Add
        )
    }

    /// Whether each element of the result depends only on the inputs at its own index.
    pub fn is_map(&self) -> bool {
        matches!(self, Self::Add | Self::Copy | Self::Abs | Self::AbsBackward)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.names().0)
    }
}

/// What the builder's methods set, as far as checks and plans depend on it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    pub alpha: Alpha,
    /// `None` unless beta was set.
    pub beta: Option<Alpha>,
    /// Whether alpha, and whether beta, was given as a complex number.
    pub complex_scalars: [bool; 2],
    pub second_addend: bool,
    pub activation: Activation,
    pub precision: Precision,
    pub path: Option<Path>,
    /// The most bytes of temporaries that may live at once.
    pub max_bytes: Option<usize>,
    /// The plan to use wherever it applies.
    pub prefer: Option<&'static str>,
}

impl Options {
    pub const DEFAULT: Self = Self {
        alpha: Alpha::One,
        beta: None,
        complex_scalars: [false; 2],
        second_addend: false,
        activation: Activation::None,
        precision: Precision::Full,
        path: None,
        max_bytes: None,
        prefer: None,
    };
}

/// Where a call's result goes.
#[derive(Clone, Copy)]
pub enum Target<T> {
    Given(T),
    /// A new row-major tensor, of this dtype or else the operation's own.
    Fresh(Option<DType>),
}

/// A call without its pointers, devices and scalars: all that its steps depend on. `InPlace` has the output's form.
pub struct Call {
    pub kind: Kind,
    pub inputs: SmallVec<[Form; 2]>,
    pub addend: Option<Form>,
    pub target: Target<Form>,
    pub options: Options,
    /// Whether it has two inputs, which start at one address.
    pub shares_memory: bool,
}

#[inline(always)]
pub fn shares_memory(op: &Op) -> bool {
    matches!(op.inputs.as_slice(), [Input(Some(a)), Input(Some(b))] if a.pointer == b.pointer)
}

/// What a checked call computes.
#[derive(Clone)]
pub struct Description {
    /// It has the addend and the output as they are stored, and no factor.
    pub formula: Formula,
    pub factors: SmallVec<[OperandType; 8]>,
    pub accumulator: DType,
    pub alpha: Alpha,
    pub expression: Expression,
    /// The addend's strides; it has none if there is no addend.
    pub addend: Strides,
    pub out: Form,
}

impl Description {
    /// Whether no input is read, because alpha is 0 or some extent is.
    pub fn is_absent(&self) -> bool {
        self.alpha == Alpha::Zero || self.expression.extents.contains(&0)
    }

    /// The dtype in which parts of its sums add up to what the whole gives.
    pub fn partial_sums(&self) -> DType {
        if self.out.dtype == DType::Bool { DType::Bool } else { self.accumulator }
    }
}

impl Call {
    pub fn new(op: &Op, target: Target<&View>) -> Result<Self> {
        let form = |input: &Input| match (&input.0, target) {
            (Some(view), _) => Ok(view.form.clone()),
            (None, Target::Given(out)) => Ok(out.form.clone()),
            (None, Target::Fresh(_)) => {
                fail!(Argument, "`InPlace` means the output's old contents, which `eval` lacks; use `write_to`")
            }
        };
        Ok(Self {
            kind: op.kind.clone(),
            inputs: op.inputs.as_slice().iter().map(form).collect::<Result<_>>()?,
            addend: op.addend.as_ref().map(form).transpose()?,
            target: match target {
                Target::Given(out) => Target::Given(out.form.clone()),
                Target::Fresh(dtype) => Target::Fresh(dtype),
            },
            options: op.options.clone(),
            shares_memory: shares_memory(op),
        })
    }

    /// Whether [`Call::new`] would give this call.
    #[inline(always)]
    pub fn matches(&self, op: &Op, target: Target<&View>) -> bool {
        let inputs = op.inputs.as_slice();
        if self.kind != op.kind
            || self.options != op.options
            || self.inputs.len() != inputs.len()
            || self.shares_memory != shares_memory(op)
        {
            return false;
        }
        let out = match (&self.target, target) {
            (Target::Given(form), Target::Given(out)) if *form == out.form => Some(form),
            (Target::Fresh(ours), Target::Fresh(theirs)) if *ours == theirs => None,
            _ => return false,
        };
        for (form, input) in self.inputs.iter().zip(inputs) {
            if !input.has_form(form, out) {
                return false;
            }
        }
        match (&self.addend, &op.addend) {
            (Some(form), Some(addend)) => addend.has_form(form, out),
            (ours, theirs) => ours.is_none() && theirs.is_none(),
        }
    }

    /// Checks the call and says what it computes.
    pub fn describe(&self) -> Result<Description> {
        if self.options.second_addend {
            fail!(Argument, "it was given a second addend; an operation takes one");
        }
        if self.addend.is_none() && self.options.beta.is_some() {
            fail!(Argument, "beta is set, but there is no addend for it to multiply");
        }
        let expression = shapes::expression(self)?;
        let shape = expression.shape();
        let (formula, accumulator) = formula::formula(self, &expression)?;
        let out = match &self.target {
            Target::Given(out) if out.layout.shape() == shape => out.clone(),
            Target::Given(out) => {
                let (operands, out) = (self.operand_shapes(), out.layout.shape());
                fail!(Shape, "{operands}, so the output must be {shape:?}, but it is {out:?}")
            }
            Target::Fresh(_) => Form::row_major(shape, formula.out())?,
        };
        let addend = match self.addend.as_ref().map(|addend| (addend.layout.shape(), addend.layout.broadcast_to(shape)))
        {
            None => Strides::default(),
            Some((_, Ok(layout))) => Strides::of(&layout, 0..),
            Some((addend, Err(_))) => {
                fail!(Shape, "{} is {addend:?}; it must broadcast to the result's {shape:?}", self.kind.addend_name())
            }
        };
        let factors = self.inputs[..expression.inputs.len()].iter().map(Form::operand_type).collect();
        Ok(Description { formula, factors, accumulator, alpha: self.options.alpha, expression, addend, out })
    }

    /// `a is [3, 4] and b is [5, 2]`, with the addend if it shapes the result.
    fn operand_shapes(&self) -> String {
        let addend = self.addend.iter().filter(|_| matches!(self.kind, Kind::Add | Kind::AddProduct));
        let inputs = self.inputs.iter().enumerate().map(|(index, form)| (self.kind.input_name(index), form));
        let named = addend.map(|form| ("t".to_owned(), form)).chain(inputs);
        listed(named.map(|(name, form)| format!("{name} is {:?}", form.layout.shape())))
    }
}

/// `a, b and c`. A network's operands are cut short.
pub fn listed(mut parts: impl Iterator<Item = String>) -> String {
    let mut shown: Vec<_> = parts.by_ref().take(8).collect();
    let last = match parts.count() {
        0 => shown.pop().unwrap_or_default(),
        more => format!("{more} more"),
    };
    if shown.is_empty() { last } else { format!("{} and {last}", shown.join(", ")) }
}
