//! The folder of a capacity study: `capacity.json`, and a subfolder for each run.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use chrono::{DateTime, Utc};
use layoutbench_results::{DRAFT_FILE, Run, RunRecord, replace_file};
use layoutbench_spec::{Query, ResultVersion, Workload};
use serde::{Deserialize, Serialize};

use crate::load::Step;
use crate::plan::Trial;
use crate::scale::Target;

const RECORD_FILE: &str = "capacity.json";
/// The version of `capacity.json`, of the load steps' files and of `summary.json`.
pub const FORMAT_VERSION: u32 = 1;

/// What the runs do not say themselves.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub version: ResultVersion,
    pub layoutbench_version: String,
    pub started: DateTime<Utc>,
    pub finished: Option<DateTime<Utc>>,
    /// With the studies that were asked for, and their defaults filled in.
    pub workload: Workload,
    pub queries: Vec<Query>,
    /// The load steps that are complete.
    pub steps: Vec<Step>,
    /// Why the memory study had no cgroup.
    pub no_cgroup: Option<String>,
    pub target: Option<Target>,
    /// The load steps that the plan has started.
    #[serde(default)]
    pub trials: Vec<Trial>,
    /// The shell command that resumes it, while it is unfinished.
    pub resume: Option<String>,
}

/// Whether `folder` holds a capacity study.
pub fn is_in(folder: &Path) -> bool {
    folder.join(RECORD_FILE).exists()
}

impl Record {
    pub fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(RECORD_FILE);
        let parse = |json: Vec<u8>| layoutbench_spec::parse_stored(&json, FORMAT_VERSION, "it is not a capacity study");
        (fs::read(&path).map_err(Into::into).and_then(parse)).with_context(|| format!("cannot read {}", path.display()))
    }

    /// What decides the measurements, as it is stored.
    fn request(&self) -> Result<serde_json::Value> {
        Ok(serde_json::to_value((&self.layoutbench_version, &self.workload, &self.queries))?)
    }
}

/// The run in `path`, finished or not, if it has started.
pub fn started_run(path: &Path) -> Result<Option<Run>> {
    path.join(layoutbench_results::RECORD_FILE).exists().then(|| Run::load(path)).transpose()
}

/// The run in `path`, if it has all of its samples.
pub fn finished_run(path: &Path) -> Result<Option<Run>> {
    let is_finished = path.join(layoutbench_results::RECORD_FILE).exists() && RunRecord::load(path)?.finished.is_some();
    is_finished.then(|| Run::load(path)).transpose()
}

/// A study's folder that only this process writes to.
pub struct Folder {
    pub path: PathBuf,
    pub record: Record,
    _lock: File,
}

impl Folder {
    /// `path` must be new, empty, or hold the same study unfinished.
    pub fn take(path: &Path, workload: Workload, queries: Vec<Query>) -> Result<Self> {
        let shown = path.display();
        fs::create_dir_all(path).with_context(|| format!("creating {shown}"))?;
        let lock = File::open(path)?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another study is writing to {shown}: wait for it, or choose another --out");
        }
        let mut record = Record {
            version: ResultVersion::new(FORMAT_VERSION),
            layoutbench_version: env!("CARGO_PKG_VERSION").to_owned(),
            started: Utc::now(),
            workload,
            queries,
            ..Record::default()
        };
        if is_in(path) {
            let stored = Record::load(path)?;
            ensure!(
                stored.finished.is_none(),
                "{shown} holds a finished study: choose another --out, or redraw it with `layoutbench report {shown}`"
            );
            ensure!(
                stored.request()? == record.request()?,
                "{shown} holds an unfinished study of another workload or release: choose another --out, or delete it"
            );
            record = stored;
        } else {
            let is_free = fs::read_dir(path)?.all(|entry| entry.is_ok_and(|entry| entry.file_name() == DRAFT_FILE));
            ensure!(is_free, "{shown} holds other files: give --out a new or empty folder");
        }
        let folder = Self { path: path.to_owned(), record, _lock: lock };
        folder.save()?;
        Ok(folder)
    }

    pub fn save(&self) -> Result<()> {
        replace_file(&self.path.join(RECORD_FILE), |file| Ok(serde_json::to_writer_pretty(file, &self.record)?))
    }
}
