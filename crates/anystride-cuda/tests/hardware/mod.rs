//! The GPUs that the planners' tests describe, and the dtypes that they compute with.
#![allow(dead_code, reason = "each test program uses some")]

use anystride_core::DType::{self, *};

use super::Gpu;

/// The others are only converted.
pub const COMPUTED: [DType; 11] = [U8, I8, I16, I32, I64, F16, BF16, F32, F64, Complex64, Complex128];
/// Inputs of two dtypes, with the accumulator.
pub const MIXED: [[DType; 3]; 4] =
    [[BF16, F32, F32], [F32, F16, F32], [F32, Complex64, Complex64], [Complex128, F64, Complex128]];

/// An A100 SXM.
pub const A100: Gpu = Gpu { capability: 80, processors: 108, shared: 163 << 10, bandwidth: 2039, vendor: true };
/// An RTX 4090.
pub const RTX_4090: Gpu = Gpu { capability: 89, processors: 128, shared: 99 << 10, bandwidth: 1008, vendor: true };
/// An H100 SXM.
pub const H100: Gpu = Gpu { capability: 90, processors: 132, shared: 227 << 10, bandwidth: 3352, vendor: true };
/// An RTX 5090.
pub const RTX_5090: Gpu = Gpu { capability: 120, processors: 170, shared: 99 << 10, bandwidth: 1792, vendor: true };
