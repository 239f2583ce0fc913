//! The CPU back end of anystride.
//!
//! This crate is a part of `anystride` and has no stable API of its own.
//!
//! `plan` decides, from a problem and the figures in `tuning`. `execute` cuts the work into tasks and blocks, and is
//! compiled once. Only the innermost loops, in `kernels`, are compiled for each dtype and instruction set; they are
//! reached through a table of function pointers.

mod execute;
mod extra;
mod kernels;
mod machine;
mod memory;
mod plan;
mod queue;
mod threads;
mod tuning;

pub use execute::Gemm;
pub use kernels::{Accumulator, Matrix};
pub use memory::{Allocation, Charge, one, set_limit, trim, usage};
pub use plan::{PLANS, Plan};
pub use queue::Queue;
