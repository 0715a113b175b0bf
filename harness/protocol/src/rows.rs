//! Results as text, or as Arrow IPC: in base64 within a message's line, or as they are after it.

use std::io::{Read, Write};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::bounded::Bounded;
use crate::without_panic;

/// A column of NULLs takes no bytes, so the limit on a result's size does not bound this.
const MOST_ROWS: usize = 250_000_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rows {
    /// An Arrow IPC stream in base64.
    Arrow(String),
    /// An Arrow IPC stream that follows the message's line, and is itself followed by a line break.
    ArrowStream {
        #[serde(skip)]
        rows: ArrowRows,
    },
    /// Each value as text, or null.
    Text { columns: Vec<TextColumn>, rows: Vec<Vec<Option<String>>> },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TextColumn {
    pub name: String,
    #[serde(rename = "type")]
    pub text_type: TextType,
}

/// How to compare a column that arrives as text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TextType {
    Boolean,
    /// Integers and decimals.
    Exact,
    Float,
    Date,
    Timestamp,
    Text,
}

/// A result in memory.
#[derive(Debug, Clone)]
pub struct ArrowRows {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

impl Default for ArrowRows {
    fn default() -> Self {
        Self { schema: Arc::new(Schema::empty()), batches: Vec::new() }
    }
}

impl From<RecordBatch> for ArrowRows {
    fn from(batch: RecordBatch) -> Self {
        Self { schema: batch.schema(), batches: vec![batch] }
    }
}

impl ArrowRows {
    pub fn count(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    pub fn names(&self) -> Vec<&str> {
        self.schema.fields().iter().map(|field| field.name().as_str()).collect()
    }

    /// Reads the content of [`Rows::Arrow`].
    pub fn from_base64(encoded: &str) -> Result<Self> {
        Self::read(BASE64_STANDARD.decode(encoded).context("the result is not base64")?.as_slice())
    }

    pub fn to_base64(&self) -> Result<String> {
        let mut stream = Vec::new();
        self.write(&mut stream)?;
        Ok(BASE64_STANDARD.encode(stream))
    }

    fn read(input: impl Read) -> Result<Self> {
        // Arrow trusts the offsets within a batch.
        let rows = without_panic(|| {
            let stream = StreamReader::try_new(Bounded::new(input), None);
            let stream = stream.context("the result is not an Arrow IPC stream")?;
            Ok(Self { schema: stream.schema(), batches: stream.collect::<Result<_, _>>()? })
        })?;
        let count = rows.batches.iter().map(RecordBatch::num_rows).fold(0, usize::saturating_add);
        ensure!(count <= MOST_ROWS, "the result has over {MOST_ROWS} rows; aggregate it, or add a LIMIT");
        Ok(rows)
    }

    pub(crate) fn write(&self, output: impl Write) -> Result<()> {
        let mut stream = StreamWriter::try_new(output, &self.schema)?;
        self.batches.iter().try_for_each(|batch| stream.write(batch))?;
        Ok(stream.finish()?)
    }
}

impl Rows {
    /// Writes what follows the line that holds these rows.
    pub fn write_rest(&self, mut output: impl Write) -> Result<()> {
        if let Self::ArrowStream { rows } = self {
            rows.write(&mut output)?;
            output.write_all(b"\n")?;
        }
        Ok(())
    }

    /// Reads what follows the line that held these rows.
    pub fn read_rest(&mut self, mut input: impl Read) -> Result<()> {
        if let Self::ArrowStream { rows } = self {
            // Arrow would take the start of any text for a length, and wait for a gigabyte.
            let mut start = [0; 4];
            ensure!(input.read_exact(&mut start).is_ok() && start == [0xff; 4], "no Arrow stream follows");
            *rows = ArrowRows::read(start.chain(&mut input))?;
            // To Arrow, input that ends between two batches is a whole stream.
            let mut end = [0];
            ensure!(input.read_exact(&mut end).is_ok() && end == *b"\n", "no line break follows the Arrow stream");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{ArrayRef, Int32Array, NullArray};

    use super::*;

    #[test]
    fn absurd_lengths_are_refused_before_anything_is_allocated() {
        let encode = |column: ArrayRef| {
            let mut bytes = Vec::new();
            ArrowRows::from(RecordBatch::try_from_iter([("a", column)]).unwrap()).write(&mut bytes).unwrap();
            bytes
        };
        let refusal = |bytes: &[u8]| format!("{:#}", ArrowRows::read(bytes).unwrap_err());
        let sent = encode(Arc::new(Int32Array::from(vec![1; 1024])));
        for length in [1 << 40, -1_i64] {
            // The length of the batch's body, and that of its one buffer.
            let forge =
                |word: &[u8]| if word == 4096_i64.to_le_bytes() { length.to_le_bytes().into() } else { word.to_vec() };
            assert!(refusal(&Vec::from_iter(sent.chunks(8).flat_map(forge))).contains("larger than 2.0 GiB"));
        }
        assert!(refusal(&[0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0x7f]).contains("header"));
        assert!(refusal(&encode(Arc::new(NullArray::new(1 << 40)))).contains("rows"));
    }

    #[test]
    fn a_stream_is_read_to_its_end_and_refused_wherever_it_is_cut() {
        let batch = RecordBatch::try_from_iter([("a", Arc::new(Int32Array::from(vec![10, 2])) as ArrayRef)]).unwrap();
        let sent = ArrowRows { schema: batch.schema(), batches: vec![batch; 2] };
        let mut bytes = Vec::new();
        Rows::ArrowStream { rows: sent.clone() }.write_rest(&mut bytes).unwrap();

        let mut received = Rows::ArrowStream { rows: ArrowRows::default() };
        assert!((0..bytes.len()).all(|end| received.read_rest(&bytes[..end]).is_err()));
        bytes.extend(b"next");
        let mut input = bytes.as_slice();
        received.read_rest(&mut input).unwrap();
        assert!(matches!(received, Rows::ArrowStream { rows } if rows.batches == sent.batches));
        assert_eq!(input, b"next");
        assert_eq!(ArrowRows::from_base64(&sent.to_base64().unwrap()).unwrap().batches, sent.batches);
    }
}
