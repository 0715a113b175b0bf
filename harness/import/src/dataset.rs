//! A user's tables as one dataset.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use layoutbench_lake::is_catalog_url;
use layoutbench_spec::{Growth, read_text, yaml};
use layoutbench_storage::split_scheme;
use layoutbench_tables::{Batches, Input, Snapshot, Source, SourceTable};

use crate::definition::{Definition, Entry, Options};
use crate::find::{self, Found};
use crate::table::OwnTable;
use crate::{catalog, columnar};

/// A table with fewer rows than the largest one's divided by this is taken for a dimension, and is not sampled.
const SMALL_TABLE_RATIO: u64 = 10;

/// Tables whose files are listed, and not yet read.
pub struct Dataset {
    pub(crate) tables: Vec<(String, Options, Found)>,
    /// Where the tables are looked for, and where their links lead.
    inputs: Vec<Input>,
    has_one_table: bool,
    unwanted: Vec<String>,
    notes: Vec<String>,
}

/// Tables whose types and sizes are known.
pub struct OwnData {
    described: Vec<SourceTable>,
    tables: Vec<OwnTable>,
    unopened: Vec<String>,
    inputs: Vec<Input>,
    /// What a user should know of how the files were read.
    pub notes: Vec<String>,
}

impl Dataset {
    /// Lists a folder of tables, one table's folder or file, or what a dataset file points to.
    ///
    /// If `wanted` names some of the tables, in any case, the others are left alone.
    pub fn find(path: &Path, wanted: &[String]) -> Result<Self> {
        let is_defined = path.is_file() && !find::is_data_file(path);
        let (mut tables, mut skipped, mut notes) = (Vec::new(), Vec::new(), Vec::new());
        let mut all = if is_defined {
            defined_tables(path)?
        } else {
            catalog::tables(path, wanted, &mut skipped, &mut notes)?
                .into_iter()
                .map(|(name, path)| (name, Options::at(path)))
                .collect()
        };
        // A table can be a link to a folder elsewhere.
        let paths = all.iter().map(|(_, table)| table.path.clone()).chain((!is_defined).then(|| path.to_owned()));
        let inputs = Input::at(paths.filter(|path| !is_catalog_url(path)))?;
        let mut count = all.len();
        let is_wanted = |name: &String| wanted.iter().any(|other| other.eq_ignore_ascii_case(name));
        let mut unwanted = Vec::new();
        if all.iter().any(|(name, _)| is_wanted(name)) {
            unwanted.extend(all.extract_if(.., |(name, _)| !is_wanted(name)).map(|(name, _)| name));
        }
        for (name, options) in all {
            match find::files(&options, &mut skipped).with_context(|| format!("table `{name}`"))? {
                Some(found) => tables.push((name, options, found)),
                None if is_defined => bail!("table `{name}`: {}; declare its `format`", no_data(&options.path)),
                None => count -= 1,
            }
        }
        ensure!(!tables.is_empty(), no_data(path));
        let note = |first: &PathBuf| {
            format!(
                "files that are no part of a table are left out ({} in all), such as {}",
                skipped.len(),
                first.display()
            )
        };
        notes.extend(skipped.first().map(note));
        Ok(Self { tables, inputs, unwanted, has_one_table: count == 1, notes })
    }

    /// The snapshot of a table that is in Parquet or ORC, or with `or_only` of the only table, whatever its name.
    pub fn stored(&self, table: &str, or_only: bool) -> Result<Option<Snapshot>> {
        let named = self.tables.iter().find(|(name, ..)| name.eq_ignore_ascii_case(table));
        let only = self.tables.first().filter(|_| or_only && self.has_one_table);
        match named.or(only) {
            Some((_, options, Found::Columnar(files))) => columnar::snapshot(files.clone(), options).map(Some),
            Some((.., Found::Logged(table))) => Snapshot::of_log(table).map(Some),
            _ => Ok(None),
        }
    }

    /// Reads footers and scans text. A `scale` below 1 takes that share of the large tables' rows.
    pub fn open(self, scale: f64) -> Result<OwnData> {
        self.open_at(scale, Growth::Rows)
    }

    /// As [`Self::open`]. The share of a history is its newest days.
    pub fn open_at(self, scale: f64, growth: Growth) -> Result<OwnData> {
        ensure!(
            scale <= 1.0,
            "your own data cannot be scaled up to {scale}: a scale below 1 takes a sample of it, and `capacity` predicts \
             for a larger one with `predict: {scale}`"
        );
        let (mut tables, mut notes, mut inputs) = (Vec::new(), self.notes, self.inputs);
        for (name, options, found) in self.tables {
            inputs.extend(match &found {
                Found::Columnar(table) => Input::below(&options.path, &table.partitions)?,
                Found::Text { partitions, .. } => Input::below(&options.path, partitions)?,
                Found::Logged(table) => Input::at([table.root.clone()])?,
            });
            let mut own_notes = Vec::new();
            tables.push(
                OwnTable::open(&name, options, found, &mut own_notes).with_context(|| format!("table `{name}`"))?,
            );
            notes.extend(own_notes.into_iter().map(|note| format!("table `{name}`: {note}")));
        }
        if scale < 1.0 {
            notes.push(sample(&mut tables, scale, growth)?);
        }
        let describe =
            |table: &OwnTable| table.describe(self.has_one_table).with_context(|| format!("table `{}`", table.name));
        Ok(OwnData {
            described: tables.iter().map(describe).try_collect()?,
            tables,
            unopened: self.unwanted,
            inputs,
            notes,
        })
    }
}

fn no_data(path: &Path) -> String {
    let is_empty = path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() == 0);
    format!(
        "{} {}",
        path.display(),
        if is_empty { "is empty" } else { "holds no Parquet, ORC, CSV or JSON Lines table" }
    )
}

fn defined_tables(file: &Path) -> Result<Vec<(String, Options)>> {
    let definition: Definition = yaml::parse(&read_text(file)?, &file.to_string_lossy())?;
    let folder = file.parent().unwrap_or(file);
    let anchor = |(name, Entry(options)): (String, Entry)| {
        ensure!(!options.path.as_os_str().is_empty(), "{}: table `{name}` has no `path`", file.display());
        let is_url = split_scheme(&options.path.to_string_lossy()).is_some();
        Ok((name, Options { path: if is_url { options.path.clone() } else { folder.join(&options.path) }, ..options }))
    };
    definition.tables.into_iter().map(anchor).collect()
}

/// Small tables stay whole, since a join of two samples would lose most of its matches. Returns what was done.
fn sample(tables: &mut [OwnTable], share: f64, growth: Growth) -> Result<String> {
    let largest = tables.iter().map(OwnTable::rows).max().unwrap_or(0);
    let (mut sampled, mut whole) = (Vec::new(), Vec::new());
    for table in tables {
        if table.options.sample.unwrap_or(table.rows() * SMALL_TABLE_RATIO >= largest) {
            table.shrink(share, growth).with_context(|| format!("table `{}`", table.name))?;
            sampled.push(format!("`{}`", table.name));
        } else {
            whole.push(format!("`{}`", table.name));
        }
    }
    ensure!(!sampled.is_empty(), "the scale {share} would shrink no table; set `sample: true` for one");
    let rest = if whole.is_empty() { String::new() } else { format!(", and all of {}", whole.join(", ")) };
    let part = match growth {
        Growth::Rows => "that share of the rows",
        Growth::History => "the newest share of the days",
    };
    Ok(format!("scale {share} takes {part} of {}{rest}", sampled.join(", ")))
}

impl OwnData {
    pub(crate) fn of_table(table: OwnTable, described: SourceTable, inputs: Vec<Input>) -> Self {
        Self { described: vec![described], tables: vec![table], unopened: Vec::new(), inputs, notes: Vec::new() }
    }

    /// Prints the notes to standard error, each once in a process, since a study opens its data many times.
    pub fn noted(self) -> Self {
        static PRINTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        let mut printed = PRINTED.lock().unwrap_or_else(PoisonError::into_inner);
        for note in &self.notes {
            if printed.insert(note.clone()) {
                eprintln!("note: {note}");
            }
        }
        self
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.tables.iter().map(|table| table.name.as_str())
    }

    fn table(&self, name: &str) -> Option<&OwnTable> {
        self.tables.iter().find(|table| table.name == name)
    }
}

impl Source for OwnData {
    fn identity(&self) -> String {
        self.tables.iter().map(OwnTable::identity).join("; ")
    }

    fn identity_of(&self, table: &SourceTable) -> String {
        self.table(&table.name).map(OwnTable::identity).unwrap_or_default()
    }

    fn tables(&self) -> &[SourceTable] {
        &self.described
    }

    fn unopened(&self) -> &[String] {
        &self.unopened
    }

    fn chunk(&self, table: &SourceTable, index: usize) -> Result<Batches<'_>> {
        let table = self.table(&table.name).with_context(|| format!("there is no table `{}`", table.name))?;
        Ok(Box::new(table.chunk(index)?.into_iter().map(Ok)))
    }

    fn stored(&self, table: &str) -> Option<&Snapshot> {
        self.table(table)?.snapshot.as_ref()
    }

    fn inputs(&self) -> &[Input] {
        &self.inputs
    }
}
