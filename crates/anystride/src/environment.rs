//! The environment variables of this crate, each read once.

use std::sync::LazyLock;

use anystride_core::fail;
use anystride_core::log::{setting, variable};

use crate::{Precision, Result};

/// The precision that a call gets: ANYSTRIDE_PRECISION=ieee overrides what it asked for.
pub fn precision(asked: Precision) -> Result<Precision> {
    static FORCED: LazyLock<Result<Option<Precision>>> =
        LazyLock::new(|| match variable("ANYSTRIDE_PRECISION").as_deref() {
            None | Some("full") => Ok(None),
            Some("ieee") => Ok(Some(Precision::Ieee)),
            Some(other) => fail!(Argument, "ANYSTRIDE_PRECISION is `{other}`; it takes `ieee` or `full`"),
        });
    Ok(FORCED.clone()?.unwrap_or(asked))
}

/// Whether ANYSTRIDE_LEAKS asks for the live allocations at exit.
pub fn reports_leaks() -> bool {
    setting("ANYSTRIDE_LEAKS", "0 or 1", |value| ["0", "1"].contains(&value).then_some(value == "1")).unwrap_or(false)
}

/// The serial number at which ANYSTRIDE_BREAK_ON_ALLOC asks to stop.
pub fn break_on_allocation() -> Option<u64> {
    static SERIAL: LazyLock<Option<u64>> =
        LazyLock::new(|| setting("ANYSTRIDE_BREAK_ON_ALLOC", "a serial number", |value| value.parse().ok()));
    *SERIAL
}
