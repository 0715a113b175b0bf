//! Ending slots: those of this run, and those that an interrupted run left.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use layoutbench_storage::{Workspace, deleters, os, real, work_beside};
use layoutbench_tables::discover::whole_table;
use layoutbench_tables::shard::Shard;
use rayon::prelude::*;

use super::journal::Journal;
use super::slot::{JOURNAL, Slot};
use crate::checkpoint::Checkpoint;
use crate::{Note, NoteKind};

const PREFIX: &str = "slot-";

pub(super) fn slot_path(workspace: &Workspace, number: usize) -> PathBuf {
    workspace.path.join(format!("{PREFIX}{number}"))
}

fn slot_paths(workspace: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(workspace)? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(PREFIX) {
            paths.push(entry.path());
        }
    }
    Ok(paths)
}

/// The work folder of an active or interrupted run that may have files of the table that `folder` is or belongs to.
pub fn unfinished_work(folder: &Path) -> Option<PathBuf> {
    work_beside(whole_table(&real(folder).ok()?)).filter(|work| may_hold_files(work))
}

/// One that cannot be listed may.
fn may_hold_files(workspace: &Path) -> bool {
    let is_a_shards = |entry: fs::DirEntry| Shard::of_folder(&entry.file_name().to_string_lossy()).is_some();
    !slot_paths(workspace).is_ok_and(|paths| paths.is_empty())
        || fs::read_dir(workspace).into_iter().flatten().flatten().any(is_a_shards)
}

/// Settles the slots, makes that durable, and only then deletes. Tells for each whether its partition was merged.
pub(super) fn finish(slots: &mut [Slot]) -> Result<Vec<bool>> {
    if slots.is_empty() {
        return Ok(Vec::new());
    }
    let context = |slot: &Slot| format!("cannot finish the work on {}", slot.live.display());
    let merged =
        slots.par_iter_mut().map(|slot| slot.settle().with_context(|| context(slot))).collect::<Result<_>>()?;
    os::sync_all(&slots.iter().flat_map(Slot::settled_paths).collect::<Vec<_>>()).context("cannot flush the change")?;
    deleters(slots.len())?
        .install(|| slots.par_iter_mut().try_for_each(|slot| slot.clear().with_context(|| context(slot))))?;
    Ok(merged)
}

/// Completes or undoes whatever is in the workspace.
pub(crate) fn recover(workspace: &Workspace, checkpoint: Checkpoint) -> Result<Vec<Note>> {
    let mut slots = Vec::new();
    for path in slot_paths(&workspace.path)? {
        match Journal::read(&path.join(JOURNAL))? {
            None => fs::remove_dir_all(&path).with_context(|| format!("cannot delete {}", path.display()))?,
            Some(journal) => {
                let live = workspace.root.join(&journal.partition).components().collect();
                slots.push(Slot { path, live, journal, checkpoint, notes: Vec::new() });
            }
        }
    }
    let merged = finish(&mut slots)?;
    let notes = slots.into_iter().zip(merged).flat_map(|(slot, merged)| {
        let reason = if merged { "completed an interrupted run" } else { "undid an interrupted run" };
        slot.notes.into_iter().chain([Note::new(NoteKind::Recovered, slot.live, reason)])
    });
    Ok(notes.collect())
}
