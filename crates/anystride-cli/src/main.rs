//! The anystride command.

fn main() -> std::process::ExitCode {
    anystride_cli::main(std::env::args_os()).into()
}
