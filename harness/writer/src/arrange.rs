//! From sorted runs to files. Every command that partitions, sorts or clusters rows ends here.

use anyhow::Result;
use arrow::array::RecordBatch;

use crate::cluster::{Clusterer, Sorted};
use crate::cut::{Cutter, Files};
use crate::output::Destination;
use crate::queue::{Limit, Queue, count};
use crate::sort::{Keys, Merge, Run, Spill};
use crate::split::{Partition, Sizes, Split};
use crate::tiles::Tile;

/// How often the rows in a clustered file are guessed, each time by a trial with the last guess.
const TRIALS: usize = 3;

/// All rows of a table or a partition.
pub struct Runs {
    /// They are sorted by this many partition keys, and then by the keys to sort or to cluster by.
    pub runs: Vec<Run>,
    pub partition_keys: usize,
    pub partitions: Vec<Partition>,
}

/// The columns to cluster by.
pub struct Clustering<'a> {
    pub keys: &'a Keys<'a>,
    /// One for each column.
    pub weights: Vec<u32>,
    pub spill: &'a Spill,
}

impl<'a> Clustering<'a> {
    /// Without `weights`, the columns count alike.
    pub fn new(keys: &'a Keys<'a>, columns: usize, weights: &[u32], spill: &'a Spill) -> Self {
        Self { keys, weights: if weights.is_empty() { vec![1; columns] } else { weights.to_vec() }, spill }
    }
}

impl Runs {
    pub fn write<D: Destination>(
        self,
        sizes: Sizes,
        clustering: Option<Clustering>,
        files: Files<RecordBatch, D>,
    ) -> Result<Vec<D::File>> {
        if let Some(clustering) = clustering.filter(|_| !self.runs.is_empty()) {
            return self.write_clustered(sizes, &clustering, files);
        }
        let template = &files.template.declaring(self.keys_without_nulls());
        let mut cutter = Cutter::new(Files { template, ..files }, sizes, self.partitions)?;
        Merge::new(self.runs)?.try_for_each(|batch| cutter.push(batch?))?;
        cutter.finish()
    }

    /// Only these are declared: DataFusion chains sorted files by their bounds, and overlooks the NULLs between them.
    fn keys_without_nulls(&self) -> usize {
        let of_run =
            |run: &Run| run.has_nulls[self.partition_keys..].iter().take_while(|has_nulls| !**has_nulls).count();
        self.runs.iter().map(of_run).min().unwrap_or(0)
    }

    fn write_clustered<D: Destination>(
        self,
        mut sizes: Sizes,
        clustering: &Clustering,
        files: Files<RecordBatch, D>,
    ) -> Result<Vec<D::File>> {
        // Tiles are planned before their rows are encoded, so no size in bytes may move a cut.
        let (rows, bytes) = self.runs.iter().fold((0, 1), |(rows, bytes), run| (rows + run.rows, bytes + run.bytes));
        let row_bytes = bytes.div_ceil(rows);
        sizes.group.rows = sizes.group.rows.min(sizes.group.bytes * 3 / 4 / row_bytes).max(1);
        if let Some(target) = sizes.target.take()
            && self.partitions.iter().any(|partition| partition.rows * row_bytes > target)
        {
            sizes.split = Split::Rows(self.rows_in(target, sizes.group.rows, clustering, &files)?);
        }
        let page_rows = files.template.page_rows();
        let mut cutter = Cutter::new(files, sizes, self.partitions.clone())?;
        let mut emit = |batch| cutter.push(batch);
        let (mut clusterer, mut sorted) = (Clusterer::new(clustering.keys, &mut emit), Sorted::new(self.runs, 0)?);
        for Partition { rows, .. } in self.partitions {
            let tile =
                Tile::of_partition(sizes.split.all_files(rows), sizes.group.rows, page_rows, &clustering.weights);
            clusterer.add(tile, &mut sorted, clustering.spill)?;
        }
        clusterer.flush()?;
        cutter.finish()
    }

    /// How many clustered rows make a file of `target` bytes.
    fn rows_in<D>(&self, target: u64, group_rows: u64, by: &Clustering, files: &Files<RecordBatch, D>) -> Result<u64> {
        let room = target.saturating_sub(files.template.empty_size()?).max(target / 2);
        let mut rows = group_rows;
        for _ in 0..TRIALS {
            let group = self.trial_group(rows, by, files.template.page_rows())?.take(Limit::bytes(u64::MAX));
            rows = ((room as f64 / (files.encode)(&group)?.size() as f64 * count(&group) as f64) as u64).max(1);
            // Only within one row group do footers and dictionaries make the size far from proportional.
            if rows >= group_rows {
                break;
            }
        }
        Ok(rows)
    }

    /// A clustered row group of the largest partition: the middle one of its first slab.
    fn trial_group(&self, group_rows: u64, by: &Clustering, page_rows: u64) -> Result<Queue<RecordBatch>> {
        let rows = self.partitions.iter().map(|partition| partition.rows).max().unwrap_or(0);
        let before = self.partitions.iter().map(|partition| partition.rows).take_while(|own| *own < rows).sum();
        let mut sorted = Sorted::new(self.runs.clone(), 0)?;
        sorted.pass_on(before, &mut |_| Ok(()))?;

        let mut tile = Tile::of_partition(vec![rows], group_rows, page_rows, &by.weights);
        if rows > group_rows {
            // The runs are sorted by the first column, even if a heavier one is cut first in the files.
            tile = tile.slabs_by(0).expect("it has several row groups").swap_remove(0);
        }
        let start = tile.rows() / 2 / group_rows * group_rows;
        let (wanted, mut seen, mut group) = (start..start + group_rows, 0, Queue::default());
        let mut keep = |batch: RecordBatch| {
            let end = seen + batch.num_rows() as u64;
            let [first, last] = [wanted.start, wanted.end].map(|row| (row.clamp(seen, end) - seen) as usize);
            group.push(batch.slice(first, last - first));
            seen = end;
            Ok(())
        };
        let mut clusterer = Clusterer::new(by.keys, &mut keep);
        clusterer.add(tile, &mut sorted, by.spill)?;
        clusterer.flush()?;
        Ok(group)
    }
}
