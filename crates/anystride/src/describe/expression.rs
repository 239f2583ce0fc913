//! An operation's value as inputs over labelled loops.

use anystride_core::Layout;
use smallvec::SmallVec;

use super::Extras;

/// Extents, which need no allocation at the usual ranks.
pub type Shape = SmallVec<[usize; 8]>;

/// One operand's stride for each label that it has. An extent of 1 has no label, which is how it broadcasts.
#[derive(Clone, Debug, Default)]
pub struct Strides(SmallVec<[(usize, isize); 6]>);

impl Strides {
    /// The strides of a layout whose axes have these labels. A label that repeats takes the diagonal.
    pub fn of(layout: &Layout, labels: impl IntoIterator<Item = usize>) -> Self {
        let mut strides = Self::default();
        for (label, (_, stride)) in labels.into_iter().zip(layout.axes()).filter(|(_, axis)| axis.0 != 1) {
            match strides.0.iter_mut().find(|(known, _)| *known == label) {
                // The sum is within the layout's span unless that is empty, and then no stride is used.
                Some((_, sum)) => *sum = sum.wrapping_add(stride),
                None => strides.0.push((label, stride)),
            }
        }
        strides
    }

    /// The same strides, and 0 along further labels.
    pub fn repeated(mut self, labels: &[usize]) -> Self {
        self.0.extend(labels.iter().map(|&label| (label, 0)));
        self
    }

    pub fn has(&self, label: usize) -> bool {
        self.labels().any(|known| known == label)
    }

    /// The stride along a label, which is 0 if the operand lacks it.
    pub fn along(&self, label: usize) -> isize {
        self.0.iter().find(|(known, _)| *known == label).map_or(0, |&(_, stride)| stride)
    }

    pub fn labels(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|&(label, _)| label)
    }
}

/// A function of the inputs, summed over the labels that the result lacks.
///
/// Labels are numbers. Those below `rank` are the result's axes, in order; the others are summed.
#[derive(Clone)]
pub struct Expression {
    /// The extent of each label.
    pub extents: Shape,
    pub rank: usize,
    pub inputs: SmallVec<[Strides; 2]>,
    /// The last input's strides are those of a row-major copy of it, which must be made first.
    pub copies_last: bool,
    /// The groups or the scales of a product of two inputs.
    pub extras: Option<Box<Extras>>,
}

impl Expression {
    /// An expression with no inputs yet.
    pub fn new(shape: &[usize], summed: &[usize]) -> Self {
        let extents = shape.iter().chain(summed).copied().collect();
        Self { extents, rank: shape.len(), inputs: SmallVec::new(), copies_last: false, extras: None }
    }

    /// Adds an input. Each of its extents is 1 or that of the axis's label.
    pub fn input(mut self, layout: &Layout, labels: impl IntoIterator<Item = usize>) -> Self {
        self.inputs.push(Strides::of(layout, labels));
        self
    }

    pub fn shape(&self) -> &[usize] {
        &self.extents[..self.rank]
    }

    /// The labels that are summed over any number of terms but one.
    pub fn summed(&self) -> impl Iterator<Item = usize> {
        (self.rank..self.extents.len()).filter(|&label| self.extents[label] != 1)
    }
}

/// The extent to which two broadcast, if they do.
pub fn broadcast_extent(one: usize, other: usize) -> Option<usize> {
    if one == 1 { Some(other) } else { (other == 1 || other == one).then_some(one) }
}

/// The shape to which two broadcast, if they do.
pub fn broadcast_shape(one: &[usize], other: &[usize]) -> Option<Shape> {
    let (long, short) = if one.len() < other.len() { (other, one) } else { (one, other) };
    let padded = std::iter::repeat_n(&1, long.len() - short.len()).chain(short);
    long.iter().zip(padded).map(|(&long, &short)| broadcast_extent(long, short)).collect()
}
