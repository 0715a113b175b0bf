//! Inspecting a Delta Lake or Iceberg table: its live files, and what else its folder holds.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use indicatif::ProgressBar;
use layoutbench_consolidate::Options;
use layoutbench_consolidate::dry_run::{Chosen, refusal, why_unwritable};
use layoutbench_consolidate::merge::Summarizer;
use layoutbench_lake as lake;
use layoutbench_storage as storage;
use layoutbench_storage::{Destination, is_hidden};
use rayon::prelude::*;

use crate::facts::LogFacts;
use crate::{Footers, Inspection};

pub fn examine(
    table: lake::Table,
    options: &Options,
    destination: Destination,
    progress: &ProgressBar,
) -> Result<Inspection> {
    let table = Arc::new(table);
    let chosen = Chosen::of(&table, options)?;
    let (snapshot, mut groups) = (&chosen.snapshot, chosen.groups(options, destination));
    let summarizer = Summarizer::new(chosen.merge_options(options, destination)?);
    let mut inspection = Inspection::new(&chosen.table, options);
    if destination == Destination::InPlace && groups.iter().any(|group| !group.is_empty()) {
        inspection.notes.extend(why_unwritable(snapshot)?.map(|reason| refusal(&table, &reason, options)));
        if inspection.is_blocked() {
            groups.iter_mut().for_each(Vec::clear);
        }
    }
    progress.set_length(chosen.table.file_count() as u64);
    let (mut known, mut deleted_rows) = (BTreeMap::new(), 0);
    let partitions: Vec<_> = chosen.table.partitions.iter().zip(&chosen.files).zip(&groups).collect();
    for partitions in partitions.chunks(256) {
        let read = || partitions.par_iter().map(|((it, _), _)| Footers::read(it, &summarizer, progress)).collect();
        let footers: Result<Vec<_>> = storage::concurrently(&table.root, read);
        let files: Vec<_> = partitions.iter().flat_map(|((_, files), _)| files.iter().copied()).collect();
        let mut deleted = snapshot.deleted_rows(&files)?.into_iter().map(|rows| rows.len());
        for (&((partition, files), group), mut footers) in partitions.iter().zip(footers?) {
            // Files of all kinds are merged with each other.
            let sets = [footers.kinds_in(group).concat()];
            let own_deleted: u64 = deleted.by_ref().take(files.len()).sum();
            footers.rows = footers.rows.saturating_sub(own_deleted);
            deleted_rows += own_deleted;
            let counts = footers.counts(partition, &sets, options);
            inspection.add(partition, counts, footers, &mut known);
        }
    }
    inspection.log = Some(LogFacts { deleted_rows, ..survey(snapshot)? });
    Ok(inspection)
}

/// Sorts all that the table's folder holds into the log, the live files and the dead ones.
fn survey(snapshot: &lake::Snapshot) -> Result<LogFacts> {
    let (table, delete_files) = (&snapshot.table, snapshot.delete_files()?);
    let live: HashSet<&Path> =
        snapshot.files.iter().map(|file| &*file.path).chain(delete_files.iter().map(|it| &**it)).collect();
    let mut facts = LogFacts {
        table_format: table.format,
        version: table.version.title.clone(),
        delete_files: delete_files.len(),
        ..LogFacts::default()
    };
    for file in storage::files_below(&table.root)? {
        let (relative, is_checksum) =
            (Path::new(&*file.name), file.name.rsplit('/').next().is_some_and(|it| it.starts_with('.')));
        if is_checksum || file.is_link || live.contains(&*table.root.join(relative)) {
            continue;
        }
        if relative.starts_with(lake::log_folder(table.format)) {
            facts.files += 1;
            facts.bytes += file.size;
        } else if !file.name.split('/').any(is_hidden) {
            facts.dead_files += 1;
            facts.dead_bytes += file.size;
        }
    }
    Ok(facts)
}
