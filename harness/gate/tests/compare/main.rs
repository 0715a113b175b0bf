//! Verdicts and files from made-up runs.

mod files;
mod nights;
mod verdicts;

use layoutbench_gate::{Comparison, StoredRun, Verdict, compare};
use layoutbench_results::change::{Design, Rules};
use layoutbench_results::{Config, ConfigRecord, LayoutRecord, Run, Sample, TableRecord};
use layoutbench_spec::Query;

/// Five rounds of each query, at 100 ms ± 2%, reading 10 of the 1,000 files of a table of the query's name.
fn run(queries: &[&str]) -> Run {
    let config = Config { layout: "flat".into(), engine: "datafusion".into(), variant: "default".into() };
    let table = TableRecord {
        rows: 9,
        files: 1000,
        partitions: 1,
        bytes: 1_000_000,
        fingerprint: "f".into(),
        ..TableRecord::default()
    };
    let mut run = Run::default();
    let (mut layout, mut engine) = (LayoutRecord::default(), ConfigRecord { config, ..ConfigRecord::default() });
    for name in queries.iter().map(|name| name.to_string()) {
        run.samples.extend((0..5).map(|round| Sample {
            config: engine.config.clone(),
            query: name.clone(),
            round,
            seconds: Some(0.098 + 0.001 * f64::from(round)),
            rows: Some(1),
            files_read: Some(10),
            bytes_read: Some(10_000),
            ..Sample::default()
        }));
        layout.tables.insert(name.clone(), table.clone());
        engine.plans.insert(name.clone(), "Join\n  Scan".into());
        run.record.queries.push(Query { tables: vec![name.clone()], name, ..Query::default() });
    }
    engine.engine_version = Some("1".into());
    run.record.layouts.insert("flat".into(), layout);
    run.record.configs.push(engine);
    run.record.finished = Some(run.record.started);
    run
}

const QUERIES: [&str; 4] = ["a", "b", "c", "d"];

/// Changes the samples of one query.
fn edit(run: &mut Run, query: &str, change: impl FnMut(&mut Sample)) {
    run.samples.iter_mut().filter(|sample| sample.query == query).for_each(change);
}

fn scale(run: &mut Run, query: &str, factor: f64) {
    edit(run, query, |sample| sample.seconds = sample.seconds.map(|seconds| seconds * factor));
}

fn compared(runs: impl IntoIterator<Item = Run>) -> Comparison {
    let runs: Vec<_> = runs
        .into_iter()
        .zip(1..)
        .map(|(run, day)| StoredRun {
            name: format!("day{day}"),
            folder: format!("day{day}").into(),
            run: (&run).into(),
        })
        .collect();
    compare(&runs, Rules::new(0.03, Design::Fixed { drift: 0.1 })).unwrap()
}

fn verdicts(comparison: &Comparison) -> Vec<Verdict> {
    comparison.suites[0].queries.iter().map(|row| row.verdict).collect()
}
