//! Pins the plans of the benchmark's cases, so that a change to the cost model shows what it moves.

mod cases;
#[path = "../hardware/mod.rs"]
mod hardware;

use anystride_cuda::gpu::Gpu;
use anystride_cuda::plan::plan;

const CASES: &str = include_str!("../../../../bench/gpu.jsonl");
const COMPLEX: &str = include_str!("../../../../bench/complex.jsonl");
const MEASURED: &str = include_str!("../../../../bench/results/gpu.jsonl");

fn plans(cases: &str, gpu: &Gpu) -> String {
    let line = |(name, task)| format!("{name}: {}\n", plan(&task, gpu, usize::MAX, None).unwrap());
    cases::tasks(cases).into_iter().map(line).collect()
}

#[test]
fn the_plans_on_an_h100_are_those_that_were_measured() {
    insta::assert_snapshot!("h100", plans(CASES, &hardware::H100));
    let rows = MEASURED.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let rows: Vec<_> = rows.filter(|row| row["plan"].is_string()).collect();
    for (name, task) in cases::tasks(CASES) {
        let measured = rows.iter().find(|row| row["name"] == name).unwrap_or_else(|| panic!("{name} has no timing"));
        assert_eq!(measured["plan"], plan(&task, &hardware::H100, usize::MAX, None).unwrap().name, "{name}");
    }
}

#[test]
fn complex_cases_on_an_h100_keep_their_plans() {
    insta::assert_snapshot!("complex", plans(COMPLEX, &hardware::H100));
}

#[test]
fn an_a100_without_cublaslt_has_a_plan_for_every_case() {
    insta::assert_snapshot!("a100", plans(CASES, &Gpu { vendor: false, ..hardware::A100 }));
}

#[test]
fn a_case_runs_without_scratch_unless_its_sums_must_be_cut() {
    for (name, task) in cases::tasks(CASES) {
        let must_be_cut = task.problem.sizes()[3] > anystride_core::MOST_TERMS;
        assert!(
            must_be_cut || plan(&task, &hardware::H100, 0, None).is_ok_and(|program| program.scratch == 0),
            "{name}"
        );
    }
}

#[test]
fn large_products_are_not_direct_on_any_gpu() {
    for gpu in [hardware::H100, hardware::A100, hardware::RTX_4090, hardware::RTX_5090] {
        for (name, task) in cases::tasks(CASES).into_iter().filter(|(_, task)| task.multiply_adds() > 5e9) {
            assert_ne!(plan(&task, &Gpu { vendor: false, ..gpu }, usize::MAX, None).unwrap().name, "direct", "{name}");
        }
    }
}
