//! Each query's time over many runs, and where it changed.

use chrono::{DateTime, Utc};
use layoutbench_results::Config;
use layoutbench_results::change::{Moments, Rules, Step, steps};
use serde::Serialize;

use crate::StoredRun;
use crate::judge::logarithms;
use crate::side::Side;

#[derive(Debug, Serialize)]
pub struct History {
    pub runs: Vec<Entry>,
    /// One for each configuration and query of the last run.
    pub series: Vec<Series>,
}

#[derive(Debug, Serialize)]
pub struct Entry {
    pub name: String,
    pub started: DateTime<Utc>,
}

#[derive(Debug, Serialize)]
pub struct Series {
    pub config: Config,
    pub query: String,
    /// One for each run: `None` where the query has no time, or none that compares with the last run's.
    pub seconds: Vec<Option<f64>>,
    pub steps: Vec<Step>,
}

impl History {
    pub(crate) fn new(runs: &[StoredRun], rules: &Rules) -> Self {
        let entry = |stored: &StoredRun| Entry { name: stored.name.clone(), started: stored.run.record.started };
        let mut history = Self { runs: runs.iter().map(entry).collect(), series: Vec::new() };
        let Some(last) = runs.last() else { return history };
        let (configs, queries) = (&last.run.record.configs, &last.run.record.queries);
        for config in configs.iter().map(|record| &record.config) {
            let latest = Side::new(&last.run, config);
            let sides: Vec<_> = runs.iter().map(|it| Some(Side::new(&it.run, it.counterpart(config, last)?))).collect();
            for query in queries {
                let levels = sides.iter().map(|side| level(side.as_ref()?, &latest, &query.name)).collect();
                history.series.push(Series::new(config, &query.name, levels, rules, configs.len() * queries.len()));
            }
        }
        history
    }
}

/// The logarithms of a query's times in one run, if they compare with the latest run's.
fn level<'a>(side: &Side<'a>, latest: &Side<'a>, query: &str) -> Option<Moments> {
    let (cell, now) = (side.cell(query), latest.cell(query));
    let obstacle = side.other_job(latest, query).or_else(|| side.other_conditions(latest, [cell, now]));
    (obstacle.is_none() && cell.is_completed()).then(|| logarithms(&cell.rounds))
}

impl Series {
    fn new(config: &Config, query: &str, levels: Vec<Option<Moments>>, rules: &Rules, among: usize) -> Self {
        let (positions, known): (Vec<usize>, Vec<Moments>) =
            levels.iter().enumerate().filter_map(|(run, level)| Some((run, (*level)?))).unzip();
        Self {
            config: config.clone(),
            query: query.to_owned(),
            seconds: levels.iter().map(|level| level.map(|level| level.mean().exp())).collect(),
            steps: steps(&known, rules, among)
                .into_iter()
                .map(|step| Step { run: positions[step.run], ..step })
                .collect(),
        }
    }
}
