//! The newest days of a table, which stand for it at an earlier age.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use rayon::prelude::*;

const DAY_SECONDS: i64 = 86_400;

pub struct Recent {
    /// The position of the date column.
    column: usize,
    pub first_day: i64,
    /// With their share of those that have no date.
    pub rows: u64,
}

/// The rows of each day, and of no day.
type RowsByDay = BTreeMap<Option<i64>, u64>;

impl Recent {
    /// Reads all `pieces`. Only days that have rows count, so a stray date in 1970 does not stretch the history.
    pub fn find(
        column: usize,
        share: f64,
        pieces: usize,
        read: impl Fn(usize) -> Result<Vec<RecordBatch>> + Sync,
    ) -> Result<Self> {
        let of_piece = |piece| -> Result<RowsByDay> {
            let mut counts = RowsByDay::new();
            for batch in read(piece)? {
                days(batch.column(column))?.iter().for_each(|day| *counts.entry(day).or_default() += 1);
            }
            Ok(counts)
        };
        let mut counts = (0..pieces).into_par_iter().map(of_piece).try_reduce(RowsByDay::new, |mut all, more| {
            more.into_iter().for_each(|(day, rows)| *all.entry(day).or_default() += rows);
            Ok(all)
        })?;
        let undated = counts.remove(&None).unwrap_or(0);
        ensure!(counts.len() > 1, "its rows are of fewer than two days, so it has no history: use `growth: rows`");
        let kept = counts.iter().rev().take(((counts.len() as f64 * share).round() as usize).max(1));
        let first_day = kept.clone().filter_map(|(day, _)| *day).min().context("it has no dates")?;
        let rows = kept.map(|(_, rows)| rows).sum::<u64>() + (undated as f64 * share).round() as u64;
        Ok(Self { column, first_day, rows })
    }

    /// For each row whether it is of these days, or `None` if it has no date.
    pub fn holds(&self, batch: &RecordBatch) -> Result<Vec<Option<bool>>> {
        Ok(days(batch.column(self.column))?.iter().map(|day| Some(day? >= self.first_day)).collect())
    }
}

/// Numbers in the order of the days. An integer, such as 20240131, is its own.
fn days(dates: &ArrayRef) -> Result<Int64Array> {
    let (dates, per_day) = match dates.data_type() {
        DataType::Timestamp(TimeUnit::Second, _) => (Arc::clone(dates), DAY_SECONDS),
        DataType::Timestamp(TimeUnit::Millisecond, _) => (Arc::clone(dates), DAY_SECONDS * 1_000),
        DataType::Timestamp(TimeUnit::Microsecond, _) => (Arc::clone(dates), DAY_SECONDS * 1_000_000),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => (Arc::clone(dates), DAY_SECONDS * 1_000_000_000),
        other if other.is_integer() => (Arc::clone(dates), 1),
        _ => {
            let strictly = CastOptions { safe: false, ..CastOptions::default() };
            (cast_with_options(dates, &DataType::Date32, &strictly).context("it does not hold dates")?, 1)
        }
    };
    Ok(cast(&dates, &DataType::Int64)?.as_primitive::<Int64Type>().unary(|value| value.div_euclid(per_day)))
}
