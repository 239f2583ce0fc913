//! Compiled kernels on disk. Whatever goes wrong here costs only a compile.
//!
//! A file holds a checksum and an image. It appears by a rename, so processes need no lock, and a damaged one fails
//! its checksum and is replaced.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use anystride_core::log;
use xxhash_rust::xxh3::xxh3_128;

use crate::tuning::runtime::DISK_CACHE_MEGABYTES;

/// In the name of every file that we write, finished or not. No other file is ever removed.
const MARK: &str = ".kernel";

/// A folder of kernels, bounded in size.
pub struct DiskCache {
    pub folder: PathBuf,
    limit: u64,
}

impl DiskCache {
    /// The cache that the environment asks for, or why there is none.
    pub fn shared() -> &'static Result<Self, String> {
        static CACHE: OnceLock<Result<DiskCache, String>> = OnceLock::new();
        CACHE.get_or_init(|| Self::from_environment().inspect_err(|why| log!(INFO, "no kernel cache: {why}")))
    }

    fn from_environment() -> Result<Self, String> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let megabytes = match variable("ANYSTRIDE_CACHE_MB").map(|text| text.to_string_lossy().trim().parse::<u64>()) {
            Some(Ok(0)) => return Err("ANYSTRIDE_CACHE_MB is 0".into()),
            Some(Ok(megabytes)) => megabytes,
            Some(Err(_)) => {
                log!(WARN, "ANYSTRIDE_CACHE_MB is not a whole number; using {DISK_CACHE_MEGABYTES}");
                DISK_CACHE_MEGABYTES
            }
            None => DISK_CACHE_MEGABYTES,
        };
        let root = variable("ANYSTRIDE_CACHE_DIR")
            .map(PathBuf::from)
            .or_else(|| Some(Path::new(&variable("XDG_CACHE_HOME")?).join("anystride")))
            .or_else(|| Some(std::env::home_dir()?.join(".cache/anystride")))
            .ok_or("there is no home folder; set ANYSTRIDE_CACHE_DIR")?;
        Self::open(root.join("kernels"), megabytes.saturating_mul(1 << 20))
    }

    /// Makes the folder if need be. It is refused if anyone else could put code in it.
    fn open(folder: PathBuf, limit: u64) -> Result<Self, String> {
        let describe = |cause: io::Error| format!("{}: {cause}", folder.display());
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&folder).map_err(describe)?;
        if !is_private(&folder.metadata().map_err(describe)?) {
            return Err(format!("{} belongs to another user, or others can write to it", folder.display()));
        }
        Ok(Self { folder: std::path::absolute(&folder).map_err(describe)?, limit })
    }

    fn path(&self, key: u128) -> PathBuf {
        self.folder.join(format!("{key:032x}{MARK}"))
    }

    /// The image stored under a key, if it is whole.
    pub fn read(&self, key: u128) -> Option<Vec<u8>> {
        let mut file = File::open(self.path(key)).ok()?;
        file.metadata().ok().filter(|about| about.is_file() && about.len() <= self.limit && is_private(about))?;
        let mut bytes = Vec::new();
        io::Read::read_to_end(&mut file, &mut bytes).ok()?;
        match bytes.split_first_chunk() {
            Some((sum, image)) if *sum == checksum(key, image) => {
                // The time orders evictions, and cannot be set in a read-only cache.
                let _ = file.set_modified(SystemTime::now());
                Some(image.to_vec())
            }
            _ => {
                log!(WARN, "{} is damaged, and will be compiled again", self.path(key).display());
                None
            }
        }
    }

    /// Stores an image, and removes the least recently used ones beyond the limit.
    pub fn write(&self, key: u128, image: &[u8]) {
        let store = || -> io::Result<()> {
            let mut file = tempfile::Builder::new().prefix("partial-").suffix(MARK).tempfile_in(&self.folder)?;
            file.write_all(&checksum(key, image))?;
            file.write_all(image)?;
            file.persist(self.path(key))?;
            Ok(())
        };
        if let Err(cause) = store() {
            log!(INFO, "a kernel was not saved in {}: {cause}", self.folder.display());
        }
        self.evict();
    }

    fn evict(&self) {
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        let mut files: Vec<_> = entries
            .filter(|entry| entry.file_name().to_string_lossy().ends_with(MARK))
            .filter_map(|entry| {
                let about = entry.metadata().ok()?;
                Some((about.modified().ok()?, about.len(), entry.path()))
            })
            .collect();
        files.sort_unstable();
        let mut total = 0;
        for (_, bytes, path) in files.into_iter().rev() {
            total += bytes;
            if total > self.limit {
                // Another process may have removed it first.
                let _ = fs::remove_file(path);
            }
        }
    }
}

/// It covers the key, so that a file under the wrong name fails too.
fn checksum(key: u128, image: &[u8]) -> [u8; 16] {
    (xxh3_128(image) ^ key).to_le_bytes()
}

#[cfg(unix)]
fn is_private(about: &fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    // SAFETY: `geteuid` has no preconditions.
    about.uid() == unsafe { libc::geteuid() } && about.mode() & 0o022 == 0
}

#[cfg(not(unix))]
fn is_private(_: &fs::Metadata) -> bool {
    true
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::time::Duration;

    use super::*;

    fn cache(limit: u64) -> (tempfile::TempDir, DiskCache) {
        let root = tempfile::tempdir().unwrap();
        let cache = DiskCache::open(root.path().join("kernels"), limit).unwrap();
        (root, cache)
    }

    #[test]
    fn a_damaged_or_misnamed_file_is_a_miss() {
        let (_root, cache) = cache(1 << 20);
        cache.write(1, b"machine code");
        assert_eq!(cache.read(1).unwrap(), b"machine code");
        fs::copy(cache.path(1), cache.path(2)).unwrap();
        assert_eq!(cache.read(2), None);
        let whole = fs::read(cache.path(1)).unwrap();
        for position in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[position] ^= 1;
            for damaged in [&flipped[..], &whole[..position]] {
                fs::write(cache.path(1), damaged).unwrap();
                assert_eq!(cache.read(1), None);
            }
        }
    }

    #[test]
    fn the_least_recently_used_kernels_go_and_other_files_stay() {
        let (_root, cache) = cache(3500);
        fs::write(cache.folder.join("notes"), [0; 5000]).unwrap();
        for key in 0..3 {
            cache.write(key, &[7; 1000]);
            let time = SystemTime::now() - Duration::from_secs(100 - key as u64);
            File::open(cache.path(key)).unwrap().set_modified(time).unwrap();
        }
        cache.read(0).unwrap();
        cache.write(3, &[7; 1000]);
        assert_eq!([0, 1, 2, 3].map(|key| cache.read(key).is_some()), [true, false, true, true]);
        assert!(cache.folder.join("notes").exists());
    }

    #[test]
    fn the_cache_is_private_and_a_shared_folder_is_refused() {
        let (_root, cache) = cache(1 << 20);
        cache.write(1, b"machine code");
        for path in [cache.folder.clone(), cache.path(1)] {
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
        }
        fs::set_permissions(&cache.folder, fs::Permissions::from_mode(0o777)).unwrap();
        assert!(DiskCache::open(cache.folder.clone(), 1 << 20).is_err_and(|why| why.contains("others can write")));
    }
}
