//! A table's partitions, files, row groups and pages, with their bounds, as the sample shows them.
//!
//! The sample is cut by the writer's own [`Tile`]s. Where it is too thin for single blocks, many are kept together.

use std::ops::Range;

use itertools::Itertools;
use layoutbench_import::StoredGroup;
use layoutbench_writer::{Split, Tile};

use crate::axis::{NULL, Rank};
use crate::sample::Sample;

/// Fewer sampled rows tell too little of a block's bounds.
const LEAST_ROWS: usize = 16;
/// A block whose sampled values end within so many of their gaps from its parent's bound is taken to reach that.
const NEAR_GAPS: f64 = 5.0;

pub const FILE: usize = 0;
pub const GROUP: usize = 1;
pub const PAGE: usize = 2;

/// Ranks from `low` to `high`, both included.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub low: Rank,
    pub high: Rank,
}

impl Span {
    const EMPTY: Self = Self { low: NULL, high: 0 };

    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    pub fn width(self) -> f64 {
        f64::from(self.high.saturating_sub(self.low)) + 1.0
    }

    pub fn within(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    fn with(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }
}

/// One partition, or some files, row groups or pages that lie side by side.
pub struct Blocks {
    pub count: f64,
    pub rows: f64,
    /// By axis.
    pub bounds: Vec<Span>,
    /// By axis: into how many parts these blocks cut the range of `bounds`.
    pub cuts: Vec<f64>,
    /// Those of the next level.
    pub inner: Vec<Blocks>,
}

impl Blocks {
    fn one(rows: f64, bounds: Vec<Span>, inner: Vec<Self>) -> Self {
        Self { count: 1.0, rows, cuts: vec![1.0; bounds.len()], bounds, inner }
    }

    pub fn inner_count(&self) -> f64 {
        self.inner.iter().map(|inner| inner.count).sum()
    }
}

/// An order of rows, by axes.
#[derive(Default)]
pub struct Order {
    pub axes: Vec<usize>,
    /// One for each axis if the rows are clustered, and none if they are sorted.
    pub weights: Vec<u32>,
}

impl Order {
    /// The plan of a partition with so many rows, in blocks of these `sizes`.
    pub fn tile(&self, rows: u64, sizes: [u64; 3]) -> Tile {
        let weights = if self.weights.is_empty() { &[1][..] } else { &self.weights };
        Tile::of_partition(Split::Rows(sizes[FILE]).all_files(rows), sizes[GROUP], sizes[PAGE], weights)
    }

    /// Sorts by the axis at position `first`, and then by the others in turn. Equal rows keep the table's order.
    pub fn sort(&self, rows: &mut [u32], ranks: &[Vec<Rank>], first: usize) {
        let axes = self.axes[first..].iter().chain(&self.axes[..first]).map(|&axis| &ranks[axis]).collect_vec();
        let key = |row: &u32| axes.iter().fold(0_u128, |key, ranks| key << 32 | u128::from(ranks[*row as usize]));
        rows.sort_by_cached_key(key);
    }
}

/// Cuts a sample as the writer would cut its table.
pub struct Cutter<'a> {
    pub sample: &'a Sample,
    pub order: &'a Order,
    /// The rows of a file, a row group and a page.
    pub sizes: [u64; 3],
    /// The axes that are partition keys, by which whole partitions are skipped.
    pub keys: &'a [usize],
}

impl Cutter<'_> {
    pub fn partition(&self, mut rows: Vec<u32>) -> Blocks {
        let count = rows.iter().map(|&row| self.sample.weights[row as usize]).sum::<f64>().round().max(1.0);
        if self.order.weights.is_empty() {
            self.order.sort(&mut rows, &self.sample.ranks, 0);
        }
        let files = self.cut(FILE, self.order.tile(count as u64, self.sizes), &mut rows, &self.everything());
        self.around(files, &rows)
    }

    /// The table as it is stored. Its rows are in no known order.
    pub fn stored(&self, groups: &[StoredGroup]) -> Vec<Blocks> {
        let numbered = groups.iter().enumerate().collect_vec();
        let file = |groups: &[(usize, &StoredGroup)]| {
            let inner = groups.iter().map(|(position, group)| self.stored_group(*position, group)).collect_vec();
            let bounds = (0..self.sample.axes.len())
                .map(|axis| inner.iter().fold(Span::EMPTY, |all, it| all.with(it.bounds[axis])));
            Blocks::one(inner.iter().map(|group| group.rows).sum(), bounds.collect(), inner)
        };
        let partitions = numbered.chunk_by(|a, b| a.1.partition == b.1.partition).zip(&self.sample.partitions);
        let partition = |(groups, rows): (&[(usize, &StoredGroup)], &Range<usize>)| {
            self.around(groups.chunk_by(|a, b| a.1.file == b.1.file).map(file).collect(), &positions(rows))
        };
        partitions.map(partition).collect()
    }

    fn stored_group(&self, position: usize, group: &StoredGroup) -> Blocks {
        let (mut rows, everything) = (positions(&self.sample.groups[position]), self.everything());
        let sampled = self.bounds(&rows, group.rows, &everything);
        let of_axis = |axis: usize| match self.sample.bounds[axis][position] {
            Some([low, high]) => Span { low, high },
            None if group.has_statistics => sampled[axis],
            None => everything[axis],
        };
        let bounds = (0..everything.len()).map(of_axis).collect_vec();
        let pages = match group.has_page_index && group.rows > 0 {
            true => {
                self.cut(PAGE, self.order.tile(group.rows, [u64::MAX, u64::MAX, self.sizes[PAGE]]), &mut rows, &bounds)
            }
            false => vec![Blocks::one(group.rows as f64, bounds.clone(), Vec::new())],
        };
        Blocks::one(group.rows as f64, bounds, pages)
    }

    /// The partition of these files, which has these sampled rows.
    fn around(&self, files: Vec<Blocks>, rows: &[u32]) -> Blocks {
        let mut bounds = self.everything();
        self.keys.iter().for_each(|&axis| bounds[axis] = self.sampled_span(axis, rows).0);
        Blocks::one(files.iter().map(|file| file.rows).sum(), bounds, files)
    }

    /// The blocks of `level` in a tile, whose sampled `rows` lie within the bounds `outer`.
    fn cut(&self, level: usize, tile: Tile, rows: &mut [u32], outer: &[Span]) -> Vec<Blocks> {
        let (count, bounds) = (tile.rows(), self.bounds(rows, tile.rows(), outer));
        if count <= self.sizes[level] {
            let inner = if level < PAGE { self.cut(level + 1, tile, rows, &bounds) } else { Vec::new() };
            return vec![Blocks::one(count as f64, bounds, inner)];
        }
        let (column, slabs) = tile.clone().split().expect("it has several blocks");
        if rows.len() < LEAST_ROWS * slabs.len() {
            return vec![self.together(level, &tile, rows, &bounds)];
        }
        if !self.order.weights.is_empty() {
            self.order.sort(rows, &self.sample.ranks, column);
        }
        let (mut blocks, mut passed) = (Vec::new(), 0);
        let at = |passed: u64, rows: &[u32]| (passed as f64 / count as f64 * rows.len() as f64).round() as usize;
        for slab in slabs {
            let own = at(passed, rows)..at(passed + slab.rows(), rows);
            passed += slab.rows();
            blocks.extend(self.cut(level, slab, &mut rows[own], &bounds));
        }
        blocks
    }

    /// All blocks of `level` in a tile as one, by the cuts that lead to the first of them.
    fn together(&self, level: usize, tile: &Tile, rows: &[u32], bounds: &[Span]) -> Blocks {
        let (count, mut cuts) = (tile.rows().div_ceil(self.sizes[level]) as f64, vec![1.0; bounds.len()]);
        if self.order.weights.is_empty() {
            let is_ordered = |ranks: &[Rank]| rows.len() > 3 && rows.iter().map(|&row| ranks[row as usize]).is_sorted();
            for (axis, cuts) in cuts.iter_mut().enumerate() {
                if self.order.axes.first() == Some(&axis) || is_ordered(&self.sample.ranks[axis]) {
                    *cuts = count;
                }
            }
        } else {
            let mut tile = tile.clone();
            while tile.rows() > self.sizes[level] {
                let rows = tile.rows() as f64;
                let (column, mut slabs) = tile.split().expect("it has several blocks");
                tile = slabs.swap_remove(0);
                cuts[self.order.axes[column]] *= rows / tile.rows() as f64;
            }
        }
        let inner = Vec::from_iter((level < PAGE).then(|| self.together(level + 1, tile, rows, bounds)));
        Blocks { count, rows: tile.rows() as f64, bounds: bounds.to_vec(), cuts, inner }
    }

    /// Those of `count` rows, of which these are sampled. The others reach further by about one gap between these.
    fn bounds(&self, rows: &[u32], count: u64, outer: &[Span]) -> Vec<Span> {
        let unseen = 1.0 - rows.len() as f64 / count as f64;
        let of_axis = |(axis, &outer): (usize, &Span)| {
            let (seen, values) = self.sampled_span(axis, rows);
            if rows.len() < 2 || values == 1 {
                return outer;
            }
            if values == 0 || unseen <= 0.0 {
                return seen;
            }
            let gap = (seen.width() - 1.0) / (values - 1) as f64 * unseen;
            let reach = |room: Rank| if f64::from(room) < NEAR_GAPS * gap { room } else { gap as Rank };
            let (below, above) = (seen.low.saturating_sub(outer.low), outer.high.saturating_sub(seen.high));
            Span { low: seen.low - reach(below), high: seen.high + reach(above) }
        };
        outer.iter().enumerate().map(of_axis).collect()
    }

    /// Also gives how many of the rows have a value.
    fn sampled_span(&self, axis: usize, rows: &[u32]) -> (Span, usize) {
        let ranks = rows.iter().map(|&row| self.sample.ranks[axis][row as usize]).filter(|&rank| rank != NULL);
        ranks.fold((Span::EMPTY, 0), |(span, count), rank| (span.with(Span { low: rank, high: rank }), count + 1))
    }

    fn everything(&self) -> Vec<Span> {
        self.sample.axes.iter().map(|axis| Span { low: 0, high: axis.last_rank() }).collect()
    }
}

pub fn positions(rows: &Range<usize>) -> Vec<u32> {
    (rows.start as u32..rows.end as u32).collect()
}
