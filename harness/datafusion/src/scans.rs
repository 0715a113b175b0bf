//! What a statement asks of each table: its columns, its filters, and the keys that its joins leave.

use std::ops::Bound;
use std::sync::Arc;

use anyhow::Result;
use arrow::array::{Array, ArrayRef, BooleanArray, StringArray};
use arrow::compute::concat;
use arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::{
    BinaryExpr, Expr, Join, JoinType, LogicalPlan, LogicalPlanBuilder, Operator, TableScan,
};
use itertools::Itertools;

/// The other side of a join is run for its keys only if none of its tables has more rows.
const MOST_JOINED_ROWS: u64 = 2_000_000;

/// One reading of a table.
#[derive(Debug, Clone)]
pub struct Scan {
    /// In any letter case.
    pub table: String,
    pub columns: Vec<String>,
    pub filter: Filter,
}

/// The part of a condition by which blocks of rows can be skipped.
#[derive(Debug, Clone)]
pub enum Filter {
    /// With no parts, every row passes.
    And(Vec<Filter>),
    Or(Vec<Filter>),
    /// Each bound is an array of one value. With `by_day`, the column's times are cut to their dates first.
    Range {
        column: String,
        low: Bound<ArrayRef>,
        high: Bound<ArrayRef>,
        by_day: bool,
    },
    Among {
        column: String,
        values: ArrayRef,
    },
}

const NO_FILTER: Filter = Filter::And(Vec::new());

pub struct Finder<'a> {
    /// The rows of the table with this name.
    pub rows: &'a dyn Fn(&str) -> u64,
    /// Runs a plan of one column, and gives its values.
    pub run: &'a dyn Fn(LogicalPlan) -> Result<Vec<ArrayRef>>,
    pub scans: Vec<Scan>,
}

/// The position of one of a plan's columns, and the only values of it that a join above will keep.
type JoinKeys = (usize, ArrayRef);

impl Finder<'_> {
    pub fn find(&mut self, plan: &LogicalPlan, keys: &[JoinKeys]) -> Result<()> {
        let mut subqueries = Vec::new();
        plan.apply_subqueries(|subquery| {
            subqueries.push(subquery.clone());
            Ok(TreeNodeRecursion::Continue)
        })?;
        subqueries.iter().try_for_each(|subquery| self.find(subquery, &[]))?;
        match plan {
            LogicalPlan::TableScan(scan) => self.scans.push(describe(scan, keys)),
            LogicalPlan::Filter(_) | LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) => {
                plan.inputs().into_iter().try_for_each(|input| self.find(input, keys))?
            }
            LogicalPlan::Projection(projection) => {
                let below = |(position, values): &JoinKeys| {
                    let column = plain_column(&projection.expr[*position])?;
                    Some((projection.input.schema().maybe_index_of_column(column)?, values.clone()))
                };
                self.find(&projection.input, &keys.iter().filter_map(below).collect_vec())?
            }
            LogicalPlan::Join(join) => self.find_in_join(join, keys)?,
            _ => plan.inputs().into_iter().try_for_each(|input| self.find(input, &[]))?,
        }
        Ok(())
    }

    fn find_in_join(&mut self, join: &Join, keys: &[JoinKeys]) -> Result<()> {
        use JoinType::*;

        let (left_keys, right_keys): (Vec<_>, Vec<_>) = join.on.iter().map(|(left, right)| (left, right)).unzip();
        let filters_both = matches!(join.join_type, Inner | LeftSemi | RightSemi);
        let sides = [
            (&join.left, &left_keys, &join.right, &right_keys, filters_both || join.join_type == Right),
            (&join.right, &right_keys, &join.left, &left_keys, filters_both || join.join_type == Left),
        ];
        for (own, own_keys, other, other_keys, is_filtered) in sides {
            let inherited = |(position, values): &JoinKeys| {
                let column = Column::from(join.schema.qualified_field(*position));
                Some((own.schema().maybe_index_of_column(&column)?, values.clone()))
            };
            let mut below = keys.iter().filter_map(inherited).collect_vec();
            let other_rows = self.most_rows(other)?;
            if is_filtered && other_rows <= MOST_JOINED_ROWS && other_rows < self.most_rows(own)? {
                for (own_key, other_key) in own_keys.iter().zip(other_keys) {
                    below.extend(self.keys_of(own.schema(), own_key, other, other_key)?);
                }
            }
            self.find(own, &below)?;
        }
        Ok(())
    }

    fn keys_of(
        &self,
        schema: &DFSchema,
        key: &Expr,
        other: &LogicalPlan,
        other_key: &Expr,
    ) -> Result<Option<JoinKeys>> {
        let Some(position) = plain_column(key).and_then(|column| schema.maybe_index_of_column(column)) else {
            return Ok(None);
        };
        let distinct = LogicalPlanBuilder::from(other.clone()).project([other_key.clone()])?.distinct()?.build()?;
        // A subquery that depends on the outer row cannot run alone.
        let Ok(parts) = (self.run)(distinct) else { return Ok(None) };
        Ok(concat(&parts.iter().map(AsRef::as_ref).collect_vec()).ok().map(|values| (position, values)))
    }

    fn most_rows(&self, plan: &LogicalPlan) -> Result<u64> {
        let mut most = 0;
        plan.apply_with_subqueries(|node| {
            if let LogicalPlan::TableScan(scan) = node {
                most = most.max((self.rows)(scan.table_name.table()));
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(most)
    }
}

fn describe(scan: &TableScan, keys: &[JoinKeys]) -> Scan {
    let columns = scan.projected_schema.fields().iter().map(|field| field.name().clone()).collect_vec();
    let among =
        |(position, values): &JoinKeys| Filter::Among { column: columns[*position].clone(), values: values.clone() };
    let filter = Filter::And(scan.filters.iter().map(filter_of).chain(keys.iter().map(among)).collect());
    Scan { table: scan.table_name.table().to_owned(), columns, filter }
}

fn filter_of(condition: &Expr) -> Filter {
    let flag = |column: &Column, value: bool| Filter::Among {
        column: column.name.clone(),
        values: Arc::new(BooleanArray::from(vec![value])),
    };
    let found = match condition {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => {
            Some(Filter::And(vec![filter_of(left), filter_of(right)]))
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            Some(Filter::Or(vec![filter_of(left), filter_of(right)]))
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            comparison(left, *op, right).or_else(|| comparison(right, op.swap()?, left))
        }
        Expr::InList(list) if !list.negated => among(&list.expr, &list.list),
        Expr::Like(like) if !like.negated && !like.case_insensitive => prefix(&like.expr, &like.pattern),
        Expr::Column(column) => Some(flag(column, true)),
        Expr::Not(inner) => inner.try_as_col().map(|column| flag(column, false)),
        _ => None,
    };
    found.unwrap_or(NO_FILTER)
}

fn comparison(operand: &Expr, operator: Operator, literal: &Expr) -> Option<Filter> {
    use Bound::*;

    let (column, value) = (plain_column(operand)?.name.clone(), literal.as_literal()?.to_array().ok()?);
    let by_day = matches!(operand, Expr::Cast(_)) && *value.data_type() == DataType::Date32;
    let (low, high) = match operator {
        Operator::Eq if !by_day => return Some(Filter::Among { column, values: value }),
        Operator::Eq => (Included(value.clone()), Included(value)),
        Operator::Gt => (Excluded(value), Unbounded),
        Operator::GtEq => (Included(value), Unbounded),
        Operator::Lt => (Unbounded, Excluded(value)),
        Operator::LtEq => (Unbounded, Included(value)),
        _ => return None,
    };
    Some(Filter::Range { column, low, high, by_day })
}

fn among(operand: &Expr, list: &[Expr]) -> Option<Filter> {
    let each: Option<Vec<_>> = list.iter().map(|item| item.as_literal()?.to_array().ok()).collect();
    let values = concat(&each?.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>()).ok()?;
    Some(Filter::Among { column: plain_column(operand)?.name.clone(), values })
}

/// The texts that start as a pattern of `LIKE` does.
fn prefix(operand: &Expr, pattern: &Expr) -> Option<Filter> {
    let start = pattern.as_literal()?.try_as_str()??.split(['%', '_', '\\']).next()?;
    let bound = |text: String| Bound::Included(Arc::new(StringArray::from(vec![text])) as ArrayRef);
    let (low, high) = (bound(start.to_owned()), bound(format!("{start}{}", char::MAX)));
    Some(Filter::Range { column: plain_column(operand)?.name.clone(), low, high, by_day: false })
}

/// The column that `expr` is, under another name or in another type.
fn plain_column(expr: &Expr) -> Option<&Column> {
    match expr {
        Expr::Column(column) => Some(column),
        Expr::Alias(alias) => plain_column(&alias.expr),
        Expr::Cast(cast) => plain_column(&cast.expr),
        _ => None,
    }
}
