//! The statement that purges a Delta Lake or Iceberg table, whose files only its own writers may delete.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use arrow::util::display::array_value_to_string;
use chrono::NaiveDate;
use itertools::Itertools;
use layoutbench_lake::{Column, Detail, Partition, Table, quote_name, quote_text};
use layoutbench_spec::format::counted;
use layoutbench_spec::unknown;
use layoutbench_tables::period::{KeyValue, Period, gives_period};

use crate::time_keys::TimeKeys;
use crate::{first_kept_day, quote_table};

/// In Spark's SQL, after a comment.
pub fn delete_statement(table: Table, age: Duration, key: Option<&str>, name: Option<&str>) -> Result<String> {
    let (table, day) = (Arc::new(table), first_kept_day(age)?);
    let comment = format!("-- {}: nothing was deleted, since only a commit may remove its rows", table.title());
    let (snapshot, column) = (table.snapshot(Detail::Files)?, time_column(&table, key)?);
    let partitions: Vec<_> =
        snapshot.partitions().iter().map(|files| values(&snapshot.files[files[0]].partition)).try_collect()?;
    let mut lines = vec![comment.replace(char::is_control, "?")];
    let condition = match column {
        Some(column) => {
            if key.is_none() {
                refuse_rivals(&column.name, partitions, day)?;
            }
            format!("{} < DATE '{day}'", quote_name(&column.name))
        }
        None => expired_partitions(&partitions, key, day, &mut lines)?,
    };
    let name = name.map_or_else(|| table.name(), quote_table);
    lines.push(if condition.is_empty() {
        format!("-- no partition lies wholly before {day}")
    } else {
        format!("DELETE FROM {name} WHERE {condition};")
    });
    Ok(lines.join("\n"))
}

/// The columns that have one value in a partition, under their current names.
fn values(partition: &Partition) -> Result<Vec<KeyValue>> {
    let pair = |(name, value): &(String, ArrayRef)| {
        Ok((name.clone(), value.is_valid(0).then(|| array_value_to_string(value, 0)).transpose()?))
    };
    partition.constants.iter().map(pair).collect()
}

/// Fails if another key than `column` may say that the rows are recent.
fn refuse_rivals(column: &str, mut partitions: Vec<Vec<KeyValue>>, day: NaiveDate) -> Result<()> {
    partitions.iter_mut().for_each(|values| values.retain(|(name, _)| name != column));
    let (time_keys, one_day) = (TimeKeys::of(&partitions), Period::days(day, 1));
    for values in &partitions {
        let dated = values.iter().find(|own| gives_period(values, own)).map(|(name, _)| name.as_str());
        if let Some(rival) = dated.or_else(|| time_keys.rival(values, one_day?)) {
            bail!(choose([column, rival]));
        }
    }
    Ok(())
}

/// The column of dates or times that `key` names, or else the one that the table is partitioned by.
fn time_column<'a>(table: &'a Table, key: Option<&str>) -> Result<Option<&'a Column>> {
    let is_time = |column: &&Column| matches!(column.data_type, DataType::Date32 | DataType::Timestamp(..));
    let sources = table.partition_keys.iter().filter_map(|own| Some((&own.name, &table.columns[own.column?])));
    if let Some(key) = key {
        let mut named = sources.chain(table.columns.iter().map(|column| (&column.name, column)));
        let found = named.find(|(name, _)| name.eq_ignore_ascii_case(key));
        let (_, column) = found.ok_or_else(|| unknown("column", key, table.columns.iter().map(|it| &it.name)))?;
        return Ok(Some(column).filter(is_time));
    }
    let sources = sources.map(|(_, column)| column).unique_by(|column| &column.name).collect_vec();
    match sources.iter().copied().filter(is_time).collect_vec()[..] {
        [] => Ok(None),
        [only] => Ok(Some(only)),
        ref several => bail!(choose(several.iter().map(|column| column.name.as_str()))),
    }
}

fn choose<'a>(keys: impl IntoIterator<Item = &'a str>) -> String {
    format!(
        "the table has several keys that could be its date; choose one with --date-key: {}",
        keys.into_iter().join(" or ")
    )
}

/// The condition for the partitions whose keys spell a date before `day`, as text or as numbers.
fn expired_partitions(
    partitions: &[Vec<KeyValue>],
    key: Option<&str>,
    day: NaiveDate,
    comments: &mut Vec<String>,
) -> Result<String> {
    let (time_keys, mut conditions, mut undated) = (TimeKeys::of(partitions), Vec::new(), 0);
    for values in partitions {
        let Some((dated, period)) = Period::of(values, key).map_err(|keys| anyhow!(choose(keys)))? else {
            undated += 1;
            continue;
        };
        if let Some(rival) = time_keys.rival(values, period).filter(|_| key.is_none()) {
            bail!(choose([dated, rival]));
        }
        if period.end <= day {
            let equality =
                |(name, value): &KeyValue| Some(format!("{} = {}", quote_name(name), quote_text(value.as_ref()?)));
            let mut equalities = values.iter().filter(|own| gives_period(values, own)).filter_map(equality).peekable();
            if equalities.peek().is_some() {
                conditions.push(format!("({})", equalities.join(" AND ")));
            }
        }
    }
    ensure!(
        undated < partitions.len() || partitions.is_empty(),
        "no such partition key is plainly a date; --date-key can name any column of the type date or timestamp"
    );
    if undated > 0 {
        comments.push(format!("-- kept: {}, whose keys are not plainly a date", counted(undated, "partition")));
    }
    Ok(conditions.into_iter().unique().join("\n  OR "))
}
