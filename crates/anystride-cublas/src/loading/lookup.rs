//! Our `dlsym`, which gives stubs for cuBLAS's routines and passes every other name on.

use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use libc::RTLD_NEXT;

use super::assembly::{DLSYM_VERSION, enter, way_in};
use super::entry::{DLSYM, Exit, Target};
use super::{attach, objects};
use crate::routine::Routine;

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> usize;

#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn dlsym() {
    naked_asm!(way_in!("{number}"), number = const DLSYM, enter = sym enter)
}

/// Our `dlsym`, under a name that the loader cannot bind to another.
#[unsafe(naked)]
pub extern "C" fn stub() {
    naked_asm!(way_in!("{number}"), number = const DLSYM, enter = sym enter)
}

/// The `dlsym` that ours hides: the C library's, or that of another library that stands in front of it.
///
/// Allocators and sanitizers call `dlsym` before they can allocate, so this neither allocates nor locks.
pub fn next() -> Dlsym {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: both addresses are those of a `dlsym`.
    unsafe {
        if NEXT.load(Relaxed) == 0 {
            let libc = libc::dlvsym(RTLD_NEXT, c"dlsym".as_ptr(), DLSYM_VERSION.as_ptr());
            NEXT.store(std::mem::transmute::<*mut c_void, Dlsym>(libc)(RTLD_NEXT, c"dlsym".as_ptr()), Relaxed);
        }
        std::mem::transmute::<usize, Dlsym>(NEXT.load(Relaxed))
    }
}

/// # Safety
/// The arguments must be valid for `dlsym`.
pub unsafe fn answer(handle: *mut c_void, name: *const c_char) -> Exit {
    let (next, pass_on) = (next(), Exit::to(next() as usize));
    attach::follow_loads();
    // SAFETY: the caller's promise.
    let routine = Routine::position(unsafe { CStr::from_ptr(name) }.to_bytes());
    // Who asks for the next definition is standing in too, and wants the real one.
    let Some(routine) = routine.filter(|_| handle != RTLD_NEXT) else { return pass_on };
    // SAFETY: the caller's promise.
    let address = unsafe { next(handle, name) };
    if address == 0 || Target::behind(address).is_some() {
        pass_on
    } else if objects::holder(address, |object| object.is_ours()) != Some(true) {
        Exit::with(Target { routine, address }.stub())
    } else if super::site::copies(routine).is_empty() {
        // Our export must not make a program believe that it has cuBLAS. This search fails as its own would have.
        // SAFETY: as above.
        Exit::with(unsafe { next(RTLD_NEXT, name) })
    } else {
        pass_on
    }
}
