//! Finds each block's scale, and converts its elements.

use anystride_core::half::{bf16, f16};
use anystride_core::{
    DType, Mode, Operands, Problem, SCALE_BLOCK, Scale, ScaleAxis, count, f8e4m3, f8e5m2, largest_quantized,
};

use super::index;

/// Up to a block of elements along the fastest mode.
struct Chunk<'a> {
    values: &'a mut [f32],
    /// The first one's scale and the stride to the next one's, which is 0 if they share it.
    scale: *mut f32,
    scale_stride: isize,
    /// The offset of the first one's place in the output.
    out: isize,
}

/// # Safety
///
/// As for [`Queue::run_extra`](crate::Queue::run_extra).
pub unsafe fn run(problem: &Problem, axes: &Scale, operands: &Operands) {
    let (dtype, scales) = (problem.formula.out(), operands.extra[0].cast::<f32>().cast_mut());
    let top = largest_quantized(dtype).expect("the output is fp8 or i8");
    let stride = problem.batch.first().map_or(0, |mode| mode.out);
    // SAFETY: every offset is that of an element or of its scale, and the scales are written before they are read.
    unsafe {
        each_scale(problem, axes, |offset| scales.offset(offset).write(0.0));
        each_chunk(problem, axes, operands, |Chunk { values, scale, scale_stride, .. }| {
            // The bits of magnitudes have their order, with NaN last.
            let raise = |scale: *mut f32, bits: u32| *scale = f32::from_bits((*scale).to_bits().max(bits));
            let magnitudes = values.iter().map(|value| value.abs().to_bits());
            match scale_stride {
                0 => raise(scale, magnitudes.fold(0, u32::max)),
                _ => magnitudes.zip(0..).for_each(|(bits, at)| raise(scale.offset(at * scale_stride), bits)),
            }
        });
        each_scale(problem, axes, |offset| {
            let scale = &mut *scales.offset(offset);
            *scale = if *scale == 0.0 { 1.0 } else { (*scale / top).clamp(f32::MIN_POSITIVE, f32::INFINITY) };
        });
        each_chunk(problem, axes, operands, |Chunk { values, scale, scale_stride, out }| {
            match scale_stride {
                0 => values.iter_mut().zip(std::iter::repeat(*scale)).for_each(|(value, scale)| *value /= scale),
                _ => values.iter_mut().zip(0..).for_each(|(value, at)| *value /= *scale.offset(at * scale_stride)),
            }
            let places = values.iter().zip(0..).map(|(&value, at)| (value, operands.out.offset(out + at * stride)));
            match dtype {
                DType::F8E4M3 => places.for_each(|(value, place)| *place = f8e4m3::from_f32(value).to_bits()),
                DType::F8E5M2 => places.for_each(|(value, place)| *place = f8e5m2::from_f32(value).to_bits()),
                _ => places.for_each(|(value, place)| *place = value.round_ties_even() as i8 as u8),
            }
        });
    }
}

/// Visits the offset of each scale once.
fn each_scale(problem: &Problem, axes: &Scale, mut visit: impl FnMut(isize)) {
    let extents = problem.batch.iter().zip(axes).map(|(mode, axis)| match axis {
        ScaleAxis { stride: 0, .. } => 1,
        ScaleAxis { blocked: true, .. } => mode.extent.div_ceil(SCALE_BLOCK),
        ScaleAxis { blocked: false, .. } => mode.extent,
    });
    for position in 0..extents.clone().product() {
        visit(index(extents.clone(), position).zip(axes).map(|(at, axis)| at as isize * axis.stride).sum());
    }
}

/// Visits all of `a`, as f32.
///
/// # Safety
///
/// As for [`run`].
unsafe fn each_chunk(problem: &Problem, axes: &Scale, operands: &Operands, mut visit: impl FnMut(Chunk)) {
    let (row, outer) = problem.batch.split_first().unwrap_or((&Mode::UNIT, &[]));
    let (along, mut buffer) = (axes.first().copied().unwrap_or_default(), [0.0; SCALE_BLOCK]);
    for position in 0..count(outer) {
        let (mut a, mut out, mut scale) = (0, 0, 0);
        for ((at, mode), axis) in
            index(outer.iter().map(|mode| mode.extent), position).zip(outer).zip(axes.iter().skip(1))
        {
            (a, out, scale) = (a + at as isize * mode.a, out + at as isize * mode.out, scale + axis.offset(at));
        }
        for start in (0..row.extent).step_by(SCALE_BLOCK) {
            let values = &mut buffer[..SCALE_BLOCK.min(row.extent - start)];
            let sources = values.iter_mut().zip(start as isize..).map(|(value, at)| (value, a + at * row.a));
            // SAFETY: these are offsets of `a`'s elements.
            unsafe {
                match problem.formula.input() {
                    DType::F16 => {
                        sources.for_each(|(x, at)| *x = (*operands.a.cast::<f16>().offset(at)).to_f32_const())
                    }
                    DType::BF16 => sources.for_each(|(x, at)| *x = (*operands.a.cast::<bf16>().offset(at)).to_f32()),
                    _ => sources.for_each(|(x, at)| *x = *operands.a.cast::<f32>().offset(at)),
                }
            }
            let scale = operands.extra[0].cast::<f32>().cast_mut().wrapping_offset(scale + along.offset(start));
            let scale_stride = if along.blocked { 0 } else { along.stride };
            visit(Chunk { values, scale, scale_stride, out: out + start as isize * row.out });
        }
    }
}
