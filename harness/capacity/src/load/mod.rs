//! Many users at once. An ordinary run settles the right answers; then each configuration takes a series of steps.

mod arrivals;
mod driver;
mod figures;
mod limit;
mod repeat;
mod search;
mod step;
mod steps;
#[cfg(test)]
mod tests;
mod verdict;

use anyhow::Result;
pub use figures::Figures;
use itertools::Itertools;
use layoutbench_results::{Cells, Run};
use layoutbench_runner::{Plan, take_fixed_runs};
use layoutbench_spec::{Cache, LoadStudy};
pub use limit::{Limit, rising};
pub use step::{FOLDER, Load, Request, Step};
use steps::Steps;
pub use verdict::Verdict;

use crate::bench::Bench;

/// The length of the progress bar for each configuration.
const PROGRESS_STEPS: f64 = 1000.0;

/// The configurations that completed any query alone, and the queries that all of those completed.
pub fn contestants(run: &Run) -> (Vec<usize>, Vec<usize>) {
    let cells = Cells::new(run);
    let works = |&config: &usize| cells.of(config).iter().any(|cell| cell.is_completed());
    let configs = (0..run.record.configs.len()).filter(works).collect_vec();
    let queries = cells.times.timed_by_all(&configs);
    if configs.is_empty() || queries.is_empty() { Default::default() } else { (configs, queries) }
}

pub fn run(bench: &mut Bench, settings: &LoadStudy) -> Result<()> {
    let plan = bench.planner.plan(|workload| workload.cache = Cache::Warm)?;
    run_in(bench, settings, plan, FOLDER)
}

/// Loads the configurations of a warm `plan`. The run and the steps go to the subfolder `folder`.
pub fn run_in(bench: &mut Bench, settings: &LoadStudy, plan: Plan, folder: &str) -> Result<()> {
    let Some(mut study) = bench.open(folder, plan)? else { return Ok(()) };
    take_fixed_runs(std::slice::from_mut(&mut study), bench.progress)?;
    let (configs, queries) = contestants(study.run());
    bench.progress.set_length(configs.len() as u64 * PROGRESS_STEPS as u64);
    bench.progress.reset();
    for (index, config) in configs.into_iter().enumerate() {
        let config = study.plan().configs[config].clone();
        let mut steps = Steps { bench, study: &mut study, settings, folder, config, queries: &queries, engine: None };
        let position = |share: f64| (index as f64 + share) * PROGRESS_STEPS;
        search::sweep(settings, |load, span| steps.figures(load, position(span.start)..position(span.end)))?;
    }
    study.finish().map(drop)
}
