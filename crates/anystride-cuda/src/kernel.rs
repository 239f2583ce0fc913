//! A kernel's source, and the constants that specialise it.

use std::fmt::{Display, Write};
use std::time::Duration;

use crate::arguments::{Arguments, Field, IndexWidth, fields};
use crate::program::Launch;

/// A file under `kernels/`.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    /// Its path there, as `#include` names it.
    pub name: &'static str,
    /// Its contents.
    pub text: &'static str,
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Source {}

impl std::hash::Hash for Source {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// Embeds a file under `kernels/`.
macro_rules! source {
    ($name:literal) => {
        $crate::kernel::Source {
            name: $name,
            text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/", $name)),
        }
    };
}
pub(crate) use source;

/// The files that kernels may include. NVRTC has no headers of its own.
#[rustfmt::skip]
pub const HEADERS: &[Source] = &[
    source!("async.cuh"),
    source!("chunk.cuh"),
    source!("formula.cuh"),
    source!("halves/lines.cuh"),
    source!("halves/strips.cuh"),
    source!("map/value.cuh"),
    source!("mma.cuh"),
    source!("modes.cuh"),
    source!("reduce/panel.cuh"),
    source!("reduce/warp_sums.cuh"),
    source!("small/image.cuh"),
    source!("small/share.cuh"),
    source!("tiled/block.cuh"),
    source!("tiled/gather.cuh"),
    source!("tiled/patch.cuh"),
    source!("tiled/pipeline.cuh"),
    source!("tiled/schedule.cuh"),
    source!("tiled/store.cuh"),
    source!("tiled/wgmma.cuh"),
    source!("types.cuh"),
];

/// One specialisation of a kernel. It is compiled as C++17, without fast-math.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// The file that defines it.
    pub source: Source,
    /// A `#define` for each macro that the file reads: numbers, booleans and the names of types.
    pub constants: String,
    /// In a debug build, a `static_assert` for each thing that the planner and the file must agree on.
    pub checks: String,
    index: IndexWidth,
}

impl Kernel {
    /// A kernel with the constant that `modes.cuh` reads.
    pub fn new(source: Source, index: IndexWidth) -> Self {
        let kernel = Self { source, constants: String::with_capacity(768), checks: String::new(), index };
        kernel.with("INDEX", if index == IndexWidth::Narrow { "i32" } else { "i64" })
    }

    /// Adds a constant.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Display) -> Self {
        self.constants.extend(["#define ", name, " "]);
        _ = writeln!(self.constants, "{value}");
        self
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
        Some(Launch { kernel: self, grid, threads: threads as u32, shared, arguments })
    }

    /// The name of its `extern "C"` function, which is the stem of its file's name.
    pub fn entry(&self) -> &'static str {
        let file = self.source.name.rsplit('/').next().unwrap_or_default();
        file.trim_end_matches(".cu")
    }

    /// What the compiler is given.
    pub fn text(&self) -> String {
        [&self.constants, "#line 1\n", self.source.text, &self.checks].concat()
    }
}

/// The launch that keeps a stream busy for this long.
pub fn wait(time: Duration) -> Launch {
    let arguments = fields! { nanoseconds: time.as_nanos() as i64 };
    Kernel::new(source!("wait.cu"), IndexWidth::Wide).launch([1, 1], 1, 0, arguments).expect("a grid holds one block")
}
