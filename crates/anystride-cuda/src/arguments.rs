//! A kernel's one parameter: a struct that a planner writes field by field, under the kernel's own names.

use std::fmt::{Display, Write};

use anystride_core::{DType, Mode, Operand, PerOperand, count};

use crate::program::{Address, Symbol, TensorMap};

/// A kernel's struct `Arguments`, laid out by C's rules. A struct within it must begin with its most aligned field.
#[derive(Clone, Debug)]
pub struct Arguments {
    /// The struct, with zeros for the symbols.
    pub bytes: Vec<u8>,
    /// What the executor fills in, and at which offsets.
    pub symbols: Vec<(usize, Symbol)>,
    /// In a debug build, a `static_assert` on the offset and the size of each field.
    pub(crate) checks: String,
    /// The type of `Index`.
    index: DType,
    /// The alignment of the struct that is being written.
    alignment: usize,
    /// In a debug build, the field that is being written, as `.rows.modes[0]`.
    path: String,
}

impl Arguments {
    pub(crate) fn new(index: DType, fields: impl Field) -> Self {
        let (bytes, symbols) = (Vec::with_capacity(768), Vec::with_capacity(8));
        let mut arguments = Self { bytes, symbols, checks: String::new(), index, alignment: 1, path: String::new() };
        arguments.nested("", fields);
        if cfg!(debug_assertions) {
            _ = writeln!(arguments.checks, "static_assert(sizeof(Arguments) == {});", arguments.bytes.len());
        }
        arguments
    }

    /// Writes a field or an element, and pads it as a struct is.
    #[inline(always)]
    fn nested(&mut self, step: impl Display, value: impl Field) {
        let (outer, end) = (std::mem::replace(&mut self.alignment, 1), self.path.len());
        if cfg!(debug_assertions) {
            _ = write!(self.path, "{step}");
        }
        value.write(self);
        self.align(self.alignment);
        self.alignment = self.alignment.max(outer);
        self.path.truncate(end);
    }

    #[inline(always)]
    fn align(&mut self, alignment: usize) {
        self.alignment = self.alignment.max(alignment);
        while self.bytes.len() & (alignment - 1) != 0 {
            self.bytes.push(0);
        }
    }

    /// Writes a value that has no fields, and returns its offset.
    #[inline(always)]
    fn put(&mut self, value: &[u8]) -> usize {
        let size = value.len();
        self.align(size.min(64));
        let offset = self.bytes.len();
        self.bytes.extend_from_slice(value);
        if cfg!(debug_assertions) {
            _ = writeln!(self.checks, "CHECK_FIELD({}, {offset}, {size});", &self.path[1..]);
        }
        offset
    }
}

/// A value that a kernel's struct can hold. A `usize` or an `isize` is an `Index`.
pub(crate) trait Field {
    fn write(self, to: &mut Arguments);
}

/// A struct with these fields, in order: `fields! { count, extent: Divisor(5), ..more }`.
macro_rules! fields {
    () => { () };
    (..$more:expr) => { $more };
    ($name:ident $(, $($rest:tt)*)?) => { fields! { $name: $name $(, $($rest)*)? } };
    ($name:ident: $value:expr $(, $($rest:tt)*)?) => {
        $crate::arguments::Fields(stringify!($name), $value, fields! { $($($rest)*)? })
    };
}
pub(crate) use fields;

/// A field's name and value, and the fields after it.
pub(crate) struct Fields<Value, Rest>(pub &'static str, pub Value, pub Rest);

/// An array of the items.
pub(crate) struct Each<Items>(pub Items);

/// A `Divisor` of `modes.cuh`.
pub(crate) struct Divisor(pub usize);

macro_rules! written_as {
    ($([$($generics:tt)*] $type:ty: |$value:pat_param, $to:ident| $write:expr;)*) => {$(
        impl<$($generics)*> Field for $type {
            #[inline(always)]
            fn write(self, $to: &mut Arguments) {
                let $value = self;
                _ = $write;
            }
        }
    )*};
}

written_as! {
    [] (): |(), _to| ();
    [] u32: |word, to| to.put(&word.to_ne_bytes());
    [] i64: |long, to| to.put(&long.to_ne_bytes());
    [] usize: |index, to| index.cast_signed().write(to);
    [] isize: |index, to| if to.index == DType::I32 { (index as u32).write(to) } else { (index as i64).write(to) };
    [] Address: |address, to| Symbol::Pointer(address).write(to);
    [] TensorMap: |map, to| Symbol::TensorMap(Box::new(map)).write(to);
    [Value: Field, Rest: Field] Fields<Value, Rest>: |Fields(name, value, rest), to| {
        to.nested(format_args!(".{name}"), value);
        rest.write(to)
    };
    [Items: IntoIterator<Item: Field>] Each<Items>: |Each(items), to| {
        items.into_iter().enumerate().for_each(|(index, item)| to.nested(format_args!("[{index}]"), item))
    };
    // The `Offsets` of `modes.cuh`, and the pointers of `Operands`.
    [T: Field] PerOperand<T>: |values, to| for (operand, value) in Operand::ALL.into_iter().zip(values) {
        Fields(operand.name(), value, ()).write(to);
    };
}

impl Field for Symbol {
    fn write(self, to: &mut Arguments) {
        let offset = to.put(&[0; 128][..self.size()]);
        to.symbols.push((offset, self));
    }
}

impl Field for Divisor {
    fn write(self, to: &mut Arguments) {
        let (by, shift) = (self.0, self.0.next_power_of_two().trailing_zeros());
        let magic = (((1u128 << shift) - by as u128) << to.index.bits()) / by as u128 + 1;
        fields! { by, magic: magic as usize, shift: shift as usize }.write(to);
    }
}

/// The `Modes` of `modes.cuh`, whose rank is [`rank`] of the same modes.
impl Field for &[Mode] {
    fn write(self, to: &mut Arguments) {
        let loops = if self.is_empty() { &[Mode::UNIT] } else { self };
        let modes = loops.iter().map(|mode| fields! { extent: Divisor(mode.extent), strides: mode.strides() });
        fields! { count: count(self), modes: Each(modes) }.write(to);
    }
}

/// The rank of the `Modes` that holds these modes. No modes are one loop of extent 1.
pub(crate) fn rank(modes: &[Mode]) -> usize {
    modes.len().max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_divisor_divides_every_index_that_fits() {
        for by in [1, 2, 3, 7, 641, 50257, (1 << 30) - 1] {
            let bytes = Arguments::new(DType::I32, Divisor(by)).bytes;
            let [magic, shift] = [4, 8].map(|at| u32::from_ne_bytes(bytes[at..][..4].try_into().unwrap()) as usize);
            for index in [0, 1, by - 1, by, by + 1, 1 << 30, (1 << 31) - 1] {
                assert_eq!((((index * magic) >> 32) + index) >> shift, index / by);
            }
        }
    }

    #[test]
    fn fields_and_structs_are_padded_as_in_c() {
        let inner = fields! { long: 2i64, word: 3u32 };
        let arguments = Arguments::new(DType::I32, fields! { index: 1usize, inner, last: 4u32 });
        let words: Vec<_> = arguments.bytes.chunks(4).map(|word| word[0]).collect();
        assert_eq!(words, [1, 0, 2, 0, 3, 0, 4, 0]);
    }
}
