//! Every threshold and tile size of the planners, with what each trades: one file for each plan, and here the
//! constants of the cost model that they share.
//!
//! Those of the tiled, thirds, halves and direct plans were fitted together, to an H100's times for each plausible
//! choice on some 500 random layers. Their estimates are about half a microsecond high, as `STEP_TIME` is.

pub mod direct;
pub mod groups;
pub mod halves;
pub mod map;
pub mod reduce;
pub mod runtime;
pub mod scaled;
pub mod small;
pub mod thirds;
pub mod tiled;
pub mod vendor;

/// What each step of a program costs beyond its work, in microseconds. It weighs against split-K and repacking.
pub const STEP_TIME: f64 = 2.0;

/// The scratch that a plan which copies operands may take beyond their size.
pub const SPARE_BYTES: usize = 32_000_000;

/// The most scratch that split-K takes for the sake of speed. More parts would cost more traffic than they could win.
pub const MOST_PART_BYTES: usize = 32_000_000;

/// The share of a plain copy's bandwidth that mirroring a triangle reaches.
pub const MIRROR_EFFICIENCY: f64 = 0.8;

/// How many neighbouring extents share a choice. Wider classes plan less often, and misjudge more. Up to 2¹⁵ the width
/// divides the usual tiles, so all of a class need as many. Extents that may be compiled in share nothing.
pub fn class_width(extent: usize) -> usize {
    if extent <= small::MOST_EXTENT { 1 } else { 1 << (extent / 8).min(64).max(extent / 256).ilog2() }
}
