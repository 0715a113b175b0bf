//! Whether partitioning pays at all.

use itertools::Itertools;
use layoutbench_document::speedup::{all_within, effect};
use layoutbench_document::{Column, Entry, Finding, Table};
use layoutbench_results::Verdict;
use layoutbench_spec::format::seconds;

use crate::analysis::{Analysis, Comparison};
use crate::sweeps;
use crate::topic::{Topic, Weight, tabulated};
use crate::wording::names;

pub fn topic(analysis: &Analysis) -> Topic {
    let contests = analysis.engines().into_iter().filter_map(|engine| contest(analysis, engine));
    let contests = contests.filter(|contest| contest.speedup.verdict() != Verdict::Untested).collect_vec();
    let Some(clearest) = contests.iter().max_by(|a, b| strength(a).total_cmp(&strength(b))) else {
        return Topic::default();
    };
    let turning_points = sweeps::turning_points(analysis, clearest);
    // On several engines, the topic of layouts has said the rest.
    if analysis.engines().len() > 1 && turning_points.is_none() {
        return Topic::default();
    }
    let engines = |verdict| {
        let won = contests.iter().filter(|contest| contest.speedup.verdict() == verdict);
        Some(names(won.map(|contest| analysis.config(contest.base).engine.as_str()))).filter(|names| !names.is_empty())
    };
    let on = |engines| if analysis.engines().len() > 1 { format!(" on {engines}") } else { String::new() };
    let scale = format!("at this scale{}", analysis.on_storage(clearest.base));
    let headline = match (engines(Verdict::Slower), engines(Verdict::Faster)) {
        (None, None) if engines(Verdict::Open).is_some() => "Whether partitioning pays is still open.".into(),
        (None, None) => {
            let within = all_within(contests.iter().map(|contest| &contest.speedup));
            format!("Partitioned and unpartitioned are equal {within} {scale}.")
        }
        (None, Some(wins)) => format!("Partitioning wins {scale}{}.", on(wins)),
        (Some(loses), None) => format!("The unpartitioned layout wins {scale}{}.", on(loses)),
        (Some(loses), Some(wins)) => format!("Partitioning wins {scale} on {wins}, and loses on {loses}."),
    };
    let weight = Weight::of(&clearest.speedup);
    let columns =
        [Column::text("Best unpartitioned"), Column::text("Best partitioned"), Column::number("Partitioned is")];
    let table = Table::new(columns, contests.iter().map(|contest| row(analysis, contest)));
    let (weight, found) = tabulated(weight, headline, table, turning_points);
    Topic::default().with([(weight, Finding { section: Some("latency"), ..found })])
}

fn strength(contest: &Comparison) -> f64 {
    if contest.speedup.is_measurable() { contest.speedup.size() } else { 0.0 }
}

/// An engine's fastest partitioned configuration against its fastest unpartitioned one of the same formats, codec,
/// commits and storage.
fn contest(analysis: &Analysis, engine: &str) -> Option<Comparison> {
    let layout = |config: usize| analysis.layout(&analysis.config(config).layout);
    let encoding = |config: usize| {
        let name = &analysis.config(config).layout;
        (analysis.encoding(name), analysis.table_formats(name), analysis.commits(name), layout(config).storage)
    };
    let (flat, partitioned): (Vec<_>, Vec<_>) =
        analysis.ranking_on(engine).partition(|&config| layout(config).partition_by.is_empty());
    let (base, candidate) =
        flat.into_iter().cartesian_product(partitioned).find(|&(a, b)| encoding(a) == encoding(b))?;
    analysis.compare(base, candidate)
}

fn row(analysis: &Analysis, contest: &Comparison) -> Vec<Entry> {
    let side = |config, time| Entry::new(analysis.label(config)).note(seconds(time));
    let sides = [side(contest.base, contest.base_seconds), side(contest.candidate, contest.candidate_seconds)];
    sides.into_iter().chain([effect(&contest.speedup)]).collect()
}
