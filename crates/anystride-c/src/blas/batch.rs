//! The strided batches of `gemm`, which the reference CBLAS lacks. They have a header of their own.

use std::ffi::c_int;

use super::arguments::{Flag, Matrix, order};
use super::report::{Names, call};
use super::routines::{Batch, gemm};

macro_rules! export {
    ($($(#[$doc:meta])* $symbol:ident: $T:ty;)*) => {$(
        $(#[$doc])*
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $symbol(
            layout: c_int,
            transa: c_int,
            transb: c_int,
            m: c_int,
            n: c_int,
            k: c_int,
            alpha: $T,
            a: *const $T,
            lda: c_int,
            stridea: c_int,
            b: *const $T,
            ldb: c_int,
            strideb: c_int,
            beta: $T,
            c: *mut $T,
            ldc: c_int,
            stridec: c_int,
            batch_size: c_int,
        ) {
            let matrices = [Matrix(a, lda), Matrix(b, ldb), Matrix(c, ldc)];
            let batch = Some(Batch { count: batch_size, strides: [stridea, strideb, stridec] });
            // SAFETY: BLAS's contract.
            call(Names::Cblas, stringify!($symbol), || unsafe {
                gemm(order(layout), [transa, transb].map(Flag::by_code), [m, n, k], [alpha, beta], matrices, batch)
            });
        }
    )*};
}

export! {
    /// `cblas_sgemm` on `batch_size` triples of matrices, which lie `stridea`, `strideb` and `stridec` elements apart.
    /// A stride of 0 shares one `a` or `b`; the matrices of `c` must not overlap.
    cblas_sgemm_batch_strided: f32;
    /// As `cblas_sgemm_batch_strided`, for `double`.
    cblas_dgemm_batch_strided: f64;
}
