//! Random problems with their operands, and the plain loops that say what they should give.

use anystride_core::{
    Activation, Alpha, DType, Formula, Mode, Number, Operand, Operands, Problem, Storage, Value, normalise,
};
use anystride_cpu::Queue;
use half::{bf16, f16};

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

/// An operand's memory, gaps included.
#[derive(Clone)]
pub struct Array {
    dtype: DType,
    pub words: Vec<u64>,
    origin: isize,
}

macro_rules! by_dtype {
    ($dtype:expr, $T:ident, $integer:expr, $half:expr, $float:expr) => {
        by_dtype!(@ $dtype, $T, U8 u8 $integer, I8 i8 $integer, I16 i16 $integer, I32 i32 $integer, I64 i64 $integer,
            F16 f16 $half, BF16 bf16 $half, F32 f32 $float, F64 f64 $float)
    };
    (@ $dtype:expr, $T:ident, $($variant:ident $type:ident $body:expr),*) => {
        match $dtype {
            $(DType::$variant => { type $T = $type; $body })*
            _ => unreachable!(),
        }
    };
}

#[allow(clippy::unnecessary_cast, reason = "the casts serve every dtype")]
impl Array {
    /// Lays out the modes that move the operand, in a random order and with random gaps unless `plain`.
    fn new(random: &mut Random, dtype: DType, extents: &[usize], moves: &[bool], plain: bool) -> (Self, Vec<isize>) {
        let mut order: Vec<usize> = (0..extents.len()).filter(|&i| moves[i]).collect();
        if random.below(2) == 0 {
            (1..order.len()).for_each(|i| order.swap(i, random.below(i + 1)));
        }
        let (mut strides, mut span, mut origin) = (vec![0; extents.len()], 1, 0);
        for i in order {
            span += if plain { 0 } else { random.pick(&[0, 0, 0, 1, 3]) };
            strides[i] = span;
            if !plain && random.below(6) == 0 {
                (strides[i], origin) = (-span, origin + span * (extents[i] as isize - 1));
            }
            span *= extents[i] as isize;
        }
        // All ones is a NaN in every float type.
        (Self { dtype, words: vec![u64::MAX; (span as usize * dtype.bytes()).div_ceil(8)], origin }, strides)
    }

    fn pointer(&mut self, offset: isize) -> *mut u8 {
        let byte = (self.origin + offset) as usize * self.dtype.bytes();
        assert!(byte < 8 * self.words.len());
        self.words.as_mut_ptr().cast::<u8>().wrapping_add(byte)
    }

    fn get(&mut self, offset: isize) -> f64 {
        let at = self.pointer(offset);
        // SAFETY: `pointer` checked the offset.
        unsafe { by_dtype!(self.dtype, T, *at.cast::<T>() as f64, (*at.cast::<T>()).to_f64(), *at.cast::<T>() as f64) }
    }

    /// Integers wrap. A zero is stored as +0, since its sign depends on the order of a sum.
    fn set(&mut self, offset: isize, x: f64) {
        let (at, x) = (self.pointer(offset), x + 0.0);
        // SAFETY: `pointer` checked the offset.
        unsafe {
            by_dtype!(
                self.dtype,
                T,
                *at.cast() = x as i64 as T,
                *at.cast() = T::from_f32(x as f32),
                *at.cast() = x as T
            )
        }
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
    scalars: [i64; 2],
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
        let floats = [DType::F32, DType::F32, DType::F64, DType::F16, DType::BF16];
        let input = if whole && random.below(2) == 0 { random.pick(&DType::ALL[..9]) } else { random.pick(&floats) };
        Self::of(random, input, value, groups, whole)
    }

    /// The same with inputs of this dtype.
    pub fn of(random: &mut Random, input: DType, value: Value, groups: [&[usize]; 4], whole: bool) -> Self {
        let plain = random.below(2) == 0;
        let kin: Vec<_> =
            DType::ALL.into_iter().take(9).filter(|dtype| dtype.accumulator() == input.accumulator()).collect();
        let [out, addend] = [(); 2].map(|()| if plain { input } else { random.pick(&kin) });
        let in_place = random.below(3) == 0;
        let addend = if in_place { Some(out) } else { random.pick(&[None, Some(addend)]) };
        let activation = random.pick(&[Activation::None, Activation::None, Activation::None, Activation::Relu]);
        let (formula, scalars) = match value {
            Value::Convert | Value::Zero => {
                (Formula::plain(value, input, if value == Value::Zero { input } else { out }), [1, 1])
            }
            _ => (
                Formula { activation, ..Formula::plain(value, input, out).with(Operand::Addend, addend) },
                [(); 2].map(|()| random.pick(&[1, 1, -2, 3])),
            ),
        };

        let extents = groups.concat();
        let group: Vec<usize> = (0..4).flat_map(|g| std::iter::repeat_n(g, groups[g].len())).collect();
        let layout = |(still, dtype, may_broadcast): (usize, DType, bool)| {
            let moves: Vec<_> =
                group.iter().map(|&g| g != still && (plain || !may_broadcast || random.below(8) > 0)).collect();
            Array::new(random, dtype, &extents, &moves, plain)
        };
        let operands =
            [(0, input, true), (2, input, true), (1, formula.addend().unwrap_or(out), true), (1, formula.out(), false)];
        let mut layouts = operands.map(layout);
        let in_place = in_place && formula.addend().is_some();
        if in_place {
            layouts[2] = layouts[3].clone();
        }
        let modes: Vec<_> =
            (0..extents.len()).map(|i| Mode::new(extents[i], [0, 1, 2, 3].map(|o| layouts[o].1[i]))).collect();
        let (summed, kept): (Vec<_>, Vec<_>) = modes.iter().partition(|mode| mode.out == 0);
        let mut arrays = layouts.map(|(array, _)| array);
        for (operand, array) in arrays.iter_mut().enumerate().take(3) {
            let own: Vec<_> = modes.iter().copied().filter(|mode| mode.strides()[operand] != 0).collect();
            visit(&own, [0; 4], &mut |at| {
                array.set(
                    at[operand],
                    if whole { random.below(7) as f64 - 3.0 } else { random.below(2001) as f64 / 999.0 - 1.0 },
                );
            });
        }
        if in_place {
            arrays[3] = arrays[2].clone();
        }
        let (problem, _) = normalise(formula, Alpha::Other, &kept, &summed).unwrap().unwrap();
        Self { problem, formula, kept, summed, arrays, in_place, scalars }
    }

    /// The output's memory after a run, and the plan's text.
    pub fn run(&self, queue: &Queue, prefer: Option<&'static str>) -> (Array, String) {
        let mut arrays = self.arrays.clone();
        let [a, b, addend, out] = arrays.each_mut().map(|array| array.pointer(0));
        let number = |x: i64| if self.formula.input().is_float() { Number::Float(x as f64) } else { Number::Int(x) };
        let [alpha, beta] = self.scalars.map(number);
        let operands = Operands { a, b, addend: if self.in_place { out } else { addend }, out, alpha, beta };
        let (problem, binding) = normalise(self.formula, Alpha::Other, &self.kept, &self.summed).unwrap().unwrap();
        let plan = queue.plan(&problem, prefer).unwrap();
        // SAFETY: each array spans its strides, and only the addend may be the output.
        unsafe { queue.run(&problem, &plan, &binding.apply(operands)).unwrap() };
        let [.., mut out] = arrays;
        visit(&self.kept, [0; 4], &mut |at| {
            if out.get(at[3]) == 0.0 {
                out.set(at[3], 0.0);
            }
        });
        (out, plan.to_string())
    }

    /// The output's memory as it should be, if the values are whole.
    pub fn expected(&self) -> Array {
        let [mut a, mut b, mut addend, mut out] = self.arrays.clone();
        let [alpha, beta] = self.scalars.map(|x| x as f64);
        visit(&self.kept, [0; 4], &mut |at| {
            let mut value = 0.0;
            visit(&self.summed, at, &mut |at| {
                let (x, y) = (a.get(at[0]), b.get(at[1]));
                value += match self.formula.value {
                    Value::Product => x * y,
                    Value::Abs => x.abs(),
                    Value::AbsBackward => y * f64::from(i8::from(x > 0.0) - i8::from(x < 0.0)),
                    Value::Identity | Value::Convert => x,
                    Value::Zero => 0.0,
                };
            });
            let mut result =
                alpha * value + if self.formula.addend().is_some() { beta * addend.get(at[2]) } else { 0.0 };
            if !self.formula.input().is_float() {
                result = f64::from(result as i64 as i32);
            }
            out.set(at[3], if self.formula.activation == Activation::Relu { result.max(0.0) } else { result });
        });
        out
    }
}
