//! Whether partitioning pays at all.

use itertools::Itertools;
use layoutbench_results::Verdict;
use layoutbench_spec::format::{counted, seconds};

use super::analysis::{Analysis, Comparison};
use super::wording::verdict;
use super::{Topic, Weight, finding, sweeps};
use crate::document::Finding;

pub fn topic(analysis: &Analysis) -> Topic {
    let contests = analysis.engines().into_iter().filter_map(|engine| contest(analysis, engine));
    let contests = contests.filter(|contest| contest.speedup.verdict() != Verdict::Untested).collect_vec();
    let Some(clearest) = contests.iter().max_by(|a, b| strength(a).total_cmp(&strength(b))) else {
        return Topic::default();
    };
    let wins = |verdict| contests.iter().filter(|contest| contest.speedup.verdict() == verdict).count();
    let engines = |wins| {
        if contests.len() > 1 {
            format!(" on {wins} of {}", counted(contests.len(), "engine"))
        } else {
            analysis.on_engine(clearest.base)
        }
    };
    let headline = match (wins(Verdict::Slower), wins(Verdict::Faster)) {
        (0, 0) if wins(Verdict::TooNoisy) > 0 => "The run is too noisy to tell whether partitioning pays.".into(),
        (0, 0) => "Partitioning makes no measurable difference at this scale.".into(),
        (0, partitioned) => format!("Partitioning wins at this scale{}.", engines(partitioned)),
        (unpartitioned, _) => format!("The unpartitioned layout wins at this scale{}.", engines(unpartitioned)),
    };
    let weight = Weight::of(&clearest.speedup);
    let evidence =
        contests.iter().map(|contest| sentence(analysis, contest)).chain(sweeps::turning_points(analysis, clearest));
    let (weight, found) = finding(weight, headline, evidence);
    Topic::default().with([(weight, Finding { section: Some("latency"), ..found })])
}

fn strength(contest: &Comparison) -> f64 {
    if contest.speedup.is_measurable() { contest.speedup.size() } else { 0.0 }
}

/// An engine's fastest partitioned configuration against its fastest unpartitioned one of the same format, codec and storage.
fn contest(analysis: &Analysis, engine: &str) -> Option<Comparison> {
    let layout = |config: usize| analysis.layout(&analysis.config(config).layout);
    let encoding = |config: usize| (layout(config).format, layout(config).codec(), layout(config).storage);
    let own = analysis.ranking.iter().copied().filter(|&config| analysis.config(config).engine == engine);
    let (flat, partitioned): (Vec<_>, Vec<_>) = own.partition(|&config| layout(config).partition_by.is_empty());
    let (base, candidate) =
        flat.into_iter().cartesian_product(partitioned).find(|&(a, b)| encoding(a) == encoding(b))?;
    analysis.compare(base, candidate)
}

fn sentence(analysis: &Analysis, contest: &Comparison) -> String {
    format!(
        "The best partitioned configuration, {} at {}, against the best unpartitioned, {} at {}: {}.",
        analysis.name(contest.candidate),
        seconds(contest.candidate_seconds),
        analysis.name(contest.base),
        seconds(contest.base_seconds),
        verdict(&contest.speedup)
    )
}
