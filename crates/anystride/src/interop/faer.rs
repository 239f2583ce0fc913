//! Views of `faer`'s matrices, columns and rows.

use faer::traits::{ComplexConj, RealField};
use faer::{ColMut, ColRef, MatMut, MatRef, RowMut, RowRef};

use crate::{Complex, Device, Element, Error, Result, View, ViewMut};

/// Sees a `faer` matrix as a 2-d view, with the `faer` feature. It is an error if it has over `isize::MAX` elements.
///
/// ```
/// use anystride::{InPlace, View, ViewMut};
/// use faer::{Mat, mat};
///
/// let a = mat![[1.0, 2.0], [3.0, 4.0f64]];
/// let mut c = Mat::<f64>::zeros(2, 2);
/// let product = anystride::matmul(View::try_from(a.transpose())?, View::try_from(a.as_ref().reverse_rows())?);
/// product.write_to(ViewMut::try_from(c.as_mut())?)?;
/// assert_eq!(c, mat![[6.0, 10.0], [10.0, 16.0]]);
///
/// anystride::add(InPlace, View::try_from(a.row(0))?).write_to(ViewMut::try_from(c.col_mut(1))?)?;
/// anystride::copy(View::try_from(a.col(0))?).write_to(ViewMut::try_from(c.row_mut(0))?)?;
/// assert_eq!(c, mat![[1.0, 3.0], [10.0, 18.0]]);
/// # Ok::<(), anystride::Error>(())
/// ```
impl<'a, T: Element> TryFrom<MatRef<'a, T>> for View<'a> {
    type Error = Error;

    #[inline]
    fn try_from(matrix: MatRef<'a, T>) -> Result<Self> {
        let (shape, strides) = ([matrix.nrows(), matrix.ncols()], [matrix.row_stride(), matrix.col_stride()]);
        // SAFETY: the matrix borrows these elements for 'a, and a call on host memory has finished when it returns.
        unsafe { Self::from_raw_parts(&Device::cpu(), matrix.as_ptr().cast(), T::DTYPE, &shape, &strides) }
    }
}

/// Sees a mutable `faer` matrix as a 2-d view, with the `faer` feature.
impl<'a, T: Element> TryFrom<MatMut<'a, T>> for ViewMut<'a> {
    type Error = Error;

    #[inline]
    fn try_from(matrix: MatMut<'a, T>) -> Result<Self> {
        let (shape, strides) = ([matrix.nrows(), matrix.ncols()], [matrix.row_stride(), matrix.col_stride()]);
        // SAFETY: as for `View`, and the matrix's borrow is exclusive.
        unsafe { Self::from_raw_parts(&Device::cpu(), matrix.as_ptr_mut().cast(), T::DTYPE, &shape, &strides) }
    }
}

/// Sees `faer`'s conjugate or adjoint of a complex matrix as a [conjugated](View::conj) view, with the `faer` feature.
///
/// ```
/// use anystride::View;
/// use faer::{c64, mat};
///
/// let z = mat![[c64::new(1.0, 2.0), c64::new(0.0, 3.0)]];
/// let norm = anystride::matmul(View::try_from(z.as_ref())?, View::try_from(z.adjoint())?).eval()?;
/// assert_eq!(norm.to_vec::<c64>()?, [c64::new(14.0, 0.0)]);
/// # Ok::<(), anystride::Error>(())
/// ```
impl<'a, T: RealField> TryFrom<MatRef<'a, ComplexConj<T>>> for View<'a>
where
    Complex<T>: Element,
{
    type Error = Error;

    fn try_from(matrix: MatRef<'a, ComplexConj<T>>) -> Result<Self> {
        Ok(Self::try_from(matrix.canonical())?.conj())
    }
}

macro_rules! vectors {
    ($($vector:ident => $view:ident through $as_matrix:ident without axis $axis:literal),*) => {$(
        /// Sees a `faer` vector as a 1-d view, with the `faer` feature.
        impl<'a, T: Element> TryFrom<$vector<'a, T>> for $view<'a> {
            type Error = Error;

            fn try_from(vector: $vector<'a, T>) -> Result<Self> {
                Self::try_from(vector.$as_matrix())?.select($axis, 0)
            }
        }
    )*};
}

vectors!(
    ColRef => View through as_mat without axis 1,
    RowRef => View through as_mat without axis 0,
    ColMut => ViewMut through as_mat_mut without axis 1,
    RowMut => ViewMut through as_mat_mut without axis 0
);
