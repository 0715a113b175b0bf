//! The memory study's findings, charts and tables.

use itertools::Itertools;
use layoutbench_document::chart::{Point, Unit};
use layoutbench_document::speedup::verdict;
use layoutbench_document::{Block, Column, Entry, Table, Tone, name};
use layoutbench_results::{Cells, Interval, Run, Speedup};
use layoutbench_spec::format::{bytes, counted, factor, list, percent, seconds};

use super::page::{Page, chart};
use crate::memory::{Ending, Kind, Sweep, Trial, data_bytes};

const ID: &str = "memory";

pub fn add(page: &mut Page, run: &Run, sweeps: &[Sweep], no_cgroup: Option<&str>) {
    let data = |sweep: &Sweep| run.record.layouts.get(&sweep.config.layout).map_or(0, data_bytes) as f64;
    let sizes = run
        .record
        .layouts
        .iter()
        .map(|(layout, record)| format!("{} in {}", bytes(data_bytes(record) as f64), name(layout)));
    let was_limited = |sweep: &&Sweep| sweep.possible().any(|query| query.limited[0].ending != Ending::Unsupported);
    let sweeps = sweeps.iter().filter(was_limited).collect_vec();
    let cells = Cells::new(run);
    for sweep in &sweeps {
        finding(page, sweep, data(sweep), |limit| sweep.speedup(&cells, limit, sweeps.len()));
    }

    let mut blocks = vec![Block::Paragraph(format!(
        "On disk the data takes {}. Each sample has a new engine process, and each time comes from {}.",
        list(sizes, 9),
        counted(run.record.workload.runs() as usize, "sample")
    ))];
    blocks
        .extend(sweeps.iter().map(|sweep| sweep.kind).unique().map(|kind| Block::Paragraph(explain(kind, no_cgroup))));
    let points = |sweep: &Sweep| {
        let point = |limit| {
            let speedup = sweep.speedup(&cells, limit, 1).filter(|_| sweep.failures(limit).is_empty())?;
            let interval = speedup.interval.map(|it| Interval { low: it.high.recip(), high: it.low.recip() });
            Some(Point { x: sweep.limits[limit] as f64, y: speedup.factor.recip(), interval })
        };
        (0..sweep.limits.len()).rev().map(point).collect()
    };
    let lines = page.lines(
        ("Memory limit", "Time against that without a limit", Unit::Factor),
        sweeps.iter().map(|sweep| (&sweep.config, points(sweep))),
    );
    let subtitle =
        "The geometric mean over the queries, with 95% intervals. A limit at which any of them failed has no point.";
    blocks.extend(chart("memory", "Slowdown under a memory limit", subtitle.into(), lines, Some(Unit::Bytes)));
    blocks.extend(sweeps.iter().map(|sweep| Block::details(page.name(&sweep.config), tables(sweep))));
    page.section(ID, "Memory", blocks);
}

fn explain(kind: Kind, no_cgroup: Option<&str>) -> String {
    match kind {
        Kind::Cgroup => format!(
            "A cgroup's limit counts the engine's processes and the page cache that they fill. An engine that has a \
             limit of its own is given {} of it, so that it can spill before the kernel ends it.",
            percent(layoutbench_engines::ENGINE_MEMORY_SHARE)
        ),
        Kind::Engine => format!(
            "An engine's own limit counts only what the engine accounts for, and no page cache, so the process can \
             take more. No cgroup was used: {}.",
            no_cgroup.unwrap_or("the engine is a server").replace('`', "")
        ),
    }
}

fn describe(limit: u64, data: f64) -> String {
    match limit as f64 / data {
        share @ ..2.0 => format!("{} ({} of the data)", bytes(limit as f64), percent(share)),
        times => format!("{} ({} the data)", bytes(limit as f64), factor(times)),
    }
}

fn finding(page: &mut Page, sweep: &Sweep, data: f64, speedup: impl Fn(usize) -> Option<Speedup>) {
    let queries = sweep.possible().count();
    let holding = (0..sweep.limits.len()).take_while(|&limit| sweep.failures(limit).is_empty()).count();
    let (engine, all) = (page.name(&sweep.config), counted(queries, "query"));
    let mut evidence = Vec::new();
    let headline = match holding.checked_sub(1) {
        Some(limit) => {
            let spill = sweep.possible().filter_map(|query| query.limited[limit].spill_bytes).reduce(f64::max);
            evidence
                .extend(speedup(limit).map(|it| format!("Latency against that without a limit: {}.", verdict(&it))));
            evidence
                .extend(spill.filter(|&most| most > 0.0).map(|most| format!("A query spills up to {}.", bytes(most))));
            let peak = sweep.possible().filter_map(|query| query.limited[limit].peak_memory_bytes).reduce(f64::max);
            let peak = peak.filter(|&peak| sweep.kind == Kind::Engine && peak > sweep.limits[limit] as f64);
            let process = peak.map(|peak| format!(", but its process takes up to {}", bytes(peak))).unwrap_or_default();
            let own = if sweep.kind == Kind::Engine { " by its own count" } else { "" };
            evidence.extend((holding == sweep.limits.len()).then(|| "No lower limit was tried.".into()));
            format!("{engine} finishes {all} in {}{own}{process}.", describe(sweep.limits[limit], data))
        }
        None => format!(
            "{engine} fails on {} of its {all} in {}, the largest limit.",
            sweep.failures(0).len(),
            describe(sweep.limits[0], data)
        ),
    };
    let impossible = sweep.queries.iter().filter(|query| query.unlimited.ending != Ending::Finished);
    let impossible = list(impossible.map(|query| name(&query.query)), 3);
    evidence.extend(
        (!impossible.is_empty())
            .then(|| format!("That is without {impossible}, which it does not finish without a limit either.")),
    );
    for (limit, &size) in sweep.limits.iter().enumerate() {
        let who = match sweep.failures(limit) {
            failures if failures.is_empty() => continue,
            failures if failures.len() == queries => "none finishes".into(),
            failures => format!("it fails on {}", list(failures.into_iter().map(name), 3)),
        };
        evidence.push(format!("In {}, {who}.", bytes(size as f64)));
        if sweep.failures(limit).len() == queries {
            break;
        }
    }
    let kind = if sweep.kind == Kind::Cgroup { "a cgroup's, page cache included" } else { "the engine's own" };
    let cache = if sweep.cold { "cold" } else { "not confirmed to be cold" };
    evidence.push(format!("The limit was {kind}, and the cache was {cache}."));
    page.finding(ID, headline, evidence);
}

fn entry(trial: &Trial, text: Option<String>) -> Entry {
    let failure = match trial.ending {
        Ending::Finished => {
            let heat = trial.slowdown.map_or(0.0, |slowdown| (2.0 * slowdown.log2()).min(5.0)) as u8;
            let spill = trial.spill_bytes.filter(|&spill| spill > 0.0).map(|spill| format!("spills {}", bytes(spill)));
            let tone = if heat > 0 { Tone::Heat(heat) } else { Tone::Plain };
            return Entry::new(text.unwrap_or("finished".into())).note(spill).tone(tone);
        }
        Ending::OutOfMemory => "out of memory",
        Ending::Killed => "killed",
        Ending::TimedOut => "timed out",
        Ending::Failed => "failed",
        Ending::Wrong => "wrong",
        Ending::Unsupported => "unsupported",
    };
    Entry::new(failure).tone(Tone::Alarm)
}

fn tables(sweep: &Sweep) -> Vec<Block> {
    let limits = sweep.limits.iter().map(|&limit| Column::number(bytes(limit as f64)));
    let columns = [Column::text("Query"), Column::number("No limit")].into_iter().chain(limits);
    let rows = sweep.queries.iter().map(|query| {
        let peak = query.unlimited.peak_memory_bytes.map(|peak| format!("peak {}", bytes(peak)));
        let first =
            [Entry::new(&query.query), entry(&query.unlimited, query.unlimited.seconds.map(seconds)).note(peak)];
        let limited = query.limited.iter().map(|trial| entry(trial, trial.slowdown.map(factor)));
        let smallest = Entry::new(query.smallest_limit.map_or("none".into(), |limit| bytes(limit as f64)));
        first.into_iter().chain(limited).chain([smallest]).collect()
    });
    let mut blocks = vec![Block::Table(Table::new(columns.chain([Column::number("Smallest limit")]), rows))];

    let failures = sweep.queries.iter().flat_map(|query| {
        let messages = query.limited.iter().zip(&sweep.limits).filter(|(trial, _)| trial.ending != Ending::Finished);
        messages.filter_map(|(trial, &limit)| {
            Some(format!("{} in {}: {}", query.query, bytes(limit as f64), trial.message.as_ref()?))
        })
    });
    let text = failures.collect_vec().join("\n");
    blocks.extend(
        (!text.is_empty()).then(|| Block::details("Why they failed", vec![Block::Code { language: "text", text }])),
    );
    blocks
}
