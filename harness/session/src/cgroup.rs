//! A memory limit that the kernel enforces on an engine and on the page cache that it fills.

mod parent;

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use layoutbench_storage::os::cgroup::{Files, V2, find_own};

/// Removes the cgroup `$0` once the pipe from the harness has closed and the engine has gone.
const REMOVER: &str = r#"read line; n=0; until rmdir "$0" || [ $n = 500 ]; do n=$((n + 1)); sleep 0.02; done"#;

/// A new cgroup, in which the limits on the harness's memory and cores still hold. No other one's limits are changed.
pub struct Cgroup {
    path: PathBuf,
    files: &'static Files,
    /// A process of its own, so that not even `kill -9` leaves the cgroup behind.
    remover: Child,
}

impl Cgroup {
    pub fn new(bytes: u64) -> Result<Self> {
        let (own, files) = find_own().context("this system has no memory cgroups")?;
        let own = if *files == V2 { parent::prepare(|| Some(find_own()?.0))? } else { own };
        let path = own.join(format!("layoutbench-{:016x}", rand::random::<u64>()));
        fs::create_dir(&path).with_context(|| format!("cannot create a cgroup in {}", own.display()))?;
        let mut remover = Command::new("/bin/sh");
        remover.args(["-c", REMOVER]).arg(&path).process_group(0);
        remover.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let remover = remover.spawn().inspect_err(|_| drop(fs::remove_dir(&path))).context("starting /bin/sh")?;

        let cgroup = Self { path, files, remover };
        let has = |file: &&&str| cgroup.path.join(file).exists();
        ensure!(has(&&files.limit), "{} does not pass the memory controller on to its children", own.display());
        cgroup.set(files.limit, bytes)?;
        files.off.iter().filter(has).try_for_each(|file| cgroup.set(file, 0))?;
        Ok(cgroup)
    }

    /// Fails, with the reason, unless a process can be started in a cgroup here.
    pub fn probe() -> Result<()> {
        let (cgroup, mut command) = (Self::new(1 << 30)?, Command::new("/bin/sh"));
        cgroup.admit(command.args(["-c", ":"]))?;
        command.status().map(drop).context("cannot start a process in a cgroup")
    }

    /// Makes `command` start inside, so that all of its memory is counted.
    pub(crate) fn admit(&self, command: &mut Command) -> Result<()> {
        let mut members = File::options().write(true).open(self.path.join("cgroup.procs"))?;
        // SAFETY: between fork and exec this makes one `write` call, and neither allocates nor locks.
        unsafe { command.pre_exec(move || members.write_all(b"0")) };
        Ok(())
    }

    /// Whether the kernel has ended a process for want of memory.
    pub(crate) fn has_killed(&self) -> bool {
        let events = fs::read_to_string(self.path.join(self.files.events)).unwrap_or_default();
        events.lines().any(|line| line.strip_prefix("oom_kill ").is_some_and(|count| count != "0"))
    }

    fn set(&self, file: &str, value: u64) -> Result<()> {
        fs::write(self.path.join(file), value.to_string()).with_context(|| format!("cannot set a cgroup's {file}"))
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        // Waiting closes the remover's pipe.
        let _ = self.remover.wait();
    }
}
