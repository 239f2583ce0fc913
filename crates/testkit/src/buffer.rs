//! The memory of one operand, on the host.

use half::{bf16, f16};

use crate::{Layout, Number, Type};

/// Elements of one type, as the bytes that a device holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    /// The type of the elements.
    pub dtype: Type,
    /// The elements, little-endian.
    pub bytes: Vec<u8>,
}

impl Buffer {
    /// `len` guard values: NaNs with a payload that no arithmetic makes, or integers far from zero.
    pub fn guards(dtype: Type, len: usize) -> Self {
        let bits: u64 = match dtype.real() {
            Type::F16 | Type::BF16 => 0x7fe5,
            Type::F8E4M3 | Type::F8E5M2 => 0xff,
            Type::F32 => 0x7fe5_a5a5,
            Type::F64 => 0x7ffd_a5a5_a5a5_a5a5,
            _ => 0x5b5b_5b5b_5b5b_5b5b,
        };
        Self {
            dtype,
            bytes: bits.to_le_bytes()[..dtype.real().bytes()].repeat(len * dtype.bytes() / dtype.real().bytes()),
        }
    }

    /// Memory for a layout whose elements take `next()` in row-major order. The gaps hold guards.
    pub fn filled(dtype: Type, layout: &Layout, next: &mut dyn FnMut() -> Number) -> Self {
        let mut buffer = Self::guards(dtype, layout.len);
        layout.offsets().for_each(|offset| buffer.set(offset, next()));
        buffer
    }

    /// A layout's elements, in row-major order.
    pub fn gather<'a>(&'a self, layout: &Layout) -> impl Iterator<Item = Number> + 'a {
        layout.offsets().map(|offset| self.get(offset))
    }

    /// The bytes of one element.
    pub(crate) fn raw(&self, offset: usize) -> &[u8] {
        let width = self.dtype.bytes();
        &self.bytes[offset * width..][..width]
    }

    /// Reads one element. A bool gives its byte.
    pub fn get(&self, offset: usize) -> Number {
        match self.dtype {
            Type::U8 | Type::Bool => Number::Int(self.bytes[offset].into()),
            Type::I8 => Number::Int(i8::from_le_bytes(self.read(offset)).into()),
            Type::U16 => Number::Int(u16::from_le_bytes(self.read(offset)).into()),
            Type::I16 => Number::Int(i16::from_le_bytes(self.read(offset)).into()),
            Type::U32 => Number::Int(u32::from_le_bytes(self.read(offset)).into()),
            Type::I32 => Number::Int(i32::from_le_bytes(self.read(offset)).into()),
            Type::U64 => Number::Int(u64::from_le_bytes(self.read(offset)).into()),
            Type::I64 => Number::Int(i64::from_le_bytes(self.read(offset)).into()),
            Type::F8E4M3 | Type::F8E5M2 => Number::Float(float8(self.dtype, self.bytes[offset])),
            Type::C64 => [0, 1].map(|part| f32::from_le_bytes(self.read(2 * offset + part))).into(),
            Type::C128 => [0, 1].map(|part| f64::from_le_bytes(self.read(2 * offset + part))).into(),
            Type::F16 => Number::Float(f16::from_le_bytes(self.read(offset)).to_f64()),
            Type::BF16 => Number::Float(bf16::from_le_bytes(self.read(offset)).to_f64()),
            Type::F32 => Number::Float(f32::from_le_bytes(self.read(offset)).into()),
            Type::F64 => Number::Float(f64::from_le_bytes(self.read(offset))),
        }
    }

    /// Writes one element, converted as a copy would.
    pub fn set(&mut self, offset: usize, number: Number) {
        let number = self.dtype.convert(number);
        match self.dtype {
            Type::Bool | Type::U8 | Type::I8 => self.bytes[offset] = number.int() as u8,
            Type::U16 | Type::I16 => self.write(offset, (number.int() as i16).to_le_bytes()),
            Type::U32 | Type::I32 => self.write(offset, (number.int() as i32).to_le_bytes()),
            Type::U64 | Type::I64 => self.write(offset, (number.int() as i64).to_le_bytes()),
            Type::F8E4M3 | Type::F8E5M2 => {
                // The codes of each sign are in the order of their magnitudes, with NaN last.
                let (x, codes) = (number.float(), std::array::from_fn::<u8, 0x7f, _>(|code| code as u8));
                let below = codes.partition_point(|&code| x.is_nan() || float8(self.dtype, code) < x.abs());
                self.bytes[offset] = below as u8 | u8::from(x.is_sign_negative()) << 7;
            }
            Type::C64 => {
                self.write(2 * offset, (number.float() as f32).to_le_bytes());
                self.write(2 * offset + 1, (number.imag() as f32).to_le_bytes());
            }
            Type::C128 => {
                self.write(2 * offset, number.float().to_le_bytes());
                self.write(2 * offset + 1, number.imag().to_le_bytes());
            }
            Type::F16 => self.write(offset, f16::from_f32(number.float() as f32).to_le_bytes()),
            Type::BF16 => self.write(offset, bf16::from_f32(number.float() as f32).to_le_bytes()),
            Type::F32 => self.write(offset, (number.float() as f32).to_le_bytes()),
            Type::F64 => self.write(offset, number.float().to_le_bytes()),
        }
    }

    fn read<const N: usize>(&self, offset: usize) -> [u8; N] {
        self.bytes.as_chunks().0[offset]
    }

    fn write<const N: usize>(&mut self, offset: usize, bytes: [u8; N]) {
        self.bytes.as_chunks_mut().0[offset] = bytes;
    }
}

/// The value of an 8-bit float's code.
fn float8(dtype: Type, code: u8) -> f64 {
    let (exponent, fraction) = (i32::from(code >> 3 & 15), f64::from(code & 7) / 8.0);
    let magnitude = match (dtype, code & 0x7f) {
        (Type::F8E5M2, bits) => f16::from_bits(u16::from(bits) << 8).to_f64(),
        (_, 0x7f) => f64::NAN,
        (_, 0..8) => fraction / 64.0,
        _ => (1.0 + fraction) * f64::from(1 << exponent) / 128.0,
    };
    if code < 0x80 { magnitude } else { -magnitude }
}
