//! From a variant's neutral switches to an engine's own settings.

use anyhow::{Result, bail};
use indexmap::IndexMap;
use layoutbench_spec::{RuntimeFilters, Setting, Variant};
use minijinja::Value;
use serde::Deserialize;

use crate::sql::Unsupported;

/// Settings whose names and values are templates. A value that is null or comes out blank sets nothing.
pub(crate) type Settings = IndexMap<String, Option<Setting>>;

/// A switch's rules by position. `any` stands for the positions that are not listed.
type Rules = IndexMap<String, Rule>;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Switches {
    runtime_filters: Rules,
    min_max_skipping: Rules,
    threads: Rules,
    memory: Rules,
    vectorized: Rules,
    cost_based_optimizer: Rules,
    statistics: Rules,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "a map of settings, or a sentence that says why the engine cannot do this")]
enum Rule {
    Unsupported(String),
    Settings(Settings),
}

/// Where a variant puts a switch: the key of its rule, and the `value` of the rule's templates.
type Position = (&'static str, Value);

impl Switches {
    /// The settings and the `value` for each switch that `variant` sets.
    pub fn choose(&self, variant: &Variant) -> Result<Vec<(&Settings, Value)>> {
        self.choose_or(variant, Some("the engine's profile has no such switch"))
    }

    /// The same for those of them that have a rule here.
    pub fn choose_listed(&self, variant: &Variant) -> Result<Vec<(&Settings, Value)>> {
        self.choose_or(variant, None)
    }

    /// The same for those of them that the engine can follow.
    pub fn choose_possible(&self, variant: &Variant) -> Vec<(&Settings, Value)> {
        let possible = self.rules_for(variant).into_iter().filter_map(|(_, rule, value)| match rule? {
            Rule::Settings(settings) => Some((settings, value)),
            Rule::Unsupported(_) => None,
        });
        possible.collect()
    }

    fn choose_or(&self, variant: &Variant, refusal_of_unlisted: Option<&str>) -> Result<Vec<(&Settings, Value)>> {
        let mut chosen = Vec::new();
        for (name, rule, value) in self.rules_for(variant) {
            let refusal = match rule {
                Some(Rule::Settings(settings)) => {
                    chosen.push((settings, value));
                    continue;
                }
                Some(Rule::Unsupported(reason)) => Some(reason.as_str()),
                None => refusal_of_unlisted,
            };
            if let Some(reason) = refusal {
                bail!(Unsupported(format!("`{name}: {value}`: {reason}")));
            }
        }
        Ok(chosen)
    }

    /// The name, the rule if there is one, and the `value` of each switch that `variant` sets.
    fn rules_for(&self, variant: &Variant) -> Vec<(&'static str, Option<&Rule>, Value)> {
        let set = self.with(variant).into_iter().filter_map(|(name, rules, position)| {
            let (key, value) = position?;
            Some((name, rules.get(key).or(rules.get("any")), value))
        });
        set.collect()
    }

    /// Whether `variant` switches statistics, and the engine has no setting for that: only collecting them or not.
    pub fn has_only_analysis_for(&self, variant: &Variant) -> bool {
        let alone = Variant { statistics: variant.statistics, ..Variant::default() };
        self.choose(&alone).is_ok_and(|chosen| chosen.iter().any(|(settings, _)| settings.is_empty()))
    }

    /// The names of the settings behind all switches, as templates.
    pub fn setting_names(&self) -> impl Iterator<Item = &String> {
        let rules = self.with(&Variant::default()).into_iter().flat_map(|(_, rules, _)| rules.values());
        rules
            .filter_map(|rule| if let Rule::Settings(settings) = rule { Some(settings.keys()) } else { None })
            .flatten()
    }

    fn with(&self, variant: &Variant) -> [(&'static str, &Rules, Option<Position>); 7] {
        let flag = |on: bool| (if on { "enabled" } else { "disabled" }, Value::from(on.to_string()));
        let filters = |level| {
            let name = match level {
                RuntimeFilters::None => "none",
                RuntimeFilters::Prune => "prune",
                RuntimeFilters::Full => "full",
            };
            (name, Value::from(name))
        };
        [
            ("runtime_filters", &self.runtime_filters, variant.runtime_filters.map(filters)),
            ("min_max_skipping", &self.min_max_skipping, variant.min_max_skipping.map(flag)),
            ("threads", &self.threads, variant.threads.map(|count| ("any", count.get().into()))),
            ("memory", &self.memory, variant.memory.map(|size| ("any", size.as_u64().into()))),
            ("vectorized", &self.vectorized, variant.vectorized.map(flag)),
            ("cost_based_optimizer", &self.cost_based_optimizer, variant.cost_based_optimizer.map(flag)),
            ("statistics", &self.statistics, variant.statistics.map(flag)),
        ]
    }
}
