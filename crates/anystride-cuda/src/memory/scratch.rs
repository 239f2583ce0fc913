//! A call's scratch. A stream keeps it for the next call, and the calls of one capture share theirs.

use std::mem;
use std::sync::Arc;

use anystride_core::Result;
use parking_lot::Mutex;

use super::allocation::Allocation;
use super::pool::Charge;
use crate::order::{Capture, Stream};
use crate::tuning::runtime::{KEPT_PIECES, KEPT_SCRATCH};

/// Scratch that no call is using, oldest first. A call takes its piece away, so two threads never share one.
#[derive(Default)]
pub struct ScratchCache(Mutex<Vec<Piece>>);

struct Piece {
    stream: Arc<Stream>,
    /// The capture whose calls may use it, or `None` for ordinary calls.
    capture: Option<u64>,
    bytes: usize,
    address: u64,
    /// `None` in a capture, whose graph keeps the memory alive.
    memory: Option<Allocation>,
}

/// Memory for the steps of one call, until this is dropped.
pub struct Scratch {
    pub address: u64,
    /// What the call must be ordered on, as for an operand that it writes.
    pub memory: Option<Allocation>,
    /// Where it is kept afterwards, and as what.
    keeper: Option<(&'static ScratchCache, Piece)>,
    _charge: Option<Charge>,
}

impl ScratchCache {
    /// The stream's piece if it is large enough, and otherwise what `allocate` gives.
    pub fn take(
        &'static self,
        stream: &Arc<Stream>,
        capture: Option<Capture>,
        bytes: usize,
        _charge: Option<Charge>,
        allocate: impl FnOnce() -> Result<Allocation>,
    ) -> Result<Scratch> {
        let capture = capture.map(|capture| capture.id);
        // Each thread has its own `Stream` for a lent handle, but a capture's stream is the same for all of them.
        let is_ours = |piece: &mut Piece| match capture {
            None => Arc::ptr_eq(&piece.stream, stream) && piece.capture.is_none(),
            Some(_) => piece.stream.raw() == stream.raw() && piece.capture == capture,
        };
        let kept = self.0.lock().extract_if(.., is_ours).next();
        let mut piece = match kept.filter(|piece| piece.bytes >= bytes) {
            Some(piece) => piece,
            None => {
                let memory = allocate()?;
                let (address, memory) = (memory.address, capture.is_none().then_some(memory));
                Piece { stream: stream.clone(), capture, bytes, address, memory }
            }
        };
        let (address, memory, keeps) = (piece.address, piece.memory.take(), capture.is_some() || bytes <= KEPT_SCRATCH);
        Ok(Scratch { address, memory, keeper: keeps.then_some((self, piece)), _charge })
    }

    /// Frees it all.
    pub fn clear(&self) {
        let pieces = mem::take(&mut *self.0.lock());
        drop(pieces);
    }
}

impl Scratch {
    /// Scratch that goes back to the host framework after the call.
    pub(super) fn borrowed(memory: Allocation) -> Self {
        Self { address: memory.address, memory: Some(memory), keeper: None, _charge: None }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let Some((cache, piece)) = self.keeper.take() else { return };
        let mut pieces = cache.0.lock();
        pieces.push(Piece { memory: self.memory.take().map(Allocation::outliving_its_stream), ..piece });
        let oldest = (pieces.len() > KEPT_PIECES).then(|| pieces.remove(0));
        drop(pieces);
        drop(oldest);
    }
}
