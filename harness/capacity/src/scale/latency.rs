//! Each query's time against the rows of its tables.

use itertools::Itertools;
use layoutbench_results::{Cells, Config, Outcome, Run};
use serde::Serialize;

use super::model::{Forecast, Prediction, Series, forecasts};
use super::{Target, mix, seconds};

/// Of the time at the largest scale, which the queries of a mix must hold.
const LEAST_SHARE: f64 = 0.8;

#[derive(Debug, Serialize)]
pub struct Latency {
    #[serde(flatten)]
    pub config: Config,
    pub queries: Vec<QueryForecast>,
    /// `None` if too much of the time is in queries that were declined.
    pub mix: Option<Mix>,
    /// The queries that timed out, or finished only at some scales. They may hold any share of the time.
    #[serde(skip)]
    pub outgrown: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct QueryForecast {
    pub query: String,
    #[serde(flatten)]
    pub forecast: Forecast,
}

/// The mean time of the queries that every configuration with a mix has a prediction for.
#[derive(Debug, Serialize)]
pub struct Mix {
    pub left_out: Vec<String>,
    /// At each scale.
    pub measured: Vec<f64>,
    /// The queries' errors mostly have one cause, so their intervals are not taken to cancel out.
    pub prediction: Prediction,
}

/// `runs` differ only in their scale.
pub fn predict(runs: &[Run], target: &Target) -> Vec<Latency> {
    let (record, cells) = (&runs[0].record, runs.iter().map(Cells::new).collect_vec());
    let of_config = |(index, config): (usize, &Config)| {
        let series = record.queries.iter().enumerate().map(|(query, read)| {
            let point = |(run, cells): (&Run, &Cells)| {
                let tables = &run.record.layouts.get(&config.layout)?.tables;
                let rows = read.tables.iter().filter_map(|table| tables.get(table)).map(|table| table.rows as f64);
                Some((rows.sum(), seconds(cells, index, query)?))
            };
            Series {
                points: runs.iter().zip(&cells).map(point).collect::<Option<_>>().unwrap_or_default(),
                target: read.tables.iter().filter_map(|table| target.rows.get(table)).sum::<f64>().round(),
            }
        });
        let named = record.queries.iter().zip(forecasts(series.collect()));
        let queries = named.map(|(query, forecast)| QueryForecast { query: query.name.clone(), forecast }).collect();
        let is_outgrown = |query: usize| {
            let outcomes = || cells.iter().map(|cells| cells.get(index, query).outcome);
            outcomes().contains(&Outcome::TimedOut) || !outcomes().map(|it| it == Outcome::Completed).all_equal()
        };
        let outgrown = record.queries.iter().enumerate().filter(|&(query, _)| is_outgrown(query));
        let outgrown = outgrown.map(|(_, query)| query.name.clone()).collect();
        Latency { config: config.clone(), queries, mix: None, outgrown }
    };
    let mut all = record.configs.iter().map(|entry| &entry.config).enumerate().map(of_config).collect_vec();
    add_mixes(&mut all, &record.queries.iter().map(|query| query.weight).collect_vec(), runs.len());
    all
}

impl Latency {
    /// Whether the queries that are `chosen` stand for the whole mix at the largest scale.
    fn is_covered(&self, weights: &[f64], chosen: impl Fn(usize) -> bool) -> bool {
        let time =
            |query: usize| self.queries[query].forecast.points.last().map_or(0.0, |point| weights[query] * point.1);
        let queries = 0..weights.len();
        let covered = queries.clone().filter(|&query| chosen(query)).map(time).sum::<f64>();
        self.outgrown.is_empty() && covered > LEAST_SHARE * queries.map(time).sum::<f64>()
    }

    fn predicts(&self, query: usize) -> bool {
        self.queries[query].forecast.prediction.is_some()
    }
}

fn add_mixes(all: &mut [Latency], weights: &[f64], scales: usize) {
    let mut trusted = all.iter_mut().filter(|one| one.is_covered(weights, |query| one.predicts(query))).collect_vec();
    let (shared, others): (Vec<_>, Vec<_>) =
        (0..weights.len()).partition(|&query| trusted.iter().all(|one| one.predicts(query)));
    for latency in trusted.iter_mut().filter(|one| one.is_covered(weights, |query| shared.contains(&query))) {
        let left_out = others.iter().map(|&query| latency.queries[query].query.clone()).collect();
        let forecasts = || shared.iter().map(|&query| (weights[query], &latency.queries[query].forecast));
        let predicted = |part: fn(Prediction) -> f64| {
            mix(forecasts().filter_map(|(weight, forecast)| Some((weight, part(forecast.prediction?)))))
        };
        let measured = |scale: usize| mix(forecasts().map(|(weight, forecast)| (weight, forecast.points[scale].1)));
        let prediction =
            Prediction { value: predicted(|p| p.value), low: predicted(|p| p.low), high: predicted(|p| p.high) };
        latency.mix = Some(Mix { left_out, measured: (0..scales).map(measured).collect(), prediction });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_that_the_data_outgrows_leaves_no_mean() {
        let has_mix = |outgrown: &[&str]| {
            let quick = Series { points: vec![(1.0, 0.1), (2.0, 0.2), (4.0, 0.4)], target: 40.0 };
            let forecasts = forecasts(vec![quick, Series { points: Vec::new(), target: 40.0 }]);
            let queries = forecasts.into_iter().map(|forecast| QueryForecast { query: "q".into(), forecast }).collect();
            let outgrown = outgrown.iter().map(|query| query.to_string()).collect();
            let mut all = [Latency { config: Config::default(), queries, mix: None, outgrown }];
            add_mixes(&mut all, &[1.0, 1.0], 3);
            all[0].mix.is_some()
        };
        assert!(has_mix(&[]) && !has_mix(&["q"]));
    }
}
