//! The sizes and statistics of stripes.

use std::sync::Arc;

use anyhow::Result;
use arrow::array::{
    Array, ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, StringArray, TimestampMicrosecondArray,
};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use layoutbench_orc::Tail;
use layoutbench_orc::proto::stream::Kind;
use layoutbench_orc::proto::{ColumnStatistics, StripeFooter, TimestampStatistics};

use crate::stored::{Bounds, ColumnBytes};

/// The ids of the top-level columns. Those of a column's fields lie between its own and the next one's.
pub fn column_ids(tail: &Tail) -> &[u32] {
    tail.footer.types.first().map_or(&[], |root| &root.subtypes)
}

pub fn column_bytes(tail: &Tail, stripe: usize, footer: &StripeFooter) -> Result<Vec<ColumnBytes>> {
    let ids = column_ids(tail);
    let mut columns = vec![ColumnBytes::default(); ids.len()];
    for (stream, _) in tail.streams(stripe, footer)? {
        let Some(position) = ids.partition_point(|&id| id <= stream.column()).checked_sub(1) else { continue };
        let has_dictionary = footer.columns.get(stream.column() as usize).is_some_and(|it| it.dictionary_size() > 0);
        match stream.kind() {
            Kind::RowIndex | Kind::BloomFilter | Kind::BloomFilterUtf8 => continue,
            Kind::DictionaryData | Kind::Length if has_dictionary => columns[position].dictionary += stream.length(),
            _ => {}
        }
        columns[position].all += stream.length();
    }
    Ok(columns)
}

pub fn bounds(statistics: &ColumnStatistics, data_type: &DataType) -> Option<Bounds> {
    let count = statistics.number_of_values();
    if count == 0 {
        return None;
    }
    let both: ArrayRef = match data_type {
        DataType::Boolean => {
            let trues = *statistics.bucket_statistics.as_ref()?.count.first()?;
            Arc::new(BooleanArray::from(vec![trues == count, trues > 0]))
        }
        DataType::Date32 => {
            let days = statistics.date_statistics.as_ref()?;
            Arc::new(Date32Array::from(vec![days.minimum?, days.maximum?]))
        }
        DataType::Utf8 => {
            let texts = statistics.string_statistics.as_ref()?;
            let least = texts.minimum.as_deref().or(texts.lower_bound.as_deref())?;
            Arc::new(StringArray::from(vec![least, texts.maximum.as_deref().or(texts.upper_bound.as_deref())?]))
        }
        DataType::Decimal128(..) => {
            let numbers = statistics.decimal_statistics.as_ref()?;
            Arc::new(StringArray::from(vec![numbers.minimum.as_deref()?, numbers.maximum.as_deref()?]))
        }
        DataType::Timestamp(..) => Arc::new(times(statistics.timestamp_statistics.as_ref()?)?),
        _ if data_type.is_integer() => {
            let numbers = statistics.int_statistics.as_ref()?;
            Arc::new(Int64Array::from(vec![numbers.minimum?, numbers.maximum?]))
        }
        _ if data_type.is_floating() => {
            let numbers = statistics.double_statistics.as_ref()?;
            Arc::new(Float64Array::from(vec![numbers.minimum?, numbers.maximum?]))
        }
        _ => return None,
    };
    let both = cast(&both, data_type).ok()?;
    (both.null_count() == 0).then(|| [both.slice(0, 1), both.slice(1, 1)])
}

/// Bounds are in milliseconds. The nanoseconds past one are stored plus one, and without them may be any.
fn times(statistics: &TimestampStatistics) -> Option<TimestampMicrosecondArray> {
    let past_last = statistics.maximum_nanos.map_or(1000, |nanos| (i64::from(nanos) + 998) / 1000);
    let first = statistics.minimum_utc?.checked_mul(1000)?;
    let last = statistics.maximum_utc?.checked_mul(1000)?.checked_add(past_last)?;
    Some(vec![first, last].into())
}
