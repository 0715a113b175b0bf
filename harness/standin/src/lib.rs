//! A scan that stands in for a statement that an engine cannot run: the same tables, columns, filters and equi-joins.

mod constant;
mod filter;
mod meaning;
mod plan;
mod reader;
#[cfg(test)]
mod tests;

use arrow::datatypes::Schema;
use layoutbench_spec::with_parsed_as;
use sqlparser::ast::Statement;

/// A log does not say which system wrote it. The first is the parser's generic dialect.
const DIALECTS: [&str; 4] = ["", "spark", "clickhouse", "duckdb"];

/// A portable `SELECT` that reads what `sql` reads. Its answer is a row for each set of joined tables.
///
/// `None` if `sql` is not a query over `tables`, or if its own engine could skip rows by a condition that cannot be
/// carried over: a stand-in that read more than the statement would hide a slow-down.
///
/// ```
/// use arrow::datatypes::{DataType, Field, Schema};
/// use layoutbench_standin::stand_in;
///
/// let events = Schema::new(vec![Field::new("id", DataType::Int64, false)]);
/// let scan = stand_in("SELECT uniqExact(id) FROM events PREWHERE id > 7", &[("events", &events)], '"');
/// assert!(scan.is_some_and(|scan| scan.contains(r#"FROM "events" WHERE "id" > 7"#)));
/// assert_eq!(stand_in("SELECT id FROM events WHERE id > ?", &[("events", &events)], '"'), None);
/// ```
pub fn stand_in(sql: &str, tables: &[(&str, &Schema)], quote: char) -> Option<String> {
    let write = |statements: Vec<Statement>| match &statements[..] {
        [Statement::Query(query)] => reader::plan_of(query, tables, quote)?.sql(quote),
        _ => None,
    };
    DIALECTS.iter().find_map(|dialect| with_parsed_as(dialect, sql, write).ok()??)
}

fn is_among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|other| other.eq_ignore_ascii_case(word))
}
