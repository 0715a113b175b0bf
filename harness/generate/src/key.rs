//! What rows are partitioned and sorted by: a column, or a grain or hash bucket of one.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use arrow::array::{Array, ArrayRef, AsArray, Date32Array, Int32Array, RecordBatch};
use arrow::compute::kernels::temporal::{DatePart, date_part};
use arrow::compute::{binary, cast, max, min, take};
use arrow::datatypes::{DataType, Date32Type, Int32Type, TimeUnit, TimestampMicrosecondType};
use layoutbench_formats::value_hashes;
use layoutbench_lake::{Transform, buckets};
use layoutbench_spec::unknown;
use layoutbench_tables::SourceTable;

const JULIAN_DAY_OF_1970: i32 = 2_440_588;
const MAX_BUCKETS: u32 = 1_000_000;
const GRAINS: [(&str, Grain); 4] =
    [("year", Grain::Year), ("month", Grain::Month), ("day", Grain::Day), ("hour", Grain::Hour)];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Grain {
    Year,
    /// With its year, as in 202401.
    Month,
    Day,
    /// Of the day, from 0 to 23.
    Hour,
    /// One of this many, by the value's hash. NULL is in none.
    Bucket(u32),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Key {
    /// The name of its folders.
    pub name: String,
    /// How a layout spells it without reference to the date column.
    pub spelling: String,
    pub data_type: DataType,
    column: usize,
    grain: Option<Grain>,
    /// Whether it is one of Iceberg's transforms, which go by UTC, count hours from 1970, and have their own hash.
    is_hidden: bool,
}

impl Key {
    /// What `text` stands for in `table`, or `None` if the table lacks the column. A column's own name comes first.
    pub fn resolve(text: &str, table: &SourceTable) -> Result<Option<Self>> {
        let position = |name: &str| {
            let date = table.date_column.as_deref().filter(|_| name == "date");
            table.schema.index_of(name).ok().or_else(|| table.schema.index_of(date?).ok())
        };
        if let Some(column) = position(text) {
            return Ok(Some(Self::column(table, column)));
        }
        if let Some(("bucket", arguments)) = call(text) {
            let (column, count) = bucket_arguments(arguments)?;
            return position(column).map(|column| Self::bucket(table, column, count)).transpose();
        }
        let (grain, column) = match (call(text), &table.hour_column) {
            (Some((grain, column)), _) => (grain, column),
            (None, Some(hour)) if text == "hour" => return Self::resolve(hour, table),
            (None, _) if GRAINS.iter().any(|(name, _)| *name == text) => (text, "date"),
            (None, _) => return Ok(None),
        };
        position(column).map(|column| Self::grain(table, column, grain)).transpose()
    }

    /// The error for a key that none of `tables` has.
    pub fn unknown(text: &str, tables: &[SourceTable]) -> anyhow::Error {
        let dated = tables.iter().any(|table| table.date_column.is_some());
        if !dated && GRAINS.iter().any(|(name, _)| *name == text) {
            return anyhow::anyhow!("no table declares the column that `{text}` is of: write `{text}(COLUMN)`");
        }
        if !dated && text == "date" {
            return anyhow::anyhow!(
                "no table declares its `date` column: name each table's own, such as `day(COLUMN)`"
            );
        }
        let words = ["date"].into_iter().chain(GRAINS.map(|(name, _)| name)).filter(|_| dated);
        let columns = tables.iter().flat_map(|table| table.schema.fields()).map(|field| field.name().as_str());
        let argument =
            call(text).map(|(_, arguments)| bucket_arguments(arguments).map_or(arguments, |(column, _)| column));
        unknown("column", argument.unwrap_or(text), words.chain(columns))
    }

    fn column(table: &SourceTable, column: usize) -> Self {
        let field = table.schema.field(column);
        let name = field.name().clone();
        Self {
            spelling: name.clone(),
            name,
            data_type: field.data_type().clone(),
            column,
            grain: None,
            is_hidden: false,
        }
    }

    fn grain(table: &SourceTable, column: usize, word: &str) -> Result<Self> {
        let Some(&(_, grain)) = GRAINS.iter().find(|(name, _)| *name == word) else {
            return Err(unknown("grain", word, GRAINS.map(|(name, _)| name).into_iter().chain(["bucket"])));
        };
        let whole = Self::column(table, column);
        let holds_days = whole.data_type == DataType::Date32 || table.julian_columns.contains(&whole.name);
        match grain {
            // Engines can prune by the column itself, and not by a copy of it.
            Grain::Day if holds_days => return Ok(whole),
            Grain::Hour if holds_days => bail!("`{}` holds days, so it has no hour", whole.name),
            _ if holds_days || matches!(whole.data_type, DataType::Timestamp(..)) => {}
            _ => bail!("`{}` is not a date or a timestamp, so it has no {word}", whole.name),
        }
        let is_short = table.date_column.as_ref() == Some(&whole.name) && is_free(table, word);
        let name = if is_short { word.to_owned() } else { format!("{}_{word}", whole.name) };
        ensure!(is_free(table, &name), "the folders of {word}({}) would be named like the column `{name}`", whole.name);
        let data_type = if grain == Grain::Day { DataType::Date32 } else { DataType::Int32 };
        Ok(Self {
            name,
            spelling: format!("{word}({})", whole.name),
            data_type,
            column,
            grain: Some(grain),
            is_hidden: false,
        })
    }

    fn bucket(table: &SourceTable, column: usize, count: u32) -> Result<Self> {
        let whole = table.schema.field(column).name();
        let (name, spelling) = (format!("{whole}_bucket"), format!("bucket({whole}, {count})"));
        ensure!(is_free(table, &name), "the folders of {spelling} would be named like the column `{name}`");
        Ok(Self {
            name,
            spelling,
            data_type: DataType::Int32,
            column,
            grain: Some(Grain::Bucket(count)),
            is_hidden: false,
        })
    }

    /// The position of the column that this key is, unless it is only derived from one.
    pub fn whole_column(&self) -> Option<usize> {
        self.grain.is_none().then_some(self.column)
    }

    /// Makes it one of Iceberg's transforms, if there is one for it. There is none for days that are integers.
    pub fn hide(&mut self, table: &SourceTable) {
        let is_time = table.schema.field(self.column).data_type().is_temporal();
        self.is_hidden = self.grain.is_some_and(|grain| is_time || matches!(grain, Grain::Bucket(_)));
    }

    /// The column from which a log derives it, and how. `None` if it has to be a column of its own.
    pub fn transform(&self) -> Option<(usize, Transform)> {
        let transform = match self.grain {
            None => Transform::Identity,
            Some(_) if !self.is_hidden => return None,
            Some(Grain::Year) => Transform::Year,
            Some(Grain::Month) => Transform::Month,
            Some(Grain::Day) => Transform::Day,
            Some(Grain::Hour) => Transform::Hour,
            Some(Grain::Bucket(count)) => Transform::Bucket(count),
        };
        Some((self.column, transform))
    }

    /// What a log has for the partition whose folder has this value. Iceberg counts years and months from 1970.
    pub fn logged_value(&self, text: &str) -> Result<String> {
        Ok(match self.transform() {
            Some((_, Transform::Year)) => (text.parse::<i32>()? - 1970).to_string(),
            Some((_, Transform::Month)) => {
                let month: i32 = text.parse()?;
                ((month.div_euclid(100) - 1970) * 12 + month.rem_euclid(100) - 1).to_string()
            }
            _ => text.to_owned(),
        })
    }

    pub fn values(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        let mut values = batch.column(self.column).clone();
        let Some(grain) = self.grain else { return Ok(values) };
        if values.data_type().is_integer() && !matches!(grain, Grain::Bucket(_)) {
            let days = cast(&values, &DataType::Int32)?;
            let since_1970 = |day: i32| day.wrapping_sub(JULIAN_DAY_OF_1970);
            values = Arc::new(days.as_primitive::<Int32Type>().unary::<_, Date32Type>(since_1970));
        }
        if self.is_hidden
            && let DataType::Timestamp(unit, Some(_)) = values.data_type()
        {
            values = cast(&values, &DataType::Timestamp(*unit, None))?;
        }
        Ok(match grain {
            Grain::Hour if self.is_hidden => {
                let micros = cast(&values, &DataType::Timestamp(TimeUnit::Microsecond, None))?;
                let hour = |micros: i64| micros.div_euclid(3_600_000_000) as i32;
                Arc::new(micros.as_primitive::<TimestampMicrosecondType>().unary::<_, Int32Type>(hour))
            }
            Grain::Bucket(count) if self.is_hidden => Arc::new(buckets(&values, count)?),
            Grain::Year => date_part(&values, DatePart::Year)?,
            Grain::Month => months(&values)?,
            Grain::Day => cast(&values, &DataType::Date32)?,
            Grain::Hour => date_part(&values, DatePart::Hour)?,
            Grain::Bucket(count) => {
                let buckets =
                    value_hashes(&values)?.into_iter().map(|hash| (((hash >> 32) * u64::from(count)) >> 32) as i32);
                Arc::new(Int32Array::new(buckets.collect(), values.logical_nulls()))
            }
        })
    }
}

/// As in 202401. Where many rows share few days, each day is converted once.
fn months(times: &dyn Array) -> Result<ArrayRef> {
    if let Some(days) = times.as_primitive_opt::<Date32Type>()
        && let Some((first, last)) = min(days).zip(max(days))
        && (last.abs_diff(first) as usize) < days.len() / 2
    {
        let calendar = months(&Date32Array::from_iter_values(first..=last))?;
        return Ok(take(&calendar, &days.unary::<_, Int32Type>(|day| day.wrapping_sub(first)), None)?);
    }
    let (years, months) = (date_part(times, DatePart::Year)?, date_part(times, DatePart::Month)?);
    let (years, months) = (years.as_primitive::<Int32Type>(), months.as_primitive::<Int32Type>());
    Ok(Arc::new(binary::<_, _, _, Int32Type>(years, months, |year, month| year * 100 + month)?))
}

fn is_free(table: &SourceTable, name: &str) -> bool {
    table.schema.fields().iter().all(|field| !field.name().eq_ignore_ascii_case(name))
}

fn bucket_arguments(text: &str) -> Result<(&str, u32)> {
    let parsed = text.rsplit_once(',').and_then(|(column, count)| Some((column.trim(), count.trim().parse().ok()?)));
    (parsed.filter(|(_, count)| (1..=MAX_BUCKETS).contains(count)))
        .with_context(|| format!("bucket({text}) needs a column and a number from 1 to {MAX_BUCKETS}: bucket(id, 16)"))
}

/// The two parts of `month(column)`.
fn call(text: &str) -> Option<(&str, &str)> {
    text.strip_suffix(')')?.split_once('(').map(|(grain, column)| (grain.trim(), column.trim()))
}
