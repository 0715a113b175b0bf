//! One load on one configuration, and the files that hold its requests.

use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use hdrhistogram::serialization::V2DeflateSerializer;
use hdrhistogram::serialization::interval_log::IntervalLogWriterBuilder;
use itertools::Itertools;
use layoutbench_results::{Config, Contention, Status, histogram, replace_file};
use layoutbench_spec::format::{counted, significant};
use serde::{Deserialize, Serialize};

pub const FOLDER: &str = "load";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Load {
    /// A closed loop: each user waits for an answer before the next query.
    Users(usize),
    /// An open loop: this many requests arrive each second, whatever the engine does.
    Rate(f64),
}

impl Load {
    /// The users or the rate.
    pub fn size(self) -> f64 {
        match self {
            Self::Users(users) => users as f64,
            Self::Rate(rate) => rate,
        }
    }

    pub fn is_closed(self) -> bool {
        matches!(self, Self::Users(_))
    }
}

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Users(users) => f.write_str(&counted(users, "user")),
            Self::Rate(rate) => write!(f, "{} queries a second", significant(rate)),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    pub number: usize,
    #[serde(flatten)]
    pub config: Config,
    pub load: Load,
    pub started: DateTime<Utc>,
    /// The subfolder of the study that holds its requests.
    #[serde(default = "usual_folder")]
    pub folder: String,
    /// The most that the engine's processes held. Unknown for a server that does not tell.
    pub peak_memory_bytes: Option<u64>,
    /// What else the machine did meanwhile. Unknown for a server.
    pub contention: Option<Contention>,
    /// The earlier attempts that were set aside because other programs disturbed them.
    #[serde(default)]
    pub repeats: usize,
}

fn usual_folder() -> String {
    FOLDER.into()
}

/// One line of a step's file. Times are seconds from the step's start.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    pub query: String,
    pub status: Status,
    /// When it should have started. Its latency counts from here.
    pub due: f64,
    pub sent: f64,
    pub ended: f64,
    /// By the engine's own clock. `None` unless the answer was right.
    pub seconds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl Request {
    pub fn latency(&self) -> f64 {
        self.ended - self.due
    }

    pub(super) fn write(&self, file: &mut impl Write) -> Result<()> {
        serde_json::to_writer(&mut *file, self)?;
        Ok(file.write_all(b"\n")?)
    }
}

impl Step {
    /// A step that is about to be taken.
    pub fn new(number: usize, config: Config, load: Load, folder: &str) -> Self {
        Self {
            number,
            config,
            load,

            started: Utc::now(),
            folder: folder.into(),
            peak_memory_bytes: None,
            contention: None,
            repeats: 0,
        }
    }

    pub fn is_disturbed(&self) -> bool {
        self.contention.as_ref().is_some_and(Contention::is_busy)
    }

    pub(super) fn path(&self, study: &Path, extension: &str) -> PathBuf {
        study.join(&self.folder).join(format!("step-{:03}.{extension}", self.number))
    }

    /// In the order in which they ended.
    pub fn requests(&self, study: &Path) -> Result<Vec<Request>> {
        let path = self.path(study, "jsonl");
        let read = || -> Result<_> {
            BufReader::new(File::open(&path)?).lines().map(|line| Ok(serde_json::from_str(&line?)?)).collect()
        };
        read().with_context(|| format!("reading {}", path.display()))
    }

    /// Writes the latencies as an HdrHistogram log, with one histogram for each second.
    pub fn write_log(&self, study: &Path, requests: &[Request]) -> Result<()> {
        replace_file(&self.path(study, "hlog"), |mut file| {
            let mut serializer = V2DeflateSerializer::new();
            let mut log = IntervalLogWriterBuilder::new()
                .add_comment(&format!("{}, {}: nanoseconds from the intended start", self.config, self.load))
                .with_start_time(self.started.into())
                .with_base_time(self.started.into())
                .with_max_value_divisor(1e6)
                .begin_log_with(&mut file, &mut serializer)?;
            if requests.iter().any(|request| request.status != Status::Ok) {
                return Ok(
                    log.write_comment("Requests failed, so there are no latencies: the others are the fast ones")?
                );
            }
            for (second, requests) in &requests.iter().chunk_by(|request| request.ended as u64) {
                let latencies = histogram(requests.map(Request::latency));
                log.write_histogram(&latencies, Duration::from_secs(second), Duration::from_secs(1), None)?;
            }
            Ok(())
        })
    }
}
