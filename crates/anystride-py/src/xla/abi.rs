//! The part of XLA's C interface for foreign functions that the handler uses, in its version 0.3.
//!
//! Most structs begin with their size and a chain of extensions, and only ever grow at the end.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

pub const VERSION: [c_int; 2] = [0, 3];
/// The kind of extension with which XLA asks a handler for its version, instead of running it.
pub const METADATA: c_int = 1;
/// The kind of an attribute that is a [`Span`] of bytes.
pub const STRING: c_int = 4;

pub const INVALID_ARGUMENT: c_int = 3;
pub const RESOURCE_EXHAUSTED: c_int = 8;
pub const INTERNAL: c_int = 13;

#[repr(C)]
pub struct Prefixed<T> {
    size: usize,
    pub extension: *mut Extension,
    pub fields: T,
}

impl<T> Prefixed<T> {
    pub fn new(fields: T) -> Self {
        Self { size: size_of::<Self>(), extension: ptr::null_mut(), fields }
    }
}

#[repr(C)]
pub struct Extension {
    size: usize,
    pub kind: c_int,
    next: *mut Self,
    /// Only if its kind is [`METADATA`].
    pub metadata: *mut Metadata,
}

#[repr(C)]
pub struct Metadata {
    size: usize,
    pub version: Prefixed<[c_int; 2]>,
    pub traits: u32,
}

#[repr(C)]
pub struct Frame {
    pub api: *const Prefixed<Api>,
    pub context: *mut c_void,
    stage: c_int,
    pub operands: Prefixed<Buffers>,
    pub results: Prefixed<Buffers>,
    pub attributes: Prefixed<Attributes>,
}

#[repr(C)]
pub struct Buffers {
    pub count: i64,
    kinds: *const c_int,
    pub buffers: *const *const Prefixed<Buffer>,
}

/// A row-major array.
#[repr(C)]
pub struct Buffer {
    pub dtype: c_int,
    pub data: *mut u8,
    pub rank: i64,
    pub shape: *const i64,
}

#[repr(C)]
pub struct Attributes {
    pub count: i64,
    pub kinds: *const c_int,
    pub names: *const *const Span,
    pub values: *const *const c_void,
}

#[repr(C)]
pub struct Span {
    pub start: *const u8,
    pub len: usize,
}

/// Null, or an error that its receiver owns.
pub type Failure = *mut c_void;
pub type Function<T> = unsafe extern "C" fn(*mut Prefixed<T>) -> Failure;

#[repr(C)]
pub struct Api {
    version: Prefixed<[c_int; 2]>,
    internal: *const c_void,
    pub create_error: Function<NewError>,
    error_message: *const c_void,
    pub destroy_error: unsafe extern "C" fn(*mut Prefixed<Failure>),
    register_handler: *const c_void,
    pub stream: Function<Query<*mut c_void>>,
    types_and_state: [*const c_void; 4],
    pub allocate: Function<Allocate>,
    pub free: Function<Free>,
    threads_futures_and_run: [*const c_void; 6],
    pub device_ordinal: Function<Query<i32>>,
}

#[repr(C)]
pub struct NewError {
    pub message: *const c_char,
    pub code: c_int,
}

#[repr(C)]
pub struct Query<T> {
    pub context: *mut c_void,
    pub answer: T,
}

#[repr(C)]
pub struct Allocate {
    pub context: *mut c_void,
    pub bytes: usize,
    pub alignment: usize,
    pub data: *mut u8,
}

#[repr(C)]
pub struct Free {
    pub context: *mut c_void,
    pub bytes: usize,
    pub data: *mut u8,
}
