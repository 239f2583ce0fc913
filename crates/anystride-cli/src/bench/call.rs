//! The library call that a case stands for.

use anystride::{InPlace, Input, Op, Result, View, internal};

use super::case::{Case, Operation};
use super::operands::Views;

/// Describes the call and runs it, as a caller does each time.
pub fn run(case: &Case, plan: Option<&'static str>, views: &mut Views) -> Result<()> {
    describe(case, plan, &views.a, views.b.as_ref(), views.bias.as_ref()).write_to(&mut views.c)
}

pub fn plan_name(case: &Case, plan: Option<&'static str>, views: &Views) -> Result<&'static str> {
    internal::plan_name(&describe(case, plan, &views.a, views.b.as_ref(), views.bias.as_ref()), &views.c.view())
}

fn describe<'a>(
    case: &'a Case,
    plan: Option<&'static str>,
    a: &'a View<'a>,
    b: Option<&'a View<'a>>,
    bias: Option<&'a View<'a>>,
) -> Op<'a> {
    let addend = || bias.map_or(InPlace.into(), Input::from);
    let plain = |op: Op<'a>| if case.beta == 0.0 { op } else { op.plus(addend()).beta(case.beta) };
    // A case that lacks b has an operation that does not use it.
    let b = b.unwrap_or(a);

    let mut op = match case.op {
        Operation::Addmv => anystride::addmv(addend(), a, b).beta(case.beta),
        Operation::Addr => anystride::addr(addend(), a, b).beta(case.beta),
        Operation::Addmm => anystride::addmm(addend(), a, b).beta(case.beta),
        Operation::Addbmm => anystride::addbmm(addend(), a, b).beta(case.beta),
        Operation::Baddbmm => anystride::baddbmm(addend(), a, b).beta(case.beta),
        Operation::AddProduct => anystride::add_product(addend(), a, b).beta(case.beta),
        Operation::Axpy => anystride::add(addend(), a).beta(case.beta),
        Operation::Dot => plain(anystride::dot(a, b)),
        Operation::Matmul => plain(anystride::matmul(a, b)),
        Operation::Einsum => plain(anystride::einsum(case.equation.as_deref().unwrap_or_default(), [a, b])),
        Operation::Abs => plain(anystride::abs(a)),
        Operation::AbsBackward => plain(anystride::abs_backward(a, b)),
        Operation::Copy => plain(anystride::copy(a)),
    };
    if case.alpha != 1.0 {
        op = op.alpha(case.alpha);
    }
    if let Some(activation) = case.activation {
        op = op.activation(activation.into());
    }
    if let Some(precision) = case.precision {
        op = op.precision(precision.into());
    }
    match plan {
        Some(plan) => internal::prefer(op, plan),
        None => op,
    }
}
