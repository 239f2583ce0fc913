//! The record of live allocations, for hunting leaks.

use std::backtrace::Backtrace;
use std::collections::BTreeMap;
use std::fmt;
use std::panic::Location;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use anystride_core::log::report;
use anystride_core::{DType, Place};

use crate::environment;
use crate::form::Form;

/// Memory that a tensor, or a temporary of a running call, holds. [`Device::live_allocations`] lists them.
///
/// [`Device::live_allocations`]: crate::Device::live_allocations
#[derive(Clone, Debug)]
pub struct LiveAllocation {
    serial: u64,
    place: Place,
    form: Form,
    location: &'static Location<'static>,
}

impl LiveAllocation {
    /// Its number among the process's allocations, from 1. ANYSTRIDE_BREAK_ON_ALLOC takes this number.
    pub fn serial(&self) -> u64 {
        self.serial
    }

    /// The size of its elements together.
    pub fn bytes(&self) -> usize {
        self.form.bytes()
    }

    /// The shape of its tensor.
    pub fn shape(&self) -> &[usize] {
        self.form.layout.shape()
    }

    /// The dtype of its tensor.
    pub fn dtype(&self) -> DType {
        self.form.dtype
    }

    /// The line of the caller's source that asked for it.
    pub fn location(&self) -> &'static Location<'static> {
        self.location
    }
}

impl fmt::Display for LiveAllocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { serial, place, form, location } = self;
        write!(f, "#{serial}: {} bytes, {form} on {place}, allocated at {location}", self.bytes())
    }
}

struct Ledger {
    last_serial: u64,
    live: BTreeMap<u64, LiveAllocation>,
}

fn ledger() -> MutexGuard<'static, Ledger> {
    static LEDGER: Mutex<Ledger> = Mutex::new(Ledger { last_serial: 0, live: BTreeMap::new() });
    LEDGER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One allocation's line in the ledger, which goes when this is dropped.
pub struct Entry(u64);

impl Entry {
    pub fn new(place: Place, form: &Form, location: &'static Location<'static>) -> Self {
        static HOOKS: Once = Once::new();
        HOOKS.call_once(install_hooks);

        let mut ledger = ledger();
        ledger.last_serial += 1;
        let serial = ledger.last_serial;
        let allocation =
            ledger.live.entry(serial).or_insert(LiveAllocation { serial, place, form: form.clone(), location });
        let chosen = (environment::break_on_allocation() == Some(serial)).then(|| allocation.clone());
        drop(ledger);

        if let Some(allocation) = chosen {
            report(format_args!("allocation {allocation}\n{}", Backtrace::force_capture()));
            stop_under_a_debugger();
        }
        Self(serial)
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        ledger().live.remove(&self.0);
    }
}

/// The live allocations of one place, oldest first.
pub fn live(place: Place) -> Vec<LiveAllocation> {
    ledger().live.values().filter(|allocation| allocation.place == place).cloned().collect()
}

fn install_hooks() {
    extern "C" fn report_leaks() {
        let ledger = ledger();
        report(format_args!("live allocations at exit: {}", ledger.live.len()));
        ledger.live.values().for_each(|allocation| report(format_args!("{allocation}")));
    }
    if environment::reports_leaks() {
        // SAFETY: the handler is a plain function that does not unwind.
        unsafe { libc::atexit(report_leaks) };
    }
    #[cfg(unix)]
    hold_across_forks();
}

/// Makes a fork wait for the ledger, so that no child inherits it locked by a thread that the child lacks.
#[cfg(unix)]
fn hold_across_forks() {
    thread_local!(static HELD: std::cell::Cell<Option<MutexGuard<'static, Ledger>>> = const { std::cell::Cell::new(None) });
    extern "C" fn lock() {
        _ = HELD.try_with(|held| held.set(Some(ledger())));
    }
    extern "C" fn unlock() {
        _ = HELD.try_with(|held| held.set(None));
    }
    // SAFETY: the handlers are plain functions that do not unwind, and all three run on the forking thread.
    unsafe { libc::pthread_atfork(Some(lock), Some(unlock), Some(unlock)) };
}

/// Raises SIGTRAP if a debugger is attached. Without one, the signal would end the process.
fn stop_under_a_debugger() {
    #[cfg(target_os = "linux")]
    if let Ok(status) = std::fs::read_to_string("/proc/self/status")
        && status.lines().filter_map(|line| line.strip_prefix("TracerPid:")).any(|tracer| tracer.trim() != "0")
    {
        // SAFETY: raising a signal has no precondition.
        unsafe { libc::raise(libc::SIGTRAP) };
    }
}
