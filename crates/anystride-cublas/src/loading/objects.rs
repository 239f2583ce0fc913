//! The program and the libraries that are loaded, read without `dlopen`.
//!
//! We may be called from a library's initialiser, where a `dlopen` would run other initialisers too early.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::{ControlFlow, Range};
use std::slice;

use libc::{Elf64_Phdr, Elf64_Sym, PT_DYNAMIC, PT_LOAD, dl_phdr_info};

const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_GNU_HASH: usize = 0x6fff_fef5;

/// A loaded file. It stays loaded while [`visit`] shows it.
pub struct Object<'a>(&'a dl_phdr_info);

/// Shows each object in the order of loading, until `look` gives something. `look` must not call the loader.
pub fn visit<T>(mut look: impl FnMut(&Object) -> Option<T>) -> Option<T> {
    type Step<'a> = &'a mut dyn FnMut(&Object) -> ControlFlow<()>;
    unsafe extern "C" fn callback(info: *mut dl_phdr_info, _: usize, step: *mut c_void) -> c_int {
        // SAFETY: the loader gives a valid description, and `step` is the one below.
        unsafe { (*step.cast::<Step>())(&Object(&*info)) }.is_break().into()
    }
    let mut found = None;
    let mut step: Step = &mut |object| {
        found = look(object);
        if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    // SAFETY: the callback and its data agree.
    unsafe { libc::dl_iterate_phdr(Some(callback), (&raw mut step).cast()) };
    found
}

/// Shows every object.
pub fn visit_all(mut look: impl FnMut(&Object)) {
    visit(|object| {
        look(object);
        None::<()>
    });
}

/// Shows the object that an address lies in.
pub fn holder<T>(address: usize, look: impl Fn(&Object) -> T) -> Option<T> {
    visit(|object| object.holds(address).then(|| look(object)))
}

/// How many objects the process has loaded so far.
pub fn loads() -> u64 {
    visit(|object| Some(object.0.dlpi_adds)).unwrap_or(0)
}

impl Object<'_> {
    /// What the loader added to its addresses.
    pub fn base(&self) -> usize {
        self.0.dlpi_addr as usize
    }

    /// Its file, which is empty for the program.
    pub fn path(&self) -> CString {
        // SAFETY: the loader keeps the name while the object is loaded.
        unsafe { CStr::from_ptr(self.0.dlpi_name) }.to_owned()
    }

    /// Whether it is cuBLAS or cuBLASLt, also under the longer name that a wheel may give its own copy.
    pub fn is_cublas(&self) -> bool {
        self.path().to_bytes().rsplit(|&byte| byte == b'/').next().is_some_and(|file| file.starts_with(b"libcublas"))
    }

    /// Whether it is this library.
    pub fn is_ours(&self) -> bool {
        self.holds(loads as *const () as usize)
    }

    fn holds(&self, address: usize) -> bool {
        self.segments().any(|(_, memory)| memory.contains(&address))
    }

    fn headers(&self) -> &[Elf64_Phdr] {
        // SAFETY: the loader describes that many.
        unsafe { slice::from_raw_parts(self.0.dlpi_phdr, self.0.dlpi_phnum.into()) }
    }

    /// Its parts in memory.
    pub fn segments(&self) -> impl Iterator<Item = (&Elf64_Phdr, Range<usize>)> {
        self.headers().iter().filter(|header| header.p_type == PT_LOAD).map(|header| {
            let start = self.base().wrapping_add(header.p_vaddr as usize);
            (header, start..start + header.p_memsz as usize)
        })
    }

    /// The address of the table that has this tag in the dynamic section.
    fn table(&self, tag: usize) -> Option<usize> {
        let header = self.headers().iter().find(|header| header.p_type == PT_DYNAMIC)?;
        let start = self.base().wrapping_add(header.p_vaddr as usize) as *const [usize; 2];
        // SAFETY: the section is loaded, and holds pairs of words.
        let entries = unsafe { slice::from_raw_parts(start, header.p_memsz as usize / 16) };
        let [_, address] = *entries.iter().take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag)?;
        // The loader relocates these in place, unless the section is read-only.
        Some(if self.holds(address) { address } else { self.base().wrapping_add(address) })
    }

    /// The length of the symbol table, which only its hash table tells.
    fn symbol_count(&self) -> Option<usize> {
        // SAFETY: each index lies in the table, by the ELF format.
        let word = |table: usize, index: usize| unsafe { (table as *const u32).add(index).read() as usize };
        let Some(table) = self.table(DT_GNU_HASH) else { return Some(word(self.table(DT_HASH)?, 1)) };
        let [bucket_count, first_hashed, filter_length] = [0, 1, 2].map(|index| word(table, index));
        let buckets = 4 + 2 * filter_length;
        let chains = buckets + bucket_count;
        let last_chain = (buckets..chains).map(|index| word(table, index)).max().filter(|&at| at >= first_hashed)?;
        // An odd hash ends a chain.
        (last_chain..).find(|symbol| word(table, chains + symbol - first_hashed) % 2 == 1).map(|last| last + 1)
    }

    /// What it exports.
    pub fn definitions(&self) -> impl Iterator<Item = Definition<'_>> {
        let tables = || Some((self.table(DT_SYMTAB)?, self.table(DT_STRTAB)?, self.symbol_count()?));
        let (symbols, names, count) = tables().unwrap_or_default();
        (0..count).filter_map(move |index| {
            let entry = (symbols as *const Elf64_Sym).wrapping_add(index);
            // SAFETY: the table has that many entries, and each names a C string.
            let (symbol, name) = unsafe { (*entry, CStr::from_ptr((names + (*entry).st_name as usize) as _)) };
            (symbol.st_shndx != 0).then(|| Definition {
                name: name.to_bytes(),
                address: self.base().wrapping_add(symbol.st_value as usize),
                offset_at: entry as usize + std::mem::offset_of!(Elf64_Sym, st_value),
            })
        })
    }

    /// The address of the export with this name.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.definitions().find(|definition| definition.name == name.as_bytes()).map(|definition| definition.address)
    }
}

/// An entry of a symbol table.
pub struct Definition<'a> {
    pub name: &'a [u8],
    pub address: usize,
    /// Where the table holds the address, less the object's base.
    pub offset_at: usize,
}
