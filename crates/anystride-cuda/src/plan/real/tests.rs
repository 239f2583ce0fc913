//! Runs each form's tasks by plain loops on the host.

use std::collections::HashMap;

use anystride_core::{Complex, DType, Formula, Mode, Operand, Storage, Value};

use super::{Form, RealTasks};
use crate::plan::map::{Pass, Turning};
use crate::plan::tests::{hardware, task};
use crate::plan::{Composer, Task, plan};
use crate::program::{Address, Base, Scalar};
use Operand::{A, Addend, B, Out};

type Z = Complex<f64>;

/// The reals that were written, by allocation and offset. The inputs hold small whole numbers, and the rest NaN.
#[derive(Default)]
struct Memory(HashMap<(Base, isize), f64>);

impl Memory {
    fn places(task: &Task, operand: Operand, index: isize) -> impl Iterator<Item = (Base, isize)> {
        let (address, width) = (task.address(operand), task.width(operand) as isize);
        let part = task.problem.dtype(operand).map_or(1, |dtype| dtype.real().bytes());
        (0..width).step_by(part).map(move |byte| (address.base, address.offset + index * width + byte))
    }

    fn read(&self, task: &Task, operand: Operand, at: &Mode) -> Z {
        let mut parts = Self::places(task, operand, at.stride(operand)).map(|place| match place {
            (Base::Scratch | Base::Extra(_) | Base::Operand(Out), _) => self.0.get(&place).copied().unwrap_or(f64::NAN),
            (Base::Operand(input), offset) => ((offset * offset + 7 * input as isize) % 23 - 11) as f64,
        });
        let stored = Z::new(parts.next().unwrap_or(0.0), parts.next().unwrap_or(0.0));
        if task.problem.formula.is_conjugated(operand) { stored.conj() } else { stored }
    }

    fn run(&mut self, task: &Task, turning: Option<Turning>) {
        let scalar = |scalar| match scalar {
            Scalar::Alpha { is_real } => Z::new(2.0, if is_real { 0.0 } else { 3.0 }),
            Scalar::Beta { is_real } => Z::new(-5.0, if is_real { 0.0 } else { 1.0 }),
            Scalar::Whole(whole) => f64::from(whole).into(),
        };
        let turn = |negative| if negative { -Z::I } else { Z::I };
        let value = task.problem.formula.value;
        for at in offsets(Mode::UNIT, &task.problem.output_modes()) {
            let term = |at: &Mode| match (self.read(task, A, at), self.read(task, B, at), turning) {
                (a, b, Some(Turning::Join { negative })) => a + turn(negative) * b,
                (a, b, _) if value == Value::Product => a * b,
                (a, ..) => a,
            };
            let sum: Z = offsets(at, &task.problem.k).iter().map(term).sum();
            let formula = scalar(task.alpha) * sum + scalar(task.beta) * self.read(task, Addend, &at);
            let result = if value == Value::Convert { sum } else { formula };
            let mut write = |index, z: Z| self.0.extend(Self::places(task, Out, index).zip([z.re, z.im]));
            write(at.out, result);
            if let Some(Turning::Twin { negative, distance }) = turning {
                write(at.out + distance as isize, turn(negative) * result);
            }
        }
    }
}

/// Every offset that these modes reach from a start, as the strides of a mode.
fn offsets(start: Mode, modes: &[Mode]) -> Vec<Mode> {
    modes.iter().fold(vec![start], |starts, mode| {
        let step = |at: Mode, steps| Mode::new(1, Operand::ALL.map(|x| at.stride(x) + steps * mode.stride(x)));
        starts.into_iter().flat_map(|at| (0..mode.extent as isize).map(move |steps| step(at, steps))).collect()
    })
}

/// Two 3×5 by 5×4 products. The bits transpose a, b and the output, conjugate a, b and the addend, and make alpha and
/// beta complex.
fn varied([a, b, out]: [DType; 3], addend: Option<DType>, bits: usize) -> Task {
    let bit = |position: usize| bits >> position & 1 == 1;
    let turned = |position, strides: [[isize; 2]; 2]| strides[usize::from(bit(position))];
    let ([a_m, a_k], [b_k, b_n]) = (turned(0, [[5, 1], [1, 3]]), turned(1, [[-4, 1], [1, 6]]));
    let [out_m, out_n] = turned(2, [[4, 1], [1, 3]]);
    let mut formula = Formula::plain(Value::Product, a, out).with(B, b).with(Addend, addend);
    for (position, operand) in formula.types[..3].iter_mut().enumerate() {
        operand.iter_mut().for_each(|operand| operand.conjugated = operand.dtype.is_complex() && bit(3 + position));
    }
    let modes = [
        Mode::new(2, [15, 30, 0, 13]),
        Mode::new(3, [a_m, 0, 1, out_m]),
        Mode::new(4, [0, b_n, 3, out_n]),
        Mode::new(5, [a_k, b_k]),
    ];
    let (alpha, beta) = (Scalar::Alpha { is_real: !bit(6) }, Scalar::Beta { is_real: !bit(7) });
    Task { alpha, beta, ..task(formula, &modes, 0) }
        .at(Addend, Address { base: Base::Operand(Addend), ..Address::SCRATCH })
}

#[test]
fn every_form_computes_the_product_with_any_layouts_conjugates_and_scalars() {
    let (z, x, half) = (DType::Complex64, DType::F32, DType::BF16);
    let complex = [Form::Blocks(A), Form::Blocks(B), Form::Parts].map(|form| (form, [z; 3]));
    let mixed = [(Form::Parts, [x, z, z]), (Form::Parts, [z, x, z]), (Form::Widened, [half, x, x])];
    for (form, dtypes) in complex.into_iter().chain(mixed) {
        for bits in 0..if form == Form::Widened { 8 } else { 256 } {
            let task = varied(dtypes, [None, Some(dtypes[2]), Some(x)][bits % 3], bits);
            let (mut right, mut ours) = (Memory::default(), Memory::default());
            right.run(&task, None);

            let mut composer = Composer::new(&hardware::H100);
            let RealTasks { before, product, after } = RealTasks::new(&task, form, &mut composer).unwrap();
            assert!(product.is_uniform());
            let product = Pass { task: product, turning: None };
            before.into_iter().chain([product]).chain(after).for_each(|pass| ours.run(&pass.task, pass.turning));
            ours.0.retain(|&(base, at), _| base != Base::Scratch || !(0..composer.scratch as isize).contains(&at));
            assert!(ours.0 == right.0, "{form:?} of {task:?}");
        }
    }
}

#[test]
fn a_plan_for_real_products_can_be_preferred_for_a_complex_one() {
    let task = crate::plan::tests::product(DType::Complex64, [300; 3], [300, 1], [300, 1]);
    for name in ["streamed", "tiled-portable"] {
        let program = plan(&task, &hardware::H100, usize::MAX, Some(name)).unwrap();
        assert!(program.name == name && program.summary.contains(&format!("; {name}: ")), "{program}");
    }
}
