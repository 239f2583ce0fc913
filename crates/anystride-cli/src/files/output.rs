//! Writes a result to a file, which appears whole or not at all.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use anystride::{DType, Tensor};

use super::archive::Format;
use super::npz::Npz;
use super::safetensors::Safetensors;
use super::{Input, bytes_of, npy, npz, safetensors, swap_bytes, temporary};

/// The array's name unless the user gives one.
const RESULT: &str = "result";

/// A file's format, with the file as it is now if its other arrays are to be kept.
enum Contents {
    Npy,
    Npz(Option<Npz>),
    Safetensors(Option<Safetensors>),
}

/// A place to which a result of some dtype can be written.
pub struct Output {
    /// With links followed, so that they stay links.
    path: PathBuf,
    format: Format,
    name: Option<String>,
    /// Whether the result joins the arrays that the file has, instead of replacing them all.
    joins: bool,
}

impl Output {
    /// Reads `FILE` or `FILE:NAME`, and finds what would stop the write before any time is spent on computing.
    pub fn prepare(argument: &Path, dtype: DType, inputs: &[Input]) -> Result<Self> {
        let prepare = || {
            let (path, format, name) = split(argument).context(
                "the output's name must end in .npy, .npz or .safetensors; the last two may have `:NAME` after it",
            )?;
            match format {
                Format::Safetensors => _ = safetensors::code(dtype)?,
                _ => _ = npy::code(dtype)?,
            }
            ensure!(!matches!(name, Some("" | safetensors::METADATA)), "an array cannot have that name");
            let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
            ensure!(path.is_file() || !path.exists(), "it exists, and is not a plain file");
            let mut read = inputs.iter().flat_map(|input| &input.paths);
            let joins = name.is_some() || read.any(|input| fs::canonicalize(input).is_ok_and(|input| input == path));

            let output = Self { path, format, name: name.map(String::from), joins };
            output.contents()?;
            temporary::create_in(output.folder()?)?;
            Ok(output)
        };
        prepare().with_context(|| format!("cannot write {}", argument.display()))
    }

    /// Writes a tensor that is on the CPU and row-major.
    pub fn write(&self, mut result: Tensor) -> Result<()> {
        let (dtype, shape) = (result.dtype(), result.shape().to_vec());
        let elements = bytes_of(&mut result);
        if cfg!(target_endian = "big") {
            swap_bytes(elements, dtype);
        }
        let name = self.name.as_deref().unwrap_or(RESULT);
        let write = |mut file: &File| match self.contents()? {
            Contents::Npy => {
                Ok(file.write_all(&npy::preamble(dtype, &shape)?).and_then(|()| file.write_all(elements))?)
            }
            Contents::Npz(old) => npz::write(file, old, name, [&npy::preamble(dtype, &shape)?, elements]),
            Contents::Safetensors(old) => safetensors::write(file, old, name, (dtype, &shape), elements),
        };
        self.replace(write).with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn contents(&self) -> Result<Contents> {
        let mut old = None;
        // An empty file, as `mktemp` makes, has nothing to keep.
        if self.joins && fs::metadata(&self.path).is_ok_and(|file| file.len() > 0) {
            let mut file = File::open(&self.path)?;
            match Format::of(&mut file)? {
                Format::Npy if self.name.is_none() => {}
                format if format == self.format => old = Some(Box::new(file)),
                _ => bail!("it is not of the format that its name says, so its arrays would be lost"),
            }
        }
        Ok(match self.format {
            Format::Npz => Contents::Npz(old.map(|file| Npz::open(file)).transpose()?),
            Format::Safetensors => Contents::Safetensors(old.map(|file| Safetensors::open(file)).transpose()?),
            Format::Npy | Format::Index => Contents::Npy,
        })
    }

    fn replace(&self, write: impl FnOnce(&File) -> Result<()>) -> Result<()> {
        let temporary = temporary::create_in(self.folder()?)?;
        let file = temporary.as_file();
        if let Ok(old) = fs::metadata(&self.path) {
            file.set_permissions(old.permissions())?;
        }
        write(file)?;
        file.sync_all()?;
        temporary.persist(&self.path).map_err(|failure| failure.error)?;
        Ok(())
    }

    fn folder(&self) -> Result<&Path> {
        self.path.parent().context("it has no folder")
    }
}

/// The path, the format that its extension names, and the array's name if there is one.
fn split(argument: &Path) -> Option<(&Path, Format, Option<&str>)> {
    let format = |path: &Path| match path.extension()?.to_ascii_lowercase().to_str()? {
        "npy" => Some(Format::Npy),
        "npz" => Some(Format::Npz),
        "safetensors" => Some(Format::Safetensors),
        _ => None,
    };
    if let Some(format) = format(argument) {
        return Some((argument, format, None));
    }
    let text = argument.to_str()?;
    text.rmatch_indices(':').find_map(|(at, _)| {
        let path = Path::new(&text[..at]);
        Some((path, format(path).filter(|&format| format != Format::Npy)?, Some(&text[at + 1..])))
    })
}
