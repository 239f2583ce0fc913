//! What a build depends on.

use std::process::Command;

/// Each crate with its features, over these kinds of dependency.
fn crates(edges: &str) -> String {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["tree", "--offline", "--package=anystride", "--prefix=none", "--format={p} {f}", "--edges", edges]);
    let output = cargo.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// `cudarc`'s build script runs `nvcc`, and panics on a version that it does not know, unless it is given one.
#[test]
fn no_build_script_asks_nvcc() {
    let library = crates("normal,build");
    assert!(library.contains("anystride-cuda") && !library.contains("cudarc"), "{library}");
    assert!(!crates("normal,build,dev").contains("from-build-system"));
}
