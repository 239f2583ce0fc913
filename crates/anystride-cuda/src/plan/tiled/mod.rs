//! The tiled plan, which takes any contraction, and the pieces that other plans share with it.

pub mod block;
pub mod contiguity;
pub mod epilogue;
pub mod hopper;
pub mod pipeline;
pub mod portable;
pub mod schedule;
