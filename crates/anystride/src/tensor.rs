//! Tensors that own their memory.

use std::mem::MaybeUninit;

use anystride_core::{Layout, Place, fail, within};

use crate::buffer::{Buffer, Owner};
use crate::form::Form;
use crate::{DType, Device, Element, Result, View, ViewMut, copy, transfer};

/// Which axis of a new tensor is the fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Order {
    /// The last, as in C and NumPy.
    RowMajor,
    /// The first, as in Fortran.
    ColumnMajor,
}

/// An array of any dtype and rank that owns its memory on one device.
///
/// [`view`](Self::view) and [`view_mut`](Self::view_mut) lead to its slices and transposes.
///
/// ```
/// use anystride::{Device, Tensor};
///
/// let x = Tensor::from_slice(&Device::best()?, &[2, 2], &[1, 2, 3, 40])?;
/// assert_eq!(x.to_string(), "[[ 1,  2],\n [ 3, 40]]");
/// assert_eq!(x.view().t()?.to_vec::<i32>()?, [1, 3, 2, 40]);
/// # Ok::<(), anystride::Error>(())
/// ```
pub struct Tensor {
    buffer: Buffer,
    /// Its offsets are exactly those of the buffer's elements.
    form: Form,
}

impl Tensor {
    /// A row-major tensor with a copy of `values`, which must have one for each element.
    #[track_caller]
    pub fn from_slice<T: Element>(device: &Device, shape: &[usize], values: &[T]) -> Result<Self> {
        let layout = Layout::row_major(shape).map_err(|cause| within("from_slice", cause))?;
        if layout.count() != values.len() {
            fail!(Shape, "from_slice: shape {shape:?} takes {} values, not {}", layout.count(), values.len());
        }
        View::from_slice(values, shape, layout.strides(), 0)?.to_device(device)
    }

    /// A row-major tensor whose element at each index is `value(index)`.
    #[track_caller]
    pub fn from_fn<T: Element>(device: &Device, shape: &[usize], value: impl FnMut(&[usize]) -> T) -> Result<Self> {
        Self::from_fn_in(Order::RowMajor, device, shape, value)
    }

    /// A tensor of the given order whose element at each index is `value(index)`. The calls come in that order.
    ///
    /// ```
    /// # use anystride::{Device, Order, Tensor};
    /// let x = Tensor::from_fn_in(Order::ColumnMajor, &Device::best()?, &[2, 3], |i| (10 * i[0] + i[1]) as u8)?;
    /// assert_eq!(x.strides(), [1, 2]);
    /// assert_eq!(x.to_vec::<u8>()?, [0, 1, 2, 10, 11, 12]);
    /// # Ok::<(), anystride::Error>(())
    /// ```
    #[track_caller]
    pub fn from_fn_in<T: Element>(
        order: Order,
        device: &Device,
        shape: &[usize],
        mut value: impl FnMut(&[usize]) -> T,
    ) -> Result<Self> {
        let (layout, fastest_first): (_, Vec<usize>) = match order {
            Order::RowMajor => (Layout::row_major(shape)?, (0..shape.len()).rev().collect()),
            Order::ColumnMajor => (Layout::column_major(shape)?, (0..shape.len()).collect()),
        };
        let count = layout.count();
        let mut index = vec![0; shape.len()];
        let values = (0..count).map(|_| {
            let element = value(&index);
            for &axis in &fastest_first {
                index[axis] += 1;
                if index[axis] < shape[axis] {
                    break;
                }
                index[axis] = 0;
            }
            element
        });

        let mut tensor = Self::unwritten(device, Form::packed(layout, T::DTYPE)?)?;
        if device.place() != Place::Cpu {
            let mut staged = transfer::room_for(count)?;
            staged.extend(values);
            let staged = View::from_slice(&staged, shape, tensor.strides(), 0)?;
            transfer::move_bytes(&staged, &mut tensor.view_mut())?;
        } else if count > 0 {
            // SAFETY: the new buffer is aligned host memory for `count` elements, and nothing else refers to it.
            let slots = unsafe { std::slice::from_raw_parts_mut(tensor.as_mut_ptr().cast::<MaybeUninit<T>>(), count) };
            slots.iter_mut().zip(values).for_each(|(slot, element)| _ = slot.write(element));
        }
        Ok(tensor)
    }

    /// A row-major tensor whose every element is `value`.
    #[track_caller]
    pub fn full<T: Element>(device: &Device, shape: &[usize], value: T) -> Result<Self> {
        let mut tensor = Self::unwritten(device, Form::row_major(shape, T::DTYPE)?)?;
        let value = [value];
        let on_host = View::from_slice(&value, &[], &[], 0)?;
        let uploaded = if device.place() == Place::Cpu { None } else { Some(on_host.to_device(device)?) };
        copy(uploaded.as_ref().map_or(on_host, Self::view).broadcast_to(shape)?).write_to(&mut tensor)?;
        Ok(tensor)
    }

    /// A row-major tensor of zeros.
    #[track_caller]
    pub fn zeros(device: &Device, shape: &[usize], dtype: DType) -> Result<Self> {
        let form = Form::row_major(shape, dtype)?;
        let zeroed = device.place() == Place::Cpu;
        let mut tensor = Self { buffer: Buffer::new(device, &form, zeroed)?, form };
        if !zeroed {
            // With an alpha of 0, nothing is read.
            copy(crate::InPlace).alpha(0).write_to(&mut tensor)?;
        }
        Ok(tensor)
    }

    /// A tensor whose elements the caller must write before anything reads them. `form` has no gaps.
    #[track_caller]
    pub(crate) fn unwritten(device: &Device, form: Form) -> Result<Self> {
        Ok(Self { buffer: Buffer::new(device, &form, false)?, form })
    }

    /// Borrows the elements for reading.
    #[inline]
    pub fn view(&self) -> View<'_> {
        View { pointer: self.buffer.pointer, form: self.form.clone(), owner: Owner::Tensor(&self.buffer) }
    }

    /// Borrows the elements for writing.
    #[inline]
    pub fn view_mut(&mut self) -> ViewMut<'_> {
        ViewMut(self.view())
    }

    form_accessors!(form);

    /// The device that it was made on.
    pub fn device(&self) -> &Device {
        &self.buffer.device
    }

    read_as_view!();

    /// The address of the element at index 0, for writing; see [`View::as_ptr`].
    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.view_mut().as_mut_ptr()
    }
}
