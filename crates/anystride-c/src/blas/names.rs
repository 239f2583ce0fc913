//! The routines under their CBLAS and Fortran names.
//!
//! Fortran passes every argument by address, and has no layout, since its matrices are column-major. It also passes
//! each string's length, after the other arguments, where C's convention lets a callee ignore it.

use std::ffi::{c_char, c_int};

use anystride::Complex;

use super::arguments::{Flag, Matrix, Order, Vector, order};
use super::gram::{Symmetry, rank_k};
use super::report::{Names, call};
use super::routines::{axpy, dot, gemm, gemv, ger};

/// Exports a routine under both names. Its arguments come in three groups: the layout, the flags, and the rest,
/// where `[T]` is an array and `{T}` a number that CBLAS too takes by address. A routine that returns a number names the
/// variable that its body sets.
macro_rules! export {
    (@in_c [$type:ty]) => { *const $type };
    (@in_c {$type:ty}) => { *const $type };
    (@in_c $type:ty) => { $type };
    (@in_fortran [$type:ty]) => { *const $type };
    (@in_fortran {$type:ty}) => { *const $type };
    (@in_fortran $type:ty) => { *const $type };
    (@from_c $name:ident: {$type:ty}) => { $name.read_unaligned() };
    (@from_c $name:ident: $type:tt) => { $name };
    (@from_fortran $name:ident: [$type:ty]) => { $name };
    (@from_fortran $name:ident: $type:tt) => { $name.read_unaligned() };
    (
        $cblas:ident | $fortran:ident($($layout:ident)?; $($flag:ident),*; $($name:ident: $type:tt),*)
        $(-> $result:ident: $T:ty)? => $body:expr
    ) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $cblas(
            $($layout: c_int,)? $($flag: c_int,)* $($name: export!(@in_c $type)),*
        ) $(-> $T)? {
            $(let mut $result = <$T>::NAN;)?
            // SAFETY: BLAS's contract.
            call(Names::Cblas, stringify!($cblas), || unsafe {
                $(let $layout = order($layout);)?
                $(let $flag = Flag::by_code($flag);)*
                $(let $name = export!(@from_c $name: $type);)*
                $body
            });
            $($result)?
        }

        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $fortran($($flag: *const c_char,)* $($name: export!(@in_fortran $type)),*) $(-> $T)? {
            $(let mut $result = <$T>::NAN;)?
            // SAFETY: BLAS's contract.
            call(Names::Fortran, stringify!($fortran), || unsafe {
                $(let $layout = Some(Order::ColumnMajor);)?
                $(let $flag = Flag::by_letter(*$flag);)*
                $(let $name = export!(@from_fortran $name: $type);)*
                $body
            });
            $($result)?
        }
    };
}

macro_rules! real_routines {
    ($T:ident: $dot:ident $dot_:ident, $axpy:ident $axpy_:ident, $ger:ident $ger_:ident) => {
        export!($dot | $dot_(; ; n: c_int, x: [$T], incx: c_int, y: [$T], incy: c_int) -> sum: $T
            => dot(n, Vector(x, incx), Vector(y, incy), &mut sum));

        export!($axpy | $axpy_(; ; n: c_int, alpha: $T, x: [$T], incx: c_int, y: [$T], incy: c_int)
            => axpy(n, alpha, Vector(x, incx), Vector(y, incy)));

        export!($ger | $ger_(
            layout; ;
            m: c_int, n: c_int, alpha: $T, x: [$T], incx: c_int, y: [$T], incy: c_int, a: [$T], lda: c_int
        ) => ger(layout, [m, n], alpha, [Vector(x, incx), Vector(y, incy)], Matrix(a, lda)));
    };
}

/// Exports the routines that every type has. `$S` is the form of alpha and beta.
macro_rules! routines {
    ($T:ty, $S:tt: $gemv:ident $gemv_:ident, $gemm:ident $gemm_:ident) => {
        export!($gemv | $gemv_(
            layout; trans;
            m: c_int, n: c_int, alpha: $S, a: [$T], lda: c_int, x: [$T], incx: c_int, beta: $S, y: [$T], incy: c_int
        ) => gemv(layout, trans, [m, n], [alpha, beta], Matrix(a, lda), [Vector(x, incx), Vector(y, incy)]));

        export!($gemm | $gemm_(
            layout; transa, transb;
            m: c_int, n: c_int, k: c_int, alpha: $S, a: [$T], lda: c_int, b: [$T], ldb: c_int, beta: $S, c: [$T], ldc: c_int
        ) => {
            let matrices = [Matrix(a, lda), Matrix(b, ldb), Matrix(c, ldc)];
            gemm(layout, [transa, transb], [m, n, k], [alpha, beta], matrices, None)
        });
    };
}

/// Exports `syrk` or `herk`. The latter's alpha and beta are real.
macro_rules! rank_k {
    ($symmetry:ident, $T:ty, $S:tt: $cblas:ident $fortran:ident) => {
        export!($cblas | $fortran(
            layout; uplo, trans; n: c_int, k: c_int, alpha: $S, a: [$T], lda: c_int, beta: $S, c: [$T], ldc: c_int
        ) => {
            let (scalars, matrices) = ([alpha, beta].map(<$T>::from), [Matrix(a, lda), Matrix(c, ldc)]);
            rank_k(Symmetry::$symmetry, (layout, uplo, trans), [n, k], scalars, matrices)
        });
    };
}

real_routines!(f32: cblas_sdot sdot_, cblas_saxpy saxpy_, cblas_sger sger_);
real_routines!(f64: cblas_ddot ddot_, cblas_daxpy daxpy_, cblas_dger dger_);
routines!(f32, f32: cblas_sgemv sgemv_, cblas_sgemm sgemm_);
routines!(f64, f64: cblas_dgemv dgemv_, cblas_dgemm dgemm_);
routines!(Complex<f32>, {Complex<f32>}: cblas_cgemv cgemv_, cblas_cgemm cgemm_);
routines!(Complex<f64>, {Complex<f64>}: cblas_zgemv zgemv_, cblas_zgemm zgemm_);
rank_k!(Plain, f32, f32: cblas_ssyrk ssyrk_);
rank_k!(Plain, f64, f64: cblas_dsyrk dsyrk_);
rank_k!(Plain, Complex<f32>, {Complex<f32>}: cblas_csyrk csyrk_);
rank_k!(Plain, Complex<f64>, {Complex<f64>}: cblas_zsyrk zsyrk_);
rank_k!(Hermitian, Complex<f32>, f32: cblas_cherk cherk_);
rank_k!(Hermitian, Complex<f64>, f64: cblas_zherk zherk_);
