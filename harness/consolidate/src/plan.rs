//! Which files of a partition may be merged with which, as far as names, sizes and rights tell.
//!
//! What the files hold is left to [`crate::merge`], which reads each of them only once.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use itertools::Itertools;
use layoutbench_storage as storage;
use layoutbench_storage::Rights;
use layoutbench_tables::{Partition, hive};
use rayon::prelude::*;

use crate::names::{self, Bucket};
use crate::{Destination, Note, NoteKind, Options, apart};

/// Files whose names mean the same and that have the same rights, so that merging shows no row to anybody new.
pub struct Group {
    pub(crate) bucket: Bucket,
    pub rights: Rights,
    /// Positions in the partition's files, ascending.
    pub files: Vec<usize>,
}

/// What the files of a group share.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Shared<'a> {
    bucket: Bucket,
    extension: &'a str,
    title: &'a str,
    /// The position of a file that must keep its name.
    only_file: Option<usize>,
    rights: Rights,
}

impl Shared<'_> {
    /// What keeps the files of two groups apart, unless they are meant to be: buckets, and files that hold offsets.
    fn difference(&self, other: &Self) -> Option<&'static str> {
        if self.bucket != other.bucket {
            None
        } else if self.extension != other.extension {
            Some("their extension")
        } else if self.title != other.title {
            Some("the table that they are named after; pass --one-table if they are parts of one")
        } else if self.rights != other.rights {
            Some("their owner, group, mode or access control list")
        } else {
            None
        }
    }
}

#[derive(Default)]
pub struct Plan {
    /// Those worth merging.
    pub groups: Vec<Group>,
    /// Why small files are in different groups.
    pub notes: Vec<Note>,
}

/// A partition with its groups.
pub(crate) type Work<'a> = (&'a Partition, Vec<Group>);

/// The groups of each partition.
pub(crate) fn groups(
    partitions: &[Partition],
    options: &Options,
    destination: Destination,
    notes: &mut Vec<Note>,
) -> Result<Vec<Vec<Group>>> {
    let mut plans: Vec<_> = partitions.par_iter().map(|it| plan(it, options, destination)).collect::<Result<_>>()?;
    plans.iter_mut().for_each(|plan| notes.append(&mut plan.notes));
    Ok(plans.into_iter().map(|plan| plan.groups).collect())
}

pub fn plan(partition: &Partition, options: &Options, destination: Destination) -> Result<Plan> {
    let rewrites_all = options.rewrites_all(destination);
    let least_files = if rewrites_all { 1 } else { 2 };
    let is_small = |index: &usize| rewrites_all || options.is_small(partition.files[*index].size);
    let small: Vec<_> = (0..partition.files.len()).filter(is_small).collect();
    if small.len() < least_files {
        return Ok(Plan::default());
    }
    let buckets = buckets(partition, options.bucketed)?;
    let is_bucket = |bucket: &Bucket| !matches!(bucket, Bucket::None | Bucket::HiveNumber(0));
    if let Some(bucketed) = buckets.iter().position(is_bucket).filter(|_| !options.cluster_by.is_empty()) {
        bail!(
            "{} is named as a bucket, and clustering would lose the order that engines may rely on in it. Use --sort-by \
             with the table's SORTED BY columns, or pass `--bucketed no` if the table has no buckets",
            partition.path(&partition.files[bucketed]).display()
        );
    }
    let titles = titles(partition, options)?;
    let keep_their_names = names::newest_of_each_topic_partition(&partition.files);
    let shared = |&index: &usize| {
        let file = &partition.files[index];
        Shared {
            bucket: buckets[index],
            extension: names::extension(&file.name),
            title: titles.get(index).map_or("", String::as_str),
            only_file: keep_their_names.get(&index).copied(),
            rights: Rights::of_file(&partition.path(file), file.access),
        }
    };
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for chunk in small.chunks(16_384) {
        let keys: Vec<_> = chunk.par_iter().with_min_len(256).map(shared).collect();
        for (&index, key) in chunk.iter().zip(keys) {
            groups.entry(key).or_default().push(index);
        }
    }
    let neighbours = groups.iter().tuple_windows();
    let differences = neighbours.filter_map(|((a, of_a), (b, of_b))| Some(([of_a[0], of_b[0]], a.difference(b)?)));
    let mut notes: Vec<_> =
        differences.unique_by(|(_, what)| *what).map(|(files, what)| apart::note(partition, files, what)).collect();
    if rewrites_all && destination == Destination::InPlace {
        // A rewritten file gets a new name, so those stay that others know by theirs.
        let offsets = groups.keys().filter_map(|shared| shared.only_file).map(|index| &partition.files[index]);
        let reason = "Kafka Connect reads its offset from this name, which rewriting would change";
        notes.extend(offsets.map(|file| Note::new(NoteKind::Unsupported, partition.path(file), reason)));
        let has_parts = titles.iter().any(String::is_empty);
        groups.retain(|shared, files| {
            let is_stray = has_parts && !shared.title.is_empty() && files.len() == 1;
            shared.only_file.is_none() && !is_stray
        });
    }
    if groups.values().all(|files| files.len() < least_files) {
        return Ok(Plan { groups: Vec::new(), notes });
    }
    // A stray among a table's parts is merged with none of them, but the merge still tells whether it is damaged.
    groups
        .retain(|shared, files| files.len() >= least_files || (!shared.title.is_empty() && shared.only_file.is_none()));
    let groups = groups.into_iter().map(|(Shared { bucket, rights, .. }, files)| Group { bucket, rights, files });
    Ok(Plan { groups: groups.collect(), notes })
}

/// The title of each file, or none where all are known to be of one table. Fails for a folder of several tables.
fn titles(partition: &Partition, options: &Options) -> Result<Vec<String>> {
    if options.one_table || !partition.values.is_empty() || hive::is_partition(&storage::real(&partition.folder)?) {
        return Ok(Vec::new());
    }
    let titles: Vec<_> = partition.files.par_iter().with_min_len(256).map(|file| names::title(&file.name)).collect();
    if !titles.iter().any(String::is_empty)
        && let Some((other, _)) = titles.iter().find_position(|title| **title != titles[0])
    {
        bail!(
            "{} and {} in {} are named like two tables, which must not be merged with each other. Name one table's \
             folder, or pass --one-table if these files are parts of one",
            partition.files[0].name,
            partition.files[other].name,
            partition.folder.display()
        );
    }
    Ok(titles)
}

/// The bucket of each file.
fn buckets(partition: &Partition, bucketed: Option<bool>) -> Result<Vec<Bucket>> {
    if bucketed == Some(false) {
        return Ok(vec![Bucket::None; partition.files.len()]);
    }
    let buckets: Vec<_> = partition.files.iter().map(|file| Bucket::of(&file.name)).collect();
    let named = || partition.files.iter().zip(&buckets);
    if bucketed == Some(true) {
        if let Some((file, _)) = named().find(|(_, bucket)| **bucket == Bucket::None) {
            bail!("the name of {} tells no bucket, so it cannot be merged within one", partition.path(file).display());
        }
        let confirmed = |bucket| if let Bucket::HiveNumber(number) = bucket { Bucket::Hive(number) } else { bucket };
        return Ok(buckets.into_iter().map(confirmed).collect());
    }
    if let Some((numbered, number)) = named().find(|(_, bucket)| matches!(bucket, Bucket::HiveNumber(_)))
        && let Some((other, _)) =
            named().find(|(_, bucket)| matches!(bucket, Bucket::HiveNumber(_)) && *bucket != number)
    {
        bail!(
            "{} and {} in {} may be buckets, which must not be merged with each other. Pass `--bucketed yes` if the \
             table is CLUSTERED BY a column, and `--bucketed no` if it is not",
            numbered.name,
            other.name,
            partition.folder.display()
        );
    }
    Ok(buckets)
}
