//! The exported operations.

use std::ffi::{CStr, c_char};

use anystride::Result;
use anystride::internal::device;
use anystride::internal::dlpack::{DLDevice, DLTensor};
use anystride_core::{fail, within};

use crate::call::run;
use crate::options::anystride_options;
use crate::status::{anystride_status, guarded};

/// The sum of a * b over any two shapes with equally many elements, paired in row-major order. `out` is 0-d.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn anystride_dot(
    a: *const DLTensor,
    b: *const DLTensor,
    out: *const DLTensor,
    options: *const anystride_options,
) -> anystride_status {
    // SAFETY: the header's contract.
    unsafe { run("dot", out, options, |r| Ok(anystride::dot(r.view("a", a)?, r.view("b", b)?))) }
}

/// beta * t + alpha * a x, for `a` of shape [m, k] and `x` of [k].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn anystride_addmv(
    t: *const DLTensor,
    a: *const DLTensor,
    x: *const DLTensor,
    out: *const DLTensor,
    options: *const anystride_options,
) -> anystride_status {
    // SAFETY: the header's contract.
    unsafe { run("addmv", out, options, |r| Ok(anystride::addmv(r.view("t", t)?, r.view("a", a)?, r.view("x", x)?))) }
}

/// beta * t + alpha * the outer product of `x` of shape [m] and `y` of [n].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn anystride_addr(
    t: *const DLTensor,
    x: *const DLTensor,
    y: *const DLTensor,
    out: *const DLTensor,
    options: *const anystride_options,
) -> anystride_status {
    // SAFETY: the header's contract.
    unsafe { run("addr", out, options, |r| Ok(anystride::addr(r.view("t", t)?, r.view("x", x)?, r.view("y", y)?))) }
}

/// beta * t + alpha * a b, for `a` of shape [m, k] and `b` of [k, n].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn anystride_addmm(
    t: *const DLTensor,
    a: *const DLTensor,
    b: *const DLTensor,
    out: *const DLTensor,
    options: *const anystride_options,
) -> anystride_status {
    // SAFETY: the header's contract.
    unsafe { run("addmm", out, options, |r| Ok(anystride::addmm(r.view("t", t)?, r.view("a", a)?, r.view("b", b)?))) }
}

/// beta * t[i] + alpha * a[i] b[i] for each i, for `a` of shape [batch, m, k] and `b` of [batch, k, n].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn anystride_baddbmm(
    t: *const DLTensor,
    a: *const DLTensor,
    b: *const DLTensor,
    out: *const DLTensor,
    options: *const anystride_options,
) -> anystride_status {
    // SAFETY: the header's contract.
    unsafe {
        run("baddbmm", out, options, |r| Ok(anystride::baddbmm(r.view("t", t)?, r.view("a", a)?, r.view("b", b)?)))
    }
}

/// beta * t + alpha * the sum of a[i] b[i], for `a` of shape [batch, m, k] and `b` of [batch, k, n].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn anystride_addbmm(
    t: *const DLTensor,
    a: *const DLTensor,
    b: *const DLTensor,
    out: *const DLTensor,
    options: *const anystride_options,
) -> anystride_status {
    // SAFETY: the header's contract.
    unsafe { run("addbmm", out, options, |r| Ok(anystride::addbmm(r.view("t", t)?, r.view("a", a)?, r.view("b", b)?))) }
}

/// beta * t + alpha * a * b by element, summed over the axes where `t` has extent 1. `out` has `t`'s shape.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn anystride_add_product(
    t: *const DLTensor,
    a: *const DLTensor,
    b: *const DLTensor,
    out: *const DLTensor,
    options: *const anystride_options,
) -> anystride_status {
    // SAFETY: the header's contract.
    unsafe {
        run("add_product", out, options, |r| {
            Ok(anystride::add_product(r.view("t", t)?, r.view("a", a)?, r.view("b", b)?))
        })
    }
}

/// NumPy's matmul: batch axes broadcast, and a 1-d operand is a row or a column.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn anystride_matmul(
    a: *const DLTensor,
    b: *const DLTensor,
    out: *const DLTensor,
    options: *const anystride_options,
) -> anystride_status {
    // SAFETY: the header's contract.
    unsafe { run("matmul", out, options, |r| Ok(anystride::matmul(r.view("a", a)?, r.view("b", b)?))) }
}

/// beta * t + alpha * x, where `t` and `x` broadcast against each other.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn anystride_add(
    t: *const DLTensor,
    x: *const DLTensor,
    out: *const DLTensor,
    options: *const anystride_options,
) -> anystride_status {
    // SAFETY: the header's contract.
    unsafe { run("add", out, options, |r| Ok(anystride::add(r.view("t", t)?, r.view("x", x)?))) }
}

/// x, in `out`'s layout and dtype. A copy that converts takes no alpha, addend or activation.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn anystride_copy(
    x: *const DLTensor,
    out: *const DLTensor,
    options: *const anystride_options,
) -> anystride_status {
    // SAFETY: the header's contract.
    unsafe { run("copy", out, options, |r| Ok(anystride::copy(r.view("x", x)?))) }
}

/// |x|.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn anystride_abs(
    x: *const DLTensor,
    out: *const DLTensor,
    options: *const anystride_options,
) -> anystride_status {
    // SAFETY: the header's contract.
    unsafe { run("abs", out, options, |r| Ok(anystride::abs(r.view("x", x)?))) }
}

/// grad * sign(x), where the sign of zero and of NaN is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn anystride_abs_backward(
    x: *const DLTensor,
    grad: *const DLTensor,
    out: *const DLTensor,
    options: *const anystride_options,
) -> anystride_status {
    // SAFETY: the header's contract.
    unsafe {
        run("abs_backward", out, options, |r| Ok(anystride::abs_backward(r.view("x", x)?, r.view("grad", grad)?)))
    }
}

/// NumPy's einsum of `count` operands, from 1 to 64. An ellipsis that the output lacks is summed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn anystride_einsum(
    equation: *const c_char,
    operands: *const *const DLTensor,
    count: usize,
    out: *const DLTensor,
    options: *const anystride_options,
) -> anystride_status {
    // SAFETY: the header's contract: `equation` is a C string, and `operands` points to `count` pointers.
    unsafe {
        run("einsum", out, options, |r| {
            if equation.is_null() || (operands.is_null() && count > 0) {
                fail!(Argument, "einsum: `{}` is null", if equation.is_null() { "equation" } else { "operands" });
            }
            let views = (0..count).map(|index| r.view(&format!("operand {index}"), operands.add(index).read()));
            Ok(anystride::einsum(&CStr::from_ptr(equation).to_string_lossy(), views.collect::<Result<Vec<_>>>()?))
        })
    }
}

/// Gives the scratch memory that the library has cached on a device back to the system.
#[unsafe(no_mangle)]
pub extern "C" fn anystride_trim(place: DLDevice) -> anystride_status {
    // SAFETY: the default stream is always valid.
    let trim = || unsafe { device(place.place()?, std::ptr::null_mut()) }?.trim();
    guarded(|| trim().map_err(|cause| within("trim", cause)))
}
