//! `bench`, on the cases of `tests/data/cases.jsonl`: every operation, dtype and optional field.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::{assert_holds, command, data, printed, refusal};

fn rows(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn cases() -> Vec<Value> {
    rows(&String::from_utf8(data("cases.jsonl")).unwrap())
}

/// The first case, an f32 addmm of [5, 7] and [7, 3] with beta 0.5, with one field changed.
fn changed(field: &str, value: Value) -> String {
    let mut case = cases().swap_remove(0);
    case[field] = value;
    format!("{case}\n")
}

fn on_file<T>(contents: impl AsRef<[u8]>, options: &str, run: impl FnOnce(&mut Command) -> T) -> T {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, contents).unwrap();
    run(command(&format!("bench --device cpu {options}")).arg(file.path()))
}

fn assert_all_check(device: &str) {
    let rows = rows(&printed(&mut command(&format!("bench cases.jsonl --check --json --device {device}"))));
    assert_eq!(rows.len(), cases().len());
    for row in rows {
        assert!(row["us"] == json!({}) && row["first_call_ms"].is_number() && row["plan"].is_string(), "{row}");
    }
}

#[test]
fn every_kind_of_case_checks_on_the_cpu() {
    assert_all_check("cpu");
}

#[test]
#[ignore = "needs a GPU"]
fn every_kind_of_case_checks_and_one_is_timed_on_the_gpu() {
    assert_all_check("cuda");
    let rows = rows(&printed(&mut command("bench cases.jsonl --only first --json --device cuda")));
    assert!(rows[0]["us"]["anystride"].as_f64().unwrap() > 0.0);
}

#[test]
fn a_row_has_the_fields_of_the_peers_and_the_plan() {
    let [row] = &rows(&printed(&mut command("bench cases.jsonl --only first --json --device cpu")))[..] else {
        panic!()
    };
    assert!(row["us"]["anystride"].as_f64().unwrap() > 0.0 && row["plan"].is_string());
    let bytes = 4 * (5 * 7 + 7 * 3 + 2 * 5 * 3);
    let expected = json!({"name": "addmm", "family": "first", "dtype": "f32", "flops": 2 * 5 * 7 * 3, "bytes": bytes,
        "us": row["us"], "plan": row["plan"]});
    assert_eq!(row, &expected);
}

#[test]
fn the_table_shows_the_preferred_plan_and_the_rates() {
    let table = printed(&mut command("bench cases.jsonl --only first --device cpu --plan packed"));
    assert_holds(&table, &["time, us", "GB/s", "TFLOP/s", "\naddmm  packed "]);
}

#[test]
fn a_wrong_or_failing_case_gets_no_time_and_the_run_goes_on() {
    // The first is wrong because its equation, by which it is checked, is not its operation.
    let square = json!({"shape": [4, 4], "strides": [4, 1], "offset": 0});
    let wrong = json!({"name": "wrong", "family": "f", "op": "addmm", "dtype": "f32", "alpha": 1, "beta": 0,
        "equation": "mk,nk->mn", "a": square, "b": square, "c": square});
    let file = format!("{wrong}\n{}{}", changed("out_dtype", json!("i8")), changed("name", json!("good")));
    let output = on_file(file, "--json", |command| command.output().unwrap());
    let rows = rows(&String::from_utf8(output.stdout).unwrap());
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(rows.iter().map(|row| row["us"]["anystride"].is_number()).collect::<Vec<_>>(), [false, false, true]);
    assert_holds(rows[1]["error"].as_str().unwrap(), &["i8"]);
    assert_holds(&String::from_utf8(output.stderr).unwrap(), &["wrong: wrong result", ", not ", "2 of 3 cases failed"]);
}

#[test]
fn checked_cases_are_reported_in_the_files_order() {
    // One takes long, so on several cores the others end before it.
    let square = json!({"shape": [600, 600], "strides": [600, 1], "offset": 0});
    let slow = json!({"name": "0", "family": "f", "op": "addmm", "dtype": "f64", "alpha": 1, "beta": 1,
        "equation": "mk,kn->mn", "a": square, "b": square, "c": square});
    let quick: String = (1..20).map(|number| changed("name", json!(number.to_string()))).collect();
    let rows = rows(&on_file(format!("{}{slow}\n{quick}", changed("name", json!("-1"))), "--check --json", printed));
    let names: Vec<i32> = rows.iter().map(|row| row["name"].as_str().unwrap().parse().unwrap()).collect();
    assert_eq!(names, Vec::from_iter(-1..20));
}

#[test]
fn a_case_file_is_read_however_it_was_saved() {
    let case = &cases()[0];
    let text = format!("\u{feff}{case}\r\n\r\n{case:#}");
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in [text.into_bytes(), utf16] {
        assert_eq!(on_file(file, "--check --json", printed).lines().count(), 2);
    }
}

#[test]
fn a_case_without_meaning_is_refused_before_any_runs() {
    let view = |shape: Value, strides: Value| json!({"shape": shape, "strides": strides, "offset": 0});
    for (field, value, cause) in [
        ("dtype", json!("f8"), "unknown dtype `f8`"),
        ("op", json!("gemm"), "addmm"),
        ("activaton", json!("relu"), "unknown field `activaton`"),
        ("b", Value::Null, "needs a view b"),
        ("equation", json!("mk,kn"), "not of the form"),
        ("equation", json!("mk,kn->nm"), "the equation gives [3, 5]"),
        ("a", view(json!([5, 8]), json!([8, 1])), "`k` is both 8 and 7"),
        ("a", view(json!([5, 7]), json!([7])), "differ in length"),
        ("a", view(json!([5, 7]), json!([-7, 1])), "offset of at least 28"),
        ("a", view(json!([5, 7]), json!([i64::MAX, 1])), "too large"),
        ("bias", view(json!([5]), json!([1])), "does not broadcast"),
    ] {
        let file = changed("name", json!("good")) + &changed(field, value);
        assert_holds(&on_file(file, "", refusal), &["case 2", cause]);
    }
    assert_holds(&on_file("", "", refusal), &["no cases"]);
    assert_holds(&on_file("[{}]", "", refusal), &["one case a line"]);
}

#[test]
fn an_unknown_family_or_plan_lists_the_known_ones() {
    assert_holds(&refusal(&mut command("bench --only large,nothing")), &["`nothing`", "small-batch"]);
    assert_holds(&refusal(&mut command("bench --device cpu --plan nothing")), &["`nothing`", "packed"]);
}

#[test]
fn the_committed_case_files_are_valid() {
    for file in ["gpu", "gpu-extra", "cpu", "tccg", "complex"] {
        let line = format!("bench ../../../../bench/{file}.jsonl --only nothing");
        assert_holds(&refusal(&mut command(&line)), &["the families are"]);
    }
}
