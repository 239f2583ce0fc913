//! For this workspace's front ends and tests. Nothing here is stable.

mod bindings;
pub mod dlpack;
mod probes;

pub use bindings::*;
pub use probes::*;
