//! A call's name and options, and the operation that they describe.

use anystride::{Activation, DType, Op, Precision, Scalar, View};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyString, PyTuple};

use crate::errors::OrRaise;

/// Python's tuple `(name, equation, alpha, beta, activation, precision, dtype)`. Every field but the name may be `None`.
pub struct Request<'a, 'py> {
    name: Borrowed<'a, 'py, PyString>,
    equation: Option<Borrowed<'a, 'py, PyString>>,
    alpha: Option<Scalar>,
    beta: Option<Scalar>,
    activation: Option<Activation>,
    precision: Option<Precision>,
    /// The result's dtype, if the caller chose it.
    pub dtype: Option<DType>,
}

impl<'a, 'py> Request<'a, 'py> {
    pub fn read(fields: &'a Bound<'py, PyTuple>) -> PyResult<Self> {
        let field = |index| fields.get_borrowed_item(index).map(|value| (!value.is_none()).then_some(value));
        let activations = [("relu", Activation::Relu), ("gelu", Activation::Gelu), ("gelu_tanh", Activation::GeluTanh)];
        let precisions = [("full", Precision::Full), ("ieee", Precision::Ieee), ("tf32", Precision::Tf32)];
        Ok(Self {
            name: fields.get_borrowed_item(0)?.cast()?,
            equation: field(1)?.map(|text| text.cast()).transpose()?,
            alpha: field(2)?.map(|value| scalar("alpha", &value)).transpose()?,
            beta: field(3)?.map(|value| scalar("beta", &value)).transpose()?,
            activation: field(4)?.map(|name| choice("activation", &name, &activations)).transpose()?,
            precision: field(5)?.map(|name| choice("precision", &name, &precisions)).transpose()?,
            dtype: field(6)?.map(|name| name.extract::<&str>()?.parse().or_raise()).transpose()?,
        })
    }

    pub fn name(&self) -> PyResult<&str> {
        self.name.to_str()
    }

    /// The operation on these operands, which are in the order of the Python function's parameters.
    pub fn operation<'v>(&'v self, operands: &'v [View<'v>]) -> PyResult<Op<'v>> {
        let equation = self.equation.as_ref().map_or(Ok(""), |text| text.to_str())?;
        let mut op = match (self.name()?, operands) {
            ("addmm", [t, a, b]) => anystride::addmm(t, a, b),
            ("addmv", [t, a, x]) => anystride::addmv(t, a, x),
            ("addr", [t, x, y]) => anystride::addr(t, x, y),
            ("addbmm", [t, a, b]) => anystride::addbmm(t, a, b),
            ("baddbmm", [t, a, b]) => anystride::baddbmm(t, a, b),
            ("add_product", [t, a, b]) => anystride::add_product(t, a, b),
            ("matmul", [a, b]) => anystride::matmul(a, b),
            ("dot", [a, b]) => anystride::dot(a, b),
            ("einsum", factors) => anystride::einsum(equation, factors),
            ("einsum with an addend", [factors @ .., addend]) => anystride::einsum(equation, factors).plus(addend),
            ("add", [t, x]) => anystride::add(t, x),
            ("copy", [x]) => anystride::copy(x),
            ("abs", [x]) => anystride::abs(x),
            ("abs_backward", [x, grad]) => anystride::abs_backward(x, grad),
            (name, _) => return Err(PyTypeError::new_err(format!("no {name} takes {} operands", operands.len()))),
        };
        if let Some(alpha) = self.alpha {
            op = op.alpha(alpha);
        }
        if let Some(beta) = self.beta {
            op = op.beta(beta);
        }
        if let Some(activation) = self.activation {
            op = op.activation(activation);
        }
        if let Some(precision) = self.precision {
            op = op.precision(precision);
        }
        Ok(op)
    }
}

/// Reads a real number. Integer operands get it exactly, or refuse it.
fn scalar(parameter: &str, value: &Bound<'_, PyAny>) -> PyResult<Scalar> {
    if let Ok(float) = value.cast_exact::<PyFloat>() {
        return Ok(float.value().into());
    }
    if !value.is_exact_instance_of::<PyInt>()
        && let Some(flag) = value.getattr_opt(intern!(value.py(), "requires_grad"))?
        && flag.is_truthy()?
    {
        return Err(PyValueError::new_err(format!("{parameter} requires grad, and would get none; detach it")));
    }
    if let Ok(integer) = value.extract::<i64>() {
        return Ok(integer.into());
    }
    // NumPy's complex numbers are not all Python's, and would convert by dropping their imaginary part.
    let numbers = value.py().import("numbers")?;
    let is_a = |kind| value.is_instance(&numbers.getattr(kind)?);
    match (!is_a("Complex")? || is_a("Real")?).then(|| value.extract::<f64>()) {
        Some(Ok(float)) if is_a("Number")? && value.ne(float)? => Ok(anystride::internal::rounded(float)),
        Some(Ok(float)) => Ok(float.into()),
        _ => Err(PyTypeError::new_err(format!("{parameter} is {value:?}; it must be a real number"))),
    }
}

/// Looks a name up among those that a parameter takes.
fn choice<T: Copy>(parameter: &str, name: &Bound<'_, PyAny>, choices: &[(&str, T)]) -> PyResult<T> {
    let given = name.extract::<&str>().ok();
    match choices.iter().find(|(known, _)| Some(*known) == given) {
        Some(&(_, value)) => Ok(value),
        None => {
            let known: Vec<_> = choices.iter().map(|(known, _)| format!("'{known}'")).collect();
            Err(PyValueError::new_err(format!("{parameter} is {name:?}; it must be one of {}", known.join(", "))))
        }
    }
}
