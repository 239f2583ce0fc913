//! The options that every operation takes.

use std::ffi::c_void;

use anystride::internal::MOST_OPERANDS;
use anystride::internal::dlpack::DLTensor;
use anystride::{Activation, Complex, Op, Precision, Result, Scalar};
use anystride_core::fail;

/// No activation.
pub const ANYSTRIDE_ACTIVATION_NONE: i32 = 0;
/// Zero where x < 0, else x, so NaN stays. It is the only activation that integers take.
pub const ANYSTRIDE_ACTIVATION_RELU: i32 = 1;
/// GELU, through erf.
pub const ANYSTRIDE_ACTIVATION_GELU: i32 = 2;
/// The tanh approximation of GELU.
pub const ANYSTRIDE_ACTIVATION_GELU_TANH: i32 = 3;
/// `x / (1 + exp(-x))`.
pub const ANYSTRIDE_ACTIVATION_SILU: i32 = 4;

/// A float32 product may use any method that is as accurate as plain arithmetic.
pub const ANYSTRIDE_PRECISION_FULL: i32 = 0;
/// It may use only round-to-nearest multiplies and adds.
pub const ANYSTRIDE_PRECISION_IEEE: i32 = 1;
/// It may also use TF32, which rounds the inputs to 11 significant bits.
pub const ANYSTRIDE_PRECISION_TF32: i32 = 2;

const UNSET: u64 = 0;
const INT: u64 = 1;
const FLOAT: u64 = 2;
const COMPLEX: u64 = 3;

/// Alpha or beta. Make one with `anystride_int`, `anystride_float` or `anystride_complex`; all zeros means "not set".
#[repr(C)]
#[derive(Clone, Copy)]
pub struct anystride_scalar {
    opaque: [u64; 3],
}

/// A scalar that keeps a 64-bit integer exactly.
#[unsafe(no_mangle)]
pub extern "C" fn anystride_int(value: i64) -> anystride_scalar {
    anystride_scalar { opaque: [INT, value.cast_unsigned(), 0] }
}

/// A floating scalar. Integer operands take it only if it is a whole number.
#[unsafe(no_mangle)]
pub extern "C" fn anystride_float(value: f64) -> anystride_scalar {
    anystride_scalar { opaque: [FLOAT, value.to_bits(), 0] }
}

/// A complex scalar. It makes the result complex, even if `imaginary` is 0.
#[unsafe(no_mangle)]
pub extern "C" fn anystride_complex(real: f64, imaginary: f64) -> anystride_scalar {
    anystride_scalar { opaque: [COMPLEX, real.to_bits(), imaginary.to_bits()] }
}

impl anystride_scalar {
    fn read(self, name: &str) -> Result<Option<Scalar>> {
        match self.opaque {
            [UNSET, 0, 0] => Ok(None),
            [INT, bits, 0] => Ok(Some(bits.cast_signed().into())),
            [FLOAT, bits, 0] => Ok(Some(f64::from_bits(bits).into())),
            [COMPLEX, re, im] => Ok(Some(Complex::new(f64::from_bits(re), f64::from_bits(im)).into())),
            _ => fail!(Argument, "options.{name} was not made by anystride_int, anystride_float or anystride_complex"),
        }
    }
}

/// The rest of the formula, and where it runs. Zero is each field's default, so fill the struct with zeros, set `size`,
/// and then set what you need. A null pointer stands for all the defaults.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct anystride_options {
    /// `sizeof(anystride_options)`, which lets later releases add fields.
    pub size: usize,
    /// What multiplies the value; 1 if not set. With 0 the inputs are not read.
    pub alpha: anystride_scalar,
    /// What multiplies the addend; 1 if not set. With 0 the addend is not read. It is an error without an addend.
    pub beta: anystride_scalar,
    /// An addend for an operation that has no `t`. It broadcasts to the output.
    pub addend: *const DLTensor,
    /// One of `ANYSTRIDE_ACTIVATION_*`.
    pub activation: i32,
    /// One of `ANYSTRIDE_PRECISION_*`.
    pub precision: i32,
    /// On a GPU, the `cudaStream_t` or `CUstream` to queue the work on; null is the legacy default stream. The CPU
    /// ignores it.
    pub stream: *mut c_void,
    /// The order of an einsum, in place of the search: `path_steps` pairs of positions. As in NumPy, each step takes two
    /// factors out of the list, and appends their product.
    pub path: *const usize,
    /// The number of pairs in `path`, which is one less than that of the operands.
    pub path_steps: usize,
    /// The most bytes of temporaries that may live at once; no bound if 0. An einsum that needs more runs in slices.
    pub max_bytes: usize,
    /// Null, or one flag for each operand but `t`, `ends` and the scales. An operand is conjugated where its flag is not 0.
    pub conj: *const u8,
}

impl anystride_options {
    /// Reads a caller's options. The fields that an earlier release lacks are zero, and those of a later one must be.
    ///
    /// # Safety
    ///
    /// `options` is null, or points to as many bytes as its `size` says.
    pub(crate) unsafe fn read(options: *const Self) -> Result<Self> {
        /// A larger size is taken for an uninitialised one, and not read through.
        const LARGEST: usize = 1024;
        /// The size in the first release.
        const SMALLEST: usize = std::mem::offset_of!(anystride_options, path);
        let known = size_of::<Self>();
        // SAFETY: every field is a number or a raw pointer.
        let mut ours: Self = unsafe { std::mem::zeroed() };
        if options.is_null() {
            return Ok(ours);
        }
        // SAFETY: every release's struct begins with its size.
        let size = unsafe { options.cast::<usize>().read() };
        if size != SMALLEST && !(known..=LARGEST).contains(&size) {
            fail!(Argument, "options.size is {size}; it must be sizeof(anystride_options), which is {known} here");
        }
        // SAFETY: the caller's struct has `size` bytes, and any bytes are valid for our fields.
        let later = unsafe {
            let (shared, later) = std::slice::from_raw_parts(options.cast::<u8>(), size).split_at(size.min(known));
            (&raw mut ours).cast::<u8>().copy_from_nonoverlapping(shared.as_ptr(), shared.len());
            later
        };
        if later.iter().any(|&byte| byte != 0) {
            fail!(Argument, "options sets a field beyond the {known} bytes that {} knows", env!("CARGO_PKG_VERSION"));
        }
        Ok(ours)
    }

    /// Sets all but the addend, the stream and the conjugates.
    ///
    /// # Safety
    ///
    /// `path` is null, or points to `path_steps` pairs.
    pub(crate) unsafe fn apply<'a>(&self, mut op: Op<'a>) -> Result<Op<'a>> {
        match (self.path.is_null(), self.path_steps) {
            (true, 0) => {}
            (true, steps) => fail!(Argument, "options.path is null, but options.path_steps is {steps}"),
            (false, MOST_OPERANDS..) => fail!(Argument, "options.path_steps must be less than {MOST_OPERANDS}"),
            (false, steps) => {
                // SAFETY: the caller's promise.
                op = op.path(unsafe { std::slice::from_raw_parts(self.path.cast::<[usize; 2]>(), steps) })
            }
        }
        if self.max_bytes != 0 {
            op = op.max_bytes(self.max_bytes);
        }
        if let Some(alpha) = self.alpha.read("alpha")? {
            op = op.alpha(alpha);
        }
        if let Some(beta) = self.beta.read("beta")? {
            op = op.beta(beta);
        }
        op = match self.activation {
            ANYSTRIDE_ACTIVATION_NONE => op,
            ANYSTRIDE_ACTIVATION_RELU => op.activation(Activation::Relu),
            ANYSTRIDE_ACTIVATION_GELU => op.activation(Activation::Gelu),
            ANYSTRIDE_ACTIVATION_GELU_TANH => op.activation(Activation::GeluTanh),
            ANYSTRIDE_ACTIVATION_SILU => op.activation(Activation::Silu),
            other => fail!(Argument, "options.activation is {other}; it must be one of ANYSTRIDE_ACTIVATION_*"),
        };
        Ok(op.precision(match self.precision {
            ANYSTRIDE_PRECISION_FULL => Precision::Full,
            ANYSTRIDE_PRECISION_IEEE => Precision::Ieee,
            ANYSTRIDE_PRECISION_TF32 => Precision::Tf32,
            other => fail!(Argument, "options.precision is {other}; it must be one of ANYSTRIDE_PRECISION_*"),
        }))
    }
}
