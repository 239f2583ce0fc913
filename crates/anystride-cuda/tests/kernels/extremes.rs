//! Seeded problems at the limits of what a caller may pass: high ranks, vast broadcast extents, and strides that are
//! huge, zero, negative or overlapping.

use anystride_core::{
    Activation, Alpha, DType, Formula, MOST_TERMS, Mode, Operand, Precision, Storage, Value, normalise,
};
use anystride_cuda::gpu::Gpu;
use anystride_cuda::plan::{Placement, Task, plan};

use crate::{GPUS, assert_within_limits, hardware, lowered};

/// The most elements that an operand spans: about what a GPU's memory holds.
const MOST_SPAN: usize = 1 << 36;

#[test]
fn extreme_problems_get_plans_within_each_gpus_limits() {
    for seed in 0..400 {
        let mut random = Random::new(seed);
        let task = random.task();
        let any = random.pick(&GPUS);
        let gpu = random.pick(&[hardware::H100, any, Gpu { processors: 16, vendor: false, ..any }]);
        let room = random.pick(&[usize::MAX, usize::MAX, 0, 1 << 20, 1 << 28]);
        let mut programs = lowered(&task, &gpu, room);

        let may_need_scratch = task.problem.formula.input().is_float() && task.problem.sizes()[3] > MOST_TERMS;
        assert!(!programs.is_empty() || (may_need_scratch && room < usize::MAX), "seed {seed}: no plan takes {task:?}");
        // The choice for its class serves it too.
        let chosen = plan(&task, &gpu, room, None);
        assert_eq!(chosen.is_ok(), !programs.is_empty(), "seed {seed}: {task:?}");
        programs.extend(chosen);
        for program in &programs {
            assert!(program.cost.is_finite() && program.cost > 0.0, "seed {seed}: {program} costs {}", program.cost);
            assert_within_limits(program, &gpu);
        }
    }
}

/// A xorshift generator.
struct Random(u64);

impl Random {
    fn new(seed: u64) -> Self {
        Self((seed + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }

    fn below(&mut self, end: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 11) as usize % end
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// A task with an output that does not overlap itself.
    fn task(&mut self) -> Task {
        loop {
            if let Some(task) = self.try_task() {
                return task;
            }
        }
    }

    fn try_task(&mut self) -> Option<Task> {
        let formula = self.formula();
        let rank = self.pick(&[0, 1, 2, 2, 3, 3, 3, 3, 4, 4, 4, 5, 6, 8, 20, 40, 62]);
        let extents: Vec<_> = (0..rank).map(|_| self.extent(rank)).collect();
        // Whether each mode moves a, b, the addend and the output.
        let products = ["1001", "0101", "1101", "1100", "1011", "0111", "1111", "1100", "1000", "0100", "0000", "0011"];
        let maps = ["1111", "1111", "1101", "1001", "0111", "0001"];
        let kinds = if formula.value == Value::Product { &products[..self.pick(&[8, 12])] } else { &maps };
        let moves: Vec<_> = (0..rank).map(|_| self.pick(kinds).as_bytes()).collect();
        let mut strides = Vec::new();
        for operand in Operand::ALL {
            let moving = (0..rank).filter(|&mode| moves[mode][operand as usize] == b'1').collect();
            strides.push(self.strides(&extents, moving, operand != Operand::Out)?);
        }
        let modes = (0..rank).map(|mode| Mode::new(extents[mode], [0, 1, 2, 3].map(|operand| strides[operand][mode])));
        let (kept, summed): (Vec<_>, Vec<_>) = modes.partition(|mode| mode.out != 0);
        // The views that the caller made, broadcast modes included, each count fewer than 2⁶³ elements.
        for unrelated in [b"01", b"10"] {
            let mut own = (0..rank).filter(|&mode| &moves[mode][..2] != unrelated || moves[mode][3] == b'0');
            own.try_fold(1isize, |count, mode| count.checked_mul(extents[mode] as isize))?;
        }
        let (problem, _) = normalise(formula, Alpha::Other, &kept, &summed).ok()??;
        let alignments = Operand::ALL.map(|operand| formula.dtype(operand).map_or(0, |dtype| dtype.facts().alignment));
        let placement = Placement::at(&problem, alignments.map(|bytes| self.pick(&[0, 0, 0, 1, 2, 7]) * bytes));
        Some(Task::new(problem, placement))
    }

    fn formula(&mut self) -> Formula {
        let (input, any, mixed) = (self.pick(&hardware::COMPUTED), self.pick(&DType::ALL), self.pick(&hardware::MIXED));
        let maps = [Value::Identity, Value::Abs, Value::AbsBackward, Value::Convert, Value::Zero];
        let value = if self.below(4) == 0 { self.pick(&maps) } else { Value::Product };
        let out = self.pick(&[input, input.accumulator()]);
        let plain = Formula::plain(value, input, out);
        let formula = match value {
            Value::Convert => return Formula::plain(value, self.pick(&DType::ALL).real(), any),
            Value::Zero => return Formula::plain(value, any, any),
            Value::Abs => plain.with(Operand::Out, out.real()),
            Value::AbsBackward => plain.with(Operand::B, input.real()),
            Value::Product if self.below(6) == 0 => {
                Formula::plain(value, mixed[0], mixed[2]).with(Operand::B, mixed[1])
            }
            Value::Product | Value::Identity => plain,
        };
        let relu = if formula.accumulator().is_complex() { Activation::None } else { Activation::Relu };
        let mut formula = Formula {
            activation: self.pick(&[Activation::None, Activation::None, relu]),
            precision: self.pick(&[Precision::Full, Precision::Full, Precision::Tf32]),
            ..formula
                .with(Operand::Addend, self.pick(&[None, None, Some(formula.out()), Some(formula.out().accumulator())]))
        };
        for input in formula.types[..3].iter_mut().flatten() {
            input.conjugated = input.dtype.is_complex() && self.below(3) == 0;
        }
        formula
    }

    fn extent(&mut self, rank: usize) -> usize {
        let most_bits = self.pick(&[3, 7, 7, 13, 23, 33, 62]).min(120 / rank).max(1);
        let power = 1 << (1 + self.below(most_bits));
        let between = power + self.below(power);
        if rank > 20 { 2 } else { self.pick(&[power, power, power - 1, power + 1, between]) }
    }

    /// Strides that nest the moving modes in any order, with gaps and reversals. Those of an input may overlap.
    fn strides(&mut self, extents: &[usize], mut moving: Vec<usize>, is_input: bool) -> Option<Vec<isize>> {
        let (mut strides, mut span) = (vec![0; extents.len()], 1usize);
        let (plain, shuffled) = (self.below(2) == 0, self.below(2) == 0);
        while !moving.is_empty() {
            let mode = moving.remove(if shuffled { self.below(moving.len()) } else { 0 });
            let overlapping = if is_input { self.pick(&[1, 1, 2, 16]) } else { span };
            let odd = [span, span, span + 1, span.next_multiple_of(16), 2 * span, span + (1 << 30), overlapping];
            let stride = if plain { span } else { self.pick(&odd) };
            span = stride.checked_mul(extents[mode] - 1)?.checked_add(span).filter(|&span| span <= MOST_SPAN)?;
            strides[mode] = if !plain && self.below(5) == 0 { -(stride as isize) } else { stride as isize };
        }
        Some(strides)
    }
}
