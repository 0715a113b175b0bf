//! Where one layout overtakes another.

use itertools::Itertools;
use layoutbench_results::{Cells, Config, Run, SMALLEST_DIFFERENCE, Verdict};
use serde::Serialize;

use super::Latency;
use crate::variation::speedup;

/// Two layouts on one engine and variant.
#[derive(Debug, Serialize)]
pub struct Crossover {
    /// The faster at the target scale.
    pub leader: Config,
    pub other: Config,
    /// By what factor.
    pub lead: f64,
    /// Whether their intervals at the target scale are apart.
    pub is_certain: bool,
    /// From where on it leads. `None` if the other is never measurably ahead.
    pub from_scale: Option<f64>,
    /// The queries that did not run everywhere.
    pub left_out: Vec<String>,
}

/// `all` are in the order of the configurations of `runs`, of which there is one for each of the `scales`.
pub fn find(all: &[Latency], runs: &[Run], scales: &[f64], target: f64) -> Vec<Crossover> {
    let cells = runs.iter().map(Cells::new).collect_vec();
    let was_behind = |leader: usize, other: usize| {
        let mut speedups = cells.iter().filter_map(|cells| speedup(cells, other, leader, scales.len()));
        speedups.any(|speedup| speedup.verdict() == Verdict::Slower)
    };
    let mixes = all.iter().enumerate().filter_map(|(index, one)| Some((index, &one.config, one.shared_mix.as_ref()?)));
    let pairs = mixes.clone().cartesian_product(mixes).filter(|((_, a, faster), (_, b, slower))| {
        (&a.engine, &a.variant) == (&b.engine, &b.variant) && faster.prediction.value < slower.prediction.value
    });
    let crossover = pairs.map(|((first, leader, faster), (second, other, slower))| {
        let measured =
            itertools::izip!(scales, &faster.measured, &slower.measured).map(|(&scale, &a, &b)| (scale, a, b));
        let times = measured.chain([(target, faster.prediction.value, slower.prediction.value)]).collect_vec();
        Crossover {
            leader: leader.clone(),
            other: other.clone(),
            lead: slower.prediction.value / faster.prediction.value,
            is_certain: faster.prediction.high < slower.prediction.low,
            from_scale: last_crossing(&times).filter(|_| was_behind(first, second)),
            left_out: faster.left_out.clone(),
        }
    });
    crossover.collect()
}

/// Each of `times` is a scale, with the leader's and the other's time there. Both are straight in between.
fn last_crossing(times: &[(f64, f64, f64)]) -> Option<f64> {
    times.iter().find(|(_, leader, other)| *leader > other * SMALLEST_DIFFERENCE)?;
    let gaps = times.iter().map(|&(scale, leader, other)| (scale, leader - other));
    let ((from, behind), (to, ahead)) =
        gaps.tuple_windows().filter(|(a, b): &((f64, f64), (f64, f64))| a.1 > 0.0 && b.1 <= 0.0).last()?;
    Some(from + (to - from) * behind / (behind - ahead))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_cross_where_their_costs_are_equal_and_noise_is_no_crossing() {
        assert_eq!(last_crossing(&[1.0, 2.0, 10.0].map(|scale| (scale, 6.0 + scale, 2.0 * scale))), Some(6.0));
        assert_eq!(last_crossing(&[(1.0, 1.01, 1.0), (2.0, 1.9, 2.0)]), None);
    }
}
