//! Launching one of our kernels, without allocating.

use std::ffi::c_void;
use std::ptr;

use anystride_core::{Result, within};
use smallvec::SmallVec;

use super::Values;
use super::functions::Function;
use crate::load::driver::{self, Driver, LaunchAttribute, LaunchConfig, call};
use crate::order::Stream;
use crate::program::{Argument, Launch, TensorMap};

/// A `CUtensorMap`, with the strictest alignment that any version asks for.
#[repr(C, align(128))]
struct Encoded([u64; 16]);

/// Fills in a launch's arguments, and queues it.
///
/// # Safety
/// The arguments must match the function's parameters, and all memory that the kernel reaches must be valid.
#[inline]
pub(super) unsafe fn run(
    stream: &Stream,
    function: Function,
    step: &Launch,
    values: &Values,
    overlap: bool,
) -> Result<()> {
    let failed = |cause| {
        let Launch { grid, threads, shared, .. } = step;
        within(
            &format!("{} on {grid:?} blocks of {threads} threads, {shared} bytes shared", step.kernel.entry()),
            cause,
        )
    };
    // The values come first, because a list may move while it grows.
    let mut words = SmallVec::<[u64; 24]>::new();
    let mut maps = SmallVec::<[Encoded; 6]>::new();
    for argument in &step.arguments {
        match argument {
            Argument::Pointer(address) => words.push(values.address(*address)),
            Argument::Scale(scale, dtype) => words.push(values.scale(*scale, *dtype)),
            Argument::TensorMap(map) => maps.push(encode(stream.context.driver, map, values).map_err(failed)?),
            Argument::Data(_) => {}
        }
    }
    let (mut word, mut map) = (words.iter(), maps.iter());
    let mut parameters = SmallVec::<[*mut c_void; 32]>::new();
    for argument in &step.arguments {
        let value: *const c_void = match argument {
            Argument::Pointer(_) | Argument::Scale(..) => word.next().map_or(ptr::null(), ptr::from_ref).cast(),
            Argument::TensorMap(_) => map.next().map_or(ptr::null(), ptr::from_ref).cast(),
            Argument::Data(bytes) => bytes.as_ptr().cast(),
        };
        parameters.push(value.cast_mut());
    }
    let shape = Shape { grid: step.grid, threads: step.threads, shared: step.shared, overlap };
    // SAFETY: the caller's promise; each parameter points at a value that outlives the launch.
    unsafe { queue(stream, function, shape, &mut parameters) }.map_err(failed)
}

/// How a kernel is launched.
pub struct Shape {
    pub grid: [u32; 3],
    pub threads: u32,
    pub shared: usize,
    /// Whether it may start before its predecessor has finished.
    pub overlap: bool,
}

/// Queues a kernel.
///
/// # Safety
/// There must be one pointer for each of the function's parameters, to a value that is sound for it.
#[inline]
pub unsafe fn queue(stream: &Stream, function: Function, shape: Shape, parameters: &mut [*mut c_void]) -> Result<()> {
    let overlap =
        LaunchAttribute { id: driver::LAUNCH_PROGRAMMATIC_STREAM_SERIALIZATION, value: [1, 0, 0, 0, 0, 0, 0, 0] };
    let config = LaunchConfig {
        grid: shape.grid,
        block: [shape.threads, 1, 1],
        shared: shape.shared as u32,
        stream: stream.raw(),
        attributes: &overlap,
        attribute_count: shape.overlap.into(),
    };
    // SAFETY: the caller's promise. The driver copies the parameters before it returns, and does not write them.
    unsafe {
        call!(stream.context.driver, cuLaunchKernelEx(&config, function, parameters.as_mut_ptr(), ptr::null_mut()))
    }
}

fn encode(driver: &Driver, map: &TensorMap, values: &Values) -> Result<Encoded> {
    let element = match map.width {
        1 => driver::TENSOR_MAP_UINT8,
        2 => driver::TENSOR_MAP_UINT16,
        4 => driver::TENSOR_MAP_UINT32,
        _ => driver::TENSOR_MAP_UINT64,
    };
    let swizzle = match map.swizzle {
        0 => driver::SWIZZLE_NONE,
        32 => driver::SWIZZLE_32B,
        64 => driver::SWIZZLE_64B,
        _ => driver::SWIZZLE_128B,
    };
    let (mut extents, mut strides, mut tile, steps) = ([1; 5], [0; 5], [1; 5], [1; 5]);
    for (index, axis) in map.axes.iter().take(5).enumerate() {
        (extents[index], strides[index], tile[index]) = (axis.extent, axis.stride, axis.tile);
    }
    let (no_interleave, zero_fill) = (0, 0);
    let mut encoded = Encoded([0; 16]);
    // SAFETY: it refuses more than five axes, reads that many of each list, and writes one map. The first axis's
    // stride is implied, so the driver's list starts at the second.
    unsafe {
        call!(
            driver,
            cuTensorMapEncodeTiled(
                (&raw mut encoded).cast(),
                element,
                map.axes.len() as u32,
                values.address(map.address),
                extents.as_ptr(),
                strides[1..].as_ptr(),
                tile.as_ptr(),
                steps.as_ptr(),
                no_interleave,
                swizzle,
                driver::L2_PROMOTION_128B,
                zero_fill,
            )
        )
    }
    .map_err(|cause| within(&format!("{map:?}"), cause))?;
    Ok(encoded)
}
