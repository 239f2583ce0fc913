//! `libanystride_cublas`: stands in for cuBLAS and cuBLASLt, and passes on every call that it would not win.
//!
//! `loading` gets between a program and the real libraries. `read` turns a call's arguments into a `Call`, and `serve`
//! asks the CUDA back end to run it. `report` counts what became of each.
//!
//! Beside cuBLAS's own names it exports the functions below, which are private to the Python package.

// Elsewhere the library only keeps the report, for the calls that Python takes from PyTorch.
#![cfg_attr(not(stands_in), allow(dead_code))]

mod call;
#[cfg(stands_in)]
mod loading;
mod panels;
#[cfg(stands_in)]
mod read;
mod report;
#[cfg(stands_in)]
mod routine;
#[cfg(stands_in)]
mod serve;
mod settings;
#[cfg(all(test, stands_in))]
mod tests;

use std::ffi::{CStr, CString, c_char};

use report::{Counter, Outcome, Shape};

/// Reaches the callers of cuBLAS in a process that was started without this library. It cannot be undone.
#[unsafe(no_mangle)]
pub extern "C" fn anystride_cublas_attach() {
    #[cfg(stands_in)]
    loading::attach();
}

/// Sets whether calls are looked at, or all passed on, and gives the state before. It starts on.
#[unsafe(no_mangle)]
pub extern "C" fn anystride_cublas_switch(on: bool) -> bool {
    settings::switch(on)
}

/// The calls taken so far that count as `mm`, `addmm`, `bmm`, `baddbmm`, `addmv` and `addr`.
#[unsafe(no_mangle)]
pub extern "C" fn anystride_cublas_counts(counts: &mut [u64; Counter::COUNT]) {
    *counts = Counter::totals();
}

/// Adds to the report a call that was decided above cuBLAS: taken as the kind of work `why`, or passed on for it.
///
/// # Safety
/// The three texts must be C strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn anystride_cublas_record(
    routine: *const c_char,
    dtype: *const c_char,
    sizes: &[i64; 4],
    taken: bool,
    why: *const c_char,
) {
    // SAFETY: the caller's promise.
    let [routine, dtype, why] = [routine, dtype, why].map(|text| unsafe { CStr::from_ptr(text) }.to_string_lossy());
    let [routine, dtype, why] = [routine, dtype, why].map(|text| report::intern(&text));
    let outcome = if taken { Outcome::Taken(why) } else { Outcome::Passed(why) };
    report::row(Shape { routine, dtypes: [dtype; 2], sizes: *sizes }, outcome).add();
}

/// Calls `receive` with the report.
#[unsafe(no_mangle)]
pub extern "C" fn anystride_cublas_report(receive: extern "C" fn(*const c_char)) {
    receive(CString::new(report::text()).unwrap_or_default().as_ptr());
}

/// The loader calls this when the program exits.
#[cfg(stands_in)]
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = report::print_if_asked;
