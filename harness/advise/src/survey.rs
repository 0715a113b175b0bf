//! Which tables are worth a search, how the statements scan them, and by which columns they could skip rows.

use std::thread;
use std::time::Instant;

use anyhow::{Result, anyhow};
use arrow::datatypes::DataType;
use itertools::Itertools;
use layoutbench_consolidate::dry_run::why_unwritable;
use layoutbench_datafusion::{DataFusion, Scan};
use layoutbench_import::ExistingTable;
use layoutbench_predict::Forecast;
use layoutbench_protocol::{Engine, Open, QUERY_STACK_BYTES, Register};
use layoutbench_spec::Layout;
use layoutbench_standin::stand_in;
use layoutbench_tables::Source;

use crate::advice::{Advice, BASELINE, Files, Key, Obstacle, Problem, TableAdvice, Untried};
use crate::mix::{Mix, Shape, Task};
use crate::projection::Outlook;
use crate::propose::total_reads;
use crate::scratch::{Tables, Watched};
use crate::search::{Search, Searched, writable};
use crate::subject::Subject;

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
    let Search { bench, mix, best, problems, deadline, .. } = search;
    let planned = scans(mix, &best.tables, subjects)?;
    let scans = planned.iter().map(|scans| scans.as_deref().unwrap_or_default()).collect_vec();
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
        let is_searched = !table.is_minor && advice.has_enough_weight();
        // Asked now, so that a store's failure does not come after the whole search.
        if is_searched && let Some(log) = source.stored(&table.name).and_then(|files| files.log.as_ref()) {
            table.refuses_commits = why_unwritable(&log.snapshot)?.is_some();
        }
        let predictors = is_searched.then(|| subject.predictors(&source, &best.tables, &plain, &scans, skips_pages));
        match predictors {
            None => {}
            Some(Err(_)) if Instant::now() >= *deadline => {
                table.untried.push(Untried { layout: plain, obstacle: Obstacle::Time })
            }
            Some(predictors) => {
                let predictors = predictors?;
                best.outlook.0.insert(table.name.clone(), predictors.present()?);
                searched.push((advice.tables.len(), Searched { subject, predictors, plain }));
            }
        }
        advice.tables.push(table);
    }
    problems.extend(leave_out_outdated(mix, &best.outlook));
    advice.note_shapes(&mix.shapes);
    for task in mix.on_paper.iter().filter(|task| planned[task.statement].is_none()) {
        advice.queries[task.shape].is_parsed = false;
    }
    for (position, Searched { predictors, .. }) in &searched {
        let table = &mut advice.tables[*position];
        table.keys = keys(predictors.full.keys(), mix, &best.outlook.0[&table.name].full, &source, &table.name);
        // All of its queries may have been left out.
        table.is_minor = mix.racing_on(&table.name).is_empty();
    }
    searched.retain(|(position, _)| !advice.tables[*position].is_minor);
    search.observations =
        mix.racing.iter().map(|task| best.outlook.observation(task, best.seconds[&task.statement])).collect();
    Ok(searched)
}

/// On an old copy of a table, a query of the last days reads nothing, and so would not mind any layout.
fn leave_out_outdated(mix: &mut Mix, present: &Outlook) -> Vec<Problem> {
    let mut problems = Vec::new();
    for shape in mix.shapes.iter().positions(|shape| shape.is_relative).collect_vec() {
        let own = mix.on_paper.iter().filter(|task| task.shape == shape).copied().collect_vec();
        let mut reads = present.0.values().map(|table| total_reads(&table.full, &own));
        if reads.any(|reads| reads.listed_files > 0.0 && reads.files == 0.0) {
            mix.leave_out(shape);
            problems.push(Problem {
                layout: BASELINE.into(),
                query: mix.shapes[shape].query.name.clone(),
                message: "its dates go by today's, and the table has no such rows; give a table that is up to date"
                    .into(),
                is_timeout: false,
            });
        }
    }
    problems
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
        scale: subject.scale(),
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
    let (all_bytes, weight) = (mix.on_paper.iter().map(bytes).sum::<f64>(), mix.weight());
    // By bytes alone, a column that the present order serves well would promise nothing, and so lose its order.
    let share = |task: &Task| (bytes(task) / all_bytes).midpoint(task.weight / weight);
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
