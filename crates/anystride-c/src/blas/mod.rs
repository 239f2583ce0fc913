//! A part of BLAS, on host memory, under its Fortran and CBLAS names.
//!
//! `names` and `batch` only translate arguments. `routines` checks them as BLAS does and calls the library.
//! Every function's safety contract is that of BLAS: each pointer reaches the elements that its arguments describe.

mod arguments;
mod batch;
mod names;
mod report;
mod routines;
