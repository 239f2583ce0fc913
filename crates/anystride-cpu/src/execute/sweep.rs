//! Covering a product with register tiles.

use anystride_core::{DType, Mode, Number, Operand, Operands, PerOperand, Problem, Storage};

use crate::kernels::{Asks, Kernels, Matrix, Signs, TileTable, Tiles, Walk};
use crate::plan::first;
use crate::tuning::STAGED_WORK;

/// `items` products `out = alpha * (a b + earlier) + beta * addend`, under the contract of [`Tiles`] but of any shape.
#[derive(Clone, Copy)]
pub struct Product {
    pub items: usize,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub a: Matrix,
    pub b: Matrix,
    /// If `b` is packed, the bytes between its panels, each of which is as wide as the widest tile.
    pub panel: Option<isize>,
    pub earlier: Matrix,
    pub addend: Matrix,
    pub out: Matrix,
    /// The bytes from one item to the next.
    pub steps: PerOperand<isize>,
    pub alpha: Number,
    pub beta: Number,
    pub signs: Signs,
    pub ahead: *mut Asks,
}

/// Which way one kernel call runs from tile to tile.
#[derive(Clone, Copy, PartialEq)]
enum Along {
    Items,
    Rows,
    Columns,
}

impl Product {
    /// The plain sums of one product.
    #[inline]
    pub fn new([rows, columns, depth]: [usize; 3], a: Matrix, b: Matrix, out: Matrix) -> Self {
        let (none, one) = (Matrix::NONE, Number::Int(1));
        Self {
            items: 1,
            rows,
            columns,
            depth,
            a,
            b,
            panel: None,
            earlier: none,
            addend: none,
            out,
            steps: [0; 4],
            alpha: one,
            beta: one,
            signs: Signs::PLAIN,
            ahead: std::ptr::null_mut(),
        }
    }

    /// The first product of a problem with one mode at most in each of m, n and k, with its operands as they lie.
    #[inline(always)]
    pub fn first_of(problem: &Problem, operands: &Operands) -> Self {
        let (m, n, k) = (first(&problem.m), first(&problem.n), first(&problem.k));
        let matrix = |operand, rows: &Mode, columns: &Mode| {
            let size = problem.width(operand) as isize;
            let step = |mode: &Mode| if mode.extent == 1 { size } else { mode.stride(operand) * size };
            Matrix { at: operands.pointer(operand).cast_mut(), row: step(rows), column: step(columns) }
        };
        let [a, b, out] = [matrix(Operand::A, m, k), matrix(Operand::B, k, n), matrix(Operand::Out, m, n)];
        let addend = problem.formula.addend().map_or(Matrix::NONE, |_| matrix(Operand::Addend, m, n));
        Self {
            addend,
            alpha: operands.alpha,
            beta: operands.beta,
            ..Self::new([m.extent, n.extent, k.extent], a, b, out)
        }
    }

    /// The same single product, as `bᵀ aᵀ`, but for its signs.
    #[inline(always)]
    pub fn transposed(self) -> Self {
        let [b, a, addend, out] = [self.a, self.b, self.addend, self.out].map(Matrix::transposed);
        Self { rows: self.columns, columns: self.rows, a, b, addend, out, ..self }
    }

    /// Computes it in `dtype`, which is an accumulator.
    ///
    /// # Safety
    ///
    /// The matrices of every item meet the contract of [`Tiles`].
    #[inline]
    pub unsafe fn run(&self, kernels: &Kernels, dtype: DType) {
        // SAFETY: by the contract.
        unsafe { self.run_by(kernels.arithmetic(dtype).tiles, kernels, dtype) }
    }

    /// The same by another table of tiles, with the same vectors.
    ///
    /// # Safety
    ///
    /// As for [`Self::run`].
    pub unsafe fn run_by(&self, table: TileTable, kernels: &Kernels, dtype: DType) {
        let lanes = kernels.vector >> dtype.bytes().trailing_zeros();
        if self.rows <= 2 * table.len() && self.columns <= 2 * lanes {
            let upper = if self.rows <= table.len() { self.rows } else { self.rows.div_ceil(2) };
            if self.items == 1 && self.rows == 2 * upper {
                let tiles = self.tiles([0; 3], 0, 2, self.columns, self.strip_steps(upper));
                // SAFETY: by the contract, since the product is two tiles of one height.
                return unsafe { table[upper - 1][kind(self.columns, lanes)](&tiles) };
            }
            for rows in [0..upper, upper..self.rows].into_iter().filter(|rows| !rows.is_empty()) {
                let tiles = self.tiles([0, rows.start, 0], 0, self.items, self.columns, self.item_steps());
                // SAFETY: by the contract, since each item is one tile or two.
                unsafe { table[rows.len() - 1][kind(self.columns, lanes)](&tiles) };
            }
            return;
        }
        let widest = lanes * kernels.tile_vectors;
        let panel = self.panel.unwrap_or(widest as isize * self.b.column);
        let along = match () {
            () if self.items > 1 && self.rows * self.columns * self.depth < STAGED_WORK => Along::Items,
            () if self.columns <= widest => Along::Rows,
            () => Along::Columns,
        };
        // Strips of two heights that differ by one: a last strip of one or two rows would wait on its own sums.
        let strips = self.rows.div_ceil(table.len());
        let tallest = self.rows.div_ceil(strips);
        let tall = self.rows - strips * (tallest - 1);
        for item in 0..if along == Along::Items { 1 } else { self.items } {
            let mut row = 0;
            while row < self.rows {
                let (height, end) =
                    if row < tall * tallest { (tallest, tall * tallest) } else { (tallest - 1, self.rows) };
                let down = if along == Along::Rows { (end - row) / height } else { 1 };
                let mut column = 0;
                while column < self.columns {
                    let left = self.columns - column;
                    let width = if left >= widest { widest } else { left.min(2 * lanes) };
                    let across = if along == Along::Columns { (left >> widest.trailing_zeros()).max(1) } else { 1 };
                    let (count, steps) = match along {
                        Along::Items => (self.items, self.item_steps()),
                        Along::Rows => (down, self.strip_steps(height)),
                        Along::Columns => {
                            let step = widest as isize * self.out.column;
                            (across, [0, panel, step, step, step])
                        }
                    };
                    let in_b = (column >> widest.trailing_zeros()) as isize * panel
                        + (column & (widest - 1)) as isize * self.b.column;
                    let tiles = self.tiles([item, row, column], in_b, count, width, steps);
                    // SAFETY: by the contract, since the tiles lie within the product.
                    unsafe { table[height - 1][kind(width, lanes)](&tiles) };
                    column += across * width;
                }
                row += down * height;
            }
        }
    }

    #[inline]
    fn item_steps(&self) -> [isize; 5] {
        let [a, b, addend, out] = self.steps;
        [a, b, 0, addend, out]
    }

    #[inline(always)]
    fn strip_steps(&self, height: usize) -> [isize; 5] {
        [self.a.row, 0, self.earlier.row, self.addend.row, self.out.row].map(|row| row.wrapping_mul(height as isize))
    }

    /// A run of tiles from this item, row and column, which is `in_b` bytes into a row of `b`.
    #[inline(always)]
    fn tiles(
        &self,
        [item, row, column]: [usize; 3],
        in_b: isize,
        count: usize,
        width: usize,
        next: [isize; 5],
    ) -> Tiles {
        let steps = self.item_steps();
        let walk = |i: usize, matrix: Matrix| Walk {
            at: matrix.at.wrapping_offset(item as isize * steps[i]),
            row: matrix.row,
            next: next[i],
        };
        Tiles {
            count,
            depth: self.depth,
            width,
            a: walk(0, self.a.from(row, 0)),
            a_column: self.a.column,
            b: walk(1, Matrix { at: self.b.at.wrapping_offset(in_b), ..self.b }),
            earlier: walk(2, self.earlier.from(row, column)),
            addend: walk(3, self.addend.from(row, column)),
            out: walk(4, self.out.from(row, column)),
            alpha: self.alpha,
            beta: self.beta,
            signs: self.signs,
            ahead: self.ahead,
        }
    }
}

/// Which of a height's kernels takes tiles of this width.
#[inline]
fn kind(width: usize, lanes: usize) -> usize {
    usize::from(width > lanes) + usize::from(width >= 2 * lanes) + usize::from(width > 2 * lanes)
}
