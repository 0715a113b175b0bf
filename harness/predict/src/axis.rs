//! A column's values as numbers, and the numbers as ranks. Ranks are spread evenly, however skewed the values are.

use anyhow::Result;
use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, TimeUnit};
use itertools::Itertools;

pub const DAY_SECONDS: f64 = 86_400.0;

/// The sampled values below a value, plus those up to and including it. Equal values have one rank.
pub type Rank = u32;

/// NULLs are sorted last, and are no part of any bounds.
pub const NULL: Rank = Rank::MAX;

/// How a column's values become numbers of the same order. Times and dates are seconds, and NULL is NaN.
pub enum Numbering {
    Numeric,
    /// A text is its position among these, which are sorted. One that they lack falls between two.
    Text(Vec<String>),
}

impl Numbering {
    /// For a column with these values. `None` if its type has no order that engines skip by.
    pub fn new<'a>(data_type: &DataType, values: impl Iterator<Item = &'a ArrayRef>) -> Result<Option<Self>> {
        use DataType::*;

        if data_type.is_numeric() || matches!(data_type, Boolean | Date32 | Date64 | Timestamp(..)) {
            return Ok(Some(Self::Numeric));
        }
        if !matches!(data_type, Utf8 | LargeUtf8 | Utf8View) {
            return Ok(None);
        }
        let arrays: Vec<_> = values.map(|values| cast(values, &Utf8)).try_collect()?;
        let texts = arrays.iter().flat_map(|array| array.as_string::<i32>().iter().flatten());
        Ok(Some(Self::Text(texts.unique().sorted_unstable().map(str::to_owned).collect())))
    }

    pub fn numbers(&self, values: &dyn Array) -> Result<Vec<f64>> {
        if let Self::Text(known) = self {
            let position = |text: &str| match known.binary_search_by(|other| other.as_str().cmp(text)) {
                Ok(position) => position as f64,
                Err(next) => next as f64 - 0.5,
            };
            let texts = cast(values, &DataType::Utf8)?;
            return Ok(texts.as_string::<i32>().iter().map(|text| text.map_or(f64::NAN, position)).collect());
        }
        let unit = match values.data_type() {
            DataType::Date32 => DAY_SECONDS,
            DataType::Date64 | DataType::Timestamp(TimeUnit::Millisecond, _) => 1e-3,
            DataType::Timestamp(TimeUnit::Microsecond, _) => 1e-6,
            DataType::Timestamp(TimeUnit::Nanosecond, _) => 1e-9,
            _ => 1.0,
        };
        let numbers = match values.data_type().is_temporal() {
            true => cast(&cast(values, &DataType::Int64)?, &DataType::Float64)?,
            false => cast(values, &DataType::Float64)?,
        };
        Ok(numbers.as_primitive::<Float64Type>().iter().map(|number| number.map_or(f64::NAN, |it| it * unit)).collect())
    }
}

/// A column that queries filter by.
pub struct Axis {
    /// Its position in the table.
    pub column: usize,
    pub numbering: Numbering,
    /// An estimate of the values in the whole table.
    pub distinct: f64,
    sorted: Vec<f64>,
}

impl Axis {
    /// From the `sampled` values of a table with so many `rows`.
    pub fn new(column: usize, numbering: Numbering, sampled: &[f64], rows: f64) -> Self {
        let sorted = sampled.iter().copied().filter(|it| !it.is_nan()).sorted_unstable_by(f64::total_cmp).collect_vec();
        let counts = sorted.chunk_by(|a, b| a == b).map(<[f64]>::len).collect_vec();
        // Chao's estimator: the values seen once, against those seen twice, tell how many were not seen.
        let [once, twice] = [1, 2].map(|times| counts.iter().filter(|count| **count == times).count() as f64);
        let distinct = (counts.len() as f64 + once * (once - 1.0) / (2.0 * (twice + 1.0))).min(rows).max(1.0);
        Self { column, numbering, distinct, sorted }
    }

    pub fn rank(&self, number: f64) -> Rank {
        if number.is_nan() { NULL } else { (self.before(number) + self.after(number)) / 2 }
    }

    /// Above the rank of each lesser value, and below that of this one.
    pub fn before(&self, number: f64) -> Rank {
        2 * self.sorted.partition_point(|other| *other < number) as Rank
    }

    pub fn after(&self, number: f64) -> Rank {
        2 * self.sorted.partition_point(|other| *other <= number) as Rank
    }

    pub fn last_rank(&self) -> Rank {
        2 * self.sorted.len() as Rank
    }

    /// From the least value to the greatest.
    pub fn range(&self) -> f64 {
        self.sorted.first().zip(self.sorted.last()).map_or(0.0, |(first, last)| last - first)
    }

    /// The value at a rank of the sample.
    pub fn number(&self, rank: Rank) -> f64 {
        self.sorted.get(rank as usize / 2).copied().unwrap_or(f64::NAN)
    }

    /// The share of the table's rows that have this value.
    pub fn frequency(&self, number: f64) -> f64 {
        let seen = f64::from(self.after(number) - self.before(number)) / 2.0;
        // A value that was seen once or twice is most likely one of the many that were not seen at all.
        if seen > 2.0 {
            seen / self.sorted.len() as f64
        } else {
            self.distinct.recip().min(1.0 / self.sorted.len() as f64)
        }
    }
}
