//! Each query's time over many runs, and where it changed.

use chrono::{DateTime, Utc};
use itertools::Itertools;
use layoutbench_results::change::{Course, Rules, course};
use layoutbench_results::{Average, Config, Estimate, Measure, median};
use serde::Serialize;

use crate::StoredRun;
use crate::side::Side;

/// A trend must be this sure.
const TREND_RISK: f64 = 0.005;
/// A run is left out if the machine itself was this much slower or faster than usual.
const UNUSUAL_SPEED: f64 = 1.25;

#[derive(Debug, Serialize)]
pub struct History {
    pub runs: Vec<Entry>,
    /// One for each configuration of the last run.
    pub trends: Vec<Trend>,
    /// One for each configuration and query of the last run.
    pub series: Vec<Series>,
}

/// The geometric mean of the queries that every run has a time for.
#[derive(Debug, Serialize)]
pub struct Trend {
    #[serde(flatten)]
    pub suite: Series,
    /// The later half of the runs over the earlier half, with its interval. It shows a drift too slow for the course.
    pub ratio: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Entry {
    pub name: String,
    pub started: DateTime<Utc>,
}

#[derive(Debug, Serialize)]
pub struct Series {
    pub config: Config,
    /// Empty for a whole suite.
    pub query: String,
    /// One for each run: `None` where the query has no time, or none that compares with the last run's.
    pub seconds: Vec<Option<f64>>,
    #[serde(flatten)]
    pub course: Course,
}

impl History {
    pub(crate) fn new(runs: &[StoredRun], rules: &Rules) -> Self {
        let entry = |stored: &StoredRun| Entry { name: stored.name.clone(), started: stored.run.record.started };
        let mut history = Self { runs: runs.iter().map(entry).collect(), trends: Vec::new(), series: Vec::new() };
        let Some(last) = runs.last() else { return history };
        let (configs, queries) = (&last.run.record.configs, &last.run.record.queries);
        let usual = median(runs.iter().filter_map(StoredRun::slowness));
        let is_usual = |run: &&StoredRun| {
            run.slowness().zip(usual).is_none_or(|(own, usual)| (own - usual).abs() < UNUSUAL_SPEED.ln())
        };
        for config in configs.iter().map(|record| &record.config) {
            let latest = Side::new(&last.run, config);
            let sides: Vec<_> = (runs.iter())
                .map(|it| Some(Side::new(&it.run, Some(it).filter(is_usual)?.counterpart(config, last)?)))
                .collect();
            let timed = queries.iter().map(|query| query.name.as_str());
            let timed = |side: &Side| timed.clone().filter(|query| is_comparable(side, &latest, query)).collect_vec();
            // A run without any times is left out, and does not take every query with it.
            let lists = sides.iter().flatten().map(timed).filter(|list| !list.is_empty()).collect_vec();
            let shared =
                timed(&latest).into_iter().filter(|query| lists.iter().all(|list| list.contains(query))).collect_vec();
            let levels =
                |queries: &[&str]| sides.iter().map(|side| level(side.as_ref()?, &latest, queries)).collect_vec();
            history.trends.push(Trend::new(config, levels(&shared), rules, configs.len()));
            for query in queries {
                let among = configs.len() * queries.len();
                history.series.push(Series::new(config, &query.name, &levels(&[&query.name]), rules, among));
            }
        }
        history
    }
}

fn is_comparable(side: &Side, latest: &Side, query: &str) -> bool {
    let (cell, now) = (side.cell(query), latest.cell(query));
    cell.is_completed()
        && side.other_job(latest, query).or_else(|| side.other_conditions(latest, [cell, now])).is_none()
}

/// The geometric mean of some queries in one run, if they compare with the latest run's.
fn level(side: &Side, latest: &Side, queries: &[&str]) -> Option<Estimate> {
    let series = |query| (side.processes(query).series(Measure::Undisturbed), 1.0);
    let cells = queries.iter().map(|query| is_comparable(side, latest, query).then(|| series(query)));
    Estimate::of(&Average::Geometric.of_series(cells.collect::<Option<Vec<_>>>()?))
}

impl Trend {
    fn new(config: &Config, levels: Vec<Option<Estimate>>, rules: &Rules, among: usize) -> Self {
        let known = levels.iter().flatten().map(Estimate::logarithm).collect_vec();
        let halves = [&known[..known.len() / 2], &known[known.len().div_ceil(2)..]];
        let [earlier, later] = halves.map(|half| Estimate::of_logarithms(half.iter().copied()));
        let ratio = later.zip(earlier).map(|(later, earlier)| later.over(&earlier));
        let interval = ratio.and_then(|ratio| Some(ratio.within(ratio.margin(TREND_RISK / among as f64)?)));
        Self {
            suite: Series::new(config, "", &levels, rules, among),
            ratio: ratio.map(|ratio| ratio.value()),
            low: interval.map(|interval| interval.low),
            high: interval.map(|interval| interval.high),
        }
    }
}

impl Series {
    fn new(config: &Config, query: &str, levels: &[Option<Estimate>], rules: &Rules, among: usize) -> Self {
        let (positions, known): (Vec<usize>, Vec<Estimate>) =
            levels.iter().enumerate().filter_map(|(run, level)| Some((run, (*level)?))).unzip();
        let mut course = course(&known, rules, among);
        course.steps.iter_mut().for_each(|step| step.run = positions[step.run]);
        let seconds = levels.iter().map(|level| level.map(|level| level.value())).collect();
        Self { config: config.clone(), query: query.to_owned(), seconds, course }
    }

    /// How many steps it has, and one more for a drift.
    pub fn changes(&self) -> usize {
        self.course.steps.len() + usize::from(self.course.drift.is_some())
    }
}
