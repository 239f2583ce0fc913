//! Judges a case's output against the reference.

use anyhow::{Context, Result, bail};
use anystride::DType;
use anystride_core::{Storage, Variant};
use rayon::prelude::*;

use super::case::Case;
use super::data::{Data, Wide};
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
    found: Wide,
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
    let right: Vec<Wide> = elements.par_iter().map(|element| reference.at(&element.index)).collect();
    judge(&elements, &right, tolerance(case))
}

/// The greatest error allowed, as a share of the right values' norm. They are those of bench/libraries.py.
fn tolerance(case: &Case) -> f64 {
    let may_round = case.result_dtype().real() == DType::F32 && case.precision == Some(Precision::Tf32);
    match case.out_dtype().facts().variant {
        Variant::F32 | Variant::Complex64 if may_round => 1e-3,
        Variant::F8E5M2 => 0.125,
        Variant::F8E4M3 => 0.0625,
        Variant::F16 => 1e-3,
        Variant::BF16 => 8e-3,
        Variant::F32 | Variant::Complex64 => 5e-5,
        Variant::F64 | Variant::Complex128 => 1e-12,
        Variant::Bool | Variant::U8 | Variant::U16 | Variant::U32 | Variant::U64 => 0.0,
        Variant::I8 | Variant::I16 | Variant::I32 | Variant::I64 => 0.0,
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

fn judge(elements: &[Element], right: &[Wide], tolerance: f64) -> Result<()> {
    let pairs = || elements.iter().zip(right);
    let norm = right.iter().map(Wide::norm_sqr).sum::<f64>().sqrt();
    let distance = pairs().map(|(element, right)| (element.found - right).norm_sqr()).sum::<f64>().sqrt();
    if distance <= tolerance * norm {
        return Ok(());
    }
    let typical = norm / (right.len() as f64).sqrt();
    let miss = |(element, right): &(&Element, &Wide)| (element.found - **right).norm_sqr().sqrt();
    let mut wrong: Vec<_> = pairs().filter(|pair| miss(pair).is_nan() || miss(pair) > tolerance * typical).collect();
    wrong.sort_by(|first, second| miss(second).total_cmp(&miss(first)));
    let text = |value: &Wide| if value.im == 0.0 { value.re.to_string() } else { value.to_string() };
    let shown = wrong.iter().take(SHOWN);
    let shown =
        shown.map(|(Element { index, found }, right)| format!("{index:?} is {}, not {}", text(found), text(right)));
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
        values.into_iter().enumerate().map(|(at, found)| Element { index: vec![at], found: found.into() }).collect()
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
        let error = judge(&elements([1.0, 2.5, 3.0]), &[1.0, 2.0, 3.0].map(Wide::from), 1e-3).unwrap_err().to_string();
        assert!(error.ends_with("1 of 3 checked elements are off: [1] is 2.5, not 2"), "{error}");
    }

    #[test]
    fn thinning_keeps_the_first_the_last_and_a_nan() {
        let mut kept = elements((0..100).map(|at| if at == 57 { f64::NAN } else { 1.0 }));
        thin(&mut kept, 2);
        assert_eq!(kept.iter().map(|element| element.index[0]).collect::<Vec<_>>(), [0, 99, 57]);
    }
}
