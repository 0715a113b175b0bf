//! A file of some of another's row groups, byte for byte.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use itertools::Itertools;
use layoutbench_storage as storage;
use parquet::arrow::arrow_reader::ArrowReaderOptions;
use parquet::bloom_filter::Sbbf;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::PageIndexPolicy;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::properties::{BloomFilterPosition, WriterProperties};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::writer::SerializedFileWriter;

use crate::checked;

/// Writes these `groups` of a Parquet file to `copy`, with their statistics, page indexes and bloom filters.
pub fn copy_row_groups(file: &storage::Reader, groups: &[usize], copy: File) -> Result<()> {
    let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Optional);
    let footer = checked::load_footer(file, options.with_encoding_stats_as_mask(false))?;
    let (footer, about) = (footer.metadata(), footer.metadata().file_metadata());
    let order = groups.iter().map(|&group| footer.row_group(group).sorting_columns()).all_equal_value();
    // Readers go by the writer's name in deciding which statistics to trust.
    let properties = WriterProperties::builder()
        .set_created_by(about.created_by().unwrap_or_default().to_owned())
        .set_key_value_metadata(about.key_value_metadata().cloned())
        .set_sorting_columns(order.ok().flatten().cloned())
        .set_bloom_filter_position(BloomFilterPosition::End);
    let schema = about.schema_descr().root_schema_ptr();
    let mut writer = SerializedFileWriter::new(BufWriter::new(copy), schema, Arc::new(properties.build()))?;
    for &position in groups {
        let (group, mut written) = (footer.row_group(position), writer.next_row_group()?);
        for (leaf, chunk) in group.columns().iter().enumerate() {
            let (start, length) = chunk.byte_range();
            let column_index = footer.column_index().and_then(|index| index.get(position)?.get(leaf));
            let description = ColumnCloseResult {
                bytes_written: length,
                rows_written: group.num_rows() as u64,
                metadata: chunk.clone(),
                bloom_filter: Sbbf::read_from_column_chunk(chunk, file)?,
                column_index: column_index.filter(|index| !matches!(index, ColumnIndexMetaData::NONE)).cloned(),
                offset_index: footer.offset_index().and_then(|index| index.get(position)?.get(leaf)).cloned(),
            };
            written.append_column(&FetchedChunk { start, pages: file.read(start..start + length)? }, description)?;
        }
        written.close()?;
    }
    Ok(writer.into_inner()?.flush()?)
}

/// A column chunk at its place in the file. Streamed from a store, it would take a request for each small block.
struct FetchedChunk {
    start: u64,
    pages: Bytes,
}

impl Length for FetchedChunk {
    fn len(&self) -> u64 {
        self.start + self.pages.len() as u64
    }
}

impl ChunkReader for FetchedChunk {
    type T = <Bytes as ChunkReader>::T;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        self.pages.get_read(start.saturating_sub(self.start))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        self.pages.get_bytes(start.saturating_sub(self.start), length)
    }
}
