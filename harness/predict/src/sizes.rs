//! The bytes that each column takes: from the footers, or from encoding some of the reservoir's rows.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{cast, max, min, take};
use arrow::datatypes::{DataType, Int64Type};
use itertools::Itertools;
use layoutbench_formats::encode::Encoder;
use layoutbench_formats::narrow;
use layoutbench_formats::rows::Slice;
use layoutbench_import::StoredGroup;
use layoutbench_spec::{Codec, Format, Layout};
use layoutbench_writer::Tile;

use crate::axis::{NULL, Rank};
use crate::blocks::{Order, positions};
use crate::reservoir::Reservoir;

/// So many rows are encoded, in up to so many groups, but at least one.
const ENCODED_ROWS: usize = 131_072;
const ENCODED_GROUPS: usize = 8;

/// A column's bytes for each row.
#[derive(Debug, Clone, Copy, Default)]
pub struct ColumnSize {
    pub pages: f64,
    pub dictionary: f64,
}

impl ColumnSize {
    pub fn total(&self) -> f64 {
        self.pages + self.dictionary
    }
}

pub fn stored(groups: &[StoredGroup], columns: usize) -> Vec<ColumnSize> {
    let rows = groups.iter().map(|group| group.rows).sum::<u64>().max(1) as f64;
    let of_column = |column: usize| {
        let all = groups.iter().map(|group| group.column_bytes[column]).sum::<u64>() as f64;
        let dictionary = groups.iter().map(|group| group.dictionary_bytes[column]).sum::<u64>() as f64;
        ColumnSize { pages: (all - dictionary) / rows, dictionary: dictionary / rows }
    };
    (0..columns).map(of_column).collect()
}

/// Encodes the reservoir's rows as a layout would.
pub struct Sizer {
    reservoir: Arc<Reservoir>,
    /// By format, codec and the rows of a group.
    rough: Mutex<HashMap<(Format, Codec, usize), Vec<ColumnSize>>>,
}

impl Sizer {
    pub fn new(reservoir: Arc<Reservoir>) -> Self {
        Self { reservoir, rough: Mutex::default() }
    }

    /// The positions of the reservoir's rows.
    pub fn rows(&self) -> Vec<u32> {
        positions(&(0..self.reservoir.rows.num_rows()))
    }

    /// Of rows in the table's present order, which many layouts share.
    pub fn rough(&self, layout: &Layout, group_rows: usize) -> Result<Vec<ColumnSize>> {
        let key = (layout.format, layout.codec(), group_rows.next_power_of_two());
        let known = || self.rough.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(columns) = known().get(&key) {
            return Ok(columns.clone());
        }
        let columns = encode(&self.groups(&self.rows(), key.2, &[])?, layout)?;
        known().insert(key, columns.clone());
        Ok(columns)
    }

    /// Some groups from all over `rows`, which are positions in the reservoir.
    pub fn groups(&self, rows: &[u32], group_rows: usize, narrowed: &[Narrowed]) -> Result<Vec<Slice<RecordBatch>>> {
        let reservoir = &self.reservoir.rows;
        let groups = rows.chunks_exact(group_rows.min(rows.len()).max(1)).collect_vec();
        let count = (ENCODED_ROWS / group_rows).clamp(1, ENCODED_GROUPS).min(groups.len());
        let group = |number: usize| {
            let rows = groups[(2 * number + 1) * groups.len() / (2 * count)];
            let column = |(position, values): (usize, &ArrayRef)| match narrowed.iter().find(|it| it.column == position)
            {
                Some(narrowed) => narrowed.take(values, rows),
                None => Ok(take(values, &UInt32Array::from(rows.to_vec()), None)?),
            };
            let batch = RecordBatch::try_new(
                reservoir.schema(),
                reservoir.columns().iter().enumerate().map(column).try_collect()?,
            )?;
            let batch = narrow::batch(&batch, &narrow::schema(reservoir.schema_ref()))?;
            Ok(Slice { rows: Arc::new(batch), range: 0..rows.len() })
        };
        (0..count).map(group).collect()
    }
}

/// A column of which a real row group sees only a part of the range. The reservoir has far fewer rows than the table, so
/// a group of its rows spans more values than a real one, and could miss that a dictionary pays.
pub struct Narrowed<'a> {
    pub column: usize,
    /// Of the reservoir's rows.
    pub ranks: &'a [Rank],
    /// How many values lie within a real group's bounds.
    pub values: f64,
    /// Whether they are integers, with few gaps between them.
    pub is_dense: bool,
}

impl Narrowed<'_> {
    fn take(&self, values: &ArrayRef, rows: &[u32]) -> Result<ArrayRef> {
        if !self.is_dense {
            return Ok(take(values, &UInt32Array::from(self.merge(rows)), None)?);
        }
        // Their range shrinks too, which decides how they are encoded and how well they compress.
        let numbers = cast(&take(values, &UInt32Array::from(rows.to_vec()), None)?, &DataType::Int64)?;
        let numbers = numbers.as_primitive::<Int64Type>();
        let (low, high) = min(numbers).zip(max(numbers)).unwrap_or_default();
        let factor = (self.values / (high.abs_diff(low) as f64 + 1.0)).min(1.0);
        let shrunk =
            numbers.unary::<_, Int64Type>(|number| low.saturating_add((number.abs_diff(low) as f64 * factor) as i64));
        Ok(cast(&shrunk, values.data_type())?)
    }

    /// For each of `rows`, the row whose value it takes: neighbouring values merge until they are as few as in reality.
    fn merge(&self, rows: &[u32]) -> Vec<u32> {
        let rank = |row: &u32| self.ranks[*row as usize];
        let distinct =
            rows.iter().copied().sorted_unstable_by_key(rank).dedup_by(|a, b| rank(a) == rank(b)).collect_vec();
        let expected = self.values * (1.0 - (-(rows.len() as f64) / self.values).exp());
        let step = (distinct.len() as f64 / expected).max(1.0);
        let merged = |row: &u32| {
            let position = distinct.partition_point(|other| rank(other) < rank(row));
            if rank(row) == NULL { *row } else { distinct[((position as f64 / step).floor() * step) as usize] }
        };
        rows.iter().map(merged).collect()
    }
}

pub fn encode(groups: &[Slice<RecordBatch>], layout: &Layout) -> Result<Vec<ColumnSize>> {
    let schema = groups.first().context("the table has no rows")?.rows.schema();
    let rows = groups.iter().map(|group| group.range.len()).sum::<usize>() as f64;
    let plain = Layout { format: layout.format, codec: layout.codec, ..Layout::default() };
    let of_column = |column: usize| {
        let (encoder, mut size) = (Encoder::new(&schema, &[column], &plain)?, ColumnSize::default());
        for group in groups {
            let group = encoder.encode(std::slice::from_ref(group))?;
            size.pages += (group.size() - group.dictionary_size()) as f64 / rows;
            size.dictionary += group.dictionary_size() as f64 / rows;
        }
        Ok(size)
    };
    (0..schema.fields().len()).map(of_column).collect()
}

/// Puts `rows` in the order that the writer gives a partition of just these.
pub fn arrange(rows: &mut [u32], ranks: &[Vec<Rank>], order: &Order, sizes: [u64; 3]) {
    if order.weights.is_empty() {
        order.sort(rows, ranks, 0);
    } else {
        cluster(order.tile(rows.len() as u64, sizes), rows, ranks, order);
    }
}

fn cluster(tile: Tile, mut rows: &mut [u32], ranks: &[Vec<Rank>], order: &Order) {
    let Some((column, slabs)) = tile.split() else { return };
    order.sort(rows, ranks, column);
    for slab in slabs {
        let own = rows.split_off_mut(..slab.rows() as usize).expect("the slabs have the tile's rows");
        cluster(slab, own, ranks, order);
    }
}
