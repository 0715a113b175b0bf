use std::env;
use std::path::Path;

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
        let is_named = self.options.out.is_some();
        let out = self.options.out.unwrap_or_else(|| new_path_below(REPORTS.as_ref(), &file.workload.name));
        let bar = progress::bar("Studying");
        let studies = Studies::new(file, &self.studies, builtins, (&self.options.data, &out), &bar)?;
        signals::stop_engines_on_interrupt()?;
        studies.run(resume_command((!is_named).then_some(out.as_path()))?).map_err(|error| {
            with_note(&error, format_args!("the study is unfinished, and `--out {}` resumes it", out.display()))
        })?;
        bar.finish_and_clear();
        super::report::publish_study(&out, self.options.output)
    }
}

/// This very command for a shell in any folder, with the `--out` that it lacked.
fn resume_command(out: Option<&Path>) -> Result<String> {
    let mut words: Vec<String> = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    if let Some(out) = out {
        let end_of_flags = words.iter().position(|word| word == "--").unwrap_or(words.len());
        words.splice(end_of_flags..end_of_flags, ["--out".to_owned(), out.to_string_lossy().into_owned()]);
    }
    let (folder, words) = (env::current_dir()?, shlex::try_join(words.iter().map(String::as_str))?);
    Ok(format!("cd {} && layoutbench {words}", shlex::try_quote(&folder.to_string_lossy())?))
}
