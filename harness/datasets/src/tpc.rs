//! What TPC-DS and TPC-H share: the dataset file, and the way from a library's batches to a source's.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use layoutbench_spec::unknown;
use layoutbench_tables::SourceTable;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::CHUNK_ROWS;

/// Few enough that a batch stays in the processor's cache from its making to its fingerprint.
pub const BATCH_ROWS: usize = 4096;

/// A small table still has chunks for several threads, of at least this many rows.
const MIN_CHUNK_ROWS: u64 = 4096;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    #[serde(rename = "generator")]
    _generator: IgnoredAny,
    /// Each fact table's date column.
    #[serde(default)]
    dates: BTreeMap<String, String>,
}

impl Definition {
    pub fn with_dates(self, mut tables: Vec<SourceTable>) -> Result<Vec<SourceTable>> {
        for (name, column) in self.dates {
            let Some(table) = tables.iter_mut().find(|table| table.name == name) else {
                return Err(unknown("table", &name, tables.iter().map(|table| &table.name)));
            };
            if table.schema.index_of(&column).is_err() {
                return Err(unknown("column", &column, table.schema.fields().iter().map(|field| field.name())));
            }
            table.date_column = Some(column);
        }
        Ok(tables)
    }
}

/// A table of about so many rows, which a library makes with `schema`.
pub fn describe(name: &str, schema: &Schema, rows: u64) -> SourceTable {
    let chunks = rows.div_ceil(CHUNK_ROWS).next_multiple_of(8).min(rows / MIN_CHUNK_ROWS).max(1);
    SourceTable::new(name, without_views(schema), rows, chunks as usize)
}

/// String views are a matter of memory, which neither files nor most engines know.
fn without_views(schema: &Schema) -> SchemaRef {
    let plain = |field: &Field| match field.data_type() {
        DataType::Utf8View => field.clone().with_data_type(DataType::Utf8),
        _ => field.clone(),
    };
    Arc::new(Schema::new(schema.fields().iter().map(|field| plain(field)).collect::<Vec<_>>()))
}

pub fn convert(columns: &[ArrayRef], schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = columns.iter().zip(schema.fields()).map(|(column, field)| cast(column, field.data_type()));
    Ok(RecordBatch::try_new(schema.clone(), columns.collect::<Result<_, _>>()?)?)
}
