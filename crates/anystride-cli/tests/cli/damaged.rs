//! Damaged files are refused, with the cause.

use crate::{assert_holds, command, data, refusal};

#[track_caller]
fn assert_refused(file: &[u8], name: &str, cause: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("input"), file).unwrap();
    let message = refusal(command(&format!("einsum ... input{name} -o out.npy --device cpu")).current_dir(&folder));
    assert_holds(&message, &["input"]);
    assert_holds(&message, cause);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1, "something was written");
}

fn find(file: &[u8], text: &str) -> usize {
    file.windows(text.len()).position(|window| window == text.as_bytes()).unwrap()
}

/// Writes `new` over the bytes from the first `old` onwards.
fn patched(name: &str, old: &str, new: &[u8]) -> Vec<u8> {
    let mut file = data(name);
    let at = find(&file, old);
    file[at..at + new.len()].copy_from_slice(new);
    file
}

#[test]
fn a_file_that_is_cut_anywhere_is_truncated() {
    for (file, name) in [
        ("version-1.npy", ""),
        ("version-3.npy", ""),
        ("stored.npz", ""),
        ("compressed.npz", ":f32-big"),
        ("model.safetensors", ":i64"),
    ] {
        let file = data(file);
        for length in [0, 3, 7, 9, 11, 40, 128, file.len() / 2, file.len() - 3] {
            assert_refused(&file[..length], name, &["truncated"]);
        }
    }
}

#[test]
fn a_header_that_claims_more_than_the_file_holds_is_refused() {
    let shaped = |shape: &str| patched("version-1.npy", "(2, 3, 4)", format!("{shape}}}").as_bytes());
    assert_refused(&shaped("(2, 3, 5), "), "", &["f32 [2, 3, 5]", "120 bytes", "only 96"]);
    assert_refused(&shaped("(1000000, 1000000, 1000)"), "", &["4000000000000000 bytes", "only 96"]);
    assert_refused(&shaped("(4294967296, 4294967296, 24)"), "", &["more than any file holds"]);
    assert_refused(&patched("stored.npz", "(2, 3, 4)", b"(9"), "", &["f32 [9, 3, 4]", "only 96"]);
    assert_refused(
        &patched("version-2.npy", "NUMPY", b"NUMPY\x02\x00\xff\xff\xff\xff"),
        "",
        &["4294967295 bytes long"],
    );

    let mut file = data("model.safetensors");
    file[..8].fill(0xff);
    assert_refused(&file, ":f32", &["18446744073709551615 bytes long"]);
    assert_refused(&patched("model.safetensors", "[2,3,4]", b"[9"), ":f32", &["damaged header", "shape"]);
}

#[test]
fn a_header_without_sense_is_refused() {
    for (old, new) in [("(2, 3", &b"(-2,3"[..]), ("'shape'", b"'sharp'"), ("False", b"maybe"), ("{", b"\xff\x00")] {
        assert_refused(&patched("version-1.npy", old, new), "", &["damaged"]);
    }
    assert_refused(&patched("version-1.npy", "{", &[b'('; 100]), "", &["damaged"]);
    assert_refused(&patched("version-1.npy", "NUMPY", b"NUMPY\x04"), "", &["version 4.0"]);
    assert_refused(&patched("model.safetensors", "\"dtype\"", b"dtype"), ":f32", &["damaged header"]);
}

#[test]
fn a_changed_element_fails_the_checksum_of_an_archive() {
    let mut file = data("stored.npz");
    let at = find(&file, "NUMPY") + 140;
    file[at] ^= 1;
    assert_refused(&file, "", &["damaged", "checksum"]);
}

#[test]
fn other_kinds_of_file_are_told_apart() {
    for text in ["1,2,3\n4,5,6\n", "1 2 3 4\n", "7", "PKG,1\n", "numbers {1, 2}", "{}"] {
        assert_refused(text.as_bytes(), "", &["not an array file"]);
    }
    assert_refused(b"version https://git-lfs.github.com/spec/v1\n", ":x", &["git lfs pull"]);
}
