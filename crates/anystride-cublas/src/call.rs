//! One call of any routine, in one form, and its translation into a problem.

use std::ffi::{c_int, c_void};

use anystride_core::half::f16;
use anystride_core::{
    Activation, Alpha, Complex, DType, Extra, Formula, Mode, Number, Operand, OperandType, Operands, Precision,
    Problem, Storage, Triangle, Value, normalise, normalise_extra,
};

use crate::report::Reason;

/// A `cudaDataType`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DataType(pub c_int);

/// The types that we take.
const FLOATS: [(DataType, DType); 6] = [
    (DataType::F32, DType::F32),
    (DataType::F64, DType::F64),
    (DataType::F16, DType::F16),
    (DataType(14), DType::BF16),
    (DataType::COMPLEX64, DType::Complex64),
    (DataType::COMPLEX128, DType::Complex128),
];

/// cuBLAS's other types, for the report.
const OTHERS: [(c_int, &str); 4] = [(3, "i8"), (10, "i32"), (28, "f8e4m3"), (29, "f8e5m2")];

impl DataType {
    pub const F32: Self = Self(0);
    pub const F64: Self = Self(1);
    pub const F16: Self = Self(2);
    pub const COMPLEX64: Self = Self(4);
    pub const COMPLEX128: Self = Self(5);

    pub fn name(self) -> &'static str {
        let other = || OTHERS.into_iter().find(|&(code, _)| code == self.0).map_or("other", |(_, name)| name);
        self.dtype().map_or_else(other, DType::name)
    }

    #[inline]
    pub fn dtype(self) -> Option<DType> {
        FLOATS.into_iter().find(|&(float, _)| float == self).map(|(_, dtype)| dtype)
    }

    /// The type of its parts. A real type is its own.
    #[inline]
    pub fn real(self) -> Self {
        match self {
            Self::COMPLEX64 => Self::F32,
            Self::COMPLEX128 => Self::F64,
            real => real,
        }
    }

    /// The type of alpha and beta when this one is multiplied in arithmetic of so many bits.
    pub fn scalars(self, bits: u32) -> Option<Self> {
        if self == Self::F16 && bits == 16 {
            return Some(self);
        }
        let sums = self.dtype().map(DType::accumulator).filter(|sums| sums.real().bits() == bits as usize)?;
        FLOATS.into_iter().find(|&(_, dtype)| dtype == sums).map(|(float, _)| float)
    }

    /// Reads alpha or beta.
    ///
    /// # Safety
    /// `at` must be null, or the address of a value of this type in the host's memory.
    #[inline]
    pub unsafe fn read(self, at: usize) -> Result<Number, Reason> {
        if at == 0 {
            return Err(Reason::Arguments);
        }
        // SAFETY: the caller's promise.
        let (re, im) = unsafe {
            match self {
                Self::F16 => ((at as *const f16).read_unaligned().into(), 0.0),
                Self::F32 => ((at as *const f32).read_unaligned().into(), 0.0),
                Self::F64 => ((at as *const f64).read_unaligned(), 0.0),
                Self::COMPLEX64 => (at as *const [f32; 2]).read_unaligned().map(f64::from).into(),
                Self::COMPLEX128 => (at as *const [f64; 2]).read_unaligned().into(),
                _ => return Err(Reason::Dtype),
            }
        };
        Ok(if im == 0.0 { Number::Float(re) } else { Number::Complex(Complex { re, im }) })
    }
}

/// A stack of matrices, as the product sees them: after any transposition. A vector has one row or one column.
#[derive(Clone, Copy)]
pub struct Matrices {
    /// The element at index 0.
    pub address: usize,
    pub data_type: DataType,
    /// The elements from one matrix, row and column to the next.
    pub strides: [i64; 3],
    pub conjugated: bool,
}

/// `out = activation(alpha * a @ b + beta * addend)`, with arguments that cuBLAS would accept.
pub struct Call {
    /// batch, m, n and k.
    pub sizes: [i64; 4],
    pub a: Matrices,
    pub b: Matrices,
    pub addend: Matrices,
    pub out: Matrices,
    /// Whether each address is that of an array, with a pointer to each matrix of the batch.
    pub by_pointer: bool,
    pub alpha: Number,
    pub beta: Number,
    /// The only part of the output that is written.
    pub triangle: Option<Triangle>,
    pub activation: Activation,
    pub precision: Precision,
    pub stream: *mut c_void,
}

impl Call {
    /// Whether the addend is read.
    pub fn has_addend(&self) -> bool {
        Alpha::of(self.beta) != Alpha::Zero
    }

    /// The normal form. It meets the guarantees of [`Operands`], if the caller's memory is as cuBLAS demands.
    pub fn problem(&self) -> Result<(Problem, Operands), Reason> {
        if self.sizes.contains(&0) || Alpha::of(self.alpha) == Alpha::Zero {
            return Err(Reason::NoProduct);
        }
        let [members, m, n, k] = self.sizes;
        let batch = if self.by_pointer { 1 } else { members };
        let addend = self.has_addend().then_some(self.addend);
        let operands = [
            (Operand::A, Some(self.a), [batch, m, k]),
            (Operand::B, Some(self.b), [batch, k, n]),
            (Operand::Addend, addend, [batch, m, n]),
            (Operand::Out, Some(self.out), [batch, m, n]),
        ];
        let (activation, precision) = (self.activation, self.precision);
        let mut formula = Formula {
            value: Value::Product,
            types: Default::default(),
            activation,
            precision,
            gram: self.a.address == self.b.address,
            triangle: self.triangle,
        };
        let mut addresses = Operand::ALL.map(|_| 0);
        for (operand, matrices, extents) in operands {
            let Some(matrices) = matrices else { continue };
            formula.types[operand as usize] = Some(matrices.check(extents)?);
            addresses[operand as usize] = matrices.address;
        }
        // Our formula mixes more dtypes than cuBLAS does, and we must not succeed where it would fail.
        let outputs = [formula.input(), formula.input().accumulator()];
        if self.a.data_type != self.b.data_type || !outputs.contains(&formula.out()) {
            return Err(Reason::Dtype);
        }
        // Spans may interleave, since a factorisation updates one block of a matrix from its neighbours.
        let is_shifted = |addend: Matrices| addend.address == self.out.address && addend.strides != self.out.strides;
        let is_input = [self.a.address, self.b.address].contains(&self.out.address);
        if is_input || addend.is_some_and(is_shifted) || self.out.may_overlap_itself([batch, m, n]) {
            return Err(Reason::Overlap);
        }

        let [a, b, addend, out] = [self.a, self.b, self.addend, self.out].map(|x| x.strides.map(|step| step as isize));
        let kept = [
            Mode::new(batch as usize, [a[0], b[0], addend[0], out[0]]),
            Mode::new(m as usize, [a[1], 0, addend[1], out[1]]),
            Mode::new(n as usize, [0, b[2], addend[2], out[2]]),
        ];
        let summed = [Mode::new(k as usize, [a[2], b[1]])];
        let normal = if self.by_pointer {
            let is_aligned = addresses.iter().all(|address| address.is_multiple_of(align_of::<usize>()));
            let roles = [kept[1], kept[2], summed[0]];
            is_aligned.then(|| normalise_extra(formula, &[], &roles, Extra::Pointers(members as usize)))
        } else {
            normalise(formula, Alpha::of(self.alpha), &kept, &summed).ok().flatten()
        };
        let (problem, binding) = normal.ok_or(Reason::Arguments)?;
        let operands = Operands::from_fn(|operand| addresses[operand as usize] as *const u8, self.alpha, self.beta);
        Ok((problem, binding.apply(operands)))
    }
}

impl Matrices {
    /// Matrices whose rows are `strides[1]` apart, read as a `cublasOperation_t` says.
    #[inline]
    pub fn operated(self, operation: c_int) -> Result<Self, Reason> {
        let [batch, row, column] = self.strides;
        match operation {
            0 => Ok(self),
            1 | 2 => Ok(Self { strides: [batch, column, row], conjugated: operation == 2, ..self }),
            _ => Err(Reason::Arguments),
        }
    }

    /// Their type, if we have it and they could lie in memory.
    fn check(&self, extents: [i64; 3]) -> Result<OperandType, Reason> {
        let dtype = self.data_type.dtype().ok_or(Reason::Dtype)?;
        let (mut count, mut span) = (1i64, 1i64);
        for (extent, stride) in extents.into_iter().zip(self.strides) {
            count = count.saturating_mul(extent);
            span = span.saturating_add((extent - 1).saturating_mul(stride.saturating_abs()));
        }
        let fits = count.max(span) < i64::MAX / dtype.bytes() as i64;
        if !fits || self.address == 0 || !self.address.is_multiple_of(dtype.facts().alignment) {
            return Err(Reason::Arguments);
        }
        // A real number is its own conjugate, and must not make a second problem of the same product.
        Ok(OperandType { dtype, conjugated: self.conjugated && dtype.is_complex() })
    }

    /// Whether some stride fails to step over all that the smaller ones reach. They must have passed `check`.
    fn may_overlap_itself(&self, extents: [i64; 3]) -> bool {
        let mut axes = [0, 1, 2].map(|axis| (self.strides[axis].saturating_abs(), extents[axis]));
        axes.sort_unstable();
        let mut moving = axes.into_iter().filter(|&(_, extent)| extent > 1);
        moving.try_fold(0, |reach, (stride, extent)| (stride > reach).then(|| reach + stride * (extent - 1))).is_none()
    }
}
