//! Measuring the race's winner against the baseline again. Its times in the race were picked for being low.

use anyhow::Result;
use itertools::Itertools;
use layoutbench_results::change::{Decision, Design, Difference, Moments, Pair, Rules, Scope, base_goes_first};
use layoutbench_results::{Estimate, Speedup, geometric_mean};

use crate::advice::{Change, Problem, Verdict};
use crate::race::{Task, Track};

/// A smaller gain is not worth a rewrite. Keeping the baseline takes an interval that rules out twice this.
pub const LEAST_GAIN: f64 = 0.05;
/// Measured executions of a query in each process, of which the faster stands for it.
pub const RUNS: usize = 2;
/// Fewer pairs rule out no gain, because they can agree by luck.
const FAIR_CHANCE: u32 = 4;
pub const MOST_PAIRS: u32 = 30;

/// Fresh pairs of processes: the baseline in lane 0, and the winner in lane 1.
#[derive(Debug, Default)]
pub struct Confirmation {
    /// By pair and task, the seconds of the two sides.
    pairs: Vec<Vec<[f64; 2]>>,
    pub verdict: Verdict,
}

impl Confirmation {
    /// Takes pairs until the gain is proven, or ruled out, or the time is up. The test holds however often it looks.
    pub fn take(track: &mut impl Track, tasks: &[Task]) -> Result<Result<Self, Problem>> {
        let rules = Rules::new(LEAST_GAIN, Design::Sequential);
        let mut taken = Self::default();
        for round in 0..MOST_PAIRS {
            match pair(track, tasks, round)? {
                Ok(pair) => taken.pairs.push(pair),
                Err(problem) => return Ok(Err(problem)),
            }
            let ratios: Moments = taken.totals(tasks).iter().map(|[before, after]| (after / before).ln()).collect();
            let Some(difference) = Difference::paired(&ratios) else { continue };
            let scope = Scope::Suite { among: 1 };
            let best_case = rules.change(&difference, scope).low.recip();
            let is_small = -ratios.mean() < LEAST_GAIN.ln_1p() && best_case < 1.0 + 2.0 * LEAST_GAIN;
            taken.verdict = match rules.decide(&difference, scope) {
                Decision::Faster => Verdict::Rewrite,
                _ if is_small && ratios.count() >= FAIR_CHANCE => Verdict::Keep,
                _ => Verdict::Undecided,
            };
            if taken.verdict != Verdict::Undecided || !track.has_time() {
                break;
            }
        }
        Ok(Ok(taken))
    }

    pub fn pairs(&self) -> usize {
        self.pairs.len()
    }

    /// Of the whole workload: each task's time, as often as its weight says.
    pub fn overall(&self, tasks: &[Task]) -> Option<Change> {
        change(&self.totals(tasks))
    }

    pub fn of_task(&self, task: usize) -> Option<Change> {
        change(&self.pairs.iter().map(|pair| pair[task]).collect_vec())
    }

    fn totals(&self, tasks: &[Task]) -> Vec<[f64; 2]> {
        let total =
            |pair: &[[f64; 2]], side: usize| pair.iter().zip(tasks).map(|(it, task)| it[side] * task.weight).sum();
        self.pairs.iter().map(|pair| [total(pair, 0), total(pair, 1)]).collect()
    }
}

fn pair(track: &mut impl Track, tasks: &[Task], round: u32) -> Result<Result<Vec<[f64; 2]>, Problem>> {
    let mut pair = Vec::new();
    for (task, turn) in tasks.iter().zip(round..) {
        let order = if base_goes_first(turn) { [0, 1] } else { [1, 0] };
        let mut seconds = [Vec::new(), Vec::new()];
        for lane in order.repeat(RUNS) {
            match track.time(lane, task.query)? {
                Ok(time) => seconds[lane].push(time),
                Err(problem) => return Ok(Err(problem)),
            }
        }
        pair.push(seconds.map(|side| Pair::time(&side)));
    }
    track.next_round()?;
    Ok(Ok(pair))
}

fn change(pairs: &[[f64; 2]]) -> Option<Change> {
    let ratio = Estimate::of_rounds(&pairs.iter().map(|[before, after]| before / after).collect_vec())?;
    let side = |side: usize| geometric_mean(pairs.iter().map(|pair| pair[side]));
    let speedup = Speedup { factor: ratio.value(), interval: ratio.interval() };
    Some(Change { before_seconds: side(0)?, after_seconds: side(1)?, speedup })
}
