//! The operations whose value is a function of the elements at one index.

use crate::describe::Kind;
use crate::input::Inputs;
use crate::{Input, Op};

/// `beta * t + alpha * x`: BLAS's axpy and axpby. `t` and `x` broadcast against each other.
///
/// ```
/// # use anystride::*;
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[2], &[1f32, 2.])?;
/// let mut y = Tensor::from_slice(&device, &[2], &[10f32, 20.])?;
/// add(InPlace, &x).alpha(0.5).write_to(&mut y)?;
/// assert_eq!(y.to_vec::<f32>()?, [10.5, 21.]);
/// # Ok::<(), Error>(())
/// ```
#[inline]
pub fn add<'a>(t: impl Into<Input<'a>>, x: impl Into<Input<'a>>) -> Op<'a> {
    Op::new(Kind::Add, Some(t.into()), Inputs::One([x.into()]))
}

/// `x`, in the output's layout and dtype.
///
/// It converts between any two dtypes. To a float it rounds once, to nearest even. From a float to an integer it
/// truncates and saturates, and NaN gives 0. Between integers it wraps. A bool says whether the value is not zero.
/// Complex numbers convert only to complex ones; [`real`](crate::View::real) gives their real parts. A copy to an earlier
/// kind of number, or from or to a float of 8 bits, takes no alpha, addend or activation.
///
/// ```
/// # use anystride::*;
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[2, 2], &[1.9f32, -2., 300., 4.])?;
/// assert_eq!(copy(x.view().t()?).eval_as(DType::U8)?.to_vec::<u8>()?, [1, 255, 0, 4]);
/// # Ok::<(), Error>(())
/// ```
#[inline]
pub fn copy<'a>(x: impl Into<Input<'a>>) -> Op<'a> {
    Op::new(Kind::Copy, None, Inputs::One([x.into()]))
}

/// `|x|`. A signed integer's minimum wraps to itself in its own dtype, and -0.0 gives +0.0. A complex number gives its
/// real modulus, without overflow on the way.
///
/// ```
/// # use anystride::*;
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[3], &[-3i8, 4, -128])?;
/// assert_eq!(abs(&x).eval()?.to_vec::<i8>()?, [3, 4, -128]);
/// # Ok::<(), Error>(())
/// ```
#[inline]
pub fn abs<'a>(x: impl Into<Input<'a>>) -> Op<'a> {
    Op::new(Kind::Abs, None, Inputs::One([x.into()]))
}

/// `grad * sign(x)`, the gradient of [`abs`]. The sign of zero and of NaN is 0, as in PyTorch, and that of a complex
/// number is `x / |x|`. `grad` is real, and `x` and `grad` broadcast against each other.
///
/// ```
/// # use anystride::*;
/// # let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[3], &[-2f32, 0., 3.])?;
/// let grad = Tensor::full(&device, &[3], 5f32)?;
/// assert_eq!(abs_backward(&x, &grad).eval()?.to_vec::<f32>()?, [-5., 0., 5.]);
/// # Ok::<(), Error>(())
/// ```
#[inline]
pub fn abs_backward<'a>(x: impl Into<Input<'a>>, grad: impl Into<Input<'a>>) -> Op<'a> {
    Op::new(Kind::AbsBackward, None, Inputs::Two([x.into(), grad.into()]))
}
