//! A call's scratch. A stream keeps it for the next call, and the calls of one capture share theirs.

use std::sync::Arc;

use anystride_core::{Access, Result};
use parking_lot::Mutex;

use super::allocation::Allocation;
use super::pool::Charge;
use crate::order::{Site, Stream};
use crate::tuning::runtime::KEPT_PIECES;

/// Scratch that no call is using, oldest first. A call takes its piece away, so two threads never share one.
#[derive(Default)]
pub struct ScratchCache(Mutex<Vec<Piece>>);

/// One site's scratch.
pub struct Piece {
    /// Of its latest call.
    stream: Arc<Stream>,
    /// The capture whose calls may use it, or `None` for ordinary calls.
    capture: Option<u64>,
    bytes: usize,
    address: u64,
    /// `None` in a capture, whose graph keeps the memory alive.
    memory: Option<Allocation>,
}

impl Piece {
    pub fn new(site: Site, bytes: usize, memory: Allocation) -> Result<Self> {
        if site.capture.is_some() {
            // The graph takes a share, and so keeps the memory after this allocation is dropped.
            memory.before(site.stream, Access::Write, site.capture)?;
        }
        let (capture, address) = (site.capture.map(|capture| capture.id), memory.address);
        Ok(Self { stream: site.stream.clone(), capture, bytes, address, memory: capture.is_none().then_some(memory) })
    }

    fn serves(&self, site: Site) -> bool {
        // Each thread has its own `Stream` for a lent handle, and the memory's history orders it between them.
        let same_handle = self.stream.raw() == site.stream.raw() && !site.stream.is_per_thread();
        (same_handle || Arc::ptr_eq(&self.stream, site.stream))
            && self.capture == site.capture.map(|capture| capture.id)
    }
}

impl ScratchCache {
    /// A site's piece, if it has one of at least this many bytes.
    pub fn take(&self, site: Site, bytes: usize) -> Option<Piece> {
        let mut pieces = self.0.lock();
        let index = pieces.iter().rposition(|piece| piece.bytes >= bytes && piece.serves(site))?;
        let mut piece = pieces.remove(index);
        drop(pieces);
        if !Arc::ptr_eq(&piece.stream, site.stream) {
            piece.stream = site.stream.clone();
        }
        Some(piece)
    }

    /// The size of a site's largest piece.
    pub fn bytes(&self, site: Site) -> usize {
        self.0.lock().iter().filter(|piece| piece.serves(site)).map(|piece| piece.bytes).max().unwrap_or(0)
    }

    /// Frees a site's pieces on its own stream, whose next allocation can then have the memory at once.
    pub fn discard(&self, site: Site) {
        for memory in self.remove(|piece| piece.serves(site)) {
            drop(memory.freed_on(Some(site.stream.clone())));
        }
    }

    /// Frees other sites' pieces whose streams have finished all our work.
    pub fn discard_idle_but(&self, site: Site) {
        self.remove(|piece| piece.capture.is_none() && !piece.serves(site) && piece.stream.is_idle());
    }

    /// Frees it all.
    pub fn clear(&self) {
        self.remove(|_| true);
    }

    /// Gives the memory to the caller, so that it is freed with the lock open.
    fn remove(&self, chosen: impl Fn(&Piece) -> bool) -> Vec<Allocation> {
        self.0.lock().extract_if(.., |piece| chosen(piece)).filter_map(|piece| piece.memory).collect()
    }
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

impl Scratch {
    /// Scratch that goes back to the caller's allocator after the call.
    pub(super) fn borrowed(memory: Allocation) -> Self {
        Self { address: memory.address, memory: Some(memory), keeper: None, _charge: None }
    }

    /// Scratch that goes to `cache` after the call, or else is freed.
    pub(super) fn new(mut piece: Piece, cache: Option<&'static ScratchCache>, _charge: Option<Charge>) -> Self {
        Self { address: piece.address, memory: piece.memory.take(), keeper: cache.map(|cache| (cache, piece)), _charge }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let Some((cache, piece)) = self.keeper.take() else { return };
        let mut pieces = cache.0.lock();
        // The caller may destroy its stream while the piece is kept.
        pieces.push(Piece { memory: self.memory.take().map(|memory| memory.freed_on(None)), ..piece });
        let oldest = (pieces.len() > KEPT_PIECES).then(|| pieces.remove(0));
        drop(pieces);
        drop(oldest);
    }
}
