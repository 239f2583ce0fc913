//! Products by cuBLASLt: describing one, choosing a sound algorithm for it, and running it.

use std::ffi::{c_int, c_void};

use anystride_core::{DType, Result, Storage, fail};
use parking_lot::Mutex;

use super::Values;
use crate::load::cublaslt::{self as lt, Algorithm, Candidate, Functions, LtHandle, LtLayout, LtOperation};
use crate::order::Stream;
use crate::program::{Address, Gemm, Matrix, ScaleMode};
use crate::tuning::runtime::VENDOR_CANDIDATES;

/// A reason to use our own kernels.
type Refusal = String;

/// One GPU's cuBLASLt handle, made on first use.
#[derive(Default)]
pub struct Vendor(Mutex<Option<LtHandle>>);

/// A product with its descriptors and algorithm.
pub struct Product {
    functions: &'static Functions,
    handle: LtHandle,
    operation: Descriptor<LtOperation>,
    /// Held from setting the operation's pointers until the product is queued.
    pointers: Mutex<()>,
    /// Of a, b, the addend and the output.
    layouts: [Descriptor<LtLayout>; 4],
    algorithm: Algorithm,
    workspace: usize,
}

/// A descriptor, which lives in host memory.
struct Descriptor<T: Copy> {
    raw: T,
    destroy: unsafe extern "C" fn(T) -> u32,
}

impl<T: Copy + Default> Descriptor<T> {
    fn new(create: impl FnOnce(*mut T) -> u32, destroy: unsafe extern "C" fn(T) -> u32) -> Result<Self, Refusal> {
        let mut raw = Default::default();
        check("making a descriptor", create(&mut raw))?;
        Ok(Self { raw, destroy })
    }

    fn set<Value>(
        &self,
        setter: unsafe extern "C" fn(T, u32, *const c_void, usize) -> u32,
        name: u32,
        value: Value,
    ) -> Result<(), Refusal> {
        // SAFETY: the descriptor is alive, and the library checks the value's size against the attribute's.
        check("setting an attribute", unsafe { setter(self.raw, name, (&raw const value).cast(), size_of::<Value>()) })
    }
}

impl<T: Copy> Drop for Descriptor<T> {
    fn drop(&mut self) {
        // SAFETY: nothing uses it again; queued products have copied what they need.
        unsafe { (self.destroy)(self.raw) };
    }
}

fn check(action: &str, status: u32) -> Result<(), Refusal> {
    if status == 0 { Ok(()) } else { Err(format!("{action} gave status {status}")) }
}

impl Vendor {
    /// Prepares a product that uses at most this much workspace. The context must be current.
    pub fn product(&self, gemm: &Gemm, workspace: usize) -> Result<Product, Refusal> {
        let f = &lt::get()?.functions;
        let handle = self.handle(f)?;
        let operation = operation(f, gemm)?;
        let [batch, m, n, k] = gemm.sizes;
        let layouts = [
            layout(f, &gemm.a, gemm.input, [batch, m, k])?,
            layout(f, &gemm.b, gemm.scales.map_or(gemm.input, |scales| scales.second), [batch, k, n])?,
            layout(f, &gemm.addend, gemm.output, [batch, m, n])?,
            layout(f, &gemm.out, gemm.output, [batch, m, n])?,
        ];

        // SAFETY: it writes one handle.
        let create = |raw| unsafe { (f.cublasLtMatmulPreferenceCreate)(raw) };
        let preference = Descriptor::new(create, f.cublasLtMatmulPreferenceDestroy)?;
        let setter = f.cublasLtMatmulPreferenceSetAttribute;
        preference.set(setter, lt::PREF_MAX_WORKSPACE_BYTES, workspace as u64)?;
        if gemm.output != gemm.input.accumulator() {
            // The other ways of splitting k round partial sums to the output's type.
            preference.set(setter, lt::PREF_REDUCTION_SCHEME_MASK, lt::REDUCTION_SCHEME_COMPUTE_TYPE)?;
        }
        if gemm.input.is_complex() {
            // Those lose a part that is much smaller than the other.
            preference.set(setter, lt::PREF_IMPL_MASK, !lt::NUMERICAL_IMPL_FLAGS_GAUSSIAN)?;
        }
        for (name, matrix, dtype) in [
            (lt::PREF_MIN_ALIGNMENT_A_BYTES, &gemm.a, gemm.input),
            (lt::PREF_MIN_ALIGNMENT_B_BYTES, &gemm.b, gemm.input),
            (lt::PREF_MIN_ALIGNMENT_C_BYTES, &gemm.addend, gemm.output),
            (lt::PREF_MIN_ALIGNMENT_D_BYTES, &gemm.out, gemm.output),
        ] {
            preference.set(setter, name, alignment(matrix, dtype, batch))?;
        }

        let mut candidates = [Candidate::default(); VENDOR_CANDIDATES];
        let [a, b, addend, out] = layouts.each_ref().map(|layout| layout.raw);
        let (most, first, mut count) = (VENDOR_CANDIDATES as c_int, candidates.as_mut_ptr(), 0);
        // SAFETY: the descriptors are alive, and it writes at most as many results as there is room for.
        check("the search for an algorithm", unsafe {
            let (operation, preference) = (operation.raw, preference.raw);
            (f.cublasLtMatmulAlgoGetHeuristic)(
                handle, operation, a, b, addend, out, preference, most, first, &mut count,
            )
        })?;
        let usable = |one: &Candidate| one.status == 0 && one.workspace <= workspace && is_sound(f, &one.algorithm, k);
        let best = candidates.into_iter().take(count as usize).find(usable);
        let Candidate { algorithm, workspace, .. } = best.ok_or("it has no sound algorithm")?;
        Ok(Product { functions: f, handle, operation, pointers: Mutex::default(), layouts, algorithm, workspace })
    }

    fn handle(&self, f: &Functions) -> Result<LtHandle, Refusal> {
        let mut slot = self.0.lock();
        if let Some(handle) = *slot {
            return Ok(handle);
        }
        let mut raw = Default::default();
        // SAFETY: it writes one handle.
        check("cublasLtCreate", unsafe { (f.cublasLtCreate)(&mut raw) })?;
        Ok(*slot.insert(raw))
    }
}

/// From CUDA 12.6 to 13.4, algorithm 66 can give wrong sums when it splits k unevenly.
fn is_sound(f: &Functions, algorithm: &Algorithm, k: usize) -> bool {
    let get = |name| {
        let (mut value, mut written) = (0, 0);
        // SAFETY: both attributes are one `i32`.
        let status = unsafe { (f.cublasLtMatmulAlgoConfigGetAttribute)(algorithm, name, &mut value, 4, &mut written) };
        (status == 0).then_some(value)
    };
    match (get(lt::ALGO_CONFIG_ID), get(lt::ALGO_CONFIG_SPLITK_NUM)) {
        (Some(id), Some(splits)) => id != 66 || splits <= 1 || k.is_multiple_of(splits as usize),
        _ => false,
    }
}

/// What divides the address of every column. The search never sees the pointers, and assumes 256 unless told.
fn alignment(matrix: &Matrix, dtype: DType, batch: usize) -> u32 {
    let strides = matrix.leading | if batch > 1 { matrix.batch_stride } else { 0 };
    1 << (matrix.address.alignment() | (strides * dtype.bytes())).trailing_zeros()
}

fn data_type(dtype: DType) -> Result<u32, Refusal> {
    Ok(match dtype {
        DType::F16 => lt::R_16F,
        DType::BF16 => lt::R_16BF,
        DType::F8E4M3 => lt::R_8F_E4M3,
        DType::F8E5M2 => lt::R_8F_E5M2,
        DType::F32 => lt::R_32F,
        DType::F64 => lt::R_64F,
        DType::Complex64 => lt::C_32F,
        DType::Complex128 => lt::C_64F,
        other => return Err(format!("it does not take {other}")),
    })
}

/// Only these pairs of types are passed on: some versions run others, and misread the inputs.
fn compute_type(gemm: &Gemm) -> Result<u32, Refusal> {
    // The pedantic types stop a variable meant for another library from lowering our precision.
    let is_set = |name| std::env::var_os(name).is_some_and(|value| value != "0");
    Ok(match (gemm.input.real(), gemm.output.real()) {
        (DType::F16, DType::F16 | DType::F32) | (DType::BF16, DType::BF16 | DType::F32) => lt::COMPUTE_32F,
        (DType::F8E4M3 | DType::F8E5M2, DType::F16 | DType::BF16 | DType::F32) => lt::COMPUTE_32F,
        (DType::F32, DType::F32) if gemm.tf32 => lt::COMPUTE_32F_FAST_TF32,
        (DType::F32, DType::F32) if is_set("NVIDIA_TF32_OVERRIDE") || is_set("CUBLAS_EMULATE_SINGLE_PRECISION") => {
            lt::COMPUTE_32F_PEDANTIC
        }
        (DType::F32, DType::F32) => lt::COMPUTE_32F,
        (DType::F64, DType::F64) if is_set("CUBLAS_EMULATE_DOUBLE_PRECISION") => lt::COMPUTE_64F_PEDANTIC,
        (DType::F64, DType::F64) => lt::COMPUTE_64F,
        (input, output) => return Err(format!("it does not multiply {input} into {output}")),
    })
}

fn operation(f: &Functions, gemm: &Gemm) -> Result<Descriptor<LtOperation>, Refusal> {
    let (compute, scale) = (compute_type(gemm)?, data_type(gemm.input.accumulator())?);
    // SAFETY: it writes one handle.
    let create = |raw| unsafe { (f.cublasLtMatmulDescCreate)(raw, compute, scale) };
    let operation = Descriptor::new(create, f.cublasLtMatmulDescDestroy)?;
    let setter = f.cublasLtMatmulDescSetAttribute;
    for (name, matrix) in [(lt::DESC_TRANSA, gemm.a), (lt::DESC_TRANSB, gemm.b)] {
        let transposing = if matrix.conjugated { lt::OP_C } else { lt::OP_T };
        operation.set(setter, name, if matrix.transposed { transposing } else { lt::OP_N })?;
    }
    let epilogue = if gemm.bias.is_some() { lt::EPILOGUE_BIAS } else { lt::EPILOGUE_DEFAULT };
    operation.set(setter, lt::DESC_EPILOGUE, epilogue)?;
    operation.set(setter, lt::DESC_EPILOGUE_AUX_LD, crate::OWN_PRODUCT)?;
    let modes = gemm
        .scales
        .iter()
        .flat_map(|scales| [lt::DESC_A_SCALE_MODE, lt::DESC_B_SCALE_MODE].into_iter().zip(scales.modes));
    // Versions before 12.9 have only the default.
    for (name, mode) in modes.filter(|&(_, mode)| mode != ScaleMode::Tensor) {
        operation.set(setter, name, mode as i32)?;
    }
    for (name, address) in pointers(gemm) {
        // The search looks only at the pointer's alignment. Each call sets the real one.
        operation.set(setter, name, 0x100 + u64::from(address.residue))?;
    }
    Ok(operation)
}

/// The pointers that are attributes of the operation.
fn pointers(gemm: &Gemm) -> impl Iterator<Item = (u32, Address)> {
    let names = [lt::DESC_A_SCALE_POINTER, lt::DESC_B_SCALE_POINTER];
    let scales = gemm.scales.into_iter().flat_map(move |scales| names.into_iter().zip(scales.addresses));
    gemm.bias.map(|bias| (lt::DESC_BIAS_POINTER, bias)).into_iter().chain(scales)
}

fn layout(
    f: &Functions,
    matrix: &Matrix,
    dtype: DType,
    [batch, rows, columns]: [usize; 3],
) -> Result<Descriptor<LtLayout>, Refusal> {
    let (rows, columns) = if matrix.transposed { (columns, rows) } else { (rows, columns) };
    let element = data_type(dtype)?;
    // SAFETY: it writes one handle.
    let create = |raw| unsafe {
        (f.cublasLtMatrixLayoutCreate)(raw, element, rows as u64, columns as u64, matrix.leading as i64)
    };
    let layout = Descriptor::new(create, f.cublasLtMatrixLayoutDestroy)?;
    if batch > 1 {
        let setter = f.cublasLtMatrixLayoutSetAttribute;
        layout.set(setter, lt::LAYOUT_BATCH_COUNT, i32::try_from(batch).or(Err("the batch is too large"))?)?;
        layout.set(setter, lt::LAYOUT_STRIDED_BATCH_OFFSET, matrix.batch_stride as i64)?;
    }
    Ok(layout)
}

impl Product {
    /// The bytes of workspace that it needs.
    pub fn workspace(&self) -> usize {
        self.workspace
    }

    /// Queues it.
    ///
    /// # Safety
    /// `gemm` must be the one that it was made from, and its matrices and the workspace must be valid.
    pub(super) unsafe fn run(&self, stream: &Stream, gemm: &Gemm, values: &Values, workspace: u64) -> Result<()> {
        let f = self.functions;
        let [alpha, beta] = [gemm.alpha, gemm.beta].map(|scalar| values.scalar(scalar, gemm.input.accumulator()));
        let [a, b, addend, out] = [gemm.a, gemm.b, gemm.addend, gemm.out].map(|matrix| values.address(matrix.address));
        let [a_layout, b_layout, addend_layout, out_layout] = self.layouts.each_ref().map(|layout| layout.raw);
        let addend_layout = if gemm.addend == gemm.out { out_layout } else { addend_layout };
        let workspace = if self.workspace == 0 { 0 } else { workspace };
        let _held = pointers(gemm).next().map(|_| self.pointers.lock());
        let set = |(name, address)| self.operation.set(f.cublasLtMatmulDescSetAttribute, name, values.address(address));
        // SAFETY: the descriptors are alive, the factors have the scale type, and the caller vouches for the memory.
        #[rustfmt::skip]
        let multiply = || unsafe {
            (f.cublasLtMatmul)(
                self.handle, self.operation.raw,
                &alpha, a, a_layout, b, b_layout,
                &beta, addend, addend_layout, out, out_layout,
                &self.algorithm, workspace, self.workspace, stream.raw(),
            )
        };
        if let Err(why) = pointers(gemm).try_for_each(set).and_then(|()| check("cublasLtMatmul", multiply())) {
            fail!(Device, "{why} for {gemm:?}");
        }
        Ok(())
    }
}
