//! The shapes of grouped and scaled products, and what they have beyond their labels.

use anystride_core::{Cut, Extra, Groups, Layout, Mode, SCALE_BLOCK, Scale, ScaleAxis};

use super::Expression;
use crate::form::Form;

/// Which labels of a product are its roles, and its extra.
#[derive(Clone)]
pub struct Extras {
    /// The labels below this are the batch.
    pub batch: usize,
    /// The labels of m, n and k. A vector lacks one.
    pub roles: [Option<usize>; 3],
    /// The label of the groups, if there are any.
    pub groups: Option<usize>,
    /// It lacks the strides from group to group, which are those of each step's operands.
    pub extra: Extra,
}

pub fn grouped(a: &Layout, b: &Layout, ends: &Form) -> Result<Expression, String> {
    let &[count] = ends.layout.shape() else { return Err("ends must have one axis".into()) };
    let (cut, matrices, [k, rows], expression) = match (a.shape(), b.shape()) {
        (&[m, k], &[matrices, rows, n]) => (Cut::M, matrices, [k, rows], Expression::new(&[m, n], &[k, count])),
        (&[matrices, m, k], &[rows, n]) => (Cut::N, matrices, [k, rows], Expression::new(&[m, n], &[k, count])),
        (&[m, k], &[rows, n]) => (Cut::K, count, [k, rows], Expression::new(&[count, m, n], &[k])),
        _ => return Err("a and b must be [M, k] and [G, k, n], or [G, m, k] and [k, N], or [m, K] and [K, n]".into()),
    };
    if k != rows {
        return Err(format!("a's last extent ({k}) must equal b's second last ({rows})"));
    } else if matrices != count {
        return Err(format!("the number of ends ({count}) must equal that of the matrices ({matrices})"));
    }
    let [m, n, k, group] = if cut == Cut::K { [1, 2, 3, 0] } else { [0, 1, 2, 3] };
    let labels = |layout: &Layout, last| [group].into_iter().chain(last).skip(3 - layout.rank());
    let ends_stride = if count > 1 { ends.layout.strides()[0] } else { 0 };
    let extra = Extra::Groups(Groups { cut, each: Mode::new(count, []), ends: ends.dtype, ends_stride });
    let extras = Extras { batch: 0, roles: [m, n, k].map(Some), groups: Some(group), extra };
    Ok(Expression {
        extras: Some(Box::new(extras)),
        ..expression.input(a, labels(a, [m, k])).input(b, labels(b, [k, n]))
    })
}

/// Gives a `matmul` of `inputs` their scales.
pub fn scaled(matmul: Expression, inputs: [&Layout; 2], scales: [Option<&Layout>; 2]) -> Result<Expression, String> {
    let [has_m, has_n] = inputs.map(|input| input.rank() > 1);
    let batch = matmul.rank - usize::from(has_m) - usize::from(has_n);
    let along_modes = |side: usize, scale: &Layout| {
        let mut axes =
            scale_axes(inputs[side].shape(), scale).map_err(|rule| format!("{}_scale {rule}", ["a", "b"][side]))?;
        let none = ScaleAxis::default();
        let [last, second_last] = [axes.pop(), axes.pop()].map(Option::unwrap_or_default);
        let roles = match (side, has_n) {
            (0, _) => [second_last, none, last],
            (_, true) => [none, last, second_last],
            (_, false) => [none, none, last],
        };
        Ok::<Scale, String>(std::iter::repeat_n(none, batch - axes.len()).chain(axes).chain(roles).collect())
    };
    let [a, b] = [0, 1].map(|side| scales[side].map(|scale| along_modes(side, scale)).transpose());
    let roles = [has_m.then_some(batch), has_n.then(|| matmul.rank - 1), Some(matmul.rank)];
    let extras = Extras { batch, roles, groups: None, extra: Extra::Scales([a?, b?]) };
    Ok(Expression { extras: Some(Box::new(extras)), ..matmul })
}

/// How a scale moves along each axis of an operand of this shape, or the rule that it breaks.
pub fn scale_axes(shape: &[usize], scale: &Layout) -> Result<Scale, String> {
    if scale.rank() != shape.len() {
        return Err(format!("must have its operand's rank ({})", shape.len()));
    }
    let axis = |(axis, (&whole, (extent, stride))): (usize, (&usize, (usize, isize)))| match whole.div_ceil(SCALE_BLOCK)
    {
        _ if extent == 1 => Ok(ScaleAxis::default()),
        blocks if extent == whole || extent == blocks => Ok(ScaleAxis { stride, blocked: extent != whole }),
        blocks => Err(format!("must have 1, {whole}, or {blocks} for blocks of {SCALE_BLOCK}, along axis {axis}")),
    };
    shape.iter().zip(scale.axes()).enumerate().map(axis).collect()
}
