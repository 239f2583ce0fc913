//! The caller's CUDA graph, while a stream is being captured into it.

use std::ffi::c_void;
use std::ptr;

use anystride_core::{Result, fail};

use crate::load::driver::{self, CUgraph, CUstream, Driver, call};

/// A capture in progress. It is valid for the length of one of our calls.
#[derive(Clone, Copy)]
pub struct Capture {
    /// Unique in this process, and shared by all the streams of the capture.
    pub id: u64,
    graph: CUgraph,
}

impl Capture {
    /// The capture that a stream is part of.
    ///
    /// # Safety
    /// The stream must be valid.
    #[inline]
    pub unsafe fn of(driver: &Driver, stream: CUstream) -> Result<Option<Self>> {
        let (mut status, mut id, mut graph) = (driver::CAPTURE_STATUS_NONE, 0, CUgraph::default());
        let (no_nodes, no_count) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: it writes the three values that are asked for, and the caller vouches for the stream.
        unsafe {
            call!(driver, cuStreamGetCaptureInfo_v2(stream, &mut status, &mut id, &mut graph, no_nodes, no_count))
        }?;
        match status {
            driver::CAPTURE_STATUS_NONE => Ok(None),
            driver::CAPTURE_STATUS_ACTIVE => Ok(Some(Self { id, graph })),
            _ => fail!(Device, "the stream's graph capture has been invalidated by an earlier error; end it first"),
        }
    }

    /// Gives a value to the graph. It is dropped once the graph and its instances are destroyed and have finished
    /// running, on a thread of the driver's, where no CUDA call is allowed.
    pub fn keep<T: Send + 'static>(self, driver: &Driver, value: T) -> Result<()> {
        unsafe extern "C" fn destroy<T>(value: *mut c_void) {
            // SAFETY: the driver calls this once, with the box that `keep` gave it.
            drop(unsafe { Box::from_raw(value.cast::<T>()) });
        }
        let value = Box::into_raw(Box::new(value)).cast();
        let mut object = Default::default();
        // SAFETY: the box belongs to the object if that is made, and the object's one reference to the graph if that
        // takes it. Whatever is not handed over is released here.
        unsafe {
            call!(
                driver,
                cuUserObjectCreate(&mut object, value, destroy::<T>, 1, driver::USER_OBJECT_NO_DESTRUCTOR_SYNC)
            )
            .inspect_err(|_| destroy::<T>(value))?;
            call!(driver, cuGraphRetainUserObject(self.graph, object, 1, driver::GRAPH_USER_OBJECT_MOVE))
                .inspect_err(|_| _ = (driver.cuUserObjectRelease)(object, 1))
        }
    }
}
