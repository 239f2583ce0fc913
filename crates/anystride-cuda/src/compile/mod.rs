//! From a kernel's source to an image that the driver can load. It needs NVRTC, but no GPU.

mod disk;

use std::hash::Hash;
use std::path::Path;
use std::time::Instant;

use anystride_core::{Result, fail, log};
use xxhash_rust::xxh3::Xxh3Default;

use crate::gpu::Gpu;
use crate::kernel::{Kernel, headers};
use crate::load::Version;
use crate::load::nvrtc::{self, Input};
pub(crate) use disk::DiskCache;

/// What kernels are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Target {
    pub capability: u32,
    /// The GPU is newer than NVRTC, so the driver finishes the job.
    pub ptx: bool,
}

impl Target {
    /// The best target for a GPU, among the capabilities that NVRTC knows.
    pub fn choose(capability: u32, known: &[u32]) -> Self {
        if known.contains(&capability) {
            return Self { capability, ptx: false };
        }
        // Plans for 9.0 use instructions that no later GPU has.
        let older = known.iter().copied().filter(|&older| older < capability && older != 90).max();
        Self { capability: older.unwrap_or(80), ptx: true }
    }

    fn option(self) -> String {
        match self {
            Self { capability, ptx: true } => format!("-arch=compute_{capability}"),
            Self { capability: 90, .. } => "-arch=sm_90a".into(),
            Self { capability, .. } => format!("-arch=sm_{capability}"),
        }
    }
}

/// A kernel's machine code (a cubin) for a GPU, from the disk cache or from NVRTC.
///
/// The error is `Unavailable` if there is no NVRTC, and otherwise holds the compiler's log. This is for tests, so any
/// log is an error: that is how ptxas tells of a loss of speed.
pub fn compile(kernel: &Kernel, gpu: &Gpu) -> Result<Vec<u8>> {
    image(kernel, Target { capability: gpu.capability, ptx: false }, true)
}

/// The major version and the file of the NVRTC that `compile` uses, or why there is none.
pub fn nvrtc_version() -> Result<(u32, &'static Path)> {
    nvrtc::get().map(|nvrtc| (nvrtc.version.major, nvrtc.path.as_path()))
}

pub(crate) fn image(kernel: &Kernel, target: Target, strict: bool) -> Result<Vec<u8>> {
    let nvrtc = nvrtc::get()?;
    let mut options = vec![target.option(), "-std=c++17".into(), "-default-device".into()];
    if nvrtc.version >= (Version { major: 12, minor: 9 }) {
        // NVRTC's own cache would start the driver, and hold a second copy of each kernel.
        options.push("--no-cache".into());
    }
    options.extend(std::env::var("ANYSTRIDE_NVRTC_OPTIONS").unwrap_or_default().split_whitespace().map(String::from));
    let headers = headers();
    let input = Input { file: kernel.file, source: &kernel.text(), headers, options, ptx: target.ptx };

    let mut hasher = Xxh3Default::new();
    (&input, nvrtc.version.major, nvrtc.version.minor, nvrtc.build, strict).hash(&mut hasher);
    let key = hasher.digest128();
    let cache = DiskCache::shared().as_ref().ok();
    if let Some(image) = cache.and_then(|cache| cache.read(key)) {
        log!(DEBUG, "read a kernel from the disk cache: {}", kernel.entry());
        return Ok(image);
    }

    let start = Instant::now();
    let (image, log) = nvrtc.compile(&input)?;
    log!(DEBUG, "compiled a kernel in {:.0?}: {} with {:?}", start.elapsed(), kernel.entry(), kernel.constants);
    if strict && !log.is_empty() {
        fail!(Device, "NVRTC {} remarks on {}: {log}", nvrtc.version, kernel.file);
    } else if !log.is_empty() {
        log!(DEBUG, "NVRTC's log of {}: {log}", kernel.entry());
    }
    if let Some(cache) = cache {
        cache.write(key, &image);
    }
    Ok(image)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_that_nvrtc_does_not_know_gets_portable_ptx() {
        let option = |capability| Target::choose(capability, &[75, 80, 86, 89, 90]).option();
        assert_eq!(
            [86, 87, 90, 120].map(option),
            ["-arch=sm_86", "-arch=compute_86", "-arch=sm_90a", "-arch=compute_89"]
        );
    }
}
