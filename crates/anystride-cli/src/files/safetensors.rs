//! The safetensors format: a length, a JSON header, and the elements of all its arrays.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use anyhow::{Context, Result, bail, ensure};
use anystride::DType;
use anystride_core::{Storage, Variant};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::archive::Archive;
use super::{Header, Source, Unsupported, read_header_text};

/// The header's key that is not an array's name.
pub const METADATA: &str = "__metadata__";

/// The format's name for a dtype.
pub fn code(dtype: DType) -> Result<Dtype> {
    Ok(match dtype.facts().variant {
        Variant::U8 => Dtype::U8,
        Variant::I8 => Dtype::I8,
        Variant::I16 => Dtype::I16,
        Variant::I32 => Dtype::I32,
        Variant::I64 => Dtype::I64,
        Variant::F16 => Dtype::F16,
        Variant::BF16 => Dtype::BF16,
        Variant::F32 => Dtype::F32,
        Variant::F64 => Dtype::F64,
        Variant::Complex64 => Dtype::C64,
        Variant::Complex128 => {
            bail!(".safetensors cannot hold the {dtype} result; write .npy, or add `--out-dtype c64`")
        }
        Variant::Bool => Dtype::BOOL,
        Variant::U16 => Dtype::U16,
        Variant::U32 => Dtype::U32,
        Variant::U64 => Dtype::U64,
        Variant::F8E4M3 => Dtype::F8_E4M3,
        Variant::F8E5M2 => Dtype::F8_E5M2,
    })
}

pub struct Safetensors {
    file: Box<dyn Source>,
    metadata: Metadata,
    /// Where the first array's elements are.
    start: u64,
}

impl Safetensors {
    pub(super) fn open(mut file: Box<dyn Source>) -> Result<Self> {
        let mut text_length = [0; 8];
        file.read_exact(&mut text_length)?;
        let left = file.left()?;
        let text = read_header_text(&mut file, u64::from_le_bytes(text_length), left)?;
        // This checks that each array's shape agrees with its offsets, and that the arrays follow one another.
        let metadata: Metadata = serde_json::from_slice(&text).context("damaged header")?;
        let (claimed, held) = (metadata.data_len() as u64, file.left()?);
        ensure!(
            claimed <= held,
            "truncated or damaged: the header claims {claimed} bytes of arrays, but only {held} follow"
        );
        Ok(Self { start: file.stream_position()?, file, metadata })
    }

    fn info(&self, name: &str) -> Result<&TensorInfo> {
        self.metadata.info(name).with_context(|| format!("it holds no array named `{name}`"))
    }

    /// Copies an array's bytes, whatever its dtype.
    fn copy(&mut self, name: &str, to: &mut dyn Write) -> Result<()> {
        let (first, end) = self.info(name)?.data_offsets;
        self.file.seek(SeekFrom::Start(self.start + first as u64))?;
        let copied = io::copy(&mut self.file.by_ref().take((end - first) as u64), to)?;
        ensure!(copied == (end - first) as u64, "it was cut short while its arrays were being copied");
        Ok(())
    }
}

impl Archive for Safetensors {
    fn names(&self) -> Vec<String> {
        let mut names = self.metadata.offset_keys();
        names.sort_unstable();
        names
    }

    fn header(&mut self, name: &str) -> Result<Header> {
        let TensorInfo { dtype, shape, .. } = self.info(name)?.clone();
        let known = || DType::ALL.into_iter().filter_map(|ours| Some((ours, code(ours).ok()?)));
        let Some((dtype, _)) = known().find(|&(_, code)| code == dtype) else {
            let advice =
                format!("the dtypes are {}", known().map(|(_, code)| code.to_string()).collect::<Vec<_>>().join(", "));
            bail!(Unsupported { dtype: dtype.to_string(), shape: Some(shape), advice });
        };
        Ok(Header { dtype, shape, column_major: false, big_endian: false })
    }

    fn read(&mut self, name: &str, skipped: u64, elements: &mut [u8]) -> Result<()> {
        let first = self.info(name)?.data_offsets.0 as u64;
        self.file.read_at(self.start + first + skipped, elements)
    }
}

/// Writes an array, with the metadata and every other array of `old`.
pub fn write(
    to: &File,
    mut old: Option<Safetensors>,
    name: &str,
    (dtype, shape): (DType, &[usize]),
    elements: &[u8],
) -> Result<()> {
    let mut arrays = Vec::new();
    if let Some(old) = &old {
        for other in old.metadata.offset_keys().into_iter().filter(|other| other != name) {
            arrays.push((other.clone(), old.info(&other)?.clone()));
        }
    }
    let info = TensorInfo { dtype: code(dtype)?, shape: shape.to_vec(), data_offsets: (0, elements.len()) };
    arrays.push((name.to_owned(), info));
    // With the widest dtypes first, every array is aligned for a reader that maps the file.
    arrays.sort_by_key(|(_, info)| Reverse(info.dtype.bitsize()));
    let mut end = 0;
    for (_, TensorInfo { data_offsets, .. }) in &mut arrays {
        *data_offsets = (end, end + data_offsets.1 - data_offsets.0);
        end = data_offsets.1;
    }

    let notes = old.as_ref().and_then(|old| old.metadata.metadata().clone());
    let mut text = serde_json::to_vec(&Metadata::new(notes, arrays.clone())?)?;
    text.resize(text.len().next_multiple_of(8), b' ');
    let mut to = io::BufWriter::with_capacity(1 << 20, to);
    to.write_all(&[&(text.len() as u64).to_le_bytes()[..], &text].concat())?;
    for (array, _) in arrays {
        match &mut old {
            Some(old) if array != name => old.copy(&array, &mut to)?,
            _ => to.write_all(elements)?,
        }
    }
    Ok(to.flush()?)
}
