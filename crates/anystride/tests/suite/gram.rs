//! Gram products: exactly symmetric or Hermitian under every plan, and right with any addend.

use anystride::{InPlace, Op, einsum, internal, matmul};
use testkit::Type::{self, BF16, C64, C128, F32, F64};
use testkit::{Buffer, Layout, Number, Order, Rng, Spacing, normal};

use crate::harness::{Array, Place, setting, under_each_plan};

/// The batch, the two modes of a side, and k. Between them they have edges, several squares of tiles, and long sums.
const SHAPES: [[usize; 4]; 4] = [[1, 1, 392, 136], [2, 9, 16, 40], [300, 1, 5, 4], [1, 1, 9, 20_000]];

fn random(rng: &mut Rng, dtype: Type, layout: &Layout) -> Buffer {
    let mut next = || if dtype.is_complex() { [normal(rng), normal(rng)].into() } else { normal(rng).into() };
    Buffer::filled(dtype, layout, &mut || dtype.convert(next()))
}

/// Each element of x xᵀ, or of x xᴴ, with the sum of its terms' magnitudes.
fn value(x: &[Number], [_, outer, inner, k]: [usize; 4], hermitian: bool) -> Vec<([f64; 2], f64)> {
    let x: Vec<_> = x.iter().map(|x| [x.float(), x.imag()]).collect();
    let sign = if hermitian { -1.0 } else { 1.0 };
    let element = |row: &[[f64; 2]], column: &[[f64; 2]]| {
        row.iter().zip(column).fold(([0.0; 2], 0.0), |([re, im], size), (&[p, q], &[r, s])| {
            ([re + p * r - sign * q * s, im + q * r + sign * p * s], size + (p.abs() + q.abs()) * (r.abs() + s.abs()))
        })
    };
    let pairs =
        x.chunks(outer * inner * k).flat_map(|x| x.chunks(k).flat_map(move |i| x.chunks(k).map(move |j| (i, j))));
    pairs.map(|(row, column)| element(row, column)).collect()
}

/// The output after an operation under each plan, which must leave its gaps alone.
fn outputs(place: &Place, op: &Op, before: &Buffer, layout: &Layout) -> Vec<(String, Vec<Number>)> {
    let upload = || Array::upload(place.first(), before, layout).unwrap();
    let plans = internal::plans(place.first()).iter().map(|&plan| (plan, internal::prefer(op.clone(), plan)));
    let plans = plans.filter(|(plan, op)| internal::plan_name(op, &upload().view()).unwrap() == *plan);
    let run = |op: Op| {
        let mut out = upload();
        let plan = op.explain(out.view()).unwrap().to_string();
        op.write_to(out.view_mut().unwrap()).unwrap();
        let [mut after, mut before] = [out.download().unwrap(), before.clone()];
        layout.offsets().for_each(|at| [&mut after, &mut before].into_iter().for_each(|x| x.set(at, 0.into())));
        assert!(after.bytes == before.bytes, "a gap of {layout} was written by {plan}");
        (plan, out.elements())
    };
    [op.clone()].into_iter().chain(plans.map(|(_, op)| op)).map(run).collect()
}

/// Nearly every case compiles kernels, so they run side by side.
fn check_shapes(place: &Place, dtype: Type, spacing: Spacing) {
    std::thread::scope(|scope| {
        for (index, shape) in SHAPES.into_iter().enumerate() {
            let seed = (setting("ANYSTRIDE_TEST_SEED", 0u64) << 16) + 8 * index as u64 + spacing as u64;
            scope.spawn(move || check(place, dtype, spacing, shape, Rng::with_seed(seed)));
        }
    });
}

fn check(place: &Place, dtype: Type, spacing: Spacing, shape @ [batch, outer, inner, k]: [usize; 4], mut rng: Rng) {
    let (side, hermitian) = (outer * inner, dtype.is_complex() && rng.u8(..4) > 0);
    let from = Layout::draw(&mut rng, &shape, dtype, Order::Matrix, spacing, false);
    let to = Layout::draw(&mut rng, &[batch, outer, inner, outer, inner], dtype, Order::Matrix, spacing, true);
    let x = Array::upload(place.first(), &random(&mut rng, dtype, &from), &from).unwrap();
    let want = value(&x.elements(), shape, hermitian);
    let op = einsum("bipk,bjqk->bipjq", [x.view(), if hermitian { x.view().conj() } else { x.view() }]);

    let assert_near = |plan: &str, got: &[Number], alpha: f64, addend: &[Number]| {
        for (at, ((got, &(value, size)), term)) in got.iter().zip(&want).zip(addend.iter().cycle()).enumerate() {
            for (got, value, term) in [(got.float(), value[0], term.float()), (got.imag(), value[1], term.imag())] {
                let (want, unit) = (alpha * value + term, dtype.accumulator().unit_roundoff());
                let bound = (4 * k + 16) as f64 * unit * (alpha.abs() * size + term.abs());
                let rounding = dtype.unit_roundoff() * want.abs();
                assert!((got - want).abs() <= bound + rounding, "{got} for {want} at {at}: {from} {to} {plan}");
            }
        }
    };
    for (plan, got) in outputs(place, &op.clone().alpha(0.5), &Buffer::guards(dtype, to.len), &to) {
        assert_near(&plan, &got, 0.5, &[0.into()]);
        for (at, element) in got.iter().enumerate() {
            let image = got[at / (side * side) * side * side + at % side * side + at / side % side];
            assert!(*element == image.conj_if(hermitian), "{element} and {image} at {at}: {from} {to} {plan}");
        }
    }
    let before = random(&mut rng, dtype, &to);
    for (plan, got) in outputs(place, &op.alpha(-0.25).plus(InPlace), &before, &to) {
        assert_near(&plan, &got, -0.25, &before.gather(&to).collect::<Vec<_>>());
    }
}

macro_rules! dtypes {
    ($($name:ident $dtype:ident),*) => {$(
        mod $name {
            use super::*;

            fn dense_operands_give_a_symmetric_value(place: &Place) {
                check_shapes(place, $dtype, Spacing::Dense);
            }

            fn any_strides_give_a_symmetric_value(place: &Place) {
                check_shapes(place, $dtype, Spacing::Wild);
            }

            in_each_place!(dense_operands_give_a_symmetric_value, any_strides_give_a_symmetric_value);
        }
    )*};
}

dtypes!(bf16 BF16, f32 F32, f64 F64, c64 C64, c128 C128);

fn lines_that_the_guards_refuse_are_mirrored_too(place: &Place) {
    const SIDE: usize = 272;
    const K: usize = 160;
    let mut rng = Rng::with_seed(setting("ANYSTRIDE_TEST_SEED", 0));
    let element = |at: usize| match (at / K % 50, at % K) {
        (3, 7) => f64::INFINITY,
        (4, k) if k != 9 => 0.0,
        _ => F32.round(normal(&mut rng)),
    };
    let values: Vec<_> = (0..SIDE * K).map(element).collect();
    let x = Array::new(place.first(), F32, &[SIDE, K], &values);
    let want = value(&x.elements(), [1, 1, SIDE, K], false);
    let op = matmul(x.view(), x.view().t().unwrap());
    for (plan, got) in under_each_plan(&op, &Array::guards(place.first(), F32, &[SIDE, SIDE])) {
        for (at, (element, &([want, _], size))) in got.iter().zip(&want).enumerate() {
            let [element, image] = [element.float(), got[at % SIDE * SIDE + at / SIDE].float()];
            let is_near = element == want || (element - want).abs() < 1e-5 * size || element.is_nan() && want.is_nan();
            assert!(is_near && element.to_bits() == image.to_bits(), "{element}, {image} for {want} at {at} {plan}");
        }
    }
}

in_each_place!(lines_that_the_guards_refuse_are_mirrored_too);
