//! Generates the headers, and checks that those in `include` are the same. UPDATE_HEADERS=1 rewrites them instead.

use std::path::{Path, PathBuf};
use std::process::Command;

use cbindgen::{Builder, Config, DocumentationStyle, Language, Style};

/// A source file with its own macros expanded, since cbindgen does not look into them.
fn expanded(source: PathBuf) -> PathBuf {
    if !std::fs::read_to_string(&source).unwrap().contains("macro_rules!") {
        return source;
    }
    // On its own the file cannot resolve its imports, so rustc fails, but only after it has printed the expansion.
    let mut rustc = Command::new("rustc");
    rustc.env("RUSTC_BOOTSTRAP", "1").args(["--edition=2024", "--crate-type=lib", "-Zunpretty=expanded"]);
    let output = rustc.arg(&source).output().unwrap();
    assert!(!output.stdout.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(source.file_name().unwrap());
    std::fs::write(&path, output.stdout).unwrap();
    path
}

fn check(name: &str, sources: &[&str], includes: &[&str]) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let preamble = std::fs::read_to_string(root.join(format!("tests/{name}.txt"))).unwrap();
    let config = Config {
        language: Language::C,
        header: Some(format!("{preamble}\n// Generated from the library's source by tests/headers.rs.")),
        include_guard: Some(format!("{}_H", name.to_uppercase())),
        no_includes: true,
        after_includes: (!includes.is_empty()).then(|| includes.iter().map(|x| format!("#include {x}\n")).collect()),
        cpp_compat: true,
        usize_is_size_t: true,
        style: Style::Type,
        documentation_style: DocumentationStyle::C99,
        line_length: 120,
        ..Config::default()
    };
    let builder = sources
        .iter()
        .fold(Builder::new().with_config(config), |all, x| all.with_src(expanded(root.join("src").join(x))));
    let mut generated = Vec::new();
    builder.generate().unwrap().write(&mut generated);

    let path = root.join(format!("include/{name}.h"));
    if std::env::var_os("UPDATE_HEADERS").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    assert!(std::fs::read(path).unwrap() == generated, "{name}.h is stale; run this test with UPDATE_HEADERS=1");
}

#[test]
fn the_main_header_matches_the_source() {
    let includes = ["<stddef.h>", "<stdint.h>", "\"anystride_dlpack.h\""];
    check("anystride", &["status.rs", "options.rs", "operations.rs"], &includes);
}

#[test]
fn the_batch_header_matches_the_source() {
    check("anystride_cblas", &["blas/batch.rs"], &[]);
}
