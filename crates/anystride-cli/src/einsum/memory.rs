//! Refuses work that the host's memory cannot hold.
//!
//! Linux grants an allocation that it cannot back, and kills the process once the pages are touched. So waiting for an
//! allocation to fail is not enough.

use anyhow::{Result, ensure};
use anystride::{DType, Device, internal};
use indicatif::DecimalBytes;

use crate::files::{Input, size_of_array};

/// Checks the inputs and the result, and caps the library's host memory so that intermediates are held to it too.
/// The result has a shape, the dtype in which it is computed, and the one that it ends in.
pub fn check(
    inputs: &[Input],
    convert: Option<DType>,
    result: (&[usize], DType, DType),
    device: &Device,
) -> Result<()> {
    let Some(free) = internal::free_host_bytes() else { return Ok(()) };
    Device::cpu().set_memory_limit(usize::try_from(free).ok());
    let size = |shape: &[usize], dtype| size_of_array(shape, dtype).map_or(u64::MAX, |size| size as u64);
    let on_cpu = crate::is_cpu(device);

    // The bytes that earlier inputs keep. They only pass through the host on their way to a GPU.
    let mut held = 0u64;
    let fit = |what: &str, needed: u64, held: u64| {
        let left = free.saturating_sub(held);
        ensure!(
            needed <= left,
            "{what} is too large for memory: it needs {}, and {} are free",
            DecimalBytes(needed),
            DecimalBytes(left)
        );
        Ok(())
    };
    for input @ Input { argument, header, .. } in inputs {
        let stored = size(&header.shape, header.dtype);
        let dtype = input.operand_dtype(convert);
        let converted = (on_cpu && dtype != header.dtype).then(|| size(&header.shape, dtype));
        fit(argument, stored.saturating_add(converted.unwrap_or(0)), held)?;
        held += if on_cpu { converted.unwrap_or(stored) } else { 0 };
    }
    let (shape, computed, dtype) = result;
    let unconverted = if on_cpu && computed != dtype { size(shape, computed) } else { 0 };
    fit(&format!("the result, {dtype} {shape:?},"), size(shape, dtype).saturating_add(unconverted), held)
}
