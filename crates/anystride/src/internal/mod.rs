//! For this workspace's front ends and tests. Nothing here is stable.

mod bindings;
mod contraction;
pub mod dlpack;
mod probes;

pub use bindings::*;
pub use contraction::*;
pub use probes::*;
