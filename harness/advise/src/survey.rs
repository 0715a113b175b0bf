//! Which tables are worth a search, how the statements scan them, and by which columns they could skip rows.

use std::thread;
use std::time::Instant;

use anyhow::{Result, anyhow};
use arrow::datatypes::DataType;
use itertools::Itertools;
use layoutbench_datafusion::{DataFusion, Scan};
use layoutbench_import::ExistingTable;
use layoutbench_predict::Forecast;
use layoutbench_protocol::{Engine, Open, QUERY_STACK_BYTES, Register};
use layoutbench_spec::Layout;
use layoutbench_standin::stand_in;
use layoutbench_tables::Source;

use crate::advice::{Advice, BASELINE, Files, Key, Obstacle, Problem, TableAdvice, Untried};
use crate::mix::{Mix, Shape, Task};
use crate::propose::total_reads;
use crate::scratch::{Tables, Watched};
use crate::search::{Search, Searched, writable};
use crate::subject::{Forecasts, Subject};

/// A table is searched if it accounts for this share of the workload's time.
const LEAST_SHARE: f64 = 0.05;
/// In sharing a query's time among its tables, opening a file counts as much as reading so many rows.
const ROWS_PER_FILE: u64 = 10_000;

/// Fills in the tables of `advice`, starting with the one that takes most of the time. Gives those to search, each with
/// its position there.
pub fn tables<'a>(
    search: &mut Search,
    subjects: &'a [Subject],
    advice: &mut Advice,
) -> Result<Vec<(usize, Searched<'a>)>> {
    let Search { bench, mix, best, deadline, .. } = search;
    let scans = scans(mix, &best.tables, subjects)?;
    for task in mix.on_paper.iter().filter(|task| scans[task.statement].is_none()) {
        advice.queries[task.shape].is_parsed = false;
    }
    let scans = scans.iter().map(|scans| scans.as_deref().unwrap_or_default()).collect_vec();
    let source = Watched { source: bench.study.plan().source(), deadline: *deadline };
    let skips_pages = layoutbench_engines::skips_pages(&advice.engine, &Default::default())?;

    let mut tables =
        subjects.iter().map(|it| describe(it, &source, bench.files(&best.config, &it.table.name))).collect_vec();
    let shares = shares(mix, &tables);
    let mut searched = Vec::new();
    for (subject, (mut table, share)) in
        subjects.iter().zip(tables.drain(..).zip(shares)).sorted_by(|a, b| b.1.1.total_cmp(&a.1.1))
    {
        // Among many tables of one size, none reaches the share.
        table.is_minor = share < LEAST_SHARE.min(0.5 / subjects.len() as f64) || subject.table.rows == 0;
        let Layout { format, table_format, codec, partition_by, .. } = match source.stored(&table.name) {
            Some(files) => ExistingTable::layout_of(files)?,
            None => best.tables.manifest(&table.name).layout.clone(),
        };
        (table.format, table.partition_by) = (format, partition_by.clone());
        let plain = Layout { format, table_format, codec, partition_by, ..Layout::default() };
        let predictors =
            (!table.is_minor).then(|| subject.predictors(&source, &best.tables, &plain, &scans, skips_pages));
        match predictors {
            None => {}
            Some(Err(_)) if Instant::now() >= *deadline => {
                table.untried.push(Untried { layout: plain, obstacle: Obstacle::Time })
            }
            Some(predictors) => {
                let predictors = predictors?;
                let present = predictors.present()?;
                table.keys = keys(predictors.full.keys(), mix, &present.full, &source, &table.name);
                best.outlook.0.insert(table.name.clone(), present);
                searched.push((advice.tables.len(), Searched { subject, predictors, plain }));
            }
        }
        advice.tables.push(table);
    }
    search.observations =
        mix.racing.iter().map(|task| best.outlook.observation(task, best.seconds[&task.statement])).collect();
    leave_out_outdated(search, advice);
    Ok(searched)
}

/// On an old copy of a table, a query of the last days reads nothing, and so would not mind any layout.
fn leave_out_outdated(search: &mut Search, advice: &mut Advice) {
    let Search { mix, best, problems, .. } = search;
    let share_of_one = advice.measured_weight / mix.weight();
    for (position, shape) in mix.shapes.iter().enumerate().filter(|(_, it)| it.is_relative && it.seconds.is_some()) {
        let misses = |table: &Forecasts| {
            let own = mix.on_paper.iter().filter(|task| task.shape == position).copied().collect_vec();
            let reads = total_reads(&table.full, &own);
            reads.listed_files > 0.0 && reads.files == 0.0
        };
        if best.outlook.0.values().any(misses) {
            let share = shape.measured_weight() * share_of_one;
            advice.measured_weight = (advice.measured_weight - share).max(0.0);
            advice.stand_in_weight -= if shape.has_stand_in { share } else { 0.0 };
            advice.queries[position].baseline_seconds = None;
            let message =
                "its dates go by today's, and the table has no such rows; give a table that is up to date".into();
            problems.push(Problem {
                layout: BASELINE.into(),
                query: shape.query.name.clone(),
                message,
                is_timeout: false,
            });
        }
    }
}

fn describe(subject: &Subject, source: &dyn Source, raced: Files) -> TableAdvice {
    let stored = source.stored(&subject.table.name).map(|files| &files.table);
    let whole = stored.filter(|_| subject.scale() > 1.0).map(|table| Files {
        rows: subject.table.rows,
        partitions: table.partitions.len() as u64,
        files: table.file_count() as u64,
        bytes: table.partitions.iter().map(|partition| partition.bytes()).sum(),
    });
    TableAdvice {
        name: subject.table.name.clone(),
        is_converted: stored.is_none(),
        baseline: whole.unwrap_or(raced),
        part: whole.map(|_| raced),
        ..TableAdvice::default()
    }
}

/// Of the workload's time, for each table.
fn shares(mix: &Mix, tables: &[TableAdvice]) -> Vec<f64> {
    let mut shares = vec![0.0; tables.len()];
    let cost = |shape: &Shape| shape.measured_weight() * shape.seconds.unwrap_or(0.0);
    let total: f64 = mix.shapes.iter().map(cost).sum();
    for shape in &mix.shapes {
        let work = |it: &TableAdvice| {
            if shape.query.tables.contains(&it.name) { it.baseline.rows + it.baseline.files * ROWS_PER_FILE } else { 0 }
        };
        let all = tables.iter().map(work).sum::<u64>().max(1) as f64;
        shares
            .iter_mut()
            .zip(tables)
            .for_each(|(share, table)| *share += cost(shape) / total * work(table) as f64 / all);
    }
    shares
}

/// By statement, as DataFusion plans it or else a scan in its place. `None` if it plans neither.
fn scans(mix: &Mix, baseline: &Tables, subjects: &[Subject]) -> Result<Vec<Option<Vec<Scan>>>> {
    let tables = subjects.iter().map(|subject| &subject.table).collect_vec();
    let plan_all = || {
        let (planner, _) = DataFusion::open(Open::default())?;
        for manifest in &baseline.manifests {
            let table = manifest.to_table(&baseline.folder.join(&manifest.table))?;
            planner.register(Register { table, statements: Vec::new() })?;
        }
        let schemas = tables.iter().map(|table| (table.name.as_str(), &*table.schema)).collect_vec();
        let rows =
            |name: &str| tables.iter().find(|it| it.name.eq_ignore_ascii_case(name)).map_or(u64::MAX, |it| it.rows);
        let plan = |sql: &str| planner.scans(sql, &rows).ok();
        let statements = mix.statements.iter().map(|statement| statement.query.sql_for("datafusion"));
        Ok(statements.map(|sql| plan(sql).or_else(|| plan(&stand_in(sql, &schemas, '"')?))).collect())
    };
    thread::scope(|scope| {
        thread::Builder::new().stack_size(QUERY_STACK_BYTES).spawn_scoped(scope, plan_all).map(|it| it.join())
    })?
    .map_err(|_| anyhow!("planning the queries failed"))?
}

/// Those that the table can be sorted by, the most promising first.
fn keys(
    found: Vec<layoutbench_predict::Key>,
    mix: &Mix,
    present: &Forecast,
    source: &dyn Source,
    table: &str,
) -> Vec<Key> {
    // A flag of `generate` cannot name a column with a comma.
    let is_usable = |key: &layoutbench_predict::Key| {
        !key.column.contains(',')
            && writable(source, table, Layout { sort_by: vec![key.column.clone()], ..Layout::default() }).is_some()
    };
    let bytes = |task: &Task| task.weight * (present.reads[task.statement].bytes + 1.0);
    let all_bytes: f64 = mix.on_paper.iter().map(bytes).sum();
    // By bytes alone, a column that the present order serves well would promise nothing, and so lose its order.
    let share = |task: &Task| (bytes(task) / all_bytes).midpoint(task.weight / mix.weight());
    let describe = |key: layoutbench_predict::Key| {
        let tests = key.statements.iter().filter_map(|(statement, skipped)| {
            Some((mix.on_paper.iter().find(|it| it.statement == *statement)?, skipped))
        });
        Key {
            queries: tests
                .clone()
                .map(|(task, _)| mix.shapes[task.shape].query.name.clone())
                .unique()
                .sorted()
                .collect(),
            promise: tests.map(|(task, skipped)| share(task) * skipped).sum(),
            distinct: key.distinct.round() as u64,
            is_timestamp: matches!(key.data_type, DataType::Timestamp(..)),
            is_looked_up: key.is_looked_up,
            data_type: key.data_type,
            column: key.column,
        }
    };
    let keys = found.into_iter().filter(is_usable).map(describe).filter(|key| !key.queries.is_empty());
    keys.sorted_by(|a, b| b.promise.total_cmp(&a.promise)).collect()
}
