//! The sentences and tables that all formats share.

use itertools::Itertools;
use layoutbench_document::speedup::USELESS_SPAN;
use layoutbench_document::{Column, Entry, Table, Tone, name};
use layoutbench_results::Config;
use layoutbench_results::change::{Change, Design};
use layoutbench_spec::format::{self, counted};

use crate::{Comparison, Conclusion, Row, Series, Suite, Verdict};

pub fn headline(comparison: &Comparison) -> String {
    let (base, candidate) = (name(&comparison.base), name(&comparison.candidate));
    match comparison.verdict {
        Conclusion::Pass => format!("Pass: {candidate} shows no regression against {base}."),
        Conclusion::Fail => format!("Fail: {candidate} regresses against {base}."),
        Conclusion::Undecided => format!("Undecided: a regression of {candidate} against {base} is not ruled out."),
    }
}

/// The count of each verdict, the change of the whole, and what to do about an undecided comparison.
pub fn evidence(comparison: &Comparison) -> Vec<String> {
    let verdicts = comparison.suites.iter().flat_map(|suite| &suite.queries).map(|row| row.verdict);
    let tally = verdicts.clone().sorted().dedup_with_count().map(|(count, verdict)| match verdict {
        Verdict::WrongAnswer | Verdict::NewFailure => counted(count, verdict.words()),
        _ => format!("{count} {}", verdict.words()),
    });
    let mut sentences = vec![match comparison.suites.len() {
        1 => format!("Of {}: {}.", counted(verdicts.count(), "query"), tally.format(", ")),
        suites => format!("Of {} queries in {suites} configurations: {}.", verdicts.count(), tally.format(", ")),
    }];
    if let [Suite { overall: overall @ Row { change: Some(it), .. }, .. }] = &comparison.suites[..] {
        let verdict = overall.latency.map_or(overall.verdict, Verdict::from).words();
        sentences.push(format!("The suite's time is {verdict}: {} ({}).", change(it.ratio), interval(it)));
    }
    if comparison.verdict == Conclusion::Undecided {
        sentences.extend(ruled_out(comparison).into_iter().chain(advice(comparison)));
    }
    sentences
}

/// What an undecided comparison does show, unless a query that is open has no interval.
fn ruled_out(comparison: &Comparison) -> Option<String> {
    let rows = comparison.rows().map(|(_, row)| row).filter(|row| row.open || row.change.is_some());
    let bounds = rows.filter(|row| row.query.is_some()).map(|row| Some(row.change.filter(has_interval)?.high));
    let worst = bounds.collect::<Option<Vec<_>>>()?.into_iter().reduce(f64::max)?;
    (worst > 1.0).then(|| format!("No slowdown is proven, and no query's interval reaches beyond {}.", change(worst)))
}

fn advice(comparison: &Comparison) -> Option<String> {
    let open = comparison.rows().map(|(_, row)| row).filter(|row| row.open && row.verdict == Verdict::Undecided);
    let open = open.collect_vec();
    let needs_only_samples = open.iter().all(|row| row.change.is_none_or(|change| change.processes_needed.is_some()));
    match (comparison.budget_needed_seconds, comparison.rules.design) {
        (Some(seconds), _) => {
            let budget = name(&format!("--budget {}m", (seconds / 60.0).ceil()));
            Some(format!("It would take about {budget}, a quieter machine, or a coarser {}.", name("--resolution")))
        }
        (None, Design::Fixed { .. }) if !needs_only_samples => Some(format!(
            "Stored runs cannot settle it: use {}, or a coarser {}.",
            name("layoutbench gate"),
            name("--resolution")
        )),
        (None, Design::Fixed { .. }) if !open.is_empty() => {
            Some(format!("Give the runs a longer {}, or use {}.", name("--budget"), name("layoutbench gate")))
        }
        _ => None,
    }
}

/// What the verdicts mean.
pub fn method(comparison: &Comparison) -> String {
    let rules = &comparison.rules;
    let design = match rules.design {
        Design::Sequential => "The sides took turns, in fresh pairs of processes.".into(),
        Design::Fixed { drift } => {
            format!("The runs were measured apart, and may drift by {}.", format::percent(drift))
        }
    };
    format!(
        "{design} Slower and faster mean a significant change above {}. Unchanged rules out {} for a query, and {} for \
         the suite's geometric mean. Changes are in time taken. An unchanged row has its 95% interval, and the others \
         the wider one that allows for all rows and looks.",
        format::percent(rules.threshold),
        format::percent(rules.resolution),
        format::percent(rules.resolution / 2.0)
    )
}

/// A ratio from this one on is shown as a factor.
const LEAST_FACTOR: f64 = 2.0;

/// `+12.3%`, `-4.0%`, or a factor from double on.
pub fn change(ratio: f64) -> String {
    if ratio >= LEAST_FACTOR { format::factor(ratio) } else { format!("{:+.1}%", (ratio - 1.0) * 100.0) }
}

pub fn has_interval(change: &Change) -> bool {
    change.high / change.low <= USELESS_SPAN
}

pub fn interval(it: &Change) -> String {
    if has_interval(it) { ends(it.low, it.high) } else { "too few processes".into() }
}

/// Both in the unit of the higher one.
fn ends(low: f64, high: f64) -> String {
    let unit: fn(f64) -> String = if high >= LEAST_FACTOR { format::factor } else { change };
    format!("{} to {}", unit(low), unit(high))
}

/// The suite's configuration, with both names where the sides differ.
pub fn configuration(suite: &Suite) -> String {
    let parts = |config: &Config| [config.layout.clone(), config.engine.clone(), config.variant.clone()];
    let both = |(base, candidate)| if base == candidate { base } else { format!("{base} → {candidate}") };
    parts(&suite.base).into_iter().zip(parts(&suite.candidate)).map(both).join(" / ")
}

/// The row's query, as a part of a sentence.
pub fn query(row: &Row) -> String {
    row.query.as_deref().map_or("whole suite".into(), name)
}

/// The row's query, and what sets its suite apart from the others.
pub fn subject(comparison: &Comparison, suite: &Suite, row: &Row) -> String {
    let axes: [fn(&Config) -> &String; 3] = [|it| &it.layout, |it| &it.engine, |it| &it.variant];
    let varied = axes.iter().filter(|axis| !comparison.suites.iter().map(|suite| axis(&suite.base)).all_equal());
    match varied.map(|axis| axis(&suite.base)).join(" / ") {
        place if place.is_empty() => query(row),
        place => format!("{} in {}", query(row), name(&place)),
    }
}

/// The whole suites, then the queries from the gravest verdict and the largest slowdown down.
pub fn by_gravity(comparison: &Comparison) -> impl Iterator<Item = (&Suite, &Row)> {
    let rank = |row: &Row| (row.query.is_some(), row.verdict);
    let ratio = |row: &Row| row.change.map_or(1.0, |change| change.ratio);
    comparison.rows().sorted_by(|(_, a), (_, b)| rank(a).cmp(&rank(b)).then(ratio(b).total_cmp(&ratio(a))))
}

pub fn table<'a>(
    comparison: &Comparison,
    rows: impl Iterator<Item = (&'a Suite, &'a Row)>,
    with_reasons: bool,
) -> Table {
    let count = if comparison.rules.design == Design::Sequential { "Pairs" } else { "Rounds" };
    let numbers = ["Base", "Candidate", "Change", "Interval", count].map(Column::number);
    let columns = ["Query", "Verdict"].map(Column::text).into_iter().chain(numbers).chain([Column::text("Why")]);
    let entries = rows.map(|(suite, row)| {
        let figure = |text: Option<String>| Entry::new(text.unwrap_or_default());
        vec![
            Entry::new(subject(comparison, suite, row)),
            Entry::new(row.verdict.words()).tone(tone(row.verdict)),
            Entry::number(row.base.seconds, format::seconds),
            Entry::number(row.candidate.seconds, format::seconds),
            figure(row.change.map(|it| change(it.ratio))),
            figure(row.change.as_ref().map(interval)),
            figure(row.change.map(|it| it.processes.to_string())),
            figure(row.reason.clone().filter(|_| with_reasons)),
        ]
    });
    Table::new(columns, entries)
}

fn tone(verdict: Verdict) -> Tone {
    match verdict {
        _ if verdict.is_regression() => Tone::Alarm,
        Verdict::Undecided => Tone::Heat(1),
        Verdict::NotCompared => Tone::Muted,
        Verdict::Faster => Tone::Good,
        _ => Tone::Plain,
    }
}

/// Where the history changed, if it did: the gradual changes, and then the steps from the latest back.
pub fn steps(comparison: &Comparison) -> Option<Table> {
    let history = comparison.history.as_ref()?;
    let row = |when: String, series: &Series, ratio: f64| {
        [when, name(&series.query), name(&series.config.to_string()), change(ratio)].map(Entry::new).to_vec()
    };
    let gradual =
        history.series.iter().filter_map(|series| Some(row("gradually".into(), series, series.course.drift?)));
    let steps = history.series.iter().flat_map(|series| series.course.steps.iter().map(move |step| (series, step)));
    let steps = steps.sorted_by_key(|(_, step)| std::cmp::Reverse(step.run)).map(|(series, step)| {
        let doubt = if step.may_be_drift { ", or gradually" } else { "" };
        row(format!("{}{doubt}", name(&history.runs[step.run].name)), series, step.ratio)
    });
    let rows = gradual.chain(steps);
    let columns =
        ["Changed in run", "Query", "Configuration"].map(Column::text).into_iter().chain([Column::number("Change")]);
    Some(Table::new(columns, rows)).filter(|table| !table.rows.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ends_of_an_interval_have_one_unit() {
        assert_eq!(ends(0.96, 1.814), "-4.0% to +81.4%");
        assert_eq!(ends(1.814, 4.4), "1.81× to 4.4×");
        assert_eq!(ends(0.9, 2.0), "0.90× to 2.0×");
    }
}
