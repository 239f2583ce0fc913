//! The launch of `map_tiles.cu`.

use anystride_core::{Mode, Operand, PerOperand, count};

use super::lines::{Lines, extent};
use super::shape::{self, Side};
use super::{INPUTS, Map};
use crate::arguments::{Divisor, Each, Field, fields};
use crate::gpu::{Gpu, SECTOR, VECTOR, WARP};
use crate::plan::{Composer, Task};
use crate::tuning::map as tuning;

pub struct Tile {
    sides: Vec<Side>,
    /// The sides that have several tiles, in the order of the grid.
    axes: Vec<usize>,
    inputs: [Lines; 3],
}

impl Tile {
    /// The largest tile that leaves enough blocks and, with its gaps and padding, fits.
    pub fn fit(task: &Task, gpu: &Gpu, modes: &[Mode]) -> Option<Self> {
        let plenty = count(modes) / (gpu.processors * tuning::TILES_A_PROCESSOR);
        let mut elements = 1 << plenty.clamp(tuning::LEAST_TILE_ELEMENTS, tuning::MOST_TILE_ELEMENTS).ilog2();
        while elements >= tuning::LEAST_TILE_ELEMENTS {
            let sides = shape::choose(task, modes, elements);
            let inputs = INPUTS.map(|operand| Lines::new(task, &sides, operand));
            let (size, room) =
                (inputs.iter().map(|lines| lines.size).sum::<usize>(), tuning::TILE_BYTES.min(gpu.shared / 2));
            if size <= room {
                return Some(Self { axes: shape::order(task, &sides), sides, inputs });
            }
            // Halving keeps an aligned tile aligned.
            let halve = 2 * size > 3 * room || shape::writes_whole(task, &sides, SECTOR);
            elements = if halve { elements / 2 } else { elements * 7 / 8 };
        }
        None
    }

    /// Adds its launch.
    pub fn lower(&self, map: &Map, task: &Task, to: &mut Composer) -> Option<()> {
        let (rows, mut shared) = (Rows::new(task, &self.sides), 0);
        let [lines_a, lines_b, lines_addend] = self.inputs.each_ref().map(|lines| {
            shared += lines.size;
            lines.fields(shared - lines.size, rows.first_reads(&self.sides, lines))
        });
        let axes = Each(self.axes.iter().map(|&i| self.sides[i]).map(|side| {
            let last_start = side.mode.extent - side.length;
            fields! { tiles: Divisor(side.tiles()), step: side.step(), last_start, strides: side.mode.strides() }
        }));
        let threads = tuning::TILE_THREADS / if shared > tuning::SMALL_TILE { 1 } else { 2 };
        let kernel = map
            .kernel("map/map_tiles.cu", task)
            .with("CHUNK", rows.gathered)
            .with("THREADS", threads)
            .with("AXES", self.axes.len())
            .with("ROWS", rows.across.len().max(1))
            .with("COLUMNS", rows.columns.len().max(1))
            .with("LINES_A", self.inputs[0].rank())
            .with("LINES_B", self.inputs[1].rank())
            .with("LINES_ADDEND", self.inputs[2].rank());
        let lengths: Vec<_> = self.sides.iter().filter(|side| side.length > 1).map(|x| x.length.to_string()).collect();
        to.note(format_args!("tiles of {} through shared memory", lengths.join("×")));
        let arguments = fields! { operands: task, twin: map.twin(), axes, lines_a, lines_b, lines_addend, rows: rows.fields(task, self) };
        to.launch(kernel.launch([self.sides.iter().map(Side::tiles).product(), 1], threads, shared, arguments))
    }

    /// The inputs' pitches along a side, and the output's stride.
    fn steps(&self, side: usize) -> PerOperand<isize> {
        let pitches = INPUTS.iter().zip(&self.inputs);
        pitches.fold(self.sides[side].mode, |mode, (&input, lines)| mode.with(input, lines.pitches[side])).strides()
    }

    /// The bit of a side's axis, and what its last tile skips if each step holds this many elements.
    fn skip(&self, side: usize, elements: usize) -> [usize; 2] {
        let bit = self.axes.iter().position(|&axis| axis == side).map_or(0, |position| 1 << position);
        [bit, self.sides[side].overlap() * elements]
    }
}

/// The output's part of a tile.
struct Rows {
    /// The sides that a row of adjacent elements spans.
    columns: Vec<usize>,
    /// The sides that lead from row to row.
    across: Vec<usize>,
    /// The elements in a row.
    length: usize,
    /// The elements in a chunk.
    gathered: usize,
    /// Whether a row can start or end inside a chunk.
    ragged: bool,
}

impl Rows {
    fn new(task: &Task, sides: &[Side]) -> Self {
        let (columns, across) = shape::columns(sides);
        let length = columns.iter().map(|&i| sides[i].length).product();
        let width = task.width(Operand::Out);
        let most = (VECTOR / width).min(tuning::MOST_GATHERED);
        let gathered = if length >= 2 * most { most } else { 1 };
        Self { columns, across, length, gathered, ragged: !shape::writes_whole(task, sides, gathered * width) }
    }

    /// The most whole chunks in a row.
    fn chunks(&self) -> usize {
        self.length / self.gathered
    }

    /// The offsets in an input's lines of the first element that each thread of the first two warps reads.
    fn first_reads(&self, sides: &[Side], lines: &Lines) -> [[isize; WARP]; 2] {
        let offset = |nest: &[usize], mut index: usize| -> isize {
            let term = |&i: &usize| {
                let step = index % sides[i].length;
                index /= sides[i].length;
                step as isize * lines.pitches[i]
            };
            nest.iter().map(term).sum()
        };
        let read = |thread: usize| {
            offset(&self.across, thread / self.chunks()) + offset(&self.columns, thread % self.chunks() * self.gathered)
        };
        [0, WARP].map(|first| std::array::from_fn(|lane| read(first + lane)))
    }

    /// The kernel's `Rows`.
    fn fields(&self, task: &Task, tile: &Tile) -> impl Field {
        let [axis_bit, overlap, handover, seam] = self.columns.last().map_or([0, 0, 1, 1], |&i| {
            let (side, inner) = (tile.sides[i], self.length / tile.sides[i].length);
            let [bit, overlap] = tile.skip(i, inner);
            let seam = if side.halo > 0 { tuning::SEAM / task.width(Operand::Out) } else { 1 };
            [bit, overlap, side.step() * inner, seam]
        });
        let mode = |length, [axis_bit, overlap]: [usize; 2], steps| fields! { extent: extent(length), axis_bit, overlap, steps };
        let mut modes: Vec<_> =
            self.across.iter().map(|&i| mode(tile.sides[i].length, tile.skip(i, 1), tile.steps(i))).collect();
        let column = |period, weights| fields! { period: extent(period), weights };
        let (mut columns, mut period, mut carried) = (Vec::new(), 1, Mode::UNIT.strides());
        for &i in &self.columns {
            let (steps, length) = (tile.steps(i), tile.sides[i].length);
            columns.push(column(period, Operand::ALL.map(|x| steps[x as usize] - carried[x as usize])));
            (period, carried) = (period * length, steps.map(|step| step * length as isize));
        }
        modes.extend(self.across.is_empty().then(|| mode(1, [0, 0], Mode::UNIT.strides())));
        columns.extend(self.columns.is_empty().then(|| column(1, Mode::UNIT.strides())));
        fields! {
            count: shape::volume(&tile.sides) / self.length, length: self.length, chunks: extent(self.chunks()),
            axis_bit, overlap, handover, seam, ragged: usize::from(self.ragged), modes: Each(modes), columns: Each(columns),
        }
    }
}
