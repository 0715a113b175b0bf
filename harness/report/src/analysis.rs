//! What every topic starts from: the cells, the ranking, and comparisons that allow for their own number.

use std::collections::HashMap;
use std::hash::Hash;
use std::num::NonZeroUsize;
use std::sync::{Mutex, PoisonError};

use itertools::Itertools;
use layoutbench_document::chart::theme::{Color, color};
use layoutbench_document::chart::{Datum, Mark, Row};
use layoutbench_document::name;
use layoutbench_results::{
    Aggregate, Average, Cell, Cells, Comparisons, Config, Estimate, PART_RISK, RunRecord, Speedup, SummedRun,
    TableRecord, geometric_mean, mean,
};
use layoutbench_spec::{Layout, TableFormat, Variant};

/// A configuration that has a counter for no more than this share of the queries counts as not giving it.
const LEAST_COUNTED: f64 = 0.5;

pub type Counter = fn(&Cell) -> Option<f64>;
pub type Part = fn(&Config) -> &str;
pub const PARTS: [Part; 3] = [|config| &config.layout, |config| &config.engine, |config| &config.variant];

/// Configurations and queries go by their positions in the record.
pub struct Analysis<'a> {
    pub record: &'a RunRecord,
    pub cells: &'a Cells,
    /// The queries that all ranked configurations completed. Every aggregate is over these.
    pub shared: Vec<usize>,
    /// Fastest first.
    pub ranking: Vec<usize>,
    pub comparisons: Comparisons<'a>,
    /// The weighted total time of the shared queries.
    pub totals: Aggregate,
    latencies: Vec<Option<Estimate>>,
    /// Each query alone, also for unranked configurations.
    by_query: Vec<Aggregate>,
    caches: Vec<CacheState>,
    labels: Vec<String>,
    /// What [`Self::counted`] has found, by the address of the counter.
    counted: Mutex<HashMap<usize, Vec<usize>>>,
}

/// What the samples confirm, whatever the workload asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum CacheState {
    Warm,
    PartlyCold,
    Cold,
}

#[derive(Debug, Clone, Copy)]
pub struct Comparison {
    pub base: usize,
    pub candidate: usize,
    pub base_seconds: f64,
    pub candidate_seconds: f64,
    pub speedup: Speedup,
}

impl<'a> Analysis<'a> {
    pub fn new(run: &'a SummedRun) -> Self {
        let (record, cells) = (&run.record, &run.cells);
        let configs = 0..record.configs.len();
        let comparisons = cells.comparisons(record);
        let (shared, ranking) = (comparisons.shared.clone(), comparisons.ranking.clone());
        let latency = |config| comparisons.overall.figure(config).filter(|_| ranking.contains(&config));
        let latencies = configs.clone().map(latency).collect();
        let alone = |query| comparisons.aggregate(&[query], Average::Geometric);
        let by_query = (0..record.queries.len()).map(alone).collect();
        let totals = comparisons.aggregate(&shared, Average::Total);
        let caches = configs.map(|config| CacheState::of(cells.of(config))).collect();
        let (labels, counted) = (Vec::new(), Mutex::default());
        let mut analysis =
            Self { record, cells, shared, ranking, comparisons, totals, latencies, by_query, caches, labels, counted };
        analysis.labels = analysis.labels_among(&analysis.configs().collect_vec());
        analysis
    }

    /// Labels without the parts that all of `configs` have in common.
    pub fn labels_among(&self, configs: &[usize]) -> Vec<String> {
        let differs =
            |part: &Part| configs.len() == 1 || !configs.iter().map(|&config| part(self.config(config))).all_equal();
        let varying = PARTS.into_iter().filter(differs).collect_vec();
        let mixed = self.cache().is_none();
        let label = |&config: &usize| {
            let label = varying.iter().map(|part| part(self.config(config))).join(" / ");
            let cache = (mixed && self.is_ranked(config)).then(|| self.caches[config].word());
            with_notes(label, [self.reading(config), cache])
        };
        configs.iter().map(label).collect()
    }

    /// A label for something that `config` is part of, marked if it does not read the files as the others do.
    pub fn marked(&self, label: &str, config: usize) -> String {
        with_notes(label.into(), [self.reading(config)])
    }

    fn reading(&self, config: usize) -> Option<&'static str> {
        if self.record.configs[config].has_loaded_rows {
            return Some("loaded rows, no files");
        }
        (self.storage(config).is_some() && !self.is_all_simulated()).then_some("simulated")
    }

    /// An engine's ranked configurations, fastest first.
    pub fn ranking_on(&self, engine: &str) -> impl Iterator<Item = usize> {
        self.ranking.iter().copied().filter(move |&config| self.config(config).engine == engine)
    }

    pub fn is_all_simulated(&self) -> bool {
        self.configs().all(|config| self.storage(config).is_some())
    }

    /// The ranked configurations, then the others.
    pub fn order(&self) -> Vec<usize> {
        self.ranking.iter().copied().chain(self.configs().filter(|&config| !self.is_ranked(config))).collect()
    }

    pub fn configs(&self) -> std::ops::Range<usize> {
        0..self.record.configs.len()
    }

    pub fn is_ranked(&self, config: usize) -> bool {
        self.latencies[config].is_some()
    }

    pub fn config(&self, config: usize) -> &'a Config {
        &self.record.configs[config].config
    }

    pub fn find(&self, wanted: &Config) -> Option<usize> {
        self.configs().find(|&config| self.config(config) == wanted)
    }

    pub fn label(&self, config: usize) -> &str {
        &self.labels[config]
    }

    /// The label, for a sentence.
    pub fn name(&self, config: usize) -> String {
        name(self.label(config))
    }

    pub fn engines(&self) -> Vec<&'a str> {
        self.configs().map(|config| self.config(config).engine.as_str()).unique().collect()
    }

    pub fn layouts(&self) -> Vec<&'a str> {
        self.configs().map(|config| self.config(config).layout.as_str()).unique().collect()
    }

    /// A layout's keys. One that consolidates another has that one's, but for the sizes of its files.
    pub fn layout(&self, name: &str) -> Layout {
        let declared = |name: &str| self.record.workload.layouts.get(name).cloned().unwrap_or_default();
        let own = declared(name);
        let Some(source) = own.consolidates.as_deref().map(declared) else { return own };
        Layout {
            format: source.format,
            table_format: source.table_format,
            codec: own.codec.or(source.codec),
            partition_by: source.partition_by,
            bloom_filters: source.bloom_filters,
            storage: self.record.workload.storage(name).cloned(),
            ..own
        }
    }

    /// A layout's file formats, with the codec if all files have a known one: `parquet zstd`, or `parquet + orc`.
    pub fn encoding(&self, name: &str) -> String {
        let layout = self.layout(name);
        let formats = self.of_tables(name, |table| table.format, layout.format).into_iter().sorted().join(" + ");
        let is_known = layout.existing.is_none() || layout.codec.is_some();
        if is_known { format!("{formats} {}", layout.codec()) } else { formats }
    }

    pub fn table_formats(&self, name: &str) -> Vec<TableFormat> {
        self.of_tables(name, |table| table.table_format, self.layout(name).table_format)
    }

    /// The distinct values that a layout's tables have, or else the `declared` one.
    fn of_tables<T: Copy + Eq + Hash>(&self, name: &str, value: fn(&TableRecord) -> Option<T>, declared: T) -> Vec<T> {
        let tables = self.record.layouts.get(name).into_iter().flat_map(|layout| layout.tables.values());
        let values = tables.filter_map(value).unique().collect_vec();
        if values.is_empty() { vec![declared] } else { values }
    }

    /// How many commits wrote a layout, or the one that it consolidates.
    pub fn commits(&self, name: &str) -> Option<NonZeroUsize> {
        let own = self.layout(name);
        own.consolidates.map_or(own.commits, |original| self.layout(&original).commits)
    }

    pub fn variant(&self, config: usize) -> Variant {
        self.record.workload.variants.get(&self.config(config).variant).cloned().unwrap_or_default()
    }

    /// A sum over a layout's tables.
    pub fn stored(&self, layout: &str, size: fn(&TableRecord) -> u64) -> Option<f64> {
        Some(self.record.layouts.get(layout)?.tables.values().map(size).sum::<u64>() as f64)
    }

    /// A sum over the tables that a query reads.
    pub fn available(&self, config: usize, query: usize, size: fn(&TableRecord) -> u64) -> Option<f64> {
        let tables = &self.record.layouts.get(&self.config(config).layout)?.tables;
        let read = &self.record.queries[query].tables;
        let used = tables.iter().filter(|(table, _)| read.iter().any(|name| name.eq_ignore_ascii_case(table)));
        Some(used.map(|(_, table)| size(table)).sum::<u64>() as f64).filter(|&sum| sum > 0.0)
    }

    /// The geometric mean over the shared queries.
    pub fn latency(&self, config: usize) -> Option<Estimate> {
        self.latencies[config]
    }

    /// Each configuration's latency on one query.
    pub fn of_query(&self, query: usize) -> &Aggregate {
        &self.by_query[query]
    }

    /// The time to run each shared query as often as its weight says.
    pub fn total(&self, config: usize) -> Option<f64> {
        Some(self.totals.figure(config).filter(|_| self.is_ranked(config))?.value())
    }

    /// The same for one query of that mix. Seconds add up, so savings and rates go by this.
    pub fn mean_seconds(&self, config: usize) -> Option<f64> {
        Some(self.total(config)? / self.shared.iter().map(|&query| self.record.queries[query].weight).sum::<f64>())
    }

    /// The shared queries for which each configuration that gives this counter at all has it. Means are over these, so
    /// that they compare.
    pub fn counted(&self, counter: Counter) -> Vec<usize> {
        let mut known = self.counted.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(counter as usize).or_insert_with(|| self.find_counted(counter)).clone()
    }

    fn find_counted(&self, counter: Counter) -> Vec<usize> {
        let counting = self.ranking.iter().copied().filter(|&config| self.gives(config, counter)).collect_vec();
        let is_counted =
            |&query: &usize| counting.iter().all(|&config| counter(self.cells.get(config, query)).is_some());
        self.shared.iter().copied().filter(is_counted).collect()
    }

    fn gives(&self, config: usize, counter: Counter) -> bool {
        let given = self.shared.iter().filter(|&&query| counter(self.cells.get(config, query)).is_some()).count();
        self.is_ranked(config) && given as f64 > LEAST_COUNTED * self.shared.len() as f64
    }

    /// Of each of those queries, unless the configuration is unranked or does not give the counter.
    pub fn figures(&self, config: usize, counter: Counter) -> Option<Vec<f64>> {
        if !self.gives(config, counter) {
            return None;
        }
        self.counted(counter).into_iter().map(|query| counter(self.cells.get(config, query))).collect()
    }

    pub fn mean(&self, config: usize, counter: Counter) -> Option<f64> {
        mean(self.figures(config, counter)?)
    }

    /// The geometric mean of a time.
    pub fn typical(&self, config: usize, counter: Counter) -> Option<f64> {
        // A clock that ticks coarsely reads zero for a short query, and one zero would make the whole mean zero.
        let figures = self.figures(config, counter)?;
        let least = figures.iter().copied().filter(|&value| value > 0.0).min_by(f64::total_cmp).unwrap_or(0.0);
        geometric_mean(figures.iter().map(|value| value.max(least / 2.0)))
    }

    /// The latency, and what a new process adds to it. Rounds start with different queries, whose own times would not
    /// compare with the latency of all.
    pub fn first_query(&self, config: usize) -> Option<f64> {
        Some(self.latency(config)?.value() + self.cells.times.start_up_seconds(config)?)
    }

    /// `None` when the ranked configurations differ in it.
    pub fn cache(&self) -> Option<CacheState> {
        let mut states = self.ranking.iter().map(|&config| self.caches[config]);
        let first = states.next().unwrap_or(CacheState::Warm);
        states.all(|state| state == first).then_some(first)
    }

    /// By the geometric mean over the shared queries.
    pub fn compare(&self, base: usize, candidate: usize) -> Option<Comparison> {
        self.comparison(base, candidate, &self.comparisons.overall, self.comparisons.risk(base, candidate))
    }

    /// By another `figure`, as one of `tests` such comparisons in its topic.
    pub fn compare_on(&self, base: usize, candidate: usize, figure: &Aggregate, tests: usize) -> Option<Comparison> {
        self.comparison(base, candidate, figure, PART_RISK / tests.max(1) as f64)
    }

    /// By the weighted total time.
    pub fn compare_totals(&self, base: usize, candidate: usize) -> Option<Comparison> {
        self.compare_on(base, candidate, &self.totals, self.ranked_pairs())
    }

    /// A pair that is picked for its times is picked from this many.
    pub fn ranked_pairs(&self) -> usize {
        self.ranking.len() * self.ranking.len().saturating_sub(1) / 2
    }

    fn comparison(&self, base: usize, candidate: usize, figure: &Aggregate, risk: f64) -> Option<Comparison> {
        let alike = self.caches[base] == self.caches[candidate] && self.caches[base] != CacheState::PartlyCold;
        if !alike || !self.is_ranked(base) || !self.is_ranked(candidate) {
            return None;
        }
        let (base_seconds, candidate_seconds) = (figure.figure(base)?.value(), figure.figure(candidate)?.value());
        let speedup = Speedup::new(&figure.ratio(base, candidate)?, risk);
        Some(Comparison { base, candidate, base_seconds, candidate_seconds, speedup })
    }

    /// Colour groups rows: by engine, else by layout, else by table format, else by format.
    pub fn color(&self, config: usize) -> Color {
        let (config, engines, layouts) = (self.config(config), self.engines(), self.layouts());
        let place = |all: &[&str], own: &str| all.iter().position(|name| *name == own).unwrap_or(0);
        color(if engines.len() > 1 {
            place(&engines, &config.engine)
        } else if layouts.len() < self.configs().len() {
            place(&layouts, &config.layout)
        } else if !layouts.iter().map(|layout| self.layout(layout).table_format).all_equal() {
            self.layout(&config.layout).table_format as usize
        } else {
            self.layout(&config.layout).format as usize
        })
    }

    pub fn rows(&self, configs: &[usize]) -> Vec<Row> {
        configs.iter().map(|&config| Row { label: self.label(config).into(), color: self.color(config) }).collect()
    }
}

fn with_notes(label: String, notes: impl IntoIterator<Item = Option<&'static str>>) -> String {
    match notes.into_iter().flatten().join(", ") {
        notes if notes.is_empty() => label,
        notes => format!("{label} ({notes})"),
    }
}

impl CacheState {
    fn of(cells: &[Cell]) -> Self {
        if cells.iter().all(|cell| cell.cold_samples == 0) {
            Self::Warm
        } else if cells.iter().all(|cell| cell.cold_samples == cell.seconds.len()) {
            Self::Cold
        } else {
            Self::PartlyCold
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Warm => "warm",
            Self::PartlyCold => "partly cold",
            Self::Cold => "cold",
        }
    }
}

/// A bar for a figure that an engine may not give.
pub fn bar(value: Option<f64>, format: fn(f64) -> String) -> Datum {
    value.map_or_else(
        || Datum::new(Mark::Absent, "not reported"),
        |value| Datum::new(Mark::Bar(value, None), format(value)),
    )
}
