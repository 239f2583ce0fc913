//! Array files: .npy, .npz, .safetensors and the index of a sharded model.
//!
//! Elements move between a file and a tensor's memory as bytes, so reading and writing make no second copy.

mod archive;
mod index;
mod input;
mod npy;
mod npz;
mod output;
mod safetensors;
mod slices;
mod temporary;

use std::io::{self, Read, Seek, SeekFrom};
use std::{fmt, slice};

use anyhow::{Context, Result, ensure};
use anystride::{DType, Tensor};
use anystride_core::Storage;

pub use archive::Files;
pub use input::Input;
pub use output::Output;

/// What a file says of one array.
#[derive(Debug, PartialEq)]
pub struct Header {
    pub dtype: DType,
    pub shape: Vec<usize>,
    column_major: bool,
    big_endian: bool,
}

impl Header {
    /// The size of the elements, which must be no more than the `held` bytes that the file has for them.
    fn size_within(&self, held: u64) -> Result<usize> {
        let Self { dtype, shape, .. } = self;
        let size = size_of_array(shape, *dtype)
            .with_context(|| format!("the header claims {dtype} {shape:?}, which is more than any file holds"))?;
        ensure!(
            size as u64 <= held,
            "truncated or damaged: the header claims {dtype} {shape:?}, which takes {size} bytes, but only {held} follow"
        );
        Ok(size)
    }
}

/// The error for a sound array of a dtype that we lack.
#[derive(Debug)]
pub struct Unsupported {
    /// As the file's format names it.
    pub dtype: String,
    pub shape: Option<Vec<usize>>,
    advice: String,
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "unsupported dtype {}; {}", self.dtype, self.advice)
    }
}

/// Whether only a copy reads and writes it.
pub fn is_float8(dtype: DType) -> bool {
    dtype.is_float() && dtype.bits() == 8
}

/// The bytes of a dense array, if they can be counted.
pub fn size_of_array(shape: &[usize], dtype: DType) -> Option<usize> {
    if shape.contains(&0) { Some(0) } else { shape.iter().try_fold(dtype.bytes(), |size, &n| size.checked_mul(n)) }
}

trait Source: Read + Seek {
    /// The bytes from here to the end.
    fn left(&mut self) -> io::Result<u64> {
        let (here, end) = (self.stream_position()?, self.seek(SeekFrom::End(0))?);
        self.seek(SeekFrom::Start(here))?;
        Ok(end.saturating_sub(here))
    }

    fn read_at(&mut self, position: u64, bytes: &mut [u8]) -> Result<()> {
        self.seek(SeekFrom::Start(position))?;
        Ok(self.read_exact(bytes)?)
    }
}

impl<T: Read + Seek> Source for T {}

/// Reads a header of the length that the file claims, given how many bytes are `left`.
fn read_header_text(from: &mut dyn Read, length: u64, left: u64) -> Result<Vec<u8>> {
    ensure!(
        length <= left,
        "truncated or damaged: the header claims to be {length} bytes long, but only {left} follow"
    );
    // The limit of the safetensors format, and far beyond any .npy header.
    ensure!(length <= 100_000_000, "damaged: the header claims to be {length} bytes long");
    let mut text = vec![0; length as usize];
    from.read_exact(&mut text)?;
    Ok(text)
}

/// The memory of a tensor on the CPU.
fn bytes_of(tensor: &mut Tensor) -> &mut [u8] {
    assert!(crate::is_cpu(tensor.device()), "files are read and written on the host");
    match size_of_array(tensor.shape(), tensor.dtype()) {
        Some(0) | None => &mut [],
        // SAFETY: a CPU tensor is dense and initialised, this one is borrowed exclusively, and any bytes are elements.
        Some(size) => unsafe { slice::from_raw_parts_mut(tensor.as_mut_ptr(), size) },
    }
}

/// Turns each number's bytes round. The parts of a complex element keep their places.
fn swap_bytes(elements: &mut [u8], dtype: DType) {
    elements.chunks_exact_mut(dtype.real().bytes()).for_each(<[u8]>::reverse);
}
