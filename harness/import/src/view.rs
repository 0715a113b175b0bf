//! A folder in which an engine finds just a table's files, and reads the table's values from them.
//!
//! It links to the user's files. A file that the engine would misread is there as a copy in the table's types.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::ops::Range;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow::array::RecordBatch;
use itertools::Itertools;
use layoutbench_formats::drift::Drift;
use layoutbench_formats::encode::Encoder;
use layoutbench_formats::read_footer;
use layoutbench_formats::rows::Slice;
use layoutbench_spec::Layout;
use layoutbench_storage as storage;
use layoutbench_tables::{Partition, Snapshot, Table, hive};
use rayon::prelude::*;

use crate::table::OwnTable;

/// Who is to read a table.
#[derive(Clone, Copy, PartialEq)]
pub enum Readers {
    /// The embedded engine, which is given a list of the files.
    Embedded,
    AnyEngine,
}

impl Readers {
    /// The positions of the files that they cannot read as they lie.
    pub(crate) fn to_convert(self, snapshot: &Snapshot) -> Vec<usize> {
        let most = if self == Self::Embedded { Drift::Cast } else { Drift::Narrower };
        snapshot.drift.iter().positions(|drift| *drift > most).collect()
    }

    /// Whether they find the partitions in the table's own folder.
    fn can_list(self, table: &Table) -> bool {
        let is_plain = |partition: &Partition| partition.relative == Path::new(&key_folders(table, partition));
        match self {
            Self::Embedded => can_parse_folders(table),
            Self::AnyEngine => {
                table.other_files.is_empty() && table.empty_files.is_empty() && table.partitions.iter().all(is_plain)
            }
        }
    }
}

/// Whether the folders have the keys' own names, and values that can be cast to the keys' types.
pub(crate) fn can_parse_folders(table: &Table) -> bool {
    table.partitions.iter().all(|partition| {
        let written = partition.relative.iter().filter_map(|name| name.to_str()?.split_once('='));
        let is_same = |((key, value), (name, text)): ((&String, &Option<String>), (&str, &str))| {
            name == hive::escape(key) && value.is_none() == (text == hive::NULL_VALUE)
        };
        table.keys.iter().zip(&partition.values).zip(written).all(is_same)
    })
}

/// Makes the folder `view`, and gives the paths of the table's files below it.
///
/// It is one link to the table's folder, unless the readers would stumble there: over a README, say, or a lone file.
/// The files at the positions `converted` are left for [`write_copies`].
pub(crate) fn link(table: &Table, converted: &[usize], readers: Readers, view: &Path) -> Result<Vec<String>> {
    if converted.is_empty() && table.root.is_dir() && readers.can_list(table) {
        symlink(table.root.canonicalize()?, view)?;
        return Ok(relative_paths(table));
    }
    let mut paths = Vec::new();
    for (number, partition) in table.partitions.iter().enumerate() {
        let folder = key_folders(table, partition);
        fs::create_dir_all(view.join(&folder))?;
        let real = Path::new(".").join(&partition.folder).canonicalize()?;
        for file in &partition.files {
            let path = format!("{folder}{number}-{}", file.name);
            if converted.binary_search(&paths.len()).is_err() {
                symlink(real.join(&*file.name), view.join(&path))?;
            }
            paths.push(path);
        }
    }
    Ok(paths)
}

pub(crate) fn relative_paths(table: &Table) -> Vec<String> {
    let of_partition = |it: &Partition| it.files.iter().map(|file| it.relative.join(&*file.name)).collect_vec();
    table.partitions.iter().flat_map(of_partition).map(|path| path.display().to_string()).collect()
}

/// The folders of a partition's keys as Hive spells them. Other writers pad numbers, and escape what Spark misreads.
fn key_folders(table: &Table, partition: &Partition) -> String {
    table
        .keys
        .iter()
        .zip(&partition.values)
        .map(|(key, value)| hive::folder_name(key, value.as_deref()) + "/")
        .collect()
}

/// Writes the files at the positions `converted` to their `paths` below `view`, with their codec and row groups.
pub(crate) fn write_copies(rows: &OwnTable, converted: &[usize], paths: &[String], view: &Path) -> Result<()> {
    let table = &rows.snapshot.as_ref().context("only Parquet and ORC files are converted")?.table;
    let stored = rows.schema.fields().iter().positions(|field| !table.keys.contains(field.name())).collect_vec();
    let all_rows = 0..u64::MAX;
    converted.par_iter().try_for_each(|&position| {
        write_copy(rows, &stored, position, std::slice::from_ref(&all_rows), &view.join(&paths[position]))
    })
}

/// Writes the `stored` columns of some `ranges` of the rows of the file at `position` to `copy`.
pub(crate) fn write_copy(
    rows: &OwnTable,
    stored: &[usize],
    position: usize,
    ranges: &[Range<u64>],
    copy: &Path,
) -> Result<()> {
    let table = &rows.snapshot.as_ref().context("only Parquet and ORC files are converted")?.table;
    ensure!(!stored.is_empty(), "{} has no column but its partition keys", table.root.display());
    let path = &rows.files[position].path;
    let write = || {
        let codec = read_footer(&storage::Reader::open(path)?, table.format)?.codec();
        let encoder = Encoder::new(&rows.schema, stored, &Layout { format: table.format, codec, ..Layout::default() })?;
        let mut writer = encoder.template.start(BufWriter::new(File::create_new(copy)?))?;
        let (first, mut start) = (rows.pieces.partition_point(|piece| piece.file < position), 0);
        for piece in first..rows.pieces.partition_point(|piece| piece.file <= position) {
            let length = rows.pieces[piece].rows;
            if overlaps(ranges, start, length).next().is_some() {
                let slices = slices(rows.piece(piece, &rows.schema)?, start, ranges);
                slices.iter().try_for_each(|slice| encoder.check(&slice.batch()))?;
                writer.append(encoder.encode(&slices)?)?;
            }
            start += length;
        }
        writer.finish()?.into_inner().map_err(io::IntoInnerError::into_error)?;
        anyhow::Ok(())
    };
    write().with_context(|| format!("cannot convert {}", path.display()))
}

/// What `ranges` have of some batches, whose first row is `start`.
fn slices(batches: Vec<RecordBatch>, mut start: u64, ranges: &[Range<u64>]) -> Vec<Slice<RecordBatch>> {
    let mut slices = Vec::new();
    for batch in batches.into_iter().map(Arc::new) {
        let length = batch.num_rows() as u64;
        slices.extend(overlaps(ranges, start, length).map(|range| Slice { range, rows: batch.clone() }));
        start += length;
    }
    slices
}

/// What `ranges` have of the `length` rows from `start` on, counted from there.
fn overlaps(ranges: &[Range<u64>], start: u64, length: u64) -> impl Iterator<Item = Range<usize>> {
    let within = move |row: u64| row.saturating_sub(start).min(length) as usize;
    ranges.iter().map(move |range| within(range.start)..within(range.end)).filter(|range| !range.is_empty())
}
