//! Scaled products and `quantize`, against the oracle on the scaled values.

use anystride::{DType, Device, InPlace, Tensor, internal, quantize, scaled_matmul};
use testkit::Type::{self, BF16, F8E4M3, F8E5M2, F16, F32, F64, I8};
use testkit::{Buffer, Case, Data, Layout, Number, Order, Rng, Spacing, judge, normal};

use crate::harness::{Array, Place, assert_writes, dtype_of, setting, with_formula};

/// A buffer with its layout.
struct Host {
    buffer: Buffer,
    layout: Layout,
}

impl Host {
    fn draw(rng: &mut Rng, dtype: Type, shape: &[usize], spacing: Spacing, value: impl Fn(&mut Rng) -> f64) -> Self {
        let layout = Layout::draw(rng, shape, dtype, Order::Matrix, spacing, false);
        Self { buffer: Buffer::filled(dtype, &layout, &mut || value(rng).into()), layout }
    }

    fn upload(&self, device: &Device) -> Array {
        Array::upload(device, &self.buffer, &self.layout).unwrap()
    }

    fn values(&self) -> Vec<f64> {
        self.buffer.gather(&self.layout).map(Number::float).collect()
    }
}

/// Blocks of 1, of 128, or of the whole axis.
fn draw_blocks(rng: &mut Rng, rank: usize) -> Vec<Option<usize>> {
    (0..rank).map(|_| [None, Some(1), Some(128)][rng.usize(..3)]).collect()
}

fn scale_shape(shape: &[usize], blocks: &[Option<usize>]) -> Vec<usize> {
    shape.iter().zip(blocks).map(|(extent, block)| block.map_or(1, |block| extent.div_ceil(block))).collect()
}

/// For each element in row-major order, the row-major position of its scale.
fn scale_positions(shape: &[usize], blocks: &[Option<usize>]) -> Vec<usize> {
    shape.iter().zip(blocks).zip(scale_shape(shape, blocks)).fold(vec![0], |outer, ((&extent, block), scales)| {
        let inner =
            |outer: usize| (0..extent).map(move |index| outer * scales + block.map_or(0, |block| index / block));
        outer.into_iter().flat_map(inner).collect()
    })
}

/// The values are small whole numbers and the scales powers of two, so even a short accumulator sums 128 terms exactly.
fn check_product(device: &Device, dtypes: [Type; 2], seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let spacing = Spacing::ALL[seed as usize % Spacing::ALL.len()];
    let multiple = if spacing == Spacing::Dense { 16 } else { 1 };
    let mut extent =
        |most: &[usize]| (rng.usize(..).rem_euclid(most[rng.usize(..most.len())]) + 1).next_multiple_of(multiple);
    let [m, n, k] = [extent(&[4, 40, 300]), extent(&[40, 300, 600]), extent(&[40, 400, 700])];
    let mut case = match rng.u8(..8) {
        0 => Case::einsum("bik,bkj->bij", &[2, m, k, n], F32),
        1 => Case::einsum("bik,kj->bij", &[3, m, k, n], F32),
        2 => Case::einsum("k,kj->j", &[k, n], F32),
        3 => Case::einsum("ik,k->i", &[n, k], F32),
        4 => Case::einsum("ik,kj->ij", &[m.min(16), 16 * k, n], F32),
        _ => Case::einsum("ik,kj->ij", &[m, k, n], F32),
    };
    (case.seed, case.out_dtype) = (seed, [BF16, F16, F32][rng.usize(..3)]);
    case.out = Layout::draw(rng, &case.out.shape.clone(), case.out_dtype, Order::Matrix, spacing, true);
    if rng.bool() {
        (case.addend, case.alpha, case.beta) = (Some(case.in_place()), Some(0.25.into()), Some((-2).into()));
        case.activation = rng.choice([testkit::Activation::Relu, testkit::Activation::Gelu]).filter(|_| rng.bool());
    }

    let mut data = Data::draw(&case);
    let [(a, a_scale), (b, b_scale)] = [0, 1].map(|side| {
        let dense = case.inputs[side].layout.as_ref().unwrap();
        let input = Host::draw(rng, dtypes[side], &dense.shape, spacing, |rng| rng.i32(-4..=4).into());
        let blocks = draw_blocks(rng, dense.shape.len());
        let scale = (dtypes[side].bytes() == 1 && rng.u8(..6) > 0).then(|| {
            Host::draw(rng, F32, &scale_shape(&dense.shape, &blocks), spacing, |rng| (1 << rng.u8(..4)).into())
        });
        let scales = scale.as_ref().map(Host::values);
        let scale_at = |at: usize| scales.as_ref().map_or(1.0, |scales| scales[at]);
        let mut scaled =
            input.values().into_iter().zip(scale_positions(&dense.shape, &blocks)).map(|(x, at)| x * scale_at(at));
        data.inputs[side] = Some(Buffer::filled(F32, dense, &mut || scaled.next().unwrap().into()));
        (input.upload(device), scale.map(|scale| scale.upload(device)))
    });
    let op = scaled_matmul(a.view(), b.view(), a_scale.as_ref().map(Array::view), b_scale.as_ref().map(Array::view));
    let op = with_formula(if case.addend.is_some() { op.plus(InPlace) } else { op }, &case, None);
    let strides = [&a, &b].map(|input| input.view().strides().to_vec());
    for plan in internal::plans(device).iter().copied().map(Some).chain([None]) {
        let op = plan.map_or(op.clone(), |plan| internal::prefer(op.clone(), plan));
        let mut out = Array::output(device, &case, &data).unwrap();
        if plan.is_some_and(|plan| internal::plan_name(&op, &out.view()).unwrap() != plan) {
            continue;
        }
        let text = format!("{case}\n  strides {strides:?}\n{}", op.explain(out.view()).unwrap());
        op.write_to(out.view_mut().unwrap()).unwrap_or_else(|error| panic!("{error}\n{text}"));
        judge(&case, &data, &[out.download().unwrap()]).remove(0).unwrap_or_else(|fault| panic!("{fault}\n{text}"));
    }
}

fn seeds(row: usize, cases: f64) -> impl Iterator<Item = u64> {
    let first = (setting("ANYSTRIDE_TEST_SEED", 0u64) << 16) + 1000 * row as u64;
    first..first + (cases * setting("ANYSTRIDE_TEST_SCALE", 1.0)).max(2.0) as u64
}

fn sweep(place: &Place, dtypes: &[[Type; 2]]) {
    // Nearly every case compiles a kernel, so they run side by side.
    std::thread::scope(|scope| {
        for (row, &dtypes) in dtypes.iter().enumerate() {
            seeds(row, 12.0).for_each(|seed| _ = scope.spawn(move || check_product(place.first(), dtypes, seed)));
        }
    });
}

fn products_of_fp8_are_right(place: &Place) {
    sweep(place, &[[F8E4M3; 2], [F8E5M2, F8E4M3]]);
}

fn products_of_i8_are_right(place: &Place) {
    sweep(place, &[[I8; 2], [F8E5M2, I8]]);
}

fn halves_times_narrow_weights_are_right(place: &Place) {
    sweep(place, &[[BF16, F8E4M3], [F16, I8], [F8E5M2, BF16]]);
}

fn quantize_scales_each_block_by_its_largest_magnitude(place: &Place) {
    for seed in seeds(0, 24.0) {
        let (rng, device) = (&mut Rng::with_seed(seed), place.first());
        let (dtype, top) = [(F8E4M3, 448.0), (F8E5M2, 57344.0), (I8, 127.0)][seed as usize % 3];
        let shape: Vec<_> = [rng.usize(1..4), rng.usize(1..300), rng.usize(1..300)][rng.usize(..3)..].into();
        let (from, blocks) = ([F32, BF16, F16, F64][seed as usize % 4], draw_blocks(rng, shape.len()));
        let spacing = Spacing::ALL[rng.usize(..Spacing::ALL.len())];
        let x = Host::draw(rng, from, &shape, spacing, |rng| if rng.u8(..4) == 0 { 0.0 } else { normal(rng) });
        let (values, positions) = (x.values(), scale_positions(&shape, &blocks));

        let mut scales = vec![0f32; scale_shape(&shape, &blocks).iter().product()];
        values.iter().zip(&positions).for_each(|(&x, &at)| scales[at] = scales[at].max(x.abs() as f32));
        scales.iter_mut().for_each(|scale| *scale = if *scale == 0.0 { 1.0 } else { *scale / top });
        let nearest = |x: f32| if dtype == I8 { f64::from(x.round_ties_even()) } else { dtype.round(x.into()) };
        let want: Vec<_> = values.iter().zip(&positions).map(|(&x, &at)| nearest(x as f32 / scales[at])).collect();

        // Both outputs have strides of their own, and guards between their elements.
        let [mut got, mut got_scales] =
            [(dtype, shape.clone()), (F32, scale_shape(&shape, &blocks))].map(|(dtype, shape)| {
                let layout = Layout::draw(rng, &shape, dtype, Order::Matrix, spacing, true);
                (Array::upload(device, &Buffer::guards(dtype, layout.len), &layout).unwrap(), layout)
            });
        let (view, text) = (x.upload(device), format!("seed {seed}: {from} {} to {dtype} in {blocks:?}", x.layout));
        internal::quantize_into(&view.view(), &mut got.0.view_mut().unwrap(), &mut got_scales.0.view_mut().unwrap())
            .unwrap();
        for ((array, layout), dtype, want) in
            [(got_scales, F32, scales.iter().map(|&x| x.into()).collect()), (got, dtype, want)]
        {
            let mut want = want.into_iter().map(Number::Float);
            assert!(
                array.download().unwrap() == Buffer::filled(dtype, &layout, &mut || want.next().unwrap()),
                "{dtype}, {text}"
            );
        }
        let (fresh, fresh_scales) = quantize(view.view(), dtype_of(dtype), &blocks).unwrap();
        assert_eq!((fresh.shape(), fresh_scales.to_vec::<f32>().unwrap()), (&shape[..], scales), "{text}");
    }
}

fn fp8_sums_move_to_f32_in_time(place: &Place) {
    let row: Vec<_> = [256.0].into_iter().chain([0.0; 127]).chain([0.125; 4096]).collect();
    let x = Array::new(place.first(), F8E4M3, &[256, row.len()], &row);
    let op = scaled_matmul(x.view(), x.view().t().unwrap(), None, None);
    assert_writes(&op, &Array::guards(place.first(), F32, &[256, 256]), &[65600]);
}

mod placed {
    use super::*;

    in_each_place!(
        products_of_fp8_are_right,
        products_of_i8_are_right,
        halves_times_narrow_weights_are_right,
        quantize_scales_each_block_by_its_largest_magnitude,
        fp8_sums_move_to_f32_in_time,
    );
}

fn scales_may_be_strided_and_blocked(device: &Device) {
    let ones = |shape: &[usize]| Array::new(device, F8E4M3, shape, &[1]);
    let rows = Array::new(device, F32, &[6], &[1., f64::NAN, 2., f64::NAN, 4., f64::NAN]).seen_as(&[3, 1], &[2, 1], 0);
    let (a, b, columns) = (ones(&[3, 16]), ones(&[16, 3]), Array::new(device, F32, &[1, 3], &[1., 0.5, 0.25]));
    let op = scaled_matmul(a.view(), b.view(), Some(rows.view()), Some(columns.view()));
    assert_writes(&op, &Array::guards(device, BF16, &[3, 3]), &[16, 8, 4, 32, 16, 8, 64, 32, 16]);

    let (x, [first, second]) =
        (ones(&[256]), [[1., 4.], [2., 0.25]].map(|scales| Array::new(device, F32, &[2], &scales)));
    let op = scaled_matmul(x.view(), x.view(), Some(first.view()), Some(second.view()));
    assert_writes(&op, &Array::guards(device, F32, &[]), &[384]);
}

fn the_result_is_bf16_unless_an_operand_is_a_half_type(device: &Device) {
    use DType::*;
    for (a, b, want) in [(F8E4M3, I8, BF16), (I8, I8, BF16), (F16, F8E5M2, F16), (F16, F16, F16)] {
        let [a, b] = [a, b].map(|dtype| Tensor::zeros(device, &[2, 2], dtype).unwrap());
        assert_eq!(scaled_matmul(&a, &b, None, None).result().unwrap(), (vec![2, 2], want));
    }
}

fn blocks_of_nothing_of_zeros_and_of_nans_have_scales(device: &Device) {
    let scales = |x: Tensor| quantize(&x, DType::F8E5M2, &[None]).unwrap().1.to_vec::<f32>().unwrap();
    assert_eq!(scales(Tensor::zeros(device, &[2, 0], DType::F32).unwrap()), [1.0; 2]);
    let got = scales(
        Tensor::from_slice(device, &[4, 2], &[0., -0., 1e-44, 0., f32::NEG_INFINITY, 1., f32::NAN, 1.]).unwrap(),
    );
    assert!(got[..3] == [1.0, f32::MIN_POSITIVE, f32::INFINITY] && got[3].is_nan(), "{got:?}");
}

fn operands_and_scales_that_do_not_suit_are_named(device: &Device) {
    let zeros = |shape: &[usize], dtype| Tensor::zeros(device, shape, dtype).unwrap();
    let [small, half, single] = &[DType::F8E4M3, DType::F16, DType::F32].map(|dtype| zeros(&[300, 300], dtype));
    let [flat, odd] = &[&[300][..], &[300, 2]].map(|shape| zeros(shape, DType::F32));
    let rows = [
        (scaled_matmul(small, single, None, None).eval().err(), "b is f32"),
        (scaled_matmul(half, small, Some(single.view()), None).eval().err(), "takes no scale"),
        (scaled_matmul(small, small, None, Some(half.view())).eval().err(), "b_scale is f16"),
        (scaled_matmul(small, small, Some(flat.view()), None).eval().err(), "a_scale must have its operand's rank"),
        (scaled_matmul(small, small, None, Some(odd.view())).eval().err(), "1, 300, or 3"),
        (scaled_matmul(small, small, None, None).eval_as(DType::F64).err(), "f16, bf16 or f32"),
        (quantize(single, DType::F16, &[]).err(), "f8e4m3, f8e5m2 or i8"),
        (quantize(small, DType::I8, &[]).err(), "x is f8e4m3"),
        (quantize(single, DType::I8, &[Some(64)]).err(), "1, 128 or None"),
        (quantize(flat, DType::I8, &[None; 2]).err(), "[300]"),
    ];
    for (error, words) in rows {
        assert!(error.as_ref().is_some_and(|error| error.to_string().contains(words)), "{error:?} lacks `{words}`");
    }
}

on_each_device!(
    scales_may_be_strided_and_blocked,
    the_result_is_bf16_unless_an_operand_is_a_half_type,
    blocks_of_nothing_of_zeros_and_of_nans_have_scales,
    operands_and_scales_that_do_not_suit_are_named,
);
