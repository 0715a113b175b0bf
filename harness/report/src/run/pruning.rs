//! What runtime filters buy.

use indexmap::IndexMap;
use itertools::Itertools;
use layoutbench_results::{Speedup, Verdict};
use layoutbench_spec::RuntimeFilters;
use layoutbench_spec::format::{counted, factor, list};

use super::analysis::Analysis;
use super::effects::{Effect, describe, effects, settings_apart};
use super::wording::{bounds, change, claim, names, verdict};
use super::{Topic, Weight, finding, variants};
use crate::document::{Block, Column, Entry, Finding, Table, Tone, name};

/// Layouts that a finding spells out.
const LISTED: usize = 4;
/// Reading less than this share of the bytes is worth a mention.
const FEWER_BYTES: f64 = 0.95;

pub fn topic(analysis: &Analysis) -> Topic {
    let effects = effects(analysis).into_iter().filter(|effect| effect.is_pruning).collect_vec();
    let measured = effects.iter().filter(|effect| effect.comparison.is_some()).collect_vec();
    if measured.is_empty() {
        return Topic::default();
    }
    let groups = Groups::new(analysis, &measured);
    let mut blocks = variants::blocks(analysis, "runtime-filters", "What runtime filters buy", &effects);
    blocks.extend(groups.table(analysis, &measured));
    let by_engine = measured.iter().map(|effect| &analysis.config(effect.base).engine).unique().count() > 1;
    let found = if by_engine {
        across_engines(analysis, &measured, &groups)
    } else {
        across_layouts(analysis, &measured, &groups)
    };
    Topic::new("runtime-filters", "Runtime filters", blocks).with([found])
}

/// DataFusion has one switch for dropping rows in the scan, whether a join or the query itself gives the filter.
fn caveat(analysis: &Analysis, effects: &[&Effect]) -> Option<String> {
    let is_mixed = |effect: &&&Effect| {
        analysis.variant(effect.candidate).runtime_filters == Some(RuntimeFilters::Full)
            && settings_apart(analysis, effect.base, effect.candidate) > 1
    };
    let variant = name(&analysis.config(effects.iter().find(is_mixed)?.candidate).variant);
    Some(format!(
        "{variant} can also move a query's own filters into the scan, so its effect need not all be the joins'."
    ))
}

/// `effects` starts with the greatest gain.
fn across_layouts(analysis: &Analysis, effects: &[&Effect], groups: &Groups) -> (Weight, Finding) {
    let layout = |effect: &Effect| analysis.config(effect.base).layout.as_str();
    let with = |verdict| effects.iter().copied().filter(move |effect| has(effect, verdict));
    let (gain, loss, group) =
        (with(Verdict::Faster).next(), with(Verdict::Slower).next_back(), groups.greatest(Verdict::Faster, |_| true));
    let on = analysis.on_engine(effects[0].base);
    let (weight, headline) = match (gain.or(loss.filter(|_| group.is_none())), group) {
        (Some(effect), _) => {
            let (layout, storage) = (name(layout(effect)), analysis.on_storage(effect.base));
            (effect.weight(), format!("{} make {layout} {}{on}{storage}.", subject(&[effect]), change(effect.factor())))
        }
        (None, Some((_, _, speedup))) => {
            (Weight::Difference(speedup.factor), format!("{} speed up only some queries{on}.", subject(effects)))
        }
        _ if has(effects[0], Verdict::Untested) => {
            (Weight::Aside, format!("What runtime filters do to latency{on} is untested."))
        }
        _ if with(Verdict::TooNoisy).next().is_some() => {
            (Weight::NoDifference, format!("The run is too noisy to tell what runtime filters do to latency{on}."))
        }
        _ => (Weight::NoDifference, format!("Runtime filters make no measurable difference to latency{on}.")),
    };
    let best = gain.into_iter().chain(effects.iter().copied()).unique_by(|effect| layout(effect)).take(LISTED);
    let listed = best.chain(loss).unique_by(|effect| effect.candidate);
    let extremes = [("gain", group), ("loss", groups.greatest(Verdict::Slower, |_| true))].into_iter().filter_map(
        |(word, found)| {
            let (effect, group, speedup) = found?;
            let (subject, place) = (groups.subject(group), analysis.name(effects[effect].candidate));
            Some(format!("The greatest {word} is for {subject} on {place}: {}.", verdict(speedup)))
        },
    );
    finding(
        weight,
        headline,
        listed.map(|effect| sentence(analysis, effect)).chain(extremes).chain(caveat(analysis, effects)),
    )
}

/// `effects` starts with the greatest gain.
fn across_engines(analysis: &Analysis, effects: &[&Effect], groups: &Groups) -> (Weight, Finding) {
    let engine = |effect: &Effect| analysis.config(effect.base).engine.as_str();
    let with = |verdict| effects.iter().copied().filter(move |effect| has(effect, verdict));
    let gains = with(Verdict::Faster).unique_by(|effect| engine(effect)).collect_vec();
    let losers = names(with(Verdict::Slower).map(engine));
    let best_group = |own: &str| groups.greatest(Verdict::Faster, |effect| engine(effects[effect]) == own);
    let engines = gains.iter().chain(effects).map(|effect| engine(effect)).unique().collect_vec();
    let partly = engines[gains.len()..].iter().copied().filter(|own| best_group(own).is_some());
    let partly = Some(names(partly)).filter(|names| !names.is_empty()).map(|names| format!("some queries on {names}"));
    let (weight, headline) = match gains.first() {
        Some(greatest) => {
            let gains = gains.iter().map(|it| format!("{} by up to {}", name(engine(it)), factor(it.factor())));
            let partly = partly.map(|partly| format!(", and {partly}")).unwrap_or_default();
            (greatest.weight(), format!("{} speed up {} overall{partly}.", subject(effects), list(gains, LISTED)))
        }
        None if partly.is_some() => {
            (Weight::Difference(1.0), format!("{} speed up only {}.", subject(effects), partly.unwrap_or_default()))
        }
        None if !losers.is_empty() => (
            Weight::NoDifference,
            format!("Runtime filters measurably speed up no engine, and can slow down {losers}."),
        ),
        None if effects.iter().any(|effect| effect.weight() == Weight::Aside) => {
            (Weight::NoDifference, "The run cannot tell whether runtime filters speed up any engine.".into())
        }
        None => (Weight::NoDifference, "Runtime filters measurably speed up no engine.".into()),
    };
    let sentences = engines.iter().map(|&own| {
        let most = best_group(own).map(|(effect, group, speedup)| {
            let (effect, subject) = (effects[effect], groups.subject(group));
            let layout = name(&analysis.config(effect.base).layout);
            format!(" The greatest gain is for {subject} on {layout}: {}.", verdict(speedup))
        });
        on_engine(analysis, &effects.iter().copied().filter(|it| engine(it) == own).collect_vec())
            + &most.unwrap_or_default()
    });
    finding(weight, headline, sentences.chain(caveat(analysis, effects)))
}

/// One engine's greatest gain on each layout, its greatest loss, and the layouts with neither.
fn on_engine(analysis: &Analysis, effects: &[&Effect]) -> String {
    let layout = |effect: &Effect| analysis.config(effect.base).layout.as_str();
    let with = |verdict| effects.iter().copied().filter(move |effect| has(effect, verdict));
    let variant = |effect: &&Effect| candidate(analysis, effect);
    let result = |effect: &Effect| {
        let result = effect.comparison.map(|comparison| verdict(&comparison.speedup)).unwrap_or_default();
        format!("{} {result}", name(&analysis.marked(layout(effect), effect.base)))
    };
    let gains = with(Verdict::Faster).unique_by(|effect| layout(effect)).take(LISTED);
    let by_variant = gains.chain(with(Verdict::Slower).next_back()).chunk_by(variant);
    let mut clauses = by_variant
        .into_iter()
        .map(|(variant, own)| format!("{variant} makes {}", list(own.map(result), LISTED)))
        .collect_vec();
    let mut told = with(Verdict::Faster).chain(with(Verdict::Slower)).map(layout).collect_vec();
    let rest = [
        (Verdict::Untested, "untested"),
        (Verdict::TooNoisy, "too noisy to tell"),
        (Verdict::NoMeasurableDifference, "no measurable difference"),
    ];
    for (verdict, words) in rest {
        let layouts = with(verdict).map(layout).filter(|layout| !told.contains(layout)).collect_vec();
        clauses.extend((!layouts.is_empty()).then(|| format!("{words} on {}", names(layouts.iter().copied()))));
        told.extend(layouts);
    }
    let kept = |effect: &Effect| {
        let [before, after] = [effect.base, effect.candidate].map(|config| analysis.mean(config, |it| it.bytes_read));
        after.zip(before).map_or(1.0, |(after, before)| after / before)
    };
    let leanest = effects.iter().filter(|effect| kept(effect) < FEWER_BYTES).min_by(|a, b| kept(a).total_cmp(&kept(b)));
    let reads = leanest.and_then(|effect| {
        let (before, after) = effect.bytes(analysis)?;
        Some(format!(" Reads fall most on {}: from {before} to {after} per query.", name(layout(effect))))
    });
    let engine = name(&analysis.config(effects[0].base).engine);
    format!("On {engine}: {}.{}", clauses.join("; "), reads.unwrap_or_default())
}

/// The effect of a variant that changes more than the filters is not the filters' alone.
fn subject(effects: &[&Effect]) -> &'static str {
    if effects.iter().any(|effect| effect.changes.len() > 1) {
        "Runtime filters and other settings"
    } else {
        "Runtime filters"
    }
}

/// The variant, with its changes if they are more than the filters.
fn candidate(analysis: &Analysis, effect: &Effect) -> String {
    let variant = name(&analysis.config(effect.candidate).variant);
    if effect.changes.len() > 1 { format!("{variant} ({})", describe(&effect.changes)) } else { variant }
}

fn has(effect: &Effect, verdict: Verdict) -> bool {
    effect.comparison.is_some_and(|comparison| comparison.speedup.verdict() == verdict)
}

fn sentence(analysis: &Analysis, effect: &Effect) -> String {
    let place = analysis.marked(&analysis.config(effect.base).layout, effect.base);
    let result = effect.comparison.map(|comparison| verdict(&comparison.speedup)).unwrap_or_default();
    let (candidate, base) = (candidate(analysis, effect), name(&analysis.config(effect.base).variant));
    format!("On {}, {candidate} against {base}: {result}{}.", name(&place), effect.reads(analysis))
}

/// Each effect on each label's queries, or on each query where there are no labels.
struct Groups<'a> {
    are_labels: bool,
    queries: IndexMap<&'a str, Vec<usize>>,
    /// By effect, then by group.
    speedups: Vec<Vec<Option<Speedup>>>,
}

impl<'a> Groups<'a> {
    fn new(analysis: &Analysis<'a>, effects: &[&Effect]) -> Self {
        let all = &analysis.record.queries;
        let are_labels = all.iter().any(|query| !query.labels.is_empty());
        let mut queries = IndexMap::<&str, Vec<usize>>::new();
        for &index in &analysis.shared {
            let groups = if are_labels { &all[index].labels } else { std::slice::from_ref(&all[index].name) };
            groups.iter().for_each(|group| queries.entry(group).or_default().push(index));
        }
        queries.retain(|_, members| members.len() < analysis.shared.len());
        let tests = queries.len() * effects.len();
        let latencies = queries.values().map(|members| analysis.cells.latencies(members)).collect_vec();
        let speedups = |effect: &&Effect| {
            let compare = |own: &Vec<_>| analysis.compare_on(effect.base, effect.candidate, own, tests);
            latencies.iter().map(|own| Some(compare(own)?.speedup)).collect()
        };
        Self { are_labels, speedups: effects.iter().map(speedups).collect(), queries }
    }

    /// The effect, the group and the speed-up that go furthest in a direction, `among` some of the effects.
    fn greatest(&self, direction: Verdict, among: impl Fn(usize) -> bool) -> Option<(usize, usize, &Speedup)> {
        (0..self.speedups.len())
            .filter(|&effect| among(effect))
            .cartesian_product(0..self.queries.len())
            .filter_map(|(effect, group)| Some((effect, group, self.speedups[effect][group].as_ref()?)))
            .filter(|(.., speedup)| speedup.verdict() == direction)
            .max_by(|a, b| a.2.size().total_cmp(&b.2.size()))
    }

    fn subject(&self, group: usize) -> String {
        let label = name(self.queries.keys()[group]);
        if self.are_labels {
            format!("the {} labelled {label}", counted(self.queries[group].len(), "query"))
        } else {
            label
        }
    }

    fn table(&self, analysis: &Analysis, effects: &[&Effect]) -> Option<Block> {
        if !self.are_labels || self.queries.is_empty() {
            return None;
        }
        let entry = |speedup: &Option<Speedup>| match speedup {
            Some(speedup) if speedup.is_measurable() => {
                let tone = if speedup.factor > 1.0 { Tone::Good } else { Tone::Heat(2) };
                Entry::new(claim(speedup)).note(bounds(speedup)).tone(tone)
            }
            Some(speedup) => Entry::new(variants::caveat(speedup)).tone(Tone::Muted),
            None => Entry::default(),
        };
        let columns =
            self.queries.iter().map(|(label, members)| Column::number(format!("{label} ({})", members.len())));
        let rows = effects.iter().zip(&self.speedups).map(|(effect, speedups)| {
            [Entry::new(analysis.label(effect.candidate))].into_iter().chain(speedups.iter().map(entry)).collect()
        });
        let table = Table::new([Column::text("Configuration")].into_iter().chain(columns), rows);
        Some(Block::details("By what the queries exercise", vec![Block::Table(table)]))
    }
}
