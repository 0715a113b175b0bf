//! Each query's time at the target scale, and their mean.

use std::f64::consts::FRAC_PI_2;

use itertools::{Itertools, izip};
use layoutbench_results::{Cell, Cells, Config, Outcome, Run, mean, median};
use serde::Serialize;

use super::Target;
use super::model::{Forecast, Knowledge, Prediction, forecasts_knowing};
use super::reads::{Approach, Basis, Measured, Size};
use super::storage::files_for;

/// Of the time at the largest scale, which the queries of a mix must hold.
const LEAST_SHARE: f64 = 0.8;
/// A coarse clock can read no CPU time at all.
pub const LEAST_CPU_SECONDS: f64 = 1e-5;
/// A query that uses this share of the cores' time is held back by nothing else.
const BUSY: f64 = 0.75;

#[derive(Debug, Serialize)]
pub struct Latency {
    #[serde(flatten)]
    pub config: Config,
    pub queries: Vec<QueryForecast>,
    /// Of the queries that ran at all scales. `None` if there are none, or if any is `outgrown`.
    pub mix: Option<Mix>,
    /// For comparing: of the queries that ran in every configuration with a `mix`.
    pub shared_mix: Option<Mix>,
    /// The queries that timed out, or finished only at some scales. They may hold any share of the time.
    #[serde(skip)]
    pub outgrown: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct QueryForecast {
    pub query: String,
    pub basis: Basis,
    /// At the target scale, where the engine counts them.
    pub bytes_read: Option<f64>,
    #[serde(flatten)]
    pub forecast: Forecast,
    /// Of its CPU time, or of its time where the engine tells none.
    #[serde(skip)]
    pub cpu: Forecast,
}

/// The mean time of some queries.
#[derive(Debug, Serialize)]
pub struct Mix {
    pub left_out: Vec<String>,
    /// The queries whose model was declined, and which count with their bounds.
    pub bounded: Vec<String>,
    /// At each scale.
    pub measured: Vec<f64>,
    /// The queries' errors mostly have one cause, so their intervals are not taken to cancel out.
    pub prediction: Prediction,
}

/// `runs` differ only in their scale.
pub fn predict(runs: &[Run], target: &Target) -> Vec<Latency> {
    let (record, cells) = (&runs[0].record, runs.iter().map(Cells::new).collect_vec());
    let of_config = |(index, config): (usize, &Config)| {
        let queries = of_queries(runs, &cells, target, index);
        let is_outgrown = |query: usize| {
            let outcomes = || cells.iter().map(|cells| cells.get(index, query).outcome);
            outcomes().contains(&Outcome::TimedOut) || !outcomes().map(|it| it == Outcome::Completed).all_equal()
        };
        let outgrown = record.queries.iter().enumerate().filter(|&(query, _)| is_outgrown(query));
        let outgrown = outgrown.map(|(_, query)| query.name.clone()).collect();
        Latency { config: config.clone(), queries, mix: None, shared_mix: None, outgrown }
    };
    let mut all = record.configs.iter().map(|entry| &entry.config).enumerate().map(of_config).collect_vec();
    add_mixes(&mut all, &record.queries.iter().map(|query| query.weight).collect_vec(), runs.len());
    all
}

/// The time and the CPU time of each query in one configuration.
pub fn of_queries(runs: &[Run], cells: &[Cells], target: &Target, config: usize) -> Vec<QueryForecast> {
    let Some(record) = runs.first().map(|run| &run.record) else { return Vec::new() };
    let times = costs(runs, cells, target, config, |cell| cell.seconds.clone());
    let cpu_times = costs(runs, cells, target, config, cpu_seconds);
    let mut queries = Vec::new();
    for (index, (query, (approach, mut forecast), (_, cpu))) in izip!(&record.queries, times, cpu_times).enumerate() {
        if cells.iter().all(|cells| cells.get(config, index).cpu_seconds.is_some()) {
            follow_cpu_time(&mut forecast, &cpu, record.machine.cores as f64);
        }
        let Approach { basis, bytes_read, .. } = approach;
        queries.push(QueryForecast { query: query.name.clone(), basis, bytes_read, forecast, cpu });
    }
    queries
}

fn cpu_seconds(cell: &Cell) -> Vec<f64> {
    match cell.cpu_seconds {
        Some(cpu) if !cell.seconds.is_empty() => vec![cpu.max(LEAST_CPU_SECONDS)],
        _ => cell.seconds.clone(),
    }
}

/// On small data, cores wait for the last part of each scan, and a line through the times takes that wait to grow with
/// the data. It does not: a query that already keeps the cores busy spreads its further CPU time over all of them.
fn follow_cpu_time(time: &mut Forecast, cpu: &Forecast, cores: f64) {
    let (Some(by_time), Some(cpu_at_target)) = (time.prediction, cpu.prediction) else { return };
    let (Some(&(_, seconds)), Some(&(_, cpu_seconds))) = (time.points.last(), cpu.points.last()) else { return };
    if (BUSY..=1.0).contains(&(cpu_seconds / cores / seconds)) {
        let value = seconds + (cpu_at_target.value - cpu_seconds) / cores;
        let low = value * by_time.low / by_time.value;
        time.cover(Prediction { value, low, high: value });
        time.prediction = time.prediction.map(|found| Prediction { value, ..found });
    }
}

/// A cost of each query, from the `samples` of it that a cell has.
fn costs(
    runs: &[Run],
    cells: &[Cells],
    target: &Target,
    config: usize,
    samples: impl Fn(&Cell) -> Vec<f64>,
) -> Vec<(Approach, Forecast)> {
    let Some(record) = runs.first().map(|run| &run.record) else { return Vec::new() };
    let layout = &record.configs[config].config.layout;
    let (mut all, mut studied) = (Vec::new(), Vec::new());
    for (index, query) in record.queries.iter().enumerate() {
        let sizes = Sizes::new(runs, layout, &query.tables, target);
        let cells = cells.iter().map(|cells| cells.get(config, index)).collect_vec();
        let point = |(size, cell): (&Size, &&Cell)| {
            let (cost, bytes_read, files_read) = (median(samples(cell))?, cell.bytes_read, cell.files_read);
            Some(Measured { rows: size.rows, files: size.files, bytes_read, files_read, cost })
        };
        let points: Vec<_> = sizes.measured.iter().zip(&cells).map(point).collect::<Option<_>>().unwrap_or_default();
        let (approach, series) = Approach::choose(&points, sizes.target);
        let noise = median(cells.iter().filter_map(|cell| noise_of_median(&samples(cell))));
        all.push((series, Knowledge { noise, ..approach.known }));
        studied.push((approach, points, sizes));
    }
    let mut queries = Vec::new();
    for ((mut approach, points, sizes), mut forecast) in studied.into_iter().zip(forecasts_knowing(all)) {
        approach.allow_for_unsteady_reads(&mut forecast);
        if !record.workload.growth.is_rows() {
            approach.allow_for_fixed_dates(&points, &mut forecast);
        }
        // Whatever the basis, the points are given by the rows of all the query's tables.
        forecast.points = points.iter().map(|point| (sizes.constant_rows + point.rows, point.cost)).collect();
        forecast.target = (sizes.constant_rows + sizes.target.rows).round();
        queries.push((approach, forecast));
    }
    queries
}

/// A query's tables in one layout.
struct Sizes {
    /// Of the tables that never grow. They are part of the fixed cost, since their rows can be cheaper than the rest.
    constant_rows: f64,
    /// At each scale, or at none if the layout is missing at one.
    measured: Vec<Size>,
    target: Size,
}

impl Sizes {
    fn new(runs: &[Run], layout: &str, tables: &[String], target: &Target) -> Self {
        let layouts = runs.iter().map(|run| run.record.layouts.get(layout)).collect::<Option<Vec<_>>>();
        let layouts = layouts.unwrap_or_default();
        let nothing = Size { rows: 0.0, files: 0.0 };
        let mut sizes = Self { constant_rows: 0.0, measured: vec![nothing; layouts.len()], target: nothing };
        for table in tables {
            let records = layouts.iter().map(|layout| layout.tables.get(table)).collect::<Option<Vec<_>>>();
            let (Some(records @ [.., before, last]), Some(&rows)) = (records.as_deref(), target.rows.get(table)) else {
                continue;
            };
            let grows = records.iter().any(|record| record.rows as f64 != rows.round());
            for (size, record) in sizes.measured.iter_mut().zip(records) {
                size.files += record.files as f64;
                size.rows += if grows { record.rows as f64 } else { 0.0 };
            }
            let files = files_for(runs[0].record.workload.growth);
            sizes.target.files += files([*before, *last], target.file_size(layout, table), rows);
            if grows {
                sizes.target.rows += rows;
            } else {
                sizes.constant_rows += rows;
            }
        }
        sizes
    }
}

/// The relative standard error of the samples' median, which takes two of them.
fn noise_of_median(samples: &[f64]) -> Option<f64> {
    let logs = samples.iter().filter(|sample| **sample > 0.0).map(|sample| sample.ln()).collect_vec();
    let (middle, count) = (mean(logs.iter().copied())?, logs.len() as f64);
    let squares: f64 = logs.iter().map(|log| (log - middle).powi(2)).sum();
    (count > 1.0).then(|| (FRAC_PI_2 * squares / (count - 1.0) / count).sqrt())
}

impl Latency {
    /// `None` unless the queries that are `chosen` stand for all at the largest scale. Each ran at all scales.
    fn mix_of(&self, weights: &[f64], scales: usize, chosen: impl Fn(usize) -> bool) -> Option<Mix> {
        let (chosen, others): (Vec<_>, Vec<_>) = (0..weights.len()).partition(|&query| chosen(query));
        let time = |queries: &[usize]| -> f64 {
            let time = |&query: &usize| Some(weights[query] * self.queries[query].forecast.points.last()?.1);
            queries.iter().filter_map(time).sum()
        };
        if !self.outgrown.is_empty() || time(&chosen) <= LEAST_SHARE * (time(&chosen) + time(&others)) {
            return None;
        }
        let forecasts = || chosen.iter().map(|&query| (weights[query], &self.queries[query].forecast));
        let predicted = |part: fn(Prediction) -> f64| {
            mix(forecasts().filter_map(|(weight, forecast)| Some((weight, part(forecast.at_target()?)))))
        };
        let measured = |scale: usize| mix(forecasts().map(|(weight, forecast)| (weight, forecast.points[scale].1)));
        let declined = chosen.iter().map(|&query| &self.queries[query]).filter(|it| it.forecast.declined.is_some());
        Some(Mix {
            bounded: declined.map(|query| query.query.clone()).collect(),
            left_out: others.iter().map(|&query| self.queries[query].query.clone()).collect(),
            measured: (0..scales).map(measured).collect(),
            prediction: Prediction {
                value: predicted(|p| p.value),
                low: predicted(|p| p.low),
                high: predicted(|p| p.high),
            },
        })
    }

    fn predicts(&self, query: usize) -> bool {
        self.queries[query].forecast.at_target().is_some()
    }
}

fn add_mixes(all: &mut [Latency], weights: &[f64], scales: usize) {
    for one in all.iter_mut() {
        one.mix = one.mix_of(weights, scales, |query| one.predicts(query));
    }
    let trusted = all.iter_mut().filter(|one| one.mix.is_some()).collect_vec();
    let is_shared = (0..weights.len()).map(|query| trusted.iter().all(|one| one.predicts(query))).collect_vec();
    for one in trusted {
        one.shared_mix = one.mix_of(weights, scales, |query| is_shared[query]);
    }
}

/// The median of a cell's samples, which one disturbed round does not move.
pub fn seconds(cells: &Cells, config: usize, query: usize) -> Option<f64> {
    median(cells.get(config, query).seconds.iter().copied())
}

/// The mean time of a query in the weighted mix. Unlike a geometric mean, it is linear where the queries are.
pub fn mix(weighted: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (time, weight) =
        weighted.fold((0.0, 0.0), |(time, all), (weight, seconds)| (time + weight * seconds, all + weight));
    time / weight
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scale::model::{Series, forecasts};

    /// Each query has its seconds at three scales, or none.
    fn latency(queries: [&[f64]; 2], outgrown: &[&str]) -> Latency {
        let series =
            |times: &[f64]| Series { points: [1.0, 2.0, 4.0].into_iter().zip(times.to_vec()).collect(), target: 40.0 };
        let named = |forecast: Forecast| QueryForecast {
            query: "q".into(),
            basis: Basis::Rows,
            bytes_read: None,
            cpu: forecast.clone(),
            forecast,
        };
        let queries = forecasts(queries.map(series).into()).into_iter().map(named).collect();
        let outgrown = outgrown.iter().map(|query| query.to_string()).collect();
        Latency { config: Config::default(), queries, mix: None, shared_mix: None, outgrown }
    }

    fn mixes(mut all: [Latency; 2]) -> [(bool, bool); 2] {
        add_mixes(&mut all, &[1.0, 1.0], 3);
        all.map(|one| (one.mix.is_some(), one.shared_mix.is_some()))
    }

    const STRAIGHT: &[f64] = &[1.0, 2.0, 4.0];

    #[test]
    fn only_a_query_that_fills_the_cores_follows_its_cpu_time() {
        let at_target = |cores: f64| {
            let mut queries = latency([&[1.2, 2.4, 4.8], &[2.0, 4.0, 8.0]], &[]).queries;
            let [time, cpu] = &mut queries[..] else { panic!() };
            follow_cpu_time(&mut time.forecast, &cpu.forecast, cores);
            let found = time.forecast.prediction.unwrap();
            assert!(found.low < found.value && found.high > 48.0, "{found:?}");
            (found.value * 10.0).round() / 10.0
        };
        assert_eq!([1.0, 2.0, 16.0].map(at_target), [48.0, 40.8, 48.0]);
    }

    #[test]
    fn a_query_that_the_data_outgrows_leaves_no_mean() {
        let all = [latency([STRAIGHT, &[]], &[]), latency([STRAIGHT, &[]], &["q"])];
        assert_eq!(mixes(all), [(true, true), (false, false)]);
    }

    #[test]
    fn a_declined_query_widens_the_mean() {
        let mut all = [latency([STRAIGHT, &[1.0, 2.0, 16.0]], &[]), latency([STRAIGHT, STRAIGHT], &[])];
        add_mixes(&mut all, &[1.0, 1.0], 3);
        let [wide, narrow] = all.map(|one| one.shared_mix.unwrap());
        assert_eq!((wide.bounded.len(), wide.left_out.len(), narrow.bounded.len()), (1, 0, 0));
        assert!(wide.prediction.low < (40.0 + 16.0) / 2.0 && wide.prediction.high > (40.0 + 160.0) / 2.0, "{wide:?}");
    }

    #[test]
    fn a_query_that_runs_nowhere_else_costs_only_the_comparison() {
        let all = [latency([STRAIGHT, &[]], &[]), latency([STRAIGHT, STRAIGHT], &[])];
        assert_eq!(mixes(all), [(true, true), (true, false)]);
    }
}
