//! A call's name and options, and the operation that they describe.

use anystride::{Activation, DType, Op, Precision, Scalar, View};
use anystride_core::{Complex, Storage};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyComplex, PyFloat, PyInt};

use crate::errors::OrRaise;

pub const ACTIVATIONS: [(&str, Activation); 4] = [
    ("relu", Activation::Relu),
    ("gelu", Activation::Gelu),
    ("gelu_tanh", Activation::GeluTanh),
    ("silu", Activation::Silu),
];
pub const PRECISIONS: [(&str, Precision); 3] =
    [("full", Precision::Full), ("ieee", Precision::Ieee), ("tf32", Precision::Tf32)];
const QUESTIONS: [(&str, Question); 2] = [("plan", Question::Plan), ("dtype", Question::DType)];

/// All of a call but its arrays. `_native.pyi` says what each keyword means.
#[pyclass(frozen, module = "anystride._native")]
pub struct Request {
    pub operation: PyBackedStr,
    equation: Option<PyBackedStr>,
    plus: bool,
    alpha: Option<Scalar>,
    beta: Option<Scalar>,
    activation: Option<Activation>,
    precision: Option<Precision>,
    /// The result's dtype, if the caller chose it.
    pub dtype: Option<DType>,
    path: Option<Vec<Vec<usize>>>,
    max_bytes: Option<usize>,
    conj: Option<Vec<bool>>,
    scales: (bool, bool),
    pub block: Option<Vec<Option<usize>>>,
    pub reversed_axes: bool,
    pub question: Option<Question>,
}

/// What a call gives in place of its result.
#[derive(Clone, Copy, PartialEq)]
pub enum Question {
    Plan,
    DType,
}

#[pymethods]
impl Request {
    #[new]
    #[pyo3(signature = (
        operation, *, equation = None, plus = false, alpha = None, beta = None, activation = None, precision = None,
        dtype = None, path = None, max_bytes = None, conj = None, scales = (false, false), block = None,
        reversed_axes = false, question = None,
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        operation: PyBackedStr,
        equation: Option<PyBackedStr>,
        plus: bool,
        alpha: Option<&Bound<'_, PyAny>>,
        beta: Option<&Bound<'_, PyAny>>,
        activation: Option<&Bound<'_, PyAny>>,
        precision: Option<&Bound<'_, PyAny>>,
        dtype: Option<&str>,
        path: Option<&Bound<'_, PyAny>>,
        max_bytes: Option<&Bound<'_, PyAny>>,
        conj: Option<&Bound<'_, PyAny>>,
        scales: (bool, bool),
        block: Option<&Bound<'_, PyAny>>,
        reversed_axes: bool,
        question: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        Ok(Self {
            operation,
            equation,
            plus,
            alpha: alpha.map(|value| scalar("alpha", value)).transpose()?,
            beta: beta.map(|value| scalar("beta", value)).transpose()?,
            activation: activation.map(|name| choice("activation", name, &ACTIVATIONS)).transpose()?,
            precision: precision.map(|name| choice("precision", name, &PRECISIONS)).transpose()?,
            dtype: dtype.map(|name| name.parse().or_raise()).transpose()?,
            path: path.map(read_path).transpose()?,
            max_bytes: max_bytes.map(read_max_bytes).transpose()?,
            conj: conj.map(read_flags).transpose()?,
            scales,
            block: block.map(read_block).transpose()?,
            reversed_axes,
            question: question.map(|name| choice("question", name, &QUESTIONS)).transpose()?,
        })
    }

    #[getter(operation)]
    fn name(&self) -> &str {
        &self.operation
    }

    #[getter]
    fn dtype(&self) -> Option<&'static str> {
        self.dtype.map(DType::name)
    }

    #[getter]
    fn addend_at(&self) -> Option<isize> {
        let has_t = matches!(&*self.operation, "addmm" | "addmv" | "addr" | "addbmm" | "baddbmm" | "add_product");
        if self.plus { Some(-1) } else { has_t.then_some(0) }
    }
}

impl Request {
    /// Conjugates the factors that `conj` marks.
    pub fn conjugate(&self, operands: &mut [View]) -> PyResult<()> {
        let Some(flags) = &self.conj else { return Ok(()) };
        let factors = match (self.addend_at(), operands) {
            (_, operands) if &*self.operation == "grouped_matmul" => &mut operands[..2],
            (Some(0), [_, factors @ ..]) | (Some(_), [factors @ .., _]) | (_, factors) => factors,
        };
        check_flags(&self.operation, flags, factors.len())?;
        factors.iter_mut().zip(flags).filter(|(_, flag)| **flag).for_each(|(factor, _)| *factor = factor.conj());
        Ok(())
    }

    /// The operation on these operands, which are in the order of the Python function's parameters.
    pub fn op<'v>(&self, operands: &'v [View<'v>]) -> PyResult<Op<'v>> {
        let (operands, addend) = match operands {
            [operands @ .., addend] if self.plus => (operands, Some(addend)),
            _ => (operands, None),
        };
        let mut op = match (&*self.operation, operands) {
            ("addmm", [t, a, b]) => anystride::addmm(t, a, b),
            ("addmv", [t, a, x]) => anystride::addmv(t, a, x),
            ("addr", [t, x, y]) => anystride::addr(t, x, y),
            ("addbmm", [t, a, b]) => anystride::addbmm(t, a, b),
            ("baddbmm", [t, a, b]) => anystride::baddbmm(t, a, b),
            ("add_product", [t, a, b]) => anystride::add_product(t, a, b),
            ("matmul", [a, b]) => anystride::matmul(a, b),
            ("grouped_matmul", [a, b, ends]) => anystride::grouped_matmul(a, b, ends),
            ("scaled_matmul", [a, b, scales @ ..]) => {
                let mut scales = scales.iter().cloned();
                let [a_scale, b_scale] = <[_; 2]>::from(self.scales).map(|is_given| is_given.then(|| scales.next())?);
                anystride::scaled_matmul(a, b, a_scale, b_scale)
            }
            ("dot" | "vdot", [a, b]) => anystride::dot(a, b),
            ("einsum", factors) => anystride::einsum(self.equation.as_deref().unwrap_or_default(), factors),
            ("add", [t, x]) => anystride::add(t, x),
            ("copy", [x]) => anystride::copy(x),
            ("abs", [x]) => anystride::abs(x),
            ("abs_backward", [x, grad]) => anystride::abs_backward(x, grad),
            (name, _) => return Err(PyTypeError::new_err(format!("no {name} takes {} operands", operands.len()))),
        };
        if let Some(addend) = addend {
            op = op.plus(addend);
        }
        if let Some(path) = &self.path {
            op = op.path(path);
        }
        if let Some(bytes) = self.max_bytes {
            op = op.max_bytes(bytes);
        }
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

pub fn read_path(path: &Bound<'_, PyAny>) -> PyResult<Vec<Vec<usize>>> {
    path.extract().map_err(|_| PyValueError::new_err("einsum: a path's positions must be integers from 0"))
}

/// Reads a count of bytes, which may be written as a float such as 1e9.
pub fn read_max_bytes(bytes: &Bound<'_, PyAny>) -> PyResult<usize> {
    let message = || format!("max_bytes is {bytes:?}; it must be a number of bytes");
    match bytes.extract::<f64>() {
        Ok(bytes) if bytes >= 0.0 => Ok(bytes as usize),
        Ok(_) => Err(PyValueError::new_err(message())),
        Err(_) => Err(PyTypeError::new_err(message())),
    }
}

fn read_block(block: &Bound<'_, PyAny>) -> PyResult<Vec<Option<usize>>> {
    let message = || format!("quantize: block is {block:?}; it must be a sequence of 1, 128 and None");
    block.extract().map_err(|_| PyTypeError::new_err(message()))
}

/// Reads `conj`, for an operation with this many factors.
#[pyfunction]
pub fn flags(operation: &str, conj: &Bound<'_, PyAny>, factors: usize) -> PyResult<Vec<bool>> {
    let flags = if conj.is_none() { vec![false; factors] } else { read_flags(conj)? };
    check_flags(operation, &flags, factors).map(|()| flags)
}

fn read_flags(conj: &Bound<'_, PyAny>) -> PyResult<Vec<bool>> {
    let flag = |x: Bound<'_, PyAny>| x.extract().ok().or(x.extract::<u8>().ok().filter(|&x| x < 2).map(|x| x == 1));
    let flags = conj.extract::<Vec<_>>().ok().and_then(|items| items.into_iter().map(flag).collect());
    flags.ok_or_else(|| PyTypeError::new_err(format!("conj is {conj:?}; it must have a bool for each factor")))
}

fn check_flags(operation: &str, flags: &[bool], factors: usize) -> PyResult<()> {
    match flags.len() {
        count if count == factors => Ok(()),
        count => Err(PyValueError::new_err(format!(
            "{operation}: conj has a length of {count}; it must have a flag for each of the {factors} factors"
        ))),
    }
}

/// Reads a number. Integer operands get it exactly, or refuse it.
fn scalar(parameter: &str, value: &Bound<'_, PyAny>) -> PyResult<Scalar> {
    let py = value.py();
    if let Ok(float) = value.cast_exact::<PyFloat>() {
        return Ok(float.value().into());
    }
    if !value.is_exact_instance_of::<PyInt>() {
        if value.getattr_opt(intern!(py, "requires_grad"))?.map_or(Ok(false), |flag| flag.is_truthy())? {
            return Err(PyValueError::new_err(format!("{parameter} requires grad, and would get none; detach it")));
        }
        // The libraries' complex scalars are not all Python's, and would become floats by dropping a part.
        let dtype = value.getattr_opt(intern!(py, "dtype"))?.map(|dtype| dtype.to_string());
        if value.is_instance_of::<PyComplex>() || dtype.is_some_and(|dtype| dtype.contains("complex")) {
            let number = py.get_type::<PyComplex>().call1((value,))?.cast_into::<PyComplex>()?;
            return Ok(Complex::new(number.real(), number.imag()).into());
        }
    }
    if let Ok(integer) = value.extract::<i64>().map(Scalar::from).or_else(|_| value.extract::<u64>().map(Scalar::from))
    {
        return Ok(integer);
    }
    let is_number = value.is_instance(&py.import("numbers")?.getattr("Number")?)?;
    match value.extract::<f64>() {
        Ok(float) if is_number && value.ne(float)? => Ok(anystride::internal::rounded(float)),
        Ok(float) => Ok(float.into()),
        Err(_) => Err(PyTypeError::new_err(format!("{parameter} is {value:?}; it must be a real or complex number"))),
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
