//! Letting helpers into a call, and waiting until they have left it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::Instant;

use crate::tuning::SPIN;

/// Counts the helpers that are at work, and turns away those that come after the call has ended.
pub struct Gate {
    state: AtomicUsize,
    caller: Thread,
}

impl Gate {
    const CLOSED: usize = 1 << (usize::BITS - 1);

    /// An open gate into a call of this thread's.
    pub fn new() -> Self {
        Self { state: AtomicUsize::new(0), caller: thread::current() }
    }

    /// Runs `work`, which must not unwind, unless the gate has closed.
    pub fn pass(&self, work: impl FnOnce()) {
        let enter = |state| (state < Self::CLOSED).then_some(state + 1);
        if self.state.fetch_update(Ordering::Acquire, Ordering::Relaxed, enter).is_err() {
            return;
        }
        work();
        if self.state.fetch_sub(1, Ordering::Release) == Self::CLOSED + 1 {
            self.caller.unpark();
        }
        // Staying awake until the call ends saves the next call from waking this thread.
        spin_until(|| self.state.load(Ordering::Relaxed) == Self::CLOSED);
    }
}

/// Closes a gate and waits until it is empty, even while unwinding.
pub struct Close<'a>(pub &'a Gate);

impl Drop for Close<'_> {
    fn drop(&mut self) {
        self.0.state.fetch_or(Gate::CLOSED, Ordering::Relaxed);
        let empty = || self.0.state.load(Ordering::Acquire) == Gate::CLOSED;
        spin_until(empty);
        while !empty() {
            thread::park();
        }
    }
}

/// Waits for `done` without sleeping, but no longer than [`SPIN`].
fn spin_until(done: impl Fn() -> bool) {
    let start = Instant::now();
    while !done() && start.elapsed() < SPIN {
        thread::yield_now();
    }
}
