//! The operations whose value is a sum of products.

use crate::describe::Kind;
use crate::input::Inputs;
use crate::{Input, Op, View};

/// The sum of `a * b` over any two shapes with equally many elements, paired in row-major order.
///
/// The result is 0-d, and [`eval`](Op::eval) gives it the accumulator's dtype. If no one shape suits the strides of both,
/// `b` is copied first, as [`explain`](Op::explain) shows.
///
/// ```
/// # use anystride::*;
/// # let device = Device::best()?;
/// let a = Tensor::from_slice(&device, &[2, 2], &[10u8, 20, 30, 40])?;
/// let b = Tensor::from_slice(&device, &[4], &[1u8, 2, 3, 4])?;
/// assert_eq!(dot(&a, &b).eval()?.to_vec::<i32>()?, [300]);
/// # Ok::<(), Error>(())
/// ```
#[inline]
pub fn dot<'a>(a: impl Into<View<'a>>, b: impl Into<View<'a>>) -> Op<'a> {
    Op::new(Kind::Dot, None, Inputs::Two([a.into().into(), b.into().into()]))
}

/// `beta * t + alpha * a x`, for `a` of shape `[m, k]` and `x` of `[k]`. `t` broadcasts to `[m]`.
///
/// ```
/// # use anystride::*;
/// # let device = Device::best()?;
/// let a = Tensor::from_slice(&device, &[2, 2], &[1, 2, 3, 4])?;
/// let x = Tensor::from_slice(&device, &[2], &[10, 1])?;
/// let mut y = Tensor::from_slice(&device, &[2], &[100, 200])?;
/// addmv(InPlace, &a, &x).write_to(&mut y)?;
/// assert_eq!(y.to_vec::<i32>()?, [112, 234]);
/// # Ok::<(), Error>(())
/// ```
#[inline]
pub fn addmv<'a>(t: impl Into<Input<'a>>, a: impl Into<View<'a>>, x: impl Into<View<'a>>) -> Op<'a> {
    Op::new(Kind::Addmv, Some(t.into()), Inputs::Two([a.into().into(), x.into().into()]))
}

/// `beta * t + alpha * x yᵀ`, for `x` of shape `[m]` and `y` of `[n]`. `t` broadcasts to `[m, n]`.
///
/// ```
/// # use anystride::*;
/// # let device = Device::best()?;
/// let a = Tensor::from_slice(&device, &[2, 2], &[1, 2, 3, 4])?;
/// let x = Tensor::from_slice(&device, &[2], &[10, 20])?;
/// assert_eq!(addr(&a, &x, &x).eval()?.to_vec::<i32>()?, [101, 202, 203, 404]);
/// # Ok::<(), Error>(())
/// ```
#[inline]
pub fn addr<'a>(t: impl Into<Input<'a>>, x: impl Into<View<'a>>, y: impl Into<View<'a>>) -> Op<'a> {
    Op::new(Kind::Addr, Some(t.into()), Inputs::Two([x.into().into(), y.into().into()]))
}

/// `beta * t + alpha * a b`, for `a` of shape `[m, k]` and `b` of `[k, n]`. `t` broadcasts to `[m, n]`.
///
/// ```
/// # use anystride::*;
/// # let device = Device::best()?;
/// let a = Tensor::from_slice(&device, &[2, 2], &[1, 2, 3, 4])?;
/// let bias = Tensor::from_slice(&device, &[2], &[100, 200])?;
/// assert_eq!(addmm(&bias, &a, a.view().t()?).eval()?.to_vec::<i32>()?, [105, 211, 111, 225]);
/// # Ok::<(), Error>(())
/// ```
#[inline]
pub fn addmm<'a>(t: impl Into<Input<'a>>, a: impl Into<View<'a>>, b: impl Into<View<'a>>) -> Op<'a> {
    Op::new(Kind::Addmm, Some(t.into()), Inputs::Two([a.into().into(), b.into().into()]))
}

/// `beta * tᵢ + alpha * aᵢ bᵢ` for each `i`, for `a` of shape `[batch, m, k]` and `b` of `[batch, k, n]`. `t` broadcasts
/// to `[batch, m, n]`.
///
/// ```
/// # use anystride::*;
/// # let device = Device::best()?;
/// let a = Tensor::from_slice(&device, &[2, 1, 2], &[1, 2, 3, 4])?;
/// let t = Tensor::full(&device, &[], 100)?;
/// assert_eq!(baddbmm(&t, &a, a.view().t()?).eval()?.to_vec::<i32>()?, [105, 125]);
/// # Ok::<(), Error>(())
/// ```
#[inline]
pub fn baddbmm<'a>(t: impl Into<Input<'a>>, a: impl Into<View<'a>>, b: impl Into<View<'a>>) -> Op<'a> {
    Op::new(Kind::Baddbmm, Some(t.into()), Inputs::Two([a.into().into(), b.into().into()]))
}

/// `beta * t + alpha * Σᵢ aᵢ bᵢ`, for `a` of shape `[batch, m, k]` and `b` of `[batch, k, n]`. `t` broadcasts to
/// `[m, n]`.
///
/// ```
/// # use anystride::*;
/// # let device = Device::best()?;
/// let a = Tensor::from_slice(&device, &[2, 1, 2], &[1, 2, 3, 4])?;
/// let t = Tensor::full(&device, &[], 100)?;
/// assert_eq!(addbmm(&t, &a, a.view().t()?).eval()?.to_vec::<i32>()?, [130]);
/// # Ok::<(), Error>(())
/// ```
#[inline]
pub fn addbmm<'a>(t: impl Into<Input<'a>>, a: impl Into<View<'a>>, b: impl Into<View<'a>>) -> Op<'a> {
    Op::new(Kind::Addbmm, Some(t.into()), Inputs::Two([a.into().into(), b.into().into()]))
}

/// `beta * t + alpha * a * b` by element, summed over the axes where `t` has extent 1.
///
/// The three shapes are padded with 1s on the left and broadcast. The result has `t`'s shape.
///
/// ```
/// # use anystride::*;
/// # let device = Device::best()?;
/// let a = Tensor::from_slice(&device, &[2, 1], &[1, 2])?;
/// let b = Tensor::from_slice(&device, &[2], &[10, 20])?;
/// let mut t = Tensor::from_slice(&device, &[2], &[1, 1])?;
/// add_product(InPlace, &a, &b).write_to(&mut t)?;
/// assert_eq!(t.to_vec::<i32>()?, [31, 61]);
/// # Ok::<(), Error>(())
/// ```
#[inline]
pub fn add_product<'a>(t: impl Into<Input<'a>>, a: impl Into<View<'a>>, b: impl Into<View<'a>>) -> Op<'a> {
    Op::new(Kind::AddProduct, Some(t.into()), Inputs::Two([a.into().into(), b.into().into()]))
}

/// NumPy's `matmul`: `[.., m, k]` times `[.., k, n]`, where the leading axes broadcast.
///
/// A 1-d `a` is a row and a 1-d `b` a column, and the result lacks that axis.
///
/// ```
/// # use anystride::*;
/// # let device = Device::best()?;
/// let a = Tensor::from_slice(&device, &[2, 2], &[1, 2, 3, 4])?;
/// let x = Tensor::from_slice(&device, &[2], &[10, 1])?;
/// assert_eq!(matmul(&a, &a).eval()?.to_vec::<i32>()?, [7, 10, 15, 22]);
/// assert_eq!(matmul(&x, &a).eval()?.to_vec::<i32>()?, [13, 24]);
/// # Ok::<(), Error>(())
/// ```
#[inline]
pub fn matmul<'a>(a: impl Into<View<'a>>, b: impl Into<View<'a>>) -> Op<'a> {
    Op::new(Kind::Matmul, None, Inputs::Two([a.into().into(), b.into().into()]))
}
