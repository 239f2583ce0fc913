//! Hears Ctrl-C between the steps of a call that runs without the GIL.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

/// Taking the GIL can mean waiting 5 ms for another thread, so short steps do not each ask.
const INTERVAL: Duration = Duration::from_millis(50);

/// Runs Python's signal handlers now and then, and keeps what one of them raises.
#[derive(Default)]
pub struct Signals(Mutex<State>);

#[derive(Default)]
struct State {
    last_heard: Option<Instant>,
    raised: Option<PyErr>,
}

impl Signals {
    pub fn should_stop(&self) -> bool {
        let mut state = self.state();
        if state.last_heard.get_or_insert_with(Instant::now).elapsed() >= INTERVAL {
            state.raised = Python::attach(|py| py.check_signals().err());
            state.last_heard = Some(Instant::now());
        }
        state.raised.is_some()
    }

    /// Raises what stopped the call, if anything did.
    pub fn raise(&self) -> PyResult<()> {
        self.state().raised.take().map_or(Ok(()), Err)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
