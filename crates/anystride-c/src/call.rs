//! The way of every `anystride_*` operation: from `DLTensor`s and options to a checked write.

use std::ffi::c_void;
use std::ptr;

use anystride::internal::dlpack::{DLDevice, DLTensor, Foreign, Place};
use anystride::internal::{device, write_checked};
use anystride::{Device, Op, Result, View, ViewMut};
use anystride_core::{fail, within};

use crate::options::anystride_options;
use crate::status::{anystride_status, guarded};

/// Turns one call's tensors into views on its queue.
pub struct Reader {
    operation: &'static str,
    /// The output's place, and the caller's queue there.
    place: Place,
    device: Device,
    /// The options' flags.
    conj: *const u8,
}

impl Reader {
    /// The reader for a call that writes to `out`, the argument called `name`.
    ///
    /// # Safety
    ///
    /// `out` is null or valid, and `stream` is one of its device's, as the header says.
    pub unsafe fn new(operation: &'static str, name: &str, out: *const DLTensor, stream: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let place = describe(out).map_err(|cause| within(operation, within(name, cause)))?.place;
            let device = device(place, stream).map_err(|cause| within(operation, cause))?;
            Ok(Self { operation, place, device, conj: ptr::null() })
        }
    }

    /// The view of the argument called `name`. The reader lives as long as the call.
    ///
    /// # Safety
    ///
    /// `tensor` is null or valid, as the header says.
    pub unsafe fn view(&self, name: &str, tensor: *const DLTensor) -> Result<View<'_>> {
        // SAFETY: the caller vouches for the tensor, and the default stream is always valid.
        let view = unsafe {
            describe(tensor).and_then(|Foreign { pointer, place, dtype, shape, strides }| {
                // The operation will refuse a view in another place, and say where each operand is.
                let elsewhere = (place != self.place).then(|| device(place, ptr::null_mut())).transpose()?;
                View::from_raw_parts(elsewhere.as_ref().unwrap_or(&self.device), pointer, dtype, &shape, &strides)
            })
        };
        view.map_err(|cause| within(self.operation, within(name, cause)))
    }

    /// The same for an argument that may be null.
    ///
    /// # Safety
    ///
    /// As for [`Self::view`].
    pub unsafe fn optional(&self, name: &str, tensor: *const DLTensor) -> Result<Option<View<'_>>> {
        // SAFETY: the caller's promise.
        (!tensor.is_null()).then(|| unsafe { self.view(name, tensor) }).transpose()
    }

    /// The same for an output.
    ///
    /// # Safety
    ///
    /// As for [`Self::view`], and it is written only by calls that check for overlap.
    pub unsafe fn output(&self, name: &str, tensor: *const DLTensor) -> Result<ViewMut<'_>> {
        // SAFETY: the caller's promise.
        unsafe {
            let view = self.view(name, tensor)?;
            ViewMut::from_raw_parts(view.device(), view.as_ptr().cast_mut(), view.dtype(), view.shape(), view.strides())
                .map_err(|cause| within(self.operation, within(name, cause)))
        }
    }

    /// The same for the factor at `position`, which the options may conjugate.
    ///
    /// # Safety
    ///
    /// As for [`Self::view`], and the operation has that many factors.
    pub unsafe fn factor(&self, position: usize, name: &str, tensor: *const DLTensor) -> Result<View<'_>> {
        // SAFETY: the caller's promise, and the header demands a flag for each factor.
        unsafe {
            let view = self.view(name, tensor)?;
            Ok(if !self.conj.is_null() && self.conj.add(position).read() != 0 { view.conj() } else { view })
        }
    }
}

/// Runs the operation that `build` makes into `out`.
///
/// # Safety
///
/// `out` and `options` are each null or valid, as the header says.
pub unsafe fn run(
    operation: &'static str,
    out: *const DLTensor,
    options: *const anystride_options,
    build: impl FnOnce(&Reader) -> Result<Op<'_>>,
) -> anystride_status {
    // SAFETY: the header's contract gives what each of these asks, and `write_checked` allows for overlap.
    guarded(|| unsafe {
        let options = anystride_options::read(options).map_err(|cause| within(operation, cause))?;
        let reader = Reader { conj: options.conj, ..Reader::new(operation, "out", out, options.stream)? };

        let mut op = options.apply(build(&reader)?).map_err(|cause| within(operation, cause))?;
        if let Some(addend) = reader.optional("options.addend", options.addend)? {
            op = op.plus(addend);
        }
        write_checked(&op, &mut reader.output("out", out)?)
    })
}

/// A view with a tensor's shape and dtype that repeats one zero, for a question that needs no elements.
///
/// # Safety
///
/// `tensor` is null, or has a valid shape.
pub unsafe fn placeholder(tensor: *const DLTensor) -> Result<View<'static>> {
    static ZERO: u128 = 0;
    let (data, device) = ((&raw const ZERO).cast_mut().cast(), DLDevice { device_type: DLDevice::CPU, device_id: 0 });
    // SAFETY: the caller's promise. With strides of 0, every index is at `ZERO`, which suits any dtype.
    unsafe {
        let bare =
            tensor.as_ref().map(|tensor| DLTensor { data, device, strides: ptr::null(), byte_offset: 0, ..*tensor });
        let Foreign { pointer, dtype, shape, .. } = describe(bare.as_ref().map_or(ptr::null(), ptr::from_ref))?;
        View::from_raw_parts(&Device::cpu(), pointer, dtype, &shape, &vec![0; shape.len()])
    }
}

/// # Safety
///
/// `tensor` is null or valid, as the header says.
unsafe fn describe(tensor: *const DLTensor) -> Result<Foreign> {
    // SAFETY: the caller's promise covers the struct, its shape and its strides.
    match unsafe { tensor.as_ref().map(|tensor| Foreign::describe(tensor)) } {
        Some(foreign) => foreign,
        None => fail!(Argument, "the pointer to the DLTensor is null"),
    }
}
