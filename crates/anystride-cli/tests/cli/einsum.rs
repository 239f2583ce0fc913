//! What `einsum` computes, and its options.

use std::process::Command;

use crate::{assert_holds, command, f32_bytes, printed, refusal, written};

fn on_samples(line: &str) -> Command {
    let mut command = command(line);
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples"));
    command
}

fn whole_numbers(text: &str) -> Vec<&str> {
    text.split(|c: char| !c.is_ascii_digit()).collect()
}

#[test]
fn a_product_of_the_samples_is_printed() {
    let text = printed(&mut on_samples("einsum ik,kj->ij a.npy b.npy"));
    let values = ["58", "64", "139", "154"];
    assert_eq!(whole_numbers(&text).into_iter().filter(|word| values.contains(word)).collect::<Vec<_>>(), values);
}

#[test]
fn alpha_beta_and_a_broadcast_addend_apply() {
    let line = "einsum ik,jk->ij a.npy layer.safetensors:weight --addend layer.safetensors:bias";
    assert_eq!(written(&mut on_samples(&format!("{line} --alpha -2 --beta 5e-1"))).1, f32_bytes([9, 4, 9, -5]));
    assert_eq!(written(&mut on_samples(&format!("{line} --alpha 2"))).1, f32_bytes([6, 26, 6, 35]));
}

#[test]
fn dtype_converts_the_operands_and_the_addend() {
    let line = "einsum ijk,ijk->ijk compressed.npz:u8-big model.safetensors:f64 --addend fortran-big-endian.npy";
    let squares: Vec<u8> = (0..24i16).flat_map(|x| (x * x + x).to_le_bytes()).collect();
    assert_eq!(written(&mut command(&format!("{line} --dtype i16"))).1, squares);
    let promoted: Vec<u8> = (0..24).flat_map(|x| f64::from(x * x + x).to_le_bytes()).collect();
    assert_eq!(written(&mut command(line)).1, promoted);
}

#[test]
fn complex_inputs_are_conjugated_by_position_and_alpha_may_be_complex() {
    // The sum of the cube's squares is 4324, and these are 1 - 2i times the cube.
    for (options, parts) in
        [("", [-3, -4]), ("--conj 1", [5, 0]), ("--conj 0,1", [-3, 4]), ("--conj 0 --alpha -1+1j", [-5, 5])]
    {
        let line = format!("einsum ijk,ijk others.npz:c64-big others.safetensors:c64 {options}");
        assert_eq!(written(&mut command(&line)).1, f32_bytes(parts.map(|part| 4324 * part)), "{line}");
    }
    assert_eq!(written(&mut on_samples("einsum ij-> a.npy --alpha 2i")).1, f32_bytes([0, 42]));
}

#[test]
fn a_whole_alpha_does_not_pass_through_a_float() {
    let (_, elements) = written(&mut command("einsum ijk model.safetensors:i64 --alpha 9007199254740993"));
    assert_eq!(elements[8..16], 9_007_199_254_740_993i64.to_le_bytes());
}

#[test]
fn an_alpha_that_no_float_holds_is_rounded_only_for_floats() {
    for alpha in ["-9223372036854775809", "9007199254740993.0", "1.00000000000000000001", "1e-400"] {
        let line = format!("einsum ... model.safetensors:i64[0,0,1] --alpha {alpha}");
        assert_holds(&refusal(&mut command(&line)), &["alpha is about", "whole number"]);
        assert_eq!(written(command(&line).args(["--dtype", "f64"])).1, alpha.parse::<f64>().unwrap().to_le_bytes());
    }
    for (alpha, exact) in [("1e18", 1_000_000_000_000_000_000i64), ("-020.50E1", -205), ("0.0", 0)] {
        let line = format!("einsum ... model.safetensors:i64[0,0,1] --alpha {alpha}");
        assert_eq!(written(&mut command(&line)).1, exact.to_le_bytes());
    }
}

#[test]
fn out_dtype_is_reached_from_the_accumulator() {
    // The sum of the squares is 4324, which is neither an i8 nor a bf16.
    for (input, out, bytes) in [
        ("i8", "i32", &4324i32.to_le_bytes()[..]),
        ("i8", "i16", &4324i16.to_le_bytes()),
        ("bf16", "f32", &4324f32.to_le_bytes()),
        ("bf16", "f64", &4324f64.to_le_bytes()),
        ("f32", "u8", &[255]),
    ] {
        let line = format!("einsum ijk,ijk model.safetensors:{input} model.safetensors:{input} --out-dtype {out}");
        assert_eq!(written(&mut command(&line)).1, bytes, "{line}");
    }
}

#[test]
fn the_activation_applies_last() {
    // Of -1 and 1, from Python's math.erf and math.tanh.
    for (name, want) in [
        ("relu", [0.0, 1.0]),
        ("gelu", [-0.158655, 0.841345]),
        ("gelu_tanh", [-0.158808, 0.841192]),
        ("silu", [-0.268941, 0.731059]),
    ] {
        let line = format!("einsum i a.npy[0,::2] --addend a.npy[0,1] --beta -1 --activation {name}");
        let (_, got) = written(&mut on_samples(&line));
        let error = |at: usize| (f32::from_le_bytes(got.as_chunks().0[at]) - want[at]).abs();
        assert!(error(0) < 2e-6 && error(1) < 2e-6, "{name}: {got:?}");
    }
}

#[test]
fn integers_take_any_alpha_and_activation_on_their_way_to_floats() {
    // a.npy holds 1 to 6, whose sum is 21. The SiLU of 2.625 is 2.4477, and the nearest f8e4m3 is 2.5.
    for (dtype, want) in [("f32", 2.4477), ("f8e4m3", 2.5)] {
        let line = format!("einsum ij-> a.npy --dtype i8 --alpha 0.125 --activation silu --out-dtype {dtype}");
        let got: f64 = printed(&mut on_samples(&line)).trim().parse().unwrap();
        assert!((got - want).abs() < 1e-4, "{line}: {got}");
    }
}

#[test]
fn the_precision_reaches_the_plan() {
    for precision in ["ieee", "tf32"] {
        let text = printed(&mut on_samples(&format!("einsum ik,kj a.npy b.npy --explain --precision {precision}")));
        assert_holds(&text.to_lowercase(), &[precision, "154"]);
    }
}

#[test]
fn explain_prints_a_plan_before_the_same_result() {
    let line = "einsum ij,jk,kl->il a.npy b.npy a.npy";
    let (plain, explained) = (printed(&mut on_samples(line)), printed(on_samples(line).arg("--explain")));
    assert!(whole_numbers(&plain).contains(&"1341"), "{plain}");
    assert!(explained.strip_suffix(&plain).unwrap().lines().count() >= 2, "{explained}");
}

#[test]
fn a_result_too_large_for_memory_is_refused() {
    let line = "einsum abc,def,ghi,jkl,mno,pqr,stu,vwx,yzA,BCD,EFG".to_owned() + &" version-1.npy".repeat(11);
    assert_holds(&refusal(&mut command(&line)), &["memory"]);
}

/// A folder with `x.npy`, an array of u8 zeros.
fn zeros(shape: &[usize]) -> tempfile::TempDir {
    let file = crate::npy("|u1", shape, &vec![0; shape.iter().product()]);
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("x.npy"), file).unwrap();
    folder
}

#[test]
#[cfg(target_os = "linux")]
fn an_intermediate_beyond_any_memory_is_refused() {
    // Any two operands share one label, so every order has an intermediate of at least 10¹⁵ elements.
    let equation = "abcdefg,ahijklm,bhnopqr,cinstuv,djoswxy,ekptwzA,flquxzB,gmrvyAB";
    let line = format!("einsum {equation} --device cpu{}", " x.npy".repeat(8));
    assert_holds(
        &refusal(command(&line).current_dir(zeros(&[10; 7]).path())),
        &["an intermediate is too large", "bytes"],
    );
}

#[test]
fn a_shape_beyond_the_limits_names_its_file() {
    for (shape, cause) in [(&[1; 65][..], "65 axes"), (&[0, 1 << 40, 1 << 40], "multiply to more than")] {
        assert_holds(&refusal(command("einsum ... x.npy").current_dir(zeros(shape).path())), &["x.npy", cause]);
    }
}

#[test]
fn arguments_without_meaning_are_named() {
    for (line, cause) in [
        ("ik,kj->ij a.npy a.npy", "[2, 3]"),
        ("ik,kj->ij a.npy", "operand"),
        ("ij a.npy --addend b.npy", "[3, 2]"),
        ("ij a.npy --beta 2", "--addend"),
        ("ij a.npy --alpha two", "a number"),
        ("ij a.npy --dtype i32 --alpha 0.5", "alpha"),
        ("ij a.npy --dtype float", "bf16"),
        ("ij a.npy --activation tanh", "gelu_tanh"),
        ("ij a.npy --dtype i32 --activation gelu", "i32"),
        ("ij a.npy --precision half", "ieee"),
        ("ij a.npy --conj 1", "last input is at 0"),
        ("ij a.npy --alpha 1j --out-dtype f32", "imaginary"),
        ("ij a.npy --dtype c128 -o out.safetensors", "--out-dtype c64"),
        ("ij a.npy --out-dtype f8e4m3 -o out.npy", ".safetensors"),
        ("ij a.npy --device tpu", "tpu"),
    ] {
        assert_holds(&refusal(&mut on_samples(&format!("einsum {line}"))), &[cause]);
    }
}
