//! The sizes of the runtime's caches and buffers.

/// The default bound on the disk cache. A kernel takes 10 to 300 KB, and a miss costs a compile.
pub const DISK_CACHE_MEGABYTES: u64 = 256;

/// The most plans that a GPU keeps. One takes about a kilobyte, and a miss costs planning but no compile.
pub const CACHED_PLANS: usize = 8192;

/// The largest scratch that a stream keeps between calls, which saves each an allocation and a free.
pub const KEPT_SCRATCH: usize = 64 << 20;

/// After a shortage of scratch, one request in this many asks again though the GPU looks full. Fewer would notice
/// sooner that a framework's cache has room, but each failure makes the framework wait for the GPU.
pub const SHORTAGE_RETRY: usize = 256;

/// A call that is taken from cuBLAS gets new scratch only while this many times as much is free. Less would win more
/// calls, and risk the program's own next allocation.
pub const FREE_FOR_EACH_TAKEN: usize = 4;

/// The least that a pool takes from the GPU, as measured on an H100.
pub const POOL_STEP: usize = 32 << 20;

/// The most streams that an allocation remembers as its readers. Beyond that, a reader waits for the others.
pub const MOST_READERS: usize = 16;

/// The most workspace that cuBLASLt may choose to use. More lets it split k further.
pub fn vendor_workspace(capability: u32) -> usize {
    if capability >= 90 { 32 << 20 } else { 4 << 20 }
}

/// How many times faster than the vendor our estimate must be, to take a call that was meant for it. More gives up
/// small gains, and less risks a loss where an estimate errs.
pub const VENDOR_MARGIN: f64 = 1.15;

/// The microseconds under which such a call must be one launch, since two cost the host more than the vendor's call.
/// Less gains where the GPU bounds a program, and loses where the host does.
pub const HOST_BOUND_TIME: f64 = 50.0;

/// How many of cuBLASLt's algorithms are fetched, so that one is left when the unsound ones are dropped.
pub const VENDOR_CANDIDATES: usize = 8;

/// Transfers of this many bytes go through our own pinned buffers. Below it, starting threads costs more than it saves.
pub const STAGED_TRANSFER: usize = 8 << 20;

/// The size of one pinned buffer: small enough to stay in the CPU's cache, large enough to hide a copy's latency.
pub const STAGE: usize = 2 << 20;

/// The most threads that fill or drain pinned buffers. One thread's `memcpy` is slower than the bus.
pub const TRANSFER_THREADS: usize = 8;

/// The most pieces of scratch that a GPU keeps, over all its streams.
pub const KEPT_PIECES: usize = 16;

/// The most streams of the caller's that a thread remembers. PyTorch hands out 32 in turn.
pub const LENT_STREAMS: usize = 32;

/// The most streams whose queued frees a trim waits for. Each is kept alive while it is remembered.
pub const REMEMBERED_STREAMS: usize = 32;
