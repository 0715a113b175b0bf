//! Taking the steps of one configuration on its real engine.

use std::fs::{self, File};
use std::io::BufWriter;
use std::ops::Range;
use std::sync::mpsc::{self, TryRecvError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use chrono::Utc;
use itertools::Itertools;
use layoutbench_results::{Config, Contention, Status};
use layoutbench_runner::{Slot, Study};
use layoutbench_session::Fault;
use layoutbench_spec::LoadStudy;
use layoutbench_spec::format::counted;

use super::arrivals::Arrivals;
use super::driver::{Done, Live, drive};
use super::{Figures, Load, Request, Step, repeat};
use crate::bench::Bench;

/// Answers are checked in batches, which spares a thread switch for each.
const CHECK_INTERVAL: Duration = Duration::from_millis(50);
/// Enough for an open loop that no closed one has come before, and for users who think.
const FEW_CONNECTIONS: usize = 8;

pub struct Steps<'a, 'b> {
    pub bench: &'a mut Bench<'b>,
    pub study: &'a mut Study,
    pub settings: &'a LoadStudy,
    pub folder: &'a str,
    pub config: Config,
    pub queries: &'a [usize],
    /// The warm engine, and how many queries it has had at once. One that has failed may still be busy, so it goes.
    pub engine: Option<(Slot, usize)>,
}

/// What was seen while some requests ran.
#[derive(Default)]
struct Observed {
    peak_memory_bytes: Option<u64>,
    contention: Option<Contention>,
}

impl Steps<'_, '_> {
    /// Takes a step, unless an interrupted study has. The progress bar moves through `span`.
    pub fn figures(&mut self, load: Load, span: Range<f64>) -> Result<Figures> {
        let steps = self.bench.folder.record.steps.iter().filter(|step| step.folder == self.folder).collect_vec();
        let figures = match steps.iter().rfind(|step| step.config == self.config && step.load == load) {
            Some(step) => self.read(step)?,
            None => {
                let repeats = repeat::allowed(&steps.iter().map(|step| step.is_disturbed()).collect_vec());
                self.take(Step::new(steps.len() + 1, self.config.clone(), load, self.folder), repeats, &span)?
            }
        };
        self.bench.progress.set_position(span.end as u64);
        Ok(figures)
    }

    fn read(&self, step: &Step) -> Result<Figures> {
        Ok(Figures::new(step, &step.requests(&self.bench.folder.path)?, self.settings))
    }

    /// The last attempt counts, whatever its latencies, so that repeating gives no second chance to pass.
    fn take(&mut self, mut step: Step, repeats: usize, span: &Range<f64>) -> Result<Figures> {
        loop {
            let may_repeat = step.repeats < repeats;
            self.attempt(&mut step, may_repeat, span)?;
            let figures = self.read(&step)?;
            if figures.failed > 0 {
                self.engine = None;
            }
            // A busy machine excuses neither an error nor a wrong answer.
            if !(may_repeat && figures.disturbed && figures.errors + figures.wrong == 0) {
                self.bench.folder.record.steps.push(step);
                self.bench.folder.save()?;
                return Ok(figures);
            }
            step.repeats += 1;
            let study = &self.bench.folder.path;
            fs::rename(step.path(study, "jsonl"), step.path(study, &format!("disturbed-{}.jsonl", step.repeats)))?;
        }
    }

    fn attempt(&mut self, step: &mut Step, may_repeat: bool, span: &Range<f64>) -> Result<()> {
        let progress = self.bench.progress;
        let title = format!("{}: {}{}", self.config, step.load, if step.repeats > 0 { " again" } else { "" });
        progress.set_message(title.clone());
        let (mut slot, opened) = self.engine.take().map_or_else(|| self.warm_engine(), Ok)?;
        let path = step.path(&self.bench.folder.path, "jsonl");
        let mut file = BufWriter::new(File::create(&path).with_context(|| format!("writing {}", path.display()))?);
        let plan = self.study.plan();
        let weights = self.queries.iter().map(|&query| (query, plan.suite.queries[query].weight)).collect();
        let arrivals = Arrivals::new(step.load, self.settings, weights, plan.workload.seed);

        // An adapter connects when it first has that many queries at once, and a login is no part of a latency.
        let wanted = match step.load {
            Load::Users(users) if self.settings.think.is_zero() => users,
            // They never all ask at once, and the engine must not fail on a load that the step does not bring.
            Load::Users(users) => users.min(FEW_CONNECTIONS),
            Load::Rate(_) => FEW_CONNECTIONS,
        };
        let (mut has_failed, mut observed) = (false, Observed::default());
        if wanted > opened {
            self.apply(arrivals.burst(wanted.min(self.settings.connections.get())), &mut slot, false, |request| {
                has_failed |= request.status != Status::Ok;
                if request.status == Status::Ok { Ok(()) } else { request.write(&mut file) }
            })?;
        }
        if !has_failed {
            step.started = Utc::now();
            let (start, duration, least) = (Instant::now(), self.settings.duration, arrivals.least() as f64);
            let mut requests = 0;
            observed = self.apply(arrivals, &mut slot, may_repeat, |request| {
                requests += 1;
                // The step's length is not known yet: its least one takes the bar three quarters of the way.
                let lengths = start.elapsed().div_duration_f64(duration).min(requests as f64 / least);
                let position = span.end - (span.end - span.start) * 0.25_f64.powf(lengths);
                progress.set_position(progress.position().max(position as u64));
                progress.set_message(format!("{title}, {}", counted(requests, "request")));
                request.write(&mut file)
            })?;
        }
        (step.peak_memory_bytes, step.contention) = (observed.peak_memory_bytes, observed.contention);
        file.into_inner()?.sync_all()?;
        self.engine = Some((slot, opened.max(wanted)));
        Ok(())
    }

    fn warm_engine(&mut self) -> Result<(Slot, usize)> {
        let mut slot = self.study.slot(&self.config, self.study.plan().workload.runs_by_round().len() as u32)?;
        self.queries.iter().try_for_each(|&query| self.study.warm_up(&mut slot, query).map(drop))?;
        Ok((slot, 1))
    }

    /// The requests are sent from a thread of their own, so that checking and recording delay none.
    ///
    /// If the step `may_repeat`, it is not made longer once it has been disturbed.
    fn apply(
        &mut self,
        arrivals: Arrivals,
        slot: &mut Slot,
        may_repeat: bool,
        mut record: impl FnMut(Request) -> Result<()>,
    ) -> Result<Observed> {
        let (settings, timeout) = (self.settings, self.study.plan().workload.timeout);
        let Some(engine) = self.study.overlap(slot) else {
            let outcome = Err(Fault::error("the engine failed while warming up"));
            record(self.check(Done { query: self.queries[0], due: 0.0, sent: 0.0, ended: 0.0, outcome })?)?;
            return Ok(Observed::default());
        };
        let (usage, mut peak) = (&engine.usage(), None);
        let (sender, finished) = mpsc::channel();
        thread::scope(|scope| {
            let driver = scope.spawn(move || {
                let deliver = |done| sender.send(done).ok().context("the requests are no longer recorded");
                let mut disturbance = None;
                let may_go_on = || {
                    if may_repeat && disturbance.is_none() {
                        disturbance = usage.contention().filter(Contention::is_busy);
                    }
                    disturbance.is_none()
                };
                drive(&mut Live::new(engine), arrivals, settings, timeout, may_go_on, deliver)?;
                anyhow::Ok(disturbance.or_else(|| usage.contention()))
            });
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
                    Err(TryRecvError::Disconnected) => break,
                }
            }
            let contention = driver.join().map_err(|_| anyhow!("the load generator failed"))??;
            Ok(Observed { peak_memory_bytes: peak.max(usage.peak_memory_bytes()), contention })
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
