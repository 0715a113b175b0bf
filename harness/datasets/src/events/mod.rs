//! Purchases as a shop's event stream delivers them: in order of arrival, skewed, and some of them late.

mod draw;

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow::array::{
    ArrayRef, Date32Array, Decimal128Array, Int32Array, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray,
};
use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use chrono::{Datelike, NaiveDate};
use draw::{DAY, Event, HOUR, Shop};
use layoutbench_spec::Growth;
use layoutbench_tables::{Batches, Source, SourceTable};
use rand_pcg::Pcg64;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::CHUNK_ROWS;

const BATCH_ROWS: i64 = 4096;
const CHUNK: i64 = CHUNK_ROWS as i64;
const MAX_ROWS: f64 = 1e12;
const MAX_DAYS: u32 = 36_500;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Definition {
    #[serde(rename = "generator")]
    _generator: IgnoredAny,
    seed: u64,
    /// The first day.
    start: NaiveDate,
    days: u32,
    /// At scale 1.
    rows: u64,
    /// The share of events that arrive hours late.
    late: f64,
}

impl Default for Definition {
    fn default() -> Self {
        let start = NaiveDate::from_ymd_opt(2024, 1, 1).expect("the date exists");
        Self { _generator: IgnoredAny, seed: 1, start, days: 30, rows: 10_000_000, late: 0.02 }
    }
}

pub struct Events {
    definition: Definition,
    growth: Growth,
    /// Positions in the stream. The definition's first day starts at 0, so a longer history starts below it.
    positions: Range<i64>,
    shop: Shop,
    table: SourceTable,
}

impl Events {
    pub fn new(definition: Definition, scale: f64, growth: Growth) -> Result<Self> {
        let rows = (definition.rows as f64 * scale).round();
        ensure!((1.0..=MAX_ROWS).contains(&rows), "rows times scale must be from 1 to {MAX_ROWS}, not {rows}");
        ensure!((1..=MAX_DAYS).contains(&definition.days), "days must be from 1 to {MAX_DAYS}");
        ensure!((1900..=2100).contains(&definition.start.year()), "start must be in the years 1900 to 2100");
        ensure!((0.0..=1.0).contains(&definition.late), "late is a share, so it must be from 0 to 1");
        let end = match growth {
            Growth::Rows => rows as i64,
            Growth::History => {
                ensure!(definition.rows as f64 <= MAX_ROWS, "rows must be at most {MAX_ROWS}");
                let days = f64::from(definition.days) * scale;
                ensure!(days <= MAX_DAYS.into(), "days times scale must be at most {MAX_DAYS}, not {days}");
                definition.rows as i64
            }
        };
        let positions = end - rows as i64..end;
        let chunks = (end - 1).div_euclid(CHUNK) - positions.start.div_euclid(CHUNK) + 1;
        let table = SourceTable {
            date_column: Some("event_date".to_owned()),
            hour_column: Some("event_hour".to_owned()),
            arrival_column: Some("arrival_time".to_owned()),
            ..SourceTable::new("events", Arc::new(schema()), rows as u64, chunks as usize)
        };
        Ok(Self { shop: Shop::new(&definition, &positions), definition, growth, positions, table })
    }

    fn batch(&self, events: &[Event]) -> Result<RecordBatch> {
        let each = || events.iter();
        let amounts = Decimal128Array::from_iter_values(each().map(|event| event.cents.into()));
        let columns: Vec<ArrayRef> = vec![
            Arc::new(Int64Array::from_iter_values(each().map(|event| event.id))),
            Arc::new(TimestampMicrosecondArray::from_iter_values(each().map(|event| event.time))),
            Arc::new(TimestampMicrosecondArray::from_iter_values(each().map(|event| event.arrival))),
            Arc::new(Date32Array::from_iter_values(each().map(|event| event.time.div_euclid(DAY) as i32))),
            Arc::new(Int32Array::from_iter_values(each().map(|event| (event.time.rem_euclid(DAY) / HOUR) as i32))),
            Arc::new(Int64Array::from_iter_values(each().map(|event| event.customer))),
            Arc::new(Int32Array::from_iter_values(each().map(|event| event.item))),
            Arc::new(StringArray::from_iter_values(each().map(|event| event.category))),
            Arc::new(StringArray::from_iter_values(each().map(|event| event.city))),
            Arc::new(Int32Array::from_iter(each().map(|event| event.quantity))),
            Arc::new(amounts.with_precision_and_scale(9, 2)?),
        ];
        Ok(RecordBatch::try_new(self.table.schema.clone(), columns)?)
    }
}

impl Source for Events {
    fn identity(&self) -> String {
        let Definition { seed, start, days, late, .. } = self.definition;
        let usual = format!("{} events in {days} days from {start}, late {late}, seed {seed}", self.positions.end);
        match self.growth {
            Growth::Rows => usual,
            Growth::History => format!("a history of {} events that ends as {usual}", self.table.rows),
        }
    }

    fn tables(&self) -> &[SourceTable] {
        std::slice::from_ref(&self.table)
    }

    fn chunk(&self, _: &SourceTable, index: usize) -> Result<Batches<'_>> {
        let chunk = self.positions.start.div_euclid(CHUNK) + index as i64;
        let (first, end) = (self.positions.start.max(chunk * CHUNK), self.positions.end.min((chunk + 1) * CHUNK));
        let mut random = Pcg64::new(self.definition.seed.into(), 0);
        // Each chunk has its own stretch of one sequence.
        random.advance((chunk as u128) << 32);
        // A history can start inside a chunk, whose later events must be those of every other scale.
        for skipped in chunk * CHUNK..first {
            self.shop.event(skipped, &mut random);
        }
        Ok(Box::new((first..end).step_by(BATCH_ROWS as usize).map(move |start| {
            let rows = start..end.min(start + BATCH_ROWS);
            self.batch(&rows.map(|row| self.shop.event(row, &mut random)).collect::<Vec<_>>())
        })))
    }
}

fn schema() -> Schema {
    let timestamp = DataType::Timestamp(TimeUnit::Microsecond, None);
    Schema::new(vec![
        Field::new("event_id", DataType::Int64, false),
        Field::new("event_time", timestamp.clone(), false),
        Field::new("arrival_time", timestamp, false),
        Field::new("event_date", DataType::Date32, false),
        Field::new("event_hour", DataType::Int32, false),
        Field::new("customer_id", DataType::Int64, false),
        Field::new("item_id", DataType::Int32, false),
        Field::new("category", DataType::Utf8, false),
        Field::new("city", DataType::Utf8, false),
        Field::new("quantity", DataType::Int32, true),
        Field::new("amount", DataType::Decimal128(9, 2), false),
    ])
}
