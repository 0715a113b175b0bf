//! Timing a few layouts side by side, with as few rounds as it takes to tell the best.

use anyhow::Result;
use itertools::Itertools;
use layoutbench_experiment::{Engines, Experiment, Round};
use layoutbench_results::{Measure, Times, mean};

/// After each round of fresh processes, a layout whose score is this many times the leader's drops out.
const MARGINS: [f64; 8] = [1.6, 1.25, 1.15, 1.1, 1.08, 1.06, 1.05, 1.0];
/// A process runs each query so often that it takes at least this many samples.
const LEAST_SAMPLES: usize = 12;

/// What a race showed of one layout: the seconds of each query, or `None` if one of them failed.
pub type Lane = Option<Vec<f64>>;

/// Measured executions of each query in each process.
pub fn runs_for(queries: usize) -> u32 {
    LEAST_SAMPLES.div_ceil(queries.max(1)).min(3) as u32
}

/// Races all configurations of `experiment`. `score` judges one by its position and its seconds for each of `queries`.
pub fn race(
    experiment: &mut Experiment<impl Engines>,
    queries: &[usize],
    score: impl Fn(usize, &[f64]) -> f64,
) -> Result<Vec<Lane>> {
    let (mut running, mut margins) = ((0..experiment.times().configs()).collect_vec(), None);
    experiment.take_until_answered(|times| {
        if let Some(margins) = &mut margins {
            let scores =
                running.iter().filter_map(|&it| Some((it, score(it, &lane(times, it, queries)?)))).collect_vec();
            let best = scores.iter().map(|(_, score)| *score).fold(f64::INFINITY, f64::min);
            let margin = Iterator::next(margins).unwrap_or(0.0);
            running = scores.into_iter().filter(|(_, score)| *score <= margin * best).map(|(it, _)| it).collect();
        }
        margins.get_or_insert(MARGINS.into_iter());
        let round = || Round { configs: running.clone(), queries: queries.to_vec(), runs: runs_for(queries.len()) };
        Vec::from_iter((running.len() > 1).then(round))
    })?;
    Ok((0..experiment.times().configs()).map(|config| lane(experiment.times(), config, queries)).collect())
}

fn lane(times: &Times, config: usize, queries: &[usize]) -> Lane {
    let seconds = |&query: &usize| mean(times.get(config, query).series(Measure::Latency).into_values()).map(f64::exp);
    queries.iter().map(seconds).collect()
}
