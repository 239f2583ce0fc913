//! Layouts, and their generator.

use std::fmt;

use crate::{Rng, Type};

/// Where an operand's elements lie in its buffer. Everything counts elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The extents.
    pub shape: Vec<usize>,
    /// The step of each axis.
    pub strides: Vec<isize>,
    /// The place of the element at index zero.
    pub offset: usize,
    /// The length of the buffer, at least 1.
    pub len: usize,
}

/// The order in which axes lie in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The last axis is the fastest.
    RowMajor,
    /// One of the last two is.
    Matrix,
    /// Any permutation.
    Any,
}

/// What lies between the elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spacing {
    /// Nothing, and the start is aligned to 16 bytes.
    Dense,
    /// Rows are padded, so that each starts at a multiple of 16 bytes.
    Aligned,
    /// The fastest stride is 1, but the start or the pitch is odd.
    Misaligned,
    /// Axes are permuted, padded, stepped and reversed; those of inputs may also be broadcast or overlap.
    Wild,
}

impl Spacing {
    /// Every spacing. The first two differ the most.
    pub const ALL: [Self; 4] = [Self::Dense, Self::Wild, Self::Aligned, Self::Misaligned];
}

impl Layout {
    /// The row-major layout without gaps.
    pub fn dense(shape: &[usize]) -> Self {
        let strides = (0..shape.len()).map(|axis| shape[axis + 1..].iter().product::<usize>() as isize).collect();
        Self::placed(shape, strides, 0, 0)
    }

    /// A layout in a buffer that has `before` spare elements below its lowest, and `after` above its highest.
    pub fn placed(shape: &[usize], strides: Vec<isize>, before: usize, after: usize) -> Self {
        let spans = shape.iter().zip(&strides).map(|(extent, stride)| extent.saturating_sub(1) as isize * stride);
        let offset = before + spans.clone().map(|span| span.min(0).unsigned_abs()).sum::<usize>();
        let len = offset + spans.map(|span| span.max(0).unsigned_abs()).sum::<usize>() + 1 + after;
        Self { shape: shape.to_vec(), strides, offset, len }
    }

    /// Draws a layout. One that is `written` never overlaps itself, and has guards at both ends. An input's buffer
    /// ends with its last element, so that a memory checker sees a read beyond it.
    pub fn draw(rng: &mut Rng, shape: &[usize], dtype: Type, order: Order, spacing: Spacing, written: bool) -> Self {
        let wild = spacing == Spacing::Wild;
        let mut axes: Vec<usize> = (0..shape.len()).rev().filter(|&axis| shape[axis] != 1).collect();
        match order {
            _ if wild && rng.bool() => rng.shuffle(&mut axes),
            Order::Any => rng.shuffle(&mut axes),
            Order::Matrix if axes.len() > 1 && rng.u8(..5) < 2 - u8::from(written) => axes.swap(0, 1),
            _ => {}
        }

        let vector = (16 / dtype.bytes()).max(2);
        let padded = rng.bool();
        let stepped = if wild { rng.usize(..=axes.len()) } else { usize::MAX };
        let mut strides: Vec<isize> = shape.iter().map(|_| [0, 1, -7, 1 << 40][rng.usize(..4)]).collect();
        let mut stride = 1;
        for (position, &axis) in axes.iter().enumerate() {
            stride *= if position == stepped { rng.usize(2..=3) } else { 1 };
            strides[axis] = stride as isize;
            stride *= shape[axis].max(1);
            stride = match spacing {
                Spacing::Aligned if position == 0 || padded => {
                    stride.next_multiple_of(vector) + vector * rng.usize(..2)
                }
                Spacing::Misaligned if position == 0 && padded => stride | 1,
                Spacing::Wild if rng.u8(..3) == 0 => stride + rng.usize(1..4),
                _ => stride,
            };
        }
        if wild {
            if !written && !axes.is_empty() && rng.u8(..3) == 0 {
                strides[axes[rng.usize(..axes.len())]] = [0, 0, 1, 2][rng.usize(..4)];
            }
            strides.iter_mut().filter(|_| rng.u8(..4) == 0).for_each(|stride| *stride = -*stride);
        }

        let margin = if written { 4 * vector } else { 0 };
        let skew = match spacing {
            Spacing::Dense => 0,
            Spacing::Aligned => vector * rng.usize(..4),
            Spacing::Misaligned | Spacing::Wild => rng.usize(usize::from(!wild && !padded)..vector),
        };
        Self::placed(shape, strides, margin + skew, margin)
    }

    /// The number of indices.
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The place of each element, in row-major order.
    pub fn offsets(&self) -> Offsets {
        Offsets::new(&self.shape, &self.strides, self.offset)
    }

    /// The index of the element at a position in row-major order.
    pub fn index(&self, position: usize) -> Vec<usize> {
        let dense = Self::dense(&self.shape);
        self.shape.iter().zip(dense.strides).map(|(extent, stride)| position / stride as usize % extent).collect()
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "shape {:?} strides {:?} offset {}", self.shape, self.strides, self.offset)
    }
}

/// An odometer over strided axes.
#[derive(Debug)]
pub struct Offsets {
    /// The index, the extent and the stride of each axis, the fastest first.
    axes: Vec<(usize, usize, isize)>,
    offset: isize,
    left: usize,
}

impl Offsets {
    pub(crate) fn new(shape: &[usize], strides: &[isize], offset: usize) -> Self {
        let axes = shape.iter().zip(strides).rev().filter(|(extent, _)| **extent != 1);
        let axes = axes.map(|(&extent, &stride)| (0, extent, stride)).collect();
        Self { axes, offset: offset as isize, left: shape.iter().product() }
    }
}

impl Iterator for Offsets {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        self.left = self.left.checked_sub(1)?;
        let current = self.offset;
        for (index, extent, stride) in &mut self.axes {
            *index += 1;
            self.offset += *stride;
            if index < extent {
                break;
            }
            *index = 0;
            self.offset -= *stride * *extent as isize;
        }
        Some(current as usize)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn a_written_layout_stays_in_its_buffer_and_never_overlaps() {
        let mut rng = Rng::with_seed(1);
        for spacing in Spacing::ALL.repeat(200) {
            let shape: Vec<_> = (0..rng.usize(..5)).map(|_| rng.usize(..6)).collect();
            let layout = Layout::draw(&mut rng, &shape, Type::F16, Order::Any, spacing, true);
            let places: HashSet<_> = layout.offsets().filter(|&offset| offset < layout.len).collect();
            assert_eq!(places.len(), layout.count(), "{layout}");
        }
    }

    #[test]
    fn aligned_rows_start_at_multiples_of_16_bytes() {
        let mut rng = Rng::with_seed(2);
        for _ in 0..100 {
            let layout = Layout::draw(&mut rng, &[3, 5, 7], Type::F16, Order::RowMajor, Spacing::Aligned, false);
            assert!(layout.offsets().step_by(7).all(|offset| offset % 8 == 0), "{layout}");
        }
    }
}
