//! Query suites: built-in ones, exported ones in the user's cache, folders of `.sql` files, and query logs.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64;

use crate::query::checked_weight;
use crate::sql::{BACKTICK_DIALECTS, check_names};
use crate::{Builtins, Catalog, LogSummary, Query, Schemas, query_file, read_text, tpch, unknown};

const ANSWERS: &str = "answers";
const LOG_ENDINGS: [&str; 9] = ["csv", "tsv", "tab", "psv", "json", "jsonl", "ndjson", "parquet", "orc"];

#[derive(Debug, Clone, Default)]
pub struct Suite {
    pub queries: Vec<Query>,
    /// Expected answers as CSV with a header, by the query's name.
    pub answers: HashMap<String, String>,
    /// The query logs among the entries. They add their queries once the dataset's tables are known.
    pub log_files: Vec<PathBuf>,
    /// One for each of `log_files`, once they are read.
    pub logs: Vec<LogSummary>,
    /// For each shape of the logs, by [`Query::template`], a uniform sample of its statements in shuffled order. They
    /// are localized, and one that the log repeats can be there several times.
    pub spreads: HashMap<String, Vec<String>>,
    /// The file of each query, by its name.
    files: HashMap<String, String>,
}

/// Where suites that cannot ship with the program are exported to, one folder each.
pub fn exported_suites() -> Option<PathBuf> {
    Some(dirs::cache_dir()?.join("layoutbench").join("queries"))
}

impl Suite {
    /// Joins the `entries` of a workload's `queries`. Paths are relative to `folder`.
    pub fn load(entries: &[String], folder: Option<&Path>, builtins: &Builtins) -> Result<Self> {
        let mut suite = Self::default();
        for entry in entries {
            if let Some(log) = folder.map(|folder| folder.join(entry)).filter(|path| is_log(path)) {
                ensure!(!suite.log_files.contains(&log), "{entry} is listed twice: list it once");
                suite.log_files.push(log);
                continue;
            }
            let (files, only) = Files::find(entry, folder, builtins)?;
            files.add_to(&mut suite, only.as_deref())?;
        }
        if let Some(name) = suite.queries.iter().map(|query| &query.name).duplicates().next() {
            bail!("two queries are called `{name}`: rename one file, or list only one");
        }
        Ok(suite)
    }

    /// The queries of `tpch` are loaded for scale 1. This fits them to a dataset's number of suppliers, and drops their
    /// answers unless it `has_published_answers`.
    pub fn fit_tpch(&mut self, suppliers: Option<u64>, has_published_answers: bool) {
        for query in &mut self.queries {
            if self.files.get(&query.name) != Some(&format!("{}/{}.sql", tpch::SUITE, query.name)) {
                continue;
            }
            if let Some(suppliers) = suppliers {
                tpch::fit(query, suppliers);
            }
            if !has_published_answers {
                query.answer_checksum = None;
                self.answers.remove(&query.name);
            }
        }
    }

    /// Gives the tables the names that engines know them by. A query that has no other names stays as it is.
    pub fn localize(&mut self, catalog: &mut Catalog) -> Result<()> {
        for query in &mut self.queries {
            let file = self.files.get(&query.name).unwrap_or(&query.name);
            for (dialect, sql) in &mut query.dialects {
                *sql = catalog.localize(sql, dialect, &format!("the `{dialect}` version of {file}"))?;
            }
            let sql = catalog.localize(&query.sql, "", file)?;
            if sql == query.sql {
                continue;
            }
            let with_backticks = catalog.localize_as(&query.sql, "", '`', file)?;
            if with_backticks != sql {
                for dialect in BACKTICK_DIALECTS {
                    query.dialects.entry(dialect.to_owned()).or_insert_with(|| with_backticks.clone());
                }
            }
            (query.tables, query.sql) = (query_file::tables_of(&sql)?, sql);
        }
        Ok(())
    }

    /// Fails if a query names a table or a column that an engine of `dialect` cannot have.
    ///
    /// The statements of a log pass, since nobody can correct them.
    pub fn check_names(&self, dialect: &str, schemas: &Schemas) -> Result<()> {
        self.queries.iter().filter(|query| !self.spreads.contains_key(&query.template)).try_for_each(|query| {
            let file = self.files.get(&query.name).unwrap_or(&query.name);
            let has_version = query.dialects.contains_key(dialect);
            let place = || if has_version { format!("{file}, for `{dialect}`") } else { file.clone() };
            check_names(query.sql_for(dialect), dialect, schemas).with_context(place)
        })
    }

    /// Sets the weight of the query `name`, or of each query that the file or statement of that name makes.
    pub(crate) fn weigh(&mut self, name: &str, weight: f64) -> Result<()> {
        let is_meant = |query: &Query| {
            query.name.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with(['@', '.']))
        };
        if !self.queries.iter().any(is_meant) {
            return Err(unknown("query", name, self.queries.iter().map(|query| &query.name)));
        }
        let weight = checked_weight(weight)?;
        self.queries.iter_mut().filter(|query| is_meant(query)).for_each(|query| query.weight = weight);
        Ok(())
    }
}

/// The SQL and CSV files of one suite, by subfolder (empty for the suite's own) and stem.
struct Files {
    origin: String,
    texts: BTreeMap<(String, String), String>,
}

impl Files {
    /// The suite that `entry` names, and the stem if it names one query of it.
    fn find(entry: &str, folder: Option<&Path>, builtins: &Builtins) -> Result<(Self, Option<String>)> {
        let (suite, query) = entry.split_once('/').unwrap_or((entry, ""));
        let only = (!query.is_empty()).then(|| query.trim_end_matches(".sql").to_owned());
        let names = builtins.names("queries");
        let path = folder.map(|folder| folder.join(entry));
        let exported = exported_suites().map(|cache| cache.join(suite)).filter(|_| !matches!(suite, "" | "." | ".."));
        if suite == tpch::SUITE {
            let texts = tpch::texts(builtins)?.into_iter().flat_map(|tpch::Texts { stem, sql, answer }| {
                [((String::new(), stem.clone()), sql), ((ANSWERS.to_owned(), stem), answer)]
            });
            Ok((Self { origin: suite.to_owned(), texts: texts.collect() }, only))
        } else if names.contains(&suite) {
            let root = format!("queries/{suite}");
            let texts = builtins.below(&root).filter_map(|(path, text)| Some((key(Path::new(path))?, text.to_owned())));
            Ok((Self { origin: suite.to_owned(), texts: texts.collect() }, only))
        } else if let Some(path) = path.as_deref().filter(|path| path.is_dir()) {
            Ok((Self::read(path, None)?, None))
        } else if let Some(path) = path.as_deref().filter(|path| path.is_file()) {
            let Some((_, stem)) = path.file_name().and_then(|name| key(Path::new(name))) else {
                bail!(
                    "{} is not a .sql file: name one, a folder of them, or a query log in .csv, .jsonl or .parquet",
                    path.display()
                )
            };
            let mut files = Self::read(path.parent().unwrap_or(path), Some(&stem))?;
            // Both `x.sql` and `x.SQL` can be there.
            files.texts.insert((String::new(), stem.clone()), read_text(path)?);
            Ok((files, Some(stem)))
        } else if let Some(path) = exported.filter(|path| path.is_dir()) {
            Ok((Self::read(&path, None)?, only))
        } else if let Some(path) = path.filter(|_| entry.contains(['/', '.'])) {
            bail!("{} does not exist; paths are relative to the workload file", path.display())
        } else if suite == "tpcds" {
            bail!("the TPC-DS queries do not ship with layoutbench: run `layoutbench engines export-tpcds` once")
        } else {
            Err(unknown("query suite", suite, names).context(format!("there is no folder or file `{entry}`")))
        }
    }

    /// Reads the files of a suite's folder, or only those of the query `stem`.
    fn read(folder: &Path, stem: Option<&str>) -> Result<Self> {
        let entries = |folder: &Path| -> Result<Vec<PathBuf>> {
            let listing = fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?;
            let visible = listing.filter_ok(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
            Ok(visible.map_ok(|entry| entry.path()).try_collect()?)
        };
        let mut texts = BTreeMap::new();
        for entry in entries(folder)? {
            for path in if entry.is_dir() { entries(&entry)? } else { vec![entry] } {
                let key = key(path.strip_prefix(folder)?);
                if let Some(key) = key.filter(|(_, name)| stem.is_none_or(|stem| name.starts_with(stem))) {
                    texts.insert(key, read_text(&path)?);
                }
            }
        }
        Ok(Self { origin: folder.display().to_string(), texts })
    }

    fn add_to(&self, suite: &mut Suite, only: Option<&str>) -> Result<()> {
        let own = || self.texts.iter().filter(|((folder, _), _)| folder.is_empty()).map(|((_, stem), sql)| (stem, sql));
        ensure!(own().next().is_some(), "{} holds no .sql file", self.origin);
        if let Some(stem) = only.filter(|only| own().all(|(stem, _)| stem != only)) {
            if let Some((padded, _)) = own().find(|(known, _)| known.replacen('0', "", 1) == stem) {
                bail!("unknown query `{stem}`; did you mean `{padded}`?");
            }
            return Err(unknown("query", stem, own().map(|(stem, _)| stem)));
        }
        for (stem, text) in own().filter(|(stem, _)| only.is_none_or(|only| only == *stem)) {
            let overrides: Vec<(&str, &str)> = (self.texts.iter())
                .filter(|((folder, name), _)| name == stem && !folder.is_empty() && folder != ANSWERS)
                .map(|((dialect, _), text)| (dialect.as_str(), text.as_str()))
                .collect();
            let queries = query_file::expand(stem, text, &overrides);
            let file = format!("{}/{stem}.sql", self.origin);
            for mut query in queries.with_context(|| file.clone())? {
                suite.files.insert(query.name.clone(), file.clone());
                if let Some(answer) = self.texts.get(&(ANSWERS.to_owned(), query.name.clone())) {
                    query.answer_checksum = Some(xxh3_64(answer.as_bytes()));
                    suite.answers.insert(query.name.clone(), answer.clone());
                }
                suite.queries.push(query);
            }
        }
        // An answer under a wrong name would be passed over, and check nothing.
        for (folder, stem) in self.texts.keys().filter(|(folder, _)| folder == ANSWERS && only.is_none()) {
            if !suite.answers.contains_key(stem) {
                let names = suite.queries.iter().map(|query| &query.name);
                return Err(unknown("query", stem, names).context(format!("{}/{folder}/{stem}.csv", self.origin)));
            }
        }
        Ok(())
    }
}

/// Whether `path` is a file that is named like a table, compressed or not.
fn is_log(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let ending = name.rsplit('.').find(|ending| !matches!(*ending, "gz" | "zst" | "zstd"));
    name.contains('.') && ending.is_some_and(|ending| LOG_ENDINGS.contains(&ending)) && path.is_file()
}

/// The subfolder and stem of a file that belongs to a suite, from its path in the suite.
fn key(path: &Path) -> Option<(String, String)> {
    let folder = path.parent()?.to_str()?;
    let extension = if folder == ANSWERS { "csv" } else { "sql" };
    path.extension()?
        .eq_ignore_ascii_case(extension)
        .then_some((folder.to_owned(), path.file_stem()?.to_str()?.to_owned()))
}
