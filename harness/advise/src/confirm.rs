//! Measuring the race's winner again, on statements that the search has not seen. Its times in the race were picked for
//! being low.

use anyhow::Result;
use layoutbench_experiment::{Engines, Experiment, Round};
use layoutbench_results::change::{Decision, Design, Rules, Scope};
use layoutbench_results::{Average, Estimate, Measure, Series, Speedup, Times, USUAL_RISK, mean};

use crate::advice::{Change, Verdict};
use crate::objective::LEAST_GAIN;
use crate::race::runs_for;

/// Fewer pairs rule out no gain, because they can agree by luck.
pub const FAIR_CHANCE: u32 = 4;
pub const MOST_PAIRS: u32 = 30;

/// A query's position in the study, and its weight.
pub type Weighted = (usize, f64);

/// Fresh pairs of processes: the baseline is the first configuration, and the winner the second.
pub struct Confirmation<'a> {
    times: Times,
    queries: &'a [Weighted],
}

impl<'a> Confirmation<'a> {
    /// Takes up to `most` pairs, until the gain in time is proven or ruled out. The test holds however often it looks.
    pub fn take(experiment: &mut Experiment<impl Engines>, queries: &'a [Weighted], most: u32) -> Result<Self> {
        let positions = queries.iter().map(|(query, _)| *query).collect();
        let round = Round { configs: vec![0, 1], queries: positions, runs: runs_for(queries.len()) };
        experiment.take_until_answered(|times| {
            let taken = Self { times: times.clone(), queries };
            let is_open = taken.verdict() == Verdict::Undecided && taken.pairs() < most as usize;
            if is_open && !taken.has_failed() { vec![round.clone()] } else { Vec::new() }
        })?;
        Ok(Self { times: experiment.times().clone(), queries })
    }

    pub fn verdict(&self) -> Verdict {
        let (rules, [before, after]) = (Rules::new(LEAST_GAIN, Design::Sequential), self.totals(self.queries));
        let Some(ratio) = rules.ratio(&before, &after) else { return Verdict::Undecided };
        let best_case = ratio.interval().map_or(f64::INFINITY, |interval| interval.low.recip());
        let is_small = ratio.value().recip() < 1.0 + LEAST_GAIN && best_case < 1.0 + 2.0 * LEAST_GAIN;
        match rules.decide(&ratio, Scope::Suite { among: 1 }) {
            Decision::Faster => Verdict::Rewrite,
            _ if is_small && ratio.rounds() >= FAIR_CHANCE => Verdict::Keep,
            _ => Verdict::Undecided,
        }
    }

    pub fn pairs(&self) -> usize {
        self.totals(self.queries)[1].len()
    }

    /// Of some of the queries: each one's time, as often as its weight says.
    pub fn change(&self, queries: &[Weighted]) -> Option<Change> {
        let [before, after] = self.totals(queries);
        let speedup = Speedup::new(&Estimate::paired(&before, &after)?, USUAL_RISK);
        let before_seconds = mean(before.into_values())?.exp();
        Some(Change { before_seconds, after_seconds: before_seconds / speedup.factor, speedup })
    }

    /// Of one query on one side.
    pub fn seconds(&self, side: usize, query: usize) -> Option<f64> {
        mean(self.times.get(side, query).series(Measure::Latency).into_values()).map(f64::exp)
    }

    /// What an average query of the workload takes as a new process's first, on each side.
    pub fn first_query_seconds(&self) -> Option<[f64; 2]> {
        let (workload, weights) = (self.change(self.queries)?, self.queries.iter().map(|(_, it)| it).sum::<f64>());
        let [before, after] = [0, 1].map(|side| self.times.start_up_seconds(side));
        Some([before? + workload.before_seconds / weights, after? + workload.after_seconds / weights])
    }

    pub fn has_failed(&self) -> bool {
        [0, 1].into_iter().flat_map(|side| self.times.of(side)).any(|cell| cell.has_failed())
    }

    fn totals(&self, queries: &[Weighted]) -> [Series; 2] {
        [0, 1].map(|side| {
            Average::Total.series(queries.iter().map(|&(query, weight)| (self.times.get(side, query), weight)))
        })
    }
}
