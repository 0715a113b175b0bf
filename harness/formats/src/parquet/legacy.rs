//! What a Parquet footer tells of Julian days and padded text.

use anyhow::Result;
use itertools::Itertools;
use layoutbench_storage as storage;
use parquet::arrow::arrow_reader::ArrowReaderOptions;
use parquet::basic::Type;
use parquet::file::metadata::{ColumnChunkMetaData, FileMetaData};
use parquet::file::statistics::Statistics;
use serde_json::Value;

use crate::checked;
use crate::legacy::{FIRST_ZONED_DAY, Legacy};

pub const SPARK_SCHEMA: &str = "org.apache.spark.sql.parquet.row.metadata";
const SPARK_TEXT_TYPE: &str = "__CHAR_VARCHAR_TYPE_STRING";

impl Legacy {
    /// How a Parquet file stores dates and times, by the `value` of its footer's keys. The rules are Spark's reader's.
    pub fn of_writer<'a>(value: impl Fn(&str) -> Option<&'a str>, is_int96: bool) -> Self {
        // Spark names its version from 2.4 on.
        let version = value("org.apache.spark.version").or(value(SPARK_SCHEMA).map(|_| "2"));
        let is_julian = |since: &str, key: &str| version.is_some_and(|own| own < since) || value(key).is_some();
        let julian_times = is_julian("3.0", "org.apache.spark.legacyDateTime");
        Self {
            julian_dates: julian_times || value("writer.date.proleptic") == Some("false"),
            julian_times: if is_int96 { is_julian("3.1", "org.apache.spark.legacyINT96") } else { julian_times },
            zone: value("org.apache.spark.timeZone").and_then(|name| name.parse().ok()),
            is_padded: false,
        }
    }
}

/// The way of each top-level column, or nothing if all are stored as they are shown.
pub fn of_columns(footer: &FileMetaData) -> Vec<Legacy> {
    let pairs = footer.key_value_metadata().map_or(&[][..], Vec::as_slice);
    let value = |key: &str| Some(pairs.iter().find(|pair| pair.key == key)?.value.as_deref().unwrap_or_default());
    let [usual, of_int96] = [false, true].map(|is_int96| Legacy::of_writer(value, is_int96));
    let padded = value(SPARK_SCHEMA).map(padded_columns).unwrap_or_default();
    if !usual.julian_dates && !of_int96.julian_times && padded.is_empty() {
        return Vec::new();
    }
    let schema = footer.schema_descr();
    let int96_leaves = schema.columns().iter().positions(|leaf| leaf.physical_type() == Type::INT96);
    let with_int96 = int96_leaves.map(|leaf| schema.get_column_root_idx(leaf)).collect_vec();
    let fields = schema.root_schema().get_fields().iter().enumerate();
    let legacy = fields.map(|(position, field)| Legacy {
        is_padded: padded.iter().any(|name| name == field.name()),
        ..if with_int96.contains(&position) { of_int96 } else { usual }
    });
    legacy.collect()
}

/// The names of the `CHAR(n)` columns in Spark's copy of the schema.
fn padded_columns(schema: &str) -> Vec<String> {
    if !schema.contains("\"char(") {
        return Vec::new();
    }
    let schema: Value = serde_json::from_str(schema).unwrap_or_default();
    let is_char = |name: &Value| name.as_str().is_some_and(|name| name.starts_with("char("));
    let fields = schema["fields"].as_array().into_iter().flatten();
    let padded = fields.filter(|field| is_char(&field["type"]) || is_char(&field["metadata"][SPARK_TEXT_TYPE]));
    padded.filter_map(|field| Some(field["name"].as_str()?.to_owned())).collect()
}

/// The top-level columns of which the statistics do not show that they are free of old dates and times.
pub fn perhaps_old_columns(file: &storage::Reader) -> Result<Vec<usize>> {
    let footer = checked::load_footer(file, ArrowReaderOptions::new())?;
    let is_recent = |chunk: &ColumnChunkMetaData| match chunk.statistics() {
        Some(Statistics::Int32(days)) => days.min_opt().is_some_and(|&day| i64::from(day) >= FIRST_ZONED_DAY),
        Some(Statistics::Int64(ticks)) => ticks.min_opt().is_some_and(|&ticks| ticks >= 0),
        _ => false,
    };
    let groups = footer.metadata().row_groups().iter();
    let leaves = groups.flat_map(|group| group.columns().iter().positions(|chunk| !is_recent(chunk)));
    Ok(leaves.map(|leaf| footer.parquet_schema().get_column_root_idx(leaf)).unique().collect())
}
