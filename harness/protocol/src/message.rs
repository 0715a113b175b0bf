//! The wire types. `docs/internals/protocol.md` describes them for adapter authors.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, bail};
use arrow::datatypes::DataType;
use indexmap::IndexMap;
use layoutbench_spec::{Format, TableFormat};
use serde::{Deserialize, Serialize};

use crate::Rows;

pub const VERSION: u32 = 1;

/// How far a time may exceed its process's age. An engine that simulates another reports times that it does not take.
const CLOCK_ALLOWANCE: Duration = Duration::from_secs(24 * 60 * 60);
const MOST_CORES: f64 = 1e5;
const MOST_FILES: f64 = 1e12;
const MOST_BYTES: f64 = 1e17;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    pub version: u32,
    /// Repeated in the response, so that queries can overlap.
    pub id: u64,
    #[serde(flatten)]
    pub operation: Operation,
}

/// An engine exits when its standard input closes.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Operation {
    Open(Open),
    Register(Register),
    /// Follows `Register`, only for an engine whose profile has `loads`.
    Load(Load),
    Query {
        sql: String,
    },
    /// The plan of `sql` as text, without running it.
    Explain {
        sql: String,
    },
    /// Stops the query with the id `target`, which then fails. A cancel has no response of its own.
    Cancel {
        target: u64,
    },
}

/// The first message. It can hold credentials, so it is sent to the engine and never recorded.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Open {
    /// The engine's own settings, in the order in which to apply them.
    pub settings: IndexMap<String, String>,
    /// Options for the engine's client, such as a host and a password.
    pub connection: IndexMap<String, serde_json::Value>,
    pub sql: Box<SessionSql>,
    /// Whether a result may come as [`Rows::ArrowStream`].
    pub arrow_streams: bool,
}

/// What an engine's profile says in the engine's dialect, so that an adapter needs no SQL of its own.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionSql {
    /// To run once, after connecting.
    pub open: Vec<String>,
    /// To run on each connection.
    pub enter: Vec<String>,
    /// The schema for the client's own calls: to load rows into, and to enter if `enter` is empty.
    pub schema: Option<String>,
    /// Whether all clients of the server share one session, so that `enter` must precede each request.
    pub shared: bool,
    /// The statement that applies each of `settings`, unless the client takes those itself.
    pub set: IndexMap<String, String>,
    /// Settings that some versions lack, with the value that such a version behaves as if it had.
    pub absent: IndexMap<String, String>,
    /// Queries for the names and values of the settings in effect.
    pub read: Vec<String>,
    /// The names among those that are worth recording.
    pub watched: Vec<String>,
    /// To run before `close`. One can fail, for a table that was never registered.
    pub unregister: Vec<String>,
    /// To run before exiting.
    pub close: Vec<String>,
    /// A query for the engine's version.
    pub version: Option<String>,
    /// The words that turn a query into a request for its plan.
    pub explain: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Register {
    pub table: Table,
    /// The statements that declare the table, if the engine's profile has any.
    #[serde(default)]
    pub statements: Vec<String>,
}

/// Copies a table's rows into an engine that cannot read its files. The response is [`Outcome::Registered`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Load {
    pub table: Table,
    /// The table's `columns` as an Arrow IPC stream without rows, in base64.
    pub arrow_schema: String,
    /// Whether `Register` has created the table. If not, the client does.
    pub exists: bool,
    /// To run once the rows are in.
    pub statements: Vec<String>,
}

/// A table, as an engine must present it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub name: String,
    /// The table's folder: an absolute path, or an `s3://`, `az://`, `gs://` or `hdfs://` URL without escapes.
    pub location: String,
    pub format: Format,
    #[serde(default, skip_serializing_if = "TableFormat::is_hive")]
    pub table_format: TableFormat,
    /// What to read of a table with a log: Delta Lake's version number, or the path of Iceberg's metadata file below
    /// `location`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table_version: Option<String>,
    /// Where Iceberg's metadata says that the table is, as it spells that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub logged_location: Option<String>,
    /// What `SELECT *` returns, in this order. A layout changes where a column is stored, never this list.
    pub columns: Vec<Column>,
    /// The `key=value` folder levels, outermost first. A key that is not among `columns` is hidden from queries.
    pub partition_keys: Vec<Column>,
    /// Empty, unless a hashed prefix lies above the `key=value` levels. Then every file's path below `location`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// Whether some files lack a column or a field, or store a narrower number. No one file then tells the columns.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub files_differ: bool,
}

impl Table {
    /// The hashed prefixes, each of which holds a part of the table in Hive's style.
    pub fn prefixes(&self) -> BTreeSet<&str> {
        self.files.iter().filter_map(|file| Some(file.split_once('/')?.0)).collect()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    /// Written as Arrow displays it, such as `Decimal128(7, 2)`.
    #[serde(rename = "type", with = "type_name")]
    pub data_type: DataType,
}

mod type_name {
    use arrow::datatypes::DataType;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(data_type: &DataType, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(data_type)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<DataType, D::Error> {
        String::deserialize(input)?.parse().map_err(D::Error::custom)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Response {
    pub version: u32,
    pub id: u64,
    #[serde(flatten)]
    pub outcome: Outcome,
}

/// The one other key of a response: `{"version": 1, "id": 2, "registered": {}}`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Opened(Opened),
    Registered(Registered),
    Executed(Executed),
    Plan(String),
    Failed(Failure),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Opened {
    pub engine_version: String,
    /// The settings in effect, as the engine reports them.
    #[serde(default)]
    pub settings: IndexMap<String, String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Registered {}

/// A counter that the engine cannot give is `None`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Executed {
    /// From submitting the SQL to the last row, planning included and encoding excluded.
    pub seconds: f64,
    pub planning_seconds: Option<f64>,
    /// Distinct files that the query read from.
    pub files_read: Option<u64>,
    pub bytes_read: Option<u64>,
    /// The harness measures these two itself on a local engine that gives none.
    pub cpu_seconds: Option<f64>,
    pub peak_memory_bytes: Option<u64>,
    pub result: Rows,
}

impl Executed {
    /// Fails if a time or a counter cannot be true of an engine that has run for `age`.
    pub fn check(&self, age: Duration) -> Result<()> {
        let longest = (age + CLOCK_ALLOWANCE).as_secs_f64();
        let count = |count: Option<u64>| count.map(|count| count as f64);
        for (key, value, range) in [
            ("seconds", Some(self.seconds), f64::MIN_POSITIVE..=longest),
            ("planning_seconds", self.planning_seconds, 0.0..=longest),
            ("cpu_seconds", self.cpu_seconds, 0.0..=longest * MOST_CORES),
            ("files_read", count(self.files_read), 0.0..=MOST_FILES),
            ("bytes_read", count(self.bytes_read), 0.0..=MOST_BYTES),
            ("peak_memory_bytes", count(self.peak_memory_bytes), 0.0..=MOST_BYTES),
        ] {
            if let Some(value) = value.filter(|value| !range.contains(value)) {
                bail!("the engine gives `{key}` as {value:?}, which cannot be: check its adapter's clock and units");
            }
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Failure {
    #[serde(default)]
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    #[default]
    Error,
    /// The engine cannot do this at all, so trying again is pointless.
    Unsupported,
}
