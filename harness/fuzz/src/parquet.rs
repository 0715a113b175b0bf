//! Parquet files: Thrift, footers, page headers, codecs, levels, dictionaries and the delta encodings.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use arrow::datatypes::DataType as ArrowType;
use bytes::Bytes;
use layoutbench_orc::catch_panic;
use layoutbench_parquet::{Chunk, Column, Footer, Leaf, decode_chunk, encode_chunk};
use parquet::basic::{Compression, Encoding};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{AsBytes, DataType};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::{MOST_VALUES, sample};

#[derive(Debug, Default, PartialEq)]
struct Content {
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    values: Vec<Vec<u8>>,
}

pub fn run(input: &[u8]) -> Result<()> {
    let part = |range: Range<u64>| input.get(range.start as usize..range.end as usize).context("it is cut short");
    let footer = catch_panic(|| Footer::read(input.len() as u64, |range| part(range).map(Bytes::copy_from_slice)))?;
    let levels = footer.groups.iter().flat_map(|group| &group.chunks).map(|chunk| chunk.levels);
    ensure!(levels.fold(0, usize::saturating_add) <= MOST_VALUES, "it is too large");
    ensure!(!footer.schema.to_string().is_empty(), "it has no columns");
    let mut contents = Vec::new();
    for group in &footer.groups {
        for (leaf, chunk) in footer.schema.leaves.iter().zip(&group.chunks) {
            let column = decode(leaf, chunk, part(chunk.range.clone())?, group.rows)?;
            let encoded = encode_chunk(leaf, chunk.codec, chunk.has_bloom_filter, &[(column.all(), group.rows)])?;
            let again = decode(leaf, chunk, &encoded.bytes, group.rows).expect("what was written can be read");
            assert_eq!(content(&again), content(&column), "written and read again");
            contents.push(content(&column));
        }
    }
    assert_eq!(contents, catch_panic(|| read_by_library(input))?, "against the `parquet` crate");
    Ok(())
}

fn decode(leaf: &Leaf, chunk: &Chunk, bytes: &[u8], rows: usize) -> Result<Column> {
    let mut column = Column::new(leaf);
    catch_panic(|| decode_chunk(leaf, chunk, bytes, rows, &mut column, &mut Vec::new()))?;
    Ok(column)
}

fn content(column: &Column) -> Content {
    let widen = |levels: &[u8]| levels.iter().copied().map(i16::from).collect();
    let values = column.picks.iter().map(|&pick| column.pool.value(pick).to_vec()).collect();
    Content { definitions: widen(&column.definitions), repetitions: widen(&column.repetitions), values }
}

fn read_by_library(input: &[u8]) -> Result<Vec<Content>> {
    fn read<T: DataType>(mut reader: ColumnReaderImpl<T>, rows: usize) -> Result<Content> {
        let (Content { mut definitions, mut repetitions, .. }, mut values) = (Content::default(), Vec::new());
        let (found, ..) = reader.read_records(rows, Some(&mut definitions), Some(&mut repetitions), &mut values)?;
        ensure!(found == rows, "the library misses rows");
        Ok(Content { definitions, repetitions, values: values.iter().map(|value| value.as_bytes().to_vec()).collect() })
    }
    let (file, mut contents) = (SerializedFileReader::new(Bytes::copy_from_slice(input))?, Vec::new());
    for group in 0..file.num_row_groups() {
        let group = file.get_row_group(group)?;
        let rows = usize::try_from(group.metadata().num_rows())?;
        for column in (0..group.num_columns()).filter(|_| rows > 0) {
            contents.push(match group.get_column_reader(column)? {
                ColumnReader::BoolColumnReader(reader) => read(reader, rows),
                ColumnReader::Int32ColumnReader(reader) => read(reader, rows),
                ColumnReader::Int64ColumnReader(reader) => read(reader, rows),
                ColumnReader::Int96ColumnReader(reader) => read(reader, rows),
                ColumnReader::FloatColumnReader(reader) => read(reader, rows),
                ColumnReader::DoubleColumnReader(reader) => read(reader, rows),
                ColumnReader::ByteArrayColumnReader(reader) => read(reader, rows),
                ColumnReader::FixedLenByteArrayColumnReader(reader) => read(reader, rows),
            }?);
        }
    }
    Ok(contents)
}

pub fn seeds() -> Vec<Vec<u8>> {
    use Compression::*;
    let codecs = [SNAPPY, GZIP(Default::default()), ZSTD(Default::default()), BROTLI(Default::default()), LZ4, LZ4_RAW];
    let pandas = KeyValue::new("pandas".into(), r#"{"index_columns": [{"kind": "range", "name": null}]}"#.to_owned());
    let plain =
        || WriterProperties::builder().set_statistics_enabled(EnabledStatistics::None).set_created_by("".into());
    let newer = || plain().set_writer_version(WriterVersion::PARQUET_2_0).set_dictionary_enabled(false);
    let mut seeds = Vec::new();
    for (rows, codec) in sample::columns().iter().zip(codecs.into_iter().cycle()) {
        let mut ways = vec![
            plain(),
            plain().set_dictionary_enabled(false).set_write_batch_size(16).set_data_page_row_count_limit(16),
            newer(),
            newer().set_compression(codec).set_key_value_metadata(Some(vec![pandas.clone()])),
        ];
        ways.extend(match rows.column(0).data_type() {
            ArrowType::Utf8 => Some(newer().set_encoding(Encoding::DELTA_LENGTH_BYTE_ARRAY)),
            number if number.is_numeric() => Some(newer().set_encoding(Encoding::BYTE_STREAM_SPLIT)),
            _ => None,
        });
        seeds.extend(ways.into_iter().map(|way| sample::parquet_file(rows, way.build())));
    }
    seeds
}
