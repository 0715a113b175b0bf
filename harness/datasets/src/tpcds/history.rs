//! TPC-DS as a longer or shorter history: the facts of scale 1, repeated back in time or cut to their newest dates.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch};
use arrow::compute::{cast, filter_record_batch};
use arrow::datatypes::{DataType, FieldRef, Int64Type};
use layoutbench_tables::{Batches, Source, SourceTable};

use super::{Definition, SCALES, Tpcds};

/// The days on which the stores sell. They are whole weeks, so a repeated sale keeps its weekday.
const PERIOD_DAYS: i64 = 1827;
/// The Julian day after those, which is 2003-01-03.
const END_DAY: i64 = 2_452_643;
/// More would reach back beyond `date_dim`, which starts in 1900.
const MAX_PERIODS: f64 = 20.0;
/// No channel has more orders at scale 1.
const ORDERS_PER_PERIOD: i64 = 240_000;

struct Fact {
    table: &'static str,
    date: &'static str,
    /// The column that joins a sale to its return.
    order: Option<&'static str>,
}

const FACTS: [Fact; 7] = [
    Fact { table: "catalog_returns", date: "cr_returned_date_sk", order: Some("cr_order_number") },
    Fact { table: "catalog_sales", date: "cs_sold_date_sk", order: Some("cs_order_number") },
    Fact { table: "inventory", date: "inv_date_sk", order: None },
    Fact { table: "store_returns", date: "sr_returned_date_sk", order: Some("sr_ticket_number") },
    Fact { table: "store_sales", date: "ss_sold_date_sk", order: Some("ss_ticket_number") },
    Fact { table: "web_returns", date: "wr_returned_date_sk", order: Some("wr_order_number") },
    Fact { table: "web_sales", date: "ws_sold_date_sk", order: Some("ws_order_number") },
];

pub struct History {
    /// At scale 1.
    period: Tpcds,
    scale: f64,
    tables: Vec<SourceTable>,
}

impl History {
    pub fn new(definition: Definition, scale: f64) -> Result<Self> {
        ensure!(
            (*SCALES.start()..=MAX_PERIODS).contains(&scale),
            "with `growth: history` the scale must be from {} to {MAX_PERIODS}, since `date_dim` starts in 1900",
            SCALES.start()
        );
        let period = Tpcds::new(definition, 1.0)?;
        let grown = |table: &SourceTable| match Fact::of(table) {
            Some(_) => SourceTable {
                rows: (table.rows as f64 * scale) as u64,
                chunks: table.chunks * scale.ceil() as usize,
                ..table.clone()
            },
            None => table.clone(),
        };
        Ok(Self { tables: period.tables.iter().map(grown).collect(), period, scale })
    }
}

impl Source for History {
    fn identity(&self) -> String {
        format!("tpcds with a history of scale {}", self.scale)
    }

    fn tables(&self) -> &[SourceTable] {
        &self.tables
    }

    /// The oldest period comes first.
    fn chunk(&self, table: &SourceTable, index: usize) -> Result<Batches<'_>> {
        let Some(fact) = Fact::of(table) else { return self.period.chunk(table, index) };
        let periods = self.scale.ceil() as usize;
        let original = SourceTable { chunks: table.chunks / periods, ..table.clone() };
        let periods_back = periods - 1 - index / original.chunks;
        let share = self.scale - periods_back as f64;
        let batches = self.period.chunk(&original, index % original.chunks)?;
        Ok(Box::new(batches.map(move |batch| fact.move_back(&fact.newest(batch?, share)?, periods_back as i64))))
    }
}

impl Fact {
    fn of(table: &SourceTable) -> Option<&'static Self> {
        FACTS.iter().find(|fact| fact.table == table.name)
    }

    /// The rows of the last `share` of the period's days, and that share of the orders that have no date.
    fn newest(&self, batch: RecordBatch, share: f64) -> Result<RecordBatch> {
        if share >= 1.0 {
            return Ok(batch);
        }
        let column = |name| integers(batch.column_by_name(name).with_context(|| format!("TPC-DS has no `{name}`"))?);
        let first_day = END_DAY - (share * PERIOD_DAYS as f64).round() as i64;
        let (days, orders) = (column(self.date)?, column(self.order.unwrap_or(self.date))?);
        let is_kept = |(day, order): (Option<i64>, Option<i64>)| match day {
            Some(day) => day >= first_day,
            None => ((order.unwrap_or(0) % 1000) as f64) < share * 1000.0,
        };
        let kept: Vec<bool> = days.iter().zip(&orders).map(is_kept).collect();
        Ok(filter_record_batch(&batch, &BooleanArray::from(kept))?)
    }

    /// Each period has order numbers of its own, so a return still joins one sale.
    fn move_back(&self, batch: &RecordBatch, periods: i64) -> Result<RecordBatch> {
        let moved = |(field, column): (&FieldRef, &ArrayRef)| -> Result<ArrayRef> {
            let step = match field.name().as_str() {
                name if name.ends_with("_date_sk") => -PERIOD_DAYS,
                name if Some(name) == self.order => ORDERS_PER_PERIOD,
                _ => return Ok(Arc::clone(column)),
            };
            let values: Int64Array = integers(column)?.unary(|value| value.wrapping_add(step * periods));
            Ok(cast(&values, field.data_type())?)
        };
        let columns = batch.schema_ref().fields().iter().zip(batch.columns()).map(moved);
        Ok(RecordBatch::try_new(batch.schema(), columns.collect::<Result<_>>()?)?)
    }
}

fn integers(column: &ArrayRef) -> Result<Int64Array> {
    Ok(cast(column, &DataType::Int64)?.as_primitive::<Int64Type>().clone())
}
