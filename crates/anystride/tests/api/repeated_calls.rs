//! A repeated call is recalled: it allocates nothing, and is never taken for another.

use anystride::*;
use testkit::Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn warm_calls_allocate_nothing_even_in_turn_and_at_high_rank() -> Result<()> {
    let ones = |shape: &[usize]| Tensor::full(&Device::cpu(), shape, 1f32);
    let (x, deep, mut out, mut deep_out) = (ones(&[4, 4])?, ones(&[2; 6])?, ones(&[4, 4])?, ones(&[2; 6])?);
    let mut host = [0f32; 16];
    let mut round = || {
        matmul(&x, &x).write_to(&mut out)?;
        addmm(InPlace, &x, x.view().t()?).alpha(2).beta(0.5).activation(Activation::Relu).write_to(&mut out)?;
        einsum("ik,jk->ij", [&x, &x]).plus(&out).write_to(ViewMut::from_slice(&mut host, &[4, 4], &[1, 4], 0)?)?;
        add(InPlace, &deep).write_to(&mut deep_out)
    };
    round()?;
    let before = ALLOCATOR.count();
    (0..3).try_for_each(|_| round())?;
    assert_eq!(ALLOCATOR.count(), before);
    assert_eq!(host, [14.0; 16]);
    Ok(())
}

#[test]
fn calls_that_differ_in_one_thing_are_told_apart() -> Result<()> {
    let cpu = Device::cpu();
    let (x, y) = (Tensor::from_slice(&cpu, &[2, 2], &[1, -2, 3, 4])?, Tensor::full(&cpu, &[2, 2], 10)?);
    let cases = [
        (add(&y, &x), [11, 8, 13, 14]),
        (add(&x, &x), [2, -4, 6, 8]),
        (add(InPlace, &x), [101, 98, 103, 104]),
        (add(&y, x.view().t()?), [11, 13, 8, 14]),
        (add(&y, &x).beta(0), [1, -2, 3, 4]),
        (add(&y, &x).beta(2), [21, 18, 23, 24]),
        (copy(&x), [1, -2, 3, 4]),
        (copy(&x).alpha(0), [0; 4]),
        (copy(&x).alpha(2), [2, -4, 6, 8]),
        (copy(&x).alpha(3), [3, -6, 9, 12]),
        (copy(&x).activation(Activation::Relu), [1, 0, 3, 4]),
        (abs(&x), [1, 2, 3, 4]),
        (einsum("ij->ij", [&x]), [1, -2, 3, 4]),
        (einsum("ij->ji", [&x]), [1, 3, -2, 4]),
    ];
    for (op, expected) in cases.iter().flat_map(|first| cases.iter().flat_map(move |second| [first, second])) {
        let mut out = [100; 4];
        op.write_to(ViewMut::from_slice(&mut out, &[2, 2], &[2, 1], 0)?)?;
        assert_eq!(out, *expected, "{op:?}");
    }
    copy(&x).alpha(2).eval()?;
    assert!(copy(&x).alpha(2.5).eval().is_err(), "scalars are checked on every call");
    Ok(())
}

#[test]
fn more_calls_than_a_thread_remembers_stay_right() -> Result<()> {
    let one = View::from_slice(&[1], &[], &[], 0)?;
    for len in (0..1500).chain(0..10) {
        let ones = one.broadcast_to(&[len])?;
        assert_eq!(dot(&ones, &ones).eval()?.to_vec::<i32>()?, [len as i32]);
    }
    Ok(())
}

#[test]
fn a_call_in_use_is_remembered_among_thousands_of_new_ones() -> Result<()> {
    let (one, mut sum) = (View::from_slice(&[1], &[], &[], 0)?, Tensor::zeros(&Device::cpu(), &[], DType::I32)?);
    copy(&one).write_to(&mut sum)?;
    for len in 0..3000 {
        let ones = one.broadcast_to(&[len])?;
        dot(&ones, &ones).write_to(&mut sum)?;
        let before = ALLOCATOR.count();
        copy(&one).write_to(&mut sum)?;
        assert_eq!(ALLOCATOR.count(), before, "after {len} others");
    }
    Ok(())
}

#[test]
fn a_call_works_while_its_threads_locals_are_destroyed() {
    fn square() {
        let x = Tensor::full(&Device::cpu(), &[40, 40], 1f32).unwrap();
        assert_eq!(matmul(&x, &x).eval().unwrap().to_vec::<f32>().unwrap(), [40.0; 1600]);
    }
    struct Last;
    impl Drop for Last {
        fn drop(&mut self) {
            square();
        }
    }
    thread_local!(static LAST: Last = const { Last });
    // Locals are destroyed in the reverse of the order of their first use.
    std::thread::spawn(|| LAST.with(|_| square())).join().unwrap();
}
