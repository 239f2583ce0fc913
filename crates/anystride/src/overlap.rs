//! The run-time rules on overlap, for callers that have no borrow checker.

use std::ops::Range;

use anystride_core::{Alpha, Storage};

use crate::describe::Target;
use crate::execute::{self, Job};
use crate::form::Form;
use crate::{Input, Op, Result, Tensor, View, ViewMut, copy};

/// Runs `op` into `out`, through a temporary if it may overlap an operand other than in place.
#[track_caller]
pub fn write(op: &Op, out: &mut ViewMut) -> Result<()> {
    if !needs_temporary(op, &out.0) {
        return execute::write(op, out);
    }
    let device = Job::new(op, Target::Given(&out.0))?.device.clone();
    let mut temporary = Tensor::unwritten(&device, Form::row_major(out.shape(), out.dtype())?)?;
    let old = out.view();
    let resolved = Op {
        inputs: op.inputs.as_slice().iter().map(|input| Input::from(input.or(&old))).collect(),
        addend: op.addend.as_ref().map(|addend| addend.or(&old).into()),
        ..op.clone()
    };
    execute::write(&resolved, &mut temporary.view_mut())?;
    execute::write(&copy(&temporary).on(&device), out)
}

fn needs_temporary(op: &Op, out: &View) -> bool {
    let conflicts = |input: &Input, may_be_in_place: bool| {
        input.0.as_ref().is_some_and(|view| !(may_be_in_place && coincides(view, out)) && may_overlap(view, out))
    };
    let reads_inputs = op.options.alpha != Alpha::Zero;
    let reads_addend = op.options.beta != Some(Alpha::Zero);
    (reads_inputs && op.inputs.as_slice().iter().any(|input| conflicts(input, op.kind.is_map())))
        || (reads_addend && op.addend.as_ref().is_some_and(|addend| conflicts(addend, true)))
}

/// Whether two views might share a byte. They cannot if their ranges of addresses are apart, or if they are apart
/// modulo some stride, as two blocks of columns in one matrix are.
pub fn may_overlap(one: &View, other: &View) -> bool {
    if one.form.layout.is_empty() || other.form.layout.is_empty() {
        return false;
    }
    let (ours, theirs) = (addresses(one, |_| true), addresses(other, |_| true));
    let apart_modulo = |period: i128| {
        let [ours, theirs] = [one, other].map(|view| addresses(view, |stride| stride % period != 0));
        let distance = (theirs.start - ours.start).rem_euclid(period);
        ours.end - ours.start <= distance && distance + theirs.end - theirs.start <= period
    };
    let mut periods = byte_axes(one).chain(byte_axes(other)).map(|(_, stride)| stride.abs()).filter(|&p| p > 0);
    ours.start < theirs.end && theirs.start < ours.end && !periods.any(apart_modulo)
}

/// The last index and the stride in bytes of each axis that has more than one index.
fn byte_axes(view: &View) -> impl Iterator<Item = (i128, i128)> {
    let width = view.dtype().bytes() as i128;
    let axes = view.form.layout.axes().filter(|&(extent, _)| extent > 1);
    axes.map(move |(extent, stride)| (extent as i128 - 1, stride as i128 * width))
}

/// The range of bytes that a view reaches along the axes whose strides are `counted`.
fn addresses(view: &View, counted: impl Fn(i128) -> bool) -> Range<i128> {
    let first = view.pointer.addr() as i128;
    let reaches = byte_axes(view).filter(|&(_, stride)| counted(stride)).map(|(last, stride)| last * stride);
    reaches.fold(first..first + view.dtype().bytes() as i128, |all, x| all.start + x.min(0)..all.end + x.max(0))
}

/// Whether each index of the output has the very element that `view` gives it. Either may be conjugated.
fn coincides(view: &View, out: &View) -> bool {
    (view.pointer, view.dtype()) == (out.pointer, out.dtype())
        && view.form.layout.broadcast_to(out.shape()).is_ok_and(|layout| layout.coincides_with(&out.form.layout))
}

#[cfg(test)]
mod tests {
    use super::*;

    static VALUES: [i16; 64] = [0; 64];

    #[test]
    fn views_that_share_an_element_are_never_called_apart() {
        let mut views = Vec::new();
        for (offset, outer, inner) in (16..24).flat_map(|o| (-8..9).flat_map(move |x| [-2, 0, 1, 3].map(|y| (o, x, y))))
        {
            let elements =
                (0..6).fold(0u64, |set, index| set | 1 << (offset + index / 2 * outer + index % 2 * inner).max(0));
            views.extend(View::from_slice(&VALUES, &[3, 2], &[outer, inner], offset as usize).map(|x| (x, elements)));
        }
        for ((one, ours), (other, theirs)) in views.iter().flat_map(|x| views.iter().map(move |y| (x, y))) {
            assert!(ours & theirs == 0 || may_overlap(one, other), "{one:?} and {other:?}");
        }
    }

    #[test]
    fn blocks_and_interleaved_parts_of_one_matrix_are_apart() {
        let matrix = View::from_slice(&VALUES, &[8, 8], &[8, 1], 0).unwrap();
        let (left, right) = (matrix.narrow(1, 0, 3).unwrap(), matrix.narrow(1, 3, 5).unwrap());
        assert!(!may_overlap(&left, &right.t().unwrap().flip(0).unwrap()));
        assert!(!may_overlap(&matrix.step(1, 2).unwrap(), &matrix.narrow(1, 1, 7).unwrap().step(1, 2).unwrap()));
    }
}
