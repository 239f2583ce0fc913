//! What a long einsum's order and slices trade. Costs are in multiplies, and the same on every device.

/// The work of one more step: its call or launch, and its temporary.
pub const STEP_COST: f64 = 16384.0;
/// The work of reading or writing one element. More favours small intermediates over few multiplies.
pub const ELEMENT_COST: f64 = 16.0;
/// The lone labels of two inputs are summed first only if that cuts the work by this factor, since it adds passes over
/// memory.
pub const LEAST_SAVING: f64 = 4.0;

/// How many of the other factors with one label the greedy order considers as a factor's partner. A label that all
/// factors share would otherwise make it quadratic.
pub const MOST_PARTNERS: usize = 32;

/// No annealing brings an intermediate of this many elements into any memory. The search gives up on such an order, whose
/// long lists of labels would make it take minutes.
pub const HOPELESS: f64 = 1e40;

/// The work of trying one rotation of the tree.
pub const MOVE_COST: f64 = 8192.0;
/// The share of the contraction's cost that the search may spend. More finds better orders, which pays if the call is
/// repeated, and slows the first call.
pub const SEARCH_SHARE: f64 = 0.25;
/// The moves that any search may try, in about half a millisecond, and the most that it does, in some seconds.
pub const MOVES: std::ops::RangeInclusive<f64> = 2e3..=1e7;
/// The sweeps over the tree in the first round of annealing. Each further round has twice as many.
pub const FIRST_SWEEPS: usize = 16;
/// The inverse temperatures of a round. A lower start forgets more of the order that it began from.
pub const COOLING: std::ops::Range<f64> = 4.0..20.0;
/// The search ends when this many rounds in a row end within `IDLE_CHANGE` of the best cost: it has found the bottom.
pub const MOST_IDLE_ROUNDS: usize = 3;
pub const IDLE_CHANGE: f64 = 1e-3;
/// How many times the greedy order's multiplies an order may take, if it saves more than that in traffic.
pub const MULTIPLIES_MARGIN: f64 = 1.5;

/// Slices that would multiply the work by more than this are refused.
pub const MOST_GROWTH: f64 = 1000.0;
