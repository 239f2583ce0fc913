//! Moving elements between places, and into the caller's vectors.

use anystride_core::{Access, Place, fail};

use crate::form::Form;
use crate::{DType, Device, Element, Result, Tensor, View, ViewMut, copy};

impl View<'_> {
    /// The elements in row-major index order. `T` must be the dtype's own type; [`copy`] converts. It waits for the
    /// device.
    #[track_caller]
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        if T::DTYPE != self.dtype() {
            let (dtype, asked) = (self.dtype(), T::DTYPE);
            fail!(DType, "to_vec: the elements are {dtype}, not {asked}; `copy(x).eval_as(dtype)` converts them");
        }
        let layout = Form::row_major(self.shape(), T::DTYPE)?.layout;
        let mut values = room_for::<T>(layout.count())?;
        let pointer = values.as_mut_ptr().cast();
        // SAFETY: the vector has room for this layout, and is only written until `gather` has filled it. Then
        // each bool is made 0 or 1.
        unsafe {
            let mut to = ViewMut::from_raw_parts(&Device::cpu(), pointer, T::DTYPE, self.shape(), layout.strides())?;
            gather(self, &mut to)?;
            if T::DTYPE == DType::Bool {
                std::slice::from_raw_parts_mut(pointer, layout.count())
                    .iter_mut()
                    .for_each(|byte| *byte = (*byte).min(1));
            }
            values.set_len(layout.count());
        }
        Ok(values)
    }

    /// A row-major copy on any device, this one included. If either side is the CPU, it has finished with that side's
    /// memory when it returns.
    #[track_caller]
    pub fn to_device(&self, device: &Device) -> Result<Tensor> {
        let mut tensor = Tensor::unwritten(device, Form::row_major(self.shape(), self.dtype())?)?;
        gather(self, &mut tensor.view_mut())?;
        Ok(tensor)
    }
}

/// An empty vector that can take `count` elements.
pub fn room_for<T: Element>(count: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    if values.try_reserve_exact(count).is_err() {
        fail!(OutOfMemory, "the host has no room for {count} elements of {}", T::DTYPE);
    }
    Ok(values)
}

/// Copies any view to a row-major one of its shape and dtype, in any place.
#[track_caller]
fn gather(from: &View, to: &mut ViewMut) -> Result<()> {
    let places = [from.device().place(), to.device().place()];
    if places[0] == places[1] {
        copy(from).write_to(to)
    } else if !places.contains(&Place::Cpu) {
        move_bytes(&from.to_device(&Device::cpu())?.view(), to)
    } else if from.form.layout.is_row_major() && !from.is_conj() {
        move_bytes(from, to)
    } else {
        move_bytes(&from.to_device(from.device())?.view(), to)
    }
}

/// Copies from or to the host, between views of equally many bytes. Each one's offsets are 0 to its count.
pub fn move_bytes(from: &View, to: &mut ViewMut) -> Result<()> {
    let used = if to.device().place() == Place::Cpu {
        from.owner.usage(Access::Read)
    } else {
        to.0.owner.usage(Access::Write)
    };
    match from.form.bytes() {
        0 => Ok(()),
        // SAFETY: both views hold `bytes` bytes from their pointers (view invariant 1), and `to`'s are its alone (5).
        bytes => unsafe { used.queue.transfer(from.pointer, to.0.pointer, bytes, used) },
    }
}
