//! Files of many arrays: listing them, shards, and writing beside what they hold.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use tempfile::TempDir;

use crate::{assert_holds, command, data, f32_bytes, printed, refusal, written};

fn folder_with(names: &[&str]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    names.iter().for_each(|name| fs::write(folder.path().join(name), data(name)).unwrap());
    folder
}

/// Writes arrays that each hold one f32.
fn save(path: &Path, arrays: impl IntoIterator<Item = (String, i16)>) {
    let arrays: Vec<_> = arrays.into_iter().map(|(name, value)| (name, f32_bytes([value]))).collect();
    let views = arrays.iter().map(|(name, bytes)| (name, TensorView::new(Dtype::F32, vec![1], bytes).unwrap()));
    fs::write(path, safetensors::serialize(views, None).unwrap()).unwrap();
}

fn rows(table: &str) -> Vec<String> {
    table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn info_lists_every_array_whatever_its_dtype() {
    for (file, count, expected) in [
        ("fortran-big-endian.npy", 1, ["name dtype shape size", "- f32 [2, 3, 4] 96 B"]),
        ("compressed.npz", 16, ["f16-big f16 [2, 3, 4] 48 B", "u8-little u8 [2, 3, 4] 24 B"]),
        ("model.safetensors", 13, ["scalar f64 [] 8 B", "mask bool [2, 3, 4] 24 B"]),
        ("others.safetensors", 8, ["f8e4m3 f8e4m3 [4] 4 B", "e8m0 F8_E8M0 [4] unsupported"]),
        (
            "unsupported.npz",
            5,
            ["extended `<f16` (extended precision) [2, 3, 4] unsupported", "structured (structured) ? unsupported"],
        ),
    ] {
        let rows = rows(&printed(&mut command(&format!("info {file}"))));
        assert!(rows.len() == 1 + count && expected.iter().all(|row| rows.contains(&row.to_string())), "{rows:#?}");
    }
    assert_holds(&refusal(&mut command("info make.py")), &["make.py: not an array file"]);
}

#[test]
fn an_unknown_name_among_many_gets_the_nearest() {
    let folder = tempfile::tempdir().unwrap();
    save(&folder.path().join("m"), (0..5000).map(|layer| (format!("model.layers.{layer}.weight"), 0)));
    for (input, first) in [("m:model.layer.1234.weight", 1234), ("m:4321.weight", 4321), ("m", 0)] {
        let message = refusal(command("einsum i").arg(input).current_dir(&folder));
        assert_holds(&message, &["all 5000 names", &format!("are:\n  model.layers.{first}.weight\n")]);
        assert!(message.len() < 600, "{message}");
    }
}

#[test]
fn an_index_finds_each_array_in_its_shard_and_needs_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let model = folder.path().join("model");
    fs::create_dir(&model).unwrap();
    save(&model.join("1.safetensors"), [("a".into(), 3), ("b".into(), 4)]);
    save(&model.join("2.safetensors"), [("c".into(), 5)]);
    let map = serde_json::json!({"metadata": {"total_size": 12}, "weight_map": {"a": "1.safetensors",
        "b": "1.safetensors", "c": "2.safetensors", "absent": "3.safetensors", "moved": "2.safetensors", "loop": "i.json"}});
    fs::write(model.join("i.json"), format!("\u{feff}\r\n{map:#}")).unwrap();
    let here = |line: &str| {
        let mut command = command(line);
        command.current_dir(&folder);
        command
    };

    assert_eq!(written(&mut here("einsum i,->i model/i.json:b model/i.json:c[0]")).1, f32_bytes([20]));
    for (name, cause) in
        [("absent", "3.safetensors: "), ("moved", "no array named `moved`"), ("loop", "not a .safetensors")]
    {
        assert_holds(&refusal(&mut here(&format!("einsum i model/i.json:{name}"))), &["i.json", cause]);
    }
    let listing = here("info model/i.json").output().unwrap();
    assert_eq!(rows(&String::from_utf8_lossy(&listing.stdout))[1..3], ["a f32 [1] 4 B", "absent ? ? unreadable"]);
    assert_eq!(listing.status.code(), Some(1));
    assert_holds(&String::from_utf8_lossy(&listing.stderr), &["3.safetensors"]);

    // A shard is a part of the input, so it keeps its arrays.
    printed(&mut here("einsum i model/i.json:c -o model/1.safetensors"));
    assert_eq!(written(&mut here("einsum i,i model/i.json:a model/1.safetensors:result")).1, f32_bytes([15]));

    fs::write(model.join("config.json"), r#"{"layers": 2}"#).unwrap();
    assert_holds(&refusal(&mut here("einsum i model/config.json:a")), &["not an array file", "weight_map"]);
}

type Arrays = HashMap<String, (Dtype, Vec<usize>, Vec<u8>)>;

/// A file's arrays and metadata, by the safetensors crate. Each array must be aligned.
fn contents(file: &[u8]) -> (Arrays, Option<HashMap<String, String>>) {
    let arrays = SafeTensors::deserialize(file).unwrap().tensors().into_iter().map(|(name, array)| {
        assert_eq!((array.data().as_ptr().addr() - file.as_ptr().addr()) % (array.dtype().bitsize() / 8), 0, "{name}");
        (name, (array.dtype(), array.shape().to_vec(), array.data().to_vec()))
    });
    (arrays.collect(), SafeTensors::read_metadata(file).unwrap().1.metadata().clone())
}

#[test]
fn an_output_that_is_an_input_or_has_a_name_keeps_its_other_arrays_and_metadata() {
    for (input, output, name) in [
        ("model.safetensors:u8", "./model.safetensors", "result"),
        ("compressed.npz:u8-big", "model.safetensors:new:0", "new:0"),
        ("compressed.npz:u8-big", "model.safetensors:f64", "f64"),
    ] {
        let folder = folder_with(&["model.safetensors", "compressed.npz"]);
        printed(command(&format!("einsum ijk->j {input} -o {output}")).current_dir(&folder));
        let mut expected = contents(&data("model.safetensors"));
        expected.0.insert(name.into(), (Dtype::U8, vec![3], vec![60, 92, 124]));
        assert_eq!(contents(&fs::read(folder.path().join("model.safetensors")).unwrap()), expected);
        assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    }
}

#[test]
fn an_npz_output_keeps_its_other_members() {
    let folder = folder_with(&["unsupported.npz", "version-1.npy"]);
    let members = |file: Vec<u8>| {
        let mut zip = zip::ZipArchive::new(std::io::Cursor::new(file)).unwrap();
        let member = |place| zip.by_index(place).map(|file| (file.name().to_owned(), file.crc32())).unwrap();
        (0..5).map(member).filter(|(name, _)| name != "times.npy").collect::<Vec<_>>()
    };
    for output in ["unsupported.npz:times", "new.npz:times"] {
        printed(command(&format!("einsum ijk->i version-1.npy -o {output}")).current_dir(&folder));
        assert_eq!(written(command("einsum i").arg(output).current_dir(&folder)).1, f32_bytes([66, 210]));
    }
    assert_eq!(members(fs::read(folder.path().join("unsupported.npz")).unwrap()), members(data("unsupported.npz")));
}

#[test]
fn a_file_whose_arrays_cannot_be_kept_is_left_as_it_was() {
    let model = data("model.safetensors");
    for (contents, name, line, cause) in [
        (&model[..], "x.npy", "x.npy:f32 -o x.npy", "would be lost"),
        (&model[..], "x.npz", "version-1.npy -o x.npz:w", "would be lost"),
        (&model[..model.len() - 1], "x.safetensors", "version-1.npy -o x.safetensors:w", "truncated"),
        (&model[..], "x.safetensors", "version-1.npy -o x.safetensors:__metadata__", "cannot have that name"),
    ] {
        let folder = folder_with(&["version-1.npy"]);
        fs::write(folder.path().join(name), contents).unwrap();
        assert_holds(&refusal(command(&format!("einsum ijk {line} --explain")).current_dir(&folder)), &[cause]);
        assert_eq!(fs::read(folder.path().join(name)).unwrap(), contents);
    }
}
