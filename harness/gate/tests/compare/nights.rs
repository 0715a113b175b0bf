//! Busy nights, slow machines and trends.

use layoutbench_gate::Conclusion;
use layoutbench_results::Contention;

use super::*;

const QUIET: Contention = Contention {
    lost: 0.0,
    demand: 0.8,
    other_cpu: 0.0,
    steal: 0.0,
    memory_pressure: 0.0,
    reference_seconds: Some(1.0),
};

/// A run whose times are `factor` times the usual ones.
fn night(factor: f64, contention: Contention) -> Run {
    let mut run = run(&QUERIES);
    QUERIES.iter().for_each(|query| scale(&mut run, query, factor));
    run.samples.iter_mut().for_each(|sample| sample.contention = Some(contention));
    run
}

fn after_a_quiet_night(factor: f64, contention: Contention) -> Conclusion {
    compared([night(1.0, QUIET), night(factor, contention)]).verdict
}

#[test]
fn waiting_for_other_programs_is_no_regression_and_hides_none() {
    let busy = Contention { lost: 0.6, other_cpu: 0.6, ..QUIET };
    assert_eq!(after_a_quiet_night(2.5, busy), Conclusion::Pass);
    assert_eq!(after_a_quiet_night(2.5 * 1.25, busy), Conclusion::Fail);
}

#[test]
fn threads_that_wait_for_each_other_gain_nothing() {
    // Four threads for each core get half of the machine.
    let crowded = Contention { lost: 0.875, demand: 4.0, other_cpu: 0.5, ..QUIET };
    assert_eq!(after_a_quiet_night(2.0, crowded), Conclusion::Pass);
    assert_eq!(after_a_quiet_night(3.0, crowded), Conclusion::Fail);
}

#[test]
fn a_slowdown_that_slower_cores_could_explain_is_undecided() {
    for slow in [Contention { steal: 0.42, ..QUIET }, Contention { reference_seconds: Some(1.72), ..QUIET }] {
        assert_eq!(after_a_quiet_night(1.7, slow), Conclusion::Undecided);
        assert_eq!(after_a_quiet_night(3.0, slow), Conclusion::Fail);
    }
}

#[test]
fn a_history_tells_a_step_from_a_drift() {
    let lead = |factors: &[f64]| {
        let summary = compared(factors.iter().map(|&factor| night(factor, QUIET))).summary();
        summary.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let drift: Vec<_> = (0..10).map(|night| 1.08_f64.powi(night)).collect();
    for (factors, sentence) in [
        (&[1.0, 1.0, 1.0, 1.0, 1.5, 1.5, 1.5][..], "rose at `day5` (+50.0%)"),
        (&[1.0, 1.0, 1.0, 1.5, 1.0, 1.0, 1.0], "rose at `day4` (+50.0%) and fell at `day5`"),
        (&drift, "rose gradually from 100 ms to 200 ms"),
        // A steady rise, in which the fourth night was unlucky.
        (&[1.0, 1.02, 1.1, 1.46, 1.4, 1.37, 1.38, 1.52, 1.47, 1.7], "rose gradually"),
        (
            &[1.0, 1.05, 1.1, 1.16, 1.22, 1.28, 1.34, 1.41, 1.48, 1.55, 1.63, 2.4],
            "gradually (+71.2%) and rose at `day12`",
        ),
        (&[1.0, 1.0, 1.0, 1.0, 1.0, 1.12, 1.12, 1.12, 1.12, 1.12], "rose gradually or at `day6` (+12.0%)"),
        (&[1.0, 1.4, 2.0], "no trend is proven in the suite's time, which went from 100 ms to 200 ms"),
    ] {
        assert!(lead(factors).contains(sentence), "{}", lead(factors));
    }
    assert!(lead(&drift).contains("- gradually ") && !lead(&drift).contains("day5"), "{}", lead(&drift));
}
