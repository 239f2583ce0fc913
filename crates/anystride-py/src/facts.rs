//! What the Python package must know of dtypes and layouts before a call.

use anystride::DType;
use anystride_core::{Layout, Storage};
use pyo3::prelude::*;

use crate::errors::OrRaise;

/// Each dtype's name, and its accumulator's.
#[pyfunction]
pub fn accumulators() -> Vec<(&'static str, &'static str)> {
    DType::ALL.map(|dtype| (dtype.name(), dtype.accumulator().name())).into()
}

/// Whether two indices of an array might share an element.
#[pyfunction]
pub fn may_overlap_itself(shape: Vec<usize>, strides: Vec<isize>) -> PyResult<bool> {
    Ok(Layout::new(&shape, &strides).or_raise()?.may_overlap_itself())
}
