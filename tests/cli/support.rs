//! A scratch folder in which the binary runs.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use layoutbench_results::{Run, Sample};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_layoutbench");

pub struct Sandbox(TempDir);

pub struct Output {
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With `w.yaml`: 3,000 events, the folder `queries` made of `(stem, sql)`, and the lines of `more`.
    pub fn with_workload(queries: &[(&str, &str)], more: &str) -> Self {
        let sandbox = Self::new();
        for (stem, sql) in queries {
            sandbox.write(&format!("queries/{stem}.sql"), sql);
        }
        sandbox.write("w.yaml", &format!("dataset: events\nscale: 0.0003\nqueries: ./queries\n{more}\n"));
        sandbox
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn write(&self, relative: &str, text: &str) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    /// Makes the record of a run or a study look as it does after an interruption.
    pub fn mark_unfinished(&self, relative: &str) {
        let mut record: serde_json::Value = serde_json::from_str(&self.read(relative)).unwrap();
        record["finished"] = serde_json::Value::Null;
        self.write(relative, &record.to_string());
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command.args(args).current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    /// Runs the binary, and asserts its exit status.
    pub fn expect(&self, status: i32, args: &[&str]) -> Output {
        let output = self.command(args).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{args:?}\n{stdout}\n{stderr}");
        Output { stdout, stderr }
    }

    /// Runs the binary with `--json`, and parses all that it prints.
    pub fn json(&self, status: i32, args: &[&str]) -> serde_json::Value {
        serde_json::from_str(&self.expect(status, &[args, &["--json"]].concat()).stdout).unwrap()
    }

    /// Runs `w.yaml` into `out`, and loads the run.
    pub fn run(&self, status: i32, out: &str) -> (Run, Output) {
        let output = self.expect(status, &["run", "w.yaml", "--out", out]);
        (Run::load(&self.path(out)).unwrap(), output)
    }

    /// Writes `faulty.sh`: the embedded engine behind a shell `case` that sees each request first.
    pub fn write_faulty_engine(&self, cases: &str) {
        let filter =
            format!("while IFS= read -r line; do case \"$line\" in {cases} esac; printf '%s\\n' \"$line\"; done");
        self.write("faulty.sh", &format!("{filter} | '{BINARY}' serve\n"));
    }

    /// Writes `NAME.sh`: the embedded engine, with the figures that a shell `script` sets for each query.
    ///
    /// The script sees the request as `$line`, and the number of this process's earlier executions of it as `$earlier`.
    /// It sets `$seconds`, and may set `$memory`. Gives the engine's entry for a workload.
    pub fn write_scripted_engine(&self, name: &str, script: &str) -> String {
        let program = format!(
            r#"declare -A seen
coproc '{BINARY}' serve
while IFS= read -r line; do
  printf '%s\n' "${{line/'"arrow_streams":true'/'"arrow_streams":false'}}" >&"${{COPROC[1]}}"
  IFS= read -r reply <&"${{COPROC[0]}}" || exit
  sql=${{line#*'"sql"'}} memory=100000000
  earlier=${{seen[$sql]:-0}}
  seen[$sql]=$((earlier + 1))
  {script}
  printf '%s\n' "$reply" | sed -E 's/"seconds":[^,]*/"seconds":'"$seconds"'/; s/("peak_memory_bytes":)[^,]*/\1'$memory/
done
"#
        );
        self.write(&format!("{name}.sh"), &program);
        format!("{name}: {{command: [bash, ./{name}.sh]}}")
    }
}

/// The `engines` line for [`Sandbox::write_faulty_engine`].
pub const FAULTY_ENGINE: &str = "engines: {datafusion: {command: [sh, ./faulty.sh]}}";

pub fn measured(run: &Run) -> Vec<&Sample> {
    run.samples.iter().filter(|sample| !sample.warmup).collect()
}

/// Waits for another process to bring `condition` about.
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}
