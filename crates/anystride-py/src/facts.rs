//! What the Python package must know of dtypes, layouts and addresses before a call.

use anystride::internal::dlpack::Place;
use anystride::{DType, internal};
use anystride_core::{Kind, Layout, Storage};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::errors::OrRaise;

/// Each dtype's name, kind, bits, accumulator and real part.
#[pyfunction]
pub fn dtypes() -> Vec<(&'static str, usize, usize, &'static str, &'static str)> {
    DType::ALL.map(|x| (x.name(), Kind::of(x) as usize, x.bits(), x.accumulator().name(), x.real().name())).into()
}

/// The dtype of a product of factors, with followers that may only raise its kind.
#[pyfunction]
pub fn promote(factors: Vec<PyBackedStr>, followers: Vec<PyBackedStr>) -> PyResult<&'static str> {
    let read = |names: Vec<PyBackedStr>| names.iter().map(|name| name.parse()).collect::<Result<Vec<DType>, _>>();
    let product = anystride_core::promote(read(factors).or_raise()?);
    Ok(read(followers).or_raise()?.into_iter().fold(product, anystride_core::raise).name())
}

/// Whether two indices of an array might share an element.
#[pyfunction]
pub fn may_overlap_itself(shape: Vec<usize>, strides: Vec<isize>) -> PyResult<bool> {
    Ok(Layout::new(&shape, &strides).or_raise()?.may_overlap_itself())
}

/// The GPU whose memory holds an address.
#[pyfunction]
pub fn gpu_of(address: usize) -> PyResult<usize> {
    internal::gpu_of(address).or_raise()
}

/// Waits for the work on another library's stream.
#[pyfunction]
pub fn wait_for(py: Python<'_>, gpu: usize, stream: usize) -> PyResult<()> {
    // SAFETY: a library keeps the stream that it names for an array alive as long as the array, which the caller holds.
    let device =
        unsafe { internal::device(Place::Cuda(gpu), std::ptr::with_exposed_provenance_mut(stream)) }.or_raise()?;
    py.detach(|| device.synchronize()).or_raise()
}
