//! Reports a routine's failure, for which BLAS has no return value.

use std::ffi::{CStr, c_char, c_int};
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use anystride::Error;
use anystride_core::{fail, within};

use crate::status::{anystride_last_error, anystride_status, guarded};

/// Why a routine did nothing.
pub enum Failure {
    /// The argument at this position of the CBLAS routine, from 1, is illegal.
    Argument(c_int),
    Library(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Library(error)
    }
}

/// Which set of names a routine was called by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Names {
    Fortran,
    Cblas,
}

/// Runs a routine. An illegal argument goes to the process's handler if it has one; any other failure, to stderr.
#[inline(always)]
pub fn call(names: Names, symbol: &str, routine: impl FnOnce() -> Result<(), Failure>) {
    let outcome = catch_unwind(AssertUnwindSafe(routine));
    // Forgetting a success spares the call that would drop it.
    if matches!(outcome, Ok(Ok(()))) { std::mem::forget(outcome) } else { report(names, symbol, outcome) }
}

#[cold]
fn report(names: Names, symbol: &str, outcome: std::thread::Result<Result<(), Failure>>) {
    let mut illegal = None;
    let status = guarded(|| match outcome.unwrap_or_else(|panic| resume_unwind(panic)) {
        Ok(()) => Ok(()),
        Err(Failure::Library(cause)) => Err(within(symbol, cause)),
        Err(Failure::Argument(position)) => {
            // Fortran's routines lack the first argument, the layout.
            let position = *illegal.insert(position - c_int::from(names == Names::Fortran));
            fail!(Argument, "{symbol}: argument {position} has an illegal value")
        }
    });
    if status != anystride_status::ANYSTRIDE_OK && !illegal.is_some_and(|position| handle(names, symbol, position)) {
        // SAFETY: the message is a C string that lasts until this thread's next failure.
        let message = unsafe { CStr::from_ptr(anystride_last_error()) };
        _ = writeln!(std::io::stderr(), "anystride: {}; nothing was computed", message.to_string_lossy());
    }
}

/// What the process has of BLAS's error handling. Each is null if it has none.
#[repr(C)]
struct Handlers {
    xerbla: Option<unsafe extern "C" fn(name: *const c_char, position: *const c_int, name_length: usize)>,
    cblas_xerbla: Option<unsafe extern "C" fn(position: c_int, name: *const c_char, format: *const c_char, ...)>,
    row_major: *mut c_int,
}

// Stable Rust has no weak references. `dlsym` would not do: a program exports its handler only if a library that it
// was linked with refers to it.
#[cfg(target_os = "linux")]
std::arch::global_asm!(
    ".weak xerbla_, cblas_xerbla, RowMajorStrg",
    ".pushsection .data.rel.ro.anystride_handlers, \"aw\"",
    ".balign 8",
    ".globl anystride_handlers",
    ".hidden anystride_handlers",
    "anystride_handlers: .dc.a xerbla_, cblas_xerbla, RowMajorStrg",
    ".popsection",
);

#[cfg(target_os = "linux")]
unsafe extern "C" {
    #[link_name = "anystride_handlers"]
    safe static HANDLERS: Handlers;
}
#[cfg(not(target_os = "linux"))]
const HANDLERS: Handlers = Handlers { xerbla: None, cblas_xerbla: None, row_major: std::ptr::null_mut() };

/// Calls the process's handler, and says whether there was one. It may not return, so the names are on the stack.
#[cold]
fn handle(names: Names, symbol: &str, position: c_int) -> bool {
    let mut name = [0u8; 32];
    match (names, &HANDLERS) {
        (Names::Fortran, &Handlers { xerbla: Some(xerbla), .. }) => {
            name[..6].copy_from_slice(format!("{:6}", symbol.trim_end_matches('_').to_uppercase()).as_bytes());
            // SAFETY: this is XERBLA's signature, with the length of the name that Fortran passes last.
            unsafe { xerbla(name.as_ptr().cast(), &position, 6) };
        }
        (Names::Cblas, &Handlers { cblas_xerbla: Some(cblas_xerbla), row_major, .. }) => {
            name[..symbol.len()].copy_from_slice(symbol.as_bytes());
            // SAFETY: this is the handler's signature, and `row_major` is null or CBLAS's own flag.
            unsafe {
                // The flag tells the handler that positions are those of a transposed call, which ours never are.
                if !row_major.is_null() {
                    row_major.write(0);
                }
                cblas_xerbla(position, name.as_ptr().cast(), c"".as_ptr());
            }
        }
        _ => return false,
    }
    true
}
