//! Which of a log's live files are rewritten.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use itertools::Itertools;
use layoutbench_formats::types::position_of;
use layoutbench_lake::{self as lake, Unwritable};
use layoutbench_spec::unknown;
use layoutbench_storage::Destination;
use layoutbench_tables::snapshot::logged::Logged;
use layoutbench_tables::{Snapshot, Table, shard};

use crate::select::is_chosen;
use crate::{Note, NoteKind, Options, merge};

/// Some partitions of one version of a table.
pub struct Chosen {
    pub snapshot: Arc<lake::Snapshot>,
    pub table: Table,
    /// For each partition, the positions of its files in `snapshot`.
    pub files: Vec<Vec<usize>>,
}

impl Chosen {
    pub(super) fn all(table: &Arc<lake::Table>) -> Result<Self> {
        let Snapshot { table, log, .. } = Snapshot::of_log(table)?;
        let Logged { snapshot, files } = log.expect("the snapshot is of a log");
        Ok(Self { snapshot, table, files })
    }

    /// Those that the options name, of which there must be one.
    pub fn of(table: &Arc<lake::Table>, options: &Options) -> Result<Self> {
        let mut chosen = Self::all(table)?;
        let example = chosen.table.partitions.last().map(|partition| partition.relative.display().to_string());
        chosen.retain(|relative| is_chosen(&options.partitions, relative, false));
        if chosen.files.is_empty() && !options.partitions.is_empty() {
            let example = example.filter(|name| !name.is_empty());
            let hint =
                example.map_or("it has no partitions".to_owned(), |name| format!("its partitions are like {name}"));
            bail!(
                "no partition of {} matches {}; {hint}",
                table.root.display(),
                options.partitions.iter().join(" and ")
            );
        }
        chosen.retain(|relative| options.shard.is_none_or(|own| shard::owns(own, relative)));
        Ok(chosen)
    }

    pub(super) fn retain(&mut self, is_wanted: impl Fn(&Path) -> bool) {
        let both = std::mem::take(&mut self.table.partitions).into_iter().zip(std::mem::take(&mut self.files));
        (self.table.partitions, self.files) = both.filter(|(partition, _)| is_wanted(&partition.relative)).unzip();
    }

    /// For each partition, its small files and those with deletes, by their positions in the partition.
    pub fn groups(&self, options: &Options, destination: Destination) -> Vec<Vec<usize>> {
        let rewrites_all = options.rewrites_all(destination);
        let group = |files: &Vec<usize>| {
            let files = files.iter().map(|&file| &self.snapshot.files[file]).collect_vec();
            let is_due = |file: &&lake::LiveFile| rewrites_all || file.has_deletes || options.is_small(file.size);
            match files.iter().positions(is_due).collect_vec()[..] {
                [only] if !rewrites_all && !files[only].has_deletes => Vec::new(),
                ref due => due.to_vec(),
            }
        };
        self.files.iter().map(group).collect()
    }

    /// With the columns as the files name them, and without those that a partition has just one value of.
    pub fn merge_options(&self, options: &Options, destination: Destination) -> Result<merge::Options> {
        let (table, mut merge) = (&self.snapshot.table, options.for_merge(destination));
        let (fields, mut keys) = (table.fields(), Vec::new());
        let stored_name = |column: &str| -> Result<Option<&str>> {
            let position = position_of(column, &fields, &Default::default());
            let position = position.ok_or_else(|| unknown("column", column, fields.iter().map(|it| it.name())))?;
            let is_constant = table.partition_keys.iter().any(|key| key.is_constant && key.column == Some(position));
            Ok((!is_constant).then(|| table.written_name(&table.columns[position])))
        };
        let mut weights = std::mem::take(&mut merge.rewrite.cluster_weights).into_iter();
        for key in std::mem::take(&mut merge.rewrite.keys) {
            let weight = weights.next();
            if let Some(name) = stored_name(&key.column)? {
                keys.push(name.into());
                merge.rewrite.cluster_weights.extend(weight);
            }
        }
        if let Some(columns) = &mut merge.rewrite.bloom_filters {
            let names: Vec<_> = columns.iter().map(|column| stored_name(column)).try_collect()?;
            *columns = names.into_iter().flatten().map(str::to_owned).collect();
        }
        merge.rewrite.is_clustered &= keys.len() > 1;
        merge.rewrite.keys = keys;
        Ok(merge::Options { is_logged: true, ..merge })
    }
}

/// Why only another program may commit to the table, if that is so. A failure to find out is an error.
pub fn why_unwritable(snapshot: &lake::Snapshot) -> Result<Option<anyhow::Error>> {
    match snapshot.begin() {
        Ok(_) => Ok(None),
        Err(reason) if reason.is::<Unwritable>() => Ok(Some(reason)),
        Err(error) => Err(error),
    }
}

/// The note for a table that another program has to compact.
pub fn refusal(table: &lake::Table, reason: &anyhow::Error, options: &Options) -> Note {
    let statement = table.compaction_statement(&options.sort_by, &options.cluster_by);
    let reason = reason.root_cause();
    Note::new(
        NoteKind::Blocked,
        &table.root,
        format!("left as it is: {reason}. Run this in Spark instead:\n{statement}"),
    )
}
