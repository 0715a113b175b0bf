//! What a format supplies so that its files can be read as Arrow batches.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::Result;
use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Fields, Schema, TimeUnit};
use layoutbench_spec::Codec;
use layoutbench_storage as storage;

use crate::drift::Drift;
pub use crate::legacy::Legacy;
use crate::stored::{GroupDetails, ValueSizes};

/// The footer of one file. It keeps no file open, so each method that reads is given the file again.
pub trait Reader: Send + Sync {
    /// The error is [`BeyondNanoseconds`] if the footer shows that `precision` is too fine.
    fn fields(&self, precision: Precision) -> Result<Fields>;

    /// The fields of the batches that it reads in microseconds, with their field ids.
    fn stored_fields(&self) -> Result<Fields> {
        self.fields(Precision::Microseconds)
    }

    /// The row groups or stripes.
    fn groups(&self) -> Vec<GroupSize>;

    /// Each group's sizes, with the bounds of the top-level columns at the positions `bounded`. It reads no rows.
    fn group_details(&self, file: &storage::Reader, bounded: &[usize]) -> Result<Vec<GroupDetails>>;

    /// For each top-level column of a group. It reads no rows, and at most the dictionaries of text.
    fn value_sizes(&self, file: &storage::Reader, group: usize) -> Result<Vec<ValueSizes>>;

    /// The codec of the first column, if layouts have a name for it.
    fn codec(&self) -> Option<Codec>;

    /// Some `rows` of a group, or else all of them.
    fn read_group(
        &self,
        file: &storage::Reader,
        group: usize,
        rows: Option<Range<usize>>,
        options: &ReadOptions,
    ) -> Result<Batches>;

    /// Shows `visit` all rows. No batch spans groups, since long strings could then pass what 32-bit offsets reach.
    fn read_all(
        &self,
        file: &storage::Reader,
        options: &ReadOptions,
        visit: &mut dyn FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        for group in 0..self.groups().len() {
            self.read_group(file, group, None, options)?.try_for_each(|batch| visit(batch?))?;
        }
        Ok(())
    }

    /// The top-level columns that may have values which the file stores otherwise than its writer shows them.
    fn legacy_columns(&self, file: &storage::Reader) -> Result<Vec<(usize, Legacy)>>;

    /// What it takes for a stock reader to get the values that this one gives.
    fn drift_of_values(&self, file: &storage::Reader) -> Result<Drift> {
        if self.has_column_in_metadata() {
            return Ok(Drift::Converted);
        }
        for (column, legacy) in self.legacy_columns(file)? {
            let options =
                ReadOptions { column: Some(column), as_stored: true, ..ReadOptions::new(Precision::Microseconds) };
            for group in 0..self.groups().len() {
                for batch in self.read_group(file, group, None, &options)? {
                    let stored = batch?.column(0).clone();
                    if *legacy.restore(&stored)? != *stored {
                        return Ok(Drift::Converted);
                    }
                }
            }
        }
        Ok(if self.trims_padding() { Drift::Cast } else { Drift::None })
    }

    /// Whether the last of its fields is one that stock readers do not see.
    fn has_column_in_metadata(&self) -> bool {
        false
    }

    /// Whether the file has a type of padded text that the embedded engine trims, and that some others do not.
    fn trims_padding(&self) -> bool {
        false
    }

    /// Fails if the file has values that would be read in part.
    fn require_readable(&self, _file: &storage::Reader) -> Result<()> {
        Ok(())
    }

    /// Decodes the statistics and indexes that engines use and that reading rows passes over.
    fn check_indexes(&self, _file: &storage::Reader) -> Result<()> {
        Ok(())
    }

    /// The metadata that carries what Arrow's types cannot, for each column that has any.
    fn annotations(&self) -> Annotations {
        Annotations::default()
    }

    /// Whether its writer is known to have no times finer than microseconds.
    fn is_in_microseconds(&self) -> bool {
        false
    }

    /// What the times need that [`Precision::Usual`] reads in microseconds. This reads their columns.
    fn time_needs(&self, _file: &storage::Reader) -> Result<TimeNeeds> {
        Ok(TimeNeeds::default())
    }
}

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>>>;

/// A field's metadata by its name.
pub type Annotations = HashMap<String, HashMap<String, String>>;

pub struct ReadOptions {
    /// The position of the one top-level column to read, unless it is all of them.
    pub column: Option<usize>,
    pub precision: Precision,
    /// Whether a time with finer digits is an error, where [`Reader::time_needs`] does not tell of them.
    pub is_exact: bool,
    /// Whether Julian days and Spark's padded text stay as they are stored.
    pub as_stored: bool,
    pub batch_rows: usize,
}

impl ReadOptions {
    pub fn new(precision: Precision) -> Self {
        Self { column: None, precision, is_exact: false, as_stored: false, batch_rows: 8192 }
    }

    /// What is to be restored in the batches, given the ways of all of a file's `columns` or of none.
    pub(crate) fn to_restore(&self, columns: &[Legacy]) -> Vec<Legacy> {
        match self.column {
            _ if self.as_stored => Vec::new(),
            Some(column) => columns.get(column).copied().into_iter().collect(),
            None => columns.to_vec(),
        }
    }
}

/// How to read the times that are stored without a unit: ORC's, and Parquet's INT96. They span all years in
/// nanoseconds, and Arrow's hold only one of the two.
#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    Microseconds,
    /// As the format's main writer does: Hive's ORC in nanoseconds, and Spark's INT96 in microseconds.
    Usual,
    Nanoseconds,
}

impl Precision {
    /// For a table with these fields. Nanoseconds end in the year 2262, so they are used only if a field has them.
    pub fn of(fields: &Fields) -> Self {
        let is_fine = |field: &&Field| matches!(field.data_type(), DataType::Timestamp(TimeUnit::Nanosecond, _));
        if Schema::new(fields.clone()).flattened_fields().iter().any(is_fine) {
            Self::Usual
        } else {
            Self::Microseconds
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("it holds a time before 1677 or after 2262")]
pub struct BeyondNanoseconds;

/// What some times need of their unit.
#[derive(Clone, Copy, Default)]
pub struct TimeNeeds {
    /// Digits that microseconds lack.
    pub nanoseconds: bool,
    /// Years that nanoseconds lack.
    pub far_years: bool,
}

impl TimeNeeds {
    pub fn and(self, other: Self) -> Self {
        Self { nanoseconds: self.nanoseconds || other.nanoseconds, far_years: self.far_years || other.far_years }
    }
}

#[derive(Clone, Copy)]
pub struct GroupSize {
    pub rows: u64,
    /// As encoded. Long text counts in full where the writer noted it, since a dictionary can hide nearly all of it.
    pub bytes: u64,
}

/// Rows with this much text are sized by its full length. Other rows' sizes decide which of them a sample has, so they
/// must stay as they are from release to release.
pub const LONG_TEXT_BYTES: u64 = 1024;

/// The sum of the columns' `lengths` of text if that is long for so many `rows`, and otherwise 0.
pub(crate) fn long_text(lengths: impl Iterator<Item = i64>, rows: u64) -> u64 {
    let text = lengths.fold(0, i64::saturating_add).max(0) as u64;
    if text / rows.max(1) >= LONG_TEXT_BYTES { text } else { 0 }
}
