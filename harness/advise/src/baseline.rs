//! The first runs, on the user's own files: which statements run, how long they take, and their right answers.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use layoutbench_results::{Config, Measure};
use layoutbench_tables::SourceTable;

use crate::advice::Problem;
use crate::bench::Bench;
use crate::mix::{Half, Mix, Task};

/// The most statements that are raced and confirmed, and the share of the budget that running them once may take.
const RACED: (f64, f64) = (64.0, 1.0 / 50.0);
const CONFIRMED: (f64, f64) = (128.0, 1.0 / 60.0);

pub struct Baseline {
    /// By statement.
    pub seconds: HashMap<usize, f64>,
    pub problems: Vec<Problem>,
    /// What a process takes to start and to run the confirmation's statements twice.
    pub lap: Duration,
}

struct FirstRuns<'a> {
    bench: &'a mut Bench,
    config: &'a Config,
    mix: &'a mut Mix,
    end: Instant,
    found: Baseline,
}

/// Runs statements of each shape, or scans in their place, and fills in the tasks of `mix`.
pub fn run(
    bench: &mut Bench,
    config: &Config,
    mix: &mut Mix,
    tables: &[SourceTable],
    end: Instant,
) -> Result<Baseline> {
    let (start, shapes) = (Instant::now(), 0..mix.shapes.len());
    let found = Baseline { seconds: HashMap::new(), problems: Vec::new(), lap: Duration::ZERO };
    let mut runs = FirstRuns { bench, config, mix, end, found };
    runs.time_shapes(shapes.clone().collect())?;
    let first_lap = start.elapsed();
    let failed = shapes.filter(|&shape| runs.mix.shapes[shape].seconds.is_none()).collect_vec();
    let schemas = tables.iter().map(|table| (table.name.as_str(), &*table.schema)).collect_vec();
    failed.iter().for_each(|&shape| runs.mix.shapes[shape].use_stand_ins(&schemas));
    runs.time_shapes(failed)?;
    if let (true, Some(problem)) = (runs.found.seconds.is_empty(), runs.found.problems.first()) {
        bail!("no query runs on the present tables; `{}` fails: {}", problem.query, problem.message);
    }

    let affordable = end.saturating_duration_since(start).as_secs_f64() / runs.mix.mean_seconds();
    let count = |(most, share): (f64, f64)| most.min(affordable * share);
    let [racing, confirming] =
        [(Half::Seen, RACED), (Half::Unseen, CONFIRMED)].map(|(half, limits)| runs.mix.choose(half, count(limits)));
    runs.time(&[&racing[..], &confirming].concat())?;
    let FirstRuns { mix, mut found, .. } = runs;
    for (position, shape) in mix.shapes.iter_mut().enumerate().filter(|(_, shape)| shape.seconds.is_some()) {
        let own = racing.iter().chain(&confirming).filter(|task| task.shape == position).collect_vec();
        let ran = own.iter().filter_map(|task| Some((task.weight, found.seconds.get(&task.statement)?)));
        let (weight, cost) = ran.fold((0.0, 0.0), |sum, (weight, time)| (sum.0 + weight, sum.1 + weight * time));
        shape.missing = 1.0 - weight / 2.0 / shape.query.weight;
        shape.seconds = (weight > 0.0).then(|| cost / weight);
    }
    mix.choose_for_paper();
    let running =
        |tasks: Vec<Task>| tasks.into_iter().filter(|task| found.seconds.contains_key(&task.statement)).collect();
    (mix.racing, mix.confirming) = (running(racing), running(confirming));
    let more = mix.confirming.iter().map(|task| found.seconds[&task.statement]).sum::<f64>();
    let first = mix.shapes.iter().filter_map(|shape| shape.seconds).sum::<f64>();
    found.lap = first_lap + Duration::from_secs_f64(2.0 * (more - first).max(0.0));
    Ok(found)
}

impl FirstRuns<'_> {
    /// By one statement of each.
    fn time_shapes(&mut self, shapes: Vec<usize>) -> Result<()> {
        let tasks = shapes.into_iter().flat_map(|shape| self.mix.tasks(shape, Half::Seen, 1)).collect_vec();
        self.time(&tasks)?;
        tasks
            .iter()
            .for_each(|task| self.mix.shapes[task.shape].seconds = self.found.seconds.get(&task.statement).copied());
        Ok(())
    }

    /// Runs the statements that have not run yet.
    fn time(&mut self, tasks: &[Task]) -> Result<()> {
        let statements = &mut self.mix.statements;
        let new = tasks.iter().map(|task| task.statement).filter(|&it| statements[it].position.is_none());
        let new = new.unique().collect_vec();
        let positions = self.bench.study.add_queries(new.iter().map(|&it| statements[it].query.clone()))?;
        let ((), problems) = self.bench.with([self.config], self.end, |experiment| {
            for (&statement, query) in new.iter().zip(positions) {
                ensure!(
                    experiment.has_time(),
                    "the time ran out before the baseline had run every query: raise --budget"
                );
                statements[statement].position = Some(query);
                experiment.take_turns(&[0], query)?;
                let seconds = experiment.times().get(0, query).in_round(experiment.round(), Measure::Latency);
                self.found.seconds.extend(seconds.map(|seconds| (statement, seconds)));
            }
            Ok(())
        })?;
        self.found.problems.extend(problems.into_iter().flatten());
        Ok(())
    }
}
