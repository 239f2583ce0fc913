//! The exported operations.

use std::ffi::{CStr, c_char};

use anystride::internal::device;
use anystride::internal::dlpack::{DLDataType, DLDevice, DLTensor};
use anystride::{Op, Result, View};
use anystride_core::{Storage, fail, within};

use crate::call::{placeholder, run};
use crate::options::anystride_options;
use crate::status::{anystride_status, guarded};

/// Exports operations of the library, each of which takes its operands, then the output and the options.
macro_rules! export {
    ($($(#[$doc:meta])* $symbol:ident = $operation:ident($($operand:ident),*);)*) => {$(
        $(#[$doc])*
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $symbol(
            $($operand: *const DLTensor,)*
            out: *const DLTensor,
            options: *const anystride_options,
        ) -> anystride_status {
            let name = stringify!($operation);
            // SAFETY: the header's contract.
            unsafe { run(name, out, options, |r| Ok(anystride::$operation($(r.view(stringify!($operand), $operand)?),*))) }
        }
    )*};
}

export! {
    /// The sum of a * b over any two shapes with equally many elements, paired in row-major order. `out` is 0-d.
    anystride_dot = dot(a, b);
    /// beta * t + alpha * a x, for `a` of shape [m, k] and `x` of [k].
    anystride_addmv = addmv(t, a, x);
    /// beta * t + alpha * the outer product of `x` of shape [m] and `y` of [n].
    anystride_addr = addr(t, x, y);
    /// beta * t + alpha * a b, for `a` of shape [m, k] and `b` of [k, n].
    anystride_addmm = addmm(t, a, b);
    /// beta * t[i] + alpha * a[i] b[i] for each i, for `a` of shape [batch, m, k] and `b` of [batch, k, n].
    anystride_baddbmm = baddbmm(t, a, b);
    /// beta * t + alpha * the sum of a[i] b[i], for `a` of shape [batch, m, k] and `b` of [batch, k, n].
    anystride_addbmm = addbmm(t, a, b);
    /// beta * t + alpha * a * b by element, summed over the axes where `t` has extent 1. `out` has `t`'s shape.
    anystride_add_product = add_product(t, a, b);
    /// NumPy's matmul: batch axes broadcast, and a 1-d operand is a row or a column.
    anystride_matmul = matmul(a, b);
    /// beta * t + alpha * x, where `t` and `x` broadcast against each other.
    anystride_add = add(t, x);
    /// x, in `out`'s layout and dtype. A copy that converts takes no alpha, addend or activation.
    anystride_copy = copy(x);
    /// |x|.
    anystride_abs = abs(x);
    /// grad * sign(x), where the sign of zero and of NaN is 0.
    anystride_abs_backward = abs_backward(x, grad);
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
    unsafe { run("einsum", out, options, |r| einsum(equation, operands, count, |name, tensor| r.view(name, tensor))) }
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
            |name: &str, tensor| placeholder(tensor).map_err(|cause| within("einsum", within(name, cause)));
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
    view: impl Fn(&str, *const DLTensor) -> Result<View<'a>>,
) -> Result<Op<'a>> {
    if equation.is_null() || (operands.is_null() && count > 0) {
        fail!(Argument, "einsum: `{}` is null", if equation.is_null() { "equation" } else { "operands" });
    }
    // SAFETY: by the contract, and neither pointer is null where it is read.
    unsafe {
        let views = (0..count).map(|index| view(&format!("operand {index}"), operands.add(index).read()));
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
