use std::time::Duration;

use anyhow::Result;
use layoutbench_gate::Gate;
use layoutbench_results::change::Design;
use layoutbench_runner::RunFolder;
use layoutbench_spec::format::{counted, duration};
use layoutbench_spec::{Builtins, parse_time};

use crate::verdict::{RuleArgs, conclude, describe_resolution};
use crate::workload_args::{REPORTS, WorkloadArgs};
use crate::{Ending, progress, signals};

/// Measure a candidate beside a base, and fail if it regresses
///
/// The exit status is 1 for a slowdown, stalls, a slower start, more memory, a wrong answer, a new failure or lost
/// pruning. It is 2 when the budget ends before a slowdown is ruled out.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  layoutbench gate builds.yaml --base main --candidate branch
  layoutbench gate pruning --base daily/prune --candidate daily/none")]
#[command(mut_arg("resolution", |flag| describe_resolution(flag, "the larger of 10% and three times --threshold")))]
pub struct Args {
    /// An engine, variant or layout of the workload, or several joined by slashes
    #[arg(long, value_name = "NAME")]
    base: String,
    /// What takes the base's place
    #[arg(long, value_name = "NAME")]
    candidate: String,
    #[command(flatten)]
    rules: RuleArgs,
    /// The most time to spend, once the layouts are written. A gate that is decided stops sooner
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = parse_time)]
    budget: Duration,
    #[command(flatten)]
    options: WorkloadArgs,
}

impl Args {
    pub fn run(self, builtins: &Builtins) -> Result<Ending> {
        let rules = self.rules.rules(Design::Sequential)?;
        let (file, plan) = self.options.plan(builtins)?;
        let gate = Gate::new(plan, &self.base, &self.candidate)?;
        gate.plan().require_engines(&file)?;
        gate.plan().try_embedded_settings(&file)?;
        let folder = match &self.options.out {
            Some(path) => RunFolder::at(path, gate.plan())?,
            None => RunFolder::new_below(REPORTS.as_ref(), gate.plan())?,
        };
        let path = folder.path().to_owned();

        let queries = counted(gate.plan().suite.queries.len(), "query");
        let configs = counted(gate.plan().configs.len() / 2, "configuration");
        progress::say(format_args!("Gating {queries} in {configs}, for up to {}", duration(self.budget)));
        signals::stop_engines_on_interrupt()?;
        let comparison = gate.run(rules, self.budget, &self.options.data, folder, &progress::bar("Gating"))?;
        conclude(&comparison, &path, self.options.output)
    }
}
