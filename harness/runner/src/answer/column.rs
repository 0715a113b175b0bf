//! One column of an answer, and when two of its values are equal.

use std::cmp::Ordering;
use std::fmt::Write;

use anyhow::Result;
use arrow::array::{
    Array, ArrayRef, AsArray, Decimal128Array, Float64Array, LargeStringArray, LargeStringBuilder,
    downcast_integer_array,
};
use arrow::compute::{CastOptions, cast, cast_with_options, concat};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type, TimeUnit, i256};
use arrow::util::display::{ArrayFormatter, FormatOptions, array_value_to_string};
use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Sums taken in another order differ in their last digits, and by far less than these shares of the value.
const DOUBLE_TOLERANCE: f64 = 1e-9;
const SINGLE_TOLERANCE: f64 = 1e-6;
/// What is left of a sum that cancels.
const NEAR_ZERO: f64 = 1e-12;
/// Engines cut a decimal quotient at different digits, but none before the second. A coarser number is exact.
const COARSEST_QUOTIENT: i8 = 2;

#[derive(Debug, Clone)]
pub struct Column {
    pub name: String,
    /// As the engine gave it, in one part or more.
    original: Vec<ArrayRef>,
    pub values: Values,
}

#[derive(Debug, Clone)]
pub enum Values {
    /// Integers, decimals and booleans.
    Exact(Decimal128Array),
    Float {
        values: Float64Array,
        tolerance: f64,
    },
    /// Nanoseconds since 1970 in UTC. A date is its midnight.
    Instant(Decimal128Array),
    /// Strings, and every other type as Arrow displays it.
    Text(LargeStringArray),
}

impl Column {
    pub fn new(name: &str, original: Vec<ArrayRef>) -> Result<Self> {
        // Part by part, since an engine's own type may not hold them all: its offsets or its keys can be too narrow.
        let mut parts: Vec<_> = original.iter().map(Values::of).try_collect()?;
        if !parts.iter().map(std::mem::discriminant).all_equal() {
            parts = original.iter().map(Values::text).try_collect()?;
        }
        let whole = concat(&parts.iter().map(Values::array).collect_vec())?;
        let values = match parts[0] {
            Values::Exact(_) => Values::Exact(whole.as_primitive().clone()),
            Values::Instant(_) => Values::Instant(whole.as_primitive().clone()),
            Values::Float { tolerance, .. } => Values::Float { values: whole.as_primitive().clone(), tolerance },
            Values::Text(_) => Values::Text(whole.as_string().clone()),
        };
        Ok(Self { name: name.to_owned(), values, original })
    }

    /// The value as the engine gave it.
    pub fn show(&self, row: usize) -> String {
        if self.sortable().is_null(row) {
            return "NULL".to_owned();
        }
        let (mut part, mut row) = (0, row);
        while row >= self.original[part].len() {
            (part, row) = (part + 1, row - self.original[part].len());
        }
        array_value_to_string(&self.original[part], row).unwrap_or_else(|error| error.to_string())
    }

    pub fn sortable(&self) -> &dyn Array {
        self.values.array()
    }
}

impl Values {
    fn array(&self) -> &dyn Array {
        match self {
            Self::Exact(values) | Self::Instant(values) => values,
            Self::Float { values, .. } => values,
            Self::Text(values) => values,
        }
    }

    fn of(array: &ArrayRef) -> Result<Self> {
        use DataType::*;
        let exact = |array: &dyn Array, scale| -> Result<Self> {
            let strict = CastOptions { safe: false, ..CastOptions::default() };
            Ok(Self::Exact(cast_with_options(array, &Decimal128(38, scale), &strict)?.as_primitive().clone()))
        };
        let float = |tolerance| -> Result<Self> {
            // Sorting tells -0 from 0 and one NaN from another, and SQL does not.
            let plain = |value: f64| if value.is_nan() { f64::NAN } else { value + 0.0 };
            Ok(Self::Float { values: cast(array, &Float64)?.as_primitive::<Float64Type>().unary(plain), tolerance })
        };
        let instant = |ticks: &dyn Array, nanos: i128| -> Result<Self> {
            let ticks = cast(ticks, &Int64)?;
            Ok(Self::Instant(ticks.as_primitive::<Int64Type>().unary::<_, Decimal128Type>(|t| i128::from(t) * nanos)))
        };
        match array.data_type() {
            Dictionary(_, values) => Self::of(&cast(array, values)?),
            Boolean => exact(&cast(array, &Int8)?, 0),
            integer if integer.is_integer() => downcast_integer_array!(
                array => Ok(Self::Exact(array.unary::<_, Decimal128Type>(i128::from).with_data_type(Decimal128(38, 0)))),
                other => unreachable!("{other} is an integer type")
            ),
            Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) => exact(array, *scale.max(&0)),
            Decimal256(_, scale) => exact(array, *scale.max(&0)).or_else(|_| Self::text(array)),
            Float64 => float(DOUBLE_TOLERANCE),
            Float32 | Float16 => float(SINGLE_TOLERANCE),
            Date32 => instant(array, 86_400_000_000_000),
            Timestamp(TimeUnit::Second, _) => instant(array, 1_000_000_000),
            Date64 | Timestamp(TimeUnit::Millisecond, _) => instant(array, 1_000_000),
            Timestamp(TimeUnit::Microsecond, _) => instant(array, 1_000),
            Timestamp(TimeUnit::Nanosecond, _) => instant(array, 1),
            Utf8 | LargeUtf8 | Utf8View => Ok(Self::Text(cast(array, &LargeUtf8)?.as_string().clone())),
            _ => Self::text(array),
        }
    }

    fn text(array: &ArrayRef) -> Result<Self> {
        let formatter = ArrayFormatter::try_new(array, &FormatOptions::new().with_null("NULL"))?;
        let nulls = array.logical_nulls();
        let mut texts = LargeStringBuilder::new();
        for row in 0..array.len() {
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                texts.append_null();
            } else {
                write!(texts, "{}", formatter.value(row))?;
                texts.append_value("");
            }
        }
        Ok(Self::Text(texts.finish()))
    }

    /// Mixes the values from the row `start` on into the hashes of their rows. Floats add nothing.
    ///
    /// Stored digests are made of these hashes.
    pub fn add_to_hashes(&self, start: usize, hashes: &mut [u64]) {
        fn add(hashes: &mut [u64], values: impl Iterator<Item = Option<impl AsRef<[u8]>>>) {
            for (hash, value) in hashes.iter_mut().zip(values) {
                *hash = match value {
                    Some(value) => xxh3_64_with_seed(value.as_ref(), *hash),
                    None => xxh3_64_with_seed(&[], !*hash),
                };
            }
        }
        let rows = hashes.len();
        match self {
            Self::Exact(values) | Self::Instant(values) => {
                add(hashes, values.slice(start, rows).iter().map(|value| value.map(i128::to_le_bytes)));
            }
            Self::Text(values) => add(hashes, values.slice(start, rows).iter()),
            Self::Float { .. } => {}
        }
    }

    /// Whether a value agrees with one of `other` exactly when they hash alike.
    pub fn hashes_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Text(_), Self::Text(_)) | (Self::Instant(_), Self::Instant(_)) => true,
            (Self::Exact(a), Self::Exact(b)) => a.scale() == b.scale(),
            _ => false,
        }
    }
}

/// Orders a row of one column against a row of another, with NULL first. `Equal` means that the values agree.
pub struct Comparator<'a> {
    compare: Box<dyn Fn(usize, usize) -> Ordering + 'a>,
    /// Whether only identical values agree.
    pub strict: bool,
}

impl<'a> Comparator<'a> {
    pub fn new(left: &'a Column, right: &'a Column) -> Self {
        use Values::*;
        let (strict, present): (bool, Box<dyn Fn(usize, usize) -> Ordering>) = match (&left.values, &right.values) {
            (Text(a), Text(b)) => (true, Box::new(|i, j| a.value(i).cmp(b.value(j)))),
            (Instant(a), Instant(b)) => (true, Box::new(|i, j| a.value(i).cmp(&b.value(j)))),
            (Exact(a), Exact(b)) if a.scale() == b.scale() => (true, Box::new(|i, j| a.value(i).cmp(&b.value(j)))),
            (Exact(a), Exact(b)) => (a.scale().min(b.scale()) < COARSEST_QUOTIENT, Box::new(rescaled(a, b))),
            (Float { values: a, tolerance: s }, Float { values: b, tolerance: t }) => {
                (false, Box::new(move |i, j| floats(a.value(i), b.value(j), s.max(*t), 0.0)))
            }
            (Exact(a), Float { values: b, tolerance }) => {
                (false, Box::new(move |i, j| against_float(a, i, b.value(j), *tolerance)))
            }
            (Float { values: a, tolerance }, Exact(b)) => {
                (false, Box::new(move |i, j| against_float(b, j, a.value(i), *tolerance).reverse()))
            }
            // Values of different kinds, such as a number and a string, never agree.
            _ => (true, Box::new(|_, _| Ordering::Less)),
        };
        let (a, b) = (left.sortable(), right.sortable());
        let compare = Box::new(move |i, j| match (a.is_valid(i), b.is_valid(j)) {
            (true, true) => present(i, j),
            (a, b) => a.cmp(&b),
        });
        Self { compare, strict }
    }

    pub fn compare(&self, left: usize, right: usize) -> Ordering {
        (self.compare)(left, right)
    }
}

/// Compares decimals of different scales as far as the shorter one goes.
fn rescaled<'a>(a: &'a Decimal128Array, b: &'a Decimal128Array) -> impl Fn(usize, usize) -> Ordering + 'a {
    let (coarse, fine) = (a.scale().min(b.scale()), a.scale().max(b.scale()));
    let factor = |scale: i8| i256::from(10).wrapping_pow((fine - scale) as u32);
    let (of_a, of_b) = (factor(a.scale()), factor(b.scale()));
    let unit = if coarse >= COARSEST_QUOTIENT { factor(coarse) } else { i256::ONE };
    move |i, j| {
        let (x, y) = (i256::from_i128(a.value(i)) * of_a, i256::from_i128(b.value(j)) * of_b);
        if x.wrapping_sub(y).wrapping_abs() < unit { Ordering::Equal } else { x.cmp(&y) }
    }
}

fn against_float(exact: &Decimal128Array, row: usize, float: f64, tolerance: f64) -> Ordering {
    let power = 10f64.powi(exact.scale().into());
    // Just under one unit, so that a sum which is off by a cent does not pass by rounding.
    let cut = if exact.scale() >= COARSEST_QUOTIENT { 0.999 / power } else { 0.0 };
    floats(exact.value(row) as f64 / power, float, tolerance, cut)
}

fn floats(a: f64, b: f64, tolerance: f64, cut: f64) -> Ordering {
    let allowed = (tolerance * a.abs().max(b.abs())).max(cut + NEAR_ZERO);
    if allowed.is_finite() && (a - b).abs() <= allowed { Ordering::Equal } else { a.total_cmp(&b) }
}
