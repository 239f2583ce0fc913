//! Problems with an [`Extra`]. The products run as a loop of ordinary problems, each planned as it comes.

mod groups;
mod quantize;
mod scales;

use anystride_core::{Alpha, Extra, Formula, Mode, Operand, Operands, Problem, Result, Storage, fail, normalise};

use crate::Queue;
use crate::memory::is_limited;

impl Queue {
    /// The name and the text of the way in which a problem with this extra runs.
    pub fn explain_extra(extra: &Extra) -> (&'static str, &'static str) {
        match extra {
            Extra::Groups(_) | Extra::Pointers(_) => ("members", "members: one product for each"),
            Extra::Scales(_) => ("panels", "panels: one product for each pair of panels, scaled into f32"),
            Extra::Quantize(_) => ("map", "map: one pass for the scales, and one for the values"),
        }
    }

    /// Runs a problem with its extra. Its ordinary products `prefer` a plan, as in [`plan`](Self::plan).
    ///
    /// # Safety
    ///
    /// `operands` keep their invariants for the problem, and their extra pointers are as `extra` says.
    pub unsafe fn run_extra(
        &self,
        problem: &Problem,
        extra: &Extra,
        operands: &Operands,
        prefer: Option<&'static str>,
    ) -> Result<()> {
        // Under a limit, a later product might be refused its scratch after an earlier one has written.
        let rehearsal = is_limited().then(|| self.rehearsing());
        let mut runners = rehearsal.iter().chain([self]).map(|queue| Runner { queue, prefer });
        // SAFETY: by the contract.
        unsafe {
            match extra {
                Extra::Groups(groups) => runners.try_for_each(|runner| groups::run(runner, problem, groups, operands)),
                Extra::Scales(scales) => runners.try_for_each(|runner| scales::run(runner, problem, scales, operands)),
                Extra::Quantize(scale) => {
                    quantize::run(problem, scale, operands);
                    Ok(())
                }
                Extra::Pointers(_) => fail!(Internal, "a CPU takes no arrays of pointers"),
            }
        }
    }
}

/// Runs ordinary problems.
#[derive(Clone, Copy)]
struct Runner<'a> {
    queue: &'a Queue,
    prefer: Option<&'static str>,
}

impl Runner<'_> {
    /// # Safety
    ///
    /// `operands` keep their invariants for these modes.
    unsafe fn run(self, formula: Formula, kept: &[Mode], summed: &[Mode], operands: Operands) -> Result<()> {
        let Some((problem, binding)) = normalise(formula, Alpha::of(operands.alpha), kept, summed)? else {
            return Ok(());
        };
        let plan = self.queue.plan(&problem, self.prefer)?;
        // SAFETY: the normal form reaches the same elements.
        unsafe { self.queue.run(&problem, &plan, &binding.apply(operands)) }
    }
}

/// The operands after so many steps along each of some modes.
fn moved(problem: &Problem, operands: &Operands, steps: impl Iterator<Item = (usize, Mode)> + Clone) -> Operands {
    let pointer = |operand: Operand| {
        let offset: isize = steps.clone().map(|(index, mode)| index as isize * mode.stride(operand)).sum();
        let width = problem.dtype(operand).map_or(0, Storage::bytes);
        operands.pointer(operand).wrapping_offset(offset * width as isize)
    };
    Operands::from_fn(pointer, operands.alpha, operands.beta)
}

/// The index along each of these extents at a position, the first being the fastest.
fn index(extents: impl Iterator<Item = usize> + Clone, position: usize) -> impl Iterator<Item = usize> + Clone {
    extents.scan(position, |rest, extent| Some(std::mem::replace(rest, *rest / extent) % extent))
}
