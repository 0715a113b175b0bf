//! What was measured, on what, and how.

use itertools::Itertools;
use layoutbench_document::notes::{machine, tpc_notice};
use layoutbench_document::{Block, Column, Entry, Section, Table};
use layoutbench_results::{ConfigRecord, SMALLEST_DIFFERENCE};
use layoutbench_spec::TableFormat;
use layoutbench_spec::format::{bytes, count, counted, percent, seconds};

use crate::analysis::{Analysis, CacheState, Counter};
use crate::effects::{describe, keys};
use crate::wording::names;

pub fn facts(analysis: &Analysis) -> Vec<String> {
    let record = analysis.record;
    let rounds = analysis.ranking.iter().map(|&config| analysis.comparisons.overall.rounds(config)).min();
    let cache = analysis.cache().unwrap_or(CacheState::PartlyCold).word();
    let timed = rounds.map(|rounds| [counted(rounds, "round"), format!("{cache} cache")]);
    let scope =
        [dataset(analysis), counted(record.queries.len(), "query"), counted(record.configs.len(), "configuration")];
    let date = record.started.format("%Y-%m-%d %H:%M UTC").to_string();
    scope.into_iter().chain(timed.into_iter().flatten()).chain([counted(record.machine.cores, "core"), date]).collect()
}

fn dataset(analysis: &Analysis) -> String {
    analysis.record.workload.data_title()
}

/// What the findings' numbers are.
pub fn basis(analysis: &Analysis) -> String {
    let latency = (!analysis.ranking.is_empty()).then(|| {
        format!(
            "Times per query are the geometric mean of {} over {}{}. Total time is the sum of their means, each times its weight.",
            analysis.latency_kind(),
            analysis.shared_queries(),
            analysis.by_weights()
        )
    });
    let ratios = (analysis.ranking.len() > 1)
        .then(|| "Ranges in brackets are 95% intervals, widened for the number of comparisons.".into());
    let simulated = analysis.configs().filter(|&config| analysis.storage(config).is_some());
    let simulated = names(simulated.map(|config| analysis.config(config).layout.as_str()));
    let simulated = (!simulated.is_empty())
        .then(|| format!("Times on {simulated} are simulated: a model of a store delayed the reads of local files."));
    [latency, uncounted(analysis), simulated, ratios, tpc_notice(&analysis.record.workload)]
        .into_iter()
        .flatten()
        .join(" ")
}

/// Names the counters whose means leave queries out.
pub fn uncounted(analysis: &Analysis) -> Option<String> {
    let counters: [(&str, Counter); 4] = [
        ("files read", |cell| cell.files_read),
        ("bytes read", |cell| cell.bytes_read),
        ("planning time", |cell| cell.planning_seconds),
        ("CPU time", |cell| cell.cpu_seconds),
    ];
    let left_out = counters.into_iter().filter_map(|(words, counter)| {
        let lacking = analysis.shared.len() - analysis.counted(counter).len();
        (lacking > 0).then(|| format!("{} for {words}", counted(lacking, "query")))
    });
    let left_out = left_out.collect_vec();
    (!left_out.is_empty())
        .then(|| format!("Where an engine gave no count, all means leave that query out: {}.", left_out.join(", ")))
}

pub fn source(analysis: &Analysis) -> String {
    let record = analysis.record;
    let origin = format!(
        "layoutbench {}: workload {}, {}, {}, {}.",
        record.layoutbench_version,
        record.workload.name,
        dataset(analysis),
        counted(record.machine.cores, "core"),
        record.started.format("%Y-%m-%d")
    );
    let is_simulated = analysis.configs().any(|config| analysis.storage(config).is_some());
    let simulated = is_simulated.then(|| "Object storage is simulated.".to_owned());
    [origin].into_iter().chain(simulated).chain(tpc_notice(&record.workload)).join(" ")
}

pub fn section(analysis: &Analysis) -> Section {
    let variants = analysis.configs().unique_by(|&config| &analysis.config(config).variant).map(|config| {
        let settings = Some(describe(&keys(&analysis.variant(config)))).filter(|text| !text.is_empty());
        vec![
            Entry::new(&analysis.config(config).variant),
            Entry::new(settings.unwrap_or("the engine's defaults".into())),
        ]
    });
    let tables =
        [layouts(analysis), Table::new(["Variant", "Settings"].map(Column::text), variants), engines(analysis)];
    let method = format!(
        "Each round starts new engine processes, which take turns on each query. A latency is the geometric mean of the \
         measured executions. A ratio comes from the rounds that both sides shared, so it can be sharper than either \
         latency. A difference counts when it is at least {} and its interval, widened for the number of comparisons in \
         this report, excludes a ratio of 1. “Open” means that the interval allows both no difference and one that \
         matters.",
        percent(SMALLEST_DIFFERENCE - 1.0).replace(".0", "")
    );
    let store = analysis.record.layouts.values().find_map(|layout| layout.store.as_ref());
    let store = store.map(|store| format!(" The files lay in {}.", store.to_uppercase())).unwrap_or_default();
    let mut blocks = vec![Block::Paragraph(machine(&analysis.record.machine) + &store)];
    blocks.extend(tables.into_iter().filter(|table| !table.rows.is_empty()).map(Block::Table));
    blocks.extend(settings(analysis));
    blocks.push(Block::Note(method));
    Section { id: "setup", title: "Setup".into(), blocks }
}

fn engines(analysis: &Analysis) -> Table {
    let row = |engine: &str| {
        let started =
            analysis.record.configs.iter().filter(|it| it.config.engine == engine && it.engine_version.is_some());
        let all = |text: &dyn Fn(&ConfigRecord) -> Option<String>| {
            Entry::new(started.clone().map(|it| text(it).unwrap_or("its own settings".into())).unique().join(", "))
        };
        started.clone().next().map(|_| {
            vec![
                Entry::new(engine),
                all(&|it| it.engine_version.clone()),
                all(&|it| it.cores.map(|cores| cores.to_string())),
                all(&|it| it.memory_bytes.map(|size| bytes(size as f64))),
            ]
        })
    };
    Table::new(
        ["Engine", "Version", "Cores", "Memory limit"].map(Column::text),
        analysis.engines().into_iter().filter_map(row),
    )
}

fn layouts(analysis: &Analysis) -> Table {
    let numbers = ["Rows", "Partitions", "Files", "Size", "Write time"].map(Column::number);
    let row = |layout: &str| {
        let spec = analysis.layout(layout);
        let mut keys = keys(&spec);
        keys.retain(|key, _| !["format", "codec", "table_format"].contains(&key.as_str()));
        let converted =
            analysis.stored(layout, |table| table.converted_files.unwrap_or(0)).filter(|files| *files > 0.0);
        let (mut encoding, table_formats) = (analysis.encoding(layout), analysis.table_formats(layout));
        if table_formats != [TableFormat::Hive] {
            encoding = format!("{}, {encoding}", table_formats.iter().map(|format| format.title()).join(" + "));
        }
        vec![
            Entry::new(layout),
            Entry::new(encoding).note(Some(describe(&keys)).filter(|text| !text.is_empty())),
            Entry::number(analysis.stored(layout, |table| table.rows), count),
            Entry::number(
                analysis.stored(layout, |table| table.partitions).filter(|_| !spec.partition_by.is_empty()),
                count,
            ),
            Entry::number(analysis.stored(layout, |table| table.files), count)
                .note(converted.map(|files| format!("{} read from converted copies", count(files)))),
            Entry::number(analysis.stored(layout, |table| table.bytes), bytes),
            Entry::number(analysis.record.layouts.get(layout).and_then(|record| record.write_seconds), seconds),
        ]
    };
    Table::new(
        ["Layout", "Format"].map(Column::text).into_iter().chain(numbers),
        analysis.layouts().into_iter().map(row),
    )
}

/// As the engines reported them.
fn settings(analysis: &Analysis) -> Option<Block> {
    let reported = analysis.configs().filter(|&config| !analysis.record.configs[config].settings.is_empty());
    let blocks = reported
        .map(|config| {
            let text = analysis.record.configs[config]
                .settings
                .iter()
                .map(|(key, value)| format!("{key} = {value}"))
                .join("\n");
            Block::details(analysis.name(config), vec![Block::Code { language: "text", text }])
        })
        .collect_vec();
    (!blocks.is_empty()).then(|| Block::HtmlOnly(vec![Block::details("Settings in effect", blocks)]))
}
