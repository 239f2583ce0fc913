//! NumPy's .npz format: a zip archive of .npy files, stored or deflated.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};

use anyhow::{Context, Result};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::archive::Archive;
use super::{Header, Source, npy};

/// How a zip archive begins: with a member, or else with the end of an empty list. A cut file may lack the last byte.
pub const MAGICS: [&[u8]; 2] = [b"PK\x03", b"PK\x05"];

pub struct Npz {
    zip: ZipArchive<Box<dyn Source>>,
    /// Each array's place among the members.
    members: BTreeMap<String, usize>,
}

impl Npz {
    pub(super) fn open(file: Box<dyn Source>) -> Result<Self> {
        let mut zip = ZipArchive::new(file).context("truncated or damaged: its list of arrays cannot be read")?;
        let mut members = BTreeMap::new();
        for place in 0..zip.len() {
            let member = zip.name_for_index(place).unwrap_or_default().to_owned();
            let mut start = [0; npy::MAGIC.len()];
            if let Some(name) = member.strip_suffix(".npy") {
                members.insert(name.to_owned(), place);
            } else if zip.by_index(place).is_ok_and(|mut file| file.read_exact(&mut start).is_ok())
                && start == npy::MAGIC
            {
                members.entry(member).or_insert(place);
            }
        }
        Ok(Self { zip, members })
    }

    /// An array's header, and what follows it.
    fn member(&mut self, name: &str) -> Result<(Header, impl Read)> {
        let mut member = self.zip.by_index(self.members[name])?;
        let length = member.size();
        Ok((npy::read_header(&mut member, length)?, member))
    }
}

impl Archive for Npz {
    fn names(&self) -> Vec<String> {
        self.members.keys().cloned().collect()
    }

    fn header(&mut self, name: &str) -> Result<Header> {
        Ok(self.member(name)?.0)
    }

    fn read(&mut self, name: &str, skipped: u64, elements: &mut [u8]) -> Result<()> {
        let (_, mut member) = self.member(name)?;
        let mut read = || {
            io::copy(&mut member.by_ref().take(skipped), &mut io::sink())?;
            member.read_exact(elements)?;
            // Reading on to the end checks the archive's checksum.
            io::copy(&mut member, &mut io::sink())
        };
        read().map(drop).context("damaged")
    }
}

/// Writes every other member of `old` as it is, and then an array whose .npy file is `parts`.
pub fn write(to: &File, old: Option<Npz>, name: &str, parts: [&[u8]; 2]) -> Result<()> {
    let mut zip = ZipWriter::new(to);
    if let Some(mut old) = old {
        zip.set_raw_comment(old.zip.comment().into())?;
        for place in (0..old.zip.len()).filter(|place| old.members.get(name) != Some(place)) {
            zip.raw_copy_file(old.zip.by_index_raw(place)?)?;
        }
    }
    // As `numpy.savez` does.
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    zip.start_file(format!("{name}.npy"), options)?;
    parts.iter().try_for_each(|part| zip.write_all(part))?;
    zip.finish()?;
    Ok(())
}
