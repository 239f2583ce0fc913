//! One call, from the arrays that were lent to the result.

use anystride::internal::dlpack::Place;
use anystride::{Device, View, internal};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use smallvec::SmallVec;

use crate::errors::OrRaise;
use crate::home::Home;
use crate::loan::Loan;
use crate::request::Request;

/// Runs a request on the `operands` that were lent, into `out` or else into a new array beside `lead`.
///
/// Gives the new array, or `None`. With `wait`, GPU work has finished on return: the caller asks for that when an
/// operand's library does not know of the stream, and so might reuse the memory too early.
#[pyfunction]
#[pyo3(signature = (home, request, lead, operands, out, wait, /))]
pub fn compute<'py>(
    home: &Bound<'py, Home>,
    request: &Bound<'py, PyTuple>,
    lead: &Bound<'py, PyAny>,
    operands: &Bound<'py, PyList>,
    out: Option<&Bound<'py, PyAny>>,
    wait: bool,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let (py, home, request) = (home.py(), home.get(), Request::read(request)?);
    let mut queues = Queues { py, home, last: None };

    let loans = operands.iter().map(|lent| Loan::read(&lent, home.exchange()));
    let loans = loans.collect::<PyResult<SmallVec<[Loan; 3]>>>()?;
    let mut views = SmallVec::<[View<'_>; 3]>::new();
    for loan in &loans {
        // SAFETY: `loans` and the caller keep the memory until the work is queued. After that the library's own order
        // on its stream protects it, or else `wait`.
        views.push(unsafe { loan.array.view(queues.of(loan.array.place)?) }.or_raise()?);
    }
    let op = request.operation(&views)?;

    let (created, target, dtype) = match out {
        Some(lent) => (None, Loan::read_output(lent, home.exchange())?, request.dtype),
        None => {
            let (shape, natural) = internal::result(&op).or_raise()?;
            let dtype = request.dtype.unwrap_or(natural);
            let (array, lent) = home.empty(lead, &shape, dtype)?;
            (Some(array), Loan::read(&lent, home.exchange())?, Some(dtype))
        }
    };
    if let Some(dtype) = dtype.filter(|&dtype| dtype != target.array.dtype) {
        let (name, actual) = (request.name()?, target.array.dtype);
        return Err(PyTypeError::new_err(format!("{name}: dtype is {dtype}, but out is {actual}; they must agree")));
    }

    let place = target.array.place;
    let queue = queues.of(place)?;
    // SAFETY: as for the operands; `write_checked` deals with any that overlap the output.
    let mut out = unsafe { target.array.view_mut(queue) }.or_raise()?;
    py.detach(|| {
        // SAFETY: every view's memory is valid, as above.
        home.lending_scratch(place, || unsafe { internal::write_checked(&op, &mut out) })?;
        if wait { queue.synchronize() } else { Ok(()) }
    })
    .or_raise()?;
    Ok(created)
}

/// Finds each array's queue. A valid call has one place, so one queue is kept.
struct Queues<'a, 'py> {
    py: Python<'py>,
    home: &'a Home,
    last: Option<(Place, Device)>,
}

impl Queues<'_, '_> {
    fn of(&mut self, place: Place) -> PyResult<&Device> {
        let queue = match self.last.take() {
            Some((last, queue)) if last == place => queue,
            _ => self.home.queue(self.py, place)?,
        };
        Ok(&self.last.insert((place, queue)).1)
    }
}
