//! Where an allocation was last read and written.

use std::sync::Arc;

use anystride_core::{Access, Result};
use smallvec::SmallVec;

use super::stream::Point;
use super::{Capture, Stream};
use crate::load::driver::CUstream;
use crate::tuning::runtime::MOST_READERS;

/// The uses that later calls may have to wait for.
///
/// A call runs [`before`](Self::before), queues its work, then runs [`after`](Self::after). The history is not locked
/// in between, so threads may read an allocation, or write disjoint parts of it, at once.
#[derive(Default)]
pub struct History {
    marks: SmallVec<[Mark; 2]>,
    /// The latest capture that used the allocation, and the stream on which it did. Captured calls leave no marks:
    /// they run only when the caller replays them.
    captured: Option<(u64, CUstream)>,
}

/// One stream's latest uses, as its positions.
struct Mark {
    stream: Arc<Stream>,
    used: u64,
    /// 0 if it has only read.
    written: u64,
    /// The stream has waited for every write of the others.
    current: bool,
    /// The caller has had the address, for kernels of its own on this stream.
    lent: bool,
}

impl History {
    /// The stream of all its uses, on which a call needs no `before`, or null.
    #[inline]
    pub fn only_stream(&self) -> *mut Stream {
        if let [only] = &self.marks[..] { Arc::as_ptr(&only.stream).cast_mut() } else { std::ptr::null_mut() }
    }

    /// Makes a stream wait for the uses that its call conflicts with.
    pub fn before(&mut self, stream: &Arc<Stream>, access: Access) -> Result<()> {
        if access == Access::Write || self.marks.len() > MOST_READERS {
            self.wait(stream, Access::Write, None)?;
            // Whoever waits for this position now waits for all the marks that it replaces.
            let position = stream.advance()?;
            let lent = self.mark(stream).lent;
            self.marks.clear();
            self.marks.push(Mark { stream: stream.clone(), used: position, written: position, current: true, lent });
        } else if !self.mark(stream).current {
            self.wait(stream, Access::Read, None)?;
            self.mark(stream).current = true;
        }
        Ok(())
    }

    /// Makes a stream wait for the others' conflicting uses, and notes nothing.
    pub fn wait(&self, stream: &Arc<Stream>, access: Access, capture: Option<Capture>) -> Result<()> {
        for mark in self.marks.iter().filter(|mark| !Arc::ptr_eq(&mark.stream, stream)) {
            let position = if access == Access::Write { mark.used } else { mark.written };
            if position > 0 {
                stream.wait_for(&mark.stream, Point { position, lent: mark.lent }, capture)?;
            }
        }
        Ok(())
    }

    /// Notes a use, which is queued at or before a stream's position.
    #[inline]
    pub fn after(&mut self, stream: &Arc<Stream>, access: Access, position: u64) {
        if access == Access::Write {
            self.marks.iter_mut().for_each(|mark| mark.current &= Arc::ptr_eq(&mark.stream, stream));
        }
        let mark = self.mark(stream);
        mark.used = mark.used.max(position);
        if access == Access::Write {
            mark.written = mark.written.max(position);
        }
    }

    /// Notes that the caller may add uses of its own to a stream's.
    pub fn lend(&mut self, stream: &Arc<Stream>) {
        self.mark(stream).lent = true;
    }

    #[inline(always)]
    fn mark(&mut self, stream: &Arc<Stream>) -> &mut Mark {
        let found = self.marks.iter().position(|mark| Arc::ptr_eq(&mark.stream, stream));
        let index = found.unwrap_or_else(|| {
            self.marks.push(Mark { stream: stream.clone(), used: 0, written: 0, current: false, lent: false });
            self.marks.len() - 1
        });
        &mut self.marks[index]
    }

    /// Orders a captured call, and calls `adopt` if it is the capture's first use of the allocation.
    pub fn before_captured(
        &mut self,
        stream: &Arc<Stream>,
        access: Access,
        capture: Capture,
        adopt: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.wait(stream, access, Some(capture))?;
        match self.captured {
            Some((id, last)) if id == capture.id && last == stream.raw() => {}
            // SAFETY: a stream stays valid until the capture that it is part of ends.
            Some((id, last)) if id == capture.id => unsafe { stream.follow_raw(last) }?,
            _ => adopt()?,
        }
        self.captured = Some((capture.id, stream.raw()));
        Ok(())
    }

    /// Whether a use cannot be waited for until some capture ends.
    pub fn is_hidden(&self) -> bool {
        self.marks.iter().any(|mark| mark.stream.hides(mark.used))
    }
}
