//! Grouped products, against the oracle of each group's own product.

use std::thread;

use anystride::{Activation, DType, Device, ErrorKind, InPlace, Tensor, grouped_matmul, internal};
use testkit::Type::{self, BF16, Bool, C64, C128, F16, F32, F64, I8, I32, I64, U16};
use testkit::{Buffer, Case, Data, Input, Layout, Order, Rng, Spacing, Values, judge};

use crate::harness::{Array, Place, assert_writes, setting, with_formula};

const NAN: f64 = f64::NAN;

/// A grouped product. `whole` holds its operands and its formula, but is not its value.
struct Grouped {
    whole: Case,
    /// 0 for m, 1 for n and 2 for k.
    cut: usize,
    /// m, n and k.
    extents: [usize; 3],
    ends: Vec<usize>,
}

impl Grouped {
    fn draw([a, b, out]: [Type; 3], cut: usize, least_terms: usize, seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let spacing = Spacing::ALL[seed as usize / 3 % Spacing::ALL.len()];
        let (count, most) = (rng.usize(1..7), [9, 200, 300][rng.usize(..3)]);
        let multiple = if spacing == Spacing::Dense { 16 } else { 1 };
        let mut extents = [(); 3].map(|()| rng.usize(1..most).next_multiple_of(multiple));
        extents[cut] *= 2;
        extents[2] += least_terms;
        let mut ends: Vec<_> = (0..count)
            .map(|_| [rng.usize(..=extents[cut]), extents[cut] / 2, extents[cut]][rng.usize(..5).saturating_sub(2)])
            .collect();
        ends.sort_unstable();

        let [m, n, k] = extents;
        let mut whole = match cut {
            0 => Case::einsum("ik,gkj->ij", &[m, k, count, n], a),
            1 => Case::einsum("gik,kj->ij", &[count, m, k, n], a),
            _ => Case::einsum("ik,kj,g->gij", &[m, k, n, count], a),
        };
        whole.inputs.truncate(2);
        (whole.seed, whole.inputs[1].dtype, whole.out_dtype) = (seed, b, out);
        whole.values = if rng.bool() { Values::Whole } else { Values::Random };
        whole.out = Layout::draw(rng, &whole.out.shape.clone(), out, Order::Matrix, spacing, true);
        whole.out_conjugated = out.is_complex() && rng.bool();
        if rng.bool() {
            let own = Input { layout: Some(whole.out.clone()), ..whole.in_place() };
            whole.addend = Some(if rng.bool() { own } else { whole.in_place() });
            (whole.alpha, whole.beta) = if out == Bool { (None, None) } else { (Some(2.into()), Some((-3).into())) };
            whole.activation = (!out.is_complex() && rng.bool()).then_some(testkit::Activation::Relu);
        }
        for input in whole.inputs.iter_mut().chain(&mut whole.addend) {
            if let Some(layout) = &mut input.layout {
                *layout = Layout::draw(rng, &layout.shape.clone(), input.dtype, Order::Matrix, spacing, false);
                input.conjugated = input.dtype.is_complex() && rng.bool();
            }
        }
        Self { whole, cut, extents, ends }
    }

    /// The ordinary product that writes one group's part of the output. The group after the last has no terms.
    fn member(&self, group: usize) -> Case {
        let start = group.checked_sub(1).map_or(0, |before| self.ends[before]);
        let mut extents = self.extents;
        extents[self.cut] = self.ends.get(group).unwrap_or(&extents[self.cut]) - start;
        extents[2] *= usize::from(group < self.ends.len());
        let part = |layout: &Layout, roles: [usize; 2]| {
            let (outer, strides) = layout.strides.split_at(layout.strides.len() - 2);
            let along = roles.iter().zip(strides).filter(|(role, _)| **role == self.cut && extents[self.cut] > 0);
            let shifts = along
                .map(|(_, stride)| start as isize * stride)
                .chain(outer.iter().map(|stride| (group % self.ends.len()) as isize * stride));
            let offset = layout.offset.wrapping_add_signed(shifts.sum());
            Layout { shape: roles.map(|role| extents[role]).into(), strides: strides.into(), offset, len: layout.len }
        };
        let input = |input: &Input, roles: [usize; 2]| Input {
            axes: roles.map(|role| (role, extents[role])).into(),
            layout: input.layout.as_ref().map(|layout| part(layout, roles)),
            ..input.clone()
        };
        let whole = &self.whole;
        Case {
            extents: extents.into(),
            inputs: vec![input(&whole.inputs[0], [0, 2]), input(&whole.inputs[1], [2, 1])],
            addend: whole.addend.as_ref().map(|addend| input(addend, [0, 1])),
            kept: vec![0, 1],
            out: part(&whole.out, [0, 1]),
            ..whole.clone()
        }
    }

    /// Data for every way in which a guard refuses a sum and has it repaired: lines with one non-zero, NaNs, and
    /// spikes that meet zeros, in a few lines or in all.
    fn hard_data(&self) -> Data {
        let (mut data, rng) = (Data::draw(&self.whole), &mut Rng::with_seed(self.whole.seed));
        let (spiked, one_in) = (rng.usize(..2), [1, 150][rng.usize(..2)]);
        for (side, input) in self.whole.inputs.iter().enumerate() {
            let (layout, buffer) = (input.layout.as_ref().unwrap(), data.inputs[side].as_mut().unwrap());
            for (position, offset) in layout.offsets().enumerate() {
                let index = layout.index(position);
                let [line, term] = [side, 1 - side].map(|axis| index[index.len() - 2 + axis]);
                let value = match (line % 61, term) {
                    (_, 0) if side != spiked => 0.0,
                    (7, _) if term != line % 100 + 1 => 0.0,
                    (20, 5) if one_in == 1 || line == 20 => NAN,
                    (_, 0) if line % one_in == 0 => 2f64.powi(70),
                    _ => continue,
                };
                buffer.set(offset, value.into());
            }
        }
        data
    }

    /// Returns whether the plan took it.
    fn check(&self, device: &Device, plan: Option<&'static str>, data: &Data) -> bool {
        let whole = &self.whole;
        let upload = |input: &Input, buffer: &Option<Buffer>| {
            Some(Array::upload(device, buffer.as_ref()?, input.layout.as_ref()?).unwrap().conj_if(input.conjugated))
        };
        let [a, b] = [0, 1].map(|side| upload(&whole.inputs[side], &data.inputs[side]).unwrap());
        let addend = whole.addend.as_ref().and_then(|addend| upload(addend, &data.addend));
        // The ends lie backwards, with gaps.
        let spaced: Vec<_> = self.ends.iter().rev().flat_map(|&end| [-1, end as i64]).collect();
        let ends = Array::new(device, [I32, I64][whole.seed as usize % 2], &[spaced.len()], &spaced);
        let ends = ends.seen_as(&[self.ends.len()], &[-2], spaced.len() - 1);

        let mut op = with_formula(grouped_matmul(a.view(), b.view(), ends.view()), whole, plan);
        if whole.addend.is_some() {
            op = op.plus(addend.as_ref().map_or(InPlace.into(), |addend| anystride::Input::from(addend.view())));
        }
        let mut out = Array::output(device, whole, data).unwrap();
        if plan.is_some_and(|plan| internal::plan_name(&op, &out.view()).unwrap() != plan) {
            return false;
        }
        let text = format!("{whole}\n  ends {:?}\n{}", self.ends, op.explain(out.view()).unwrap());
        op.write_to(out.view_mut().unwrap()).unwrap_or_else(|error| panic!("{error}\n{text}"));

        // Each member is judged alone, and then taken out of the output, which must leave that as it was.
        let mut rest = out.download().unwrap();
        for group in 0..self.ends.len() + usize::from(self.cut != 2) {
            let (member, mut alone) = (self.member(group), data.out.clone());
            let width = alone.dtype.bytes();
            for at in member.out.offsets().map(|offset| offset * width) {
                alone.bytes[at..][..width].swap_with_slice(&mut rest.bytes[at..][..width]);
            }
            judge(&member, data, &[alone]).remove(0).unwrap_or_else(|fault| panic!("group {group}: {fault}\n{text}"));
        }
        assert!(rest == data.out, "a guard was overwritten\n{text}");
        true
    }
}

fn sweep(place: &Place, dtypes: &[[Type; 3]]) {
    let (device, first) = (place.first(), setting("ANYSTRIDE_TEST_SEED", 0u64) << 16);
    let cases = (12.0 * setting("ANYSTRIDE_TEST_SCALE", 1f64)).max(3.0) as u64;
    let plans = internal::plans(device).iter().copied().map(Some).chain([None]);
    // Nearly every case compiles a kernel, so they run side by side.
    thread::scope(|scope| {
        for ((row, &dtypes), cut) in dtypes.iter().enumerate().flat_map(|row| (0..3).map(move |cut| (row, cut))) {
            let seeds = (cut..cases).step_by(3).map(move |case| first + 300 * row as u64 + case);
            let cases = seeds.map(move |seed| Grouped::draw(dtypes, cut as usize, 0, seed));
            let plans = plans.clone();
            scope.spawn(move || {
                for case in cases {
                    let data = Data::draw(&case.whole);
                    plans.clone().for_each(|plan| _ = case.check(device, plan, &data));
                }
            });
        }
    });
}

fn groups_of_halves_are_right(place: &Place) {
    sweep(place, &[[BF16; 3], [F16, F16, F32]]);
}

fn groups_of_wide_floats_are_right(place: &Place) {
    sweep(place, &[[F32; 3], [F64; 3]]);
}

fn groups_of_complex_numbers_are_right(place: &Place) {
    sweep(place, &[[C64; 3], [F64, C128, C128]]);
}

fn groups_of_integers_are_right(place: &Place) {
    sweep(place, &[[I8, I8, I32], [U16; 3], [Bool; 3]]);
}

fn groups_of_mixed_dtypes_are_right(place: &Place) {
    sweep(place, &[[F16, F32, F32], [I32, F32, F32], [F32, F32, C64]]);
}

/// For the plans of halves, which take only long sums.
fn hard_groups_are_repaired(place: &Place) {
    let (device, first) = (place.first(), setting("ANYSTRIDE_TEST_SEED", 0u64) << 16);
    let cases = (24.0 * setting("ANYSTRIDE_TEST_SCALE", 1f64)).max(9.0) as u64;
    let plans = ["split", "streamed"].map(|plan| internal::plans(device).contains(&plan).then_some(plan));
    let takes = |plan, seed: u64| {
        let dtypes = if plan == Some("streamed") && seed % 3 == 2 { [BF16, F32, F32] } else { [F32; 3] };
        let case = Grouped::draw(dtypes, seed as usize % 2, 128, seed);
        case.check(device, plan, &case.hard_data())
    };
    for plan in plans {
        let taken = thread::scope(|scope| {
            let threads: Vec<_> = (first..first + cases).map(|seed| scope.spawn(move || takes(plan, seed))).collect();
            threads.into_iter().map(|thread| usize::from(thread.join().unwrap())).sum::<usize>()
        });
        assert!(taken > 0, "{plan:?} took no case");
    }
}

mod placed {
    use super::*;

    in_each_place!(
        groups_of_halves_are_right,
        groups_of_wide_floats_are_right,
        groups_of_complex_numbers_are_right,
        groups_of_integers_are_right,
        groups_of_mixed_dtypes_are_right,
        hard_groups_are_repaired,
    );
}

/// Asserts a layer's result, and its gradients by the input and by the weights.
fn assert_layer(device: &Device, [x, weights, gradient]: [&[f64]; 3], ends: &[i32], want: [&[i32]; 3]) {
    for dtype in [BF16, F32] {
        let [x, gradient] = [x, gradient].map(|values| Array::new(device, dtype, &[3, 1], values));
        let weights = Array::new(device, dtype, &[ends.len(), 1, 1], weights);
        let (ends, column) = (Array::new(device, I32, &[ends.len()], ends), Array::guards(device, dtype, &[3, 1]));
        assert_writes(&grouped_matmul(x.view(), weights.view(), ends.view()), &column, want[0]);
        assert_writes(&grouped_matmul(gradient.view(), weights.view().t().unwrap(), ends.view()), &column, want[1]);
        let out = Array::guards(device, dtype, &[want[2].len(), 1, 1]);
        assert_writes(&grouped_matmul(x.view().t().unwrap(), gradient.view(), ends.view()), &out, want[2]);
    }
}

fn an_empty_group_is_not_read(device: &Device) {
    assert_layer(
        device,
        [&[1., 2., 3.], &[10., NAN, 100.], &[1.]],
        &[2, 2, 3],
        [&[10, 20, 300], &[10, 10, 100], &[3, 0, 3]],
    );
}

fn what_lies_past_the_last_end_is_not_read(device: &Device) {
    assert_layer(
        device,
        [&[1., 2., NAN], &[10., 100.], &[1., 1., NAN]],
        &[1, 2],
        [&[10, 200, 0], &[10, 100, 0], &[1, 2]],
    );
}

fn without_groups_only_the_addend_is_left(device: &Device) {
    let [x, weights] = [&[2, 3][..], &[0, 3, 1]].map(|shape| Tensor::zeros(device, shape, DType::F32).unwrap());
    let ends = Tensor::zeros(device, &[0], DType::I64).unwrap();
    let op = grouped_matmul(&x, &weights, &ends).plus(InPlace).beta(2).activation(Activation::Relu);
    assert_writes(&op, &Array::new(device, F32, &[2, 1], &[-1, 4]), &[0, 8]);
}

fn bad_ends_are_refused_on_a_cpu_and_clamped_on_a_gpu(device: &Device) {
    let (x, weights) = (Array::new(device, F32, &[4, 1], &[1]), Array::new(device, F32, &[3, 1, 1], &[10, 20, 30]));
    let rows = [([2, 1, 3], [10, 10, 30, 0]), ([-5, 1, 4], [20, 30, 30, 30]), ([1, 1i64 << 32, 2], [10, 20, 20, 20])];
    for (ends, clamped) in rows {
        let (ends, mut out) = (Array::new(device, I64, &[3], &ends), Array::new(device, F32, &[4, 1], &[7]));
        let op = grouped_matmul(x.view(), weights.view(), ends.view());
        if device.to_string().starts_with("cpu") {
            let before = out.download().unwrap();
            let error = op.write_to(out.view_mut().unwrap()).unwrap_err();
            assert!(error.kind() == ErrorKind::Argument && error.to_string().contains("ends["), "{error:?}");
            assert_eq!(out.download().unwrap(), before);
        } else {
            assert_writes(&op, &out, &clamped);
        }
    }
}

/// Sums long enough for every plan, over several tiles. Rows with one non-zero make the plans of halves repair them.
#[test]
#[ignore = "needs a GPU"]
fn gpu_plans_all_clamp_bad_ends() {
    let (device, rows, terms) = (Place::gpu().first(), 300, 128);
    let is_lone = |row: usize| row % 50 == 3;
    let x = Tensor::from_fn(device, &[rows, terms], |at| f32::from(!is_lone(at[0]) || at[1] == 9)).unwrap();
    let weights = Tensor::from_fn(device, &[3, terms, 40], |at| at[0] as f32 + 1.0).unwrap();
    let all =
        [([200, 100, 250], [200, 200, 250]), ([-5, 131, 301], [0, 131, 300]), ([7, 1i64 << 32, 9], [7, 300, 300])];
    for (plan, (ends, clamped)) in internal::plans(device).iter().flat_map(|&plan| all.map(|ends| (plan, ends))) {
        let ends = Tensor::from_slice(device, &[3], &ends).unwrap();
        let weight = |row| clamped.iter().position(|&end| row < end).map_or(0, |group| group + 1);
        let want = |at: usize| (weight(at / 40) * if is_lone(at / 40) { 1 } else { terms }) as f32;
        let mut out = Tensor::full(device, &[rows, 40], f32::NAN).unwrap();
        internal::prefer(grouped_matmul(&x, &weights, &ends), plan).write_to(&mut out).unwrap();
        assert!(out.to_vec::<f32>().unwrap().into_iter().eq((0..rows * 40).map(want)), "{plan} with {clamped:?}");
    }
}

fn shapes_and_ends_that_do_not_suit_are_named(device: &Device) {
    let zeros = |shape: &[usize], dtype| Tensor::zeros(device, shape, dtype).unwrap();
    let [x, stack, floats] = [&[5, 4][..], &[3, 4, 4], &[3]].map(|shape| zeros(shape, DType::F32));
    let [ends, few, square] = [&[3][..], &[2], &[3, 1]].map(|shape| zeros(shape, DType::I32));
    let rows = [
        (grouped_matmul(&x, &stack, &few), "number of ends (2)"),
        (grouped_matmul(&stack, &stack, &ends), "[M, k] and [G, k, n]"),
        (grouped_matmul(&x, &x, &ends), "last extent (4)"),
        (grouped_matmul(&x, &stack, &square), "one axis"),
        (grouped_matmul(&x, &stack, &floats), "i32 or i64"),
    ];
    for (op, words) in rows {
        let error = op.eval().unwrap_err().to_string();
        assert!(error.starts_with("grouped_matmul") && error.contains(words), "{error}");
    }
}

on_each_device!(
    an_empty_group_is_not_read,
    what_lies_past_the_last_end_is_not_read,
    without_groups_only_the_addend_is_left,
    bad_ends_are_refused_on_a_cpu_and_clamped_on_a_gpu,
    shapes_and_ends_that_do_not_suit_are_named,
);
