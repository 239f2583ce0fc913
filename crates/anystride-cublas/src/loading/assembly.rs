//! What depends on the processor. Every routine's arguments are integers and pointers, so one entry serves them all.

use std::arch::naked_asm;
use std::ffi::CStr;

use super::entry::{STUBS, dispatch};

/// The bytes from one stub to the next.
pub const STUB_PITCH: usize = 16;

/// How many arguments come in registers.
pub const REGISTERS: usize = if cfg!(target_arch = "x86_64") { 6 } else { 8 };

/// The version of `dlsym` that every glibc has.
pub const DLSYM_VERSION: &CStr = if cfg!(target_arch = "x86_64") { c"GLIBC_2.2.5" } else { c"GLIBC_2.17" };

/// The instructions of a way in: they put its number in a spare register, and jump to `{enter}`.
#[cfg(target_arch = "x86_64")]
macro_rules! way_in {
    ($number:literal) => {
        concat!("mov r11d, ", $number, "; jmp {enter}")
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! way_in {
    ($number:literal) => {
        concat!("mov w9, #", $number, "; b {enter}")
    };
}

pub(crate) use way_in;

/// The first ways in, which are numbered from 0.
#[unsafe(naked)]
pub extern "C" fn stubs() {
    naked_asm!(
        ".set .Lanystride_stub, 0",
        ".rept {count}",
        "3:",
        way_in!(".Lanystride_stub"),
        ".org 3b + {pitch}",
        ".set .Lanystride_stub, .Lanystride_stub + 1",
        ".endr",
        count = const STUBS,
        pitch = const STUB_PITCH,
        enter = sym enter,
    )
}

/// Saves a call's `Frame`, asks `dispatch` about it, and then returns a value or jumps on.
///
/// A jump leaves the registers and the stack as they came, and so the return address, by which `dlsym` knows whose
/// scope to search.
#[unsafe(naked)]
pub extern "C" fn enter() {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16; .cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "push r9; push r8; push rcx; push rdx; push rsi; push rdi",
        "mov edi, r11d; mov rsi, rsp",
        "call {dispatch}",
        "mov r11, rdx",
        "pop rdi; pop rsi; pop rdx; pop rcx; pop r8; pop r9; pop rbp",
        ".cfi_def_cfa rsp, 8",
        "test r11, r11; jz 2f",
        "jmp r11",
        "2: ret",
        ".cfi_endproc",
        dispatch = sym dispatch,
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        ".cfi_startproc",
        "stp x0, x1, [sp, #-80]!",
        ".cfi_def_cfa_offset 80",
        "stp x2, x3, [sp, #16]; stp x4, x5, [sp, #32]; stp x6, x7, [sp, #48]; stp x29, x30, [sp, #64]",
        ".cfi_offset x29, -16; .cfi_offset x30, -8",
        "add x29, sp, #64",
        "mov w0, w9; mov x1, sp",
        "bl {dispatch}",
        "mov x9, x0; mov x16, x1",
        "ldp x2, x3, [sp, #16]; ldp x4, x5, [sp, #32]; ldp x6, x7, [sp, #48]; ldp x29, x30, [sp, #64]",
        "ldp x0, x1, [sp], #80",
        ".cfi_def_cfa_offset 0; .cfi_restore x29; .cfi_restore x30",
        "cbz x16, 2f",
        "br x16",
        "2: mov x0, x9; ret",
        ".cfi_endproc",
        dispatch = sym dispatch,
    );
}
