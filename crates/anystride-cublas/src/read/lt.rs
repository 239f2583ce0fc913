//! `cublasLtMatmul`, whose arguments are mostly descriptors.

use std::ffi::c_int;
use std::hash::Hasher;

use anystride_core::{Activation, Alpha, Number};
use anystride_cuda::OWN_PRODUCT;
use rustc_hash::FxHasher;

use super::{Reading, arithmetic, fingerprint_operands};
use crate::call::{Call, DataType, Matrices};
use crate::loading::{Arguments, LtGetter, LtGetters};
use crate::report::Reason;
use crate::settings;

/// An attribute's number and its bytes.
#[derive(Clone, Copy)]
struct Attribute(c_int, usize);

const COMPUTE_TYPE: Attribute = Attribute(0, 4);
const SCALE_TYPE: Attribute = Attribute(1, 4);
const POINTER_MODE: Attribute = Attribute(2, 4);
const TRANSA: Attribute = Attribute(3, 4);
const TRANSB: Attribute = Attribute(4, 4);
const FILL_MODE: Attribute = Attribute(6, 4);
const EPILOGUE: Attribute = Attribute(7, 4);
const BIAS_POINTER: Attribute = Attribute(8, 8);
const BIAS_BATCH_STRIDE: Attribute = Attribute(10, 8);
const EPILOGUE_AUX_LD: Attribute = Attribute(12, 8);
const BIAS_DATA_TYPE: Attribute = Attribute(26, 4);
/// The operation's attributes that must be 0, or unknown to the library.
const UNUSED_OF_OPERATION: [Attribute; 13] = [
    Attribute(5, 4),  // C's transposition
    Attribute(15, 4), // a limit on the processors to use
    Attribute(17, 8), // A's scale
    Attribute(18, 8), // B's scale
    Attribute(19, 8), // C's scale
    Attribute(20, 8), // D's scale
    Attribute(21, 8), // where D's largest value goes
    Attribute(29, 8), // counters to wait for
    Attribute(30, 8), // counters to set
    Attribute(36, 8), // where D's block scales go
    Attribute(38, 8), // emulation
    Attribute(39, 8), // alpha's batch stride
    Attribute(40, 8), // beta's batch stride
];

const TYPE: Attribute = Attribute(0, 4);
const ORDER: Attribute = Attribute(1, 4);
const ROWS: Attribute = Attribute(2, 8);
const COLUMNS: Attribute = Attribute(3, 8);
const LEADING: Attribute = Attribute(4, 8);
const BATCH_COUNT: Attribute = Attribute(5, 4);
const BATCH_STRIDE: Attribute = Attribute(6, 8);
/// The same for a layout: complex numbers in two planes, and batches of pointers or groups.
const UNUSED_OF_LAYOUT: [Attribute; 2] = [Attribute(7, 8), Attribute(8, 4)];

const FILL_MODE_FULL: i64 = 2;
const EPILOGUE_BIAS: i64 = 4;
/// The words of a `cublasLtMatrixLayoutOpaque_t` that every version has.
const LAYOUT_WORDS: usize = 8;

/// A descriptor that is not null, and the function that reads it.
#[derive(Clone, Copy)]
struct Descriptor(usize, LtGetter);

impl Descriptor {
    /// An attribute's value, or 0 if this version of the library has no such attribute.
    #[inline]
    fn get(self, Attribute(number, bytes): Attribute) -> i64 {
        let mut value = 0;
        // SAFETY: the descriptor is the caller's of `Lt::new`, and the getter writes at most a word to each place.
        unsafe { self.1(self.0, number, &mut value, bytes, &mut 0) };
        if bytes == 4 { (value as i32).into() } else { value as i64 }
    }

    fn uses_any(self, attributes: &[Attribute]) -> bool {
        attributes.iter().any(|&attribute| self.get(attribute) != 0)
    }

    /// The matrices of a layout as the product sees them, and their count, rows and columns.
    fn matrices(self, address: usize, operation: i64) -> Result<(Matrices, [i64; 3]), Reason> {
        let [batch, rows, columns, leading] = [BATCH_COUNT, ROWS, COLUMNS, LEADING].map(|size| self.get(size));
        let stride = if batch > 1 { self.get(BATCH_STRIDE) } else { 0 };
        let (strides, line) = match self.get(ORDER) {
            _ if self.uses_any(&UNUSED_OF_LAYOUT) => return Err(Reason::Attribute),
            0 => ([stride, 1, leading], rows),
            1 => ([stride, leading, 1], columns),
            _ => return Err(Reason::Attribute),
        };
        if batch.min(rows).min(columns) < 0 || leading < line {
            return Err(Reason::Arguments);
        }
        let stored = Matrices { address, data_type: DataType(self.get(TYPE) as c_int), strides, conjugated: false };
        let extents = if operation == 0 { [batch, rows, columns] } else { [batch, columns, rows] };
        Ok((stored.operated(operation as c_int)?, extents))
    }
}

/// A call of `cublasLtMatmul`.
pub struct Lt {
    handle: usize,
    operation: Descriptor,
    /// Those of A, B, C and D, as are `addresses`.
    layouts: [Descriptor; 4],
    addresses: [usize; 4],
    scale_type: DataType,
    /// alpha and beta.
    scalars: Result<[Number; 2], Reason>,
    stream: usize,
}

impl Lt {
    /// `None` if a handle or a descriptor is null.
    ///
    /// # Safety
    /// The arguments must be those of a call to `cublasLtMatmul`, and the getters those of its library.
    #[inline]
    pub unsafe fn new(getters: LtGetters, mut arguments: Arguments) -> Option<Self> {
        // SAFETY: it has sixteen. The algorithm and the workspace are of no use to us.
        let [handle, operation, alpha, a, of_a, b, of_b, beta, c, of_c, d, of_d, _, _, _, stream] =
            std::array::from_fn(|_| unsafe { arguments.word() });
        if [handle, operation, of_a, of_b, of_c, of_d].contains(&0) {
            return None;
        }
        let operation = Descriptor(operation, getters.operation);
        let scale_type = DataType(operation.get(SCALE_TYPE) as c_int);
        // SAFETY: in the pointer mode 0 they lie in the host's memory, and are of the scale type.
        let read = |at| unsafe { scale_type.read(at) };
        let scalars = match operation.get(POINTER_MODE) {
            0 => read(alpha).and_then(|alpha| Ok([alpha, read(beta)?])),
            _ => Err(Reason::DevicePointers),
        };
        let layouts = [of_a, of_b, of_c, of_d].map(|layout| Descriptor(layout, getters.layout));
        Some(Self { handle, operation, layouts, addresses: [a, b, c, d], scale_type, scalars, stream })
    }

    /// The bias, which is a column that is added to each of the output's.
    fn bias(&self, out: Matrices) -> Result<Matrices, Reason> {
        // The default, -1, is the output's type.
        if ![-1, out.data_type.0.into()].contains(&self.operation.get(BIAS_DATA_TYPE)) {
            return Err(Reason::Attribute);
        }
        let [address, stride] = [BIAS_POINTER, BIAS_BATCH_STRIDE].map(|attribute| self.operation.get(attribute));
        if address == 0 {
            return Err(Reason::Attribute);
        }
        Ok(Matrices { address: address as usize, strides: [stride, 1, 0], ..out })
    }
}

impl Reading for Lt {
    #[inline]
    fn fingerprint(&self, hasher: &mut FxHasher) {
        hasher.write_usize(self.handle);
        hasher.write_i32(self.scale_type.0);
        for attribute in [COMPUTE_TYPE, TRANSA, TRANSB, EPILOGUE] {
            hasher.write_i64(self.operation.get(attribute));
        }
        // Asking for each of the layouts' attributes would take longer than all the rest. Nothing is made of their
        // bytes but that equal ones describe equal matrices.
        for Descriptor(layout, _) in self.layouts {
            // SAFETY: NVIDIA's header declares a layout as an array of at least so many words.
            let words = unsafe { (layout as *const [u64; LAYOUT_WORDS]).read_unaligned() };
            words.into_iter().for_each(|word| hasher.write_u64(word));
        }
        fingerprint_operands(hasher, self.addresses, self.scalars);
    }

    fn shape(&self) -> ([DataType; 2], [i64; 4]) {
        let [a, .., d] = self.layouts;
        let k = a.get(if self.operation.get(TRANSA) == 0 { COLUMNS } else { ROWS });
        ([a, d].map(|layout| DataType(layout.get(TYPE) as c_int)), [d.get(BATCH_COUNT), d.get(ROWS), d.get(COLUMNS), k])
    }

    fn call(&self) -> Result<Call, Reason> {
        let operation = self.operation;
        if operation.get(EPILOGUE_AUX_LD) == OWN_PRODUCT {
            return Err(Reason::Own);
        }
        let ([alpha, beta], (bits, precision)) = (self.scalars?, arithmetic(operation.get(COMPUTE_TYPE) as c_int)?);
        let epilogue = operation.get(EPILOGUE);
        let activation = match epilogue & !EPILOGUE_BIAS {
            0 | 1 => Activation::None,
            2 => Activation::Relu,
            32 => Activation::GeluTanh,
            _ => return Err(Reason::Epilogue),
        };

        let matrices = |index: usize, operation| self.layouts[index].matrices(self.addresses[index], operation);
        let ((a, of_a), (b, of_b)) = (matrices(0, operation.get(TRANSA))?, matrices(1, operation.get(TRANSB))?);
        let ((c, of_c), (out, of_out @ [batch, m, n])) = (matrices(2, 0)?, matrices(3, 0)?);
        let k = of_a[2];
        if a.data_type.scalars(bits) != Some(self.scale_type) || c.data_type != out.data_type {
            return Err(Reason::Dtype);
        }
        let [order_of_c, order] = [2, 3].map(|index| self.layouts[index].get(ORDER));
        if [of_a, of_b, of_c] != [[batch, m, k], [batch, k, n], of_out] || order_of_c != order {
            return Err(Reason::Arguments);
        }
        if operation.uses_any(&UNUSED_OF_OPERATION) || operation.get(FILL_MODE) != FILL_MODE_FULL {
            return Err(Reason::Attribute);
        }
        // cuBLASLt has its epilogues for real column-major outputs, and our formula has one addend.
        let has_bias = epilogue & EPILOGUE_BIAS != 0;
        let is_complex = out.data_type != out.data_type.real();
        if epilogue != 1 && (order != 0 || is_complex) || has_bias && Alpha::of(beta) != Alpha::Zero {
            return Err(Reason::Epilogue);
        }
        let (addend, beta) = if has_bias { (self.bias(out)?, Number::Float(1.0)) } else { (c, beta) };
        let (precision, stream) = (settings::precision(precision, a.data_type), self.stream as *mut _);
        Ok(Call {
            sizes: [batch, m, n, k],
            a,
            b,
            addend,
            out,
            alpha,
            beta,
            by_pointer: false,
            triangle: None,
            activation,
            precision,
            stream,
        })
    }
}
