//! Grouped products, and batches of pointers. Cycles are one multiprocessor's.

/// The shortest side of any tile, which bounds the table of spans.
pub const LEAST_PIECE: usize = 16;

/// The cycles that `singly` takes for each word of cache that a term reads, and for finding and writing an element.
pub const CYCLES_A_READ: f64 = 0.04;
pub const CYCLES_AN_ELEMENT: f64 = 0.8;

/// The cycles for which one of its threads waits for each term, however few there are.
pub const CYCLES_A_TERM: f64 = 120.0;
