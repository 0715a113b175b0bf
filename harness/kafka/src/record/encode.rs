//! The records that `replay` publishes, in blocks.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow::array::{Array, AsArray, Float64Array, Int64Array, RecordBatch, StructArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type};
use arrow::error::ArrowError;
use arrow::json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use indicatif::ProgressBar;
use layoutbench_formats::Fingerprint;
use layoutbench_import::CsvRows;
use layoutbench_spec::{Builtins, unknown};
use rayon::prelude::*;

use super::{Schema, Span};

pub struct Records<'a> {
    rows: Rows<'a>,
    /// The position of the key's column.
    key: Option<usize>,
}

enum Rows<'a> {
    File(CsvRows<'a>),
    Table(Schema),
}

/// Records in order, as parts of one buffer.
pub struct Block {
    pub bytes: Vec<u8>,
    pub records: Vec<Span>,
}

impl<'a> Records<'a> {
    pub fn open(
        dataset: &'a str,
        table: Option<&str>,
        scale: f64,
        key: Option<&str>,
        builtins: &Builtins,
    ) -> Result<Self> {
        let (names, rows) = match CsvRows::open(Path::new(dataset))? {
            Some(file) => {
                ensure!(
                    scale == 1.0 && table.is_none(),
                    "all lines of a CSV file are sent; leave out --scale and --table"
                );
                (file.names().to_vec(), Rows::File(file))
            }
            None => {
                let schema = Schema::open(dataset, table, scale, builtins)?;
                (schema.table.schema.fields().iter().map(|field| field.name().clone()).collect(), Rows::Table(schema))
            }
        };
        let position = |key| names.iter().position(|name| name == key).ok_or_else(|| unknown("column", key, &names));
        Ok(Self { rows, key: key.map(position).transpose().context("--key-column")? })
    }

    /// Gives `take` all blocks in order, and returns the fingerprint of a table's rows.
    pub fn each_block(
        self,
        progress: &ProgressBar,
        mut take: impl FnMut(Block) -> Result<()>,
    ) -> Result<Option<Fingerprint>> {
        match self.rows {
            Rows::File(mut file) => {
                while let Some((bytes, records)) = file.next_block(self.key)? {
                    take(Block { bytes, records })?;
                }
                Ok(None)
            }
            Rows::Table(Schema { source, table, .. }) => {
                progress.set_length(table.rows);
                let encode_chunk = |index| -> Result<Vec<_>> {
                    source.chunk(&table, index)?.map(|batch| encode(&batch?, self.key)).collect()
                };
                let (mut fingerprint, window) = (Fingerprint::default(), rayon::current_num_threads());
                for first in (0..table.chunks).step_by(window) {
                    let indexes = (first..table.chunks.min(first + window)).into_par_iter();
                    for (block, part) in
                        indexes.map(encode_chunk).collect::<Result<Vec<Vec<_>>>>()?.into_iter().flatten()
                    {
                        fingerprint += part;
                        take(block)?;
                    }
                }
                Ok(Some(fingerprint))
            }
        }
    }
}

/// A JSON object for each row. A key is the text of its value.
fn encode(batch: &RecordBatch, key: Option<usize>) -> Result<(Block, Fingerprint)> {
    let rows = StructArray::from(batch.clone());
    let field = Arc::new(Field::new("", rows.data_type().clone(), false));
    let options = EncoderOptions::default().with_explicit_nulls(true).with_encoder_factory(Arc::new(ReadableAgain));
    let mut encoder = make_encoder(&field, &rows, &options).context("the rows cannot be written as JSON")?;
    let keys = key.map(|key| batch.column(key));
    let texts = keys.map(|keys| ArrayFormatter::try_new(keys, &FormatOptions::new())).transpose()?;
    let (mut bytes, mut records) = (Vec::new(), Vec::with_capacity(rows.len()));
    for row in 0..rows.len() {
        let start = bytes.len();
        encoder.encode(row, &mut bytes);
        let end = bytes.len();
        let text = texts.as_ref().filter(|_| keys.is_some_and(|keys| keys.is_valid(row)));
        let key = text.map(|text| write!(bytes, "{}", text.value(row)).map(|()| end..bytes.len())).transpose()?;
        records.push(Span { value: start..end, key });
    }
    Ok((Block { bytes, records }, Fingerprint::of(batch)?))
}

/// Arrow writes NaN and the infinities as `null`, and durations in ISO 8601. Here they are strings and counts of their
/// unit, which read back as what they were.
#[derive(Debug)]
struct ReadableAgain;

impl EncoderFactory for ReadableAgain {
    fn make_default_encoder<'a>(
        &self,
        _: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        if let DataType::Duration(_) = array.data_type() {
            let ticks = Ticks(cast(array, &DataType::Int64)?.as_primitive().clone());
            return Ok(Some(NullableEncoder::new(Box::new(ticks), array.nulls().cloned())));
        }
        if !array.data_type().is_floating() {
            return Ok(None);
        }
        let floats = cast(array, &DataType::Float64)?.as_primitive::<Float64Type>().clone();
        let is_needed = floats.values().iter().any(|value| !value.is_finite());
        Ok(is_needed.then(|| NullableEncoder::new(Box::new(Floats(floats)), array.nulls().cloned())))
    }
}

struct Ticks(Int64Array);

impl Encoder for Ticks {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        out.extend(self.0.value(row).to_string().bytes());
    }
}

struct Floats(Float64Array);

impl Encoder for Floats {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        let value = self.0.value(row);
        out.extend(if value.is_finite() { format!("{value:?}") } else { format!("\"{value}\"") }.bytes());
    }
}
