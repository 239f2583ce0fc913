//! The switch, and the environment variables, each read once.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anystride_core::Precision;
use anystride_cuda::{Policy, Terms};

use crate::call::DataType;
use crate::report;

/// The scratch of one GPU, in MiB, unless a variable says otherwise. The host's allocator knows nothing of it.
const SCRATCH_MB: usize = 256;

static ON: AtomicBool = AtomicBool::new(true);

#[inline]
pub fn is_on() -> bool {
    ON.load(Relaxed)
}

/// Gives the state before.
pub fn switch(on: bool) -> bool {
    ON.swap(on, Relaxed)
}

/// A variable's value in lower case, unless it is unset or blank.
pub fn variable(name: &str) -> Option<String> {
    Some(std::env::var_os(name)?.to_string_lossy().trim().to_lowercase()).filter(|value| !value.is_empty())
}

/// We cannot fail a program that never asked for us, so a bad value gets a warning.
fn setting<T>(name: &str, accepted: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let value = variable(name)?;
    parse(&value).or_else(|| {
        report::print(&format!("anystride: ignoring {name}={value}; it takes {accepted}"));
        None
    })
}

/// The terms on which the back end gets every call.
pub fn terms() -> Terms {
    static TERMS: LazyLock<Terms> = LazyLock::new(|| {
        let policy = setting("ANYSTRIDE_TAKE", "faster or all", |value| match value {
            "faster" => Some(Policy::Faster),
            "all" => Some(Policy::Own),
            _ => None,
        });
        let megabytes = setting("ANYSTRIDE_SCRATCH_MB", "a number of MiB", |value| value.parse::<usize>().ok());
        let scratch_cap = megabytes.unwrap_or(SCRATCH_MB).saturating_mul(1 << 20);
        Terms { policy: policy.unwrap_or(Policy::Faster), scratch_cap, ..Terms::DEFAULT }
    });
    *TERMS
}

/// The methods that the environment leaves to a call that asked for these.
pub fn precision(asked: Precision, input: DataType) -> Precision {
    static FORBIDS_TF32: LazyLock<bool> = LazyLock::new(|| variable("NVIDIA_TF32_OVERRIDE").as_deref() == Some("0"));
    static DEMANDS_IEEE: LazyLock<bool> = LazyLock::new(|| {
        let parse = |value: &str| ["ieee", "full"].contains(&value).then_some(value == "ieee");
        setting("ANYSTRIDE_PRECISION", "ieee or full", parse).unwrap_or(false)
    });
    match asked {
        _ if *DEMANDS_IEEE => Precision::Ieee,
        Precision::Tf32 if *FORBIDS_TF32 || input.real() != DataType::F32 => Precision::Full,
        _ => asked,
    }
}
