//! NVIDIA's libraries, found and opened at run time.
//!
//! All that we use of them is declared here, so no CUDA tool or header has a part in the build. Statuses and enums are
//! plain integers, since a newer library may return values that we do not know.

/// Declares types of handle to a library's objects. The default is null.
macro_rules! handles {
    ($($name:ident),*) => {$(
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq, Eq)]
        pub struct $name(pub *mut std::ffi::c_void);

        // SAFETY: the libraries' objects may be used from any thread, and we never look inside them.
        unsafe impl Send for $name {}
        // SAFETY: as above.
        unsafe impl Sync for $name {}
    )*};
}

/// Declares values of the header's enums. A semicolon ends each enum.
macro_rules! constants {
    ($($($name:ident = $value:literal),*;)*) => { $($(pub const $name: u32 = $value;)*)* };
}

/// Declares a table of a library's functions, which all return a status unless they say otherwise.
macro_rules! functions {
    (@returns) => { u32 };
    (@returns $returns:ty) => { $returns };
    ($(#[$doc:meta])* $table:ident { $(fn $name:ident($($argument:ty),* $(,)?) $(-> $returns:ty)?;)* }) => {
        $(#[$doc])*
        #[allow(non_snake_case)]
        pub struct $table {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> functions!(@returns $($returns)?),)*
        }

        impl $table {
            fn resolve(library: &'static libloading::Library) -> Result<Self, String> {
                Ok(Self {
                    // SAFETY: the signature is that of the vendor's header, and the library is never closed.
                    $($name: *unsafe { library.get(stringify!($name)) }
                        .map_err(|_| concat!("it lacks ", stringify!($name)).to_owned())?,)*
                })
            }
        }
    };
}

pub mod cublaslt;
pub mod driver;
pub mod fork;
pub mod nvrtc;
mod search;

use std::fmt;

/// A library's version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}
