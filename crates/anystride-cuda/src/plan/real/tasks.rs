//! A complex or mixed product as one of a single real dtype, between two maps.
//!
//! A complex operand is a real one with one more mode, of extent 2 and stride 1. The forms differ in the roles that
//! those modes take. None adds a real part to an imaginary one before it multiplies, so each keeps its own accuracy.

use anystride_core::{Formula, Mode, Modes, Operand, OperandType, Problem, Storage, Value};

use crate::plan::map::{Pass, Turning};
use crate::plan::packing::{copying, in_packing_order, is_packable, lay_out, normal, pack};
use crate::plan::task::finest;
use crate::plan::tiled::contiguity::lies_along_k;
use crate::plan::{Composer, Task};
use crate::program::{Address, Scalar};
use Operand::{A, Addend, B, Out};

/// A way to make a product real.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Each element of this input is copied as the 2×2 matrix that multiplies as it does. The other input's parts are
    /// then summed over, and the output's are a mode of this one's role.
    Blocks(Operand),
    /// A complex input's parts are a mode of its own role. If both are complex, that gives four sums for each element
    /// of the output, which the last map joins.
    Parts,
    /// An input of a half type is copied as the other's f32.
    Widened,
}

/// The steps of a task in some form.
pub struct RealTasks {
    pub before: Option<Pass>,
    /// Its inputs have one real dtype.
    pub product: Task,
    /// Applies the formula, unless the product does.
    pub after: Option<Pass>,
}

impl RealTasks {
    /// Reserves the scratch for the steps, if the form applies to the task.
    pub fn new(task: &Task, form: Form, from: &mut Composer) -> Option<Self> {
        if task.is_uniform() || !is_packable(&task.problem) {
            return None;
        }
        let [a, b] = [task.problem.dtype(A)?, task.problem.dtype(B)?];
        match (form, a.is_complex(), b.is_complex()) {
            (Form::Blocks(input), true, true) => Self::blocks(task, input, from),
            (Form::Parts, true, true) => Self::joined(task, from),
            (Form::Parts, true, false) => Self::by_parts(task, A, from),
            (Form::Parts, false, true) => Self::by_parts(task, B, from),
            (Form::Widened, false, false) if a != b => {
                Self::widened(task, if a.bytes() < b.bytes() { A } else { B }, from)
            }
            _ => None,
        }
    }

    /// The copy has two lines for each of the input's own, of which the second is the first times ±i.
    fn blocks(task: &Task, input: Operand, from: &mut Composer) -> Option<Self> {
        let (formula, kept) = (task.problem.formula, other(input));
        let original = in_packing_order(&task.problem, &[input]);
        let (mut copied, along_k) = (original.clone(), lies_along_k(&original, input));
        let Problem { batch, m, n, k, .. } = &mut copied;
        let own = if input == A { m } else { n };
        let lines = if along_k { [k, own] } else { [own, k] };
        let (pitch, bytes) = lay_out(lines, batch, input, formula.accumulator(), 2);
        let place = from.reserve(bytes)?;

        // The real part of (x + iy)(u + iv) is (x, y)·(u, −v), and the imaginary part is (x, y)·(v, u).
        let conjugated = formula.is_conjugated(input) ^ (along_k && !formula.is_conjugated(kept));
        let copy = conjugating(Formula::plain(Value::Convert, formula.input(), formula.input()), A, conjugated);
        let copy = Task { problem: normal(copy, &copying(input, &original, &copied))?, ..*task };
        let turning = Some(Turning::Twin { negative: formula.is_conjugated(kept), distance: pitch });
        let before = Some(Pass { task: copy.at(A, task.address(input)).at(Out, place), turning });

        let [summed, written] = if along_k { [1, 2 * pitch as isize] } else { [2 * pitch as isize, 1] };
        let parts = [part(&[kept]).with(input, summed), part(&[Addend, Out]).with(input, written)];
        let task = Task { problem: copied, ..*task }.at(input, place);
        Some(Self { before, ..Self::ending(task, &parts, false, from)? })
    }

    /// A real input times a complex one.
    fn by_parts(task: &Task, input: Operand, from: &mut Composer) -> Option<Self> {
        Self::ending(task.clone(), &[part(&[input, Addend, Out])], task.problem.formula.is_conjugated(input), from)
    }

    /// The sums are complex numbers too: one input times the other's real part, and a line on, times its imaginary part.
    fn joined(task: &Task, from: &mut Composer) -> Option<Self> {
        let (formula, mut sums) = (task.problem.formula, task.problem.clone());
        let Problem { batch, m, n, .. } = &mut sums;
        let (whole, lines) = if finest(&*m, Out) < finest(&*n, Out) { (A, [m, n]) } else { (B, [n, m]) };
        let (pitch, bytes) = lay_out(lines, batch, Out, formula.accumulator(), 2);
        let place = from.reserve(bytes)?;
        let parts = [part(&[whole, Out]), part(&[other(whole)]).with(Out, 2 * pitch as isize)];
        let product = as_real(&bare(task, &sums, place), &parts)?;

        let conjugated = formula.is_conjugated(whole);
        let join = conjugating(conjugating(formula, A, conjugated), B, conjugated);
        let modes: Modes = copying(Out, &sums, &task.problem).iter().map(|mode| mode.with(B, mode.a)).collect();
        let second = place.plus((pitch * formula.accumulator().bytes()) as isize);
        let task = Task { problem: normal(join, &modes)?, ..*task }.at(A, place).at(B, second);
        let turning = Some(Turning::Join { negative: formula.is_conjugated(other(whole)) });
        Some(Self { before: None, product, after: Some(Pass { task, turning }) })
    }

    fn widened(task: &Task, input: Operand, from: &mut Composer) -> Option<Self> {
        let (narrow, wide) = (task.problem.dtype(input)?, task.problem.dtype(other(input))?);
        let original = in_packing_order(&task.problem, &[input]);
        let mut copied = original.clone();
        let place = from.reserve(pack(&mut copied, input, wide))?;
        let copy = normal(Formula::plain(Value::Convert, narrow, wide), &copying(input, &original, &copied))?;
        let copy = Task { problem: copy, ..*task }.at(A, task.address(input)).at(Out, place);
        let problem = normal(original.formula.with(input, wide), &copied.modes().copied().collect::<Modes>())?;
        let product = Task { problem, ..*task }.at(input, place);
        Some(Self { before: Some(Pass { task: copy, turning: None }), product, after: None })
    }

    /// A product whose sums are the parts of the value, or of its conjugate. They go straight to the output if the
    /// formula treats both parts alike.
    fn ending(task: Task, parts: &[Mode], conjugated: bool, from: &mut Composer) -> Option<Self> {
        let formula = task.problem.formula;
        let adds_by_parts = formula.addend().is_none_or(|addend| addend.is_complex() && !formula.is_conjugated(Addend));
        if adds_by_parts && task.alpha.is_real() && task.beta.is_real() && !conjugated {
            return Some(Self { before: None, product: as_real(&task, parts)?, after: None });
        }
        let mut sums = task.problem.clone();
        let place = from.reserve(pack(&mut sums, Out, formula.accumulator()))?;
        let finish = Formula { value: Value::Identity, ..formula.with(A, formula.accumulator()).with(B, None) };
        let finish = normal(conjugating(finish, A, conjugated), &copying(Out, &sums, &task.problem))?;
        let after = Some(Pass { task: Task { problem: finish, ..task }.at(A, place), turning: None });
        Some(Self { before: None, product: as_real(&bare(&task, &sums, place), parts)?, after })
    }
}

fn other(input: Operand) -> Operand {
    if input == A { B } else { A }
}

/// The mode from the real parts of these operands to their imaginary parts.
fn part(operands: &[Operand]) -> Mode {
    Mode::new(2, Operand::ALL.map(|operand| operands.contains(&operand).into()))
}

fn conjugating(mut formula: Formula, operand: Operand, conjugated: bool) -> Formula {
    let slot = &mut formula.types[operand as usize];
    *slot = slot.map(|operand| OperandType { conjugated, ..operand });
    formula
}

/// The task that only writes its sums, to scratch that is laid out as the output of `sums`.
fn bare(task: &Task, sums: &Problem, place: Address) -> Task {
    let problem = Problem { formula: sums.formula.bare(sums.formula.accumulator()), ..sums.clone() };
    Task { problem, alpha: Scalar::ONE, ..*task }.at(Out, place)
}

/// A task with each complex operand read as real, through these further modes.
fn as_real(task: &Task, parts: &[Mode]) -> Option<Task> {
    let dtypes = Operand::ALL.map(|operand| task.problem.dtype(operand));
    let real = |formula: Formula, operand| formula.with(operand, dtypes[operand as usize].map(Storage::real));
    let factors = dtypes.map(|dtype| if dtype.is_some_and(|dtype| dtype.is_complex()) { 2 } else { 1 });
    let in_parts = |mode: &Mode| Mode::new(mode.extent, Operand::ALL.map(|x| mode.stride(x) * factors[x as usize]));
    let modes: Modes = task.problem.modes().map(in_parts).chain(parts.iter().copied()).collect();
    Some(Task { problem: normal(Operand::ALL.into_iter().fold(task.problem.formula, real), &modes)?, ..*task })
}
