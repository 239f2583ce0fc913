//! Long einsums: searched, along a path, and in slices, against a sum over every index.

use anystride::{Activation, DType, Device, ErrorKind, InPlace, Op, Tensor, einsum, einsum_labels};
use testkit::{Rng, Type};

use crate::harness::{Array, assert_writes};

const LABELS: usize = 6;

/// Operands of small whole numbers, with diagonals, lone labels, broadcast axes and reversed strides.
struct Network {
    extents: Vec<usize>,
    /// Each operand's labels, shape and row-major values.
    operands: Vec<(Vec<usize>, Vec<usize>, Vec<i64>)>,
    output: Vec<usize>,
}

impl Network {
    fn draw(rng: &mut Rng) -> Self {
        let extents: Vec<_> = (0..LABELS).map(|_| [1, 2, 3, 4, 5, 7][rng.usize(..6)]).collect();
        // The first two have every label in full.
        let mut terms = vec![vec![0, 1, 2], vec![3, 4, 5]];
        terms.extend((0..rng.usize(1..5)).map(|_| (0..rng.usize(..4)).map(|_| rng.usize(..LABELS)).collect()));
        let operand = |(index, labels): (usize, Vec<usize>)| {
            let broadcast = if index < 2 { LABELS } else { rng.usize(..2 * LABELS) };
            let shape: Vec<_> = labels.iter().map(|&x| if x == broadcast { 1 } else { extents[x] }).collect();
            let values = (0..shape.iter().product()).map(|_| rng.i64(-2..3)).collect();
            (labels, shape, values)
        };
        let operands = terms.into_iter().enumerate().map(operand).collect();
        let rank = rng.usize(..4);
        let mut output = rng.choose_multiple(0..LABELS, rank);
        rng.shuffle(&mut output);
        Self { extents, operands, output }
    }

    fn shape(&self) -> Vec<usize> {
        self.output.iter().map(|&label| self.extents[label]).collect()
    }

    fn value(&self) -> Vec<i64> {
        let mut sums = vec![0; self.shape().iter().product()];
        for mut rest in 0..self.extents.iter().product() {
            let index: Vec<_> = self.extents.iter().map(|extent| (rest % extent, rest /= extent).0).collect();
            let at = |labels: &[usize], shape: &[usize]| {
                labels.iter().zip(shape).fold(0, |at, (&label, extent)| at * extent + index[label] % extent)
            };
            let factors = self.operands.iter().map(|(labels, shape, values)| values[at(labels, shape)]);
            sums[at(&self.output, &self.shape())] += factors.product::<i64>();
        }
        sums
    }

    /// Each lies in memory backwards.
    fn arrays(&self, device: &Device, dtype: Type) -> Vec<Array> {
        let array = |(_, shape, values): &(_, Vec<usize>, Vec<i64>)| {
            let strides: Vec<_> =
                (1..=shape.len()).map(|axis| -(shape[axis..].iter().product::<usize>() as isize)).collect();
            let backwards: Vec<_> = values.iter().rev().copied().collect();
            Array::new(device, dtype, &[values.len()], &backwards).seen_as(shape, &strides, values.len() - 1)
        };
        self.operands.iter().map(array).collect()
    }

    fn op<'a>(&self, arrays: &'a [Array]) -> Op<'a> {
        einsum_labels(arrays.iter().zip(&self.operands).map(|(x, (labels, ..))| (x.view(), labels)), &self.output)
    }
}

/// Steps of one to three factors.
fn random_path(rng: &mut Rng, mut left: usize) -> Vec<Vec<usize>> {
    let mut path = Vec::new();
    while left > 1 {
        let count = rng.usize(1..=left.min(3));
        path.push(rng.choose_multiple(0..left, count));
        left -= count - 1;
    }
    path
}

fn every_order_and_every_bound_gives_the_same_formula(device: &Device) {
    let (mut rng, mut sliced) = (Rng::with_seed(0), 0);
    let cases = if device.to_string() == "cpu" { 48 } else { 24 };
    for case in 0..cases {
        let network = Network::draw(&mut rng);
        let dtype = [Type::I64, Type::F16, Type::I8, Type::F64][case % 4];
        let arrays = network.arrays(device, dtype);
        let old: Vec<_> = network.value().iter().map(|_| rng.i64(-9..9)).collect();
        let want: Vec<_> = network.value().iter().zip(&old).map(|(x, old)| (2 * x - 3 * old).max(0).into()).collect();

        let mut op = network.op(&arrays).alpha(2).plus(InPlace).beta(-3).activation(Activation::Relu);
        if rng.bool() {
            op = op.path(random_path(&mut rng, arrays.len()));
        }
        for op in [op.clone(), op.max_bytes(rng.usize(128..300))] {
            let mut out = Array::new(device, dtype.accumulator(), &network.shape(), &old);
            let text = op.explain(out.view()).unwrap();
            sliced += usize::from(text.contains("slices"));
            op.write_to(out.view_mut().unwrap()).unwrap();
            let want = Array::new::<testkit::Number>(device, dtype.accumulator(), &network.shape(), &want);
            assert_eq!(out.elements(), want.elements(), "{text}");
        }
    }
    assert!(sliced >= cases / 4, "only {sliced} ran in slices");
}

fn slices_of_a_sum_narrow_once(device: &Device) {
    // The first slices add up to more than an f16 holds, and the others take it away again.
    let signs: Vec<_> = (0..64 * 64).map(|index| if index < 32 * 64 { 64 } else { -64 }).collect();
    let (signs, ones) =
        (Array::new(device, Type::F16, &[64, 64], &signs), Array::new(device, Type::F16, &[64, 64], &[1]));
    let op = einsum("ij,jk,ki", [signs.view(), ones.view(), ones.view()]).max_bytes(4096).plus(InPlace);
    assert_writes(&op, &Array::new(device, Type::F16, &[], &[5]), &[5]);
}

fn any_character_is_a_label(device: &Device) {
    let (x, ones) = (Array::new(device, Type::F32, &[2, 2], &[1, 2, 3, 4]), Array::new(device, Type::F32, &[2], &[1]));
    for equation in ["×÷,÷->×", "01, 1", "_$,$"] {
        assert_writes(&einsum(equation, [x.view(), ones.view()]), &Array::guards(device, Type::F32, &[2]), &[3, 7]);
    }
}

fn a_path_that_does_not_suit_is_refused(device: &Device) {
    let x = Tensor::zeros(device, &[2, 2], DType::F32).unwrap();
    let paths: [&[&[usize]]; 5] = [&[], &[&[0, 1]], &[&[0, 3], &[0, 1]], &[&[1, 1], &[0, 1]], &[&[], &[0, 1, 2]]];
    for (path, alpha) in paths.into_iter().flat_map(|path| [(path, 0), (path, 1)]) {
        let error = einsum("ij,jk,kl", [&x, &x, &x]).alpha(alpha).path(path).eval().unwrap_err();
        assert!(error.kind() == ErrorKind::Argument && error.to_string().contains("path"), "{error:?}");
    }
}

on_each_device![
    every_order_and_every_bound_gives_the_same_formula,
    slices_of_a_sum_narrow_once,
    any_character_is_a_label,
    a_path_that_does_not_suit_is_refused,
];

#[test]
fn ten_thousand_operands_with_a_common_label_work_and_more_are_refused() {
    let step = Tensor::from_slice(&Device::cpu(), &[2, 2, 2], &[1, 1, 0, 1, 1, 2, 0, 1]).unwrap();
    let chain =
        |count: usize| einsum_labels((0..count).map(|at| (&step, [usize::MAX, at, at + 1])), &[usize::MAX, 0, count]);
    assert_eq!(chain(10_000).eval().unwrap().to_vec::<i32>().unwrap(), [1, 10_000, 0, 1, 1, 20_000, 0, 1]);
    assert!(chain(usize::MAX - 1).eval().unwrap_err().to_string().contains("1 to 10000 operands"));
}
