//! A shape's sample as statements that are ready to run, and as queries of a suite.

use std::collections::HashMap;

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;
use layoutbench_spec::{Catalog, Query, Suite, check_query, table_paths};
use rayon::prelude::*;

use crate::sample::Sample;
use crate::tables::endings;

const MOST_QUERIES: usize = 4;
const TITLE_CHARACTERS: usize = 80;
const MOST_WEIGHT: f64 = 1e12;

/// By the text of a statement in [`Suite::spreads`], its [`Query::dialects`], if it has any.
pub type Dialects = HashMap<String, IndexMap<String, String>>;

pub struct Spread {
    title: String,
    statements: Vec<String>,
    dialects: Dialects,
    /// The first few distinct statements, and how often each comes before the next new one does.
    firsts: Vec<(Query, usize)>,
}

impl Spread {
    /// `None` if none of its statements may be run.
    pub fn new(sample: &Sample, catalog: &Catalog) -> Option<Self> {
        let distinct = sample.statements.iter().unique().collect_vec();
        let localized: HashMap<&String, String> =
            distinct.into_par_iter().filter_map(|sql| Some((sql, localize(sql, catalog).ok()?))).collect();
        let usable = || sample.statements.iter().filter_map(|sql| Some((sql, localized.get(sql)?)));
        let mut firsts = IndexMap::<&String, (Query, usize)>::new();
        for (logged, local) in usable() {
            if let Some((_, repeats)) = firsts.get_mut(local) {
                *repeats += 1;
            } else if firsts.len() == MOST_QUERIES {
                break;
            } else if let Some(query) = query(logged, catalog) {
                firsts.insert(local, (query, 1));
            }
        }
        let statements = usable().map(|(_, local)| local.clone()).collect();
        // Only a name that was rewritten with quotes is spelt differently elsewhere.
        let quoting = localized.par_iter().filter(|(logged, local)| **logged != *local && local.contains('"'));
        let dialects = quoting.filter_map(|(logged, local)| Some((local.clone(), query(logged, catalog)?.dialects)));
        let dialects = dialects.filter(|(_, versions)| !versions.is_empty()).collect();
        let firsts = firsts.into_values().collect_vec();
        (!firsts.is_empty()).then(|| Self { title: title(&sample.shape), statements, dialects, firsts })
    }

    pub fn add_to(self, suite: &mut Suite, name: String, weight: f64) -> Dialects {
        let total: usize = self.firsts.iter().map(|(_, repeats)| repeats).sum();
        let is_alone = self.firsts.len() == 1;
        for ((query, repeats), number) in self.firsts.into_iter().zip(1..) {
            suite.queries.push(Query {
                name: if is_alone { name.clone() } else { format!("{name}.{number}") },
                template: name.clone(),
                title: Some(self.title.clone()),
                weight: (weight * repeats as f64 / total as f64).min(MOST_WEIGHT),
                ..query
            });
        }
        suite.spreads.insert(name, self.statements);
        self.dialects
    }
}

fn localize(sql: &str, catalog: &Catalog) -> Result<String> {
    // A catalog remembers the names that it has seen, and those of a log are already known to agree.
    let local = catalog.clone().localize(sql, "", "")?;
    // It checks the statements that it changes.
    if local == sql {
        check_query(sql)?;
    }
    Ok(local)
}

/// With its text for the dialects that quote names in another way.
fn query(sql: &str, catalog: &Catalog) -> Option<Query> {
    let mut suite = Suite::default();
    suite.queries.push(Query { sql: sql.to_owned(), ..Query::default() });
    suite.localize(&mut catalog.clone()).ok()?;
    let query = suite.queries.pop()?;
    let tables = table_paths(&query.sql).ok()?.iter().flat_map(|path| endings(path)).collect();
    Some(Query { tables, ..query })
}

fn title(shape: &str) -> String {
    if shape.chars().count() <= TITLE_CHARACTERS {
        return shape.to_owned();
    }
    shape.chars().take(TITLE_CHARACTERS - 1).chain(['…']).collect()
}
