//! What was found, in words.

use crate::compile::DiskCache;
use crate::context::Hardware;
use crate::load::{cublaslt, driver, nvrtc};

/// The driver, NVRTC, cuBLASLt, the kernel cache and each GPU, one a line: what was found, or why it was not.
pub fn report() -> String {
    let (driver, version) = match driver::get() {
        Ok(found) => found,
        Err(why) => return format!("driver: {why}"),
    };
    let mut lines = vec![format!("driver: CUDA {version}")];
    lines.push(match nvrtc::get() {
        Ok(nvrtc) => format!("NVRTC: {} at {}", nvrtc.version, nvrtc.path.display()),
        Err(why) => format!("NVRTC: {why}"),
    });
    lines.push(match cublaslt::get() {
        Ok(library) => {
            let [major, minor, patch] = [10000, 100, 1].map(|unit| library.number / unit % 100);
            format!("cuBLASLt: {major}.{minor}.{patch} at {}", library.path.display())
        }
        Err(why) => format!("cuBLASLt: {why}; anystride's own kernels serve without it"),
    });
    lines.push(match DiskCache::shared() {
        Ok(cache) => format!("kernel cache: {}", cache.folder.display()),
        Err(why) => format!("kernel cache: none ({why})"),
    });
    // With no GPUs, asking for the first one says so.
    lines.extend((0..Hardware::count(driver).unwrap_or(0).max(1)).map(|index| match Hardware::query(driver, index) {
        Ok(hardware) => match hardware.unsupported() {
            None => format!("cuda:{index}: {hardware}"),
            Some(why) => format!("cuda:{index}: {hardware}; not supported: {why}"),
        },
        Err(why) => format!("cuda:{index}: {why}"),
    }));
    lines.join("\n")
}
