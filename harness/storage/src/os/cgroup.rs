//! The memory cgroup that this process is in.

use std::fs;
use std::path::{Path, PathBuf};

/// The files of one version of cgroups.
#[derive(Debug, PartialEq)]
pub struct Files {
    pub limit: &'static str,
    /// Each is set to 0, so that the engine neither swaps nor is left to hang at its limit.
    pub off: &'static [&'static str],
    pub events: &'static str,
}

const V1: Files = Files {
    limit: "memory.limit_in_bytes",
    off: &["memory.swappiness", "memory.oom_control"],
    events: "memory.oom_control",
};
pub const V2: Files = Files { limit: "memory.max", off: &["memory.swap.max"], events: "memory.events" };

/// The lowest memory limit of this process's cgroup and those above it, as in a container.
pub fn own_limit() -> Option<u64> {
    let (own, files) = find_own()?;
    own.ancestors().filter_map(|path| fs::read_to_string(path.join(files.limit)).ok()?.trim().parse().ok()).min()
}

pub fn find_own() -> Option<(PathBuf, &'static Files)> {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    own_cgroup(&read("/proc/self/cgroup"), &read("/proc/self/mountinfo"))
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
