//! The sizes and statistics of row groups.

use anyhow::Result;
use arrow::array::Array;
use arrow::datatypes::Field;
use layoutbench_storage as storage;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::{Encoding, SortOrder, Type};
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::file::statistics::Statistics;
use parquet::schema::types::SchemaDescriptor;

use crate::checked::CheckedFile;
use crate::stored::{Bounds, ColumnBytes, GroupDetails, ValueSizes};

/// For each top-level column, the position of its leaf, unless it is nested.
pub fn flat_leaves(schema: &SchemaDescriptor) -> Vec<Option<usize>> {
    let mut leaves = vec![None; schema.root_schema().get_fields().len()];
    for (position, leaf) in schema.columns().iter().enumerate() {
        if leaf.path().parts().len() == 1 && leaf.max_rep_level() == 0 {
            leaves[schema.get_column_root_idx(position)] = Some(position);
        }
    }
    leaves
}

pub fn details(group: &RowGroupMetaData, bounds: Vec<Option<Bounds>>) -> GroupDetails {
    let (schema, chunks) = (group.schema_descr(), group.columns());
    let mut columns = vec![ColumnBytes::default(); schema.root_schema().get_fields().len()];
    for (leaf, chunk) in chunks.iter().enumerate() {
        let column = &mut columns[schema.get_column_root_idx(leaf)];
        let dictionary = chunk.dictionary_page_offset().map_or(0, |at| chunk.data_page_offset().saturating_sub(at));
        column.all += chunk.compressed_size() as u64;
        column.dictionary += dictionary.min(chunk.compressed_size()).max(0) as u64;
    }
    let is_indexed =
        |it: &ColumnChunkMetaData| it.column_index_offset().is_some() && it.offset_index_offset().is_some();
    GroupDetails {
        rows: group.num_rows() as u64,
        columns,
        has_page_index: chunks.iter().any(is_indexed),
        has_statistics: chunks.iter().any(has_bounds),
        bounds,
    }
}

/// INT96 has no order, and early writers compared all bytes and numbers as signed.
fn has_bounds(chunk: &ColumnChunkMetaData) -> bool {
    let Some(statistics) = chunk.statistics() else { return false };
    let is_bytes = matches!(chunk.column_type(), Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY);
    let is_unsigned = chunk.column_descr().sort_order() == SortOrder::UNSIGNED && chunk.column_type() != Type::BOOLEAN;
    let is_misordered = statistics.is_min_max_deprecated() && (is_bytes || is_unsigned);
    let has_both = statistics.min_bytes_opt().is_some() && statistics.max_bytes_opt().is_some();
    has_both && !is_misordered && chunk.column_type() != Type::INT96
}

/// Of the column at `leaf`, in the type of `field`.
pub fn bounds(group: &RowGroupMetaData, leaf: usize, field: &Field) -> Result<Option<Bounds>> {
    if !has_bounds(group.column(leaf)) {
        return Ok(None);
    }
    let converter = StatisticsConverter::from_column_index(leaf, field, group.schema_descr())?;
    let bounds = [converter.row_group_mins([group])?, converter.row_group_maxes([group])?];
    Ok(bounds.iter().all(|bound| bound.logical_null_count() == 0).then_some(bounds))
}

/// Of a chunk that is not nested.
pub fn value_sizes(file: &storage::Reader, chunk: &ColumnChunkMetaData) -> Result<ValueSizes> {
    let nulls = chunk.statistics().and_then(Statistics::null_count_opt);
    let is_free_of_nulls = chunk.column_descr().max_def_level() == 0 || nulls == Some(0);
    let mean_length = if chunk.column_type() == Type::BYTE_ARRAY { mean_length(file, chunk)? } else { None };
    Ok(ValueSizes { is_free_of_nulls, mean_length })
}

fn mean_length(file: &storage::Reader, chunk: &ColumnChunkMetaData) -> Result<Option<u64>> {
    let mean = |bytes: i64| (bytes.max(0) as u64).div_ceil(chunk.num_values().max(1) as u64);
    if let Some(bytes) = chunk.unencoded_byte_array_data_bytes() {
        return Ok(Some(mean(bytes)));
    }
    let uses = |encoding| chunk.encodings_mask().is_set(encoding);
    // Shared prefixes can hide any length.
    if uses(Encoding::DELTA_BYTE_ARRAY) {
        return Ok(None);
    }
    let in_pages = mean(chunk.uncompressed_size());
    if !uses(Encoding::PLAIN_DICTIONARY) && !uses(Encoding::RLE_DICTIONARY) {
        return Ok(Some(in_pages));
    }
    Ok(longest_in_dictionary(file, chunk)?.map(|longest| longest + in_pages))
}

fn longest_in_dictionary(file: &storage::Reader, chunk: &ColumnChunkMetaData) -> Result<Option<u64>> {
    let checked = CheckedFile::new(file, std::slice::from_ref(chunk));
    let mut pages = SerializedPageReader::new(checked.into(), chunk, chunk.num_values() as usize, None)?;
    let Some(Page::DictionaryPage { buf, .. }) = pages.get_next_page()? else { return Ok(None) };
    let (mut entries, mut longest) = (&buf[..], 0);
    while let Some((length, rest)) = entries.split_first_chunk() {
        let length = u32::from_le_bytes(*length);
        longest = longest.max(length);
        entries = rest.get(length as usize..).unwrap_or_default();
    }
    Ok(Some(longest.into()))
}
