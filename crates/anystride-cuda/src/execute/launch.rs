//! Launching one of our kernels, without allocating.

use std::ptr;

use anystride_core::{Operands, Result, within};
use smallvec::SmallVec;

use super::Values;
use super::functions::Function;
use crate::load::driver::{self, Driver, LaunchAttribute, LaunchConfig, call};
use crate::order::Stream;
use crate::program::{Launch, Symbol, TensorMap};

/// A `CUtensorMap`, with the strictest alignment that any version asks for.
#[repr(C, align(128))]
struct Encoded([u8; 128]);

/// Fills in a launch's arguments, and queues it. With `overlap` it may start before its predecessor has finished.
///
/// # Safety
/// `function` must be the step's kernel, and `operands` and `scratch` those of the task that it was planned for.
#[inline]
pub unsafe fn queue(
    stream: &Stream,
    function: Function,
    step: &Launch,
    operands: &Operands,
    scratch: u64,
    overlap: bool,
) -> Result<()> {
    let (driver, values, &Launch { grid, threads, shared, .. }) =
        (stream.context.driver, Values { operands, scratch }, step);
    let failed = |cause| {
        within(
            &format!("{} on {grid:?} blocks of {threads} threads, {shared} bytes shared", step.kernel.entry()),
            cause,
        )
    };
    let mut bytes: SmallVec<[u8; 2048]> = SmallVec::from_slice(&step.arguments.bytes);
    for (offset, symbol) in &step.arguments.symbols {
        let mut put = |value: &[u8]| bytes[*offset..][..symbol.size()].copy_from_slice(&value[..symbol.size()]);
        match symbol {
            Symbol::Pointer(address) => put(&values.address(*address).to_ne_bytes()),
            Symbol::Scalar(scalar, dtype) => put(&values.scalar(*scalar, *dtype).to_ne_bytes()),
            Symbol::TensorMap(map) => put(&encode(driver, map, &values).map_err(failed)?.0),
        }
    }
    let attribute =
        LaunchAttribute { id: driver::LAUNCH_PROGRAMMATIC_STREAM_SERIALIZATION, value: [1, 0, 0, 0, 0, 0, 0, 0] };
    let (block, attribute_count) = ([threads, 1, 1], overlap.into());
    let config = LaunchConfig {
        grid,
        block,
        shared: shared as u32,
        stream: stream.raw(),
        attributes: &attribute,
        attribute_count,
    };
    // SAFETY: the kernel's one parameter is the struct that was written for it, and its modes reach only valid elements
    // (`Operands` guarantee 1) and the program's scratch. The driver copies the struct before it returns.
    unsafe { call!(driver, cuLaunchKernelEx(&config, function, &mut bytes.as_mut_ptr().cast(), ptr::null_mut())) }
        .map_err(failed)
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
    let (extents, strides) = (map.axes.map(|axis| axis.extent), map.axes.map(|axis| axis.stride));
    let (tile, steps) = (map.axes.map(|axis| axis.tile), map.axes.map(|_| 1));
    let (no_interleave, zero_fill) = (0, 0);
    let mut encoded = Encoded([0; 128]);
    // SAFETY: it reads a value for each axis from each list, and writes one map. The first axis's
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
