//! Products whose groups differ in size.

use crate::describe::Kind;
use crate::input::Inputs;
use crate::{Op, View};

/// One product for each of G groups of any sizes, as in a mixture of experts.
///
/// `ends` holds the G running totals of the groups' sizes, as i32 or i64. The ranks say what is cut into groups:
///
/// | `a` | `b` | cut along | result |
/// |---|---|---|---|
/// | `[M, k]` | `[G, k, n]` | M | `[M, n]`; rows past the last end have the value 0 |
/// | `[G, m, k]` | `[k, N]` | N | `[m, N]`; so have columns |
/// | `[m, K]` | `[K, n]` | K | `[G, m, n]`; an empty group has the value 0 |
///
/// Groups may be empty, and need no alignment. On a CPU, an end below the one before it or beyond the axis is an error.
/// On a GPU it is clamped between them: the host never reads `ends`, so a captured graph follows new values.
///
/// ```
/// # use anystride::*;
/// # let device = Device::best()?;
/// let tokens = Tensor::from_slice(&device, &[3, 1], &[1f32, 2., 3.])?;
/// let experts = Tensor::from_slice(&device, &[2, 1, 1], &[10f32, 100.])?;
/// let ends = Tensor::from_slice(&device, &[2], &[2, 3])?;
/// assert_eq!(grouped_matmul(&tokens, &experts, &ends).eval()?.to_vec::<f32>()?, [10., 20., 300.]);
/// # Ok::<(), Error>(())
/// ```
#[inline]
pub fn grouped_matmul<'a>(a: impl Into<View<'a>>, b: impl Into<View<'a>>, ends: impl Into<View<'a>>) -> Op<'a> {
    Op::new(Kind::GroupedMatmul, None, Inputs::Any(vec![a.into().into(), b.into().into(), ends.into().into()]))
}
