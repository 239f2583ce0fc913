//! What a plan says: a method, and the sizes of its blocks.

use std::fmt;

use anystride_core::{Formula, Problem};

use crate::kernels::Stores;

/// The names of the plans. All but `map` need a sum, and `small` needs small matrices.
pub const PLANS: &[&str] = &["map", "small", "reduce", "skinny", "packed"];

/// The loops that a plan runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Vectors along the output, and one pass over each tile for each term.
    Map,
    /// One product whose extents are compiled in.
    Single,
    /// Many such, a run of rows to each kernel call.
    Tiny,
    /// Whole matrices, many to a kernel call, straight from the operands or else `staged`.
    Small { staged: bool },
    /// Vectors along k.
    Reduce(Pairing),
    /// Split-K along this mode of k, which leaves two problems that are planned in turn.
    Crossed { mode: usize },
    /// Vectors along the output, and a few long rows of `b` at a time.
    Skinny,
    /// Register tiles within cache blocks.
    Packed(Packs),
}

/// Which rows of `a` meet a row of `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    All,
    /// The one of the same index: the columns move `a` too.
    ByColumn,
}

/// Which inputs are packed by choice. The others still are where they must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packs {
    pub a: bool,
    pub b: bool,
    /// Whether bf16 terms are packed two by two, if their values allow it.
    pub twins: bool,
    /// Whether tiles ask ahead for the next block of `a`, of `b`, and of the output.
    pub asks: [bool; 3],
}

/// How one problem runs. The sizes refer to its loop nest, in which `a` and `b` may have changed places.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    pub(crate) method: Method,
    pub(crate) swapped: bool,
    /// The rows of the output in one task; for `Small`, the matrices.
    pub(crate) rows: usize,
    /// The columns of the output in one task.
    pub(crate) columns: usize,
    /// The terms in one block of k.
    pub(crate) depth: usize,
    /// What is staged at once: rows of `a` for `Packed`, and columns for `Reduce`.
    pub(crate) band: usize,
    /// Under split-K, the terms in each part.
    pub(crate) part: Option<usize>,
    /// About how many bytes ahead the streaming kernels ask for `b`, or 0.
    pub(crate) ahead: usize,
    pub(crate) stores: Stores,
    pub(crate) threads: usize,
    /// A cheaper real problem with its plan, which runs instead if alpha and beta are real.
    pub(crate) by_parts: Option<Box<(Problem, Plan)>>,
}

impl Plan {
    /// A plan whose blocks have yet to be chosen.
    #[inline]
    pub(super) fn new(method: Method, swapped: bool) -> Self {
        Self {
            method,
            swapped,
            rows: 1,
            columns: 1,
            depth: 1,
            band: 1,
            part: None,
            ahead: 0,
            stores: Stores::Cached,
            threads: 1,
            by_parts: None,
        }
    }

    /// Its entry in [`PLANS`].
    pub fn name(&self) -> &'static str {
        self.by_parts.as_ref().map_or(self, |real| &real.1).method.name()
    }
}

impl Method {
    /// Stands for any of those whose nest is made of register tiles.
    pub(super) const TILED: Self = Self::Packed(Packs { a: false, b: false, twins: false, asks: [false; 3] });

    /// Whether it computes only the lower triangle of this formula's matrices. The other methods give every element
    /// its terms in one order, so their Gram products are symmetric as they are.
    pub(crate) fn halves(self, formula: &Formula) -> bool {
        formula.is_square() && matches!(self, Self::Reduce(Pairing::All) | Self::Packed(_))
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Map => "map",
            Self::Single | Self::Tiny | Self::Small { .. } => "small",
            Self::Reduce(_) | Self::Crossed { .. } => "reduce",
            Self::Skinny => "skinny",
            Self::Packed(_) => "packed",
        }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(real) = &self.by_parts {
            return write!(f, "{}, by parts if alpha and beta are real", real.1);
        }
        let Self { method, swapped, rows, columns, depth, part, threads, .. } = *self;
        write!(f, "{}: ", self.name())?;
        match method {
            Method::Map => write!(f, "tiles of {rows}×{columns}")?,
            Method::Single => write!(f, "extents compiled in")?,
            Method::Tiny => write!(f, "extents compiled in, {rows} rows at a time")?,
            Method::Crossed { .. } => write!(f, "a part of k for each step of an input's fastest mode")?,
            Method::Small { staged } => write!(f, "{rows} at a time, {}", if staged { "staged" } else { "in place" })?,
            Method::Reduce(_) | Method::Skinny | Method::Packed(_) => write!(f, "blocks of {rows}×{columns}×{depth}")?,
        }
        if let Method::Packed(Packs { twins: true, .. }) = method {
            write!(f, ", terms as twins")?;
        }
        if swapped {
            write!(f, ", a and b exchanged")?;
        }
        if let Some(part) = part {
            write!(f, ", k in parts of {part}")?;
        }
        write!(f, ", {threads} thread{}", if threads == 1 { "" } else { "s" })
    }
}
