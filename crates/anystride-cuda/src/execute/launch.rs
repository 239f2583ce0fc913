//! Launching one of our kernels, without allocating.

use std::ptr;

use anystride_core::{Result, within};
use smallvec::SmallVec;

use super::Values;
use crate::load::driver::{self, CUfunction, Driver, LaunchAttribute, LaunchConfig, call};
use crate::order::Stream;
use crate::program::{Launch, Symbol, TensorMap};

/// A `CUtensorMap`, with the strictest alignment that any version asks for.
#[repr(C, align(128))]
struct Encoded([u8; 128]);

/// Fills in a launch's arguments, and queues it.
///
/// # Safety
/// `function` must be the step's kernel, and `values` those of the task that it was planned for.
#[inline]
pub unsafe fn queue(stream: &Stream, function: CUfunction, step: &Launch, values: &Values) -> Result<()> {
    let (driver, &Launch { grid, threads, shared, .. }) = (stream.context.driver, step);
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
            Symbol::TensorMap(map) => put(&encode(driver, map, values).map_err(failed)?.0),
        }
    }
    let attribute = |id, first, second| LaunchAttribute { id, value: [first, second, 0, 0, 0, 0, 0, 0] };
    // Every GPU that has clusters overlaps launches too. A cluster's three sides are a word each.
    let attributes = [
        attribute(driver::LAUNCH_PROGRAMMATIC_STREAM_SERIALIZATION, 1, 0),
        attribute(driver::LAUNCH_CLUSTER_DIMENSION, u64::from(step.cluster) | 1 << 32, 1),
    ];
    let (block, attribute_count) = ([threads, 1, 1], u32::from(step.overlaps) + u32::from(step.cluster > 1));
    let config = LaunchConfig {
        grid,
        block,
        shared: shared as u32,
        stream: stream.raw(),
        attributes: attributes.as_ptr(),
        attribute_count,
    };
    // SAFETY: the kernel's one parameter is the struct that was written for it, and its modes reach only valid elements
    // (`Operands` guarantee 1) and the program's scratch. The driver copies the struct before it returns.
    unsafe { call!(driver, cuLaunchKernelEx(&config, function, &mut bytes.as_mut_ptr().cast(), ptr::null_mut())) }
        .map_err(failed)
}

fn encode(driver: &Driver, map: &TensorMap, values: &Values) -> Result<Encoded> {
    let element =
        [driver::TENSOR_MAP_UINT8, driver::TENSOR_MAP_UINT16, driver::TENSOR_MAP_UINT32][map.width.ilog2() as usize];
    let (TensorMap { extents, strides, tile, .. }, steps, no_interleave, zero_fill) = (map, [1; 3], 0, 0);
    let (mut encoded, address) = (Encoded([0; 128]), values.address(map.address));
    // SAFETY: for three axes it reads as many values as each list has, and it writes one map.
    unsafe {
        call!(
            driver,
            cuTensorMapEncodeTiled(
                (&raw mut encoded).cast(),
                element,
                3,
                address,
                extents.as_ptr(),
                strides.as_ptr(),
                tile.as_ptr(),
                steps.as_ptr(),
                no_interleave,
                driver::SWIZZLE_128B,
                if map.width == 1 { driver::L2_PROMOTION_256B } else { driver::L2_PROMOTION_128B },
                zero_fill
            )
        )
    }
    .map_err(|cause| within(&format!("{map:?}"), cause))?;
    Ok(encoded)
}
