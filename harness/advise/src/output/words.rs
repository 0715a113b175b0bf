//! The sentences of the advice.

use std::time::Duration;

use itertools::Itertools;
use layoutbench_document::{Finding, name, speedup};
use layoutbench_spec::format::{bytes, count, counted, duration, list, seconds};
use layoutbench_spec::{Codec, Layout};

use super::verdict;
use crate::advice::{Advice, BASELINE, Cost, Obstacle, QueryAdvice, ShapeChange, TableAdvice, Verdict};
use crate::objective::LEAST_GAIN;

/// How many names a sentence lists.
const LISTED: usize = 5;

pub fn findings(advice: &Advice) -> Vec<Finding> {
    let (problems, is_rewrite) = (problems(advice), advice.verdict == Verdict::Rewrite);
    let (alarm, remark) = if advice.has_faults() { (problems, None) } else { (None, problems) };
    let findings = [
        alarm,
        Some(verdict::first(advice)),
        conversion(advice),
        is_rewrite.then(|| worse(advice)),
        advice.cost.as_ref().map(cost),
        advice.repartitioning.as_ref().map(|second| verdict::second(advice, second)),
        untried(advice),
        logs(advice),
        remark,
    ];
    findings.into_iter().flatten().collect()
}

pub fn finding(section: &'static str, headline: String, evidence: impl IntoIterator<Item = String>) -> Finding {
    Finding { section: Some(section), ..Finding::new(headline, evidence) }
}

/// `partitioned by day, sorted by city, Parquet with zstd`.
pub fn layout(layout: &Layout) -> String {
    let keys = |words: &str, keys: &[String]| (!keys.is_empty()).then(|| format!("{words} {}", names(keys)));
    let format = layout.format.title();
    let weights = if layout.cluster_weights.is_empty() {
        String::new()
    } else {
        format!(" ({})", layout.cluster_weights.iter().format(":"))
    };
    let parts = [
        (!layout.table_format.is_hive()).then(|| layout.table_format.title().to_owned()),
        keys("partitioned by", &layout.partition_by),
        keys("sorted by", &layout.sort_by),
        keys("clustered by", &layout.cluster_by).map(|keys| keys + &weights),
        layout.row_group_rows.map(|rows| format!("row groups of {} rows", count(rows.get() as f64))),
        layout.file_size.map(|size| format!("files of {} MiB", size.as_mib())),
        keys("bloom filters on", &layout.bloom_filters),
    ];
    let encoding = match layout.codec() {
        Codec::None => format!("uncompressed {format}"),
        codec => format!("{format} with {codec}"),
    };
    parts.into_iter().flatten().chain([encoding]).join(", ")
}

fn conversion(advice: &Advice) -> Option<Finding> {
    let converted = advice.tables.iter().filter(|table| table.is_converted).map(|table| &table.name).collect_vec();
    let headline =
        format!("The baseline of {} is a plain Parquet copy, and not your files.", names(converted.iter().copied()));
    let reason = "Engines are measured on Parquet and ORC only. The copy is one file with snappy, in your rows' order, \
                  and no figure here includes what converting gains.";
    (!converted.is_empty()).then(|| finding("trials", headline, [reason.to_owned()]))
}

/// Names every query that gets slower or reads more.
fn worse(advice: &Advice) -> Finding {
    let changes = advice.queries.iter().filter_map(|query| Some((name(&query.name), query.outcome?)));
    let changes = changes.sorted_by(|(_, a), (_, b)| a.change.speedup.factor.total_cmp(&b.change.speedup.factor));
    let (worse, others): (Vec<_>, Vec<_>) = changes.partition(|(_, it)| it.is_slower() || it.reads_more());
    let headline = match worse.len() {
        0 if advice.measured_weight < 1.0 - 1e-9 => {
            "No query that ran gets measurably slower or reads more.".to_owned()
        }
        0 => "No query gets measurably slower or reads more.".to_owned(),
        1 => "1 query gets slower or reads more.".to_owned(),
        several => format!("{several} queries get slower or read more."),
    };
    let doubtful = others.iter().filter(|(_, it)| it.change.speedup.factor < 1.0 / (1.0 + 2.0 * LEAST_GAIN));
    let doubtful = list(doubtful.map(|(query, _)| query.clone()), LISTED);
    let doubt = (!doubtful.is_empty()).then(|| format!("{doubtful} took longer too, but within the noise."));
    finding("queries", headline, worse.iter().map(|(query, change)| worsening(query, change)).chain(doubt))
}

fn worsening(query: &str, outcome: &ShapeChange) -> String {
    let ShapeChange { change, scanned_bytes, is_projected } = outcome;
    let time = [change.before_seconds, change.after_seconds].map(seconds).join(" to ");
    let goes = if *is_projected { "is projected to go" } else { "goes" };
    let read =
        scanned_bytes.map(|it| it.map(bytes)).map(|[before, after]| format!(" It reads {after} in place of {before}."));
    format!("{query} {goes} from {time}: {}.{}", speedup::verdict(&change.speedup), read.unwrap_or_default())
}

fn cost(cost: &Cost) -> Finding {
    let paid =
        |queries: f64| format!(", and has paid for itself after about {}", counted(queries.ceil() as usize, "query"));
    let paid = cost.break_even_queries.map(paid).unwrap_or_default();
    let [before, after] = [cost.before_bytes, cost.after_bytes].map(|size| bytes(size as f64));
    let headline = format!("The rewrite takes about {}{paid}.", seconds(cost.rewrite_seconds));
    finding("trials", headline, [format!("The new files take {after} in place of {before}.")])
}

fn logs(advice: &Advice) -> Option<Finding> {
    let shapes = advice.queries.iter().filter(|query| query.is_logged).count();
    let headline = format!("The log was measured as {} of statements.", counted(shapes, "shape"));
    (!advice.logs.is_empty()).then(|| finding("queries", headline, advice.logs.iter().map(|log| format!("{log}."))))
}

fn problems(advice: &Advice) -> Option<Finding> {
    let query_of = |statement: &str| advice.queries.iter().find(|query| query.has_statement(statement));
    let groups = advice.problems.iter().filter_map(|problem| Some((query_of(&problem.query)?, problem)));
    let groups = groups.into_group_map_by(|(query, problem)| (&query.name, problem.layout == BASELINE));
    let sentences = groups.iter().sorted_by_key(|(key, _)| **key).map(|((own, is_baseline), problems)| {
        let (query, latest) = problems[problems.len() - 1];
        let fate = match (is_baseline, query.baseline_seconds) {
            (false, _) => format!("rules out {}", names(problems.iter().map(|(_, it)| &it.layout).unique())),
            (true, None) => "is left out of the advice".to_owned(),
            (true, Some(_)) if query.has_stand_in => {
                "is measured through a scan of the same rows and columns".to_owned()
            }
            (true, Some(_)) => "failed on your own files at times".to_owned(),
        };
        format!("{} {fate}: {}.", name(own), latest.message.trim_end_matches(['.', '?']))
    });
    let queries = counted(groups.keys().unique_by(|(query, _)| query).count(), "query");
    let headline = format!("{queries} could not be measured as written, or did not always give the same answer.");
    (!groups.is_empty()).then(|| Finding { alarm: advice.has_faults(), ..finding("queries", headline, sentences) })
}

fn untried(advice: &Advice) -> Option<Finding> {
    let obstacles =
        advice.tables.iter().flat_map(|table| &table.untried).map(|untried| &untried.obstacle).collect_vec();
    let remedy = |it: &Obstacle| match (it, advice.needed_budget_seconds) {
        (Obstacle::Time, Some(needed)) => {
            format!("The time was too short: raise --budget to {}.", duration(Duration::from_secs_f64(needed)))
        }
        _ => obstacle(it),
    };
    let headline =
        format!("{} could not be tried, so a better one may exist.", counted(obstacles.len(), "proposed layout"));
    (!obstacles.is_empty()).then(|| finding("trials", headline, obstacles.iter().map(|it| remedy(it)).unique()))
}

pub fn obstacle(obstacle: &Obstacle) -> String {
    match obstacle {
        Obstacle::Time => "The time was too short.".into(),
        Obstacle::Disk => "The room was too small: raise --disk-budget, or give --data a larger disk.".into(),
        Obstacle::Error(message) => format!("Writing failed: {message}."),
    }
}

/// What became of a table that had no trial.
pub fn without_trials(table: &TableAdvice) -> &'static str {
    if table.is_minor { "too small a part of the work to matter" } else { "no layout was tried" }
}

pub fn unparsed(advice: &Advice) -> Option<String> {
    let queries = names(advice.queries.iter().filter(|query: &&QueryAdvice| !query.is_parsed).map(|query| &query.name));
    (!queries.is_empty()).then(|| format!("The filters of {queries} could not be read, so they suggested no layout."))
}

pub fn names<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    list(names.into_iter().map(|it| name(it)), LISTED)
}
