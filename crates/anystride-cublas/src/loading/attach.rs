//! Getting between callers and cuBLAS in a process that is already running.
//!
//! A function is diverted in two steps. Its entry in its library's symbol table is pointed at a stub, so every later
//! binding or `dlsym` gives the stub. Then each word of a loaded object's data that holds the function's address gets
//! the stub's: those are the imports that are bound already, and the pointers that a caller of `dlsym` has kept.
//!
//! `dlsym` is diverted in the same way, and so tells us when cuBLAS may have been loaded since.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use libc::{PF_W, PROT_EXEC, PROT_READ, PROT_WRITE, c_int};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::entry::Target;
use super::lookup;
use super::objects::{self, Object};
use crate::routine::Routine;

/// How much of a segment's data, and of its zeroed part, is searched. Longer ones hold GPU code or a program's arrays.
const SEARCHED_BYTES: usize = 32 << 20;
const WORD: usize = size_of::<usize>();

static ATTACHED: AtomicBool = AtomicBool::new(false);
/// The loader's count of loads when we last looked for cuBLAS.
static LOADS_SEEN: AtomicU64 = AtomicU64::new(0);

/// Diverts the copies of cuBLAS that are loaded now, and those that will be.
pub fn attach() {
    // Afterwards the search for it would find our own.
    lookup::next();
    ATTACHED.store(true, Relaxed);
    follow_loads();
}

/// Diverts what has been loaded since the last call, if we are attached.
pub fn follow_loads() {
    static BUSY: Mutex<()> = Mutex::new(());
    if !ATTACHED.load(Relaxed) || LOADS_SEEN.load(Relaxed) == objects::loads() {
        return;
    }
    // Our caller may hold the loader's lock, for which the busy thread waits.
    let Some(_busy) = BUSY.try_lock() else { return };
    let is_first = LOADS_SEEN.swap(objects::loads(), Relaxed) == 0;

    let (mut stubs, mut pages) = (FxHashMap::default(), None);
    objects::visit_all(|object| {
        let wanted = object.is_cublas() || is_first && is_c_library(object);
        for definition in wanted.then(|| object.definitions()).into_iter().flatten() {
            let address = definition.address;
            let stub = match Routine::position(definition.name) {
                Some(routine) if Target::behind(address).is_none() => Target { routine, address }.stub(),
                None if definition.name == b"dlsym" => lookup::stub as *const () as usize,
                _ => continue,
            };
            let [old, new] = [address, stub].map(|address| address.wrapping_sub(object.base()));
            pages.get_or_insert_with(Pages::read).replace(definition.offset_at, old, new);
            stubs.insert(address, stub);
        }
    });
    if !stubs.is_empty() {
        replace_pointers(&stubs);
    }
}

/// Whether it may be the one that defines `dlsym`, which moved to libc in glibc 2.34.
fn is_c_library(object: &Object) -> bool {
    [&b"/libc.so.6"[..], b"/libdl.so.2"].iter().any(|name| object.path().to_bytes().ends_with(name))
}

/// Replaces each of these addresses with its stub's, in the data of everything but cuBLAS and ourselves.
fn replace_pointers(stubs: &FxHashMap<usize, usize>) {
    let mut bases = Vec::new();
    objects::visit_all(|object| bases.push(object.base()));
    // Another thread may be relocating one of those. This waits for it, and what loads later binds to the stubs.
    // SAFETY: the name is a C string.
    unsafe { lookup::next()(libc::RTLD_DEFAULT, c"malloc".as_ptr()) };
    let pages = Pages::read();
    objects::visit_all(|object| {
        if !bases.contains(&object.base()) || object.is_ours() || object.is_cublas() {
            return;
        }
        for (header, memory) in object.segments().filter(|(header, _)| header.p_flags & PF_W != 0) {
            let zeroed = memory.start + header.p_filesz as usize;
            for part in [memory.start..zeroed, zeroed..memory.end] {
                let searched = part.start.next_multiple_of(WORD)..part.end.min(part.start + SEARCHED_BYTES);
                pages.readable(searched).for_each(|words| replace_in(words, stubs, &pages));
            }
        }
    });
}

fn replace_in(words: Range<usize>, stubs: &FxHashMap<usize, usize>, pages: &Pages) {
    let (least, most) = stubs.keys().fold((usize::MAX, 0), |(least, most), &at| (least.min(at), most.max(at)));
    let mut at = words.start;
    while at < words.end {
        // SAFETY: the word is aligned and readable. Its owner may be writing it, and then either value will do.
        let value = unsafe { (at as *const usize).read_volatile() };
        if least <= value
            && value <= most
            && let Some(&stub) = stubs.get(&value)
        {
            pages.replace(at, value, stub);
        }
        at += WORD;
    }
}

/// The process's mappings, and what each permits.
struct Pages(Vec<(Range<usize>, c_int)>);

impl Pages {
    fn read() -> Self {
        let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
        let mapping = |line: &str| {
            let (start, rest) = line.split_once('-')?;
            let (end, flags) = rest.split_once(' ')?;
            let granted = flags.bytes().zip([PROT_READ, PROT_WRITE, PROT_EXEC]).filter(|&(flag, _)| flag != b'-');
            let [start, end] = [start, end].map(|digits| usize::from_str_radix(digits, 16).ok());
            Some((start?..end?, granted.map(|(_, bit)| bit).sum()))
        };
        Self(String::from_utf8_lossy(&maps).lines().filter_map(mapping).collect())
    }

    /// The parts of a range that can be read.
    fn readable(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let readable = self.0.iter().filter(|(_, protection)| protection & PROT_READ != 0);
        readable.map(move |(pages, _)| pages.start.max(range.start)..pages.end.min(range.end))
    }

    /// Changes an aligned word from `old` to `new`, even on a read-only page, unless the system forbids that.
    fn replace(&self, at: usize, old: usize, new: usize) {
        let Some(&(_, protection)) = self.0.iter().find(|(pages, _)| pages.contains(&at)) else { return };
        // SAFETY: the page is mapped, and keeps every permission that it had. Whoever reads the word gets a function
        // that does the same with either value.
        unsafe {
            let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let protect = |protection| libc::mprotect((at / page * page) as *mut _, page, protection) == 0;
            if protect(protection | PROT_WRITE) {
                _ = AtomicUsize::from_ptr(at as *mut usize).compare_exchange(old, new, Relaxed, Relaxed);
                protect(protection);
            }
        }
    }
}
