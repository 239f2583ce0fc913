//! cuBLASLt's functions. The library is large, so it is opened only when a plan first asks for it.

use std::ffi::{c_int, c_void};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libloading::Library;

use super::Version;
use super::driver::{self, CUstream};
use super::search::{self, Wanted};

handles!(LtHandle, LtOperation, LtLayout, LtPreference);

// The header's names, less their common prefixes.
constants! {
    R_32F = 0, R_64F = 1, R_16F = 2, C_32F = 4, C_64F = 5, R_16BF = 14, R_8F_E4M3 = 28, R_8F_E5M2 = 29;
    OP_N = 0, OP_T = 1, OP_C = 2;
    COMPUTE_32F = 68, COMPUTE_32F_PEDANTIC = 69, COMPUTE_64F = 70, COMPUTE_64F_PEDANTIC = 71, COMPUTE_32F_FAST_TF32 = 77;
    DESC_TRANSA = 3, DESC_TRANSB = 4, DESC_EPILOGUE = 7, DESC_BIAS_POINTER = 8, DESC_EPILOGUE_AUX_LD = 12;
    DESC_A_SCALE_POINTER = 17, DESC_B_SCALE_POINTER = 18, DESC_A_SCALE_MODE = 31, DESC_B_SCALE_MODE = 32;
    EPILOGUE_DEFAULT = 1, EPILOGUE_BIAS = 4;
    LAYOUT_BATCH_COUNT = 5, LAYOUT_STRIDED_BATCH_OFFSET = 6;
    PREF_MAX_WORKSPACE_BYTES = 1, PREF_REDUCTION_SCHEME_MASK = 3, PREF_MIN_ALIGNMENT_A_BYTES = 5,
    PREF_MIN_ALIGNMENT_B_BYTES = 6, PREF_MIN_ALIGNMENT_C_BYTES = 7, PREF_MIN_ALIGNMENT_D_BYTES = 8,
    PREF_IMPL_MASK = 12;
    REDUCTION_SCHEME_COMPUTE_TYPE = 2;
    ALGO_CONFIG_ID = 0, ALGO_CONFIG_SPLITK_NUM = 2;
}

/// Marks the algorithms that make a complex product of three real ones.
pub const NUMERICAL_IMPL_FLAGS_GAUSSIAN: u64 = 1 << 32;

/// `cublasLtMatmulAlgo_t`.
pub type Algorithm = [u64; 8];

/// `cublasLtMatmulHeuristicResult_t`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Candidate {
    pub algorithm: Algorithm,
    pub workspace: usize,
    pub status: u32,
    rest: [u32; 5],
}

functions! {
    /// The functions of `libcublasLt` that we call.
    Functions {
        fn cublasLtGetVersion() -> usize;
        fn cublasLtCreate(*mut LtHandle);
        fn cublasLtMatmulDescCreate(*mut LtOperation, u32, u32);
        fn cublasLtMatmulDescDestroy(LtOperation);
        fn cublasLtMatmulDescSetAttribute(LtOperation, u32, *const c_void, usize);
        fn cublasLtMatrixLayoutCreate(*mut LtLayout, u32, u64, u64, i64);
        fn cublasLtMatrixLayoutDestroy(LtLayout);
        fn cublasLtMatrixLayoutSetAttribute(LtLayout, u32, *const c_void, usize);
        fn cublasLtMatmulPreferenceCreate(*mut LtPreference);
        fn cublasLtMatmulPreferenceDestroy(LtPreference);
        fn cublasLtMatmulPreferenceSetAttribute(LtPreference, u32, *const c_void, usize);
        fn cublasLtMatmulAlgoGetHeuristic(
            LtHandle, LtOperation, LtLayout, LtLayout, LtLayout, LtLayout, LtPreference,
            c_int, *mut Candidate, *mut c_int,
        );
        fn cublasLtMatmulAlgoConfigGetAttribute(*const Algorithm, u32, *mut c_int, usize, *mut usize);
        fn cublasLtMatmul(
            LtHandle, LtOperation,
            *const u128, u64, LtLayout, u64, LtLayout,
            *const u128, u64, LtLayout, u64, LtLayout,
            *const Algorithm, u64, usize, CUstream,
        );
    }
}

const WANTED: Wanted =
    Wanted { title: "cuBLASLt", variable: "ANYSTRIDE_CUBLASLT", file: "libcublasLt.so", wheel: "cublas" };

/// The vendor's matrix products.
pub struct CublasLt {
    pub functions: Functions,
    /// Its own version number, such as 130002.
    pub number: usize,
    pub path: PathBuf,
}

/// The best copy that the driver can serve, or why there is none.
pub fn get() -> Result<&'static CublasLt, &'static str> {
    static CUBLASLT: OnceLock<Result<CublasLt, String>> = OnceLock::new();
    let find = || WANTED.find(driver::get().ok().map(|(_, version)| version), CublasLt::new);
    CUBLASLT.get_or_init(find).as_ref().map_err(String::as_str)
}

impl CublasLt {
    fn new(library: &'static Library, name: &Path) -> Result<(Self, Version), String> {
        let functions = Functions::resolve(library)?;
        // SAFETY: it has no preconditions.
        let number = unsafe { (functions.cublasLtGetVersion)() };
        let path = search::file_of(functions.cublasLtGetVersion as *const ()).unwrap_or_else(|| name.to_owned());
        let version = Version { major: number as u32 / 10000, minor: number as u32 / 100 % 100 };
        Ok((Self { functions, number, path }, version))
    }
}
