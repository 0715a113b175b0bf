//! Which tables a path holds, and their names. `docs/internals/tables.md` states the rules.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use layoutbench_formats::reader::Precision;
use layoutbench_formats::{catch_panic, format_of_name, read_footer};
use layoutbench_lake as lake;
use layoutbench_storage as storage;
use layoutbench_tables::listing::Listing;
use layoutbench_tables::{Manifest, Table, discover, hive};

use crate::definition::Options;
use crate::find::{self, Found, format_of_text_file, text_format};
use crate::text::first_columns;
use crate::text::input::is_compression;

/// The most files of one folder whose columns are compared.
const MOST_COMPARED: usize = 64;

/// Endings that are no part of a table's name, beside those of formats and compressions.
const ENDINGS: [&str; 5] = ["db", "txt", "tbl", "gzip", "zlib"];

/// A file or a folder that could be a table, or a part of one.
struct Entry {
    path: PathBuf,
    /// Without its endings.
    name: String,
    is_folder: bool,
    is_text: bool,
}

/// The paths of the tables at `path`, by name.
///
/// `wanted` are names that the user gave, or the words of the queries. `skipped` gets the files that are left out.
pub fn tables(
    path: &Path,
    wanted: &[String],
    skipped: &mut Vec<PathBuf>,
    notes: &mut Vec<String>,
) -> Result<BTreeMap<String, PathBuf>> {
    let is_wanted = |name: &str| wanted.iter().any(|other| other.eq_ignore_ascii_case(name));
    let whole = |name: &str| Ok(BTreeMap::from([(name.to_owned(), path.to_owned())]));
    if let Some(name) = lake::Table::name_at(path)? {
        return whole(table_name(without_endings(&name), &is_wanted));
    }
    let real = storage::real(path)?;
    let own = without_endings(&path.file_name().or(real.file_name()).unwrap_or_default().to_string_lossy()).to_owned();
    let own_name = table_name(&own, &is_wanted).to_owned();
    if !storage::is_dir(path)? {
        return whole(&own_name);
    }
    discover::refuse_surroundings(path)?;
    let listing = storage::concurrently(path, || Listing::read(path))?;
    let is_generated = listing.hidden.iter().any(|name| name == Manifest::FILE_NAME);
    if is_generated || listing.folders.iter().any(|name| hive::parse_folder_name(name).is_some()) {
        return whole(&own_name);
    }
    let entries = entries(path, &listing, skipped);
    // A table with a log is never a part of another.
    if entries.first().is_some_and(|entry| lake::Table::name_at(&entry.path).is_ok_and(|name| name.is_some())) {
        return separate(&entries, &is_wanted);
    }
    let series = series_name(&entries);
    if let Some(name) = series.filter(|name| is_wanted(name) && !is_wanted(&own_name)) {
        return whole(name);
    }
    // A word that names several entries, such as `part`, names none as a table.
    let is_entry_named = series.is_none() && entries.iter().any(|entry| is_wanted(table_name(&entry.name, &is_wanted)));
    if is_entry_named && is_wanted(&own_name) && entries.len() > 1 && are_all_alike(&sample(&entries)) {
        return with_whole(path, own_name, &entries, &is_wanted);
    }
    if entries.is_empty() || is_entry_named {
        notes.extend(numbered_namesakes(&entries, &is_wanted));
        return separate(&entries, &is_wanted);
    }
    if is_wanted(&own_name) {
        return whole(&own_name);
    }
    let is_one_job = listing.folders.is_empty() && listing.hidden.iter().any(|name| name == "_SUCCESS");
    if is_one_job || are_parts(&own, &entries)? {
        let name = series.filter(|name| *name != "part").unwrap_or(&own_name);
        if entries.len() > 1 {
            notes.push(format!("{} is read as one table, `{name}`, of {} parts", path.display(), entries.len()));
        }
        return whole(name);
    }
    let entries = entries.into_iter().flat_map(|entry| tables_of_schema(entry, skipped)).collect_vec();
    let tables = separate(&entries, &is_wanted)?;
    if entries.iter().any(|entry| !tables.contains_key(&entry.name) && !is_wanted(&entry.name)) {
        notes.push(format!("{} holds the tables `{}`", path.display(), tables.keys().join("`, `")));
    }
    Ok(tables)
}

/// The tables of a folder of alike entries, where the user's words name both the folder and an entry.
fn with_whole(
    folder: &Path,
    name: String,
    entries: &[Entry],
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<BTreeMap<String, PathBuf>> {
    let is_namesake = |entry: &&Entry| table_name(&entry.name, is_wanted).eq_ignore_ascii_case(&name);
    let Some(namesake) = entries.iter().find(is_namesake) else {
        let mut tables = separate(entries, is_wanted)?;
        tables.insert(name, folder.to_owned());
        return Ok(tables);
    };
    // Such as `orders.csv` beside `orders_1.csv`.
    let is_part = |entry: &Entry| is_namesake(&entry) || entry.is_numbered();
    if entries.iter().any(|entry| !is_part(entry) && is_wanted(&entry.name)) {
        return separate(entries, is_wanted);
    }
    ensure!(
        entries.iter().all(is_part),
        "`{name}` could be all of {} or only {}; name that one in place of the folder, or write a dataset file",
        folder.display(),
        namesake.path.display()
    );
    Ok(BTreeMap::from([(name, folder.to_owned())]))
}

/// Says so if the user's `orders` is `orders.csv`, and leaves out such files as `orders_1.csv`.
fn numbered_namesakes(entries: &[Entry], is_wanted: &dyn Fn(&str) -> bool) -> Option<String> {
    entries.iter().filter(|entry| !entry.is_numbered() && is_wanted(&entry.name)).find_map(|entry| {
        let is_namesake = |other: &&Entry| other.is_numbered() && other.words() == entry.words();
        let other = entries.iter().filter(is_namesake).find(|other| !is_wanted(&other.name))?;
        Some(format!(
            "`{}` is only {}; if such files as {} are parts of it, give them all a folder of that name",
            entry.name,
            entry.path.display(),
            other.path.display()
        ))
    })
}

/// The subfolders of a folder such as `public`, if their columns show them to be tables. Otherwise the entry itself.
fn tables_of_schema(entry: Entry, skipped: &mut Vec<PathBuf>) -> Vec<Entry> {
    // What cannot be listed fails if it is opened.
    let listing = if entry.is_folder { Listing::read(&entry.path).unwrap_or_default() } else { Listing::default() };
    let is_table = |name: &String| name.starts_with(char::is_alphabetic) && hive::parse_folder_name(name).is_none();
    if listing.folders.len() < 2 || !listing.files.is_empty() || !listing.folders.iter().all(is_table) {
        return vec![entry];
    }
    let below = entries(&entry.path, &listing, skipped);
    if are_all_alike(&sample(&below)) {
        return vec![entry];
    }
    below.into_iter().map(|table| Entry { name: format!("{}.{}", entry.name, table.name), ..table }).collect()
}

/// A text file beside a Parquet or ORC table of its name is left out: it is likely the export that made that table.
fn entries(path: &Path, listing: &Listing, skipped: &mut Vec<PathBuf>) -> Vec<Entry> {
    let entry = |name: &str, is_folder, is_text| Entry {
        path: path.join(name),
        name: without_endings(name).to_owned(),
        is_folder,
        is_text,
    };
    let folders = listing.folders.iter().map(|name| entry(name, true, false));
    let mut entries = folders.chain(listing.files.iter().map(|file| entry(&file.name, false, false))).collect_vec();
    let columnar: BTreeMap<_, _> = entries.iter().map(|entry| (entry.name.clone(), entry.path.clone())).collect();
    let is_text = |name: &&String| format_of_text_file(&path.join(name)).is_some();
    for name in listing.other.iter().chain(&listing.empty).filter(is_text) {
        let text = entry(name, false, true);
        if columnar.get(&text.name).is_some_and(|other| Table::find(other).is_ok_and(|found| found.is_some())) {
            skipped.push(text.path);
        } else {
            entries.push(text);
        }
    }
    entries
}

/// Each entry as a table. One keeps its whole name if another, or another schema's, could be meant by the short one.
fn separate(entries: &[Entry], is_wanted: &dyn Fn(&str) -> bool) -> Result<BTreeMap<String, PathBuf>> {
    let uses = entries.iter().counts_by(|entry| table_name(&entry.name, is_wanted));
    let schemas = entries.iter().filter_map(|entry| Some(entry.name.rsplit_once('.')?.0)).unique().take(MOST_COMPARED);
    let (schemas, mut tables) = (schemas.collect_vec(), BTreeMap::new());
    for Entry { path, name, .. } in entries {
        let short = table_name(name, is_wanted);
        let is_asked_elsewhere =
            schemas.iter().map(|schema| format!("{schema}.{short}")).any(|it| it != *name && is_wanted(&it));
        let name = if uses[short] == 1 && !is_asked_elsewhere { short } else { name };
        if let Some(other) = tables.insert(name.to_owned(), path.clone()) {
            bail!("{} and {} would both be the table `{name}`; rename one", other.display(), path.display());
        }
    }
    Ok(tables)
}

fn without_endings(mut name: &str) -> &str {
    while let Some((rest, ending)) = name.rsplit_once('.')
        && (format_of_name(name).is_some()
            || text_format(&format!("x.{ending}")).is_some()
            || is_compression(&ending.to_lowercase())
            || ENDINGS.iter().any(|known| known.eq_ignore_ascii_case(ending)))
    {
        name = rest;
    }
    name
}

/// `orders` for `public.orders`, `orders.v2` and `orders.2024`, unless the user calls it by another of its parts.
fn table_name<'a>(name: &'a str, is_wanted: &dyn Fn(&str) -> bool) -> &'a str {
    let is_word = |part: &&str| {
        let rest = part.strip_prefix(['v', 'V']).filter(|rest| !rest.is_empty()).unwrap_or(part);
        rest.starts_with(char::is_alphabetic)
    };
    let first = name.split('.').next().unwrap_or(name);
    let last = name.rsplit('.').find(is_word).unwrap_or(first);
    [last, name, first].into_iter().find(|name| is_wanted(name)).unwrap_or(last)
}

/// `events`, if the entries are files such as `events.1.csv` and `events.2.csv`.
fn series_name(entries: &[Entry]) -> Option<&str> {
    let numbered = entries.iter().map(|entry| {
        let (name, rest) = entry.name.split_once('.')?;
        (!entry.is_folder && rest.starts_with(|first: char| first.is_ascii_digit())).then_some(name)
    });
    numbered.into_iter().all_equal_value().ok().flatten().filter(|_| entries.len() > 1)
}

/// Whether the entries of the folder with this `name` make one table. It fails if their columns and names leave that open.
fn are_parts(name: &str, entries: &[Entry]) -> Result<bool> {
    // Such as years, or days.
    let are_numbers = entries.iter().all(|entry| !entry.name.contains(char::is_alphabetic));
    if are_numbers || entries.iter().all(Entry::is_called_part) {
        return Ok(true);
    }
    let is_part = |entry: &Entry| entry.is_numbered() || (!entry.is_folder && entry.name.eq_ignore_ascii_case(name));
    let are_numbered = entries.iter().all(is_part) && entries.iter().map(Entry::numbers).all_unique();
    if let [only] = entries {
        let is_word = only.name.starts_with(char::is_alphabetic) && !only.name.contains(['-', '.', ' ']);
        return Ok(are_numbered && !is_word);
    }
    let are_one_series = are_numbered && entries.iter().map(Entry::words).all_equal();
    if !are_one_series && entries.iter().any(|entry| entry.is_folder) {
        return Ok(false);
    }
    let sample = sample(entries);
    let are_all_alike = are_all_alike(&sample);
    if are_all_alike && are_numbered {
        return Ok(true);
    }
    let is_open = |(a, b): &(&Sampled, &Sampled)| {
        let are_one_series = a.0.is_numbered() && b.0.is_numbered() && a.0.words() == b.0.words();
        are_all_alike || (are_one_series && !a.0.is_folder)
    };
    let Some(((first, _), (second, _))) = pairs(&sample).find(is_open) else { return Ok(false) };
    bail!(
        "{} and {} could be two tables, or parts of one. Name what you mean, in the query or with --tables: `{name}` for \
         the whole folder, or `{}` for that file. Or give each table a folder of its own",
        first.path.display(),
        second.path.display(),
        first.name
    )
}

/// The columns of one entry for each pattern of names, of the second and of the last.
fn sample(entries: &[Entry]) -> Vec<Sampled<'_>> {
    let patterns = entries.iter().unique_by(|entry| entry.words()).take(MOST_COMPARED);
    let sample = patterns.chain(entries.get(1)).chain(entries.last()).unique_by(|entry| &entry.path);
    sample.filter_map(|entry| Some((entry, entry.columns()?))).collect()
}

fn pairs<T>(items: &[T]) -> impl Iterator<Item = (&T, &T)> {
    items
        .iter()
        .enumerate()
        .flat_map(|(position, first)| items[position + 1..].iter().map(move |second| (first, second)))
}

fn are_all_alike(sample: &[Sampled]) -> bool {
    pairs(sample).all(|(first, second)| are_alike(first, second))
}

/// An entry and the names of its columns.
type Sampled<'a> = (&'a Entry, HashSet<String>);

/// Whether more than half of the columns of the narrower one are in the other too.
fn are_alike((first, first_columns): &Sampled, (second, second_columns): &Sampled) -> bool {
    let shared = first_columns.intersection(second_columns).count();
    let has_no_names = first_columns.contains("_col0") || second_columns.contains("_col0");
    let have_one_format = first.is_folder || second.is_folder || first.is_text == second.is_text;
    have_one_format && (has_no_names || 2 * shared > first_columns.len().min(second_columns.len()))
}

impl Entry {
    /// Programs number the parts that they write, or give them an id.
    fn is_numbered(&self) -> bool {
        self.name.contains(|character: char| character.is_ascii_digit())
    }

    fn numbers(&self) -> Vec<&str> {
        self.name.split(|character: char| !character.is_ascii_digit()).filter(|number| !number.is_empty()).collect()
    }

    /// As Spark, pyarrow, Dask and DuckDB call their files.
    fn is_called_part(&self) -> bool {
        let rest = ["part-", "part_", "part.", "data_"].iter().find_map(|start| self.name.strip_prefix(start));
        rest.is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
    }

    /// The words of its name, without numbers and ids.
    fn words(&self) -> Vec<&str> {
        let is_id = |word: &str| {
            word.starts_with(|first: char| first.is_ascii_digit())
                || (word.len() >= 4 && word.chars().all(|character| character.is_ascii_hexdigit()))
        };
        self.name.split(|character: char| !character.is_alphanumeric()).filter(|word| !is_id(word)).collect()
    }

    /// Those of its first file, in lower case. What cannot be read has no say here, and fails when it is opened.
    fn columns(&self) -> Option<HashSet<String>> {
        let names: Vec<String> = match find::files(&Options::at(self.path.clone()), &mut Vec::new()).ok()?? {
            Found::Columnar(table) => {
                let file = storage::Reader::open(&table.paths().next()?).ok()?;
                let fields = catch_panic(|| read_footer(&file, table.format)?.fields(Precision::Microseconds)).ok()?;
                fields.iter().map(|field| field.name().clone()).collect()
            }
            Found::Logged(table) => table.columns.iter().map(|column| column.name.clone()).collect(),
            Found::Text { format, partitions, .. } => {
                let first = partitions.first()?;
                first_columns(&first.path(first.files.first()?), format).ok()?
            }
        };
        (!names.is_empty()).then(|| names.iter().map(|name| name.to_lowercase()).collect())
    }
}
