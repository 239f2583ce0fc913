//! The views that pick or reorder axes and indices.
//!
//! Each reaches only elements that its source reaches, so it keeps invariant 3. Strides are computed with wrapping
//! arithmetic, which can wrap only where a stride means nothing. A view that moves index 0 also returns that index's
//! offset in the source, which is 0 if the view is empty.

use super::{Axes, Layout, MOST_AXES, check_shape};
use crate::{Result, fail};

impl Layout {
    /// Exchanges two axes.
    pub fn transpose(&self, first: usize, second: usize) -> Result<Self> {
        self.axis(first)?;
        self.axis(second)?;
        let source = |axis| if axis == first || axis == second { first + second - axis } else { axis };
        Ok(Self::trusted(self.rank(), |axis| (self.shape()[source(axis)], self.strides()[source(axis)])))
    }

    /// Axis `i` of the result is axis `order[i]` of the source.
    pub fn permute(&self, order: &[usize]) -> Result<Self> {
        let (shape, rank) = (self.shape(), self.rank());
        if order.len() != rank || !(0..rank).all(|axis| order.contains(&axis)) {
            fail!(Shape, "the order {order:?} must name each of the {rank} axes of shape {shape:?} once");
        }
        Ok(Self::trusted(rank, |axis| (shape[order[axis]], self.strides()[order[axis]])))
    }

    /// Index `i` of `axis` is the source's `start + i`, for `i` below `len`.
    pub fn narrow(&self, axis: usize, start: usize, len: usize) -> Result<(Self, isize)> {
        let (extent, stride) = self.axis(axis)?;
        if start > extent || len > extent - start {
            let shape = self.shape();
            fail!(
                Shape,
                "start ({start}) plus length ({len}) exceeds the extent ({extent}) of axis {axis} of {shape:?}"
            );
        }
        Ok(self.with_axis(axis, (len, stride)).starting_at(start, stride))
    }

    /// Index `i` of `axis` is the source's `i * by`, for as many as there are.
    pub fn step(&self, axis: usize, by: usize) -> Result<Self> {
        let (extent, stride) = self.axis(axis)?;
        if by == 0 {
            fail!(Argument, "the step along axis {axis} of {:?} is 0; it must be at least 1", self.shape());
        }
        Ok(self.with_axis(axis, (extent.div_ceil(by), stride.wrapping_mul(by as isize))))
    }

    /// Index `i` of `axis` is the source's `extent - 1 - i`.
    pub fn flip(&self, axis: usize) -> Result<(Self, isize)> {
        let (extent, stride) = self.axis(axis)?;
        Ok(self.with_axis(axis, (extent, stride.wrapping_neg())).starting_at(extent.saturating_sub(1), stride))
    }

    /// Removes `axis`, fixing the source's index there.
    pub fn select(&self, axis: usize, index: usize) -> Result<(Self, isize)> {
        let (extent, stride) = self.axis(axis)?;
        if index >= extent {
            fail!(Shape, "index {index} must be below the extent ({extent}) of axis {axis} of {:?}", self.shape());
        }
        Ok(self.edited(|axes| _ = axes.remove(axis)).starting_at(index, stride))
    }

    /// Replaces two axes by a last one, as long as the shorter, whose index `i` is the source's `i` in both.
    pub fn diagonal(&self, first: usize, second: usize) -> Result<Self> {
        let (one, other) = (self.axis(first)?, self.axis(second)?);
        if first == second {
            fail!(Shape, "both axes are {first}; a diagonal of {:?} needs two different ones", self.shape());
        }
        Ok(self.edited(|axes| {
            axes.remove(first.max(second));
            axes.remove(first.min(second));
            axes.push((one.0.min(other.0), one.1.wrapping_add(other.1)));
        }))
    }

    /// Inserts an extent of 1, which becomes axis `axis`.
    pub fn unsqueeze(&self, axis: usize) -> Result<Self> {
        let (shape, rank) = (self.shape(), self.rank());
        if axis > rank {
            fail!(Shape, "a new axis of shape {shape:?} can be at most axis {rank}, not {axis}");
        }
        if rank == MOST_AXES {
            fail!(Shape, "the shape already has {MOST_AXES} axes, which is the most");
        }
        Ok(self.edited(|axes| axes.insert(axis, (1, 0))))
    }

    /// Repeats the source along new leading axes and along its extents of 1, as NumPy does.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        check_shape(shape)?;
        let fits = |(&from, &to): (&usize, &usize)| from == to || from == 1;
        if shape.len() < self.rank() || !self.shape().iter().rev().zip(shape.iter().rev()).all(fits) {
            let from = self.shape();
            fail!(Shape, "{from:?} does not broadcast to {shape:?}; from the right, each extent must be equal or 1");
        }
        let mut axes: Axes = shape.iter().map(|&extent| (extent, 0)).collect();
        for (to, from) in axes.iter_mut().rev().zip(self.axes().rev()).filter(|(to, from)| to.0 == from.0) {
            *to = from;
        }
        Ok(Self::from_axes(&axes))
    }

    /// One axis's extent and stride.
    fn axis(&self, axis: usize) -> Result<(usize, isize)> {
        match self.shape().get(axis) {
            Some(&extent) => Ok((extent, self.strides()[axis])),
            None => fail!(Shape, "axis {axis} must be below the rank ({}) of shape {:?}", self.rank(), self.shape()),
        }
    }

    fn with_axis(&self, changed: usize, to: (usize, isize)) -> Self {
        Self::trusted(self.rank(), |axis| if axis == changed { to } else { (self.shape()[axis], self.strides()[axis]) })
    }

    fn edited(&self, edit: impl FnOnce(&mut Axes)) -> Self {
        let mut axes: Axes = self.axes().collect();
        edit(&mut axes);
        Self::from_axes(&axes)
    }

    fn starting_at(self, index: usize, stride: isize) -> (Self, isize) {
        let offset = if self.is_empty() { 0 } else { index as isize * stride };
        (self, offset)
    }
}
