//! A memory limit that the kernel enforces on an engine and on the page cache that it fills.

mod parent;

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Removes the cgroup `$0` once the pipe from the harness has closed and the engine has gone.
const REMOVER: &str = r#"read line; n=0; until rmdir "$0" || [ $n = 500 ]; do n=$((n + 1)); sleep 0.02; done"#;

/// The files of one version of cgroups.
#[derive(Debug, PartialEq)]
struct Files {
    limit: &'static str,
    /// Each is set to 0, so that the engine neither swaps nor is left to hang at its limit.
    off: &'static [&'static str],
    events: &'static str,
}

const V1: Files = Files {
    limit: "memory.limit_in_bytes",
    off: &["memory.swappiness", "memory.oom_control"],
    events: "memory.oom_control",
};
const V2: Files = Files { limit: "memory.max", off: &["memory.swap.max"], events: "memory.events" };

/// A new cgroup, in which the limits on the harness's memory and cores still hold. No other one's limits are changed.
pub struct Cgroup {
    path: PathBuf,
    files: &'static Files,
    /// A process of its own, so that not even `kill -9` leaves the cgroup behind.
    remover: Child,
}

/// The lowest memory limit of the harness's own cgroup and those above it, as in a container.
pub fn own_limit() -> Option<u64> {
    let (own, files) = find_own()?;
    own.ancestors().filter_map(|path| fs::read_to_string(path.join(files.limit)).ok()?.trim().parse().ok()).min()
}

fn find_own() -> Option<(PathBuf, &'static Files)> {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    own_cgroup(&read("/proc/self/cgroup"), &read("/proc/self/mountinfo"))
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

/// The folder of the process's memory cgroup. Where both versions are mounted, the controller belongs to the first.
fn own_cgroup(memberships: &str, mounts: &str) -> Option<(PathBuf, &'static Files)> {
    let find = |kind: &str, controller: &str| {
        let lists = |list: &str| list.split(',').any(|name| name == controller);
        let mut memberships = memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        let (_, own) = memberships.find(|(controllers, _)| lists(controllers))?;
        mounts.lines().find_map(|mount| {
            let fields: Vec<&str> = mount.split(' ').collect();
            let [_, _, _, root, point, .., found, _, options] = fields[..] else { return None };
            // A container sees only its part of the hierarchy, which starts at `root`.
            let below = Path::new(own).strip_prefix(root).ok()?;
            (found == kind && (controller.is_empty() || lists(options))).then(|| Path::new(point).join(below))
        })
    };
    find("cgroup", "memory").map(|path| (path, &V1)).or_else(|| Some((find("cgroup2", "")?, &V2)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNIFIED: &str = "46 36 0:42 / /sys/fs/cgroup/unified rw shared:9 - cgroup2 cgroup2 rw\n";

    #[test]
    fn the_memory_controller_is_found_in_either_version() {
        let mounts = format!(
            "{UNIFIED}37 36 0:33 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n\
             40 36 0:36 /docker/1f /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
        );
        assert_eq!(
            own_cgroup("4:memory:/docker/1f/job\n1:cpu:/\n0::/\n", &mounts),
            Some(("/sys/fs/cgroup/memory/job".into(), &V1))
        );
        assert_eq!(own_cgroup("0::/a:b\n", UNIFIED), Some(("/sys/fs/cgroup/unified/a:b".into(), &V2)));
        assert_eq!(own_cgroup("", ""), None);
    }
}
