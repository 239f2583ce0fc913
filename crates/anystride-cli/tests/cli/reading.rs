//! Files as NumPy and the safetensors package write them. Most hold 0 to 23, with the shape [2, 3, 4].

use std::io::Write;
use std::process::Stdio;

use crate::{assert_holds, command, data, f32_bytes, npy, printed, refusal, written};

const NUMPY_DTYPES: [(&str, &str); 8] = [
    ("u8", "u1"),
    ("i8", "i1"),
    ("i16", "i2"),
    ("i32", "i4"),
    ("i64", "i8"),
    ("f16", "f2"),
    ("f32", "f4"),
    ("f64", "f8"),
];

#[track_caller]
fn assert_is_the_cube(input: &str) {
    let (dictionary, elements) = written(&mut command(&format!("einsum ijk {input} --dtype f32")));
    assert_holds(&dictionary, &["'<f4'", "False", "(2, 3, 4"]);
    assert_eq!(elements, f32_bytes(0..24), "{input}");
}

#[test]
fn every_header_version_and_order_is_read() {
    for input in ["version-1.npy", "version-2.npy", "version-3.npy", "fortran-big-endian.npy", "stored.npz:arr_0"] {
        assert_is_the_cube(input);
    }
}

#[test]
fn every_dtype_is_read_in_either_byte_order_and_kept() {
    for (dtype, code) in NUMPY_DTYPES {
        for input in [
            format!("compressed.npz:{dtype}-little"),
            format!("compressed.npz:{dtype}-big"),
            format!("model.safetensors:{dtype}"),
        ] {
            assert_is_the_cube(&input);
            assert_holds(&written(&mut command(&format!("einsum ijk {input}"))).0, &[code]);
        }
    }
    assert_is_the_cube("model.safetensors:bf16");
}

#[test]
fn bool_unsigned_and_complex_arrays_are_read_in_either_byte_order_and_kept() {
    let bytes = |width: usize| (0..24u64).flat_map(|x| x.to_le_bytes().into_iter().take(width)).collect();
    let parts = || (0..24).flat_map(|x| [x, -2 * x]);
    for (dtype, code, elements) in [
        ("bool", "b1", (0..24).map(|x| u8::from(x > 0)).collect()),
        ("u16", "u2", bytes(2)),
        ("u32", "u4", bytes(4)),
        ("u64", "u8", bytes(8)),
        ("c64", "c8", f32_bytes(parts())),
        ("c128", "c16", parts().flat_map(|x| f64::from(x).to_le_bytes()).collect()),
    ] {
        let inputs = [format!("npz:{dtype}-little"), format!("npz:{dtype}-big"), format!("safetensors:{dtype}")];
        for input in inputs.iter().filter(|input| *input != "safetensors:c128") {
            let (dictionary, found) = written(&mut command(&format!("einsum ijk others.{input}")));
            assert!(dictionary.contains(code) && found == elements, "{input}: {dictionary} {found:?}");
        }
    }
}

#[test]
fn floats_of_8_bits_are_read_and_written() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.safetensors");
    for (dtype, code, tripled) in
        [("f8e4m3", "F8_E4M3", [0x44, 0x4c, 0x34, 0x7e]), ("f8e5m2", "F8_E5M2", [0x42, 0x46, 0x3a, 0x62])]
    {
        let line = format!("einsum i others.safetensors:{dtype}");
        let values = [1f32, 2.0, 0.25, 256.0].map(f32::to_le_bytes).concat();
        assert_eq!(written(&mut command(&line)).1, values);
        printed(command(&format!("{line} --alpha 3 --out-dtype {dtype} -o")).arg(&path));
        let file = std::fs::read(&path).unwrap();
        assert!(file.ends_with(&tripled) && String::from_utf8_lossy(&file).contains(code), "{file:x?}");
        printed(command(&format!("{line}[::-1] --out-dtype {dtype} -o")).arg(&path));
        assert_eq!(written(command("einsum i").arg(&path)).1[..4], values[12..]);
    }
}

#[test]
fn arrays_without_axes_or_without_elements_are_read() {
    for (scalar, empty) in [("scalar.npy", "empty.npy"), ("model.safetensors:scalar", "model.safetensors:empty")] {
        let (dictionary, elements) = written(&mut command(&format!("einsum , {scalar} {scalar}")));
        assert_holds(&dictionary, &["'shape': ()"]);
        assert_eq!(elements, 6.25f64.to_le_bytes());
        assert_eq!(written(&mut command(&format!("einsum ij->j {empty}"))).1, f32_bytes([0; 3]));
        let (dictionary, elements) = written(&mut command(&format!("einsum ij->ji {empty}")));
        assert_holds(&dictionary, &["(3, 0"]);
        assert!(elements.is_empty());
    }
}

#[test]
fn an_only_array_needs_no_name() {
    assert_is_the_cube("stored.npz");
}

#[test]
fn paths_and_names_may_hold_colons_and_need_no_extension() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(if cfg!(windows) { "saved" } else { "saved at 12:30" });
    std::fs::write(&path, data("model.safetensors")).unwrap();
    let input = format!("{}:dense/kernel:0", path.display());
    assert_eq!(written(command("einsum ijk").arg(input)).1, f32_bytes(0..24));
}

#[test]
#[cfg(unix)]
fn a_pipe_gives_any_number_of_arrays() {
    let [first, second] = [[1, 2], [10, 100]].map(|values| npy("<f4", &[2], &f32_bytes(values)));
    for (bytes, line, result) in [
        (data("stored.npz"), "ijk-> /dev/stdin", "276.0\n"),
        (data("model.safetensors"), "ijk,ijk /dev/stdin:f32 /dev/stdin:dense/kernel:0", "4324.0\n"),
        (first.clone(), "i,i /dev/stdin /dev/stdin", "5.0\n"),
        ([first, second].concat(), "i,i /dev/stdin /dev/stdin[::-1]", "120.0\n"),
    ] {
        let (reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(&bytes).unwrap();
        drop(writer);
        assert_eq!(printed(command(&format!("einsum {line}")).stdin(Stdio::from(reader))), result);
    }
}

fn with_file(bytes: &[u8], name: &str) -> (String, Vec<u8>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    written(command("einsum ...").arg(format!("{}{name}", file.path().display())))
}

#[test]
fn a_dtype_is_read_by_any_of_numpys_spellings() {
    for (descr, code) in
        [("<f", "f4"), ("float32", "f4"), ("=d", "f8"), ("B", "u1"), ("b", "i1"), ("<q", "i8"), ("half", "f2")]
    {
        let elements = &[1, 2, 3, 4, 5, 6, 7, 8][..code[1..].parse().unwrap()];
        let (dictionary, read) = with_file(&npy(descr, &[1], elements), "");
        assert!(dictionary.contains(code) && read == elements, "{descr}: {dictionary} {read:?}");
    }
}

#[test]
fn a_safetensors_header_may_begin_with_white_space() {
    for space in [" ", "\r\n\t", &" ".repeat(100)] {
        let text = format!(r#"{space}{{"x":{{"dtype":"U8","shape":[2],"data_offsets":[0,2]}}}}"#);
        let file = [&(text.len() as u64).to_le_bytes(), text.as_bytes(), &[7, 8]].concat();
        assert_eq!(with_file(&file, "").1, [7, 8]);
    }
}

#[test]
fn an_archives_arrays_are_told_by_their_contents() {
    let archive = |members: &[(&str, &[u8])]| {
        let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        for (name, bytes) in members {
            zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
            zip.write_all(bytes).unwrap();
        }
        zip.finish().unwrap().into_inner()
    };
    let [seven, eight] = [7, 8].map(|value| npy("|u1", &[1], &[value]));
    assert_eq!(with_file(&archive(&[("README", b"no array"), ("x", &seven)]), "").1, [7]);
    let both = archive(&[("x", &seven), ("y.npy", &eight)]);
    assert_eq!([":x", ":y", ":y.npy"].map(|name| with_file(&both, name).1[0]), [7, 8, 8]);
}

#[test]
fn a_missing_name_lists_the_names() {
    for (input, parts) in [
        ("compressed.npz:weight", ["no array named `weight`", "\n  f16-big\n  f16-little\n"]),
        ("compressed.npz", ["several arrays", "\n  u8-little"]),
        ("model.safetensors:weight", ["no array named `weight`", "\n  bf16\n  dense/kernel:0\n"]),
        ("model.safetensors", ["several arrays", "\n  mask"]),
        ("version-1.npy:x", ["version-1.npy", "no name"]),
        ("absent.npz:x", ["absent.npz: ", "os error 2"]),
    ] {
        assert_holds(&refusal(&mut command(&format!("einsum ijk {input}"))), &parts);
    }
}

#[test]
fn an_unsupported_dtype_is_named() {
    for kind in ["extended", "objects", "strings", "structured", "times"] {
        assert_holds(
            &refusal(&mut command(&format!("einsum ijk unsupported.npz:{kind}"))),
            &["unsupported dtype", kind],
        );
    }
    assert_holds(&refusal(&mut command("einsum ijk others.safetensors:e8m0")), &["unsupported dtype F8_E8M0", "BF16"]);
}
