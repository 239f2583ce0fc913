//! The safetensors format: a length, a JSON header, and the elements of all its arrays.

use std::io::SeekFrom;

use anyhow::{Context, Result, bail, ensure};
use anystride::DType;
use anystride_core::{Storage, Variant};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::{Header, ReadElements, Source, choose, read_header_text};

/// The name of the array in a file that we write.
const RESULT: &str = "result";

/// The format's name for a dtype.
fn code(dtype: DType) -> Dtype {
    match dtype.facts().variant {
        Variant::U8 => Dtype::U8,
        Variant::I8 => Dtype::I8,
        Variant::I16 => Dtype::I16,
        Variant::I32 => Dtype::I32,
        Variant::I64 => Dtype::I64,
        Variant::F16 => Dtype::F16,
        Variant::BF16 => Dtype::BF16,
        Variant::F32 => Dtype::F32,
        Variant::F64 => Dtype::F64,
    }
}

/// The format has no magic string, but its header opens with a brace.
pub fn recognises(start: &[u8]) -> bool {
    start.get(8) == Some(&b'{')
}

pub fn open(mut file: Box<dyn Source>, length: u64, name: Option<&str>) -> Result<(Header, ReadElements)> {
    let mut text_length = [0; 8];
    file.read_exact(&mut text_length)?;
    let left = length.saturating_sub(8);
    let text = read_header_text(&mut file, u64::from_le_bytes(text_length), left)?;
    // This checks that each array's shape agrees with its offsets, and that the arrays follow one another.
    let metadata: Metadata = serde_json::from_slice(&text).context("damaged header")?;
    let (claimed, held) = (metadata.data_len() as u64, left - text.len() as u64);
    ensure!(
        claimed <= held,
        "truncated or damaged: the header claims {claimed} bytes of arrays, but only {held} follow"
    );

    let name = choose(metadata.offset_keys(), name)?;
    let TensorInfo { dtype, shape, data_offsets } = metadata.info(&name).context("damaged header")?.clone();
    let Some(dtype) = DType::ALL.into_iter().find(|&ours| code(ours) == dtype) else {
        bail!("unsupported dtype {dtype}; the dtypes are {}", DType::ALL.map(|ours| code(ours).to_string()).join(", "));
    };
    file.seek(SeekFrom::Start(length - held + data_offsets.0 as u64))?;
    let header = Header { dtype, shape, column_major: false, big_endian: false };
    Ok((header, Box::new(move |elements| Ok(file.read_exact(elements)?))))
}

/// All that comes before the `size` bytes of a file's only array.
pub fn preamble(dtype: DType, shape: &[usize], size: usize) -> Result<Vec<u8>> {
    let info = TensorInfo { dtype: code(dtype), shape: shape.to_vec(), data_offsets: (0, size) };
    let mut text = serde_json::to_vec(&Metadata::new(None, vec![(RESULT.into(), info)])?)?;
    text.resize(text.len().next_multiple_of(8), b' ');
    Ok([&(text.len() as u64).to_le_bytes()[..], &text].concat())
}
