//! Judges a case's output against the reference.

use anyhow::{Context, Result, bail};
use anystride::DType;
use anystride_core::{Storage, Variant};
use rayon::prelude::*;

use super::case::Case;
use super::data::Data;
use super::operands::Operands;
use super::reference::Reference;
use super::sample;
use crate::options::Precision;

/// The terms that the host adds for one case. Long sums leave fewer elements to check, but never under two.
const MOST_TERMS: usize = 1 << 25;
/// The wrong elements that a message shows.
const SHOWN: usize = 6;

struct Element {
    index: Vec<usize>,
    found: f64,
}

/// Checks the output of a case's first call.
pub fn verify(case: &Case, operands: &Operands, data: &Data) -> Result<()> {
    let mut elements = Vec::new();
    for part in sample::parts(&case.c) {
        let values = operands.fetch(&part.layout).context("fetching the output")?;
        elements.extend(part.indices.into_iter().zip(values).map(|(index, found)| Element { index, found }));
    }
    let reference = Reference::new(case, data)?;
    thin(&mut elements, (MOST_TERMS / reference.terms()).max(2));
    let right: Vec<f64> = elements.par_iter().map(|element| reference.at(&element.index)).collect();
    judge(&elements, &right, tolerance(case))
}

/// The greatest error allowed, as a share of the right values' norm. They are those of bench/peers.py.
fn tolerance(case: &Case) -> f64 {
    match case.out_dtype().facts().variant {
        Variant::F32 if case.dtype == DType::F32 && case.precision == Some(Precision::Tf32) => 1e-3,
        Variant::F16 => 1e-3,
        Variant::BF16 => 8e-3,
        Variant::F32 => 5e-5,
        Variant::F64 => 1e-12,
        Variant::U8
        | Variant::I8
        | Variant::I16
        | Variant::I32
        | Variant::I64
        | Variant::Complex64
        | Variant::Complex128
        | Variant::Bool
        | Variant::U16
        | Variant::U32
        | Variant::U64
        | Variant::F8E4M3
        | Variant::F8E5M2 => 0.0,
    }
}

/// Keeps `most` elements: the first, the last, any that are plainly wrong, and others at random.
fn thin(elements: &mut Vec<Element>, most: usize) {
    let last = elements.len() - 1;
    if last < most {
        return;
    }
    elements.swap(1, last);
    fastrand::Rng::with_seed(last as u64).shuffle(&mut elements[2..]);
    elements[2..].sort_by_key(|element| element.found.is_finite());
    let plainly_wrong = !elements[most].found.is_finite();
    elements.truncate(most + usize::from(plainly_wrong));
}

fn judge(elements: &[Element], right: &[f64], tolerance: f64) -> Result<()> {
    let pairs = || elements.iter().zip(right);
    let norm = right.iter().map(|right| right * right).sum::<f64>().sqrt();
    let distance = pairs().map(|(element, right)| (element.found - right).powi(2)).sum::<f64>().sqrt();
    if distance <= tolerance * norm {
        return Ok(());
    }
    let typical = norm / (right.len() as f64).sqrt();
    let miss = |(element, right): &(&Element, &f64)| (element.found - **right).abs();
    let mut wrong: Vec<_> = pairs().filter(|pair| miss(pair).is_nan() || miss(pair) > tolerance * typical).collect();
    wrong.sort_by(|first, second| miss(second).total_cmp(&miss(first)));
    let shown =
        wrong.iter().take(SHOWN).map(|(Element { index, found }, right)| format!("{index:?} is {found}, not {right}"));
    bail!(
        "wrong result: the relative error is {:.1e} and may be {tolerance:.0e}; {} of {} checked elements are off: {}",
        distance / norm,
        wrong.len(),
        right.len(),
        shown.collect::<Vec<_>>().join("; ")
    )
}

#[cfg(test)]
mod tests {
    use anystride::Device;

    use super::super::call;
    use super::*;

    const PRODUCT: &str = r#"{"name": "n", "family": "f", "op": "addmm", "dtype": "f32", "alpha": 1, "beta": 0,
        "equation": "mk,kn->mn", "a": {"shape": [70, 9], "strides": [9, 1], "offset": 0},
        "b": {"shape": [9, 80], "strides": [80, 1], "offset": 2}, "c": {"shape": [70, 80], "strides": [80, 1], "offset": 0}}"#;

    fn elements(values: impl IntoIterator<Item = f64>) -> Vec<Element> {
        values.into_iter().enumerate().map(|(at, found)| Element { index: vec![at], found }).collect()
    }

    #[test]
    fn a_call_that_differs_from_its_case_in_any_way_is_wrong() {
        let device: Device = "cpu".parse().unwrap();
        let data = Data::new(&device);
        let case: Case = serde_json::from_str(PRODUCT).unwrap();
        let verdict = |from: &str, to: &str| {
            let made: Case = serde_json::from_str(&PRODUCT.replace(from, to)).unwrap();
            let mut operands = Operands::new(&case, &device, &data).unwrap();
            call::run(&made, None, &mut operands.views(&made).unwrap()).unwrap();
            verify(&case, &operands, &data).map_err(|error| error.to_string())
        };
        assert_eq!(verdict("", ""), Ok(()));
        for (from, to) in [
            (r#""offset": 2"#, r#""offset": 1"#),
            (r#""alpha": 1"#, r#""alpha": 1.001"#),
            (r#""beta": 0"#, r#""beta": 1e-30"#),
            ("[70, ", "[69, "),
            ("80], ", "79], "),
        ] {
            assert!(verdict(from, to).unwrap_err().starts_with("wrong result"), "{to}");
        }
    }

    #[test]
    fn a_verdict_names_the_worst_element() {
        let error = judge(&elements([1.0, 2.5, 3.0]), &[1.0, 2.0, 3.0], 1e-3).unwrap_err().to_string();
        assert!(error.ends_with("1 of 3 checked elements are off: [1] is 2.5, not 2"), "{error}");
    }

    #[test]
    fn thinning_keeps_the_first_the_last_and_a_nan() {
        let mut kept = elements((0..100).map(|at| if at == 57 { f64::NAN } else { 1.0 }));
        thin(&mut kept, 2);
        assert_eq!(kept.iter().map(|element| element.index[0]).collect::<Vec<_>>(), [0, 99, 57]);
    }
}
