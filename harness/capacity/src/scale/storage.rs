//! Bytes and files at the target scale. These have no noise, so each table follows its two largest points.

use itertools::Itertools;
use layoutbench_results::{Run, TableRecord};
use layoutbench_spec::Growth;
use serde::Serialize;

use super::Target;
use super::line::Line;
use super::model::{Prediction, is_poor, reach};

/// Keys grow wider and dictionaries overflow with the scale, which no check on smaller data shows.
const LEAST_ERROR: f64 = 0.05;

#[derive(Debug, Serialize)]
pub struct Storage {
    pub layout: String,
    pub tables: Vec<String>,
    pub bytes: Quantity,
    pub files: Quantity,
}

#[derive(Debug, Serialize)]
pub struct Quantity {
    /// At each scale.
    pub measured: Vec<f64>,
    pub held_out_error: f64,
    /// `None` if that error is poor, or says nothing.
    pub prediction: Option<Prediction>,
}

/// From a table at two scales, the size at which its files end, and a number of rows.
pub type Model = fn([&TableRecord; 2], Option<u64>, f64) -> f64;

/// Footers and dictionaries are a fixed cost, so it is the growth in bytes that follows the rows.
fn bytes([before, last]: [&TableRecord; 2], _: Option<u64>, rows: f64) -> f64 {
    let (more_bytes, more_rows) = (last.bytes.saturating_sub(before.bytes), last.rows.saturating_sub(before.rows));
    let each =
        if more_rows > 0 { more_bytes as f64 / more_rows as f64 } else { last.bytes as f64 / last.rows.max(1) as f64 };
    last.bytes as f64 + each * (rows - last.rows as f64)
}

pub fn files_for(growth: Growth) -> Model {
    match growth {
        Growth::Rows => files,
        Growth::History => files_of_history,
    }
}

/// Partitions by date soon stop growing and those by customer never do. A power of the rows follows both.
fn files(tables: [&TableRecord; 2], file_size: Option<u64>, rows: f64) -> f64 {
    let grown = |count: fn(&TableRecord) -> u64| {
        let [before, last] = tables.map(|table| (table.rows.max(1) as f64, count(table).max(1) as f64));
        let power = if last.0 > before.0 { (last.1 / before.1).log(last.0 / before.0).clamp(0.0, 1.0) } else { 0.0 };
        last.1 * (rows.max(1.0) / last.0).powf(power)
    };
    cut_into_files(tables, file_size, rows, grown)
}

/// Each further day brings as many partitions as the last.
fn files_of_history(tables: [&TableRecord; 2], file_size: Option<u64>, rows: f64) -> f64 {
    let grown = |count: fn(&TableRecord) -> u64| {
        let [before, last] = tables.map(|table| (table.rows as f64, count(table).max(1) as f64));
        Line::through(before, last).at(rows)
    };
    cut_into_files(tables, file_size, rows, grown)
}

/// `grown` carries one of a table's counts on to that many `rows`.
fn cut_into_files(
    tables: [&TableRecord; 2],
    file_size: Option<u64>,
    rows: f64,
    grown: impl Fn(fn(&TableRecord) -> u64) -> f64,
) -> f64 {
    let Some(file_size) = file_size else { return grown(|table| table.files) };
    let partitions = grown(|table| table.partitions);
    partitions * (bytes(tables, None, rows) / partitions / file_size as f64).ceil().max(1.0)
}

/// There are at least three `runs`, from the smallest scale.
pub fn predict(runs: &[Run], target: &Target) -> Vec<Storage> {
    let of_layout = |name: &String| {
        let layouts = runs.iter().map(|run| Some(&run.record.layouts.get(name)?.tables)).collect::<Option<Vec<_>>>()?;
        let [.., first, before, last] = layouts[..] else { return None };
        let total = |tables: &indexmap::IndexMap<String, TableRecord>, of: fn(&TableRecord) -> u64| {
            tables.values().map(of).sum::<u64>() as f64
        };
        let quantity = |model: Model, of: fn(&TableRecord) -> u64| {
            // Where no table grew, the check has nothing to get wrong.
            let has_grown = total(before, |table| table.rows) < total(last, |table| table.rows);
            let (mut checked, mut value) = (0.0, 0.0);
            for (table, largest) in last {
                let file_size = target.file_size(name, table);
                checked += model([first.get(table)?, before.get(table)?], file_size, largest.rows as f64);
                value += model([before.get(table)?, largest], file_size, *target.rows.get(table)?);
            }
            let error = checked / total(last, of) - 1.0;
            let reach =
                reach(total(before, |table| table.rows), total(last, |table| table.rows), target.rows.values().sum());
            let least = if value == total(last, of) { 0.0 } else { LEAST_ERROR };
            Some(Quantity {
                measured: layouts.iter().map(|tables| total(tables, of)).collect_vec(),
                held_out_error: error,
                prediction: (has_grown && !is_poor(error))
                    .then(|| Prediction::new(value, error.ln_1p().abs().max(least), reach)),
            })
        };
        let files = files_for(runs[0].record.workload.growth);
        let (bytes, files) = (quantity(bytes, |table| table.bytes)?, quantity(files, |table| table.files)?);
        Some(Storage { layout: name.clone(), tables: last.keys().cloned().collect(), bytes, files })
    };
    runs[0].record.layouts.keys().filter_map(of_layout).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(rows: u64, partitions: u64) -> TableRecord {
        TableRecord { rows, files: partitions, partitions, bytes: 1000 + 10 * rows, ..TableRecord::default() }
    }

    #[test]
    fn files_follow_the_partitions_until_they_reach_their_size() {
        let days = [&table(100, 7), &table(200, 7)];
        assert_eq!(bytes(days, None, 2000.0), 21_000.0);
        assert_eq!([None, Some(1000)].map(|size| files(days, size, 2000.0)), [7.0, 21.0]);
        assert_eq!(files([&table(100, 10), &table(200, 20)], None, 2000.0), 200.0);
        assert_eq!(files_of_history([&table(100, 8), &table(200, 15)], None, 2000.0).round(), 141.0);
    }
}
