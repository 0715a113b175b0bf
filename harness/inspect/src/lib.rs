//! Describing a table's files from their footers, and what consolidating would change. Nothing is written.

mod facts;
mod logged;
mod text;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use indicatif::ProgressBar;
use layoutbench_consolidate::dry_run::{
    Plan, Surroundings, between_kinds, check_copy, chosen_table, plan, unfinished_work, walk_chosen,
};
use layoutbench_consolidate::merge::{Description, Reason, Summarizer, into_kinds};
use layoutbench_consolidate::{Note, NoteKind, Options, refuse_file_index};
use layoutbench_storage as storage;
use layoutbench_storage::Destination;
use layoutbench_tables::discover::{real_table, whole_table};
use layoutbench_tables::{Partition, Table};
use rayon::prelude::*;

pub use self::facts::{Counts, Inspection, LogFacts, PartitionFacts, Schema, SizeClass};
pub use self::text::Preview;

const VERSION: u32 = 1;

/// Where the classes of the size histogram start.
const SIZE_CLASSES: [u64; 9] = [0, 16 << 10, 128 << 10, 1 << 20, 8 << 20, 32 << 20, 96 << 20, 256 << 20, 1 << 30];

/// Describes the chosen partitions. What would stop a consolidation becomes a note.
pub fn inspect(table: &Path, options: &Options, progress: &ProgressBar) -> Result<Inspection> {
    Ok(examine(table, options, Destination::InPlace, progress)?.0)
}

/// What a consolidation in place or into `out` would do. It fails where planning that consolidation would.
pub fn preview(table: &Path, out: Option<&Path>, options: &Options, progress: &ProgressBar) -> Result<Preview> {
    out.map(|out| check_copy(table, out)).transpose()?;
    let destination = if out.is_some() { Destination::Copy } else { Destination::InPlace };
    let (inspection, refusal) = examine(table, options, destination, progress)?;
    refusal.map_or(Ok(Preview(inspection)), Err)
}

fn examine(
    root: &Path,
    options: &Options,
    destination: Destination,
    progress: &ProgressBar,
) -> Result<(Inspection, Option<anyhow::Error>)> {
    if let Some(table) = layoutbench_lake::Table::open(root)? {
        return Ok((logged::examine(table, options, destination, progress)?, None));
    }
    let folders = walk_chosen(root, &options.partitions, options.shard)?;
    let real = real_table(root)?;
    let surroundings = Surroundings::of(&folders, &real);
    let table = chosen_table(root, folders, &options.partitions)?;
    let in_place = destination == Destination::InPlace;
    progress.set_length(table.file_count() as u64);

    let mut inspection = Inspection::new(&table, options);
    let mut refusal = refuse_file_index(whole_table(&real)).err().filter(|_| in_place);
    let (mut known, summarizer) = (BTreeMap::new(), Summarizer::new(options.for_merge(destination)));
    let rewrite = options.for_merge(destination).rewrite;
    for partitions in table.partitions.chunks(256) {
        let study = |partition: &Partition| {
            let mut footers = Footers::read(partition, &summarizer, progress)?;
            let groups = plan(partition, options, destination).map(|Plan { groups, notes }| {
                footers.notes.extend(notes);
                groups.iter().map(|group| footers.kinds_in(&group.files)).collect::<Vec<_>>()
            });
            for kinds in groups.iter().flatten() {
                let examples: Vec<_> = kinds.iter().map(|files| footers.example(files)).collect();
                footers.notes.extend(between_kinds(partition, &examples, &partition.folder, &rewrite));
            }
            let changes = in_place && groups.as_ref().is_ok_and(|groups| !groups.is_empty());
            let obstacle = changes.then(|| surroundings[&partition.folder].obstacle(partition, &real)).flatten();
            Ok((footers, groups, obstacle))
        };
        let studies = storage::concurrently(root, || partitions.par_iter().map(study).collect::<Result<Vec<_>>>())?;
        for (partition, (mut footers, groups, obstacle)) in partitions.iter().zip(studies) {
            let mut groups = groups.unwrap_or_else(|error| {
                refusal.get_or_insert(error);
                Vec::new()
            });
            if let Some(note) = obstacle {
                inspection.notes.push(note);
                groups.clear();
            }
            let mut sets = Vec::new();
            for kinds in groups {
                match footers.sets(partition, kinds, options.rewrites_all(destination)) {
                    Ok(own) => sets.extend(own),
                    Err(error) => drop(refusal.get_or_insert(error)),
                }
            }
            let counts = footers.counts(partition, &sets, options);
            inspection.add(partition, counts, footers, &mut known);
        }
    }
    inspection.notes.extend(refusal.iter().map(|error| Note::new(NoteKind::Blocked, root, error.to_string())));
    if let Some(work) = unfinished_work(root) {
        inspection.notes.push(Note::new(
            NoteKind::Busy,
            work,
            "a run is active, or was interrupted: then run it again",
        ));
    }
    Ok((inspection, refusal))
}

impl Inspection {
    fn new(table: &Table, options: &Options) -> Self {
        let mut histogram = SIZE_CLASSES.map(|from_bytes| SizeClass { from_bytes, files: 0, bytes: 0 });
        for file in table.partitions.iter().flat_map(|partition| &partition.files) {
            let class = &mut histogram[SIZE_CLASSES.partition_point(|from| *from <= file.size) - 1];
            class.files += 1;
            class.bytes += file.size;
        }
        Self {
            version: VERSION,
            table: table.root.clone(),
            format: table.format,
            partition_keys: table.keys.clone(),
            target_size: options.target_size,
            total: Counts::default(),
            log: None,
            histogram: histogram.into(),
            schemas: Vec::new(),
            partitions: Vec::new(),
            notes: Note::about_table(table, options),
        }
    }

    fn is_blocked(&self) -> bool {
        self.notes.iter().any(|note| note.kind == NoteKind::Blocked)
    }

    /// `known` maps each kind of file to its position in the schemas.
    fn add(&mut self, partition: &Partition, counts: Counts, footers: Footers, known: &mut BTreeMap<u64, usize>) {
        let mut schemas = Vec::new();
        for (kind, files) in footers.schemas.into_values() {
            let position = *known.entry(kind.id).or_insert_with(|| {
                self.schemas.push(Schema { columns: kind.schema.clone(), codec: kind.codec.clone(), files: 0 });
                self.schemas.len() - 1
            });
            self.schemas[position].files += files;
            schemas.push(position);
        }
        schemas.sort_unstable();
        self.total.files += counts.files;
        self.total.bytes += counts.bytes;
        self.total.rows += counts.rows;
        self.total.row_groups += counts.row_groups;
        self.total.files_to_merge += counts.files_to_merge;
        self.total.files_after += counts.files_after;
        self.notes.extend(footers.notes);
        self.partitions.push(PartitionFacts { path: partition.relative.clone(), counts, schemas });
    }
}

/// What the footers of one partition say.
#[derive(Default)]
struct Footers {
    rows: u64,
    row_groups: usize,
    /// The kind of each file; `None` if it is damaged, or of no kind that can be merged.
    kinds: Vec<Option<Arc<Description>>>,
    /// Each kind by its id, with its number of files.
    schemas: BTreeMap<u64, (Arc<Description>, usize)>,
    notes: Vec<Note>,
}

impl Footers {
    fn read(partition: &Partition, summarizer: &Summarizer, progress: &ProgressBar) -> Result<Self> {
        let mut footers = Self::default();
        for files in partition.files.chunks(1024) {
            let summaries: Vec<_> = files.par_iter().map(|file| summarizer.summarize(&partition.path(file))).collect();
            for (file, summary) in files.iter().zip(summaries) {
                footers.kinds.push(summary.as_ref().ok().map(|summary| summary.kind.clone()));
                match summary {
                    Ok(summary) => {
                        footers.rows += summary.rows;
                        footers.row_groups += summary.row_groups;
                        footers.schemas.entry(summary.kind.id).or_insert((summary.kind, 0)).1 += 1;
                    }
                    Err(error) if error.is::<storage::Failure>() => {
                        return Err(error.context(format!("cannot read {}", partition.path(file).display())));
                    }
                    Err(error) if let Reason::Unsupported(why) = Reason::of(&error) => {
                        // An encrypted footer tells nothing.
                        let (rows, row_groups) = Summarizer::count(&partition.path(file)).unwrap_or_default();
                        footers.rows += rows;
                        footers.row_groups += row_groups;
                        footers.notes.push(Note::new(NoteKind::Unsupported, partition.path(file), why));
                    }
                    Err(error) => {
                        footers.notes.push(Note::new(NoteKind::Damaged, partition.path(file), format!("{error:#}")))
                    }
                }
            }
            progress.inc(files.len() as u64);
        }
        Ok(footers)
    }

    /// The files of `group` that go with each other.
    fn kinds_in(&self, group: &[usize]) -> Vec<Vec<usize>> {
        into_kinds(group.iter().filter_map(|&index| Some((self.kinds[index].as_ref()?.merges_as, index))).collect())
    }

    /// The first of `files` that has rows, and so a codec, or else the first.
    fn example(&self, files: &[usize]) -> usize {
        let has_rows = |index: &usize| self.kinds[*index].as_ref().is_some_and(|kind| kind.merges_as.storage.is_some());
        files.iter().copied().find(has_rows).unwrap_or(files[0])
    }

    /// Those `kinds` of one group that would be merged. As a merge does, this notes the files that cannot be
    /// rewritten, and fails if no files have the columns to sort by or for bloom filters.
    fn sets(&mut self, partition: &Partition, kinds: Vec<Vec<usize>>, rewrites_lone: bool) -> Result<Vec<Vec<usize>>> {
        let (mut sets, mut unfit_column) = (Vec::new(), None);
        for files in kinds.into_iter().filter(|files| files.len() > 1 || rewrites_lone) {
            let Some(kind) = &self.kinds[files[0]] else { continue };
            let Some(reason) = &kind.refusal else {
                sets.push(files);
                continue;
            };
            unfit_column = unfit_column.or(kind.lacks_column().then_some(reason));
            let paths = files.iter().map(|&index| partition.path(&partition.files[index]));
            self.notes.extend(paths.map(|path| Note::new(NoteKind::Unsupported, path, format!("{reason:#}"))));
        }
        unfit_column.filter(|_| sets.is_empty()).map_or(Ok(sets), |reason| Err(anyhow!("{reason}")))
    }

    fn counts(&self, partition: &Partition, sets: &[Vec<usize>], options: &Options) -> Counts {
        let files_to_merge = sets.iter().map(Vec::len).sum();
        let bytes = |set: &[usize]| set.iter().map(|&index| partition.files[index].size).sum::<u64>();
        let outputs: u64 = sets.iter().map(|set| bytes(set).div_ceil(options.target_size)).sum();
        let files = partition.files.len();
        Counts {
            files,
            bytes: partition.bytes(),
            rows: self.rows,
            row_groups: self.row_groups,
            files_to_merge,
            files_after: files - files_to_merge + outputs as usize,
        }
    }
}
