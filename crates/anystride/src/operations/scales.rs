//! Narrow numbers with scales: their products, and how they are made.

use anystride_core::{
    Access, Extra, Formula, Mode, Number, Operands, SCALE_BLOCK, Value, fail, largest_quantized, normalise_extra,
    within,
};

use crate::describe::{Kind, scale_axes};
use crate::form::Form;
use crate::overlap::may_overlap;
use crate::{DType, Op, Result, Tensor, View, ViewMut, copy};

/// The [`matmul`](crate::matmul) of `a * a_scale` and `b * b_scale`, summed in f32.
///
/// Each operand is a float of 8 bits or i8, with a scale or without, or else f16 or bf16 without one. A scale is f32
/// and has its operand's rank. Along an axis of n, its extent is 1, n, or n / 128 rounded up, for blocks of 128.
///
/// [`eval`](Op::eval) gives bf16, or the dtype of a half operand. The output and the addend may be f16, bf16 or f32.
///
/// ```
/// # use anystride::*;
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[1, 2], &[bf16::ONE; 2])?;
/// let weights = Tensor::from_slice(&device, &[2, 2], &[448f32, 7., 896., -14.])?;
/// let (small, scale) = quantize(&weights, DType::F8E4M3, &[None, Some(1)])?;
/// assert_eq!(scale.to_vec::<f32>()?, [2., 1. / 32.]);
/// let y = scaled_matmul(&x, &small, None, Some(scale.view())).eval_as(DType::F32)?;
/// assert_eq!(y.to_vec::<f32>()?, [1344., -7.]);
/// # Ok::<(), Error>(())
/// ```
#[inline]
pub fn scaled_matmul<'a>(
    a: impl Into<View<'a>>,
    b: impl Into<View<'a>>,
    a_scale: Option<View<'a>>,
    b_scale: Option<View<'a>>,
) -> Op<'a> {
    let kind = Kind::ScaledMatmul([a_scale.is_some(), b_scale.is_some()]);
    Op::new(kind, None, [a.into(), b.into()].into_iter().chain(a_scale).chain(b_scale).map(Into::into).collect())
}

/// Values of `dtype` and f32 scales whose product is near to `x`, for [`scaled_matmul`]. Both are row-major.
///
/// `x` is a real float, and `dtype` a float of 8 bits or i8. `block` says how many indices share a scale along each of
/// the last axes: `Some(1)`, `Some(128)`, or `None` for the whole axis. Along earlier axes it is 1.
///
/// A block's scale takes its largest magnitude to the largest value of `dtype`: 448, 57,344 or 127. A block of zeros has
/// the scale 1, and one with an infinity or a NaN has that as its scale.
#[track_caller]
pub fn quantize<'a>(x: impl Into<View<'a>>, dtype: DType, block: &[Option<usize>]) -> Result<(Tensor, Tensor)> {
    let x = x.into();
    let mut values = Tensor::unwritten(x.device(), Form::row_major(x.shape(), dtype)?)?;
    let mut scale = Tensor::unwritten(x.device(), Form::row_major(&scale_shape(x.shape(), block)?, DType::F32)?)?;
    quantize_into(&x, &mut values.view_mut(), &mut scale.view_mut())?;
    Ok((values, scale))
}

/// The shape of the scale that [`quantize`] gives.
pub fn scale_shape(shape: &[usize], block: &[Option<usize>]) -> Result<Vec<usize>> {
    let Some(leading) = shape.len().checked_sub(block.len()) else {
        fail!(
            Shape,
            "quantize: x is {shape:?}, so the block may have {} axes, but it has {}",
            shape.len(),
            block.len()
        );
    };
    let extent = |(&extent, block): (&usize, &Option<usize>)| match *block {
        None => Ok(1),
        Some(block @ (1 | SCALE_BLOCK)) => Ok(extent.div_ceil(block)),
        Some(other) => {
            fail!(Argument, "quantize: the block has {other}; it may have 1, {SCALE_BLOCK} or None, a whole axis")
        }
    };
    shape.iter().zip(std::iter::repeat_n(&Some(1), leading).chain(block)).map(extent).collect()
}

/// As [`quantize`], into outputs of any strides, on the device of `values`. The scale's shape gives the blocks.
#[track_caller]
pub fn quantize_into(x: &View, values: &mut ViewMut, scale: &mut ViewMut) -> Result<()> {
    write(x, values, scale).map_err(|cause| within("quantize", cause))
}

#[track_caller]
fn write(x: &View, values: &mut ViewMut, scale: &mut ViewMut) -> Result<()> {
    check(x, &values.0, &scale.0)?;
    let axes = match scale_axes(x.shape(), &scale.0.form.layout) {
        Ok(axes) => axes,
        Err(rule) => fail!(Shape, "x is {:?} and the scale is {:?}; the scale {rule}", x.shape(), scale.shape()),
    };
    let device = values.device().clone();
    if x.form.layout.is_empty() {
        return copy(Tensor::full(&device, &[], 1f32)?.view().broadcast_to(scale.shape())?).on(&device).write_to(scale);
    } else if x.dtype() == DType::F64 {
        return write(&copy(x).on(&device).eval_as(DType::F32)?.view(), values, scale);
    }

    let (values, scale) = (&values.0, &scale.0);
    let modes: Vec<_> = x
        .form
        .layout
        .axes()
        .zip(values.strides())
        .map(|((extent, a), &out)| Mode::new(extent, [a, 0, 0, out]))
        .collect();
    let formula = Formula::plain(Value::Convert, x.dtype(), values.dtype());
    let (problem, _) = normalise_extra(formula, &modes, &[], Extra::Quantize(axes));
    let plan = device.queue().plan(&problem, None)?;
    let (null, one) = (std::ptr::null(), Number::Int(1));
    let operands = Operands {
        a: x.pointer,
        out: values.pointer,
        extra: [scale.pointer, null],
        ..Operands::from_fn(|_| null, one, one)
    };
    let uses = [x.owner.usage(Access::Read), values.owner.usage(Access::Write), scale.owner.usage(Access::Write)];
    // SAFETY: the problem was made from these views' forms, which are in the queue's place and apart (view invariants 1,
    // 2, 4 and 5), and the plan from that problem.
    device.dispatch(|queue| unsafe { queue.run(&problem, &*plan, &operands, &|listed| listed.extend(uses)) })
}

fn check(x: &View, values: &View, scale: &View) -> Result<()> {
    if !matches!(x.dtype(), DType::F16 | DType::BF16 | DType::F32 | DType::F64) {
        fail!(DType, "x is {}; it must be f16, bf16, f32 or f64", x.dtype());
    } else if largest_quantized(values.dtype()).is_none() {
        fail!(DType, "the values are {}; they must be f8e4m3, f8e5m2 or i8, which is NumPy's int8", values.dtype());
    } else if scale.dtype() != DType::F32 {
        fail!(DType, "the scale is {}; it must be f32", scale.dtype());
    } else if values.shape() != x.shape() {
        fail!(Shape, "x is {:?} and the values are {:?}; they must have one shape", x.shape(), values.shape());
    } else if [values, scale].iter().any(|view| view.device().place() != x.device().place()) {
        let [x, values, scale] = [x, values, scale].map(View::device);
        fail!(
            Placement,
            "x is on {x}, the values are on {values} and the scale is on {scale}; all must be in one place"
        );
    } else if may_overlap(x, values) || may_overlap(x, scale) || may_overlap(values, scale) {
        fail!(Layout, "x, the values and the scale may overlap; they must be apart");
    }
    Ok(())
}
