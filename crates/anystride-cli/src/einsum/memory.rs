//! Refuses work that the host's memory cannot hold.
//!
//! Linux grants an allocation that it cannot back, and kills the process once the pages are touched. So waiting for an
//! allocation to fail is not enough.

use std::fs;

use anyhow::{Result, ensure};
use anystride::{DType, Device};
use indicatif::DecimalBytes;

use crate::files::{Input, size_of_array};

/// Checks the inputs and the result, and caps the library's host memory so that intermediates are refused too.
/// The result has a shape, the dtype in which it is computed, and the one that it ends in.
pub fn check(
    inputs: &[Input],
    convert: Option<DType>,
    result: (&[usize], DType, DType),
    device: &Device,
) -> Result<()> {
    let Some(free) = free_bytes() else { return Ok(()) };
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
    for Input { argument, header, .. } in inputs {
        let stored = size(&header.shape, header.dtype);
        let converted =
            convert.filter(|&dtype| on_cpu && dtype != header.dtype).map(|dtype| size(&header.shape, dtype));
        fit(argument, stored.saturating_add(converted.unwrap_or(0)), held)?;
        held += if on_cpu { converted.unwrap_or(stored) } else { 0 };
    }
    let (shape, computed, dtype) = result;
    let unconverted = if on_cpu && computed != dtype { size(shape, computed) } else { 0 };
    fit(&format!("the result, {dtype} {shape:?},"), size(shape, dtype).saturating_add(unconverted), held)
}

/// What this process may still take, within its container's limit if it has one. Only Linux tells.
fn free_bytes() -> Option<u64> {
    let info = fs::read_to_string("/proc/meminfo").ok()?;
    let kilobytes =
        |key| info.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse::<u64>().ok());
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let limits = limits.into_iter().filter_map(|path| fs::read_to_string(path).ok()?.trim().parse().ok());
    Some(limits.fold(1024 * kilobytes("MemAvailable:")?, u64::min) + 1024 * kilobytes("SwapFree:").unwrap_or(0))
}
