//! What a planner is asked to do.

use anystride_core::{DType, Mode, Operand, PerOperand, Precision, Problem, Storage};

use super::groups::Members;
use super::square::{Needed, Rest};
use crate::arguments::{Arguments, Field, fields};
use crate::gpu::{Gpu, SECTOR};
use crate::kernel::Kernel;
use crate::program::{Address, Scalar, Symbol};

/// A problem, and where its operands lie: a whole call, or one step of a larger plan. Plans are cached by it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Task {
    /// What to compute.
    pub problem: Problem,
    /// The addend's is the output's if they are one pointer.
    pub addresses: PerOperand<Address>,
    /// What multiplies the value.
    pub alpha: Scalar,
    /// What multiplies the addend.
    pub beta: Scalar,
    /// Set for the product within a square one, of which only a part is needed.
    pub needed: Option<Needed>,
    /// Where the pointers of the problem's `extra` lead.
    pub extra: [Address; 2],
    /// Set for the product that groups or arrays of pointers become.
    pub members: Option<Members>,
}

impl Task {
    /// The same modes and formula, as an ordinary problem's.
    pub fn without_extra(&self) -> Self {
        Self { problem: Problem { extra: None, ..self.problem.clone() }, ..*self }
    }

    /// What is needed of the output, unless that is all of it.
    pub fn needed(&self) -> Option<Needed> {
        self.needed.filter(|needed| self.problem.sizes()[1..3] == [needed.side; 2])
    }

    /// Where an operand's element at index 0 lies.
    pub fn address(&self, operand: Operand) -> Address {
        self.addresses[operand as usize]
    }

    /// The same task with one operand elsewhere.
    #[must_use]
    pub fn at(mut self, operand: Operand, address: Address) -> Self {
        self.addresses[operand as usize] = address;
        self
    }

    /// The bytes of an operand's element, or 0 if the formula does not use it.
    pub fn width(&self, operand: Operand) -> usize {
        self.problem.width(operand)
    }

    /// The same product, with `a` and `b` exchanged if `swapped`, and so m and n.
    #[must_use]
    pub fn oriented(&self, swapped: bool) -> Self {
        if !swapped {
            return self.clone();
        }
        let needed = self.needed.map(|needed| Needed { triangle: needed.triangle.flipped(), ..needed });
        let task =
            Self { problem: self.problem.swapped(), needed, members: self.members.map(Members::swapped), ..*self };
        task.at(Operand::A, self.address(Operand::B)).at(Operand::B, self.address(Operand::A))
    }

    /// The bytes that must move: each operand's elements once.
    pub fn bytes(&self) -> f64 {
        let is_own = |&operand: &Operand| operand != Operand::B || !self.needed().is_some_and(|needed| needed.gram);
        let bytes = |operand| self.problem.elements(operand) as f64 * self.width(operand) as f64;
        Operand::ALL.into_iter().filter(is_own).map(bytes).sum()
    }

    /// [`bytes`](Self::bytes) for blocks that each take one matrix of the batch. Where matrices are interleaved, each
    /// pays for whole sectors.
    pub fn bytes_by_matrix(&self) -> f64 {
        let shared = |operand| {
            let step = finest(&self.problem.batch, operand).saturating_mul(self.width(operand)).clamp(1, SECTOR);
            (self.problem.elements(operand) as f64 * self.width(operand) as f64) * (SECTOR / step - 1) as f64
        };
        self.bytes() + Operand::ALL.map(shared).iter().sum::<f64>()
    }

    /// The bytes that memory moves for these operands, with the gaps that share a sector with an element.
    pub fn traffic(&self, operands: &[Operand]) -> f64 {
        let of = |&operand: &Operand| {
            let step = finest(self.problem.modes(), operand);
            let each = if step == usize::MAX { self.width(operand) } else { self.spread(operand, step) };
            self.problem.elements(operand) as f64 * each as f64
        };
        operands.iter().map(of).sum()
    }

    /// The bytes that memory moves for each element of an operand that is read in steps of this size.
    pub fn spread(&self, operand: Operand, step: usize) -> usize {
        step.max(1).saturating_mul(self.width(operand)).min(SECTOR)
    }

    /// Whether parts of k may go through scratch. The launch that adds them writes all of the output, and knows no
    /// members.
    pub fn may_store_parts(&self) -> bool {
        self.members.is_none() && self.needed().is_none_or(|needed| needed.rest != Rest::Untouched)
    }

    /// The scratch for split-K into this many parts.
    pub fn split_k_scratch(&self, parts: usize) -> usize {
        if parts > 1 { self.problem.part_bytes().saturating_mul(parts) } else { 0 }
    }

    /// The bytes of memory that the inputs and the output take, which overlaps make fewer than those that move.
    pub fn footprint(&self) -> usize {
        let size = |operand| {
            let (least, most) = self.problem.reach(operand);
            self.problem.elements(operand).min(most.abs_diff(least) + 1) * self.width(operand)
        };
        [Operand::A, Operand::B, Operand::Out].map(size).into_iter().fold(0, usize::saturating_add)
    }

    /// Whether an operand is complex, and aligned only as its parts are. No vector can then hold whole elements.
    pub fn straddles(&self, operand: Operand) -> bool {
        self.address(operand).alignment() < self.width(operand)
    }

    /// Whether any does.
    pub fn any_straddles(&self) -> bool {
        Operand::ALL.into_iter().any(|operand| self.straddles(operand))
    }

    /// The reals in one of its sums.
    pub fn reals(&self) -> usize {
        1 + usize::from(self.problem.formula.accumulator().is_complex())
    }

    /// Whether its inputs have one dtype and its sums are real, as the kernels that multiply tiles require.
    pub fn is_uniform(&self) -> bool {
        let formula = &self.problem.formula;
        formula.dtype(Operand::B).is_none_or(|b| b == formula.input()) && !formula.accumulator().is_complex()
    }

    /// The real multiply-adds that one term takes: 2 for each complex input.
    pub fn real_products(&self) -> usize {
        let is_complex = |input: &Operand| self.problem.dtype(*input).is_some_and(|dtype| dtype.is_complex());
        1 << [Operand::A, Operand::B].into_iter().filter(is_complex).count()
    }

    /// The terms that a multiprocessor's ordinary cores add in a cycle.
    pub fn plain_rate(&self, gpu: &Gpu) -> f64 {
        gpu.plain_rate(self.problem.formula.input()) / self.real_products() as f64
    }

    /// The rate of the tensor cores, where they keep all of the inputs' bits.
    pub fn exact_tensor_rate(&self, gpu: &Gpu) -> Option<f64> {
        self.tensor_rate(gpu).filter(|_| !self.allows_tf32())
    }

    /// Whether it is in f32, and may round its inputs to TF32.
    pub fn allows_tf32(&self) -> bool {
        self.is_uniform()
            && self.problem.formula.input() == DType::F32
            && self.problem.formula.precision == Precision::Tf32
    }

    /// Whether it may multiply exact pieces of its inputs: one is f32 and the sums are real, or both are complex64.
    pub fn allows_pieces(&self) -> bool {
        let formula = &self.problem.formula;
        let inputs = [Operand::A, Operand::B].map(|input| formula.dtype(input));
        let real = inputs.contains(&Some(DType::F32)) && formula.accumulator() == DType::F32;
        let complex = inputs == [Some(DType::Complex64); 2] && !self.any_straddles();
        (real || complex) && formula.precision != Precision::Ieee
    }

    /// The rate of the tensor cores, if it may use them.
    pub fn tensor_rate(&self, gpu: &Gpu) -> Option<f64> {
        let input = self.problem.formula.input();
        gpu.tensor_rate(input).filter(|_| self.is_uniform() && (input != DType::F32 || self.allows_tf32()))
    }

    /// The multiply-adds of a contraction.
    pub fn multiply_adds(&self) -> f64 {
        self.problem.sizes().iter().map(|&size| size as f64).product()
    }

    /// i32 if every offset, k and the sums of all `parts` stay under 2³⁰, which leaves room to step past an end.
    /// So must 16 steps of any mode, since a vector may start that far before a short one.
    pub fn index_type(&self, parts: usize) -> DType {
        let ([batch, .., k], outputs) = (self.problem.sizes(), self.problem.elements(Operand::Out));
        let spans = Operand::ALL.map(|operand| self.problem.reach(operand)).map(|(least, most)| most.abs_diff(least));
        let strides =
            self.problem.modes().flat_map(Mode::strides).map(|stride| stride.unsigned_abs().saturating_mul(16));
        let mut sizes = spans.into_iter().chain(strides).chain([parts.saturating_mul(outputs), batch, k]);
        if sizes.all(|size| size < 1 << 30) { DType::I32 } else { DType::I64 }
    }

    /// A kernel that writes this many parts, with the constants of `formula.cuh` and `modes.cuh`.
    pub fn kernel(&self, file: &'static str, parts: usize) -> Kernel {
        let (formula, mut kernel) = (&self.problem.formula, Kernel::new(file, self.index_type(parts)));
        for operand in Operand::ALL {
            let (name, dtype) = (operand.name(), formula.dtype(operand));
            let unused = if operand == Operand::Addend { formula.out() } else { formula.input() };
            let type_name = match dtype.unwrap_or(unused) {
                DType::Complex64 if self.straddles(operand) => "Complex<f32, 4>",
                DType::Complex128 if self.straddles(operand) => "Complex<f64, 8>",
                DType::Bool => "Bool",
                dtype => dtype.name(),
            };
            let [has, conjugated] =
                [dtype.is_some(), formula.is_conjugated(operand)].map(|flag| if flag { "true" } else { "false" });
            for (prefix, value) in [("TYPE_", type_name), ("HAS_", has), ("CONJUGATED_", conjugated)] {
                kernel = kernel.with_prefixed(prefix, name, value);
            }
        }
        kernel.with("TYPE_sum", formula.accumulator()).with_variant("ACTIVATION", formula.activation)
    }
}

/// The `Operands` of `formula.cuh`.
impl Field for &Task {
    fn write(self, to: &mut Arguments) {
        let [alpha, beta] = [self.alpha, self.beta].map(|x| Symbol::Scalar(x, self.problem.formula.accumulator()));
        self.addresses.write(to);
        fields! { alpha, beta }.write(to);
    }
}

/// The size of an operand's smallest step along these modes, or `usize::MAX` if they do not move it.
pub fn finest<'a>(modes: impl IntoIterator<Item = &'a Mode>, operand: Operand) -> usize {
    let steps = modes.into_iter().map(|mode| mode.stride(operand).unsigned_abs());
    steps.filter(|&step| step > 0).min().unwrap_or(usize::MAX)
}

/// Puts modes in the order of an operand's memory. Those that do not move it come last.
pub fn sort_for(modes: &mut [Mode], operand: Operand) {
    modes.sort_by_key(|mode| finest([mode], operand));
}

#[cfg(test)]
mod tests {
    use anystride_core::{Formula, Value};

    use super::*;

    fn copy(modes: &[Mode]) -> Task {
        crate::plan::tests::task(Formula::plain(Value::Identity, DType::U8, DType::U8), modes, 0)
    }

    #[test]
    fn a_short_mode_with_a_huge_stride_takes_wide_indices() {
        assert_eq!(copy(&[Mode::new(3, [200_000_000, 0, 0, 1])]).index_type(1), DType::I64);
        assert_eq!(copy(&[Mode::new(200, [3_000_000, 0, 0, 1])]).index_type(1), DType::I32);
    }

    #[test]
    fn a_sliding_window_takes_only_its_own_memory() {
        let window = copy(&[Mode::new(100, [1, 0, 0, 10]), Mode::new(10, [1, 0, 0, 1])]);
        assert_eq!(window.footprint(), 109 + 1000);
    }
}
