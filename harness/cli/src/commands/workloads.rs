use anyhow::{Context, Result};
use itertools::Itertools;
use layoutbench_spec::{Builtins, Workload, WorkloadFile};
use serde_json::json;

use crate::Ending;
use crate::output::{self, Output, versioned};

pub const SCHEMA_FILE: &str = "workload.schema.json";

/// List the built-in workloads, or print the JSON Schema of a workload
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
#[command(after_help = "Examples:
  layoutbench workloads
  layoutbench init mine.yaml --from small-files")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the JSON Schema of a workload, for editors and validators
    #[command(after_help = "Examples:\n  layoutbench workloads schema > workload.schema.json")]
    Schema,
}

impl Args {
    pub fn run(self, builtins: &Builtins) -> Result<Ending> {
        match self.action {
            Some(Action::Schema) => output::print(schema(builtins)?.trim_end())?,
            None => list(builtins, self.output)?,
        }
        Ok(Ending::Success)
    }
}

pub fn schema(builtins: &Builtins) -> Result<&'static str> {
    builtins.get(&format!("schemas/{SCHEMA_FILE}")).context("this build lacks the schema")
}

fn list(builtins: &Builtins, output: Output) -> Result<()> {
    let open = |name| WorkloadFile::open(name, builtins).map(|file| file.workload);
    let workloads: Vec<Workload> = builtins.names("workloads").into_iter().map(open).try_collect()?;
    let rows = workloads.iter().cloned().map(|it| [it.name, it.description.unwrap_or_default()]);
    let table = output::table(["workload", "shows"], rows);
    output.print(table.trim_fmt(), || versioned(json!({"workloads": workloads})))
}
