//! What `advise` found. `advice.json` is this, and the reports are made from it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use arrow::datatypes::DataType;
use layoutbench_results::{self as results, Machine, Speedup, TableRecord};
use layoutbench_spec::{Format, Layout, LogSummary, ResultVersion};
use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use crate::mix::Shape;
use crate::objective::{Goal, LEAST_GAIN, Usage};
use crate::statements::Statement;

/// The version of `advice.json`.
pub const FORMAT_VERSION: ResultVersion = ResultVersion::new(1);
/// The name of the user's own layout.
pub const BASELINE: &str = "baseline";
const LEAST_MEASURED_WEIGHT: f64 = 0.9;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Advice {
    #[serde(flatten)]
    pub version: ResultVersion,
    pub verdict: Verdict,
    /// For a shell. They write the chosen layouts, and a plain copy of each table that engines cannot read as it lies.
    pub commands: Vec<String>,
    /// The same for the tables where they lie.
    pub in_place_commands: Vec<String>,
    /// They give that layout to the small files that arrive later, and leave the others alone.
    pub nightly_commands: Vec<String>,
    /// The tables that have a chosen layout, and no such commands.
    pub not_in_place: Vec<String>,
    #[serde(flatten)]
    pub goal: Goal,
    /// Of the race's winner, confirmed or not. `None` if no layout beat the baseline in the race.
    pub confirmation: Option<Confirmed>,
    pub projection: Option<Projection>,
    pub cost: Option<Cost>,
    /// For the first answer.
    pub layouts_predicted: usize,
    pub layouts_raced: usize,
    /// About what would have been enough, if the time was too short.
    pub needed_budget_seconds: Option<f64>,
    pub logs: Vec<LogSummary>,
    /// The share of the queries' weight that ran on the baseline. The figures say nothing of the rest.
    pub measured_weight: f64,
    /// The part of that share which ran as scans that stand in for its statements.
    pub stand_in_weight: f64,
    /// A second answer, if other partition keys are measurably better than the first.
    pub repartitioning: Option<Repartitioning>,
    pub tables: Vec<TableAdvice>,
    pub queries: Vec<QueryAdvice>,
    pub problems: Vec<Problem>,
    pub dataset: PathBuf,
    pub engine: String,
    pub engine_version: Option<String>,
    /// The profile of the simulated store through which the engine read.
    pub storage: Option<String>,
    pub machine: Machine,
    /// What a report must say of answers that were checked in part, and of queries that derive from TPC-DS.
    #[serde(skip)]
    pub notices: Vec<String>,
    /// What finding all this took.
    pub seconds: f64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Fresh samples prove that another layout is better by the objective.
    Rewrite,
    /// No layout that was tried is enough better.
    Keep,
    /// Much of the weight or a table's layouts could not be measured, or the gain was neither proven nor ruled out.
    #[default]
    Undecided,
}

/// Layouts that the tables' writers would have to follow.
#[derive(Debug, Clone, Serialize)]
pub struct Repartitioning {
    pub commands: Vec<String>,
    /// Against the first answer, which is the baseline unless the verdict is a rewrite.
    pub confirmation: Confirmed,
    pub projection: Option<Projection>,
    /// Of the tables whose partition keys or file format change, by their names.
    pub layouts: BTreeMap<String, Layout>,
    /// The queries that are then measurably slower.
    pub slower: Vec<String>,
    pub reading_more: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Confirmed {
    /// Each query's time, as often as its weight says.
    pub workload: Change,
    /// Of fresh processes.
    pub pairs: usize,
    /// Before and after: registering the tables and then one query, in a new process.
    pub first_query_seconds: Option<[f64; 2]>,
    /// How many statements ran.
    pub statements: usize,
    /// How many of those the search had not seen.
    pub unseen_statements: usize,
    /// Before and after.
    pub figures: [Figures; 2],
    /// If the engine does not, the scanned bytes are predicted. So are the requests, except on a simulated store.
    pub counts_bytes: bool,
}

/// What is predicted for the whole tables, of which some were raced in part.
#[derive(Debug, Clone, Serialize)]
pub struct Projection {
    pub workload: Change,
    pub figures: [Figures; 2],
    /// The most times that a table exceeds its part.
    pub scale: f64,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Figures {
    #[serde(flatten)]
    pub usage: Usage,
    /// For 30 days.
    pub dollars: f64,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Change {
    pub before_seconds: f64,
    pub after_seconds: f64,
    #[serde(serialize_with = "speedup")]
    pub speedup: Speedup,
}

/// Of the tables that are to be rewritten.
#[derive(Debug, Clone, Serialize)]
pub struct Cost {
    pub before_bytes: u64,
    pub after_bytes: u64,
    /// Reading the rows and writing them.
    pub rewrite_seconds: f64,
    /// After so many queries, in the mix of their weights, the time saved equals that of the rewrite.
    pub break_even_queries: Option<f64>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct TableAdvice {
    pub name: String,
    /// The table is not Parquet or ORC, so its baseline is a copy in the default layout.
    pub is_converted: bool,
    /// Only its catalog may commit to it, or only its own system can write one of its features.
    #[serde(skip)]
    pub refuses_commits: bool,
    pub baseline: Files,
    /// What was raced of a table that is too large to rewrite, and the budget that would race all of it.
    pub part: Option<Files>,
    pub whole_budget_seconds: Option<f64>,
    /// How many times as many rows it has as were raced.
    #[serde(skip)]
    pub scale: f64,
    /// The present file format and partition keys.
    pub format: Format,
    pub partition_by: Vec<String>,
    /// What the trials' `seconds` compare with: the baseline's, with any earlier table already rewritten.
    pub baseline_seconds: Option<f64>,
    /// The trial whose layout is to be written.
    pub chosen: Option<Trial>,
    /// The table is too small a part of the queries' work for a trial.
    pub is_minor: bool,
    /// How to come near the chosen layout with the table's own system.
    pub statements: Vec<Statement>,
    /// How many layouts were predicted.
    pub candidates: usize,
    pub keys: Vec<Key>,
    pub trials: Vec<Trial>,
    pub untried: Vec<Untried>,
}

/// A column that queries filter or join on.
#[derive(Debug, Clone, Serialize)]
pub struct Key {
    pub column: String,
    #[serde(skip)]
    pub data_type: DataType,
    /// An estimate of its values, or of its days if it is a timestamp.
    pub distinct: u64,
    pub is_timestamp: bool,
    /// The queries that could skip rows by it.
    pub queries: Vec<String>,
    /// Some of them ask for single values.
    pub is_looked_up: bool,
    /// About the share of the work that they could skip in its order: half by their weight, and half by their bytes.
    pub promise: f64,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Files {
    pub rows: u64,
    pub partitions: u64,
    pub files: u64,
    pub bytes: u64,
}

impl From<&TableRecord> for Files {
    fn from(table: &TableRecord) -> Self {
        Self { rows: table.rows, partitions: table.partitions, files: table.files, bytes: table.bytes }
    }
}

/// One layout of one table that was written and raced.
#[derive(Debug, Clone, Serialize)]
pub struct Trial {
    /// Its `layout` in `samples.jsonl`.
    pub name: String,
    pub layout: Layout,
    #[serde(flatten)]
    pub files: Files,
    pub rewrite_seconds: f64,
    /// The weighted time of the queries that read the table, from the race's few samples. `None` if it did not finish.
    pub seconds: Option<f64>,
    pub scanned_bytes: Option<f64>,
    /// The same two, as predicted without this trial.
    pub predicted_seconds: f64,
    pub predicted_bytes: f64,
    /// Over the raced statements: how far the predicted bytes were off, as a share of the measured ones.
    pub median_bytes_error: Option<f64>,
    pub outcome: Outcome,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Won,
    Lost,
    Failed,
}

#[derive(Debug, Clone, Serialize)]
pub struct Untried {
    pub layout: Layout,
    pub obstacle: Obstacle,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Obstacle {
    Time,
    Disk,
    /// Why it could not be written.
    Error(String),
}

/// A query of a `.sql` file, or a shape of a log.
#[derive(Debug, Clone, Serialize)]
pub struct QueryAdvice {
    pub name: String,
    pub title: Option<String>,
    pub weight: f64,
    pub tables: Vec<String>,
    pub is_logged: bool,
    /// The engine cannot run it, and its figures are those of a scan that reads the same.
    pub has_stand_in: bool,
    /// From one sample of each statement. `None` if the query failed on the baseline, and so was left out.
    pub baseline_seconds: Option<f64>,
    /// From the confirmation.
    #[serde(flatten)]
    pub outcome: Option<ShapeChange>,
    /// False if its syntax hid its filters, so that it suggested no layout.
    pub is_parsed: bool,
}

/// Of a query's average statement. Each pair is before and after.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct ShapeChange {
    pub change: Change,
    pub scanned_bytes: Option<[f64; 2]>,
    /// They are predicted for the full size of tables that were raced in part.
    pub is_projected: bool,
}

impl QueryAdvice {
    fn new(shape: &Shape) -> Self {
        Self {
            name: shape.query.name.clone(),
            title: shape.query.title.clone(),
            weight: shape.query.weight,
            tables: shape.query.tables.clone(),
            is_logged: shape.is_logged,
            has_stand_in: shape.has_stand_in && shape.seconds.is_some(),
            baseline_seconds: shape.seconds,
            outcome: None,
            is_parsed: true,
        }
    }

    /// Whether the statement of this name is one of its own.
    pub fn has_statement(&self, name: &str) -> bool {
        let name = name.strip_suffix(crate::mix::AS_A_SCAN).unwrap_or(name);
        name == self.name || (self.is_logged && name.rsplit_once('.').is_some_and(|(shape, _)| shape == self.name))
    }
}

impl ShapeChange {
    pub fn is_slower(&self) -> bool {
        let Change { before_seconds, after_seconds, speedup } = self.change;
        speedup.verdict() == results::Verdict::Slower || (self.is_projected && grows([before_seconds, after_seconds]))
    }

    pub fn reads_more(&self) -> bool {
        self.scanned_bytes.is_some_and(grows)
    }
}

fn grows([before, after]: [f64; 2]) -> bool {
    after > before * (1.0 + LEAST_GAIN)
}

impl Confirmed {
    /// The change and the figures for the whole tables: those of the `projection`, if they were raced in part.
    pub(crate) fn at_full_size(&self, projection: Option<&Projection>) -> (Change, [Figures; 2]) {
        projection.map_or((self.workload, self.figures), |it| (it.workload, it.figures))
    }
}

impl Advice {
    /// Sets the queries, and the shares of the weight that are measured.
    pub(crate) fn note_shapes(&mut self, shapes: &[Shape]) {
        let unusable = self.logs.iter().map(|log| log.unusable_reads as f64);
        let weight: f64 = shapes.iter().map(|shape| shape.query.weight).chain(unusable).sum();
        let add = |share: f64, shape: &Shape| share + shape.measured_weight() / weight;
        self.measured_weight = shapes.iter().fold(0.0, add).min(1.0);
        self.stand_in_weight = shapes.iter().filter(|shape| shape.has_stand_in).fold(0.0, add);
        self.queries = shapes.iter().map(QueryAdvice::new).collect();
    }

    /// With less of the weight measured, the queries that were left out could undo any gain.
    pub(crate) fn has_enough_weight(&self) -> bool {
        self.measured_weight >= LEAST_MEASURED_WEIGHT
    }

    /// What the first answer's winner does to the time of all queries, on the whole tables.
    pub(crate) fn change(&self) -> Option<Change> {
        Some(self.confirmation.as_ref()?.at_full_size(self.projection.as_ref()).0)
    }

    /// Whether a query gave a wrong answer or failed. A log is expected to have statements that the engine cannot run.
    pub fn has_faults(&self) -> bool {
        let is_logged =
            |problem: &Problem| self.queries.iter().any(|it| it.is_logged && it.has_statement(&problem.query));
        self.problems.iter().any(|problem| problem.layout != BASELINE || !is_logged(problem))
    }
}

/// A query that failed on a layout, or gave another answer there than on the baseline.
#[derive(Debug, Clone, Serialize)]
pub struct Problem {
    pub layout: String,
    pub query: String,
    pub message: String,
    /// In a race that only means that the layout lost.
    #[serde(skip)]
    pub is_timeout: bool,
}

/// The factor, and the bounds of its 95% interval.
fn speedup<S: Serializer>(speedup: &Speedup, output: S) -> Result<S::Ok, S::Error> {
    let mut fields = output.serialize_struct("Speedup", 3)?;
    fields.serialize_field("factor", &speedup.factor)?;
    fields.serialize_field("low", &speedup.interval.map(|interval| interval.low))?;
    fields.serialize_field("high", &speedup.interval.map(|interval| interval.high))?;
    fields.end()
}
