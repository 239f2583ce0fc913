//! A task as six axes, and the tiles that cover them.

use std::cmp::Reverse;

use anystride_core::{Mode, Modes, Operand, Value, count};

use crate::gpu::VECTOR;
use crate::plan::Task;
use crate::tuning::small as tuning;

/// The axes of a tile, as `image.cuh` numbers them. A tile always has the whole of the outer k.
pub const K: usize = 0;
pub const N: usize = 1;
pub const M: usize = 2;
pub const INNER_BATCH: usize = 3;
pub const OUTER_BATCH: usize = 4;
pub const OUTER_K: usize = 5;
pub const AXES: usize = 6;

/// A number for each axis.
pub type PerAxis = [usize; AXES];

/// A product that the plan takes, turned so that the output is denser along n than along m.
pub struct Shape {
    pub task: Task,
    /// The modes that a tile spans. Further modes of m and n count as batch modes.
    pub axes: [Mode; AXES],
    /// The batch modes that no tile spans.
    rest: Modes,
    /// The order in which a tile takes the axes that move the output. It must hold the first whole.
    order: [usize; 4],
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
        let pitch = |modes: &Modes| modes.first().map_or(isize::MAX, |mode| mode.out);
        let interleaved = pitch(&problem.batch) < pitch(&problem.m).min(pitch(&problem.n))
            && k <= tuning::MOST_SHARED.0
            && m.min(n) > tuning::INTERLEAVED_SIDES[0];
        let takes_k = problem.k.len() == 1 || problem.k.len() == 2 && k <= tuning::MOST_EXTENT;
        let straddles = task.any_straddles();
        if problem.formula.value != Value::Product || !takes_k || straddles || !(small || shared || interleaved) {
            return Vec::new();
        }
        let task = task.oriented(pitch(&problem.m) < pitch(&problem.n));

        // Of several modes, the first makes the output's runs long, and the longest gives the most reuse.
        let [across, down] = [&task.problem.n, &task.problem.m].map(|modes| {
            let longest = modes.iter().min_by_key(|mode| Reverse(mode.extent.min(tuning::MOST_EXTENT)));
            let mut choices = [modes.first(), longest].map(|mode| mode.copied().unwrap_or(Mode::UNIT)).to_vec();
            choices.dedup();
            choices
        });
        let mut shapes = Vec::new();
        for sides in across.iter().flat_map(|&n| down.iter().map(move |&m| [n, m])) {
            shapes.push(Self::new(&task, sides, usize::MAX));
            shapes.extend(Self::with_short_role_first(&task, sides));
            let cuts = tuning::INTERLEAVED_SIDES.into_iter().filter(|&most| sides.iter().any(|x| x.extent > most));
            shapes.extend(cuts.filter(|_| interleaved).map(|most| Self::new(&task, sides, most)));
        }
        shapes
    }

    /// The shape whose tiles span these modes of n and m, or equal pieces of them that have at most `most` steps.
    fn new(task: &Task, sides: [Mode; 2], most: usize) -> Self {
        let mut rest: Modes = task.problem.modes().copied().filter(|x| x.out != 0 && !sides.contains(x)).collect();
        let [n, m] = sides.map(|mode| {
            let piece = most.min(1 << mode.extent.trailing_zeros());
            if mode.extent <= most || piece < most / 2 {
                return mode;
            }
            rest.push(Mode::new(mode.extent / piece, mode.strides().map(|stride| stride * piece as isize)));
            Mode { extent: piece, ..mode }
        });
        rest.sort_unstable_by_key(|mode| mode.out);
        let [inner, outer] = [(); 2].map(|()| if rest.is_empty() { Mode::UNIT } else { rest.remove(0) });
        let mut k = [0, 1].map(|position| task.problem.k.get(position).copied().unwrap_or(Mode::UNIT));
        k.sort_by_key(|mode| Reverse(mode.extent));
        let [short, long] = if n.extent > tuning::MOST_EXTENT { [M, N] } else { [N, M] };
        let order = [short, long, INNER_BATCH, OUTER_BATCH];
        Self { axes: [k[0], n, m, inner, outer, k[1]], task: task.clone(), rest, order }
    }

    /// Where a short role has a second mode, as a gate on two distant axes has, the shape whose tiles span both. They
    /// then read the large input once.
    fn with_short_role_first(task: &Task, sides: [Mode; 2]) -> Option<Self> {
        let (problem, mut shape) = (&task.problem, Self::new(task, sides, usize::MAX));
        let (short, long, role) =
            if count(&problem.n) <= count(&problem.m) { (N, M, &problem.n) } else { (M, N, &problem.m) };
        let second = *role.iter().find(|mode| !sides.contains(mode)).filter(|_| count(role) <= tuning::MOST_EXTENT)?;
        let others = shape.axes[INNER_BATCH..=OUTER_BATCH].iter().chain(&shape.rest);
        let mut others = others.copied().filter(|&mode| mode != second);
        let (outer, rest) = (others.next()?, others.collect());
        (shape.axes[INNER_BATCH], shape.axes[OUTER_BATCH]) = (second, outer);
        Some(Self { rest, order: [short, INNER_BATCH, long, OUTER_BATCH], ..shape })
    }

    /// The largest tile of this depth that has at most `room` shares, if one holds the short side whole.
    pub fn tile(&self, share: PerAxis, depth: usize, mut room: usize) -> Option<Tile> {
        let mut extents = [depth, 1, 1, 1, 1, self.axes[OUTER_K].extent];
        for axis in self.order {
            let shares = self.axes[axis].extent.div_ceil(share[axis]);
            if shares > room {
                let cuts = shares.div_ceil(room);
                extents[axis] = share[axis] * if cuts <= tuning::EVEN_CUTS { shares.div_ceil(cuts) } else { room };
                return (axis != self.order[0]).then_some(Tile { extents, cut: axis });
            }
            extents[axis] = self.axes[axis].extent;
            room /= shares;
        }
        Some(Tile { extents, cut: OUTER_BATCH })
    }

    /// Whether a tile that was made for another shape is one of this shape's.
    pub fn takes(&self, tile: &Tile) -> bool {
        let width = self.task.width(Operand::A).min(self.task.width(Operand::B));
        let fits = |axis: usize| match (tile.extents[axis], self.axes[axis].extent) {
            (part, whole) if part == whole || axis == OUTER_K => part == whole,
            (part, whole) if axis == K => part < whole && (part * width).is_multiple_of(VECTOR),
            (part, whole) => part < whole && (part == 1 || axis == tile.cut),
        };
        (0..AXES).all(fits)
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
