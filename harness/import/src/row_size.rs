//! The memory that a file's rows take. Its own sizes are those after encoding.
//!
//! The measure is a trial: the first rows of the first large group. It decides where pieces and chunks end, and so which
//! rows a sample has. A trial reads whole pages, so in a large table the footer stands in for it where it can.

use std::ops::RangeInclusive;

use anyhow::Result;
use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use layoutbench_formats::reader::{GroupSize, Precision, Reader};
use layoutbench_formats::stored::ValueSizes;
use layoutbench_storage as storage;

use crate::columnar::{BATCH_ROWS, read_rows};
use crate::piece::PIECE_BYTES;

const TRIAL_ROWS: u64 = 1024;

/// The text of a trial's rows is taken to be at most this many times as long as their group's mean.
const LENGTH_MARGIN: u64 = 2;

/// Which columns a trial reads.
#[derive(Clone, Copy, PartialEq)]
pub enum Trial {
    Full,
    /// Those whose size the footer does not tell exactly. The result is that of all columns.
    WhereInexact,
    /// Those whose size the footer does not even bound.
    WhereUnbounded,
}

/// The bytes of one row. Only [`Trial::WhereUnbounded`] can leave more than one number.
pub fn row_bytes(
    file: &storage::Reader,
    footer: &dyn Reader,
    precision: Precision,
    trial: Trial,
) -> Result<RangeInclusive<u64>> {
    let large = footer.groups().into_iter().enumerate().find(|(_, group)| group.rows > BATCH_ROWS as u64);
    let Some((group, GroupSize { rows, bytes })) = large else { return Ok(0..=0) };
    let rows = (PIECE_BYTES / (bytes / rows).max(1)).clamp(1, TRIAL_ROWS);
    let measure = |column: Option<usize>| -> Result<RangeInclusive<u64>> {
        let batches = read_rows(file, footer, group, 0..rows as usize, column, precision)?;
        let sizes = batches.iter().flat_map(RecordBatch::columns).map(|it| it.to_data().get_slice_memory_size());
        let bytes = sizes.sum::<Result<usize, _>>()? as u64;
        Ok(bytes..=bytes)
    };
    let mut columns = Vec::new();
    if trial == Trial::Full || footer.has_column_in_metadata() {
        columns.push(measure(None)?);
    } else {
        let sizes = footer.value_sizes(file, group)?;
        for (position, field) in footer.stored_fields()?.iter().enumerate() {
            columns.push(
                match from_footer(field.data_type(), sizes.get(position).copied().unwrap_or_default(), rows) {
                    Some(bytes) if bytes.start() == bytes.end() || trial == Trial::WhereUnbounded => bytes,
                    _ => measure(Some(position))?,
                },
            );
        }
    }
    let least: u64 = columns.iter().map(RangeInclusive::start).sum();
    let most = columns.iter().map(|bytes| *bytes.end()).fold(0, u64::saturating_add);
    Ok(least / rows..=most / rows)
}

/// The bytes in the arrays of so many `rows` of a column.
fn from_footer(data_type: &DataType, sizes: ValueSizes, rows: u64) -> Option<RangeInclusive<u64>> {
    let with_offsets = |width: u64| {
        let text = sizes.mean_length?.saturating_mul(LENGTH_MARGIN * rows);
        Some((width * rows, text.saturating_add(width)))
    };
    let (least, more) = match data_type {
        DataType::Boolean => (rows.div_ceil(8), 0),
        DataType::Utf8 | DataType::Binary => with_offsets(4)?,
        DataType::LargeUtf8 | DataType::LargeBinary => with_offsets(8)?,
        DataType::FixedSizeBinary(width) => (*width as u64 * rows, 0),
        _ => (data_type.primitive_width()? as u64 * rows, 0),
    };
    let validity = if sizes.is_free_of_nulls { 0 } else { rows.div_ceil(8) };
    Some(least..=more.saturating_add(least + validity))
}
