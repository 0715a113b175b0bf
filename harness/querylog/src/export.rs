//! Which system wrote a log, and which of its columns matter.

use std::ops::ControlFlow;

use anyhow::{Result, bail, ensure};
use arrow::array::StringArray;
use itertools::Itertools;

use crate::lexer::{Syntax, lex};
use crate::rows::Rows;

const SQL_NAMES: [&str; 7] = ["query", "query_text", "querytext", "sql", "sql_text", "statement", "statement_text"];
const COUNT_NAMES: [&str; 7] = ["calls", "count", "executions", "execution_count", "exec_count", "query_count", "runs"];
const STATE_NAMES: [&str; 7] =
    ["state", "status", "execution_status", "query_state", "status.state", "metadata.querystate", "type"];
const ERROR_NAMES: [&str; 9] = [
    "error",
    "error_code",
    "error_type",
    "error_message",
    "error_result",
    "error_result.reason",
    "exception",
    "exception_code",
    "failureinfo.errorcode.name",
];
const VERBS: [&str; 14] = [
    "select", "with", "from", "insert", "update", "delete", "merge", "create", "drop", "alter", "show", "set", "use",
    "explain",
];
const MOST_LISTED: usize = 30;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum System {
    Trino,
    TrinoEvents,
    Athena,
    Spark,
    Snowflake,
    BigQuery,
    ClickHouse,
    Unknown,
}

/// A system, its column of SQL, and the columns of which one tells its exports from others with that column.
const SIGNATURES: [(System, &str, &[&str]); 9] = [
    (System::TrinoEvents, "metadata.query", &[]),
    (System::Athena, "query", &["queryexecutionid"]),
    (System::Spark, "statement_text", &[]),
    (System::Spark, "description", &["plandescription", "physicalplandescription", "executionid", "submissiontime"]),
    (System::Spark, "query_text", &["endpoint_id", "executed_as_user_id"]),
    (System::Snowflake, "query_text", &["execution_status", "warehouse_name", "query_tag", "total_elapsed_time"]),
    (System::BigQuery, "query", &["job_id", "job_type", "total_bytes_processed", "total_bytes_billed"]),
    (System::ClickHouse, "query", &["query_duration_ms", "query_kind", "is_initial_query", "normalized_query_hash"]),
    (System::Trino, "query", &["queued_time_ms", "resource_group_id"]),
];

impl System {
    pub fn syntax(self) -> Syntax {
        let escaping = Syntax { backslashes: true, ..Syntax::default() };
        match self {
            Self::Trino | Self::TrinoEvents | Self::Athena | Self::Unknown => Syntax::default(),
            Self::Spark => Syntax { double_quoted_strings: true, ..escaping },
            Self::Snowflake => Syntax { slash_comments: true, upper_case_names: true, ..escaping },
            Self::BigQuery => {
                Syntax { double_quoted_strings: true, triple_quotes: true, hash_comments: true, ..escaping }
            }
            Self::ClickHouse => Syntax { slash_comments: true, hash_comments: true, format_clause: true, ..escaping },
        }
    }
}

/// The positions are among the file's columns.
pub struct Export {
    pub system: System,
    pub sql: usize,
    /// How often the statement of a row ran.
    pub count: Option<usize>,
    pub states: Vec<usize>,
    pub errors: Vec<usize>,
    /// ClickHouse logs the parts of a distributed query too.
    pub is_initial: Option<usize>,
}

impl Export {
    pub fn recognize(rows: &dyn Rows) -> Result<Self> {
        let written = rows.names();
        ensure!(
            !written.iter().any(|name| is_sql(name)),
            "its first line is a statement: add a line above it that names the columns, such as `query`"
        );
        let names = written.iter().map(|name| plain_name(name)).collect_vec();
        let named = |wanted: &[&str]| names.iter().positions(|name| wanted.contains(&name.as_str())).collect_vec();
        let known = SIGNATURES.iter().find_map(|&(system, sql, marks)| {
            let is_marked = marks.is_empty() || !named(marks).is_empty();
            named(&[sql]).first().filter(|_| is_marked).map(|&sql| (system, sql))
        });
        let (system, sql) = match known {
            Some(known) => known,
            None => {
                let first = first_rows(rows, &(0..names.len()).collect_vec())?;
                let holds_events = |column: &usize| {
                    first[*column].iter().any(|value| matches!(value, Some("QueryStart" | "QueryFinish")))
                };
                let is_clickhouse = !first.is_empty() && named(&["type"]).iter().any(holds_events);
                let sql = column_of_sql(&written, &first, &named(&SQL_NAMES))?;
                (if is_clickhouse { System::ClickHouse } else { System::Unknown }, sql)
            }
        };
        let count = match named(&COUNT_NAMES)[..] {
            [count] if first_rows(rows, &[count])?.iter().all(holds_counts) => Some(count),
            _ => None,
        };
        let is_initial = named(&["is_initial_query"]).first().copied();
        Ok(Self { system, sql, count, states: named(&STATE_NAMES), errors: named(&ERROR_NAMES), is_initial })
    }
}

/// In lower case, and without the object around a whole row.
fn plain_name(name: &str) -> String {
    let name = name.to_lowercase().replace(' ', "_");
    ["queryexecution.", "eventpayload."].iter().fold(name.as_str(), |name, outer| name.trim_start_matches(outer)).into()
}

fn first_rows(rows: &dyn Rows, columns: &[usize]) -> Result<Vec<StringArray>> {
    let mut first = Vec::new();
    rows.read(columns, &mut |batch| {
        first = batch.columns;
        ControlFlow::Break(())
    })?;
    Ok(first)
}

fn holds_counts(column: &StringArray) -> bool {
    column.iter().flatten().all(|value| parse_count(value).is_some())
}

/// Up to the largest weight of a query.
pub fn parse_count(value: &str) -> Option<u64> {
    let number: f64 = value.trim().parse().ok()?;
    ((0.0..=1e12).contains(&number) && number.fract() == 0.0).then_some(number as u64)
}

fn is_sql(text: &str) -> bool {
    let tokens = lex(text, Syntax::default()).tokens;
    let starts_well = tokens.iter().find(|token| token.text != "(").is_some_and(|first| first.is(&VERBS));
    // `Create Time` and `update.count` are names.
    starts_well && tokens.iter().filter(|token| token.is_spaced).count() >= 3
}

fn column_of_sql(names: &[String], first: &[StringArray], well_named: &[usize]) -> Result<usize> {
    let holding = first.iter().positions(|column| column.iter().flatten().any(is_sql)).collect_vec();
    let both = holding.iter().copied().filter(|column| well_named.contains(column)).collect_vec();
    match (&holding[..], &both[..], well_named) {
        ([column], ..) | (_, [column], _) | ([], _, [column]) => Ok(*column),
        ([], ..) => {
            bail!(
                "no column holds SQL: call the one that should `query`. Its columns are {}",
                list(names, 0..names.len())
            )
        }
        _ => bail!(
            "several columns hold SQL ({}): call just one of them `query`, or export only one",
            list(names, holding)
        ),
    }
}

fn list(names: &[String], columns: impl IntoIterator<Item = usize>) -> String {
    // In a file without a header, the names are values.
    let is_name = |name: &str| name.len() <= 64 && name.chars().all(|c| c.is_alphanumeric() || "_.- ".contains(c));
    let show = |column: usize| match &names[column] {
        name if is_name(name) => format!("`{name}`"),
        _ => format!("column {}", column + 1),
    };
    let mut shown = columns.into_iter().map(show);
    let listed = shown.by_ref().take(MOST_LISTED).join(", ");
    match shown.count() {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}
