//! Each variant against its baseline, on the same layout and engine.

use indexmap::IndexMap;
use itertools::Itertools;
use layoutbench_spec::RuntimeFilters;
use layoutbench_spec::format::{bytes, count, duration};
use serde::Serialize;
use serde_json::Value;

use crate::analysis::{Analysis, Comparison, Counter};
use crate::topic::Weight;

/// Counters vary a little between executions, for instance when a `LIMIT` stops a scan.
const COUNTER_TOLERANCE: f64 = 1.01;

pub struct Effect {
    pub base: usize,
    pub candidate: usize,
    /// `None` when either is unranked.
    pub comparison: Option<Comparison>,
    /// The settings that differ, with the candidate's values.
    pub changes: IndexMap<String, String>,
    /// The base has runtime filters off, and the candidate has not.
    pub is_pruning: bool,
}

/// All effects, from the greatest gain to the greatest loss.
pub fn effects(analysis: &Analysis) -> Vec<Effect> {
    let place = |&config: &usize| (&analysis.config(config).layout, &analysis.config(config).engine);
    let groups = analysis.configs().chunk_by(place);
    let pairs = groups.into_iter().flat_map(|(_, group)| pairs(analysis, &group.collect_vec())).collect_vec();
    let effect = |(base, candidate)| Effect {
        base,
        candidate,
        comparison: analysis.compare(base, candidate),
        changes: changes(analysis, base, candidate),
        is_pruning: filters_are_off(analysis, base) && !filters_are_off(analysis, candidate),
    };
    pairs.into_iter().map(effect).sorted_by(|a, b| b.factor().total_cmp(&a.factor())).collect()
}

/// The baseline is the first variant. But runtime filters are measured against a variant without them,
/// unless the workload tunes one setting at a time and all effects must have the same base to be ranked.
fn pairs(analysis: &Analysis, group: &[usize]) -> Vec<(usize, usize)> {
    let first = group[0];
    let single_changes =
        group.iter().filter_map(|&other| changes(analysis, first, other).into_keys().exactly_one().ok());
    let is_tuning = single_changes.unique().count() > 2;
    let (off, on): (Vec<usize>, Vec<usize>) = group.iter().partition(|&&config| filters_are_off(analysis, config));
    if is_tuning || off.is_empty() {
        return group[1..].iter().map(|&other| (first, other)).collect();
    }
    let distance = |base, config| (settings_apart(analysis, base, config), changes(analysis, base, config).len());
    let nearest = |&config: &usize| Some((*off.iter().min_by_key(|&&base| distance(base, config))?, config));
    on.iter().filter_map(nearest).chain(off[1..].iter().map(|&other| (off[0], other))).collect()
}

/// In how many of the settings that the engine reported the two configurations differ.
pub fn settings_apart(analysis: &Analysis, base: usize, candidate: usize) -> usize {
    let [before, after] = [base, candidate].map(|config| &analysis.record.configs[config].settings);
    after.iter().filter(|(name, value)| before.get(*name) != Some(value)).count()
}

pub fn filters_are_off(analysis: &Analysis, config: usize) -> bool {
    analysis.variant(config).runtime_filters == Some(RuntimeFilters::None)
}

fn changes(analysis: &Analysis, base: usize, candidate: usize) -> IndexMap<String, String> {
    let (before, after) = (keys(&analysis.variant(base)), keys(&analysis.variant(candidate)));
    // A setting that one variant leaves out can still be in effect there, through one of its switches.
    let reported = |config: usize, key: &str| analysis.record.configs[config].settings.get(key);
    let is_kept = |key: &str| {
        !after.contains_key(key) && reported(base, key).is_some() && reported(base, key) == reported(candidate, key)
    };
    let changed = after.keys().chain(before.keys()).filter(|&key| before.get(key) != after.get(key) && !is_kept(key));
    changed.map(|key| (key.clone(), after.get(key).map_or("default".into(), String::clone))).collect()
}

/// The keys that are set in a variant or a layout, however many kinds of them there come to be.
pub fn keys(spec: &impl Serialize) -> IndexMap<String, String> {
    fn text(key: &str, value: &Value) -> String {
        match (key, value) {
            ("memory" | "total_memory" | "file_size" | "flush_size", Value::Number(size)) => {
                bytes(size.as_f64().unwrap_or(0.0))
            }
            ("flush", Value::String(time)) => humantime::parse_duration(time).map_or(time.clone(), duration),
            (_, Value::String(text)) => text.clone(),
            (_, Value::Array(items)) => items.iter().map(|item| text(key, item)).join(", "),
            (_, Value::Object(entries)) => {
                entries.iter().map(|(key, item)| format!("{key} {}", text(key, item))).join(", ")
            }
            _ => value.to_string(),
        }
    }
    let Ok(Value::Object(mut entries)) = serde_json::to_value(spec) else { return IndexMap::new() };
    if let Some(Value::Object(own)) = entries.remove("settings") {
        entries.extend(own);
    }
    entries.iter().map(|(key, value)| (key.clone(), text(key, value))).collect()
}

pub fn describe(keys: &IndexMap<String, String>) -> String {
    keys.iter().map(|(key, value)| format!("{key}: {value}")).join("; ")
}

fn differ(a: f64, b: f64) -> bool {
    a.max(b) > a.min(b) * COUNTER_TOLERANCE
}

impl Effect {
    pub fn factor(&self) -> f64 {
        self.comparison.map_or(0.0, |comparison| comparison.speedup.factor)
    }

    pub fn weight(&self) -> Weight {
        self.comparison.map_or(Weight::Aside, |comparison| Weight::of(&comparison.speedup))
    }

    /// Whether the variant changes a switch that exists to read less.
    pub fn is_about_reading(&self) -> bool {
        ["runtime_filters", "min_max_skipping"].iter().any(|&switch| self.changes.contains_key(switch))
    }

    /// Whether any query's counters changed. `None` without counters.
    pub fn changed_reads(&self, analysis: &Analysis) -> Option<bool> {
        let changed = |counter: Counter| {
            let (before, after) = (analysis.figures(self.base, counter)?, analysis.figures(self.candidate, counter)?);
            Some(before.iter().zip(after).any(|(&a, b)| differ(a, b)))
        };
        [changed(|cell| cell.files_read), changed(|cell| cell.bytes_read)].into_iter().flatten().max()
    }

    /// The mean per query of the base and of the candidate, as text.
    pub fn files(&self, analysis: &Analysis) -> Option<(String, String)> {
        self.counter(analysis, |cell| cell.files_read, count)
    }

    pub fn bytes(&self, analysis: &Analysis) -> Option<(String, String)> {
        self.counter(analysis, |cell| cell.bytes_read, bytes)
    }

    fn counter(&self, analysis: &Analysis, counter: Counter, format: fn(f64) -> String) -> Option<(String, String)> {
        Some((format(analysis.mean(self.base, counter)?), format(analysis.mean(self.candidate, counter)?)))
    }
}
