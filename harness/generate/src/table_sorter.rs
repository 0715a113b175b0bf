//! Sorting a table's rows by a layout's keys.

use anyhow::Result;
use arrow::array::RecordBatch;
use arrow::compute::SortColumn;
use layoutbench_writer::{Clustering, Destination, Files, Run, Runs, Sizes, Sorter, Spill};

use crate::key::Key;
use crate::partitions::PartitionCounts;
use crate::plan::{Order, Plan};

/// Sorts the chunks of a table in one order, and then writes them in any layout that has this order.
pub struct TableSorter<'a> {
    sorter: Sorter<'a>,
    partition_keys: usize,
    counts: PartitionCounts<'a>,
}

impl<'a> TableSorter<'a> {
    pub fn new(order: &'a Order, spill: &'a Spill) -> Result<Self> {
        let keys = Box::new(|batch: &RecordBatch| columns(order.keys(), batch));
        let counts = PartitionCounts::new(&order.partition)?;
        Ok(Self { sorter: Sorter::new(keys, spill), partition_keys: order.partition.len(), counts })
    }

    pub fn sort(&self, chunk: &[RecordBatch]) -> Result<Vec<Run>> {
        self.sorter.sort(chunk, self.partition_keys, &|keys| self.counts.add(keys))
    }

    /// `runs` are all that it has made, in the order of their chunks.
    pub fn write<D: Destination>(
        &self,
        runs: Vec<Run>,
        plan: &Plan,
        files: Files<RecordBatch, D>,
    ) -> Result<Vec<D::File>> {
        let partitions = self.counts.finish(runs.iter().map(|run| run.rows).sum())?;
        let keys = |batch: &RecordBatch| columns(&plan.order.sort, batch);
        let clustering = Clustering::new(&keys, plan.order.sort.len(), &plan.layout.cluster_weights, self.sorter.spill);
        let is_clustered = !plan.layout.cluster_by.is_empty();
        Runs { runs, partition_keys: self.partition_keys, partitions }.write(
            Sizes::of(&plan.layout),
            is_clustered.then_some(clustering),
            files,
        )
    }
}

fn columns<'a>(keys: impl IntoIterator<Item = &'a Key>, batch: &RecordBatch) -> Result<Vec<SortColumn>> {
    keys.into_iter().map(|key| Ok(SortColumn { values: key.values(batch)?, options: None })).collect()
}
