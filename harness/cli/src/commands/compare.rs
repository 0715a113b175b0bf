use std::path::PathBuf;

use anyhow::Result;
use layoutbench_gate::{StoredRun, compare};
use layoutbench_results::change::Design;
use layoutbench_spec::parse_percentage;

use crate::output::Output;
use crate::verdict::{RuleArgs, conclude, describe_resolution};
use crate::{Ending, progress};

const DEFAULT_RESOLUTION: &str = "the largest of 50%, five times --drift and three times --threshold";

/// Judge a stored run against an earlier one, and draw the history of many
///
/// The exit status is 1 for a regression, and 2 when the samples do not rule one out. `gate` sees much smaller changes,
/// because it measures both sides together.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  layoutbench compare reports/before reports/after\n  layoutbench compare nightly/*"
)]
#[command(mut_arg("resolution", |flag| describe_resolution(flag, DEFAULT_RESOLUTION)))]
pub struct Args {
    /// The runs' folders, oldest first. The last is judged against the one before it
    #[arg(value_name = "RUN_DIR", required = true, num_args = 2..)]
    runs: Vec<PathBuf>,
    #[command(flatten)]
    rules: RuleArgs,
    /// How far two runs of one build can lie apart on this machine
    #[arg(long, value_name = "PERCENT", default_value = "10%", value_parser = parse_percentage)]
    drift: f64,
    /// The folder for the reports [default: the last run's]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn run(self) -> Result<Ending> {
        let rules = self.rules.rules(Design::Fixed { drift: self.drift })?;
        let comparison = progress::during("Comparing", || {
            let runs = self.runs.iter().map(|folder| StoredRun::load(folder)).collect::<Result<Vec<_>>>()?;
            compare(&runs, rules)
        })?;
        conclude(&comparison, self.out.as_ref().unwrap_or(&self.runs[self.runs.len() - 1]), self.output)
    }
}
