//! Reads a query's structure, and notes its scans, filters and joins. `None` always means that there is no stand-in.

mod names;

use std::collections::BTreeSet;
use std::mem;
use std::ops::Range;
use std::rc::Rc;

use arrow::datatypes::Schema;
use layoutbench_spec::join_constraint;
use sqlparser::ast::{
    BinaryOperator, Cte, ExcludeSelectItem, Expr, GroupByExpr, Ident, JoinConstraint, JoinOperator, LimitClause,
    ObjectName, Query, Select, SelectItem, SelectItemQualifiedWildcardKind, SetExpr, SetOperator, TableAlias,
    TableFactor, TableWithJoins, Visit, WildcardAdditionalOptions,
};

use crate::filter::{Filter, Translator};
use crate::meaning::{Meaning, Output, Relation, Scopes, any_part, is_aggregate, is_same, literal, name_of};
use crate::plan::{Column, Join, Plan, Scan};

/// A CTE is walked at each use, so a short text can hold very many queries.
const MOST_QUERIES: usize = 200;
/// The columns that `FLATTEN` and `explode` make without being asked.
const ELEMENT_COLUMNS: [&str; 8] = ["value", "key", "index", "path", "seq", "this", "col", "pos"];

pub fn plan_of(query: &Query, tables: &[(&str, &Schema)], quote: char) -> Option<Plan> {
    let mut reader =
        Reader { tables, quote, plan: Plan::default(), scopes: Scopes::default(), ctes: vec![], queries: 0 };
    let outputs = reader.query(query, &[])?;
    reader.plan.read.extend(outputs.into_iter().flat_map(|output| output.uses));
    Some(reader.plan)
}

/// In its methods, `spared` are the scans whose rows a condition cannot remove, such as the left of a `LEFT JOIN`.
struct Reader<'a> {
    tables: &'a [(&'a str, &'a Schema)],
    quote: char,
    plan: Plan,
    scopes: Scopes,
    ctes: Vec<Rc<Cte>>,
    queries: usize,
}

impl Reader<'_> {
    fn query(&mut self, query: &Query, spared: &[usize]) -> Option<Vec<Output>> {
        self.queries += 1;
        let is_outermost = self.queries == 1;
        let is_recursive = query.with.as_ref().is_some_and(|with| with.recursive);
        if self.queries > MOST_QUERIES || is_recursive || !query.pipe_operators.is_empty() {
            return None;
        }
        let (ctes, scans) = (self.ctes.len(), self.plan.scans.len());
        self.ctes.extend(query.with.iter().flat_map(|with| &with.cte_tables).cloned().map(Rc::new));
        let outputs = self.body(&query.body, Some(query), spared)?;
        self.ctes.truncate(ctes);

        let top = query.body.as_select().and_then(|select| select.top.as_ref());
        let is_limited = query.limit_clause.is_some() || query.fetch.is_some() || top.is_some();
        let is_window = |part: &Expr| matches!(part, Expr::Function(function) if function.over.is_some());
        let needs_all_rows = self.plan.scans[scans..].iter().all(|scan| scan.is_grouped) || any_part(query, is_window);
        if is_limited && !needs_all_rows {
            // For the first rows in some order, an engine skips blocks by the rows that it has found so far.
            if query.order_by.is_some() {
                return None;
            }
            let rows = match &query.limit_clause {
                Some(LimitClause::LimitOffset { limit_by, .. }) if !limit_by.is_empty() => return Some(outputs),
                Some(LimitClause::LimitOffset { limit: Some(rows), .. }) if is_outermost => rows,
                _ => return None,
            };
            self.plan.limit = Some(literal(rows)?.integer()?);
        }
        Some(outputs)
    }

    fn body(&mut self, body: &SetExpr, query: Option<&Query>, spared: &[usize]) -> Option<Vec<Output>> {
        match body {
            SetExpr::Select(select) => self.select(select, query, spared),
            SetExpr::Query(inner) => self.query(inner, spared),
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let (first, quantifier) = (self.plan.scans.len(), set_quantifier.to_string());
                let spared: Vec<usize> = (0..first).collect();
                let (left, right) = (self.body(left, None, &spared)?, self.body(right, None, &spared)?);
                if left.len() != right.len() || quantifier.contains("NAME") || self.plan.scans.len() > MOST_QUERIES {
                    return None;
                }
                let outputs: Vec<Output> = left.into_iter().zip(right).map(united).collect();
                if *op != SetOperator::Union || quantifier != "ALL" {
                    self.read_all(&outputs);
                    self.group_from(first);
                }
                Some(outputs)
            }
            _ => None,
        }
    }

    fn select(&mut self, select: &Select, query: Option<&Query>, spared: &[usize]) -> Option<Vec<Output>> {
        let first = self.plan.scans.len();
        self.scopes.0.push(Vec::new());
        for from in &select.from {
            self.joins(from, spared)?;
        }
        for view in &select.lateral_views {
            self.elements(&view.lateral_view, &view.lateral_view_name.to_string(), view.lateral_col_alias.iter())?;
        }
        let relations = self.scope()?.len();
        self.scope()?.push(Relation { name: String::new(), columns: Vec::new() });
        let mut outputs = Vec::new();
        for item in &select.projection {
            let columns = self.item(item, relations)?;
            self.scope()?.last_mut()?.columns.extend(columns.iter().cloned());
            outputs.extend(columns);
        }
        for condition in select.prewhere.iter().chain(&select.selection) {
            self.condition(condition, spared)?;
        }
        self.read(&select.group_by)?;
        self.read(&select.qualify)?;
        self.read(&select.named_window)?;
        self.read(&select.distinct)?;
        self.read(&select.sort_by)?;
        self.read(&select.cluster_by)?;
        self.read(&select.distribute_by)?;
        // From here on an alias hides a column of the same name.
        self.scope()?.rotate_right(1);
        if let Some(condition) = &select.having {
            self.condition(condition, spared)?;
        }
        if let Some(query) = query {
            self.read(&query.order_by)?;
        }
        self.scopes.0.pop();

        let (has_groups, has_positions) = match &select.group_by {
            GroupByExpr::All(_) => (true, true),
            GroupByExpr::Expressions(keys, _) => (!keys.is_empty(), keys.iter().any(|key| literal(key).is_some())),
        };
        let is_one_row = !has_groups && any_part(&select.projection, is_aggregate);
        if has_positions || select.distinct.is_some() {
            self.read_all(&outputs);
        }
        if has_groups || is_one_row || select.distinct.is_some() {
            self.group_from(first);
        }
        for output in &mut outputs {
            if is_one_row && matches!(output.meaning, Meaning::Opaque) {
                output.meaning = Meaning::Unknown;
            }
        }
        Some(outputs)
    }

    /// The columns that an item of a select list makes. The scope's first `relations` are those of `FROM`.
    fn item(&mut self, item: &SelectItem, relations: usize) -> Option<Vec<Output>> {
        let (expr, name) = match item {
            SelectItem::ExprWithAlias { expr, alias } => (expr, alias.value.clone()),
            SelectItem::UnnamedExpr(expr) => match name_of(expr).and_then(|mut parts| parts.pop()) {
                Some(name) if name.quote_style.is_some() && self.scopes.column(expr).is_none() => return None,
                name => (expr, name.map(|name| name.value).unwrap_or_default()),
            },
            SelectItem::Wildcard(options) => return self.wildcard(None, options, relations),
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), options) => {
                return self.wildcard(Some(parts_of(name).last()?), options, relations);
            }
            _ => return None,
        };
        Some(vec![Output { name, meaning: self.scopes.meaning(expr), uses: self.uses(expr)? }])
    }

    fn wildcard(
        &mut self,
        of: Option<&Ident>,
        options: &WildcardAdditionalOptions,
        relations: usize,
    ) -> Option<Vec<Output>> {
        let mut left_out = match &options.opt_exclude {
            Some(ExcludeSelectItem::Single(name)) => parts_of(name),
            Some(ExcludeSelectItem::Multiple(names)) => names.iter().flat_map(parts_of).collect(),
            None => Vec::new(),
        };
        if let Some(except) = &options.opt_except {
            left_out.extend(except.additional_elements.iter().chain([&except.first_element]).cloned());
        }
        self.read(&options.opt_replace)?;
        let chosen = self.scope()?.iter().take(relations).filter(|it| of.is_none_or(|of| is_same(&of.value, &it.name)));
        let mut columns: Vec<Output> = chosen.flat_map(|relation| relation.columns.clone()).collect();
        columns.retain(|column| !left_out.iter().any(|name| column.is_named(&name.value)));
        (!columns.is_empty() && options.opt_ilike.is_none()).then_some(columns)
    }

    fn joins(&mut self, from: &TableWithJoins, spared: &[usize]) -> Option<()> {
        use JoinOperator::*;
        let (first, first_relation) = (self.plan.scans.len(), self.scope()?.len());
        self.factor(&from.relation, spared)?;
        for join in &from.joins {
            let (middle, middle_relation) = (self.plan.scans.len(), self.scope()?.len());
            self.factor(&join.relation, spared)?;
            let (left, right) = (first..middle, middle..self.plan.scans.len());
            let (kept, optional): (Range<usize>, Range<usize>) = match &join.join_operator {
                Left(_) | LeftOuter(_) | Anti(_) | LeftAnti(_) | AsOf { .. } => (left, right),
                Right(_) | RightOuter(_) | RightAnti(_) => (right, left),
                FullOuter(_) => (first..right.end, first..right.end),
                _ => (0..0, 0..0),
            };
            if let AsOf { match_condition, .. } = &join.join_operator {
                self.read(match_condition)?;
            }
            if matches!(join.join_operator, Semi(_) | LeftSemi(_) | Anti(_) | LeftAnti(_) | AsOf { .. }) {
                self.group_from(middle);
            }
            let spared: Vec<usize> = spared.iter().copied().chain(kept).collect();
            match join_constraint(&join.join_operator) {
                Some(JoinConstraint::On(condition)) => self.condition(condition, &spared)?,
                Some(JoinConstraint::Using(names)) => {
                    for name in names.iter().flat_map(parts_of) {
                        let find = |relations: &[Relation]| {
                            relations.iter().flat_map(|it| &it.columns).find(|it| it.is_named(&name.value)).cloned()
                        };
                        let (left, right) =
                            self.scope()?.get(first_relation..)?.split_at(middle_relation - first_relation);
                        let keys = [find(left)?, find(right)?];
                        self.equate(&keys[0], &keys[1], &spared)?;
                    }
                }
                Some(JoinConstraint::Natural) => return None,
                Some(JoinConstraint::None) | None => {}
            }
            self.plan.scans[optional].iter_mut().for_each(|scan| scan.is_optional = true);
        }
        Some(())
    }

    fn factor(&mut self, factor: &TableFactor, spared: &[usize]) -> Option<()> {
        let (name, alias, mut columns) = match factor {
            TableFactor::Table { name, alias, args: None, sample: None, .. } => {
                let parts = parts_of(name);
                let last = parts.last()?.value.clone();
                let cte = self.ctes.iter().rposition(|cte| parts.len() == 1 && is_same(&cte.alias.name.value, &last));
                let exact = self.tables.iter().find(|(table, _)| *table == last);
                if let Some(cte) = cte {
                    (last, alias, self.cte(cte)?)
                } else if let Some((table, schema)) = exact.or(self.tables.iter().find(|it| is_same(it.0, &last))) {
                    let scan = self.plan.scans.len();
                    self.plan.scans.push(Scan { table: table.to_string(), ..Scan::default() });
                    let columns =
                        schema.fields().iter().map(|it| Output::stored(it.name(), Column::new(scan, &[], it)));
                    (last, alias, columns.collect())
                } else {
                    // `ARRAY JOIN tags`, or BigQuery's `FROM events e, e.tags`.
                    return self.aliased_elements(&Expr::CompoundIdentifier(parts), alias);
                }
            }
            TableFactor::Derived { subquery, alias, sample: None, .. } => {
                let outside: Vec<usize> = (0..self.plan.scans.len()).collect();
                (String::new(), alias, self.query(subquery, &outside)?)
            }
            TableFactor::NestedJoin { table_with_joins, alias: None } => return self.joins(table_with_joins, spared),
            TableFactor::UNNEST { array_exprs, alias, .. } => return self.aliased_elements(array_exprs, alias),
            TableFactor::Function { args, alias, .. } => return self.aliased_elements(args, alias),
            TableFactor::TableFunction { expr, alias } => return self.aliased_elements(expr, alias),
            _ => return None,
        };
        rename(&mut columns, alias.as_ref());
        let name = alias.as_ref().map_or(name, |alias| alias.name.value.clone());
        self.scope()?.push(Relation { name, columns });
        Some(())
    }

    /// A CTE sees only those before it.
    fn cte(&mut self, index: usize) -> Option<Vec<Output>> {
        let (later, scopes) = (self.ctes.split_off(index), mem::take(&mut self.scopes));
        let cte = later.first()?;
        let mut columns = self.query(&cte.query, &[])?;
        rename(&mut columns, Some(&cte.alias));
        self.ctes.extend(later);
        self.scopes = scopes;
        Some(columns)
    }

    fn aliased_elements(&mut self, list: &impl Visit, alias: &Option<TableAlias>) -> Option<()> {
        let name = alias.as_ref().map_or("", |alias| &alias.name.value);
        self.elements(list, name, alias.iter().flat_map(|alias| &alias.columns).map(|column| &column.name))
    }

    /// Adds the relation that has a row for each element of `list`.
    fn elements<'i>(&mut self, list: &impl Visit, name: &str, columns: impl Iterator<Item = &'i Ident>) -> Option<()> {
        let meaning = if self.read(list)?.is_empty() { Meaning::Unknown } else { Meaning::Opaque };
        let mut names: Vec<&str> = columns.map(|column| column.value.as_str()).collect();
        if names.is_empty() {
            names.extend(ELEMENT_COLUMNS);
            names.push(name);
        }
        let output = |name: &str| Output { name: name.into(), meaning: meaning.clone(), uses: BTreeSet::new() };
        self.scope()?.push(Relation { name: name.into(), columns: names.into_iter().map(output).collect() });
        Some(())
    }

    fn condition(&mut self, condition: &Expr, spared: &[usize]) -> Option<()> {
        let first = self.plan.scans.len();
        let spared_if = |negated: bool| if negated { (0..first).collect() } else { spared.to_vec() };
        match condition {
            Expr::Nested(inner) => return self.condition(inner, spared),
            Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
                self.condition(left, spared)?;
                return self.condition(right, spared);
            }
            Expr::Exists { subquery, negated } => {
                // The limit of an `EXISTS` changes nothing.
                self.query(&Query { limit_clause: None, ..(**subquery).clone() }, &spared_if(*negated))?;
                self.group_from(first);
                return Some(());
            }
            Expr::InSubquery { expr, subquery, negated } => {
                let keys = if let Expr::Tuple(keys) = &**expr { &keys[..] } else { std::slice::from_ref(&**expr) };
                let spared = spared_if(*negated);
                let outputs = self.query(subquery, &spared)?;
                self.group_from(first);
                for (key, output) in keys.iter().zip(outputs) {
                    let key = self.operand(key)?;
                    self.equate(&key, &output, &spared)?;
                }
                return Some(());
            }
            Expr::BinaryOp { left, op: BinaryOperator::Eq | BinaryOperator::Spaceship, right }
            | Expr::IsNotDistinctFrom(left, right)
                if !self.scopes.meaning(left).is_fixed() && !self.scopes.meaning(right).is_fixed() =>
            {
                let (left, right) = (self.operand(left)?, self.operand(right)?);
                return self.equate(&left, &right, spared);
            }
            _ => {}
        }
        let mut scans: BTreeSet<usize> = self.read(condition)?.iter().map(|column| column.scan).collect();
        if scans.is_empty() {
            // A condition without columns may still be false, which spares the engine all reading.
            scans.insert(usize::MAX);
        }
        for scan in scans.into_iter().filter(|scan| !spared.contains(scan)) {
            let is_optional = self.plan.scans.get(scan).is_some_and(|scan| scan.is_optional);
            match (Translator { scopes: &self.scopes, scan, is_optional, quote: self.quote }).filter(condition, true) {
                Filter::Kept(sql) => {
                    self.plan.scans.get_mut(scan)?.filters.push(sql);
                    self.require(scan, spared);
                }
                Filter::Dropped => {}
                Filter::Lost => return None,
            }
        }
        Some(())
    }

    fn operand(&mut self, expr: &Expr) -> Option<Output> {
        Some(Output { name: String::new(), meaning: self.scopes.meaning(expr), uses: self.uses(expr)? })
    }

    /// Notes an equality between two values that are not literals.
    fn equate(&mut self, left: &Output, right: &Output, spared: &[usize]) -> Option<()> {
        self.plan.read.extend(left.uses.iter().chain(&right.uses).cloned());
        let is_one_table = left.uses.iter().any(|left| right.uses.iter().any(|right| left.scan == right.scan));
        let could_skip = |side: &Output| match &side.meaning {
            Meaning::Stored(operands) => operands.iter().any(|operand| !spared.contains(&operand.column.scan)),
            other => matches!(other, Meaning::Monotonic),
        };
        if is_one_table || !(could_skip(left) || could_skip(right)) {
            return Some(());
        }
        let key = |side: &Output| match &side.meaning {
            Meaning::Stored(operands) if operands.len() == 1 && operands[0].unit.is_none() => {
                Some(operands[0].column.clone())
            }
            _ => None,
        };
        let (mut left, mut right) = (key(left)?, key(right)?);
        let kind = |key: &Column| (key.data_type.is_numeric(), key.data_type.is_string(), key.is_time());
        if kind(&left) != kind(&right) {
            return None;
        }
        if spared.contains(&right.scan) {
            mem::swap(&mut left, &mut right);
        }
        self.require(left.scan, spared);
        self.require(right.scan, spared);
        self.plan.joins.push(Join { is_outer: spared.contains(&left.scan), left, right });
        Some(())
    }

    /// A condition that rejects the NULLs of an outer join makes it an inner one, which filters both ways.
    fn require(&mut self, scan: usize, spared: &[usize]) {
        for join in &mut self.plan.joins {
            if join.right.scan == scan && !spared.contains(&scan) && !spared.contains(&join.left.scan) {
                join.is_outer = false;
            }
        }
    }

    fn group_from(&mut self, first: usize) {
        self.plan.scans.iter_mut().skip(first).for_each(|scan| scan.is_grouped = true);
    }

    fn scope(&mut self) -> Option<&mut Vec<Relation>> {
        self.scopes.0.last_mut()
    }

    fn read_all(&mut self, outputs: &[Output]) {
        self.plan.read.extend(outputs.iter().flat_map(|output| &output.uses).cloned());
    }

    fn read(&mut self, node: &impl Visit) -> Option<BTreeSet<Column>> {
        let uses = self.uses(node)?;
        self.plan.read.extend(uses.iter().cloned());
        Some(uses)
    }
}

/// One column of a `UNION`.
fn united((left, right): (Output, Output)) -> Output {
    let meaning = match (left.meaning, right.meaning) {
        (Meaning::Stored(left), Meaning::Stored(right)) => Meaning::Stored([left, right].concat()),
        (Meaning::Opaque, Meaning::Opaque) => Meaning::Opaque,
        (left, right) if left.is_fixed() && right.is_fixed() => Meaning::Unknown,
        _ => Meaning::Monotonic,
    };
    Output { name: left.name, meaning, uses: &left.uses | &right.uses }
}

fn rename(columns: &mut [Output], alias: Option<&TableAlias>) {
    for (column, new) in columns.iter_mut().zip(alias.iter().flat_map(|alias| &alias.columns)) {
        column.name.clone_from(&new.name.value);
    }
}

fn parts_of(name: &ObjectName) -> Vec<Ident> {
    name.0.iter().filter_map(|part| part.as_ident().cloned()).collect()
}
