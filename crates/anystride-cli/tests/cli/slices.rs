//! Slices after an input's name.

use crate::{assert_holds, command, f32_bytes, npy, refusal, written};

/// The indices that Python takes from `range(extent)`, found by walking.
fn walked(extent: i16, start: Option<i16>, stop: Option<i16>, step: i16) -> Vec<i16> {
    let place = |bound: i16| if bound < 0 { bound + extent } else { bound };
    let mut all: Vec<i16> = (0..extent).collect();
    if step < 0 {
        all.reverse();
    }
    let has_reached = |index: i16, bound: i16| (index - place(bound)) * step >= 0;
    all.retain(|&i| start.is_none_or(|start| has_reached(i, start)) && stop.is_none_or(|stop| !has_reached(i, stop)));
    all.into_iter().step_by(step.unsigned_abs().into()).collect()
}

#[test]
fn a_slice_takes_what_pythons_does() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("x.npy"), npy("<f4", &[7], &f32_bytes(0..7))).unwrap();
    let (bounds, mut random) = ([-9, -7, -3, -1, 0, 1, 4, 6, 7, 9], fastrand::Rng::with_seed(0));
    for _ in 0..80 {
        let [start, stop] = [(); 2].map(|()| random.choice(bounds).filter(|_| random.u8(..3) > 0));
        let step = random.choice([-8, -3, -2, -1, 1, 2, 3, 8]).unwrap();
        let [from, to] = [start, stop].map(|bound| bound.map_or(String::new(), |bound| bound.to_string()));
        let line = format!("einsum i x.npy[{from}:{to}:{step}] --device cpu");
        assert_eq!(written(command(&line).current_dir(&folder)).1, f32_bytes(walked(7, start, stop, step)), "{line}");
    }
}

#[test]
fn every_format_and_order_is_sliced_alike() {
    let inputs = [
        "version-1.npy",
        "fortran-big-endian.npy",
        "stored.npz",
        "compressed.npz:i16-big",
        "model.safetensors:dense/kernel:0",
    ];
    let rows: [(&str, &str, &[i16]); 6] = [
        ("[1:, ::-1, 1::2]", "(1, 3, 2", &[21, 23, 17, 19, 13, 15]),
        ("[-1, 1]", "(4, )", &[16, 17, 18, 19]),
        ("[..., 2]", "(2, 3, )", &[2, 6, 10, 14, 18, 22]),
        ("[::-1, ..., -1, 3:1:-1,]", "(2, 2, )", &[23, 22, 11, 10]),
        ("[1,2,3]", "()", &[23]),
        ("[:, 2:1]", "(2, 0, 4", &[]),
    ];
    for (input, (slices, shape, values)) in inputs.into_iter().flat_map(|input| rows.map(|row| (input, row))) {
        let (dictionary, elements) = written(command("einsum ... --dtype f32").arg(format!("{input}{slices}")));
        assert_holds(&dictionary, &[shape]);
        assert_eq!(elements, f32_bytes(values.iter().copied()), "{input}{slices}");
    }
}

#[test]
fn only_the_rows_that_are_taken_need_memory() {
    let folder = tempfile::tempdir().unwrap();
    let (path, header) = (folder.path().join("x.npy"), npy("|u1", &[1 << 20, 1 << 20], &[]));
    std::fs::write(&path, &header).unwrap();
    // A terabyte of zeros, which takes no room on the disk.
    std::fs::File::options().write(true).open(&path).unwrap().set_len(header.len() as u64 + (1 << 40)).unwrap();
    assert_eq!(written(command("einsum ij->i x.npy[-2:] --device cpu").current_dir(&folder)).1, [0, 0]);
}

#[test]
fn a_name_that_ends_in_brackets_is_a_name_first() {
    let folder = tempfile::tempdir().unwrap();
    let run = |line: &str| crate::printed(command(line).current_dir(&folder));
    std::fs::write(folder.path().join("x[1]"), npy("<f4", &[2], &f32_bytes([5, 6]))).unwrap();
    run("einsum i x[1] -o m.safetensors:w[0]");
    run("einsum i x[1][::-1] -o m.safetensors:w");
    assert_eq!([run("einsum i-> m.safetensors:w[0]"), run("einsum ... m.safetensors:w[1]")], ["11.0\n", "5.0\n"]);
}

#[test]
fn slices_without_meaning_are_named() {
    for (slices, cause) in [
        ("[2]", "index 2 is beyond an extent of 2"),
        ("[0,-4]", "index -4 is beyond an extent of 3"),
        ("[::0]", "step of `::0` is zero"),
        ("[0,0,0,0]", "4 axes are indexed, but the shape is [2, 3, 4]"),
        ("[a:b]", "`a:b` is not an index or a slice"),
        ("[1:2:3:4]", "not an index or a slice"),
        ("[...,...]", "`...` is not an index"),
        ("[]", "not an index or a slice"),
    ] {
        assert_holds(&refusal(&mut command(&format!("einsum ... version-1.npy{slices}"))), &["version-1.npy[", cause]);
    }
}
