//! Cutting a product into panels, so that its best plan's scratch fits under the cap.

use anystride_core::{Activation, Mode, Modes, Number, Operand, Operands, Problem};
use anystride_cuda::Queue;

/// The panels start at multiples of so many rows or columns, which keeps their alignment and their tiles whole.
const GRAIN: usize = 256;
/// With more panels than this, their launches would take the host as long as the product takes the GPU.
const MOST_PANELS: usize = 4096;

const BATCH: usize = 0;
const K: usize = 3;

/// Into how many parts the outermost mode of batch, m, n and k is cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cut(pub [usize; 4]);

fn roles(problem: &Problem) -> [&Modes; 4] {
    [&problem.batch, &problem.m, &problem.n, &problem.k]
}

impl Cut {
    pub const WHOLE: Self = Self([1; 4]);

    pub fn count(self) -> usize {
        self.0.iter().product()
    }

    /// The cut with the least estimated time when each panel has at most `cap` bytes of scratch.
    ///
    /// While a panel's best plan needs more, it makes whichever one more cut frees most scratch for the time it adds.
    pub fn choose(queue: &Queue, problem: &Problem, operands: &Operands, cap: usize) -> Self {
        let estimate = |cut: Self, room| {
            let (first, operands) = cut.panel(problem, operands, [0; 4]);
            let estimate = queue.estimate(&first, &operands, room).ok()?;
            Some((estimate.time * cut.count() as f64, estimate.scratch))
        };
        let mut cut = Self::WHOLE;
        if problem.extra.is_some() {
            return cut;
        }
        let Some((mut time, mut scratch)) = estimate(cut, usize::MAX).filter(|&(_, scratch)| scratch > cap) else {
            return cut;
        };
        let uncut_time = estimate(cut, cap).map_or(f64::INFINITY, |(time, _)| time);
        while scratch > cap && time < uncut_time {
            let finer = (0..4).filter_map(|role| cut.finer(problem, role));
            let offers = finer.filter_map(|finer| Some((finer, estimate(finer, usize::MAX)?)));
            // Scratch that is given up below the cap is worth nothing.
            let price = |&(_, (its_time, its_scratch)): &(Self, (f64, usize))| {
                (its_time / time).ln().max(1e-3) / (scratch as f64 / its_scratch.max(cap) as f64).ln()
            };
            let smaller = offers.filter(|&(_, (_, its_scratch))| its_scratch < scratch);
            let Some(best) = smaller.min_by(|x, y| price(x).total_cmp(&price(y))) else { return Self::WHOLE };
            (cut, (time, scratch)) = best;
        }
        if time < uncut_time { cut } else { Self::WHOLE }
    }

    /// The same cut with about half as many parts again in one role, if that can be.
    fn finer(self, problem: &Problem, role: usize) -> Option<Self> {
        let mut finer = self;
        finer.0[role] += self.0[role].div_ceil(2);
        let extent = roles(problem)[role].last()?.extent;
        let is_possible = finer.0[role] <= extent / grain(role) && finer.count() <= MOST_PANELS;
        (is_possible && may_cut(problem, role)).then_some(finer)
    }

    /// The problems that together are this one, in the order in which they must run.
    pub fn panels(mut self, problem: &Problem, operands: &Operands) -> Vec<(Problem, Operands)> {
        if problem.extra.is_some() {
            return vec![(problem.clone(), *operands)];
        }
        self.0 = std::array::from_fn(|role| if may_cut(problem, role) { self.0[role] } else { 1 });
        let position = |mut index: usize| {
            self.0.map(|parts| {
                let part = index % parts;
                index /= parts;
                part
            })
        };
        let panels = (0..self.count()).map(|index| self.panel(problem, operands, position(index)));
        panels.filter(|(panel, _)| !panel.sizes().contains(&0)).collect()
    }

    fn panel(self, problem: &Problem, operands: &Operands, position: [usize; 4]) -> (Problem, Operands) {
        let (mut panel, mut offsets) = (problem.clone(), Operand::ALL.map(|_| 0));
        let mut continues_sum = false;
        for (role, modes) in [&mut panel.batch, &mut panel.m, &mut panel.n, &mut panel.k].into_iter().enumerate() {
            let mode = modes.pop().unwrap_or(Mode::UNIT);
            // The parts differ by at most a grain, and the last also has what is left over.
            let (parts, grains) = (self.0[role], mode.extent / grain(role));
            let border =
                |part: usize| if part == parts { mode.extent } else { (grains * part).div_ceil(parts) * grain(role) };
            let (start, end) = (border(position[role]), border(position[role] + 1));
            continues_sum |= role == K && start > 0;
            for operand in Operand::ALL {
                offsets[operand as usize] += mode.stride(operand) * (start * problem.width(operand)) as isize;
            }
            modes.extend(Some(Mode { extent: end - start, ..mode }).filter(|mode| mode.extent != 1));
        }
        let pointer = |operand| operands.pointer(operand).wrapping_offset(offsets[operand as usize]);
        let mut operands = Operands::from_fn(pointer, operands.alpha, operands.beta);
        if continues_sum {
            panel.formula = panel.formula.with(Operand::Addend, panel.formula.out());
            let kept = [&mut panel.batch, &mut panel.m, &mut panel.n].into_iter().flatten();
            kept.for_each(|mode| mode.addend = mode.out);
            (operands.addend, operands.beta) = (operands.out, Number::Float(1.0));
        }
        (panel, operands)
    }
}

fn may_cut(problem: &Problem, role: usize) -> bool {
    let formula = problem.formula;
    match role {
        BATCH => true,
        // The output must hold a sum as it is, so that the later parts can add to it.
        K => formula.activation == Activation::None && formula.out() == formula.accumulator(),
        // Some of a square's rows or columns are no square.
        _ => !formula.is_square(),
    }
}

/// A batch may be cut anywhere.
fn grain(role: usize) -> usize {
    if role == BATCH { 1 } else { GRAIN }
}
