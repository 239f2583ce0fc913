//! What XLA does for one call of the handler: its stream, its memory and its errors.

use std::ffi::{CStr, c_int, c_void};
use std::ptr;

use anystride::Result;
use anystride::internal::dlpack::Place;
use anystride_core::fail;

use super::abi::{Allocate, Api, Failure, Frame, Free, Function, NewError, Prefixed, Query};

/// XLA refuses to promise more. Its blocks are better aligned in fact, and the back end copes with one that is not.
const ALIGNMENT: usize = 16;

/// It must not outlive the call that it was made for.
#[derive(Clone, Copy)]
pub struct Runtime {
    api: &'static Api,
    context: *mut c_void,
}

/// Device memory that goes back to XLA, which reuses it only in the stream's order.
struct Loan {
    runtime: Runtime,
    bytes: usize,
    data: *mut u8,
}

// SAFETY: it is only ever dropped, and XLA's allocator may be called from any thread.
unsafe impl Send for Loan {}
// SAFETY: it has no method.
unsafe impl Sync for Loan {}

impl Runtime {
    /// # Safety
    ///
    /// `frame` is that of a running call, and neither this nor a loan from it is kept beyond that call.
    pub unsafe fn of(frame: &Frame) -> Self {
        // SAFETY: the table of functions is static.
        Self { api: unsafe { &(*frame.api).fields }, context: frame.context }
    }

    /// The call's GPU and stream.
    pub fn gpu(self) -> Result<(Place, *mut c_void)> {
        let ordinal = self.call(self.api.device_ordinal, Query { context: self.context, answer: 0 });
        let stream = self.call(self.api.stream, Query { context: self.context, answer: ptr::null_mut() });
        let (Some(ordinal), Some(stream)) = (ordinal, stream) else { fail!(Device, "XLA gave the call no GPU stream") };
        Ok((Place::Cuda(ordinal.answer as usize), stream.answer))
    }

    pub fn allocate(self, bytes: usize) -> Result<(*mut u8, Box<dyn Send + Sync>)> {
        let wanted = Allocate { context: self.context, bytes, alignment: ALIGNMENT, data: ptr::null_mut() };
        match self.call(self.api.allocate, wanted) {
            Some(Allocate { data, .. }) => Ok((data, Box::new(Loan { runtime: self, bytes, data }))),
            None => fail!(OutOfMemory, "XLA has no room for {bytes} bytes of scratch"),
        }
    }

    pub fn error(self, code: c_int, message: &CStr) -> Failure {
        // SAFETY: XLA copies the message.
        unsafe { (self.api.create_error)(&mut Prefixed::new(NewError { message: message.as_ptr(), code })) }
    }

    /// The arguments as the function left them, unless it failed.
    fn call<T>(self, function: Function<T>, arguments: T) -> Option<T> {
        let mut arguments = Prefixed::new(arguments);
        // SAFETY: the function is XLA's for these arguments, and their context is that of a running call.
        let failure = unsafe { function(&mut arguments) };
        if !failure.is_null() {
            // SAFETY: the error is ours.
            unsafe { (self.api.destroy_error)(&mut Prefixed::new(failure)) };
        }
        failure.is_null().then_some(arguments.fields)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let Self { runtime, bytes, data } = *self;
        runtime.call(runtime.api.free, Free { context: runtime.context, bytes, data });
    }
}
