//! Which steps a call takes. The values are the test suite's business.

use anystride_core::Layout;

use super::*;
use crate::describe::Target;
use crate::{Op, Precision, View, add_product, dot, einsum, einsum_labels, f16, matmul};

static HALVES: [f16; 1 << 16] = [f16::ONE; 1 << 16];

fn view(shape: &[usize]) -> View<'static> {
    View::from_slice(&HALVES, shape, Layout::row_major(shape).unwrap().strides(), 0).unwrap()
}

fn scheduled(op: &Op) -> Result<Schedule> {
    let call = Call::new(op, Target::Fresh(None))?;
    super::schedule(&call, &call.describe()?)
}

fn schedule(op: Op) -> Vec<String> {
    scheduled(&op).unwrap().steps.iter().map(|step| format!("{}: {}", step.verb, step.problem)).collect()
}

#[test]
fn dot_copies_only_if_the_shapes_have_no_common_refinement() {
    let transposed = |shape| view(shape).t().unwrap();
    assert_eq!(schedule(dot(transposed(&[3, 2]), view(&[3, 2]))), ["contract: f16 Product, k 2×3"]);
    assert_eq!(schedule(dot(transposed(&[2, 4]), transposed(&[4, 2]))).len(), 1);
    assert_eq!(
        schedule(dot(transposed(&[3, 2]), transposed(&[2, 3]))),
        ["copy: f16 Convert, batch 2×3", "contract: f16 Product, k 2×3"]
    );
}

#[test]
fn large_lone_labels_are_summed_before_the_product() {
    assert_eq!(
        schedule(einsum("ab,cd->ca", [view(&[30, 40]), view(&[50, 60])])),
        ["sum: f16 Product, m 30, k 40", "sum: f16 Product, m 50, k 60", "contract: f32 Product, m 30, n 50"]
    );
    assert_eq!(
        schedule(add_product(view(&[500]), view(&[600, 1]), view(&[500]))),
        ["sum: f16 Product, k 600", "contract: f32 × f16 Product, n 500"]
    );
}

#[test]
fn lone_labels_stay_in_the_product_if_summing_them_first_saves_little() {
    assert_eq!(schedule(einsum("ab,cd->ca", [view(&[2, 2]), view(&[2, 2])])).len(), 1);
    assert_eq!(schedule(einsum("ab,a->", [view(&[200, 300]), view(&[200])])).len(), 1);
}

#[test]
fn a_stride_of_zero_does_not_make_a_label_lone() {
    let repeated = view(&[200]).broadcast_to(&[200, 200]).unwrap();
    assert_eq!(schedule(matmul(view(&[200, 200]), repeated)).len(), 1);
}

#[test]
fn a_chain_is_contracted_from_its_cheap_end_in_the_accumulator() {
    assert_eq!(
        schedule(einsum("ij,jk,k", [view(&[100, 200]), view(&[200, 300]), view(&[300])])),
        ["contract: f16 Product, m 200, k 300", "contract: f16 × f32 Product, m 100, k 200"]
    );
}

#[test]
fn the_search_finds_the_best_order_of_a_chain() {
    let letter = |index: u32| char::from_u32(0x4e00 + index).unwrap();
    for count in [3, 5, 6, 10, 11, 15, 64] {
        // A chain of 8×8 matrices with a vector in the last place: the best order never multiplies two matrices.
        let terms: Vec<_> = (1..count).map(|index| format!("{}{},", letter(index), letter(index + 1))).collect();
        let operands = (1..count).map(|_| view(&[8, 8])).chain([view(&[8])]);
        let steps = schedule(einsum(&format!("{}{}", terms.concat(), letter(count)), operands));
        let products: Vec<_> = steps.iter().filter(|step| step.starts_with("contract")).collect();
        assert_eq!(products.len(), count as usize - 1);
        let is_best = products.iter().all(|step| !(step.contains("m 8") && step.contains("n 8")));
        assert!(is_best, "{steps:#?}");
    }
}

#[test]
fn a_value_that_is_absent_needs_no_temporaries() {
    let x = view(&[3, 3]);
    let nothing = ["write the result without reading the inputs: f16 Zero, batch 9"];
    assert_eq!(schedule(einsum("ij,jk,kl", [&x, &x, &x]).alpha(0)), nothing);
    assert_eq!(schedule(einsum("ij,jk,kl", [&x, &view(&[3, 0]), &view(&[0, 3])])), nothing);
    assert!(schedule(einsum("ij,jk,kl", [&x, &x, &view(&[3, 0])])).is_empty());
}

#[test]
fn the_intermediates_of_half_types_never_take_tf32() {
    let x = view(&[64, 64]);
    let steps = scheduled(&einsum("ij,jk,kl->il", [&x, &x, &x]).precision(Precision::Tf32)).unwrap().steps;
    assert!(steps.iter().all(|step| step.problem.formula.precision == Precision::Full));
}

#[test]
fn a_clique_of_matrices_needs_no_intermediate_of_four_axes() {
    let x = view(&[200, 200]);
    let steps = scheduled(&einsum("ab,ac,ad,bc,bd,cd->", [&x; 6])).unwrap().steps;
    assert_eq!(steps.iter().flat_map(|step| &step.temporary).map(|x| x.form.bytes()).max(), Some(32_000_000));
}

#[test]
fn slices_that_would_multiply_the_work_a_thousandfold_are_refused_with_the_figures() {
    let x = view(&[200, 200]);
    let message = scheduled(&einsum("ab,bc,cd,de,ef,fg,ga", [&x; 7]).max_bytes(64)).err().unwrap().to_string();
    assert!(message.contains("the limit is 64") && message.contains("times the work"), "{message}");
}

#[test]
fn a_chain_that_fits_its_bound_from_one_end_is_not_sliced() {
    let (x, one) = (view(&[32, 32]), 32 * 32 * size_of::<f32>());
    let chain = einsum_labels((0..200).map(|at| (&x, [at, at + 1])), &[0, 200]);
    let Schedule { steps, arena, .. } = scheduled(&chain.max_bytes(2 * one)).unwrap();
    assert_eq!((steps.len(), arena), (199, 2 * one));
}

#[test]
fn the_reader_of_a_temporary_finds_its_modes_merged() {
    let (x, y) = (view(&[3, 4, 5, 6]), view(&[6, 7]));
    let steps =
        schedule(einsum("abcd,de,be,ef->acf", [&x, &y, &view(&[4, 7]), &view(&[7, 2])]).path([[0, 1], [0, 2], [0, 1]]));
    assert_eq!(steps.last().unwrap(), "contract: f16 × f32 Product, m 2, n 15, k 7");
}

#[test]
fn temporaries_that_live_at_once_lie_apart_and_fill_the_arena() {
    let mut rng = testkit::Rng::with_seed(0);
    for _ in 0..200 {
        let extents: Vec<_> = (0..10).map(|_| rng.usize(1..9)).collect();
        let operands = (0..rng.usize(3..14)).map(|index| {
            let labels = rng.choose_multiple(0..10, index % 4);
            (view(&labels.iter().map(|&label| extents[label]).collect::<Vec<_>>()), labels)
        });
        let Schedule { steps, arena, .. } = scheduled(&einsum_labels(operands, &[])).unwrap();
        let (mut live, mut most) = (Vec::<(Source, std::ops::Range<usize>)>::new(), 0);
        for (index, step) in steps.iter().enumerate() {
            if let Some(Temporary { form, offset }) = &step.temporary {
                let end = offset + form.bytes();
                assert!(end <= arena && live.iter().all(|(_, other)| end <= other.start || other.end <= *offset));
                live.push((Source::Temporary(index), *offset..end));
            }
            most = most.max(live.iter().map(|(_, bytes)| bytes.len().next_multiple_of(256)).sum());
            live.retain(|(source, _)| !step.sources.contains(source));
        }
        assert!(live.is_empty() && arena <= most);
    }
}
