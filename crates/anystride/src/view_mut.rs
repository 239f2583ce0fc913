//! Borrowed tensors for writing.

use anystride_core::{Access, fail, within};

use crate::{DType, Device, Element, Result, Tensor, View};

/// Elements that are borrowed for writing, with any strides that keep them apart.
///
/// It never overlaps itself. A layout is accepted if, in order of |stride| and ignoring extents of 1, each |stride|
/// exceeds the span of the axes before it. Operations write only its own elements, never the gaps between them.
///
/// The methods that make another view consume this one; call [`view_mut`](Self::view_mut) first to keep it.
///
/// ```
/// use anystride::{Device, InPlace, Tensor};
///
/// let mut x = Tensor::from_slice(&Device::best()?, &[2, 2], &[1, 2, 30, 40])?;
/// let (top, bottom) = x.view_mut().split_at(0, 1)?;
/// anystride::add(InPlace, &top).write_to(bottom.flip(1)?)?;
/// assert_eq!(x.to_vec::<i32>()?, [1, 2, 32, 41]);
/// # Ok::<(), anystride::Error>(())
/// ```
// Invariants, beyond its `View`'s:
// 4. No two indices share an element.
// 5. For 'a nothing else reads or writes one.
pub struct ViewMut<'a>(pub(crate) View<'a>);

impl<'a> ViewMut<'a> {
    /// As [`View::from_slice`]. It is also an error if the view may overlap itself.
    #[inline(always)]
    pub fn from_slice<T: Element>(
        values: &'a mut [T],
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        Self::apart(View::inside(values, shape, strides, offset)?).map_err(|cause| within("from_slice", cause))
    }

    /// As [`View::from_raw_parts`]. It is also an error if the view may overlap itself.
    ///
    /// # Safety
    ///
    /// As for [`View::from_raw_parts`], and nothing else may read or write the elements out of order with the queue
    /// for that time. No other operand of a call that writes the view may share an element with it. The elements need
    /// not be initialised if they are written before they are read.
    #[inline(always)]
    pub unsafe fn from_raw_parts(
        device: &Device,
        pointer: *mut u8,
        dtype: DType,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Self> {
        // SAFETY: the caller promises all that a `View` needs.
        Self::apart(unsafe { View::from_raw_parts(device, pointer, dtype, shape, strides) }?)
    }

    /// Checks a view whose elements the caller has borrowed mutably.
    #[inline(always)]
    pub(crate) fn apart(view: View<'a>) -> Result<Self> {
        Self::check_apart(&view)?;
        Ok(Self(view))
    }

    #[inline(always)]
    pub(crate) fn check_apart(view: &View) -> Result<()> {
        if view.form.layout.may_overlap_itself() {
            fail!(
                Layout,
                "an output of shape {:?} with strides {:?} may overlap itself; each stride must exceed the span of \
                 the smaller ones",
                view.shape(),
                view.strides()
            );
        }
        Ok(())
    }

    /// Borrows the elements for reading.
    #[inline]
    pub fn view(&self) -> View<'_> {
        self.0.clone()
    }

    /// Borrows the elements for writing, for a shorter time.
    #[inline]
    pub fn view_mut(&mut self) -> ViewMut<'_> {
        ViewMut(self.0.clone())
    }

    form_accessors!(0.form);

    /// The device of the memory that it shows.
    pub fn device(&self) -> &Device {
        self.0.device()
    }

    read_as_view!();

    /// The address of the element at index 0, for writing; see [`View::as_ptr`].
    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.0.owner.lend(Access::Write);
        self.0.pointer
    }

    /// Divides `axis` into the indices before `index` and the rest. One part can be an input while the other is written.
    pub fn split_at(self, axis: usize, index: usize) -> Result<(Self, Self)> {
        let shape = self.shape();
        let Some(rest) = shape.get(axis).and_then(|extent| extent.checked_sub(index)) else {
            fail!(Shape, "split_at: shape {shape:?} has no axis {axis} with an extent of at least {index}");
        };
        Ok((Self(self.0.narrow(axis, 0, index)?), Self(self.0.narrow(axis, index, rest)?)))
    }

    /// As [`View::t`].
    pub fn t(self) -> Result<Self> {
        self.0.t().map(Self)
    }
}

conversions!(ViewMut: &'a mut Tensor => Tensor::view_mut, &'a mut ViewMut<'_> => ViewMut::view_mut);
