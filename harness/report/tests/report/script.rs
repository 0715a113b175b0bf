//! Runs from a script instead of an engine.

use std::fs;
use std::path::Path;

use layoutbench_report::Report;
use layoutbench_results::{Config, ConfigRecord, LayoutRecord, Run, Sample, Status, TableRecord};
use layoutbench_spec::{Query, Workload};
use rand::SeedableRng;
use rand_distr::{Distribution, LogNormal};
use rand_pcg::Pcg64;
use serde_json::{Value, json};

/// Files of a partitioned layout for each of its `files_per_partition`.
pub const PARTITIONS: u64 = 100;

pub struct Script {
    /// Keys of a workload, over defaults of one layout, engine and variant.
    pub workload: Value,
    pub queries: Vec<Query>,
    pub rounds: u32,
    /// The standard deviation of a process's luck.
    pub noise: f64,
    pub seed: u64,
}

impl Script {
    pub fn new(workload: Value) -> Self {
        Self { workload, queries: ["q1", "q2", "q3"].map(query).into(), rounds: 4, noise: 0.03, seed: 1 }
    }

    /// `edit` turns a right answer in 100 ms that read every file into the sample wanted.
    pub fn run(&self, edit: impl Fn(&mut Sample)) -> Run {
        let mut run = self.without_samples();
        let (mut random, luck) = (Pcg64::seed_from_u64(self.seed), LogNormal::new(0.0, self.noise).unwrap());
        for round in 0..self.rounds {
            for ConfigRecord { config, .. } in &run.record.configs {
                let (luck, table) = (luck.sample(&mut random), &run.record.layouts[&config.layout].tables[0]);
                for (index, query) in self.queries.iter().enumerate() {
                    let mut sample = Sample {
                        config: config.clone(),
                        query: query.name.clone(),
                        round,
                        seconds: Some(0.1 * luck),
                        register_seconds: (index == 0).then_some(0.5),
                        rows: Some(10),
                        files_read: Some(table.files),
                        bytes_read: Some(table.bytes / 2),
                        ..Sample::default()
                    };
                    edit(&mut sample);
                    run.samples.push(sample);
                }
            }
        }
        run
    }

    fn without_samples(&self) -> Run {
        let mut keys = json!({
            "name": "test", "dataset": "events", "scale": 1,
            "layouts": {"flat": {}}, "engines": {"datafusion": {}}, "variants": {"default": {}},
        });
        keys.as_object_mut().unwrap().extend(self.workload.as_object().unwrap().clone());
        let workload: Workload = serde_json::from_value(keys).unwrap();
        let mut run = Run::default();
        for (name, layout) in &workload.layouts {
            let partitions =
                if layout.partition_by.is_empty() && layout.consolidates.is_none() { 1 } else { PARTITIONS };
            let files = partitions * layout.files_per_partition.map_or(1, |files| files.get() as u64);
            let table = TableRecord {
                rows: 1000,
                files,
                partitions,
                bytes: 8_000_000,
                fingerprint: "same".into(),
                ..TableRecord::default()
            };
            let tables = [("events".into(), table)].into();
            run.record.layouts.insert(
                name.clone(),
                LayoutRecord {
                    tables,
                    write_seconds: Some(2.0),
                    consolidation: None,
                    store: None,
                    storage: workload.storage(name).map(|storage| storage.profile().unwrap()),
                },
            );
            for (engine, variant) in itertools::iproduct!(workload.engines.keys(), workload.variants.keys()) {
                let config = Config { layout: name.clone(), engine: engine.clone(), variant: variant.clone() };
                run.record.configs.push(ConfigRecord { config, ..ConfigRecord::default() });
            }
        }
        run.record.workload = workload;
        run.record.queries = self.queries.clone();
        run.record.finished = Some(run.record.started);
        run
    }
}

pub fn query(name: &str) -> Query {
    Query {
        name: name.into(),
        template: name.into(),
        sql: "SELECT 1".into(),
        tables: vec!["events".into()],
        ..Query::default()
    }
}

pub fn slow(sample: &mut Sample, factor: f64) {
    sample.seconds = sample.seconds.map(|seconds| seconds * factor);
}

pub fn fail(sample: &mut Sample, status: Status, message: &str) {
    (sample.status, sample.seconds, sample.message) = (status, None, Some(message.into()));
}

pub fn terminal_summary(run: &Run) -> String {
    Report::new(&run.into()).terminal_summary()
}

pub fn write(run: &Run, dir: &Path) {
    Report::new(&run.into()).write(dir).unwrap();
}

/// The terminal summary on one line, without the quotes around names.
pub fn summary(run: &Run) -> String {
    terminal_summary(run).replace('`', "").split_whitespace().collect::<Vec<_>>().join(" ")
}

pub struct Written {
    pub html: String,
    pub markdown: String,
    pub charts: Vec<String>,
}

pub fn written(run: &Run) -> Written {
    let dir = tempfile::tempdir().unwrap();
    write(run, dir.path());
    let [html, markdown] = ["report.html", "report.md"].map(|name| fs::read_to_string(dir.path().join(name)).unwrap());
    let names =
        fs::read_dir(dir.path().join("charts")).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    let mut charts: Vec<String> = names.filter_map(|name| Some(name.strip_suffix(".svg")?.into())).collect();
    charts.sort();
    Written { html, markdown, charts }
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}
