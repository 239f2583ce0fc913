//! DLPack's tensors in managed memory, whose device index says nothing.

use anystride::internal::dlpack::{DLDataType, DLDevice, DLTensor, Foreign, Place};
use anystride::{DType, Device, ErrorKind, Result, Tensor};

use crate::harness::{Job, Scene};

on_mock_and_gpu![an_address_that_the_driver_does_not_know_is_refused];

const MANAGED: i32 = 13;

/// The place of one byte at an address, on DLPack's device 0 of some type.
fn place(device_type: i32, address: *const u8) -> Result<Place> {
    let tensor = DLTensor {
        data: address.cast_mut().cast(),
        device: DLDevice { device_type, device_id: 0 },
        ndim: 1,
        dtype: DLDataType { code: DLDataType::UINT, bits: 8, lanes: 1 },
        shape: &1,
        strides: &1,
        byte_offset: 0,
    };
    // SAFETY: the shape and the strides have one value each.
    Ok(unsafe { Foreign::describe(&tensor) }?.place)
}

#[test]
fn mock_a_managed_tensor_is_on_the_gpu_that_its_address_belongs_to() {
    let job = Job::new(|| {
        assert!(place(MANAGED, &0)? == Place::Cuda(2) && place(DLDevice::CUDA, &0)? == Place::Cuda(0));
        Ok(())
    });
    Scene::mock().map(|mock| job.run(&mock.with("MOCK_GPUS", "3")));
}

fn an_address_that_the_driver_does_not_know_is_refused(gpu: &Device) -> Result<()> {
    let known = Tensor::zeros(gpu, &[1], DType::U8)?;
    assert!(place(MANAGED, known.as_ptr())? == Place::Cuda(0));
    assert_eq!(place(MANAGED, std::ptr::dangling()).err().map(|error| error.kind()), Some(ErrorKind::Placement));
    Ok(())
}
