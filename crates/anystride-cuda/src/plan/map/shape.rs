//! The shape of a map's tiles, and the order in which blocks take them.

use anystride_core::{Mode, Operand};

use crate::gpu::SECTOR;
use crate::plan::Task;
use crate::tuning::map as tuning;

/// A mode, and how many of its steps a tile takes.
#[derive(Clone, Copy, Debug)]
pub struct Side {
    pub mode: Mode,
    pub length: usize,
    /// How many of those steps the next tile takes too.
    pub halo: usize,
}

impl Side {
    /// The steps from one tile to the next.
    pub fn step(&self) -> usize {
        self.length - self.halo
    }

    /// The number of tiles along the mode.
    pub fn tiles(&self) -> usize {
        (self.mode.extent - self.halo).div_ceil(self.step())
    }

    /// The steps by which the last tile is moved back.
    pub fn overlap(&self) -> usize {
        self.tiles() * self.step() + self.halo - self.mode.extent
    }

    /// As many tiles, as short as a step that is a multiple of `granule` lets them be.
    fn evened(self, granule: usize) -> Self {
        let step = (self.mode.extent - self.halo).div_ceil(self.tiles()).next_multiple_of(granule);
        Self { length: (step + self.halo).min(self.mode.extent), ..self }
    }
}

/// The number of elements in a tile.
pub fn volume(sides: &[Side]) -> usize {
    sides.iter().map(|side| side.length).product()
}

/// A tile of about `elements`, in which all operands have long lines.
pub fn choose(task: &Task, modes: &[Mode], elements: usize) -> Vec<Side> {
    let plain = evened(task, &grow(task, modes, elements, 1));
    if writes_whole(task, &plain, SECTOR) {
        return plain;
    }
    let longest = grow(task, modes, elements, tuning::RAGGED_ROW_WEIGHT);
    let mut sides = evened(task, &longest);
    if let Some((&last, inner)) = columns(&sides).0.split_last().filter(|&(&last, _)| sides[last].tiles() > 1) {
        let seam = tuning::SEAM / task.width(Operand::Out);
        let halo = (seam - 1).div_ceil(inner.iter().map(|&i| sides[i].length).product());
        if halo * tuning::LEAST_HALOS <= longest[last].length {
            sides[last] = Side { halo, ..longest[last] }.evened(1);
        }
    }
    sides
}

/// Doubles the shortest line until the tile is full. The output's lines count as `weight` times shorter than they are.
fn grow(task: &Task, modes: &[Mode], elements: usize, weight: usize) -> Vec<Side> {
    let mut sides: Vec<_> = modes.iter().map(|&mode| Side { mode, length: 1, halo: 0 }).collect();
    while let Some(next) = shortest_line(task, &sides, weight) {
        let Side { mode, length, .. } = sides[next];
        let most = elements / (volume(&sides) / length);
        let grown = most.min(2 * length);
        if grown <= length {
            break;
        }
        let nearly_whole = grown as f64 >= tuning::NEARLY_WHOLE * mode.extent as f64;
        sides[next].length = if nearly_whole { mode.extent } else { grown };
    }
    sides
}

/// Evens out the tiles along each mode, but keeps lengths that are whole sectors so.
fn evened(task: &Task, sides: &[Side]) -> Vec<Side> {
    let sector = SECTOR / task.width(Operand::Out);
    let granule = |side: &Side| if side.length.is_multiple_of(sector) && side.length > 2 * sector { sector } else { 1 };
    sides.iter().map(|side| side.evened(granule(side))).collect()
}

/// The sides that a row of the output's adjacent elements spans, and those that lead from row to row.
pub fn columns(sides: &[Side]) -> (Vec<usize>, Vec<usize>) {
    let (mut columns, mut across, mut length) = (Vec::new(), Vec::new(), 1);
    for (i, side) in sides.iter().enumerate().filter(|(_, side)| side.length > 1) {
        if side.mode.out == length as isize && columns.len() < tuning::MOST_COLUMN_MODES {
            columns.push(i);
            length *= side.length;
        } else {
            across.push(i);
        }
    }
    (columns, across)
}

/// Whether every row of every tile starts and ends at a multiple of `bytes` in the output.
pub fn writes_whole(task: &Task, sides: &[Side], bytes: usize) -> bool {
    let (columns, across) = columns(sides);
    let length: usize = columns.iter().map(|&i| sides[i].length).product();
    task.address(Operand::Out).alignment() >= bytes
        && (length * task.width(Operand::Out)).is_multiple_of(bytes)
        && stays_aligned(task, sides, &across, Operand::Out, bytes)
}

/// The sides that have several tiles, fastest first. Tiles that share a sector come close together, so that the cache
/// can join their halves.
pub fn order(task: &Task, sides: &[Side]) -> Vec<usize> {
    let mut covered = sides.to_vec();
    std::iter::from_fn(|| {
        let next = shortest_line(task, &covered, 1)?;
        covered[next].length = covered[next].mode.extent;
        Some(next)
    })
    .collect()
}

/// The sides that move an operand, by its stride.
pub fn moving(sides: &[Side], operand: Operand) -> Vec<usize> {
    let mut moving: Vec<_> = (0..sides.len()).filter(|&i| sides[i].mode.stride(operand) != 0).collect();
    moving.sort_by_key(|&i| sides[i].mode.stride(operand).unsigned_abs());
    moving
}

/// Whether an operand's address stays a multiple of `bytes` from tile to tile, and along these sides within one.
pub fn stays_aligned(task: &Task, sides: &[Side], within: &[usize], operand: Operand, bytes: usize) -> bool {
    let aligned = |side: &Side, steps: usize| {
        (side.mode.stride(operand).unsigned_abs() % bytes * steps * task.width(operand)).is_multiple_of(bytes)
    };
    let between = |side: &Side| side.tiles() == 1 || aligned(side, side.step()) && aligned(side, side.overlap());
    sides.iter().all(between) && within.iter().all(|&i| aligned(&sides[i], 1))
}

/// The side that would lengthen the shortest of the operands' lines, unless the tile is everything.
fn shortest_line(task: &Task, sides: &[Side], weight: usize) -> Option<usize> {
    let line = |operand| {
        let mut bytes = task.width(operand) * if operand == Operand::Out { 1 } else { weight };
        moving(sides, operand).into_iter().find_map(|i| {
            bytes *= sides[i].length;
            (sides[i].tiles() > 1).then_some((bytes, i))
        })
    };
    Operand::ALL.into_iter().rev().filter_map(line).min_by_key(|&(bytes, _)| bytes).map(|(_, side)| side)
}
