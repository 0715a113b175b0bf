//! What a statement's SQL promises about its result, and the second queries that settle what it leaves open.

mod conditions;
mod expression;
mod from;
mod functions;
mod lineage;
mod moved_sums;
mod order;
mod query;
mod relation;
mod select;
mod ties;
mod tracer;
mod unparsed;

pub use functions::goes_by_clock;
use layoutbench_protocol::ArrowRows;
use layoutbench_spec::with_parsed_as;
pub use lineage::{Cause, Condition, Lineage, TieQuery, TieTest};
pub use moved_sums::with_moved_sums;
use sqlparser::ast::{self, Statement};
use tracer::Tracer;

/// How many rows past the answer are listed to settle a tie: first few, then all that memory allows.
const CANDIDATE_ROWS: [usize; 2] = [1_000, 1_000_000];

#[derive(Debug, Clone, Default)]
pub struct Promise {
    pub(crate) sql: String,
    pub(crate) dialect: String,
    pub(crate) is_parsed: bool,
    /// The number of the result's columns.
    pub(crate) width: usize,
    /// Of those columns, and then of the sort keys that the result does not show.
    pub(crate) columns: Vec<Lineage>,
    /// Of what decides which rows there are.
    pub(crate) rows: Lineage,
    pub(crate) causes: Vec<Cause>,
    /// The positions in `columns` of the sort keys.
    pub(crate) keys: Vec<usize>,
    /// Whether no two rows can have the same keys.
    pub(crate) has_unique_keys: bool,
    /// Columns in which no two rows are alike, if those are known.
    pub(crate) groups: Vec<usize>,
    /// Whether the keys say where NULLs go. If not, that is each engine's own choice.
    pub(crate) places_nulls: bool,
    /// Whether `LIMIT`, `OFFSET`, `FETCH` or `TOP` can leave the engine a choice among tied rows.
    pub(crate) is_limited: bool,
    /// If it is a plain number.
    pub(crate) limit: Option<usize>,
    pub(crate) offset: usize,
    /// The statement with its hidden keys as last columns, and its limit raised by each of [`CANDIDATE_ROWS`].
    pub(crate) candidates: Vec<String>,
    /// The first of those with its float sums lowered, and raised.
    pub(crate) moved_sums: Option<[String; 2]>,
    /// What a diff should tell the user.
    pub(crate) hints: Vec<String>,
}

impl Promise {
    fn parse(sql: &str, dialect: &str, names: &[&str]) -> Option<Self> {
        let read = |mut statements: Vec<Statement>| match statements.pop() {
            Some(Statement::Query(query)) if query.pipe_operators.is_empty() => Some(Self::of(*query, dialect, names)),
            _ => None,
        };
        with_parsed_as(dialect, sql, read).ok()??
    }

    fn of(query: ast::Query, dialect: &str, names: &[&str]) -> Self {
        let query = order::without_brackets(query);
        let mut tracer = Tracer::new(dialect);
        let (relation, sort_keys) = tracer.unlimited(&query);
        let (limit, order) = (order::Limit::of(&query), order::Keys::of(&query, names));
        let mut columns = relation.by_position(names);
        columns.extend(order.hidden.iter().map(|&key| sort_keys[key].clone()));
        let limits = match limit.count {
            Some(count) => {
                CANDIDATE_ROWS.map(|more| Some(limit.offset.saturating_add(count).saturating_add(more))).into()
            }
            None => vec![None],
        };
        let candidates: Vec<_> = limits.into_iter().filter_map(|rows| order.listing(&query, rows)).collect();
        let is_summed = relation.rows.is_summed || columns.iter().any(|column| column.is_summed);
        Self {
            is_parsed: true,
            width: names.len(),
            columns,
            rows: relation.rows,
            causes: tracer.causes,
            has_unique_keys: order.are_unique,
            groups: order.groups,
            places_nulls: order.places_nulls,
            keys: order.columns,
            is_limited: limit.applies,
            limit: limit.count,
            offset: limit.offset,
            moved_sums: candidates
                .first()
                .filter(|_| is_summed)
                .and_then(|it| moved_sums::statements(it, &tracer.fragile)),
            candidates: candidates.iter().map(ToString::to_string).collect(),
            ..Self::default()
        }
    }

    /// Whether last digits can rightly change an exact value of `result`, or which rows it has.
    pub fn has_inexact_digits(&self, result: &ArrowRows) -> bool {
        let mut typed = self.columns.iter().zip(result.schema.fields());
        self.columns.iter().chain([&self.rows]).any(|lineage| lineage.is_summed)
            || typed.any(|(lineage, field)| lineage.is_computed() && !field.data_type().is_integer())
    }

    /// Whether any part of the statement has a choice.
    pub fn may_vary(&self) -> bool {
        !self.causes.is_empty()
    }

    /// ClickHouse gives a decimal quotient only the places of its dividend, and drops the rest.
    pub(crate) fn cuts_short_quotients(&self) -> bool {
        self.dialect == "clickhouse"
    }

    pub(crate) fn has_hidden_keys(&self) -> bool {
        self.columns.len() > self.width
    }

    pub fn rows_may_vary(&self) -> bool {
        !self.rows.causes.is_empty()
    }

    /// Whether an answer of this many rows may have left out others that tie with them.
    pub(crate) fn may_choose(&self, rows: usize) -> bool {
        self.is_limited && rows > 0 && (self.offset > 0 || self.limit.is_none_or(|limit| rows >= limit))
    }

    /// Whether this many rows from the statement at `step` of `candidates` are all that there are.
    pub(crate) fn is_whole(&self, rows: usize, step: usize) -> bool {
        self.limit.is_none_or(|limit| rows < self.offset.saturating_add(limit).saturating_add(CANDIDATE_ROWS[step]))
    }
}
