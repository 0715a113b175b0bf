//! A table that is advised on: all of it if it can be rewritten several times within the budgets, and else a part.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use layoutbench_datafusion::Scan;
use layoutbench_formats::rows::Rows;
use layoutbench_import::{Dataset, OwnData, cut_part};
use layoutbench_predict::{Forecast, Precision, Predictor, Reservoir};
use layoutbench_spec::Layout;
use layoutbench_storage as storage;
use layoutbench_tables::{Source, SourceTable};

use crate::scratch::{Tables, Watched};

/// What clustering gets through in a second on two cores. Fixed figures make the same choice on every run.
const ROWS_A_SECOND: f64 = 3e6;
const BYTES_A_SECOND: f64 = 400e6;
/// A table is rewritten whole if the budget is so many times as long as that takes.
const REWRITES_IN_BUDGET: f64 = 12.0;
/// A part has this share of the rows, within these bounds.
const PART_SHARE: f64 = 1.0 / 100.0;
const PART_ROWS: (f64, f64) = (2e6, 16e6);

pub struct Subject {
    pub table: SourceTable,
    /// The bytes of a row without any encoding.
    pub row_bytes: f64,
    pub part: Option<OwnData>,
}

/// Predicts a table at its full size, and as it is raced.
pub struct Predictors {
    pub full: Predictor,
    part: Option<Predictor>,
}

#[derive(Clone)]
pub struct Forecasts {
    pub full: Arc<Forecast>,
    pub raced: Arc<Forecast>,
}

impl Subject {
    pub fn new(source: &dyn Source, table: &SourceTable) -> Result<Self> {
        let first = if table.chunks > 0 { source.chunk(table, 0)?.next().transpose()? } else { None };
        let row_bytes = first.map_or(0.0, |rows| rows.bytes(0..rows.num_rows()) as f64 / rows.num_rows().max(1) as f64);
        Ok(Self { table: table.clone(), row_bytes, part: None })
    }

    /// An estimate for so many rows.
    pub fn rewrite_seconds(&self, rows: u64) -> f64 {
        rows as f64 * (ROWS_A_SECOND.recip() + self.row_bytes / BYTES_A_SECOND)
    }

    /// The least budget with which it is raced whole.
    pub fn whole_budget(&self) -> Duration {
        Duration::from_secs_f64(self.rewrite_seconds(self.table.rows) * REWRITES_IN_BUDGET)
    }

    /// Cuts a part into `folder` if the table is too large for the `budget` or the `room`, or is not on disk.
    pub fn cut_if_needed(&mut self, source: &dyn Source, budget: Duration, room: u64, folder: &Path) -> Result<()> {
        let Some(files) = source.stored(&self.table.name) else { return Ok(()) };
        let rows = self.table.rows as f64;
        let in_time = rows * budget.as_secs_f64() / self.whole_budget().as_secs_f64();
        // The best layout so far and a new one, and what sorting spills.
        let fitting = in_time.min(room as f64 / (3.0 * self.row_bytes));
        let is_small = rows <= fitting.max(2.0 * PART_ROWS.0);
        if is_small && storage::disk_path(&files.table.root).is_ok() {
            return Ok(());
        }
        let wanted = if is_small { rows } else { (rows * PART_SHARE).min(fitting).clamp(PART_ROWS.0, PART_ROWS.1) };
        let part = cut_part(files, &self.table, wanted as u64, folder);
        self.part = Some(part.with_context(|| format!("cannot take a part of `{}`", self.table.name))?);
        Ok(())
    }

    /// Where the rows that are raced come from, and their table there.
    pub fn raced<'a>(&'a self, whole: &'a dyn Source) -> (&'a dyn Source, &'a SourceTable) {
        self.part.as_ref().map_or((whole, &self.table), |part| (part, &part.tables()[0]))
    }

    /// How many times as many rows the table has as are raced.
    pub fn scale(&self) -> f64 {
        self.part.as_ref().map_or(1.0, |part| self.table.rows as f64 / part.tables()[0].rows.max(1) as f64)
    }

    /// `present` is the table's layout, and `scans` go by statement.
    pub fn predictors(
        &self,
        whole: &Watched,
        baseline: &Tables,
        present: &Layout,
        scans: &[&[Scan]],
        skips_pages: bool,
    ) -> Result<Predictors> {
        let (name, (source, raced)) = (&self.table.name, self.raced(whole.source));
        let reservoir = Arc::new(Reservoir::of(&Watched { source, ..*whole }, raced)?);
        let copy = match whole.stored(name) {
            Some(_) => None,
            None => Dataset::find(&baseline.folder.join(name), &[])?.stored(name, true)?,
        };
        let of = |files, layout| Predictor::new(&self.table, (files, layout), reservoir.clone(), scans, skips_pages);
        let part = self.part.as_ref().and_then(|part| part.stored(name));
        Ok(Predictors {
            full: of(whole.stored(name).or(copy.as_ref()).context("its Parquet copy is gone")?, present)?,
            part: part.map(|files| of(files, present)).transpose()?,
        })
    }
}

impl Predictors {
    pub fn present(&self) -> Result<Forecasts> {
        self.both(Predictor::present)
    }

    pub fn forecast(&self, layout: &Layout) -> Result<Forecasts> {
        self.both(|predictor| Ok(predictor.forecast(layout, &[layout.codec()], Precision::Fine)?.remove(0)))
    }

    fn both(&self, forecast: impl Fn(&Predictor) -> Result<Forecast>) -> Result<Forecasts> {
        let full = Arc::new(forecast(&self.full)?);
        Ok(Forecasts { raced: self.part.as_ref().map(forecast).transpose()?.map_or(full.clone(), Arc::new), full })
    }
}
