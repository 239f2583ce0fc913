//! The oracle, and seeded generators of layouts and data, for anystride's tests.
//!
//! It depends on no other crate of this workspace, so a fault in the library cannot hide in its own check.
//! [`Case::draw`] makes a call from a seed, [`Data::draw`] fills its operands, and [`judge`] says what is wrong with
//! the output that the library wrote.

mod arithmetic;
mod buffer;
mod case;
mod counting;
mod data;
mod draw;
mod equation;
mod family;
mod judge;
mod layout;
mod number;
mod oracle;
mod types;
mod want;

pub use buffer::Buffer;
pub use case::{Activation, Case, Input, Operation, Precision};
pub use counting::Counting;
pub use data::{Data, Values, normal};
pub use family::Family;
pub use fastrand::Rng;
pub use judge::judge;
pub use layout::{Layout, Offsets, Order, Spacing};
pub use number::Number;
pub use types::Type;
