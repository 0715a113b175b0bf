//! Some of a table's rows, with all their columns.

use anyhow::Result;
use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::{concat_batches, filter_record_batch};
use layoutbench_formats::rows::Rows;
use layoutbench_tables::{Source, SourceTable};
use rand::RngExt;
use rand_pcg::Pcg64;
use rayon::prelude::*;

const MOST_ROWS: f64 = 524_288.0;
const MOST_BYTES: f64 = 96e6;
/// Neighbours are taken together, since they often share values, and so compress better than strangers.
const RUN_ROWS: usize = 16;

/// Rows from all over a table, in its order. The same table gives the same rows.
pub struct Reservoir {
    pub(crate) rows: RecordBatch,
}

impl Reservoir {
    /// Reads all of `table`.
    pub fn of(source: &dyn Source, table: &SourceTable) -> Result<Self> {
        let of_chunk = |chunk: usize| {
            let (mut random, mut kept) = (Pcg64::new(chunk as u128, 0), Vec::new());
            for batch in source.chunk(table, chunk)? {
                let batch = batch?;
                let rows = batch.num_rows();
                let row_bytes = batch.bytes(0..rows) as f64 / rows.max(1) as f64;
                let share = MOST_ROWS.min(MOST_BYTES / row_bytes) / table.rows.max(1) as f64;
                let runs = std::iter::repeat_with(|| [random.random_bool(share.min(1.0)); RUN_ROWS]);
                kept.push(filter_record_batch(
                    &batch,
                    &BooleanArray::from_iter(runs.flatten().take(rows).collect::<Vec<_>>()),
                )?);
            }
            Ok(kept)
        };
        let chunks: Vec<_> = (0..table.chunks).into_par_iter().map(of_chunk).collect::<Result<_>>()?;
        Ok(Self { rows: concat_batches(&table.schema, chunks.iter().flatten())? })
    }
}
