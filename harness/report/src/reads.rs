//! The files and bytes that were read and skipped.

use itertools::Itertools;
use layoutbench_document::chart::{Chart, Datum, Mark, Panel, Plot, Rows, Unit};
use layoutbench_document::{Block, Finding, name};
use layoutbench_results::{TableRecord, mean};
use layoutbench_spec::format::{bytes, count, counted, percent};

use crate::analysis::{Analysis, Counter};
use crate::effects::filters_are_off;
use crate::setup::uncounted;
use crate::topic::{Topic, Weight, finding};
use crate::wording::names;

/// The label of the queries whose partitions only a join's keys can rule out.
const DYNAMIC_PRUNING: &str = "dynamic-pruning";
/// An engine that prunes nothing can still leave out the odd file, such as the NULL partition's.
const NEARLY_ALL: f64 = 0.98;
/// The share of queries without pruning that makes a finding. The rest may have a literal filter too.
const MOST: f64 = 0.75;

pub fn topic(analysis: &Analysis) -> Topic {
    let files = panel(analysis, "Files read", |cell| cell.files_read, |table| table.files, count);
    let bytes = panel(analysis, "Bytes read", |cell| cell.bytes_read, |table| table.bytes, bytes);
    let panels = files.into_iter().chain(bytes).collect_vec();
    if panels.is_empty() {
        return Topic::default();
    }
    let mut marks = panels.iter().flat_map(|panel| &panel.data).map(|datum| &datum.mark);
    let rereads = marks.any(|mark| matches!(mark, Mark::Bar(share, _) if *share > 1.0));
    let chart = Chart {
        id: "skipped".into(),
        title: "Files and bytes skipped".into(),
        subtitle: format!(
            "The solid bar was read and the pale rest skipped, of the tables that a query names. Mean over {}. \
             Bytes are also skipped by reading only some columns.{}{}",
            analysis.shared_queries(),
            uncounted(analysis).map(|note| format!(" {note}")).unwrap_or_default(),
            if rereads { " Over 100% means that something was read twice or in parts." } else { "" }
        ),
        plot: Plot::Rows(Rows { rows: analysis.rows(&analysis.ranking), panels }),
    };
    Topic::new("skipped", "Data skipped", vec![Block::Chart(chart)]).with(read_everything(analysis))
}

fn panel(
    analysis: &Analysis,
    title: &str,
    read: Counter,
    stored: fn(&TableRecord) -> u64,
    format: fn(f64) -> String,
) -> Option<Panel> {
    let queries = analysis.counted(read);
    let datum = |config: usize| {
        let available = queries.iter().map(|&query| analysis.available(config, query, stored).unwrap_or(0.0));
        let (read, available) = (analysis.mean(config, read)?, mean(available).filter(|&mean| mean > 0.0)?);
        Some(Datum::new(Mark::Bar(read / available, None), format(read)).note(percent(read / available)))
    };
    let data = analysis.ranking.iter().map(|&config| datum(config)).collect_vec();
    data.iter().any(Option::is_some).then(|| Panel {
        title: title.into(),
        unit: Unit::Share,
        data: data.into_iter().map(|datum| datum.unwrap_or(Datum::new(Mark::Absent, "not reported"))).collect(),
    })
}

/// The engines that mostly pruned no partition by a join, in any configuration that left them free to.
fn read_everything(analysis: &Analysis) -> Option<(Weight, Finding)> {
    let labelled = |&query: &usize| analysis.record.queries[query].labels.iter().any(|label| label == DYNAMIC_PRUNING);
    let prunable = analysis.shared.iter().copied().filter(labelled).collect_vec();
    // Without labels, reading everything for some queries may be just what they ask for.
    let (queries, kind, needed) = match prunable.len() {
        0 => (&analysis.shared, String::new(), 1.0),
        _ => (&prunable, format!(" labelled {}", name(DYNAMIC_PRUNING)), MOST),
    };
    let unpruned = |engine| {
        let shares = queries.iter().filter_map(|&query| least_share(analysis, engine, query));
        let shares = shares.filter(|&share| share >= NEARLY_ALL).collect_vec();
        (!shares.is_empty() && shares.len() as f64 >= needed * queries.len() as f64).then_some((engine, shares))
    };
    let unpruned = analysis.engines().into_iter().filter_map(unpruned).collect_vec();
    let least = unpruned.iter().flat_map(|(_, shares)| shares).copied().min_by(f64::total_cmp)?;
    let extent = if least >= 1.0 { "every file" } else { "nearly every file" };
    let always = unpruned.iter().all(|(_, shares)| shares.len() == analysis.shared.len());
    let engines = names(unpruned.iter().map(|(engine, _)| *engine));
    let scope = if always { "" } else { " where a join could have pruned" };
    let evidence = unpruned.iter().map(|(engine, shares)| {
        let (times, all) = (shares.len(), counted(queries.len(), "query"));
        let extent = if queries.len() == 1 { "the one query".into() } else { format!("{times} of the {all}") };
        format!("{} did so in {extent}{kind}, although the layout is partitioned.", name(engine))
    });
    Some(finding(Weight::NoDifference, format!("{engines} read {extent}{scope}."), evidence))
}

/// The least share of a query's files that an engine read from a partitioned layout, with runtime filters not off.
fn least_share(analysis: &Analysis, engine: &str, query: usize) -> Option<f64> {
    // A grain such as `month` is no column, so no join can reach it.
    let is_column = |key: &String| !matches!(key.as_str(), "year" | "month") && !key.contains('(');
    let could_prune = analysis.ranking.iter().copied().filter(|&config| {
        let own = analysis.config(config);
        own.engine == engine
            && analysis.layout(&own.layout).partition_by.iter().any(is_column)
            && !filters_are_off(analysis, config)
    });
    let share = |config| {
        Some(analysis.cells.get(config, query).files_read? / analysis.available(config, query, |table| table.files)?)
    };
    could_prune.filter_map(share).min_by(f64::total_cmp)
}
