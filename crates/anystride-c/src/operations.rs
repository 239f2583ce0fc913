//! The exported operations.

use std::ffi::{CStr, c_char, c_void};

use anystride::internal::dlpack::{DLDataType, DLDevice, DLTensor};
use anystride::internal::{device, quantize_into};
use anystride::{Op, Result, View};
use anystride_core::{Storage, fail, within};

use crate::call::{Reader, placeholder, run};
use crate::options::anystride_options;
use crate::status::{anystride_status, guarded};

/// Exports operations of the library, each of which takes its addend `t` if it has one, its numbered factors, the
/// output and the options.
macro_rules! export {
    ($($(#[$doc:meta])* $symbol:ident = $operation:ident($($t:ident)?; $($factor:ident $position:literal),*);)*) => {$(
        $(#[$doc])*
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $symbol(
            $($t: *const DLTensor,)?
            $($factor: *const DLTensor,)*
            out: *const DLTensor,
            options: *const anystride_options,
        ) -> anystride_status {
            // SAFETY: the header's contract.
            unsafe {
                run(stringify!($operation), out, options, |r| {
                    $(let $t = r.view(stringify!($t), $t)?;)?
                    Ok(anystride::$operation($($t,)? $(r.factor($position, stringify!($factor), $factor)?),*))
                })
            }
        }
    )*};
}

export! {
    /// The sum of a * b over any two shapes with equally many elements, paired in row-major order. `out` is 0-d.
    anystride_dot = dot(; a 0, b 1);
    /// beta * t + alpha * a x, for `a` of shape [m, k] and `x` of [k].
    anystride_addmv = addmv(t; a 0, x 1);
    /// beta * t + alpha * the outer product of `x` of shape [m] and `y` of [n].
    anystride_addr = addr(t; x 0, y 1);
    /// beta * t + alpha * a b, for `a` of shape [m, k] and `b` of [k, n].
    anystride_addmm = addmm(t; a 0, b 1);
    /// beta * t[i] + alpha * a[i] b[i] for each i, for `a` of shape [batch, m, k] and `b` of [batch, k, n].
    anystride_baddbmm = baddbmm(t; a 0, b 1);
    /// beta * t + alpha * the sum of a[i] b[i], for `a` of shape [batch, m, k] and `b` of [batch, k, n].
    anystride_addbmm = addbmm(t; a 0, b 1);
    /// beta * t + alpha * a * b by element, summed over the axes where `t` has extent 1. `out` has `t`'s shape.
    anystride_add_product = add_product(t; a 0, b 1);
    /// NumPy's matmul: batch axes broadcast, and a 1-d operand is a row or a column.
    anystride_matmul = matmul(; a 0, b 1);
    /// beta * t + alpha * x, where `t` and `x` broadcast against each other.
    anystride_add = add(t; x 0);
    /// x, in `out`'s layout and dtype. A copy that converts takes no alpha, addend or activation.
    anystride_copy = copy(; x 0);
    /// |x|, which is real.
    anystride_abs = abs(; x 0);
    /// grad * sign(x), where the sign of zero and of NaN is 0. That of a complex `x` is x / |x|.
    anystride_abs_backward = abs_backward(; x 0, grad 1);
}

/// A product for each of G groups, whose running totals are in `ends`: int32 or int64, on the operands' device. The
/// shapes of `a`, `b` and `out` are [M, k], [G, k, n] and [M, n]; or [G, m, k], [k, N] and [m, N]; or [m, K], [K, n] and
/// [G, m, n]. The capital extent is the one that is cut.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn anystride_grouped_matmul(
    a: *const DLTensor,
    b: *const DLTensor,
    ends: *const DLTensor,
    out: *const DLTensor,
    options: *const anystride_options,
) -> anystride_status {
    // SAFETY: the header's contract.
    unsafe {
        run("grouped_matmul", out, options, |r| {
            Ok(anystride::grouped_matmul(r.factor(0, "a", a)?, r.factor(1, "b", b)?, r.view("ends", ends)?))
        })
    }
}

/// The matmul of a * a_scale and b * b_scale. Each operand is an 8-bit float or int8, or else a half type. A scale is
/// float32, or null for none. It has its operand's rank, and along an axis of n the extent 1, n, or n / 128 rounded up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn anystride_scaled_matmul(
    a: *const DLTensor,
    b: *const DLTensor,
    a_scale: *const DLTensor,
    b_scale: *const DLTensor,
    out: *const DLTensor,
    options: *const anystride_options,
) -> anystride_status {
    // SAFETY: the header's contract.
    unsafe {
        run("scaled_matmul", out, options, |r| {
            let (a, b) = (r.view("a", a)?, r.view("b", b)?);
            Ok(anystride::scaled_matmul(a, b, r.optional("a_scale", a_scale)?, r.optional("b_scale", b_scale)?))
        })
    }
}

/// Writes `x` as 8-bit `values` and a `scale`, for `anystride_scaled_matmul`. The scale's extents say which elements
/// share one. No two of the tensors may overlap. `stream` is as in the options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn anystride_quantize(
    x: *const DLTensor,
    values: *const DLTensor,
    scale: *const DLTensor,
    stream: *mut c_void,
) -> anystride_status {
    // SAFETY: the header's contract, and `quantize_into` refuses any overlap.
    guarded(|| unsafe {
        let r = Reader::new("quantize", "values", values, stream)?;
        quantize_into(&r.view("x", x)?, &mut r.output("values", values)?, &mut r.output("scale", scale)?)
    })
}

/// NumPy's einsum of `count` operands, from 1 to 10,000. An ellipsis that the output lacks is summed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn anystride_einsum(
    equation: *const c_char,
    operands: *const *const DLTensor,
    count: usize,
    out: *const DLTensor,
    options: *const anystride_options,
) -> anystride_status {
    // SAFETY: the header's contract: `equation` is a C string, and `operands` points to `count` pointers.
    unsafe { run("einsum", out, options, |r| einsum(equation, operands, count, |at, name, x| r.factor(at, name, x))) }
}

/// Sets the `ndim`, the extents and the `dtype` of `out` to those of an einsum's result. `out->ndim` says how many
/// extents `out->shape` has room for; 64 is always enough. Of the operands it reads only the shapes and the dtypes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn anystride_einsum_result(
    equation: *const c_char,
    operands: *const *const DLTensor,
    count: usize,
    out: *mut DLTensor,
) -> anystride_status {
    // SAFETY: as for `anystride_einsum`, and `out` has room for the extents that it says.
    guarded(|| unsafe {
        let placeholder =
            |_, name: &str, tensor| placeholder(tensor).map_err(|cause| within("einsum", within(name, cause)));
        let (shape, dtype) = einsum(equation, operands, count, placeholder)?.result()?;
        let Some(out) = out.as_mut() else { fail!(Argument, "einsum: `out` is null") };
        let room = if out.shape.is_null() { 0 } else { out.ndim.max(0) as usize };
        if room < shape.len() {
            fail!(Shape, "einsum: the result is {shape:?}, but `out` has room for {room} extents");
        }
        for (axis, &extent) in shape.iter().enumerate() {
            out.shape.cast_mut().add(axis).write(extent as i64);
        }
        out.ndim = shape.len() as i32;
        out.dtype = DLDataType { code: dtype.facts().dlpack_code, bits: dtype.bits() as u8, lanes: 1 };
        Ok(())
    })
}

/// # Safety
///
/// `equation` is null or a C string, and `operands` is null or points to `count` pointers.
unsafe fn einsum<'a>(
    equation: *const c_char,
    operands: *const *const DLTensor,
    count: usize,
    view: impl Fn(usize, &str, *const DLTensor) -> Result<View<'a>>,
) -> Result<Op<'a>> {
    if equation.is_null() || (operands.is_null() && count > 0) {
        fail!(Argument, "einsum: `{}` is null", if equation.is_null() { "equation" } else { "operands" });
    }
    // SAFETY: by the contract, and neither pointer is null where it is read.
    unsafe {
        let views = (0..count).map(|index| view(index, &format!("operand {index}"), operands.add(index).read()));
        Ok(anystride::einsum(&CStr::from_ptr(equation).to_string_lossy(), views.collect::<Result<Vec<_>>>()?))
    }
}

/// Gives the scratch memory that the library has cached on a device back to the system.
#[unsafe(no_mangle)]
pub extern "C" fn anystride_trim(place: DLDevice) -> anystride_status {
    // SAFETY: the default stream is always valid.
    let trim = || unsafe { device(place.place()?, std::ptr::null_mut()) }?.trim();
    guarded(|| trim().map_err(|cause| within("trim", cause)))
}
