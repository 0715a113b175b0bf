//! Where a cgroup with a memory limit may be created under cgroup v2.
//!
//! Only the root may both hold processes and limit its children, so the harness's own cgroup seldom does as it is.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::{fs, process};

use anyhow::{Context, Result, bail, ensure};
use layoutbench_storage::os;

/// An engine does not leave a cgroup that sets one of these, since it would escape the limit.
const LIMITS: [&str; 5] = ["memory.max", "memory.high", "cpu.max", "cpuset.cpus", "io.max"];
const REMEDY: &str = "start layoutbench with `systemd-run --user --scope -p Delegate=yes`, or as the only process of a \
                      container that may write to /sys/fs/cgroup";
/// Once the harness has ended, leaves the cgroup `$0` as it was, and removes its child `$1`.
const RESTORER: &str = r#"read line; echo -memory > "$0/cgroup.subtree_control"; echo 0 > "$0/cgroup.procs"
n=0; until rmdir "$1" || [ $n = 500 ]; do n=$((n + 1)); sleep 0.02; done"#;

/// They wait for this process to end. The lock also keeps two threads from moving it at once.
static RESTORERS: Mutex<Vec<Child>> = Mutex::new(Vec::new());

#[derive(Debug, PartialEq)]
enum Parent {
    /// It passes the memory controller on already.
    Ready(PathBuf),
    /// The harness's own cgroup, once the harness has moved to a child of it.
    AfterMoving,
}

/// The cgroup to create an engine's in. `find_own` gives the harness's own, which this may change.
pub fn prepare(find_own: impl FnOnce() -> Option<PathBuf>) -> Result<PathBuf> {
    let mut restorers = RESTORERS.lock().unwrap_or_else(PoisonError::into_inner);
    let own = find_own().context("this system has no memory cgroups")?;
    let user = fs::metadata("/proc/self")?.uid();
    match choose(&own, &os::process_tree(process::id()), |cgroup| is_delegated(cgroup, user))? {
        Parent::Ready(parent) => Ok(parent),
        Parent::AfterMoving => {
            restorers.push(move_down(&own).with_context(|| format!("cannot divide {}: {REMEDY}", own.display()))?);
            Ok(own)
        }
    }
}

fn choose(own: &Path, own_processes: &[u32], is_delegated: impl Fn(&Path) -> bool) -> Result<Parent> {
    let passes_memory_on = |cgroup: &Path| lists_memory(cgroup, "cgroup.subtree_control");
    if passes_memory_on(own) {
        return Ok(Parent::Ready(own.into()));
    }
    ensure!(lists_memory(own, "cgroup.controllers"), "{} has no memory controller: {REMEDY}", own.display());
    let is_alone = members(own).iter().all(|pid| own_processes.contains(pid));
    if is_alone && is_delegated(own) {
        // The cgroup above may be delegated too, but then nothing has to move.
        if !own.parent().is_some_and(&is_delegated) || sets_limit(own) {
            return Ok(Parent::AfterMoving);
        }
    }
    match own.parent().filter(|&above| passes_memory_on(above) && is_delegated(above)) {
        Some(above) if !sets_limit(own) => Ok(Parent::Ready(above.into())),
        _ if is_delegated(own) => bail!("other programs share the cgroup {}: {REMEDY}", own.display()),
        _ => bail!("the cgroup {} is not delegated to this user: {REMEDY}", own.display()),
    }
}

/// Root can write to any cgroup, so for root it takes systemd's mark, or the top of a container's own namespace.
fn is_delegated(cgroup: &Path, user: u32) -> bool {
    let is_owned = fs::metadata(cgroup.join("cgroup.procs")).is_ok_and(|file| file.uid() == user);
    let is_marked = |cgroup: &Path| {
        ["user.delegate", "trusted.delegate"]
            .iter()
            .any(|name| os::attribute(cgroup, name).is_some_and(|it| it == b"1"))
    };
    // The machine's real root has no type.
    let is_namespace_top = cgroup.join("cgroup.type").exists()
        && !cgroup.parent().is_some_and(|above| above.join("cgroup.procs").exists());
    is_owned && (user != 0 || is_namespace_top || cgroup.ancestors().any(is_marked))
}

/// Moves the harness's processes to a new child of `own`, so that `own` can pass the memory controller on.
fn move_down(own: &Path) -> Result<Child> {
    let leaf = own.join(format!("layoutbench-{}", process::id()));
    fs::create_dir(&leaf)?;
    let mut restorer = Command::new("/bin/sh");
    restorer.args(["-c", RESTORER]).arg(own).arg(&leaf).process_group(0);
    restorer.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut restorer = restorer.spawn().inspect_err(|_| drop(fs::remove_dir(&leaf)))?;

    let own_processes = os::process_tree(process::id());
    let move_all = |from: &Path, to: &Path| {
        // One may have ended meanwhile. One that stays makes the kernel refuse the controller.
        for pid in members(from).iter().filter(|pid| own_processes.contains(pid)) {
            let _ = fs::write(to.join("cgroup.procs"), pid.to_string());
        }
    };
    move_all(own, &leaf);
    if let Err(error) = fs::write(own.join("cgroup.subtree_control"), "+memory") {
        move_all(&leaf, own);
        // Waiting closes the restorer's pipe.
        let _ = restorer.wait();
        return Err(error.into());
    }
    Ok(restorer)
}

fn read(cgroup: &Path, file: &str) -> String {
    fs::read_to_string(cgroup.join(file)).unwrap_or_default()
}

fn lists_memory(cgroup: &Path, file: &str) -> bool {
    read(cgroup, file).split_whitespace().any(|controller| controller == "memory")
}

fn members(cgroup: &Path) -> Vec<u32> {
    read(cgroup, "cgroup.procs").lines().filter_map(|pid| pid.parse().ok()).collect()
}

fn sets_limit(cgroup: &Path) -> bool {
    LIMITS.iter().any(|file| read(cgroup, file).split_whitespace().next().is_some_and(|value| value != "max"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The choice for the process 7 in `above/own`, which are ordinary folders with a cgroup's files.
    fn choice(files: &[(&str, &str)], delegated: &[&str]) -> String {
        let top = std::env::temp_dir().join(format!("layoutbench-{:016x}", rand::random::<u64>()));
        let own = top.join("above/own");
        fs::create_dir_all(&own).unwrap();
        let usual = [
            ("../cgroup.subtree_control", "cpu memory\n"),
            ("cgroup.controllers", "cpu memory\n"),
            ("cgroup.procs", "7\n"),
            ("cpu.max", "max 100000\n"),
        ];
        usual.iter().chain(files).for_each(|(file, text)| fs::write(own.join(file), text).unwrap());
        let chosen = choose(&own, &[7], |cgroup| delegated.iter().any(|name| cgroup.ends_with(name)));
        fs::remove_dir_all(top).unwrap();
        match chosen {
            Ok(Parent::Ready(parent)) => parent.file_name().unwrap().display().to_string(),
            Ok(Parent::AfterMoving) => "move".into(),
            Err(error) => error.to_string(),
        }
    }

    const SHARED: (&str, &str) = ("cgroup.procs", "3\n7\n");
    const LIMITED: (&str, &str) = ("memory.max", "1000000\n");

    #[test]
    fn a_delegated_cgroup_is_used() {
        assert_eq!(choice(&[SHARED, ("cgroup.subtree_control", "memory\n")], &[]), "own");
        assert_eq!(choice(&[SHARED], &["above", "own"]), "above");
        assert_eq!(choice(&[], &["above", "own"]), "above");
        assert_eq!(choice(&[], &["own"]), "move");
        assert_eq!(choice(&[LIMITED], &["above", "own"]), "move");
    }

    #[test]
    fn no_other_program_is_moved_and_no_limit_escaped() {
        assert!(choice(&[SHARED], &["own"]).contains("other programs share"));
        assert!(choice(&[SHARED, LIMITED], &["above", "own"]).contains("other programs share"));
        assert!(choice(&[], &[]).contains("not delegated"));
        assert!(choice(&[("cgroup.controllers", "pids\n")], &["own"]).contains("no memory controller"));
    }
}
