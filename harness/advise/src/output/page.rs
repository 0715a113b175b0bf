//! The report.

use itertools::Itertools;
use layoutbench_document::chart::theme::{BETTER, INK, NEUTRAL, WORSE};
use layoutbench_document::chart::{Chart, Datum, Mark, Panel, Plot, Row, Rows, Unit};
use layoutbench_document::{Block, Document, Section, name, plain, speedup};
use layoutbench_results::Verdict;
use layoutbench_spec::format::{bytes, counted, seconds};

use super::{commands, tables, words};
use crate::advice::{Advice, Change, TableAdvice};

const METHOD: &str = "Layouts were predicted from a sample of the rows and the footers, and the best few were raced. The \
    race only picks a winner. The gain and its 95% intervals come from later pairs of processes, which ran the baseline \
    and the winner in turns: for a log, on statements that the search had not seen, if it has any. Queries ran one at \
    a time, and each answer had to equal the baseline's.";

pub fn document(advice: &Advice) -> Document {
    let mut verdict = vec![Block::Findings(words::findings(advice))];
    for (introduction, text) in commands::shell(advice) {
        verdict.extend([Block::Paragraph(introduction), Block::Code { language: "sh", text }]);
    }
    verdict.extend(commands::statements(advice));
    let mut queries = Vec::from_iter(changes(advice).map(Block::Chart));
    queries.extend([Block::Table(tables::queries(advice, usize::MAX)), Block::Note(METHOD.into())]);
    queries.extend(
        tables::shapes(advice).map(|shapes| Block::details("The shapes of the log", vec![Block::Table(shapes)])),
    );
    queries.extend(words::unparsed(advice).into_iter().chain(advice.notices.clone()).map(Block::Note));
    let mut trials = vec![Block::Table(tables::baselines(advice))];
    trials.extend(advice.tables.iter().zip(1..).flat_map(|(table, number)| race(table, number)));

    let engine = [&advice.engine].into_iter().chain(&advice.engine_version).join(" ");
    Document {
        title: format!("Layout advice for {}", advice.dataset.file_name().unwrap_or_default().display()),
        summary: None,
        facts: vec![engine, counted(advice.queries.len(), "query"), format!("found in {}", seconds(advice.seconds))],
        source: format!(
            "Measured by layoutbench {} advise on {}, {}.",
            env!("CARGO_PKG_VERSION"),
            advice.machine.cpu,
            counted(advice.machine.cores, "core")
        ),
        sections: vec![
            Section::new("advice", "Advice", verdict),
            Section::new("queries", "Queries", queries),
            Section::new("trials", "Tables and trials", trials),
        ],
    }
}

fn changes(advice: &Advice) -> Option<Chart> {
    let all = ("all, by their weights", advice.change()?);
    let each = advice.queries.iter().filter_map(|query| Some((query.name.as_str(), query.outcome?.change)));
    let entry = |(label, Change { speedup: gain, .. }): (&str, Change)| {
        let color = match gain.verdict() {
            Verdict::Faster => BETTER,
            Verdict::Slower => WORSE,
            _ => NEUTRAL,
        };
        let datum = Datum::new(Mark::Point(gain.factor, gain.interval), speedup::change(gain.factor));
        (Row { label: label.into(), color }, datum.note(if gain.is_measurable() { "" } else { "within the noise" }))
    };
    let (rows, data) = [all].into_iter().chain(each).map(entry).unzip();
    Some(Chart {
        id: "changes".into(),
        title: "The race's winner against the baseline".into(),
        subtitle: match advice.projection {
            Some(_) => "Projected from a part to the full size, with intervals.".into(),
            None => "From fresh samples, with 95% intervals.".into(),
        },
        plot: Plot::Rows(Rows { rows, panels: vec![Panel { title: String::new(), unit: Unit::Speedup, data }] }),
    })
}

fn race(table: &TableAdvice, number: usize) -> Vec<Block> {
    let mut blocks =
        Vec::from_iter(table.baseline_seconds.map(|baseline| Block::Chart(trials(table, baseline, number))));
    if !table.trials.is_empty() || !table.untried.is_empty() {
        let summary = format!("The trials of {}, in their order", name(&table.name));
        blocks.push(Block::details(summary, vec![Block::Table(tables::trials(table))]));
    }
    if !table.keys.is_empty() {
        let summary = format!("The columns of {} that queries could skip by", name(&table.name));
        blocks.push(Block::details(summary, vec![Block::Table(tables::keys(table))]));
    }
    blocks
}

fn trials(table: &TableAdvice, baseline: f64, number: usize) -> Chart {
    let time = |time| Datum::new(Mark::Bar(time, None), seconds(time));
    let size = |size: u64| Datum::new(Mark::Bar(size as f64, None), bytes(size as f64));
    let first = (
        Row { label: "baseline".into(), color: INK },
        time(baseline),
        size(table.part.unwrap_or(table.baseline).bytes),
    );
    let others = table.trials.iter().map(|trial| {
        let color = if table.chosen.as_ref().is_some_and(|it| it.name == trial.name) { BETTER } else { NEUTRAL };
        let time = trial.seconds.map_or(Datum::new(Mark::Absent, tables::without_time(trial)), time);
        (Row { label: plain(&words::layout(&trial.layout)), color }, time, size(trial.files.bytes))
    });
    let (rows, times, sizes) = [first].into_iter().chain(others).multiunzip();
    let panel = |title: &str, unit, data| Panel { title: title.into(), unit, data };
    Chart {
        id: format!("trials-{number}"),
        title: format!("The race of {}{}", if table.part.is_some() { "a part of " } else { "" }, name(&table.name)),
        subtitle:
            "The weighted time of the queries that read the table. These few samples only served to pick a winner."
                .into(),
        plot: Plot::Rows(Rows {
            rows,
            panels: vec![panel("Time", Unit::Seconds, times), panel("Size", Unit::Bytes, sizes)],
        }),
    }
}
