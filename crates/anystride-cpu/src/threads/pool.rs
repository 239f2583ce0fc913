//! Where helpers come from: rayon's pools, kept usable after a fork.

use std::error::Error;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock, RwLock};
use std::{env, mem, process};

use anystride_core::{ErrorKind, Result, error};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::tuning::MOST_THREADS;

/// A rayon pool that starts anew in a forked child.
pub struct Pool(RwLock<Option<Started>>);

/// A pool, and the process in which its threads live.
struct Started(u32, Arc<ThreadPool>);

impl Pool {
    /// A pool whose threads start when they are first asked for.
    pub const fn idle() -> Self {
        Self(RwLock::new(None))
    }

    pub fn started(count: usize) -> Result<Self> {
        Ok(Self(RwLock::new(Some(start(count)?))))
    }

    /// This process's threads, or `None` if they cannot be had without waiting.
    pub fn threads(&self, count: usize) -> Option<Arc<ThreadPool>> {
        let alive = |started: &Option<Started>| match started {
            Some(Started(process, pool)) if *process == process::id() => Some(Arc::clone(pool)),
            _ => None,
        };
        let found = alive(&*self.0.try_read().ok()?);
        found.or_else(|| {
            let mut started = self.0.try_write().ok()?;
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
pub fn global_pool_starts() -> bool {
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
pub fn forked() -> bool {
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

/// The threads that `OMP_NUM_THREADS` allows, as schedulers set it for their workers, unless rayon's own variable counts.
pub fn openmp_count() -> Option<usize> {
    static COUNT: LazyLock<Option<usize>> = LazyLock::new(|| {
        let count = |text: &str| text.parse::<usize>().ok().filter(|&count| count > 0);
        if env::var("RAYON_NUM_THREADS").is_ok_and(|text| count(&text).is_some()) {
            return None;
        }
        // A list has a count for each level of nesting, the outermost first.
        Some(count(env::var("OMP_NUM_THREADS").ok()?.split(',').next()?.trim())?.min(MOST_THREADS))
    });
    *COUNT
}
