//! Spreading tasks over threads.
//!
//! The caller works too, and waits only for helpers that have begun. So a busy pool, a thread that wakes late or a
//! pool that a fork left without threads slows a call down but never blocks it.

mod float_mode;
mod gate;
mod pool;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use anystride_core::{ErrorKind, Result, error, fail};
use smallvec::SmallVec;

use crate::memory::with_scratch;
use crate::tuning::{LINE, MOST_THREADS};
use float_mode::FloatMode;
use gate::{Close, Gate};
use pool::{Pool, forked, global_pool_starts, openmp_count};

/// Whoever runs a queue's tasks.
#[derive(Clone, Default)]
pub struct Threads {
    /// The threads of the queue's own, with their number, or else the caller's.
    own: Option<Arc<(Pool, usize)>>,
    /// Whether they only take their scratch and run no task, to learn whether a call would have its memory.
    pub rehearse: bool,
}

impl Threads {
    /// The rayon pool that the calling thread belongs to, or else the process's.
    pub const CALLERS: Self = Self { own: None, rehearse: false };

    /// The caller and `count - 1` new threads.
    pub fn own(count: usize) -> Result<Self> {
        if !(1..=MOST_THREADS).contains(&count) {
            fail!(Argument, "the number of threads is {count}; it must be from 1 to {MOST_THREADS}");
        }
        let pool = if count > 1 { Pool::started(count - 1)? } else { Pool::idle() };
        Ok(Self { own: Some(Arc::new((pool, count))), rehearse: false })
    }

    /// The most threads that a call may use.
    pub fn count(&self) -> usize {
        match self.own.as_deref() {
            Some(&(_, count)) => count,
            None if rayon::current_thread_index().is_some() => rayon::current_num_threads(),
            None => {
                openmp_count().unwrap_or_else(|| if global_pool_starts() { rayon::current_num_threads() } else { 1 })
            }
        }
    }

    /// Calls `work` on up to `workers` threads, each with `scratch` bytes of its own and its share of the tasks. All
    /// scratch is taken before any task starts. A panic on any of them is an error.
    pub fn run(&self, workers: usize, tasks: usize, scratch: usize, work: &Work) -> Result<()> {
        let (workers, scratch) = (workers.min(tasks), scratch.next_multiple_of(LINE));
        with_scratch(workers * scratch, |memory| {
            if self.rehearse {
                return Ok(());
            }
            if workers == 1 {
                return fenced(|| work(&mut (0..tasks), memory));
            }
            let bound = |worker: usize| tasks / workers * worker + worker.min(tasks % workers);
            let shares: SmallVec<[_; 8]> = (0..workers).map(|i| Share::new(bound(i)..bound(i + 1))).collect();
            let (memory, failure) = (Address::new(memory), OnceLock::new());
            self.together(workers, &|worker| {
                // A thread begins with the same share in each call, which its cache may still hold. Then it helps.
                let in_turn = shares[worker..].iter().chain(&shares[..worker]);
                let mut tasks = in_turn.flat_map(|share| std::iter::from_fn(|| share.claim()).flatten());
                if let Err(error) = fenced(|| work(&mut tasks, memory.get().wrapping_add(worker * scratch))) {
                    _ = failure.set(error);
                }
            });
            failure.into_inner().map_or(Ok(()), Err)
        })?
    }

    /// Calls `job(0)` here, and `job(1)` and so on in whichever helpers begin before that returns. It must not unwind.
    fn together(&self, workers: usize, job: &(dyn Fn(usize) + Sync)) {
        /// Stands in for rayon's global pool where that has no threads, or too many.
        static SPARE: Pool = Pool::idle();
        let own = match self.own.as_deref() {
            Some((pool, _)) => Some(pool),
            None if rayon::current_thread_index().is_some() => None,
            None => (forked() || openmp_count().is_some()).then_some(&SPARE),
        };
        let pool = own.map(|pool| pool.threads((self.count() - 1).max(1)));
        let (gate, mode) = (Arc::new(Gate::new()), FloatMode::current());
        let _close = Close(&gate);
        let shared = Address::new((&raw const job).cast());
        for worker in 1..workers {
            let gate = Arc::clone(&gate);
            // SAFETY: helpers follow it only inside the gate, which `_close` empties for good before `job` ends.
            let work = move || unsafe { (*shared.get().cast::<&(dyn Fn(usize) + Sync)>())(worker) };
            let help = move || gate.pass(|| mode.during(&work));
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

/// Makes a panic an error.
fn fenced(work: impl FnOnce()) -> Result<()> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        error(ErrorKind::Internal, format!("a bug in anystride: {}", text.unwrap_or("a panic without a message")))
    })
}

/// The tasks that one thread begins with.
struct Share {
    next: AtomicUsize,
    end: usize,
}

impl Share {
    fn new(tasks: Range<usize>) -> Self {
        Self { next: AtomicUsize::new(tasks.start), end: tasks.end }
    }

    /// Takes some of those that are left: long runs keep streams through memory whole, and short ones even the end.
    fn claim(&self) -> Option<Range<usize>> {
        let end = |first: usize| first + ((self.end - first) / 2).max(1);
        let first = self.next.fetch_update(Relaxed, Relaxed, |first| (first < self.end).then(|| end(first))).ok()?;
        Some(first..end(first))
    }
}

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

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn each_task_runs_once() {
        for (workers, tasks) in [(1, 5), (2, 2), (3, 1000), (7, 9), (7, 3)] {
            let runs: Vec<_> = (0..tasks).map(|_| AtomicUsize::new(0)).collect();
            let count = |task: usize| _ = runs[task].fetch_add(1, Relaxed);
            Threads::own(3).unwrap().run(workers, tasks, 0, &|tasks, _| tasks.for_each(count)).unwrap();
            assert!(runs.iter().all(|runs| runs.load(Relaxed) == 1));
        }
    }

    #[test]
    fn a_panic_on_a_helper_is_an_error_and_the_threads_go_on() {
        let (threads, caller, both) = (Threads::own(2).unwrap(), std::thread::current().id(), Barrier::new(2));
        for _ in 0..2 {
            let outcome = threads.run(2, 2, 0, &|_, _| {
                both.wait();
                assert!(std::thread::current().id() == caller, "on a helper");
            });
            let error = outcome.unwrap_err();
            assert_eq!((error.kind(), &*error.to_string()), (ErrorKind::Internal, "a bug in anystride: on a helper"));
        }
    }
}
