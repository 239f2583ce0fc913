//! Where one input's part of a tile lies in shared memory.

use anystride_core::Operand;

use super::shape::{Side, moving, stays_aligned};
use crate::arguments::{Each, Field, fields};
use crate::gpu::{BANK_ROW, VECTOR, WARP};
use crate::plan::{Task, banks};

/// The `Lines` of `map_tiles.cu`.
#[derive(Default)]
pub struct Lines {
    /// The bytes from one step to the next in shared memory, for each side of the tile.
    pub pitches: Vec<isize>,
    /// The bytes of shared memory that all lines take.
    pub size: usize,
    /// The extent, stride and pitch of each mode that leads from line to line.
    modes: Vec<(usize, isize, isize)>,
    lowest: isize,
    bytes: usize,
    pieces: usize,
    width: usize,
}

impl Lines {
    pub fn new(task: &Task, sides: &[Side], operand: Operand) -> Self {
        let width = task.width(operand);
        let mut lines = Self { pitches: vec![0; sides.len()], pieces: 1, width, bytes: width, ..Self::default() };
        if width == 0 {
            return lines;
        }
        let stride = |i: usize| sides[i].mode.stride(operand) * width as isize;
        let mut across = moving(sides, operand);
        across.retain(|&i| sides[i].length > 1);
        while let Some(&i) = across.first().filter(|&&i| stride(i).unsigned_abs() < lines.bytes + VECTOR) {
            let reach = stride(i) * (sides[i].length as isize - 1);
            lines.pitches[i] = stride(i);
            lines.bytes += reach.unsigned_abs();
            lines.lowest += reach.min(0);
            across.remove(0);
        }

        let aligned = task.address(operand).plus(lines.lowest).alignment() >= VECTOR
            && stays_aligned(task, sides, &across, operand, VECTOR);
        let mut size = lines.bytes + if aligned { 0 } else { VECTOR - width };
        lines.pieces = size.div_ceil(VECTOR);
        for i in across {
            let pitch = size as isize + (stride(i) - size as isize).rem_euclid(VECTOR as isize);
            lines.pitches[i] = pitch;
            lines.modes.push((sides[i].length, sides[i].mode.stride(operand), pitch));
            size = pitch as usize * sides[i].length;
        }
        lines.size = size.next_multiple_of(BANK_ROW);
        lines
    }

    /// The rank of the kernel's struct.
    pub fn rank(&self) -> usize {
        self.modes.len().max(1)
    }

    /// The fields of the kernel's struct, for lines that start at `place` and are read by warps at these offsets.
    pub fn fields(&self, place: usize, warps: [[isize; WARP]; 2]) -> impl Field {
        let passes = |swizzle: &usize| -> usize {
            let scatter = |offset: isize| {
                let at = place + (offset - self.lowest) as usize;
                at ^ (at >> swizzle & (BANK_ROW - VECTOR))
            };
            warps.iter().map(|offsets| banks::cycles(&offsets.map(scatter), self.width.max(1))).sum()
        };
        // Under 3 the bits that choose would be among those that change.
        let swizzle = (3..12).rev().min_by_key(passes).unwrap_or(3);
        let count = self.pieces * self.modes.iter().map(|mode| mode.0).product::<usize>();
        let modes = if self.modes.is_empty() { &[(1, 0, 0)] } else { &self.modes[..] };
        let modes =
            Each(modes.iter().map(|&(length, stride, pitch)| fields! { extent: extent(length), stride, pitch }));
        fields! { place, lowest: self.lowest, bytes: self.bytes, swizzle, count, pieces: extent(self.pieces), modes }
    }
}

/// An `Extent` of `map_tiles.cu`.
pub fn extent(by: usize) -> impl Field {
    fields! { by, magic: (1usize << 31).div_ceil(by) }
}
