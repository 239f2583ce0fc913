//! What a planner hands to the executor: steps with every choice made, and symbolic addresses.

use std::fmt;

use anystride_core::{DType, Operand, Storage};

use crate::arguments::Arguments;
use crate::kernel::Kernel;

/// A plan, ready to run. Its steps go on one stream, in order.
#[derive(Clone, Debug)]
pub struct Program {
    /// One of [`PLANS`](crate::PLANS).
    pub name: &'static str,
    /// The plan's name and the choices that were made, for `explain`.
    pub summary: String,
    /// The estimated time in microseconds, by which planners compete.
    pub cost: f64,
    /// The bytes of scratch that the steps use. It starts on a 256-byte boundary and holds anything.
    pub scratch: usize,
    /// The work.
    pub steps: Vec<Step>,
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.summary)?;
        if self.scratch > 0 { write!(f, "; {} KiB of scratch", self.scratch.div_ceil(1024)) } else { Ok(()) }
    }
}

impl Program {
    /// The steps that are our own kernels.
    pub fn launches(&self) -> impl Iterator<Item = &Launch> {
        self.steps.iter().filter_map(|step| if let Step::Launch(launch) = step { Some(launch) } else { None })
    }
}

/// One piece of a program.
#[derive(Clone, Debug)]
pub enum Step {
    /// One of our kernels.
    Launch(Launch),
    /// A product by cuBLASLt, which brings its own workspace.
    Vendor(Gemm),
}

/// An address that is known when the program runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// What it is counted from.
    pub base: Base,
    /// How far from there, in bytes.
    pub offset: isize,
    /// What planners know of the whole address: its remainder by 16, or if that is 0 its alignment, modulo 256.
    pub residue: u8,
}

/// One of a call's pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    /// The program's scratch.
    Scratch,
    /// An operand's element at index 0.
    Operand(Operand),
    /// One of [`Operands::extra`](anystride_core::Operands::extra).
    Extra(u8),
}

impl Address {
    /// The start of the scratch.
    pub const SCRATCH: Self = Self { base: Base::Scratch, offset: 0, residue: 0 };

    /// The address this many bytes on.
    #[must_use]
    pub fn plus(self, bytes: isize) -> Self {
        let remainder = self.residue.wrapping_add(bytes as u8) % 16;
        let residue = if bytes as u8 == 0 {
            self.residue
        } else if remainder == 0 {
            16
        } else {
            remainder
        };
        Self { offset: self.offset + bytes, residue, ..self }
    }

    /// A power of two that divides it: the largest, if that is under 16.
    pub fn alignment(self) -> usize {
        1 << self.residue.trailing_zeros()
    }
}

/// A number that is known when the program runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    /// The call's alpha.
    Alpha {
        /// Whether its imaginary part is 0.
        is_real: bool,
    },
    /// The call's beta.
    Beta {
        /// The same.
        is_real: bool,
    },
    /// A constant.
    Whole(i32),
}

impl Scalar {
    /// The constant 0.
    pub const ZERO: Self = Self::Whole(0);
    /// The constant 1.
    pub const ONE: Self = Self::Whole(1);

    /// Whether its imaginary part is 0.
    pub fn is_real(self) -> bool {
        !matches!(self, Self::Alpha { is_real: false } | Self::Beta { is_real: false })
    }
}

/// A launch of one of our kernels.
#[derive(Clone, Debug)]
pub struct Launch {
    /// What runs.
    pub kernel: Kernel,
    /// The blocks along x, y and z.
    pub grid: [u32; 3],
    /// The blocks of a cluster, all along x. With 1 there are no clusters.
    pub cluster: u32,
    /// The threads of a block, all along x.
    pub threads: u32,
    /// The bytes of dynamic shared memory.
    pub shared: usize,
    /// Whether it may start while its predecessor drains: each kernel awaits that before it touches global memory.
    pub overlaps: bool,
    /// The kernel's one parameter.
    pub arguments: Arguments,
}

/// A field of a kernel's arguments that is known when the program runs.
#[derive(Clone, Debug)]
pub enum Symbol {
    /// A pointer.
    Pointer(Address),
    /// A value of an accumulator's dtype.
    Scalar(Scalar, DType),
    /// A `CUtensorMap`, which the executor encodes.
    TensorMap(Box<TensorMap>),
}

impl Symbol {
    /// The bytes that it takes.
    pub fn size(&self) -> usize {
        match self {
            Self::Pointer(_) => 8,
            Self::Scalar(_, dtype) => dtype.bytes(),
            Self::TensorMap(_) => 128,
        }
    }
}

/// A tiled tensor map of unsigned elements, in the 128-byte swizzle: no interleave, element strides of 1, zeros out of
/// bounds, and L2 promotion to 128 bytes, or to 256 for 8-bit elements. Its axes come fastest first.
#[derive(Clone, Debug)]
pub struct TensorMap {
    /// The element at index 0.
    pub address: Address,
    /// The bytes of an element, 1, 2 or 4, and so the first axis's stride.
    pub width: usize,
    /// The elements along each axis.
    pub extents: [u64; 3],
    /// The other axes' strides, in bytes.
    pub strides: [u64; 2],
    /// The elements along each axis that one copy moves.
    pub tile: [u32; 3],
}

/// `out = alpha * a * b + beta * addend + bias` in cuBLASLt's terms: every matrix is column-major.
///
/// It computes in `input.accumulator()`, which is also the type of alpha and beta. The planner has checked the limits on
/// sizes, strides and dtypes. If cuBLASLt has no sound algorithm for it, the executor plans the call again with
/// [`Gpu::vendor`](crate::gpu::Gpu::vendor) off, before anything has run.
#[derive(Clone, Debug)]
pub struct Gemm {
    /// The batch count, and m, n and k: `out` has m rows and n columns.
    pub sizes: [usize; 4],
    /// The dtype of `a` and `b`.
    pub input: DType,
    /// The dtype of `out`, the addend and the bias.
    pub output: DType,
    /// Whether f32 may use TF32.
    pub tf32: bool,
    /// Stored as m×k, or as k×m if transposed.
    pub a: Matrix,
    /// Stored as k×n, or as n×k if transposed.
    pub b: Matrix,
    /// Never transposed. It is `out` when the call works in place, or when beta is [`Scalar::ZERO`].
    pub addend: Matrix,
    /// Never transposed.
    pub out: Matrix,
    /// m adjacent elements, added to every column.
    pub bias: Option<Address>,
    /// What multiplies the product.
    pub alpha: Scalar,
    /// What multiplies the addend.
    pub beta: Scalar,
    /// Those of fp8 inputs.
    pub scales: Option<Scales>,
}

/// The scales of a [`Gemm`]'s `a` and `b`.
#[derive(Clone, Copy, Debug)]
pub struct Scales {
    /// The dtype of `b`, which may be the other fp8.
    pub second: DType,
    /// Which elements share a scale.
    pub modes: [ScaleMode; 2],
    /// Where they lie.
    pub addresses: [Address; 2],
}

/// The values of `cublasLtMatmulMatrixScale_t` that Hopper has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScaleMode {
    /// All elements.
    Tensor = 0,
    /// A row of `a`, or a column of `b`.
    Line = 3,
    /// 128 terms of such a line. The lines' scales are adjacent.
    Run = 4,
    /// 128 terms of 128 lines. The scales are adjacent along k.
    Block = 5,
}

/// One operand of a [`Gemm`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrix {
    /// Its first element.
    pub address: Address,
    /// Whether it is stored transposed.
    pub transposed: bool,
    /// Whether its conjugate is meant, which only a transposed one's can be.
    pub conjugated: bool,
    /// The elements from one stored column to the next.
    pub leading: usize,
    /// The elements from one matrix of the batch to the next.
    pub batch_stride: usize,
}
