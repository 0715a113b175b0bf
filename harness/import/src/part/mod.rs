//! A small table made from a large one, whose files and row groups keep their sizes.

mod choose;
mod excerpt;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use layoutbench_lake::LiveFile;
use layoutbench_storage as storage;
use layoutbench_tables::snapshot::Declared;
use layoutbench_tables::{Input, Snapshot, SourceTable, Table, require_apart};
use rayon::prelude::*;

use self::excerpt::Excerpt;
use crate::dataset::OwnData;
use crate::definition::Options;
use crate::groups::{TableFile, stored_groups};
use crate::table::OwnTable;
use crate::view;

/// Makes the new `folder` a Hive-style table with about `rows` of the rows of `table`, and at most 1.5 times that.
///
/// They are spread evenly over the table: whole partitions, files or row groups, whichever are small enough. The result
/// has one table, with the name and the schema of `table`. Its files may be links to those of `snapshot`.
pub fn cut_part(snapshot: &Snapshot, table: &SourceTable, rows: u64, folder: &Path) -> Result<OwnData> {
    storage::disk_path(folder).context("a part of a table must be on disk")?;
    require_apart(&Input::at([snapshot.table.root.clone()])?, folder)?;
    ensure!(rows > 0, "a part of `{}` needs at least one row", table.name);
    let groups = stored_groups(snapshot, &table.schema, &[])?;
    let files = TableFile::all(snapshot);
    let excerpts = Excerpt::all(&files, &groups, &choose::choose(&groups, rows));
    ensure!(!excerpts.is_empty(), "`{}` has no rows to take a part of", table.name);
    let create = || folder.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::create_dir(folder));
    create().with_context(|| format!("cannot create {}; name a new folder", folder.display()))?;
    let part = write(snapshot, table, &excerpts, folder).and_then(|()| open(snapshot, table, folder));
    if part.is_err() {
        // The cause matters more than what could not be cleared.
        _ = fs::remove_dir_all(folder);
    }
    part.with_context(|| format!("cannot make a part of `{}` in {}", table.name, folder.display()))
}

/// The positions in `table` of the partition keys that are its columns, outermost first.
fn key_positions(snapshot: &Snapshot, table: &SourceTable) -> Vec<usize> {
    // Iceberg's older files can be of a time before a key was added.
    let has_value = |file: &LiveFile, key: &String| file.partition.constants.iter().any(|(name, _)| name == key);
    let files = snapshot.log.as_ref().map_or(&[][..], |log| &log.snapshot.files);
    let keys = snapshot.table.keys.iter().filter(|key| files.iter().all(|file| has_value(file, key)));
    keys.filter_map(|key| table.schema.index_of(key).ok()).collect()
}

fn write(snapshot: &Snapshot, table: &SourceTable, excerpts: &[Excerpt], folder: &Path) -> Result<()> {
    let keys = key_positions(snapshot, table);
    let copy = |excerpt| {
        let path = folder.join(Excerpt::path(excerpt, snapshot, &table.schema, &keys)?);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        let is_copied = excerpt.copy_bytes(snapshot, &table.schema, &keys, &path)?;
        Ok((!is_copied).then_some((excerpt, path)))
    };
    let copy_all = || excerpts.par_iter().map(copy).collect::<Result<Vec<_>>>();
    let left = storage::concurrently(&snapshot.table.root, copy_all)?.into_iter().flatten().collect_vec();
    if left.is_empty() {
        return Ok(());
    }
    let files = narrowed(snapshot, &left.iter().map(|(excerpt, _)| excerpt.file.position).collect_vec());
    let mut rows = OwnTable::of_snapshot(&table.name, Options::at(snapshot.table.root.clone()), files)?;
    rows.schema = table.schema.clone();
    let stored = (0..table.schema.fields().len()).filter(|position| !keys.contains(position)).collect_vec();
    let encode = |(file, (excerpt, path)): (usize, &(&Excerpt, PathBuf))| {
        view::write_copy(&rows, &stored, file, &excerpt.rows, path)
    };
    left.par_iter().enumerate().try_for_each(encode)
}

/// The snapshot with just the files at these ascending positions.
fn narrowed(snapshot: &Snapshot, kept: &[usize]) -> Snapshot {
    fn retain<'a, T: 'a>(partitions: impl Iterator<Item = &'a mut Vec<T>>, kept: &[usize]) {
        let mut is_kept = (0..).map(|position| kept.binary_search(&position).is_ok());
        partitions.for_each(|files| files.retain(|_| is_kept.next() == Some(true)));
    }
    let mut narrowed = snapshot.clone();
    retain(narrowed.table.partitions.iter_mut().map(|partition| &mut partition.files), kept);
    retain(narrowed.log.iter_mut().flat_map(|log| &mut log.files), kept);
    retain([&mut narrowed.drift].into_iter(), kept);
    narrowed
}

/// Folders tell neither the type of a key nor its place among the columns, so both are taken from `table`.
fn open(whole: &Snapshot, table: &SourceTable, folder: &Path) -> Result<OwnData> {
    let types = table.schema.fields().iter().map(|field| (field.name().clone(), field.data_type().clone())).collect();
    let mut snapshot = Snapshot::of(Table::discover(folder)?, &Declared { types, ..Declared::default() })?;
    snapshot.columns.sort_by_cached_key(|column| table.schema.index_of(&column.name).ok());
    let mut inputs = Input::below(folder, &snapshot.table.partitions)?;
    inputs.extend(Input::at([whole.table.root.clone()])?);
    let mut rows = OwnTable::of_snapshot(&table.name, Options::at(folder.to_owned()), snapshot)?;
    rows.schema = table.schema.clone();
    let described = SourceTable { rows: rows.rows(), chunks: rows.chunks.len(), ..table.clone() };
    Ok(OwnData::of_table(rows, described, inputs))
}
