use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use layoutbench_advise::{Adviser, Request, Verdict};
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
  layoutbench advise warehouse --queries reports-sql
  layoutbench advise flights.csv --queries sql --engine duckdb --storage s3-standard --budget 30m")]
pub struct Args {
    /// A folder with one file or subfolder for each table; or one table, or a dataset file
    dir: PathBuf,
    /// A folder of .sql files, one file, or a built-in suite. `-- weight: 20` atop a file says how often it runs
    #[arg(long, value_name = "DIR", required = true)]
    queries: Vec<String>,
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

impl Args {
    pub fn run(self, builtins: &Builtins) -> Result<Ending> {
        let Self { dir, queries, engine, storage, budget, disk_budget, data, out, output } = self;
        let disk_budget = disk_budget.map(|size| size.as_u64());
        let request = Request { dataset: dir, queries, engine, storage, budget, disk_budget, out, data };
        let adviser = progress::during("Opening", || Adviser::new(request, builtins))?;
        let (plan, folder) = (adviser.plan(), adviser.out().to_owned());
        let (queries, tables) = (counted(plan.suite.queries.len(), "query"), counted(plan.tables.len(), "table"));
        progress::say(format_args!("Racing layouts of {tables} on {queries}, for up to {}", duration(budget)));

        signals::stop_engines_on_interrupt()?;
        let advice = adviser.run(&progress::spinner("Advising"))?;
        output.print_report(&advice.summary(), || advice.json(), &advice.write(&folder)?)?;
        let is_undecided = advice.problems.is_empty() && advice.verdict == Verdict::Undecided;
        Ok(if is_undecided { Ending::Undecided } else { Ending::finding_if(!advice.problems.is_empty()) })
    }
}
