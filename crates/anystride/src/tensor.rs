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
        let form = holding("from_slice", shape, values)?;
        View::from_slice(values, shape, form.layout.strides(), 0)?.to_device(device)
    }

    /// As [`from_slice`](Self::from_slice), but on the CPU the tensor takes the vector's memory, and copies nothing.
    ///
    /// ```
    /// # use anystride::{Device, Tensor};
    /// let values = vec![1f32, 2., 3., 4.];
    /// let address = values.as_ptr();
    /// let x = Tensor::from_vec(&Device::cpu(), &[2, 2], values)?;
    /// assert_eq!(x.as_slice::<f32>()?.as_ptr(), address);
    /// # Ok::<(), anystride::Error>(())
    /// ```
    #[track_caller]
    pub fn from_vec<T: Element>(device: &Device, shape: &[usize], values: Vec<T>) -> Result<Self> {
        let form = holding("from_vec", shape, &values)?;
        match device.place() {
            Place::Cpu => Ok(Self { buffer: Buffer::from_vec(device, &form, values)?, form }),
            Place::Cuda(_) => Self::from_slice(device, shape, &values),
        }
    }

    /// A row-major tensor with a copy of `bytes`, which are its elements in the host's byte order, at any alignment.
    ///
    /// ```
    /// # use anystride::{DType, Device, Tensor};
    /// let file = [b"#", &1.5f32.to_ne_bytes()[..], &2.5f32.to_ne_bytes()[..]].concat();
    /// let x = Tensor::from_bytes(&Device::best()?, &[2], DType::F32, &file[1..])?;
    /// assert_eq!(x.to_vec::<f32>()?, [1.5, 2.5]);
    /// # Ok::<(), anystride::Error>(())
    /// ```
    #[track_caller]
    pub fn from_bytes(device: &Device, shape: &[usize], dtype: DType, bytes: &[u8]) -> Result<Self> {
        let form = Form::row_major(shape, dtype).map_err(|cause| within("from_bytes", cause))?;
        if form.bytes() != bytes.len() {
            fail!(Shape, "from_bytes: {form} takes {} bytes, not {}", form.bytes(), bytes.len());
        }
        let mut tensor = Self::unwritten(device, form)?;
        transfer::move_bytes(&View::from_slice(bytes, &[bytes.len()], &[1], 0)?, &mut tensor.view_mut())?;
        Ok(tensor)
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

    /// A copy on the same device, with the same strides. A tensor is not `Clone`, since there may be no memory for that.
    #[track_caller]
    pub fn try_clone(&self) -> Result<Self> {
        let mut clone = Self::unwritten(self.device(), self.form.clone())?;
        copy(self).write_to(&mut clone)?;
        Ok(clone)
    }

    /// The elements of a row-major tensor on the CPU, without a copy. `T` must be the dtype's own type.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        // SAFETY: the elements are initialised and aligned (view invariant 1), and the borrow keeps writers away (2).
        Ok(unsafe { &*self.elements("as_slice")? })
    }

    /// As [`as_slice`](Self::as_slice), for writing.
    ///
    /// ```
    /// # use anystride::{DType, Device, Tensor};
    /// let mut x = Tensor::zeros(&Device::cpu(), &[2, 2], DType::I32)?;
    /// let before = x.try_clone()?;
    /// x.as_mut_slice::<i32>()?[1] = 7;
    /// assert_eq!([x.as_slice::<i32>()?, before.as_slice()?], [[0, 7, 0, 0], [0; 4]]);
    /// # Ok::<(), anystride::Error>(())
    /// ```
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        // SAFETY: as for `as_slice`, and the borrow is exclusive (view invariant 5).
        Ok(unsafe { &mut *self.elements("as_mut_slice")? })
    }

    fn elements<T: Element>(&self, method: &str) -> Result<*mut [T]> {
        let (layout, device) = (&self.form.layout, self.device());
        if T::DTYPE != self.dtype() {
            fail!(DType, "{method}: the elements are {}, not {}", self.dtype(), T::DTYPE);
        } else if device.place() != Place::Cpu {
            fail!(
                Placement,
                "{method}: the tensor is on {device}; it must be on cpu, and `to_vec` copies from anywhere"
            );
        } else if !layout.is_empty() && !layout.is_row_major() {
            fail!(Layout, "{method}: {} has strides {:?}; it must be row-major", self.form, self.strides());
        }
        // SAFETY: the tensor has this many bytes on the host (view invariant 1), and is borrowed (2).
        let bytes = || unsafe { std::slice::from_raw_parts(self.buffer.pointer, layout.count()) };
        if T::DTYPE == DType::Bool && bytes().iter().any(|&byte| byte > 1) {
            fail!(DType, "{method}: a byte is neither 0 nor 1, as a Rust bool must be; `to_vec` reads it as true");
        }
        Ok(std::ptr::slice_from_raw_parts_mut(self.buffer.pointer.cast(), layout.count()))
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

/// The row-major form of a shape, which must have one element for each value.
fn holding<T: Element>(method: &str, shape: &[usize], values: &[T]) -> Result<Form> {
    let layout = Layout::row_major(shape).map_err(|cause| within(method, cause))?;
    if layout.count() != values.len() {
        fail!(Shape, "{method}: shape {shape:?} takes {} values, not {}", layout.count(), values.len());
    }
    Form::packed(layout, T::DTYPE)
}
