//! Ways into and out of a tensor's memory.

use anystride::{DType, Device, ErrorKind, InPlace, Order, Result, Tensor, copy, dot, matmul};

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, kind: ErrorKind, phrase: &str) {
    let refusal = outcome.err().expect("it is refused");
    assert!(refusal.kind() == kind && refusal.to_string().contains(phrase), "{refusal:?}");
}

#[test]
fn a_tensor_made_from_a_vector_works_in_that_vectors_memory() -> Result<()> {
    let (cpu, values) = (Device::cpu(), vec![1i64, 2, 3, 4, 5, 6]);
    let address = values.as_ptr();
    let mut x = Tensor::from_vec(&cpu, &[2, 3], values)?;
    copy(InPlace).alpha(10).write_to(&mut x)?;
    assert_eq!((x.as_slice::<i64>()?, x.as_ptr().cast()), (&[10, 20, 30, 40, 50, 60][..], address));
    assert!(Tensor::from_vec(&cpu, &[3, 0], Vec::<f64>::new())?.as_mut_slice::<f64>()?.is_empty());
    assert_refused(Tensor::from_vec(&cpu, &[2, 3], vec![0u8; 5]), ErrorKind::Shape, "from_vec: shape [2, 3] takes 6");
    Ok(())
}

#[test]
fn bytes_are_read_at_any_alignment() -> Result<()> {
    let (cpu, values) = (Device::cpu(), [1.5f64, -2.0, 1e300]);
    for offset in 0..8 {
        let file: Vec<u8> =
            std::iter::repeat_n(0xff, offset).chain(values.iter().flat_map(|x| x.to_ne_bytes())).collect();
        assert_eq!(Tensor::from_bytes(&cpu, &[3, 1], DType::F64, &file[offset..])?.to_vec::<f64>()?, values);
    }
    assert_eq!(Tensor::from_bytes(&cpu, &[0], DType::F16, &[])?.shape(), [0]);
    assert_refused(Tensor::from_bytes(&cpu, &[2], DType::F32, &[0; 7]), ErrorKind::Shape, "takes 8 bytes, not 7");
    Ok(())
}

#[test]
fn a_clone_has_the_same_strides_and_bits_in_memory_of_its_own() -> Result<()> {
    let value = |index: &[usize]| f32::from_bits([0x7fa0_0001, 0x8000_0000, 1][index[1]] + index[0] as u32);
    let mut x = Tensor::from_fn_in(Order::ColumnMajor, &Device::cpu(), &[2, 3], value)?;
    let bits = |x: &Tensor| x.to_vec::<f32>().unwrap().into_iter().map(f32::to_bits).collect::<Vec<_>>();
    let clone = x.try_clone()?;
    copy(InPlace).alpha(0).write_to(&mut x)?;
    assert_eq!(clone.strides(), [1, 2]);
    assert_eq!(bits(&clone), [0x7fa0_0001, 0x8000_0000, 1, 0x7fa0_0002, 0x8000_0001, 2]);
    Ok(())
}

#[test]
fn a_slice_is_only_of_the_dtypes_own_type_and_in_row_major_order() -> Result<()> {
    let mut x = Tensor::from_fn_in(Order::ColumnMajor, &Device::cpu(), &[2, 3], |_| 1i32)?;
    assert_refused(x.as_slice::<f32>(), ErrorKind::DType, "i32, not f32");
    assert_refused(x.as_mut_slice::<i32>(), ErrorKind::Layout, "row-major");
    Ok(())
}

#[test]
fn an_operation_knows_its_result_before_it_runs() -> Result<()> {
    let x = Tensor::zeros(&Device::cpu(), &[4, 2, 3], DType::I8)?;
    assert_eq!(matmul(&x, x.view().t()?).result()?, (vec![4, 2, 2], DType::I8));
    assert_eq!(dot(&x, &x).result()?, (vec![], DType::I32));
    assert_refused(matmul(&x, &x).result(), ErrorKind::Shape, "matmul");
    Ok(())
}
