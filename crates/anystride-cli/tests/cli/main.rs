//! Runs the command as a user does. The array files under `tests/data` are written by `make.py` there.

mod bench;
mod damaged;
mod einsum;
mod models;
mod reading;
mod slices;
mod writing;

use std::process::{Command, Output};

/// The command, run in `tests/data`. No argument in `line` holds a space.
fn command(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_anystride"));
    command.args(line.split_whitespace()).current_dir(DATA);
    command
}

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data");

fn data(name: &str) -> Vec<u8> {
    std::fs::read(format!("{DATA}/{name}")).unwrap()
}

/// What a command that must succeed prints.
#[track_caller]
fn printed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{command:?}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

/// The message of a command that must fail, without a panic and without a result.
#[track_caller]
fn refusal(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let message = String::from_utf8(stderr).unwrap();
    assert!(matches!(status.code(), Some(1 | 2)) && message.starts_with("error: "), "{command:?}: {status}: {message}");
    assert!(stdout.is_empty(), "{command:?}");
    message
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in: {text}");
    }
}

/// A .npy file of version 1.
fn npy(descr: &str, shape: &[usize], elements: &[u8]) -> Vec<u8> {
    let text = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape:?}}}\n");
    [b"\x93NUMPY\x01\x00", &u16::try_from(text.len()).unwrap().to_le_bytes()[..], text.as_bytes(), elements].concat()
}

/// The dictionary and the elements of a .npy file of version 1.
fn npy_parts(file: &[u8]) -> (String, Vec<u8>) {
    assert!(file.starts_with(b"\x93NUMPY\x01\x00"));
    let (text, elements) = file[10..].split_at(u16::from_le_bytes([file[8], file[9]]).into());
    (String::from_utf8(text.to_vec()).unwrap(), elements.to_vec())
}

/// The dictionary and the elements of the .npy file that an einsum writes, on the best device.
#[track_caller]
fn written(command: &mut Command) -> (String, Vec<u8>) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.npy");
    assert_eq!(printed(command.arg("-o").arg(&path)), "");
    npy_parts(&std::fs::read(path).unwrap())
}

fn f32_bytes(values: impl IntoIterator<Item = i16>) -> Vec<u8> {
    values.into_iter().flat_map(|value| f32::from(value).to_le_bytes()).collect()
}

#[test]
fn devices_names_the_cpu_and_tells_of_cuda() {
    assert_holds(&printed(&mut command("devices")).to_lowercase(), &["cpu", "cuda"]);
}

#[test]
fn a_closed_pipe_ends_every_command_quietly() {
    for line in
        ["devices", "info model.safetensors", "bench --device cpu", "einsum ijk version-1.npy --explain", "--help"]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = command(line).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""), "{line}");
    }
}
