//! The library's events, and the variables that help with debugging.
//!
//! Events go to the program's `tracing` subscriber. While it has none, ANYSTRIDE_LOG prints them. No subscriber is
//! installed for that, since a process has only one and the program may set its own later.

use std::fmt::Arguments;
use std::sync::LazyLock;

pub use tracing::Level;
use tracing::level_filters::LevelFilter;
use tracing::subscriber::NoSubscriber;

/// Reports an event at the level `WARN`, `INFO` or `DEBUG`, with the arguments of `format!`.
#[macro_export]
macro_rules! log {
    ($level:ident, $($message:tt)*) => {
        if $crate::log::may_be_wanted($crate::log::Level::$level) {
            $crate::log::emit($crate::log::Level::$level, format_args!($($message)*));
        }
    };
}

static PRINTED: LazyLock<LevelFilter> = LazyLock::new(|| {
    setting("ANYSTRIDE_LOG", "off, error, warn, info, debug or trace", |value| value.parse().ok())
        .unwrap_or(LevelFilter::OFF)
});

/// The quick test of [`log!`].
#[inline(always)]
pub fn may_be_wanted(level: Level) -> bool {
    level <= *PRINTED || level <= LevelFilter::current()
}

/// The rest of [`log!`].
#[cold]
pub fn emit(level: Level, message: Arguments<'_>) {
    match level {
        _ if level <= *PRINTED && tracing::dispatcher::get_default(|to| to.is::<NoSubscriber>()) => {
            report(format_args!("{level} {message}"));
        }
        Level::WARN => tracing::warn!(target: "anystride", "{message}"),
        Level::INFO => tracing::info!(target: "anystride", "{message}"),
        _ => tracing::debug!(target: "anystride", "{message}"),
    }
}

/// A variable's value in lower case, unless it is unset or blank.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_lowercase();
    (!value.is_empty()).then_some(value)
}

/// Reads a variable that only helps with debugging, so a bad value is worth a warning but no error.
pub fn setting<T>(name: &str, accepted: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let value = variable(name)?;
    let parsed = parse(&value);
    if parsed.is_none() {
        report(format_args!("ignoring {name}={value}; it takes {accepted}"));
    }
    parsed
}

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic if that is closed.
pub fn report(message: Arguments<'_>) {
    use std::io::Write;
    // The line is made first, so that those of several threads do not mix.
    _ = std::io::stderr().write_all(format!("anystride: {message}\n").as_bytes());
}
