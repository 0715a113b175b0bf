//! Taking samples: a plan with its data, its engine processes and its run folder.

mod added;
mod overlap;
mod spare;

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, bail};
use arrow::datatypes::{Field, Schema};
use indexmap::IndexMap;
use indicatif::ProgressBar;
use itertools::Itertools;
use layoutbench_layouts::LayoutData;
use layoutbench_meter::Meter;
use layoutbench_protocol::Rows;
use layoutbench_results::{Config, Run, Sample, Shortfall, Status};
use layoutbench_session::{Fault, Session, interrupt, unless_fault};
use layoutbench_spec::Cache;
pub use overlap::{Overlap, Usage};
use spare::Spares;

use crate::contention::Monitor;
use crate::ledger::Ledger;
use crate::loaded::Loaded;
use crate::served::{self, Served};
use crate::{Plan, RunFolder};

pub struct Study {
    plan: Plan,
    data: IndexMap<String, LayoutData>,
    ledger: Ledger,
    /// Configurations whose row counts have been checked, with the outcome. One that failed is not started again.
    vetted: HashMap<usize, Result<(), Fault>>,
    monitor: Monitor,
    spares: Spares,
    // It ends last, when no process uses its tables.
    loaded: Loaded,
}

/// The engine process of one configuration in one round. It starts when needed, and again after a crash or time-out.
pub struct Slot {
    config: usize,
    round: u32,
    session: Option<Served>,
    /// The queries that this process has run.
    warm: HashSet<usize>,
    /// Why the process did not start.
    fault: Option<Fault>,
}

impl Slot {
    pub(crate) fn local_processes(&self) -> Vec<u32> {
        self.session.as_ref().map(|session| session.local_processes()).unwrap_or_default()
    }

    /// Stops these of its processes until it is asked again.
    pub(crate) fn pause(&mut self, pids: Vec<u32>) {
        if let Some(session) = &mut self.session {
            session.process.pause(pids);
        }
    }
}

impl Study {
    /// [`Self::prepare`], and then [`Self::load_rows`].
    pub fn open(plan: Plan, data: &Path, folder: RunFolder, progress: &ProgressBar) -> Result<Self> {
        let mut study = Self::prepare(plan, data, folder, progress)?;
        study.load_rows(progress)?;
        Ok(study)
    }

    /// Writes or reuses the layouts below `data`, and starts or resumes the run in `folder`. No engine starts.
    pub fn prepare(plan: Plan, data: &Path, folder: RunFolder, progress: &ProgressBar) -> Result<Self> {
        let data = plan.layouts().build(&plan.configs, data, progress)?;
        let layouts = data.iter().map(|(name, layout)| (name.clone(), layout.record.clone())).collect();
        Ok(Self {
            ledger: Ledger::open(folder, &plan, layouts)?,
            loaded: Loaded::default(),
            plan,
            data,
            vetted: HashMap::new(),
            monitor: Monitor::default(),
            spares: Spares::default(),
        })
    }

    /// Copies the rows into the servers that read no files, so that their processes need not.
    pub fn load_rows(&mut self, progress: &ProgressBar) -> Result<()> {
        self.loaded = Loaded::new(&self.plan, &self.data, progress)?;
        Ok(())
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The run so far. A later answer can turn the majority, and so the status of earlier samples.
    pub fn run(&self) -> &Run {
        &self.ledger.folder.run
    }

    pub fn slot(&self, config: &Config, round: u32) -> Result<Slot> {
        let index = self.plan.configs.iter().position(|known| known == config);
        let config = index.with_context(|| format!("the workload has no configuration {config}"))?;
        Ok(Slot { config, round, session: None, warm: HashSet::new(), fault: None })
    }

    /// Runs the query with this index as a warm-up.
    pub fn warm_up(&mut self, slot: &mut Slot, query: usize) -> Result<Sample> {
        let sample = self.sample(slot, query)?;
        self.ledger.append(query, Sample { warmup: true, ..sample })
    }

    /// The same, but a failure counts as a measured sample.
    pub(crate) fn warm_up_or_fail(&mut self, slot: &mut Slot, query: usize) -> Result<Sample> {
        let sample = self.sample(slot, query)?;
        self.ledger.append(query, Sample { warmup: sample.status == Status::Ok, ..sample })
    }

    /// Takes, checks and stores one measured sample of the query with this index.
    ///
    /// A process that has not run the query runs it first as a warm-up. If that fails, the failure is the sample.
    pub fn measure(&mut self, slot: &mut Slot, query: usize) -> Result<Sample> {
        if self.plan.workload.cache == Cache::Cold {
            self.release(slot)?;
        } else if !slot.warm.contains(&query) {
            let sample = self.warm_up_or_fail(slot, query)?;
            if !sample.warmup {
                return Ok(sample);
            }
        }
        // They would take memory from the measured processes.
        self.spares.end();
        let sample = self.sample(slot, query)?;
        self.ledger.append(query, sample)
    }

    /// Records the plans of the queries that the slot's process has run and the evidence on its answers, and ends it.
    pub fn release(&mut self, slot: &mut Slot) -> Result<()> {
        self.spares.end();
        let Some(mut session) = slot.session.take() else { return Ok(()) };
        let (config, ran) = (&self.plan.configs[slot.config], slot.warm.drain().sorted().collect_vec());
        let plans = &mut self.ledger.config(slot.config).plans;
        let known = plans.len();
        for query in ran.iter().map(|&index| &self.plan.suite.queries[index]) {
            if !plans.contains_key(&query.name) && !session.is_broken() {
                let sql = query.sql_for(session.launch.dialect());
                let plan = unless_fault(session.explain(sql))?;
                plans.extend(plan.map(|plan| (query.name.clone(), self.data[&config.layout].without_folder(&plan))));
            }
        }
        if plans.len() > known {
            self.ledger.save_record()?;
        }
        let session = RefCell::new(session);
        for index in ran.into_iter().take_while(|_| !session.borrow().is_broken()) {
            let run = |sql: &str| unless_fault(session.borrow_mut().answer(sql));
            let reads_floats = has_floats(&self.data[&config.layout], &self.plan.suite.queries[index].tables);
            self.ledger.judge(index).gather_evidence(config, reads_floats, &run)?;
        }
        Ok(())
    }

    /// The slot's engine, if a warm-up has started it.
    pub fn overlap<'a>(&self, slot: &'a mut Slot) -> Option<Overlap<'a>> {
        let session: &mut Session = slot.session.as_mut()?;
        let statements = self.plan.suite.queries.iter().map(|query| query.sql_for(session.launch.dialect()).to_owned());
        Some(Overlap { statements: statements.collect(), session })
    }

    /// Whether a result is the answer that the samples have settled on. It changes no ruling.
    pub fn accepts(&mut self, config: &Config, query: usize, rows: &Rows) -> Result<bool> {
        let fetch = |config: &Config, sql: &str| {
            self.spares.ask(&self.plan, &self.loaded, &self.data[&config.layout], config, sql)
        };
        self.ledger.judge(query).accepts(config, rows, &fetch)
    }

    /// Spares the configuration with this index the counting of rows, which under a memory limit could fail where
    /// its queries would not. Another configuration must vouch for its answers.
    pub fn trust_row_counts(&mut self, config: usize) {
        self.vetted.insert(config, Ok(()));
    }

    pub(crate) fn set_shortfall(&mut self, shortfall: Option<Shortfall>) {
        self.ledger.folder.run.record.shortfall = shortfall;
    }

    /// The folder of a layout's files, and the bytes that they could take of this machine's page cache.
    pub(crate) fn cached_files(&self, layout: &str) -> (&Path, u64) {
        let data = &self.data[layout];
        let is_local = data.record.store.is_none();
        (&data.folder, if is_local { data.record.tables.values().map(|table| table.bytes).sum() } else { 0 })
    }

    /// Marks the run as finished.
    pub fn finish(self) -> Result<Run> {
        self.ledger.finish()
    }

    fn sample(&mut self, slot: &mut Slot, query: usize) -> Result<Sample> {
        interrupt::check()?;
        let blank = Sample {
            config: self.plan.configs[slot.config].clone(),
            query: self.plan.suite.queries[query].name.clone(),
            round: slot.round,
            ..Sample::default()
        };
        let outcome = self.execute(slot, query, blank.clone());
        if slot.session.as_ref().is_some_and(|session| session.is_broken()) {
            (slot.session, slot.warm) = Default::default();
        }
        outcome.or_else(|error| {
            let Fault { status, message } = error.downcast()?;
            Ok(Sample { status, message: Some(message), ..blank })
        })
    }

    fn execute(&mut self, slot: &mut Slot, index: usize, blank: Sample) -> Result<Sample> {
        if let Some(fault) = slot.fault.as_ref().or(self.vetted.get(&slot.config).and_then(|r| r.as_ref().err())) {
            bail!(fault.clone());
        }
        let (query, layout) = (&self.plan.suite.queries[index], &self.data[&blank.config.layout]);
        let is_cold = self.plan.workload.cache == Cache::Cold;
        let is_first = slot.session.is_none();
        let session = match &mut slot.session {
            Some(session) => session,
            None => {
                if is_cold {
                    layout.make_cold(|_| true)?;
                }
                let started = served::start(&self.plan, &self.loaded, layout, &blank.config);
                if let Some(fault) = started.as_ref().err().and_then(|error| error.downcast_ref::<Fault>()) {
                    slot.fault = Some(fault.clone());
                    self.vetted.entry(slot.config).or_insert_with(|| Err(fault.clone()));
                }
                let session = slot.session.insert(started?);
                self.ledger.note_engine(slot.config, &session.opened, &session.launch)?;
                session
            }
        };
        // Registering has read some of the files again.
        let evicted = is_cold && session.launch.is_local() && layout.make_cold(|t| query.tables.contains(t))?;
        let sql = query.sql_for(session.launch.dialect());
        // The first reading drops what the harness's own queries have asked.
        session.meter.as_ref().map(Meter::take);
        session.process.resume();
        let watch = self.monitor.watch(session.local_processes());
        let executed = session.query(sql)?;
        let contention = watch.and_then(|watch| self.monitor.finish(watch, executed.seconds));
        let metered = session.meter.as_ref().map(Meter::take);
        slot.warm.insert(index);

        // After the first query, so that it still finds the engine's caches empty.
        if let Entry::Vacant(entry) = self.vetted.entry(slot.config) {
            let outcome = match check_row_counts(session, layout) {
                Ok(()) => Ok(()),
                Err(error) => Err(error.downcast::<Fault>()?),
            };
            if !session.is_broken() {
                entry.insert(outcome.clone());
            }
            outcome?;
        }
        let fetch = |config: &Config, sql: &str| {
            self.spares.ask(&self.plan, &self.loaded, &self.data[&config.layout], config, sql)
        };
        let (answer, rows) = self.ledger.judge(index).record(&blank.config, &executed.result, &fetch)?;
        Ok(Sample {
            cache: if evicted { Cache::Cold } else { Cache::Warm },
            seconds: Some(executed.seconds),
            planning_seconds: executed.planning_seconds,
            register_seconds: is_first.then_some(session.register_seconds),
            rows: Some(rows),
            files_read: metered.map(|reading| reading.files).or(executed.files_read),
            bytes_read: metered.map(|reading| reading.traffic.bytes).or(executed.bytes_read),
            requests: metered.map(|reading| reading.traffic.requests()),
            traffic: metered.map(|reading| reading.traffic),
            register_traffic: session.register_traffic.filter(|_| is_first),
            bytes_written: session.bytes_written,
            cpu_seconds: executed.cpu_seconds,
            peak_memory_bytes: executed.peak_memory_bytes,
            contention,
            answer: Some(answer),
            ..blank
        })
    }
}

fn has_floats(layout: &LayoutData, tables: &[String]) -> bool {
    let columns = layout.tables.iter().filter(|table| tables.contains(&table.name)).flat_map(|table| &table.columns);
    let schema = Schema::new(columns.map(|column| Field::new("", column.data_type.clone(), true)).collect_vec());
    schema.flattened_fields().iter().any(|field| field.data_type().is_floating())
}

/// Some engines silently see no rows in partitions that they have not been told of.
fn check_row_counts(session: &mut Session, layout: &LayoutData) -> Result<()> {
    for (name, table) in &layout.record.tables {
        let sql = session.launch.count_sql(name);
        let found = session.answer(&sql)?.first_value().unwrap_or_default();
        if found != table.rows.to_string() {
            let message = format!("the engine counts {found} rows in `{name}`, and its files hold {}", table.rows);
            bail!(Fault::error(message));
        }
    }
    Ok(())
}
