//! Removing the partitions whose date is long past.

mod leaves;
mod logged;
mod time_keys;

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use chrono::{Local, NaiveDate, TimeDelta};
use indicatif::ProgressBar;
use itertools::{Either, Itertools};
use layoutbench_consolidate::{LockedTable, refuse_file_index};
use layoutbench_lake::{quote_name, quote_text};
use layoutbench_spec::format::{bytes, counted};
use layoutbench_storage as storage;
use layoutbench_tables::discover::{real_table, walk, whole_table};
use layoutbench_tables::hive;
use layoutbench_tables::period::{KeyValue, Period};
use rayon::prelude::*;

use crate::leaves::{Leaf, leaves};
use crate::time_keys::TimeKeys;

/// The partitions that have expired. Its text is SQL comments, so that it can precede [`Purge::delete`]'s statements.
pub struct Purge {
    /// The folder of the whole table.
    table: PathBuf,
    /// The folder that was named, which may be one of the table's partitions.
    root: PathBuf,
    first_kept_day: NaiveDate,
    /// The partition keys that gave the dates.
    keys: BTreeSet<String>,
    expired: Vec<Leaf>,
    /// Partitions that stay whatever their age, each with the reason.
    spared: Vec<(PathBuf, &'static str)>,
}

/// An age such as `90d`.
pub fn parse_age(text: &str) -> Result<Duration> {
    let mut units = text.split(|character: char| !character.is_alphabetic());
    ensure!(!units.any(|unit| unit == "m"), "`m` could be minutes or months; write `6months`");
    layoutbench_spec::parse_time(text)
}

fn first_kept_day(age: Duration) -> Result<NaiveDate> {
    let limit = TimeDelta::from_std(age).ok().and_then(|age| Local::now().checked_sub_signed(age));
    Ok(limit.context("the age reaches back before the calendar")?.date_naive())
}

/// The statement that deletes what is older than `age`, if `table` is one of Delta Lake or Iceberg.
pub fn delete_statement(table: &Path, age: Duration, key: Option<&str>, name: Option<&str>) -> Result<Option<String>> {
    layoutbench_lake::Table::open(table)?.map(|table| logged::delete_statement(table, age, key, name)).transpose()
}

impl Purge {
    /// Finds the partitions of which every moment is older than `age`, by the date in `key` or in their only date key.
    pub fn plan(table: &Path, age: Duration, key: Option<&str>) -> Result<Self> {
        let first_kept_day = first_kept_day(age)?;
        let root = real_table(table)?;
        let whole = whole_table(&root).to_owned();
        let (leaves, strays) = leaves(&walk(&root, &|_| true)?, &whole, key)?;

        let (mut keys, mut old, mut spared) = (BTreeSet::new(), Vec::new(), Vec::new());
        let values: Vec<_> = leaves.iter().map(|leaf| leaf.values.clone()).collect();
        let time_keys = TimeKeys::of(&values);
        for (leaf, values) in leaves.into_iter().zip(&values) {
            let choose = |keys: &[&str]| {
                let (path, keys) = (leaf.path.display(), keys.join(" or "));
                anyhow!("{path} has several keys that could be its date; choose one with --date-key: {keys}")
            };
            let period = Period::of(values, key).map_err(|keys| choose(&keys))?;
            if let (Some((dated, period)), None) = (period, key)
                && let Some(rival) = time_keys.rival(values, period)
            {
                return Err(choose(&[dated, rival]));
            }
            keys.extend(period.map(|(key, _)| key.to_owned()));
            match period {
                None => spared.push((leaf.path, "not plainly a date")),
                Some((_, period)) => old.extend((period.end <= first_kept_day).then_some(leaf)),
            }
        }
        spared.extend(strays.into_iter().map(|path| (path, "not plainly a date")));
        ensure!(
            !keys.is_empty(),
            "{} has no partition {} plainly a date, such as day=2024-01-31, year=2024/month=1 or 2024/01/31{}",
            table.display(),
            key.map_or("key that is".to_owned(), |key| format!("whose key {key} is")),
            spared.first().map(|(path, _)| format!("; its folders are like {}", path.display())).unwrap_or_default()
        );
        let examine = |mut leaf: Leaf| {
            let folder = whole.join(&leaf.path);
            if storage::real(&folder)? != folder {
                return Ok(Either::Right((leaf.path, "a symbolic link leads to it")));
            }
            leaf.measure(&folder).map(|()| Either::Left(leaf))
        };
        let old = storage::concurrently(table, || old.into_par_iter().map(examine).collect::<Result<Vec<_>>>())?;
        let (expired, linked): (_, Vec<_>) = old.into_iter().partition_map(|leaf| leaf);
        spared.extend(linked);
        Ok(Self { table: whole, root, first_kept_day, keys, expired, spared })
    }

    /// Deletes the files of partitions that an interrupted purge had already taken out of the table. Tells whether there
    /// were any.
    pub fn finish_interrupted(table: &Path) -> Result<bool> {
        let root = real_table(table)?;
        if !storage::has_undeleted(whole_table(&root)) {
            return Ok(false);
        }
        // Locking clears them away.
        LockedTable::lock(&root, None, &ProgressBar::hidden()).map(|_| true)
    }

    pub fn is_empty(&self) -> bool {
        self.expired.is_empty()
    }

    /// Deletes the partitions, and reports the statement that drops each from a metastore just before it goes. After a
    /// kill the next run repeats a statement, where the other order would lose one.
    pub fn delete(
        &self,
        table_name: Option<&str>,
        progress: &ProgressBar,
        mut report: impl FnMut(String) -> Result<()>,
    ) -> Result<()> {
        let folder_name = self.table.file_name().unwrap_or_default().to_string_lossy();
        let table_name = table_name.map_or_else(|| quote_name(&folder_name), quote_table);
        progress.set_length(self.expired.len() as u64);
        // This also finishes an interrupted consolidation, which would find that its files had been taken away.
        let locked = LockedTable::open(&self.root, progress)?;
        locked.refuse_runs_within(&walk(&self.root, &|_| true)?)?;
        refuse_file_index(&self.table)?;
        // A partition that a kill leaves half deleted is still expired, so the next run finishes it.
        let folders: Vec<_> = self.expired.iter().map(|leaf| self.table.join(&leaf.path)).collect();
        locked.transaction.remove(&folders, &self.root, |index| {
            progress.inc(1);
            let leaf = &self.expired[index];
            // A statement with only some of the keys would drop other partitions too.
            report(if leaf.has_only_keys() {
                drop_statement(&table_name, &leaf.values)
            } else {
                format!("-- deleted  {}", one_line(&leaf.path))
            })
        })
    }
}

impl fmt::Display for Purge {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (path, reason) in &self.spared {
            writeln!(f, "-- kept     {}: {reason}", one_line(path))?;
        }
        for leaf in &self.expired {
            let (files, size) = (counted(leaf.files, "file"), bytes(leaf.bytes as f64));
            writeln!(f, "-- expired  {}: {files}, {size}", one_line(&leaf.path))?;
        }
        write!(
            f,
            "-- {} ({}) wholly before {}, by the key {}",
            counted(self.expired.len(), "partition"),
            bytes(self.expired.iter().map(|leaf| leaf.bytes as f64).sum()),
            self.first_kept_day,
            self.keys.iter().map(|key| one_line(key.as_ref())).join(" or ")
        )
    }
}

fn one_line(path: &Path) -> String {
    path.to_string_lossy().replace(char::is_control, "?")
}

/// In the dialect of Hive and Spark.
fn drop_statement(table_name: &str, values: &[KeyValue]) -> String {
    let mut pairs = values.iter().map(|(key, value)| {
        format!("{}={}", quote_name(key), quote_text(value.as_deref().unwrap_or(hive::NULL_VALUE)))
    });
    format!("ALTER TABLE {table_name} DROP IF EXISTS PARTITION ({});", pairs.join(", "))
}

fn quote_table(name: &str) -> String {
    name.split('.').map(quote_name).join(".")
}
