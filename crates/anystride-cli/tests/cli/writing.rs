//! The output file.

use std::fs;

use safetensors::{Dtype, SafeTensors};

use crate::{assert_holds, command, f32_bytes, npy_parts, printed, refusal};

#[test]
fn a_safetensors_result_holds_one_array() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.safetensors");
    printed(command("einsum ijk->ji model.safetensors:bf16 -o").arg(&path));
    let file = fs::read(path).unwrap();
    let file = SafeTensors::deserialize(&file).unwrap();
    let result = file.tensor("result").unwrap();
    assert_eq!((file.len(), result.dtype(), result.shape()), (1, Dtype::BF16, &[3, 2][..]));
    let sums = [6f32, 54., 22., 70., 38., 86.].map(|sum| ((sum.to_bits() >> 16) as u16).to_le_bytes());
    assert_eq!(result.data(), sums.concat());
}

#[test]
fn an_output_that_cannot_be_written_is_refused_before_the_plan() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("folder.npy")).unwrap();
    for (dtype, output, cause) in [
        ("bf16", "out.npy", ".npy cannot hold the bf16 result"),
        ("f32", "out.txt", "must end in .npy, .npz or .safetensors"),
        ("f32", "absent/out.npy", "os error"),
        ("f32", "folder.npy", "not a plain file"),
    ] {
        let mut command = command(&format!("einsum ijk model.safetensors:{dtype} --explain -o"));
        assert_holds(&refusal(command.arg(folder.path().join(output))), &[output, cause]);
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn an_old_output_survives_a_refusal_and_may_be_an_input() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.npy");
    let old = crate::data("version-1.npy");
    fs::write(&path, &old).unwrap();
    refusal(command("einsum ij x.npy -o x.npy").current_dir(&folder));
    assert_eq!(fs::read(&path).unwrap(), old);

    printed(command("einsum ijk,ijk->ijk x.npy x.npy -o x.npy").current_dir(&folder));
    assert_eq!(npy_parts(&fs::read(&path).unwrap()).1, f32_bytes((0..24).map(|x| x * x)));
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
#[cfg(unix)]
fn an_output_is_replaced_whole_through_links_and_keeps_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let [target, link] = ["target.npy", "link.npy"].map(|name| folder.path().join(name));
    fs::write(&target, "old").unwrap();
    fs::set_permissions(&target, PermissionsExt::from_mode(0o640)).unwrap();
    symlink(&target, &link).unwrap();
    let open_before = fs::File::open(&target).unwrap();

    printed(command("einsum ijk version-1.npy -o").arg(&link));
    assert_eq!(npy_parts(&fs::read(&target).unwrap()).1, f32_bytes(0..24));
    assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(std::io::read_to_string(open_before).unwrap(), "old");
    assert!(link.is_symlink());
}

#[test]
#[cfg(unix)]
fn a_signal_during_the_write_leaves_nothing_behind() {
    use std::os::unix::process::{CommandExt, ExitStatusExt};

    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("x.npy"), crate::npy("|u1", &[8000], &[1; 8000])).unwrap();
    let files = || folder.path().read_dir().unwrap().flatten();
    let is_writing =
        || files().any(|file| file.file_name() != "x.npy" && file.metadata().is_ok_and(|file| file.len() > 0));
    // Gives the signal that ended the command. It may instead have finished first.
    let interrupt = |signal, disposition| {
        let mut command = command("einsum i,j x.npy x.npy -o out.npy --device cpu");
        // SAFETY: `signal` may be called after a fork.
        unsafe { command.pre_exec(move || Ok(_ = libc::signal(signal, disposition))) };
        let mut child = command.current_dir(&folder).spawn().unwrap();
        while child.try_wait().unwrap().is_none() {
            if is_writing() {
                // SAFETY: it takes no pointers, and the child has not been waited for.
                unsafe { libc::kill(child.id() as i32, signal) };
                break;
            }
        }
        let status = child.wait().unwrap();
        let finished = fs::remove_file(folder.path().join("out.npy")).is_ok();
        assert_eq!(files().count(), 1, "{status}");
        status.signal().filter(|_| !finished)
    };
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        assert_eq!((0..20).find_map(|_| interrupt(signal, libc::SIG_DFL)), Some(signal));
    }
    assert_eq!(interrupt(libc::SIGHUP, libc::SIG_IGN), None);
}
