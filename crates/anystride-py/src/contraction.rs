//! The library's parser and search, for the modules that derive other calls from an einsum.

use anystride::DType;
use anystride::internal::Contraction;
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::request::{read_max_bytes, read_path};

/// An einsum's order.
#[pyclass(frozen, get_all, module = "anystride._native")]
pub struct Order {
    path: Vec<Vec<usize>>,
    multiplies: f64,
    description: String,
}

/// The label of each axis of each operand, and the output's rank.
#[pyfunction]
pub fn label_axes(equation: &str, shapes: Vec<Vec<usize>>) -> PyResult<(Vec<Vec<usize>>, usize)> {
    let contraction = Contraction::new(equation, &shapes, DType::U8).or_raise()?;
    Ok((contraction.terms(), contraction.rank()))
}

/// The order that an einsum of operands with these shapes takes.
#[pyfunction]
#[pyo3(signature = (equation, shapes, *, dtype = "f64", path = None, max_bytes = None))]
pub fn order(
    py: Python<'_>,
    equation: &str,
    shapes: Vec<Vec<usize>>,
    dtype: &str,
    path: Option<&Bound<'_, PyAny>>,
    max_bytes: Option<&Bound<'_, PyAny>>,
) -> PyResult<Order> {
    let (path, max_bytes) = (path.map(read_path).transpose()?, max_bytes.map(read_max_bytes).transpose()?);
    let found = py.detach(|| Contraction::new(equation, &shapes, dtype.parse()?)?.order(path.as_deref(), max_bytes));
    let found = found.or_raise()?;
    Ok(Order { path: found.path, multiplies: found.multiplies, description: found.text })
}
