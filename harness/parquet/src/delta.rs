//! Has the `parquet` crate decode the values of a page in a delta or byte-stream-split encoding.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{AsBytes, DataType};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::schema::types::ColumnDescriptor;

use crate::column::Pool;
use crate::schema::Leaf;
use crate::thrift::Reader;
use crate::unsupported;

const DELTA_LENGTH_BYTE_ARRAY: i32 = 6;
const DELTA_BYTE_ARRAY: i32 = 7;

pub fn has_lengths(encoding: i32) -> bool {
    matches!(encoding, DELTA_LENGTH_BYTE_ARRAY | DELTA_BYTE_ARRAY)
}

pub fn decode(leaf: &Leaf, encoding: i32, page: &[u8], values: usize, pool: &mut Pool) -> Result<()> {
    let mut lengths = Reader(page);
    if encoding == DELTA_BYTE_ARRAY {
        check_lengths(&mut lengths, values)?;
    }
    if has_lengths(encoding) {
        check_lengths(&mut lengths, values)?;
    }
    let encoding = match encoding {
        5 => Encoding::DELTA_BINARY_PACKED,
        DELTA_LENGTH_BYTE_ARRAY => Encoding::DELTA_LENGTH_BYTE_ARRAY,
        DELTA_BYTE_ARRAY => Encoding::DELTA_BYTE_ARRAY,
        9 => Encoding::BYTE_STREAM_SPLIT,
        _ => bail!(unsupported(format!("it has the unknown encoding {encoding}"))),
    };
    let page = Page::DataPage {
        buf: Bytes::copy_from_slice(page),
        num_values: values.try_into()?,
        encoding,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    };
    // The levels are already read, so the page passes for one of a required column.
    let required = ColumnDescriptor::new(leaf.descriptor.self_type_ptr(), 0, 0, leaf.descriptor.path().clone());
    match get_column_reader(Arc::new(required), Box::new(OnePage(Some(page)))) {
        ColumnReader::BoolColumnReader(reader) => copy(reader, values, pool),
        ColumnReader::Int32ColumnReader(reader) => copy(reader, values, pool),
        ColumnReader::Int64ColumnReader(reader) => copy(reader, values, pool),
        ColumnReader::Int96ColumnReader(reader) => copy(reader, values, pool),
        ColumnReader::FloatColumnReader(reader) => copy(reader, values, pool),
        ColumnReader::DoubleColumnReader(reader) => copy(reader, values, pool),
        ColumnReader::ByteArrayColumnReader(reader) => copy(reader, values, pool),
        ColumnReader::FixedLenByteArrayColumnReader(reader) => copy(reader, values, pool),
    }
}

/// Passes over delta-packed lengths. The crate allocates for as many as they claim to be, and a failed allocation
/// would end the process.
fn check_lengths(reader: &mut Reader, values: usize) -> Result<()> {
    let (block, miniblocks, count) = (reader.varint()? as usize, reader.varint()? as usize, reader.varint()? as usize);
    ensure!(count <= values && (1..=block).contains(&miniblocks), "the lengths in a page do not fit its header");
    reader.varint()?;
    let (miniblock, mut left) = (block / miniblocks, count.saturating_sub(1));
    while left > 0 {
        reader.varint()?;
        for &width in reader.take(miniblocks)?.iter().take(left.div_ceil(miniblock)) {
            reader.0 = reader.0.get(miniblock.saturating_mul(width.into()) / 8..).unwrap_or_default();
        }
        left = left.saturating_sub(block);
    }
    Ok(())
}

fn copy<T: DataType>(mut reader: ColumnReaderImpl<T>, count: usize, pool: &mut Pool) -> Result<()> {
    let mut values = Vec::new();
    reader.read_records(count, None, None, &mut values)?;
    ensure!(values.len() == count, "a page has fewer values than its header says");
    values.iter().try_for_each(|value| pool.push_value(value.as_bytes()))
}

struct OnePage(Option<Page>);

impl Iterator for OnePage {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageReader for OnePage {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        Ok(self.0.take())
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        let describe =
            |page: &Page| PageMetadata { num_rows: None, num_levels: Some(page.num_values() as usize), is_dict: false };
        Ok(self.0.as_ref().map(describe))
    }

    fn skip_next_page(&mut self) -> Result<(), ParquetError> {
        self.0 = None;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_huge_count_of_lengths_is_refused() {
        // Blocks of 128 in 4 parts, the count, the first length, and a block of equal ones.
        let lengths = |count: &[u8]| [&[0x80, 1, 4], count, &[2, 0, 0, 0, 0, 0], b"rest"].concat();
        let sound = lengths(&[3]);
        let mut reader = Reader(&sound);
        check_lengths(&mut reader, 3).unwrap();
        assert_eq!(reader.0, b"rest");
        assert!(check_lengths(&mut Reader(&lengths(&[0xff, 0xff, 0xff, 0xff, 0xff, 0x7f])), 3).is_err());
    }
}
