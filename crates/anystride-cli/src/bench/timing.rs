//! Times a call. The counts and waits are those of bench/timing.py, so that the times compare.

use std::time::{Duration, Instant};

use anystride::{Device, Result, internal};

use super::case::Case;
use crate::is_cpu;

/// Four times an H100's L2 cache.
const ROTATE_BYTES: usize = 200_000_000;

/// Makes the call on the set of operands with the given number.
type Call<'a> = dyn FnMut(usize) -> Result<()> + 'a;

/// How many sets of operands take turns: on a GPU, enough to defeat the cache.
pub fn rotation(case: &Case, device: &Device) -> usize {
    if is_cpu(device) { 1 } else { (ROTATE_BYTES / case.least_bytes() + 1).min(32) }
}

/// The time of one call.
pub fn seconds(device: &Device, sets: usize, call: &mut Call) -> Result<f64> {
    if is_cpu(device) { cpu_seconds(call) } else { gpu_seconds(device, sets, call) }
}

fn cpu_seconds(call: &mut Call) -> Result<f64> {
    let mut round = |repeats: usize| -> Result<f64> {
        let start = Instant::now();
        for _ in 0..repeats {
            call(0)?;
        }
        Ok(start.elapsed().as_secs_f64() / repeats as f64)
    };
    round(1)?;
    let once = round(1)?.max(1e-9);
    let rounds = if once < 0.2 { 9 } else { 2 };
    let repeats = ((0.01 / once) as usize).max(1);
    (0..rounds).try_fold(f64::INFINITY, |least, _| Ok(least.min(round(repeats)?)))
}

/// Device time alone: the calls queue up behind a wait, so the host's cost is not counted.
fn gpu_seconds(device: &Device, sets: usize, call: &mut Call) -> Result<f64> {
    // The seconds that a call takes on the device, and on the host.
    let mut batch = |count: usize, head_start: f64| -> Result<(f64, f64)> {
        let mut host = Duration::ZERO;
        let on_device = internal::time(device, Duration::from_secs_f64(head_start), &mut || {
            let start = Instant::now();
            (0..count).try_for_each(|turn| call(turn % sets))?;
            host = start.elapsed();
            Ok(())
        })?;
        Ok((on_device.as_secs_f64() / count as f64, host.as_secs_f64() / count as f64))
    };
    batch(sets, 0.0)?;
    let (on_device, host) = batch(sets, 0.0)?;
    let count = sets * (((0.005 / on_device) as usize).min(64) / sets).max(1);
    let mut times = [0.0; 5];
    for time in &mut times {
        *time = batch(count, 0.002 + 1.5 * host * count as f64)?.0;
    }
    times.sort_by(f64::total_cmp);
    Ok(times[2])
}
