//! A table's row groups or stripes, as its footers describe them.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Fields, Float64Type, SchemaRef};
use itertools::Itertools;
use layoutbench_formats::read_footer;
use layoutbench_formats::reader::{Precision, Reader};
use layoutbench_formats::stored::{Bounds, ColumnBytes};
use layoutbench_formats::types::{is_same_name, position_of};
use layoutbench_lake::{self as lake, LiveFile, Positions};
use layoutbench_storage as storage;
use layoutbench_tables::Snapshot;
use layoutbench_tables::snapshot::named;
use rayon::prelude::*;

use crate::columnar::guarded;
use crate::conform::{conform, parse};

/// A row group or a stripe.
#[derive(Debug, Clone)]
pub struct StoredGroup {
    /// The position among the table's partitions.
    pub partition: usize,
    /// The position among all the table's files.
    pub file: usize,
    /// Without the deleted ones, which the bytes and the bounds still cover.
    pub rows: u64,
    /// For each field of the schema, compressed. It is 0 for one that the file lacks.
    pub column_bytes: Vec<u64>,
    /// The part of `column_bytes` that is a dictionary.
    pub dictionary_bytes: Vec<u64>,
    /// Parquet's column and offset index, or ORC's row index.
    pub has_page_index: bool,
    /// Whether an engine could skip it by the minimum and maximum of any column.
    pub has_statistics: bool,
    /// For each field that was asked for, its minimum and maximum in its type. `None` if unknown or all NULL.
    pub bounds: Vec<Option<[ArrayRef; 2]>>,
}

/// Every group of a table, in the order of its rows. `bounded` are the positions in `schema` whose bounds are wanted.
pub fn stored_groups(snapshot: &Snapshot, schema: &SchemaRef, bounded: &[usize]) -> Result<Vec<StoredGroup>> {
    let fields = schema.fields();
    ensure!(bounded.iter().all(|&at| at < fields.len()), "bounds are asked for past the last of the table's columns");
    let files = TableFile::all(snapshot);
    let deleted = match &snapshot.log {
        Some(log) => log.snapshot.deleted_rows(&log.files.concat())?,
        None => vec![Positions::new(); files.len()],
    };
    let of_file = |(file, deleted): (&TableFile, _)| guarded(&file.path, || file.groups(fields, bounded, deleted));
    let read = || files.par_iter().zip(&deleted).map(of_file).collect::<Result<Vec<_>>>();
    Ok(storage::concurrently(&snapshot.table.root, read)?.into_iter().flatten().collect())
}

/// One of a snapshot's files.
pub(crate) struct TableFile<'a> {
    snapshot: &'a Snapshot,
    pub partition: usize,
    pub position: usize,
    pub path: PathBuf,
    pub size: u64,
    pub logged: Option<&'a LiveFile>,
}

impl<'a> TableFile<'a> {
    pub fn all(snapshot: &'a Snapshot) -> Vec<Self> {
        let mut files = Vec::new();
        for (number, partition) in snapshot.table.partitions.iter().enumerate() {
            for (at, file) in partition.files.iter().enumerate() {
                let logged = snapshot.log.as_ref().map(|log| &log.snapshot.files[log.files[number][at]]);
                let (position, path) = (files.len(), partition.path(file));
                files.push(Self { snapshot, partition: number, position, path, size: file.size, logged });
            }
        }
        files
    }

    /// What the table's log says of a column.
    pub fn logged_column(&self, name: &str) -> Option<&'a lake::Column> {
        self.snapshot.log.as_ref()?.snapshot.table.columns.iter().find(|column| column.name == name)
    }

    /// The one value that its partition gives a field, if that is a key.
    pub fn key_value(&self, field: &Field) -> Result<Option<ArrayRef>> {
        if let Some(file) = self.logged {
            let constant = file.partition.constants.iter().find(|(name, _)| name == field.name());
            return constant.map(|(_, value)| conform(value, field.data_type())).transpose();
        }
        let table = &self.snapshot.table;
        let level = table.keys.iter().position(|key| is_same_name(key, field.name()));
        level
            .map(|level| parse(table.partitions[self.partition].values[level].as_deref(), field.data_type()))
            .transpose()
    }

    /// The position in the file of each of the table's `fields`.
    fn positions(&self, footer: &dyn Reader, fields: &Fields) -> Result<Vec<Option<usize>>> {
        if self.logged.is_some() {
            let stored = footer.stored_fields()?;
            return Ok(fields.iter().map(|field| self.logged_column(field.name())?.position_in(&stored)).collect());
        }
        let stored = named(&footer.fields(Precision::Microseconds)?, &self.snapshot.positional_names);
        Ok(fields.iter().map(|field| position_of(field.name(), &stored, fields)).collect())
    }

    fn groups(&self, fields: &Fields, bounded: &[usize], deleted: &Positions) -> Result<Vec<StoredGroup>> {
        let (file, footer) = open(&self.path, self.snapshot)?;
        let positions = self.positions(&*footer, fields)?;
        let mut constants = Vec::new();
        for &at in bounded {
            let is_absent = positions[at].is_none();
            let default = self.logged_column(fields[at].name()).and_then(|column| column.default.clone());
            constants.push(self.key_value(&fields[at])?.or(if is_absent { default } else { None }));
        }
        let asked = bounded.iter().filter_map(|&at| positions[at]).collect_vec();
        let (mut groups, mut first_row) = (Vec::new(), 0);
        for details in footer.group_details(&file, &asked)? {
            let bytes = |part: fn(&ColumnBytes) -> u64| {
                positions.iter().map(|at| at.and_then(|at| details.columns.get(at)).map_or(0, part)).collect()
            };
            let mut found = details.bounds.into_iter();
            let bounds = bounded.iter().zip(&constants).map(|(&at, constant)| {
                let stored = positions[at].and_then(|_| found.next().flatten());
                let bounds = constant.as_ref().map(|value| [value.clone(), value.clone()]).or(stored)?;
                in_type(bounds, fields[at].data_type())
            });
            groups.push(StoredGroup {
                partition: self.partition,
                file: self.position,
                rows: details.rows - deleted.range_cardinality(first_row..first_row + details.rows),
                column_bytes: bytes(|column| column.all),
                dictionary_bytes: bytes(|column| column.dictionary),
                has_page_index: details.has_page_index,
                has_statistics: details.has_statistics,
                bounds: bounds.collect(),
            });
            first_row += details.rows;
        }
        Ok(groups)
    }
}

pub(crate) fn open(path: &Path, snapshot: &Snapshot) -> Result<(storage::Reader, Box<dyn Reader>)> {
    let file = storage::Reader::open(path)?;
    let footer = read_footer(&file, snapshot.table.format)?;
    Ok((file, footer))
}

/// `None` where they bound nothing in that type: numbers have another order as text, and NaN has none.
fn in_type(bounds: Bounds, wanted: &DataType) -> Option<Bounds> {
    let is_bytes = |data_type: &DataType| data_type.is_string() || data_type.is_binary();
    let is_nan = |bound: &ArrayRef| {
        bound.data_type().is_floating()
            && cast(bound, &DataType::Float64).is_ok_and(|it| it.as_primitive::<Float64Type>().value(0).is_nan())
    };
    let [least, greatest] = bounds.map(|bound| {
        let is_usable = is_bytes(bound.data_type()) == is_bytes(wanted) && bound.logical_null_count() == 0;
        if is_usable && !is_nan(&bound) { conform(&bound, wanted).ok() } else { None }
    });
    Some([least?, greatest?])
}
