//! The checks that ask an engine questions.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use bytesize::ByteSize;
use layoutbench_answers::{Agreement, Answer, Evidence, Promise, Witness, as_arrow, check, diff};
use layoutbench_protocol::{ArrowRows, Executed};
use layoutbench_session::{Fault, Session, unless_fault};
use layoutbench_spec::{Format, Query, RuntimeFilters};

use crate::samples::{DAYS, SALES_PER_DAY, Samples};

const CANCEL_AFTER: Duration = Duration::from_secs(2);
const CANCEL_PATIENCE: Duration = Duration::from_secs(20);

pub enum Verdict {
    /// With what was seen, if that is of interest.
    Passed(String),
    /// The engine cannot do this, and does not claim to.
    Skipped(String),
    Failed(String),
}

/// The samples of one format, in an open engine.
pub struct Tables<'a> {
    session: &'a mut Session,
    samples: &'a Samples,
    format: Format,
}

/// A join that matches only the first and the last day, as an engine planned and ran it.
pub struct Join {
    plan: Option<String>,
    executed: Executed,
}

impl<'a> Tables<'a> {
    pub fn of(session: &'a mut Session, samples: &'a Samples, format: Format) -> Self {
        Self { session, samples, format }
    }

    pub fn types(&mut self) -> Result<Verdict> {
        self.holds_its_rows("types")?;
        passed()
    }

    pub fn partitions(&mut self) -> Result<Verdict> {
        for table in ["by_number", "by_text", "by_date"] {
            self.holds_its_rows(table)?;
        }
        for (table, condition, row) in [
            ("by_number", "k IS NULL", 0),
            ("by_number", "k = 0", 1),
            ("by_text", "k IS NULL", 0),
            ("by_text", "k = 'a/b'", 1),
            ("by_text", "k = '50%'", 3),
            ("by_text", "k = '1'", 10),
            ("by_date", "k = DATE '2024-02-29'", 1),
        ] {
            let sql = format!("SELECT * FROM {table}_{} WHERE {condition}", self.format);
            self.answers(&sql, &self.samples.rows(table).slice(row, 1))?;
        }
        passed()
    }

    pub fn hidden_keys(&mut self) -> Result<Verdict> {
        self.holds_its_rows("by_month")?;
        passed()
    }

    pub fn static_pruning(&mut self) -> Result<Verdict> {
        let sql = format!("SELECT sum(amount) FROM sales_{}", self.format);
        let all = self.sums_days(&sql, 0..DAYS)?;
        let one = self.sums_days(&format!("{sql} WHERE k = 3"), [3])?;
        match reads(&all, &one) {
            Some((true, seen)) => Ok(Verdict::Passed(seen)),
            Some((false, seen)) => bail!("a filter on the partition key skipped too little: {seen}"),
            None => Ok(Verdict::Skipped("the engine has no counters".to_owned())),
        }
    }

    pub fn join(&mut self) -> Result<Join> {
        let format = self.format;
        let sql = format!(
            "SELECT sum(amount) FROM sales_{format} JOIN calendar_{format} ON k = day_key WHERE place = 'edge'"
        );
        Ok(Join { executed: self.sums_days(&sql, [0, DAYS - 1])?, plan: unless_fault(self.session.explain(&sql))? })
    }

    /// Compares this session, which has filters at `level`, with one that had none.
    pub fn runtime_filters(&mut self, off: &Join, level: Option<RuntimeFilters>) -> Result<Verdict> {
        let on = self.join()?;
        let Some(level) = level else { return Ok(Verdict::Skipped("the profile has no such switch".to_owned())) };
        let mentions = |join: &Join| join.plan.as_ref().map(|plan| plan.to_lowercase().matches("dynamic").count());
        match reads(&off.executed, &on.executed) {
            Some((true, seen)) => Ok(Verdict::Passed(seen)),
            Some((false, seen)) if level == RuntimeFilters::Full => {
                Ok(Verdict::Skipped(format!("its joins skip no files: {seen}")))
            }
            Some((false, seen)) => bail!("`runtime_filters: prune` skipped too little: {seen}"),
            None if mentions(&on) > mentions(off) => {
                Ok(Verdict::Passed("no counters, but the plan has them".to_owned()))
            }
            None => Ok(Verdict::Skipped("the answers agree, but the engine has no counters".to_owned())),
        }
    }

    pub fn failure(&mut self) -> Result<Verdict> {
        let outcome = self.session.query(&format!("SELECT no_such_column FROM types_{}", self.format));
        let Err(error) = outcome else { bail!("the engine answered a query for a column that does not exist") };
        let fault: Fault = error.downcast()?;
        ensure!(fault.message.contains("no_such_column"), "the message does not name the cause: {}", fault.message);
        self.types()
    }

    pub fn time_out(&mut self) -> Result<Verdict> {
        let sales = format!("sales_{}", self.format);
        // Sixty million million rows, under a condition that no optimiser can turn into a join's key.
        let endless = format!(
            "SELECT count(*) FROM {sales} a CROSS JOIN {sales} b CROSS JOIN {sales} c \
             WHERE (a.amount + b.amount + c.amount) % 7 = 1"
        );
        match self.session.time_to_cancel(&endless, CANCEL_AFTER, CANCEL_PATIENCE)? {
            Some(_) if !self.session.launch.confirms_cancel() => {
                Ok(Verdict::Skipped("the client gives up, but cannot tell whether the server has stopped".to_owned()))
            }
            Some(waited) => Ok(Verdict::Passed(format!("within {:.1} s", waited.as_secs_f64()))),
            None if self.session.launch.is_local() => {
                Ok(Verdict::Skipped("the engine goes on, so its process is killed".to_owned()))
            }
            None => bail!("the server still ran it {} s after it was cancelled", CANCEL_PATIENCE.as_secs()),
        }
    }

    fn holds_its_rows(&mut self, table: &str) -> Result<()> {
        self.answers(&format!("SELECT * FROM {table}_{}", self.format), self.samples.rows(table)).map(drop)
    }

    fn sums_days(&mut self, sql: &str, days: impl IntoIterator<Item = u32>) -> Result<Executed> {
        let amounts = self.samples.rows("sales")["amount"].as_primitive::<Int64Type>().values();
        let of_day = |day| amounts.iter().skip((day * SALES_PER_DAY) as usize).take(SALES_PER_DAY as usize);
        let total = arrow::array::Int64Array::from(vec![days.into_iter().flat_map(of_day).sum::<i64>()]);
        self.answers(sql, &RecordBatch::try_from_iter([("total", std::sync::Arc::new(total) as _)])?)
    }

    fn answers(&mut self, sql: &str, rows: &RecordBatch) -> Result<Executed> {
        let executed = self.session.query(sql)?;
        let (expected, result) = (ArrowRows::from(rows.clone()), as_arrow(&executed.result)?);
        let query = Query { sql: sql.to_owned(), ..Query::default() };
        let (promise, evidence) = (Promise::new(&query, "", &expected.names()), Evidence::default());
        let witnesses = [Witness { engine: "", promise: &promise, evidence: &evidence, run: None }; 2];
        if check([&Answer::new(&expected)?, &Answer::new(&result)?], witnesses)? == Agreement::Differ {
            bail!("a wrong answer to {sql}\n{}", diff([&expected, &result], witnesses)?);
        }
        Ok(executed)
    }
}

/// Whether `after` read at most half of what `before` did, and the figures. `None` without counters.
fn reads(before: &Executed, after: &Executed) -> Option<(bool, String)> {
    let files = before.files_read.zip(after.files_read).map(|(a, b)| (2 * b <= a, format!("{a} -> {b} files")));
    let bytes = before.bytes_read.zip(after.bytes_read);
    files.or(bytes.map(|(a, b)| (2 * b <= a, format!("{} -> {}", ByteSize(a), ByteSize(b)))))
}

fn passed() -> Result<Verdict> {
    Ok(Verdict::Passed(String::new()))
}
