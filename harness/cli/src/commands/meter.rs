use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use layoutbench_results::Traffic;
use layoutbench_runner::meter_command;
use layoutbench_spec::Storage;
use layoutbench_spec::format::{bytes, count, counted, dollars};
use serde_json::json;

use crate::Ending;
use crate::output::{JSON_VERSION, Output};

/// Serve a folder to any program as simulated S3, and count what it asks
///
/// The program finds the folder at s3://layoutbench/, through the usual AWS_ variables. With --json, its output goes to
/// standard error. The exit status is 1 if it fails.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  layoutbench meter data/by-date --storage s3-express -- python3 job.py s3://layoutbench/item")]
pub struct Args {
    /// The folder to serve, which must hold no symbolic link
    dir: PathBuf,
    /// The simulated store: `s3-standard`, `s3-express`, `hdfs`, `instant`, or a map as in a workload
    #[arg(long, value_name = "PROFILE", default_value = "s3-standard")]
    storage: Storage,
    #[command(flatten)]
    output: Output,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(self) -> Result<Ending> {
        let profile = self.storage.profile()?;
        let mut command = Command::new(&self.command[0]);
        if self.output.json {
            command.stdout(std::io::stderr());
        }
        let (status, reading) = meter_command(&self.dir, profile.clone(), command.args(&self.command[1..]))?;
        let traffic = Traffic::<f64>::from(reading.traffic);
        let cost = traffic.cost(&profile);
        let [list, head, get, throttled] = [traffic.list, traffic.head, traffic.get, traffic.throttled].map(count);
        let (size, files) = (bytes(traffic.bytes), counted(reading.files as usize, "file"));
        let (thousand, storage) = (dollars(cost * 1000.0), self.storage);
        let text = format!(
            "{list} LIST, {head} HEAD, {get} GET and {throttled} throttled requests read {size} from {files}. \
             On {storage}, 1,000 such runs cost {thousand}."
        );
        let json = json!({"version": JSON_VERSION, "requests": reading.traffic.requests(), "traffic": reading.traffic,
            "files_read": reading.files, "dollars": cost});
        self.output.print(text, || Ok(json.to_string()))?;
        Ok(Ending::finding_if(!status.success()))
    }
}
