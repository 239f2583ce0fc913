//! Tensors print like arrays.

use anystride::{Complex, DType, Device, Result, Tensor, View, f16};

#[test]
fn a_small_tensor_prints_in_full_with_aligned_columns() -> Result<()> {
    let x = Tensor::from_slice(&Device::cpu(), &[2, 2, 1], &[1.0, -2.5, f64::NAN, 1e30])?;
    assert_eq!(x.to_string(), "[[[ 1.0],\n  [-2.5]],\n\n [[ NaN],\n  [1e30]]]");
    Ok(())
}

#[test]
fn precision_and_width_apply_to_each_element() -> Result<()> {
    let x = Tensor::from_slice(&Device::cpu(), &[2], &[0.126, 10.0].map(f16::from_f32))?;
    assert_eq!(format!("{x:.2} {x:6.1}"), "[ 0.13, 10.00] [   0.1,   10.0]");
    Ok(())
}

#[test]
fn complex_numbers_and_bools_print_as_they_are_written() -> Result<()> {
    let z = Tensor::from_slice(&Device::cpu(), &[2], &[Complex::new(1f32, 2.5), Complex::new(-0.25, -1.0)])?;
    assert_eq!(format!("{z} {:.1}", z.view().conj()), "[  1.0+2.5i, -0.25-1.0i] [ 1.0-2.5i, -0.2+1.0i]");
    assert_eq!(format!("{:.1}", Tensor::from_bytes(&Device::cpu(), &[2], DType::Bool, &[7, 0])?), "[ true, false]");
    Ok(())
}

#[test]
fn scalars_and_empty_tensors_print() -> Result<()> {
    assert_eq!(format!("{:?}", Tensor::full(&Device::cpu(), &[], 7u8)?), "7, u8 [] with strides [] on cpu");
    assert_eq!(Tensor::zeros(&Device::cpu(), &[3, 0], DType::F32)?.view_mut().to_string(), "[]");
    Ok(())
}

#[test]
fn a_large_tensor_shows_the_ends_of_its_long_axes() -> Result<()> {
    let x = Tensor::from_fn(&Device::cpu(), &[2, 600], |i| (600 * i[0] + i[1]) as i16)?;
    let text = "[[ 599,  598,  597, ...,    2,    1,    0],\n [1199, 1198, 1197, ...,  602,  601,  600]]";
    assert_eq!(x.view().flip(1)?.to_string(), text);
    Ok(())
}

#[test]
fn a_view_too_large_for_memory_prints_briefly() -> Result<()> {
    let one = View::from_slice(&[1u8], &[], &[], 0)?;
    assert_eq!(one.broadcast_to(&[1 << 62])?.to_string(), "[1, 1, 1, ..., 1, 1, 1]");
    assert!(one.broadcast_to(&[2; 62])?.to_string().matches('1').count() <= 10_000);
    Ok(())
}
