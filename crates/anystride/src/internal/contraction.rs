//! What the front ends ask about an einsum without running it, so that none needs a parser or a search of its own.

use anystride_core::{Layout, within};

use crate::describe::{Call, Equation, Kind, Labelling, Options, Target};
use crate::form::Form;
use crate::schedule::Order;
use crate::{DType, Result};

/// An einsum of operands that have only shapes.
pub struct Contraction {
    call: Call,
    labelling: Labelling,
}

/// An einsum's order.
pub struct Account {
    /// In NumPy's form.
    pub path: Vec<Vec<usize>>,
    /// Those of all its steps together.
    pub multiplies: f64,
    /// The rest, for people.
    pub text: String,
}

impl Contraction {
    /// Checks an equation against its operands' shapes.
    pub fn new(equation: &str, shapes: &[Vec<usize>], dtype: DType) -> Result<Self> {
        let equation = Equation::from(equation);
        let form = |shape: &Vec<usize>| Ok(Form::new(Layout::new(shape, &vec![1; shape.len()])?, dtype));
        let inputs: Result<smallvec::SmallVec<_>> = shapes.iter().map(form).collect();
        let read = inputs.and_then(|inputs| Ok((Labelling::new(&equation, &inputs)?, inputs)));
        let (labelling, inputs) = read.map_err(|cause| within("einsum", cause))?;
        let (kind, target) = (Kind::Einsum(equation), Target::Fresh(None));
        Ok(Self {
            call: Call { kind, inputs, addend: None, target, options: Options::DEFAULT, shares_memory: false },
            labelling,
        })
    }

    /// The label of each axis of each operand. Labels are numbered from 0, and the output has the first
    /// [`rank`](Self::rank) of them, in order.
    pub fn terms(&self) -> Vec<Vec<usize>> {
        self.labelling.terms(&self.call.inputs).map(<[_]>::to_vec).collect()
    }

    /// The number of the output's axes.
    pub fn rank(&self) -> usize {
        self.labelling.rank
    }

    /// The order that a call with these options takes.
    pub fn order(mut self, path: Option<&[Vec<usize>]>, max_bytes: Option<usize>) -> Result<Account> {
        let path = path.map(|steps| steps.iter().map(|step| step[..].into()).collect());
        self.call.options = Options { path, max_bytes, ..Options::DEFAULT };
        self.account().map_err(|cause| within("einsum", cause))
    }

    fn account(&self) -> Result<Account> {
        let description = self.call.describe()?;
        let order = Order::new(&self.call, &description)?;
        let mut path: Vec<_> = order.path().into_iter().map(Vec::from).collect();
        if path.is_empty() {
            path.push(vec![0]);
        }
        let multiplies = order.multiplies(&description.expression);
        let mut lines = vec![
            format!("operands: {}", self.call.inputs.len()),
            format!("multiplies: {multiplies:.3e}"),
            format!("peak memory of the intermediates: {} bytes", order.bytes),
        ];
        for (axis, extent) in self.labelling.axes.iter().zip(&order.extents).filter(|(axis, x)| **x < axis.extent) {
            lines.push(format!("{} ({}) is cut into slices of {extent}", axis.name, axis.extent));
        }
        for (index, (step, shape)) in path.iter().zip(order.product_shapes()).enumerate() {
            lines.push(format!("{}. {step:?} gives {shape:?}", index + 1));
        }
        Ok(Account { path, multiplies, text: lines.join("\n") })
    }
}
