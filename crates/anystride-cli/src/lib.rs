//! The anystride command: einsum on array files, programs on our kernels, and benchmarks.
//!
//! It is a library only so that the Python package can hold it too, and has no stable API.

mod bench;
mod einsum;
mod files;
mod info;
mod options;
#[cfg(target_os = "linux")]
mod run;

use std::ffi::OsString;
use std::io::{self, Write};

use anyhow::Result;
use anystride::Device;
use clap::Parser;

/// Dense linear algebra on tensors with any strides, on NVIDIA GPUs and CPUs.
#[derive(Parser)]
#[command(name = "anystride", version)]
enum Command {
    /// Contract arrays from .npy, .npz and .safetensors files
    Einsum(einsum::Arguments),
    /// List the arrays in a file, with their dtypes and shapes
    Info(info::Arguments),
    /// Run a program with its cuBLAS products on anystride's kernels, where those are faster
    #[cfg(target_os = "linux")]
    Run(run::Arguments),
    /// Show the devices and libraries that were found, or why not
    Devices,
    /// Check and time benchmark cases
    Bench(bench::Arguments),
}

/// Runs a command line, whose first word is the command's name, and gives the exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    match run(Command::parse_from(arguments)) {
        Ok(()) => 0,
        Err(error) if is_closed_pipe(&error) => 0,
        Err(error) => {
            // With standard error closed too, only the status is left to tell.
            let _ = writeln!(io::stderr(), "error: {error:#}");
            1
        }
    }
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Einsum(arguments) => einsum::run(&arguments),
        Command::Info(arguments) => info::run(&arguments),
        #[cfg(target_os = "linux")]
        Command::Run(arguments) => run::run(&arguments),
        Command::Devices => Ok(writeln!(io::stdout(), "{}", anystride::internal::devices_report().trim_end())?),
        Command::Bench(arguments) => bench::run(&arguments),
    }
}

fn is_cpu(device: &Device) -> bool {
    device.cuda_stream().is_none()
}

/// Whether the reader has gone, as `head` does once it has enough.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
