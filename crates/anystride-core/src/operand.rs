//! The one list of a call's operands, and the types that hold something for each.

use crate::Number;

/// Makes [`Operand`], and a field of [`Mode`] and of [`Operands`], from each row.
macro_rules! operands {
    ($(#[doc = $doc:literal] $operand:ident, $field:ident: $pointer:ty;)*) => {
        /// One of the tensors of a call.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Operand {
            $(#[doc = $doc] $operand),*
        }

        /// A value for each operand, in the order of [`Operand::ALL`].
        pub type PerOperand<T> = [T; COUNT];
        const COUNT: usize = [$(Operand::$operand),*].len();

        impl Operand {
            /// All of them, in the order of their discriminants.
            pub const ALL: PerOperand<Self> = [$(Self::$operand),*];

            /// Its name, here and in the kernels.
            pub const fn name(self) -> &'static str {
                [$(stringify!($field)),*][self as usize]
            }
        }

        /// One loop: an extent, and each operand's stride in elements. An absent operand has stride 0, and a mode
        /// that does not move the output is summed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct Mode {
            /// The number of steps.
            pub extent: usize,
            $(#[doc = $doc] pub $field: isize),*
        }

        impl Mode {
            /// The mode with these strides, in the order of [`Operand::ALL`]. Those that are left out are 0.
            #[inline]
            pub const fn new<const N: usize>(extent: usize, strides: [isize; N]) -> Self {
                Self { extent, $($field: if N > Operand::$operand as usize { strides[Operand::$operand as usize] } else { 0 }),* }
            }

            /// Every stride.
            #[inline]
            pub const fn strides(&self) -> PerOperand<isize> {
                [$(self.$field),*]
            }
        }

        /// Where each operand's element at index 0 lies, in the device's memory, with alpha and beta.
        ///
        /// Whoever runs a [`Problem`](crate::Problem) on them guarantees:
        ///
        /// 1. Every offset that the problem's modes reach is a valid, aligned element. A pointer that the formula does
        ///    not read may be null.
        /// 2. No two indices of the output share an element.
        /// 3. The output shares no element with an input, except that it may be exactly the addend, or exactly an
        ///    input of a problem without k modes: the same pointer, dtype and strides.
        #[derive(Clone, Copy, Debug)]
        pub struct Operands {
            $(#[doc = $doc] pub $field: $pointer,)*
            /// What a problem's [`Extra`](crate::Extra) reads or writes.
            pub extra: [*const u8; 2],
            /// What multiplies the value.
            pub alpha: Number,
            /// What multiplies the addend.
            pub beta: Number,
        }

        impl Operands {
            /// The operands at the pointers that `pointer` gives.
            #[inline]
            pub fn from_fn(pointer: impl Fn(Operand) -> *const u8, alpha: Number, beta: Number) -> Self {
                Self { $($field: pointer(Operand::$operand) as $pointer,)* extra: [std::ptr::null(); 2], alpha, beta }
            }

            /// One operand's pointer.
            #[inline]
            pub fn pointer(&self, operand: Operand) -> *const u8 {
                [$(self.$field as *const u8),*][operand as usize]
            }
        }
    };
}

operands! {
    /// The first input.
    A, a: *const u8;
    /// The second input.
    B, b: *const u8;
    /// What beta multiplies.
    Addend, addend: *const u8;
    /// The output.
    Out, out: *mut u8;
}
