//! Merging one partition's groups into a folder that no reader sees.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use layoutbench_tables::Partition;

use crate::checkpoint::{Checkpoint, Step};
use crate::merge::{self, KeepSorted, Merged, Reason};
use crate::names::{Bucket, Namer};
use crate::plan::Group;
use crate::{Destination, Note, NoteKind, Options, apart};

/// What is the same for every partition of a run.
pub(crate) struct Stager<'a> {
    pub options: &'a Options,
    pub destination: Destination,
    pub progress: &'a ProgressBar,
    pub checkpoint: Checkpoint<'a>,
}

/// Files are given by their position in the partition, ascending.
#[derive(Default)]
pub(crate) struct Staged {
    pub outputs: Vec<merge::Output>,
    pub merged: Vec<usize>,
    /// Files that a user should hear about. The rest were left as they had nothing to merge with.
    pub refused: Vec<(usize, Note)>,
    /// Why files were not merged with each other.
    pub apart: Vec<Note>,
}

impl Staged {
    /// Adds the result of another group of the same partition.
    pub fn absorb(&mut self, other: Self) {
        self.outputs.extend(other.outputs);
        self.merged.extend(other.merged);
        self.refused.extend(other.refused);
        self.apart.extend(other.apart);
        // The stable sort only has to merge two runs.
        self.merged.sort();
        self.refused.sort_by_key(|(index, _)| *index);
    }
}

impl Stager<'_> {
    pub fn stage(&self, partition: &Partition, groups: &[Group], folder: &Path) -> Result<Staged> {
        let namer = Namer::new(&partition.files);
        let mut staged = Staged::default();
        for group in groups {
            let own = self.stage_group(partition, group, &partition.folder, &namer, folder)?;
            (own.outputs.iter())
                .try_for_each(|output| group.rights.give_to(&output.path, self.destination))
                .context("cannot keep the files' owner and rights")?;
            staged.absorb(own);
        }
        Ok(staged)
    }

    /// Merges a group's files, which it reads in the local folder `source`, into `folder`.
    pub fn stage_group(
        &self,
        partition: &Partition,
        group: &Group,
        source: &Path,
        namer: &Namer,
        folder: &Path,
    ) -> Result<Staged> {
        let inputs: Vec<_> = group.files.iter().map(|&index| source.join(&*partition.files[index].name)).collect();
        let keep_sorted = match group.bucket {
            Bucket::None => KeepSorted::No,
            // Hive also gives this number to all that it inserts into a table without buckets.
            Bucket::HiveNumber(0) => KeepSorted::IfClear,
            Bucket::HiveNumber(_) | Bucket::Hive(_) | Bucket::Spark(_) => KeepSorted::Always,
        };
        let mut options = merge::Options { keep_sorted, ..self.options.for_merge(self.destination) };
        if keep_sorted == KeepSorted::Always {
            // Engines rely on the order of a bucket, and SORTED BY puts NULLs first.
            options.rewrite.keys.iter_mut().for_each(|key| key.direction.nulls_first = true);
        }
        let draft = |number, _| folder.join(format!(".merging-{}-{number}", group.files[0]));
        let mut merged = merge::merge(&inputs, &draft, &options, self.progress)?;
        (self.checkpoint)(Step::Merged)?;
        if options.fingerprint {
            merged.verify().context("the merged files do not hold the rows of their inputs")?;
        }
        name_outputs(&mut merged, group, namer, self.destination)?;

        let kinds: Vec<_> = merged.kinds.iter().map(|&input| group.files[input]).collect();
        let apart = apart::between_kinds(partition, &kinds, source, &options.rewrite);
        let mut staged = Staged { outputs: merged.outputs, apart, ..Staged::default() };
        let mut left = merged.left.into_iter().peekable();
        for (position, &index) in group.files.iter().enumerate() {
            let (kind, reason) = match left.next_if(|left| left.input == position).map(|left| left.reason) {
                None => {
                    staged.merged.push(index);
                    continue;
                }
                Some(Reason::Alone) => continue,
                Some(Reason::Damaged(reason)) => (NoteKind::Damaged, reason),
                Some(Reason::Unsupported(reason)) => (NoteKind::Unsupported, reason),
                Some(reason @ Reason::SeveralOrders(..)) => (NoteKind::Blocked, reason.to_string()),
            };
            staged.refused.push((index, Note::new(kind, partition.path(&partition.files[index]), reason)));
        }
        Ok(staged)
    }
}

/// An output's name comes from its inputs, which are known only once they are merged.
fn name_outputs(merged: &mut Merged, group: &Group, namer: &Namer, destination: Destination) -> Result<()> {
    for set in &merged.sets {
        let inputs: Vec<_> = set.inputs.iter().map(|&input| group.files[input]).collect();
        for (output, name) in
            merged.outputs[set.outputs.clone()].iter_mut().zip(namer.names(&inputs, set.outputs.len(), destination))
        {
            let path = output.path.with_file_name(name);
            fs::rename(&output.path, &path).with_context(|| format!("cannot write {}", path.display()))?;
            output.path = path;
        }
    }
    Ok(())
}
