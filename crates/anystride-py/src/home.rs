//! The library that a call's result, stream and scratch come from.

use std::ptr;

use anystride::internal::dlpack::Place;
use anystride::internal::with_allocator;
use anystride::{DType, Device, Result};
use anystride_core::{Storage, fail};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::errors::OrRaise;
use crate::exchange::Exchange;
use crate::threads::{self, Kept};

/// Scratch memory's address, and the guard that gives it back.
type Borrowed = (*mut u8, Box<dyn Send + Sync>);

/// What one array library does for a call. `_native.pyi` gives the signatures of its functions.
#[pyclass(frozen, module = "anystride._native")]
pub struct Home {
    empty: Py<PyAny>,
    exchange: Option<Py<Exchange>>,
    stream: Option<Py<PyAny>>,
    scratch: Option<Py<PyAny>>,
    knows_graphs: bool,
    threads: Option<Py<PyAny>>,
    cpu: Kept,
    narrow: Option<Py<PyAny>>,
}

#[pymethods]
impl Home {
    #[new]
    #[pyo3(signature = (
        empty, *, exchange = None, stream = None, scratch = None, knows_graphs = false, threads = None, narrow = None,
    ))]
    fn new(
        empty: Py<PyAny>,
        exchange: Option<Py<Exchange>>,
        stream: Option<Py<PyAny>>,
        scratch: Option<Py<PyAny>>,
        knows_graphs: bool,
        threads: Option<Py<PyAny>>,
        narrow: Option<Py<PyAny>>,
    ) -> Self {
        Self { empty, exchange, stream, scratch, knows_graphs, threads, cpu: Kept::new(), narrow }
    }
}

impl Home {
    pub fn exchange(&self) -> Option<&Exchange> {
        self.exchange.as_ref().map(Py::get)
    }

    /// The dtype that the library has in place of a result's own, if it may lack that.
    pub fn narrowed(&self, py: Python<'_>, own: impl FnOnce() -> PyResult<DType>) -> PyResult<Option<DType>> {
        let Some(narrow) = &self.narrow else { return Ok(None) };
        narrow.bind(py).call1((own()?.name(),))?.extract::<&str>()?.parse().map(Some).or_raise()
    }

    /// Makes an array beside `lead`. Gives it, and the form in which it is lent.
    pub fn empty<'py>(
        &self,
        lead: &Bound<'py, PyAny>,
        shape: &[usize],
        dtype: DType,
    ) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
        let py = lead.py();
        self.empty.bind(py).call1((lead, PyTuple::new(py, shape)?, dtype.name()))?.extract()
    }

    /// The queue on which the library would run this thread's work for a place.
    pub fn queue(&self, py: Python<'_>, place: Place) -> PyResult<Device> {
        let Place::Cuda(gpu) = place else {
            return match &self.threads {
                Some(threads) => self.cpu.with(threads.bind(py).call0()?.extract()?).or_raise(),
                None => Ok(threads::cpu()),
            };
        };
        let stream = match (self.exchange(), &self.stream) {
            (Some(exchange), _) => exchange.current_stream(py, gpu)?,
            (None, Some(stream)) => stream.bind(py).call1((gpu,))?.extract()?,
            (None, None) => 0,
        };
        // SAFETY: the library keeps its current stream alive, and the device is dropped when the call returns.
        unsafe { anystride::internal::device(place, ptr::with_exposed_provenance_mut(stream)) }.or_raise()
    }

    /// Runs `work` with its scratch taken from the library's pool, if it has one. The GIL need not be held.
    pub fn lending_scratch<R>(&self, place: Place, work: impl FnOnce() -> R) -> R {
        match (place, self.exchange(), &self.scratch) {
            (Place::Cuda(gpu), Some(exchange), _) => {
                with_allocator(&|bytes| from_exchange(exchange, gpu, bytes), self.knows_graphs, work)
            }
            (Place::Cuda(gpu), None, Some(scratch)) => {
                with_allocator(&|bytes| from_python(scratch, gpu, bytes), self.knows_graphs, work)
            }
            _ => work(),
        }
    }
}

fn from_exchange(exchange: &Exchange, gpu: usize, bytes: usize) -> Result<Borrowed> {
    let owner = exchange.allocate(gpu, bytes)?;
    let tensor = owner.tensor();
    Ok((tensor.data.cast::<u8>().wrapping_add(tensor.byte_offset as usize), Box::new(owner)))
}

fn from_python(scratch: &Py<PyAny>, gpu: usize, bytes: usize) -> Result<Borrowed> {
    Python::attach(|py| match scratch.bind(py).call1((gpu, bytes)).and_then(|pair| pair.extract()) {
        Ok::<(Py<PyAny>, usize), _>((owner, address)) => {
            Ok((ptr::with_exposed_provenance_mut(address), Box::new(owner) as _))
        }
        Err(cause) => fail!(OutOfMemory, "no room for {bytes} bytes of scratch: {cause}"),
    })
}
