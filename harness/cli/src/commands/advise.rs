use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use layoutbench_advise::{Adviser, Goal, Objective, Request, Verdict};
use layoutbench_spec::format::{counted, duration};
use layoutbench_spec::{Builtins, Storage, parse_size, parse_time};

use crate::output::Output;
use crate::{Ending, progress, signals};

/// Find by measurement the layout that makes your queries fastest on your tables
///
/// Your files are only read. The exit status is 1 if a query failed or changed its answer, and 2 when the advice is
/// undecided.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  layoutbench advise warehouse --queries history.csv
  layoutbench advise warehouse --queries reports-sql --objective bytes
  layoutbench advise flights.csv --queries sql --engine duckdb --storage s3-standard --budget 30m")]
pub struct Args {
    /// A folder with one file or subfolder for each table; or one table, or a dataset file
    dir: PathBuf,
    /// A query log as CSV, JSON Lines or Parquet; a folder of .sql files or one of them; or a built-in suite
    #[arg(long, value_name = "FOLDER_OR_LOG", required = true)]
    queries: Vec<String>,
    /// What to make small. All three are reported
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    objective: Objective,
    /// The time that the log covers, or in which the queries run as often as their weights say
    #[arg(long, value_name = "TIME", default_value = "30d", value_parser = parse_time)]
    period: Duration,
    /// What scanning a terabyte costs
    #[arg(long, value_name = "DOLLARS", default_value = "5", value_parser = price)]
    scan_price: f64,
    /// What storing a terabyte costs a month
    #[arg(long, value_name = "DOLLARS", default_value = "23", value_parser = price)]
    storage_price: f64,
    /// The engine that runs the SQL
    #[arg(long, value_name = "NAME", default_value = "datafusion")]
    engine: String,
    /// The simulated store: `s3-standard`, `s3-express`, `hdfs`, `instant`, or a map as in a workload [default: the disk]
    #[arg(long, value_name = "PROFILE")]
    storage: Option<Storage>,
    /// The most time to spend
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = parse_time)]
    budget: Duration,
    /// The most room that trial layouts take at one time, such as 50GB [default: half of the free space]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    disk_budget: Option<ByteSize>,
    /// Where layouts are written, until their trial is over [default: the --out folder]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// The folder for the samples and the reports [default: a new one in reports/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

fn price(text: &str) -> Result<f64> {
    let price = text.trim_start_matches('$').parse().ok().filter(|price| (0.0..=1e9).contains(price));
    price.context("give a number of dollars, such as 6.25")
}

impl Args {
    pub fn run(self, builtins: &Builtins) -> Result<Ending> {
        let Self { dir, queries, objective, period, scan_price, storage_price, .. } = self;
        let Self { engine, storage, budget, disk_budget, data, out, output, .. } = self;
        ensure!(!period.is_zero(), "--period must be above 0, such as 7d");
        let store = storage.clone().map_or_else(|| "s3-standard".parse(), Ok)?.profile()?;
        let (request_price, period_seconds) = (store.read_price, period.as_secs_f64());
        let goal = Goal { objective, scan_price, storage_price, request_price, period_seconds };
        let disk_budget = disk_budget.map(|size| size.as_u64());
        let request = Request { dataset: dir, queries, engine, storage, goal, budget, disk_budget, out, data };
        let adviser = progress::during("Opening", || Adviser::new(request, builtins))?;
        let (plan, folder) = (adviser.plan(), adviser.out().to_owned());
        let tables = counted(plan.tables.len(), "table");
        progress::say(format_args!("Searching layouts of {tables}, for up to {}", duration(budget)));

        signals::stop_engines_on_interrupt()?;
        let advice = adviser.run(&progress::spinner("Advising"))?;
        output.print_report(&advice.summary(), || advice.json(), &advice.write(&folder)?)?;
        let is_undecided = !advice.has_faults() && advice.verdict == Verdict::Undecided;
        Ok(if is_undecided { Ending::Undecided } else { Ending::finding_if(advice.has_faults()) })
    }
}
