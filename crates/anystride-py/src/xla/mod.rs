//! The function that XLA calls for `anystride.jax`'s primitives. It uses no Python, and waits for nothing.

mod abi;
mod runtime;

use std::ffi::{CString, c_int, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::ptr::{self, NonNull};
use std::{slice, str};

use anystride::internal::dlpack::{Foreign, Place};
use anystride::{DType, ErrorKind, Op, Result, View, internal};
use anystride_core::{Layout, error, fail};
use pyo3::prelude::*;

use self::abi::{Buffers, Failure, Frame, Prefixed, Span};
use self::runtime::Runtime;
use crate::request::{ACTIVATIONS, PRECISIONS};
use crate::threads;

/// The handler for one kind of device, in the capsule that `jax.ffi.register_ffi_target` takes.
#[pyfunction]
pub fn xla_handler(py: Python<'_>, on_gpu: bool) -> PyResult<Bound<'_, PyAny>> {
    let handler: abi::Function<Frame> = if on_gpu { handle::<true> } else { handle::<false> };
    // SAFETY: the capsule has no name and no destructor, and a function lives for good.
    unsafe { Bound::from_owned_ptr_or_err(py, pyo3::ffi::PyCapsule_New(handler as *mut c_void, ptr::null(), None)) }
}

/// # Safety
///
/// `frame` is a valid call frame of XLA's, for a device of this kind.
unsafe extern "C" fn handle<const ON_GPU: bool>(frame: *mut Prefixed<Frame>) -> Failure {
    // SAFETY: the caller's promise covers all that the frame points to.
    unsafe {
        let (extension, frame) = ((*frame).extension, &(*frame).fields);
        if !extension.is_null() && (*extension).kind == abi::METADATA {
            // It claims no traits: a command buffer would replay the call without its scratch.
            let metadata = (*extension).metadata;
            ((*metadata).version, (*metadata).traits) = (Prefixed::new(abi::VERSION), 0);
            return ptr::null_mut();
        }
        let runtime = Runtime::of(frame);
        let (code, message) = match panic::catch_unwind(AssertUnwindSafe(|| run(frame, runtime, ON_GPU))) {
            Ok(Ok(())) => return ptr::null_mut(),
            Ok(Err(cause)) if cause.kind() == ErrorKind::OutOfMemory => (abi::RESOURCE_EXHAUSTED, cause.to_string()),
            Ok(Err(cause)) => (abi::INVALID_ARGUMENT, cause.to_string()),
            Err(_) => (abi::INTERNAL, "a bug in anystride stopped the call".to_owned()),
        };
        runtime.error(code, &CString::new(message).unwrap_or_default())
    }
}

/// # Safety
///
/// As for [`handle`].
unsafe fn run(frame: &Frame, runtime: Runtime, on_gpu: bool) -> Result<()> {
    let (place, stream) = if on_gpu { runtime.gpu()? } else { (Place::Cpu, ptr::null_mut()) };
    // SAFETY: XLA keeps the stream and the buffers until the work that is queued on that stream has run, and lends the
    // result to this call alone.
    unsafe {
        let device = if on_gpu { internal::device(place, stream)? } else { threads::cpu() };
        let (operands, results) = (arrays(&frame.operands.fields, place)?, arrays(&frame.results.fields, place)?);
        let [result] = &results[..] else { fail!(Argument, "a product has one result, not {}", results.len()) };
        let mut views = operands.iter().map(|array| array.view(&device)).collect::<Result<Vec<_>>>()?;
        for (at, view) in views.iter_mut().enumerate() {
            let is_set = |flags| attribute(frame, flags).is_some_and(|flags| flags.as_bytes().get(at) == Some(&b'1'));
            if is_set("conj") {
                *view = view.conj();
            }
            if is_set("t") {
                *view = view.t()?;
            }
        }
        let (op, mut out) = (operation(frame, &views)?, result.view_mut(&device)?);
        internal::with_allocator(&|bytes| runtime.allocate(bytes), false, || internal::write_checked(&op, &mut out))
    }
}

/// One of the call's attributes. All are strings, which the primitives write.
///
/// # Safety
///
/// As for [`handle`].
unsafe fn attribute<'f>(frame: &'f Frame, name: &str) -> Option<&'f str> {
    let all = &frame.attributes.fields;
    // SAFETY: the frame has this many attributes, and a string is a span.
    unsafe {
        let text = |span: *const Span| str::from_utf8(items((*span).start, (*span).len as i64)).unwrap_or_default();
        let at = items(all.names, all.count).iter().position(|&known| text(known) == name)?;
        (*all.kinds.add(at) == abi::STRING).then(|| text((*all.values.add(at)).cast()))
    }
}

/// The operation that the attributes describe.
///
/// # Safety
///
/// As for [`handle`].
unsafe fn operation<'v>(frame: &Frame, views: &'v [View<'v>]) -> Result<Op<'v>> {
    // SAFETY: the caller's promise.
    let attribute = |name| unsafe { attribute(frame, name) };
    let malformed = |text: &str| error(ErrorKind::Argument, format!("einsum has the malformed attribute `{text}`"));
    let number = |text: &str| text.parse::<usize>().map_err(|_| malformed(text));

    let equation = attribute("equation").unwrap_or_default();
    let mut op = match (views, attribute("addend")) {
        ([a, b, ends], _) if attribute("grouped").is_some() => anystride::grouped_matmul(a, b, ends),
        ([factors @ .., addend], Some(_)) => anystride::einsum(equation, factors).plus(addend),
        _ => anystride::einsum(equation, views),
    };
    if let Some(name) = attribute("precision") {
        op = op.precision(PRECISIONS.iter().find(|x| x.0 == name).ok_or_else(|| malformed(name))?.1);
    }
    if let Some(name) = attribute("activation") {
        op = op.activation(ACTIVATIONS.iter().find(|x| x.0 == name).ok_or_else(|| malformed(name))?.1);
    }
    if let Some(path) = attribute("path") {
        let steps = path.split_terminator(',').map(|step| step.split(' ').map(number).collect::<Result<Vec<_>>>());
        op = op.path(steps.collect::<Result<Vec<_>>>()?);
    }
    if let Some(bytes) = attribute("max_bytes") {
        op = op.max_bytes(number(bytes)?);
    }
    Ok(op)
}

/// # Safety
///
/// As for [`handle`].
unsafe fn arrays(list: &Buffers, place: Place) -> Result<Vec<Foreign>> {
    // SAFETY: the list has this many buffers, and each as many extents as its rank.
    let array = |&buffer: &*const Prefixed<abi::Buffer>| unsafe {
        let buffer = &(*buffer).fields;
        let shape: Vec<_> = items(buffer.shape, buffer.rank).iter().map(|&extent| extent as usize).collect();
        let strides = Layout::row_major(&shape)?.strides().into();
        Ok(Foreign { pointer: buffer.data, place, dtype: dtype(buffer.dtype)?, shape: shape.into(), strides })
    };
    // SAFETY: as above.
    unsafe { items(list.buffers, list.count) }.iter().map(array).collect()
}

fn dtype(code: c_int) -> Result<DType> {
    Ok(match code {
        1 => DType::Bool,
        2 => DType::I8,
        3 => DType::I16,
        4 => DType::I32,
        5 => DType::I64,
        6 => DType::U8,
        7 => DType::U16,
        8 => DType::U32,
        9 => DType::U64,
        10 => DType::F16,
        11 => DType::F32,
        12 => DType::F64,
        15 => DType::Complex64,
        16 => DType::BF16,
        18 => DType::Complex128,
        19 => DType::F8E5M2,
        20 => DType::F8E4M3,
        _ => fail!(DType, "XLA's element type {code} is not supported"),
    })
}

/// # Safety
///
/// `first` points to `count` items that outlive `'a`, or `count` is 0.
unsafe fn items<'a, T>(first: *const T, count: i64) -> &'a [T] {
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts(if count == 0 { NonNull::dangling().as_ptr() } else { first }, count as usize) }
}
