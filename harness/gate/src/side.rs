//! One configuration of one run, and how far it compares with another.

use std::sync::LazyLock;

use indexmap::IndexMap;
use itertools::Itertools;
use layoutbench_document::name;
use layoutbench_results::{
    Cell, Cells, Config, ConfigRecord, Machine, Measure, Processes, RunRecord, Series, SummedRun, TableRecord,
};
use layoutbench_spec::{Hidden, Layout, Query, format};

pub struct Side<'a> {
    pub record: &'a RunRecord,
    pub config: &'a Config,
    cells: &'a Cells,
    position: Option<usize>,
}

impl<'a> Side<'a> {
    pub fn new(run: &'a SummedRun, config: &'a Config) -> Self {
        Self { record: &run.record, config, cells: &run.cells, position: run.cells.config(config) }
    }

    pub fn cell(&self, query: &str) -> &'a Cell {
        static NOT_RUN: LazyLock<Cell> = LazyLock::new(Cell::default);
        self.position.zip(self.cells.query(query)).map_or(&NOT_RUN, |(config, query)| self.cells.get(config, query))
    }

    pub fn processes(&self, query: &str) -> &'a Processes {
        static NONE: LazyLock<Processes> = LazyLock::new(Processes::default);
        self.position.zip(self.cells.query(query)).map_or(&NONE, |(config, query)| self.cells.times.get(config, query))
    }

    pub fn at_start(&self, measure: Measure) -> Series {
        self.position.map(|config| self.cells.times.at_start(config, measure)).unwrap_or_default()
    }

    pub fn query(&self, name: &str) -> Option<&'a Query> {
        Some(&self.record.queries[self.cells.query(name)?])
    }

    /// What the engine said of itself.
    pub fn engine(&self) -> Option<&'a ConfigRecord> {
        Some(&self.record.configs[self.position?])
    }

    pub fn layout(&self) -> Option<&'a Layout> {
        self.record.workload.layouts.get(&self.config.layout)
    }

    /// The tables that `query` reads.
    pub fn tables(&self, query: &'a Query) -> impl Iterator<Item = &'a TableRecord> + use<'a> {
        let layout = self.record.layouts.get(&self.config.layout);
        query.tables.iter().filter_map(move |table| layout?.tables.get(table))
    }

    /// Why nothing about a query compares, if the two were not given the same job.
    pub fn other_job(&self, candidate: &Self, query: &str) -> Option<&'static str> {
        let Some(after) = candidate.query(query) else { return Some("The new run lacks this query.") };
        let Some(before) = self.query(query) else { return Some("The base run lacks this query.") };
        let rows = |table: &'a TableRecord| (table.rows, &table.fingerprint);
        if (&before.sql, &before.dialects) != (&after.sql, &after.dialects) {
            Some("The SQL differs.")
        } else {
            self.tables(before).map(rows).ne(candidate.tables(after).map(rows)).then_some("The data differs.")
        }
    }

    /// Only completed cells have counters, so a side without any is not known to lack them.
    fn lacks_counters(&self) -> bool {
        let cells = self.position.iter().flat_map(|&own| self.cells.of(own)).filter(|cell| cell.is_completed());
        cells.map(|cell| cell.files_read.or(cell.bytes_read).is_none()).min().unwrap_or(false)
    }

    /// Why the times of the same job do not compare.
    pub fn other_conditions(&self, candidate: &Self, cells: [&Cell; 2]) -> Option<&'static str> {
        let [was_cold, is_cold] = cells.map(|cell| cell.cold_samples > 0);
        if !self.shares_machine(candidate) {
            Some("The machines differ.")
        } else {
            (was_cold != is_cold).then_some("One side was cold, and the other warm.")
        }
    }

    pub fn shares_machine(&self, other: &Self) -> bool {
        describe(&self.record.machine) == describe(&other.record.machine)
    }

    pub fn is_simulated(&self) -> bool {
        self.record.workload.storage(&self.config.layout).is_some()
    }

    /// Where the engine read the files.
    fn place(&self) -> &'a str {
        let store = self.record.layouts.get(&self.config.layout).and_then(|layout| layout.store.as_deref());
        store.unwrap_or(if self.is_simulated() { "the meter" } else { "the disk" })
    }

    /// Whether the two count files and bytes alike. An engine reads a store in other pieces than a disk.
    pub fn counts_like(&self, other: &Self) -> bool {
        self.place() == other.place() && self.shares_engine(other)
    }

    /// Engines count each in their own way, and have their own settings, so only builds of one profile compare.
    fn shares_engine(&self, other: &Self) -> bool {
        let profile = |side: &Self| {
            let options = side.record.workload.engines.get(&side.config.engine);
            let own = options.filter(|options| options.profile.is_some() || !options.command.is_empty());
            own.map_or(Some(side.config.engine.clone()), |options| options.profile.clone())
        };
        // A command without a profile may well be another build of the same engine.
        profile(self).zip(profile(other)).is_none_or(|(ours, theirs)| ours == theirs)
    }

    /// What the engine reported, and the workload's options and settings of which it said nothing.
    fn settings(&self, reported: &ConfigRecord) -> IndexMap<String, String> {
        let workload = &self.record.workload;
        let (options, variant) =
            (workload.engines.get(&self.config.engine), workload.variants.get(&self.config.variant));
        let own = variant.map(|variant| &variant.settings).into_iter().chain(options.map(|options| &options.settings));
        let connection = options.into_iter().flat_map(|options| &options.connection);
        let connection = connection.map(|(name, value)| (format!("connection.{name}"), value));
        let mut settings = reported.settings.clone();
        for (name, value) in own.flatten().map(|(name, value)| (name.clone(), value)).chain(connection) {
            settings.entry(name).or_insert_with(|| value.to_string());
        }
        settings
    }

    /// Sentences on what differs between this base and `candidate`.
    pub fn differences(&self, candidate: &Self) -> Vec<String> {
        let mut notes = Vec::new();
        if !self.shares_machine(candidate) {
            let [before, after] = [self, candidate].map(|side| name(&describe(&side.record.machine)));
            notes.push(format!(
                "The machines differ, so times are not compared: {before} ran the base, and {after} the candidate."
            ));
        }
        let [old, new] = [self, candidate].map(|side| &side.record.layoutbench_version);
        if old != new {
            notes.push(format!(
                "layoutbench goes from {} to {}, so its files and its own DataFusion may differ too.",
                name(old),
                name(new)
            ));
        }
        if self.config.layout == candidate.config.layout && self.layout() != candidate.layout() {
            // The keys of an existing layout are those that its files show.
            let change = if candidate.layout().is_some_and(|it| it.existing.is_some()) {
                "has other files"
            } else {
                "is defined differently"
            };
            notes.push(format!("The layout {} {change}.", name(&self.config.layout)));
        }
        for layout in [self, candidate].into_iter().filter(|side| side.is_simulated()).map(|side| &side.config.layout) {
            notes.push(format!("Times on {} are simulated: a model of a store delayed the reads.", name(layout)));
        }
        if self.place() != candidate.place() {
            let [before, after] = [self, candidate].map(Self::place);
            notes.push(format!(
                "The base reads from {before} and the candidate from {after}, so reads are not compared."
            ));
        }
        let Some((before, after)) = self.engine().zip(candidate.engine()) else { return notes };
        let (Some(old), Some(new)) = (&before.engine_version, &after.engine_version) else { return notes };
        if old != new {
            notes.push(format!("The engine's version goes from {} to {}.", name(old), name(new)));
        }
        if self.shares_engine(candidate) {
            notes.extend(changed_settings(&self.settings(before), &candidate.settings(after)));
            notes.extend([self, candidate].into_iter().find(|side| side.lacks_counters()).map(|side| {
                format!("{} reports no files or bytes read, so pruning is not checked.", name(&side.config.engine))
            }));
        } else {
            notes.push("The engines count differently, so files and bytes read are not compared.".into());
        }
        notes
    }
}

/// Memory is rounded, because what the kernel leaves of it varies from boot to boot.
fn describe(machine: &Machine) -> String {
    let memory = machine.memory_bytes.map(|bytes| format!(", {:.0} GiB", bytes as f64 / f64::from(1 << 30)));
    format!("{}, {}{}, {}", machine.cpu, format::counted(machine.cores, "core"), memory.unwrap_or_default(), machine.os)
}

/// Sentences on the settings that differ, and on the hidden ones of which that cannot be told.
fn changed_settings(before: &IndexMap<String, String>, after: &IndexMap<String, String>) -> Vec<String> {
    let (mut changes, mut unknown) = (Vec::new(), Vec::new());
    for key in before.keys().chain(after.keys()).unique().filter(|key| before.get(*key) != after.get(*key)) {
        let values = [before, after].map(|settings| settings.get(key));
        let hidden = values.map(|value| Hidden::parse(value?));
        match hidden {
            [Some(old), Some(new)] if old.key == new.key => changes.push(format!("{} (hidden)", name(key))),
            [Some(_), _] | [_, Some(_)] if values.iter().all(Option::is_some) => unknown.push(name(key)),
            _ => {
                let shown = |value: &String| name(&Hidden::without_fingerprints(value));
                let [old, new] = values.map(|value| value.map_or("unset".into(), shown));
                changes.push(format!("{} from {old} to {new}", name(key)));
            }
        }
    }
    let unknown_lead = "Settings may differ, as the runs did not hide them with one key";
    let lists = [("Settings change", changes), (unknown_lead, unknown)].into_iter();
    lists
        .filter(|(_, list)| !list.is_empty())
        .map(|(lead, list)| format!("{lead}: {}.", format::list(list, 5)))
        .collect()
}
