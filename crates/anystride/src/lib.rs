//! Dense linear algebra on tensors with any strides, on NVIDIA GPUs and on CPUs.
//!
//! Hand over the views that you have (sliced, transposed, reversed, broadcast), in any mix of dtypes. Every operation
//! is `out = activation(alpha * value + beta * addend)`, and returns an [`Op`] that sets the rest of that formula and
//! runs it.
//!
//! ```
//! use anystride::{Activation, DType, Device, InPlace, Precision, Tensor, View, ViewMut};
//!
//! let device = Device::best()?;                    // the first GPU, else the CPU; also cpu() and cuda(0)?
//! let a = Tensor::from_slice(&device, &[2, 3], &[1f32, 2., 3., 4., 5., 6.])?;       // row-major
//! let b = Tensor::from_fn(&device, &[3, 4], |index| (index[0] + index[1]) as f32)?;
//! let bias = Tensor::full(&device, &[4], 0.5f32)?;
//! let mut c = Tensor::zeros(&device, &[2, 4], DType::F32)?;
//!
//! let fresh = anystride::matmul(&a, &b).eval()?;                                    // allocates
//! anystride::addmm(InPlace, &a, &b).alpha(2.0).beta(0.5).write_to(&mut c)?;         // c = 2ab + 0.5c
//! anystride::addmm(&bias, &a, b.view().flip(0)?).activation(Activation::Relu).write_to(&mut c)?;
//! let gram = anystride::einsum("ik,jk->ij", [&a, &a]).precision(Precision::Ieee).eval()?;
//! println!("{}", anystride::matmul(&a, &b).explain(&c)?);                           // the plan, and any copies
//! let values: Vec<f32> = c.to_vec()?;                                               // waits for the device
//!
//! // Memory that the caller owns: shape, strides and offset, all in elements, checked against the slice.
//! let (x, mut y) = ([1f64, 2., 3., 4.], [0f64; 2]);
//! let window = View::from_slice(&x, &[2, 2], &[1, 1], 1)?;
//! let mut out = ViewMut::from_slice(&mut y, &[2], &[-1], 1)?;
//! anystride::addmv(InPlace, &window, View::from_slice(&x, &[2], &[2], 0)?).write_to(&mut out)?;
//! # assert_eq!(fresh.to_vec::<f32>()?, [8., 14., 20., 26., 17., 32., 47., 62.]);
//! # assert_eq!(gram.to_vec::<f32>()?, [14., 32., 32., 77.]);
//! # assert_eq!(values, [4.5, 10.5, 16.5, 22.5, 13.5, 28.5, 43.5, 58.5]);
//! # assert_eq!(y, [15., 11.]);
//! # Ok::<(), anystride::Error>(())
//! ```
//!
//! | kind | operations |
//! |---|---|
//! | products | [`matmul`], [`einsum`], [`einsum_labels`], [`dot`] |
//! | products with an addend | [`addmm`], [`addmv`], [`addr`], [`baddbmm`], [`addbmm`], [`add_product`], [`blas::gemm`] |
//! | groups and scales | [`grouped_matmul`], [`scaled_matmul`], [`quantize`] |
//! | maps | [`add`], [`copy`], [`abs`], [`abs_backward`] |
//!
//! Nothing that a caller passes makes the library panic or abort. A refused call leaves its output as it was,
//! except an einsum [in slices](Op::max_bytes) whose later slice finds no memory for a plan's scratch.
//!
//! # Features
//!
//! - `cuda` (default): NVIDIA GPUs. It needs no CUDA to build, and none to run on the CPU.
//! - `ndarray`, `faer`: [`View`] and [`ViewMut`] convert from the views of `ndarray` 0.17 and `faer` 0.24, without a copy.

#[macro_use]
mod accessors;
pub mod blas;
mod buffer;
mod complex;
mod cpu;
#[cfg(not(feature = "cuda"))]
#[path = "no_cuda.rs"]
mod cuda;
mod describe;
mod device;
mod element;
mod environment;
mod execute;
mod explain;
mod form;
mod input;
#[doc(hidden)]
pub mod internal;
mod interop;
mod ledger;
mod memo;
mod op;
mod operations;
mod overlap;
mod print;
mod scalar;
mod schedule;
mod scratch;
mod tensor;
mod transfer;
mod view;
mod view_mut;

pub use anystride_core::{Complex, f8e4m3, f8e5m2};
#[doc(inline)]
pub use anystride_core::{DType, Error, ErrorKind, Precision, Result};
#[cfg(feature = "cuda")]
use anystride_cuda as cuda;
pub use device::{Device, MemoryUsage};
pub use element::Element;
pub use half::{bf16, f16};
pub use input::{InPlace, Input};
pub use ledger::LiveAllocation;
pub use op::{Activation, Op};
pub use operations::einsum::{einsum, einsum_labels};
pub use operations::groups::grouped_matmul;
pub use operations::maps::{abs, abs_backward, add, copy};
pub use operations::products::{add_product, addbmm, addmm, addmv, addr, baddbmm, dot, matmul};
pub use operations::scales::{quantize, scaled_matmul};
pub use scalar::Scalar;
pub use scratch::with_scratch;
pub use tensor::{Order, Tensor};
pub use view::View;
pub use view_mut::ViewMut;

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;

const _: () = {
    const fn shared<T: Send + Sync>() {}
    shared::<(Tensor, View, ViewMut, Op, Input, Device, Error, Scalar, MemoryUsage, LiveAllocation)>();
};
