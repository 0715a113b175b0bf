//! An engine that is open, and has its tables.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use layoutbench_answers::Answer;
use layoutbench_engines::Launch;
use layoutbench_protocol::{Executed, Opened, Operation, Outcome, Table};
use layoutbench_results::Status;
use layoutbench_storage::os;

use crate::cgroup::Cgroup;
use crate::fault::Fault;
use crate::process::{Process, excerpt};

/// Starting a JVM and declaring thousands of partitions takes longer than many a query may.
const LEAST_SETUP_TIMEOUT: Duration = Duration::from_secs(300);
const LOCAL_GRACE: Duration = Duration::from_secs(3);
/// A server has a query to cancel and a schema to drop.
const REMOTE_GRACE: Duration = Duration::from_secs(20);
/// Of a plan, and of what an engine says of itself.
const RECORDED_TEXT_BYTES: usize = 1 << 20;

/// A request's id with its outcome.
pub type Reply = (u64, Result<Executed, Fault>);

/// Where the engine is to blame, a method's error is a [`Fault`].
pub struct Session {
    pub process: Process,
    pub launch: Box<Launch>,
    pub opened: Opened,
    pub register_seconds: f64,
    /// What a local engine wrote to files and pipes during its last query.
    pub bytes_written: Option<u64>,
    timeout: Duration,
}

impl Session {
    /// Starts the engine, and registers `tables`. Each query may take `timeout`.
    pub fn start(launch: Box<Launch>, tables: &[Table], timeout: Duration) -> Result<Self> {
        let grace = if launch.is_local() { LOCAL_GRACE } else { REMOTE_GRACE };
        let cgroup = launch.total_memory().map(Cgroup::new).transpose();
        let cgroup = cgroup.map_err(|error| Fault::unsupported(format!("`total_memory`: {error:#}")))?;
        let process = launch.command().and_then(|command| Process::spawn(command, grace, cgroup));
        let process = process.map_err(|error| Fault::error(launch.redact(&format!("{error:#}"))))?;
        let mut session =
            Self { process, launch, opened: Opened::default(), register_seconds: 0.0, bytes_written: None, timeout };
        let patience = timeout.max(LEAST_SETUP_TIMEOUT);
        let open = session.launch.open_for(tables).map_err(Fault::from)?;
        let clean_up = [&open.sql.unregister[..], &open.sql.close].concat().join("; ");
        let Outcome::Opened(opened) = session.set_up(Operation::Open(open), patience)? else {
            return unexpected("open");
        };
        let settings = opened.settings.iter().map(|(name, value)| name.len() + value.len());
        if opened.engine_version.len() + settings.sum::<usize>() > RECORDED_TEXT_BYTES {
            bail!(Fault::error("the engine's version and settings take over 1 MiB: report fewer settings"));
        }
        session.opened = session.launch.recorded(opened);
        if !session.launch.is_local() && !clean_up.is_empty() {
            let clean_up = session.launch.redact(&clean_up);
            session.process.loose_end =
                Some(format!("the engine did not finish cleaning up. On its server, run: {clean_up}"));
        }
        for table in tables {
            let register = session.launch.register(table).map_err(Fault::from)?;
            let start = Instant::now();
            session.set_up(Operation::Register(register), patience).map_err(about("registering", table))?;
            session.register_seconds += start.elapsed().as_secs_f64();
            if let Some(load) = session.launch.load(table).map_err(Fault::from)? {
                // It takes as long as the table is large.
                session.set_up(Operation::Load(load), Duration::MAX).map_err(about("loading", table))?;
            }
        }
        Ok(session)
    }

    /// Asks for a step of the start. An engine that fails it for lack of a connector is unsupported, not broken.
    fn set_up(&mut self, step: Operation, patience: Duration) -> Result<Outcome> {
        self.ask(step, patience).map_err(|error| {
            let remedy = error.downcast_ref::<Fault>().and_then(|fault| self.launch.missing_connector(&fault.message));
            remedy.map_or(error, |remedy| Fault::unsupported(remedy).into())
        })
    }

    pub fn is_broken(&self) -> bool {
        self.process.is_broken()
    }

    /// The processes that do the engine's work, if they are on this machine.
    pub fn local_processes(&self) -> Vec<u32> {
        if self.launch.is_local() { os::process_tree(self.process.id()) } else { Vec::new() }
    }

    /// Runs a query, and adds the CPU time and peak memory of a local engine that gives none itself.
    pub fn query(&mut self, sql: &str) -> Result<Executed> {
        let watched = self.local_processes();
        let cpu =
            || watched.iter().map(|&id| os::cpu_time(id)).sum::<Option<Duration>>().filter(|_| !watched.is_empty());
        let has_peak = !watched.is_empty() && watched.iter().all(|&id| os::reset_peak_memory(id));
        let written = || watched.iter().map(|&id| os::bytes_written(id)).sum::<Option<u64>>();
        let (before, written_before) = (cpu(), written().filter(|_| !watched.is_empty()));
        let Outcome::Executed(mut executed) = self.ask(Operation::Query { sql: sql.to_owned() }, self.timeout)? else {
            return unexpected("query");
        };
        executed.cpu_seconds = executed.cpu_seconds.or_else(|| Some(cpu()?.checked_sub(before?)?.as_secs_f64()));
        let peak = || watched.iter().map(|&id| os::peak_memory(id)).sum::<Option<u64>>().filter(|_| has_peak);
        executed.peak_memory_bytes = executed.peak_memory_bytes.or_else(peak);
        self.bytes_written = written_before.and_then(|before| written()?.checked_sub(before));
        Ok(executed)
    }

    /// Starts a query, whose reply [`Self::receive`] gives.
    pub fn submit(&mut self, sql: &str) -> Result<u64> {
        self.process.send(Operation::Query { sql: sql.to_owned() })
    }

    pub fn cancel(&mut self, id: u64) -> Result<()> {
        self.process.send(Operation::Cancel { target: id }).map(drop)
    }

    pub fn receive(&mut self, wait: Duration) -> Result<Option<Reply>> {
        match self.process.receive(wait, |text| self.launch.redact(text))? {
            Some((id, Ok(Outcome::Executed(executed)))) => Ok(Some((id, Ok(executed)))),
            Some((id, Err(fault))) => Ok(Some((id, Err(fault)))),
            Some(_) => unexpected("query"),
            None => Ok(None),
        }
    }

    /// The answer to a query of the harness's own, which is not timed.
    pub fn answer(&mut self, sql: &str) -> Result<Answer> {
        let query = Operation::Query { sql: sql.to_owned() };
        let Outcome::Executed(executed) = self.ask(query, self.timeout.max(LEAST_SETUP_TIMEOUT))? else {
            return unexpected("query");
        };
        Ok(Answer::decode(&executed.result).map_err(|error| Fault::error(format!("{error:#}")))?)
    }

    pub fn explain(&mut self, sql: &str) -> Result<String> {
        match self.ask(Operation::Explain { sql: sql.to_owned() }, self.timeout)? {
            Outcome::Plan(plan) => Ok(excerpt(&plan, RECORDED_TEXT_BYTES, |text| self.launch.redact(text))),
            _ => unexpected("explain"),
        }
    }

    /// Lets an endless query time out `after` a while, and gives the time that it then took to stop, if it did.
    pub fn time_to_cancel(&mut self, sql: &str, after: Duration, patience: Duration) -> Result<Option<Duration>> {
        let Err(error) = self.ask(Operation::Query { sql: sql.to_owned() }, after) else {
            bail!(Fault::error("the engine answered a query that should take days"));
        };
        let fault: Fault = error.downcast()?;
        ensure!(fault.status == Status::Timeout, fault);
        let start = Instant::now();
        Ok(self.process.obeys_cancel(patience).then(|| start.elapsed()))
    }

    fn ask(&mut self, operation: Operation, timeout: Duration) -> Result<Outcome> {
        self.process.ask(operation, timeout, |text| self.launch.redact(text))
    }
}

/// Puts the step and its table in front of a fault's message.
fn about(step: &str, table: &Table) -> impl FnOnce(anyhow::Error) -> anyhow::Error {
    move |error| match error.downcast::<Fault>() {
        Ok(fault) => Fault { message: format!("{step} `{}`: {}", table.name, fault.message), ..fault }.into(),
        Err(other) => other,
    }
}

fn unexpected<T>(request: &str) -> Result<T> {
    bail!(Fault::error(format!("the engine broke the protocol: its response does not belong to `{request}`")))
}
