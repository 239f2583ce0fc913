//! A part of BLAS, on host memory, under its Fortran and CBLAS names.
//!
//! `names` and `batch` only translate arguments. `routines` and `gram` check them as BLAS does, and `product` runs them.
//! Every function's safety contract is that of BLAS: each pointer reaches the elements that its arguments describe.

mod arguments;
mod batch;
mod gram;
mod names;
mod product;
mod report;
mod routines;
