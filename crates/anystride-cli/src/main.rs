//! The anystride command: einsum on array files, and benchmarks.

mod bench;
mod einsum;
mod files;
mod info;
mod options;

use std::io::{self, Write};
use std::process::ExitCode;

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
    /// Show the devices and libraries that were found, or why not
    Devices,
    /// Check and time benchmark cases
    Bench(bench::Arguments),
}

fn main() -> ExitCode {
    match run(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            // With standard error closed too, only the status is left to tell.
            let _ = writeln!(io::stderr(), "error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Einsum(arguments) => einsum::run(&arguments),
        Command::Info(arguments) => info::run(&arguments),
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
