use rand::SeedableRng;
use rand_distr::{Distribution, LogNormal};
use rand_pcg::Pcg64;

use super::tally::Tally;
use super::*;
use crate::{Config, Contention, Sample, Status};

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
    Estimate::of_logarithms(rounds.iter().map(|value| value.ln())).unwrap()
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
    assert_near(latency.margin(0.001).unwrap(), 31.599 * 0.1 / 3_f64.sqrt());
}

#[test]
fn paired_and_unpaired_ratios_give_the_textbook_results() {
    // Student's sleep data.
    let [first, second]: [Series; 2] =
        [[0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0], [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]]
            .map(|values| (0..).zip(values).collect());
    let paired = Estimate::paired(&first, &second).unwrap();
    assert_near(paired.interval().unwrap().high.ln(), 2.4599);
    assert_near(Estimate::unpaired(&first, &second).unwrap().interval().unwrap().high.ln(), 3.3655);
    assert!(paired.sequential_margin(0.05) > paired.margin(0.05), "looking often has a price");
}

#[test]
fn a_sequential_interval_holds_however_often_it_is_looked_at() {
    let mut random = Pcg64::seed_from_u64(1);
    let ever_misses = |_: &usize| {
        let rounds: Vec<f64> = LogNormal::new(0.0, 0.1).unwrap().sample_iter(&mut random).take(60).collect();
        let mut looks = (2..=rounds.len()).map(|count| estimate(&rounds[..count]));
        looks.any(|seen| seen.logarithm().abs() > seen.sequential_margin(0.05).unwrap())
    };
    assert!((0..400).filter(ever_misses).count() <= 20);
}

#[test]
fn a_difference_must_be_both_sure_and_large_and_equality_close() {
    let verdict = |ratios: &[f64]| Speedup::new(&estimate(ratios), 0.05).verdict();
    assert_eq!(verdict(&[0.5, 0.52, 0.48]), Verdict::Faster);
    assert_eq!(verdict(&[2.0, 2.1, 1.9]), Verdict::Slower);
    assert_eq!(verdict(&[1.0, 1.2, 0.9]), Verdict::Open);
    assert_eq!(verdict(&[1.0, 1.02, 0.99]), Verdict::Equal);
    assert_eq!(verdict(&[1.02; 50]), Verdict::Equal);
    assert_eq!(verdict(&[100.0]), Verdict::Untested);
}

/// One query's seconds, by configuration and round. `None` is a round that the configuration was not in.
fn times(configs: usize, rounds: u32, mut seconds: impl FnMut(usize, u32) -> Option<f64>) -> Times {
    let mut times = Times::new(configs, 1);
    for (round, config) in itertools::iproduct!(0..rounds, 0..configs) {
        if let Some(seconds) = seconds(config, round) {
            times.push(config, 0, (&sample(round, seconds)).into());
        }
    }
    times
}

fn compare(times: &Times) -> Comparisons<'_> {
    let configs: Vec<_> =
        (0..times.configs()).map(|it| Config { variant: it.to_string(), ..Config::default() }).collect();
    Comparisons::new(times, &configs.iter().collect::<Vec<_>>(), vec![1.0])
}

#[test]
fn what_slows_a_whole_round_cancels_also_through_a_link() {
    // The first configuration is in every round, and each other one in half of them, on a machine that slows down.
    let load = |round: u32| f64::from(1 + round * round);
    let times = times(3, 8, |config, round| {
        (config == 0 || config == 1 + round as usize % 2).then(|| load(round) * [1.0, 2.0, 3.0][config])
    });
    let comparisons = compare(&times);
    for (base, candidate, expected) in [(0, 1, 2.0), (1, 2, 1.5)] {
        let speedup = comparisons.speedup(candidate, base).unwrap();
        assert_near(speedup.factor, expected);
        assert!(speedup.reach().unwrap() < 1.03 * expected);
        let latency = |config| comparisons.overall.figure(config).unwrap().value();
        assert_near(latency(candidate) / latency(base), expected);
    }
}

#[test]
fn unequal_noise_makes_few_false_findings_among_all_pairs() {
    let mut random = Pcg64::seed_from_u64(1);
    for (rounds, noise) in
        [(3, [0.3, 0.2, 0.15, 0.1, 0.1, 0.07]), (5, [0.3, 0.05, 0.05, 0.05, 0.05, 0.05]), (8, [0.1; 6])]
    {
        let finds = |_: &usize| {
            let times =
                times(6, rounds, |config, _| Some(LogNormal::new(0.0, noise[config]).unwrap().sample(&mut random)));
            let comparisons = compare(&times);
            comparisons.neighbours.iter().any(|&[a, b]| comparisons.speedup(a, b).unwrap().is_measurable())
        };
        let alarms = (0..400).filter(finds).count();
        assert!(alarms <= 20, "{alarms} in {rounds} rounds");
    }
}

#[test]
fn weights_count_in_both_averages() {
    let mut times = Times::new(1, 2);
    times.push(0, 0, (&sample(0, 1.0)).into());
    times.push(0, 1, (&sample(0, 16.0)).into());
    let average = |average: Average| average.series(times.of(0).iter().zip([3.0, 1.0]))[&0].exp();
    assert_near(average(Average::Geometric), 2.0);
    assert_near(average(Average::Total), 19.0);
}

#[test]
fn a_process_counts_once_in_each_measure() {
    let warmup = Sample { warmup: true, register_seconds: Some(2.0), ..sample(0, 7.0) };
    let disturbed =
        Sample { contention: Some(Contention { lost: 0.75, demand: 2.0, ..Contention::default() }), ..sample(1, 20.0) };
    let mut times = Times::new(1, 1);
    [warmup, sample(0, 1.0), sample(0, 16.0), disturbed].iter().for_each(|sample| times.push(0, 0, sample.into()));
    let rounds = times.get(0, 0).series(Measure::Latency);
    assert_near(rounds[&0].exp(), 4.0);
    let figure = |round, measure| times.get(0, 0).in_round(round, measure).unwrap();
    assert_near(figure(0, Measure::MeanLatency), 8.5);
    assert_near(figure(1, Measure::Latency), 20.0);
    assert_near(figure(1, Measure::WithoutWaiting), 5.0);
    assert_near(figure(1, Measure::Undisturbed), 10.0);
    assert_near(times.start_up_seconds(0).unwrap(), 2.0 + 7.0 - 4.0);
}

#[test]
fn waiting_is_left_out_of_a_run_unless_an_engine_crowds_the_cores_itself() {
    let latencies = |demand: f64| {
        let mut times = Times::new(2, 1);
        for (config, demand) in [0.9, demand].into_iter().enumerate() {
            let contention = Some(Contention { lost: 0.75, demand, ..Contention::default() });
            times.push(config, 0, (&Sample { contention, ..sample(0, 8.0) }).into());
        }
        [0, 1].map(|config| compare(&times).overall.figure(config).unwrap().value().round())
    };
    assert_eq!((latencies(1.0), latencies(3.0)), ([2.0, 2.0], [8.0, 8.0]));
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
        assert_eq!((cell.outcome, cell.failures, cell.seconds.len(), cell.rounds), (outcome, 1, 0, 0));
    }
}

#[test]
fn a_warm_up_decides_only_when_nothing_was_measured() {
    assert_eq!(cell(&[failure(Status::Timeout, true), sample(0, 1.0)]).outcome, Outcome::Completed);
    assert_eq!(cell(&[failure(Status::Timeout, true)]).outcome, Outcome::TimedOut);
    assert_eq!(cell(&[Sample { warmup: true, ..sample(0, 1.0) }]).outcome, Outcome::NotRun);
}

#[test]
fn the_nearest_rank_is_exact() {
    let of = |count: u32, percent| percentile_of(&mut (1..=count).rev().map(f64::from).collect::<Vec<_>>(), percent);
    assert_eq!([of(0, 95.0), of(1, 50.0), of(21, 95.0), of(10_000, 99.99)], [0.0, 1.0, 20.0, 9_999.0]);
    assert!((1..100).all(|thousands| of(1000 * thousands, 99.9) == f64::from(999 * thousands)));
}

#[test]
fn percentiles_need_enough_samples() {
    let of = |count: u32| percentiles(&(1..=count).map(f64::from).collect::<Vec<_>>());
    assert_eq!([4, 5, 28, 29, 59, 298, 299, 2995].map(|count| of(count).len()), [0, 1, 1, 2, 3, 3, 4, 5]);
    assert_near(of(1000)[3].seconds, 990.0);
}
