//! The memory behind tensors and views.

use std::panic::Location;

use anystride_core::{Access, Opaque, Use};

use crate::form::Form;
use crate::{Device, Element, Result, ledger};

/// The memory that one tensor owns.
pub struct Buffer {
    pub device: Device,
    pub pointer: *mut u8,
    allocation: Box<Opaque>,
    _entry: ledger::Entry,
}

// SAFETY: the pointer is into `allocation`, which is `Send + Sync`, and only views follow it (their invariant 2).
unsafe impl Send for Buffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// Room for the elements of a [packed](Form::packed) form. Only the CPU can hand it out `zeroed`.
    #[track_caller]
    pub fn new(device: &Device, form: &Form, zeroed: bool) -> Result<Self> {
        let (pointer, allocation) = device.queue().allocate(form.bytes(), zeroed)?;
        Ok(Self::at(device, form, pointer, allocation))
    }

    /// The memory of a vector, which has the elements of a packed form, on a device of the CPU.
    #[track_caller]
    pub fn from_vec<T: Element>(device: &Device, form: &Form, mut values: Vec<T>) -> Result<Self> {
        let charge = anystride_cpu::Charge::new(values.capacity() * size_of::<T>())?;
        Ok(Self::at(device, form, values.as_mut_ptr().cast(), Box::new((values, charge))))
    }

    #[track_caller]
    fn at(device: &Device, form: &Form, pointer: *mut u8, allocation: Box<Opaque>) -> Self {
        let _entry = ledger::Entry::new(device.place(), form, Location::caller());
        Self { device: device.clone(), pointer, allocation, _entry }
    }
}

/// Whose memory a view shows.
#[derive(Clone)]
pub enum Owner<'a> {
    Tensor(&'a Buffer),
    /// The caller's, on this device's queue.
    Foreign(Device),
}

impl Owner<'_> {
    /// Whether both are one tensor.
    #[inline]
    pub fn is_tensor_of(&self, other: &Owner) -> bool {
        matches!((self, other), (Self::Tensor(ours), Owner::Tensor(theirs)) if std::ptr::eq(*ours, *theirs))
    }

    #[inline]
    pub fn device(&self) -> &Device {
        match self {
            Self::Tensor(buffer) => &buffer.device,
            Self::Foreign(device) => device,
        }
    }

    /// Orders what the caller queues next on the tensor's own stream after its work on other queues.
    pub fn lend(&self, access: Access) {
        // Only a broken context fails here, and the caller's own launch will report that.
        _ = self.device().queue().lend(self.usage(access));
    }

    /// What orders a call that reads or writes this memory.
    #[inline]
    pub fn usage(&self, access: Access) -> Use<'_> {
        let allocation = if let Self::Tensor(buffer) = self { Some(&*buffer.allocation) } else { None };
        Use { allocation, queue: self.device().queue(), access }
    }
}
