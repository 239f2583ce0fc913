//! DLPack's `DLTensor`, and the views that it describes.

use std::ffi::c_void;
use std::slice;

pub use anystride_core::Place;
use anystride_core::{MOST_AXES, Storage, fail};
use smallvec::SmallVec;

use crate::{DType, Device, Result, View, ViewMut};

/// DLPack's `DLDevice`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct DLDevice {
    /// A `DLDeviceType`.
    pub device_type: i32,
    /// Which device of that type.
    pub device_id: i32,
}

/// DLPack's `DLDataType`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct DLDataType {
    /// A `DLDataTypeCode`.
    pub code: u8,
    /// The width of one lane.
    pub bits: u8,
    /// More than 1 for vector types.
    pub lanes: u16,
}

/// DLPack's `DLTensor`.
#[repr(C)]
pub struct DLTensor {
    /// With `byte_offset`, the address of the element whose indices are all 0.
    pub data: *mut c_void,
    /// Where `data` points.
    pub device: DLDevice,
    /// The rank.
    pub ndim: i32,
    /// The elements' type.
    pub dtype: DLDataType,
    /// `ndim` extents.
    pub shape: *const i64,
    /// `ndim` strides in elements, or null for row-major order.
    pub strides: *const i64,
    /// Added to `data`.
    pub byte_offset: u64,
}

impl DLDevice {
    /// `kDLCUDA`.
    pub const CUDA: i32 = 2;
    /// `kDLCPU`.
    pub const CPU: i32 = 1;
    const CUDA_HOST: i32 = 3;
    const CUDA_MANAGED: i32 = 13;

    /// Where the device's memory is.
    pub fn place(self) -> Result<Place> {
        match (self.device_type, usize::try_from(self.device_id)) {
            (Self::CPU | Self::CUDA_HOST, _) => Ok(Place::Cpu),
            (Self::CUDA | Self::CUDA_MANAGED, Ok(index)) => Ok(Place::Cuda(index)),
            (kind, _) => {
                let index = self.device_id;
                fail!(Placement, "an array is on DLPack device ({kind}, {index}); it must be on the CPU or a CUDA GPU")
            }
        }
    }
}

impl DLDataType {
    /// `kDLUInt`.
    pub const UINT: u8 = 1;

    fn dtype(self) -> Result<DType> {
        let Self { code, bits, lanes } = self;
        if lanes != 1 {
            fail!(DType, "an array's elements are vectors of {lanes} lanes; they must be scalars");
        }
        let is_it = |dtype: &DType| (dtype.facts().dlpack_code, dtype.bits()) == (code, bits.into());
        if let Some(dtype) = DType::ALL.into_iter().find(is_it) {
            return Ok(dtype);
        }
        let dtypes = DType::ALL.map(DType::name).join(", ");
        fail!(DType, "the dtype of DLPack code {code} with {bits} bits is not supported; the dtypes are {dtypes}")
    }
}

/// A strided array in memory that another library owns.
pub struct Foreign {
    /// The address of the element whose indices are all 0.
    pub pointer: *mut u8,
    /// Where it points.
    pub place: Place,
    /// The elements' type.
    pub dtype: DType,
    /// The extents.
    pub shape: SmallVec<[usize; 6]>,
    /// The strides, in elements.
    pub strides: SmallVec<[isize; 6]>,
}

impl Foreign {
    /// Copies a `DLTensor`'s description, and reads none of its elements.
    ///
    /// # Safety
    ///
    /// `tensor.shape` and `tensor.strides` are each null or point to `tensor.ndim` values.
    pub unsafe fn describe(tensor: &DLTensor) -> Result<Self> {
        let (mut place, dtype) = (tensor.device.place()?, tensor.dtype.dtype()?);
        // By the specification, managed memory has the index 0 whichever GPU it belongs to.
        if tensor.device.device_type == DLDevice::CUDA_MANAGED && place == Place::Cuda(0) && !tensor.data.is_null() {
            place = Place::Cuda(super::gpu_of(tensor.data.addr())?);
        }
        let Ok(rank @ ..=MOST_AXES) = usize::try_from(tensor.ndim) else {
            fail!(Shape, "an array has {} axes; it must have 0 to {MOST_AXES}", tensor.ndim);
        };
        // SAFETY: the caller promises `rank` values behind either pointer unless it is null.
        let values = |first: *const i64| (!first.is_null()).then(|| unsafe { slice::from_raw_parts(first, rank) });

        let extents = values(tensor.shape).unwrap_or_default();
        if extents.len() != rank {
            fail!(Shape, "an array has {rank} axes, but its shape is a null pointer");
        }
        let Ok(shape) = extents.iter().map(|&extent| usize::try_from(extent)).collect::<Result<SmallVec<_>, _>>()
        else {
            fail!(Shape, "an array's shape is {extents:?}; no extent may be negative");
        };
        let strides = match values(tensor.strides) {
            Some(strides) => strides.iter().map(|&stride| stride as isize).collect(),
            None => row_major(&shape),
        };
        if tensor.data.is_null() && !shape.contains(&0) {
            fail!(Argument, "an array of shape {extents:?} has no memory: its data pointer is null");
        }
        let pointer = tensor.data.cast::<u8>().wrapping_add(tensor.byte_offset as usize);
        Ok(Self { pointer, place, dtype, shape, strides })
    }

    /// Views the elements.
    ///
    /// # Safety
    ///
    /// `device` is a queue of this array's place, and the memory is as [`View::from_raw_parts`] requires while
    /// this description lives.
    pub unsafe fn view(&self, device: &Device) -> Result<View<'_>> {
        // SAFETY: the caller vouches for view invariants 1 and 2 while `self` is borrowed.
        unsafe { View::from_raw_parts(device, self.pointer, self.dtype, &self.shape, &self.strides) }
    }

    /// Views the elements as an output.
    ///
    /// # Safety
    ///
    /// `device` is a queue of this array's place, and the memory is as [`ViewMut::from_raw_parts`] requires while
    /// this description lives.
    pub unsafe fn view_mut(&self, device: &Device) -> Result<ViewMut<'_>> {
        // SAFETY: the caller vouches for view invariants 1, 2 and 5 while `self` is borrowed.
        unsafe { ViewMut::from_raw_parts(device, self.pointer, self.dtype, &self.shape, &self.strides) }
    }
}

/// The strides of a dense row-major array. They saturate for a shape so large that no view will accept it.
fn row_major(shape: &[usize]) -> SmallVec<[isize; 6]> {
    let mut strides: SmallVec<[isize; 6]> = SmallVec::from_elem(1, shape.len());
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis].saturating_mul(shape[axis] as isize);
    }
    strides
}
