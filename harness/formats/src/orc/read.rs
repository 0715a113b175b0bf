//! ORC as Arrow batches.

use std::ops::Range;

use anyhow::{Result, ensure};
use arrow::datatypes::{Fields, TimeUnit};
use layoutbench_orc::proto::r#type::Kind;
use layoutbench_orc::proto::{CalendarKind, ColumnStatistics, CompressionKind, StripeInformation};
use layoutbench_orc::{Decoder, FIRST_GREGORIAN_DAY, Tail, Timestamps};
use layoutbench_spec::Codec;
use layoutbench_storage as storage;

use super::stored;
use crate::legacy::{Legacy, restore, restore_bounds};
use crate::reader::{Batches, BeyondNanoseconds, GroupSize, Precision, ReadOptions, Reader, long_text};
use crate::stored::{GroupDetails, ValueSizes};
use crate::types::plain_fields;

/// The id of Apache's Java writer, which Hive and Spark use.
const JAVA_WRITER: u32 = 0;

const DAY_MILLISECONDS: i64 = 86_400_000;

pub struct OrcReader {
    tail: Tail,
    /// For each top-level column, or empty if all are stored as they are shown.
    legacy: Vec<Legacy>,
}

impl OrcReader {
    pub fn read_footer(file: &storage::Reader) -> Result<Self> {
        let tail = Tail::read(file)?;
        let is_julian = match tail.footer.calendar() {
            CalendarKind::UnknownCalendar => tail.footer.writer() == JAVA_WRITER,
            calendar => calendar == CalendarKind::JulianGregorian,
        };
        let mut legacy = Vec::new();
        if is_julian && (0..tail.footer.types.len()).any(|id| may_be_old(&tail, id)) {
            let julian = Legacy { julian_dates: true, julian_times: true, ..Legacy::default() };
            legacy = vec![julian; tail.footer.types[0].subtypes.len()];
        }
        Ok(Self { tail, legacy })
    }
}

/// Whether the column `id` has dates or times, and no statistics that put them all in the Gregorian calendar.
fn may_be_old(tail: &Tail, id: usize) -> bool {
    let statistics = tail.footer.statistics.get(id);
    let first_day = match tail.footer.types[id].kind() {
        Kind::Date => statistics.and_then(|own| own.date_statistics.as_ref()?.minimum).map(i64::from),
        Kind::Timestamp | Kind::TimestampInstant => {
            let times = statistics.and_then(|own| own.timestamp_statistics.as_ref());
            times.and_then(|times| times.minimum_utc.or(times.minimum)).map(|first| first / DAY_MILLISECONDS - 2)
        }
        _ => return false,
    };
    let is_empty = statistics.is_some_and(|own| own.number_of_values == Some(0));
    !is_empty && first_day.is_none_or(|day| day < FIRST_GREGORIAN_DAY)
}

impl Reader for OrcReader {
    fn fields(&self, precision: Precision) -> Result<Fields> {
        if unit(precision) == TimeUnit::Nanosecond {
            let times = self.tail.footer.statistics.iter().filter_map(|column| column.timestamp_statistics.as_ref());
            let mut milliseconds = times.flat_map(|t| [t.minimum, t.maximum, t.minimum_utc, t.maximum_utc]).flatten();
            ensure!(milliseconds.all(|time| time.checked_mul(1_000_000).is_some()), BeyondNanoseconds);
        }
        Ok(plain_fields(Decoder::new(&self.tail, None, Timestamps::Unit(unit(precision)))?.schema().fields()))
    }

    fn groups(&self) -> Vec<GroupSize> {
        let (footer, file_rows) = (&self.tail.footer, self.tail.footer.number_of_rows());
        let row_bytes = long_text(footer.statistics.iter().filter_map(text_length), file_rows) / file_rows.max(1);
        let size = |stripe: &StripeInformation| {
            let rows = stripe.number_of_rows();
            GroupSize { rows, bytes: stripe.data_length().max(rows.saturating_mul(row_bytes)) }
        };
        footer.stripes.iter().map(size).collect()
    }

    fn group_details(&self, file: &storage::Reader, bounded: &[usize]) -> Result<Vec<GroupDetails>> {
        let (tail, fields) = (&self.tail, self.fields(Precision::Microseconds)?);
        let (ids, statistics) = (stored::column_ids(tail), tail.stripe_statistics(file)?);
        let details = |(position, stripe): (usize, &StripeInformation)| {
            let of_file = if tail.footer.stripes.len() == 1 { &tail.footer.statistics[..] } else { &[] };
            let own = statistics.get(position).map_or(of_file, |stripe| &stripe.col_stats);
            let bounds = |at: usize| stored::bounds(own.get(*ids.get(at)? as usize)?, fields.get(at)?.data_type());
            let restored = bounded.iter().map(|&at| restore_bounds(bounds(at), self.legacy.get(at)));
            Ok(GroupDetails {
                rows: stripe.number_of_rows(),
                columns: stored::column_bytes(tail, position, &tail.stripe_footer(file, position)?)?,
                has_page_index: tail.footer.row_index_stride() > 0 && stripe.index_length() > 0,
                has_statistics: (0..ids.len()).any(|at| bounds(at).is_some()),
                bounds: restored.collect::<Result<_>>()?,
            })
        };
        tail.footer.stripes.iter().enumerate().map(details).collect()
    }

    fn value_sizes(&self, file: &storage::Reader, group: usize) -> Result<Vec<ValueSizes>> {
        let (footer, of_stripes) = (&self.tail.footer, self.tail.stripe_statistics(file)?);
        let (statistics, rows) = match of_stripes.get(group) {
            Some(stripe) => (&stripe.col_stats, footer.stripes[group].number_of_rows()),
            None => (&footer.statistics, footer.number_of_rows()),
        };
        let sizes = |column: &ColumnStatistics| ValueSizes {
            is_free_of_nulls: column.number_of_values == Some(rows),
            mean_length: text_length(column).map(|length| (length.max(0) as u64).div_ceil(rows.max(1))),
        };
        let ids = stored::column_ids(&self.tail).iter();
        Ok(ids.map(|&id| statistics.get(id as usize).map(sizes).unwrap_or_default()).collect())
    }

    fn codec(&self) -> Option<Codec> {
        match self.tail.postscript.compression() {
            CompressionKind::None => Some(Codec::None),
            CompressionKind::Snappy => Some(Codec::Snappy),
            CompressionKind::Zstd => Some(Codec::Zstd),
            CompressionKind::Zlib => Some(Codec::Zlib),
            CompressionKind::Lz4 => Some(Codec::Lz4),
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
        let unit = unit(options.precision);
        let timestamps = if options.is_exact { Timestamps::Exact(unit) } else { Timestamps::Unit(unit) };
        let decoder = Decoder::new(&self.tail, options.column.as_ref().map(std::slice::from_ref), timestamps)?;
        let footer = self.tail.stripe_footer(file, group)?;
        let ranges = rows.map(|rows| vec![rows]);
        let batches = decoder.stripe(file, &self.tail, group, &footer, ranges, options.batch_rows)?;
        let legacy = options.to_restore(&self.legacy);
        Ok(Box::new(batches.map(move |batch| restore(batch?, &legacy))))
    }

    fn trims_padding(&self) -> bool {
        self.tail.footer.types.iter().any(|column| column.kind() == Kind::Char)
    }

    fn legacy_columns(&self, _file: &storage::Reader) -> Result<Vec<(usize, Legacy)>> {
        let mut columns: Vec<_> = self.legacy.iter().copied().enumerate().collect();
        if !columns.is_empty() {
            let fields = self.fields(Precision::Microseconds)?;
            columns.retain(|(position, legacy)| legacy.bears_on(fields[*position].data_type()));
        }
        Ok(columns)
    }
}

fn unit(precision: Precision) -> TimeUnit {
    if precision == Precision::Microseconds { TimeUnit::Microsecond } else { TimeUnit::Nanosecond }
}

fn text_length(column: &ColumnStatistics) -> Option<i64> {
    let strings = column.string_statistics.as_ref().and_then(|strings| strings.sum);
    strings.or_else(|| column.binary_statistics.as_ref()?.sum)
}
