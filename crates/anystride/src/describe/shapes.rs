//! Each operation's rule for shapes, and the labels that it gives its operands' axes.

use anystride_core::{ErrorKind, Layout, Storage, error};

use super::expression::{Expression, Shape, broadcast_shape};
use super::{Call, Kind, Labelling, extras};
use crate::Result;

/// An expression, or the rule that the shapes break.
type Checked = Result<Expression, String>;

pub fn expression(call: &Call) -> Result<Expression> {
    let input = |index: usize| &call.inputs[index].layout;
    let addend = || &call.addend.as_ref().expect("the operation has an addend").layout;
    let checked = match &call.kind {
        Kind::Einsum(equation) => return Ok(Labelling::new(equation, &call.inputs)?.expression(&call.inputs)),
        Kind::Dot => dot(input(0), input(1)),
        Kind::Addmv => addmv(input(0), input(1)),
        Kind::Addr => addr(input(0), input(1)),
        Kind::Addmm | Kind::Gemm => addmm(input(0), input(1)),
        Kind::Baddbmm => batches(input(0), input(1), false),
        Kind::Addbmm => batches(input(0), input(1), true),
        Kind::AddProduct => add_product(addend(), input(0), input(1)),
        Kind::Matmul => matmul(input(0), input(1)),
        Kind::GroupedMatmul => extras::grouped(input(0), input(1), &call.inputs[2]),
        Kind::ScaledMatmul([false, false]) if call.inputs.iter().all(|input| input.dtype.is_half()) => {
            matmul(input(0), input(1))
        }
        &Kind::ScaledMatmul([a, b]) => {
            let scales = [a.then(|| input(2)), b.then(|| input(call.inputs.len() - 1))];
            matmul(input(0), input(1)).and_then(|product| extras::scaled(product, [input(0), input(1)], scales))
        }
        Kind::Add => map(addend(), &[input(0)]),
        Kind::Copy | Kind::Abs => map(input(0), &[input(0)]),
        Kind::AbsBackward => map(input(0), &[input(0), input(1)]),
    };
    checked.map_err(|rule| error(ErrorKind::Shape, format!("{}; {rule}", call.operand_shapes())))
}

fn equal(one: &str, ours: usize, other: &str, theirs: usize) -> Result<(), String> {
    if ours == theirs { Ok(()) } else { Err(format!("{one} ({ours}) must equal {other} ({theirs})")) }
}

fn broadcast(one: &[usize], other: &[usize], what: &str) -> Result<Shape, String> {
    broadcast_shape(one, other).ok_or_else(|| format!("{what} must broadcast: from the right, extents are equal or 1"))
}

fn dot(a: &Layout, b: &Layout) -> Checked {
    equal("a's number of elements", a.count(), "b's", b.count())?;
    let refined = a.common_refinement(b);
    let shape = refined.as_deref().unwrap_or(a.shape());
    let b = if refined.is_some() { b.reshape(shape) } else { Layout::row_major(shape) };
    let [a, b] = [a.reshape(shape), b].map(|layout| layout.expect("the shape suits both"));
    Ok(Expression { copies_last: refined.is_none(), ..Expression::new(&[], shape).input(&a, 0..).input(&b, 0..) })
}

fn addmv(a: &Layout, x: &Layout) -> Checked {
    let (&[m, k], &[len]) = (a.shape(), x.shape()) else { return Err("they must be [m, k] and [k]".into()) };
    equal("a's last extent", k, "x's", len)?;
    Ok(Expression::new(&[m], &[k]).input(a, [0, 1]).input(x, [1]))
}

fn addr(x: &Layout, y: &Layout) -> Checked {
    let (&[m], &[n]) = (x.shape(), y.shape()) else { return Err("they must be [m] and [n]".into()) };
    Ok(Expression::new(&[m, n], &[]).input(x, [0]).input(y, [1]))
}

fn addmm(a: &Layout, b: &Layout) -> Checked {
    let (&[m, k], &[rows, n]) = (a.shape(), b.shape()) else { return Err("they must be [m, k] and [k, n]".into()) };
    equal("a's last extent", k, "b's first", rows)?;
    Ok(Expression::new(&[m, n], &[k]).input(a, [0, 2]).input(b, [2, 1]))
}

fn batches(a: &Layout, b: &Layout, summed: bool) -> Checked {
    let (&[batch, m, k], &[matrices, rows, n]) = (a.shape(), b.shape()) else {
        return Err("they must be [batch, m, k] and [batch, k, n]".into());
    };
    equal("a's first extent", batch, "b's", matrices)?;
    equal("a's last extent", k, "b's second", rows)?;
    Ok(match summed {
        true => Expression::new(&[m, n], &[batch, k]).input(a, [2, 0, 3]).input(b, [2, 3, 1]),
        false => Expression::new(&[batch, m, n], &[k]).input(a, [0, 1, 3]).input(b, [0, 3, 2]),
    })
}

fn add_product(t: &Layout, a: &Layout, b: &Layout) -> Checked {
    let all = broadcast(t.shape(), &broadcast(a.shape(), b.shape(), "a and b")?, "all three")?;
    let padding = all.len() - t.rank();
    let kept = |axis: usize| axis >= padding && t.shape()[axis - padding] == all[axis];
    let label = |axis: usize| if kept(axis) { axis - padding } else { t.rank() + axis };
    let labels = |layout: &Layout| (all.len() - layout.rank()..all.len()).map(label);
    let summed: Shape = (0..all.len()).map(|axis| if kept(axis) { 1 } else { all[axis] }).collect();
    Ok(Expression::new(t.shape(), &summed).input(a, labels(a)).input(b, labels(b)))
}

fn matmul(a: &Layout, b: &Layout) -> Checked {
    let (a_batch, m, k) = match *a.shape() {
        [] => return Err("each must have at least one axis".into()),
        [k] => (&[][..], None, k),
        [ref batch @ .., m, k] => (batch, Some(m), k),
    };
    let (b_batch, rows, n) = match *b.shape() {
        [] => return Err("each must have at least one axis".into()),
        [rows] => (&[][..], rows, None),
        [ref batch @ .., rows, n] => (batch, rows, Some(n)),
    };
    equal("a's last extent", k, if b.rank() > 2 { "b's second last" } else { "b's first" }, rows)?;
    let mut shape = broadcast(a_batch, b_batch, "the axes before the last two")?;
    let batch = shape.len();
    shape.extend(m.into_iter().chain(n));
    let summed = shape.len();
    let a_labels = (batch - a_batch.len()..batch).chain(m.map(|_| batch)).chain([summed]);
    let b_labels = (batch - b_batch.len()..batch).chain([summed]).chain(n.map(|_| summed - 1));
    Ok(Expression::new(&shape, &[k]).input(a, a_labels).input(b, b_labels))
}

/// Inputs that broadcast against each other and against `first`.
fn map(first: &Layout, inputs: &[&Layout]) -> Checked {
    let shape = inputs.iter().try_fold(Shape::from(first.shape()), |shape, x| broadcast(&shape, x.shape(), "they"))?;
    Ok(inputs.iter().fold(Expression::new(&shape, &[]), |expression, x| expression.input(x, shape.len() - x.rank()..)))
}
