//! Visits expressions, and finds the stored columns behind their names.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::ptr;

use sqlparser::ast::{AccessExpr, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Query, Visit, Visitor};

use super::Reader;
use crate::is_among;
use crate::meaning::{call, name_of};
use crate::plan::Column;

const NILADIC: &str = "current_date current_timestamp current_datetime localtimestamp sysdate current_user all";

impl Reader<'_> {
    /// The stored columns behind the names in `node`. Its subqueries become scans of their own.
    pub(super) fn uses(&mut self, node: &impl Visit) -> Option<BTreeSet<Column>> {
        let mut names = Names { reader: self, uses: BTreeSet::new(), depth: 0, labels: vec![], parameters: vec![] };
        node.visit(&mut names).is_continue().then_some(names.uses)
    }
}

struct Names<'r, 'a> {
    reader: &'r mut Reader<'a>,
    uses: BTreeSet<Column>,
    /// How many subqueries deep the visit is. Their names are the reader's business.
    depth: usize,
    /// Units, fields and names of arguments, which look like columns.
    labels: Vec<*const Expr>,
    /// Those of lambdas.
    parameters: Vec<String>,
}

impl Visitor for Names<'_, '_> {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        if self.depth == 0 {
            let outside: Vec<usize> = (0..self.reader.plan.scans.len()).collect();
            let Some(outputs) = self.reader.query(query, &outside) else { return ControlFlow::Break(()) };
            self.reader.read_all(&outputs);
            self.reader.group_from(outside.len());
        }
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        if self.depth > 0 || self.labels.contains(&ptr::from_ref(expr)) {
            return ControlFlow::Continue(());
        }
        let scopes = &self.reader.scopes;
        match expr {
            Expr::Lambda(lambda) => self.parameters.extend(lambda.params.iter().map(|it| it.name.value.clone())),
            Expr::CompoundFieldAccess { root, access_chain } => {
                let fields =
                    access_chain.iter().map(|it| if let AccessExpr::Dot(field) = it { Some(field) } else { None });
                self.labels.extend(fields.clone().flatten().map(ptr::from_ref));
                // In `e.tags[1]` the column is the second part.
                let names = [Some(&**root)].into_iter().chain(fields).map_while(|part| name_of(part?));
                if let Some(column) = scopes.find(&names.flatten().collect::<Vec<_>>()) {
                    self.uses.extend(column.uses);
                    self.labels.push(ptr::from_ref(&**root));
                }
            }
            Expr::Function(function) => {
                let (name, arguments) = call(function);
                self.labels.extend(scopes.unit_among(&name, &arguments).map(|(unit, _)| ptr::from_ref(unit)));
                let list = if let FunctionArguments::List(list) = &function.args { &list.args[..] } else { &[] };
                for argument in list {
                    match argument {
                        FunctionArg::ExprNamed { name, .. } => self.labels.push(name),
                        FunctionArg::Unnamed(FunctionArgExpr::Expr(_)) | FunctionArg::Named { .. } => {}
                        FunctionArg::Unnamed(_) if name.starts_with("count") => {}
                        FunctionArg::Unnamed(_) => {
                            let columns = scopes.0.last().into_iter().flatten().flat_map(|it| &it.columns);
                            self.uses.extend(columns.flat_map(|column| column.uses.clone()));
                        }
                    }
                }
            }
            _ => {}
        }
        let parts = name_of(expr).unwrap_or_default();
        let Some(head) = parts.first() else { return ControlFlow::Continue(()) };
        let is_text = parts.len() == 1 && head.quote_style == Some('"');
        match scopes.find(&parts) {
            Some(column) => self.uses.extend(column.uses),
            None if is_text || is_among(&head.value, NILADIC) || self.parameters.contains(&head.value) => {}
            None => return ControlFlow::Break(()),
        }
        ControlFlow::Continue(())
    }
}
