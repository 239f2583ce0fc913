//! A temporary file that goes even if a signal ends the process.

use std::fs::File;
use std::io;
use std::path::Path;

use tempfile::NamedTempFile;

/// A new file in `folder`, with the permissions of any new file. Only the latest one is guarded against signals.
pub fn create_in(folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix(".anystride-").make_in(folder, |path| {
        #[cfg(unix)]
        remove_on_signal(path)?;
        File::create_new(path)
    })
}

#[cfg(unix)]
fn remove_on_signal(path: &Path) -> io::Result<()> {
    use std::ffi::{CString, c_char, c_int};
    use std::sync::atomic::{AtomicPtr, Ordering};

    static PATH: AtomicPtr<c_char> = AtomicPtr::new(std::ptr::null_mut());

    extern "C" fn remove_and_end(signal: c_int) {
        // SAFETY: a handler may call these three, and `PATH` holds a C string that is never freed.
        unsafe {
            libc::unlink(PATH.load(Ordering::Acquire));
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }

    PATH.store(CString::new(path.as_os_str().as_encoded_bytes())?.into_raw(), Ordering::Release);
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGXFSZ] {
        // SAFETY: the handler is sound on any thread. A signal that is ignored, as under `nohup`, stays so.
        unsafe {
            if libc::signal(signal, libc::SIG_IGN) != libc::SIG_IGN {
                libc::signal(signal, remove_and_end as *const () as libc::sighandler_t);
            }
        }
    }
    Ok(())
}
