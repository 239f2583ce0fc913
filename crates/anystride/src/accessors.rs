//! The methods and conversions that `Tensor`, `View` and `ViewMut` have alike.

/// The methods that describe the `Form` in a field.
macro_rules! form_accessors {
    ($($field:tt).+) => {
        /// The extent of each axis.
        #[inline]
        pub fn shape(&self) -> &[usize] {
            self.$($field).+.layout.shape()
        }

        /// The stride of each axis, in elements. That of an extent of 1 means nothing.
        #[inline]
        pub fn strides(&self) -> &[isize] {
            self.$($field).+.layout.strides()
        }

        /// The type of the elements.
        #[inline]
        pub fn dtype(&self) -> DType {
            self.$($field).+.dtype
        }
    };
}

/// The methods that read through `self.view()`.
macro_rules! read_as_view {
    () => {
        /// The elements in row-major index order; see [`View::to_vec`].
        #[track_caller]
        pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
            self.view().to_vec()
        }

        /// A row-major copy on any device; see [`View::to_device`].
        #[track_caller]
        pub fn to_device(&self, device: &Device) -> Result<Tensor> {
            self.view().to_device(device)
        }

        /// The address of the element at index 0, for reading; see [`View::as_ptr`].
        pub fn as_ptr(&self) -> *const u8 {
            self.view().as_ptr()
        }
    };
}

/// Implements `From` for a type that borrows for `'a`.
macro_rules! conversions {
    ($view:ident: $($source:ty => $convert:expr),*) => {$(
        impl<'a> From<$source> for $view<'a> {
            #[inline]
            fn from(source: $source) -> Self {
                $convert(source)
            }
        }
    )*};
}
