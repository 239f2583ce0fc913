//! The extension module `anystride._native`.
//!
//! The package in `python/anystride` knows the array libraries: how each lends an array, makes a new one and names its
//! stream. This crate knows DLPack. It turns what was lent into views, builds the operation, and runs it without the
//! GIL.

mod compute;
mod contraction;
mod errors;
mod exchange;
mod facts;
mod home;
mod interrupt;
mod loan;
mod managed;
mod request;
mod shortcut;
mod threads;
mod xla;

use pyo3::prelude::*;

/// The compiled part of anystride. It is private: it trusts the addresses that it is given.
#[pymodule(name = "_native")]
fn native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    #[cfg(feature = "command")]
    module.add_function(wrap_pyfunction!(command, module)?)?;
    module.add_class::<exchange::Exchange>()?;
    module.add_class::<home::Home>()?;
    module.add_class::<loan::Conjugate>()?;
    module.add_function(wrap_pyfunction!(threads::set_threads, module)?)?;
    module.add_function(wrap_pyfunction!(threads::threads, module)?)?;
    module.add_function(wrap_pyfunction!(facts::dtypes, module)?)?;
    module.add_function(wrap_pyfunction!(facts::promote, module)?)?;
    module.add_function(wrap_pyfunction!(facts::gpu_of, module)?)?;
    module.add_function(wrap_pyfunction!(facts::wait_for, module)?)?;
    module.add_function(wrap_pyfunction!(facts::may_overlap_itself, module)?)?;
    module.add_class::<shortcut::Shortcut>()?;
    module.add_class::<request::Request>()?;
    module.add_function(wrap_pyfunction!(request::flags, module)?)?;
    module.add_class::<contraction::Order>()?;
    module.add_function(wrap_pyfunction!(contraction::label_axes, module)?)?;
    module.add_function(wrap_pyfunction!(contraction::order, module)?)?;
    module.add_function(wrap_pyfunction!(xla::xla_handler, module)?)?;
    module.add_function(wrap_pyfunction!(compute::compute, module)?)
}

/// Runs the anystride command, and gives its exit status.
#[cfg(feature = "command")]
#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| anystride_cli::main(arguments))
}
