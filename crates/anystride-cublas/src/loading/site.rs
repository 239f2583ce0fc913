//! What a place that calls us would have reached without us. One process may hold CUDA 12's cuBLAS and CUDA 13's.

use std::cell::RefCell;
use std::ffi::{CString, c_int, c_void};
use std::mem::transmute;

use libc::{RTLD_LAZY, RTLD_NEXT, RTLD_NOLOAD};
use rustc_hash::FxHashMap;

use super::entry::Target;
use super::lookup;
use super::objects::{self, Object};
use crate::routine::{Form, ROUTINES};

type HandleGetter<T> = unsafe extern "C" fn(handle: usize, value: *mut T) -> c_int;

/// Reads one attribute of one of cuBLASLt's descriptors.
pub type LtGetter = unsafe extern "C" fn(usize, attribute: c_int, value: *mut u64, size: usize, *mut usize) -> c_int;

/// The functions that read a cuBLAS handle.
#[derive(Clone, Copy)]
pub struct HandleGetters {
    pub stream: HandleGetter<*mut c_void>,
    pub pointer_mode: HandleGetter<c_int>,
    pub math_mode: HandleGetter<c_int>,
}

/// The functions that read cuBLASLt's descriptors.
#[derive(Clone, Copy)]
pub struct LtGetters {
    pub operation: LtGetter,
    pub layout: LtGetter,
}

/// What a routine's own library offers for reading its opaque arguments.
#[derive(Clone, Copy)]
pub enum Getters {
    Handle(HandleGetters),
    Lt(LtGetters),
}

/// One call instruction of the program.
#[derive(Clone, Copy)]
pub struct Site {
    pub target: Target,
    /// `None` if all its calls are passed on.
    pub getters: Option<Getters>,
}

impl Site {
    /// The site that came by this way in, from this thread's memory or else from `find`.
    #[inline]
    pub fn recall(way: usize, return_address: usize, find: impl FnOnce() -> Option<Self>) -> Option<Self> {
        thread_local!(static SITES: RefCell<FxHashMap<[usize; 2], Site>> = RefCell::default());
        let key = [way, return_address];
        // A thread that is ending has lost its memory, and may still make calls.
        SITES.try_with(|sites| sites.borrow().get(&key).copied()).ok().flatten().or_else(|| {
            let site = find()?;
            _ = SITES.try_with(|sites| sites.borrow_mut().insert(key, site));
            Some(site)
        })
    }

    #[cold]
    pub fn new(target: Target, return_address: usize) -> Self {
        // What is remembered of the library must stay true, so this reference to it is never given up.
        objects::holder(target.address, |object| object.path()).map(reopen);
        // cuBLAS calls cuBLASLt with settings that no public getter shows.
        let is_internal = objects::holder(return_address, |object| object.is_cublas()) == Some(true);
        let getters = objects::holder(target.address, |object| getters(object, ROUTINES[target.routine].form));
        Self { target, getters: getters.flatten().filter(|_| !is_internal) }
    }

    /// The site of a call to one of our exports, or `None` if the process has no such routine.
    #[cold]
    pub fn of_export(routine: usize, return_address: usize) -> Option<Self> {
        let name = CString::new(ROUTINES[routine].name).ok()?;
        // SAFETY: the handle is the loader's, and the name is a C string.
        let search = |handle| Some(unsafe { lookup::next()(handle, name.as_ptr()) }).filter(|&address| address != 0);
        let copies = copies(routine);
        let linked = || {
            let caller = reopen(objects::holder(return_address, |object| object.path())?)?;
            search(caller).map(unwrapped).filter(|address| copies.contains(address))
        };
        let address = match copies[..] {
            [] => search(RTLD_NEXT)?,
            [only] => only,
            [first, ..] => linked().unwrap_or(first),
        };
        Some(Self::new(Target { routine, address }, return_address))
    }
}

/// The address of a routine in each copy of cuBLAS that is loaded.
pub fn copies(routine: usize) -> Vec<usize> {
    let mut addresses = Vec::new();
    objects::visit_all(|object| {
        if object.is_cublas() {
            addresses.extend(object.find(ROUTINES[routine].name).map(unwrapped));
        }
    });
    addresses
}

/// The real routine, if the address is a stub's.
fn unwrapped(address: usize) -> usize {
    Target::behind(address).map_or(address, |target| target.address)
}

/// A handle of an object that is loaded.
fn reopen(path: CString) -> Option<*mut c_void> {
    // SAFETY: nothing is loaded, and the object's code is running already.
    Some(unsafe { libc::dlopen(path.as_ptr(), RTLD_LAZY | RTLD_NOLOAD) }).filter(|handle| !handle.is_null())
}

fn getters(library: &Object, form: Form) -> Option<Getters> {
    // SAFETY: the types are those of NVIDIA's headers.
    unsafe {
        let lt = |name| library.find(name).map(|address| transmute::<usize, LtGetter>(address));
        let mode = |name| library.find(name).map(|address| transmute::<usize, HandleGetter<c_int>>(address));
        Some(match form {
            Form::LtMatmul => Getters::Lt(LtGetters {
                operation: lt("cublasLtMatmulDescGetAttribute")?,
                layout: lt("cublasLtMatrixLayoutGetAttribute")?,
            }),
            _ => Getters::Handle(HandleGetters {
                stream: transmute::<usize, HandleGetter<*mut c_void>>(library.find("cublasGetStream_v2")?),
                pointer_mode: mode("cublasGetPointerMode_v2")?,
                math_mode: mode("cublasGetMathMode")?,
            }),
        })
    }
}
