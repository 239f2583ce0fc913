//! Draws whole cases.

use crate::equation::Equation;
use crate::{Activation, Case, Family, Input, Layout, Number, Operation, Order, Precision, Rng, Spacing, Type, Values};

/// The state of one draw.
struct Draw {
    rng: Rng,
    order: Order,
    spacing: Spacing,
    /// Whether the addend and the output may have any dtype that the rules allow.
    is_free: bool,
}

impl Case {
    /// The case of a family that a seed gives. `spacing` holds for all operands, except that some operands of a wild
    /// or a misaligned case are tame: a fast path must look at each of them.
    pub fn draw(family: Family, dtype: Type, spacing: Spacing, seed: u64) -> Self {
        Self::draw_mixed(family, &[dtype], spacing, seed)
    }

    /// The same with inputs that take these types in turn, from any of them on. With no type, each operand has any that
    /// the rules allow.
    pub fn draw_mixed(family: Family, dtypes: &[Type], spacing: Spacing, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let round = spacing == Spacing::Dense || rng.u8(..4) == 0;
        let groups = family.groups(&mut rng, round);
        let equation = match family {
            _ if family.is_map() => Equation::map(&mut rng, groups.batch, family == Family::Convert),
            Family::Equation => Equation::any_einsum(&mut rng),
            Family::AxisSum => Equation::sum(&mut rng, &groups),
            _ => Equation::product(&mut rng, &groups),
        };
        let mut draw = Draw { rng, order: family.order(), spacing, is_free: dtypes.is_empty() };
        let inputs = draw.input_types(&equation, dtypes);
        let (is_abs, first) = (equation.operation == Operation::Abs, inputs[0]);
        let dtype = if is_abs { first.real() } else { Type::holding(&inputs) };
        let rng = &mut draw.rng;
        let out_dtype = match family {
            Family::Convert => any(rng, Type::ALL.into(), |to| to.is_complex() || !first.is_complex()),
            _ if draw.is_free && rng.bool() => any(rng, Type::arithmetic(), |to| to.kind() >= dtype.kind()),
            _ if rng.u8(..3) == 0 => dtype.accumulator(),
            _ => dtype,
        };

        let mut case = Self { seed, ..draw.operands(equation, &inputs, out_dtype) };
        let converts =
            case.operation == Operation::Copy && out_dtype != dtype && (family == Family::Convert || !draw.is_free);
        let plain = converts || draw.rng.u8(..3) == 0;
        if !plain {
            draw.formula(&mut case);
        }
        if case.addend.is_none() && case.operation.takes_addend() {
            case.addend = Some(case.in_place());
            case.beta = (case.operation != Operation::Add).then_some(Number::Int(0));
        }
        let rng = &mut draw.rng;
        if family.is_map()
            && inputs.iter().all(|&input| input == out_dtype)
            && rng.u8(..6) == 0
            && case.operation != Operation::Add
        {
            let input = rng.usize(..case.inputs.len());
            case.inputs[input] = case.in_place();
        }
        if !family.is_map() && rng.u8(..4) == 0 {
            case.precision = rng.choice([Precision::Full, Precision::Ieee, Precision::Tf32]);
        }
        case.values = match case.operation {
            Operation::Copy | Operation::Abs if plain => Values::Extreme,
            _ if dtype.is_float() == (rng.u8(..3) > 0) => Values::Whole,
            _ => Values::Random,
        };
        case
    }
}

/// One of the types that `suits` allows.
fn any(rng: &mut Rng, mut types: Vec<Type>, suits: impl Fn(Type) -> bool) -> Type {
    types.retain(|&dtype| suits(dtype));
    types[rng.usize(..types.len())]
}

impl Draw {
    fn input_types(&mut self, equation: &Equation, dtypes: &[Type]) -> Vec<Type> {
        let first = if dtypes.len() > 1 { self.rng.usize(..dtypes.len()) } else { 0 };
        let input = |position: usize| {
            let dtype = match dtypes.len() {
                0 => any(&mut self.rng, Type::arithmetic(), |_| true),
                count => dtypes[(first + position) % count],
            };
            if equation.operation == Operation::AbsBackward && position == 1 { dtype.real() } else { dtype }
        };
        (0..equation.inputs.len()).map(input).collect()
    }

    fn conjugated(&mut self, dtype: Type) -> bool {
        dtype.is_complex() && self.rng.bool()
    }

    fn layout(&mut self, shape: &[usize], dtype: Type, written: bool) -> Layout {
        let spacing = match self.spacing {
            Spacing::Wild | Spacing::Misaligned if self.rng.u8(..4) == 0 => Spacing::Dense,
            spacing => spacing,
        };
        Layout::draw(&mut self.rng, shape, dtype, self.order, spacing, written)
    }

    /// The shape of `axes`, less some of its leading 1s as long as `rank` axes are left.
    fn trimmed(&mut self, axes: &[(usize, usize)], rank: usize) -> Vec<usize> {
        let ones = axes.iter().take_while(|axis| axis.1 == 1).count().min(axes.len().saturating_sub(rank));
        axes[self.rng.usize(..=ones)..].iter().map(|axis| axis.1).collect()
    }

    fn operands(&mut self, equation: Equation, dtypes: &[Type], out_dtype: Type) -> Case {
        let Equation { operation, extents, inputs, out } = equation;
        let sized = |axes: &[(usize, bool)]| -> Vec<(usize, usize)> {
            axes.iter().map(|&(label, single)| (label, if single { 1 } else { extents[label] })).collect()
        };
        let mut operands = Vec::new();
        for (position, axes) in inputs.iter().map(|axes| sized(axes)).enumerate() {
            // The first operand keeps the result's rank.
            let rank = match operation {
                Operation::AddProduct if position == 1 => 0,
                Operation::Matmul if position == 1 => 2,
                _ => axes.len(),
            };
            let mut shape = self.trimmed(&axes, rank);
            if operation == Operation::Dot && position == 1 {
                match self.rng.u8(..4) {
                    0 => shape.reverse(),
                    1 => shape = vec![shape.iter().product()],
                    _ => {}
                }
            }
            operands.push(self.input(dtypes[position], axes, &shape));
        }
        let shape: Vec<_> = sized(&out).iter().map(|axis| axis.1).collect();
        let layout = self.layout(&shape, out_dtype, true);
        let kept = out.iter().filter(|axis| !axis.1).map(|axis| axis.0).collect();
        Case {
            out_dtype,
            out_conjugated: self.conjugated(out_dtype),
            ..Case::plain(operation, extents, operands, kept, layout)
        }
    }

    /// Gives a case its alpha, addend, beta and activation.
    fn formula(&mut self, case: &mut Case) {
        let dtype = case.out_dtype;
        case.alpha = self.scalar(dtype, 30);
        case.addend = match self.rng.u8(..5) {
            0 => None,
            1 | 2 => Some(case.in_place()),
            _ => Some(self.addend(case)),
        };
        if case.addend.is_some() {
            case.beta = self.scalar(dtype, 10);
        }
        let activations = if dtype.is_float() { 4 } else { 1 };
        let activation =
            [Activation::Relu, Activation::Gelu, Activation::GeluTanh, Activation::Silu][self.rng.usize(..activations)];
        case.activation = (self.rng.u8(..5) < 2 && !dtype.is_complex()).then_some(activation);
    }

    fn addend(&mut self, case: &Case) -> Input {
        let (value, kind) = (case.dtype(), case.out_dtype.kind());
        let dtype = match self.rng.u8(..3) {
            _ if self.is_free => any(&mut self.rng, Type::arithmetic(), |addend| addend.kind() <= kind),
            0 if value.is_complex() => value.real(),
            0 if kind > 0 => value.accumulator(),
            _ => value,
        };
        let mut axes = case.in_place().axes;
        let shape = if case.operation == Operation::AddProduct {
            case.out.shape.clone()
        } else {
            // All of the output, a bias along its last axis, or broadcast along any axes.
            let (form, last) = (self.rng.u8(..3), axes.len().saturating_sub(1));
            for (position, axis) in axes.iter_mut().enumerate() {
                if form == 1 && position < last || form == 2 && self.rng.bool() {
                    axis.1 = 1;
                }
            }
            self.trimmed(&axes, 0)
        };
        self.input(dtype, axes, &shape)
    }

    fn input(&mut self, dtype: Type, axes: Vec<(usize, usize)>, shape: &[usize]) -> Input {
        Input { dtype, conjugated: self.conjugated(dtype), axes, layout: Some(self.layout(shape, dtype, false)) }
    }

    /// An alpha or a beta for an output of this type, which is zero one time in `zero`.
    fn scalar(&mut self, dtype: Type, zero: u8) -> Option<Number> {
        let rng = &mut self.rng;
        Some(match rng.u8(..6) {
            _ if rng.u8(..zero) == 0 => Number::Int(0),
            0 | 1 => return None,
            _ if dtype == Type::Bool => Number::Int(1),
            _ if dtype.is_complex() && rng.bool() => {
                [[0.0, 1.0], [1.0, -2.0], [-0.5, 0.25], [0.3, 1.1]][rng.usize(..4)].into()
            }
            2 | 3 => Number::Int([-3, -1, 1, 2][rng.usize(..4)]),
            _ if dtype.is_float() => Number::Float([0.5, -0.25, 1.5, 0.1, -0.013][rng.usize(..5)]),
            _ if self.is_free => rng.i32(..).into(),
            _ => Number::Int(dtype.accumulator().wrap(rng.i64(..).into())),
        })
    }
}
