//! One layout's files, as engines are shown them.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use layoutbench_meter::{Bucket, Links};
use layoutbench_protocol::Table;
use layoutbench_results::{Consolidation, LayoutRecord, TableRecord};
use layoutbench_spec::{Layout, Workload};
use layoutbench_storage::{Location, disk_path, os, split_scheme};
use layoutbench_tables::{Manifest, hive};

/// One layout on disk.
#[derive(Clone)]
pub struct LayoutData {
    pub tables: Vec<Table>,
    pub record: LayoutRecord,
    /// What a meter serves, if the layout has a `storage`.
    pub bucket: Option<Arc<Bucket>>,
    pub folder: PathBuf,
    pub(crate) manifests: Vec<Manifest>,
}

impl LayoutData {
    /// The files on this machine's disk of the tables that `wanted` accepts.
    pub fn files<'a>(&'a self, wanted: impl Fn(&String) -> bool + 'a) -> impl Iterator<Item = PathBuf> + 'a {
        self.manifests
            .iter()
            .filter(move |manifest| wanted(&manifest.table) && disk_path(&self.folder).is_ok())
            .flat_map(|manifest| manifest.all_files().map(|file| self.folder.join(&manifest.table).join(&file.path)))
    }

    /// Readies the files of the `wanted` tables for a cold sample, and tells whether no cache can serve the engine.
    pub fn make_cold(&self, wanted: impl Fn(&String) -> bool) -> Result<bool> {
        if self.bucket.is_none() {
            // The caches of a real store are out of reach.
            let is_local = self.record.store.is_none();
            return Ok(is_local && os::evict(self.files(wanted))?);
        }
        // Every read from the meter takes the profile's time, to which this machine's disk must add nothing.
        let load = |path: PathBuf| {
            let read = File::open(&path).and_then(|mut file| io::copy(&mut file, &mut io::sink()));
            read.map(drop).with_context(|| format!("cannot read {}", path.display()))
        };
        self.files(wanted).try_for_each(load).map(|()| true)
    }

    /// `text` with its paths relative to the layout, so that plans compare between layouts and machines.
    pub fn without_folder(&self, text: &str) -> String {
        // DataFusion writes paths without their store, and without the first slash.
        let Ok(folder) = Location::of(&self.folder) else { return text.to_owned() };
        text.replace(&format!("{}/", folder.key()), "")
    }

    pub fn new(folder: PathBuf, manifests: Vec<Manifest>, layout: &Layout) -> Result<Self> {
        let seconds = manifests.iter().map(|manifest| manifest.write_seconds).sum();
        let record = LayoutRecord {
            tables: manifests.iter().map(|manifest| (manifest.table.clone(), table_record(manifest))).collect(),
            write_seconds: (layout.consolidates.is_none() && layout.existing.is_none()).then_some(seconds),
            consolidation: layout.consolidates.clone().map(|source| Consolidation { source, seconds }),
            store: split_scheme(&folder.to_string_lossy()).map(|(scheme, _)| scheme.to_owned()),
            storage: None,
        };
        let tables = manifests.iter().map(|manifest| manifest.to_table(&folder.join(&manifest.table)));
        Ok(Self { tables: tables.collect::<Result<_>>()?, record, bucket: None, folder, manifests })
    }

    /// These files as the layout `name` presents them.
    pub fn served_as(mut self, workload: &Workload, name: &str, has_users_files: bool) -> Result<Self> {
        if let Some((job, source)) =
            self.record.consolidation.as_mut().zip(workload.layouts[name].consolidates.as_ref())
        {
            job.source.clone_from(source);
        }
        if let Some(storage) = workload.storage(name) {
            self.record.storage = Some(storage.profile()?);
            let links = if has_users_files { Links::Follow } else { Links::Refuse };
            self.bucket = Some(move_to_bucket(&mut self.tables, &self.manifests, links)?);
        }
        Ok(self)
    }
}

/// Moves `tables` to the meter's bucket, which gets the files of their manifests and no other.
fn move_to_bucket(tables: &mut [Table], manifests: &[Manifest], links: Links) -> Result<Arc<Bucket>> {
    let mut bucket = Bucket::default();
    for (table, manifest) in tables.iter_mut().zip(manifests) {
        let files = manifest.all_files().map(|file| file.path.as_str());
        bucket.add(&format!("{}/", table.name), table.location.as_ref(), files, links)?;
        table.location = Bucket::url(&table.name);
    }
    Ok(Arc::new(bucket))
}

fn table_record(manifest: &Manifest) -> TableRecord {
    let folders = manifest.files.iter().filter_map(|file| Path::new(&file.path).parent());
    // A hashed prefix is no part of a partition's name.
    let is_key = |name: &&OsStr| hive::is_partition(name.as_ref());
    let partitions: HashSet<PathBuf> = folders.map(|folder| folder.iter().filter(is_key).collect()).collect();
    TableRecord {
        rows: manifest.rows,
        files: manifest.files.len() as u64,
        partitions: partitions.len() as u64,
        bytes: manifest.bytes(),
        fingerprint: manifest.fingerprint.to_string(),
        converted_files: manifest.converted_files,
        format: Some(manifest.layout.format),
        table_format: Some(manifest.layout.table_format),
    }
}
