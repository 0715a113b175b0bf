//! The 24 tables of TPC-DS, with the rows that `dsdgen` gives.

mod history;

use anyhow::{Context, Result, ensure};
use arrow::array::RecordBatchReader;
use arrow::datatypes::SchemaRef;
pub use history::History;
use layoutbench_tables::{Batches, Source, SourceTable};
use tpcdsgen::config::{CompatMode, Session, SessionBuilder, Table};
use tpcdsgen_arrow::*;

use crate::tpc::{self, BATCH_ROWS, Definition};

/// Below the least, `tpcdsgen` makes empty dimensions. The greatest is the specification's.
const SCALES: std::ops::RangeInclusive<f64> = 0.001..=100_000.0;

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
        let tables =
            definition.with_dates(GENERATORS.iter().map(|generator| generator.describe(&session)).collect())?;
        Ok(Self { session, tables })
    }
}

impl Generator {
    fn describe(&self, session: &Session) -> SourceTable {
        let rows = (session.get_scaling().get_row_count(self.table) as f64 * self.rows_per_source_row) as u64;
        let table = tpc::describe(self.table.get_name(), &(self.schema)(), rows);
        let names = table.schema.fields().iter().map(|field| field.name());
        let julian_columns = names.filter(|name| name.ends_with("_date_sk")).cloned().collect();
        SourceTable { julian_columns, ..table }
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
        Ok(Box::new(batches.map(move |batch| tpc::convert(batch?.columns(), &schema))))
    }
}
