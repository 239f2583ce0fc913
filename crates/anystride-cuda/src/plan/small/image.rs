//! The layout of an operand's tile in shared memory: the `Image` of `image.cuh`.

use anystride_core::Operand;
use smallvec::SmallVec;

use super::shape::{AXES, PerAxis, Shape, Tile};
use crate::gpu::{LINE, SECTOR, VECTOR};
use crate::tuning::small as tuning;

/// The largest power of two, up to [`VECTOR`], that divides all of these.
pub fn alignment(values: impl IntoIterator<Item = usize>) -> usize {
    1 << values.into_iter().fold(VECTOR, |bits, value| bits | value).trailing_zeros()
}

/// An operand's tile in shared memory.
#[derive(Clone, Debug, Default)]
pub struct Image {
    /// The bytes of an element.
    pub width: usize,
    /// In elements. They are 0 for the axes that do not move the operand within a tile.
    pub strides: PerAxis,
    /// The other axes, fastest first.
    pub order: SmallVec<[usize; AXES]>,
    /// How many of those join into a run of adjacent elements. With none, a piece is one element.
    pub joined: usize,
    /// The most pieces that a run touches.
    pub pieces: usize,
    /// The number of runs.
    pub runs: usize,
    /// Whether a run may start or end inside a piece.
    pub ragged: bool,
    /// Whether neighbouring blocks have the same tile.
    pub reused: bool,
    /// What divides the address of every tile's first element, in bytes.
    pub alignment: usize,
    /// The bytes that it takes, a multiple of [`VECTOR`].
    pub bytes: usize,
    /// The bytes that moving it takes from the L2 cache.
    pub traffic: usize,
}

impl Image {
    /// The image with the longest runs and no padding.
    pub fn dense(shape: &Shape, tile: &Tile, operand: Operand) -> Self {
        Self::new(shape, tile, operand, usize::MAX, 0)
    }

    /// The dense image, and those that have padding between runs of whole pieces.
    pub fn choices(shape: &Shape, tile: &Tile, operand: Operand, paddings: &[usize]) -> Vec<Self> {
        let dense = Self::dense(shape, tile, operand);
        let splits = |joined: usize| match dense.order.get(joined) {
            Some(&axis) => joined == dense.joined || (dense.strides[axis] * dense.width).is_multiple_of(VECTOR),
            None => false,
        };
        let padded = (1..=dense.joined).filter(|&joined| splits(joined)).flat_map(|joined| {
            let paddings = paddings.iter().filter(|&&padding| padding > 0);
            paddings.map(move |&padding| Self::new(shape, tile, operand, joined, padding))
        });
        [dense.clone()].into_iter().chain(padded).collect()
    }

    fn new(shape: &Shape, tile: &Tile, operand: Operand, most_joined: usize, padding: usize) -> Self {
        let width = shape.task.width(operand);
        if width == 0 {
            return Self { pieces: 1, ..Self::default() };
        }
        let stride = |axis: usize| shape.axes[axis].stride(operand);
        let bytes_of = |stride: isize| (stride as usize).wrapping_mul(width);
        let mut order: SmallVec<_> = (0..AXES).filter(|&axis| tile.extents[axis] > 1 && stride(axis) != 0).collect();
        order.sort_by_key(|&axis| stride(axis).unsigned_abs());

        // Only a run's last axis may be cut short, or the run would have holes.
        let (mut joined, mut length, mut last_length) = (0, 1, 1);
        for &axis in order.iter().take(most_joined) {
            if stride(axis) != length as isize {
                break;
            }
            let (extent, part) = (shape.axes[axis].extent, tile.extents[axis]);
            (joined, last_length, length) = (joined + 1, length * (extent % part), length * part);
            if part != extent {
                break;
            }
        }
        let sectors = if joined > 0 { (length * width + SECTOR / 2).next_multiple_of(SECTOR) } else { SECTOR };
        let gap = order.get(joined).map_or(usize::MAX, |&axis| stride(axis).unsigned_abs() * width);
        let runs = |joined: usize| order[joined..].iter().map(|&axis| tile.extents[axis]).product::<usize>();
        let lines = if runs(joined) > 1 { (length * width).next_multiple_of(LINE) } else { 0 };
        let asked = sectors.min(gap);
        let shares_sector = joined > 0 && length * width < SECTOR && gap >= LINE;
        let percent = if shares_sector { tuning::PART_SECTOR_PERCENT } else { tuning::PART_LINE_PERCENT };
        let traffic = lines.clamp(asked, asked * percent / 100) * runs(joined);

        let grid = shape.grid(tile);
        let origins = grid.iter().map(|mode| bytes_of(mode.stride(operand)));
        let origin = alignment(origins.chain([shape.task.address(operand).alignment()]));
        let start = alignment(order[joined..].iter().map(|&axis| bytes_of(stride(axis))).chain([origin]));
        let ragged = alignment([start, length * width, last_length * width]) < VECTOR;
        let by_ends = operand == Operand::Out && ragged && runs(joined) > 1;
        if length * width < if by_ends { tuning::LEAST_RAGGED_STORE } else { VECTOR } {
            (joined, length) = (0, 1);
        }
        // A run's pieces may reach beyond it at both ends, and no two runs may share one.
        let span = if joined > 0 { (length * width).next_multiple_of(start) + VECTOR - start } else { width };

        let (mut strides, mut bytes) = ([0; AXES], span);
        for (position, &axis) in order.iter().enumerate() {
            if position < joined {
                strides[axis] = stride(axis) as usize;
                continue;
            }
            if joined > 0 {
                bytes +=
                    bytes_of(stride(axis)).wrapping_sub(bytes) % VECTOR + if position == joined { padding } else { 0 };
            } else if position + 1 == order.len() && position > 0 {
                // An odd pitch spreads the slowest axis over the banks.
                bytes |= width;
            }
            strides[axis] = bytes / width;
            bytes *= tile.extents[axis];
        }
        Self {
            width,
            strides,
            joined,
            pieces: span.div_ceil(VECTOR),
            runs: runs(joined),
            order,
            ragged: joined > 0 && ragged,
            reused: grid.iter().find(|mode| mode.extent > 1).is_some_and(|mode| mode.stride(operand) == 0),
            alignment: if joined > 0 { origin } else { VECTOR },
            bytes: bytes.next_multiple_of(VECTOR),
            traffic,
        }
    }

    /// Whether it has several runs, which may share their ends with other blocks' runs.
    pub fn is_scattered(&self) -> bool {
        self.ragged && self.runs > 1
    }

    /// The offset of an index from the first element, in bytes.
    pub fn place(&self, index: PerAxis) -> usize {
        index.into_iter().zip(self.strides).map(|(at, stride)| at * stride).sum::<usize>() * self.width
    }

    /// The kernel's `Image`, for one that lies `start` bytes in and is accessed `vector` elements at a time.
    pub fn constant(&self, start: usize, vector: usize) -> String {
        let Self { joined, pieces, ragged, reused, .. } = self;
        let (strides, order, rank) = (list(&self.strides), list(&self.order), self.order.len());
        format!(
            "{{{start}, {strides}, {order}, {rank}, {joined}, {pieces}, {}, {ragged}, {reused}, {vector}}}",
            pieces * self.runs
        )
    }
}

/// An array, as a kernel's constant.
pub fn list<T: ToString>(items: &[T]) -> String {
    format!("{{{}}}", items.iter().map(T::to_string).collect::<Vec<_>>().join(", "))
}
