//! The predictions for the target scale.

use indexmap::IndexMap;
use itertools::Itertools;
use layoutbench_document::chart::{Point, Unit};
use layoutbench_document::{Block, Column, Entry, Table, Tone, name};
use layoutbench_results::{Interval, median};
use layoutbench_spec::Growth;
use layoutbench_spec::format::{bytes, count, counted, factor, list, percent, seconds, significant};

use super::page::{Page, chart, point};
use crate::scale::{Basis, Crossover, Figures, Forecast, Latency, POOR_ERROR, Prediction, Quantity, Storage};

const ID: &str = "scale";

pub fn add(page: &mut Page, figures: &Figures) {
    let (Some(target), Some(&largest)) = (figures.target_scale, figures.scales.last()) else { return };
    figures.latency.iter().for_each(|latency| latency_finding(page, latency, largest, target));
    figures.crossovers.iter().for_each(|crossover| crossover_finding(page, crossover, largest, target));
    figures.storage.iter().for_each(|storage| storage_finding(page, storage, largest, target));

    let mut blocks = vec![Block::Paragraph(format!(
        "The queries ran at scales {}, where a larger scale has {}. A query's time is modelled as a fixed cost plus a \
         cost for each byte that it reads, or for each row if the engine does not count bytes. One whose reads do not \
         grow pays only for the further files. Each model is first fitted without scale {largest} and checked against \
         it. The 90% intervals come from those errors, widen with the distance, and cover a cost that curves. A model \
         that is off by more than {} is declined, and its query counts with bounds: from no growth to the steepest \
         that was seen. All of it assumes this machine, and that the data still fits its memory as it did.",
        list(figures.scales.iter().map(f64::to_string), 9),
        growth_words(page.workload.growth),
        factor(1.0 + POOR_ERROR)
    ))];
    let existing = page.workload.layouts.iter().filter(|(_, layout)| layout.existing.is_some());
    let existing = list(existing.map(|(layout, _)| name(layout)), 5);
    let left_out = format!("The study leaves out {existing}, since existing files cannot be written at other scales.");
    blocks.extend((!existing.is_empty()).then_some(Block::Paragraph(left_out)));
    let mixes = figures.latency.iter().filter_map(|latency| Some((&latency.config, latency.shared_mix.as_ref()?)));
    let left_out = list(mixes.clone().flat_map(|(_, mix)| &mix.left_out).unique().cloned(), 3);
    let lines = page.lines(
        ("Scale", "Mean time of a query", Unit::Seconds),
        mixes.map(|(config, mix)| (config, points(&figures.scales, &mix.measured, target, Some(mix.prediction)))),
    );
    let mut subtitle = format!("Scale {target} is predicted, with its 90% interval. The others are measured.");
    subtitle.extend((!left_out.is_empty()).then(|| format!(" Without {left_out}.")));
    blocks.extend(chart("scale", "Latency against scale", subtitle, lines, None));
    blocks.push(storage_table(&figures.storage, largest, target));
    let details =
        |latency: &Latency| Block::details(page.name(&latency.config), vec![latency_table(latency, largest, target)]);
    blocks.extend(figures.latency.iter().map(details));
    page.section(ID, "Scale", blocks);
}

/// The measured points, and then the predicted one.
pub fn points(xs: &[f64], ys: &[f64], target: f64, prediction: Option<Prediction>) -> Vec<Option<Point>> {
    let predicted = prediction.map(|Prediction { value, low, high }| Point {
        x: target,
        y: value,
        interval: Some(Interval { low, high }),
    });
    xs.iter().zip(ys).map(|(&x, &y)| point(x, y)).chain([predicted]).collect()
}

pub fn with_interval(prediction: Prediction, unit: fn(f64) -> String) -> String {
    match [prediction.value, prediction.low, prediction.high].map(unit) {
        [value, low, high] if low == high => value,
        [value, low, high] => format!("{value} ({low} to {high})"),
    }
}

pub fn signed(error: f64) -> String {
    let size = percent(error.abs());
    if error.abs() < 0.001 { size } else { format!("{}{size}", if error < 0.0 { "−" } else { "+" }) }
}

fn latency_finding(page: &mut Page, latency: &Latency, largest: f64, target: f64) {
    let errors = latency.queries.iter().filter_map(|query| query.forecast.held_out_error).map(f64::abs);
    let Some(error) = median(errors) else { return };
    let engine = page.name(&latency.config);
    let mut evidence =
        vec![format!("Fitted without scale {largest}, the models miss it by a median of {}.", percent(error))];
    evidence.extend(doubts(latency, largest, target));
    let headline = match &latency.mix {
        Some(mix) => {
            let (all, predicted) = (latency.queries.len(), latency.queries.len() - mix.left_out.len());
            let part = if predicted < all { format!(", for {predicted} of its {all} queries") } else { String::new() };
            let now = mix.measured.last().map(|&time| seconds(time)).unwrap_or_default();
            evidence.insert(
                0,
                format!(
                    "That is the mean of {}, with its 90% interval. At scale {largest} it is {now}.",
                    counted(predicted, "query")
                ),
            );
            format!(
                "At scale {target}, {engine} is predicted to take {} a query{part}.",
                with_interval(mix.prediction, seconds)
            )
        }
        None if !latency.outgrown.is_empty() => {
            let queries = list(latency.outgrown.iter().map(|query| name(query)), 3);
            evidence.push(format!("Raise the timeout, fix or leave out {queries}, and run the study again."));
            format!("{engine} lacks a time for {queries} at some scales, so it has no mean at scale {target}.")
        }
        None => format!("{engine} has no query with a time at every scale, so it has no mean at scale {target}."),
    };
    page.finding(ID, headline, evidence);
}

fn growth_words(growth: Growth) -> &'static str {
    match growth {
        Growth::Rows => "more rows over the same dates",
        Growth::History => "a longer history at the same rows a day",
    }
}

/// What could not be predicted well, why, and what to run.
fn doubts(latency: &Latency, largest: f64, target: f64) -> Vec<String> {
    let (mut declined, mut curved, mut missing) = (IndexMap::<_, Vec<_>>::new(), Vec::new(), Vec::new());
    for query in &latency.queries {
        match query.forecast.declined {
            Some(_) if query.forecast.bounds.is_none() => missing.push(name(&query.query)),
            Some(reason) => declined.entry(reason).or_default().push(name(&query.query)),
            None if query.forecast.power.is_some_and(|power| power > 1.0) => curved.push(name(&query.query)),
            None => {}
        }
    }
    let mut sentences = Vec::new();
    for (reason, queries) in &declined {
        sentences.push(format!(
            "{} could not be predicted: {reason}. The interval covers anything from no growth to the steepest seen.",
            list(queries.iter().cloned(), 5)
        ));
    }
    if !curved.is_empty() {
        let queries = list(curved.iter().cloned(), 5);
        sentences.push(format!("The time of {queries} curves upward, and the interval allows for that."));
    }
    if !sentences.is_empty() {
        sentences.push(format!(
            "To narrow it, add a scale to capacity.scale.scales, such as {} if your data has it, or take more runs.",
            (2.0 * largest).min((largest + target) / 2.0)
        ));
    }
    if !missing.is_empty() {
        sentences.push(format!("There is no prediction for {}, for lack of a time at some scale.", list(missing, 5)));
    }
    sentences
}

fn crossover_finding(page: &mut Page, crossover: &Crossover, largest: f64, target: f64) {
    let (leader, other) = (page.name(&crossover.leader), name(&crossover.other.layout));
    let headline = match crossover.from_scale {
        _ if !crossover.is_certain => format!("The predictions cannot tell {leader} from {other} at scale {target}."),
        Some(scale) if scale <= largest => format!("{leader} overtakes {other} at about scale {}.", significant(scale)),
        Some(scale) => format!("{leader} is predicted to overtake {other} at about scale {}.", significant(scale)),
        None => format!("{leader} is predicted to be ahead of {other} at scale {target}."),
    };
    let lead = match (factor(crossover.lead), crossover.is_certain) {
        (lead, true) => format!("At scale {target} its predicted lead is {lead}."),
        (lead, false) => {
            format!("The former leads by {lead}, but the intervals overlap: measure there before you choose.")
        }
    };
    let left_out = list(crossover.left_out.iter().map(|query| name(query)), 5);
    page.finding(
        ID,
        headline,
        [lead].into_iter().chain((!left_out.is_empty()).then(|| format!("That is without {left_out}."))),
    );
}

fn storage_finding(page: &mut Page, storage: &Storage, largest: f64, target: f64) {
    let size = storage.bytes.prediction.map_or("an unknown size".into(), |size| with_interval(size, bytes));
    let files = storage.files.prediction.map_or("an unknown number of".into(), |files| with_interval(files, count));
    let noun = if files == "1" { "file" } else { "files" };
    let (layout, tables) = (name(&storage.layout), list(storage.tables.iter().map(|table| name(table)), 5));
    let [size_error, files_error] = [&storage.bytes, &storage.files].map(|quantity| signed(quantity.held_out_error));
    let growth = page.workload.growth;
    let other_growth = if growth.is_rows() { " For a longer history, set the key growth to history." } else { "" };
    page.finding(
        ID,
        format!("At scale {target}, {layout} is predicted to take {size} in {files} {noun}."),
        [
            format!("That is {tables}, with {}.{other_growth}", growth_words(growth)),
            format!(
                "Predicting scale {largest} in the same way is off by {size_error} in size and {files_error} in files."
            ),
        ],
    );
}

fn prediction_entry(prediction: Option<Prediction>, unit: fn(f64) -> String, declined: Option<&str>) -> Entry {
    match prediction {
        Some(found) if found.low == found.high => Entry::new(unit(found.value)),
        Some(found) => Entry::new(unit(found.value)).note(format!("{} to {}", unit(found.low), unit(found.high))),
        None => Entry::new("declined").note(declined.map(str::to_owned)).tone(Tone::Muted),
    }
}

fn storage_table(all: &[Storage], largest: f64, target: f64) -> Block {
    let titles = |what| {
        [format!("{what} at {largest}"), "Held-out error".into(), format!("{what} at {target}")].map(Column::number)
    };
    let entries = |quantity: &Quantity, unit| {
        let measured = Entry::number(quantity.measured.last().copied(), unit);
        [measured, Entry::new(signed(quantity.held_out_error)), prediction_entry(quantity.prediction, unit, None)]
    };
    let row = |storage: &Storage| {
        itertools::chain!([Entry::new(&storage.layout)], entries(&storage.bytes, bytes), entries(&storage.files, count))
            .collect()
    };
    Block::Table(Table::new(
        itertools::chain!([Column::text("Layout")], titles("Size"), titles("Files")),
        all.iter().map(row),
    ))
}

/// The fixed cost, the cost of `units`, the last point, the check and the prediction.
pub fn forecast_entries(forecast: &Forecast, units: f64) -> [Entry; 5] {
    [
        Entry::number(forecast.line.map(|line| line.fixed), seconds),
        Entry::number(forecast.line.map(|line| line.each * units), seconds),
        Entry::number(forecast.points.last().map(|point| point.1), seconds),
        Entry::number(forecast.held_out_error, signed),
        match (forecast.declined, forecast.bounds) {
            (Some(reason), Some(Prediction { low, high, .. })) => {
                let range = format!("{} to {}", seconds(low), seconds(high));
                Entry::new(range).note(format!("declined: {reason}")).tone(Tone::Muted)
            }
            _ => prediction_entry(forecast.prediction, seconds, forecast.declined),
        },
    ]
}

fn latency_table(latency: &Latency, largest: f64, target: f64) -> Block {
    let (measured, predicted) = (format!("At {largest}"), format!("At {target}"));
    let numbers = ["Fixed", "For each unit", &measured, "Held-out error", &predicted].map(Column::number);
    let rows = latency.queries.iter().map(|query| {
        let (unit, size) = match query.basis {
            Basis::Rows => ("a million rows", 1e6),
            Basis::BytesRead => ("a megabyte read", 1e6),
            Basis::Files => ("1,000 files", 1e3),
        };
        let names = [Entry::new(&query.query), Entry::new(unit)];
        names.into_iter().chain(forecast_entries(&query.forecast, size)).collect_vec()
    });
    Block::Table(Table::new(["Query", "Unit"].map(Column::text).into_iter().chain(numbers), rows))
}
