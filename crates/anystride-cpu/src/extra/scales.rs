//! A scaled product as products of panels, which are converted to f32 and scaled. A half type is read where it lies.

use std::ptr::null;

use anystride_core::{
    DType, Formula, Mode, Number, Operand, Operands, Problem, Result, SCALE_BLOCK, Scale, ScaleAxis, Storage, Value,
    count,
};

use super::{Runner, index, moved};
use crate::memory::with_scratch;

/// The least and the most elements of a panel. A small one stays in the caches, which suits a product that reads it
/// once. A large one lets the other input be converted less often.
const PANEL: [usize; 2] = [1 << 19, 1 << 22];
/// The elements that a panel gets for each row of the other input.
const PANEL_FOR_EACH_ROW: usize = 1 << 13;

/// One input, as rows along its own role that each run along k.
struct Side<'a> {
    operand: Operand,
    dtype: DType,
    rows: Mode,
    k: Mode,
    scale: Option<&'a Scale>,
    /// The rows of a panel: all, or else a power of two, so that a panel has whole blocks of scales or lies in one.
    step: usize,
}

/// Some rows of an input, as a product can read them.
#[derive(Clone, Copy)]
struct Panel {
    first: *const u8,
    dtype: DType,
    /// Along the rows, and along k.
    strides: [isize; 2],
}

/// # Safety
///
/// As for [`Queue::run_extra`](crate::Queue::run_extra).
pub unsafe fn run(runner: Runner, problem: &Problem, scales: &[Option<Scale>; 2], operands: &Operands) -> Result<()> {
    let [a, b] = [Operand::A, Operand::B].map(|operand| Side::new(problem, operand, scales[operand as usize].as_ref()));
    let work = |scratch: *mut u8| {
        let buffers = [scratch, scratch.wrapping_add(a.bytes())];
        for position in 0..count(&problem.batch) {
            let at = index(problem.batch.iter().map(|mode| mode.extent), position);
            let mut member = moved(problem, operands, at.clone().zip(problem.batch.iter().copied()));
            member.extra = [0, 1].map(|side| {
                let offset: isize =
                    at.clone().zip(scales[side].iter().flatten()).map(|(at, axis)| axis.offset(at)).sum();
                operands.extra[side].cast::<f32>().wrapping_offset(offset).cast()
            });
            // SAFETY: these are one matrix of each operand, and each buffer holds a panel of its side.
            unsafe { multiply(runner, problem, [&a, &b], &member, buffers) }?;
        }
        Ok(())
    };
    with_scratch(a.bytes().saturating_add(b.bytes()), work)?
}

/// # Safety
///
/// `member` points to one matrix of each operand and scale, and each buffer has its side's bytes.
unsafe fn multiply(
    runner: Runner,
    problem: &Problem,
    [a, b]: [&Side; 2],
    member: &Operands,
    buffers: [*mut u8; 2],
) -> Result<()> {
    let mut only_right = None;
    for (top, height) in a.panels() {
        // SAFETY: by the contract.
        let left = unsafe { a.panel(runner, member, top, height, buffers[0]) }?;
        for (start, width) in b.panels() {
            // SAFETY: by the contract.
            let right = only_right.map_or_else(|| unsafe { b.panel(runner, member, start, width, buffers[1]) }, Ok)?;
            only_right = (width == b.rows.extent).then_some(right);

            let formula = problem.formula.with(Operand::A, left.dtype).with(Operand::B, right.dtype);
            let m = Mode { extent: height, a: left.strides[0], ..a.rows };
            let n = Mode { extent: width, b: right.strides[0], ..b.rows };
            let k = Mode::new(a.k.extent, [left.strides[1], right.strides[1]]);
            let block = moved(problem, member, [(top, a.rows), (start, b.rows)].into_iter());
            // SAFETY: the panels have these strides, and the block lies in the addend and the output.
            unsafe { runner.run(formula, &[m, n], &[k], Operands { a: left.first, b: right.first, ..block }) }?;
        }
    }
    Ok(())
}

impl<'a> Side<'a> {
    fn new(problem: &Problem, operand: Operand, scale: Option<&'a Scale>) -> Self {
        let (roles, k) = ([problem.m[0], problem.n[0]], problem.k[0]);
        let (rows, other) = (roles[operand as usize], roles[1 - operand as usize]);
        let dtype = problem.dtype(operand).expect("a product has two inputs");
        let elements = other.extent.saturating_mul(PANEL_FOR_EACH_ROW).clamp(PANEL[0], PANEL[1]);
        let step =
            if dtype.is_half() { rows.extent } else { (elements / k.extent).next_power_of_two().min(rows.extent) };
        Self { operand, dtype, rows, k, scale, step }
    }

    /// The scratch for one panel.
    fn bytes(&self) -> usize {
        if self.dtype.is_half() { 0 } else { (self.step * self.k.extent).saturating_mul(size_of::<f32>()) }
    }

    /// The first row and the number of rows of each panel.
    fn panels(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.rows.extent).step_by(self.step).map(|start| (start, self.step.min(self.rows.extent - start)))
    }

    /// # Safety
    ///
    /// As for [`multiply`], and the rows are one of [`panels`](Self::panels).
    unsafe fn panel(
        &self,
        runner: Runner,
        member: &Operands,
        start: usize,
        rows: usize,
        buffer: *mut u8,
    ) -> Result<Panel> {
        let (stored, terms) = ([self.rows, self.k].map(|mode| mode.stride(self.operand)), self.k.extent);
        let first =
            member.pointer(self.operand).wrapping_offset(start as isize * stored[0] * self.dtype.bytes() as isize);
        if self.dtype.is_half() {
            return Ok(Panel { first, dtype: self.dtype, strides: stored });
        }
        let is_along_rows = stored[0] != 0 && stored[0].unsigned_abs() < stored[1].unsigned_abs();
        let strides = if is_along_rows { [1, rows as isize] } else { [terms as isize, 1] };
        let one = Number::Float(1.0);
        let operands = Operands { a: first, out: buffer, ..Operands::from_fn(|_| null(), one, one) };
        let modes = [0, 1].map(|axis| Mode::new([rows, terms][axis], [stored[axis], 0, 0, strides[axis]]));
        // SAFETY: the rows are the input's, and the buffer has room for them.
        unsafe { runner.run(Formula::plain(Value::Convert, self.dtype, DType::F32), &modes, &[], operands) }?;

        if let Some([.., m, n, k]) = self.scale.map(|scale| &scale[..]) {
            let own = [*m, *n][self.operand as usize];
            let scale = member.extra[self.operand as usize].cast::<f32>().wrapping_offset(own.offset(start));
            for (down, across) in
                runs(own, rows, strides[0]).flat_map(|x| runs(*k, terms, strides[1]).map(move |y| (x, y)))
            {
                let out = buffer.cast::<f32>().wrapping_offset(down.value + across.value).cast::<u8>();
                let operands =
                    Operands { a: out, b: scale.wrapping_offset(down.scale + across.scale).cast(), out, ..operands };
                let formula = Formula::plain(Value::Product, DType::F32, DType::F32);
                // SAFETY: the runs lie in the panel and the scale, and a product without a sum may write its input.
                unsafe { runner.run(formula, [down.modes, across.modes].as_flattened(), &[], operands) }?;
            }
        }
        Ok(Panel { first: buffer, dtype: DType::F32, strides })
    }
}

/// Blocks of equal length along one axis of a panel, which is `a` and the output, while the scale is `b`.
#[derive(Clone, Copy)]
struct Run {
    /// The offsets of its first value and its first scale.
    value: isize,
    scale: isize,
    /// Within a block, and from block to block.
    modes: [Mode; 2],
}

/// The whole blocks of `len` values that lie `stride` apart, and then the rest.
fn runs(axis: ScaleAxis, len: usize, stride: isize) -> impl Iterator<Item = Run> {
    let block = if axis.blocked { SCALE_BLOCK } else { 1 };
    let run = move |(first, blocks, each): (usize, usize, usize)| {
        let between = stride * block as isize;
        let modes = [Mode::new(each, [stride, 0, 0, stride]), Mode::new(blocks, [between, axis.stride, 0, between])];
        Run { value: first as isize * stride, scale: axis.offset(first), modes }
    };
    [(0, len / block, block), (len - len % block, 1, len % block)].into_iter().map(run)
}
