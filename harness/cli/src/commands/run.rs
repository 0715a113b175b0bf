use std::time::Duration;

use anyhow::{Result, ensure};
use itertools::Itertools;
use layoutbench_runner::{Plan, RunFolder, Study, take_samples};
use layoutbench_spec::format::{counted, duration, list, percent};
use layoutbench_spec::{Builtins, parse_precision, parse_time};
use serde_json::json;

use crate::errors::with_note;
use crate::output::{self, Output, versioned};
use crate::workload_args::{REPORTS, WorkloadArgs};
use crate::{Ending, progress, signals};

/// Write a workload's layouts, time its queries, check every answer, and draw the report
///
/// It measures until the ratios reach their precision or the budget ends, unless the workload fixes its `runs`. After
/// Ctrl-C or a kill, the same command goes on. The exit status is 1 for a wrong answer or a failed query.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  layoutbench run
  layoutbench run pruning --scale 10 --data /mnt/data
  layoutbench run mine.yaml --budget 5m --precision 3%
  layoutbench run mine.yaml --dry-run")]
#[command(mut_arg("workload", |workload| workload.required(false).default_value("quickstart")))]
pub struct Args {
    #[command(flatten)]
    options: WorkloadArgs,
    /// The most time to spend, once the layouts are written. A run has a result whenever it stops, so it needs less
    /// than a gate [default: the workload's, or 1m, and more for slow queries]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    budget: Option<Duration>,
    /// Stop once the ratios are known to within this much [default: the workload's, or 5%]
    #[arg(long, value_name = "PERCENT", value_parser = parse_precision)]
    precision: Option<f64>,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub fn run(self, builtins: &Builtins) -> Result<Ending> {
        let (file, plan) = self.options.plan_with(builtins, |workload| {
            workload.budget = self.budget.or(workload.budget);
            workload.precision = self.precision.or(workload.precision);
        })?;
        plan.try_embedded_settings(&file)?;
        if self.dry_run {
            plan.check_names(&file)?;
            return preview(&plan, self.options.output);
        }
        let folder = match &self.options.out {
            Some(path) => RunFolder::at(path, &plan)?,
            None => RunFolder::below(REPORTS.as_ref(), &plan)?,
        };
        let path = folder.path().to_owned();
        if folder.earlier_samples() > 0 {
            progress::say(format_args!(
                "Resuming {} after {}",
                path.display(),
                counted(folder.earlier_samples(), "sample")
            ));
        }

        let (layouts, work) = (counted(plan.workload.layouts.len(), "layout"), work(&plan));
        progress::say(format_args!("Preparing {layouts} in {}", self.options.data.display()));
        let mut study = Study::prepare(plan, &self.options.data, folder, &progress::bar("Generating"))?;
        signals::stop_engines_on_interrupt()?;
        study.load_rows(&progress::spinner("Loading"))?;

        progress::say(format_args!("Measuring {work}"));
        take_samples(&mut study, &progress::bar("Measuring")).map_err(|error| {
            with_note(
                &error,
                format_args!("the run in {} is unfinished, and the same command resumes it", path.display()),
            )
        })?;
        let run = layoutbench_results::SummedRun::from(&study.finish()?);

        let ending = super::report::publish(&run, &path, self.options.output)?;
        ensure!(
            run.record.configs.iter().any(|config| config.engine_version.is_some()),
            "no engine could run this: the report gives the reasons"
        );
        Ok(ending)
    }
}

fn work(plan: &Plan) -> String {
    let workload = &plan.workload;
    let cells =
        format!("{} × {}", counted(plan.suite.queries.len(), "query"), counted(plan.configs.len(), "configuration"));
    if workload.has_fixed_runs() {
        return format!("{cells} × {}", counted(workload.runs() as usize, "run"));
    }
    let budget = workload.budget.map(|budget| format!(", for up to {}", duration(budget))).unwrap_or_default();
    format!("{cells} to within {}{budget}", percent(workload.precision()))
}

fn preview(plan: &Plan, output: Output) -> Result<Ending> {
    let Plan { workload, suite, tables, configs, .. } = plan;
    let rows = configs.iter().cloned().map(|config| [config.layout, config.engine, config.variant]);
    let text = [
        output::table(["layout", "engine", "variant"], rows).trim_fmt(),
        format!("Tables: {}", list(tables.iter().cloned(), 30)),
        format!("Queries: {}", list(suite.queries.iter().map(|query| query.name.clone()), 30)),
        format!("At scale {}, would measure {}", workload.scale, work(plan)),
    ];
    let workload = layoutbench_engines::masked(workload)?;
    let json =
        || versioned(json!({"workload": workload, "tables": tables, "configs": configs, "queries": suite.queries}));
    output.print(text.iter().format("\n\n"), json)?;
    Ok(Ending::Success)
}
