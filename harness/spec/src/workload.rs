//! The YAML file that names a dataset, layouts, engines, variants and queries.

use std::num::NonZeroU32;
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::list::{map, names_or_map, one_or_many};
use crate::{Capacity, EngineOptions, Growth, Layout, Storage, Variant};

pub(crate) const MAX_RUNS: u32 = 1_000_000;

/// More processes than this add little to an interval, and each repeats the warm-up.
const DEFAULT_ROUNDS: u32 = 5;
/// Where a number of samples is needed, and the workload gives none.
const DEFAULT_RUNS: u32 = 5;
const DEFAULT_PRECISION: f64 = 0.05;

/// What layoutbench measures: each query on each layout, engine and variant.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "schema", schemars(extend("required" = ["dataset", "queries"])))]
pub struct Workload {
    /// Names the report and the run's folder. By default, the file's stem.
    pub name: String,
    /// One sentence for the top of the report.
    pub description: Option<String>,
    /// `tpcds`, `tpch`, `events`, `events-day`, a dataset file, or a folder or file of your own tables.
    pub dataset: String,
    /// The dataset's scale: 1 is a gigabyte of TPC-DS or TPC-H, ten million events, or all of your own rows.
    #[cfg_attr(feature = "schema", schemars(extend("exclusiveMinimum" = 0)))]
    pub scale: f64,
    /// What a larger scale adds: more `rows` over the same dates, which is the default, or a longer `history`.
    #[serde(skip_serializing_if = "Growth::is_rows")]
    pub growth: Growth,
    /// The tables to generate; those that the queries use when empty.
    #[serde(deserialize_with = "one_or_many")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::names"))]
    pub tables: Vec<String>,
    /// How the rows lie in files, under names of your choice.
    #[serde(deserialize_with = "map")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::map::<Layout>"))]
    pub layouts: IndexMap<String, Layout>,
    /// What runs the SQL: names that `layoutbench engines` lists, or a map from names to options.
    #[serde(deserialize_with = "names_or_map")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::names_or_map::<EngineOptions>"))]
    pub engines: IndexMap<String, EngineOptions>,
    /// Engine settings to compare, under names of your choice.
    #[serde(deserialize_with = "map")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::map::<Variant>"))]
    pub variants: IndexMap<String, Variant>,
    /// Built-in suites, folders of `.sql` files, or single queries of either.
    #[serde(deserialize_with = "one_or_many")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::names"))]
    pub queries: Vec<String>,
    /// How often queries run, by their names or those of their files, in place of the weights in the files.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub weights: IndexMap<String, f64>,
    /// The most time to spend measuring, such as `2m`. By default, one minute or what five rounds take.
    #[serde(with = "crate::units::optional_time", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::time"))]
    pub budget: Option<Duration>,
    /// Measuring stops once the ratios are known to within this much, by default `5%`.
    #[serde(with = "crate::units::optional_percentage", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::percentage"))]
    pub precision: Option<f64>,
    /// Exactly this many measured samples of each cell, unless there is a `budget` or a `precision`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = MAX_RUNS)))]
    pub runs: Option<u32>,
    /// The fresh processes over which those `runs` are spread.
    pub rounds: Option<NonZeroU32>,
    /// What the caches hold when a sample starts.
    pub cache: Cache,
    /// The most time for one query, such as `5m`.
    #[serde(with = "crate::units::time")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::time"))]
    pub timeout: Duration,
    /// Seeds the order of each round.
    pub seed: u64,
    /// What `layoutbench capacity` studies. Other commands ignore it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity: Option<Capacity>,
}

impl Default for Workload {
    fn default() -> Self {
        Self {
            name: String::new(),
            description: None,
            dataset: String::new(),
            scale: 1.0,
            growth: Growth::Rows,
            tables: Vec::new(),
            layouts: IndexMap::from([("flat".to_owned(), Layout::default())]),
            engines: IndexMap::from([("datafusion".to_owned(), EngineOptions::default())]),
            variants: IndexMap::from([("default".to_owned(), Variant::default())]),
            queries: Vec::new(),
            weights: IndexMap::new(),
            budget: None,
            precision: None,
            runs: None,
            rounds: None,
            cache: Cache::Warm,
            timeout: Duration::from_secs(300),
            seed: 1,
            capacity: None,
        }
    }
}

impl Workload {
    /// The dataset and its size, for a report.
    pub fn data_title(&self) -> String {
        match self.growth {
            Growth::Rows => format!("{} at scale {}", self.dataset, self.scale),
            Growth::History => format!("{} with a history of scale {}", self.dataset, self.scale),
        }
    }

    /// Whether the number of samples is fixed, and not left to a budget and a precision.
    pub fn has_fixed_runs(&self) -> bool {
        (self.runs.is_some() || self.rounds.is_some()) && self.budget.is_none() && self.precision.is_none()
    }

    /// The measured samples of each cell, where their number is fixed.
    pub fn runs(&self) -> u32 {
        self.runs.unwrap_or(DEFAULT_RUNS)
    }

    /// How many of those fall into each round. A cold sample has a process to itself, so there each is a round.
    pub fn runs_by_round(&self) -> Vec<u32> {
        let rounds = match self.cache {
            Cache::Warm => self.rounds.map_or(DEFAULT_ROUNDS, NonZeroU32::get).min(self.runs()),
            Cache::Cold => self.runs(),
        };
        (0..rounds).map(|round| self.runs() / rounds + u32::from(round < self.runs() % rounds)).collect()
    }

    /// Half the width of the intervals to reach, as a fraction.
    pub fn precision(&self) -> f64 {
        self.precision.unwrap_or(DEFAULT_PRECISION)
    }

    /// The simulated store that serves `layout`. A consolidation that names none has its original's.
    pub fn storage(&self, layout: &str) -> Option<&Storage> {
        let layout = self.layouts.get(layout)?;
        layout.storage.as_ref().or_else(|| self.layouts.get(layout.consolidates.as_ref()?)?.storage.as_ref())
    }

    /// The layout whose files `name` reads. Layouts that differ only in their storage share one set.
    pub fn files_of<'a>(&'a self, name: &'a str) -> &'a str {
        let files = |name: &str| {
            let layout = self.layouts[name].without_storage();
            let consolidates = layout.consolidates.as_deref().map(|source| self.files_of(source).to_owned());
            Layout { consolidates, ..layout }
        };
        if self.storage(name).is_none() {
            return name;
        }
        // A generated layout is never compared with a consolidation, whose files depend on this function.
        let is_derived = |name: &str| self.layouts[name].consolidates.is_some();
        let peers = self.layouts.keys().filter(|other| is_derived(other) == is_derived(name));
        let twins = peers.filter(|other| files(other) == files(name));
        twins.min_by_key(|twin| self.storage(twin).is_some()).map_or(name, String::as_str)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Cache {
    /// The process has run the query before, and the files are in the page cache.
    #[default]
    Warm,
    /// A fresh process, and files confirmed to be out of the page cache.
    Cold,
}
