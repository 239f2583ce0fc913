//! Reads the three forms in which Python lends an array for one call.

use std::ffi::CStr;
use std::ptr::{self, NonNull};

use anystride::DType;
use anystride::internal::dlpack::{Foreign, Place};
use anystride_core::{Layout, Storage};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyCapsule, PyTuple};

use crate::errors::OrRaise;
use crate::exchange::Exchange;
use crate::managed::Managed;

/// An array whose memory is valid while this lives and the caller holds the array.
pub struct Loan {
    pub array: Foreign,
    /// Whether its values are the conjugates of those in memory.
    pub is_conjugated: bool,
    owner: Option<Managed>,
}

/// Wraps an array that is lent, to mean its conjugate. DLPack has no such flag.
#[pyclass(frozen, module = "anystride._native")]
pub struct Conjugate(Py<PyAny>);

#[pymethods]
impl Conjugate {
    #[new]
    fn new(lent: Py<PyAny>) -> Self {
        Self(lent)
    }
}

impl Loan {
    /// Reads a DLPack capsule, a tuple that describes memory, or an array of the library that `exchange` belongs to.
    /// Each may be paired with the address at which its allocation ends, and be wrapped in a [`Conjugate`].
    pub fn read(lent: &Bound<'_, PyAny>, exchange: Option<&Exchange>) -> PyResult<Self> {
        if let Ok(capsule) = lent.cast_exact::<PyCapsule>() {
            let owner = consume(capsule)?;
            // SAFETY: the producer keeps the shape and strides until the deleter runs.
            let array = unsafe { Foreign::describe(owner.tensor()) }.or_raise()?;
            return Ok(Self { array, is_conjugated: false, owner: Some(owner) });
        }
        if let Ok(wrapper) = lent.cast_exact::<Conjugate>() {
            return Ok(Self { is_conjugated: true, ..Self::read(wrapper.get().0.bind(lent.py()), exchange)? });
        }
        let array = match (lent.cast_exact::<PyTuple>(), exchange) {
            (Ok(pair), _) if pair.len() == 2 => {
                return Self::read(&*pair.get_borrowed_item(0)?, exchange)?
                    .ending_by(pair.get_borrowed_item(1)?.extract()?);
            }
            (Ok(fields), _) => described(fields)?,
            (_, Some(exchange)) => exchange.describe(lent)?,
            _ => return Err(PyTypeError::new_err(format!("__dlpack__ gave {}, not a capsule", lent.get_type()))),
        };
        Ok(Self { array, is_conjugated: false, owner: None })
    }

    /// Refuses an array that reaches beyond its allocation, as a PyTorch tensor does once its storage is resized.
    pub fn ending_by(self, end: usize) -> PyResult<Self> {
        let Foreign { pointer, dtype, shape, strides, .. } = &self.array;
        let room = end.saturating_sub(pointer.addr()) / dtype.bytes();
        match Layout::new(shape, strides).or_raise()?.reach() {
            Some((_, last)) if last as usize >= room => {
                Err(PyValueError::new_err("an array is a view of storage that has been freed or shrunk"))
            }
            _ => Ok(self),
        }
    }

    /// Reads an array that will be written.
    pub fn read_output(lent: &Bound<'_, PyAny>, exchange: Option<&Exchange>) -> PyResult<Self> {
        let loan = Self::read(lent, exchange)?;
        if loan.owner.as_ref().is_some_and(|owner| !owner.is_writable) {
            return Err(PyValueError::new_err("out is read-only, or can be exported only as a copy"));
        }
        Ok(loan)
    }
}

/// Takes over a capsule's tensor.
fn consume(capsule: &Bound<'_, PyCapsule>) -> PyResult<Managed> {
    if capsule.is_valid_checked(Some(c"dltensor_versioned")) {
        let tensor = claim(capsule, c"dltensor_versioned", c"used_dltensor_versioned")?;
        // SAFETY: the capsule's name gives the type, and its new name stops it from calling the deleter.
        unsafe { Managed::versioned(tensor) }.or_raise()
    } else {
        let tensor = claim(capsule, c"dltensor", c"used_dltensor")?;
        // SAFETY: as above.
        Ok(unsafe { Managed::legacy(tensor) })
    }
}

fn claim<T>(capsule: &Bound<'_, PyCapsule>, name: &CStr, used: &'static CStr) -> PyResult<NonNull<T>> {
    let Ok(pointer) = capsule.pointer_checked(Some(name)) else {
        return Err(PyValueError::new_err("__dlpack__ gave a capsule that holds no tensor, or was used before"));
    };
    // SAFETY: the capsule is valid, and the name outlives it.
    match unsafe { ffi::PyCapsule_SetName(capsule.as_ptr(), used.as_ptr()) } {
        0 => Ok(pointer.cast()),
        _ => Err(PyErr::fetch(capsule.py())),
    }
}

/// Reads `(owner, address, GPU or None, dtype, shape, strides in bytes)`, for arrays that DLPack cannot carry.
fn described(fields: &Bound<'_, PyTuple>) -> PyResult<Foreign> {
    type Fields<'py> = (Bound<'py, PyAny>, usize, Option<usize>, PyBackedStr, Vec<usize>, Vec<isize>);
    let (_owner, address, gpu, dtype, shape, strides) = fields.extract::<Fields<'_>>()?;
    let dtype: DType = dtype.parse().or_raise()?;
    let width = dtype.bytes() as isize;
    if !shape.contains(&0) && shape.iter().zip(&strides).any(|(&extent, stride)| extent > 1 && stride % width != 0) {
        let message =
            format!("an array's strides are {strides:?} bytes; for {dtype} they must be multiples of {width}");
        return Err(PyValueError::new_err(message));
    }
    Ok(Foreign {
        pointer: ptr::with_exposed_provenance_mut(address),
        place: gpu.map_or(Place::Cpu, Place::Cuda),
        dtype,
        shape: shape.into(),
        strides: strides.iter().map(|stride| stride / width).collect(),
    })
}
