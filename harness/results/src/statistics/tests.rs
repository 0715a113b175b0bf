use rand::SeedableRng;
use rand_distr::{Distribution, LogNormal};
use rand_pcg::Pcg64;

use super::estimate::Scatter;
use super::tally::Tally;
use super::*;
use crate::{Sample, Status};

fn sample(round: u32, seconds: f64) -> Sample {
    Sample { round, seconds: Some(seconds), ..Sample::default() }
}

fn failure(status: Status, warmup: bool) -> Sample {
    Sample { status, warmup, ..Sample::default() }
}

fn cell(samples: &[Sample]) -> Cell {
    let mut tally = Tally::default();
    samples.iter().for_each(|sample| tally.push(sample));
    tally.finish()
}

fn estimate(rounds: &[f64]) -> Estimate {
    Estimate::of_rounds(rounds).unwrap()
}

#[track_caller]
fn assert_near(value: f64, expected: f64) {
    assert!((value / expected - 1.0).abs() < 1e-3, "{value} is not {expected}");
}

#[test]
fn averages() {
    assert_eq!([median([3.0, 1.0, 9.0]), median([4.0, 1.0, 2.0, 9.0]), median([])], [Some(3.0), Some(3.0), None]);
    assert_near(geometric_mean([1.0, 100.0]).unwrap(), 10.0);
}

#[test]
fn an_interval_is_students_on_logarithms() {
    // The logarithms are -0.1, 0 and 0.1, and the tables give t = 4.303 and 31.599 for two degrees of freedom.
    let latency = estimate(&[-0.1, 0.0, 0.1].map(f64::exp));
    assert_near(latency.interval().unwrap().high.ln(), 4.303 * 0.1 / 3_f64.sqrt());
    assert_near(latency.interval_at(0.001).unwrap().low.ln(), -31.599 * 0.1 / 3_f64.sqrt());
}

#[test]
fn one_round_gives_no_interval_and_no_verdict() {
    let one = Estimate::among(&[1.0], Scatter::default().with(&[1.0, 1.01, 0.99])).unwrap();
    assert_eq!(one.interval(), None);
    assert_eq!(Speedup::new(&estimate(&[100.0, 101.0]), &one, 0.05).verdict(), Verdict::Untested);
}

#[test]
fn a_difference_must_be_both_sure_and_large() {
    let verdict = |base: &[f64], candidate: &[f64]| Speedup::new(&estimate(base), &estimate(candidate), 0.05).verdict();
    assert_eq!(verdict(&[2.0, 2.1, 1.9], &[1.0, 1.1, 0.9]), Verdict::Faster);
    assert_eq!(verdict(&[1.0, 1.1, 0.9], &[2.0, 2.1, 1.9]), Verdict::Slower);
    assert_eq!(verdict(&[1.0, 4.0, 2.0], &[1.0, 1.1, 0.9]), Verdict::TooNoisy);
    assert_eq!(verdict(&[1.1, 1.2, 1.0], &[1.0, 1.1, 0.9]), Verdict::NoMeasurableDifference);
    assert_eq!(verdict(&[1.02; 50], &[1.0; 50]), Verdict::NoMeasurableDifference);
}

/// The share of 2,000 trials in which the first two of six equal configurations differ measurably.
fn false_alarms(rounds: usize, noise: [f64; 6]) -> f64 {
    let mut random = Pcg64::seed_from_u64(1);
    let alarm = |_: &usize| {
        let draw = |sigma| LogNormal::new(0.0, sigma).unwrap().sample_iter(&mut random).take(rounds).collect();
        let all: [Vec<f64>; 6] = noise.map(draw);
        let pooled = all.iter().fold(Scatter::default(), |pooled, own| pooled.with(own));
        let [first, second] = [&all[0], &all[1]].map(|own| Estimate::among(own, pooled.without(own)).unwrap());
        Speedup::new(&first, &second, 0.05).is_measurable()
    };
    (0..2000).filter(alarm).count() as f64 / 2000.0
}

#[test]
fn borrowing_noise_from_peers_keeps_false_alarms_near_the_risk() {
    assert!(false_alarms(3, [0.08; 6]) < 0.05);
    assert!(false_alarms(3, [0.16, 0.16, 0.08, 0.08, 0.08, 0.08]) < 0.06);
    assert!(false_alarms(5, [0.3, 0.05, 0.05, 0.05, 0.05, 0.05]) < 0.07);
}

#[test]
fn unequal_noise_makes_few_false_findings_among_all_pairs() {
    let (mut random, noise) = (Pcg64::seed_from_u64(1), [0.3, 0.2, 0.15, 0.1, 0.1, 0.1, 0.1, 0.07]);
    let finds = |_: &usize| {
        let all: [Vec<f64>; 8] =
            noise.map(|sigma| LogNormal::new(0.0, sigma).unwrap().sample_iter(&mut random).take(3).collect());
        let pooled = all.iter().fold(Scatter::default(), |pooled, own| pooled.with(own));
        let all = all.map(|own| Estimate::among(&own, pooled.without(&own)).unwrap());
        (0..8).any(|a| (0..a).any(|b| Speedup::new(&all[a], &all[b], 0.03 / 28.0).is_measurable()))
    };
    assert!((0..1000).filter(finds).count() <= 40);
}

#[test]
fn a_round_counts_once_however_many_samples_it_has() {
    let warmup = Sample { warmup: true, register_seconds: Some(2.0), ..sample(0, 7.0) };
    let cell = cell(&[warmup, sample(0, 1.0), sample(0, 50.0), sample(1, 4.0), sample(0, 2.0)]);
    assert_eq!(Vec::from_iter(cell.rounds), [(0, 2.0), (1, 4.0)]);
    assert_eq!(Vec::from_iter(cell.first_query), [(0, 9.0)]);
    assert_eq!(cell.seconds.len(), 4);
}

#[test]
fn a_cell_with_a_failure_has_no_time() {
    let disputed = Sample { withheld_seconds: Some(1.0), ..Sample::default() };
    let cases = [
        (failure(Status::Wrong, true), Outcome::Wrong),
        (disputed, Outcome::Disputed),
        (failure(Status::Timeout, false), Outcome::TimedOut),
        (failure(Status::Error, false), Outcome::Failed),
    ];
    for (bad, outcome) in cases {
        let cell = cell(&[sample(0, 1.0), bad, sample(1, 1.0)]);
        assert_eq!((cell.outcome, cell.failures, cell.seconds.len(), cell.rounds.len()), (outcome, 1, 0, 0));
    }
}

#[test]
fn a_warm_up_decides_only_when_nothing_was_measured() {
    assert_eq!(cell(&[failure(Status::Timeout, true), sample(0, 1.0)]).outcome, Outcome::Completed);
    assert_eq!(cell(&[failure(Status::Timeout, true)]).outcome, Outcome::TimedOut);
    assert_eq!(cell(&[Sample { warmup: true, ..sample(0, 1.0) }]).outcome, Outcome::NotRun);
}

#[test]
fn percentiles_need_enough_samples() {
    let of = |count: u32| percentiles(&(1..=count).map(f64::from).collect::<Vec<_>>());
    assert_eq!([4, 5, 28, 29, 59, 298, 299, 2995].map(|count| of(count).len()), [0, 1, 1, 2, 3, 3, 4, 5]);
    assert_near(of(1000)[3].seconds, 990.0);
}
