//! A file of any format, as a set of named arrays.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Result, bail};

use super::index::Index;
use super::npy::{self, Npy};
use super::npz::{self, Npz};
use super::safetensors::Safetensors;
use super::{Header, Source};

/// A file whose list of arrays has been read.
pub trait Archive {
    /// In the order of the alphabet. The one array of a .npy file is named "".
    fn names(&self) -> Vec<String>;

    /// Reads and checks what the file says of an array.
    fn header(&mut self, name: &str) -> Result<Header>;

    /// Fills `elements` with an array's bytes, less the first `skipped`.
    fn read(&mut self, name: &str, skipped: u64, elements: &mut [u8]) -> Result<()>;

    /// The other files that hold its arrays.
    fn shards(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Npy,
    Npz,
    Safetensors,
    Index,
}

impl Format {
    /// Tells the format by a file's first bytes, whatever its name.
    pub(super) fn of(file: &mut dyn Source) -> Result<Self> {
        let mut start = Vec::new();
        file.take(64).read_to_end(&mut start)?;
        file.rewind()?;
        // A safetensors file has no magic string: it begins with a length, which is never text, and then a brace.
        let (length, rest) = start.split_at(start.len().min(8));
        let is_text = !length.iter().any(|&byte| byte == 0 || byte == 0xff);
        let text = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start).trim_ascii_start();
        if start.starts_with(npy::MAGIC) {
            Ok(Self::Npy)
        } else if start.starts_with(b"version https://git-lfs") {
            bail!("this is a Git LFS pointer, not the data; fetch that with `git lfs pull`")
        } else if !is_text && !rest.is_empty() && matches!(rest.trim_ascii_start(), [] | [b'{', ..]) {
            Ok(Self::Safetensors)
        } else if npz::MAGICS.iter().any(|magic| start.starts_with(magic)) {
            Ok(Self::Npz)
        } else if is_text && text.starts_with(b"{") {
            Ok(Self::Index)
        } else if rest.is_empty() && (!is_text || npy::MAGIC.starts_with(&start)) {
            bail!("truncated: it has only {} bytes", start.len())
        } else {
            bail!("not an array file: it is not a .npy, .npz or .safetensors file, nor the index of a sharded model")
        }
    }
}

/// What was read from a pipe, which cannot be read again.
#[derive(Clone)]
struct Piped(Rc<Vec<u8>>);

impl AsRef<[u8]> for Piped {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// Opens the files of one command.
#[derive(Default)]
pub struct Files {
    /// Each pipe's bytes, and how many arrays have been taken from it.
    pipes: HashMap<PathBuf, (Piped, usize)>,
}

impl Files {
    pub fn open(&mut self, path: &Path) -> Result<Box<dyn Archive>> {
        let mut file = self.seekable(path)?;
        Ok(match Format::of(&mut *file)? {
            Format::Npy => Box::new(Npy::open(file, self.pipes.get(path).map_or(0, |&(_, taken)| taken))?),
            Format::Npz => Box::new(Npz::open(file)?),
            Format::Safetensors => Box::new(Safetensors::open(file)?),
            Format::Index => Box::new(Index::open(file, path)?),
        })
    }

    /// Notes that an array was taken from a file. A pipe of several .npy files then gives its next, as in NumPy.
    pub fn advance(&mut self, path: &Path) {
        self.pipes.entry(path.into()).and_modify(|(_, taken)| *taken += 1);
    }

    fn seekable(&mut self, path: &Path) -> Result<Box<dyn Source>> {
        if !self.pipes.contains_key(path) {
            let (mut file, mut bytes) = (File::open(path)?, Vec::new());
            if file.metadata()?.is_file() {
                return Ok(Box::new(file));
            }
            file.read_to_end(&mut bytes)?;
            self.pipes.insert(path.into(), (Piped(Rc::new(bytes)), 0));
        }
        Ok(Box::new(Cursor::new(self.pipes[path].0.clone())))
    }
}
