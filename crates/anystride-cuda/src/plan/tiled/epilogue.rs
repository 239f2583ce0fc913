//! How a tile's sums reach the output: the planner's side of `patch.cuh`.

use anystride_core::Operand;

use super::contiguity::{Axis, Contiguity};
use crate::arguments::rank;
use crate::kernel::Kernel;
use crate::plan::Task;
use crate::tuning::tiled as tuning;

/// As in `patch.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Route {
    Direct,
    Staged,
    Shifted,
}

/// The way that an arranged task's output is written.
#[derive(Clone, Copy)]
pub struct Epilogue {
    route: Route,
    /// The columns that move together, of the output and of the addend.
    vectors: [usize; 2],
    /// Whether all their columns are adjacent.
    contiguous: [bool; 2],
    addend_by_row: bool,
    width: usize,
    ranks: [usize; 2],
    /// A multiprocessor's cycles for each element.
    pub cycles: f64,
}

impl Epilogue {
    /// `can_stage` says that the kernel holds its sums as the tensor cores do.
    pub fn new(task: &Task, can_stage: bool) -> Self {
        let [out, addend] = [Operand::Out, Operand::Addend].map(|operand| Contiguity::along(task, operand, Axis::N));
        let width = task.width(Operand::Out);
        let contiguous = [out, addend].map(|access| access.run == task.problem.sizes()[2]);
        let route = match out.whole * width {
            _ if !can_stage || out.run == 1 => Route::Direct,
            16 if width >= tuning::DIRECT_FROM_WIDTH => Route::Direct,
            ..16 if contiguous[0] => Route::Shifted,
            _ => Route::Staged,
        };
        // All or nothing, so that few kernels serve every alignment.
        let vector = |access: Contiguity, wanted: usize| if access.whole >= wanted { wanted } else { 1 };
        // The plain cores may hold four adjacent columns, which in two stores would each fill half of every sector.
        let columns = match route {
            Route::Direct if !can_stage && width <= 4 && out.whole >= 4 => 4,
            Route::Direct => 2,
            Route::Staged | Route::Shifted => 16 / width,
        };
        let vectors = [vector(out, columns), vector(addend, 2)];

        // From registers, an instruction covers 8 rows, and all of 8 columns or every other one.
        let direct = |operand, across: Contiguity| {
            let width = task.width(operand);
            let by_rows = across.traffic(width, 8) * if across.whole == 1 && across.run > 1 { 2.0 } else { 1.0 };
            let traffic = by_rows.min(Contiguity::along(task, operand, Axis::M).traffic(width, 8));
            traffic * if traffic > 2.0 * width as f64 { tuning::PART_SECTOR_SLOWDOWN } else { 1.0 }
        };
        let mut traffic = match route {
            Route::Direct if out.run == 1 => direct(Operand::Out, out) * tuning::TRANSPOSED_STORES,
            Route::Direct => direct(Operand::Out, out),
            Route::Staged if vectors[0] > 1 => out.traffic(width, 32 * vectors[0]),
            Route::Staged => out.traffic(width, 32) * tuning::PART_SECTOR_SLOWDOWN,
            Route::Shifted => out.traffic(width, tuning::STAGED_BYTES / width),
        };
        let share = task.problem.elements(Operand::Addend) as f64 / task.problem.elements(Operand::Out) as f64;
        if task.problem.formula.addend().is_some() {
            traffic += share * direct(Operand::Addend, addend);
        }
        let addend_by_row = task.problem.m.iter().any(|mode| mode.addend != 0);
        let ranks = [rank(&task.problem.m), rank(&task.problem.n)];
        Self { route, vectors, contiguous, addend_by_row, width, ranks, cycles: traffic / tuning::STORE_BYTES_A_CYCLE }
    }

    /// Adds the constants that `patch.cuh` reads, for a tile of this many columns.
    pub fn specialise(&self, kernel: Kernel, columns: usize) -> Kernel {
        kernel
            .asserting(format_args!("sizeof(Out) * WarpPatch::STAGE_ELEMENTS <= {}", self.stage_bytes(1, columns)))
            .with("M_RANK", self.ranks[0])
            .with("N_RANK", self.ranks[1])
            .with_variant("ROUTE", self.route)
            .with("OUT_VECTOR", self.vectors[0])
            .with("ADDEND_VECTOR", self.vectors[1])
            .with("OUT_CONTIGUOUS", self.contiguous[0])
            .with("ADDEND_CONTIGUOUS", self.contiguous[1])
            .with("ADDEND_BY_ROW", self.addend_by_row)
    }

    /// The shared memory that is enough for the stages of this many warps, on any route.
    pub fn stage_bytes(&self, warps: usize, columns: usize) -> usize {
        warps * 8 * ((columns * self.width).min(tuning::STAGED_BYTES) + tuning::STAGE_PADDING)
    }
}
