//! Real engine processes for an experiment: several alive together, and one at work at a time.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::ProgressBar;
use itertools::Itertools;
use layoutbench_experiment::{Engines, Turn};
use layoutbench_results::{Config, Execution, Sample, Status, Times};
use layoutbench_spec::Cache;
use layoutbench_storage::os;

use crate::{Slot, Study};

/// Each process has pipes and threads, and the first and the last turn of a larger group would lie too far apart.
const MOST_ALIVE: usize = 32;
/// Of the memory that is free at the start, engines and their cached files may plan on this share.
const FREE_MEMORY_SHARE: f64 = 0.8;
/// An engine that has not run yet is taken to need this many times the most that another did.
const UNKNOWN_APPETITE: u64 = 2;
/// An engine that works this much between its turns, as a JVM's compiler and collector do, would disturb the others.
const RESTLESS_SHARE: f64 = 0.05;
const RESTLESS_CPU: Duration = Duration::from_millis(2);
const PROGRESS_STEPS: u64 = 1000;

pub struct LiveEngines<'a> {
    studies: &'a mut [Study],
    /// One for each configuration of the experiment.
    lanes: Vec<Lane>,
    started: Instant,
    /// The bytes that all may take together.
    room: u64,
    /// Whether a failed warm-up is a failure of its cell. If not, the measured execution tries again.
    is_strict: bool,
    /// `None` if the caller shows progress and failures itself.
    progress: Option<ProgressBar>,
    told: HashSet<(String, String)>,
}

struct Lane {
    study: usize,
    config: Config,
    slot: Option<Slot>,
    is_exclusive: bool,
    peak_memory: Option<u64>,
    idle: Option<Idle>,
    /// It is paused between its turns.
    is_restless: bool,
}

/// A local engine since the end of its last turn.
struct Idle {
    since: Instant,
    pids: Vec<u32>,
    cpu: Duration,
}

impl Idle {
    fn new(pids: Vec<u32>) -> Self {
        Self { since: Instant::now(), cpu: pids.iter().filter_map(|&pid| os::cpu_time(pid)).sum(), pids }
    }

    fn has_worked(&self) -> bool {
        let used = Self::new(self.pids.clone()).cpu.saturating_sub(self.cpu);
        used > RESTLESS_CPU.max(self.since.elapsed().mul_f64(RESTLESS_SHARE))
    }
}

impl<'a> LiveEngines<'a> {
    /// All configurations of these studies, in order.
    pub fn of_all(studies: &'a mut [Study], progress: &ProgressBar) -> Self {
        let own =
            |(index, study): (usize, &Study)| study.plan().configs.iter().map(|it| (index, it.clone())).collect_vec();
        let configs = studies.iter().enumerate().flat_map(own).collect();
        progress.set_length(PROGRESS_STEPS);
        progress.reset();
        Self { progress: Some(progress.clone()), ..Self::new(studies, configs) }
    }

    /// Some configurations of one study, which show no progress.
    pub fn of_some(study: &'a mut Study, configs: impl IntoIterator<Item = Config>) -> Self {
        Self::new(std::slice::from_mut(study), configs.into_iter().map(|config| (0, config)).collect())
    }

    fn new(studies: &'a mut [Study], configs: Vec<(usize, Config)>) -> Self {
        let lane = |(study, config): (usize, Config)| {
            let is_exclusive = studies[study].plan().is_exclusive(&config);
            Lane { study, config, slot: None, is_exclusive, peak_memory: None, idle: None, is_restless: false }
        };
        let lanes = configs.into_iter().map(lane).collect();
        let free = os::load::available_memory().into_iter().chain(os::cgroup::own_limit()).min();
        let room = free.map_or(u64::MAX, |free| (free as f64 * FREE_MEMORY_SHARE) as u64);
        Self { studies, lanes, started: Instant::now(), room, is_strict: false, progress: None, told: HashSet::new() }
    }

    /// Lets a failed warm-up fail its cell, for a caller that must not overlook it, or cannot wait for it twice.
    pub fn strict(self) -> Self {
        Self { is_strict: true, ..self }
    }

    /// A table for these configurations, with the samples that their runs have already.
    pub fn earlier_times(&self) -> Times {
        let mut times = self.no_times();
        self.samples().for_each(|(config, query, sample)| times.push(config, query, sample.into()));
        self.wrong_cells().into_iter().for_each(|(config, query)| times.give_up(config, query));
        times
    }

    pub fn no_times(&self) -> Times {
        Times::new(self.lanes.len(), self.studies[0].plan().suite.queries.len())
    }

    /// The latest sample of a cell that has no time.
    pub fn last_failure(&self, config: usize, query: usize) -> Option<&Sample> {
        let failures =
            self.samples().filter(|(own, asked, it)| (*own, *asked) == (config, query) && it.seconds.is_none());
        failures.last().map(|(.., sample)| sample)
    }

    /// Each with the positions of its configuration and its query.
    fn samples(&self) -> impl Iterator<Item = (usize, usize, &Sample)> {
        self.studies.iter().enumerate().flat_map(|(index, study)| {
            let lanes = self.lanes.iter().enumerate().filter(|(_, lane)| lane.study == index);
            let configs: HashMap<_, _> = lanes.map(|(position, lane)| (&lane.config, position)).collect();
            let queries: HashMap<_, _> = study.plan().suite.queries.iter().map(|query| &query.name).zip(0..).collect();
            let samples = study.run().samples.iter();
            samples.filter_map(move |it| Some((*configs.get(&it.config)?, *queries.get(&it.query)?, it)))
        })
    }

    /// Pauses the engines that have been seen to work when it was not their turn. The others run as they always do.
    fn silence_all_but(&mut self, working: usize) {
        for (_, lane) in self.lanes.iter_mut().enumerate().filter(|(position, _)| *position != working) {
            lane.is_restless |= lane.idle.as_ref().is_some_and(Idle::has_worked);
            if lane.is_restless
                && let (Some(slot), Some(idle)) = (&mut lane.slot, lane.idle.take())
            {
                slot.pause(idle.pids);
            }
        }
    }

    /// Whether an answer is wrong is only certain at the end, so only other failures are told at once.
    fn tell(&mut self, sample: &Sample) {
        if let (Status::Error | Status::Timeout, Some(message), Some(bar)) =
            (sample.status, &sample.message, &self.progress)
            && !sample.warmup
            && self.told.insert((sample.config.engine.clone(), message.clone()))
        {
            // An engine that ended gave its reason last.
            let mut lines = message.lines();
            let cause = lines.next().into_iter().chain(lines.next_back()).join(": ");
            bar.suspend(|| eprintln!("{} failed on {}: {cause}", sample.config, sample.query));
        }
    }
}

impl Engines for LiveEngines<'_> {
    fn execute(&mut self, Turn { config, query, round, is_warm_up }: Turn) -> Result<Execution> {
        self.silence_all_but(config);
        let is_cold = self.is_cold();
        let lane = &mut self.lanes[config];
        let study = &mut self.studies[lane.study];
        let slot = match &mut lane.slot {
            Some(slot) => slot,
            empty => {
                self.progress.iter().for_each(|bar| bar.set_message(format!("round {}", round + 1)));
                empty.insert(study.slot(&lane.config, round)?)
            }
        };
        let sample = match (is_warm_up, self.is_strict) {
            (true, true) => study.warm_up_or_fail(slot, query)?,
            (true, false) => study.warm_up(slot, query)?,
            (false, _) => study.measure(slot, query)?,
        };
        if is_cold {
            study.release(slot)?;
        }
        lane.peak_memory = lane.peak_memory.max(sample.peak_memory_bytes.or(Some(0)));
        lane.idle = Some(Idle::new(slot.local_processes()));
        self.tell(&sample);
        Ok((&sample).into())
    }

    fn end_process(&mut self, config: usize) -> Result<()> {
        let lane = &mut self.lanes[config];
        lane.idle = None;
        lane.slot.take().map_or(Ok(()), |mut slot| self.studies[lane.study].release(&mut slot))
    }

    fn clock(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    fn is_cold(&self) -> bool {
        self.studies[0].plan().workload.cache == Cache::Cold
    }

    fn fit_together(&self, configs: &[usize]) -> bool {
        if self.is_cold() {
            return true;
        }
        let lanes = configs.iter().map(|&config| &self.lanes[config]).collect_vec();
        let unknown =
            self.lanes.iter().filter_map(|lane| lane.peak_memory).max().unwrap_or(0).saturating_mul(UNKNOWN_APPETITE);
        let memory = lanes.iter().map(|lane| lane.peak_memory.unwrap_or(unknown)).fold(0, u64::saturating_add);
        let layouts = lanes.iter().map(|lane| self.studies[lane.study].cached_files(&lane.config.layout));
        let sizes = layouts.unique().map(|(_, bytes)| bytes).collect_vec();
        // One layout that is too large to be cached loses nothing by having several readers.
        let cache = if let [only] = sizes[..] { only.min(self.room / 2) } else { sizes.iter().sum() };
        let exclusive = lanes.iter().filter(|lane| lane.is_exclusive).count();
        lanes.len() <= MOST_ALIVE && exclusive <= 1 && memory.saturating_add(cache) <= self.room
    }

    fn wrong_cells(&self) -> Vec<(usize, usize)> {
        let mut samples = self.studies.iter().flat_map(|study| &study.run().samples);
        if !samples.any(|sample| sample.withheld_seconds.is_some()) {
            return Vec::new();
        }
        let withheld = self.samples().filter(|(.., sample)| sample.withheld_seconds.is_some());
        withheld.map(|(config, query, _)| (config, query)).unique().collect()
    }

    fn show_progress(&self, share: f64) {
        self.progress.iter().for_each(|bar| bar.set_position((share * PROGRESS_STEPS as f64) as u64));
    }
}
