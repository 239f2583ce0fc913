//! The numbered ways in, and what becomes of a call that has come by one.

use std::ffi::c_int;
use std::sync::OnceLock;

use super::assembly::{REGISTERS, STUB_PITCH, stubs};
use super::lookup;
use super::site::Site;
use crate::routine::ROUTINES;
use crate::{serve, settings};

/// The stubs that can be handed out: enough for several copies of cuBLAS in one process.
pub const STUBS: usize = 512;

/// Each way in has a number: the stubs first, then `dlsym`, then the exports in the order of [`ROUTINES`].
pub const DLSYM: usize = STUBS;
/// The number of the first export.
pub const FIRST_EXPORT: usize = DLSYM + 1;

const STATUS_NOT_INITIALIZED: usize = 1;

/// One routine of one copy of cuBLAS.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Target {
    /// Its position in [`ROUTINES`].
    pub routine: usize,
    pub address: usize,
}

/// What each stub stands for.
static TARGETS: [OnceLock<Target>; STUBS] = [const { OnceLock::new() }; STUBS];

impl Target {
    /// The address of a function that stands in for this one, or its own if no stub is left.
    pub fn stub(self) -> usize {
        let number = TARGETS.iter().position(|target| *target.get_or_init(|| self) == self);
        number.map_or(self.address, |number| stubs as *const () as usize + number * STUB_PITCH)
    }

    /// What the stub at this address stands for, if there is one.
    pub fn behind(address: usize) -> Option<Self> {
        TARGETS.get(address.checked_sub(stubs as *const () as usize)? / STUB_PITCH)?.get().copied()
    }
}

/// What `enter` leaves on the stack. The caller's further arguments follow it.
#[repr(C)]
pub struct Frame {
    registers: [usize; REGISTERS],
    frame_pointer: usize,
    return_address: usize,
}

const FRAME_WORDS: usize = size_of::<Frame>() / size_of::<usize>();

/// A call's arguments, to be read in order.
#[derive(Clone, Copy)]
pub struct Arguments {
    frame: *const Frame,
    position: usize,
}

impl Arguments {
    /// Shows these words as a call's arguments.
    #[cfg(test)]
    pub fn with<T>(words: &[i64], look: impl FnOnce(Self) -> T) -> T {
        let stack = [&words[..REGISTERS], &[0; FRAME_WORDS - REGISTERS], &words[REGISTERS..]].concat();
        look(Self { frame: stack.as_ptr().cast(), position: 0 })
    }

    /// The next one, which is a pointer or has 64 bits.
    ///
    /// # Safety
    /// The routine must have one more.
    #[inline]
    pub unsafe fn word(&mut self) -> usize {
        let index = self.position + if self.position < REGISTERS { 0 } else { FRAME_WORDS - REGISTERS };
        self.position += 1;
        // SAFETY: Linux gives each integer argument a word: first the registers', then the stack's.
        unsafe { self.frame.cast::<usize>().add(index).read() }
    }

    /// The next one, which is an `int` or an enum. The upper half of its word holds anything.
    ///
    /// # Safety
    /// As for [`word`](Self::word).
    #[inline]
    pub unsafe fn int(&mut self) -> c_int {
        // SAFETY: the caller's promise.
        unsafe { self.word() as c_int }
    }
}

/// How a call goes on. It is returned in two registers.
#[repr(C)]
pub struct Exit {
    value: usize,
    target: usize,
}

impl Exit {
    /// The caller gets this value.
    pub fn with(value: usize) -> Self {
        Self { value, target: 0 }
    }

    /// The function at this address gets the call, as if we had never been there.
    pub fn to(target: usize) -> Self {
        Self { value: 0, target }
    }
}

/// # Safety
/// The frame must be that of a call to the function with this number.
pub unsafe extern "C" fn dispatch(number: usize, frame: *const Frame) -> Exit {
    // SAFETY: the caller's promise.
    let Frame { registers, return_address, .. } = unsafe { &*frame };
    if number == DLSYM {
        // SAFETY: these are `dlsym`'s two arguments.
        return unsafe { lookup::answer(registers[0] as _, registers[1] as _) };
    }
    let find = || match number.checked_sub(FIRST_EXPORT) {
        Some(routine) => Site::of_export(routine, *return_address),
        None => Some(Site::new(*TARGETS[number].get()?, *return_address)),
    };
    let Some(Site { target, getters }) = Site::recall(number, *return_address, find) else {
        return Exit::with(STATUS_NOT_INITIALIZED);
    };
    let arguments = Arguments { frame, position: 0 };
    // SAFETY: the arguments are this routine's, and the getters are those of its library.
    let serve = |getters| unsafe { serve::serve(&ROUTINES[target.routine], getters, arguments) };
    match getters.filter(|_| settings::is_on()).and_then(serve) {
        Some(status) => Exit::with(status as usize),
        None => Exit::to(target.address),
    }
}
