//! The load steps that a plan takes. Each has a new engine process, so that it inherits no memory.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;
use layoutbench_results::{Config, percentile_of, samples_for};
use layoutbench_spec::{LoadStudy, PlanStudy};
use serde::{Deserialize, Serialize};

use super::demand::Demand;
use super::queue::{CROWD_PERCENTILE, Cost, Mix, Simulated, Traffic};
use crate::bench::Bench;
use crate::folder::Record;
use crate::load::{self, Figures, Load, Request};

/// So many queries for each core keep it busy.
const QUERIES_PER_CORE: f64 = 4.0;
/// A rehearsal lasts for this many times the requests that its percentile needs.
const REHEARSAL_LENGTH: f64 = 3.0;
/// Every user takes several turns, so a rehearsal has at most this many for each core, or else `FEW_USERS`.
const USERS_PER_CORE: usize = 16;
const FEW_USERS: usize = 64;
/// A rehearsal that kept less of the machine busy would mostly be waiting.
const LEAST_BUSY: f64 = 0.3;
/// A higher percentile would take too many requests. The simulation gives the rest of the tail.
const HIGHEST_PERCENTILE: f64 = 95.0;
/// A trial is there to be measured and not judged, so its target is one that any step meets.
const NO_TARGET: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Users who do not think, and who keep every core busy.
    Saturated,
    /// The highest load that is expected at the target scale, sped up to suit a measured one.
    Rehearsal,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Trial {
    #[serde(flatten)]
    pub config: Config,
    pub kind: Kind,
    pub scale: f64,
    /// The subfolder of its run and its requests.
    pub folder: String,
    pub load: Load,
    pub think: f64,
    pub weights: IndexMap<String, f64>,
    /// How many requests a second are expected, where that is known.
    pub pace: Option<f64>,
}

/// What a trial measured.
#[derive(Debug, Clone)]
pub struct Outcome {
    pub trial: Trial,
    /// By query.
    pub requests: HashMap<String, usize>,
    pub throughput: f64,
    /// At `percentile`.
    pub latency: f64,
    pub percentile: f64,
    /// The queries in flight at the busiest moments.
    pub crowd: f64,
    pub peak_memory_bytes: Option<f64>,
    pub took_turns: bool,
    /// The query and the message of the gravest failure.
    pub failure: Option<(String, String)>,
    /// It had a wrong answer or an error, which unlike a time-out no load excuses.
    pub has_faults: bool,
    /// Other programs disturbed even its last attempt.
    pub disturbed: bool,
}

impl Trial {
    /// Of the configuration and the scale with these indices.
    pub(super) fn saturated(demand: &Demand, config: usize, scale: usize) -> Self {
        let total = |of: fn((f64, f64)) -> f64| -> f64 {
            demand.queries.iter().map(|query| query.weight * of(query.measured[scale])).sum()
        };
        // Queries that mostly wait, as for an object store, fill the cores only in greater numbers.
        let waiting = (total(|(seconds, _)| seconds) / total(|(_, cpu)| cpu)).max(1.0);
        let users = (QUERIES_PER_CORE * demand.cores as f64 * waiting) as usize;
        let scale = demand.scales[scale];
        Self {
            config: demand.config.clone(),
            kind: Kind::Saturated,
            scale,
            folder: format!("plan/{}-saturated-{scale}", config + 1),
            load: Load::Users(users.clamp(1, LoadStudy::default().connections.get())),
            think: 0.0,
            weights: demand.queries.iter().map(|query| (query.query.clone(), query.weight)).collect(),
            pace: None,
        }
    }

    /// A query is asked as much more often as it is cheaper than at the target. Each then takes the same share of the
    /// machine as it will there, and so the same queries meet in the same numbers.
    pub(super) fn rehearsal(
        demand: &Demand,
        config: usize,
        scale: usize,
        (measured, target): (&Mix, &Mix),
        traffic: Traffic,
    ) -> Self {
        let reweighted = |(now, then): (&Cost, &Cost)| Cost { weight: now.weight * then.work / now.work, ..*now };
        let mix = Mix(measured.0.iter().zip(&target.0).map(reweighted).collect());
        let speedup = target.work() / mix.work();
        let load = match traffic.load {
            Load::Users(users) => Load::Users(users),
            Load::Rate(rate) => Load::Rate(rate * speedup),
        };
        let traffic = shortened(Traffic { load, think: traffic.think / speedup, ..traffic }, &mix, demand.cores);
        let (scale, Traffic { load, think, .. }) = (demand.scales[scale], traffic);
        Self {
            config: demand.config.clone(),
            kind: Kind::Rehearsal,
            scale,
            folder: format!("plan/{}-rehearsal-{scale}", config + 1),
            load,
            think,
            weights: demand
                .queries
                .iter()
                .zip(&mix.0)
                .map(|(query, cost)| (query.query.clone(), cost.weight))
                .collect(),
            pace: Some(mix.simulate(traffic).throughput),
        }
    }

    fn settings(&self, plan: &PlanStudy) -> LoadStudy {
        let percentile = match self.kind {
            Kind::Saturated => 50.0,
            Kind::Rehearsal => plan.percentile.min(HIGHEST_PERCENTILE),
        };
        let (users, rates) = match self.load {
            Load::Users(users) => (Vec::from_iter(NonZeroUsize::new(users)), Vec::new()),
            Load::Rate(rate) => (Vec::new(), vec![rate]),
        };
        let time = |seconds: f64| Duration::try_from_secs_f64(seconds).unwrap_or_default();
        let needed = self.pace.map_or(0.0, |pace| REHEARSAL_LENGTH * samples_for(percentile) as f64 / pace);
        LoadStudy {
            target: NO_TARGET,
            percentile,
            users: Some(users),
            rates: Some(rates),
            think: time(self.think),
            duration: plan.duration.max(time(needed)),
            ..plan.load()
        }
    }

    /// Takes it, unless an interrupted study has. `None` if the engine completed no query alone.
    pub(super) fn take(self, bench: &mut Bench, plan: &PlanStudy) -> Result<Option<Outcome>> {
        if !bench.folder.record.trials.iter().any(|trial| trial.folder == self.folder) {
            bench.folder.record.trials.push(self.clone());
            bench.folder.save()?;
        }
        let mut run = bench.planner.plan_at(self.scale)?;
        // The scale study has the times, so this run only settles the answers.
        run.workload.runs = Some(1);
        run.configs.retain(|config| *config == self.config);
        for query in &mut run.suite.queries {
            query.weight = self.weights.get(&query.name).copied().unwrap_or(query.weight);
        }
        load::run_in(bench, &self.settings(plan), run, &self.folder)?;
        self.outcome(&bench.folder.path, &bench.folder.record, plan)
    }

    /// `None` if it has not been taken.
    pub(super) fn outcome(&self, folder: &Path, record: &Record, plan: &PlanStudy) -> Result<Option<Outcome>> {
        let Some(step) = record.steps.iter().rfind(|step| step.folder == self.folder) else { return Ok(None) };
        let (requests, settings) = (step.requests(folder)?, self.settings(plan));
        let figures = Figures::new(step, &requests, &settings);
        Ok(Some(Outcome {
            trial: self.clone(),
            requests: requests.iter().map(|request| request.query.clone()).counts(),
            throughput: figures.throughput,
            latency: percentile_of(&mut requests.iter().map(Request::latency).collect_vec(), settings.percentile),
            percentile: settings.percentile,
            crowd: crowd(&requests),
            peak_memory_bytes: step.peak_memory_bytes.map(|bytes| bytes as f64),
            took_turns: figures.took_turns(),
            disturbed: figures.disturbed,
            has_faults: figures.errors + figures.wrong > 0,
            failure: figures.failure,
        }))
    }
}

impl Outcome {
    /// An error says why its figures cannot be used.
    pub fn require_answers(&self) -> Result<(), String> {
        match &self.failure {
            Some((query, message)) => {
                Err(format!("{query} failed under {} at scale {}: {message}", self.trial.load, self.trial.scale))
            }
            None if self.throughput > 0.0 => Ok(()),
            None => Err(format!("it answered no request at scale {}", self.trial.scale)),
        }
    }
}

/// A like load that takes less time to measure: one of fewer users who think less, or a heavier one than a trickle.
fn shortened(traffic: Traffic, mix: &Mix, cores: usize) -> Traffic {
    let Simulated { throughput, mean_in_flight, .. } = mix.simulate(traffic);
    let hurry = (LEAST_BUSY / (throughput * mix.work())).max(1.0);
    let most = (USERS_PER_CORE * cores).max(FEW_USERS);
    match traffic.load {
        Load::Rate(rate) => Traffic { load: Load::Rate(rate * hurry), ..traffic },
        Load::Users(users) if users <= most => Traffic { think: traffic.think / hurry, ..traffic },
        Load::Users(_) => {
            // The users who are left out are among those who think, so that as many queries are in flight.
            let thinking = (most as f64 - mean_in_flight).max(0.0);
            Traffic { load: Load::Users(most), think: thinking / throughput / hurry, ..traffic }
        }
    }
}

/// From how many were in flight as each request was sent, that one included.
fn crowd(requests: &[Request]) -> f64 {
    let sorted = |time: fn(&Request) -> f64| requests.iter().map(time).sorted_by(f64::total_cmp).collect_vec();
    let (starts, ends) = (sorted(|request| request.sent), sorted(|request| request.ended));
    let in_flight =
        |(earlier, &start): (usize, &f64)| (earlier + 1).saturating_sub(ends.partition_point(|&end| end <= start));
    percentile_of(
        &mut starts.iter().enumerate().map(in_flight).map(|count| count as f64).collect_vec(),
        CROWD_PERCENTILE,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shorten(load: Load, think: f64) -> (Mix, Traffic, Traffic) {
        let mix = Mix(vec![Cost { weight: 1.0, alone: 0.01, work: 0.01 }]);
        let traffic = Traffic { load, think, percentile: 95.0 };
        let short = shortened(traffic, &mix, 2);
        (mix, traffic, short)
    }

    #[test]
    fn a_few_users_keep_the_machine_as_busy_as_many() {
        let (mix, many, few) = shorten(Load::Users(800), 10.0);
        let ratio = mix.simulate(few).throughput / mix.simulate(many).throughput;
        assert!(few.load == Load::Users(FEW_USERS) && (0.95..1.1).contains(&ratio), "{few:?}, {ratio}");
        assert_eq!(shorten(Load::Users(1_000_000), 0.0).2.load, Load::Users(FEW_USERS));
    }

    #[test]
    fn a_trickle_is_not_waited_for() {
        assert!(shorten(Load::Rate(1.0), 0.0).2.load.size() > 25.0);
        assert!(shorten(Load::Users(2), 60.0).2.think < 0.1);
    }
}
