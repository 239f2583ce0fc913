//! NumPy's .npy format: a magic string, a version, a Python dictionary, and the elements.

use std::io::{Read, Seek, SeekFrom};

use anyhow::{Context, Result, bail, ensure};
use anystride::DType;
use anystride_core::{Storage, Variant};
use py_literal::Value;

use super::archive::Archive;
use super::{Header, Source, Unsupported, read_header_text};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// A dtype's code in NumPy, then its name, then what else NumPy takes for it on a 64-bit Unix.
fn spellings(dtype: DType) -> &'static [&'static str] {
    match dtype.facts().variant {
        Variant::U8 => &["u1", "uint8", "B", "ubyte"],
        Variant::U16 => &["u2", "uint16", "H", "ushort"],
        Variant::U32 => &["u4", "uint32", "I", "uintc"],
        Variant::U64 => &["u8", "uint64", "L", "Q", "P", "N", "ulong", "ulonglong", "uintp", "uint"],
        Variant::I8 => &["i1", "int8", "b", "byte"],
        Variant::I16 => &["i2", "int16", "h", "short"],
        Variant::I32 => &["i4", "int32", "i", "intc"],
        Variant::I64 => &["i8", "int64", "l", "q", "p", "n", "long", "longlong", "intp", "int", "int_"],
        Variant::F16 => &["f2", "float16", "e", "half"],
        Variant::F32 => &["f4", "float32", "f", "single"],
        Variant::F64 => &["f8", "float64", "d", "double", "float"],
        Variant::Complex64 => &["c8", "complex64", "F", "csingle"],
        Variant::Complex128 => &["c16", "complex128", "D", "cdouble", "complex"],
        Variant::Bool => &["b1", "bool", "?", "bool_"],
        Variant::BF16 | Variant::F8E4M3 | Variant::F8E5M2 => &[],
    }
}

/// A file with one array.
pub struct Npy {
    file: Box<dyn Source>,
    /// Where the array's magic string is.
    start: u64,
}

impl Npy {
    /// Passes over up to `earlier` arrays, as long as more follow.
    pub(super) fn open(mut file: Box<dyn Source>, earlier: usize) -> Result<Self> {
        let mut start = 0;
        for _ in 0..earlier {
            let left = file.left()?;
            let size = read_header(&mut file, left)?.size_within(left)?;
            let end = file.seek(SeekFrom::Current(size.try_into()?))?;
            if file.left()? == 0 {
                break;
            }
            start = end;
        }
        Ok(Self { file, start })
    }
}

impl Archive for Npy {
    fn names(&self) -> Vec<String> {
        vec![String::new()]
    }

    fn header(&mut self, _: &str) -> Result<Header> {
        self.file.seek(SeekFrom::Start(self.start))?;
        let left = self.file.left()?;
        read_header(&mut self.file, left)
    }

    fn read(&mut self, name: &str, skipped: u64, elements: &mut [u8]) -> Result<()> {
        self.header(name)?;
        let first = self.file.stream_position()?;
        self.file.read_at(first + skipped, elements)
    }
}

/// Reads up to the first element, and checks that `length` bytes can hold them all.
pub fn read_header(from: &mut dyn Read, length: u64) -> Result<Header> {
    ensure!(length >= 12, "truncated: {length} bytes cannot hold a .npy header");
    let mut start = [0; 8];
    from.read_exact(&mut start)?;
    ensure!(start.starts_with(MAGIC), "it does not begin as a .npy file does");
    let width = match start[MAGIC.len()..] {
        [1, 0] => 2,
        [2 | 3, 0] => 4,
        _ => bail!(".npy version {}.{} is unknown; versions 1 to 3 are read", start[6], start[7]),
    };
    let mut text_length = [0; 8];
    from.read_exact(&mut text_length[..width])?;
    let left = length - (start.len() + width) as u64;
    let text = read_header_text(from, u64::from_le_bytes(text_length), left)?;
    let header = parse(&String::from_utf8_lossy(&text))?;
    header.size_within(left - text.len() as u64)?;
    Ok(header)
}

fn parse(text: &str) -> Result<Header> {
    // Only fields need more brackets or more text than this, and the parser's time doubles with each nested bracket.
    let is_plain = text.matches(['{', '(', '[']).count() <= 3 && text.trim().len() <= 10_000;
    if !is_plain && text.contains("[(") {
        bail!(Unsupported { dtype: "(structured)".into(), shape: None, advice: "save one of its fields".into() });
    }
    let (descr, fortran_order, shape) = is_plain.then(|| fields(text)).flatten().with_context(|| {
        let start: String = text.trim().chars().take(200).map(|c| if c.is_control() { '?' } else { c }).collect();
        format!("damaged: the header does not give a dtype, an order and a shape: {start}")
    })?;
    let code = descr.trim_start_matches(['<', '>', '|', '=']);
    let Some(dtype) = DType::ALL.into_iter().find(|&dtype| spellings(dtype).contains(&code)) else {
        let names =
            DType::ALL.iter().filter_map(|&dtype| spellings(dtype).get(1).copied()).collect::<Vec<_>>().join(", ");
        let dtype = format!("`{}` ({})", descr.escape_debug(), describe(code));
        bail!(Unsupported { dtype, shape: Some(shape), advice: format!("convert it with `astype` to one of {names}") });
    };
    let big_endian = descr.starts_with('>') || (cfg!(target_endian = "big") && !descr.starts_with('<'));
    Ok(Header { dtype, shape, column_major: fortran_order, big_endian })
}

/// The dictionary's `descr`, `fortran_order` and `shape`.
fn fields(text: &str) -> Option<(String, bool, Vec<usize>)> {
    // Python 2 ends long integers with an L.
    let text = (0..10).fold(text.replace(['\r', '\n'], " "), |text, n| text.replace(&format!("{n}L"), &format!("{n}")));
    let dictionary: Value = text.trim().parse().ok()?;
    let field = |key: &str| Some(&dictionary.as_dict()?.iter().find(|entry| entry.0 == Value::String(key.into()))?.1);
    let extents = field("shape")?.as_tuple().or(field("shape")?.as_list())?;
    let shape = extents.iter().map(|extent| extent.as_integer()?.try_into().ok()).collect::<Option<_>>()?;
    Some((field("descr")?.as_string()?.clone(), field("fortran_order")?.as_boolean()?, shape))
}

fn describe(code: &str) -> &'static str {
    match code.chars().next() {
        _ if ["f12", "f16", "g", "c24", "c32", "G"].contains(&code) => "extended precision",
        Some('m' | 'M') => "times",
        Some('S' | 'U') => "strings",
        Some('O') => "pickled objects",
        Some('V' | 'f') => "raw bytes, as which NumPy saves bfloat16 and 8-bit floats",
        _ => "unknown",
    }
}

/// NumPy's code for a dtype.
pub fn code(dtype: DType) -> Result<&'static str> {
    spellings(dtype).first().copied().with_context(|| {
        format!(".npy cannot hold the {dtype} result; write a .safetensors file, or add `--out-dtype f32`")
    })
}

/// All that comes before the elements of a row-major, little-endian array.
pub fn preamble(dtype: DType, shape: &[usize]) -> Result<Vec<u8>> {
    let extents: String = shape.iter().map(|extent| format!("{extent}, ")).collect();
    let text = format!("{{'descr': '<{}', 'fortran_order': False, 'shape': ({extents})}}", code(dtype)?);
    // The elements start at a multiple of 64 bytes, after a newline.
    let before_text = MAGIC.len() + 4;
    let width = (before_text + text.len() + 1).next_multiple_of(64) - before_text - 1;
    let text = format!("{text:width$}\n");
    Ok([MAGIC, &[1, 0], &u16::try_from(text.len())?.to_le_bytes(), text.as_bytes()].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_of_other_writers_are_read() {
        for text in [
            "{'descr': '>i2', 'fortran_order': True, 'shape': (2L, 3L), }   \n",
            "{\"shape\":[2,3],\"fortran_order\":True,\"descr\":\">i2\"}",
            "{ 'fortran_order' : True , 'descr' : '>i2' , 'shape' : ( 2 , 3 , ) }\r\n",
        ] {
            let header = Header { dtype: DType::I16, shape: vec![2, 3], column_major: true, big_endian: true };
            assert_eq!(parse(text).unwrap(), header, "{text}");
        }
    }

    #[test]
    fn a_preamble_is_aligned_and_reads_back() {
        for shape in [vec![], vec![7], vec![1; 64]] {
            let bytes = preamble(DType::F16, &shape).unwrap();
            assert_eq!((bytes.len() % 64, bytes.last()), (0, Some(&b'\n')));
            assert_eq!(read_header(&mut &bytes[..], 1000).unwrap().shape, shape);
        }
    }
}
