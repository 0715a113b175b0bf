//! `summary.json`: the findings and each cell's figures, for programs.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use layoutbench_results::{Config, Outcome, replace_file};
use serde::Serialize;

use super::analysis::Analysis;
use crate::document::{Finding, plain};

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize)]
struct Summary<'a> {
    format_version: u32,
    workload: &'a str,
    finished: bool,
    findings: Vec<PlainFinding>,
    cells: Vec<Figures<'a>>,
}

#[derive(Serialize)]
struct PlainFinding {
    headline: String,
    evidence: Vec<String>,
    alarm: bool,
}

#[derive(Serialize)]
struct Figures<'a> {
    #[serde(flatten)]
    config: &'a Config,
    query: &'a str,
    outcome: Outcome,
    seconds: Option<f64>,
    rows: Option<u64>,
    files_read: Option<f64>,
    bytes_read: Option<f64>,
}

pub fn write(analysis: &Analysis, findings: &[Finding], path: &Path) -> Result<()> {
    let record = analysis.record;
    let finding = |finding: &Finding| PlainFinding {
        headline: plain(&finding.headline),
        evidence: finding.evidence.iter().map(|sentence| plain(sentence)).collect(),
        alarm: finding.alarm,
    };
    let figures = |(config, query): (usize, usize)| {
        let cell = analysis.cells.get(config, query);
        Figures {
            config: analysis.config(config),
            query: &record.queries[query].name,
            outcome: cell.outcome,
            seconds: analysis.of_query(query)[config].map(|latency| latency.value()),
            rows: cell.rows,
            files_read: cell.files_read,
            bytes_read: cell.bytes_read,
        }
    };
    let summary = Summary {
        format_version: FORMAT_VERSION,
        workload: &record.workload.name,
        finished: record.finished.is_some(),
        findings: findings.iter().map(finding).collect(),
        cells: analysis.configs().cartesian_product(0..record.queries.len()).map(figures).collect(),
    };
    replace_file(path, |file| Ok(writeln!(file, "{}", serde_json::to_string_pretty(&summary)?)?))
}
