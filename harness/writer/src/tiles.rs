//! The plan of a clustered partition: a k-d tree whose cuts are where files, row groups and pages end.
//!
//! A tile's rows are sorted by one column, and cut into slabs by their count. Each slab is a tile again. Cutting by
//! count is cutting by rank, so skew, long strings and NULLs do no harm.

use itertools::Itertools;

use crate::split::Split;

/// Rows that fill whole files, or whole row groups of one file, or whole pages of one row group.
#[derive(Clone)]
pub struct Tile {
    /// The rows of each file, row group or page.
    blocks: Vec<u64>,
    /// The rows of a block at each level below these.
    finer: Vec<u64>,
    /// For each column, into about how many parts its range has been cut on the way here. A lighter column
    /// starts as if it had been cut already.
    cuts: Vec<f64>,
}

impl Tile {
    /// `files` are the rows of each file. A column with twice the weight is cut into twice as many parts.
    pub fn of_partition(files: Vec<u64>, group_rows: u64, page_rows: u64, weights: &[u32]) -> Self {
        let heaviest = weights.iter().copied().max().unwrap_or(1);
        let cuts = weights.iter().map(|&weight| f64::from(heaviest) / f64::from(weight)).collect();
        Self { blocks: files, finer: vec![page_rows, group_rows], cuts }
    }

    pub fn rows(&self) -> u64 {
        self.blocks.iter().sum()
    }

    /// The column to sort by, and the slabs. A single page has none.
    pub fn split(self) -> Option<(usize, Vec<Self>)> {
        let column = self.cuts.iter().position_min_by(|a, b| a.total_cmp(b))?;
        Some((column, self.slabs_by(column)?))
    }

    /// The slabs of rows that are sorted by `column`.
    pub(crate) fn slabs_by(mut self, column: usize) -> Option<Vec<Self>> {
        while let [rows] = self.blocks[..] {
            self.blocks = Split::Rows(self.finer.pop()?).all_files(rows);
        }
        let blocks = self.blocks.len();
        let slabs = ((self.even_cuts() / self.cuts[column]).round() as usize).clamp(2, blocks);
        let slab = |slab: usize| {
            let own = self.blocks[blocks * slab / slabs..blocks * (slab + 1) / slabs].to_vec();
            let mut cuts = self.cuts.clone();
            cuts[column] *= blocks as f64 / own.len() as f64;
            Self { blocks: own, finer: self.finer.clone(), cuts }
        };
        Some((0..slabs).map(slab).collect())
    }

    /// The cuts that each column would have if those with the fewest shared the blocks evenly.
    fn even_cuts(&self) -> f64 {
        let (mut product, mut even) = (self.blocks.len() as f64, f64::INFINITY);
        for (sharers, cuts) in (1..).zip(self.cuts.iter().sorted_by(|a, b| a.total_cmp(b))) {
            if *cuts < even {
                product *= cuts;
                even = product.powf(1.0 / f64::from(sharers));
            }
        }
        even
    }
}
