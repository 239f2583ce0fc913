//! An operand's layout and dtype.

use std::fmt;

use anystride_core::{DType, Layout, OperandType, Result, Storage, fail};

/// What a plan needs to know of an operand: all but where it lies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Form {
    pub layout: Layout,
    pub dtype: DType,
    /// Whether the elements are the conjugates of what is stored. It is never set for a real dtype.
    pub conjugated: bool,
}

impl Form {
    #[inline]
    pub fn new(layout: Layout, dtype: DType) -> Self {
        Self { layout, dtype, conjugated: false }
    }

    /// The form of a new tensor, whose layout has no gaps. Its size in bytes must fit an `isize`.
    pub fn packed(layout: Layout, dtype: DType) -> Result<Self> {
        let form = Self::new(layout, dtype);
        if (form.layout.count() as isize).checked_mul(dtype.bytes() as isize).is_none() {
            fail!(OutOfMemory, "{form} needs more than {} bytes", isize::MAX);
        }
        Ok(form)
    }

    pub fn row_major(shape: &[usize], dtype: DType) -> Result<Self> {
        Self::packed(Layout::row_major(shape)?, dtype)
    }

    pub fn operand_type(&self) -> OperandType {
        OperandType { dtype: self.dtype, conjugated: self.conjugated }
    }

    /// The size of a packed form's elements together.
    pub fn bytes(&self) -> usize {
        self.layout.count() * self.dtype.bytes()
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.operand_type(), self.layout.shape())
    }
}
