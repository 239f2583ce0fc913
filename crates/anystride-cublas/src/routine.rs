//! The routines that we stand in for, and their exported names.

use std::arch::naked_asm;

use crate::call::DataType;
use crate::loading::{FIRST_EXPORT, enter, way_in};

/// One function of cuBLAS or cuBLASLt.
pub struct Routine {
    pub name: &'static str,
    pub form: Form,
    /// Whether its sizes have 64 bits.
    pub wide: bool,
}

/// What a routine's arguments are.
#[derive(Clone, Copy)]
pub enum Form {
    Gemm(Typing, Batching),
    Gemv(DataType),
    /// A rank-one update, with y as it is.
    Ger(DataType),
    /// The same with y conjugated.
    Gerc(DataType),
    /// One triangle of a times its transpose.
    Syrk(DataType),
    /// The same with its conjugate transpose, and with real scalars.
    Herk(DataType),
    /// One triangle of a times b's transpose.
    Syrkx(DataType),
    LtMatmul,
}

/// How a gemm's matrices are given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Batching {
    Single,
    /// Each operand has a stride from one matrix to the next.
    Strided,
    /// Each operand is an array of pointers, in the GPU's memory.
    Pointers,
}

/// Where a gemm's types come from.
#[derive(Clone, Copy)]
pub enum Typing {
    /// Its name gives them all.
    Fixed(DataType),
    /// Its name gives the scalars', and each matrix has an argument.
    Matrices(DataType),
    /// The matrices and the arithmetic have arguments.
    Arguments,
}

impl Routine {
    /// The position in [`ROUTINES`] of the one with this name.
    pub fn position(name: &[u8]) -> Option<usize> {
        name.starts_with(b"cublas").then(|| ROUTINES.iter().position(|routine| routine.name.as_bytes() == name))?
    }
}

/// Makes [`ROUTINES`] and an exported function for each name. A row's second name is the form with 64-bit sizes.
macro_rules! routines {
    ($($name:ident $($wide:ident)?: $form:expr;)*) => {
        /// Every routine.
        pub static ROUTINES: &[Routine] = &[$(
            Routine { name: stringify!($name), form: $form, wide: false },
            $(Routine { name: stringify!($wide), form: $form, wide: true },)?
        )*];

        #[expect(non_camel_case_types)]
        enum Position {
            $($name, $($wide,)?)*
        }

        $(routines!(@export $name); $(routines!(@export $wide);)?)*
    };
    (@export $name:ident) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        extern "C" fn $name() {
            naked_asm!(way_in!("{number}"), number = const FIRST_EXPORT + Position::$name as usize, enter = sym enter)
        }
    };
}

use Batching::*;
use Form::*;
use Typing::*;

const H: DataType = DataType::F16;
const S: DataType = DataType::F32;
const D: DataType = DataType::F64;
const C: DataType = DataType::COMPLEX64;
const Z: DataType = DataType::COMPLEX128;

routines! {
    cublasHgemm cublasHgemm_64: Gemm(Fixed(H), Single);
    cublasSgemm_v2 cublasSgemm_v2_64: Gemm(Fixed(S), Single);
    cublasDgemm_v2 cublasDgemm_v2_64: Gemm(Fixed(D), Single);
    cublasCgemm_v2 cublasCgemm_v2_64: Gemm(Fixed(C), Single);
    cublasZgemm_v2 cublasZgemm_v2_64: Gemm(Fixed(Z), Single);
    cublasSgemmEx cublasSgemmEx_64: Gemm(Matrices(S), Single);
    cublasCgemmEx cublasCgemmEx_64: Gemm(Matrices(C), Single);
    cublasGemmEx cublasGemmEx_64: Gemm(Arguments, Single);
    cublasHgemmStridedBatched cublasHgemmStridedBatched_64: Gemm(Fixed(H), Strided);
    cublasSgemmStridedBatched cublasSgemmStridedBatched_64: Gemm(Fixed(S), Strided);
    cublasDgemmStridedBatched cublasDgemmStridedBatched_64: Gemm(Fixed(D), Strided);
    cublasCgemmStridedBatched cublasCgemmStridedBatched_64: Gemm(Fixed(C), Strided);
    cublasZgemmStridedBatched cublasZgemmStridedBatched_64: Gemm(Fixed(Z), Strided);
    cublasGemmStridedBatchedEx cublasGemmStridedBatchedEx_64: Gemm(Arguments, Strided);
    cublasHgemmBatched cublasHgemmBatched_64: Gemm(Fixed(H), Pointers);
    cublasSgemmBatched cublasSgemmBatched_64: Gemm(Fixed(S), Pointers);
    cublasDgemmBatched cublasDgemmBatched_64: Gemm(Fixed(D), Pointers);
    cublasCgemmBatched cublasCgemmBatched_64: Gemm(Fixed(C), Pointers);
    cublasZgemmBatched cublasZgemmBatched_64: Gemm(Fixed(Z), Pointers);
    cublasGemmBatchedEx cublasGemmBatchedEx_64: Gemm(Arguments, Pointers);
    cublasSgemv_v2 cublasSgemv_v2_64: Gemv(S);
    cublasDgemv_v2 cublasDgemv_v2_64: Gemv(D);
    cublasCgemv_v2 cublasCgemv_v2_64: Gemv(C);
    cublasZgemv_v2 cublasZgemv_v2_64: Gemv(Z);
    cublasSger_v2 cublasSger_v2_64: Ger(S);
    cublasDger_v2 cublasDger_v2_64: Ger(D);
    cublasCgeru_v2 cublasCgeru_v2_64: Ger(C);
    cublasZgeru_v2 cublasZgeru_v2_64: Ger(Z);
    cublasCgerc_v2 cublasCgerc_v2_64: Gerc(C);
    cublasZgerc_v2 cublasZgerc_v2_64: Gerc(Z);
    cublasSsyrk_v2 cublasSsyrk_v2_64: Syrk(S);
    cublasDsyrk_v2 cublasDsyrk_v2_64: Syrk(D);
    cublasCsyrk_v2 cublasCsyrk_v2_64: Syrk(C);
    cublasZsyrk_v2 cublasZsyrk_v2_64: Syrk(Z);
    cublasCherk_v2 cublasCherk_v2_64: Herk(C);
    cublasZherk_v2 cublasZherk_v2_64: Herk(Z);
    cublasSsyrkx cublasSsyrkx_64: Syrkx(S);
    cublasDsyrkx cublasDsyrkx_64: Syrkx(D);
    cublasCsyrkx cublasCsyrkx_64: Syrkx(C);
    cublasZsyrkx cublasZsyrkx_64: Syrkx(Z);
    cublasLtMatmul: LtMatmul;
}
