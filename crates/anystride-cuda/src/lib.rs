//! The CUDA back end of anystride.
//!
//! This crate is a part of `anystride` and has no stable API of its own.

pub mod arguments;
mod compile;
mod context;
mod execute;
pub mod gpu;
pub mod kernel;
mod load;
mod memory;
mod order;
pub mod plan;
pub mod program;
mod queue;
mod report;
mod runtime;
mod tuning;

/// Marks our own calls of cuBLASLt, so that a stand-in for it lets them by. It is their `EPILOGUE_AUX_LD`, which
/// cuBLASLt ignores when the epilogue has no second output.
pub const OWN_PRODUCT: i64 = 0x616e_7900;

pub use compile::{compile, nvrtc_version};
pub use context::gpu_of;
pub use execute::{Estimate, Policy};
pub use memory::with_allocator;
pub use plan::PLANS;
pub use queue::{Outcome, Queue, Reason, Terms};
pub use report::report;
pub use runtime::current_gpu;
