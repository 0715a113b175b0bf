//! The 24 tables of TPC-DS, with the rows that `dsdgen` gives.

mod history;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
pub use history::History;
use layoutbench_spec::unknown;
use layoutbench_tables::{Batches, Source, SourceTable};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tpcdsgen::config::{CompatMode, Session, SessionBuilder, Table};
use tpcdsgen_arrow::*;

use crate::CHUNK_ROWS;

/// Below the least, `tpcdsgen` makes empty dimensions. The greatest is the specification's.
const SCALES: std::ops::RangeInclusive<f64> = 0.001..=100_000.0;

/// Few enough that a batch stays in the processor's cache from its making to its fingerprint.
const BATCH_ROWS: usize = 4096;

/// A small table still has chunks for several threads, of at least this many rows.
const MIN_CHUNK_ROWS: u64 = 4096;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    #[serde(rename = "generator")]
    _generator: IgnoredAny,
    /// Each fact table's date column.
    #[serde(default)]
    dates: BTreeMap<String, String>,
}

pub struct Tpcds {
    session: Session,
    tables: Vec<SourceTable>,
}

/// How the library makes one table. It counts in source rows, which for sales and returns are whole orders.
struct Generator {
    table: Table,
    /// On average.
    rows_per_source_row: f64,
    schema: fn() -> SchemaRef,
    /// From the first to the last source row, counted from 1.
    rows: fn(Session, u64, u64) -> Box<dyn RecordBatchReader>,
}

macro_rules! generators {
    ($($table:ident $arrow:ident $rows:literal,)*) => {
        [$(Generator {
            table: Table::$table,
            rows_per_source_row: $rows,
            schema: $arrow::schema_ref,
            rows: |session, first, last| {
                Box::new($arrow::new(session).with_source_row_range(first, last).with_batch_size(BATCH_ROWS))
            },
        },)*]
    };
}

const GENERATORS: [Generator; 24] = generators![
    CallCenter CallCenterArrow 1.0,
    CatalogPage CatalogPageArrow 1.0,
    CatalogReturns CatalogReturnsArrow 0.9,
    CatalogSales CatalogSalesArrow 9.0,
    Customer CustomerArrow 1.0,
    CustomerAddress CustomerAddressArrow 1.0,
    CustomerDemographics CustomerDemographicsArrow 1.0,
    DateDim DateDimArrow 1.0,
    HouseholdDemographics HouseholdDemographicsArrow 1.0,
    IncomeBand IncomeBandArrow 1.0,
    Inventory InventoryArrow 1.0,
    Item ItemArrow 1.0,
    Promotion PromotionArrow 1.0,
    Reason ReasonArrow 1.0,
    ShipMode ShipModeArrow 1.0,
    Store StoreArrow 1.0,
    StoreReturns StoreReturnsArrow 1.2,
    StoreSales StoreSalesArrow 12.0,
    TimeDim TimeDimArrow 1.0,
    Warehouse WarehouseArrow 1.0,
    WebPage WebPageArrow 1.0,
    WebReturns WebReturnsArrow 1.2,
    WebSales WebSalesArrow 12.0,
    WebSite WebSiteArrow 1.0,
];

impl Tpcds {
    pub fn new(definition: Definition, scale: f64) -> Result<Self> {
        ensure!(SCALES.contains(&scale), "the scale must be from {} to {}", SCALES.start(), SCALES.end());
        let session = SessionBuilder::new().with_scale_factor(scale).with_compat_mode(CompatMode::C).build()?;
        let mut tables: Vec<_> = GENERATORS.iter().map(|generator| generator.describe(&session)).collect();
        for (name, column) in definition.dates {
            let names = GENERATORS.iter().map(|generator| generator.table.get_name());
            let table = tables.iter_mut().find(|table| table.name == name);
            let table = table.ok_or_else(|| unknown("table", &name, names))?;
            if table.schema.index_of(&column).is_err() {
                return Err(unknown("column", &column, table.schema.fields().iter().map(|field| field.name())));
            }
            table.date_column = Some(column);
        }
        Ok(Self { session, tables })
    }
}

impl Generator {
    fn describe(&self, session: &Session) -> SourceTable {
        let schema = without_views(&(self.schema)());
        let rows = (session.get_scaling().get_row_count(self.table) as f64 * self.rows_per_source_row) as u64;
        let chunks = rows.div_ceil(CHUNK_ROWS).next_multiple_of(8).min(rows / MIN_CHUNK_ROWS).max(1);
        let names = schema.fields().iter().map(|field| field.name());
        let julian_columns = names.filter(|name| name.ends_with("_date_sk")).cloned().collect();
        SourceTable { julian_columns, ..SourceTable::new(self.table.get_name(), schema, rows, chunks as usize) }
    }
}

impl Source for Tpcds {
    fn identity(&self) -> String {
        format!("tpcds at scale {}", self.session.get_scaling().get_scale())
    }

    fn tables(&self) -> &[SourceTable] {
        &self.tables
    }

    fn chunk(&self, table: &SourceTable, index: usize) -> Result<Batches<'_>> {
        let generator = GENERATORS.iter().find(|generator| generator.table.get_name() == table.name);
        let generator = generator.with_context(|| format!("TPC-DS has no table {}", table.name))?;
        let source_rows = u128::from(self.session.get_scaling().get_row_count(generator.table));
        let boundary = |chunk: usize| (source_rows * chunk as u128 / table.chunks as u128) as u64;
        let batches = (generator.rows)(self.session.clone(), boundary(index) + 1, boundary(index + 1));
        let schema = table.schema.clone();
        Ok(Box::new(batches.map(move |batch| convert(&batch?, &schema))))
    }
}

/// String views are a matter of memory, which neither files nor most engines know.
fn without_views(schema: &Schema) -> SchemaRef {
    let plain = |field: &Field| match field.data_type() {
        DataType::Utf8View => field.clone().with_data_type(DataType::Utf8),
        _ => field.clone(),
    };
    Arc::new(Schema::new(schema.fields().iter().map(|field| plain(field)).collect::<Vec<_>>()))
}

fn convert(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = batch.columns().iter().zip(schema.fields()).map(|(column, field)| cast(column, field.data_type()));
    Ok(RecordBatch::try_new(schema.clone(), columns.collect::<Result<_, _>>()?)?)
}
