//! The right value of one output element, in f64 on the host. It uses none of the library's arithmetic.

use std::f64::consts::{FRAC_2_PI, SQRT_2};
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use anystride::DType;
use anystride_core::{Class, Storage};
use rayon::prelude::*;

use super::case::{Case, Label, Operation};
use super::data::{Cycle, Data, Role, Wide};
use crate::options::Activation;

/// Terms that one task adds in sequence: few enough to keep the rounding error near 1e-14.
const TERMS_A_TASK: usize = 1 << 15;

pub struct Reference<'a> {
    case: &'a Case,
    a: Arc<Cycle>,
    b: Option<Arc<Cycle>>,
    addend: Option<Arc<Cycle>>,
    kept: Vec<Label>,
    /// The longest comes last.
    summed: Vec<Label>,
}

impl<'a> Reference<'a> {
    pub fn new(case: &'a Case, data: &Data) -> Result<Self> {
        let (kept, mut summed) = if case.equation.is_some() { case.labels()? } else { Default::default() };
        summed.insert(0, Label { extent: 1, strides: [0; 2] });
        summed.sort_by_key(|label| label.extent);
        let addend_dtype = if case.bias.is_some() { case.result_dtype() } else { case.out_dtype() };
        Ok(Self {
            case,
            a: data.cycle(Role::A, case.dtype)?,
            b: case.b.as_ref().map(|_| data.cycle(Role::B, case.b_dtype())).transpose()?,
            addend: (case.beta != 0.0).then(|| data.cycle(Role::Addend, addend_dtype)).transpose()?,
            kept,
            summed,
        })
    }

    /// The number of terms in each element's sum.
    pub fn terms(&self) -> usize {
        self.summed.iter().map(|label| label.extent).product()
    }

    /// The output at `index`, not rounded if it is a float.
    pub fn at(&self, index: &[usize]) -> Wide {
        let case = self.case;
        let value = self.value(index);
        let position = case.bias.as_ref().unwrap_or(&case.c).position(index);
        let addend = self.addend.as_ref().map_or(Wide::ZERO, |addend| addend.at(position));
        let (own, out) = (case.result_dtype(), case.out_dtype());
        if own.is_float() || out.is_float() {
            let Wide { re, im } = case.alpha * value + case.beta * addend;
            let result = Wide { re: activate(case.activation, re), im };
            return match out.facts().class {
                Class::Float | Class::Complex => result,
                Class::Bool => f64::from(result != Wide::ZERO).into(),
                Class::Signed | Class::Unsigned => saturate(result.re, out).into(),
            };
        }
        let scaled = (case.alpha as i128).wrapping_mul(value.re as i128);
        let exact = scaled.wrapping_add(case.beta as i128 * addend.re as i128);
        let wrapped = wrap(exact, if out.bits() > own.accumulator().bits() { out } else { own.accumulator() });
        let result = if case.activation.is_some() { wrapped.max(0) } else { wrapped };
        (if out == DType::Bool { f64::from(result != 0) } else { wrap(result, out) as f64 }).into()
    }

    fn value(&self, index: &[usize]) -> Wide {
        let case = self.case;
        let a = || {
            let stored = self.a.at(case.a.position(index));
            if case.conj[0] { stored.conj() } else { stored }
        };
        let modulus = || a().re.hypot(a().im);
        match (case.op, self.b.as_ref().zip(case.b.as_ref())) {
            (Operation::Abs, _) => modulus().into(),
            (_, None) => a(),
            (Operation::AbsBackward, Some(_)) if a() == Wide::ZERO => Wide::ZERO,
            (Operation::AbsBackward, Some((b, layout))) => b.at(layout.position(index)) * (a() / modulus()),
            (_, Some((b, layout))) => {
                let flat = index.iter().zip(&case.c.shape).fold(0, |flat, (at, extent)| flat * extent + at);
                let start = advance([case.a.offset, layout.offset], &self.kept, flat);
                let terms = self.terms();
                let part = |task| self.sum(b, start, task * TERMS_A_TASK..terms.min((task + 1) * TERMS_A_TASK));
                match terms.div_ceil(TERMS_A_TASK) {
                    1 => part(0),
                    tasks => (0..tasks).into_par_iter().map(part).collect::<Vec<_>>().iter().sum(),
                }
            }
        }
    }

    /// Adds up some terms of the sum whose first term is at `start`.
    fn sum(&self, b: &Cycle, start: [usize; 2], terms: Range<usize>) -> Wide {
        let (a, b) = (&self.a.host[..], &b.host[..]);
        let (period_a, period_b) = (a.len(), b.len());
        let inner = &self.summed[self.summed.len() - 1];
        let step_a = inner.strides[0].rem_euclid(period_a as isize) as usize;
        let step_b = inner.strides[1].rem_euclid(period_b as isize) as usize;

        let [sign_a, sign_b] = self.case.conj.map(|conj| if conj { -1.0 } else { 1.0 });
        let (mut total, mut term) = (Wide::ZERO, terms.start);
        while term < terms.end {
            let [at_a, at_b] = advance(start, &self.summed, term);
            let (mut at_a, mut at_b) = (at_a % period_a, at_b % period_b);
            let end = terms.end.min((term + 1).next_multiple_of(inner.extent));
            // No calls and no divisions here, so that it is quick in a build without optimisation too.
            while term < end {
                let (mut x, mut y) = (a[at_a], b[at_b]);
                (x.im, y.im) = (sign_a * x.im, sign_b * y.im);
                total.re += x.re * y.re - x.im * y.im;
                total.im += x.re * y.im + x.im * y.re;
                at_a = if at_a + step_a < period_a { at_a + step_a } else { at_a + step_a - period_a };
                at_b = if at_b + step_b < period_b { at_b + step_b } else { at_b + step_b - period_b };
                term += 1;
            }
        }
        total
    }
}

/// Moves positions in `a` and `b` to the `flat`-th index of some labels, in row-major order.
fn advance([mut a, mut b]: [usize; 2], labels: &[Label], mut flat: usize) -> [usize; 2] {
    for label in labels.iter().rev() {
        let at = (flat % label.extent) as isize;
        a = a.wrapping_add_signed(at * label.strides[0]);
        b = b.wrapping_add_signed(at * label.strides[1]);
        flat /= label.extent;
    }
    [a, b]
}

fn activate(activation: Option<Activation>, x: f64) -> f64 {
    match activation {
        None => x,
        Some(Activation::Relu) => x.max(0.0),
        Some(Activation::Gelu) => 0.5 * x * libm::erfc(-x / SQRT_2),
        Some(Activation::Silu) => x / (1.0 + (-x).exp()),
        Some(Activation::GeluTanh) => 0.5 * x * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh()),
    }
}

/// The least value of an integer dtype, and how many values it has.
fn range(dtype: DType) -> (i128, i128) {
    let count = 1 << dtype.bits();
    (if dtype.facts().class == Class::Unsigned { 0 } else { -count / 2 }, count)
}

fn wrap(value: i128, dtype: DType) -> i128 {
    let (least, count) = range(dtype);
    least + value.wrapping_sub(least).rem_euclid(count)
}

fn saturate(value: f64, dtype: DType) -> f64 {
    let (least, count) = range(dtype);
    (value as i128).clamp(least, least + count - 1) as f64
}
