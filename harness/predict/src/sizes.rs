//! The bytes that each column takes: from the footers, or from encoding some of the reservoir's rows.

use std::sync::Arc;

use anyhow::Result;
use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use itertools::Itertools;
use layoutbench_formats::encode::Encoder;
use layoutbench_formats::narrow;
use layoutbench_formats::rows::Slice;
use layoutbench_import::StoredGroup;
use layoutbench_spec::Layout;
use layoutbench_writer::Tile;

use crate::axis::Rank;
use crate::blocks::Order;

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

/// Encodes some groups of `group_rows` from all over `rows`, which are positions in the reservoir.
pub fn encoded(reservoir: &RecordBatch, rows: &[u32], group_rows: usize, layout: &Layout) -> Result<Vec<ColumnSize>> {
    let schema = narrow::schema(reservoir.schema_ref());
    let groups = rows.chunks_exact(group_rows.min(rows.len()).max(1)).collect_vec();
    let count = (ENCODED_ROWS / group_rows).clamp(1, ENCODED_GROUPS).min(groups.len());
    let slice = |number: usize| {
        let rows = groups[(2 * number + 1) * groups.len() / (2 * count)];
        let batch = narrow::batch(&take_record_batch(reservoir, &UInt32Array::from(rows.to_vec()))?, &schema)?;
        anyhow::Ok(Slice { rows: Arc::new(batch), range: 0..rows.len() })
    };
    let slices: Vec<_> = (0..count).map(slice).try_collect()?;
    let encoded_rows = slices.iter().map(|slice| slice.range.len()).sum::<usize>().max(1) as f64;
    let plain = Layout { format: layout.format, codec: layout.codec, ..Layout::default() };
    let of_column = |column: usize| {
        let (encoder, mut size) = (Encoder::new(&schema, &[column], &plain)?, ColumnSize::default());
        for slice in &slices {
            let group = encoder.encode(std::slice::from_ref(slice))?;
            size.pages += (group.size() - group.dictionary_size()) as f64 / encoded_rows;
            size.dictionary += group.dictionary_size() as f64 / encoded_rows;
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
