//! A kernel's source, and the constants that specialise it.

use std::any::type_name;
use std::fmt::{self, Debug, Display, Write};
use std::time::Duration;

use anystride_core::{DType, Storage};
use include_dir::{Dir, include_dir};

use crate::arguments::{Arguments, Field, fields};
use crate::program::Launch;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/kernels");

/// The path and the text of each file that kernels may include. NVRTC has no headers of its own.
pub fn headers() -> Vec<(&'static str, &'static str)> {
    let files = FILES.files().chain(FILES.dirs().flat_map(Dir::files));
    let named = files.filter_map(|file| file.path().to_str().zip(file.contents_utf8()));
    named.filter(|(path, _)| path.ends_with(".cuh")).collect()
}

/// A value that a macro can have. Each new shape writes dozens, for which `Display` would take a tenth of its time.
pub trait Constant {
    /// Appends its text.
    fn write(self, text: &mut String);
}

struct Variant<T>(T);

macro_rules! constants {
    ($([$($generics:tt)*] $type:ty: |$value:pat_param, $text:ident| $write:expr;)*) => {$(
        impl<$($generics)*> Constant for $type {
            #[inline]
            fn write(self, $text: &mut String) {
                let $value = self;
                _ = $write;
            }
        }
    )*};
}

constants! {
    [] &str: |word, text| text.push_str(word);
    [] String: |words, text| text.push_str(&words);
    [] bool: |flag, text| if flag { text.push_str("true") } else { text.push_str("false") };
    [] DType: |dtype, text| text.push_str(dtype.name());
    [] usize: |number, text| text.push_str(itoa::Buffer::new().format(number));
    [] i32: |number, text| text.push_str(itoa::Buffer::new().format(number));
    [] fmt::Arguments<'_>: |words, text| text.write_fmt(words);
    [T: Debug] Variant<T>: |Variant(variant), text| {
        let path = type_name::<T>();
        text.push_str(&path[path.bytes().rposition(|byte| byte == b':').map_or(0, |colon| colon + 1)..]);
        write!(text, "::{variant:?}")
    };
}

/// One specialisation of a kernel. It is compiled as C++17, without fast-math.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// The file under `kernels/` that defines it.
    pub file: &'static str,
    /// A `#define` for each macro that the file reads: numbers, booleans and the names of types.
    pub constants: String,
    /// In a debug build, a `static_assert` for each thing that the planner and the file must agree on.
    pub checks: String,
    index: DType,
}

impl Kernel {
    /// A kernel with the constant that `modes.cuh` reads: its indices and offsets are i32, which is faster, or i64.
    pub fn new(file: &'static str, index: DType) -> Self {
        let kernel = Self { file, constants: String::with_capacity(1024), checks: String::new(), index };
        kernel.with("INDEX", index)
    }

    /// Adds a constant.
    #[must_use]
    #[inline(always)]
    pub fn with(self, name: &str, value: impl Constant) -> Self {
        self.with_prefixed("", name, value)
    }

    /// Adds a constant whose name has two parts.
    #[must_use]
    #[inline(always)]
    pub fn with_prefixed(mut self, prefix: &str, name: &str, value: impl Constant) -> Self {
        self.constants.push_str("#define ");
        self.constants.push_str(prefix);
        self.constants.push_str(name);
        self.constants.push(' ');
        value.write(&mut self.constants);
        self.constants.push('\n');
        self
    }

    /// Adds a variant of an enum that has the same name in the kernel.
    #[must_use]
    #[inline]
    pub fn with_variant<T: Debug>(self, name: &str, variant: T) -> Self {
        self.with(name, Variant(variant))
    }

    /// Adds a condition on the file's own constants and types, which the planner relies on.
    #[must_use]
    pub fn asserting(mut self, condition: impl Display) -> Self {
        if cfg!(debug_assertions) {
            _ = writeln!(self.checks, "static_assert({condition});");
        }
        self
    }

    /// Its launch on this many blocks along x and y, if a grid can hold them. `fields` are those of its `Arguments`.
    pub(crate) fn launch(
        mut self,
        [x, y]: [usize; 2],
        threads: usize,
        shared: usize,
        fields: impl Field,
    ) -> Option<Launch> {
        let grid = [i32::try_from(x).ok()? as u32, u16::try_from(y).ok()?.into(), 1];
        let mut arguments = Arguments::new(self.index, fields);
        self.checks += &std::mem::take(&mut arguments.checks);
        Some(Launch { kernel: self, grid, cluster: 1, threads: threads as u32, shared, overlaps: false, arguments })
    }

    /// The name of its `extern "C"` function, which is the stem of its file's name.
    pub fn entry(&self) -> &'static str {
        let file = self.file.rsplit('/').next().unwrap_or_default();
        file.trim_end_matches(".cu")
    }

    /// What the compiler is given.
    pub fn text(&self) -> String {
        let source = FILES.get_file(self.file).and_then(|file| file.contents_utf8()).unwrap_or_default();
        [&self.constants, "#line 1\n", source, &self.checks].concat()
    }
}

/// The launch that keeps a stream busy for this long.
pub fn wait(time: Duration) -> Launch {
    let arguments = fields! { nanoseconds: time.as_nanos() as i64 };
    Kernel::new("wait.cu", DType::I64).launch([1, 1], 1, 0, arguments).expect("a grid holds one block")
}
