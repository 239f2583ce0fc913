//! One call, from the arrays that were lent to the result.

use anystride::internal::dlpack::Place;
use anystride::{DType, Device, View, internal};
use anystride_core::{Storage, promote};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use smallvec::SmallVec;

use crate::errors::OrRaise;
use crate::home::Home;
use crate::interrupt::Signals;
use crate::loan::Loan;
use crate::request::{Question, Request};

/// The most operands of a call that is scheduled with the GIL held. Only a network has more.
const MOST_PREPARED: usize = 5;

/// A call's operands.
pub type Loans = SmallVec<[Loan; 3]>;
/// Makes an array of a shape and a dtype. Gives it, and the form in which it is lent.
type Empty<'a, 'py> = dyn Fn(&[usize], DType) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> + 'a;

/// Runs a request on the `operands` that were lent, into `out` or else into a new array beside `lead`.
///
/// Gives the new array, the answer to the request's question, or `None`. With `wait`, GPU work has finished on return:
/// the caller asks for that when an operand's library does not know of the stream, and so might reuse the memory too
/// early.
#[pyfunction]
#[pyo3(signature = (home, request, lead, operands, out, wait, /))]
pub fn compute<'py>(
    home: &Bound<'py, Home>,
    request: &Bound<'py, Request>,
    lead: &Bound<'py, PyAny>,
    operands: &Bound<'py, PyList>,
    out: Option<&Bound<'py, PyAny>>,
    wait: bool,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let (py, home) = (home.py(), home.get());
    let loans = operands.iter().map(|lent| Loan::read(&lent, home.exchange())).collect::<PyResult<Loans>>()?;
    run(py, home, request.get(), &loans, &|shape, dtype| home.empty(lead, shape, dtype), out, wait)
}

/// [`compute`], once the operands have been read.
pub fn run<'py>(
    py: Python<'py>,
    home: &Home,
    request: &Request,
    loans: &[Loan],
    empty: &Empty<'_, 'py>,
    out: Option<&Bound<'py, PyAny>>,
    wait: bool,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let mut queues = Queues { py, home, last: None };
    let mut views = SmallVec::<[View<'_>; 3]>::new();
    for loan in loans {
        // SAFETY: `loans` and the caller keep the memory until the work is queued. After that the library's own order
        // on its stream protects it, or else `wait`.
        let view = unsafe { loan.array.view(queues.of(loan.array.place)?) }.or_raise()?;
        views.push(if loan.is_conjugated { view.conj() } else { view });
    }
    request.conjugate(&mut views)?;
    if let (Some(block), Some(dtype), [x]) = (&request.block, request.dtype, &views[..]) {
        return quantize(&mut queues, empty, x, dtype, block, wait).map(Some);
    }
    let signals = Signals::default();
    let should_stop = || signals.should_stop();
    let op = internal::interruptible(request.op(&views)?, &should_stop);

    let in_place_of_own = || {
        // NumPy's `vdot` has its factors' dtype, where `dot` has their accumulator's.
        let own = (&*request.operation == "vdot").then(|| promote(views.iter().map(View::dtype)));
        let narrowed = home.narrowed(py, || own.map_or_else(|| Ok(internal::result(&op, None).or_raise()?.1), Ok))?;
        PyResult::Ok(narrowed.or(own))
    };
    let asked = if request.dtype.is_some() || out.is_some() { request.dtype } else { in_place_of_own()? };
    if request.question == Some(Question::DType) {
        let (_, dtype) = internal::result(&op, asked).or_raise()?;
        return Ok(Some(PyString::new(py, dtype.name()).into_any()));
    }
    // A network's search must not hold the GIL, and a second description is nothing beside it.
    let is_fresh =
        out.is_none() && views.len() <= MOST_PREPARED && !request.reversed_axes && request.question.is_none();
    let (created, target, dtype) = match out {
        Some(lent) => (None, Loan::read_output(lent, home.exchange())?, request.dtype),
        None if is_fresh => {
            let (layout, dtype) = internal::prepare_fresh(&op, asked).or_raise()?;
            let (array, lent) = empty(layout.shape(), dtype)?;
            (Some(array), Loan::read(&lent, home.exchange())?, Some(dtype))
        }
        None => {
            let (mut shape, dtype) = internal::result(&op, asked).or_raise()?;
            if request.reversed_axes {
                shape.reverse();
            }
            let (array, lent) = empty(&shape, dtype)?;
            let mut target = Loan::read(&lent, home.exchange())?;
            if request.reversed_axes {
                target.array.shape.reverse();
                target.array.strides.reverse();
            }
            (Some(array), target, Some(dtype))
        }
    };
    if let Some(dtype) = dtype.filter(|&dtype| dtype != target.array.dtype) {
        let (name, actual) = (&request.operation, target.array.dtype);
        return Err(PyTypeError::new_err(format!("{name}: dtype is {dtype}, but out is {actual}; they must agree")));
    }

    let place = target.array.place;
    let queue = queues.of(place)?;
    // SAFETY: as for the operands. None overlaps a new output, and `write_checked` deals with those that overlap `out`.
    let out = unsafe { target.array.view_mut(queue) }.or_raise()?;
    let mut out = if target.is_conjugated { out.conj() } else { out };
    if request.question == Some(Question::Plan) {
        let text = py.detach(|| op.explain(out.view())).or_raise()?;
        return Ok(Some(PyString::new(py, &text).into_any()));
    }
    let outcome = py.detach(|| {
        let outcome = home.lending_scratch(place, || match is_fresh {
            true => internal::write_fresh(&op, asked, &mut out),
            // SAFETY: every view's memory is valid, as above.
            false => unsafe { internal::write_checked(&op, &mut out) },
        });
        // A call that was stopped has queued some of its steps too.
        outcome.and(if wait { queue.synchronize() } else { Ok(()) })
    });
    signals.raise()?;
    outcome.or_raise().map(|()| created)
}

/// Gives the pair of `x`'s values in `dtype` and their scales, as new arrays.
fn quantize<'py>(
    queues: &mut Queues<'_, 'py>,
    empty: &Empty<'_, 'py>,
    x: &View,
    dtype: DType,
    block: &[Option<usize>],
    wait: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, home) = (queues.py, queues.home);
    let scale_shape = internal::scale_shape(x.shape(), block).or_raise()?;
    let (values, scale) = (empty(x.shape(), dtype)?, empty(&scale_shape, DType::F32)?);
    let loans = (Loan::read(&values.1, home.exchange())?, Loan::read(&scale.1, home.exchange())?);
    let place = loans.0.array.place;
    let queue = queues.of(place)?;
    // SAFETY: both arrays are new, and are kept as the operands are.
    let mut views = unsafe { (loans.0.array.view_mut(queue).or_raise()?, loans.1.array.view_mut(queue).or_raise()?) };
    py.detach(|| {
        home.lending_scratch(place, || internal::quantize_into(x, &mut views.0, &mut views.1))?;
        if wait { queue.synchronize() } else { Ok(()) }
    })
    .or_raise()?;
    Ok((values.0, scale.0).into_pyobject(py)?.into_any())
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
