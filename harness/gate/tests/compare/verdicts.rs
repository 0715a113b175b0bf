use layoutbench_gate::Conclusion;
use layoutbench_gate::Verdict::*;
use layoutbench_results::{AnswerDigest, Run, Sample, Status};

use crate::{QUERIES, compared, edit, run, scale, verdicts};

fn two_runs() -> (Run, Run) {
    (run(&QUERIES), run(&QUERIES))
}

fn ending_in(status: Status) -> impl Fn(&mut Sample) {
    move |sample| (sample.status, sample.seconds) = (status, None)
}

#[test]
fn a_run_that_drifted_as_a_whole_passes() {
    let (base, mut new) = two_runs();
    QUERIES.iter().for_each(|query| scale(&mut new, query, 1.08));
    let comparison = compared([base, new]);
    assert_eq!((comparison.verdict, verdicts(&comparison)), (Conclusion::Pass, vec![Unchanged; 4]));
}

#[test]
fn a_slower_query_fails_although_another_is_faster() {
    let (base, mut new) = two_runs();
    scale(&mut new, "a", 1.3);
    scale(&mut new, "b", 0.7);
    let comparison = compared([base, new]);
    assert_eq!(
        (comparison.verdict, verdicts(&comparison)),
        (Conclusion::Fail, vec![Slower, Faster, Unchanged, Unchanged])
    );
}

#[test]
fn noise_is_undecided_and_says_what_it_would_take() {
    let (base, mut new) = two_runs();
    edit(&mut new, "a", |sample| sample.seconds = Some([0.05, 0.2, 0.1, 0.06, 0.17][sample.round as usize]));
    let comparison = compared([base, new]);
    assert_eq!(comparison.verdict, Conclusion::Undecided);
    assert!(comparison.suites[0].queries[0].change.unwrap().processes_needed.unwrap() > 5);
    assert!(comparison.summary().contains("reaches beyond 9."), "{}", comparison.summary());
}

#[test]
fn one_round_and_missing_samples_never_pass() {
    for keep in [|sample: &Sample| sample.round == 0, |sample: &Sample| sample.query != "d"] {
        let (base, mut new) = two_runs();
        new.samples.retain(keep);
        assert_eq!(compared([base, new]).verdict, Conclusion::Undecided);
    }
}

#[test]
fn only_new_failures_count_and_every_wrong_answer_does() {
    let (mut base, mut new) = two_runs();
    edit(&mut new, "a", ending_in(Status::Timeout));
    for run in [&mut base, &mut new] {
        edit(run, "b", ending_in(Status::Error));
        edit(run, "c", ending_in(Status::Wrong));
    }
    edit(&mut new, "d", |sample| sample.rows = Some(0));
    assert_eq!(verdicts(&compared([base, new])), [NewFailure, NotCompared, WrongAnswer, WrongAnswer]);
}

#[test]
fn counters_fail_beyond_their_own_spread_only() {
    let (mut base, mut new) = two_runs();
    edit(&mut new, "a", |sample| sample.files_read = Some(11));
    edit(&mut base, "b", |sample| sample.bytes_read = Some(10_000 + 1000 * u64::from(sample.round)));
    edit(&mut new, "b", |sample| sample.bytes_read = Some(16_000));
    edit(&mut new, "c", |sample| sample.files_read = Some(if sample.round == 2 { 1000 } else { 10 }));
    edit(&mut new, "d", |sample| sample.bytes_read = Some(20_000));
    assert_eq!(verdicts(&compared([base, new])), [LostPruning, Unchanged, Unchanged, LostPruning]);
}

#[test]
fn a_layout_of_more_files_may_read_more_of_them() {
    let (base, mut new) = two_runs();
    new.record.workload.layouts["flat"].partition_by = vec!["date".into()];
    new.record.layouts["flat"].tables.values_mut().for_each(|table| table.files *= 8);
    edit(&mut new, "a", |sample| sample.files_read = Some(90));
    edit(&mut new, "b", |sample| sample.files_read = Some(8000));
    assert_eq!(verdicts(&compared([base, new]))[..2], [Unchanged, LostPruning]);
}

#[test]
fn another_engine_is_compared_by_time_alone() {
    let (base, mut new) = two_runs();
    new.record.configs[0].config.engine = "duckdb".into();
    for sample in &mut new.samples {
        (sample.config.engine, sample.bytes_read) = ("duckdb".into(), Some(999_999));
    }
    let comparison = compared([base, new]);
    assert_eq!(comparison.verdict, Conclusion::Pass);
    assert!(comparison.notes[0].contains("count differently"));
}

#[test]
fn queries_with_other_sql_or_data_are_left_out() {
    let (base, mut new) = (run(&QUERIES), run(&["a", "b", "c", "e"]));
    new.record.queries[0].sql = "SELECT 2".into();
    new.record.layouts["flat"].tables["b"].fingerprint = "g".into();
    ["a", "b"].iter().for_each(|query| scale(&mut new, query, 9.0));
    let comparison = compared([base, new]);
    assert_eq!(verdicts(&comparison), [NotCompared, NotCompared, Unchanged, NotCompared, NotCompared]);
    assert_eq!(comparison.verdict, Conclusion::Pass);
    assert!(comparison.summary().contains("`a`: The SQL differs.\n`b`: The data differs."), "{}", comparison.summary());
}

#[test]
fn another_machine_is_judged_on_counters_but_cannot_pass() {
    let (base, mut new) = two_runs();
    new.record.machine.cores = 64;
    scale(&mut new, "a", 9.0);
    let comparison = compared([base.clone(), new.clone()]);
    assert_eq!((comparison.verdict, verdicts(&comparison)), (Conclusion::Undecided, vec![NotCompared; 4]));
    assert!(comparison.notes[0].contains("64 cores"));
    edit(&mut new, "b", |sample| sample.files_read = Some(1000));
    assert_eq!(compared([base, new]).verdict, Conclusion::Fail);
}

#[test]
fn a_history_marks_the_run_that_changed_and_skips_other_machines() {
    let mut runs = vec![run(&QUERIES); 10];
    runs[6..].iter_mut().for_each(|run| scale(run, "b", 1.4));
    runs[2].record.machine.cores = 1;
    scale(&mut runs[2], "a", 3.0);
    let comparison = compared(runs);
    assert_eq!(comparison.verdict, Conclusion::Pass);
    let series = comparison.history.unwrap().series;
    let steps: Vec<Vec<_>> =
        series.iter().map(|series| series.course.steps.iter().map(|step| step.run).collect()).collect();
    assert_eq!(steps, [vec![], vec![6], vec![], vec![]]);
    assert_eq!(series[0].seconds[2], None);
}

#[test]
fn one_good_process_does_not_hide_lost_pruning() {
    let (base, mut new) = two_runs();
    edit(&mut new, "a", |sample| sample.files_read = Some(if sample.round == 2 { 10 } else { 1000 }));
    assert_eq!(verdicts(&compared([base, new]))[0], LostPruning);
}

#[test]
fn one_execution_says_nothing_of_pruning_and_missing_counters_are_noted() {
    let (mut base, mut new) = two_runs();
    edit(&mut new, "a", |sample| sample.files_read = Some(30));
    [&mut base, &mut new].into_iter().for_each(|run| run.samples.retain(|sample| sample.round == 0));
    assert_eq!(compared([base, new]).verdict, Conclusion::Undecided);

    let (base, mut new) = two_runs();
    new.samples.iter_mut().for_each(|sample| (sample.files_read, sample.bytes_read) = (None, None));
    assert!(compared([base, new]).notes[0].contains("pruning is not checked"));
}

#[test]
fn one_failure_of_the_base_does_not_let_a_query_pass() {
    let (mut base, new) = two_runs();
    ending_in(Status::Error)(&mut base.samples[4]);
    assert_eq!(compared([base, new]).verdict, Conclusion::Undecided);
}

#[test]
fn other_values_in_as_many_rows_are_a_wrong_answer() {
    let (mut base, mut new) = two_runs();
    let digest = |columns: &str, hash: &str| AnswerDigest { columns: columns.into(), hash: hash.into() };
    base.record.answers = QUERIES.map(|query| (query.into(), digest("0:text", "1"))).into();
    new.record.answers.extend([("a".into(), digest("0:text", "2")), ("b".into(), digest("0:exact0", "2"))]);
    assert_eq!(verdicts(&compared([base, new])), [WrongAnswer, Unchanged, Unchanged, Unchanged]);
}

#[test]
fn a_slowdown_that_is_not_proven_says_so_below_the_resolution() {
    let mut candidate = run(&QUERIES);
    edit(&mut candidate, "a", |sample| sample.seconds = Some(0.106 + 0.007 * f64::from(sample.round)));
    let comparison = compared([run(&QUERIES), candidate]);
    let row = &comparison.suites[0].queries[0];
    assert_eq!((comparison.verdict, row.verdict), (Conclusion::Undecided, Undecided));
    assert!(row.reason.as_ref().unwrap().starts_with("Perhaps slower; to tell takes about"), "{:?}", row.reason);
}
