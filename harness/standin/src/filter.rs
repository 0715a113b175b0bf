//! What a condition demands of the rows of one scan, as portable SQL.

use arrow::datatypes::DataType;
use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime};
use sqlparser::ast::{BinaryOperator, Expr, UnaryOperator};

use crate::constant::{Constant, Unit};
use crate::is_among;
use crate::meaning::{Meaning, Operand, Scopes, call, name_of};
use crate::plan::{Column, balanced};

/// Other spellings of comparisons and of `IN`.
const COMPARING_FUNCTIONS: &str =
    "equals equalnull less greater lessorequals greaterorequals in has contains arraycontains like";

pub enum Filter {
    Kept(String),
    /// No engine could skip rows of the scan by it.
    Dropped,
    /// An engine could skip rows by it, and the stand-in would not.
    Lost,
}
use Filter::{Dropped, Kept, Lost};

fn combine(filters: impl IntoIterator<Item = Filter>, needs_all: bool) -> Filter {
    let (mut kept, mut is_lost) = (Vec::new(), false);
    for filter in filters {
        match filter {
            Kept(sql) => kept.push(sql),
            Lost => is_lost = true,
            Dropped if needs_all => {}
            Dropped => return Dropped,
        }
    }
    match (is_lost, kept.is_empty()) {
        (true, _) => Lost,
        (false, true) => Dropped,
        (false, false) => Kept(balanced(&kept, if needs_all { "AND" } else { "OR" })),
    }
}

pub struct Translator<'a> {
    pub scopes: &'a Scopes,
    pub scan: usize,
    /// Whether an outer join fills the scan's columns with NULL.
    pub is_optional: bool,
    pub quote: char,
}

impl Translator<'_> {
    /// The filter for the rows where `condition` is `truth`.
    pub fn filter(&self, condition: &Expr, truth: bool) -> Filter {
        let meaning = |expr: &Expr| self.scopes.meaning(expr);
        let compare = |left: &Expr, op: &str, right: &Expr, truth: bool| {
            let is_unknown_name = name_of(left).is_some() && self.scopes.column(left).is_none();
            match (meaning(left), meaning(right)) {
                (_, right) if is_unknown_name && right.is_fixed() => Lost,
                (left, right) => self.compare(&left, if truth { op } else { opposite(op) }, &right),
            }
        };
        let lost_if_skippable = |expr: &Expr| self.on(&meaning(expr), |_| None);
        match condition {
            Expr::Nested(inner) => self.filter(inner, truth),
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => self.filter(expr, !truth),
            Expr::IsTrue(inner) | Expr::IsNotFalse(inner) => self.filter(inner, truth),
            Expr::IsFalse(inner) | Expr::IsNotTrue(inner) => self.filter(inner, !truth),
            Expr::BinaryOp { left, op: op @ (BinaryOperator::And | BinaryOperator::Or), right } => {
                combine([self.filter(left, truth), self.filter(right, truth)], (*op == BinaryOperator::And) == truth)
            }
            Expr::BinaryOp { left, op: BinaryOperator::Spaceship, right } | Expr::IsNotDistinctFrom(left, right) => {
                compare(left, "=", right, truth)
            }
            Expr::BinaryOp { left, op, right } if is_among(&op.to_string(), "= <> < <= > >=") => match &**left {
                Expr::Tuple(parts) => combine(parts.iter().map(lost_if_skippable), true),
                _ => compare(left, &op.to_string(), right, truth),
            },
            Expr::Between { expr, negated, low, high } => {
                let truth = truth != *negated;
                combine([compare(expr, ">=", low, truth), compare(expr, "<=", high, truth)], truth)
            }
            Expr::InList { negated, .. } | Expr::InUnnest { negated, .. } | Expr::Like { negated, .. }
                if truth == *negated =>
            {
                Dropped
            }
            Expr::InList { expr, list, .. } => self.among(expr, list),
            Expr::InUnnest { expr, array_expr: array, .. }
            | Expr::AnyOp { left: expr, compare_op: BinaryOperator::Eq, right: array, .. } => match &**array {
                Expr::Array(array) if truth => self.among(expr, &array.elem),
                _ if matches!(meaning(array), Meaning::Stored(_)) => Dropped,
                _ => lost_if_skippable(expr),
            },
            Expr::AnyOp { left, .. } | Expr::AllOp { left, .. } => lost_if_skippable(left),
            Expr::IsNull(expr) | Expr::IsNotNull(expr) => {
                let wants_null = matches!(condition, Expr::IsNull(_)) == truth;
                let test = if wants_null { "IS NULL" } else { "IS NOT NULL" };
                match meaning(expr) {
                    Meaning::Stored(_) if wants_null && self.is_optional => Dropped,
                    value => self.on(&value, |operand| Some(format!("{} {test}", operand.column.sql(self.quote)))),
                }
            }
            Expr::Like { expr, any: false, pattern, escape_char: None, .. } => match meaning(pattern) {
                Meaning::Constant(Constant::Text(pattern)) if pattern.starts_with(['%', '_']) => Dropped,
                Meaning::Constant(Constant::Text(pattern)) => self.like(expr, pattern),
                pattern if pattern.is_fixed() => lost_if_skippable(expr),
                _ => Dropped,
            },
            Expr::Like { expr, .. } => lost_if_skippable(expr),
            Expr::Function(function) if !meaning(condition).is_fixed() => {
                let (name, arguments) = call(function);
                match (name.as_str(), &arguments[..]) {
                    ("startswith", [text, start]) if truth => match meaning(start) {
                        Meaning::Constant(Constant::Text(start)) => self.like(text, start + "%"),
                        _ => lost_if_skippable(text),
                    },
                    // A search in a column's text or list.
                    ("has" | "contains", [within, _]) if !meaning(within).is_fixed() => Dropped,
                    _ if is_among(&name, COMPARING_FUNCTIONS) => {
                        let is_scalar = |operand: &Operand| !operand.column.data_type.is_nested();
                        let is_compared =
                            |it: &&Expr| matches!(meaning(it), Meaning::Stored(all) if all.iter().any(is_scalar));
                        if arguments.iter().any(is_compared) { Lost } else { Dropped }
                    }
                    ("isnull" | "isnotnull", [value]) => lost_if_skippable(value),
                    _ => Dropped,
                }
            }
            Expr::InSubquery { .. } | Expr::Exists { .. } => Dropped,
            _ => self.compare(&meaning(condition), "=", &Meaning::Constant(Constant::Boolean(truth))),
        }
    }

    /// The filter that `write` makes, if `value` is a column of this scan.
    fn on(&self, value: &Meaning, write: impl Fn(&Operand) -> Option<String>) -> Filter {
        match value {
            Meaning::Stored(operands) => match operands.iter().find(|operand| operand.column.scan == self.scan) {
                Some(operand) => write(operand).map_or(Lost, Kept),
                None => Dropped,
            },
            Meaning::Opaque => Dropped,
            _ => Lost,
        }
    }

    fn like(&self, text: &Expr, pattern: String) -> Filter {
        let pattern = Constant::Text(pattern);
        self.on(&self.scopes.meaning(text), |Operand { column, .. }| {
            Some(format!("{} LIKE {}", column.sql(self.quote), literal(column, &pattern)?))
        })
    }

    fn among(&self, expr: &Expr, list: &[Expr]) -> Filter {
        if let Expr::Tuple(parts) = expr {
            return combine(parts.iter().map(|part| self.on(&self.scopes.meaning(part), |_| None)), true);
        }
        let value = self.scopes.meaning(expr);
        let items: Vec<Meaning> = list.iter().map(|item| self.scopes.meaning(item)).collect();
        let as_list = self.on(&value, |Operand { column, unit, .. }| {
            let write = |item: &Meaning| match item {
                Meaning::Constant(constant) if unit.is_none() => literal(column, constant),
                _ => None,
            };
            let literals: Vec<String> = items.iter().map(write).collect::<Option<_>>()?;
            (!literals.is_empty()).then(|| format!("{} IN ({})", column.sql(self.quote), literals.join(", ")))
        });
        match as_list {
            Kept(_) => as_list,
            _ if items.is_empty() => Lost,
            _ => combine(items.iter().map(|item| self.compare(&value, "=", item)), false),
        }
    }

    fn compare(&self, left: &Meaning, op: &str, right: &Meaning) -> Filter {
        match (left, right) {
            (Meaning::Constant(left), Meaning::Constant(right)) if op == "=" && left == right => Dropped,
            _ if left.is_fixed() && right.is_fixed() => Lost,
            _ if op == "<>" => Dropped,
            _ if left.is_fixed() => self.compare(right, mirrored(op), left),
            (_, Meaning::Constant(constant)) => self.on(left, |operand| self.comparison(operand, op, constant)),
            (_, Meaning::Unknown) => self.on(left, |_| None),
            _ => Dropped,
        }
    }

    fn comparison(&self, operand: &Operand, op: &str, constant: &Constant) -> Option<String> {
        let column = &operand.column;
        let write =
            |op: &str, value: &Constant| Some(format!("{} {op} {}", column.sql(self.quote), literal(column, value)?));
        if operand.unit.is_none() && literal(column, constant).is_some() {
            return write(op, constant);
        }
        // What is left is a rounded time, or a date that is compared with a time of day.
        let unit = operand.unit.unwrap_or(Unit::DAY);
        let time = if operand.is_numbered { numbered_time(constant.integer()?, unit)? } else { constant.time()? };
        let next = unit.add(1, unit.floor(time)?)?;
        let ceiling = if unit.floor(time)? == time { time } else { next };
        let (ceiling, next) = (Constant::Timestamp(ceiling), Constant::Timestamp(next));
        match op {
            ">=" | "<" => write(op, &ceiling),
            ">" => write(">=", &next),
            "<=" => write("<", &next),
            _ => Some(format!("({} AND {})", write(">=", &ceiling)?, write("<", &next)?)),
        }
    }
}

fn numbered_time(number: i64, unit: Unit) -> Option<NaiveDateTime> {
    let digits = match unit {
        Unit::Months(12) => format!("{number}0101"),
        Unit::Months(_) => format!("{number}01"),
        Unit::Seconds(_) => number.to_string(),
    };
    if digits.len() == 8 { NaiveDate::parse_from_str(&digits, "%Y%m%d").ok().map(Into::into) } else { None }
}

/// `constant` as a literal of the column's type, if it is exactly one.
fn literal(column: &Column, constant: &Constant) -> Option<String> {
    match (&column.data_type, constant) {
        (DataType::Boolean, Constant::Boolean(truth)) => Some(truth.to_string()),
        (DataType::Boolean, _) => constant.integer().map(|number| (number != 0).to_string()),
        _ if column.is_time() => {
            let time = constant.time().filter(|time| (1..=9999).contains(&time.year()))?;
            if matches!(column.data_type, DataType::Timestamp(..)) {
                return Some(format!("TIMESTAMP '{time}'"));
            }
            (time.time() == NaiveTime::MIN).then(|| format!("DATE '{}'", time.date()))
        }
        (numeric, Constant::Number(text) | Constant::Text(text)) if numeric.is_numeric() => {
            text.parse().is_ok_and(f64::is_finite).then(|| text.clone())
        }
        (string, _) if string.is_string() => Some(format!("'{}'", constant.text()?.replace('\'', "''"))),
        _ => None,
    }
}

fn opposite(op: &str) -> &str {
    match op {
        "=" => "<>",
        "<" => ">=",
        "<=" => ">",
        ">" => "<=",
        ">=" => "<",
        _ => "=",
    }
}

fn mirrored(op: &str) -> &str {
    match op {
        "<" => ">",
        "<=" => ">=",
        ">" => "<",
        ">=" => "<=",
        _ => op,
    }
}
