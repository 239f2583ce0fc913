//! A kernel's source, and the constants that specialise it.

use std::fmt::{Display, Write};

use anystride_core::{DType, Formula};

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
    source!("map/value.cuh"),
    source!("mma.cuh"),
    source!("modes.cuh"),
    source!("reduce/panel.cuh"),
    source!("reduce/warp_sums.cuh"),
    source!("small/image.cuh"),
    source!("small/share.cuh"),
    source!("split/lines.cuh"),
    source!("split/strips.cuh"),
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
    /// The macros that the file reads: numbers, booleans and the names of types.
    pub constants: Vec<(&'static str, String)>,
}

impl Kernel {
    /// A kernel with no constants yet.
    pub fn new(source: Source) -> Self {
        Self { source, constants: Vec::new() }
    }

    /// Adds a constant.
    #[must_use]
    pub fn with(mut self, name: &'static str, value: impl Display) -> Self {
        self.constants.push((name, value.to_string()));
        self
    }

    /// Adds the constants that `formula.cuh` reads.
    #[must_use]
    pub fn with_formula(self, formula: &Formula) -> Self {
        self.with("INPUT", formula.input())
            .with("OUT", formula.out())
            .with("ADDEND", formula.addend().unwrap_or(formula.out()))
            .with("HAS_ADDEND", formula.addend().is_some())
            .with("ACTIVATION", format_args!("Activation::{:?}", formula.activation))
    }

    /// Adds the constant that `modes.cuh` reads.
    #[must_use]
    pub fn with_index(self, index: IndexWidth) -> Self {
        self.with("INDEX", if index == IndexWidth::Narrow { DType::I32 } else { DType::I64 })
    }

    /// The name of its `extern "C"` function, which is the stem of its file's name.
    pub fn entry(&self) -> &'static str {
        let file = self.source.name.rsplit('/').next().unwrap_or_default();
        file.trim_end_matches(".cu")
    }

    /// What the compiler is given: the constants, then the file.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for (name, value) in &self.constants {
            let _ = writeln!(text, "#define {name} {value}");
        }
        text + "#line 1\n" + self.source.text
    }
}

/// The width of a kernel's indices and offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IndexWidth {
    /// 32 bits, which is faster.
    Narrow,
    /// 64 bits.
    Wide,
}
