//! The one error type.

use std::fmt;

/// The result of everything that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call was refused or failed. Its message names the cause; [`Error::kind`] is for programs.
#[derive(Clone)]
pub struct Error(Box<(ErrorKind, String)>);

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Shapes that do not go together, or an axis or index that is out of range.
    Shape,
    /// Dtypes that do not go together, or an unknown dtype.
    DType,
    /// Strides that leave the memory given, an output that overlaps itself, or a reshape that would need a copy.
    Layout,
    /// Any other argument that has no meaning, such as a malformed equation or a fractional alpha for integers.
    Argument,
    /// Operands that are in different places.
    Placement,
    /// A device that cannot be used: no driver, no such GPU, or a forked process.
    Unavailable,
    /// Too little memory. The device still works.
    OutOfMemory,
    /// A failure inside the driver or one of the vendor's libraries.
    Device,
    /// A bug in this library. The output may be partly written.
    Internal,
}

impl Error {
    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }
}

/// Makes an error. It is a free function so that it stays out of `anystride`'s API.
#[cold]
pub fn error(kind: ErrorKind, message: impl Into<String>) -> Error {
    Error(Box::new((kind, message.into())))
}

/// Puts the name of the operation that failed before an error's message.
#[cold]
pub fn within(operation: &str, cause: Error) -> Error {
    error(cause.kind(), format!("{operation}: {cause}"))
}

/// Returns an error of the given kind from the enclosing function: `fail!(Shape, "a is {shape:?}")`.
#[macro_export]
macro_rules! fail {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::error($crate::ErrorKind::$kind, format!($($message)+)))
    };
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} error: {self}", self.kind())
    }
}

impl std::error::Error for Error {}
