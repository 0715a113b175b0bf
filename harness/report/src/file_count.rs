//! What fragmentation costs: layouts that differ only in how many files hold the rows.

use itertools::Itertools;
use layoutbench_document::chart::Chart;
use layoutbench_document::chart::series::{MOST_LINES, Series, point};
use layoutbench_document::speedup::{bounds, change, verdict, within};
use layoutbench_document::{Block, Finding, name};
use layoutbench_results::{Config, Verdict};
use layoutbench_spec::Layout;
use layoutbench_spec::format::{count, counted, factor, seconds};

use crate::analysis::{Analysis, Comparison};
use crate::sweeps::latency_plot;
use crate::topic::{Topic, Weight, finding};

/// How much more another engine or variant must suffer to be mentioned.
const NOTABLY: f64 = 1.25;

/// The configurations of one engine and variant on such layouts, each with its files, from few to many.
type Ladder = Vec<(f64, usize)>;

pub fn topic(analysis: &Analysis) -> Topic {
    let ladders = ladders(analysis);
    let charts = ladders.chunks(MOST_LINES).zip(1..).map(|(ladders, number)| chart(analysis, ladders, number));
    Topic::new("file-count", "File count", charts.collect()).with(cost(analysis, &ladders))
}

fn ladders(analysis: &Analysis) -> Vec<Ladder> {
    let apart_from_files = |config: usize| {
        let Config { layout, engine, variant } = analysis.config(config);
        let (commits, layout) = (analysis.commits(layout), analysis.layout(layout));
        let codec = Some(layout.codec());
        (
            engine,
            variant,
            Layout {
                codec,
                commits,
                files_per_partition: None,
                file_size: None,
                ingest: None,
                consolidates: None,
                ..layout
            },
        )
    };
    let mut ladders = Vec::<Ladder>::new();
    for config in analysis.configs() {
        let Some(files) = analysis.stored(&analysis.config(config).layout, |table| table.files) else { continue };
        match ladders.iter_mut().find(|ladder| apart_from_files(ladder[0].1) == apart_from_files(config)) {
            Some(ladder) => ladder.push((files.max(1.0), config)),
            None => ladders.push(vec![(files.max(1.0), config)]),
        }
    }
    ladders.iter_mut().for_each(|ladder| ladder.sort_by(|a, b| a.0.total_cmp(&b.0)));
    ladders.retain(|ladder| !ladder.iter().filter(|step| analysis.is_ranked(step.1)).map(|step| step.0).all_equal());
    ladders
}

fn chart(analysis: &Analysis, ladders: &[Ladder], number: usize) -> Block {
    let layouts = |ladder: &Ladder| ladder.iter().map(|step| &analysis.config(step.1).layout).join(" → ");
    let same_layouts = ladders.iter().map(layouts).all_equal();
    let series = |ladder: &Ladder| {
        let Config { engine, variant, .. } = analysis.config(ladder[0].1);
        let family = if same_layouts { engine.clone() } else { format!("{} / {engine}", layouts(ladder)) };
        let points = ladder.iter().map(|&(files, config)| point(files, analysis.latency(config))).collect();
        Series {
            label: analysis.marked(&format!("{family} / {variant}"), ladder[0].1),
            family,
            kind: variant.clone(),
            points,
        }
    };
    let order = if same_layouts {
        format!(" From left to right: {}.", layouts(&ladders[0]).replace(" → ", ", "))
    } else {
        String::new()
    };
    Block::Chart(Chart {
        id: format!("file-count-{number}"),
        title: "Latency against file count".into(),
        subtitle: format!(
            "The same rows and partitions in more files. {} Vertical bars are 95% intervals.{order}",
            analysis.aggregate()
        ),
        plot: latency_plot(analysis, "files in the layout", &ladders.iter().map(series).collect_vec()),
    })
}

/// The most files against the fewest, for the engine and variant that a user would pick: the fastest.
fn cost(analysis: &Analysis, ladders: &[Ladder]) -> Option<(Weight, Finding)> {
    let ends = |ladder: &Ladder| {
        let mut ranked = ladder.iter().filter(|step| analysis.is_ranked(step.1));
        analysis.compare(ranked.next()?.1, ranked.next_back()?.1)
    };
    let spans =
        ladders.iter().filter_map(ends).filter(|span| span.speedup.verdict() != Verdict::Untested).collect_vec();
    let layout = |config: usize| &analysis.config(config).layout;
    let files = |config: usize| analysis.stored(layout(config), |table| table.files).unwrap_or(0.0);
    let measurable = spans.iter().filter(|span| span.speedup.is_measurable()).collect_vec();
    let by_latency = |a: &&Comparison, b: &&Comparison| a.base_seconds.total_cmp(&b.base_seconds);
    let span = measurable.iter().copied().min_by(by_latency).or(spans.iter().min_by(by_latency))?;
    let (few, many) = (count(files(span.base)), count(files(span.candidate)));
    let on = analysis.on_engine(span.base) + analysis.on_storage(span.base);
    let headline = match span.speedup.verdict() {
        Verdict::Slower => format!("Fragmentation makes queries {}{on}.", change(span.speedup.factor)),
        Verdict::Faster => format!("More files make queries {}{on}.", change(span.speedup.factor)),
        Verdict::Equal => format!("{few} and {many} files are equal {}{on}.", within(&span.speedup)),
        Verdict::Open | Verdict::Untested => "What fragmentation costs is still open.".into(),
    };
    let main = format!(
        "From {} ({}) to {} ({many} files){}, latency goes from {} to {}: {}.",
        name(layout(span.base)),
        counted(files(span.base) as usize, "file"),
        name(layout(span.candidate)),
        analysis.conditions(span.base),
        seconds(span.base_seconds),
        seconds(span.candidate_seconds),
        verdict(&span.speedup),
    );
    let worst = measurable
        .iter()
        .filter(|other| other.speedup.verdict() == Verdict::Slower)
        .min_by(|a, b| a.speedup.factor.total_cmp(&b.speedup.factor));
    let worst = worst.filter(|worst| worst.speedup.factor * NOTABLY < span.speedup.factor).map(|worst| {
        format!(
            "The greatest cost is {} ({}), for {}.",
            factor(worst.speedup.size()),
            bounds(&worst.speedup),
            analysis.name(worst.candidate)
        )
    });
    let evidence = [Some(main), worst, analysis.first_queries(span)];
    Some(finding(Weight::of(&span.speedup), headline, evidence.into_iter().flatten()))
}
