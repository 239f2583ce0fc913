//! Spreading tasks over threads.
//!
//! The caller works too, and waits only for helpers that have begun. So a busy pool, a thread that wakes late or a
//! pool that a fork left without threads slows a call down but never blocks it.

use std::error::Error;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, RwLock};
use std::thread::{self, Thread};
use std::time::Instant;
use std::{mem, process};

use anystride_core::{ErrorKind, Result, error, fail};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::memory::with_scratch;
use crate::tuning::{LINE, MOST_THREADS, SPIN};

/// Where helpers come from: a pool of a queue's own, or else the caller's.
#[derive(Clone, Default)]
pub struct Threads(Option<Arc<Pool>>);

impl Threads {
    /// The rayon pool that the calling thread belongs to, or else the global one.
    pub const CALLERS: Self = Self(None);

    /// The caller and `count - 1` new threads.
    pub fn own(count: usize) -> Result<Self> {
        if !(1..=MOST_THREADS).contains(&count) {
            fail!(Argument, "the number of threads is {count}; it must be from 1 to {MOST_THREADS}");
        }
        let started = if count > 1 { Some(start(count - 1)?) } else { None };
        Ok(Self(Some(Arc::new(Pool { count, started: RwLock::new(started) }))))
    }

    /// The most threads that a call may use.
    pub fn count(&self) -> usize {
        match &self.0 {
            Some(pool) => pool.count,
            None if rayon::current_thread_index().is_some() || global_pool_starts() => rayon::current_num_threads(),
            None => 1,
        }
    }

    /// Calls `work` on up to `workers` threads, each with `scratch` bytes of its own and its share of the tasks. All
    /// scratch is taken before any task starts.
    pub fn run(&self, workers: usize, tasks: usize, scratch: usize, work: &Work) -> Result<()> {
        let workers = workers.min(tasks);
        let scratch = scratch.next_multiple_of(LINE);
        let next = AtomicUsize::new(0);
        with_scratch(workers * scratch, |memory| {
            if workers == 1 {
                return work(&mut (0..tasks), memory);
            }
            let memory = Address::new(memory);
            // Shares shrink as the tasks run out: long ones keep streams through memory whole, short ones even the end.
            let share = |first: usize| ((tasks - first) / (2 * workers)).max(1);
            let claim = || {
                let advance = |first| (first < tasks).then(|| first + share(first));
                let first = next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance).ok()?;
                Some(first..first + share(first))
            };
            self.together(workers, &|worker| {
                work(&mut std::iter::from_fn(claim).flatten(), memory.get().wrapping_add(worker * scratch));
            });
        })
    }

    /// Calls `job(0)` here, and `job(1)` and so on in whichever helpers begin before that returns.
    fn together(&self, workers: usize, job: &(dyn Fn(usize) + Sync)) {
        static AFTER_FORK: Pool = Pool { count: 0, started: RwLock::new(None) };
        let pool = match &self.0 {
            Some(pool) => Some(pool.threads(pool.count - 1)),
            None if rayon::current_thread_index().is_none() && forked() => Some(AFTER_FORK.threads(self.count())),
            None => None,
        };
        let gate = Arc::new(Gate { state: AtomicUsize::new(0), caller: thread::current() });
        let _close = Close(&gate);
        let shared = Address::new((&raw const job).cast());
        for worker in 1..workers {
            let gate = Arc::clone(&gate);
            // SAFETY: helpers follow it only inside the gate, which `_close` empties for good before `job` ends.
            let help = move || gate.pass(|| unsafe { (*shared.get().cast::<&(dyn Fn(usize) + Sync)>())(worker) });
            match &pool {
                None => rayon::spawn(help),
                Some(Some(pool)) => pool.spawn(help),
                Some(None) => break,
            }
        }
        job(0);
    }
}

/// What one thread does, given its tasks and its scratch.
pub type Work<'a> = dyn Fn(&mut dyn Iterator<Item = usize>, *mut u8) + Sync + 'a;

/// A pointer that threads may share. Whoever follows it must show that the others keep off.
#[derive(Clone, Copy)]
pub struct Address(*mut u8);

// SAFETY: it is only an address, and following it takes an `unsafe` block.
unsafe impl Send for Address {}
// SAFETY: as for `Send`.
unsafe impl Sync for Address {}

impl Address {
    pub fn new(pointer: *const u8) -> Self {
        Self(pointer.cast_mut())
    }

    pub fn get(self) -> *mut u8 {
        self.0
    }
}

/// Counts the helpers that are at work, and turns away those that come after the call has ended.
struct Gate {
    state: AtomicUsize,
    caller: Thread,
}

impl Gate {
    const CLOSED: usize = 1 << (usize::BITS - 1);

    fn pass(&self, work: impl FnOnce()) {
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
struct Close<'a>(&'a Gate);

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

/// A rayon pool that starts anew in a forked child.
struct Pool {
    count: usize,
    started: RwLock<Option<Started>>,
}

/// A pool, and the process in which its threads live.
struct Started(u32, Arc<ThreadPool>);

impl Pool {
    /// This process's threads, or `None` if they cannot be had without waiting.
    fn threads(&self, count: usize) -> Option<Arc<ThreadPool>> {
        let alive = |started: &Option<Started>| match started {
            Some(Started(process, pool)) if *process == process::id() => Some(Arc::clone(pool)),
            _ => None,
        };
        let found = alive(&*self.started.try_read().ok()?);
        found.or_else(|| {
            let mut started = self.started.try_write().ok()?;
            *started = Some(start(count).ok()?);
            alive(&started)
        })
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        if self.0 != process::id() {
            // Stopping the parent's pool would take locks that its threads may have held at the fork.
            mem::forget(Arc::clone(&self.1));
        }
    }
}

/// Starts rayon's global pool unless it runs. Left to itself, rayon panics where the system refuses more threads.
fn global_pool_starts() -> bool {
    // The error for a pool that already runs is the only one without a source.
    static STARTS: LazyLock<bool> =
        LazyLock::new(|| ThreadPoolBuilder::new().build_global().err().is_none_or(|error| error.source().is_none()));
    *STARTS
}

fn start(count: usize) -> Result<Started> {
    match ThreadPoolBuilder::new().num_threads(count).thread_name(|index| format!("anystride-{index}")).build() {
        Ok(pool) => Ok(Started(process::id(), Arc::new(pool))),
        Err(cause) => Err(error(ErrorKind::Unavailable, format!("cannot start {count} threads: {cause}"))),
    }
}

/// Whether this process is a fork of the one that first asked, so that rayon's global pool may have no threads.
fn forked() -> bool {
    static FIRST: AtomicU32 = AtomicU32::new(0);

    // The parent may use rayon and fork without ever calling this library, so the first to ask is the loader.
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    #[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
    #[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
    #[used]
    static AT_LOAD: extern "C" fn() = {
        extern "C" fn ask() {
            forked();
        }
        ask
    };

    let this = process::id();
    FIRST.compare_exchange(0, this, Ordering::Relaxed, Ordering::Relaxed).is_err_and(|first| first != this)
}
