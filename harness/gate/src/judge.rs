//! From two sides' samples to verdicts.

use itertools::Itertools;
use layoutbench_document::name;
use layoutbench_results::change::{Decision, Design, MIN_PAIRS, Rules, Scope};
use layoutbench_results::{Cell, Estimate, Outcome, Processes};
use layoutbench_spec::format;

use crate::answers::Answers;
use crate::counters::lost_pruning;
use crate::growth::Grown;
use crate::question::{Scopes, latencies};
use crate::side::Side;
use crate::{Figures, Row, Suite, Verdict};

/// Of an engine's message, in characters. The samples hold all of it.
const LONGEST_MESSAGE: usize = 200;

/// Of a plan, in bytes.
const LONGEST_LINE: usize = 120;

/// Judges each base against its candidate. All of them share one allowance of false alarms.
pub fn suites(pairs: &[[Side; 2]], answers: &Answers, rules: &Rules) -> Vec<Suite> {
    let scopes = Scopes::new(pairs.len(), pairs.iter().map(|sides| query_names(sides).len()).sum());
    pairs.iter().map(|sides| suite(sides, answers, rules, scopes)).collect()
}

fn query_names<'a>([base, candidate]: &[Side<'a>; 2]) -> Vec<&'a str> {
    candidate.record.queries.iter().chain(&base.record.queries).map(|query| query.name.as_str()).unique().collect()
}

fn suite(sides: &[Side; 2], answers: &Answers, rules: &Rules, scopes: Scopes) -> Suite {
    let (mut queries, times): (Vec<Row>, Vec<_>) =
        query_names(sides).into_iter().map(|query| screen(sides, query, answers, rules)).unzip();
    for (row, times) in queries.iter_mut().zip(&times) {
        if let Some(cells) = *times {
            judge_times(row, &[cells], rules, scopes.query);
            Grown::in_query(cells, rules, scopes.growth).iter().for_each(|grown| add_growth(row, grown));
        }
        if row.verdict.is_regression() {
            row.plan_diff = plan_diff(sides, row);
        }
    }
    let mut overall = Row::default();
    let timed = times.into_iter().flatten().collect_vec();
    if timed.is_empty() {
        let is_unsupported = |query| sides[0].cell(query).outcome == Outcome::Unsupported;
        overall.open = !query_names(sides).into_iter().all(is_unsupported);
        overall.reason = Some("No query has times that compare.".into());
    } else {
        judge_times(&mut overall, &timed, rules, scopes.suite);
        let start =
            Grown::at_start(|measure| sides.each_ref().map(|side| side.at_start(measure)), rules, scopes.growth);
        start.iter().for_each(|grown| add_growth(&mut overall, grown));
    }
    Suite { base: sides[0].config.clone(), candidate: sides[1].config.clone(), overall, queries }
}

/// Judges everything about a query but its times, and gives those if they compare.
fn screen<'a>(
    sides: &[Side<'a>; 2],
    query: &str,
    answers: &Answers,
    rules: &Rules,
) -> (Row, Option<[&'a Processes; 2]>) {
    let [base, candidate] = sides;
    let (before, after) = (base.cell(query), candidate.cell(query));
    let mut row = Row { query: Some(query.to_owned()), ..Row::default() };
    let changed = answers.changed.get(query);
    let other_answer = || changed.map(|change| (Verdict::WrongAnswer, change.reason.clone()));
    let obstacle = obstacle(base.other_job(candidate, query), before, after);
    if let Some((verdict, reason)) = obstacle.or_else(other_answer) {
        (row.verdict, row.reason, row.open) = (verdict, Some(reason), verdict == Verdict::Undecided);
        if verdict == Verdict::WrongAnswer {
            row.answer_diff = answer_diff(candidate, query).or_else(|| changed?.diff.clone());
        }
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
    (row, Some(sides.each_ref().map(|side| side.processes(query))))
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
        (_, Outcome::Completed, Outcome::Completed) => return None,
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

/// Judges the geometric mean of some queries, which may be one. Lost pruning stays the row's verdict.
fn judge_times(row: &mut Row, queries: &[[&Processes; 2]], rules: &Rules, scope: Scope) {
    let [base, candidate] = latencies(queries, rules.design);
    [row.base.seconds, row.candidate.seconds] = [&base, &candidate].map(|side| Some(Estimate::of(side)?.value()));
    let ratio = rules.ratio(&base, &candidate);
    let decision = ratio.map_or(Decision::Undecided, |ratio| rules.decide(&ratio, scope));
    row.latency = Some(decision);
    row.change = ratio.map(|ratio| rules.change(&ratio, scope));
    if row.verdict == Verdict::LostPruning {
        return;
    }
    row.verdict = decision.into();
    if decision == Decision::Undecided {
        row.open = row.change.is_none_or(|change| change.may_be_slower);
        row.reason = Some(remedy(row, rules));
    }
}

/// A proven growth fails a row, and a suspected one keeps it from passing. A regression of its own stays its verdict.
fn add_growth(row: &mut Row, grown: &Grown) {
    if !row.verdict.is_regression() {
        if grown.is_proven {
            (row.verdict, row.open, row.reason) = (grown.verdict(), false, None);
        } else {
            (row.verdict, row.open) = (Verdict::Undecided, true);
        }
    } else if !grown.is_proven || grown.verdict() == Verdict::Stalls {
        return;
    }
    row.reason = Some(row.reason.iter().cloned().chain([grown.sentence()]).join(" "));
}

/// What it would take to decide a row.
fn remedy(row: &Row, rules: &Rules) -> String {
    let unit = if rules.design == Design::Sequential { "pairs of processes" } else { "rounds in each run" };
    let Some(change) = row.change else { return format!("Needs about {MIN_PAIRS} {unit}, or more.") };
    let opening = if !row.open {
        "A slowdown as large as the resolution is ruled out, with 95% confidence. Perhaps faster; to tell takes"
    } else if change.ratio > 1.0 + rules.threshold {
        "Perhaps slower; to tell takes"
    } else {
        "Needs"
    };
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
