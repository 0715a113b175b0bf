//! The parts that decide, on scripted times.

use itertools::Itertools;
use layoutbench_experiment::{Experiment, Script, Turn};
use layoutbench_predict::Reads;
use layoutbench_results::Times;
use layoutbench_spec::Layout;

use crate::advice::Verdict;
use crate::confirm::{Confirmation, MOST_PAIRS};
use crate::objective::{Goal, Objective, Usage};
use crate::race::race;
use crate::timing::{Observation, Timing};

/// An experiment on `lanes` layouts and two queries, with the seconds by lane, query and round. `None` is a failure.
fn script(
    lanes: usize,
    seconds: impl Fn(usize, usize, u32) -> Option<f64>,
) -> Experiment<Script<impl FnMut(Turn) -> Option<f64>>> {
    let script = Script::new(move |turn: Turn| seconds(turn.config, turn.query, turn.round));
    Experiment::new(script, Times::new(lanes, 2), 1).with_budget(Some(f64::INFINITY))
}

#[test]
fn losers_drop_out_early_and_a_failure_has_no_time() {
    let times = [[Some(1.0); 2], [Some(9.0); 2], [Some(0.5); 2], [Some(0.56); 2], [Some(0.1), None]];
    let mut track = script(5, |lane, query, _| times[lane][query]);
    let lanes = race(&mut track, &[0, 1], |_, seconds| seconds.iter().sum()).unwrap();
    assert_eq!((lanes[2].as_ref().map(|seconds| seconds[0]), &lanes[4]), (Some(0.5), &None));
    assert_eq!([0, 1, 2, 3].map(|lane| track.times().get(lane, 0).timed_rounds()), [1, 1, 4, 4]);
}

#[test]
fn only_a_gain_that_repeats_is_confirmed() {
    let confirm = |winner: fn(u32) -> f64| {
        let mut track = script(2, |lane, _, round| Some(if lane == 0 { 1.0 } else { winner(round) }));
        let taken = Confirmation::take(&mut track, &[(0, 1.0), (1, 1.0)], MOST_PAIRS).unwrap();
        (taken.verdict(), taken.pairs())
    };
    assert_eq!(confirm(|round| [0.5, 0.51][round as usize % 2]), (Verdict::Rewrite, 4));
    assert_eq!(confirm(|round| if round == 0 { 0.97 } else { 1.0 }), (Verdict::Keep, 4));
    assert_eq!(confirm(|_| 0.97), (Verdict::Keep, 4));
    assert_eq!(confirm(|round| [2.0, 0.5][round as usize % 2]), (Verdict::Undecided, 30));
}

fn usage(milliseconds: f64, scanned_bytes: f64, stored_bytes: f64) -> Usage {
    Usage { seconds: milliseconds / 1e3, scanned_bytes, stored_bytes, requests: 0.0 }
}

fn goal(objective: Objective) -> Goal {
    Goal { objective, scan_price: 5.0, storage_price: 23.0, request_price: 0.0004, period_seconds: 15.0 * 86_400.0 }
}

#[test]
fn half_a_millisecond_is_worth_no_rewrite_and_a_near_tie_goes_to_the_smallest_and_simplest() {
    let (time, plain) = (goal(Objective::Time), Layout::default());
    assert!(!time.is_worthwhile(&usage(3.0, 1e6, 1e8), &usage(2.5, 1e6, 1e8), 1.0));
    assert!(time.is_worthwhile(&usage(30.0, 1e6, 1e8), &usage(25.0, 1e6, 1e8), 1.0));

    let score = |milliseconds, size, layout| time.score(&usage(milliseconds, 1e6, size), layout, 1.0);
    assert!(score(50.0, 1e8, &plain) < score(45.0, 2e8, &plain));
    assert!(score(50.0, 1e8, &plain) > score(35.0, 2e8, &plain));
    let sorted = Layout { sort_by: vec!["a".into(), "b".into()], ..Layout::default() };
    assert!(score(50.0, 1e8, &plain) < score(49.5, 1e8, &sorted));
}

#[test]
fn each_objective_prefers_its_own_layout() {
    let layouts = [usage(10.0, 4e9, 2e10), usage(40.0, 1e9, 2e10), usage(40.0, 2e9, 1e10)];
    let best = |objective| {
        let scores = layouts.iter().map(|usage| goal(objective).score(usage, &Layout::default(), 1.0));
        scores.position_min_by(f64::total_cmp).unwrap()
    };
    assert_eq!([Objective::Time, Objective::Bytes, Objective::Dollars].map(best), [0, 1, 2]);
    let bill = Usage { requests: 1e6, ..usage(0.0, 1e12, 1e12) };
    assert!((goal(Objective::Time).dollars(&bill) - (2.0 * 5.4 + 23.0)).abs() < 1e-9);
}

#[test]
fn the_timing_learns_an_engine_that_is_far_from_the_guess() {
    let truth = |reads: &Reads| 0.2 + 0.004 * reads.files + 2e-8 * reads.parquet_values;
    let reads = |(files, parquet_values)| Reads { files, parquet_values, ..Reads::default() };
    let seen = [1.0, 10.0, 100.0, 300.0].into_iter().cartesian_product([1e5, 1e6, 1e7, 5e7]).map(reads);
    let observations = seen.map(|reads| Observation { shape: 0, reads, seconds: truth(&reads) }).collect_vec();
    let timing = Timing::guess(1, None).calibrated(&observations);
    for unseen in [(3_000.0, 1e6), (2.0, 1e9), (1.0, 0.0)].map(reads) {
        let error = timing.seconds(0, &unseen) / truth(&unseen) - 1.0;
        assert!(error.abs() < 0.2, "{error} for {unseen:?}");
    }
}
