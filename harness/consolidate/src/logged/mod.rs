//! Consolidating a Delta Lake or Iceberg table. New files are written beside the old, and a commit swaps them.

mod convert;
mod copy;
mod plan;
mod stage;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
pub(crate) use copy::copy;
use indicatif::ProgressBar;
use layoutbench_lake::{self as lake, Unwritable};
use layoutbench_storage::Destination;
pub use plan::{Chosen, refusal, why_unwritable};
use stage::Stager;

use crate::{Note, NoteKind, Options, Summary};

/// How often a partition is merged, if other writers keep changing its files.
const ROUNDS: usize = 3;

pub(crate) fn in_place(table: lake::Table, options: &Options, progress: &ProgressBar) -> Result<Summary> {
    let (start, root) = (Instant::now(), table.root.clone());
    let mut chosen = Chosen::of(&Arc::new(table), options)?;
    let mut summary =
        Summary { read: Some(chosen.snapshot.table.title()), ..Summary::unchanged(&chosen.table, options) };
    for round in 1..=ROUNDS {
        let changed = match rewrite(&chosen, options, progress, &mut summary) {
            Err(error) if error.is::<Unwritable>() => {
                summary.notes.push(refusal(&chosen.snapshot.table, &error, options));
                break;
            }
            changed => changed?,
        };
        if changed.is_empty() {
            if round > 1 {
                let now = Chosen::of(&Arc::new(chosen.snapshot.table.latest()?), options)?.table;
                (summary.files_after, summary.bytes_after) = (now.file_count(), now.bytes());
            }
            break;
        }
        if round == ROUNDS {
            let reason = "left as it is, since other writers kept changing its files; run again later";
            summary
                .notes
                .extend(changed.iter().map(|partition| Note::new(NoteKind::Busy, root.join(partition), reason)));
            break;
        }
        let latest = chosen.snapshot.table.latest()?;
        chosen = Chosen::all(&Arc::new(latest))?;
        chosen.retain(|relative| changed.contains(relative));
    }
    Ok(Summary { seconds: start.elapsed().as_secs_f64(), ..summary })
}

/// Merges and commits. Gives the partitions in which another writer changed an input meanwhile.
fn rewrite(
    chosen: &Chosen,
    options: &Options,
    progress: &ProgressBar,
    summary: &mut Summary,
) -> Result<HashSet<PathBuf>> {
    let (snapshot, root) = (&chosen.snapshot, &chosen.table.root);
    let merge_options = chosen.merge_options(options, Destination::InPlace)?;
    let groups = chosen.groups(options, Destination::InPlace);
    if groups.iter().all(Vec::is_empty) {
        return Ok(HashSet::new());
    }
    let mut transaction = snapshot.begin()?;
    transaction.prove()?;
    let stager = Stager::new(chosen, (options, merge_options), root, Destination::InPlace, progress);
    let staged = stager.stage(groups)?;
    summary.notes.extend(staged.notes.into_iter().map(|(_, note)| note));
    let (partitions, rewrites): (Vec<_>, Vec<_>) = staged.rewrites.into_iter().unzip();
    if rewrites.is_empty() {
        return Ok(HashSet::new());
    }
    stager.keep_outputs();
    let outcome = transaction.commit(&rewrites).with_context(|| format!("cannot commit to {}", root.display()))?;
    summary.committed.extend(outcome.version);

    let (mut merged, mut changed) = (HashSet::new(), HashSet::new());
    for ((partition, rewrite), is_committed) in partitions.into_iter().zip(rewrites).zip(outcome.is_committed) {
        if is_committed {
            let inputs = rewrite.inputs.iter().map(|&input| snapshot.files[input].size);
            summary.replace(inputs, rewrite.outputs.iter().map(|output| output.size));
            merged.insert(partition);
        } else {
            stage::discard(rewrite.outputs.iter().map(|output| &output.path));
            changed.insert(chosen.table.partitions[partition].relative.clone());
        }
    }
    summary.partitions_merged = summary.partitions.min(summary.partitions_merged + merged.len());
    Ok(changed)
}
