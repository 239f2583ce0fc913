//! What each element of the output should be, by the definition of the formula and the numeric rules.

use std::fmt;

use crate::{Activation, Buffer, Case, Data, Input, Number, Offsets, Operation, Precision, Type};

unsafe extern "C" {
    safe fn erf(x: f64) -> f64;
}

/// The values that an element may have.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Want {
    /// This one; a zero has this sign.
    Exactly(Number),
    /// Any from the first to the second.
    Between(f64, f64),
}

impl Want {
    pub(crate) fn admits(self, got: Number) -> bool {
        match (self, got) {
            (Self::Exactly(Number::Float(x)), Number::Float(got)) => {
                x.to_bits() == got.to_bits() || x.is_nan() && got.is_nan()
            }
            (Self::Exactly(x), _) => x == got,
            (Self::Between(low, high), _) => (low..=high).contains(&got.float()),
        }
    }
}

impl fmt::Display for Want {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exactly(x) => write!(f, "{x}"),
            Self::Between(low, high) if low == high => write!(f, "{low:?}"),
            Self::Between(low, high) => write!(f, "{low:?} to {high:?}"),
        }
    }
}

/// An operand's elements in row-major order. One of the two lists is filled, by its type.
struct Gathered {
    ints: Vec<i64>,
    floats: Vec<f64>,
    /// The step in those lists for each label.
    strides: Vec<isize>,
    /// The offset of each term of a sum from its first.
    terms: Vec<usize>,
}

impl Gathered {
    fn new(case: &Case, input: &Input, buffer: &Buffer, summed: &[usize]) -> Self {
        let elements = buffer.gather(input.layout.as_ref().unwrap_or(&case.out));
        let (ints, floats) = match input.dtype.is_float() {
            true => (Vec::new(), elements.map(Number::float).collect()),
            false => (elements.map(Number::int).collect(), Vec::new()),
        };
        let mut strides = vec![0; case.extents.len()];
        let mut step = 1;
        for &(label, extent) in input.axes.iter().rev().filter(|axis| axis.1 != 1) {
            strides[label] += step;
            step *= extent as isize;
        }
        Self { terms: walk(case, summed, &strides).collect(), ints, floats, strides }
    }
}

fn walk(case: &Case, labels: &[usize], strides: &[isize]) -> Offsets {
    let (shape, strides): (Vec<_>, Vec<_>) = labels.iter().map(|&label| (case.extents[label], strides[label])).unzip();
    Offsets::new(&shape, &strides, 0)
}

/// Computes single elements of one case's result.
pub(crate) struct Oracle<'a> {
    case: &'a Case,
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

        let whole = operands.iter().flat_map(|operand| &operand.floats).all(|&x| x.abs() <= 2048.0 && x == x.trunc());
        let fits = |unit: &f64| [case.alpha, case.beta].iter().flatten().all(|x| x.float() % unit == 0.0);
        let unit = [1.0, 0.25].into_iter().find(fits).filter(|_| whole).unwrap_or(0.0);
        let exact_below = unit / case.dtype().accumulator().unit_roundoff();
        Self { case, terms: if factors == 0 { 0 } else { case.terms() }, operands, factors, exact_below }
    }

    /// For each operand, where the first term of each element of the output lies.
    pub(crate) fn starts(&self) -> Vec<Offsets> {
        self.operands.iter().map(|operand| walk(self.case, &self.case.kept, &operand.strides)).collect()
    }

    /// The element whose operands start at `at`.
    pub(crate) fn element(&self, at: &[usize]) -> Want {
        let case = self.case;
        let unchanged = case.alpha.is_none() && case.addend.is_none() && case.activation.is_none();
        match (case.dtype().is_float(), unchanged && case.operation == Operation::Copy) {
            (true, true) => Want::Exactly(case.out_dtype.convert(self.operands[0].floats[at[0]].into())),
            (false, true) => Want::Exactly(case.out_dtype.convert(self.operands[0].ints[at[0]].into())),
            (true, false) => self.float(at),
            (false, false) => Want::Exactly(Number::Int(self.int(at))),
        }
    }

    /// Wrapping at 64 bits and then at the accumulator's width is wrapping at that width all along.
    fn int(&self, at: &[usize]) -> i64 {
        let case = self.case;
        let factor = |i: usize, term: usize| self.operands[i].ints[at[i] + self.operands[i].terms[term]];
        let term = |term| match case.operation {
            Operation::Abs => factor(0, term).wrapping_abs(),
            Operation::AbsBackward => factor(1, term).wrapping_mul(factor(0, term).signum()),
            _ => (1..self.factors).fold(factor(0, term), |product, i| product.wrapping_mul(factor(i, term))),
        };
        let value = (0..self.terms).map(term).fold(0, i64::wrapping_add);
        let addend = if self.operands.len() > self.factors { factor(self.factors, 0) } else { 0 };
        let [alpha, beta] = [case.alpha, case.beta].map(|x| x.map_or(1, Number::int));
        let total = case.dtype().accumulator().wrap(alpha.wrapping_mul(value).wrapping_add(beta.wrapping_mul(addend)));
        case.out_dtype.wrap(if case.activation.is_some() { total.max(0) } else { total })
    }

    /// The truth, widened by the error that the rules allow in the accumulator, and then rounded once.
    fn float(&self, at: &[usize]) -> Want {
        let case = self.case;
        let accumulator = case.dtype().accumulator();
        let u = accumulator.unit_roundoff();
        let (value, size) = self.sum(at);
        let addend = self.operands.get(self.factors).map(|addend| addend.floats[at[self.factors]]);
        let [alpha, beta] = [case.alpha, case.beta].map(|x| x.map_or(1.0, |x| accumulator.round(x.float())));
        let (scaled, added) = (alpha * value, addend.map_or(0.0, |addend| beta * addend));
        let total = scaled + added;

        let mut error = 0.0;
        if total.is_finite() && alpha.abs().max(1.0) * size + added.abs() >= self.exact_below {
            if self.factors > 1 || self.terms > 1 {
                let tf32 = case.precision == Some(Precision::Tf32) && case.dtype() == Type::F32;
                let cut = if tf32 { self.factors as f64 / 512.0 } else { 0.0 };
                let underflow = if accumulator == Type::F32 { f32::from_bits(1).into() } else { f64::from_bits(1) };
                let terms = self.terms as f64;
                error += alpha.abs() * (((2.0 * terms + 16.0) * u + cut) * size + terms * underflow);
            }
            if alpha != 1.0 || addend.is_some() {
                error += 4.0 * u * (scaled.abs() + added.abs());
            }
        }
        // GELU's slope is at most 1.13, and its cumulative distribution is good to a few units of roundoff.
        let gelu = |phi: f64| (total * phi, 1.13 * error + 16.0 * u * total.abs());
        let (low, high) = match case.activation {
            None => (total - error, total + error),
            Some(Activation::Relu) if total.is_nan() => (total, total),
            Some(Activation::Relu) => ((total - error).max(0.0), (total + error).max(0.0)),
            Some(activation) => {
                let (result, error) = gelu(0.5 + 0.5 * signed_probability(activation, total));
                (result - error, result + error)
            }
        };
        let narrow = |x| case.out_dtype.round(accumulator.round(x));
        if low.is_nan() { Want::Exactly(Number::Float(f64::NAN)) } else { Want::Between(narrow(low), narrow(high)) }
    }

    /// The value, by compensated summation, and the sum of its terms' magnitudes.
    fn sum(&self, at: &[usize]) -> (f64, f64) {
        let factor = |i: usize, term: usize| self.operands[i].floats[at[i] + self.operands[i].terms[term]];
        let sign = |x: f64| f64::from(i8::from(x > 0.0) - i8::from(x < 0.0));
        let (mut sum, mut lost, mut size) = (0.0, 0.0, 0.0);
        for term in 0..self.terms {
            let x = match self.case.operation {
                Operation::Abs => factor(0, term).abs(),
                Operation::AbsBackward => factor(1, term) * sign(factor(0, term)),
                _ => (1..self.factors).fold(factor(0, term), |product, i| product * factor(i, term)),
            };
            let next: f64 = sum + x;
            let taken = next - sum;
            lost += (sum - (next - taken)) + (x - taken);
            size += x.abs();
            sum = next;
        }
        (if sum.is_finite() { sum + lost } else { sum }, size)
    }
}

/// `2 Φ(x) - 1`, or its approximation by tanh.
fn signed_probability(activation: Activation, x: f64) -> f64 {
    use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};
    match activation {
        Activation::GeluTanh => (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh(),
        _ => erf(x * FRAC_1_SQRT_2),
    }
}
