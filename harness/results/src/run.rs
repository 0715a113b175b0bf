//! `run.json`: everything about a run but its samples.

use std::fmt;

use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use layoutbench_spec::{Format, Query, ResultVersion, StorageProfile, TableFormat, Workload};
use serde::{Deserialize, Serialize};

/// The version of `run.json` and of the `samples.jsonl` beside it.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RunRecord {
    #[serde(flatten)]
    pub version: ResultVersion,
    pub layoutbench_version: String,
    pub started: DateTime<Utc>,
    /// `None` while samples are missing.
    pub finished: Option<DateTime<Utc>>,
    pub workload: Workload,
    pub machine: Machine,
    pub layouts: IndexMap<String, LayoutRecord>,
    pub queries: Vec<Query>,
    /// In the workload's order: by layout, then engine, then variant.
    pub configs: Vec<ConfigRecord>,
    pub mismatches: Vec<Mismatch>,
    /// Of each query's right answer, by the query's name.
    #[serde(default)]
    pub answers: IndexMap<String, AnswerDigest>,
    /// By the query's name: where right answers differed, in what their SQL lets vary.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub unchecked: IndexMap<String, Vec<Unchecked>>,
    /// Only if the budget ended before the precision was reached. Such a run can be continued.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shortfall: Option<Shortfall>,
}

/// What a run still lacks.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Shortfall {
    /// The ratios that have not reached the precision, or 1 for the latency of a single configuration.
    pub open: usize,
    /// About how much more measuring they would take. `None` if no feasible time would do.
    pub budget_needed_seconds: Option<f64>,
}

/// A part of an answer that was not held against the others.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Unchecked {
    pub part: Part,
    /// What lets it vary, such as `random()`.
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// All but the number of columns.
    Rows,
    /// Whether the rows at a limit or on the bound of a filter belong.
    SomeRows,
    Order,
    Column(String),
    /// This column in some rows.
    SomeValues(String),
    /// The order of the items in the lists or joined texts of this column.
    ItemOrder(String),
}

/// Two answers with the same `columns` differ if their hashes do.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AnswerDigest {
    /// The position and kind of each column that the hash covers.
    pub columns: String,
    pub hash: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub os: String,
    pub cpu: String,
    pub cores: usize,
    pub memory_bytes: Option<u64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LayoutRecord {
    pub tables: IndexMap<String, TableRecord>,
    /// What writing the files cost when they were written, which may have been in an earlier run.
    pub write_seconds: Option<f64>,
    pub consolidation: Option<Consolidation>,
    /// `s3` or `hdfs`, if the files lay in a real store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub store: Option<String>,
    /// The figures of the simulated store that served the files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage: Option<StorageProfile>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TableRecord {
    pub rows: u64,
    pub files: u64,
    pub partitions: u64,
    pub bytes: u64,
    /// Equal for equal rows, whatever their order and layout.
    pub fingerprint: String,
    /// How many files of an existing layout are read from copies, because engines would misread the user's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub converted_files: Option<u64>,
    /// The tables of an existing layout can differ in these two. `None` stands for those of the layout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<Format>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table_format: Option<TableFormat>,
}

/// The job that made a layout from another.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Consolidation {
    pub source: String,
    pub seconds: f64,
}

/// What one engine process serves. A configuration and a query make a cell.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Config {
    pub layout: String,
    pub engine: String,
    pub variant: String,
}

impl Config {
    /// In how many of layout, engine and variant the two differ.
    pub fn parts_apart(&self, other: &Self) -> usize {
        let differs = [self.layout != other.layout, self.engine != other.engine, self.variant != other.variant];
        differs.into_iter().filter(|differs| *differs).count()
    }
}

impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} / {} / {}", self.layout, self.engine, self.variant)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ConfigRecord {
    #[serde(flatten)]
    pub config: Config,
    /// `None` when the engine never started.
    pub engine_version: Option<String>,
    /// A hash of the files that make up the engine's program, since a new build can have the old version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
    /// The cores and the memory that the engine was told to use, unless a server or other settings decided.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cores: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<u64>,
    /// Whether the engine read a copy of the rows in its own storage, and none of the layout's files.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_loaded_rows: bool,
    /// The settings in effect, as the engine reported them.
    pub settings: IndexMap<String, String>,
    /// Each query's plan, by the query's name.
    pub plans: IndexMap<String, String>,
}

/// An answer that differs from the one that it was held against.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Mismatch {
    pub query: String,
    /// Who gave this answer.
    pub configs: Vec<Config>,
    /// Who gave the other; empty when that is the suite's expected answer.
    pub against: Vec<Config>,
    /// No answer has a majority, so nobody is blamed.
    pub disputed: bool,
    /// Lines of text: `-` marks the other answer's rows, and `+` this one's.
    pub diff: String,
}
