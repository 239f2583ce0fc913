//! NVRTC, which needs neither a driver nor a GPU.

use std::ffi::{CStr, CString, c_char, c_int};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anystride_core::{Error, ErrorKind, Result, error, fail};
use libloading::Library;

use super::search::{self, Wanted};
use super::{Version, driver};

handles!(Program);

functions! {
    Functions {
        fn nvrtcVersion(*mut c_int, *mut c_int);
        fn nvrtcGetErrorString(u32) -> *const c_char;
        fn nvrtcGetNumSupportedArchs(*mut c_int);
        fn nvrtcGetSupportedArchs(*mut c_int);
        fn nvrtcCreateProgram(
            *mut Program, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char,
        );
        fn nvrtcDestroyProgram(*mut Program);
        fn nvrtcCompileProgram(Program, c_int, *const *const c_char);
        fn nvrtcGetProgramLogSize(Program, *mut usize);
        fn nvrtcGetProgramLog(Program, *mut u8);
        fn nvrtcGetCUBINSize(Program, *mut usize);
        fn nvrtcGetCUBIN(Program, *mut u8);
        fn nvrtcGetPTXSize(Program, *mut usize);
        fn nvrtcGetPTX(Program, *mut u8);
    }
}

const WANTED: Wanted = Wanted { title: "NVRTC", variable: "ANYSTRIDE_NVRTC", file: "libnvrtc.so", wheel: "cuda_nvrtc" };

/// The run-time compiler.
pub struct Nvrtc {
    functions: Functions,
    pub version: Version,
    pub path: PathBuf,
    /// The size of its file, which tells apart builds that report the same version.
    pub build: u64,
    /// The compute capabilities that it knows, such as 90.
    pub architectures: Vec<u32>,
}

/// Everything that decides what NVRTC gives.
#[derive(Hash)]
pub struct Input<'a> {
    pub file: &'a str,
    pub source: &'a str,
    /// Each header's name and text. Neither this list nor the next is empty.
    pub headers: Vec<(&'a str, &'a str)>,
    pub options: Vec<String>,
    /// Whether to give PTX in place of machine code.
    pub ptx: bool,
}

/// The best copy that the driver, if there is one, can serve.
pub fn get() -> Result<&'static Nvrtc> {
    static NVRTC: OnceLock<Result<Nvrtc>> = OnceLock::new();
    let find = || WANTED.find(driver::get().ok().map(|(_, version)| version), Nvrtc::new);
    NVRTC.get_or_init(|| find().map_err(|why| error(ErrorKind::Unavailable, why))).as_ref().map_err(Error::clone)
}

impl Nvrtc {
    fn new(library: &'static Library, name: &Path) -> Result<(Self, Version), String> {
        let functions = Functions::resolve(library)?;
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: each writes integers, the last as many as were counted.
        let architectures = unsafe {
            (functions.nvrtcVersion)(&mut major, &mut minor);
            (functions.nvrtcGetNumSupportedArchs)(&mut count);
            let mut architectures = vec![0u32; count as usize];
            (functions.nvrtcGetSupportedArchs)(architectures.as_mut_ptr().cast());
            architectures
        };
        let version = Version { major: major as u32, minor: minor as u32 };
        let path = search::file_of(functions.nvrtcVersion as *const ()).unwrap_or_else(|| name.to_owned());
        // NVRTC opens its builtins by bare name, and some wheels give the loader no path to them.
        if let Ok(builtins) = search::open(&path.with_file_name(format!("libnvrtc-builtins.so.{version}"))) {
            std::mem::forget(builtins);
        }
        let build = path.metadata().map_or(0, |file| file.len());
        Ok((Self { functions, version, path, build, architectures }, version))
    }

    /// Compiles one source file, and gives the image with the compiler's log.
    pub fn compile(&self, input: &Input) -> Result<(Vec<u8>, String)> {
        let f = &self.functions;
        let (main, _owners) = c_strings([input.source, input.file]);
        let (names, _owners) = c_strings(input.headers.iter().map(|header| header.0));
        let (texts, _owners) = c_strings(input.headers.iter().map(|header| header.1));
        let (options, _owners) = c_strings(input.options.iter().map(String::as_str));
        let mut program = Program::default();
        // SAFETY: the strings outlive the calls, each buffer has the size that NVRTC asked for, and the program is
        // destroyed once, after its last use.
        unsafe {
            let (source, file, count) = (main[0], main[1], names.len() as c_int);
            let status = (f.nvrtcCreateProgram)(&mut program, source, file, count, texts.as_ptr(), names.as_ptr());
            if status != 0 {
                fail!(Device, "NVRTC could not read {}: {}", input.file, self.meaning(status));
            }
            let status = (f.nvrtcCompileProgram)(program, options.len() as c_int, options.as_ptr());
            let fetch = |size_of: unsafe extern "C" fn(_, _) -> u32, get: unsafe extern "C" fn(_, _) -> u32| {
                let mut size = 0usize;
                size_of(program, &raw mut size);
                let mut bytes = vec![0u8; size];
                if size > 0 {
                    get(program, bytes.as_mut_ptr());
                }
                bytes
            };
            let log = fetch(f.nvrtcGetProgramLogSize, f.nvrtcGetProgramLog);
            let log = String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n']).to_owned();
            let image = match (status, input.ptx) {
                (0, false) => fetch(f.nvrtcGetCUBINSize, f.nvrtcGetCUBIN),
                (0, true) => fetch(f.nvrtcGetPTXSize, f.nvrtcGetPTX),
                _ => Vec::new(),
            };
            (f.nvrtcDestroyProgram)(&mut program);
            if image.is_empty() {
                let (meaning, options) = (self.meaning(status), input.options.join(" "));
                fail!(Device, "NVRTC {} did not compile {} with {options}: {meaning}\n{log}", self.version, input.file);
            }
            Ok((image, log))
        }
    }

    fn meaning(&self, status: u32) -> String {
        // SAFETY: it gives a static string for any status.
        unsafe { CStr::from_ptr((self.functions.nvrtcGetErrorString)(status)) }.to_string_lossy().into_owned()
    }
}

/// An array of C strings, and what owns them.
fn c_strings<'a>(texts: impl IntoIterator<Item = &'a str>) -> (Vec<*const c_char>, Vec<CString>) {
    let owners: Vec<_> = texts.into_iter().map(|text| CString::new(text).unwrap_or_default()).collect();
    (owners.iter().map(|text| text.as_ptr()).collect(), owners)
}
