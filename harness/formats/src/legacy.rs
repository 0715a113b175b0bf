//! Values that their writer stores otherwise than it shows them: days of the Julian calendar, and padded text.

use anyhow::Result;
use arrow::array::timezone::Tz;
use arrow::array::{Array, ArrayData, ArrayRef, AsArray, RecordBatch, make_array};
use arrow::buffer::Buffer;
use arrow::datatypes::{DataType, TimeUnit};
use chrono::{DateTime, Offset, TimeZone};
use layoutbench_orc::{FIRST_GREGORIAN_DAY, without_padding};

use crate::stored::Bounds;

const DAY_SECONDS: i64 = 86_400;

/// 1900-01-01. Before it, Java's old clock has a zone's standard offset, and others have its local mean time.
pub const FIRST_ZONED_DAY: i64 = -25_567;

/// How one column is stored.
#[derive(Debug, Clone, Copy, Default)]
pub struct Legacy {
    /// Before 1582-10-15, dates count the days of the Julian calendar, as in Hive and in Spark 2.
    pub julian_dates: bool,
    pub julian_times: bool,
    /// The zone on whose clock the writer saw its Julian times. `None` is UTC.
    pub zone: Option<Tz>,
    /// It is a `CHAR(n)`, whose trailing spaces do not count.
    pub is_padded: bool,
}

impl Legacy {
    /// Whether it can change a value of this type.
    pub fn bears_on(&self, data_type: &DataType) -> bool {
        match data_type {
            DataType::Date32 => self.julian_dates,
            DataType::Timestamp(..) => self.julian_times,
            DataType::Utf8 => self.is_padded,
            _ => crate::types::children(data_type).iter().any(|child| self.bears_on(child.data_type())),
        }
    }

    /// The values as their writer shows them.
    pub fn restore(&self, values: &ArrayRef) -> Result<ArrayRef> {
        Ok(if self.bears_on(values.data_type()) {
            make_array(self.restore_data(values.to_data())?)
        } else {
            values.clone()
        })
    }

    fn restore_data(&self, data: ArrayData) -> Result<ArrayData> {
        if !self.bears_on(data.data_type()) {
            return Ok(data);
        }
        let numbers: Buffer = match data.data_type() {
            DataType::Utf8 => return Ok(without_padding(make_array(data).as_string()).into_data()),
            DataType::Date32 => {
                let days = data.buffers()[0].typed_data::<i32>().iter();
                days.map(|&day| gregorian_day(day.into()) as i32).collect()
            }
            DataType::Timestamp(unit, _) => {
                let ticks = data.buffers()[0].typed_data::<i64>().iter();
                ticks.map(|&ticks| self.gregorian_time(ticks, *unit)).collect()
            }
            _ => {
                let children = data.child_data().iter().map(|child| self.restore_data(child.clone()));
                let children = children.collect::<Result<_>>()?;
                return Ok(data.into_builder().child_data(children).build()?);
            }
        };
        Ok(data.into_builder().buffers(vec![numbers]).build()?)
    }

    fn gregorian_time(&self, ticks: i64, unit: TimeUnit) -> i64 {
        let per_second = match unit {
            TimeUnit::Second => 1,
            TimeUnit::Millisecond => 1_000,
            TimeUnit::Microsecond => 1_000_000,
            TimeUnit::Nanosecond => 1_000_000_000,
        };
        let seconds = ticks.div_euclid(per_second);
        if seconds >= FIRST_ZONED_DAY * DAY_SECONDS {
            return ticks;
        }
        let offset_at = |seconds| {
            let (zone, time) = self.zone.zip(DateTime::from_timestamp(seconds, 0))?;
            Some(i64::from(zone.offset_from_utc_datetime(&time.naive_utc()).fix().local_minus_utc()))
        };
        // In January or July of 2024, whichever has no summer time.
        let standard_offset = offset_at(1_704_067_200).min(offset_at(1_719_792_000)).unwrap_or(0);
        let day = (seconds + standard_offset).div_euclid(DAY_SECONDS);
        let shift = (gregorian_day(day) - day) * DAY_SECONDS + standard_offset - offset_at(seconds).unwrap_or(0);
        ticks.saturating_add(shift.saturating_mul(per_second))
    }
}

/// Restores each column of `batch`, whose ways are `columns`.
pub fn restore(batch: RecordBatch, columns: &[Legacy]) -> Result<RecordBatch> {
    if columns.is_empty() {
        return Ok(batch);
    }
    let restored = batch.columns().iter().zip(columns).map(|(values, legacy)| legacy.restore(values));
    Ok(RecordBatch::try_new(batch.schema(), restored.collect::<Result<_>>()?)?)
}

/// Restores the bounds of a column, given its way if it has one.
pub fn restore_bounds(bounds: Option<Bounds>, legacy: Option<&Legacy>) -> Result<Option<Bounds>> {
    match (bounds, legacy) {
        (Some([least, greatest]), Some(legacy)) => Ok(Some([legacy.restore(&least)?, legacy.restore(&greatest)?])),
        (bounds, _) => Ok(bounds),
    }
}

/// The day since 1970 that has the date in the Gregorian calendar which `day` has in Java's old one.
fn gregorian_day(day: i64) -> i64 {
    const FIRST_OF_MARCH_IN_YEAR_0: i64 = -719_470;
    if day >= FIRST_GREGORIAN_DAY {
        return day;
    }
    // Counted from March, so that it ends with its leap day.
    let year = (4 * (day - FIRST_OF_MARCH_IN_YEAR_0) + 3).div_euclid(4 * 365 + 1);
    day - (year.div_euclid(100) - year.div_euclid(400) - 2)
}

#[cfg(test)]
mod tests {
    use chrono::NaiveDate;

    use super::*;

    #[test]
    fn julian_days_keep_their_date() {
        for (day, date) in [
            (-719_164, "0001-01-01"),
            (-354_280, "1000-01-01"),
            (-171_597, "1500-02-28"),
            (-171_595, "1500-03-01"),
            (-141_428, "1582-10-04"),
            (-141_427, "1582-10-15"),
            (0, "1970-01-01"),
        ] {
            assert_eq!(NaiveDate::from_epoch_days(gregorian_day(day) as i32).unwrap().to_string(), date);
        }
    }

    #[test]
    fn an_old_time_keeps_the_clock_of_its_writers_zone() {
        let zone: Tz = "America/Los_Angeles".parse().unwrap();
        let legacy = Legacy { julian_times: true, zone: Some(zone), ..Legacy::default() };
        let stored = -719_164 * DAY_SECONDS + 8 * 3600;
        let time = DateTime::from_timestamp(legacy.gregorian_time(stored, TimeUnit::Second), 0).unwrap();
        assert_eq!(time.with_timezone(&zone).naive_local().to_string(), "0001-01-01 00:00:00");
    }
}
