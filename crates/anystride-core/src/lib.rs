//! The dtypes, layouts and normal form that anystride's back ends share.
//!
//! This crate is a part of `anystride` and has no stable API of its own.
//!
//! Every operation is `out = activation(alpha * value + beta * addend)`. An operation describes itself as a
//! [`Formula`] and a list of [`Mode`]s; [`normalise`] turns that into the [`Problem`] that back ends plan for, and the
//! [`Binding`] that turns a call's [`Operands`] into that problem's.

#![deny(unsafe_code)]

mod backend;
mod dtype;
mod error;
mod extra;
mod float8;
mod formula;
mod gram;
mod layout;
pub mod log;
mod mode;
mod normalise;
mod number;
mod operand;
mod problem;
mod promotion;
mod split_k;

pub use backend::{Access, Allocator, Backend, Need, Opaque, Place, Usage, Use, Uses};
pub use dtype::{Accumulator, Class, DTYPES, DType, Facts, Storage, Variant};
pub use error::{Error, ErrorKind, Result, error, within};
pub use extra::{Cut, Extra, Groups, SCALE_BLOCK, Scale, ScaleAxis, largest_quantized, normalise_extra};
pub use float8::{f8e4m3, f8e5m2};
pub use formula::{Activation, Formula, OperandType, Precision, Value};
pub use gram::{Triangle, mirrors};
pub use half;
pub use layout::{Layout, MOST_AXES};
pub use mode::{Modes, count, merge};
pub use normalise::{Alpha, Binding, normalise};
pub use num_complex::Complex;
pub use number::Number;
pub use operand::{Mode, Operand, Operands, PerOperand};
pub use problem::{MOST_TERMS, Problem};
pub use promotion::{Kind, promote, raise};
pub use split_k::{PartOrder, SplitK};
