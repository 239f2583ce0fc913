//! The index of a sharded model: a JSON file whose `weight_map` gives each array's .safetensors file.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::archive::{Archive, Format};
use super::safetensors::Safetensors;
use super::{Header, Source};

#[derive(Deserialize)]
pub struct Index {
    weight_map: BTreeMap<String, PathBuf>,
    /// A shard is opened when it is first needed, so the others need not have been downloaded.
    #[serde(skip)]
    opened: BTreeMap<PathBuf, Safetensors>,
}

impl Index {
    pub(super) fn open(file: Box<dyn Source>, path: &Path) -> Result<Self> {
        let read = || -> Result<Self> {
            Ok(serde_json::from_str(std::io::read_to_string(file)?.trim_start_matches('\u{feff}'))?)
        };
        let mut index = read().context("not an array file, nor the index of a sharded model")?;
        // The folder is the one that the user named: in a model hub's cache each file is a link to somewhere else.
        index.weight_map.values_mut().for_each(|shard| *shard = path.with_file_name(&shard));
        Ok(index)
    }

    fn in_shard<T>(&mut self, name: &str, action: impl FnOnce(&mut Safetensors) -> Result<T>) -> Result<T> {
        let path = &self.weight_map[name];
        let act = || match self.opened.entry(path.clone()) {
            Entry::Occupied(shard) => action(shard.into_mut()),
            Entry::Vacant(place) => {
                let mut file = File::open(path)?;
                ensure!(Format::of(&mut file)? == Format::Safetensors, "not a .safetensors file");
                action(place.insert(Safetensors::open(Box::new(file))?))
            }
        };
        act().with_context(|| path.display().to_string())
    }
}

impl Archive for Index {
    fn names(&self) -> Vec<String> {
        self.weight_map.keys().cloned().collect()
    }

    fn header(&mut self, name: &str) -> Result<Header> {
        self.in_shard(name, |shard| shard.header(name))
    }

    fn read(&mut self, name: &str, skipped: u64, elements: &mut [u8]) -> Result<()> {
        self.in_shard(name, |shard| shard.read(name, skipped, elements))
    }

    fn shards(&self) -> Vec<PathBuf> {
        self.weight_map.values().cloned().collect()
    }
}
