//! Rows as the values of Kafka's records: a CSV file's lines as they are, and all other rows as JSON objects.

mod decode;
mod encode;

use std::path::Path;

use anyhow::{Result, anyhow};
pub use decode::{Chunk, Decoder, Message, Record, schema_id};
pub use encode::{Block, Records};
use itertools::Itertools;
pub use layoutbench_import::RowPlace as Span;
use layoutbench_import::{CsvRows, RowParser};
use layoutbench_spec::{Builtins, Growth, unknown};
use layoutbench_tables::{Source, SourceTable};

/// A dataset's table, which says what records hold.
pub struct Schema {
    pub source: Box<dyn Source>,
    pub table: SourceTable,
    dataset: String,
}

impl Schema {
    pub fn open(dataset: &str, table: Option<&str>, scale: f64, builtins: &Builtins) -> Result<Self> {
        let wanted = table.map(str::to_owned);
        let source = layoutbench_datasets::open_tables(dataset, scale, Growth::Rows, builtins, wanted.as_slice())?;
        let (tables, names) = (source.tables().iter(), || source.tables().iter().map(|table| &table.name));
        let table = match table {
            Some(name) => {
                tables.clone().find(|table| table.name == name).ok_or_else(|| unknown("table", name, names()))
            }
            None => (tables.exactly_one())
                .map_err(|_| anyhow!("{dataset} has several tables; choose one with --table: {}", names().join(", "))),
        };
        Ok(Self { table: table?.clone(), source, dataset: dataset.to_owned() })
    }

    pub(crate) fn describe_records(&self) -> Result<String> {
        Ok(RowParser::describe(CsvRows::open(Path::new(&self.dataset))?))
    }

    pub(crate) fn parser(&self) -> Result<RowParser> {
        RowParser::new(CsvRows::open(Path::new(&self.dataset))?, self.table.schema.fields())
    }
}
