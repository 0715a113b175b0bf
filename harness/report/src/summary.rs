//! `summary.json`: the findings, the ratios and each cell's figures, for programs.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use layoutbench_document::{Finding, Table, plain};
use layoutbench_results::{Config, Contention, Outcome, Shortfall, Unchecked, replace_file};
use layoutbench_spec::ResultVersion;
use serde::Serialize;

use crate::analysis::{Analysis, Comparison};

const FORMAT_VERSION: ResultVersion = ResultVersion::new(1);

#[derive(Serialize)]
struct Summary<'a> {
    #[serde(flatten)]
    version: ResultVersion,
    workload: &'a str,
    finished: bool,
    shortfall: Option<Shortfall>,
    contention: Option<Contention>,
    findings: Vec<PlainFinding>,
    comparisons: Vec<Pair<'a>>,
    cells: Vec<Figures<'a>>,
}

#[derive(Serialize)]
struct PlainFinding {
    headline: String,
    evidence: Vec<String>,
    /// The titles of its columns, and then its rows.
    table: Option<Vec<Vec<String>>>,
    alarm: bool,
}

#[derive(Serialize)]
struct Pair<'a> {
    base: &'a Config,
    candidate: &'a Config,
    #[serde(flatten)]
    latency: Ratio,
    total: Ratio,
}

/// The candidate's time over the base's. All is `None` if the two do not compare, and the interval after one round.
#[derive(Serialize)]
struct Ratio {
    ratio: Option<f64>,
    low: Option<f64>,
    high: Option<f64>,
}

impl Ratio {
    fn new(comparison: Option<Comparison>) -> Self {
        let speedup = comparison.map(|comparison| comparison.speedup);
        let interval = speedup.and_then(|speedup| speedup.interval);
        Self {
            ratio: speedup.map(|speedup| speedup.factor.recip()),
            low: interval.map(|interval| interval.high.recip()),
            high: interval.map(|interval| interval.low.recip()),
        }
    }
}

fn plain_table(table: &Table) -> Vec<Vec<String>> {
    let titles = table.columns.iter().map(|column| plain(&column.title)).collect();
    let rows = table.rows.iter().map(|row| row.iter().map(|entry| plain(&entry.one_line())).collect());
    [titles].into_iter().chain(rows).collect()
}

#[derive(Serialize)]
struct Figures<'a> {
    #[serde(flatten)]
    config: &'a Config,
    query: &'a str,
    outcome: Outcome,
    seconds: Option<f64>,
    rows: Option<u64>,
    /// The parts of the answer that may rightly vary, and did.
    unchecked: &'a [Unchecked],
    files_read: Option<f64>,
    bytes_read: Option<f64>,
}

pub fn write(analysis: &Analysis, findings: &[Finding], path: &Path) -> Result<()> {
    let record = analysis.record;
    let finding = |finding: &Finding| PlainFinding {
        headline: plain(&finding.headline),
        evidence: finding.evidence.iter().map(|sentence| plain(sentence)).collect(),
        table: finding.table.as_ref().map(plain_table),
        alarm: finding.alarm,
    };
    let pair = |&[base, candidate]: &[usize; 2]| Pair {
        base: analysis.config(base),
        candidate: analysis.config(candidate),
        latency: Ratio::new(analysis.compare(base, candidate)),
        total: Ratio::new(analysis.compare_totals(base, candidate)),
    };
    let figures = |(config, query): (usize, usize)| {
        let cell = analysis.cells.get(config, query);
        Figures {
            config: analysis.config(config),
            query: &record.queries[query].name,
            outcome: cell.outcome,
            seconds: analysis.of_query(query).figure(config).map(|latency| latency.value()),
            rows: cell.rows,
            unchecked: record.unchecked.get(&record.queries[query].name).map_or(&[], Vec::as_slice),
            files_read: cell.files_read,
            bytes_read: cell.bytes_read,
        }
    };
    let summary = Summary {
        version: FORMAT_VERSION,
        workload: &record.workload.name,
        finished: record.finished.is_some(),
        shortfall: record.shortfall,
        contention: analysis.cells.contention,
        findings: findings.iter().map(finding).collect(),
        comparisons: analysis.comparisons.neighbours.iter().map(pair).collect(),
        cells: analysis.configs().cartesian_product(0..record.queries.len()).map(figures).collect(),
    };
    replace_file(path, |file| Ok(writeln!(file, "{}", serde_json::to_string_pretty(&summary)?)?))
}
