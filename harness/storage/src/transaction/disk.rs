//! A transaction on a disk, where a folder is locked by the system and enters or leaves in one rename.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use itertools::Itertools;
use rayon::prelude::*;

use super::beside::{self, Beside, Outermost, SCRATCH};
use super::draft::{Draft, Part};
use crate::calls::deleters;
use crate::disguise::WORK_FOLDER;
use crate::file::unless_gone;
use crate::os;
use crate::rights::{Destination, Rights, copy_folder_rights};
use crate::shard::Shard;

/// Where a folder of tables has them staged.
const PARTIAL: &str = ".layoutbench-partial";
/// In a folder of tables. It stays, since a shard may be about to lock it.
const SHARDS_LOCK: &str = ".layoutbench-lock";
/// The most folders that one thread deletes in a row.
const BIN_SIZE: usize = 64;

/// A locked folder on disk, with a hidden one on the same file system to work in.
pub struct Workspace {
    /// The folder that is locked.
    pub root: PathBuf,
    /// What lies here outside `staging` outlives a kill.
    pub path: PathBuf,
    /// For things that are worthless once the run has ended, however it ends.
    staging: PathBuf,
    lock: Lock,
}

enum Lock {
    Tables { _files: Vec<File> },
    Table(Beside),
    Parts { _file: File },
}

impl Workspace {
    pub(super) fn for_tables(root: &Path, in_shards: bool, progress: &ProgressBar) -> Result<Self> {
        let lock = || -> io::Result<Vec<File>> {
            fs::create_dir_all(root)?;
            let shared = in_shards.then(|| lock_between_machines(&root.join(SHARDS_LOCK))).transpose()?;
            let folder = File::open(root)?;
            match folder.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    progress.set_message(format!("waiting for another process that writes to {}", root.display()));
                    folder.lock()?;
                }
                locked => locked?,
            }
            Ok([folder].into_iter().chain(shared).collect())
        };
        let lock = Lock::Tables { _files: lock().with_context(|| format!("cannot write to {}", root.display()))? };
        Self::new(root, root.join(PARTIAL), root.join(PARTIAL), lock)
    }

    pub(super) fn for_table(root: &Path, shard: Option<Shard>, outermost: Outermost) -> Result<Self> {
        let work = Beside::lock(root, shard, outermost)?;
        Self::new(root, work.path.clone(), work.path.join(SCRATCH), Lock::Table(work))
    }

    pub(super) fn for_parts(root: &Path, parts: &Path) -> Result<Self> {
        let file = beside::create_private(parts).and_then(|()| lock_between_machines(&parts.join("lock")));
        let lock = Lock::Parts { _file: file.with_context(|| format!("cannot lock {}", parts.display()))? };
        Self::new(root, parts.to_owned(), parts.join("whole"), lock)
    }

    fn new(root: &Path, path: PathBuf, staging: PathBuf, lock: Lock) -> Result<Self> {
        let workspace = Self { root: root.to_owned(), path, staging, lock };
        workspace.clear_staging()?;
        Ok(workspace)
    }

    /// Whether the file system can swap folders and link files.
    pub fn can_swap(&self) -> Result<bool> {
        let [a, b, file, link] = ["a", "b", "file", "link"].map(|name| self.staging.join(name));
        fs::create_dir_all(&a)
            .and_then(|()| fs::create_dir(&b))
            .and_then(|()| fs::write(&file, ""))
            .with_context(|| format!("cannot write in {}", self.path.display()))?;
        let can = match os::exchange(&a, &b) {
            Err(error) if error.kind() == ErrorKind::Unsupported => false,
            result => result.map(|()| fs::hard_link(&file, &link).is_ok())?,
        };
        self.clear_staging()?;
        Ok(can)
    }

    /// Whether entries can be renamed between `folder` and the work folder.
    pub fn can_rename_into(&self, folder: &Path) -> io::Result<bool> {
        beside::on_one_mount(folder, &self.path)
    }

    pub(super) fn staging(&self) -> Result<PathBuf> {
        fs::create_dir_all(&self.staging).with_context(|| format!("cannot create {}", self.staging.display()))?;
        Ok(self.staging.clone())
    }

    fn clear_staging(&self) -> Result<()> {
        let removed = unless_gone(fs::remove_dir_all(&self.staging));
        removed.map(drop).with_context(|| format!("cannot delete {}", self.staging.display()))
    }

    pub(super) fn refuse_runs_within(&self, hidden: impl Iterator<Item = PathBuf>) -> Result<()> {
        let Lock::Table(work) = &self.lock else { return Ok(()) };
        work.refuse_others(hidden.chain(beside::of_parts(&self.root)))
    }

    pub(super) fn is_vacant(&self, folder: &Path) -> Result<bool> {
        let entries = unless_gone(fs::read_dir(folder)).with_context(|| format!("cannot list {}", folder.display()))?;
        Ok(entries.into_iter().flatten().all(|entry| entry.is_ok_and(|entry| entry.path() == self.path)))
    }

    /// One rename, which never replaces a folder that has files, unless the work folder lies in `folder`.
    pub(super) fn publish(&self, draft: &Draft, folder: &Path) -> Result<()> {
        link(draft.parts, draft.folder)?;
        if let Some((table, folders)) = draft.original {
            copy_folder_rights(table, draft.folder, folders)?;
        }
        if self.path.starts_with(folder) {
            let entries: Vec<_> = fs::read_dir(draft.folder)?.try_collect()?;
            let move_in = |entry: &fs::DirEntry| os::rename_new(&entry.path(), &folder.join(entry.file_name()));
            return Ok(entries.iter().try_for_each(move_in)?);
        }
        // A folder that the user made for the result may be more private than the draft.
        if let Some(rights) = unless_gone(Rights::of_folder(folder))? {
            rights.give_to(draft.folder, Destination::Copy)?;
        }
        Ok(fs::rename(draft.folder, folder)?)
    }

    /// Each folder leaves in one rename, so that no reader finds half of it.
    ///
    /// They go into many bins, because the kernel deletes the entries of one folder one after another.
    pub(super) fn remove(
        &self,
        folders: &[PathBuf],
        kept: &Path,
        mut announce: impl FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        let (staging, deleters) = (self.staging()?, deleters(folders.len())?);
        let bin_size = (folders.len() / deleters.current_num_threads()).clamp(1, BIN_SIZE);
        let (sender, deletions) = mpsc::channel();
        deleters.in_place_scope(|scope| {
            for (start, batch) in (0..).step_by(bin_size).zip(folders.chunks(bin_size)) {
                deletions.try_iter().collect::<Result<()>>()?;
                // No draft has a hidden name.
                let bin = staging.join(format!(".{start}"));
                fs::create_dir(&bin).with_context(|| format!("cannot create {}", bin.display()))?;
                for (index, folder) in (start..).zip(batch) {
                    announce(index)?;
                    self.take_out(folder, &bin.join(index.to_string()), kept)?;
                }
                let sender = sender.clone();
                scope.spawn(move |_| {
                    let deleted = fs::remove_dir_all(&bin).with_context(|| format!("cannot delete {}", bin.display()));
                    sender.send(deleted).expect("the receiver outlives the scope");
                });
            }
            anyhow::Ok(())
        })?;
        deletions.try_iter().collect()
    }

    /// Moves `folder` away, and removes the folders below `kept` that this leaves empty.
    fn take_out(&self, folder: &Path, to: &Path, kept: &Path) -> Result<()> {
        unless_gone(os::rename_new(folder, to)).with_context(|| format!("cannot remove {}", folder.display()))?;
        // A parent that still holds something refuses to go.
        let mut parents = folder.ancestors().skip(1).take_while(|parent| *parent != kept && *parent != self.root);
        let _ = parents.try_for_each(fs::remove_dir);
        Ok(())
    }

    pub(super) fn remove_parts_folder(&self) -> Result<()> {
        if let Lock::Parts { .. } = self.lock {
            unless_gone(fs::remove_dir_all(&self.path))?;
        } else {
            // It refuses to go while a shard is at work in it.
            let _ = fs::remove_dir(self.root.join(WORK_FOLDER));
        }
        Ok(())
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // What cannot be removed now is hidden, and the next run tries again.
        let _ = self.clear_staging();
    }
}

/// Waits for a lock on a file, since one on a folder does not hold over NFS.
fn lock_between_machines(path: &Path) -> io::Result<File> {
    let file = File::options().append(true).create(true).open(path)?;
    file.lock().map(|()| file)
}

/// The parts stay whole, so that an interruption loses nothing.
fn link(parts: &[Part], draft: &Path) -> Result<()> {
    let files = parts
        .par_iter()
        .flat_map(|part| part.files.par_iter().map(|(path, _)| (part.folder.join(path), draft.join(path))));
    files.try_for_each(|(from, to)| {
        to.parent().map(fs::create_dir_all).transpose()?;
        fs::hard_link(&from, to).with_context(|| format!("cannot link {}; run its shard again", from.display()))
    })
}
