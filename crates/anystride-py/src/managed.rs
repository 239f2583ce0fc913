//! DLPack's tensors that come with a deleter.

use std::ffi::c_void;
use std::ptr::NonNull;

use anystride::Result;
use anystride::internal::dlpack::DLTensor;
use anystride_core::fail;

/// The major version of DLPack whose structures these are.
pub const MAJOR_VERSION: u32 = 1;

/// The flags that mark a tensor as read-only, and as a copy of the caller's array.
const NOT_AN_OUTPUT: u64 = 0b11;

/// It takes the structure that holds it.
type Deleter = Option<unsafe extern "C" fn(*mut c_void)>;

#[repr(C)]
pub struct DLPackVersion {
    pub major: u32,
    minor: u32,
}

#[repr(C)]
pub struct DLManagedTensor {
    tensor: DLTensor,
    context: *mut c_void,
    deleter: Deleter,
}

#[repr(C)]
pub struct DLManagedTensorVersioned {
    version: DLPackVersion,
    context: *mut c_void,
    deleter: Deleter,
    flags: u64,
    tensor: DLTensor,
}

/// Owns a producer's tensor, and calls its deleter once.
pub struct Managed {
    structure: NonNull<c_void>,
    deleter: Deleter,
    tensor: *const DLTensor,
    /// Whether writing to the tensor is allowed, and reaches the caller's array.
    pub is_writable: bool,
}

// SAFETY: DLPack lets any thread call a deleter, which takes the GIL itself if it needs it.
unsafe impl Send for Managed {}
// SAFETY: a shared reference only reads the description, which never changes.
unsafe impl Sync for Managed {}

impl Managed {
    /// # Safety
    ///
    /// The tensor is valid, and nothing else will call its deleter.
    pub unsafe fn legacy(structure: NonNull<DLManagedTensor>) -> Self {
        // SAFETY: the caller's promise.
        let DLManagedTensor { tensor, deleter, .. } = unsafe { structure.as_ref() };
        Self { structure: structure.cast(), deleter: *deleter, tensor, is_writable: true }
    }

    /// Takes a tensor of any version, and deletes it at once if its fields cannot be read.
    ///
    /// # Safety
    ///
    /// The tensor is valid, and nothing else will call its deleter.
    pub unsafe fn versioned(structure: NonNull<DLManagedTensorVersioned>) -> Result<Self> {
        let fields = structure.as_ptr();
        // SAFETY: the version and the deleter lie in the same places in every version.
        let (major, deleter) = unsafe { ((*fields).version.major, (*fields).deleter) };
        let mut managed = Self { structure: structure.cast(), deleter, tensor: std::ptr::null(), is_writable: false };
        if major != MAJOR_VERSION {
            fail!(Argument, "an array was exported as DLPack {major}; only version {MAJOR_VERSION} can be read");
        }
        // SAFETY: the structure is of our version.
        let fields = unsafe { structure.as_ref() };
        (managed.tensor, managed.is_writable) = (&fields.tensor, fields.flags & NOT_AN_OUTPUT == 0);
        Ok(managed)
    }

    pub fn tensor(&self) -> &DLTensor {
        // SAFETY: it lies in the structure, which is valid until `drop`.
        unsafe { &*self.tensor }
    }
}

impl Drop for Managed {
    fn drop(&mut self) {
        if let Some(delete) = self.deleter {
            // SAFETY: this is the one call of the deleter.
            unsafe { delete(self.structure.as_ptr()) }
        }
    }
}
