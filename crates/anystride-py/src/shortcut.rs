//! The usual call on PyTorch's tensors, with no frame of Python's: those would cost the host as much as all the rest.
//!
//! It only recognises the calls that need none of the care in `_libraries/torch.py`, and leaves every other to that.

use anystride::DType;
use anystride::internal::dlpack::Place;
use anystride_core::{Layout, Storage};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};

use crate::compute::{Loans, run};
use crate::errors::OrRaise;
use crate::home::Home;
use crate::loan::Loan;
use crate::request::Request;

/// What it needs of PyTorch. `_native.pyi` says what each is.
#[derive(FromPyObject)]
struct Torch {
    types: [Py<PyType>; 2],
    dtypes: Vec<Py<PyAny>>,
    watchers: Vec<Py<PyAny>>,
    forward_ad: Py<PyAny>,
    is_grad_enabled: Py<PyAny>,
    allocate_on_cpu: Py<PyAny>,
    allocate_on_gpu: Py<PyAny>,
    current_gpu: Py<PyAny>,
}

#[pyclass(frozen, module = "anystride._native")]
pub struct Shortcut {
    home: Py<Home>,
    torch: Torch,
}

#[pymethods]
impl Shortcut {
    #[new]
    fn new(home: Py<Home>, torch: Torch) -> Self {
        Self { home, torch }
    }

    /// Runs a request into a new tensor, or gives `None` having done nothing.
    #[pyo3(signature = (request, operands, /))]
    fn attempt<'py>(
        &self,
        request: &Bound<'py, Request>,
        operands: &Bound<'py, PyTuple>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (py, home, mut loans) = (request.py(), self.home.get(), Loans::new());
        if !self.lend_all(operands, &mut loans).unwrap_or(false) {
            return Ok(None);
        }
        let place = loans[0].array.place;
        // The usual way words the error if memory is short.
        let empty = |shape: &[usize], dtype| match self.allocate(py, place, shape, dtype) {
            Ok(Some(array)) => Ok((array.clone(), array)),
            _ => home.empty(&operands.get_item(0)?, shape, dtype),
        };
        run(py, home, request.get(), &loans, &empty, None, false)
    }
}

impl Shortcut {
    /// Whether nothing records the call, and each operand is no more than its memory says.
    fn lend_all(&self, operands: &Bound<'_, PyTuple>, loans: &mut Loans) -> PyResult<bool> {
        let (py, torch) = (operands.py(), &self.torch);
        for watcher in &torch.watchers {
            if watcher.bind(py).call0()?.is_truthy()? {
                return Ok(false);
            }
        }
        if torch.forward_ad.bind(py).getattr(intern!(py, "_current_level"))?.extract::<isize>()? >= 0 {
            return Ok(false);
        }
        let is_recorded = |x: &Bound<'_, PyAny>| {
            let requires_grad = x.getattr(intern!(py, "requires_grad"))?.is_truthy()?;
            PyResult::Ok(requires_grad && torch.is_grad_enabled.bind(py).call0()?.is_truthy()?)
        };
        for x in operands.iter_borrowed() {
            let is_plain = torch.types.iter().any(|kind| x.get_type_ptr() == kind.as_ptr().cast());
            if !is_plain || is_recorded(&x)? || x.call_method0(intern!(py, "is_neg"))?.is_truthy()? {
                return Ok(false);
            }
            let storage = x.call_method0(intern!(py, "untyped_storage"))?;
            let start: usize = storage.call_method0(intern!(py, "data_ptr"))?.extract()?;
            let bytes: usize = storage.call_method0(intern!(py, "nbytes"))?.extract()?;
            let mut loan = Loan::read(&x, self.home.get().exchange())?.ending_by(start + bytes)?;
            if !start.is_multiple_of(loan.array.dtype.facts().alignment) {
                return Ok(false);
            }
            loan.is_conjugated =
                loan.array.dtype.is_complex() && x.call_method0(intern!(py, "is_conj"))?.is_truthy()?;
            loans.push(loan);
        }
        Ok(!loans.is_empty())
    }

    /// Makes a tensor as Inductor's code does, in a quarter of the dispatcher's time. That reaches only the current GPU.
    fn allocate<'py>(
        &self,
        py: Python<'py>,
        place: Place,
        shape: &[usize],
        dtype: DType,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let allocate = match place {
            Place::Cpu => &self.torch.allocate_on_cpu,
            Place::Cuda(gpu) if gpu == self.torch.current_gpu.bind(py).call0()?.extract::<usize>()? => {
                &self.torch.allocate_on_gpu
            }
            Place::Cuda(_) => return Ok(None),
        };
        let strides = PyTuple::new(py, Layout::row_major(shape).or_raise()?.strides())?;
        allocate.bind(py).call1((PyTuple::new(py, shape)?, strides, &self.torch.dtypes[dtype as usize])).map(Some)
    }
}
