//! Programs written against release 0.1.0 still compile.
//!
//! Every item of that release is used here with its released signature. Add to this file at each release, and never
//! change what it holds.

use std::ffi::c_void;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
use std::str::FromStr;

use anystride::{
    Activation, DType, Device, Element, Error, ErrorKind, InPlace, Input, LiveAllocation, MemoryUsage, Op, Order,
    Precision, Result, Scalar, Tensor, View, ViewMut, bf16, blas, f16,
};

/// Requires that functions have a signature.
macro_rules! are {
    ($signature:ty: $($function:expr),+) => {
        let _: &[$signature] = &[$($function),+];
    };
}

/// Requires that types have traits.
macro_rules! have {
    ([$($bounds:tt)+]: $($type:ty),+) => {{
        fn check<'a, T: 'a + $($bounds)+>() {}
        $(check::<$type>();)+
    }};
}

#[test]
fn enums_keep_their_variants_and_numbers() {
    use DType::{BF16, F16, F32, F64, I8, I16, I32, I64, U8};
    use ErrorKind::{Argument, Layout, OutOfMemory, Placement, Shape, Unavailable};

    let dtypes = [U8, I8, I16, I32, I64, F16, BF16, F32, F64];
    assert_eq!(dtypes.map(|dtype| dtype as u8), [0, 1, 2, 3, 4, 5, 6, 7, 8]);
    assert_eq!(dtypes.map(|dtype| dtype.to_string()), ["u8", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64"]);
    assert_eq!(
        [u8::DTYPE, i8::DTYPE, i16::DTYPE, i32::DTYPE, i64::DTYPE, f16::DTYPE, bf16::DTYPE, f32::DTYPE, f64::DTYPE],
        dtypes
    );
    assert_eq!(const { BF16.accumulator().bits() }, 32);

    let kinds = [Shape, ErrorKind::DType, Layout, Argument, Placement, Unavailable, OutOfMemory, ErrorKind::Device];
    assert_eq!(kinds.map(|kind| kind as u8), [0, 1, 2, 3, 4, 5, 6, 7]);
    assert_eq!([Precision::Full, Precision::Ieee, Precision::Tf32].map(|precision| precision as u8), [0, 1, 2]);
    assert_eq!(Precision::default(), Precision::Full);
    assert_eq!([Order::RowMajor, Order::ColumnMajor].map(|order| order as u8), [0, 1]);
    let _ = [Activation::Relu, Activation::Gelu, Activation::GeluTanh];
}

const _: fn() = || {
    have!([Send + Sync + Unpin + Debug]: Tensor, View, ViewMut, Op, Input, InPlace, Device, Error, Scalar);
    have!([Send + Sync + Unpin + Debug]: MemoryUsage, LiveAllocation, DType, ErrorKind, Precision, Order, Activation);
    have!([UnwindSafe + RefUnwindSafe]: Error, Scalar, MemoryUsage, LiveAllocation);
    have!([Clone]: View, Op, Input, Device, Error, LiveAllocation);
    have!([Copy]: InPlace, Scalar, MemoryUsage);
    have!([Copy + PartialEq]: Activation);
    have!([Copy + Eq + Hash]: DType, ErrorKind, Precision, Order);
    have!([Display]: Tensor, View, ViewMut, Device, DType, LiveAllocation);
    have!([FromStr<Err = Error>]: Device, DType);
    have!([std::error::Error + 'static]: Error);
    have!([Into<Scalar>]: u8, i8, u16, i16, u32, i32, u64, i64, usize, isize, half::f16, half::bf16, f32, f64);
    have!([Into<View<'a>> + Into<Input<'a>>]: View, ViewMut, &Tensor, &View, &ViewMut);
    have!([Into<Input<'a>>]: InPlace);
    have!([Into<ViewMut<'a>>]: &mut Tensor, &mut ViewMut);

    are!(fn(&Error) -> ErrorKind: Error::kind);
    are!(fn(&MemoryUsage) -> usize: MemoryUsage::in_use, MemoryUsage::cached, MemoryUsage::peak);
    are!(fn(&LiveAllocation) -> u64: LiveAllocation::serial);
    are!(fn(&LiveAllocation) -> usize: LiveAllocation::bytes);
    are!(fn(&LiveAllocation) -> &[usize]: LiveAllocation::shape);
    are!(fn(&LiveAllocation) -> DType: LiveAllocation::dtype);
    are!(fn(&LiveAllocation) -> &'static Location<'static>: LiveAllocation::location);

    are!(fn() -> Result<Device, Error>: Device::best);
    are!(fn() -> Device: Device::cpu);
    are!(fn(usize) -> Result<Device>: Device::cuda);
    are!(fn(&Device, usize) -> Result<Device>: Device::with_threads);
    are!(fn(&Device) -> Result<Device>: Device::new_stream);
    are!(unsafe fn(&Device, *mut c_void) -> Result<Device>: Device::on_cuda_stream);
    are!(fn(&Device) -> Option<*mut c_void>: Device::cuda_stream);
    are!(fn(&Device) -> Result<()>: Device::synchronize, Device::trim);
    are!(fn(&Device) -> MemoryUsage: Device::memory);
    are!(fn(&Device, Option<usize>) -> (): Device::set_memory_limit);
    are!(fn(&Device) -> Vec<LiveAllocation>: Device::live_allocations);
};

/// What tensors and both kinds of view have in common.
macro_rules! readable {
    ($type:ty, $element:ty) => {
        are!(for<'s> fn(&'s $type) -> &'s [usize]: <$type>::shape);
        are!(for<'s> fn(&'s $type) -> &'s [isize]: <$type>::strides);
        are!(for<'s> fn(&'s $type) -> &'s Device: <$type>::device);
        are!(fn(&$type) -> DType: <$type>::dtype);
        are!(fn(&$type) -> *const u8: <$type>::as_ptr);
        are!(fn(&$type) -> Result<Vec<$element>>: <$type>::to_vec::<$element>);
        are!(fn(&$type, &Device) -> Result<Tensor>: <$type>::to_device);
    };
}

/// The views of a view, which take it as `$receiver`.
macro_rules! viewable {
    ($type:ty, $receiver:ty) => {
        are!(fn($receiver) -> Result<$type>: <$type>::t);
        are!(fn($receiver, usize) -> Result<$type>: <$type>::flip, <$type>::unsqueeze);
        are!(fn($receiver, usize, usize) -> Result<$type>: <$type>::transpose, <$type>::diagonal);
        are!(fn($receiver, usize, usize) -> Result<$type>: <$type>::step, <$type>::select);
        are!(fn($receiver, usize, usize, usize) -> Result<$type>: <$type>::narrow);
        are!(fn($receiver, &[usize]) -> Result<$type>: <$type>::permute, <$type>::reshape);
    };
}

#[expect(dead_code, reason = "it only has to compile")]
fn tensors_and_views<'a, T: Element>(device: &Device, values: &'a [T], mut value: impl FnMut(&[usize]) -> T) {
    have!([Copy + Debug + Send + Sync + 'static]: T);
    are!(fn(&Device, &[usize], &[T]) -> Result<Tensor>: Tensor::from_slice::<T>);
    are!(fn(&Device, &[usize], T) -> Result<Tensor>: Tensor::full::<T>);
    are!(fn(&Device, &[usize], DType) -> Result<Tensor>: Tensor::zeros);
    let _: Result<Tensor> = Tensor::from_fn::<T>(device, &[values.len()], &mut value);
    let _: Result<Tensor> = Tensor::from_fn_in::<T>(Order::RowMajor, device, &[values.len()], value);
    are!(fn(&Tensor) -> View<'_>: Tensor::view);
    are!(fn(&mut Tensor) -> ViewMut<'_>: Tensor::view_mut);
    are!(fn(&mut Tensor) -> *mut u8: Tensor::as_mut_ptr);
    readable!(Tensor, T);

    are!(fn(&'a [T], &[usize], &[isize], usize) -> Result<View<'a>>: View::from_slice::<T>);
    are!(unsafe fn(&Device, *const u8, DType, &[usize], &[isize]) -> Result<View<'a>>: View::from_raw_parts);
    are!(fn(&View<'a>, &[usize]) -> Result<View<'a>>: View::broadcast_to);
    readable!(View<'a>, T);
    viewable!(View<'a>, &View<'a>);

    are!(fn(&'a mut [T], &[usize], &[isize], usize) -> Result<ViewMut<'a>>: ViewMut::from_slice::<T>);
    are!(unsafe fn(&Device, *mut u8, DType, &[usize], &[isize]) -> Result<ViewMut<'a>>: ViewMut::from_raw_parts);
    are!(for<'s> fn(&'s ViewMut<'a>) -> View<'s>: ViewMut::view);
    are!(for<'s> fn(&'s mut ViewMut<'a>) -> ViewMut<'s>: ViewMut::view_mut);
    are!(fn(&mut ViewMut<'a>) -> *mut u8: ViewMut::as_mut_ptr);
    are!(fn(ViewMut<'a>, usize, usize) -> Result<(ViewMut<'a>, ViewMut<'a>)>: ViewMut::split_at);
    readable!(ViewMut<'a>, T);
    viewable!(ViewMut<'a>, ViewMut<'a>);
}

/// `V`, `W`, `I`, `S` and `L` are known only by the released bounds, so a stricter one does not compile.
#[expect(dead_code, reason = "it only has to compile")]
fn operations<'a, 'o, V, W, I, S, L>(x: fn() -> V, out: fn() -> W, scalar: fn() -> S, list: L, _: I) -> Op<'a>
where
    V: Into<View<'a>>,
    W: Into<ViewMut<'o>>,
    I: Into<Input<'a>>,
    S: Into<Scalar>,
    L: IntoIterator<Item = V>,
{
    use anystride::{abs, abs_backward, add, add_product, addbmm, addmm, addmv, addr, baddbmm, copy, dot, matmul};

    are!(fn(V, V) -> Op<'a>: dot, matmul);
    are!(fn(I, V, V) -> Op<'a>: addmv, addr, addmm, baddbmm, addbmm, add_product);
    are!(fn(I) -> Op<'a>: copy, abs);
    are!(fn(I, I) -> Op<'a>: add, abs_backward);
    let _: Result<()> =
        blas::gemm(false, true, 1usize, 1usize, 1usize, scalar(), x(), 1usize, x(), 1usize, scalar(), out(), 1usize);

    are!(fn(Op<'a>, S) -> Op<'a>: Op::alpha, Op::beta);
    are!(fn(Op<'a>, I) -> Op<'a>: Op::plus);
    are!(fn(Op<'a>, Activation) -> Op<'a>: Op::activation);
    are!(fn(Op<'a>, Precision) -> Op<'a>: Op::precision);
    are!(fn(Op<'a>, &Device) -> Op<'a>: Op::on);
    are!(fn(&Op<'a>) -> Result<Tensor>: Op::eval);
    are!(fn(&Op<'a>, DType) -> Result<Tensor>: Op::eval_as);
    are!(fn(&Op<'a>, W) -> Result<()>: Op::write_to);
    are!(fn(&Op<'a>, V) -> Result<String>: Op::explain);
    // The operation outlives the equation.
    anystride::einsum(&String::from("i"), list)
}

/// A view or an operation serves where a shorter lifetime is wanted.
#[expect(dead_code, reason = "it only has to compile")]
fn covariant<'a>(
    all: (View<'static>, ViewMut<'static>, Input<'static>, Op<'static>),
) -> (View<'a>, ViewMut<'a>, Input<'a>, Op<'a>) {
    all
}
