//! The environment variables of this crate, each read once.

use std::sync::{LazyLock, Once};

use anystride_core::fail;
use tracing::level_filters::LevelFilter;

use crate::{Precision, Result};

/// A variable's value in lower case, unless it is unset or blank.
fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_lowercase();
    (!value.is_empty()).then_some(value)
}

/// Reads a variable that only helps with debugging, so a bad value is worth a warning but no error.
fn setting<T>(name: &str, accepted: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let value = variable(name)?;
    let parsed = parse(&value);
    if parsed.is_none() {
        report(format_args!("ignoring {name}={value}; it takes {accepted}"));
    }
    parsed
}

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic if that is closed.
pub fn report(message: std::fmt::Arguments<'_>) {
    use std::io::Write;
    _ = writeln!(std::io::stderr(), "anystride: {message}");
}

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

/// Sends `tracing` events to standard error if ANYSTRIDE_LOG asks for that and the program has no subscriber.
pub fn start_logging() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let accepted = "off, error, warn, info, debug or trace";
        let level = setting("ANYSTRIDE_LOG", accepted, |value| value.parse::<LevelFilter>().ok());
        if let Some(level) = level.filter(|&level| level != LevelFilter::OFF) {
            let subscriber = tracing_subscriber::fmt().with_max_level(level).with_writer(std::io::stderr).finish();
            // A subscriber that the program has already set keeps the events.
            _ = tracing::subscriber::set_global_default(subscriber);
        }
    });
}
