//! The tables of the advice.

use itertools::Itertools;
use layoutbench_document::{Column, Entry, Table, Tone, name, speedup};
use layoutbench_results::Verdict;
use layoutbench_spec::format::{bytes, count, dollars, duration, percent, seconds};

use super::words;
use crate::advice::{Advice, Figures, Files, Key, Outcome, QueryAdvice, TableAdvice, Trial};

/// The `most` costly, in their own order. Times and bytes are those of an average statement.
pub fn queries(advice: &Advice, most: usize) -> Table {
    let is_weighted = advice.queries.iter().any(|query| query.weight != 1.0);
    let row = |query: &QueryAdvice| {
        let change = query.outcome.map(|outcome| outcome.change);
        let before = change.map(|change| change.before_seconds).or(query.baseline_seconds);
        let claim = change.map(|change| {
            let tone = match change.speedup.verdict() {
                Verdict::Faster => Tone::Good,
                Verdict::Slower => Tone::Heat(3),
                _ => Tone::Plain,
            };
            Entry::new(speedup::claim(&change.speedup)).note(speedup::bounds(&change.speedup)).tone(tone)
        });
        let scanned = query.outcome.and_then(|outcome| outcome.scanned_bytes).map(|it| it.map(bytes).join(" to "));
        vec![
            Entry::new(name(&query.name)).note(query.has_stand_in.then(|| "as a scan".to_owned())),
            Entry::new(if is_weighted { query.weight.to_string() } else { String::new() }),
            before.map_or(Entry::new("left out").tone(Tone::Alarm), |before| Entry::new(seconds(before))),
            Entry::number(change.map(|change| change.after_seconds), seconds),
            claim.unwrap_or_default(),
            Entry::new(scanned.unwrap_or_default()),
        ]
    };
    let cost = |query: &QueryAdvice| query.weight * query.baseline_seconds.unwrap_or(f64::INFINITY);
    let costliest =
        advice.queries.iter().enumerate().sorted_by(|(_, a), (_, b)| cost(b).total_cmp(&cost(a))).take(most);
    let rows = costliest.sorted_by_key(|(position, _)| *position).map(|(_, query)| row(query));
    let is_raced_in_part = advice.tables.iter().any(|table| table.part.is_some());
    let [before, change] = match advice.projection {
        Some(_) => ["Baseline", "Projected change"],
        None if is_raced_in_part => ["Baseline's part", "Change"],
        None => ["Baseline", "Change"],
    };
    let [weight, before, after, scanned] = ["Weight", before, "Winner", "Scanned"].map(Column::number);
    Table::new([Column::text("Query"), weight, before, after, Column::text(change), scanned], rows)
}

/// What the shapes of a log stand for.
pub fn shapes(advice: &Advice) -> Option<Table> {
    let logged = advice.queries.iter().filter(|query| query.is_logged);
    let row = |query: &QueryAdvice| {
        vec![Entry::new(name(&query.name)), Entry::new(name(query.title.as_deref().unwrap_or_default()))]
    };
    (!advice.logs.is_empty()).then(|| Table::new(["Shape", "Starts with"].map(Column::text), logged.map(row)))
}

/// All three objectives and the storage, before and after.
pub fn figures(advice: &Advice, sides: &[Figures; 2], counts_bytes: bool) -> Table {
    let row = |title: String, figure: fn(&Figures) -> f64, show: fn(f64) -> String| {
        let [before, after] = sides.each_ref().map(figure);
        let change = if after > before {
            format!("{} more", percent(after / before - 1.0))
        } else {
            format!("{} less", percent(1.0 - after / before))
        };
        [title, show(before), show(after), if before > 0.0 { change } else { String::new() }].map(Entry::new).into()
    };
    let predicted = if counts_bytes { "" } else { " (predicted)" };
    let period = duration(advice.goal.period());
    let rows: [Vec<Entry>; 4] = [
        row("Time of all queries".into(), |it| it.usage.seconds, seconds),
        row(format!("Bytes that they scan{predicted}"), |it| it.usage.scanned_bytes, bytes),
        row("Storage".into(), |it| it.usage.stored_bytes, bytes),
        row(format!("Dollars a month, if they run in {period}"), |it| it.dollars, dollars),
    ];
    Table::new([Column::text("")].into_iter().chain(["Before", "After", "Change"].map(Column::number)), rows)
}

pub fn baselines(advice: &Advice) -> Table {
    let row = |table: &TableAdvice| {
        let fate = match &table.chosen {
            Some(trial) => Entry::new("rewrite").note(words::layout(&trial.layout)).tone(Tone::Good),
            None => Entry::new(if table.is_converted { "convert" } else { "keep" })
                .note(table.trials.is_empty().then(|| words::without_trials(table).to_owned())),
        };
        let [files, size] = sizes(&table.baseline);
        vec![Entry::new(name(&table.name)), fate, Entry::new(count(table.baseline.rows as f64)), files, size]
    };
    let columns = ["Table", "Advice"].map(Column::text).into_iter();
    Table::new(columns.chain(["Rows", "Baseline's files", "Size"].map(Column::number)), advice.tables.iter().map(row))
}

pub fn keys(table: &TableAdvice) -> Table {
    let row = |key: &Key| {
        let values = format!("{}{}", count(key.distinct as f64), if key.is_timestamp { " days" } else { "" });
        [name(&key.column), values, words::names(&key.queries)].map(Entry::new).into()
    };
    let columns = [Column::text("Column"), Column::number("Values, about"), Column::text("Filtered or joined by")];
    Table::new(columns, table.keys.iter().map(row))
}

pub fn trials(table: &TableAdvice) -> Table {
    let row = |trial: &Trial| {
        let [files, size] = sizes(&trial.files);
        let time = Entry::new(trial.seconds.map_or(without_time(trial).to_owned(), seconds));
        let tone = match trial.outcome {
            Outcome::Won if table.chosen.is_some() => Tone::Good,
            Outcome::Won | Outcome::Lost => Tone::Plain,
            Outcome::Failed => Tone::Alarm,
        };
        let layout = Entry::new(words::layout(&trial.layout)).note(trial.name.clone());
        let time = time.tone(tone).note(format!("predicted {}", seconds(trial.predicted_seconds)));
        let scanned =
            Entry::number(trial.scanned_bytes, bytes).note(format!("predicted {}", bytes(trial.predicted_bytes)));
        vec![layout, time, scanned, files, size, Entry::new(seconds(trial.rewrite_seconds))]
    };
    let untried = table.untried.iter().map(|untried| {
        let layout = Entry::new(words::layout(&untried.layout)).note(words::obstacle(&untried.obstacle));
        vec![layout, Entry::new("not tried").tone(Tone::Muted)]
    });
    let columns =
        [Column::text("Layout")].into_iter().chain(["Time", "Scanned", "Files", "Size", "Rewrite"].map(Column::number));
    Table::new(columns, table.trials.iter().map(row).chain(untried))
}

pub fn without_time(trial: &Trial) -> &'static str {
    if trial.outcome == Outcome::Failed { "failed" } else { "timed out" }
}

fn sizes(files: &Files) -> [Entry; 2] {
    [count(files.files as f64), bytes(files.bytes as f64)].map(Entry::new)
}
