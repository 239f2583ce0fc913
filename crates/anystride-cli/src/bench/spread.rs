//! Runs cases on all cores at once, within a bound on their memory.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, PoisonError, mpsc};
use std::thread;

use anyhow::Result;
use anystride::Device;

use super::Outcome;
use super::case::Case;
use crate::is_cpu;

/// The operands that may exist at one time. A larger case runs alone.
const MOST_BYTES: usize = 4 << 30;

/// Hands out the cases in order, each when there is room for it.
struct Gate<'a> {
    /// The cases that are left, and the bytes that are taken.
    state: Mutex<(&'a [Case], usize)>,
    room: Condvar,
    count: usize,
}

/// A case that is running. Its room is given back on any exit.
struct Turn<'a> {
    gate: &'a Gate<'a>,
    case: &'a Case,
    number: usize,
}

impl<'a> Gate<'a> {
    fn enter(&'a self) -> Option<Turn<'a>> {
        let is_full = |(left, taken): &mut (&[Case], usize)| {
            *taken > 0 && left.first().is_some_and(|next| *taken + next.buffer_bytes() > MOST_BYTES)
        };
        let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let mut state = self.room.wait_while(state, is_full).unwrap_or_else(PoisonError::into_inner);
        let number = self.count - state.0.len();
        let case = state.0.split_off_first()?;
        state.1 += case.buffer_bytes();
        Some(Turn { gate: self, case, number })
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.gate.state.lock().unwrap_or_else(PoisonError::into_inner).1 -= self.case.buffer_bytes();
        self.gate.room.notify_all();
    }
}

/// Attempts every case, and reports each on the calling thread, in the file's order.
pub fn over_cores(
    cases: &[Case],
    device: &Device,
    attempt: impl Fn(&Case, &Device) -> Outcome + Sync,
    mut report: impl FnMut(&Case, Outcome) -> Result<()>,
) -> Result<()> {
    let gate = Gate { state: Mutex::new((cases, 0)), room: Condvar::new(), count: cases.len() };
    let (gate, attempt) = (&gate, &attempt);
    // Threads of their own: one of rayon's that waited at the gate could hold up a case that is running.
    thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        for _ in 0..thread::available_parallelism().map_or(1, usize::from).min(cases.len()) {
            let queue = if is_cpu(device) { device.clone() } else { device.new_stream()? };
            let sender = sender.clone();
            scope.spawn(move || {
                while let Some(turn) = gate.enter()
                    && sender.send((turn.number, attempt(turn.case, &queue))).is_ok()
                {}
            });
        }
        drop(sender);
        let (mut ended, mut next) = (BTreeMap::new(), 0);
        for (number, outcome) in receiver {
            ended.insert(number, outcome);
            while let Some(outcome) = ended.remove(&next) {
                report(&cases[next], outcome)?;
                next += 1;
            }
        }
        Ok(())
    })
}
