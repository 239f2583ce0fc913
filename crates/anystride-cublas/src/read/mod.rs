//! From a routine's arguments to a [`Call`].

mod classic;
mod lt;
mod signature;

use std::ffi::c_int;
use std::hash::Hasher;

use anystride_core::{Alpha, Number, Precision};
use rustc_hash::FxHasher;

use crate::call::{Call, DataType};
use crate::report::Reason;
pub use classic::Classic;
pub use lt::Lt;

/// A call's arguments, of which little has been read yet.
pub trait Reading {
    /// Adds all that a lasting reason to pass the call on depends on. Most calls need no more, so it must be quick.
    fn fingerprint(&self, hasher: &mut FxHasher);

    /// The types of the factors and of the output, and batch, m, n and k: as given, however wrong.
    fn shape(&self) -> ([DataType; 2], [i64; 4]);

    /// The whole call, or why it is cuBLAS's to run or to refuse.
    fn call(&self) -> Result<Call, Reason>;
}

/// What a `cublasComputeType_t` asks for: the bits of the arithmetic, and the methods that it allows.
fn arithmetic(compute_type: c_int) -> Result<(u32, Precision), Reason> {
    Ok(match compute_type {
        64 => (16, Precision::Full),
        65 => (16, Precision::Ieee),
        68 => (32, Precision::Full),
        69 => (32, Precision::Ieee),
        77 => (32, Precision::Tf32),
        70 => (64, Precision::Full),
        71 => (64, Precision::Ieee),
        72 | 73 => return Err(Reason::Dtype),
        // The planners have no estimate of cuBLAS's time when it narrows the inputs or emulates.
        _ => return Err(Reason::Arithmetic),
    })
}

/// What plans and refusals depend on, of the pointers to a, b, the addend and the output, and of alpha and beta.
#[inline]
fn fingerprint_operands(hasher: &mut FxHasher, addresses: [usize; 4], scalars: Result<[Number; 2], Reason>) {
    let classes = addresses.map(|address| {
        let alignment = if address == 0 { 9 } else { address.trailing_zeros().min(8) as u8 };
        4 * alignment + 2 * u8::from(address == addresses[0]) + u8::from(address == addresses[3])
    });
    hasher.write_u32(u32::from_ne_bytes(classes));
    hasher.write_u32(match scalars {
        Ok([alpha, beta]) => u32::from_ne_bytes([0, 0, Alpha::of(alpha) as u8, Alpha::of(beta) as u8]),
        Err(reason) => 1 + reason as u32,
    });
}
