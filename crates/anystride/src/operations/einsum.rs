//! einsum, with labels as characters or as numbers.

use crate::describe::{Equation, Kind, MOST_OPERANDS, Token};
use crate::{Op, View};

/// NumPy's `einsum`, of 1 to 10,000 operands.
///
/// Each character but `,`, `.`, `-`, `>` and white space labels an axis, and `...` stands for an operand's other axes,
/// which broadcast. Labels that the output lacks are summed; unlike in NumPy, so is an ellipsis. Without `->`, the
/// output is the ellipsis and then the labels that occur once, in the order of their code points. A label that repeats
/// in one operand takes its diagonal, and an extent of 1 broadcasts against the label's extent in other operands.
///
/// Three or more operands are contracted in pairs, in an order that is searched for unless [`path`](Op::path) gives
/// one, and that [`explain`](Op::explain) shows. Intermediates have the accumulator's dtype, and
/// [`max_bytes`](Op::max_bytes) bounds them.
///
/// ```
/// # use anystride::*;
/// # let device = Device::best()?;
/// let a = Tensor::from_slice(&device, &[2, 2], &[1, 2, 3, 4])?;
/// assert_eq!(einsum("ii", [&a]).eval()?.to_vec::<i32>()?, [5]);
/// assert_eq!(einsum("...j,...j->...", [&a, &a]).eval()?.to_vec::<i32>()?, [5, 25]);
/// assert_eq!(einsum("ij,jk,kl->il", [&a, &a, &a]).eval()?.to_vec::<i32>()?, [37, 54, 81, 118]);
/// # Ok::<(), Error>(())
/// ```
#[inline]
pub fn einsum<'a>(equation: &str, operands: impl IntoIterator<Item = impl Into<View<'a>>>) -> Op<'a> {
    einsum_of(equation.into(), operands)
}

/// [`einsum`] with numbers as labels. Each operand comes with one for each of its axes.
///
/// ```
/// # use anystride::*;
/// # let device = Device::best()?;
/// let a = Tensor::from_slice(&device, &[2, 2], &[1, 2, 3, 4])?;
/// let square = einsum_labels([(&a, [0, 300]), (&a, [300, 7])], &[0, 7]);
/// assert_eq!(square.eval()?.to_vec::<i32>()?, [7, 10, 15, 22]);
/// # Ok::<(), Error>(())
/// ```
pub fn einsum_labels<'a>(
    operands: impl IntoIterator<Item = (impl Into<View<'a>>, impl AsRef<[usize]>)>,
    output: &[usize],
) -> Op<'a> {
    let (mut tokens, mut views) = (Vec::new(), Vec::new());
    for (operand, labels) in operands.into_iter().take(MOST_OPERANDS + 1) {
        tokens.extend(labels.as_ref().iter().copied().map(Token::Number).chain([Token::Comma]));
        views.push(operand);
    }
    tokens.pop();
    tokens.push(Token::Arrow);
    tokens.extend(output.iter().copied().map(Token::Number));
    einsum_of(Equation::Tokens(tokens.into()), views)
}

#[inline]
fn einsum_of<'a>(equation: Equation, operands: impl IntoIterator<Item = impl Into<View<'a>>>) -> Op<'a> {
    // One operand too many is enough for the error.
    let inputs = operands.into_iter().take(MOST_OPERANDS + 1).map(|operand| operand.into().into());
    Op::new(Kind::Einsum(equation), None, inputs.collect())
}
