//! Sampling pairs of processes until every query is decided.

use anyhow::Result;

use super::{Decision, Difference, Moments, Rules, Scope};

/// Measured executions of a query in each process, after one warm-up.
///
/// The fastest stands for the process, since a disturbance only ever adds time. A further process tells more than
/// further executions in the same one.
pub const RUNS_PER_PROCESS: usize = 3;

/// The sides take turns, so that neither gains from a machine that warms up or slows down.
pub fn base_goes_first(round: u32) -> bool {
    round.is_multiple_of(2)
}

/// One query in one process of each side.
#[derive(Debug, Clone, Copy)]
pub struct Pair(f64);

impl Pair {
    /// From the seconds of each side's measured executions.
    pub fn new(base: &[f64], candidate: &[f64]) -> Self {
        Self((Self::time(candidate) / Self::time(base)).ln())
    }

    /// The time that stands for a process. A timer that reads zero counts as a microsecond.
    pub fn time(seconds: &[f64]) -> f64 {
        seconds.iter().copied().fold(f64::INFINITY, f64::min).max(1e-6)
    }
}

/// The pairs of one base and one candidate so far.
#[derive(Debug, Clone)]
pub struct PairedSuite {
    /// `None` for a query that was given up.
    queries: Vec<Option<Moments>>,
    /// The rounds that ran every query. Only they measure the suite.
    full_rounds: Vec<Vec<Option<Pair>>>,
}

impl PairedSuite {
    pub fn new(queries: usize) -> Self {
        Self { queries: vec![Some(Moments::default()); queries], full_rounds: Vec::new() }
    }

    /// Adds a pair of processes. A query without a pair failed, and is given up.
    pub fn push(&mut self, round: impl IntoIterator<Item = (usize, Option<Pair>)>) {
        let mut pairs = vec![None; self.queries.len()];
        for (query, pair) in round {
            pairs[query] = pair;
            match (&mut self.queries[query], pair) {
                (Some(ratios), Some(Pair(ratio))) => ratios.push(ratio),
                (ratios, _) => *ratios = None,
            }
        }
        if self.timed().all(|query| pairs[query].is_some()) {
            self.full_rounds.push(pairs);
        }
    }

    pub fn query(&self, query: usize) -> Option<Difference> {
        Difference::paired(self.queries[query].as_ref()?)
    }

    /// The geometric mean of the queries. It is taken within each round, because they share its noise.
    pub fn suite(&self) -> Option<Difference> {
        self.timed().next()?;
        let mean = |round: &Vec<Option<Pair>>| {
            self.timed().filter_map(|query| round[query]).map(|Pair(ratio)| ratio).collect::<Moments>().mean()
        };
        Difference::paired(&self.full_rounds.iter().map(mean).collect())
    }

    fn timed(&self) -> impl Iterator<Item = usize> {
        (0..self.queries.len()).filter(|&query| self.queries[query].is_some())
    }

    /// Every query while the suite is undecided, and after that the undecided ones.
    fn wanted(&self, rules: &Rules, suites: Scope, queries: Scope) -> Vec<usize> {
        let is_open = |difference: Option<Difference>, scope| {
            difference.is_none_or(|difference| rules.decide(&difference, scope) == Decision::Undecided)
        };
        let all = is_open(self.suite(), suites);
        self.timed().filter(|&query| all || is_open(self.query(query), queries)).collect()
    }
}

/// Where pairs come from: engines, or a script.
pub trait Sampler {
    /// Whether the budget has room for a round of these queries.
    fn affords(&self, suite: usize, queries: &[usize]) -> bool;

    /// Runs the queries in a fresh process of each side. Gives each one's pair, or `None` where it failed.
    /// The list ends early if the budget does.
    fn sample(&mut self, suite: usize, round: u32, queries: &[usize]) -> Result<Vec<Option<Pair>>>;
}

/// Samples the suites in turn, each of `queries` queries, until all is decided or the budget is spent.
pub fn sample_until_decided(
    rules: &Rules,
    suites: usize,
    queries: usize,
    sampler: &mut impl Sampler,
) -> Result<Vec<PairedSuite>> {
    let (suite_scope, query_scope) = (Scope::Suite { among: suites }, Scope::Query { among: suites * queries });
    let mut sampled = vec![PairedSuite::new(queries); suites];
    for round in 0.. {
        let mut idle = true;
        for (index, suite) in sampled.iter_mut().enumerate() {
            let wanted = suite.wanted(rules, suite_scope, query_scope);
            if !wanted.is_empty() && sampler.affords(index, &wanted) {
                let pairs = sampler.sample(index, round, &wanted)?;
                suite.push(wanted.into_iter().zip(pairs));
                idle = false;
            }
        }
        if idle {
            break;
        }
    }
    Ok(sampled)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::Design;

    /// Gives the candidate's seconds by query and round, against a base of one second.
    struct Script<F> {
        candidate: F,
        budget: usize,
        asked: Vec<Vec<usize>>,
    }

    impl<F: Fn(usize, u32) -> Option<f64>> Sampler for Script<F> {
        fn affords(&self, _: usize, _: &[usize]) -> bool {
            self.asked.len() < self.budget
        }

        fn sample(&mut self, _: usize, round: u32, queries: &[usize]) -> Result<Vec<Option<Pair>>> {
            self.asked.push(queries.to_vec());
            Ok(queries.iter().map(|&query| Some(Pair::new(&[1.0], &[(self.candidate)(query, round)?]))).collect())
        }
    }

    /// The decision on each of 20 queries, and the queries of each round.
    fn gate(budget: usize, candidate: impl Fn(usize, u32) -> Option<f64>) -> (Vec<Option<Decision>>, Vec<Vec<usize>>) {
        let rules = Rules::new(0.03, Design::Sequential);
        let mut script = Script { candidate, budget, asked: Vec::new() };
        let suite = sample_until_decided(&rules, 1, 20, &mut script).unwrap().remove(0);
        let decide = |query| Some(rules.decide(&suite.query(query)?, Scope::Query { among: 20 }));
        ((0..20).map(decide).collect(), script.asked)
    }

    fn wobble(round: u32, size: f64) -> f64 {
        if round.is_multiple_of(2) { size } else { 1.0 / size }
    }

    #[test]
    fn further_rounds_run_only_the_undecided_query() {
        let (decisions, asked) =
            gate(100, |query, round| Some(if query == 3 { 1.2 * wobble(round, 1.2) } else { 1.0 }));
        assert_eq!(decisions[2..4], [Some(Decision::Unchanged), Some(Decision::Slower)]);
        assert!(asked[..6].iter().all(|queries| queries.len() == 20));
        assert!(asked.len() > 10 && asked[6..].iter().all(|queries| queries == &[3]));
    }

    #[test]
    fn noise_ends_undecided_when_the_budget_does() {
        let (decisions, asked) = gate(12, |_, round| Some(wobble(round, 2.0)));
        assert_eq!((decisions, asked.len()), (vec![Some(Decision::Undecided); 20], 12));
    }

    #[test]
    fn a_failed_query_is_given_up_and_leaves_the_suite() {
        let (decisions, asked) =
            gate(100, |query, round| if query > 0 { Some(1.0) } else { (round < 2).then_some(9.0) });
        assert_eq!(decisions[..2], [None, Some(Decision::Unchanged)]);
        assert_eq!(asked.iter().map(Vec::len).collect::<Vec<_>>(), [20, 20, 20, 19, 19, 19]);
    }

    #[test]
    fn sampling_ends_when_every_query_fails() {
        assert_eq!(gate(100, |_, _| None).1.len(), 1);
    }
}
