//! The list of live allocations, and the environment variables. Each variable is tried in a process of its own.

use std::process::Command;

use anystride::{DType, Device, Precision, Result, Tensor, copy, matmul};

#[test]
fn a_live_allocation_has_its_callers_line_until_it_is_dropped() -> Result<()> {
    let cpu = Device::cpu();
    let mine = || cpu.live_allocations().into_iter().filter(|live| live.shape() == [7, 11]).collect::<Vec<_>>();
    let first_line = line!() + 1;
    let x = Tensor::zeros(&cpu, &[7, 11], DType::I16)?;
    let a = Tensor::full(&cpu, &[7, 11], 1i16)?;
    let b = Tensor::from_fn(&cpu, &[7, 11], |_| 1i16)?;
    let c = Tensor::from_slice(&cpu, &[7, 11], &[1i16; 77])?;
    let d = x.to_device(&cpu)?;
    let e = copy(&x).eval()?;

    let live = mine();
    let places: Vec<_> = live.iter().map(|live| (live.location().file(), live.location().line())).collect();
    assert_eq!(places, (first_line..first_line + 6).map(|line| (file!(), line)).collect::<Vec<_>>());
    assert!(live.is_sorted_by(|one, next| one.serial() < next.serial()));
    assert!(live.iter().all(|live| (live.bytes(), live.dtype()) == (154, DType::I16)));
    drop((x, a, b, c, d, e));
    assert!(mine().is_empty());
    Ok(())
}

#[test]
#[ignore = "the other tests of this file run it"]
fn child() -> Result<()> {
    let x = Tensor::full(&Device::cpu(), &[2, 3], 1f32)?;
    let op = matmul(&x, x.view().t()?).precision(Precision::Tf32);
    let product = op.eval()?;
    if std::env::var_os("ANYSTRIDE_PRECISION").is_some() {
        eprintln!("{}", op.explain(&product)?);
    }
    std::mem::forget(product);
    Ok(())
}

/// Whether `child` succeeds with one variable set, and what it writes to standard error.
fn run_child(variable: &str, value: &str) -> (bool, String) {
    run("child", variable, value)
}

fn run(test: &str, variable: &str, value: &str) -> (bool, String) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--ignored", "--exact", "--nocapture", &format!("debugging::{test}")])
        .env_clear()
        .env(variable, value);
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8(output.stderr).unwrap())
}

fn assert_says(variable: &str, value: &str, phrases: &[&str]) {
    let (succeeded, text) = run_child(variable, value);
    assert!(succeeded && phrases.iter().all(|phrase| text.contains(phrase)), "{text}");
}

#[test]
fn leaks_are_listed_at_exit() {
    let leak = format!("#2: 16 bytes, f32 [2, 2] on cpu, allocated at {}", file!());
    assert_says("ANYSTRIDE_LEAKS", "1", &["live allocations at exit: 1", &leak]);
    assert_eq!(run_child("ANYSTRIDE_LEAKS", "0"), (true, String::new()));
}

#[test]
fn a_chosen_allocation_prints_a_backtrace_and_without_a_debugger_goes_on() {
    assert_says("ANYSTRIDE_BREAK_ON_ALLOC", "1", &["allocation #1: 24 bytes", "   0: "]);
}

#[test]
fn the_log_shows_each_calls_shapes_and_plan() {
    assert_says("ANYSTRIDE_LOG", "debug", &["matmul of f32 [2, 3] and f32 [3, 2]", "m 2, n 2, k 3"]);
    assert_eq!(run_child("ANYSTRIDE_LOG", "warn"), (true, String::new()));
}

#[test]
#[ignore = "the next test runs it"]
fn child_with_a_subscriber() -> Result<()> {
    let square = |side| Tensor::full(&Device::cpu(), &[side, side], 1f32).and_then(|x| matmul(&x, &x).eval());
    square(2)?;
    eprintln!("subscribing");
    tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG).with_writer(std::io::stderr).init();
    square(3).map(drop)
}

#[test]
fn the_log_leaves_the_global_subscriber_to_the_program() {
    let (succeeded, text) = run("child_with_a_subscriber", "ANYSTRIDE_LOG", "debug");
    let (before, after) = text.split_once("subscribing").unwrap();
    assert!(succeeded && before.contains("anystride: DEBUG matmul of f32 [2, 2]"), "{text}");
    assert!(after.matches("matmul of f32 [3, 3]").count() == 1 && !after.contains("anystride: DEBUG"), "{text}");
}

#[test]
fn a_bad_value_of_a_debugging_variable_is_only_a_warning() {
    for variable in ["ANYSTRIDE_LEAKS", "ANYSTRIDE_BREAK_ON_ALLOC", "ANYSTRIDE_LOG"] {
        assert_says(variable, "maybe", &[&format!("ignoring {variable}=maybe")]);
    }
}

#[test]
fn the_precision_variable_overrides_every_call_and_must_be_known() {
    assert_says("ANYSTRIDE_PRECISION", "ieee", &["precision Ieee"]);
    assert_says("ANYSTRIDE_PRECISION", "full", &["precision Tf32"]);
    let (succeeded, text) = run_child("ANYSTRIDE_PRECISION", "iee");
    assert!(!succeeded && text.contains("ANYSTRIDE_PRECISION is `iee`"), "{text}");
}
