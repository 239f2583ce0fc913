//! An input of the command line: `x.npy`, `x.npz:name` or `model.safetensors:name`, perhaps with slices after it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use anystride::{DType, Device, Tensor, View};

use super::archive::{Archive, Files};
use super::slices::{self, Slice};
use super::{Header, bytes_of, is_float8, size_of_array, swap_bytes};

/// A message lists all of a file's names up to this many, and otherwise half as many.
const MOST_NAMES: usize = 20;

/// An array whose header has been read and checked, and whose elements are still in the file.
pub struct Input {
    /// As the user wrote it.
    pub argument: String,
    /// Of the part that will be read: along the slowest axis, no more than the slices reach.
    pub header: Header,
    /// Its file, and the shards if that is an index.
    pub paths: Vec<PathBuf>,
    archive: Box<dyn Archive>,
    name: String,
    /// The array's bytes before that part.
    skipped: u64,
    slices: Vec<Slice>,
}

impl Input {
    pub fn open(argument: &str, files: &mut Files) -> Result<Self> {
        // A file's or an array's own name may end in brackets, and then they are no slices.
        let ((path, name, mut archive), slices) = match (find(argument, files), bracketed(argument)) {
            (Err(_), Some((array, slices))) => (find(array, files)?, Some(slices)),
            (found, _) => (found?, None),
        };
        files.advance(Path::new(path));
        let mut header = archive.header(&name).context(path.to_owned())?;
        let mut slices = slices::parse(slices, &header.shape).context(argument.to_owned())?;

        let slowest = if header.column_major { slices.len().saturating_sub(1) } else { 0 };
        let mut skipped = 0;
        if let Some(slice) = slices.get_mut(slowest) {
            header.shape[slowest] = std::mem::take(&mut slice.least);
            skipped = size_of_array(&header.shape, header.dtype).context("damaged header")? as u64;
            header.shape[slowest] = slice.span();
        }
        let paths = [vec![path.into()], archive.shards()].concat();
        Ok(Self { argument: argument.into(), header, paths, archive, name, skipped, slices })
    }

    /// The dtype in which it is an operand, given the one that was `asked` for. An einsum takes no floats of 8 bits.
    pub fn operand_dtype(&self, asked: Option<DType>) -> DType {
        asked.unwrap_or(if is_float8(self.header.dtype) { DType::F32 } else { self.header.dtype })
    }

    /// Reads the elements in the file's order, moves them to `device`, and converts them to the operand's dtype.
    pub fn load(&mut self, device: &Device, asked: Option<DType>) -> Result<Tensor> {
        let dtype = self.operand_dtype(asked);
        let mut load = || -> Result<Tensor> {
            let mut stored = self.read_to_host()?;
            if !crate::is_cpu(device) {
                stored = stored.to_device(device)?;
            }
            Ok(if dtype == stored.dtype() { stored } else { anystride::copy(&stored).eval_as(dtype)? })
        };
        load().with_context(|| self.argument.clone())
    }

    /// The operand, from what [`Self::load`] gave or from one element that stands in for all.
    pub fn view<'a>(&self, stored: &'a Tensor) -> Result<View<'a>> {
        let view = || {
            let (mut view, rank) = (stored.view(), stored.shape().len());
            if self.header.column_major {
                view = view.permute(&(0..rank).rev().collect::<Vec<_>>())?;
            }
            slices::apply(&self.slices, view.broadcast_to(&self.header.shape)?)
        };
        view().with_context(|| format!("{}: unsupported shape", self.argument))
    }

    /// A column-major array is read as the row-major array of its reversed shape.
    fn read_to_host(&mut self) -> Result<Tensor> {
        let header = &self.header;
        let mut shape = header.shape.clone();
        if header.column_major {
            shape.reverse();
        }
        let mut tensor = Tensor::zeros(&Device::cpu(), &shape, header.dtype)?;
        let elements = bytes_of(&mut tensor);
        self.archive.read(&self.name, self.skipped, elements)?;
        if header.big_endian != cfg!(target_endian = "big") {
            swap_bytes(elements, header.dtype);
        }
        Ok(tensor)
    }
}

/// What comes before the last pair of brackets, and what is in it, if the argument ends there.
fn bracketed(argument: &str) -> Option<(&str, &str)> {
    argument.strip_suffix(']')?.rsplit_once('[')
}

/// The path, the array's name and the opened file of `FILE` or `FILE:NAME`.
fn find<'a>(argument: &'a str, files: &mut Files) -> Result<(&'a str, String, Box<dyn Archive>)> {
    let (path, wanted) = split(argument);
    let found = files.open(Path::new(path)).and_then(|archive| Ok((path, choose(archive.names(), wanted)?, archive)));
    found.context(path.to_owned())
}

/// Parts a path from a name. Either may hold colons, so the files that exist decide.
fn split(argument: &str) -> (&str, Option<&str>) {
    let splits = || argument.rmatch_indices(':').map(|(at, _)| (&argument[..at], Some(&argument[at + 1..])));
    let whole = (argument, None);
    let existing = [whole].into_iter().chain(splits()).find(|(path, _)| Path::new(path).exists());
    let likely = || splits().find(|(path, _)| [".npz", ".safetensors", ".json"].iter().any(|end| path.ends_with(end)));
    existing.or_else(likely).unwrap_or(whole)
}

/// Picks an array of a file. A file's only array needs no name.
fn choose(mut names: Vec<String>, wanted: Option<&str>) -> Result<String> {
    // NumPy also takes the name of an archive's member.
    let mut spellings = wanted.into_iter().chain(wanted.and_then(|name| name.strip_suffix(".npy")));
    let is_unnamed = names == [""];
    let cause = match (wanted, spellings.find(|wanted| names.iter().any(|name| name == wanted))) {
        _ if names.is_empty() => bail!("it holds no arrays"),
        (_, Some(name)) => return Ok(name.into()),
        (None, _) if names.len() == 1 => return Ok(names.remove(0)),
        (Some(_), _) if is_unnamed => bail!("a .npy file holds one array, which has no name; leave out the `:NAME`"),
        (Some(wanted), _) => format!("it holds no array named `{wanted}`"),
        (None, _) => "it holds several arrays, so add `:NAME`".to_owned(),
    };
    let count = names.len();
    if count <= MOST_NAMES {
        bail!("{cause}; the names are:\n  {}", names.join("\n  "));
    }
    // A name that holds the wanted one is nearest, since the usual slip is to leave out a prefix.
    let which = wanted.map_or("first", |wanted| {
        names.sort_by_cached_key(|name| (!name.contains(wanted), strsim::levenshtein(name, wanted)));
        "nearest"
    });
    let list = names[..MOST_NAMES / 2].join("\n  ");
    bail!("{cause}; `anystride info` lists all {count} names, and the {which} are:\n  {list}")
}
