//! The arguments of every command that runs a workload.

use std::path::PathBuf;

use anyhow::Result;
use layoutbench_runner::Plan;
use layoutbench_spec::{Builtins, Growth, Workload, WorkloadFile, parse_scale, unknown};

use crate::output::Output;
use crate::progress;

/// Where a run gets a folder if `--out` names none.
pub const REPORTS: &str = "reports";

#[derive(clap::Args)]
pub struct WorkloadArgs {
    /// A YAML file, or one of the built-in workloads that `layoutbench workloads` lists
    workload: String,
    /// The dataset's scale: 1 is a gigabyte of TPC-DS or TPC-H, ten million events, or all of your own rows [default: the workload's]
    #[arg(long, value_name = "N", value_parser = parse_scale)]
    scale: Option<f64>,
    /// What a larger scale adds: more `rows` over the same dates, or a longer `history` [default: the workload's]
    #[arg(long, value_name = "KIND")]
    growth: Option<Growth>,
    /// Only these of the workload's engines
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    engines: Vec<String>,
    /// Where layouts are written, and reused from: a folder, or an s3://, az://, gs:// or hdfs:// location
    #[arg(long, value_name = "DIR", default_value = "data")]
    pub data: PathBuf,
    /// The folder for the samples and the reports [default: a new one in reports/]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub output: Output,
}

impl WorkloadArgs {
    /// Opens the workload, and applies the flags to it.
    pub fn open(&self, builtins: &Builtins) -> Result<WorkloadFile> {
        // Before anything prints it: a mistaken URL can hold a password.
        layoutbench_storage::absolute(&self.data)?;
        let mut file = WorkloadFile::open(&self.workload, builtins)?;
        let workload = &mut file.workload;
        workload.scale = self.scale.unwrap_or(workload.scale);
        workload.growth = self.growth.unwrap_or(workload.growth);
        if let Some(name) = self.engines.iter().find(|name| !workload.engines.contains_key(*name)) {
            return Err(unknown("engine", name, workload.engines.keys())
                .context("--engines picks among those under the workload's `engines`, so add it there"));
        }
        workload.engines.retain(|name, _| self.engines.is_empty() || self.engines.contains(name));
        Ok(file)
    }

    /// Also checks the workload against its dataset, queries and engines.
    pub fn plan(&self, builtins: &Builtins) -> Result<(WorkloadFile, Plan)> {
        self.plan_with(builtins, |_| ())
    }

    /// The same after a command's own `flags` have been applied.
    pub fn plan_with(&self, builtins: &Builtins, flags: impl FnOnce(&mut Workload)) -> Result<(WorkloadFile, Plan)> {
        let mut file = self.open(builtins)?;
        flags(&mut file.workload);
        let plan = progress::during("Opening", || Plan::new(&file, builtins))?;
        plan.suite.logs.iter().for_each(|log| progress::say(format_args!("note: {log}")));
        Ok((file, plan))
    }
}
