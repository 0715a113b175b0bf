//! What a part has of one file.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use arrow::array::AsArray;
use arrow::datatypes::{DataType, Schema};
use layoutbench_formats::conform::cast_exactly;
use layoutbench_formats::copy_row_groups;
use layoutbench_formats::drift::Drift;
use layoutbench_formats::reader::Precision;
use layoutbench_spec::Format;
use layoutbench_storage::{self as storage, Transfer};
use layoutbench_tables::{Snapshot, hive};

use crate::columnar::guarded;
use crate::groups::{StoredGroup, TableFile, open};

pub struct Excerpt<'a> {
    pub file: &'a TableFile<'a>,
    /// Among the file's live rows. None spans groups.
    pub rows: Vec<Range<u64>>,
    /// The positions in the file of the groups that it has all of.
    whole_groups: Vec<usize>,
    is_whole_file: bool,
}

impl<'a> Excerpt<'a> {
    /// One for each file that has any of the `chosen` rows of the table.
    pub fn all(files: &'a [TableFile<'a>], groups: &[StoredGroup], chosen: &[Range<u64>]) -> Vec<Self> {
        let (mut excerpts, mut start) = (Vec::new(), 0);
        for groups in groups.chunk_by(|a, b| a.file == b.file) {
            let (file_start, mut rows, mut whole_groups) = (start, Vec::new(), Vec::new());
            for (position, group) in groups.iter().enumerate().filter(|(_, group)| group.rows > 0) {
                let end = start + group.rows;
                let later = &chosen[chosen.partition_point(|range| range.end <= start)..];
                for range in later.iter().take_while(|range| range.start < end) {
                    rows.push(range.start.max(start) - file_start..range.end.min(end) - file_start);
                    if range.start <= start && end <= range.end {
                        whole_groups.push(position);
                    }
                }
                start = end;
            }
            let taken: u64 = rows.iter().map(|range| range.end - range.start).sum();
            if taken > 0 {
                let is_whole_file = taken == start - file_start;
                excerpts.push(Self { file: &files[groups[0].file], rows, whole_groups, is_whole_file });
            }
        }
        excerpts
    }

    /// Below the part's folder. `keys` are positions in `schema`. A folder that names no key stands for all other keys.
    pub fn path(&self, snapshot: &Snapshot, schema: &Schema, keys: &[usize]) -> Result<PathBuf> {
        let (partition, mut path) = (&snapshot.table.partitions[self.file.partition], PathBuf::new());
        for field in keys.iter().map(|&key| schema.field(key)) {
            let name = field.name();
            let value = match snapshot.table.keys.iter().position(|key| key == name) {
                Some(level) if self.file.logged.is_none() => partition.values[level].clone(),
                _ => {
                    let value = self.file.key_value(field)?;
                    let value = value.with_context(|| format!("{} has no `{name}`", self.file.path.display()))?;
                    let text = cast_exactly(&value, &DataType::Utf8).with_context(|| format!("the key `{name}`"))?;
                    text.as_string::<i32>().iter().next().flatten().map(str::to_owned)
                }
            };
            path.push(hive::folder_name(name, value.as_deref()));
        }
        if partition.relative.iter().count() > keys.len() {
            path.push(format!("partition-{:07}", self.file.partition));
        }
        Ok(path.join(format!("part-{:07}.{}", self.file.position, snapshot.table.format)))
    }

    /// Puts it at `path` as it is stored, and tells whether that was possible.
    pub fn copy_bytes(&self, snapshot: &Snapshot, schema: &Schema, keys: &[usize], path: &Path) -> Result<bool> {
        let from = &self.file.path;
        let are_groups_copied = snapshot.table.format == Format::Parquet && self.whole_groups.len() == self.rows.len();
        guarded(from, || {
            if !(self.is_whole_file || are_groups_copied) || !self.stands_alone(snapshot, schema, keys)? {
                return Ok(false);
            }
            if !self.is_whole_file {
                copy_row_groups(&storage::Reader::open(from)?, &self.whole_groups, File::create_new(path)?)?;
            } else if storage::disk_path(from).is_ok() {
                symlink(from.canonicalize()?, path)?;
            } else {
                storage::copy_all(&[Transfer::new(from.clone(), path.to_owned(), self.file.size)])?;
            }
            Ok(true)
        })
    }

    /// Whether the file gives the table's rows, names and types without a log and without the table's other files.
    fn stands_alone(&self, snapshot: &Snapshot, schema: &Schema, keys: &[usize]) -> Result<bool> {
        let Some(logged) = self.file.logged else { return Ok(snapshot.drift[self.file.position] == Drift::None) };
        if logged.has_deletes {
            return Ok(false);
        }
        let (file, footer) = open(&self.file.path, snapshot)?;
        let (with_ids, plain) = (footer.stored_fields()?, footer.fields(Precision::Microseconds)?);
        let mut found = 0;
        for (position, field) in schema.fields().iter().enumerate() {
            let Some(column) = self.file.logged_column(field.name()) else { return Ok(false) };
            let is_as_wanted = |at: usize| {
                plain[at].name() == field.name()
                    && plain[at].data_type() == field.data_type()
                    && column.is_cast_of(with_ids[at].data_type())
            };
            match column.position_in(&with_ids) {
                Some(at) if is_as_wanted(at) => found += 1,
                None if keys.contains(&position) => {}
                _ => return Ok(false),
            }
        }
        Ok(found == plain.len() && footer.drift_of_values(&file)? == Drift::None)
    }
}
