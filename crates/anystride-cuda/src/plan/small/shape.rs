//! A task as five axes, and the tiles that cover them.

use std::cmp::Reverse;

use anystride_core::{Mode, Modes, Operand, Value, count};

use crate::plan::Task;
use crate::tuning::small as tuning;

/// The axes of a tile, as `image.cuh` numbers them. The last two are batch modes.
pub const K: usize = 0;
pub const N: usize = 1;
pub const M: usize = 2;
pub const INNER_BATCH: usize = 3;
pub const OUTER_BATCH: usize = 4;

/// A number for each axis.
pub type PerAxis = [usize; 5];

/// A product that the plan takes, turned so that the output is denser along n than along m.
pub struct Shape {
    pub task: Task,
    /// The modes that a tile spans. Further modes of m and n count as batch modes.
    pub axes: [Mode; 5],
    /// The batch modes that no tile spans.
    rest: Modes,
}

/// The part of a [`Shape`] that one block takes.
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub extents: PerAxis,
    /// The one axis, k aside, that may end inside a tile. The others have their whole extent, or 1.
    pub cut: usize,
}

impl Shape {
    /// The shapes that a task can have, which are none if the plan does not take it.
    pub fn all(task: &Task) -> Vec<Self> {
        let problem = &task.problem;
        let [batch, m, n, k] = problem.sizes();
        let small = m.min(n) <= tuning::MOST_EXTENT && k <= tuning::MOST_EXTENT;
        let shared = batch == 1 && k <= tuning::MOST_SHARED.0 && m.min(n) <= tuning::MOST_SHARED.1;
        if problem.formula.value != Value::Product || problem.k.len() != 1 || !(small || shared) {
            return Vec::new();
        }
        let pitch = |modes: &Modes| modes.first().map_or(isize::MAX, |mode| mode.out);
        let task = task.oriented(pitch(&problem.m) < pitch(&problem.n));

        // Of several modes, the first makes the output's runs long, and the longest gives the most reuse.
        let [across, down] = [&task.problem.n, &task.problem.m].map(|modes| {
            let longest = modes.iter().min_by_key(|mode| Reverse(mode.extent.min(tuning::MOST_EXTENT)));
            let mut choices = [modes.first(), longest].map(|mode| mode.copied().unwrap_or(Mode::UNIT)).to_vec();
            choices.dedup();
            choices
        });
        across.iter().flat_map(|&n| down.iter().map(move |&m| (n, m))).map(|(n, m)| Self::new(&task, n, m)).collect()
    }

    fn new(task: &Task, n: Mode, m: Mode) -> Self {
        let mut rest: Modes =
            task.problem.modes().copied().filter(|&mode| mode.out != 0 && mode != n && mode != m).collect();
        rest.sort_unstable_by_key(|mode| mode.out);
        let [inner, outer] = [(); 2].map(|()| if rest.is_empty() { Mode::UNIT } else { rest.remove(0) });
        Self { axes: [task.problem.k[0], n, m, inner, outer], task: task.clone(), rest }
    }

    /// The largest tile of this depth that has at most `room` shares, if one holds the short side whole.
    pub fn tile(&self, share: PerAxis, depth: usize, mut room: usize) -> Option<Tile> {
        let [short, long] = if self.axes[N].extent > tuning::MOST_EXTENT { [M, N] } else { [N, M] };
        let mut extents = [depth, 1, 1, 1, 1];
        for axis in [short, long, INNER_BATCH, OUTER_BATCH] {
            let shares = self.axes[axis].extent.div_ceil(share[axis]);
            if shares > room {
                let cuts = shares.div_ceil(room);
                extents[axis] = share[axis] * if cuts <= tuning::EVEN_CUTS { shares.div_ceil(cuts) } else { room };
                return (axis != short).then_some(Tile { extents, cut: axis });
            }
            extents[axis] = self.axes[axis].extent;
            room /= shares;
        }
        Some(Tile { extents, cut: OUTER_BATCH })
    }

    /// Whether a tile that was made for another shape is one of this shape's.
    pub fn takes(&self, tile: &Tile) -> bool {
        let fits = |axis: usize| match (tile.extents[axis], self.axes[axis].extent) {
            (part, whole) if axis == K => part == whole || part < whole && part.is_multiple_of(16),
            (part, whole) => part == whole || part < whole && (part == 1 || axis == tile.cut),
        };
        (K..=OUTER_BATCH).all(fits)
    }

    /// The modes that lead from tile to tile, the cut axis first.
    pub fn grid(&self, tile: &Tile) -> Modes {
        let tiled = |axis: usize| {
            let (mode, step) = (self.axes[axis], tile.extents[axis]);
            let step_by = if step < mode.extent { step as isize } else { 0 };
            Mode::new(mode.extent.div_ceil(step), mode.strides().map(|stride| stride * step_by))
        };
        let others = (N..=OUTER_BATCH).filter(|&axis| axis != tile.cut).map(tiled).filter(|mode| mode.extent > 1);
        [tiled(tile.cut)].into_iter().chain(others).chain(self.rest.iter().copied()).collect()
    }

    /// The number of tiles, k aside.
    pub fn blocks(&self, tile: &Tile) -> usize {
        count(&self.grid(tile))
    }

    /// The stages that a tile's inputs take.
    pub fn stages(&self, tile: &Tile) -> usize {
        if tile.extents[K] < self.axes[K].extent { tuning::STAGES } else { 1 }
    }

    /// The shared memory that a tile would take without padding.
    pub fn dense_bytes(&self, tile: &Tile) -> usize {
        let [a, b, addend, out] = Operand::ALL.map(|operand| {
            let moving = self.axes.iter().zip(tile.extents).filter(|(mode, _)| mode.stride(operand) != 0);
            moving.map(|(_, extent)| extent).product::<usize>() * self.task.width(operand)
        });
        out.max((a + b) * self.stages(tile)) + addend
    }
}
