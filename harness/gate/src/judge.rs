//! From two sides' samples to verdicts.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use layoutbench_report::document::name;
use layoutbench_results::change::{Decision, Design, Difference, MIN_PAIRS, Moments, Pair, PairedSuite, Rules, Scope};
use layoutbench_results::{Cell, Outcome, Process, geometric_mean};
use layoutbench_spec::format;

use crate::counters::lost_pruning;
use crate::side::Side;
use crate::{Figures, Row, Suite, Verdict};

/// Of an engine's message, in characters. The samples hold all of it.
const LONGEST_MESSAGE: usize = 200;

/// Of a plan, in bytes.
const LONGEST_LINE: usize = 120;

/// The base's and the candidate's seconds, by round.
type Times = [BTreeMap<u32, f64>; 2];

/// Judges each base against its candidate. All of them share one allowance of false alarms.
pub fn suites(pairs: &[[Side; 2]], rules: &Rules) -> Vec<Suite> {
    let queries = Scope::Query { among: pairs.iter().map(|sides| query_names(sides).len()).sum() };
    pairs.iter().map(|sides| suite(sides, rules, Scope::Suite { among: pairs.len() }, queries)).collect()
}

fn query_names<'a>([base, candidate]: &[Side<'a>; 2]) -> Vec<&'a str> {
    candidate.record.queries.iter().chain(&base.record.queries).map(|query| query.name.as_str()).unique().collect()
}

fn suite(sides: &[Side; 2], rules: &Rules, suite_scope: Scope, query_scope: Scope) -> Suite {
    let (mut queries, times): (Vec<Row>, Vec<Option<Times>>) =
        query_names(sides).into_iter().map(|query| screen(sides, query, rules)).unzip();
    for (row, times) in queries.iter_mut().zip(&times) {
        if let Some(times) = times {
            judge_times(row, &[times], rules, query_scope);
        }
        if row.verdict.is_regression() {
            row.plan_diff = plan_diff(sides, row);
        }
    }
    let mut overall = Row::default();
    let timed = times.iter().flatten().collect_vec();
    if timed.is_empty() {
        let is_unsupported = |query| sides[0].cell(query).outcome == Outcome::Unsupported;
        overall.open = !query_names(sides).into_iter().all(is_unsupported);
        overall.reason = Some("No query has times that compare.".into());
    } else {
        judge_times(&mut overall, &timed, rules, suite_scope);
    }
    Suite { base: sides[0].config.clone(), candidate: sides[1].config.clone(), overall, queries }
}

/// Judges everything about a query but its times, and gives those if they compare.
fn screen(sides: &[Side; 2], query: &str, rules: &Rules) -> (Row, Option<Times>) {
    let [base, candidate] = sides;
    let (before, after) = (base.cell(query), candidate.cell(query));
    let mut row = Row { query: Some(query.to_owned()), ..Row::default() };
    let other_answer = || (Verdict::WrongAnswer, "The answer's values differ from the base run's.".to_owned());
    let obstacle = obstacle(base.other_job(candidate, query), before, after);
    if let Some((verdict, reason)) = obstacle.or_else(|| base.answers_otherwise(candidate, query).then(other_answer)) {
        (row.verdict, row.reason, row.open) = (verdict, Some(reason), verdict == Verdict::Undecided);
        row.answer_diff = (verdict == Verdict::WrongAnswer).then(|| answer_diff(candidate, query)).flatten();
        return (row, None);
    }
    if base.counts_like(candidate) {
        [row.base, row.candidate] = [before, after].map(counters);
        row.reason =
            candidate.query(query).and_then(|query| lost_pruning(sides, [before, after], query, rules.threshold));
        if row.reason.is_some() {
            row.verdict = Verdict::LostPruning;
        }
    }
    if let Some(reason) = base.other_conditions(candidate, [before, after]) {
        row.reason.get_or_insert(reason.into());
        return (row, None);
    }
    // Stored runs take the median: they may differ in their samples per process, and the fastest of more is faster.
    let times = |cell: &Cell| match rules.design {
        Design::Sequential => by_process(cell, |process| process.fastest),
        Design::Fixed { .. } => cell.rounds.clone(),
    };
    (row, Some([before, after].map(times)))
}

fn by_process(cell: &Cell, time: fn(&Process) -> f64) -> BTreeMap<u32, f64> {
    cell.processes.iter().map(|(&round, process)| (round, time(process))).collect()
}

/// The verdict on a query whose two sides did not both do the same job, and do it right.
fn obstacle(other_job: Option<&str>, base: &Cell, candidate: &Cell) -> Option<(Verdict, String)> {
    Some(match (other_job, base.outcome, candidate.outcome) {
        (_, _, Outcome::Wrong) => (Verdict::WrongAnswer, "The candidate's answer is wrong.".into()),
        (_, _, Outcome::Disputed) => (Verdict::WrongAnswer, "The answers differ, and none has a majority.".into()),
        (Some(reason), ..) => (Verdict::NotCompared, reason.into()),
        (_, Outcome::NotRun, _) | (_, _, Outcome::NotRun) => {
            (Verdict::Undecided, "A run ended before this query.".into())
        }
        (_, Outcome::Completed, Outcome::Completed) => {
            let (before, after) = base.rows.zip(candidate.rows).filter(|(before, after)| before != after)?;
            let rows = format::counted(after as usize, "row");
            (Verdict::WrongAnswer, format!("The answer has {rows} instead of {}.", format::count(before as f64)))
        }
        (_, Outcome::Completed, _) => (Verdict::NewFailure, failure("The candidate", candidate)),
        // Else one mishap of the base would let any slowdown pass.
        _ if base.has_answered => (Verdict::Undecided, failure("The base answered, but also", base)),
        (_, _, Outcome::Completed) => (Verdict::NotCompared, failure("The base", base)),
        _ => (Verdict::NotCompared, failure("Neither side has an answer. The candidate", candidate)),
    })
}

fn failure(who: &str, cell: &Cell) -> String {
    let what = match cell.outcome {
        Outcome::Wrong | Outcome::Disputed => "gave a wrong or disputed answer",
        Outcome::TimedOut => "timed out",
        Outcome::Unsupported => "cannot run it",
        _ => "failed",
    };
    match &cell.message {
        Some(message) => format!("{who} {what}: {}", name(&message.chars().take(LONGEST_MESSAGE).collect::<String>())),
        None => format!("{who} {what}."),
    }
}

fn counters(cell: &Cell) -> Figures {
    Figures { seconds: None, files_read: cell.files_read, bytes_read: cell.bytes_read }
}

/// A sentence on the queries of a gate whose mean times show a slowdown that their fastest, which are judged, do not.
pub fn hidden_slowdowns(sides: &[Side; 2], rules: &Rules) -> Option<String> {
    let slowdown = |query: &str| {
        let difference =
            |time: fn(&Process) -> f64| paired(&[&sides.each_ref().map(|side| by_process(side.cell(query), time))]);
        let ratio = rules.hidden_slowdown(&difference(|it| it.fastest)?, &difference(|it| it.mean)?)?;
        Some(format!("{} ({})", name(query), format::factor(ratio)))
    };
    let queries = format::list(query_names(sides).into_iter().filter_map(slowdown), 5);
    let candidate = name(&sides[1].config.to_string());
    (!queries.is_empty()).then(|| {
        format!("Verdicts rest on the fastest executions. On {candidate} the mean time has grown more for {queries}.")
    })
}

/// Judges the geometric mean of some queries, which may be one. Lost pruning stays the row's verdict.
fn judge_times(row: &mut Row, queries: &[&Times], rules: &Rules, scope: Scope) {
    let [base, candidate] = [0, 1].map(|side| full_rounds(queries, side));
    [row.base.seconds, row.candidate.seconds] = [&base, &candidate].map(|side| geometric_mean(side.values().copied()));
    let difference = match rules.design {
        Design::Sequential => paired(queries),
        Design::Fixed { .. } => Difference::unpaired(&logarithms(&base), &logarithms(&candidate)),
    };
    let decision = difference.map_or(Decision::Undecided, |difference| rules.decide(&difference, scope));
    row.latency = Some(decision);
    row.change = difference.map(|difference| rules.change(&difference, scope));
    if row.verdict == Verdict::LostPruning {
        return;
    }
    row.verdict = decision.into();
    if decision == Decision::Undecided {
        row.open = row.change.is_none_or(|change| change.may_be_slower);
        row.reason = Some(remedy(row, rules.design));
    }
}

/// One side's geometric mean of the queries, in each round that measured all of them.
fn full_rounds(queries: &[&Times], side: usize) -> BTreeMap<u32, f64> {
    let mean = |round| {
        geometric_mean(queries.iter().map(|times| times[side].get(round).copied()).collect::<Option<Vec<_>>>()?)
    };
    queries[0][side].keys().filter_map(|round| Some((*round, mean(round)?))).collect()
}

pub fn logarithms(times: &BTreeMap<u32, f64>) -> Moments {
    times.values().map(|seconds| seconds.ln()).collect()
}

/// Replays the rounds, so that the verdict comes from the code that decided when to stop.
fn paired(queries: &[&Times]) -> Option<Difference> {
    let mut suite = PairedSuite::new(queries.len());
    for round in queries.iter().flat_map(|[base, _]| base.keys()).collect::<BTreeSet<_>>() {
        let pair = |[base, candidate]: &Times| Some(Pair::new(&[*base.get(round)?], &[*candidate.get(round)?]));
        suite.push(queries.iter().map(|times| pair(times)).enumerate().filter(|(_, pair)| pair.is_some()));
    }
    suite.suite()
}

/// What it would take to decide a row.
fn remedy(row: &Row, design: Design) -> String {
    let unit = if design == Design::Sequential { "pairs of processes" } else { "rounds in each run" };
    let Some(change) = row.change else { return format!("Needs about {MIN_PAIRS} {unit}, or more.") };
    let opening = if row.open { "Needs" } else { "Perhaps faster; to tell takes" };
    match change.processes_needed {
        Some(needed) => {
            format!("{opening} about {} {unit}, and has {}.", format::count(needed.into()), change.processes)
        }
        None => "More samples would not settle it.".into(),
    }
}

fn plan_diff(sides: &[Side; 2], row: &Row) -> Option<String> {
    let [before, after] = sides.each_ref().map(|side| side.engine()?.plans.get(row.query.as_ref()?));
    let [before, after] = [before?, after?].map(|plan| plan.lines().map(fold).collect::<String>());
    Some(similar::TextDiff::from_lines(&before, &after).unified_diff().to_string())
}

/// Gives each property of a long operator a line, so that the one that changed does not hide behind a list of files.
fn fold(line: &str) -> String {
    let indent = " ".repeat(line.len() - line.trim_start().len() + 4);
    if line.len() > LONGEST_LINE { line.split(", ").join(&format!("\n{indent}")) + "\n" } else { format!("{line}\n") }
}

fn answer_diff(candidate: &Side, query: &str) -> Option<String> {
    let mut mismatches = candidate.record.mismatches.iter().filter(|mismatch| mismatch.query == query);
    let mismatch = mismatches.find(|it| it.configs.iter().chain(&it.against).contains(candidate.config))?;
    let against = match &mismatch.against[..] {
        [] => "the expected answer".into(),
        configs => configs.iter().join(", "),
    };
    Some(format!("--- {against}\n+++ {}\n{}", mismatch.configs.iter().join(", "), mismatch.diff))
}
