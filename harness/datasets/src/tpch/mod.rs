//! The 8 tables of TPC-H, with the rows that `dbgen` gives.

mod comments;
mod facts;
mod pool;

use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, ensure};
use arrow::array::{ArrayRef, RecordBatchReader};
use arrow::datatypes::SchemaRef;
use comments::{CommentColumn, Comments};
use layoutbench_spec::Growth;
use layoutbench_tables::{Batches, Source, SourceTable};
use tpchgen::dates::GenerateUtils;
use tpchgen::distribution::Distributions;
use tpchgen::generators::*;
use tpchgen::text::TextPool;
use tpchgen_arrow::*;

use crate::tpc::{self, BATCH_ROWS, Definition};

/// Below the least there are too few suppliers. Above the greatest, `tpchgen` overflows in drawing a part's key.
const SCALES: std::ops::RangeInclusive<f64> = 0.001..=10_000.0;

/// The library takes over a second to make its pool of text, and accepts no other maker's. So it cuts its comments from
/// this small one, and [`comments`] replaces them.
static STAND_IN: LazyLock<TextPool> = LazyLock::new(|| TextPool::new(1024, Distributions::static_default()));

pub struct Tpch {
    scale: f64,
    tables: Vec<SourceTable>,
}

/// The columns of each batch. The first is a key, and the last is the comment.
type Columns = Box<dyn Iterator<Item = Result<Vec<ArrayRef>>>>;

/// How the library makes one table. It counts in keys, of which `lineitem` and `partsupp` have several rows each.
struct Generator {
    table: &'static str,
    keys: Keys,
    /// On average.
    rows_per_key: u64,
    comment: CommentColumn,
    schema: fn() -> SchemaRef,
    /// At a scale, one of so many parts, counted from 1.
    columns: fn(f64, i32, i32) -> Columns,
}

enum Keys {
    AtAnyScale(u64),
    AtScale1(i32),
}

/// One of the library's generators, on the stand-in pool.
macro_rules! rows {
    ($generator:ident $(, $argument:expr)*) => {
        $generator::new_with_distributions_and_text_pool($($argument,)* Distributions::static_default(), &STAND_IN)
    };
}

const GENERATORS: [Generator; 8] = [
    Generator {
        table: "customer",
        keys: Keys::AtScale1(150_000),
        rows_per_key: 1,
        comment: CommentColumn { seed: 1_335_826_707, mean_length: 73, most_per_key: 1 },
        schema: CustomerArrow::schema_ref,
        columns: |scale, part, parts| columns(CustomerArrow::new(rows!(CustomerGenerator, scale, part, parts))),
    },
    Generator {
        table: "lineitem",
        keys: Keys::AtScale1(OrderGenerator::SCALE_BASE),
        rows_per_key: 4,
        comment: CommentColumn { seed: 1_095_462_486, mean_length: 27, most_per_key: 7 },
        schema: LineItemArrow::schema_ref,
        columns: |scale, part, parts| batches(rows!(LineItemGenerator, scale, part, parts).iter(), facts::line_items),
    },
    Generator {
        table: "nation",
        keys: Keys::AtAnyScale(25),
        rows_per_key: 1,
        comment: CommentColumn { seed: 606_179_079, mean_length: 72, most_per_key: 1 },
        schema: NationArrow::schema_ref,
        columns: |_, _, _| columns(NationArrow::new(rows!(NationGenerator))),
    },
    Generator {
        table: "orders",
        keys: Keys::AtScale1(OrderGenerator::SCALE_BASE),
        rows_per_key: 1,
        comment: CommentColumn { seed: 276_090_261, mean_length: 49, most_per_key: 1 },
        schema: OrderArrow::schema_ref,
        columns: |scale, part, parts| batches(rows!(OrderGenerator, scale, part, parts).iter(), facts::orders),
    },
    Generator {
        table: "part",
        keys: Keys::AtScale1(200_000),
        rows_per_key: 1,
        comment: CommentColumn { seed: 804_159_733, mean_length: 14, most_per_key: 1 },
        schema: PartArrow::schema_ref,
        columns: |scale, part, parts| columns(PartArrow::new(rows!(PartGenerator, scale, part, parts))),
    },
    Generator {
        table: "partsupp",
        keys: Keys::AtScale1(200_000),
        rows_per_key: 4,
        comment: CommentColumn { seed: 1_961_692_154, mean_length: 124, most_per_key: 4 },
        schema: PartSuppArrow::schema_ref,
        columns: |scale, part, parts| {
            columns(PartSuppArrow::new(PartSuppGenerator::new_with_text_pool(scale, part, parts, &STAND_IN)))
        },
    },
    Generator {
        table: "region",
        keys: Keys::AtAnyScale(5),
        rows_per_key: 1,
        comment: CommentColumn { seed: 1_500_869_201, mean_length: 72, most_per_key: 1 },
        schema: RegionArrow::schema_ref,
        columns: |_, _, _| columns(RegionArrow::new(rows!(RegionGenerator))),
    },
    Generator {
        table: "supplier",
        keys: Keys::AtScale1(10_000),
        rows_per_key: 1,
        comment: CommentColumn { seed: 1_341_315_363, mean_length: 63, most_per_key: 1 },
        schema: SupplierArrow::schema_ref,
        columns: |scale, part, parts| columns(SupplierArrow::new(rows!(SupplierGenerator, scale, part, parts))),
    },
];

fn columns(reader: impl RecordBatchReader + 'static) -> Columns {
    Box::new(reader.map(|batch| Ok(batch?.columns().to_vec())))
}

fn batches<R: 'static>(mut rows: impl Iterator<Item = R> + 'static, columns: fn(&[R]) -> Vec<ArrayRef>) -> Columns {
    let mut batch = Vec::new();
    Box::new(std::iter::from_fn(move || {
        batch.clear();
        batch.extend(rows.by_ref().take(BATCH_ROWS));
        (!batch.is_empty()).then(|| Ok(columns(&batch)))
    }))
}

impl Tpch {
    pub fn new(definition: Definition, scale: f64, growth: Growth) -> Result<Self> {
        ensure!(
            growth == Growth::Rows,
            "TPC-H has the same seven years at every scale: use `growth: rows`, or the dataset `tpcds` or `events`"
        );
        ensure!(SCALES.contains(&scale), "the scale must be from {} to {}", SCALES.start(), SCALES.end());
        let describe = |generator: &Generator| {
            tpc::describe(generator.table, &(generator.schema)(), generator.keys.count(scale) * generator.rows_per_key)
        };
        Ok(Self { scale, tables: definition.with_dates(GENERATORS.iter().map(describe).collect())? })
    }
}

impl Keys {
    fn count(&self, scale: f64) -> u64 {
        match *self {
            Self::AtAnyScale(keys) => keys,
            Self::AtScale1(keys) => GenerateUtils::calculate_row_count(keys, scale, 1, 1) as u64,
        }
    }

    fn before(&self, scale: f64, part: i32, parts: i32) -> i64 {
        match *self {
            Self::AtAnyScale(_) => 0,
            Self::AtScale1(keys) => GenerateUtils::calculate_start_index(keys, scale, part, parts),
        }
    }
}

/// Whether these are the rows that the published answers are of.
pub fn is_tpch_at_scale_1(source: &dyn Source) -> bool {
    source.identity() == identity(1.0)
}

fn identity(scale: f64) -> String {
    format!("tpch at scale {scale}")
}

impl Source for Tpch {
    fn identity(&self) -> String {
        identity(self.scale)
    }

    fn tables(&self) -> &[SourceTable] {
        &self.tables
    }

    fn chunk(&self, table: &SourceTable, index: usize) -> Result<Batches<'_>> {
        let generator = GENERATORS.iter().find(|generator| generator.table == table.name);
        let generator = generator.with_context(|| format!("TPC-H has no table {}", table.name))?;
        let (part, parts, schema) = (index as i32 + 1, table.chunks as i32, table.schema.clone());
        let mut comments = Comments::new(&generator.comment, generator.keys.before(self.scale, part, parts));
        Ok(Box::new((generator.columns)(self.scale, part, parts).map(move |columns| {
            let mut columns = columns?;
            let (last, mut own) = (columns.len() - 1, comments.next(&columns[0]));
            if generator.table == "supplier" {
                own = comments::with_verdicts(&own, &columns[last]);
            }
            columns[last] = Arc::new(own);
            tpc::convert(&columns, &schema)
        })))
    }
}
