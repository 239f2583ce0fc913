//! What each element of the output should be, by the definition of the formula and the numeric rules.

use crate::arithmetic::{Parts, Sum, scale, sizes_times, times};
use crate::want::{Want, Wants};
use crate::{Activation, Buffer, Case, Data, Input, Number, Offsets, Operation, Precision, Type};

unsafe extern "C" {
    safe fn erf(x: f64) -> f64;
}

/// An operand's elements in row-major order. `ints` is filled for an integer type, `floats` for a floating output,
/// and `imags` for a complex type.
struct Gathered {
    ints: Vec<i128>,
    floats: Vec<f64>,
    imags: Vec<f64>,
    /// The step in those lists for each label.
    strides: Vec<isize>,
    /// The offset of each term of a sum from its first.
    terms: Vec<usize>,
}

impl Gathered {
    fn new(case: &Case, input: &Input, buffer: &Buffer, summed: &[usize]) -> Self {
        let elements = || {
            buffer.gather(input.layout.as_ref().unwrap_or(&case.out)).map(|x| match input.dtype {
                Type::Bool => Type::Bool.convert(x),
                _ => x.conj_if(input.conjugated),
            })
        };
        let is_float = input.dtype.is_float();
        let ints = if is_float { Vec::new() } else { elements().map(Number::int).collect() };
        let floats =
            if is_float || case.out_dtype.is_float() { elements().map(Number::float).collect() } else { Vec::new() };
        let imags = if input.dtype.is_complex() { elements().map(Number::imag).collect() } else { Vec::new() };
        let mut strides = vec![0; case.extents.len()];
        let mut step = 1;
        for &(label, extent) in input.axes.iter().rev().filter(|axis| axis.1 != 1) {
            strides[label] += step;
            step *= extent as isize;
        }
        Self { terms: walk(case, summed, &strides).collect(), ints, floats, imags, strides }
    }

    fn parts(&self, at: usize) -> Parts {
        [self.floats[at], self.imags.get(at).copied().unwrap_or(0.0)]
    }
}

fn walk(case: &Case, labels: &[usize], strides: &[isize]) -> Offsets {
    let (shape, strides): (Vec<_>, Vec<_>) = labels.iter().map(|&label| (case.extents[label], strides[label])).unzip();
    Offsets::new(&shape, &strides, 0)
}

/// Computes single elements of one case's result.
pub(crate) struct Oracle<'a> {
    case: &'a Case,
    accumulator: Type,
    /// Whether the inputs may be cut to TF32.
    is_tf32: bool,
    /// How many of the value's operands are complex.
    complex_factors: usize,
    /// The value's operands if they are read, then the addend if it is.
    operands: Vec<Gathered>,
    /// How many of those belong to the value.
    factors: usize,
    /// The number of terms in a sum; 0 if the value is absent.
    terms: usize,
    /// The size below which every partial result is exact, or 0 if the data are not whole numbers.
    exact_below: f64,
}

impl<'a> Oracle<'a> {
    pub(crate) fn new(case: &'a Case, data: &Data) -> Self {
        let summed = case.summed();
        let gather = |input, buffer: &Option<Buffer>, summed: &[usize]| {
            Gathered::new(case, input, buffer.as_ref().unwrap_or(&data.out), summed)
        };
        let inputs = case.inputs.iter().zip(&data.inputs).filter(|_| case.reads_inputs());
        let mut operands: Vec<_> = inputs.map(|(input, buffer)| gather(input, buffer, &summed)).collect();
        let factors = operands.len();
        operands.extend(case.read_addend().map(|addend| gather(addend, &data.addend, &[])));

        let complex_factors = case.inputs[..factors].iter().filter(|input| input.dtype.is_complex()).count();
        let takes_roots = complex_factors > 0 && matches!(case.operation, Operation::Abs | Operation::AbsBackward);
        let mut parts = operands.iter().flat_map(|operand| operand.floats.iter().chain(&operand.imags));
        let whole = !takes_roots && parts.all(|&x| x.abs() <= 2048.0 && x == x.trunc());
        let scalars = || [case.alpha, case.beta].into_iter().flatten().flat_map(|x| [x.float(), x.imag()]);
        let fits = |unit: &f64| scalars().all(|x| x % unit == 0.0);
        let unit = [1.0, 0.25].into_iter().find(fits).filter(|_| whole).unwrap_or(0.0);
        let accumulator = case.accumulator();
        let is_tf32 =
            case.precision == Some(Precision::Tf32) && [case.dtype(), accumulator].map(Type::real) == [Type::F32; 2];
        let (terms, exact_below) = (if factors == 0 { 0 } else { case.terms() }, unit / accumulator.unit_roundoff());
        Self { case, accumulator, is_tf32, complex_factors, terms, operands, factors, exact_below }
    }

    /// For each operand, where the first term of each element of the output lies.
    pub(crate) fn starts(&self) -> Vec<Offsets> {
        self.operands.iter().map(|operand| walk(self.case, &self.case.kept, &operand.strides)).collect()
    }

    /// The element whose operands start at `at`.
    pub(crate) fn element(&self, at: &[usize]) -> Wants {
        let case = self.case;
        let unchanged = case.alpha.is_none() && case.addend.is_none() && case.activation.is_none();
        if unchanged && case.operation == Operation::Copy {
            let (x, at) = (&self.operands[0], at[0]);
            let re = x.ints.get(at).map_or_else(|| x.floats[at].into(), |&x| Number::Int(x));
            let exactly = |part| Want::Exactly(case.out_dtype.real().convert(part));
            let im = x.imags.get(at).map_or(Want::Between(0.0, 0.0), |&im| exactly(im.into()));
            Wants(exactly(re), case.out_dtype.is_complex().then_some(im))
        } else if self.accumulator.is_float() {
            let [re, im] = self.float(at);
            Wants(re, case.out_dtype.is_complex().then_some(im))
        } else {
            Wants(Want::Exactly(Number::Int(self.int(at))), None)
        }
    }

    /// Wrapping at 64 bits and then at the accumulator's width is wrapping at that width all along.
    fn int(&self, at: &[usize]) -> i128 {
        let case = self.case;
        let exact = |i: usize, term: usize| self.operands[i].ints[at[i] + self.operands[i].terms[term]];
        let factor = |i, term| exact(i, term) as i64;
        let term = |term| match case.operation {
            Operation::Abs => exact(0, term).abs() as i64,
            Operation::AbsBackward => factor(1, term).wrapping_mul(exact(0, term).signum() as i64),
            _ => (1..self.factors).fold(factor(0, term), |product, i| product.wrapping_mul(factor(i, term))),
        };
        let value = (0..self.terms).map(term).fold(0, i64::wrapping_add);
        let addend = if self.operands.len() > self.factors { factor(self.factors, 0) } else { 0 };
        let [alpha, beta] = [case.alpha, case.beta].map(|x| x.map_or(1, Number::int) as i64);
        let total = self.accumulator.wrap(alpha.wrapping_mul(value).wrapping_add(beta.wrapping_mul(addend)).into());
        case.out_dtype.wrap(if case.activation.is_some() { total.max(0) } else { total })
    }

    /// Each part of the truth, widened by the error that the rules allow it in the accumulator, and then rounded once.
    fn float(&self, at: &[usize]) -> [Want; 2] {
        let (case, u) = (self.case, self.accumulator.unit_roundoff());
        let sums = self.sums(at);
        let (value, size) = (sums.map(Sum::value), sums.map(|sum| sum.size));
        let addend = self.operands.get(self.factors).map(|addend| addend.parts(at[self.factors]));
        let rounded = |x: Number| [x.float(), x.imag()].map(|part| self.accumulator.round(part));
        let [alpha, beta] = [case.alpha, case.beta].map(|x| x.map_or([1.0, 0.0], rounded));
        let both = |product| (scale(product, alpha, value), addend.map_or([0.0; 2], |x| scale(product, beta, x)));
        let ((scaled, added), (scaled_size, added_size)) = (both(times), both(sizes_times));

        let underflow = if self.accumulator.real() == Type::F32 { f32::from_bits(1).into() } else { f64::from_bits(1) };
        let cut = if self.is_tf32 { self.factors as f64 / 512.0 } else { 0.0 };
        let terms = (self.terms * self.complex_factors.clamp(1, 2)) as f64;
        let of_value = size.map(|size| match case.operation {
            _ if self.factors > 1 || self.terms > 1 => ((2.0 * terms + 16.0) * u + cut) * size + terms * underflow,
            Operation::Abs if self.complex_factors > 0 => 4.0 * u * size + underflow,
            _ => 0.0,
        });
        let (of_value, greatest) = (scale(sizes_times, alpha, of_value), scale(sizes_times, alpha, size));
        let is_exact = |part: usize| greatest[part].max(size[part]) + added_size[part] < self.exact_below;
        [0, 1].map(|part| {
            let (total, mut error) = (scaled[part] + added[part], 0.0);
            if total.is_finite() && !(is_exact(0) && is_exact(1)) {
                error = of_value[part];
                if alpha != [1.0, 0.0] || addend.is_some() {
                    error += 4.0 * u * (scaled_size[part] + added_size[part]);
                }
            }
            self.activated(total, error)
        })
    }

    fn activated(&self, total: f64, error: f64) -> Want {
        // GELU's slope is at most 1.13, and its cumulative distribution is good to a few units of roundoff.
        let gelu = |phi: f64| (total * phi, 1.13 * error + 16.0 * self.accumulator.unit_roundoff() * total.abs());
        let (low, high) = match self.case.activation {
            None => (total - error, total + error),
            Some(Activation::Relu) if total.is_nan() => (total, total),
            Some(Activation::Relu) => ((total - error).max(0.0), (total + error).max(0.0)),
            Some(activation) => {
                let (result, error) = gelu(0.5 + 0.5 * signed_probability(activation, total));
                (result - error, result + error)
            }
        };
        let narrow = |x| self.case.out_dtype.round(self.accumulator.round(x));
        if low.is_nan() { Want::Exactly(Number::Float(f64::NAN)) } else { Want::Between(narrow(low), narrow(high)) }
    }

    /// Each part of the value.
    fn sums(&self, at: &[usize]) -> [Sum; 2] {
        let place = |i: usize, term: usize| at[i] + self.operands[i].terms[term];
        let mut sums = [Sum::default(); 2];
        if self.complex_factors == 0 {
            let factor = |i: usize, term| self.operands[i].floats[place(i, term)];
            let sign = |x: f64| f64::from(i8::from(x > 0.0) - i8::from(x < 0.0));
            for term in 0..self.terms {
                let x = match self.case.operation {
                    Operation::Abs => factor(0, term).abs(),
                    Operation::AbsBackward => factor(1, term) * sign(factor(0, term)),
                    _ => (1..self.factors).fold(factor(0, term), |product, i| product * factor(i, term)),
                };
                sums[0].add(x, x.abs());
            }
            return sums;
        }
        for term in 0..self.terms {
            let factor = |i: usize| self.operands[i].parts(place(i, term));
            let first @ [re, im] = factor(0);
            let alone = |x: Parts| (x, x.map(f64::abs));
            let (x, size) = match self.case.operation {
                Operation::Abs => alone([re.hypot(im), 0.0]),
                Operation::AbsBackward if first == [0.0; 2] => alone(first),
                Operation::AbsBackward => alone(first.map(|part| factor(1)[0] * (part / re.hypot(im)))),
                _ => {
                    (1..self.factors).map(factor).fold(alone(first), |(x, size), y| (times(x, y), sizes_times(size, y)))
                }
            };
            (0..2).for_each(|part| sums[part].add(x[part], size[part]));
        }
        sums
    }
}

/// `2 Φ(x) - 1`, its approximation by tanh, or the same of the logistic distribution.
fn signed_probability(activation: Activation, x: f64) -> f64 {
    use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};
    match activation {
        Activation::GeluTanh => (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh(),
        Activation::Silu => (x / 2.0).tanh(),
        _ => erf(x * FRAC_1_SQRT_2),
    }
}
