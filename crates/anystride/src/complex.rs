//! The views of complex tensors: their conjugates, and their parts.

use anystride_core::{Layout, Storage, fail, within};

use crate::form::Form;
use crate::{Result, View, ViewMut};

impl View<'_> {
    /// The complex conjugates of the elements. Nothing is copied: operations conjugate as they read or write. A real
    /// view is its own conjugate.
    ///
    /// ```
    /// use anystride::{Complex, View};
    ///
    /// let values = [Complex::new(1f32, 2.), Complex::new(0., 3.)];
    /// let z = View::from_slice(&values, &[2], &[1], 0)?;
    /// assert_eq!(z.imag()?.to_vec::<f32>()?, [2., 3.]);
    /// assert!(z.conj().is_conj() && z.conj().imag().is_err());
    /// # Ok::<(), anystride::Error>(())
    /// ```
    #[inline]
    #[must_use]
    pub fn conj(&self) -> Self {
        let mut view = self.clone();
        view.form.conjugated ^= self.dtype().is_complex();
        view
    }

    /// Whether the elements are the conjugates of what [`as_ptr`](Self::as_ptr) points to.
    #[inline]
    pub fn is_conj(&self) -> bool {
        self.form.conjugated
    }

    /// The real parts of the elements. A real view gives itself.
    pub fn real(&self) -> Result<Self> {
        if self.dtype().is_complex() { self.part("real", 0) } else { Ok(self.clone()) }
    }

    /// The imaginary parts of the elements. It is an error if the view is real or conjugated, since no memory holds them.
    pub fn imag(&self) -> Result<Self> {
        if !self.dtype().is_complex() {
            fail!(DType, "imag: the elements are {}; they must be complex", self.dtype());
        } else if self.is_conj() {
            fail!(Argument, "imag: the view is conjugated; take `conj().imag()`, and negate that with alpha");
        }
        self.part("imag", 1)
    }

    fn part(&self, name: &str, index: usize) -> Result<Self> {
        // Only a stride that is never taken can overflow (view invariant 3).
        let strides: Vec<_> = self.strides().iter().map(|stride| stride.checked_mul(2).unwrap_or(0)).collect();
        let layout = Layout::new(self.shape(), &strides).map_err(|cause| within(name, cause))?;
        let form = Form::new(layout, self.dtype().real());
        Ok(Self { pointer: self.pointer.wrapping_add(index * form.dtype.bytes()), form, owner: self.owner.clone() })
    }
}

impl ViewMut<'_> {
    /// As [`View::conj`]. What is written through it is stored conjugated.
    #[inline]
    #[must_use]
    pub fn conj(self) -> Self {
        Self(self.0.conj())
    }

    /// As [`View::is_conj`].
    #[inline]
    pub fn is_conj(&self) -> bool {
        self.0.is_conj()
    }

    /// As [`View::real`].
    pub fn real(self) -> Result<Self> {
        self.0.real().map(Self)
    }

    /// As [`View::imag`].
    pub fn imag(self) -> Result<Self> {
        self.0.imag().map(Self)
    }
}
