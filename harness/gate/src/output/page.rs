//! The HTML page.

use itertools::Itertools;
use layoutbench_document::{Block, Column, Details, Document, Entry, Finding, Section, Table, name};
use layoutbench_spec::format::{count, counted};

use super::{charts, trend, words};
use crate::{Comparison, Conclusion, History, Row};

/// Nobody reads more rows than this, or more plan diffs, and a browser takes seconds over them.
const MOST_ROWS: usize = 1000;
const MOST_DIFFS: usize = 100;

pub fn document(comparison: &Comparison) -> Document {
    let alarm = comparison.verdict != Conclusion::Pass;
    let verdict = Finding { alarm, ..Finding::new(words::headline(comparison), words::evidence(comparison)) };
    let trend = trend::sentence(comparison)
        .map(|headline| Finding { table: words::steps(comparison), ..Finding::new(headline, []) });
    let suites = comparison.history.iter().map(|history| history.trends.iter().map(|trend| &trend.suite).collect_vec());
    let trend_chart = suites.map(|suites| Block::Chart(charts::history("the whole suite".into(), &suites, 0)));
    let findings = Block::Findings(trend.into_iter().chain([verdict]).collect());
    let notes = comparison.notes.iter().cloned().map(Block::Paragraph);
    let figures = Block::Table(words::table(comparison, words::by_gravity(comparison).take(MOST_ROWS), true));
    let rows = comparison.rows().count();
    let rest = (rows > MOST_ROWS).then(|| {
        let (shown, all, file) = (count(MOST_ROWS as f64), count(rows as f64), format!("{}.csv", comparison.stem()));
        Block::Note(format!("This page shows the gravest {shown} of {all} rows. {} has all.", name(&file)))
    });
    let mut sections = vec![
        Section::new("verdict", "Verdict", [findings].into_iter().chain(trend_chart).chain(notes).collect()),
        Section::new(
            "changes",
            "Changes",
            forests(comparison).chain(rest.clone()).chain([Block::Note(words::method(comparison))]).collect(),
        ),
        Section::new("regressions", "Regressions", regressions(comparison)),
        Section::new("figures", "Figures", rest.into_iter().chain([figures]).collect()),
        Section::new("history", "History", comparison.history.iter().flat_map(history).collect()),
    ];
    sections.retain(|section| !section.blocks.is_empty());
    Document {
        title: format!("{}: {} against {}", comparison.workload, comparison.candidate, comparison.base),
        summary: None,
        facts: Vec::new(),
        source: format!("Judged by layoutbench {} {}.", env!("CARGO_PKG_VERSION"), comparison.stem()),
        sections,
    }
}

/// In the suites' order, as many of the gravest as [`MOST_ROWS`] has room for.
fn forests(comparison: &Comparison) -> impl Iterator<Item = Block> {
    let gravest = comparison.suites.iter().zip(1..).sorted_by_key(|(suite, _)| suite.rows().map(|it| it.verdict).min());
    let shown = gravest.scan(0, |rows, (suite, index)| {
        let has_room = *rows < MOST_ROWS;
        *rows += suite.rows().count();
        has_room.then_some((suite, index))
    });
    shown.sorted_by_key(|(_, index)| *index).map(|(suite, index)| Block::Chart(charts::forest(suite, index)))
}

fn regressions(comparison: &Comparison) -> Vec<Block> {
    let regressed = words::by_gravity(comparison).filter(|(_, row)| row.query.is_some() && row.verdict.is_regression());
    let details = regressed.take(MOST_DIFFS).enumerate().map(|(index, (suite, row))| Details {
        id: None,
        summary: format!("{}: {}", words::subject(comparison, suite, row), row.verdict.words()),
        open: index == 0,
        blocks: evidence(row),
    });
    details.map(Block::Details).collect()
}

fn evidence(row: &Row) -> Vec<Block> {
    let mut blocks = row.reason.iter().cloned().map(Block::Paragraph).collect_vec();
    blocks.extend(row.answer_diff.clone().map(Block::Diff));
    match row.plan_diff.as_deref() {
        None => blocks.push(Block::Note("A side has no plan to compare.".into())),
        Some("") => blocks.push(Block::Note("The two plans are the same.".into())),
        Some(diff) => {
            blocks.extend([Block::Note("From the base's plan to the candidate's:".into()), Block::Diff(diff.into())])
        }
    }
    blocks
}

fn history(history: &History) -> Vec<Block> {
    let mut blocks = Vec::new();
    let by_query = history.series.iter().into_group_map_by(|series| &series.query);
    let timed = history.series.iter().filter(|series| series.seconds.iter().any(Option::is_some));
    for (query, index) in timed.map(|series| &series.query).unique().zip(1..) {
        let steps: usize = by_query[query].iter().map(|series| series.changes()).sum();
        blocks.push(Block::Details(Details {
            id: None,
            summary: format!("{}: {}", name(query), counted(steps, "change")),
            open: steps > 0,
            blocks: vec![Block::Chart(charts::history(name(query), &by_query[query], index))],
        }));
    }
    let runs = history.runs.iter().zip(1..).map(|(run, number): (_, usize)| {
        [number.to_string(), name(&run.name), run.started.format("%Y-%m-%d %H:%M UTC").to_string()]
            .map(Entry::new)
            .into()
    });
    let columns = [Column::number("Run"), Column::text("Folder"), Column::text("Started")];
    blocks.push(Block::details("The runs", vec![Block::Table(Table::new(columns, runs))]));
    blocks
}
