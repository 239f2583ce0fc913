//! The routines under their CBLAS and Fortran names.
//!
//! Fortran passes every argument by address, and has no layout, since its matrices are column-major. It also passes
//! each string's length, after the other arguments, where C's convention lets a callee ignore it.

use std::ffi::{c_char, c_int};

use super::arguments::{Matrix, Order, Vector, order, transposed, transposed_by_letter};
use super::report::{Names, call};
use super::routines::{axpy, dot, gemm, gemv, ger};

/// Exports a routine under both names. Its arguments come in three groups: the layout, the transpositions, and the
/// rest, where `[T]` is an array. A routine that returns a number names the variable that its body sets.
macro_rules! export {
    (@by_value [$type:ty]) => { *const $type };
    (@by_value $type:ty) => { $type };
    (@by_address [$type:ty]) => { *const $type };
    (@by_address $type:ty) => { *const $type };
    (@read $name:ident: [$type:ty]) => { $name };
    (@read $name:ident: $type:ty) => { *$name };
    (
        $cblas:ident | $fortran:ident($($layout:ident)?; $($trans:ident),*; $($name:ident: $type:tt),*)
        $(-> $result:ident: $T:ty)? => $body:expr
    ) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $cblas(
            $($layout: c_int,)? $($trans: c_int,)* $($name: export!(@by_value $type)),*
        ) $(-> $T)? {
            $(let mut $result = <$T>::NAN;)?
            // SAFETY: BLAS's contract.
            call(Names::Cblas, stringify!($cblas), || unsafe {
                $(let $layout = order($layout);)?
                $(let $trans = transposed($trans);)*
                $body
            });
            $($result)?
        }

        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $fortran($($trans: *const c_char,)* $($name: export!(@by_address $type)),*) $(-> $T)? {
            $(let mut $result = <$T>::NAN;)?
            // SAFETY: BLAS's contract.
            call(Names::Fortran, stringify!($fortran), || unsafe {
                $(let $layout = Some(Order::ColumnMajor);)?
                $(let $trans = transposed_by_letter(*$trans);)*
                $(let $name = export!(@read $name: $type);)*
                $body
            });
            $($result)?
        }
    };
}

macro_rules! routines {
    ($T:ident: $dot:ident $dot_:ident, $axpy:ident $axpy_:ident, $gemv:ident $gemv_:ident, $ger:ident $ger_:ident,
     $gemm:ident $gemm_:ident) => {
        export!($dot | $dot_(; ; n: c_int, x: [$T], incx: c_int, y: [$T], incy: c_int) -> sum: $T
            => dot(n, Vector(x, incx), Vector(y, incy), &mut sum));

        export!($axpy | $axpy_(; ; n: c_int, alpha: $T, x: [$T], incx: c_int, y: [$T], incy: c_int)
            => axpy(n, alpha, Vector(x, incx), Vector(y, incy)));

        export!($gemv | $gemv_(
            layout; trans;
            m: c_int, n: c_int, alpha: $T, a: [$T], lda: c_int, x: [$T], incx: c_int, beta: $T, y: [$T], incy: c_int
        ) => gemv(layout, trans, [m, n], [alpha, beta], Matrix(a, lda), [Vector(x, incx), Vector(y, incy)]));

        export!($ger | $ger_(
            layout; ;
            m: c_int, n: c_int, alpha: $T, x: [$T], incx: c_int, y: [$T], incy: c_int, a: [$T], lda: c_int
        ) => ger(layout, [m, n], alpha, [Vector(x, incx), Vector(y, incy)], Matrix(a, lda)));

        export!($gemm | $gemm_(
            layout; transa, transb;
            m: c_int, n: c_int, k: c_int, alpha: $T, a: [$T], lda: c_int, b: [$T], ldb: c_int, beta: $T, c: [$T], ldc: c_int
        ) => {
            let matrices = [Matrix(a, lda), Matrix(b, ldb), Matrix(c, ldc)];
            gemm(layout, [transa, transb], [m, n, k], [alpha, beta], matrices, None)
        });
    };
}

routines!(f32: cblas_sdot sdot_, cblas_saxpy saxpy_, cblas_sgemv sgemv_, cblas_sger sger_, cblas_sgemm sgemm_);
routines!(f64: cblas_ddot ddot_, cblas_daxpy daxpy_, cblas_dgemv dgemv_, cblas_dger dger_, cblas_dgemm dgemm_);
