//! Replacing merged files under a journal. docs/internals/journals.md gives the steps and what they guarantee.

use std::path::Path;

use anyhow::{Context, Result};
use layoutbench_storage::{Change, WorkFolder};
use layoutbench_tables::Partition;
use layoutbench_tables::discover::whole_table;

use crate::batch::batches;
use crate::plan::Group;
use crate::stage::{Staged, Stager};
use crate::summary::{Note, NoteKind, Summary};
use crate::transfer;

/// `root` is the folder that was listed for `jobs`.
pub(crate) fn merge(
    work: &mut WorkFolder,
    stager: &Stager,
    root: &Path,
    jobs: Vec<(Partition, Vec<Group>)>,
    summary: &mut Summary,
) -> Result<()> {
    if let Some(shard) = stager.options.shard {
        work.share(shard)?;
    }
    let (partitions, groups): (Vec<_>, Vec<_>) = jobs.into_iter().unzip();
    for batch in batches(partitions.iter().zip(groups).collect(), |(partition, _)| partition) {
        let staging = work.staging()?;
        let staged = transfer::stage(stager, root, &batch, &staging, Some(work));
        let staged = staged.context("stopped with every row in place")?;
        commit(
            work,
            [whole_table(root), &staging],
            batch.iter().map(|(partition, _)| *partition).zip(staged),
            summary,
        )?;
    }
    Ok(())
}

/// Replaces the merged files of a batch's partitions with the staged ones.
fn commit<'a>(
    work: &WorkFolder,
    [table, staging]: [&Path; 2],
    batch: impl Iterator<Item = (&'a Partition, Staged)>,
    summary: &mut Summary,
) -> Result<()> {
    let (mut changes, mut merged) = (Vec::new(), Vec::new());
    for (partition, mut staged) in batch {
        summary.notes.append(&mut staged.apart);
        summary.notes.extend(staged.refused.drain(..).map(|(_, note)| note));
        if !staged.outputs.is_empty() {
            let outputs = staged.outputs.iter().map(|output| (output.name(), output.bytes));
            let inputs = staged.merged.iter().map(|&index| &partition.files[index]);
            let folders = [&*partition.folder, &staging.join(&partition.relative)];
            changes.push(Change::new(table, folders, outputs, inputs)?);
            merged.push((partition, staged));
        }
    }
    for ((partition, staged), happened) in merged.into_iter().zip(work.commit(changes)?) {
        if happened {
            summary.partitions_merged += 1;
            let gone = staged.merged.iter().map(|&index| partition.files[index].size);
            summary.replace(gone, staged.outputs.iter().map(|output| output.bytes));
        } else {
            let reason = "skipped, as a writer changed one of its files during the merge";
            summary.notes.push(Note::new(NoteKind::Busy, &partition.folder, reason));
        }
    }
    Ok(())
}
