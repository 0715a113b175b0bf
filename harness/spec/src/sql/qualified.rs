//! Taking `shop.orders` and `lake.shop.orders` for the dataset's table `orders`.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, bail};

use super::check_query;
use super::names::{Name, agree, is_among, is_same, quoted};
use super::outline::Outline;
use super::rename::{edited, freed, renamed};

/// The dialects in which `"…"` is a string, so that a name takes backticks.
pub const BACKTICK_DIALECTS: [&str; 3] = ["spark", "hive", "impala"];
const SYSTEM_SCHEMAS: &str = "information_schema pg_catalog performance_schema sys system";

/// The tables that qualified names can stand for.
#[derive(Clone, Default)]
pub struct Catalog {
    tables: Vec<String>,
    /// The path of a name on a server, and the table that it stands for.
    synonyms: Vec<(Vec<String>, String)>,
    /// By version of the queries and table.
    uses: HashMap<(String, String), Vec<Use>>,
}

/// A path that has named a table, and its place.
type Use = (Vec<String>, String);

impl Catalog {
    pub fn new(tables: impl IntoIterator<Item = String>) -> Self {
        Self { tables: tables.into_iter().collect(), ..Self::default() }
    }

    /// Lets a server's `name` stand for `table`, whatever it ends in.
    pub fn add_synonym(&mut self, name: &str, table: &str) {
        if self.tables.iter().any(|known| known == table) {
            self.synonyms.push((path(name), table.to_owned()));
        }
    }

    /// `sql` with the names under which an engine of `dialect` has the tables. All else stays as it was written.
    ///
    /// Fails if this and earlier calls take two different names for one table. `place` is for that error.
    pub fn localize(&mut self, sql: &str, dialect: &str, place: &str) -> Result<String> {
        self.localize_as(sql, dialect, quote_of(dialect), place)
    }

    pub(crate) fn localize_as(&mut self, sql: &str, dialect: &str, quote: char, place: &str) -> Result<String> {
        // What has no tokens here is for the engine to judge.
        let Ok(outline) = Outline::new(dialect, sql) else { return Ok(sql.to_owned()) };
        let (mut targets, mut tables) = (BTreeMap::new(), Vec::new());
        for (index, source) in outline.sources.iter().enumerate() {
            let Some(name) = source.table() else { continue };
            let Some(table) = self.table_of(name) else { continue };
            self.note_use(dialect, &table, name.path(), place)?;
            let keeps_name = is_same(&table, name.tail());
            targets.insert(index, if keeps_name { name.spell_tail(Some(quote)) } else { quoted(&table, quote) });
            tables.push(table);
        }
        if targets.is_empty() {
            return Ok(sql.to_owned());
        }
        let mut edits = freed(&outline, &tables, &mut targets);
        edits.extend(renamed(&outline, &targets, Some(quote)));
        let sql = edited(sql, edits);
        check_query(&sql)?;
        Ok(sql)
    }

    /// The table that `name` stands for, unless it is the name that engines know it by.
    fn table_of(&self, name: &Name) -> Option<String> {
        let is_own = name.qualifier.is_empty() && self.tables.iter().any(|table| is_same(table, &name.last.value));
        if name.is_bare() || is_own || is_engines_own(name) {
            return None;
        }
        self.table_at(&name.path()).cloned()
    }

    /// The table that one of [`table_paths`] stands for.
    pub fn table_at(&self, written: &[String]) -> Option<&String> {
        let is_own = || self.tables.iter().any(|table| path(table) == written);
        if is_in_system_schema(written) && !is_own() {
            return None;
        }
        let is_qualified = written.len() > 1;
        let synonym = self.synonyms.iter().find(|(other, _)| is_qualified && other.len() > 1 && agree(other, written));
        let ending = self.tables.iter().filter(|table| written.ends_with(&path(table))).max_by_key(|table| table.len());
        synonym.map(|(_, table)| table).or(ending)
    }

    fn note_use(&mut self, dialect: &str, table: &str, path: Vec<String>, place: &str) -> Result<()> {
        let uses = self.uses.entry((dialect.to_owned(), table.to_owned())).or_default();
        if let Some((other, other_place)) = uses.iter().find(|(other, _)| !agree(other, &path)) {
            let (one, other) = (path.join("."), other.join("."));
            bail!(
                "`{other}` in {other_place} and `{one}` in {place} would both be the table `{table}`. If they are one \
                 table, write one name; if not, give each its whole name under `tables` in a dataset file"
            );
        }
        if uses.iter().all(|(other, _)| *other != path) {
            uses.push((path, place.to_owned()));
        }
        Ok(())
    }
}

/// The levels, in lower case, of each name that `sql` reads from a catalog. It parses nothing and starts no thread.
pub fn table_paths(sql: &str) -> Result<Vec<Vec<String>>> {
    Ok(Outline::new("", sql)?.tables().map(Name::path).collect())
}

fn path(name: &str) -> Vec<String> {
    name.split('.').map(str::to_lowercase).collect()
}

fn quote_of(dialect: &str) -> char {
    if BACKTICK_DIALECTS.contains(&dialect) { '`' } else { '"' }
}

/// Whether `name` is in a schema that describes the engine, or is the path of a file.
pub fn is_engines_own(name: &Name) -> bool {
    is_in_system_schema(&name.path()) || name.last.value.contains(['/', '*'])
}

fn is_in_system_schema(path: &[String]) -> bool {
    path.iter().rev().skip(1).any(|level| is_among(level, SYSTEM_SCHEMAS))
}
