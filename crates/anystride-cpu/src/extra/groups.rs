//! A grouped product as one product for each group.

use anystride_core::{Cut, DType, Groups, Mode, Operands, Problem, Result, fail};

use super::{Runner, moved};

/// # Safety
///
/// As for [`Queue::run_extra`](crate::Queue::run_extra).
pub unsafe fn run(runner: Runner, problem: &Problem, groups: &Groups, operands: &Operands) -> Result<()> {
    let (roles, cut) = ([problem.m[0], problem.n[0], problem.k[0]], groups.cut as usize);
    let total = roles[cut].extent;
    // SAFETY: `extra[0]` holds the ends.
    let ends = unsafe { checked_ends(groups, operands.extra[0], total) }?;
    let member = |group: usize, start: usize, end: usize, has_terms: bool| {
        let mut modes = roles;
        modes[cut].extent = end - start;
        let summed = if has_terms { modes[2] } else { Mode::new(0, []) };
        let operands = moved(problem, operands, [(group, groups.each), (start, roles[cut])].into_iter());
        // SAFETY: the ends are in order and within the mode that is cut, so a member has a part of each operand.
        unsafe { runner.run(problem.formula, &modes[..2], &[summed], operands) }
    };
    let mut start = 0;
    for (group, end) in ends.into_iter().enumerate() {
        member(group, start, end, true)?;
        start = end;
    }
    if groups.cut != Cut::K && start < total { member(0, start, total, false) } else { Ok(()) }
}

/// Reads the ends once, so that they cannot change between the check and the work.
///
/// # Safety
///
/// `first` points to them.
unsafe fn checked_ends(groups: &Groups, first: *const u8, total: usize) -> Result<Vec<usize>> {
    let mut ends = Vec::new();
    if ends.try_reserve_exact(groups.each.extent).is_err() {
        fail!(OutOfMemory, "the host has no room for {} ends", groups.each.extent);
    }
    for group in 0..groups.each.extent {
        let offset = group as isize * groups.ends_stride;
        // SAFETY: by the contract.
        let end = unsafe {
            match groups.ends {
                DType::I32 => i64::from(*first.cast::<i32>().offset(offset)),
                _ => *first.cast::<i64>().offset(offset),
            }
        };
        let least = ends.last().copied().unwrap_or(0);
        match usize::try_from(end) {
            Ok(end) if (least..=total).contains(&end) => ends.push(end),
            Ok(end) if end > total => fail!(Argument, "ends[{group}] is {end}, beyond the axis's length of {total}"),
            _ => fail!(Argument, "ends[{group}] is {end}, under {least}; ends are running totals of the groups' sizes"),
        }
    }
    Ok(ends)
}
