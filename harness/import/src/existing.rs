//! A Parquet or ORC table that engines read as it lies. It is never written to.

use std::collections::HashMap;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result, bail};
use arrow::datatypes::DataType;
use itertools::Itertools;
use layoutbench_formats::types::position_of;
use layoutbench_formats::{Fingerprint, read_footer};
use layoutbench_lake as lake;
use layoutbench_protocol::Column;
use layoutbench_spec::Layout;
use layoutbench_storage as storage;
use layoutbench_tables::snapshot::Declared;
use layoutbench_tables::{Input, Manifest, ManifestFile, ManifestLog, Snapshot, SourceTable, Table, discover};
use rayon::prelude::*;

use crate::definition::Options;
use crate::table::OwnTable;
use crate::view::{self, Readers};

pub struct ExistingTable {
    /// The dataset's table, whose rows it should have.
    pub wanted: SourceTable,
    rows: OwnTable,
    files: Table,
    /// The positions of the files that engines would misread.
    converted: Vec<usize>,
    files_differ: bool,
    /// The dataset's columns, in the types that the files have.
    columns: Vec<Column>,
    partition_keys: Vec<Column>,
}

impl ExistingTable {
    /// Fails unless the files have just the columns of `table`, and perhaps more partition keys.
    pub fn open(snapshot: Snapshot, table: &SourceTable) -> Result<Self> {
        storage::disk_path(&snapshot.table.root).context("an existing layout must be on disk")?;
        let snapshot = if snapshot.log.is_some() { snapshot } else { with_key_types_of(table, snapshot)? };
        let (files, stored) = (snapshot.table.clone(), &snapshot.columns);
        let (fields, root) = (table.schema.fields(), files.root.display());
        let is_foreign = |name: &&String| fields.find(name).is_none() && !files.keys.contains(name);
        if let Some(name) = stored.iter().map(|column| &column.name).find(is_foreign) {
            bail!("{root} has a column `{name}`, which the dataset's `{}` lacks", table.name);
        }
        let column = |name: &String| {
            let found = stored.iter().find(|column| column.name == *name).cloned();
            found.with_context(|| format!("{root} lacks the column `{name}` of the dataset's `{}`", table.name))
        };
        Ok(Self {
            wanted: table.clone(),
            columns: fields.iter().map(|field| column(field.name())).try_collect()?,
            partition_keys: snapshot.partition_keys.clone(),
            converted: Readers::AnyEngine.to_convert(&snapshot),
            files_differ: snapshot.to_table(&table.name)?.files_differ,
            rows: OwnTable::of_snapshot(&table.name, Options::at(files.root.clone()), snapshot)?,
            files,
        })
    }

    pub fn root(&self) -> &Path {
        &self.files.root
    }

    pub fn inputs(&self) -> Result<Vec<Input>> {
        Input::below(&self.files.root, &self.files.partitions)
    }

    /// Text that changes whenever the files do, or the types that they are read in.
    pub fn identity(&self) -> String {
        let types = self.columns.iter().map(|column| &column.data_type).join(", ");
        format!("{}, as {types}", self.rows.identity())
    }

    /// The keys that the files show. The codec is that of the first file, if layouts have a name for it.
    pub fn layout(&self) -> Result<Layout> {
        Self::layout_of(self.rows.snapshot.as_ref().expect("it was opened from one"))
    }

    /// The same for files anywhere.
    pub fn layout_of(snapshot: &Snapshot) -> Result<Layout> {
        let Table { format, keys, .. } = &snapshot.table;
        let first = snapshot.table.paths().next().map(|path| read_footer(&storage::Reader::open(&path)?, *format));
        let codec = first.transpose()?.and_then(|footer| footer.codec());
        let table_format = snapshot.log.as_ref().map(|log| log.snapshot.table.format).unwrap_or_default();
        Ok(Layout { format: *format, table_format, codec, partition_by: keys.clone(), ..Layout::default() })
    }

    /// Links to the table at `link`, and reads all its rows for a manifest. An error of `go_on` stops that.
    pub fn adopt(&self, link: &Path, go_on: impl Fn() -> Result<()> + Sync) -> Result<Manifest> {
        let paths = if self.log().is_some() {
            symlink(self.root(), link)?;
            self.files.paths().map(|path| self.below_root(&path)).try_collect()?
        } else {
            view::link(&self.files, &self.converted, Readers::AnyEngine, link)?
        };
        if !self.converted.is_empty() {
            view::write_copies(&self.rows, &self.converted, &paths, link)?;
        }
        // In the dataset's types, so that it compares with the dataset's.
        let of_piece = |piece| -> Result<Fingerprint> {
            go_on()?;
            self.rows.piece(piece, &self.wanted.schema)?.iter().map(Fingerprint::of).sum()
        };
        let fingerprint = (0..self.rows.pieces.len()).into_par_iter().map(of_piece).sum::<Result<_>>()?;
        let mut rows = vec![0; paths.len()];
        self.rows.pieces.iter().for_each(|piece| rows[piece.file] += piece.rows);
        let files = paths.par_iter().zip(rows).map(|(path, rows)| {
            go_on()?;
            Ok(ManifestFile::describe(link, path, rows)?)
        });
        Ok(Manifest {
            version: Manifest::VERSION,
            writer: "unknown".to_owned(),
            table: self.rows.name.clone(),
            source: self.identity(),
            layout: self.layout()?,
            columns: self.columns.clone(),
            partition_keys: self.partition_keys.clone(),
            rows: self.rows.rows(),
            fingerprint,
            write_seconds: 0.0,
            files: files.collect::<Result<_>>()?,
            log: self.log().map(|log| self.record(log)).transpose()?,
            files_differ: self.files_differ,
            converted_files: (!self.converted.is_empty()).then_some(self.converted.len() as u64),
            reused: true,
        })
    }

    fn log(&self) -> Option<&lake::Snapshot> {
        Some(&self.rows.snapshot.as_ref()?.log.as_ref()?.snapshot)
    }

    fn below_root(&self, file: &Path) -> Result<String> {
        let below = file.strip_prefix(self.root()).with_context(|| {
            format!("{} lies outside its table's folder; measure a copy from `consolidate --out`", file.display())
        })?;
        Ok(below.display().to_string())
    }

    fn record(&self, log: &lake::Snapshot) -> Result<ManifestLog> {
        let folder = self.root().join(lake::log_folder(log.table.format));
        let own = storage::names_below(&folder)?.into_iter().map(|name| folder.join(name));
        let paths: Vec<_> = own.chain(log.delete_files()?).unique().map(|path| self.below_root(&path)).try_collect()?;
        // A writer's drafts come and go.
        let files = paths.par_iter().map(|path| storage::unless_gone(ManifestFile::describe(self.root(), path, 0)));
        let files = files.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
        Ok(ManifestLog { version: log.table.version.id.clone(), location: log.table.logged_location.clone(), files })
    }
}

/// Folders have no types, so a key that the dataset has as a column takes its type from there.
fn with_key_types_of(dataset: &SourceTable, snapshot: Snapshot) -> Result<Snapshot> {
    let fields = dataset.schema.fields();
    let other_type = |key: &Column| {
        let wanted = fields[position_of(&key.name, fields, &Default::default())?].data_type();
        let is_other = *wanted != key.data_type && matches!(wanted, DataType::Utf8 | DataType::Decimal128(..));
        is_other.then(|| (key.name.clone(), wanted.clone()))
    };
    let types: HashMap<_, _> = snapshot.partition_keys.iter().filter_map(other_type).collect();
    if types.is_empty() {
        return Ok(snapshot);
    }
    let mut table = snapshot.table;
    for partition in &mut table.partitions {
        partition.values = discover::partition_values(&partition.relative).map(|(_, value)| value).collect();
    }
    Snapshot::of(table, &Declared { types, ..Declared::default() })
}
