//! Compares outputs with the oracle.

use std::fmt::Write;

use crate::oracle::Oracle;
use crate::{Buffer, Case, Data, Rng};

/// About how many terms the oracle adds up for one case. A larger product is checked through samples.
const TERMS: usize = 1 << 24;
/// The fewest samples, however long their sums.
const SAMPLES: usize = 256;
/// How many wrong elements a report lists.
const LISTED: usize = 6;

/// The wrong elements of one output.
#[derive(Clone, Default)]
struct Faults {
    count: usize,
    listed: String,
    /// The least and the greatest wrong index along each axis, which often show the tile at fault.
    bounds: Vec<(usize, usize)>,
}

impl Faults {
    fn add(&mut self, index: &[usize], detail: impl FnOnce() -> String) {
        self.count += 1;
        self.bounds.resize(index.len(), (usize::MAX, 0));
        for ((least, greatest), &i) in self.bounds.iter_mut().zip(index) {
            (*least, *greatest) = (i.min(*least), i.max(*greatest));
        }
        if self.count <= LISTED {
            let _ = write!(self.listed, "\n    {index:?}: {}", detail());
        }
    }
}

/// Says, for each of several outputs of one case, what is wrong with it: elements outside the numeric rules, and
/// changed guards. Where the oracle samples, it also checks each element that is NaN or was left as it was.
pub fn judge(case: &Case, data: &Data, outputs: &[Buffer]) -> Vec<Result<(), String>> {
    let oracle = Oracle::new(case, data);
    let (count, samples) = (case.out.count(), (TERMS / case.terms().max(1)).max(SAMPLES));
    let mut rng = Rng::with_seed(case.seed);
    let mut starts = oracle.starts();
    let mut at = vec![0; starts.len()];
    let mut faults = vec![Faults::default(); outputs.len()];
    let mut own = vec![false; case.out.len];
    let mut checked = 0;
    for (position, offset) in case.out.offsets().enumerate() {
        own[offset] = true;
        at.iter_mut().zip(&mut starts).for_each(|(at, starts)| *at = starts.next().expect("one for each element"));
        let suspect = |out: &Buffer| out.get(offset).float().is_nan() || out.get(offset) == data.out.get(offset);
        if count > samples && position + 1 != count && rng.usize(..count) >= samples && !outputs.iter().any(suspect) {
            continue;
        }
        checked += 1;
        let got = |out: &Buffer| out.get(offset).conj_if(case.out_conjugated);
        let want = oracle.element(&at);
        for (out, faults) in outputs.iter().zip(&mut faults).filter(|(out, _)| !want.admits(got(out))) {
            let note = if out.raw(offset) == data.out.raw(offset) { " (as before the call)" } else { "" };
            faults.add(&case.out.index(position), || format!("got {}{note}, want {want}", got(out)));
        }
    }

    let verdict = |(out, Faults { count: wrong, listed, bounds }): (&Buffer, Faults)| {
        let mut report = String::new();
        if wrong > 0 {
            report = format!("{wrong} wrong of {checked} checked of {count}, within {bounds:?}:{listed}");
        }
        let gaps = (0..own.len()).filter(|&offset| !own[offset]);
        let changed: Vec<_> = gaps.filter(|&offset| out.raw(offset) != data.out.raw(offset)).collect();
        if !changed.is_empty() {
            let first = &changed[..changed.len().min(LISTED)];
            let _ = write!(report, "\n  {} guards overwritten, first at {first:?} of the buffer", changed.len());
        }
        if report.is_empty() { Ok(()) } else { Err(report.trim_start().to_owned()) }
    };
    outputs.iter().zip(faults).map(verdict).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Activation, Layout, Number, Precision, Type};

    /// [[1, 2], [3, 4]] squared, into rows of pitch 3, judged against `got`.
    fn judge_square(dtype: Type, change: impl Fn(&mut Case), got: [f64; 5]) -> Result<(), String> {
        let mut case = Case::einsum("ik,kj->ij", &[2, 2, 2], dtype);
        case.out = Layout::placed(&[2, 2], vec![3, 1], 0, 0);
        change(&mut case);
        let mut values = (1..).map(Number::Int);
        let x = Buffer::filled(dtype, &Layout::dense(&[2, 2]), &mut || values.next().unwrap());
        let data = Data { inputs: vec![Some(x); 2], addend: None, out: Buffer::guards(dtype, 5) };
        let mut out = data.out.clone();
        got.into_iter().enumerate().filter(|(_, x)| !x.is_nan()).for_each(|(offset, x)| out.set(offset, x.into()));
        judge(&case, &data, &[out]).remove(0)
    }

    const GAP: f64 = f64::NAN;

    #[test]
    fn only_the_right_product_passes() {
        for dtype in Type::arithmetic().into_iter().skip(1) {
            let fault = |got| judge_square(dtype, |_| {}, got).unwrap_err();
            assert_eq!(judge_square(dtype, |_| {}, [7., 10., GAP, 15., 22.]), Ok(()));
            assert!(fault([7., 10., GAP, 16., 22.]).contains("[1, 0]: got 16"));
            assert!(fault([7., 10., GAP, 15., GAP]).contains("as before the call"));
            assert!(fault([7., 10., 0., 15., 22.]).contains("1 guards overwritten"));
        }
    }

    #[test]
    fn a_small_imaginary_part_has_a_bound_of_its_own() {
        let case = Case::einsum("i,i->", &[2], Type::C64);
        let x = Buffer::filled(Type::C64, &Layout::dense(&[2]), &mut || [1.0, 1e-20].into());
        let data = Data { inputs: vec![Some(x); 2], addend: None, out: Buffer::guards(Type::C64, 1) };
        let outputs = [4e-20, 4.001e-20].map(|im| Buffer::filled(Type::C64, &case.out, &mut || [2.0, im].into()));
        assert!(matches!(judge(&case, &data, &outputs)[..], [Ok(()), Err(_)]));
    }

    #[test]
    fn whole_numbers_get_no_tolerance() {
        assert!(judge_square(Type::F64, |_| {}, [7f64.next_up(), 10., GAP, 15., 22.]).is_err());
    }

    #[test]
    fn only_f32_inputs_may_have_the_error_of_tf32() {
        for (dtype, allowed) in [(Type::F32, true), (Type::F16, false), (Type::BF16, false)] {
            let mut case = Case::einsum("i,i->", &[2], dtype);
            (case.out_dtype, case.precision) = (Type::F32, Some(Precision::Tf32));
            let halves = Buffer::filled(dtype, &Layout::dense(&[2]), &mut || 0.5.into());
            let data = Data { inputs: vec![Some(halves); 2], addend: None, out: Buffer::guards(Type::F32, 1) };
            let out = Buffer::filled(Type::F32, &case.out, &mut || 0.5002.into());
            assert_eq!(judge(&case, &data, &[out])[0].is_ok(), allowed, "{dtype}");
        }
    }

    #[test]
    fn the_two_gelus_are_told_apart() {
        // GELU of 0.875, 1.25, 1.875 and 2.75, from Python's math.erf.
        let exact = [0.708061416, 1.117937783, GAP, 1.818006822, 2.741805651];
        let with = |activation| {
            let change = |case: &mut Case| (case.alpha, case.activation) = (Some(0.125.into()), Some(activation));
            judge_square(Type::F32, change, exact)
        };
        assert_eq!(with(Activation::Gelu), Ok(()));
        assert!(with(Activation::GeluTanh).is_err());
    }

    #[test]
    fn sampling_finds_one_unwritten_element() {
        let case = Case::einsum("ik,kj->ij", &[400, 400, 400], Type::F32);
        let mut data = Data::draw(&case);
        data.inputs[0].as_mut().unwrap().bytes.fill(0);
        let mut out = Buffer::filled(Type::F32, &case.out, &mut || 0.into());
        out.set(12345, f64::NAN.into());
        assert!(judge(&case, &data, &[out])[0].as_ref().unwrap_err().starts_with("1 wrong"));
    }
}
