//! Changing a folder so that a kill at any moment loses nothing, and nothing half-written looks whole.
//!
//! Beginning takes the lock, and finishes or clears away what an interrupted run left. New files are staged out of
//! readers' sight, and then published. Dropping discards what is still staged, and lets other runs in.

mod beside;
mod disk;
mod draft;
mod journal;
mod lease;
mod signals;
mod store;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indicatif::ProgressBar;

pub use self::beside::{Outermost, has_undeleted, work_beside};
pub use self::disk::Workspace;
pub use self::draft::{Draft, Overlap, Part};
pub use self::journal::Change;
pub use self::store::{WorkFolder, refuse_unfinished, refuse_unfinished_above};
use crate::disguise::WORK_FOLDER;
use crate::listing::files_below;
use crate::location::Location;
use crate::shard::Shard;

/// What the folder of a transaction is. That decides whether another run is waited for, and where a disk stages.
#[derive(Clone, Copy)]
pub enum Scope {
    /// Tables enter and leave it whole. Another run is waited for; if it is written `in_shards`, on any machine.
    Tables { in_shards: bool },
    /// One table, by its real path, which may be read meanwhile. Another run is an error, unless it is another `shard`
    /// of the same job.
    Table { shard: Option<Shard>, outermost: Outermost },
    /// A table or a partition that is yet to be made. A disk locks the `whole` table, by its real path.
    Copy { whole: Outermost, outermost: Outermost },
    /// A table to be made of what shards have written in its [`parts_folder`]. Another shard is waited for.
    Parts,
}

/// The right to change a folder, which no other layoutbench process has while this value lives.
pub struct Transaction(Backend);

enum Backend {
    Disk(Workspace),
    Store(Box<WorkFolder>),
}

/// The means that the storage has to replace some of a folder's files.
pub enum Commit<'a> {
    /// Renames from a work folder, and an exchange of folders if it [can swap](Workspace::can_swap).
    Renames(&'a Workspace),
    /// Copies and deletions, which a journal sees through.
    Journal(&'a mut WorkFolder),
}

/// The hidden folder in which shards write their parts of the table `out`.
pub fn parts_folder(out: &Path) -> Result<PathBuf> {
    let name = out.file_name().context("--out needs a folder's name")?.to_string_lossy();
    Ok(match Location::of(out)? {
        Location::Disk(_) => out.with_file_name(format!(".{name}.layoutbench-shards")),
        Location::Store(_) => out.join(WORK_FOLDER),
    })
}

impl Transaction {
    pub fn begin(folder: &Path, scope: Scope, progress: &ProgressBar) -> Result<Self> {
        Ok(Self(match Location::of(folder)? {
            Location::Disk(folder) => Backend::Disk(match scope {
                Scope::Tables { in_shards } => Workspace::for_tables(folder, in_shards, progress)?,
                Scope::Table { shard, outermost } => Workspace::for_table(folder, shard, outermost)?,
                Scope::Copy { whole, outermost } => Workspace::for_table(whole(folder), None, outermost)?,
                Scope::Parts => Workspace::for_parts(folder, &parts_folder(folder)?)?,
            }),
            Location::Store(_) => {
                let is_patient = !matches!(scope, Scope::Table { shard: None, .. } | Scope::Copy { .. });
                Backend::Store(Box::new(WorkFolder::open(folder, is_patient, progress)?))
            }
        }))
    }

    /// Fails if a run on a folder within the table is active or unfinished. `hidden` are the hidden names that a
    /// listing of the table has found, each after its folder.
    pub fn refuse_runs_within<'a>(&self, hidden: impl Iterator<Item = (&'a Path, &'a str)>) -> Result<()> {
        let mut work_folders = hidden.filter(|(_, name)| name.ends_with(WORK_FOLDER));
        match &self.0 {
            Backend::Disk(disk) => disk.refuse_runs_within(work_folders.map(|(folder, name)| folder.join(name))),
            Backend::Store(store) => work_folders.try_for_each(|(folder, _)| store.refuse_run_on(folder)),
        }
    }

    /// Whether the `folder` of a copy holds nothing, once what an interrupted run published of it is gone.
    pub fn vacate(&self, folder: &Path) -> Result<bool> {
        match &self.0 {
            Backend::Disk(disk) => disk.is_vacant(folder),
            Backend::Store(store) => store.vacate(),
        }
    }

    /// A hidden path, with nothing at it yet, at which to stage a file or a folder.
    pub fn stage(&self, name: &str) -> Result<PathBuf> {
        let staging = match &self.0 {
            Backend::Disk(disk) => disk.staging(),
            Backend::Store(store) => store.staging(),
        };
        Ok(staging?.join(name))
    }

    /// Moves a draft to `folder`, where nothing is yet.
    pub fn publish(&self, draft: &Draft, folder: &Path) -> Result<()> {
        match &self.0 {
            Backend::Disk(disk) => disk.publish(draft, folder),
            Backend::Store(store) => store.publish(draft, folder),
        }
    }

    pub fn commit(&mut self) -> Commit<'_> {
        match &mut self.0 {
            Backend::Disk(disk) => Commit::Renames(disk),
            Backend::Store(store) => Commit::Journal(store),
        }
    }

    /// Deletes a folder that is to be replaced: all of it even if this run is interrupted, or else none.
    pub fn discard(&self, folder: &Path) -> Result<()> {
        match &self.0 {
            Backend::Disk(disk) => disk.remove(&[folder.to_owned()], &disk.root, |_| Ok(())),
            Backend::Store(store) => store.discard(folder, &files_below(folder)?),
        }
    }

    /// Whether a draft outlives the [discarding](Self::discard) of the folder that it is to replace.
    pub fn can_stage_before_discarding(&self) -> bool {
        matches!(self.0, Backend::Disk(_))
    }

    /// Deletes folders, and those above them that this leaves empty, short of `kept`. `announce` gets the position of
    /// each just before it goes, so that none goes unannounced. After a kill, a store may still have a part of one.
    pub fn remove(&self, folders: &[PathBuf], kept: &Path, announce: impl FnMut(usize) -> Result<()>) -> Result<()> {
        match &self.0 {
            Backend::Disk(disk) => disk.remove(folders, kept, announce),
            Backend::Store(store) => store.remove(folders, kept, announce),
        }
    }

    /// Ends a job whose shards have all been published: removes these `parts`, and the folder that held them.
    pub fn end_shards(self, parts: &[PathBuf]) -> Result<()> {
        match &self.0 {
            Backend::Disk(disk) => disk.remove_parts_folder(),
            Backend::Store(store) => store.remove(parts, Path::new(""), |_| Ok(())),
        }
    }
}
