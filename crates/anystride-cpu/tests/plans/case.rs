//! Random problems with their operands, and the plain loops that say what they should give.

use anystride_core::{
    Activation, Alpha, Complex, DType, Formula, Mode, Number, Operand, Operands, Problem, Storage, Triangle, Value,
    count, normalise,
};
use anystride_cpu::Queue;

use crate::array::Array;

/// The dtypes that every value takes.
pub const COMPUTING: &[DType] = DType::ALL.split_at(11).0;

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

pub struct Case {
    pub problem: Problem,
    formula: Formula,
    kept: Vec<Mode>,
    summed: Vec<Mode>,
    /// `a`, `b`, the addend and the output.
    arrays: [Array; 4],
    in_place: bool,
    scalars: [Complex<f64>; 2],
}

fn visit(modes: &[Mode], at: [isize; 4], each: &mut dyn FnMut([isize; 4])) {
    let Some((mode, inner)) = modes.split_last() else { return each(at) };
    for i in 0..mode.extent as isize {
        visit(inner, [at[0] + i * mode.a, at[1] + i * mode.b, at[2] + i * mode.addend, at[3] + i * mode.out], each);
    }
}

impl Case {
    /// A case with these extents in n, k, m and batch. `whole` values keep all sums exact.
    pub fn new(random: &mut Random, value: Value, groups: [&[usize]; 4], whole: bool) -> Self {
        let floats = [DType::F32, DType::F32, DType::F64, DType::F16, DType::BF16, DType::Complex64, DType::Complex128];
        let input = if whole && random.below(2) == 0 { random.pick(COMPUTING) } else { random.pick(&floats) };
        Self::of(random, input, value, groups, whole)
    }

    /// The same with inputs of this dtype.
    pub fn of(random: &mut Random, input: DType, value: Value, groups: [&[usize]; 4], whole: bool) -> Self {
        let plain = random.below(2) == 0;
        let formula = formula(random, input, value, plain);
        Self::with(random, formula, groups, whole, plain)
    }

    /// A product whose n and m both have the extents `side`: a Gram product, one that writes a triangle, or both.
    pub fn square(
        random: &mut Random,
        input: DType,
        [side, k, batch]: [&[usize]; 3],
        (gram, triangle): (bool, Option<Triangle>),
        whole: bool,
    ) -> Self {
        let plain = random.below(2) == 0;
        let (mut formula, mut scalars) = formula(random, input, Value::Product, plain || gram);
        (formula.gram, formula.triangle) = (gram, triangle);
        if !whole {
            (formula, scalars) = (formula.with(Operand::Addend, None), scalars.map(|scalar| scalar.re.into()));
        }
        Self::with(random, (formula, scalars), [side, k, side, batch], whole, plain)
    }

    fn with(
        random: &mut Random,
        (formula, scalars): (Formula, [Complex<f64>; 2]),
        groups: [&[usize]; 4],
        whole: bool,
        plain: bool,
    ) -> Self {
        let (input, value) = (formula.input(), formula.value);
        let in_place = formula.addend() == Some(formula.out()) && random.below(2) == 0;

        let extents = groups.concat();
        let group: Vec<usize> = (0..4).flat_map(|g| std::iter::repeat_n(g, groups[g].len())).collect();
        let layout = |(still, dtype, may_broadcast): (usize, DType, bool)| {
            let moves: Vec<_> = group
                .iter()
                .map(|&g| g != still && (plain || formula.is_square() || !may_broadcast || random.below(8) > 0))
                .collect();
            Array::new(random, dtype, &extents, &moves, plain)
        };
        let dtype = |operand| formula.dtype(operand).unwrap_or(input);
        let operands = [
            (0, dtype(Operand::A), true),
            (2, dtype(Operand::B), true),
            (1, dtype(Operand::Addend), true),
            (1, formula.out(), false),
        ];
        let mut layouts = operands.map(layout);
        if in_place {
            layouts[2] = layouts[3].clone();
        }
        if formula.gram {
            layouts[1] = layouts[0].clone();
            (0..groups[0].len()).for_each(|i| layouts[1].1.swap(i, groups[0].len() + groups[1].len() + i));
        }
        let modes: Vec<_> =
            (0..extents.len()).map(|i| Mode::new(extents[i], [0, 1, 2, 3].map(|o| layouts[o].1[i]))).collect();
        let (summed, kept): (Vec<_>, Vec<_>) = modes.iter().partition(|mode| mode.out == 0);
        let mut arrays = layouts.map(|(array, _)| array);
        for (operand, array) in arrays.iter_mut().enumerate().take(3) {
            let own: Vec<_> = modes.iter().copied().filter(|mode| mode.strides()[operand] != 0).collect();
            visit(&own, [0; 4], &mut |at| {
                let mut part =
                    || if whole { random.below(7) as f64 - 3.0 } else { random.below(2001) as f64 / 999.0 - 1.0 };
                let x = Complex::new(part(), part());
                // A modulus is exact, and a sign too, on the axes.
                let on_an_axis = if x.im > 0.0 { Complex::new(0.0, x.re) } else { x.re.into() };
                array.set(at[operand], if matches!(value, Value::Abs | Value::AbsBackward) { on_an_axis } else { x });
            });
        }
        if in_place {
            arrays[3] = arrays[2].clone();
        }
        if formula.gram {
            arrays[1] = arrays[0].clone();
        }
        let (problem, _) = normalise(formula, Alpha::Other, &kept, &summed).unwrap().unwrap();
        Self { problem, formula, kept, summed, arrays, in_place, scalars }
    }

    /// The output's memory after a run, and the plan's text.
    pub fn run(&self, queue: &Queue, prefer: Option<&'static str>) -> (Array, String) {
        let mut arrays = self.arrays.clone();
        let [a, b, addend, out] = arrays.each_mut().map(|array| array.pointer(0));
        let number = |x: Complex<f64>| match () {
            () if x.im != 0.0 => Number::Complex(x),
            () if self.formula.input().is_float() => Number::Float(x.re),
            () => Number::Int(x.re as i64),
        };
        let [alpha, beta] = self.scalars.map(number);
        let operands = Operands {
            a,
            b,
            addend: if self.in_place { out } else { addend },
            out,
            extra: [std::ptr::null(); 2],
            alpha,
            beta,
        };
        let (problem, binding) = normalise(self.formula, Alpha::Other, &self.kept, &self.summed).unwrap().unwrap();
        let plan = queue.plan(&problem, prefer).unwrap();
        // SAFETY: each array spans its strides, and only the addend may be the output.
        unsafe { queue.run(&problem, &plan, &binding.apply(operands)).unwrap() };
        let [.., mut out] = arrays;
        visit(&self.kept, [0; 4], &mut |at| {
            let x = out.get(at[3]);
            if x.re == 0.0 || x.im == 0.0 && self.formula.out().is_complex() {
                out.set(at[3], x);
            }
        });
        (out, plan.to_string())
    }

    /// The output's memory as it should be, if the values are whole.
    pub fn expected(&self) -> Array {
        let [mut a, mut b, mut addend, mut out] = self.arrays.clone();
        let [alpha, beta] = self.scalars;
        let seen = |operand, x: Complex<f64>| if self.formula.is_conjugated(operand) { x.conj() } else { x };
        let (mut index, side) = (0, count(&self.problem.m));
        visit(&self.kept, [0; 4], &mut |at| {
            let (row, column) = (index / side % side, index % side);
            index += 1;
            match self.formula.triangle {
                Some(Triangle::Lower) if row < column => return,
                Some(Triangle::Upper) if row > column => return,
                _ => {}
            }
            let mut value = Complex::ZERO;
            visit(&self.summed, at, &mut |at| {
                let (x, y) = (seen(Operand::A, a.get(at[0])), seen(Operand::B, b.get(at[1])));
                let modulus = x.re.hypot(x.im);
                value += match self.formula.value {
                    Value::Product => x * y,
                    Value::Abs => modulus.into(),
                    Value::AbsBackward if modulus > 0.0 => y * x / modulus,
                    Value::Identity | Value::Convert => x,
                    Value::AbsBackward | Value::Zero => Complex::ZERO,
                };
            });
            let mut result = alpha * value;
            if self.formula.addend().is_some() {
                result += beta * seen(Operand::Addend, addend.get(at[2]));
            }
            if !self.formula.input().is_float() {
                result.re = f64::from(result.re as i64 as i32);
            }
            if self.formula.activation == Activation::Relu {
                result.re = result.re.max(0.0);
            }
            if self.formula.triangle.is_some() && self.formula.is_hermitian() && row == column {
                result.im = 0.0;
            }
            out.set(at[3], result);
        });
        out
    }

    /// Whether each matrix of a square case's output equals its transpose, conjugated if the formula is Hermitian.
    pub fn mirrors(&self, out: &mut Array) -> bool {
        let (mut values, side) = (Vec::new(), count(&self.problem.m));
        visit(&self.kept, [0; 4], &mut |at| values.push(out.get(at[3])));
        let image = |x: Complex<f64>| if self.formula.is_hermitian() { x.conj() } else { x };
        let mut matrices = values.chunks(side * side);
        matrices.all(|matrix| (0..side * side).all(|i| matrix[i] == image(matrix[i % side * side + i / side])))
    }
}

/// A formula in the accumulator of `input`, with alpha and beta. Unless it is `plain`, its operands mix the dtypes.
fn formula(random: &mut Random, input: DType, value: Value, plain: bool) -> (Formula, [Complex<f64>; 2]) {
    let kin: Vec<_> = COMPUTING.iter().copied().filter(|dtype| dtype.accumulator() == input.accumulator()).collect();
    let [out, addend] = [(); 2].map(|()| if plain { input } else { random.pick(&kin) });
    let mut formula = Formula::plain(value, input, if value == Value::Zero { input } else { out });
    let mut scalars = [Complex::ONE; 2];
    if !matches!(value, Value::Convert | Value::Zero) {
        formula = formula.with(Operand::Addend, random.pick(&[None, Some(out), Some(addend)]));
        scalars = [(); 2].map(|()| random.pick(&[1.0, 1.0, -2.0, 3.0]).into());
        if input.is_complex() && value != Value::Abs {
            scalars.iter_mut().for_each(|scalar| scalar.im = random.pick(&[0.0, 0.0, 2.0, -1.0]));
        } else if random.below(4) == 0 {
            formula.activation = Activation::Relu;
        }
    }
    let other = if matches!(input, DType::F16 | DType::BF16) { DType::F32 } else { input.real() };
    let others: &[Operand] = match value {
        Value::Abs if input.is_complex() => &[Operand::Addend, Operand::Out],
        Value::AbsBackward if input.is_complex() => &[Operand::B],
        Value::Zero => &[],
        _ if plain => &[],
        _ => random.pick(&[&[][..], &[Operand::A], &[Operand::B], &[Operand::Addend]]),
    };
    for &operand in others {
        formula = formula.with(operand, formula.dtype(operand).map(|_| other));
    }
    for operand in formula.types[..3].iter_mut().flatten() {
        operand.conjugated = operand.dtype.is_complex() && random.below(3) == 0;
    }
    (formula, scalars)
}
