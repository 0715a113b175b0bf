//! Replacing merged files by renames. docs/internals/journals.md gives the steps and what they guarantee.

mod idle;
mod journal;
mod leftovers;
mod prepare;
mod recover;
mod slot;
mod survey;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use layoutbench_storage::{Workspace, os};
use layoutbench_tables::Partition;
use rayon::prelude::*;

use self::journal::Method;
use self::prepare::{Job, changed_meanwhile};
pub(crate) use self::recover::recover;
pub use self::recover::unfinished_work;
use self::slot::Slot;
use crate::batch::{batches, in_parallel};
use crate::checkpoint::Step;
use crate::enclosing;
use crate::obstacles::Surroundings;
use crate::plan::Group;
use crate::stage::Stager;
use crate::summary::{Note, NoteKind, Summary};

pub(crate) fn merge(
    workspace: &Workspace,
    stager: &Stager,
    work: Vec<(Partition, Vec<Group>)>,
    surroundings: &HashMap<PathBuf, Surroundings>,
    summary: &mut Summary,
) -> Result<()> {
    let mut run = Run { workspace, stager, summary };
    for batch in batches(run.plan(work, surroundings)?, |job| &job.partition) {
        run.merge(batch).map_err(|error| match recover(workspace, stager.checkpoint) {
            Ok(_) => error.context("stopped with every row in place"),
            Err(_) => error.context(format!("stopped with work left in {}; run again", workspace.path.display())),
        })?;
    }
    Ok(())
}

struct Run<'a> {
    workspace: &'a Workspace,
    stager: &'a Stager<'a>,
    summary: &'a mut Summary,
}

impl Run<'_> {
    /// Plans every partition first, so that a question to the user comes before any change.
    fn plan(
        &mut self,
        work: Vec<(Partition, Vec<Group>)>,
        surroundings: &HashMap<PathBuf, Surroundings>,
    ) -> Result<Vec<Job>> {
        let can_swap = self.workspace.can_swap()?;
        let can_rename = |(partition, _): &(Partition, _)| self.workspace.can_rename_into(&partition.folder);
        let can_rename: Vec<_> = work.par_iter().map(can_rename).collect::<Result<_, _>>()?;
        let mut jobs = Vec::new();
        for ((partition, groups), can_rename) in work.into_iter().zip(can_rename) {
            if can_rename {
                let method = self.method(&partition, &surroundings[&partition.folder], can_swap)?;
                jobs.push(Job { partition, groups, method, slot: recover::slot_path(self.workspace, jobs.len()) });
            } else {
                let reason = "it is on another file system than the table; use --out";
                self.summary.notes.push(Note::new(NoteKind::Blocked, &partition.folder, reason));
            }
        }
        Ok(jobs)
    }

    fn method(&self, partition: &Partition, surroundings: &Surroundings, can_swap: bool) -> Result<Method> {
        let hindrance = if !can_swap {
            "its file system cannot exchange folders"
        } else if self.workspace.path.starts_with(enclosing::plain_table(&self.workspace.root)) {
            "its table is a mount point or that table's parent is not writable, so there is nowhere to stage out of sight"
        } else if surroundings.has_subfolders {
            "it holds both data files and folders"
        } else {
            return Ok(Method::Swap);
        };
        ensure!(
            self.stager.options.no_readers,
            "{} cannot be swapped atomically: {hindrance}. If nothing will read the table until this command has \
             succeeded, say so with --no-readers; otherwise use --out",
            partition.folder.display()
        );
        Ok(Method::Move)
    }

    fn merge(&mut self, batch: Vec<Job>) -> Result<()> {
        let prepared = in_parallel(batch, |job| job.prepare(self.stager, &self.workspace.root))?;
        let (mut slots, mut output_sizes) = (Vec::new(), Vec::new());
        for (ready, notes) in prepared {
            self.summary.notes.extend(notes);
            if let Some(ready) = ready {
                slots.push(ready.slot);
                output_sizes.push(ready.output_sizes);
            }
        }
        if slots.is_empty() {
            return Ok(());
        }
        self.begin(&slots)?;
        let merged = recover::finish(&mut slots)?;
        for ((slot, sizes), merged) in slots.into_iter().zip(output_sizes).zip(merged) {
            if merged {
                self.summary.partitions_merged += 1;
                self.summary.replace(slot.journal.inputs.iter().map(|input| input.size), sizes.into_iter());
            } else {
                self.summary.notes.push(changed_meanwhile(&slot.live));
            }
            self.summary.notes.extend(slot.notes);
        }
        Ok(())
    }

    fn begin(&self, slots: &[Slot]) -> Result<()> {
        let workspace = self.workspace.path.ancestors().take(2).map(Path::to_owned);
        let paths: Vec<_> = slots.iter().flat_map(Slot::prepared_paths).chain(workspace).collect();
        os::sync_all(&paths).context("cannot flush the merged files")?;
        (self.stager.checkpoint)(Step::Synced)?;
        let folders: Vec<_> = slots.iter().map(|slot| slot.live.as_path()).collect();
        idle::when_idle(&folders, |index, has_readers| {
            slots[index]
                .begin(has_readers)
                .with_context(|| format!("cannot replace the files of {}", folders[index].display()))
        })
    }
}
