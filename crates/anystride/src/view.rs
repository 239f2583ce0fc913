//! Borrowed tensors for reading.

use anystride_core::{Access, Layout, Storage, fail, within};

use crate::buffer::Owner;
use crate::form::Form;
use crate::{DType, Device, Element, Result, Tensor, ViewMut};

/// Elements that are borrowed for reading, with any strides: from a [`Tensor`], a slice or a raw pointer.
///
/// Strides may be negative or zero, and a view may overlap itself. The methods that make another view copy nothing.
///
/// ```
/// use anystride::View;
///
/// let values: Vec<i32> = (0..12).collect();
/// let x = View::from_slice(&values, &[3, 4], &[4, 1], 0)?;
/// assert_eq!(x.narrow(0, 1, 2)?.step(1, 2)?.to_vec::<i32>()?, [4, 6, 8, 10]);
/// assert_eq!(x.select(1, 3)?.flip(0)?.to_vec::<i32>()?, [11, 7, 3]);
/// assert_eq!(x.diagonal(0, 1)?.to_vec::<i32>()?, [0, 5, 10]);
/// assert_eq!(x.reshape(&[3, 2, 2])?.permute(&[2, 0, 1])?.strides(), [1, 4, 2]);
/// assert_eq!(x.unsqueeze(1)?.broadcast_to(&[3, 5, 4])?.strides(), [4, 0, 1]);
/// assert!(x.t()?.reshape(&[12]).is_err());
/// # Ok::<(), anystride::Error>(())
/// ```
// Invariants:
// 1. For 'a, each offset of the layout from `pointer` is an aligned element in the owner's place.
// 2. Nothing else writes those elements meanwhile, except as ordered by the owner's queues.
// 3. The layout's span in bytes fits an `isize`.
#[derive(Clone)]
pub struct View<'a> {
    pub(crate) pointer: *mut u8,
    pub(crate) form: Form,
    pub(crate) owner: Owner<'a>,
}

// SAFETY: by invariants 1 and 2 a view is like a shared slice of plain numbers, and its owner is `Send + Sync`.
unsafe impl Send for View<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for View<'_> {}

impl<'a> View<'a> {
    /// A view of host memory whose element at `index` is `values[offset + Σ index[i] * strides[i]]`. It is an error if
    /// any element lies outside the slice.
    #[inline(always)]
    pub fn from_slice<T: Element>(values: &'a [T], shape: &[usize], strides: &[isize], offset: usize) -> Result<Self> {
        Self::inside(std::ptr::from_ref(values).cast_mut(), shape, strides, offset)
    }

    /// A view of a slice, which the caller has borrowed for `'a`.
    #[inline(always)]
    pub(crate) fn inside<T: Element>(
        slice: *mut [T],
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        let layout = Layout::new(shape, strides).map_err(|cause| within("from_slice", cause))?;
        if let Some((least, greatest)) = layout.reach() {
            let (first, last, len) = (offset as i128 + least as i128, offset as i128 + greatest as i128, slice.len());
            if first < 0 || last >= len as i128 {
                fail!(
                    Layout,
                    "from_slice: shape {shape:?} with strides {strides:?} and offset {offset} reaches elements \
                     {first} to {last}, but the slice has {len}"
                );
            }
        }
        let pointer = slice.cast::<T>().wrapping_add(offset).cast();
        Ok(Self { pointer, form: Form::new(layout, T::DTYPE), owner: Owner::Foreign(Device::cpu()) })
    }

    /// A view of foreign memory in `device`'s place. `pointer` is the address of the element at index 0, and strides are
    /// in elements. A null or misaligned pointer is an error unless the view is empty.
    ///
    /// Calls that use the view take effect in order with the work on `device`'s queue.
    ///
    /// # Safety
    ///
    /// Every element must lie in one allocation in that place and be initialised. It must stay valid, and nothing may
    /// write it out of order with that queue, for `'a` and until the work that was queued on the view has finished.
    #[inline(always)]
    pub unsafe fn from_raw_parts(
        device: &Device,
        pointer: *const u8,
        dtype: DType,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Self> {
        let layout = Layout::new(shape, strides)?;
        if let Some((least, greatest)) = layout.reach() {
            if (greatest - least).checked_add(1).and_then(|span| span.checked_mul(dtype.bytes() as isize)).is_none() {
                fail!(Layout, "{dtype} {shape:?} with strides {strides:?} spans more than {} bytes", isize::MAX);
            }
            if pointer.is_null() {
                fail!(Layout, "the pointer to {dtype} {shape:?} is null; only an empty view's may be");
            }
            let alignment = dtype.facts().alignment;
            if pointer.addr() & (alignment - 1) != 0 {
                fail!(Layout, "the pointer {pointer:?} to {dtype} {shape:?} is not a multiple of {alignment}");
            }
        }
        Ok(Self { pointer: pointer.cast_mut(), form: Form::new(layout, dtype), owner: Owner::Foreign(device.clone()) })
    }

    form_accessors!(form);

    /// The device of the memory that it shows.
    #[inline]
    pub fn device(&self) -> &Device {
        self.owner.device()
    }

    /// The address of the element at index 0, in the device's memory.
    ///
    /// On a GPU, take the address just before you launch your own kernels, and launch them on the device's
    /// [`cuda_stream`](Device::cuda_stream). They then come after a tensor's earlier calls on every queue, and before
    /// its later ones. The exception is a tensor that was made on a stream of your own, through
    /// [`Device::on_cuda_stream`]: synchronize that stream before you use the tensor on another queue.
    pub fn as_ptr(&self) -> *const u8 {
        self.owner.lend(Access::Read);
        self.pointer
    }

    /// Exchanges the last two axes.
    pub fn t(&self) -> Result<Self> {
        match self.shape().len() {
            rank @ 2.. => self.transpose(rank - 2, rank - 1),
            _ => fail!(Shape, "t: the shape is {:?}; it must have at least 2 axes", self.shape()),
        }
    }

    /// Repeats the elements along new leading axes and along extents of 1, as NumPy does.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        self.relaid("broadcast_to", self.form.layout.broadcast_to(shape))
    }

    /// The view with another layout from the same pointer. It must reach only elements of this one.
    pub(crate) fn relaid(&self, name: &str, layout: Result<Layout>) -> Result<Self> {
        self.moved(name, layout.map(|layout| (layout, 0)))
    }

    fn moved(&self, name: &str, part: Result<(Layout, isize)>) -> Result<Self> {
        let (layout, offset) = part.map_err(|cause| within(name, cause))?;
        let pointer = self.pointer.wrapping_offset(offset * self.dtype().bytes() as isize);
        Ok(Self { pointer, form: Form { layout, ..self.form }, owner: self.owner.clone() })
    }
}

/// Declares the views that keep elements apart, from the methods of `Layout` that have their names. A `ViewMut` has
/// them too (its invariant 4), as methods that consume it (5).
macro_rules! views {
    ($($(#[$doc:meta])* $name:ident($($argument:ident: $type:ty),*) is $made:ident;)*) => {
        impl View<'_> {$(
            $(#[$doc])*
            pub fn $name(&self, $($argument: $type),*) -> Result<Self> {
                self.$made(stringify!($name), self.form.layout.$name($($argument),*))
            }
        )*}

        impl ViewMut<'_> {$(
            #[doc = concat!("As [`View::", stringify!($name), "`].")]
            pub fn $name(self, $($argument: $type),*) -> Result<Self> {
                self.0.$name($($argument),*).map(Self)
            }
        )*}
    };
}

views! {
    /// Exchanges two axes.
    transpose(first: usize, second: usize) is relaid;
    /// Reorders the axes: axis `i` of the result is axis `order[i]` of this view.
    permute(order: &[usize]) is relaid;
    /// Keeps `len` indices of `axis`, from `start`.
    narrow(axis: usize, start: usize, len: usize) is moved;
    /// Keeps the indices 0, `by`, 2·`by` and so on of `axis`.
    step(axis: usize, by: usize) is relaid;
    /// Reverses `axis`.
    flip(axis: usize) is moved;
    /// Keeps one index of `axis`, and removes that axis.
    select(axis: usize, index: usize) is moved;
    /// Replaces two axes by their diagonal, which is as long as the shorter and becomes the last axis.
    diagonal(first: usize, second: usize) is relaid;
    /// Inserts an extent of 1, which becomes axis `axis`.
    unsqueeze(axis: usize) is relaid;
    /// The same elements, in the same row-major order, with another shape. It is an error if that would need a copy.
    reshape(shape: &[usize]) is relaid;
}

conversions!(View: &'a Tensor => Tensor::view, &View<'a> => View::clone);
conversions!(View: &'a ViewMut<'_> => ViewMut::view, ViewMut<'a> => |view: ViewMut<'a>| view.0);
