//! Which folders of a table are its innermost partitions.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use layoutbench_storage as storage;
use layoutbench_tables::discover::{Folder, partition_values};
use layoutbench_tables::hive;
use layoutbench_tables::listing::Listing;
use layoutbench_tables::period::{KeyValue, Period, dated_values, folder_keys};

/// A partition with none below it.
pub(crate) struct Leaf {
    /// Below the table's folder.
    pub path: PathBuf,
    /// With those that plain folders such as `2024/01/31` stand for.
    pub values: Vec<KeyValue>,
    pub files: usize,
    pub bytes: u64,
    /// The folder holds nothing but the data files that these count.
    is_counted: bool,
}

impl Leaf {
    /// Counts all that deleting the folder would take, data or not.
    pub fn measure(&mut self, folder: &Path) -> Result<()> {
        if !self.is_counted {
            let files = storage::files_below(folder)?;
            (self.files, self.bytes) = (files.len(), files.iter().map(|file| file.size).sum());
        }
        Ok(())
    }

    /// Whether every folder of its path is `key=value`, so that the path tells what a metastore calls it.
    pub fn has_only_keys(&self) -> bool {
        self.path.iter().all(|name| hive::is_partition(name.as_ref()))
    }
}

/// A folder with what each part of its path stands for.
struct Place<'a> {
    path: &'a Path,
    keys: Vec<Option<KeyValue>>,
    listing: &'a Listing,
}

impl Place<'_> {
    /// The name of the plain folder in its path that stands for `key`.
    fn plain(&self, key: &str) -> Option<&str> {
        let plain = self.path.iter().zip(&self.keys).filter(|(name, _)| !hive::is_partition(name.as_ref()));
        plain.filter_map(|(_, pair)| pair.as_ref()).find(|(name, _)| name == key)?.1.as_deref()
    }

    /// A plain hour goes with its day. Plain dates do not count where the user chose a key of the path.
    fn is_partition(&self, chosen_key: Option<&str>) -> bool {
        let is_chosen = |(key, _): KeyValue| chosen_key.is_some_and(|chosen| chosen.eq_ignore_ascii_case(&key));
        let is_date = matches!(self.keys.last(), Some(Some((key, _))) if key != "hour");
        hive::is_partition(self.path) || (is_date && !partition_values(self.path).any(is_chosen))
    }

    /// Whether it is numbered, holds something, and is neither a date nor within a day.
    fn could_be_an_id(&self) -> bool {
        let Listing { files, folders, other, .. } = self.listing;
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with(|first: char| first.is_ascii_digit())
            && self.keys.last() == Some(&None)
            && self.plain("day").is_none()
            && !(files.is_empty() && folders.is_empty() && other.is_empty())
    }

    fn leaf(&self) -> Leaf {
        let Listing { files, folders, hidden, empty, other } = self.listing;
        let has_only_files = [folders, hidden, empty, other].iter().all(|names| names.is_empty());
        Leaf {
            path: self.path.to_owned(),
            values: self.keys.iter().flatten().cloned().collect(),
            files: files.len(),
            bytes: files.iter().map(|file| file.size).sum(),
            is_counted: has_only_files && files.iter().all(|file| !file.is_link),
        }
    }
}

/// The innermost partitions among the `folders` of `table`, and the folders beside them that are none.
pub(crate) fn leaves(folders: &[Folder], table: &Path, key: Option<&str>) -> Result<(Vec<Leaf>, Vec<PathBuf>)> {
    let mut places = Vec::new();
    for Folder { path, listing, .. } in folders {
        let path = path.strip_prefix(table)?;
        places.push(Place { path, keys: folder_keys(path), listing });
    }
    let (partitions, mut others): (Vec<_>, Vec<_>) = places.iter().partition(|place| place.is_partition(key));
    let parents: HashSet<_> = partitions.iter().flat_map(|place| place.path.ancestors().skip(1)).collect();
    others.retain(|place| !parents.contains(place.path));

    refuse_ids(&partitions, &others, table, key)?;
    let is_beside = |place: &&Place| place.path.parent().is_some_and(|it| it == Path::new("") || parents.contains(it));
    let mut strays = others.iter().copied().filter(is_beside).map(|place| place.path.to_owned()).collect_vec();
    let mut leaves = Vec::new();
    for place in partitions.into_iter().filter(|place| !parents.contains(place.path)) {
        // Otherwise a folder of several tables would be purged as one.
        if place.keys.iter().all(Option::is_some) {
            leaves.push(place.leaf());
            continue;
        }
        ensure!(
            !hive::is_partition(place.path),
            "{} is not a partition of {}; name one table's folder",
            table.join(place.path).display(),
            table.display()
        );
        strays.push(place.path.iter().take(1 + place.keys.iter().take_while(|key| key.is_some()).count()).collect());
    }
    if key.is_none() {
        refuse_later_dates(&leaves, &others)?;
    }
    Ok((leaves, strays.into_iter().unique().collect()))
}

/// Fails if the folders that look like years and months may be ids.
fn refuse_ids(partitions: &[&Place], others: &[&Place], table: &Path, key: Option<&str>) -> Result<()> {
    let Some(dated) = partitions.iter().rfind(|place| place.plain("year").is_some()) else { return Ok(()) };
    let table = table.display();
    if let Some(odd) = others.iter().find(|place| place.could_be_an_id()) {
        bail!(
            "{} is not a date such as 2024/01/31, so the numbered folders of {table} may be ids. If they are dates, move \
             or rename that one",
            odd.path.display()
        );
    }
    // Many pairs of numbers look like a month, and few triples like a day.
    let mut keys = partitions.iter().flat_map(|place| place.keys.iter().flatten());
    ensure!(
        key.is_some() || keys.any(|(name, _)| name.eq_ignore_ascii_case("day")),
        "folders of {table} such as {} may be ids. If they are years and months, add --date-key month",
        dated.path.display()
    );
    Ok(())
}

/// Fails if plain folders within a partition spell a later date, as in `2020-01-01/2026-12-31`.
fn refuse_later_dates(leaves: &[Leaf], others: &[&Place]) -> Result<()> {
    let leaves: HashMap<_, _> = leaves.iter().map(|leaf| (leaf.path.as_path(), leaf)).collect();
    for place in others {
        let Some(leaf) = place.path.ancestors().find_map(|path| leaves.get(path)) else { continue };
        let Ok(Some((key, period))) = Period::of(&leaf.values, None) else { continue };
        // Each folder is a place, so it is enough to try the last names of its path: `2026-12-31`, `2026/12`, `2026/12/31`.
        let within = place.path.strip_prefix(&leaf.path)?.iter().collect_vec();
        let is_later = |start: usize| {
            let values = dated_values(&PathBuf::from_iter(&within[start..]));
            Period::of(&values, None).is_ok_and(|found| found.is_some_and(|(_, inner)| inner.start >= period.end))
        };
        ensure!(
            !(within.len().saturating_sub(3)..within.len()).any(is_later),
            "{} has two dates. To go by the first, add --date-key {key}",
            place.path.display()
        );
    }
    Ok(())
}
