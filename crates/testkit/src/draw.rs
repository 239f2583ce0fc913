//! Draws whole cases.

use crate::equation::Equation;
use crate::{Activation, Case, Family, Input, Layout, Number, Operation, Order, Precision, Rng, Spacing, Type, Values};

/// The state of one draw.
struct Draw {
    rng: Rng,
    order: Order,
    spacing: Spacing,
}

impl Case {
    /// The case of a family that a seed gives. `spacing` holds for all operands, except that some operands of a wild
    /// or a misaligned case are tame: a fast path must look at each of them.
    pub fn draw(family: Family, dtype: Type, spacing: Spacing, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let round = spacing == Spacing::Dense || rng.u8(..4) == 0;
        let groups = family.groups(&mut rng, round);
        let equation = match family {
            _ if family.is_map() => Equation::map(&mut rng, groups.batch, family == Family::Convert),
            Family::Equation => Equation::any_einsum(&mut rng),
            Family::AxisSum => Equation::sum(&mut rng, &groups),
            _ => Equation::product(&mut rng, &groups),
        };
        let out_dtype = match family {
            Family::Convert => Type::ALL[rng.usize(..9)],
            _ if rng.u8(..3) == 0 => dtype.accumulator(),
            _ => dtype,
        };

        let mut draw = Draw { rng, order: family.order(), spacing };
        let mut case = Self { seed, ..draw.operands(equation, dtype, out_dtype) };
        let converts = case.operation == Operation::Copy && out_dtype != dtype;
        let plain = converts || draw.rng.u8(..3) == 0;
        if !plain {
            draw.formula(&mut case);
        }
        if case.addend.is_none() && case.operation.takes_addend() {
            case.addend = Some(case.in_place());
            case.beta = (case.operation != Operation::Add).then_some(Number::Int(0));
        }
        let rng = &mut draw.rng;
        if family.is_map() && out_dtype == dtype && rng.u8(..6) == 0 && case.operation != Operation::Add {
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

impl Draw {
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

    fn operands(&mut self, equation: Equation, dtype: Type, out_dtype: Type) -> Case {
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
            operands.push(Input { dtype, axes, layout: Some(self.layout(&shape, dtype, false)) });
        }
        let shape: Vec<_> = sized(&out).iter().map(|axis| axis.1).collect();
        let layout = self.layout(&shape, out_dtype, true);
        let kept = out.iter().filter(|axis| !axis.1).map(|axis| axis.0).collect();
        Case { out_dtype, ..Case::plain(operation, extents, operands, kept, layout) }
    }

    /// Gives a case its alpha, addend, beta and activation.
    fn formula(&mut self, case: &mut Case) {
        let dtype = case.dtype();
        case.alpha = self.scalar(dtype, 30);
        case.addend = match self.rng.u8(..5) {
            0 => None,
            1 | 2 => Some(case.in_place()),
            _ => Some(self.addend(case)),
        };
        if case.addend.is_some() {
            case.beta = self.scalar(dtype, 10);
        }
        let activations = if dtype.is_float() { 3 } else { 1 };
        let activation = [Activation::Relu, Activation::Gelu, Activation::GeluTanh][self.rng.usize(..activations)];
        case.activation = (self.rng.u8(..5) < 2).then_some(activation);
    }

    fn addend(&mut self, case: &Case) -> Input {
        let dtype = if self.rng.u8(..3) == 0 { case.dtype().accumulator() } else { case.dtype() };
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
        Input { dtype, axes, layout: Some(self.layout(&shape, dtype, false)) }
    }

    /// An alpha or a beta, which is zero one time in `zero`.
    fn scalar(&mut self, dtype: Type, zero: u8) -> Option<Number> {
        let rng = &mut self.rng;
        Some(match rng.u8(..6) {
            _ if rng.u8(..zero) == 0 => Number::Int(0),
            0 | 1 => return None,
            2 | 3 => Number::Int([-3, -1, 1, 2][rng.usize(..4)]),
            _ if dtype.is_float() => Number::Float([0.5, -0.25, 1.5, 0.1, -0.013][rng.usize(..5)]),
            _ => Number::Int(dtype.accumulator().wrap(rng.i64(..))),
        })
    }
}
