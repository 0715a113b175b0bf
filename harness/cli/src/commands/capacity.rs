use anyhow::Result;
use layoutbench_capacity::Studies;
use layoutbench_runner::new_path_below;
use layoutbench_spec::Builtins;

use crate::errors::with_note;
use crate::workload_args::{REPORTS, WorkloadArgs};
use crate::{Ending, progress, signals};

/// Find how many machines a load needs, how many users one serves, and what more data would cost
///
/// Runs the studies under the workload's `capacity` key, or load, memory and scale if it has none. An unfinished study
/// in --out is resumed. Running out of memory under a limit is a result; the exit status is 1 for a wrong answer or
/// another failed query.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  layoutbench capacity mine.yaml
  layoutbench capacity star --studies load,memory")]
pub struct Args {
    /// Run these studies, in place of the workload's
    #[arg(long, value_delimiter = ',', value_name = "NAMES", value_parser = ["plan", "load", "memory", "scale"])]
    studies: Vec<String>,
    #[command(flatten)]
    options: WorkloadArgs,
}

impl Args {
    pub fn run(self, builtins: &Builtins) -> Result<Ending> {
        let file = self.options.open(builtins)?;
        let out = self.options.out.unwrap_or_else(|| new_path_below(REPORTS.as_ref(), &file.workload.name));
        let bar = progress::bar("Studying");
        let studies = Studies::new(file, &self.studies, builtins, (&self.options.data, &out), &bar)?;
        signals::stop_engines_on_interrupt()?;
        studies.run().map_err(|error| {
            with_note(&error, format_args!("the study is unfinished, and `--out {}` resumes it", out.display()))
        })?;
        bar.finish_and_clear();
        super::report::publish_study(&out, self.options.output)
    }
}
