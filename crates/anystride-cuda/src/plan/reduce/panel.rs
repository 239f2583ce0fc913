//! Where one operand's part of a round lies in shared memory: the planner's side of `panel.cuh`.

use anystride_core::{Mode, Operand};

use super::warps::Warps;
use crate::arguments::{Field, fields};
use crate::gpu::VECTOR;
use crate::plan::{Task, banks};
use crate::tuning::reduce::PIECE_CYCLES;

/// How an operand lies in global memory.
#[derive(Clone, Copy)]
pub struct Lines {
    /// 0 for `a` and 1 for `b`.
    side: usize,
    width: usize,
    /// Whether lines run along k, rather than along the rows.
    pub along_k: bool,
    /// The stride within a line, in elements.
    pub step: usize,
    /// The stride from line to line, in bytes.
    stride: isize,
    /// The largest power of two, up to 16 bytes, that divides the start of every line.
    pub alignment: usize,
    /// The operand's rows, or its columns if it is `b`.
    rows: usize,
}

impl Lines {
    /// Lines along the faster of two modes, if that has no gap of 16 bytes. A lone row may be a line of one element.
    pub fn new(task: &Task, operand: Operand, rows: Mode, k: Mode) -> Option<Self> {
        let width = Some(task.width(operand)).filter(|_| !task.straddles(operand))?;
        let step = |mode: Mode| usize::try_from(mode.stride(operand)).ok().filter(|step| step * width <= VECTOR);
        let along_k = step(k).is_some_and(|along| rows.extent == 1 || step(rows).is_none_or(|across| along <= across));
        let (inner, outer) = if along_k { (k, rows) } else { (rows, k) };
        let position = task.problem.modes().position(|&mode| mode == inner);
        let others = task.problem.modes().enumerate().filter(|&(i, _)| Some(i) != position);
        let starts = others.map(|(_, mode)| mode.stride(operand) * width as isize);
        let bits = starts.fold(task.address(operand).alignment() | VECTOR, |bits, stride| bits | stride as usize);
        Some(Self {
            side: operand as usize,
            width,
            along_k,
            step: step(inner)?,
            stride: outer.stride(operand) * width as isize,
            alignment: 1 << bits.trailing_zeros(),
            rows: rows.extent,
        })
    }

    /// The adjacent rows that one read can take, of at most `most`.
    pub fn adjacent(&self, most: usize) -> usize {
        let fits = (self.alignment / self.width).min(most).min(self.rows.next_power_of_two());
        if self.along_k || self.step != 1 { 1 } else { fits }
    }

    /// The layout for rounds of this depth that takes the fewest cycles, if warps read this many elements at a time.
    pub fn panel(&self, warps: &Warps, depth: usize, read: usize) -> Panel {
        let tile = warps.tile()[self.side];
        let rows = self.rows.min(tile);
        let (lines, length) = if self.along_k { (rows, depth) } else { (depth, rows) };
        let bytes = ((length - 1) * self.step + 1) * self.width;
        // Tiles that start within a line can start anywhere in a piece.
        let aligned = self.alignment == VECTOR
            && (self.along_k || rows == self.rows || (tile * self.step * self.width).is_multiple_of(VECTOR));
        let slack = if aligned { 0 } else { VECTOR - self.width };

        let layout = |pitch: usize, joined: bool| {
            let offset = |row: usize, k: usize| {
                let (line, within) = if self.along_k { (row, k) } else { (k, row) };
                line * pitch + within * self.step * self.width
            };
            let lanes = std::array::from_fn(|lane| warps.first_read(lane, read)).map(|(row, k)| offset(row, k));
            let reads = warps.reads(self.side, read) * depth / warps.step * warps.across[0] * warps.across[1];
            let (copied, bytes) = if joined { (1, (lines - 1) * pitch + bytes) } else { (lines, bytes) };
            let pieces = (bytes + slack).div_ceil(VECTOR);
            Panel {
                stride: self.stride,
                pitch,
                joined,
                copiers: pieces.min(32 * warps.count()),
                pieces: pieces * copied,
                range: bytes,
                passes: reads * banks::cycles(&lanes, read * self.width) + pieces * copied / 8,
                size: (offset(tile - 1, depth - 1) + self.width + slack).next_multiple_of(VECTOR),
            }
        };
        let least = bytes + slack + (self.stride - (bytes + slack) as isize).rem_euclid(VECTOR as isize) as usize;
        let whole = usize::try_from(self.stride).ok().filter(|&stride| !self.along_k && stride < bytes + VECTOR);
        let joined = whole.filter(|_| rows == self.rows).map(|stride| layout(stride, true));
        let padded = (0..8).map(|padding| layout(least + padding * VECTOR, false));
        let layouts = joined.into_iter().chain(padded);
        layouts.min_by(|x, y| x.burden().total_cmp(&y.burden())).unwrap_or_else(|| layout(least, false))
    }
}

/// How it lies in shared memory.
#[derive(Clone, Copy)]
pub struct Panel {
    stride: isize,
    pitch: usize,
    joined: bool,
    copiers: usize,
    /// The 16-byte pieces that a round copies.
    pub pieces: usize,
    /// The bytes of each range of memory that it copies.
    pub range: usize,
    /// The cycles for which a round occupies shared memory.
    pub passes: usize,
    /// The bytes that it takes.
    pub size: usize,
}

impl Panel {
    /// Weighs conflicts between banks against pieces that are copied twice and padding, which shortens rounds.
    fn burden(&self) -> f64 {
        self.passes as f64 + PIECE_CYCLES * (self.pieces + self.size / VECTOR) as f64
    }

    /// The kernel's `PanelLayout`, for a panel that starts this many bytes into a stage.
    pub fn fields(&self, place: usize) -> impl Field {
        let [pitch, place, joined, copiers] = [self.pitch, place, self.joined.into(), self.copiers].map(|x| x as u32);
        fields! { stride: self.stride as i64, pitch, place, joined, copiers }
    }
}
