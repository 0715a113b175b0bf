//! Scans and the joins between them, and the `SELECT` that runs them.

use std::collections::BTreeSet;

use arrow::datatypes::{DataType, Field};

use crate::meaning::decoded;

/// A column of one scan, or a field of a struct in it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Column {
    pub scan: usize,
    path: Vec<String>,
    pub data_type: DataType,
}

impl Column {
    pub fn new(scan: usize, parents: &[String], field: &Field) -> Self {
        Self {
            scan,
            path: [parents, std::slice::from_ref(field.name())].concat(),
            data_type: decoded(field.data_type()),
        }
    }

    pub fn name(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }

    pub fn fields(&self) -> Vec<Self> {
        let DataType::Struct(fields) = &self.data_type else { return Vec::new() };
        fields.iter().map(|field| Self::new(self.scan, &self.path, field)).collect()
    }

    pub fn is_time(&self) -> bool {
        matches!(self.data_type, DataType::Date32 | DataType::Date64 | DataType::Timestamp(..))
    }

    pub fn sql(&self, quote: char) -> String {
        self.path.iter().map(|name| quoted(name, quote)).collect::<Vec<_>>().join(".")
    }

    /// Cheap terms of 0 or 1 that need every value. DuckDB skips a column if its minimum and maximum settle the test.
    fn terms(&self, quote: char) -> Vec<String> {
        let name = self.sql(quote);
        let test = match &self.data_type {
            DataType::Struct(_) => return self.fields().iter().flat_map(|field| field.terms(quote)).collect(),
            DataType::Boolean => name,
            DataType::Date32 | DataType::Date64 => format!("EXTRACT(DAY FROM {name}) % 2 = 0"),
            DataType::Timestamp(..) => format!("EXTRACT(MINUTE FROM {name}) % 2 = 0"),
            other if other.is_integer() => format!("{name} % 2 = 0"),
            other if other.is_numeric() => format!("{name} - {name} = 0"),
            other if other.is_string() => format!("{name} LIKE '%0'"),
            // Engines share no function of lists, maps or bytes, but they decode a whole value to test it.
            _ => format!("{name} IS NULL"),
        };
        vec![format!("CASE WHEN {test} THEN 1 ELSE 0 END")]
    }
}

#[derive(Default)]
pub struct Scan {
    pub table: String,
    pub filters: Vec<String>,
    /// Whether an outer join fills its columns with NULL.
    pub is_optional: bool,
    /// Whether to keep one row for each join key, so that a join does not multiply rows that the statement's does not.
    pub is_grouped: bool,
}

pub struct Join {
    pub left: Column,
    pub right: Column,
    /// Whether the left side keeps its rows without a match.
    pub is_outer: bool,
}

#[derive(Default)]
pub struct Plan {
    pub scans: Vec<Scan>,
    pub joins: Vec<Join>,
    pub read: BTreeSet<Column>,
    /// The number of rows after which the statement stops reading.
    pub limit: Option<i64>,
}

impl Plan {
    pub fn sql(&self, quote: char) -> Option<String> {
        if self.read.is_empty() {
            return None;
        }
        let mut starts: Vec<usize> = (0..self.scans.len()).collect();
        starts.sort_by_key(|&scan| self.scans[scan].is_optional);
        let (mut written, mut selects) = (Vec::new(), Vec::new());
        for start in starts {
            if written.contains(&start) {
                continue;
            }
            let first = written.len();
            let from = self.joined(start, &mut written, quote);
            let digests: Vec<String> = written[first..].iter().map(|scan| format!("coalesce(s{scan}.d, 0)")).collect();
            let digest = digests.join(" + ");
            selects.push(match self.limit {
                // Which rows come first is up to the engine, so only their number is in the answer.
                Some(rows) => format!(
                    "SELECT count(CASE WHEN d % 1000003 >= 0 THEN 1 END) AS digest \
                     FROM (SELECT {digest} AS d FROM {from} LIMIT {rows}) s"
                ),
                None => format!("SELECT CAST(sum(1 + {digest}) AS BIGINT) AS digest FROM {from}"),
            });
        }
        Some(selects.join(" UNION ALL "))
    }

    /// `start` and all the scans that joins lead to from there, which are added to `written`.
    fn joined(&self, start: usize, written: &mut Vec<usize>, quote: char) -> String {
        let first = written.len();
        written.push(start);
        let mut from = self.scan(start, quote);
        loop {
            let leads_on =
                |near: &Column, far: &Column| written[first..].contains(&near.scan) && !written.contains(&far.scan);
            let steps = self.joins.iter().filter_map(|Join { left, right, is_outer }| {
                let backward = (!is_outer && leads_on(right, left)).then_some((false, left.scan));
                if leads_on(left, right) { Some((*is_outer, right.scan)) } else { backward }
            });
            let Some((is_outer, next)) = steps.min() else { return from };
            let added = written.len();
            if is_outer {
                let side = self.joined(next, written, quote);
                from += &if written.len() > added + 1 {
                    format!(" LEFT JOIN ({side})")
                } else {
                    format!(" LEFT JOIN {side}")
                };
            } else {
                written.push(next);
                from += &format!(" JOIN {}", self.scan(next, quote));
            }
            let links = |old: &Column, new: &Column| {
                written[first..added].contains(&old.scan) && written[added..].contains(&new.scan)
            };
            let joins = self.joins.iter().enumerate();
            let keys: Vec<String> = joins
                .filter(|(_, join)| links(&join.left, &join.right) || links(&join.right, &join.left))
                .map(|(key, join)| format!("s{}.k{key} = s{}.k{key}", join.left.scan, join.right.scan))
                .collect();
            from += &format!(" ON {}", keys.join(" AND "));
        }
    }

    fn scan(&self, index: usize, quote: char) -> String {
        let scan = &self.scans[index];
        let sides = self.joins.iter().enumerate().flat_map(|(key, join)| [(key, &join.left), (key, &join.right)]);
        let keys: Vec<_> =
            sides.filter(|(_, side)| side.scan == index).map(|(key, side)| (key, side.sql(quote))).collect();
        let read = self.read.iter().filter(|column| column.scan == index);
        let terms: Vec<String> = read.flat_map(|column| column.terms(quote)).collect();
        let mut digest = if terms.is_empty() { "0".into() } else { balanced(&terms, "+") };
        let mut source = quoted(&scan.table, quote);
        if !scan.filters.is_empty() {
            source += &format!(" WHERE {}", scan.filters.join(" AND "));
        }
        // Without the conditions that were dropped, a table joined to itself could square its rows.
        let is_repeated = self.scans[..index].iter().any(|other| other.table == scan.table);
        if (scan.is_grouped || is_repeated) && !keys.is_empty() {
            let names: BTreeSet<&str> = keys.iter().map(|(_, name)| name.as_str()).collect();
            source += &format!(" GROUP BY {}", Vec::from_iter(names).join(", "));
            digest = format!("max({digest})");
        }
        let keys: String = keys.iter().map(|(key, name)| format!("{name} AS k{key}, ")).collect();
        format!("(SELECT {keys}{digest} AS d FROM {source}) s{index}")
    }
}

/// `terms` joined by `operator` as a shallow tree, since engines limit the depth of an expression.
pub fn balanced(terms: &[String], operator: &str) -> String {
    if terms.len() < 2 {
        return terms.concat();
    }
    let (left, right) = terms.split_at(terms.len() / 2);
    format!("({} {operator} {})", balanced(left, operator), balanced(right, operator))
}

fn quoted(name: &str, quote: char) -> String {
    format!("{quote}{}{quote}", name.replace(quote, &format!("{quote}{quote}")))
}
