//! The benchmark's cases as tasks.

use anystride_core::{Activation, Alpha, DType, Formula, Mode, Operand, Storage, Value, normalise};
use anystride_cuda::plan::{Placement, Task};
use serde_json::Value as Json;

/// Each case of a file of the benchmark, with its name.
pub fn tasks(text: &str) -> Vec<(String, Task)> {
    let cases = text.lines().map(|line| serde_json::from_str::<Json>(line).unwrap());
    cases.map(|case| (case["name"].as_str().unwrap().to_owned(), task(&case))).collect()
}

fn task(case: &Json) -> Task {
    let dtype = |key: &str| case[key].as_str().map(|name| name.parse::<DType>().unwrap());
    let input = dtype("dtype").unwrap();
    let out = dtype("out_dtype").unwrap_or(input);
    let value = match case["op"].as_str().unwrap() {
        "axpy" | "copy" => Value::Identity,
        "abs" => Value::Abs,
        "abs_backward" => Value::AbsBackward,
        _ => Value::Product,
    };
    let activation = match case["activation"].as_str() {
        None => Activation::None,
        Some("relu") => Activation::Relu,
        Some("gelu") => Activation::Gelu,
        Some(_) => Activation::GeluTanh,
    };
    let addend = (case["beta"] != 0.0).then_some(out);
    let formula = Formula { activation, ..Formula::plain(value, input, out).with(Operand::Addend, addend) };

    let views = ["a", "b", if case["bias"].is_null() { "c" } else { "bias" }, "c"].map(|key| &case[key]);
    let rank = case["c"]["shape"].as_array().unwrap().len();
    let axes = &"abcdefgh"[..rank];
    let equation = case["equation"].as_str().map_or(format!("{axes},{axes}->{axes}"), str::to_owned);
    let terms: Vec<_> = equation.split([',', '-', '>']).collect();
    let bias_labels = if case["bias"].is_null() { 0 } else { rank - case["bias"]["shape"].as_array().unwrap().len() };
    let terms = [terms[0], terms[1], &terms[3][bias_labels..], terms[3]];
    let mode = |label: char| {
        let field =
            |operand: Operand, key: &str| views[operand as usize][key][terms[operand as usize].find(label)?].as_i64();
        let extent = Operand::ALL.into_iter().find_map(|operand| field(operand, "shape"))?;
        Some(Mode::new(extent as usize, Operand::ALL.map(|operand| field(operand, "strides").unwrap_or(0) as isize)))
    };
    let (summed, kept): (Vec<_>, Vec<_>) = ('a'..='z').filter_map(mode).partition(|mode| mode.out == 0);
    let (problem, _) = normalise(formula, Alpha::One, &kept, &summed).unwrap().unwrap();

    // Operands lie in allocations of their own, apart from an addend that is the output.
    let starts = [1 << 40, 2 << 40, if case["bias"].is_null() { 4 << 40 } else { 3 << 40 }, 4 << 40];
    let widths = [input, input, out, out].map(Storage::bytes);
    let addresses = std::array::from_fn(|i| starts[i] + views[i]["offset"].as_u64().unwrap_or(0) as usize * widths[i]);
    let placement = Placement::at(&problem, addresses);
    Task::new(problem, placement)
}
