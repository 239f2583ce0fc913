//! Square products, of which tasks compute only the lower triangle: its way to the output, and to its mirror image.

use std::ops::Range;

use anystride_core::{Mode, Operand, OperandType, Problem, Result, Value};

use super::buffer::{Buffer, Buffers};
use super::job::{Job, Region, Task};
use super::output::Output;
use crate::kernels::{Ahead, Matrix, Mover, Pointwise, Transfer};
use crate::plan::Plan;
use crate::threads::Address;
use crate::tuning::{BAND, USUAL_WIDTH};

/// The epilogue of the plans that take square products. It is the plain one for all other products.
pub struct Epilogue<'a> {
    job: &'a Job<'a>,
    output: Output<'a>,
    writes: Writes<'a>,
}

#[expect(clippy::large_enum_variant, reason = "a call has one, on its stack")]
enum Writes<'a> {
    /// Each block as it is.
    Blocks,
    /// The part of each block that lies in the lower triangle.
    Lower,
    /// That, and its image through the output transposed and a mover that conjugates if the value is Hermitian.
    Mirrored(Output<'a>, Mover),
}

impl<'a> Epilogue<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        let Problem { formula, m, n, .. } = job.nest;
        let writes = match formula.triangle {
            Some(_) => Writes::Lower,
            None if job.halved && formula.gram => {
                let image = OperandType { dtype: job.accumulator, conjugated: formula.is_hermitian() };
                Writes::Mirrored(Output::new(job, n, m), job.machine.kernels.reader(image, job.accumulator))
            }
            None => Writes::Blocks,
        };
        Self { job, output: Output::new(job, m, n), writes }
    }

    /// The bytes of the buffer that [`Self::finish`] needs for blocks of this size.
    pub fn bytes(&self, rows: usize, columns: usize) -> usize {
        let copies = if matches!(self.writes, Writes::Mirrored(..)) { 2 } else { 1 };
        Buffer::bytes(copies * rows, columns, self.job.size())
    }

    /// As [`Output::direct`].
    pub fn direct(&self, region: &Region) -> Option<[Matrix; 2]> {
        match self.writes {
            Writes::Blocks => self.output.direct(region),
            Writes::Lower if region.columns.end <= region.rows.start => self.output.direct(region),
            Writes::Lower | Writes::Mirrored(..) => None,
        }
    }

    /// As [`Output::ahead`].
    pub fn ahead(&self, region: &Region, steps: usize) -> Ahead {
        self.output.ahead(region, steps)
    }

    /// As [`Output::finish`]. Of a square product's sums, it reads only those in the lower triangle.
    ///
    /// # Safety
    ///
    /// As for [`Output::finish`]. A task of a square product also owns the mirror image of its part of that triangle.
    pub unsafe fn finish(&self, region: &Region, sums: Matrix, buffer: &mut Buffer) {
        let Region { rows, columns, .. } = region;
        if matches!(self.writes, Writes::Blocks) {
            // SAFETY: by the contract.
            return unsafe { self.output.finish(region, sums, buffer) };
        }
        let diagonal = rows.start.max(columns.start)..rows.end.min(columns.end);
        let part = |rows: &Range<usize>, columns: &Range<usize>| {
            let sums = sums.from(rows.start - region.rows.start, columns.start - region.columns.start);
            (!rows.is_empty() && !columns.is_empty()).then(|| (region.with(rows, columns), sums))
        };
        let (left, under) = (columns.start..columns.end.min(rows.start), diagonal.end.max(rows.start)..rows.end);
        // SAFETY: by the contract, since these three parts make up the block's share of the triangle.
        unsafe {
            for (region, sums) in [part(rows, &left), part(&under, &diagonal)].into_iter().flatten() {
                self.finish_below(&region, sums, buffer);
            }
            if let Some((region, sums)) = part(&diagonal, &diagonal) {
                self.finish_diagonal(&region, sums, buffer);
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Self::finish`], with a block that lies wholly below the diagonal.
    unsafe fn finish_below(&self, region: &Region, sums: Matrix, buffer: &mut Buffer) {
        let (rows, columns) = (region.rows.len(), region.columns.len());
        // SAFETY: by the contract. The copy lies after the rows that an addend is staged in.
        unsafe {
            if let Writes::Mirrored(transposed, mover) = &self.writes {
                let mut image = sums;
                if self.job.nest.formula.is_hermitian() || !transposed.only_copies() {
                    image = buffer.matrix(2 * rows, columns, self.job.size()).from(rows, 0);
                    (mover.transfer)(&Transfer::new(rows, columns, sums, image));
                }
                buffer.holds = None;
                transposed.finish(region, image, buffer);
                buffer.holds = None;
            }
            self.output.finish(region, sums, buffer);
        }
    }

    /// # Safety
    ///
    /// As for [`Self::finish`], with a block whose rows and columns are the same range.
    unsafe fn finish_diagonal(&self, region: &Region, sums: Matrix, buffer: &mut Buffer) {
        let (first, is_hermitian, part) =
            (region.rows.start, self.job.nest.formula.is_hermitian(), self.job.size() / 2);
        // SAFETY: by the contract. Only complex numbers are Hermitian, and their second half is the imaginary part.
        unsafe {
            let make_real = |element: Matrix| element.at.add(part).write_bytes(0, part);
            for row in 0..region.rows.len() {
                if is_hermitian {
                    make_real(sums.from(row, row));
                }
                if let Writes::Mirrored(_, mover) = &self.writes {
                    (mover.transfer)(&Transfer::new(1, row, sums.from(row, 0), sums.transposed().from(row, 0)));
                    continue;
                }
                let own = first + row..first + row + 1;
                self.output.finish(&region.with(&own, &(first..own.end)), sums.from(row, 0), buffer);
                if is_hermitian {
                    make_real(self.output.element(&region.with(&own, &own)));
                }
            }
            if matches!(self.writes, Writes::Mirrored(..)) {
                self.output.finish(region, sums, buffer);
            }
        }
    }
}

/// The second stage of a halved job's split-K: adds the parts, in order, to the first, and finishes that.
///
/// # Safety
///
/// `sums` holds the lower triangles that `partial` wrote for each part, and nothing else uses it.
pub unsafe fn add_parts(job: &Job, partial: &Problem, parts: usize, sums: *mut u8) -> Result<()> {
    let ([batch, m, n, _], size, sums) = (job.sizes, job.size(), Address::new(sums));
    // In the place of `a`, a task's base says where its matrix lies in the first part.
    let items = job.nest.batch.iter().zip(&partial.batch).map(|(mode, dense)| Mode { a: dense.out, ..*mode });
    let nest = &Problem { batch: items.collect(), ..job.nest.clone() };
    let threads = if batch * m * n * parts < USUAL_WIDTH * USUAL_WIDTH { 1 } else { job.plan.threads };
    let plan = &Plan { rows: BAND.min(m), columns: USUAL_WIDTH.min(n), part: None, threads, ..job.plan.clone() };
    let job = &Job { nest, plan, ..*job };
    let epilogue = Epilogue::new(job);
    let bytes = Buffers { addend: epilogue.bytes(plan.rows, plan.columns), ..Buffers::default() };
    job.each_task(bytes, |Task { region, .. }, buffers| {
        let Region { base, rows, columns } = &region;
        let matrix = Matrix::dense(sums.get().wrapping_offset(base[Operand::A as usize] * size as isize), n, size);
        // SAFETY: by the contract, and these sums are this task's (job invariant 2). The kernel takes rows in order.
        unsafe {
            for row in rows.start.max(columns.start)..rows.end {
                let total = Matrix { row: 0, ..matrix.from(row, columns.start) };
                let others = Matrix { row: (batch * m * n * size) as isize, ..total }.from(1, 0);
                let sizes = [parts - 1, columns.end.min(row + 1) - columns.start];
                let bare = Pointwise::new(Value::Identity, sizes, [others, Matrix::NONE], total);
                (job.arithmetic().pointwise)(&Pointwise { addend: total, ..bare });
            }
            epilogue.finish(&region, matrix.from(rows.start, columns.start), &mut buffers.addend);
        }
    })
}
