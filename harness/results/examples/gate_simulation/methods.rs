//! Three ways to judge a candidate, each run on the same simulated machines.

use anyhow::Result;
use layoutbench_results::change::{
    Decision, Design, Pair, PairedSuite, RUNS_PER_PROCESS, Rules, Sampler, Scope, base_goes_first, sample_until_decided,
};
use rand::SeedableRng;
use rand_pcg::Pcg64;
use rayon::prelude::*;

use crate::noise::{Noise, Runs};

/// Executions of a query in one pair of the gate's processes, warm-ups included.
const PER_PAIR: usize = 2 * (1 + RUNS_PER_PROCESS);

/// The gate's budget for each query: the executions of 50 pairs of processes with a warm-up and five runs.
const BUDGET: usize = 600;

/// What really changed.
#[derive(Clone, Copy, PartialEq)]
pub enum Truth {
    Same,
    OneQuery(f64),
    WholeSuite(f64),
}

/// The slowdowns, and how often each must be caught.
pub const TARGETS: [(Truth, f64); 3] =
    [(Truth::OneQuery(1.15), 0.95), (Truth::OneQuery(1.10), 0.80), (Truth::WholeSuite(1.05), 0.90)];

pub struct Experiment<N> {
    pub noise: N,
    pub queries: usize,
    pub trials: usize,
    pub seed: u64,
}

/// Means over the trials.
pub struct Rates {
    /// Trials that blamed the slowed query or, where there is no single one, anything.
    pub alarms: f64,
    /// Trials without an alarm that could not rule out a slowdown.
    pub undecided: f64,
    /// For each query, on both sides, warm-ups included.
    pub executions: f64,
}

impl<N: Noise> Experiment<N> {
    /// The gate as it ships.
    pub fn gate(&self, truth: Truth) -> Rates {
        let rules = Rules::new(Rules::DEFAULT_THRESHOLD, Design::Sequential);
        self.rates(truth, |trial| {
            let suite = sample_until_decided(&rules, 1, self.queries, trial).expect("a trial never fails").remove(0);
            let alarm = trial.alarms(&rules, &suite);
            let queries = (0..self.queries).map(|query| (suite.query(query), Scope::Query { among: self.queries }));
            let mut judged = queries.chain([(suite.suite(), Scope::Suite { among: 1 })]);
            let open =
                judged.any(|(difference, scope)| difference.is_none_or(|it| rules.change(&it, scope).may_be_slower));
            (alarm, open && !alarm)
        })
    }

    /// "Best of five, more than 5% slower", with one process on each side.
    pub fn simple_rule(&self, truth: Truth) -> Rates {
        self.rates(truth, |trial| {
            let (base, candidate) = trial.processes(0);
            trial.executions += 2 * Runs::default().len() * self.queries;
            let is_slower = |query: usize| Pair::time(&candidate[query][1..]) > 1.05 * Pair::time(&base[query][1..]);
            (trial.suspects().any(is_slower), false)
        })
    }

    /// The fewest pairs with which one t-test at the end meets the targets, and their executions for each query.
    ///
    /// It gets the gate's processes, threshold and error rate, and hindsight in choosing its size.
    pub fn fixed_size(&self) -> (usize, usize) {
        let rules = Rules::new(Rules::DEFAULT_THRESHOLD, Design::Fixed { drift: 0.0 });
        let all: Vec<usize> = (0..self.queries).collect();
        let pairs_needed = |(truth, target): (Truth, f64)| {
            let mut trials: Vec<_> = self.trials(truth).map(|trial| (trial, PairedSuite::new(self.queries))).collect();
            let mut pairs = 0;
            loop {
                let caught = trials.par_iter_mut().map(|(trial, suite)| {
                    suite.push(all.iter().copied().zip(trial.sample(0, pairs, &all).expect("a trial never fails")));
                    usize::from(trial.alarms(&rules, suite))
                });
                let rate = caught.sum::<usize>() as f64 / self.trials as f64;
                pairs += 1;
                if rate >= target {
                    return pairs as usize;
                }
            }
        };
        let pairs = TARGETS.into_iter().map(pairs_needed).fold(0, usize::max);
        (pairs, pairs * PER_PAIR)
    }

    fn trials(&self, truth: Truth) -> impl ParallelIterator<Item = Trial<N>> {
        (0..self.trials).into_par_iter().map(move |trial| Trial {
            noise: self.noise.clone(),
            random: Pcg64::seed_from_u64(self.seed << 32 | trial as u64),
            truth,
            queries: self.queries,
            slowed: trial % self.queries,
            executions: 0,
        })
    }

    /// `method` says whether it raised an alarm, and whether it was left undecided.
    fn rates(&self, truth: Truth, method: impl Fn(&mut Trial<N>) -> (bool, bool) + Sync) -> Rates {
        let ends: Vec<_> = self.trials(truth).map(|mut trial| (method(&mut trial), trial.executions)).collect();
        let mean = |total: usize| total as f64 / self.trials as f64;
        Rates {
            alarms: mean(ends.iter().filter(|((alarm, _), _)| *alarm).count()),
            undecided: mean(ends.iter().filter(|((_, undecided), _)| *undecided).count()),
            executions: mean(ends.iter().map(|(_, executions)| executions).sum()) / self.queries as f64,
        }
    }
}

/// One comparison on one machine.
struct Trial<N> {
    noise: N,
    random: Pcg64,
    truth: Truth,
    queries: usize,
    /// The query that `Truth::OneQuery` slows. The trials take each in turn.
    slowed: usize,
    executions: usize,
}

impl<N: Noise> Trial<N> {
    /// A process of the base and one of the candidate.
    fn processes(&mut self, round: u32) -> (Vec<Runs>, Vec<Runs>) {
        let first = self.noise.process(self.queries, &mut self.random);
        let second = self.noise.process(self.queries, &mut self.random);
        let (base, mut candidate) = if base_goes_first(round) { (first, second) } else { (second, first) };
        if let Truth::OneQuery(factor) | Truth::WholeSuite(factor) = self.truth {
            candidate[self.suspects()].as_flattened_mut().iter_mut().for_each(|time| *time *= factor);
        }
        (base, candidate)
    }

    /// The queries whose alarms count. One slowed query is caught only when it is the one that is blamed.
    fn suspects(&self) -> std::ops::Range<usize> {
        if let Truth::OneQuery(_) = self.truth { self.slowed..self.slowed + 1 } else { 0..self.queries }
    }

    fn alarms(&self, rules: &Rules, suite: &PairedSuite) -> bool {
        let queries = self.suspects().map(|query| (suite.query(query), Scope::Query { among: self.queries }));
        let whole = (!matches!(self.truth, Truth::OneQuery(_))).then(|| (suite.suite(), Scope::Suite { among: 1 }));
        (whole.into_iter().chain(queries))
            .any(|(difference, scope)| difference.is_some_and(|it| rules.decide(&it, scope) == Decision::Slower))
    }
}

impl<N: Noise> Sampler for Trial<N> {
    fn affords(&self, _: usize, queries: &[usize]) -> bool {
        self.executions + PER_PAIR * queries.len() <= BUDGET * self.queries
    }

    fn sample(&mut self, _: usize, round: u32, queries: &[usize]) -> Result<Vec<Option<Pair>>> {
        let (base, candidate) = self.processes(round);
        self.executions += PER_PAIR * queries.len();
        let pair =
            |query: usize| Pair::new(&base[query][1..=RUNS_PER_PROCESS], &candidate[query][1..=RUNS_PER_PROCESS]);
        Ok(queries.iter().map(|&query| Some(pair(query))).collect())
    }
}
