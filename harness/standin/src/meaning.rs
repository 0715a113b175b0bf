//! What a name or an expression means for skipping rows.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use arrow::datatypes::DataType;
use sqlparser::ast::{self, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, visit_expressions};

use crate::constant::{Constant, TO_TIMESTAMP, Unit, fold, numbering, truncation};
use crate::is_among;
use crate::plan::Column;

const AGGREGATE_PREFIXES: &str = "count sum avg uniq approx quantile median percentile stddev var any argm group \
    collect topk corr hll bool logical minby maxby minif maxif";
/// Parts of a time that come round again, so that no range holds them.
const CYCLES: &str = "second minute hour day week month quarter dow doy dayofweek dayofmonth dayofyear dayname";
const OTHER_UNITS: &str = "millisecond microsecond nanosecond isoweek isoyear epoch dow doy dayofweek dayofyear";

#[derive(Clone)]
pub enum Meaning {
    /// A stored column, or one for each branch of a `UNION`.
    Stored(Vec<Operand>),
    Constant(Constant),
    /// The same for all rows, but not known here.
    Unknown,
    /// A function of a column that an engine may see through, but this crate does not.
    Monotonic,
    /// A function of columns by which no engine skips rows.
    Opaque,
}

#[derive(Clone)]
pub struct Operand {
    pub column: Column,
    /// The unit to which its time is rounded down.
    pub unit: Option<Unit>,
    /// Whether that time is then written as a number, as in 202403.
    pub is_numbered: bool,
}

/// A column of a table or of a query's result.
#[derive(Clone)]
pub struct Output {
    pub name: String,
    pub meaning: Meaning,
    /// What is read if the column is used.
    pub uses: BTreeSet<Column>,
}

impl Output {
    pub fn stored(name: &str, column: Column) -> Self {
        let operand = Operand { column: column.clone(), unit: None, is_numbered: false };
        Self { name: name.into(), meaning: Meaning::Stored(vec![operand]), uses: [column].into() }
    }

    pub fn is_named(&self, name: &str) -> bool {
        is_same(&self.name, name)
    }

    fn field(self, name: &Ident) -> Self {
        if let Meaning::Stored(operands) = &self.meaning
            && let [operand] = &operands[..]
            && let Some(field) = operand.column.fields().into_iter().find(|field| is_same(field.name(), &name.value))
        {
            return Self::stored(&name.value, field);
        }
        Self { meaning: Meaning::Opaque, ..self }
    }
}

pub fn is_same(one: &str, other: &str) -> bool {
    one.eq_ignore_ascii_case(other) || (!one.is_ascii() && one.to_lowercase() == other.to_lowercase())
}

pub struct Relation {
    pub name: String,
    pub columns: Vec<Output>,
}

/// The relations that names can refer to, innermost last. A select list's aliases are a relation without a name.
#[derive(Default)]
pub struct Scopes(pub Vec<Vec<Relation>>);

impl Scopes {
    pub fn find(&self, parts: &[Ident]) -> Option<Output> {
        let in_relation = |relation: &Relation, parts: &[Ident]| {
            let (name, fields) = parts.split_first()?;
            let exact = relation.columns.iter().find(|column| column.name == name.value);
            let column = exact.or_else(|| relation.columns.iter().find(|column| column.is_named(&name.value)))?;
            Some(fields.iter().fold(column.clone(), Output::field))
        };
        let qualified = |relation: &Relation| {
            let at = parts.iter().position(|part| is_same(&part.value, &relation.name))?;
            in_relation(relation, &parts[at + 1..])
        };
        self.0.iter().rev().find_map(|scope| {
            scope.iter().find_map(qualified).or_else(|| scope.iter().find_map(|relation| in_relation(relation, parts)))
        })
    }

    pub fn column(&self, expr: &Expr) -> Option<Output> {
        self.find(&name_of(expr)?)
    }

    /// The argument that names a unit. It is first or last, and a table may have a column called `day` too.
    pub fn unit_among<'e>(&self, function: &str, arguments: &[&'e Expr]) -> Option<(&'e Expr, String)> {
        let has = |words: &[&str]| words.iter().any(|word| function.contains(word));
        let (first, last) = match *arguments {
            [first, _, last] if has(&["add", "sub", "diff"]) => (first, last),
            [first, last] if has(&["trunc", "part", "lastday"]) => (first, last),
            _ => return None,
        };
        let units = [first, last].into_iter().filter_map(|expr| {
            let word = expr.to_string().trim_matches(['\'', '"']).to_lowercase();
            (Unit::named(&word).is_some() || is_among(&word, OTHER_UNITS)).then_some((expr, word))
        });
        units.min_by_key(|(expr, _)| self.column(expr).is_some())
    }

    pub fn meaning(&self, expr: &Expr) -> Meaning {
        if let Some(column) = self.column(expr) {
            return column.meaning;
        }
        if let Some(constant) = literal(expr) {
            return Meaning::Constant(constant);
        }
        let on = |function: &str, unit: Option<String>, operands: &[&Expr]| {
            apply(function, unit, operands.iter().map(|operand| self.meaning(operand)).collect())
        };
        match expr {
            Expr::Nested(inner) => self.meaning(inner),
            Expr::Identifier(name) => on(&plain(&name.value), None, &[]),
            Expr::UnaryOp { op, expr } => on(&op.to_string(), None, &[expr]),
            Expr::BinaryOp { left, op, right } => on(&op.to_string(), None, &[left, right]),
            Expr::Cast { expr, data_type, format: None, .. } => on(conversion(data_type), None, &[expr]),
            Expr::TypedString(typed) => on(conversion(&typed.data_type), None, &[&Expr::Value(typed.value.clone())]),
            Expr::Extract { field, expr, .. } => on(&plain(&field.to_string()), None, &[expr]),
            Expr::AtTimeZone { timestamp, time_zone } => on("attimezone", None, &[timestamp, time_zone]),
            Expr::Interval(interval) if interval.last_field.is_none() => {
                on("interval", interval.leading_field.as_ref().map(ToString::to_string), &[&interval.value])
            }
            Expr::Function(function) if function.over.is_some() || is_aggregate(expr) => Meaning::Opaque,
            Expr::Function(function) => {
                let (name, mut arguments) = call(function);
                let Some((unit, word)) = self.unit_among(&name, &arguments) else { return on(&name, None, &arguments) };
                // BigQuery puts the unit last, and starts its week on Sunday.
                let is_first = arguments.first().is_some_and(|first| std::ptr::eq(*first, unit));
                let word = if word == "week" && !is_first { "sunday".into() } else { word };
                arguments.retain(|argument| !std::ptr::eq(*argument, unit));
                if name == "datepart" { on(&word, None, &arguments) } else { on(&name, Some(word), &arguments) }
            }
            _ => {
                let varies = |part: &Expr| self.column(part).is_some_and(|column| !column.meaning.is_fixed());
                let has_subquery = any_part(expr, |part| matches!(part, Expr::Subquery(_)));
                let is_opaque = !has_subquery && any_part(expr, |part| varies(part) || is_aggregate(part));
                if is_opaque { Meaning::Opaque } else { Meaning::Unknown }
            }
        }
    }
}

impl Meaning {
    pub fn is_fixed(&self) -> bool {
        matches!(self, Self::Constant(_) | Self::Unknown)
    }
}

fn apply(function: &str, unit: Option<String>, arguments: Vec<Meaning>) -> Meaning {
    let varying: Vec<&Meaning> = arguments.iter().filter(|argument| !argument.is_fixed()).collect();
    let is_cycle = is_among(function.trim_start_matches("to"), CYCLES);
    match varying[..] {
        [] => {
            let known = arguments.into_iter().map(|it| if let Meaning::Constant(it) = it { Some(it) } else { None });
            let known: Option<Vec<_>> = unit.map(|unit| Some(Constant::Text(unit))).into_iter().chain(known).collect();
            known.and_then(|known| fold(function, &known)).map_or(Meaning::Unknown, Meaning::Constant)
        }
        [Meaning::Stored(operands)] if !is_cycle => {
            let converted: Option<_> = operands.iter().map(|it| convert(function, unit.as_deref(), it)).collect();
            let makes_time = ["date", "time"].iter().any(|word| function.contains(word));
            let takes_time = operands.iter().any(|operand| operand.column.is_time());
            match converted {
                Some(converted) if arguments.len() == 1 => Meaning::Stored(converted),
                _ if makes_time || takes_time || is_among(function, "integer bigint") => Meaning::Monotonic,
                _ => Meaning::Opaque,
            }
        }
        [Meaning::Monotonic] if !is_cycle => Meaning::Monotonic,
        _ => Meaning::Opaque,
    }
}

/// `function` of `operand`, if a comparison with that is a range of the column.
fn convert(function: &str, unit: Option<&str>, operand: &Operand) -> Option<Operand> {
    let keeps_value = match function {
        "text" => operand.column.data_type.is_string(),
        "integer" | "bigint" => operand.column.data_type.is_integer(),
        "decimal" => operand.column.data_type.is_numeric(),
        _ => is_among(function, TO_TIMESTAMP) && operand.column.is_time(),
    };
    if keeps_value {
        return Some(operand.clone());
    }
    let outer = numbering(function).or_else(|| truncation(function, unit))?;
    let inner = operand.unit.unwrap_or(outer);
    let splits_weeks = inner == Unit::WEEK && outer > inner;
    let is_range = operand.column.is_time() && !operand.is_numbered && !splits_weeks;
    let is_numbered = numbering(function).is_some();
    if !is_range || (is_numbered && inner > outer) {
        return None;
    }
    Some(Operand { column: operand.column.clone(), unit: Some(if inner > outer { inner } else { outer }), is_numbered })
}

/// The function that does what a cast does.
fn conversion(to: &ast::DataType) -> &'static str {
    let name = to.to_string().to_lowercase();
    let starts = [
        ("timestamp", "timestamp datetime"),
        ("date", "date"),
        ("text", "varchar string text"),
        ("integer", "int bigint smallint uint"),
        ("decimal", "decimal numeric number double float real"),
    ];
    let found = starts.iter().find(|(_, starts)| starts.split(' ').any(|start| name.starts_with(start)));
    // A type with a time zone in it moves the value.
    if name.contains('\'') { "attimezone" } else { found.map_or("cast", |(function, _)| function) }
}

/// The value of a literal, or of double quotes that name no column. Systems differ on backslashes, so those have none.
pub fn literal(expr: &Expr) -> Option<Constant> {
    let text =
        |text: &str, quote: &str| (!text.contains('\\')).then(|| Constant::Text(text.replace(&quote.repeat(2), quote)));
    match expr {
        Expr::Identifier(name) if name.quote_style == Some('"') => text(&name.value, "\""),
        Expr::Value(value) => match &value.value {
            ast::Value::Number(number, _) => Some(Constant::Number(number.clone())),
            ast::Value::Boolean(truth) => Some(Constant::Boolean(*truth)),
            ast::Value::SingleQuotedString(value) => text(value, "'"),
            ast::Value::DoubleQuotedString(value) => text(value, "\""),
            _ => None,
        },
        _ => None,
    }
}

/// Double quotes may name a column, whichever dialect parsed them.
pub fn name_of(expr: &Expr) -> Option<Vec<Ident>> {
    match expr {
        Expr::Identifier(name) => Some(vec![name.clone()]),
        Expr::CompoundIdentifier(parts) => Some(parts.clone()),
        Expr::Value(value) => match &value.value {
            ast::Value::DoubleQuotedString(name) => Some(vec![Ident::with_quote('"', name)]),
            _ => None,
        },
        _ => None,
    }
}

pub fn plain(function: &str) -> String {
    function.to_lowercase().replace('_', "")
}

pub fn call(function: &ast::Function) -> (String, Vec<&Expr>) {
    let arguments = if let FunctionArguments::List(list) = &function.args { &list.args[..] } else { &[] };
    let arguments = arguments.iter().filter_map(|argument| {
        let (FunctionArg::Named { arg, .. } | FunctionArg::ExprNamed { arg, .. } | FunctionArg::Unnamed(arg)) =
            argument;
        if let FunctionArgExpr::Expr(expr) = arg { Some(expr) } else { None }
    });
    (function.name.0.last().map_or(String::new(), |name| plain(&name.to_string())), arguments.collect())
}

pub fn is_aggregate(expr: &Expr) -> bool {
    let Expr::Function(function) = expr else { return false };
    let (name, _) = call(function);
    let has_prefix = AGGREGATE_PREFIXES.split_whitespace().any(|prefix| name.starts_with(prefix));
    function.over.is_none() && (has_prefix || name.ends_with("agg") || is_among(&name, "min max mode"))
}

pub fn any_part(node: &impl ast::Visit, test: impl Fn(&Expr) -> bool) -> bool {
    visit_expressions(node, |part| if test(part) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        .is_break()
}

/// The type of a dictionary's values, or the type itself.
pub fn decoded(data_type: &DataType) -> DataType {
    if let DataType::Dictionary(_, values) = data_type { (**values).clone() } else { data_type.clone() }
}
