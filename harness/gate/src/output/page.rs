//! The HTML page.

use itertools::Itertools;
use layoutbench_report::document::{Block, Column, Details, Document, Entry, Finding, Section, Table, name};
use layoutbench_spec::format::counted;

use super::{charts, words};
use crate::{Comparison, Conclusion, History, Row};

pub fn document(comparison: &Comparison) -> Document {
    let verdict = Finding {
        headline: words::headline(comparison),
        evidence: words::evidence(comparison),
        alarm: comparison.verdict != Conclusion::Pass,
        section: None,
    };
    let notes = comparison.notes.iter().cloned().map(Block::Paragraph);
    let forests = comparison.suites.iter().zip(1..).map(|(suite, index)| Block::Chart(charts::forest(suite, index)));
    let figures = Block::Table(words::table(comparison, words::by_gravity(comparison), true));
    let section = |id, title: &str, blocks| Section { id, title: title.into(), blocks };
    let mut sections = vec![
        section("verdict", "Verdict", [Block::Findings(vec![verdict])].into_iter().chain(notes).collect()),
        section("changes", "Changes", forests.chain([Block::Note(words::method(comparison))]).collect()),
        section("regressions", "Regressions", regressions(comparison)),
        section("figures", "Figures", vec![figures]),
        section("history", "History", comparison.history.iter().flat_map(|it| history(comparison, it)).collect()),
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

fn regressions(comparison: &Comparison) -> Vec<Block> {
    let regressed = words::by_gravity(comparison).filter(|(_, row)| row.query.is_some() && row.verdict.is_regression());
    let details = regressed.enumerate().map(|(index, (suite, row))| Details {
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

fn history(comparison: &Comparison, history: &History) -> Vec<Block> {
    let steps = words::steps(comparison);
    let mut blocks = vec![steps.map_or(Block::Paragraph("No query changed its level.".into()), Block::Table)];
    let by_query = history.series.iter().into_group_map_by(|series| &series.query);
    for (query, index) in history.series.iter().map(|series| &series.query).unique().zip(1..) {
        let steps: usize = by_query[query].iter().map(|series| series.steps.len()).sum();
        blocks.push(Block::Details(Details {
            id: None,
            summary: format!("{}: {}", name(query), counted(steps, "change")),
            open: steps > 0,
            blocks: vec![Block::Chart(charts::history(query, &by_query[query], index))],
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
