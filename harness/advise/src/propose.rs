//! The search on paper. All orders of the rows are predicted first, and the best of them then in all sizes of blocks,
//! codecs and bloom filters.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::time::Instant;

use anyhow::Result;
use arrow::datatypes::DataType;
use bytesize::ByteSize;
use itertools::{Itertools, iproduct};
use layoutbench_predict::{Forecast, Precision, Predictor, Reads};
use layoutbench_spec::{Codec, Format, Layout};
use rayon::prelude::*;

use crate::advice::Key;
use crate::mix::Task;

/// The columns that layouts are built around: so many at most, each with at least this share of the first one's promise.
const MOST_KEYS: usize = 4;
const LEAST_PROMISE: f64 = 0.02;
/// `None` is the default. Orders are compared in the first three.
const ROW_GROUPS: [Option<usize>; 6] = [None, Some(16_384), Some(1_048_576), Some(32_768), Some(65_536), Some(524_288)];
/// An engine keeps only so much of the footers in memory, and a new process reads them all. So row groups are made
/// smaller than the default only while the table has at most so many chunks of columns.
const MOST_CHUNKS: f64 = 50_000.0;
/// The first is that of `consolidate`.
pub const FILE_SIZES: [ByteSize; 3] = [ByteSize::mib(128), ByteSize::mib(32), ByteSize::mib(512)];
const CODECS: [Codec; 3] = [Codec::Zstd, Codec::Snappy, Codec::None];
/// A column with so many values is no partition key, and one value of it is missing from most row groups.
const MANY_VALUES: u64 = 10_000;
/// Engines spend longer on opening a smaller partition than on reading it.
const SMALLEST_PARTITION: f64 = 1_000.0;
/// So many orders are varied further, and so many layouts get their sizes from rows in their own order.
const VARIED: usize = 24;
const REFINED: usize = 8;

/// What proposals may change.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// Only what lies within the files, so that the table's writers go on as they are.
    InPlace,
    /// The partition keys or the file format too, and at least one of them.
    Writers,
    /// Anything: the table is text, and has no writers of Parquet yet.
    Free,
}

/// A layout as predicted.
#[derive(Clone)]
pub struct Candidate {
    pub layout: Layout,
    /// Of all statements, by their weights.
    pub reads: Reads,
    pub bytes: f64,
}

pub struct Proposer<'a> {
    pub predictor: &'a Predictor,
    pub tasks: &'a [Task],
    /// The most promising first.
    pub keys: &'a [Key],
    /// The present partition keys, formats and codec.
    pub plain: &'a Layout,
    pub columns: usize,
    pub scope: Scope,
    /// The layout as it can be written for this table, if it can.
    pub writable: &'a (dyn Fn(Layout) -> Option<Layout> + Sync),
    pub deadline: Instant,
    /// By precision and layout, in each codec.
    pub known: HashMap<(Precision, String), Vec<Candidate>>,
}

pub fn total_reads(forecast: &Forecast, tasks: &[Task]) -> Reads {
    tasks.iter().fold(Reads::default(), |sum, task| sum.plus(&forecast.reads[task.statement], task.weight))
}

impl Proposer<'_> {
    /// The best layouts by `score`, best first: the very best, and the best for each codec and size of row groups.
    pub fn shortlist(&mut self, score: &dyn Fn(&Candidate) -> f64) -> Result<Vec<Candidate>> {
        let ranked =
            |candidates: Vec<Candidate>| candidates.into_iter().sorted_by(|a, b| score(a).total_cmp(&score(b)));
        let arranged = ranked(self.predict(self.arrangements(), Precision::Rough)?);
        let orders = arranged.map(|it| Layout { codec: None, row_group_rows: None, ..it.layout });
        let varied = orders.unique_by(spelling).take(VARIED).flat_map(|layout| self.variations(layout)).collect();
        let rough = ranked(self.predict(varied, Precision::Rough)?).collect_vec();
        let diverse = rough.iter().unique_by(|it| (it.layout.codec(), it.layout.row_group_rows)).take(REFINED);
        let best = rough.iter().take(REFINED).chain(diverse).map(|it| Layout { codec: None, ..it.layout.clone() });
        Ok(ranked(self.predict(best.unique_by(spelling).collect(), Precision::Fine)?).collect())
    }

    /// How many layouts have been predicted.
    pub fn count(&self) -> usize {
        self.known.iter().filter(|((precision, _), _)| *precision == Precision::Rough).map(|(_, all)| all.len()).sum()
    }

    /// Gives each of `layouts` in each codec. Past the deadline, it gives those that are known.
    fn predict(&mut self, layouts: Vec<Layout>, precision: Precision) -> Result<Vec<Candidate>> {
        let key = |layout: &Layout| (precision, spelling(layout));
        let new = layouts.par_iter().filter(|it| !self.known.contains_key(&key(it)) && Instant::now() < self.deadline);
        let new: Vec<_> = new.map(|it| Ok((key(it), self.candidates(it, precision)?))).collect::<Result<_>>()?;
        self.known.extend(new);
        Ok(layouts.iter().filter_map(|layout| self.known.get(&key(layout))).flatten().cloned().collect())
    }

    fn candidates(&self, layout: &Layout, precision: Precision) -> Result<Vec<Candidate>> {
        layoutbench_session::interrupt::check()?;
        let Some(layout) = (self.writable)(layout.clone()) else { return Ok(Vec::new()) };
        let codecs =
            CODECS.into_iter().chain([self.plain.codec()].into_iter().filter(|_| layout.format == self.plain.format));
        let codecs = codecs.unique().collect_vec();
        let candidate = |(forecast, &codec): (Forecast, &Codec)| {
            let has_small_groups = layout.row_group_rows.is_some_and(|rows| rows.get() < 100_000);
            // A size that cuts no partition would only lengthen the command.
            let file_size = layout
                .file_size
                .filter(|_| forecast.files > forecast.partitions || layout.file_size != Some(FILE_SIZES[0]));
            (!has_small_groups || forecast.row_groups * self.columns as f64 <= MOST_CHUNKS).then(|| Candidate {
                layout: Layout { codec: Some(codec), file_size, ..layout.clone() },
                reads: total_reads(&forecast, self.tasks),
                bytes: forecast.bytes,
            })
        };
        Ok(self
            .predictor
            .forecast(&layout, &codecs, precision)?
            .into_iter()
            .zip(&codecs)
            .filter_map(candidate)
            .collect())
    }

    fn leading_keys(&self) -> Vec<&Key> {
        let least = self.keys.first().map_or(0.0, |first| first.promise * LEAST_PROMISE);
        self.keys.iter().filter(|key| key.promise > least).collect()
    }

    /// Each order within each partitioning, the simplest first.
    fn arrangements(&self) -> Vec<Layout> {
        let bases = self.bases();
        // With many partitionings, fewer weights keep the search short.
        let steps: &[u32] = if bases.len() > 2 { &[1, 4] } else { &[1, 2, 4, 8, 16] };
        let orders = bases.iter().flat_map(|base| {
            let mut keys = self.leading_keys().into_iter().map(|key| key.column.clone()).collect_vec();
            keys.retain(|key| !base.partition_by.contains(key));
            keys.truncate(MOST_KEYS);
            orders(base, &keys, steps)
        });
        let sized =
            iproduct!(orders.collect_vec(), &ROW_GROUPS[..3]).map(|(layout, rows)| with_row_groups(&layout, *rows));
        sized.sorted_by_key(|layout| layout.sort_by.len() + layout.cluster_by.len()).collect()
    }

    /// The partitionings and formats that the scope allows.
    fn bases(&self) -> Vec<Layout> {
        let plain = Layout { codec: None, file_size: Some(FILE_SIZES[0]), ..self.plain.clone() };
        if self.scope == Scope::InPlace {
            return vec![plain];
        }
        let most = (self.predictor.rows() / SMALLEST_PARTITION).min(MANY_VALUES as f64 - 1.0);
        let keys = self.leading_keys().into_iter().take(MOST_KEYS).flat_map(partition_keys);
        let keys = keys.filter(|(.., count)| *count > 1.0).collect_vec();
        let sets = (0..=2).flat_map(|count| keys.iter().combinations(count));
        let sets = sets.filter(|set| set.iter().map(|(column, ..)| column).all_unique());
        let sets = sets.filter(|set| set.is_empty() || set.iter().map(|(.., count)| count).product::<f64>() <= most);
        let sets = sets.map(|set| set.into_iter().map(|(_, key, _)| key.clone()).collect_vec());
        let formats = [plain.format, Format::default()].into_iter().dedup().collect_vec();
        let all = iproduct!(sets.chain([plain.partition_by.clone()]).unique(), formats);
        let all = all.map(|(partition_by, format)| Layout { partition_by, format, ..plain.clone() });
        all.filter(|layout| self.scope == Scope::Free || *layout != plain).collect()
    }

    fn variations(&self, layout: Layout) -> Vec<Layout> {
        // A bloom filter skips a row group that lacks a value, where the order does not tell that.
        let gains =
            |key: &&Key| key.is_looked_up && key.distinct >= MANY_VALUES && layout.sort_by.first() != Some(&key.column);
        let looked_up = self.keys.iter().filter(gains).take(2).map(|key| key.column.clone());
        let is_cut = layout.file_size.is_some();
        let file_sizes = &FILE_SIZES[..if is_cut { FILE_SIZES.len() } else { 1 }];
        iproduct!(ROW_GROUPS, file_sizes, looked_up.powerset().collect_vec())
            .map(|(rows, size, bloom_filters)| Layout {
                file_size: Some(*size),
                bloom_filters,
                ..with_row_groups(&layout, rows)
            })
            .collect()
    }
}

/// No order, each sort by one or two of `keys`, and each clustering with weights from `steps`.
fn orders(base: &Layout, keys: &[String], steps: &[u32]) -> Vec<Layout> {
    let sorts = (0..=2).flat_map(|count| keys.iter().cloned().permutations(count));
    let mut layouts = sorts.map(|sort_by| Layout { sort_by, ..base.clone() }).collect_vec();
    for columns in (2..=keys.len()).flat_map(|count| keys.iter().combinations(count)) {
        let steps = steps.iter().copied().step_by(if columns.len() > 3 && steps.len() > 2 { 2 } else { 1 });
        for weights in itertools::repeat_n(steps, columns.len()).multi_cartesian_product().filter(|it| it.contains(&1))
        {
            let is_even = weights.iter().all_equal();
            let heaviest_first = columns.iter().zip(weights).sorted_by_key(|(_, weight)| std::cmp::Reverse(*weight));
            let (cluster_by, weights) = heaviest_first.map(|(column, weight)| (String::clone(column), weight)).unzip();
            layouts.push(Layout {
                cluster_by,
                cluster_weights: if is_even { Vec::new() } else { weights },
                ..base.clone()
            });
        }
    }
    layouts
}

/// Each as the column, the key's spelling and about how many partitions it makes.
fn partition_keys(key: &Key) -> Vec<(&String, String, f64)> {
    let (column, values) = (&key.column, key.distinct as f64);
    let grains: &[_] = match key.data_type {
        DataType::Timestamp(..) => &[("day", 1.0), ("month", 30.4), ("year", 365.0)],
        DataType::Date32 => &[("month", 30.4), ("year", 365.0)],
        _ => &[],
    };
    let whole = (!key.is_timestamp).then(|| (column, column.clone(), values));
    whole
        .into_iter()
        .chain(grains.iter().map(|(grain, days)| (column, format!("{grain}({column})"), values / days)))
        .collect()
}

fn with_row_groups(layout: &Layout, rows: Option<usize>) -> Layout {
    Layout { row_group_rows: rows.and_then(NonZeroUsize::new), ..layout.clone() }
}

fn spelling(layout: &Layout) -> String {
    format!("{layout:?}")
}
