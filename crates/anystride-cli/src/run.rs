//! `anystride run`: becomes a program, with the library that stands in for cuBLAS preloaded.

use std::ffi::{CStr, OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, io, mem};

use anyhow::{Context, Result, ensure};

const LIBRARY: &str = "libanystride_cublas.so";

#[derive(clap::Args)]
pub struct Arguments {
    /// When it exits, list which products were taken, and why the others were not
    #[arg(long)]
    report: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

/// Returns only if the program cannot be started. So its signals and its exit status are its own.
pub fn run(arguments: &Arguments) -> Result<()> {
    let folder = library_folder()?;
    let (program, rest) = arguments.command.split_first().context("no program was named")?;
    let mut command = Command::new(program);
    // The loader cuts its list of libraries at spaces and colons, and its list of folders at colons and semicolons.
    let has = |bytes: &[u8]| folder.as_os_str().as_bytes().iter().any(|byte| bytes.contains(byte));
    if has(b" :") {
        ensure!(!has(b":;"), "the loader cannot preload from {}, whose name has a `:` or a `;`", folder.display());
        append(&mut command, "LD_LIBRARY_PATH", folder.as_os_str());
        append(&mut command, "LD_PRELOAD", LIBRARY.as_ref());
    } else {
        append(&mut command, "LD_PRELOAD", folder.join(LIBRARY).as_os_str());
    }
    if arguments.report {
        command.env("ANYSTRIDE_REPORT", process::id().to_string());
    }
    let cause = command.args(rest).exec();
    // The statuses are a shell's.
    let status = if cause.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
    _ = writeln!(io::stderr(), "error: cannot run `{}`: {cause}", program.display());
    process::exit(status)
}

/// Adds to the end of one of the loader's lists, since a sanitizer or an allocator must stay first.
fn append(command: &mut Command, variable: &str, entry: &OsStr) {
    let mut list = env::var_os(variable).unwrap_or_default();
    if !list.is_empty() {
        list.push(":");
    }
    list.push(entry);
    command.env(variable, list);
}

/// The library lies beside this code in a wheel and in cargo's folder, and in `../lib` under a prefix.
fn library_folder() -> Result<PathBuf> {
    let file = own_file().context("cannot find the anystride command's own file")?;
    let beside = file.parent().unwrap_or(&file);
    let folders = [beside.to_owned(), beside.with_file_name("lib")];
    folders.iter().find(|folder| folder.join(LIBRARY).is_file()).cloned().with_context(|| {
        format!(
            "{LIBRARY} is in neither {} nor {}. `cargo install` installs no libraries: in anystride's source, run \
             `crates/anystride-c/install.sh PREFIX` or `pip install .`, which give both the command and the library, \
             or run `cargo build --release -p anystride-cublas` and copy target/release/{LIBRARY} to one of those folders",
            folders[0].display(),
            folders[1].display()
        )
    })
}

/// The executable, or Python's extension module, that holds this code.
fn own_file() -> io::Result<PathBuf> {
    let holder = |address: usize| {
        // SAFETY: `Dl_info` is plain data, which `dladdr` fills.
        unsafe {
            let mut info: libc::Dl_info = mem::zeroed();
            (libc::dladdr(address as *const _, &mut info) != 0).then_some(info)
        }
    };
    // SAFETY: it has no preconditions.
    let program = holder(unsafe { libc::getauxval(libc::AT_ENTRY) } as usize);
    match holder(own_file as *const () as usize).zip(program) {
        Some((own, program)) if own.dli_fbase != program.dli_fbase => {
            // SAFETY: the loader keeps a library's name while it is loaded.
            Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(own.dli_fname) }.to_bytes())).canonicalize()
        }
        _ => env::current_exe(),
    }
}
