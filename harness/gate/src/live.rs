//! Measuring a base and a candidate side by side.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use itertools::Itertools;
use layoutbench_results::change::{
    MIN_PAIRS, Pair, RUNS_PER_PROCESS, Rules, Sampler, base_goes_first, sample_until_decided,
};
use layoutbench_results::{Config, SummedRun};
use layoutbench_runner::{Plan, RunFolder, Slot, Study};
use layoutbench_spec::format::counted;

use crate::side::Side;
use crate::{Comparison, Conclusion, Row, Suite, judge, names};

/// A plan narrowed to the configurations that two names set against each other.
pub struct Gate {
    plan: Plan,
    names: [String; 2],
    pairs: Vec<[Config; 2]>,
}

impl Gate {
    pub fn new(mut plan: Plan, base: &str, candidate: &str) -> Result<Self> {
        let mut pairs = names::pairs(&plan.workload, &plan.configs, base, candidate)?;
        let variants = &mut plan.workload.variants;
        let mut suffix = " again".to_owned();
        while variants.keys().any(|name| name.ends_with(&suffix)) {
            suffix.push_str(" again");
        }
        // A configuration that meets itself needs a second name, to keep the two sides' samples apart.
        for [_, twin] in pairs.iter_mut().filter(|[base, candidate]| base == candidate) {
            let variant = variants[&twin.variant].clone();
            twin.variant.push_str(&suffix);
            variants.insert(twin.variant.clone(), variant);
        }
        plan.configs = pairs.iter().flatten().cloned().collect();
        // This also keeps `run` from taking an interrupted gate for a run of its own.
        plan.workload.description = Some(format!("The samples of a gate of {candidate} against {base}."));
        Ok(Self { plan, names: [base.to_owned(), candidate.to_owned()], pairs })
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Prepares the data, samples until all is decided or `budget` is spent, and judges the samples.
    pub fn run(
        self,
        rules: Rules,
        budget: Duration,
        data: &Path,
        folder: RunFolder,
        bar: &ProgressBar,
    ) -> Result<Comparison> {
        ensure!(
            folder.earlier_samples() == 0,
            "{} holds an interrupted gate, whose builds may have changed since: choose another --out, or delete it",
            folder.path().display()
        );
        let queries = self.plan.suite.queries.len();
        let study = Study::open(self.plan, data, folder, bar)?;
        bar.reset();
        bar.set_length(budget.as_secs());
        let costs = vec![Cost { overhead: 0.0, queries: vec![0.0; queries] }; self.pairs.len()];
        let mut engines = Engines { study, pairs: &self.pairs, costs, started: Instant::now(), budget, bar };
        sample_until_decided(&rules, self.pairs.len(), queries, &mut engines)?;
        let spent = engines.started.elapsed();

        let run = SummedRun::from(&engines.study.finish()?);
        let sides: Vec<_> = self.pairs.iter().map(|pair| pair.each_ref().map(|it| Side::new(&run, it))).collect();
        let names = self.names.each_ref().map(String::as_str);
        let mut comparison = Comparison::new(&run.record.workload.name, names, rules, judge::suites(&sides, &rules));
        comparison.notes = sides.iter().flat_map(|[base, candidate]| base.differences(candidate)).unique().collect();
        comparison.notes.extend(sides.iter().filter_map(|sides| judge::hidden_slowdowns(sides, &rules)));
        if comparison.verdict == Conclusion::Undecided {
            comparison.budget_needed_seconds = growth(&comparison.suites).map(|growth| growth * spent.as_secs_f64());
        }
        Ok(comparison)
    }
}

/// How many times the work done would decide the open rows. `None` when more work is no remedy.
fn growth(suites: &[Suite]) -> Option<f64> {
    let taken = |row: &Row| row.change.map_or(1, |change| change.processes);
    let needed = |row: &Row| match row.change {
        _ if !row.open => Some(taken(row)),
        Some(change) => change.processes_needed,
        None => row.base.seconds.map(|_| MIN_PAIRS),
    };
    let (mut done, mut all) = (0.0, 0.0);
    for suite in suites {
        for row in &suite.queries {
            let Some((base, candidate)) = row.base.seconds.zip(row.candidate.seconds) else { continue };
            done += (base + candidate) * f64::from(taken(row));
            all += (base + candidate) * f64::from(needed(row)?.max(needed(&suite.overall)?));
        }
    }
    (all > done).then_some(all / done)
}

/// Pairs from real engines, within a budget of time.
struct Engines<'a> {
    study: Study,
    pairs: &'a [[Config; 2]],
    costs: Vec<Cost>,
    started: Instant,
    budget: Duration,
    bar: &'a ProgressBar,
}

/// The seconds that a suite's latest round took.
#[derive(Clone)]
struct Cost {
    /// Starting the processes and checking the answers. Zero before the first round.
    overhead: f64,
    queries: Vec<f64>,
}

impl Sampler for Engines<'_> {
    /// The first round always runs, so that every answer is checked.
    fn affords(&self, suite: usize, queries: &[usize]) -> bool {
        let cost = &self.costs[suite];
        let round = cost.overhead + queries.iter().map(|&query| cost.queries[query]).sum::<f64>();
        round == 0.0 || self.started.elapsed().as_secs_f64() + round <= self.budget.as_secs_f64()
    }

    fn sample(&mut self, suite: usize, round: u32, queries: &[usize]) -> Result<Vec<Option<Pair>>> {
        self.bar.set_message(format!("pair {}: {}", round + 1, counted(queries.len(), "query")));
        let started = Instant::now();
        let [base, candidate] = &self.pairs[suite];
        let mut slots = [self.study.slot(base, round)?, self.study.slot(candidate, round)?];
        let (mut pairs, mut querying) = (Vec::new(), 0.0);
        for &query in queries {
            if round > 0 && self.started.elapsed() > self.budget {
                break;
            }
            let turns = Instant::now();
            let seconds = self.take_turns(&mut slots, query, round)?;
            // What a failed query took is no guide to later rounds, which leave it out.
            let cost = seconds.as_ref().map_or(turns.elapsed().as_secs_f64(), |seconds| {
                seconds.iter().flatten().sum::<f64>() / RUNS_PER_PROCESS as f64 * (RUNS_PER_PROCESS + 1) as f64
            });
            self.costs[suite].queries[query] = cost;
            querying += cost;
            pairs.push(seconds.map(|[base, candidate]| Pair::new(&base, &candidate)));
            self.bar.set_position(self.started.elapsed().as_secs());
        }
        slots.iter_mut().try_for_each(|slot| self.study.release(slot))?;
        self.costs[suite].overhead = (started.elapsed().as_secs_f64() - querying).max(f64::MIN_POSITIVE);
        Ok(pairs)
    }
}

impl Engines<'_> {
    /// The seconds of each side, or `None` if either fails.
    ///
    /// The sides alternate execution by execution, because most disturbances outlast one and then hit both alike.
    fn take_turns(&mut self, slots: &mut [Slot; 2], query: usize, round: u32) -> Result<Option<[Vec<f64>; 2]>> {
        let order = if base_goes_first(round + query as u32) { [0, 1] } else { [1, 0] };
        let mut seconds = [Vec::new(), Vec::new()];
        for run in 1..=RUNS_PER_PROCESS {
            for side in order {
                seconds[side].extend(self.study.measure(&mut slots[side], query)?.seconds);
            }
            if seconds.iter().any(|side| side.len() < run) {
                return Ok(None);
            }
        }
        Ok(Some(seconds))
    }
}
