//! For a wheel, builds the library that stands in for cuBLAS, which maturin takes from `OUT_DIR`.
//!
//! Cargo cannot yet make one package depend on another's shared library, so this runs a second cargo.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const LIBRARY: &str = "libanystride_cublas.so";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_WHEEL").is_none() {
        return;
    }
    for input in ["anystride-core", "anystride-cuda", "anystride-cublas", "../Cargo.lock"] {
        println!("cargo::rerun-if-changed=../{input}");
    }
    let [cargo, out, target, profile] =
        ["CARGO", "OUT_DIR", "TARGET", "PROFILE"].map(|name| env::var(name).expect("cargo sets it"));
    // The first cargo has locked its own folder.
    let folder = PathBuf::from(&out).join("target");
    let mut build = Command::new(cargo);
    build.args(["build", "--package", "anystride-cublas", "--target", &target, "--target-dir"]).arg(&folder);
    build.args((profile == "release").then_some("--release")).env("CARGO_BUILD_BUILD_DIR", &folder);
    assert!(build.status().is_ok_and(|status| status.success()), "{LIBRARY} could not be built");
    fs::copy(folder.join(target).join(profile).join(LIBRARY), PathBuf::from(out).join(LIBRARY)).expect("it was built");
}
