//! A table, the scans that some statements make of it, and what those would read under any layout.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use chrono::{DateTime, Datelike};
use itertools::Itertools;
use layoutbench_datafusion::{Filter, Scan};
use layoutbench_formats::encode::Encoder;
use layoutbench_formats::types::position_of;
use layoutbench_import::{StoredGroup, stored_groups};
use layoutbench_spec::{Codec, Format, Layout};
use layoutbench_tables::{Snapshot, SourceTable};
use layoutbench_writer::Sizes;
use rayon::prelude::*;

use crate::axis::{Axis, DAY_SECONDS, NULL};
use crate::blocks::{Blocks, Cutter, FILE, GROUP, Order, PAGE, positions};
use crate::reads::{Reads, Touched, Walk};
use crate::reservoir::Reservoir;
use crate::sample::Sample;
use crate::sizes::{self, ColumnSize, Narrowed, Sizer};
use crate::test::Test;

/// A bloom filter takes this much for each value, with the rounding of its size to a power of two.
const BLOOM_FILTER_BYTES: f64 = 1.7;
/// `object_store` fetches ranges that lie closer together in one request.
const REQUEST_GAP_BYTES: f64 = 1_048_576.0;

pub struct Predictor {
    schema: SchemaRef,
    sizer: Sizer,
    sample: Sample,
    groups: Vec<StoredGroup>,
    present: Layout,
    /// By statement.
    scans: Vec<Vec<RankedScan>>,
    skips_pages: bool,
}

struct RankedScan {
    columns: Vec<usize>,
    test: Test,
    matching_rows: f64,
}

/// What a layout would be like.
#[derive(Debug, Clone)]
pub struct Forecast {
    /// By statement.
    pub reads: Vec<Reads>,
    pub partitions: f64,
    pub files: f64,
    pub row_groups: f64,
    pub bytes: f64,
}

/// How the sizes of the columns are found.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Precision {
    /// From rows in the table's present order, which many layouts share.
    Rough,
    /// From rows in the layout's order.
    Fine,
}

/// A column that statements filter or join by.
pub struct Key {
    pub column: String,
    pub data_type: DataType,
    /// An estimate of its values, or of its days if it is a timestamp.
    pub distinct: f64,
    /// The statements that test it, each with the share of the rows that it could skip if they were sorted by it.
    pub statements: Vec<(usize, f64)>,
    pub is_looked_up: bool,
}

impl Predictor {
    /// `files` hold `table` in the layout `present`, and the reservoir has rows of them. `scans` go by statement.
    pub fn new(
        table: &SourceTable,
        (files, present): (&Snapshot, &Layout),
        reservoir: Arc<Reservoir>,
        scans: &[&[Scan]],
        skips_pages: bool,
    ) -> Result<Self> {
        let schema = table.schema.clone();
        let column_of = |name: &str| position_of(name, schema.fields(), &Default::default());
        let own = |scans: &[Scan]| {
            scans.iter().filter(|it| it.table.eq_ignore_ascii_case(&table.name)).cloned().collect_vec()
        };
        let scans = scans.iter().map(|scans| own(scans)).collect_vec();
        let filtered = scans.iter().flatten().flat_map(|scan| columns_in(&scan.filter)).filter_map(column_of);
        let filtered = filtered.sorted().dedup().collect_vec();
        let groups = stored_groups(files, &schema, &filtered)?;
        let sample = Sample::new(&reservoir.rows, &filtered, &groups)?;
        let ranked = |scan: &Scan| {
            let test = Test::new(&scan.filter, &sample.axes, &|name| sample.axis_of(column_of(name)?))?;
            let passing = (0..sample.weights.len()).filter(|&row| test.passes(&|axis| sample.ranks[axis][row]));
            let matching_rows = passing.map(|row| sample.weights[row]).sum();
            Ok(RankedScan {
                columns: scan.columns.iter().filter_map(|name| column_of(name)).collect(),
                test,
                matching_rows,
            })
        };
        let scans = scans.par_iter().map(|scans| scans.iter().map(ranked).collect()).collect::<Result<_>>()?;
        Ok(Self { schema, sizer: Sizer::new(reservoir), sample, groups, present: present.clone(), scans, skips_pages })
    }

    pub fn rows(&self) -> f64 {
        self.sample.table_rows
    }

    pub fn keys(&self) -> Vec<Key> {
        let key = |(position, axis): (usize, &Axis)| {
            let field = self.schema.field(axis.column);
            let order = Order { axes: vec![position], weights: Vec::new() };
            let rows = self.rows() as u64;
            let cutter =
                Cutter { sample: &self.sample, order: &order, sizes: [rows.div_ceil(256).max(1); 3], keys: &[] };
            let sorted = [cutter.partition(positions(&(0..self.sample.weights.len())))];
            let (mut statements, mut is_looked_up) = (Vec::new(), false);
            for (statement, scans) in self.scans.iter().enumerate() {
                for scan in scans {
                    let tests = scan.test.axes();
                    is_looked_up |= tests.contains(&(position, true));
                    if tests.iter().any(|(tested, _)| *tested == position) {
                        statements.push((statement, 1.0 - self.touch(scan, &sorted, &[]).rows[FILE] / self.rows()));
                    }
                }
            }
            let is_timestamp = matches!(field.data_type(), DataType::Timestamp(..));
            let days =
                || self.sample.ranks[position].iter().map(|&rank| self.grain(position, rank, "day")).unique().count();
            let distinct = if is_timestamp { days() as f64 } else { axis.distinct };
            Key {
                column: field.name().clone(),
                data_type: field.data_type().clone(),
                distinct,
                statements,
                is_looked_up,
            }
        };
        self.sample.axes.iter().enumerate().map(key).collect()
    }

    /// Of the files as they are.
    pub fn present(&self) -> Result<Forecast> {
        let (order, keys) = (Order::default(), self.axes(&self.present.partition_by));
        let sizes = [u64::MAX, u64::MAX, self.page_rows(&self.present)?];
        let partitions = Cutter { sample: &self.sample, order: &order, sizes, keys: &keys }.stored(&self.groups);
        let touched = self.touch_all(&partitions, &[]);
        Ok(self.priced(&self.present, &partitions, &touched, &sizes::stored(&self.groups, self.schema.fields().len())))
    }

    /// Of `layout` in each of `codecs`. Its keys must be among [`Self::keys`], or be the present partition keys.
    pub fn forecast(&self, layout: &Layout, codecs: &[Codec], precision: Precision) -> Result<Vec<Forecast>> {
        let order = self.order(layout);
        let sampled = self.partitions(layout)?;
        // Most rows lie in the larger partitions, so the mean goes by rows.
        let rows_of = |rows: &Vec<u32>| rows.iter().map(|&row| self.sample.weights[row as usize]).sum::<f64>();
        let usual_rows =
            (sampled.iter().map(|rows| rows_of(rows).powi(2)).sum::<f64>() / self.rows()).max(1.0) as usize;
        let mut sizes = [u64::MAX, Sizes::of(layout).group.rows, self.page_rows(layout)?];
        let group_rows = usual_rows / usual_rows.div_ceil(sizes[GROUP] as usize);

        let layouts = codecs.iter().map(|&codec| Layout { codec: Some(codec), ..layout.clone() }).collect_vec();
        if let Some((size, first)) = layout.file_size.zip(layouts.first()) {
            let row_bytes = self.sizer.rough(first, group_rows)?.iter().map(ColumnSize::total).sum::<f64>();
            sizes[FILE] = ((size.as_u64() as f64 / row_bytes) as u64).max(1);
        }
        let keys = self.axes(&layout.partition_by);
        let cutter = Cutter { sample: &self.sample, order: &order, sizes, keys: &keys };
        let partitions = sampled.into_iter().map(|rows| cutter.partition(rows)).collect_vec();
        let touched = self.touch_all(&partitions, &self.axes(&layout.bloom_filters));

        let mut arranged = None;
        if precision == Precision::Fine {
            let (ranks, mut rows) = (&self.sample.reservoir_ranks, self.sizer.rows());
            Order { axes: keys.clone(), weights: Vec::new() }.sort(&mut rows, ranks, 0);
            rows.par_chunks_mut(usual_rows).for_each(|rows| sizes::arrange(rows, ranks, &order, sizes));
            arranged = Some(self.sizer.groups(&rows, group_rows, &self.narrowed(&partitions))?);
        }
        let in_codec = |layout: &Layout| {
            let mut columns = match &arranged {
                Some(groups) => sizes::encode(groups, layout)?,
                None => self.sizer.rough(layout, group_rows)?,
            };
            let in_folders = layout.partition_by.iter().filter_map(|key| self.schema.index_of(key).ok());
            in_folders.for_each(|column| columns[column] = ColumnSize::default());
            Ok(self.priced(layout, &partitions, &touched, &columns))
        };
        layouts.iter().map(in_codec).collect()
    }

    /// For each axis, the values within the bounds of a usual row group.
    fn narrowed(&self, partitions: &[Blocks]) -> Vec<Narrowed<'_>> {
        let groups = partitions.iter().flat_map(|partition| &partition.inner).flat_map(|files| &files.inner);
        let of_axis = |(position, axis): (usize, &Axis)| {
            let ranks = groups.clone().map(|it| it.rows * it.bounds[position].width() / it.cuts[position]).sum::<f64>();
            let share = ranks / self.rows() / f64::from(axis.last_rank() + 1);
            Narrowed {
                column: axis.column,
                ranks: &self.sample.reservoir_ranks[position],
                values: (axis.distinct * share).max(1.0),
                is_dense: self.schema.field(axis.column).data_type().is_integer() && 2.0 * axis.distinct > axis.range(),
            }
        };
        self.sample.axes.iter().enumerate().map(of_axis).collect()
    }

    fn page_rows(&self, layout: &Layout) -> Result<u64> {
        let plain = Layout { format: layout.format, ..Layout::default() };
        let one_column = Schema::new(vec![Field::new("_", DataType::Int32, true)]);
        Ok(Encoder::new(&one_column, &[0], &plain)?.template.page_rows())
    }

    fn axes(&self, columns: &[String]) -> Vec<usize> {
        columns.iter().filter_map(|name| self.sample.axis_of(self.schema.index_of(name).ok()?)).collect()
    }

    fn order(&self, layout: &Layout) -> Order {
        if layout.cluster_by.is_empty() {
            return Order { axes: self.axes(&layout.sort_by), weights: Vec::new() };
        }
        let axes = self.axes(&layout.cluster_by);
        let weights =
            if layout.cluster_weights.is_empty() { vec![1; axes.len()] } else { layout.cluster_weights.clone() };
        Order { axes, weights }
    }

    /// The sampled rows of each partition.
    fn partitions(&self, layout: &Layout) -> Result<Vec<Vec<u32>>> {
        if layout.partition_by == self.present.partition_by {
            return Ok(self.sample.partitions.iter().filter(|rows| !rows.is_empty()).map(positions).collect());
        }
        let axis_of = |column: &str| self.axes(&[column.to_owned()]).pop();
        let resolve = |key: &'_ String| {
            let of_grain = || {
                key.strip_suffix(')')?
                    .split_once('(')
                    .and_then(|(grain, column)| Some((axis_of(column)?, grain.to_owned())))
            };
            axis_of(key)
                .map(|axis| (axis, String::new()))
                .or_else(of_grain)
                .with_context(|| format!("no query filters by `{key}`"))
        };
        let keys: Vec<_> = layout.partition_by.iter().map(resolve).try_collect()?;
        let values = |row: &u32| {
            let value =
                |(axis, grain): &(usize, String)| self.grain(*axis, self.sample.ranks[*axis][*row as usize], grain);
            keys.iter().map(value).collect_vec()
        };
        let partitions = positions(&(0..self.sample.weights.len())).into_iter().into_group_map_by(values);
        Ok(partitions.into_values().sorted().collect())
    }

    /// A number for the day, month or year of the value at `rank`, or else for the value itself.
    fn grain(&self, axis: usize, rank: u32, grain: &str) -> i64 {
        let seconds = self.sample.axes[axis].number(rank);
        match (grain, DateTime::from_timestamp(seconds as i64, 0).filter(|_| rank != NULL)) {
            ("day", Some(_)) => (seconds / DAY_SECONDS).floor() as i64,
            ("month", Some(time)) => i64::from(time.year()) * 12 + i64::from(time.month()),
            ("year", Some(time)) => time.year().into(),
            _ => rank.into(),
        }
    }

    fn touch(&self, scan: &RankedScan, partitions: &[Blocks], bloom_filters: &[usize]) -> Touched {
        let is_probed = |axis: &&usize| scan.test.axes().contains(&(**axis, true));
        let bloom_filters = &bloom_filters.iter().filter(is_probed).copied().collect_vec();
        Walk { sample: &self.sample, test: &scan.test, bloom_filters, skips_pages: self.skips_pages }
            .through(partitions)
    }

    /// By statement, and then by scan.
    fn touch_all(&self, partitions: &[Blocks], bloom_filters: &[usize]) -> Vec<Vec<Touched>> {
        let of_scan = |scan| self.touch(scan, partitions, bloom_filters);
        self.scans.iter().map(|scans| scans.iter().map(of_scan).collect()).collect()
    }

    fn priced(
        &self,
        layout: &Layout,
        partitions: &[Blocks],
        touched: &[Vec<Touched>],
        columns: &[ColumnSize],
    ) -> Forecast {
        let files = partitions.iter().map(Blocks::inner_count).sum();
        let row_groups = partitions.iter().flat_map(|partition| &partition.inner).map(Blocks::inner_count).sum::<f64>();
        let group_rows = self.rows() / row_groups.max(1.0);
        let row_bytes = columns.iter().map(ColumnSize::total).sum::<f64>();
        let bloom_bytes = |axis: usize| BLOOM_FILTER_BYTES * (self.sample.axes[axis].distinct / group_rows).min(1.0);
        let bloom_bytes = self.axes(&layout.bloom_filters).into_iter().map(bloom_bytes).sum::<f64>();
        let of_scan = |(scan, touched): (&RankedScan, &Touched)| {
            let read = scan.columns.iter().map(|&column| columns[column]).filter(|it| it.total() > 0.0).collect_vec();
            let stored = |it: &ColumnSize| it.pages * touched.rows[PAGE] + it.dictionary * touched.rows[GROUP];
            let bytes = read.iter().map(stored).sum::<f64>();
            let unread_bytes = (row_bytes - read.iter().map(ColumnSize::total).sum::<f64>()) * group_rows;
            let requests_a_group = (unread_bytes / REQUEST_GAP_BYTES).max(1.0).min(read.len() as f64);
            let values = touched.rows[PAGE] * read.len() as f64;
            let bytes_in = |codecs: &[Codec]| if codecs.contains(&layout.codec()) { bytes } else { 0.0 };
            Reads {
                scans: touched.read[FILE].min(1.0),
                listed_files: files,
                planned_files: touched.listed[FILE],
                files: touched.read[FILE],
                listed_row_groups: touched.listed[GROUP],
                row_groups: touched.read[GROUP],
                pages: touched.read[PAGE],
                parquet_values: if layout.format == Format::Parquet { values } else { 0.0 },
                orc_values: if layout.format == Format::Orc { values } else { 0.0 },
                bytes: bytes + bloom_bytes * touched.probed_rows,
                fast_codec_bytes: bytes_in(&[Codec::Snappy, Codec::Lz4]),
                thorough_codec_bytes: bytes_in(&[Codec::Zstd, Codec::Gzip, Codec::Zlib]),
                requests: requests_a_group * touched.read[GROUP] + touched.probed_rows / group_rows,
                matching_rows: scan.matching_rows,
            }
        };
        let of_statement = |(scans, touched): (&Vec<RankedScan>, &Vec<Touched>)| {
            scans.iter().zip(touched).map(of_scan).fold(Reads::default(), |sum, reads| sum.plus(&reads, 1.0))
        };
        let reads = self.scans.iter().zip(touched).map(of_statement).collect();
        Forecast {
            reads,
            partitions: partitions.len() as f64,
            files,
            row_groups,
            bytes: (row_bytes + bloom_bytes) * self.rows(),
        }
    }
}

fn columns_in(filter: &Filter) -> Vec<&str> {
    match filter {
        Filter::And(parts) | Filter::Or(parts) => parts.iter().flat_map(columns_in).collect(),
        Filter::Range { column, .. } | Filter::Among { column, .. } => vec![column],
    }
}
