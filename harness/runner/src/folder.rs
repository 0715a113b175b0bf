//! Choosing a run's folder: a new one, or the unfinished run of the same plan.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use chrono::Utc;
use layoutbench_results::{
    Config, ConfigRecord, DRAFT_FILE, FORMAT_VERSION, Machine, RECORD_FILE, Run, RunRecord, SAMPLES_FILE,
};
use layoutbench_spec::{Hidden, ResultVersion, Workload, file_name};
use layoutbench_storage as storage;
use layoutbench_storage::os;

use crate::Plan;

/// A folder that only this process writes to, and the run in it.
pub struct RunFolder {
    pub(crate) path: PathBuf,
    pub(crate) run: Run,
    _lock: File,
}

impl RunFolder {
    /// Takes `path` for the run of `plan`. It must be new, empty, or hold a run of the same plan that was
    /// interrupted or fell short of its precision.
    pub fn at(path: &Path, plan: &Plan) -> Result<Self> {
        let path = storage::disk_path(path).context("results go to a folder on disk; only --data can be on a store")?;
        let shown = path.display();
        plan.require_apart(path)?;
        fs::create_dir_all(path).with_context(|| format!("creating {shown}"))?;
        let lock = File::open(path)?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another run is writing to {shown}: wait for it, or choose another --out");
        }
        let mut run = Run { record: new_record(plan)?, samples: Vec::new() };
        if path.join(RECORD_FILE).exists() {
            let stored = Run::load(path)?;
            ensure!(
                stored.record.finished.is_none() || stored.record.shortfall.is_some(),
                "{shown} holds a finished run: choose another --out, or redraw it with `layoutbench report {shown}`"
            );
            if let Some(what) = difference(&stored.record, &run.record) {
                bail!("{shown} holds an unfinished run, but {what} changed since: choose another --out, or delete it");
            }
            let record = RunRecord { workload: run.record.workload, finished: None, shortfall: None, ..stored.record };
            run = Run { record, ..stored };
        } else {
            // A run writes its empty samples before its record.
            let is_leftover = |entry: &fs::DirEntry| {
                let is_empty = entry.metadata().is_ok_and(|file| file.len() == 0);
                entry.file_name() == DRAFT_FILE || (entry.file_name() == SAMPLES_FILE && is_empty)
            };
            let is_free = fs::read_dir(path)?.all(|entry| entry.as_ref().is_ok_and(is_leftover));
            ensure!(is_free, "{shown} holds other files: give --out a new or empty folder");
        }
        Ok(Self { path: path.to_owned(), run, _lock: lock })
    }

    /// The latest unfinished run of `plan` below `root`, or a new folder there.
    pub fn below(root: &Path, plan: &Plan) -> Result<Self> {
        let name = file_name(&plan.workload.name);
        let is_ours = |entry: &fs::DirEntry| entry.file_name().to_string_lossy().starts_with(&name);
        let entries = fs::read_dir(root).into_iter().flatten().flatten().filter(is_ours);
        let mut earlier: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        earlier.sort();
        let is_unfinished = |path: &&PathBuf| RunRecord::load(path).is_ok_and(|record| record.finished.is_none());
        if let Some(folder) = earlier.iter().rev().filter(is_unfinished).find_map(|path| Self::at(path, plan).ok()) {
            return Ok(folder);
        }
        Self::new_below(root, plan)
    }

    /// A new folder below `root`, named by the workload and the time.
    pub fn new_below(root: &Path, plan: &Plan) -> Result<Self> {
        Self::at(&new_path_below(root, &plan.workload.name), plan)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The samples that an earlier, interrupted run took.
    pub fn earlier_samples(&self) -> usize {
        self.run.samples.len()
    }
}

impl Drop for RunFolder {
    /// A run that failed before its first sample leaves no empty folder. This fails on any other.
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.path);
    }
}

/// A path with nothing at it yet, named by a workload and the time.
pub fn new_path_below(root: &Path, workload: &str) -> PathBuf {
    let stem = format!("{}-{}", file_name(workload), Utc::now().format("%Y%m%d-%H%M%S"));
    let mut path = root.join(&stem);
    for number in 2.. {
        if !path.exists() {
            break;
        }
        path = root.join(format!("{stem}-{number}"));
    }
    path
}

fn new_record(plan: &Plan) -> Result<RunRecord> {
    let record = |config: &Config| ConfigRecord {
        config: config.clone(),
        program: plan.program(config),
        ..ConfigRecord::default()
    };
    Ok(RunRecord {
        version: ResultVersion::new(FORMAT_VERSION),
        layoutbench_version: env!("CARGO_PKG_VERSION").to_owned(),
        started: Utc::now(),
        workload: plan.recorded_workload()?,
        machine: Machine {
            os: format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
            cpu: os::cpu_model().unwrap_or_default(),
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            memory_bytes: os::total_memory(),
        },
        queries: plan.suite.queries.clone(),
        configs: plan.configs.iter().map(record).collect(),
        ..RunRecord::default()
    })
}

/// What keeps the samples of the two from being mixed. Workloads are compared as stored: hidden values by their fingerprints.
fn difference(stored: &RunRecord, wanted: &RunRecord) -> Option<&'static str> {
    let text = |record: &RunRecord| {
        let any_budget = Workload { budget: None, precision: None, ..record.workload.clone() };
        serde_json::to_string(&(record.workload.has_fixed_runs(), any_budget)).ok()
    };
    let mut programs = stored.configs.iter().zip(&wanted.configs);
    // An engine that never started has no samples to mix up, and may have been installed since.
    let has_same_programs =
        programs.all(|(old, new)| old.engine_version.is_none() || old.program.is_none() || old.program == new.program);
    let shown = |record| text(record).map(|text| Hidden::without_fingerprints(&text));
    let checks = [
        ("the workload", shown(stored) == shown(wanted)),
        ("a hidden value of the workload, or the key of its fingerprint,", text(stored) == text(wanted)),
        ("a query", stored.queries == wanted.queries),
        ("an engine's program", has_same_programs),
        ("the machine", stored.machine == wanted.machine),
        ("layoutbench's version", stored.layoutbench_version == wanted.layoutbench_version),
    ];
    checks.into_iter().find(|(_, same)| !same).map(|(what, _)| what)
}
