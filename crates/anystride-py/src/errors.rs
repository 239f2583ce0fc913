//! The library's errors as Python's exceptions.

use anystride::ErrorKind;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;

/// Turns an error into the exception of its kind, with the same message.
pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for anystride::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| {
            let message = error.to_string();
            match error.kind() {
                ErrorKind::DType => PyTypeError::new_err(message),
                ErrorKind::OutOfMemory => PyMemoryError::new_err(message),
                ErrorKind::Unavailable | ErrorKind::Device | ErrorKind::Internal => PyRuntimeError::new_err(message),
                _ => PyValueError::new_err(message),
            }
        })
    }
}
