//! Parquet as Arrow batches, from the `parquet` crate's reader and pages that are [`checked`].

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use arrow::datatypes::{DataType, Fields, IntervalUnit};
use layoutbench_parquet::RangeIndex;
use layoutbench_spec::Codec;
use layoutbench_storage as storage;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Compression;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaDataReader, ParquetStatisticsPolicy, RowGroupMetaData};

use super::{int96, legacy, physical, range_index, stored};
use crate::annotations;
use crate::checked::{self, CheckedFile};
use crate::legacy::{Legacy, restore, restore_bounds};
use crate::reader::{Annotations, Batches, GroupSize, Precision, ReadOptions, Reader, TimeNeeds, long_text};
use crate::stored::{GroupDetails, ValueSizes};
use crate::types::plain_fields;

pub struct ParquetReader {
    /// Without statistics. It reads INT96 times in microseconds.
    footer: ArrowReaderMetadata,
    in_nanoseconds: ArrowReaderMetadata,
    /// Whether each row group has passed the check that all reads of it share.
    is_checked: Vec<Mutex<bool>>,
    legacy: Vec<Legacy>,
    /// It is read as one more column, after the stored ones.
    range_index: Option<RangeIndex>,
}

impl ParquetReader {
    pub fn read_footer(file: &storage::Reader) -> Result<Self> {
        let options = ArrowReaderOptions::new().with_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let stored = checked::load_footer(file, options)?;
        let is_checked = stored.metadata().row_groups().iter().map(|_| Mutex::new(false)).collect();
        let legacy = legacy::of_columns(stored.metadata().file_metadata());
        let range_index = range_index::find(&stored);
        Ok(Self { footer: int96::in_microseconds(&stored)?, in_nanoseconds: stored, is_checked, legacy, range_index })
    }

    fn footer_in(&self, precision: Precision) -> &ArrowReaderMetadata {
        if precision == Precision::Nanoseconds { &self.in_nanoseconds } else { &self.footer }
    }

    fn check_once(&self, file: &storage::Reader, group: usize) -> Result<()> {
        let mut is_checked = self.is_checked[group].lock().unwrap_or_else(PoisonError::into_inner);
        if !*is_checked {
            checked::check_lengths(file, self.footer.metadata().row_group(group))?;
            *is_checked = true;
        }
        Ok(())
    }
}

impl Reader for ParquetReader {
    fn fields(&self, precision: Precision) -> Result<Fields> {
        let stored = plain_fields(self.footer_in(precision).schema().fields());
        Ok(self.range_index.iter().fold(stored, |fields, index| range_index::with_field(&fields, index)))
    }

    fn stored_fields(&self) -> Result<Fields> {
        Ok(self.footer.schema().fields().clone())
    }

    fn groups(&self) -> Vec<GroupSize> {
        let size = |group: &RowGroupMetaData| {
            let rows = group.num_rows() as u64;
            let lengths = group.columns().iter().filter_map(|chunk| chunk.unencoded_byte_array_data_bytes());
            GroupSize { rows, bytes: long_text(lengths, rows).max(group.total_byte_size() as u64) }
        };
        self.footer.metadata().row_groups().iter().map(size).collect()
    }

    fn group_details(&self, file: &storage::Reader, bounded: &[usize]) -> Result<Vec<GroupDetails>> {
        let with_statistics = checked::load_footer(file, ArrowReaderOptions::new())?;
        let leaves = stored::flat_leaves(self.footer.parquet_schema());
        let fields = self.fields(Precision::Microseconds)?;
        let details = |group: &RowGroupMetaData| {
            let bounds = bounded.iter().map(|&column| match leaves.get(column) {
                Some(&Some(leaf)) => {
                    restore_bounds(stored::bounds(group, leaf, &fields[column])?, self.legacy.get(column))
                }
                _ => Ok(None),
            });
            Ok(stored::details(group, bounds.collect::<Result<_>>()?))
        };
        with_statistics.metadata().row_groups().iter().map(details).collect()
    }

    fn value_sizes(&self, file: &storage::Reader, group: usize) -> Result<Vec<ValueSizes>> {
        let with_statistics = checked::load_footer(file, ArrowReaderOptions::new())?;
        let group = with_statistics.metadata().row_group(group);
        let sizes = |leaf: Option<usize>| match leaf {
            Some(leaf) => stored::value_sizes(file, group.column(leaf)),
            None => Ok(ValueSizes::default()),
        };
        stored::flat_leaves(group.schema_descr()).into_iter().map(sizes).collect()
    }

    fn codec(&self) -> Option<Codec> {
        match self.footer.metadata().row_groups().first()?.columns().first()?.compression() {
            Compression::UNCOMPRESSED => Some(Codec::None),
            Compression::SNAPPY => Some(Codec::Snappy),
            Compression::ZSTD(_) => Some(Codec::Zstd),
            Compression::GZIP(_) => Some(Codec::Gzip),
            Compression::LZ4 | Compression::LZ4_RAW => Some(Codec::Lz4),
            _ => None,
        }
    }

    fn read_group(
        &self,
        file: &storage::Reader,
        group: usize,
        rows: Option<Range<usize>>,
        options: &ReadOptions,
    ) -> Result<Batches> {
        self.check_once(file, group)?;
        let footer = self.footer_in(options.precision);
        let stored = footer.metadata().row_group(group);
        let pages = CheckedFile::new(file, stored.columns());
        let mut reader = ParquetRecordBatchReaderBuilder::new_with_metadata(pages, footer.clone())
            .with_row_groups(vec![group])
            .with_batch_size(options.batch_rows);
        let is_stored = |column: &usize| *column < footer.schema().fields().len();
        if options.column.is_some() {
            let roots = options.column.filter(is_stored);
            reader = reader.with_projection(ProjectionMask::roots(footer.parquet_schema(), roots));
        }
        let index = self.range_index.clone().filter(|_| !options.column.as_ref().is_some_and(is_stored));
        let earlier = index.iter().flat_map(|_| &footer.metadata().row_groups()[..group]).map(|it| it.num_rows());
        let mut first = earlier.fold(rows.as_ref().map_or(0, |rows| rows.start as i64), i64::wrapping_add);
        // A whole group gets no limit, so that rows that the footer does not count come too.
        if let Some(rows) = rows
            && rows.len() as i64 != stored.num_rows()
        {
            reader = reader.with_offset(rows.start).with_limit(rows.len());
        }
        let legacy = options.to_restore(&self.legacy);
        Ok(Box::new(reader.build()?.map(move |batch| {
            let batch = restore(batch.map_err(checked::decoding_error)?, &legacy)?;
            let Some(index) = &index else { return Ok(batch) };
            let batch = range_index::with_column(&batch, index, first)?;
            first = first.wrapping_add(batch.num_rows() as i64);
            Ok(batch)
        })))
    }

    fn legacy_columns(&self, file: &storage::Reader) -> Result<Vec<(usize, Legacy)>> {
        let fields = self.footer.schema().fields();
        let mut columns: Vec<_> = self.legacy.iter().copied().enumerate().collect();
        columns.retain(|(position, legacy)| legacy.bears_on(fields[*position].data_type()));
        if !columns.is_empty() {
            let perhaps_old = legacy::perhaps_old_columns(file)?;
            columns.retain(|(position, legacy)| legacy.is_padded || perhaps_old.contains(position));
        }
        Ok(columns)
    }

    fn has_column_in_metadata(&self) -> bool {
        self.range_index.is_some()
    }

    fn require_readable(&self, file: &storage::Reader) -> Result<()> {
        let fields = self.footer.schema().flattened_fields();
        if fields.iter().any(|field| *field.data_type() == DataType::Interval(IntervalUnit::DayTime)) {
            physical::refuse_months(file, self.footer.metadata())?;
        }
        Ok(())
    }

    fn check_indexes(&self, file: &storage::Reader) -> Result<()> {
        let with_statistics = ParquetMetaDataReader::new().parse_and_finish(file)?;
        let mut indexes =
            ParquetMetaDataReader::new_with_metadata(with_statistics).with_page_index_policy(PageIndexPolicy::Optional);
        indexes.read_page_indexes(file).context("its page index is damaged")
    }

    fn annotations(&self) -> Annotations {
        annotations::read(&self.footer)
    }

    fn is_in_microseconds(&self) -> bool {
        let pairs = self.footer.metadata().file_metadata().key_value_metadata();
        pairs.into_iter().flatten().any(|pair| pair.key == legacy::SPARK_SCHEMA)
    }

    fn time_needs(&self, file: &storage::Reader) -> Result<TimeNeeds> {
        int96::needs(file, self.footer.metadata())
    }
}
