//! Host memory: counted against a limit, and refused rather than aborted on when it runs out.
//!
//! Nothing here waits for a lock, so a child that was forked at any moment can go on.

use std::alloc::{self, Layout};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anystride_core::{DType, Result, Storage, Usage, fail};

use crate::tuning::{LINE, STACK_SCRATCH};

static IN_USE: AtomicUsize = AtomicUsize::new(0);
static CACHED: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);
static LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);

/// Scratch that waits for its next call. There is a place for each of several calls that run at once.
static SHELF: [Mutex<Option<Allocation>>; 16] = [const { Mutex::new(None) }; 16];

/// Memory that starts on a cache line.
#[derive(Debug)]
pub struct Allocation {
    /// What the allocator gave: `bytes` and one line more. Asking it for the alignment instead would make it write the
    /// zeros of a zeroed block, where now it maps them.
    start: NonNull<u8>,
    layout: Layout,
    bytes: usize,
}

// SAFETY: it owns its memory, and hands out only a raw pointer.
unsafe impl Send for Allocation {}
// SAFETY: as for `Send`.
unsafe impl Sync for Allocation {}

impl Allocation {
    /// Takes `bytes` of memory, which are uninitialised unless `zeroed`.
    pub fn new(bytes: usize, zeroed: bool) -> Result<Self> {
        let Ok(layout) = Layout::array::<u8>(bytes.saturating_add(LINE)) else {
            fail!(OutOfMemory, "cannot allocate {bytes} bytes of host memory: that is more than an address can reach");
        };
        let in_use = reserve(bytes)?;
        // SAFETY: the layout has at least one line.
        let take = || NonNull::new(unsafe { if zeroed { alloc::alloc_zeroed(layout) } else { alloc::alloc(layout) } });
        let Some(start) = take().or_else(|| {
            trim();
            take()
        }) else {
            IN_USE.fetch_sub(bytes, Relaxed);
            fail!(OutOfMemory, "cannot allocate {bytes} bytes of host memory: the system refused");
        };
        PEAK.fetch_max(in_use, Relaxed);
        #[cfg(target_os = "linux")]
        if bytes >= crate::tuning::HUGE_PAGES_FROM {
            ask_for_huge_pages(start.as_ptr(), bytes);
        }
        Ok(Self { start, layout, bytes })
    }

    /// The first byte.
    #[inline]
    pub fn pointer(&self) -> *mut u8 {
        self.start.as_ptr().map_addr(|address| address.next_multiple_of(LINE))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        IN_USE.fetch_sub(self.bytes, Relaxed);
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}

/// Bytes from another allocator that count as in use until this is dropped.
pub struct Charge(usize);

impl Charge {
    /// Counts them, if the limit allows it.
    pub fn new(bytes: usize) -> Result<Self> {
        PEAK.fetch_max(reserve(bytes)?, Relaxed);
        Ok(Self(bytes))
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        IN_USE.fetch_sub(self.0, Relaxed);
    }
}

/// Counts `bytes` as in use if the limit allows it, and returns the new total.
fn reserve(bytes: usize) -> Result<usize> {
    let limit = LIMIT.load(Relaxed);
    let add = |in_use: usize| in_use.checked_add(bytes).filter(|&total| total <= limit);
    let total = match IN_USE.fetch_update(Relaxed, Relaxed, add) {
        Ok(before) => before + bytes,
        Err(in_use) => fail!(
            OutOfMemory,
            "cannot allocate {bytes} bytes of host memory: {in_use} are in use, and the limit is {limit}"
        ),
    };
    if CACHED.load(Relaxed) > limit - total {
        trim();
    }
    Ok(total)
}

/// Strided walks miss the TLB far less on huge pages, which many Linux systems give only on request.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(start: *mut u8, bytes: usize) {
    const LARGEST_PAGE: usize = 64 << 10;
    let skipped = start.align_offset(LARGEST_PAGE);
    let length = (bytes - skipped) / LARGEST_PAGE * LARGEST_PAGE;
    // SAFETY: the range lies within the allocation, and the advice changes no contents. A refusal does no harm.
    unsafe { libc::madvise(start.add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
}

/// Runs `work` with `bytes` of uninitialised memory that starts on a cache line.
#[inline(always)]
pub fn with_scratch<R>(bytes: usize, work: impl FnOnce(*mut u8) -> R) -> Result<R> {
    #[repr(align(64))]
    struct Stack(#[expect(dead_code, reason = "reached through a pointer")] [u8; STACK_SCRATCH]);

    let mut stack = MaybeUninit::<Stack>::uninit();
    let heap = if bytes <= STACK_SCRATCH { None } else { Some(take_scratch(bytes)?) };
    let result = work(heap.as_ref().map_or(stack.as_mut_ptr().cast(), Allocation::pointer));
    if let Some(scratch) = heap {
        shelve(scratch);
    }
    Ok(result)
}

fn take_scratch(bytes: usize) -> Result<Allocation> {
    // Under a limit a block that is too large would take the room of the next, so success would depend on earlier calls.
    let fits = |held: usize| held == bytes || held > bytes && !is_limited();
    let scratch = match take_from_shelf(bytes) {
        Some(scratch) if fits(scratch.bytes) && IN_USE.load(Relaxed) <= LIMIT.load(Relaxed) => scratch,
        unfit => {
            drop(unfit);
            let zeroed = false;
            Allocation::new(bytes, zeroed)?
        }
    };
    PEAK.fetch_max(IN_USE.load(Relaxed), Relaxed);
    Ok(scratch)
}

fn shelve(scratch: Allocation) {
    if let Some(mut place) = SHELF.iter().filter_map(|place| place.try_lock().ok()).find(|place| place.is_none()) {
        CACHED.fetch_add(scratch.bytes, Relaxed);
        IN_USE.fetch_sub(scratch.bytes, Relaxed);
        *place = Some(scratch);
    }
}

/// The least scratch that has `bytes`, so that an outer call leaves an inner one its own; or else some that is too small.
fn take_from_shelf(bytes: usize) -> Option<Allocation> {
    let filled = SHELF.iter().filter_map(|place| place.try_lock().ok()).filter(|place| place.is_some());
    let scratch = filled.min_by_key(|place| place.as_ref().map(|held| (held.bytes < bytes, held.bytes)))?.take()?;
    IN_USE.fetch_add(scratch.bytes, Relaxed);
    CACHED.fetch_sub(scratch.bytes, Relaxed);
    Some(scratch)
}

/// The host memory that this process holds through anystride.
pub fn usage() -> Usage {
    Usage { in_use: IN_USE.load(Relaxed), cached: CACHED.load(Relaxed), peak: PEAK.load(Relaxed) }
}

/// Refuses allocations that would bring the bytes in use above `limit`.
pub fn set_limit(limit: Option<usize>) {
    LIMIT.store(limit.unwrap_or(usize::MAX), Relaxed);
}

/// Whether a limit is set.
pub fn is_limited() -> bool {
    LIMIT.load(Relaxed) != usize::MAX
}

/// Frees the scratch that is kept for reuse.
pub fn trim() {
    for _ in &SHELF {
        drop(take_from_shelf(0));
    }
}

/// A constant 1: the `b` of a sum of one operand.
pub fn one(dtype: DType) -> *const u8 {
    std::ptr::from_ref(&dtype.facts().one).cast()
}
