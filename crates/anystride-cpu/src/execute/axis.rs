//! Some modes as one operand sees it: a single index, with the offset of each of its values.

use std::ops::Range;

use anystride_core::{Mode, Operand};
use smallvec::SmallVec;

#[derive(Clone, Copy)]
struct Step {
    extent: usize,
    /// In bytes.
    stride: isize,
}

/// Nested loops, fastest first, and at least one. Modes that continue into each other in this operand are joined,
/// even if they do not in the others.
pub struct Axis(SmallVec<[Step; 4]>);

impl Axis {
    pub fn new(modes: &[Mode], operand: Operand, size: usize) -> Self {
        let mut steps = SmallVec::<[Step; 4]>::new();
        for mode in modes {
            let stride = mode.stride(operand) * size as isize;
            match steps.last_mut() {
                Some(last) if last.stride.checked_mul(last.extent as isize) == Some(stride) => {
                    last.extent *= mode.extent
                }
                _ => steps.push(Step { extent: mode.extent, stride }),
            }
        }
        if steps.is_empty() {
            steps.push(Step { extent: 1, stride: size as isize });
        }
        Self(steps)
    }

    /// The bytes between neighbours within a run.
    pub fn stride(&self) -> isize {
        self.0[0].stride
    }

    /// The length of a whole run.
    pub fn run(&self) -> usize {
        self.0[0].extent
    }

    /// The offset of a range's start, if the range lies within one run.
    #[inline]
    pub fn even(&self, range: &Range<usize>) -> Option<isize> {
        if range.end <= self.run() {
            return Some(range.start as isize * self.stride());
        }
        (range.start % self.run() + range.len() <= self.run()).then(|| self.offset(range.start))
    }

    /// Each loop's position after `index` steps.
    fn positions(&self, mut index: usize) -> impl Iterator<Item = usize> {
        self.0.iter().map(move |step| {
            let position = index % step.extent;
            index /= step.extent;
            position
        })
    }

    fn offset(&self, index: usize) -> isize {
        self.positions(index).zip(&self.0).map(|(position, step)| position as isize * step.stride).sum()
    }

    /// The pieces of a range that each lie within one run: their place in the range, and their start's offset.
    pub fn runs(&self, range: Range<usize>) -> impl Iterator<Item = (Range<usize>, isize)> {
        let mut index: SmallVec<[usize; 8]> = self.positions(range.start).collect();
        let mut offset: isize = index.iter().zip(&self.0).map(|(&i, step)| i as isize * step.stride).sum();
        let mut done = 0;
        std::iter::from_fn(move || {
            let piece = (done..range.len().min(done + self.run() - index[0]), offset);
            done = piece.0.end;
            offset -= std::mem::take(&mut index[0]) as isize * self.stride();
            for (i, step) in index.iter_mut().zip(&self.0).skip(1) {
                if *i + 1 < step.extent {
                    *i += 1;
                    offset += step.stride;
                    break;
                }
                offset -= std::mem::take(i) as isize * step.stride;
            }
            (!piece.0.is_empty()).then_some(piece)
        })
    }

    /// Writes the offsets of a range's values to the start of `table`, and returns that part of it.
    pub fn list<'t>(&self, range: Range<usize>, table: &'t mut [isize]) -> &'t [isize] {
        let table = &mut table[..range.len()];
        for (piece, start) in self.runs(range) {
            for (i, offset) in table[piece].iter_mut().enumerate() {
                *offset = start + i as isize * self.stride();
            }
        }
        table
    }
}
