//! Memory from the host framework's allocator, in place of our pool.

use std::cell::Cell;
use std::ptr::NonNull;

use anystride_core::{Allocator, Need, Result};

use super::padded;

/// Dropping it gives the memory back to the framework.
pub type Owner = Box<dyn Send + Sync>;

/// What plans assume of scratch.
const ALIGNMENT: u64 = 256;

thread_local! {
    static ALLOCATOR: Cell<Option<NonNull<Allocator<'static>>>> = const { Cell::new(None) };
}

/// While `work` runs on this thread, `allocator` is asked first for scratch and for new allocations.
///
/// The framework orders that memory, not we: it must be usable on the call's stream at once, and its reuse must be
/// ordered after that stream's work, as PyTorch's and CuPy's allocators do.
pub fn with_allocator<R>(allocator: &Allocator<'_>, work: impl FnOnce() -> R) -> R {
    struct Restore(Option<NonNull<Allocator<'static>>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            ALLOCATOR.set(self.0);
        }
    }
    // SAFETY: only the lifetime changes, and `Restore` takes the pointer away before the borrow ends.
    let erased =
        unsafe { std::mem::transmute::<NonNull<Allocator<'_>>, NonNull<Allocator<'static>>>(allocator.into()) };
    let _restore = Restore(ALLOCATOR.replace(Some(erased)));
    work()
}

/// An aligned address and its owner, if this thread has an allocator that meets the need.
pub fn allocate(need: Need) -> Option<Result<(u64, Owner)>> {
    // SAFETY: the pointer is set only while `with_allocator` holds the borrow.
    let allocator = unsafe { ALLOCATOR.get()?.as_ref() };
    let ask = |spare: u64| allocator(Need { bytes: padded(need.bytes).saturating_add(spare as usize), ..need });
    let mut lent = ask(0)?;
    if lent.as_ref().is_ok_and(|&(pointer, _)| !(pointer as u64).is_multiple_of(ALIGNMENT)) {
        drop(lent);
        lent = ask(ALIGNMENT - 1)?;
    }
    Some(lent.map(|(pointer, owner)| ((pointer as u64).next_multiple_of(ALIGNMENT), owner)))
}
