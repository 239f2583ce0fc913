//! `anystride info`: the arrays in a file, from its headers alone.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use indicatif::DecimalBytes;

use crate::files::{Files, Unsupported, size_of_array};

#[derive(clap::Args)]
pub struct Arguments {
    /// A .npy, .npz or .safetensors file, or the index of a sharded model
    file: PathBuf,
}

pub fn run(Arguments { file }: &Arguments) -> Result<()> {
    let in_file = || file.display().to_string();
    let mut archive = Files::default().open(file).with_context(in_file)?;
    let mut rows = vec![["name", "dtype", "shape", "size"].map(String::from)];
    let mut damage = Ok(());
    for name in archive.names() {
        let [dtype, shape, size] = match archive.header(&name).map_err(anyhow::Error::downcast) {
            Ok(header) => {
                let size = size_of_array(&header.shape, header.dtype).unwrap_or_default();
                [header.dtype.to_string(), format!("{:?}", header.shape), DecimalBytes(size as u64).to_string()]
            }
            Err(Ok(Unsupported { dtype, shape, .. })) => {
                [dtype, shape.map_or("?".into(), |shape| format!("{shape:?}")), "unsupported".into()]
            }
            Err(Err(error)) => {
                damage = damage.and(Err(error));
                ["?", "?", "unreadable"].map(String::from)
            }
        };
        // A name may hold anything, and must not steer the terminal.
        let name = if name.is_empty() { "-".into() } else { name.replace(char::is_control, "?") };
        rows.push([name, dtype, shape, size]);
    }

    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default().min(200);
    let [names, dtypes, shapes] = [0, 1, 2].map(width);
    let mut out = BufWriter::new(io::stdout());
    for [name, dtype, shape, size] in &rows {
        writeln!(out, "{name:names$}  {dtype:dtypes$}  {shape:shapes$}  {size}")?;
    }
    out.flush()?;
    damage.with_context(in_file)
}
