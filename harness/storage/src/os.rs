//! Every call that only Linux has, each with what other systems do instead.

pub mod cgroup;
pub mod load;
pub mod tripwire;
mod watch;

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use rustix::fs::{CWD, RenameFlags};
use rustix::io::Errno;
pub use watch::Watch;

/// From this many files on, one flush of the file system is cheaper than one for each.
#[cfg(target_os = "linux")]
const MANY_FILES: usize = 64;

/// Swaps two folders in one step. The error is [`ErrorKind::Unsupported`] where the file system cannot.
pub fn exchange(a: &Path, b: &Path) -> io::Result<()> {
    rustix::fs::renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE).map_err(|error| match error {
        Errno::INVAL | Errno::NOSYS | Errno::NOTSUP => ErrorKind::Unsupported.into(),
        error => error.into(),
    })
}

/// Renames without replacing; the error is [`ErrorKind::AlreadyExists`] if the name is taken.
pub fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    match rustix::fs::renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        // File systems that lack the flag leave a moment between looking and renaming.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => match fs::symlink_metadata(to) {
            Ok(_) => Err(ErrorKind::AlreadyExists.into()),
            Err(_) => fs::rename(from, to),
        },
        result => Ok(result?),
    }
}

/// Makes these files and folders, which lie on one file system, survive a power cut.
pub fn sync_all(paths: &[impl AsRef<Path>]) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if paths.len() >= MANY_FILES {
        return Ok(rustix::fs::syncfs(File::open(&paths[0])?)?);
    }
    paths.iter().try_for_each(|path| File::open(path)?.sync_all())
}

/// The bytes that an ordinary user can still write to the file system of `path`, which must exist.
pub fn free_space(path: &Path) -> io::Result<u64> {
    let status = rustix::fs::statvfs(path)?;
    Ok(status.f_bavail.saturating_mul(status.f_frsize))
}

/// Drops files from the page cache, and tells whether every page is confirmed to be gone.
pub fn evict(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> io::Result<bool> {
    let mut all_gone = true;
    for path in paths {
        all_gone &= evict_file(&File::open(path)?)?;
    }
    Ok(all_gone)
}

#[cfg(target_os = "linux")]
fn evict_file(file: &File) -> io::Result<bool> {
    let drop_pages = || -> io::Result<bool> {
        rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed)?;
        Ok(!has_cached_pages(file)?)
    };
    // Pages that are not yet on disk stay until they are written.
    Ok(drop_pages()? || (file.sync_data().is_ok() && drop_pages()?))
}

#[cfg(not(target_os = "linux"))]
fn evict_file(_: &File) -> io::Result<bool> {
    Ok(false)
}

/// The kernel calls every page cached if the caller may not write the file, which errs toward "warm".
#[cfg(target_os = "linux")]
fn has_cached_pages(file: &File) -> io::Result<bool> {
    use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};

    let length = usize::try_from(file.metadata()?.len()).map_err(io::Error::other)?;
    if length == 0 {
        return Ok(false);
    }
    let mut pages = vec![0_u8; length.div_ceil(rustix::param::page_size())];
    // SAFETY: the mapping is new, never read and removed again, and `pages` has a byte for each of its pages.
    unsafe {
        let address = mmap(std::ptr::null_mut(), length, ProtFlags::READ, MapFlags::SHARED, file, 0)?;
        let failure = (libc::mincore(address, length, pages.as_mut_ptr()) != 0).then(io::Error::last_os_error);
        munmap(address, length)?;
        failure.map_or(Ok(()), Err)?;
    }
    Ok(pages.iter().any(|page| page & 1 == 1))
}

/// Whether any process on this machine has the file open for writing. False where that cannot be known: for another
/// user's file, on a network file system, and on other systems.
#[cfg(target_os = "linux")]
pub fn is_open_for_writing(file: File) -> bool {
    use std::os::fd::AsRawFd;

    const F_SETSIG: libc::c_int = 10;
    /// NFS, CIFS and SMB2, which refuse leases for reasons of their own.
    const NETWORK_TYPES: [u32; 3] = [0x6969, 0xFF53_4D42, 0xFE53_4D42];

    // The kernel refuses a read lease while there is a writer. A granted one ends when `file` is dropped; should a
    // writer come first, it is announced by SIGURG, which is ignored, rather than by SIGIO, which would kill us.
    // SAFETY: both calls take an open descriptor and an integer.
    let refused = unsafe {
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG) == 0
            && libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) != 0
    };
    refused
        && io::Error::last_os_error().kind() == ErrorKind::WouldBlock
        && rustix::fs::fstatfs(&file).is_ok_and(|status| !NETWORK_TYPES.contains(&(status.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
pub fn is_open_for_writing(_: File) -> bool {
    false
}

/// The extended attributes that hold the POSIX access control lists of a file, and of a folder's future files.
pub const ACCESS_LISTS: [&str; 2] = ["system.posix_acl_access", "system.posix_acl_default"];

/// The other extended attributes that say who may use a file. They mean something only on its own file system.
pub const ACCESS_LABELS: [&str; 2] = ["system.nfs4_acl", "security.selinux"];

pub fn has_attributes(path: &Path) -> bool {
    rustix::fs::listxattr_query(path).is_ok_and(|length| length > 0)
}

/// The value of an extended attribute, if the file has it.
pub fn attribute(path: &Path, name: &str) -> Option<Vec<u8>> {
    let mut value = vec![0; rustix::fs::getxattr_query(path, name).ok()?];
    let length = rustix::fs::getxattr(path, name, &mut value[..]).ok()?;
    value.truncate(length);
    Some(value)
}

/// Sets an extended attribute, or removes it.
pub fn set_attribute(path: &Path, name: &str, value: Option<&[u8]>) -> io::Result<()> {
    match value {
        Some(value) => rustix::fs::setxattr(path, name, value, rustix::fs::XattrFlags::empty())?,
        None if attribute(path, name).is_some() => rustix::fs::removexattr(path, name)?,
        None => {}
    }
    Ok(())
}

/// Lets a pipe hold a mebibyte, so that its two ends take turns less often. A refusal only costs time.
#[cfg(target_os = "linux")]
pub fn widen_pipe(pipe: impl std::os::fd::AsFd) {
    use std::os::fd::AsRawFd;

    // SAFETY: the call takes an open descriptor and an integer.
    unsafe { libc::fcntl(pipe.as_fd().as_raw_fd(), libc::F_SETPIPE_SZ, 1 << 20) };
}

#[cfg(not(target_os = "linux"))]
pub fn widen_pipe(_: impl std::os::fd::AsFd) {}

/// The CPU time that all threads of a process have used, without its children's.
#[cfg(target_os = "linux")]
pub fn cpu_time(pid: u32) -> Option<Duration> {
    let pid = pid.try_into().ok()?;
    let mut clock = 0;
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: both calls only write to the local that they are given.
    let known =
        unsafe { libc::clock_getcpuclockid(pid, &mut clock) == 0 && libc::clock_gettime(clock, &mut time) == 0 };
    known.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

#[cfg(not(target_os = "linux"))]
pub fn cpu_time(_: u32) -> Option<Duration> {
    None
}

/// A process and its descendants. Other systems give the process alone.
pub fn process_tree(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children: String =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    let children = children.split_whitespace().filter_map(|child| child.parse().ok());
    std::iter::once(pid).chain(children.flat_map(process_tree)).collect()
}

/// A word that two processes share only if process ids mean the same to both: one boot, one namespace.
pub fn process_space() -> Option<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let namespace = fs::read_link("/proc/self/ns/pid").ok()?;
    Some(format!("{:016x}", xxhash_rust::xxh3::xxh3_64(format!("{boot}{}", namespace.display()).as_bytes())))
}

/// Lowers a process's peak resident memory to what it holds now, and tells whether that worked.
pub fn reset_peak_memory(pid: u32) -> bool {
    fs::write(format!("/proc/{pid}/clear_refs"), "5").is_ok()
}

/// A process's peak resident memory in bytes, since it started or since [`reset_peak_memory`].
pub fn peak_memory(pid: u32) -> Option<u64> {
    proc_bytes(&format!("/proc/{pid}/status"), "VmHWM")
}

/// The bytes that a process has written so far, to whatever kind of file.
pub fn bytes_written(pid: u32) -> Option<u64> {
    proc_field(&format!("/proc/{pid}/io"), "wchar")?.parse().ok()
}

pub fn cpu_model() -> Option<String> {
    proc_field("/proc/cpuinfo", "model name")
}

/// The machine's memory in bytes.
pub fn total_memory() -> Option<u64> {
    proc_bytes("/proc/meminfo", "MemTotal")
}

fn proc_bytes(file: &str, name: &str) -> Option<u64> {
    Some(proc_field(file, name)?.strip_suffix(" kB")?.parse::<u64>().ok()? * 1024)
}

fn proc_field(file: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let (_, value) = text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name)?;
    Some(value.trim().to_owned())
}
