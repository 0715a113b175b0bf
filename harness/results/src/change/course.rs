//! How a query's time changed over a history of runs: in steps, by a drift, or both.

use std::ops::Range;

use itertools::{Itertools, chain};
use serde::Serialize;
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use super::Rules;
use super::rules::FALSE_ALARMS;
use crate::{Estimate, mean, median};

/// The start of a new level.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Step {
    /// The position of the first run on the new level.
    pub run: usize,
    /// The new level over the one before.
    pub ratio: f64,
    /// A drift would explain it too, so this run may not be to blame.
    pub may_be_drift: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Course {
    pub steps: Vec<Step>,
    /// What a steady drift multiplies the time by from the first run to the last, apart from the steps.
    pub drift: Option<f64>,
}

/// The changes in one of `among` histories. Each run gives its latency.
pub fn course(runs: &[Estimate], rules: &Rules, among: usize) -> Course {
    if runs.len() < 2 {
        return Course::default();
    }
    let levels: Vec<f64> = runs.iter().map(Estimate::logarithm).collect();
    let bar_beside = |slope| bar(runs, slope, rules, FALSE_ALARMS / 2.0 / (among * runs.len()) as f64);

    // A drift also looks like a staircase, and can hide a step against it. So each start is tried beside a slope.
    let stairs = starts_of_levels(&levels, bar_beside(0.0));
    let usual_rise = median(levels.windows(2).map(|two| two[1] - two[0])).unwrap_or_default();
    let flattened = levels.iter().enumerate().map(|(run, level)| level - usual_rise * run as f64).collect_vec();
    let hidden = starts_of_levels(&flattened, bar_beside(usual_rise));
    let suspects = stairs.iter().copied().merge(hidden).dedup().collect_vec();
    let bar = bar_beside(Fit::new(&levels, &suspects).slope);
    let jumps = beyond_a_slope(&levels, suspects, bar);
    let sloped = Fit::new(&levels, &jumps);
    let has_drift = !(stairs.is_empty() && jumps.is_empty())
        && sloped.misfit < Fit::new(&levels, &stairs).flat_misfit
        && sloped.flat_misfit - sloped.misfit > bar * bar;
    let (starts, slope) = if has_drift { (&jumps, sloped.slope) } else { (&stairs, 0.0) };

    let level = |runs: Range<usize>| mean(runs.map(|run| levels[run] - slope * run as f64)).unwrap_or_default();
    let steps = stretches(starts, levels.len()).tuple_windows().map(|(before, after)| Step {
        run: after.start,
        // A drift can also begin or end midway, so the two stretches are tried alone too.
        may_be_drift: !jumps.contains(&after.start)
            || beyond_a_slope(&levels[before.start..after.end], vec![before.len()], bar).is_empty(),
        ratio: (level(after) - level(before)).exp(),
    });
    let matters = |ratio: f64| ratio.ln().abs() > rules.threshold.ln_1p();
    let drift = (slope * (levels.len() - 1) as f64).exp();
    Course { steps: steps.filter(|step| matters(step.ratio)).collect(), drift: matters(drift).then_some(drift) }
}

/// The runs after the first at which a new flat level starts, in order.
fn starts_of_levels(levels: &[f64], bar: f64) -> Vec<usize> {
    let (mut starts, mut pending) = (Vec::new(), vec![(0, levels.len())]);
    while let Some((start, end)) = pending.pop() {
        if let Some((from, to)) = outlying_stretch(&levels[start..end], bar) {
            starts.extend([start + from, start + to]);
            pending.extend([(start, start + from), (start + from, start + to), (start + to, end)]);
        }
    }
    starts.into_iter().filter(|start| *start < levels.len()).sorted().dedup().collect()
}

/// Those of `starts` that still clear `bar` if the time may also drift. The weakest goes first.
fn beyond_a_slope(levels: &[f64], mut starts: Vec<usize>, bar: f64) -> Vec<usize> {
    loop {
        let without = |index: usize| [&starts[..index], &starts[index + 1..]].concat();
        let fewer = (0..starts.len()).map(without).map(|starts| (Fit::new(levels, &starts).misfit, starts));
        match fewer.min_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((misfit, fewer)) if misfit - Fit::new(levels, &starts).misfit <= bar * bar => starts = fewer,
            _ => return starts,
        }
    }
}

fn stretches(starts: &[usize], runs: usize) -> impl Iterator<Item = Range<usize>> {
    chain!([0], starts.iter().copied(), [runs]).tuple_windows().map(|(start, end)| start..end)
}

/// The least-squares fit of one slope to all stretches, each at its own height.
struct Fit {
    slope: f64,
    /// The sums of squared errors with that slope, and with none.
    misfit: f64,
    flat_misfit: f64,
}

impl Fit {
    fn new(levels: &[f64], starts: &[usize]) -> Self {
        let (mut of_runs, mut of_both, mut of_levels) = (0.0, 0.0, 0.0);
        for stretch in stretches(starts, levels.len()).map(|runs| &levels[runs]) {
            let (middle, height) =
                ((stretch.len() - 1) as f64 / 2.0, mean(stretch.iter().copied()).unwrap_or_default());
            for (run, level) in stretch.iter().enumerate() {
                let (run, level) = (run as f64 - middle, level - height);
                of_runs += run * run;
                of_both += run * level;
                of_levels += level * level;
            }
        }
        let slope = if of_runs > 0.0 { of_both / of_runs } else { 0.0 };
        Self { slope, misfit: of_levels - slope * of_both, flat_misfit: of_levels }
    }
}

/// How far noise moves a run's level, but for `risk`: the most that the runs' scatter around `slope`, or their errors
/// and the drift, allow.
fn bar(runs: &[Estimate], slope: f64, rules: &Rules, risk: f64) -> f64 {
    /// With fewer degrees of freedom, a short history could show no step of any size.
    const LEAST_FREEDOM: usize = 6;
    /// The median and the 95% bound of the distance between two normal values, in standard deviations.
    const MEDIAN_DISTANCE: f64 = 0.954;
    const BOUND: f64 = 2.772;
    // A median, so that the steps themselves do not count as noise.
    let distance = |two: &[Estimate]| (two[1].logarithm() - two[0].logarithm() - slope).abs();
    let mut distances: Vec<f64> = runs.windows(2).map(distance).collect();
    distances.sort_by(f64::total_cmp);
    let between_runs = distances[(distances.len() - 1) / 2] / MEDIAN_DISTANCE;
    let within_runs = mean(runs.iter().filter_map(Estimate::error).map(|error| error * error)).unwrap_or(0.0).sqrt();
    // The scatter is itself estimated from few runs.
    let student = StudentsT::new(0.0, 1.0, distances.len().max(LEAST_FREEDOM) as f64).expect("the freedom is positive");
    let expected = Normal::standard().inverse_cdf(1.0 - risk) * within_runs.hypot(rules.drift() / BOUND);
    expected.max(student.inverse_cdf(1.0 - risk) * between_runs)
}

/// The stretch that differs most from the rest, if it clears `bar`.
///
/// Trying stretches instead of single cuts also finds a regression that was fixed soon after.
fn outlying_stretch(levels: &[f64], bar: f64) -> Option<(usize, usize)> {
    let (total, count) = (levels.iter().sum::<f64>(), levels.len() as f64);
    let (mut best, mut highest) = (None, bar);
    for from in 1..levels.len() {
        let mut sum = 0.0;
        for (last, level) in levels.iter().enumerate().skip(from) {
            sum += level;
            let inside = (last + 1 - from) as f64;
            let distance = (sum / inside - (total - sum) / (count - inside)).abs();
            let score = distance * (inside * (count - inside) / count).sqrt();
            if score > highest {
                (best, highest) = (Some((from, last + 1)), score);
            }
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64;

    use super::*;
    use crate::change::Design;

    /// The runs at which the level changes, when each run is off by up to 4%.
    fn changes(levels: &[(usize, f64)]) -> Vec<usize> {
        let levels = levels.iter().flat_map(|&(runs, level)| std::iter::repeat_n(level.ln(), runs));
        let drifted = levels.enumerate().map(|(run, level)| level + 0.04 * (run as f64 * 2.4).sin());
        course_of(drifted).steps.iter().map(|step| step.run).collect()
    }

    fn course_of(levels: impl Iterator<Item = f64>) -> Course {
        let runs = levels.filter_map(|level| Estimate::of_logarithms([level - 0.02, level, level + 0.02]));
        course(&runs.collect_vec(), &Rules::new(0.03, Design::Fixed { drift: 0.1 }), 18)
    }

    #[test]
    fn a_jump_on_top_of_a_drift_is_found_at_its_run_and_size() {
        for (at, jump) in [(9, 2.0), (19, 1.4), (1, 0.7), (0, 1.0)] {
            let level = |run: usize| 1.05_f64.powi(run as i32) * if run >= at { jump } else { 1.0 };
            let Course { steps, drift } = course_of((0..20).map(|run| level(run).ln()));
            let found = steps.iter().map(|step| (step.run, (step.ratio * 100.0).round() / 100.0, step.may_be_drift));
            assert_eq!(found.collect_vec(), if at > 0 { vec![(at, jump, false)] } else { vec![] });
            assert!((drift.unwrap() - 1.05_f64.powi(19)).abs() < 0.01, "{drift:?}");
        }
    }

    #[test]
    fn a_jump_in_a_short_history_is_not_blamed_for_the_drift_around_it() {
        for (nightly, at) in [(1.04_f64, 7), (1.05, 3), (0.95, 5)] {
            let level = |run: i32| nightly.powi(run) * if run >= at { 1.6 } else { 1.0 };
            let Course { steps, drift } = course_of((0..10).map(|run| level(run).ln() + 0.01 * f64::from(run % 2)));
            assert!(
                matches!(steps[..], [step] if step.run == at as usize && (step.ratio - 1.6).abs() < 0.03),
                "{steps:?}"
            );
            assert!((drift.unwrap() - nightly.powi(9)).abs() < 0.03, "{drift:?}");
        }
    }

    #[test]
    fn a_drift_that_begins_midway_blames_no_run() {
        let Course { steps, drift } = course_of((0..20).map(|run: i32| 1.05_f64.powi((run - 10).max(0)).ln()));
        assert!(drift.is_some() || !steps.is_empty());
        assert!(steps.iter().all(|step| step.may_be_drift), "{steps:?}");
    }

    #[test]
    fn noise_beyond_the_allowed_drift_rarely_makes_a_change() {
        let (mut random, noise) = (Pcg64::seed_from_u64(1), Normal::new(0.0, 0.1).unwrap());
        let mut has_changes = || course_of((0..10).map(|_| noise.inverse_cdf(random.random()))) != Course::default();
        assert!((0..1000).filter(|_| has_changes()).count() < 30);
    }

    #[test]
    fn a_noisy_drift_rarely_blames_a_run() {
        for (nightly, deviation) in [(0.05, 0.03), (0.1, 0.05), (0.1, 0.1)] {
            let (mut random, noise) = (Pcg64::seed_from_u64(1), Normal::new(0.0, deviation).unwrap());
            let mut level = |run: i32| nightly * f64::from(run) + noise.inverse_cdf(random.random());
            let mut blames = || course_of((0..10).map(&mut level)).steps.iter().any(|step| !step.may_be_drift);
            let blamed = (0..1000).filter(|_| blames()).count();
            assert!(blamed < 30, "{blamed} of 1000");
        }
    }

    #[test]
    fn noise_is_no_step() {
        assert!(changes(&[(60, 1.0)]).is_empty());
        assert!(changes(&[(1, 1.0)]).is_empty());
    }

    #[test]
    fn each_step_is_found_at_its_run() {
        assert_eq!(changes(&[(10, 1.0), (10, 1.3), (10, 0.8)]), [10, 20]);
        assert_eq!(changes(&[(2, 1.0), (1, 2.0)]), [2]);
    }

    #[test]
    fn a_regression_that_was_soon_fixed_is_found() {
        assert_eq!(changes(&[(30, 1.0), (2, 1.4), (30, 1.0)]), [30, 32]);
    }
}
