//! Many users at once. An ordinary run settles the right answers; then each configuration takes a series of steps.

mod arrivals;
mod driver;
mod figures;
mod search;
mod step;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::BufWriter;
use std::sync::mpsc::{self, TryRecvError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use arrivals::Arrivals;
use chrono::Utc;
use driver::{Done, Live, drive};
pub use figures::Figures;
use itertools::Itertools;
use layoutbench_results::{Cells, Config, Run, Status};
use layoutbench_runner::{Plan, Slot, Study, take_fixed_runs};
use layoutbench_session::Fault;
use layoutbench_spec::{Cache, LoadStudy};
pub use search::{Limit, rising};
pub use step::{FOLDER, Load, Request, Step};

use crate::bench::Bench;

/// Answers are checked in batches, which spares a thread switch for each.
const CHECK_INTERVAL: Duration = Duration::from_millis(50);
/// Enough for an open loop that no closed one has come before, and for users who think.
const FEW_CONNECTIONS: usize = 8;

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
    bench.progress.set_length(configs.len() as u64);
    bench.progress.reset();
    for config in configs {
        let config = study.plan().configs[config].clone();
        let mut steps = Steps { bench, study: &mut study, settings, folder, config, queries: &queries, engine: None };
        search::sweep(settings, |load, confirms| steps.figures(load, confirms))?;
        bench.progress.inc(1);
    }
    study.finish().map(drop)
}

/// Takes the steps of one configuration.
struct Steps<'a, 'b> {
    bench: &'a mut Bench<'b>,
    study: &'a mut Study,
    settings: &'a LoadStudy,
    folder: &'a str,
    config: Config,
    queries: &'a [usize],
    /// The warm engine, and how many queries it has had at once. One that has failed may still be busy, so it goes.
    engine: Option<(Slot, usize)>,
}

impl Steps<'_, '_> {
    /// Takes a step, unless an interrupted study has.
    fn figures(&mut self, load: Load, confirms: bool) -> Result<Figures> {
        let steps = self.bench.folder.record.steps.iter().filter(|step| step.folder == self.folder).collect_vec();
        let new = Step { confirms, ..Step::new(steps.len() + 1, self.config.clone(), load, self.folder) };
        let step = match steps
            .into_iter()
            .find(|step| (&step.config, step.load, step.confirms) == (&new.config, load, confirms))
        {
            Some(step) => step.clone(),
            None => self.take(new)?,
        };
        let figures = Figures::new(&step, &step.requests(&self.bench.folder.path)?, self.settings);
        if figures.failed > 0 {
            self.engine = None;
        }
        Ok(figures)
    }

    fn take(&mut self, mut step: Step) -> Result<Step> {
        self.bench.progress.set_message(format!("{}: {}", self.config, step.load));
        let (mut slot, opened) = self.engine.take().map_or_else(|| self.warm_engine(), Ok)?;
        let path = step.path(&self.bench.folder.path, "jsonl");
        let mut file = BufWriter::new(File::create(&path).with_context(|| format!("writing {}", path.display()))?);
        let plan = self.study.plan();
        let weights = self.queries.iter().map(|&query| (query, plan.suite.queries[query].weight)).collect();
        let arrivals = Arrivals::new(&step, self.settings, weights, plan.workload.seed);

        // An adapter connects when it first has that many queries at once, and a login is no part of a latency.
        let wanted = match step.load {
            Load::Users(users) if self.settings.think.is_zero() => users,
            // They never all ask at once, and the engine must not fail on a load that the step does not bring.
            Load::Users(users) => users.min(FEW_CONNECTIONS),
            Load::Rate(_) => FEW_CONNECTIONS,
        };
        let mut has_failed = false;
        if wanted > opened {
            self.apply(arrivals.burst(wanted.min(self.settings.connections.get())), &mut slot, |request| {
                has_failed |= request.status != Status::Ok;
                if request.status == Status::Ok { Ok(()) } else { request.write(&mut file) }
            })?;
        }
        if !has_failed {
            step.started = Utc::now();
            step.peak_memory_bytes = self.apply(arrivals, &mut slot, |request| request.write(&mut file))?;
        }
        file.into_inner()?.sync_all()?;
        self.engine = Some((slot, opened.max(wanted)));
        self.bench.folder.record.steps.push(step.clone());
        self.bench.folder.save()?;
        Ok(step)
    }

    fn warm_engine(&mut self) -> Result<(Slot, usize)> {
        let mut slot = self.study.slot(&self.config, self.study.plan().workload.runs_by_round().len() as u32)?;
        self.queries.iter().try_for_each(|&query| self.study.warm_up(&mut slot, query).map(drop))?;
        Ok((slot, 1))
    }

    /// The requests are sent from a thread of their own, so that checking and recording delay none. Gives the peak memory.
    fn apply(
        &mut self,
        arrivals: Arrivals,
        slot: &mut Slot,
        mut record: impl FnMut(Request) -> Result<()>,
    ) -> Result<Option<u64>> {
        let (connections, timeout) = (self.settings.connections.get(), self.study.plan().workload.timeout);
        let Some(engine) = self.study.overlap(slot) else {
            let outcome = Err(Fault::error("the engine failed while warming up"));
            record(self.check(Done { query: self.queries[0], due: 0.0, sent: 0.0, ended: 0.0, outcome })?)?;
            return Ok(None);
        };
        let (usage, mut peak) = (engine.usage(), None);
        let (sender, finished) = mpsc::channel();
        thread::scope(|scope| {
            let deliver = move |done| sender.send(done).ok().context("the requests are no longer recorded");
            let driver = scope.spawn(move || drive(&mut Live::new(engine), arrivals, connections, timeout, deliver));
            // Owned here, so that an error below also stops the driver.
            let finished = finished;
            loop {
                match finished.try_recv() {
                    Ok(done) => {
                        peak = peak.max(done.outcome.as_ref().ok().and_then(|executed| executed.peak_memory_bytes));
                        record(self.check(done)?)?;
                    }
                    Err(TryRecvError::Empty) => {
                        thread::sleep(CHECK_INTERVAL);
                        peak = peak.max(usage.peak_memory_bytes());
                    }
                    Err(TryRecvError::Disconnected) => {
                        driver.join().expect("the driver does not panic")?;
                        return Ok(peak.max(usage.peak_memory_bytes()));
                    }
                }
            }
        })
    }

    fn check(&mut self, done: Done) -> Result<Request> {
        let fault = match &done.outcome {
            Ok(executed) => match self.study.accepts(&self.config, done.query, &executed.result) {
                Ok(true) => None,
                Ok(false) => {
                    Some(Fault { status: Status::Wrong, message: "the answer differs from that without load".into() })
                }
                Err(error) => Some(error.downcast()?),
            },
            Err(fault) => Some(fault.clone()),
        };
        Ok(done.as_request(self.study.plan().suite.queries[done.query].name.clone(), fault))
    }
}
