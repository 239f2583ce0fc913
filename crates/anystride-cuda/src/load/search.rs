//! Where NVRTC and cuBLASLt are looked for.

use std::collections::HashSet;
use std::env;
use std::error::Error as _;
use std::path::{Path, PathBuf};

use libloading::Library;

use super::Version;

/// The major versions of CUDA that are supported, best first.
const MAJORS: [u32; 2] = [13, 12];

/// A library of the CUDA toolkit.
pub struct Wanted {
    /// Its name in messages.
    pub title: &'static str,
    /// The environment variable that names its file, and so replaces the search.
    pub variable: &'static str,
    /// Its file name, less the major version.
    pub file: &'static str,
    /// Its folder under `nvidia/` in the CUDA 12 wheels.
    pub wheel: &'static str,
}

impl Wanted {
    /// Gives the first copy that `accept` takes and that the driver can serve, or says why there is none.
    pub fn find<T>(
        &self,
        driver: Option<Version>,
        accept: impl Fn(&'static Library, &Path) -> Result<(T, Version), String>,
    ) -> Result<T, String> {
        let serves = |major: u32| match driver {
            Some(driver) if major > driver.major => {
                Err(format!("it is from CUDA {major}, but the driver supports only CUDA {driver}"))
            }
            _ => Ok(()),
        };
        let try_one = |library: Library, path: &Path| {
            let (found, version) = accept(Box::leak(Box::new(library)), path)?;
            serves(version.major).map(|()| found)
        };
        if let Some(path) = variable(self.variable) {
            return open(&path).and_then(|library| try_one(library, &path)).map_err(|why| {
                format!("{} cannot be loaded from {}={}: {why}", self.title, self.variable, path.display())
            });
        }

        let names = MAJORS.map(|major| (major, PathBuf::from(format!("{}.{major}", self.file))));
        let in_process = names.iter().filter(|(_, name)| is_loaded(name)).cloned();
        let folders = self.folders();
        let installed = folders
            .iter()
            .flat_map(|folder| names.iter().map(|(major, name)| (*major, folder.join(name))))
            .filter(|(_, path)| path.is_file());
        let mut refusals = String::new();
        for (major, path) in in_process.chain(installed).chain(names.iter().cloned()) {
            let outcome = if path.is_absolute() {
                serves(major).and_then(|()| open(&path))
            } else {
                // A bare name that the loader does not know is not worth a mention.
                let Ok(library) = open(&path) else { continue };
                Ok(library)
            };
            match outcome.and_then(|library| try_one(library, &path)) {
                Ok(found) => return Ok(found),
                Err(why) => refusals += &format!("; {} was passed over: {why}", path.display()),
            }
        }
        let Self { title, variable, .. } = self;
        let major = driver.map_or(MAJORS[0], |driver| driver.major.min(MAJORS[0]));
        Err(format!(
            "no usable {title} was found in NVIDIA's wheels, conda, CUDA_HOME or the system's libraries{refusals}; \
             install {title} {major}, or set {variable} to its file"
        ))
    }

    /// Wheels, conda, then toolkits.
    fn folders(&self) -> Vec<PathBuf> {
        let wheels = site_packages()
            .into_iter()
            .flat_map(|site| ["cu13", self.wheel].map(|package| site.join("nvidia").join(package).join("lib")));
        let toolkits = ["CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"]
            .into_iter()
            .filter_map(variable)
            .chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from))
            .flat_map(|root| [root.join("lib64"), root.join("lib")]);
        let (found, mut seen) =
            (wheels.chain(toolkits).filter_map(|folder| folder.canonicalize().ok()), HashSet::new());
        found.filter(|folder| seen.insert(folder.clone())).collect()
    }
}

/// An environment variable's value, unless it is empty.
pub fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Opens a library, or gives the loader's reason.
pub fn open(path: &Path) -> Result<Library, String> {
    // SAFETY: NVIDIA's libraries have no initialisers that ask anything of the caller.
    unsafe { Library::new(path) }.map_err(|error| error.source().map_or(error.to_string(), ToString::to_string))
}

/// The folders that Python packages may be installed in, found without running Python.
fn site_packages() -> Vec<PathBuf> {
    let grandparent = |file: PathBuf| Some(file.parent()?.parent()?.to_owned());
    // Our Python extension lies in a package's folder, beside the wheels that it depends on.
    let beside = file_of(site_packages as *const ()).and_then(grandparent);
    let listed = |name| env::split_paths(&env::var_os(name).unwrap_or_default()).collect::<Vec<_>>();
    let interpreters = listed("PATH").into_iter().map(|bin| bin.join("python3")).filter(|python| python.is_file());
    let prefixes = ["VIRTUAL_ENV", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(variable)
        .chain(env::current_exe().into_iter().chain(interpreters).filter_map(grandparent))
        .chain(variable("HOME").map(|home| home.join(".local")))
        .chain([PathBuf::from("/usr/local")]);
    let versions = prefixes.flat_map(|prefix| entries(&prefix.join("lib"), "python3"));
    let sites = versions.flat_map(|python| [python.join("site-packages"), python.join("dist-packages")]);
    // A relative entry would load code from whatever folder the program happens to run in.
    beside.into_iter().chain(listed("PYTHONPATH")).chain(sites).filter(|site| site.is_absolute()).collect()
}

/// The entries of a folder whose names start with `prefix`, sorted.
pub fn entries(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let all = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> =
        all.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix)).map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The file that holds some code of this process.
#[cfg(unix)]
pub fn file_of(code: *const ()) -> Option<PathBuf> {
    use std::os::unix::ffi::OsStrExt;
    // SAFETY: `Dl_info` is plain data, which `dladdr` fills with a name that lives as long as the file is loaded.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(code.cast(), &mut info) != 0 && !info.dli_fname.is_null())
            .then(|| std::ffi::OsStr::from_bytes(std::ffi::CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}

#[cfg(not(unix))]
pub fn file_of(_: *const ()) -> Option<PathBuf> {
    None
}

#[cfg(target_os = "linux")]
fn is_loaded(name: &Path) -> bool {
    // SAFETY: with `RTLD_NOLOAD` no code is loaded or run.
    unsafe { libloading::os::unix::Library::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_ok()
}

#[cfg(not(target_os = "linux"))]
fn is_loaded(_: &Path) -> bool {
    false
}
