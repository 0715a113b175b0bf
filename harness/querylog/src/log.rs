//! The rows of a log as statements that ran.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use arrow::array::{Array, StringArray};
use itertools::{Itertools, chain};

use crate::export::{Export, System, parse_count};
use crate::lexer::Syntax;
use crate::rows::{self, Rows};
use crate::skip::Skip;
use crate::statement::Statement;

const FAILED_STATES: [&str; 8] = ["fail", "cancel", "error", "abort", "incident", "exception", "kill", "timeout"];
const NO_ERRORS: [&str; 7] = ["", "0", "null", "\\N", "false", "none", "{}"];

pub struct Log {
    pub path: PathBuf,
    rows: Box<dyn Rows>,
    export: Export,
    /// ClickHouse's TSV writes a line break as `\n`, and a quote as `\'`.
    is_escaped: bool,
}

pub struct Entry<'a> {
    text: Result<Cow<'a, str>, Skip>,
    syntax: Syntax,
    pub count: u64,
}

impl Entry<'_> {
    pub fn statement(&self) -> Result<Statement<'_>, Skip> {
        Statement::new(self.text.as_deref().map_err(|skip| *skip)?, self.syntax)
    }
}

impl Log {
    pub fn open(path: &Path) -> Result<Self> {
        let rows = rows::open(path).with_context(|| place(path))?;
        let export = Export::recognize(&*rows).with_context(|| place(path))?;
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_tsv = name.split('.').skip(1).any(|ending| matches!(ending, "tsv" | "tab"));
        Ok(Self { path: path.to_owned(), is_escaped: is_tsv && export.system == System::ClickHouse, rows, export })
    }

    /// Visits all entries in the order of the file, some thousands at a time.
    pub fn read(&self, mut visit: impl FnMut(&[Entry])) -> Result<()> {
        let Export { system, sql, count, states, errors, is_initial } = &self.export;
        let wanted = chain!([sql], count, states, errors, is_initial).copied().collect_vec();
        let read = self.rows.read(&wanted, &mut |batch| {
            let rows = batch.columns.first().map_or(0, StringArray::len);
            let entry = |row| {
                self.entry(|column| {
                    let values = &batch.columns[wanted.iter().position(|&other| other == column)?];
                    values.is_valid(row).then(|| values.value(row))
                })
            };
            let unreadable = Entry { text: Err(Skip::UnreadableRow), syntax: system.syntax(), count: batch.unreadable };
            visit(&(0..rows).filter_map(entry).chain([unreadable]).filter(|entry| entry.count > 0).collect_vec());
            ControlFlow::Continue(())
        });
        read.with_context(|| place(&self.path))
    }

    /// `None` for a row whose statement another row stands for.
    fn entry<'a>(&self, cell: impl Fn(usize) -> Option<&'a str>) -> Option<Entry<'a>> {
        let Export { system, sql, count, states, errors, is_initial } = &self.export;
        let states = || states.iter().filter_map(|&column| cell(column));
        let is_part = is_initial.and_then(&cell).is_some_and(|value| matches!(value, "0" | "false"));
        if is_part || states().any(|state| is_start(state, *system)) {
            return None;
        }
        let is_error = |error: &str| !NO_ERRORS.iter().any(|none| error.trim().eq_ignore_ascii_case(none));
        let has_failed = states().any(|state| is_failure(state, *system))
            || errors.iter().filter_map(|&column| cell(column)).any(is_error);
        let text = match cell(*sql) {
            _ if has_failed => Err(Skip::Failed),
            Some(text) if self.is_escaped => Ok(unescape(text).into()),
            Some(text) => Ok(text.into()),
            None => Err(Skip::NoText),
        };
        Some(Entry { text, syntax: system.syntax(), count: count.and_then(&cell).and_then(parse_count).unwrap_or(1) })
    }
}

fn place(path: &Path) -> String {
    format!("the query log {}", path.display())
}

/// ClickHouse's `type` is a number in Parquet.
fn is_start(state: &str, system: System) -> bool {
    match system {
        System::ClickHouse => matches!(state, "QueryStart" | "1"),
        System::TrinoEvents => !matches!(state, "FINISHED" | "FAILED"),
        _ => state == "QueryStart",
    }
}

fn is_failure(state: &str, system: System) -> bool {
    let starts_with = |word: &&str| state.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    FAILED_STATES.iter().any(starts_with) || (system == System::ClickHouse && matches!(state, "3" | "4"))
}

fn unescape(text: &str) -> String {
    let (mut plain, mut characters) = (String::with_capacity(text.len()), text.chars());
    while let Some(character) = characters.next() {
        let escaped = if character == '\\' { characters.next() } else { None };
        plain.push(match escaped {
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            other => other.unwrap_or(character),
        });
    }
    plain
}
