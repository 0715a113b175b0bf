//! Names for merged files.
//!
//! An output has the name of its first input, with a mark in it. So it keeps the bucket, and the start and end that
//! readers' patterns look for. It also takes that input's place among the folder's names, since most readers take a
//! table's columns from its first file. No name is ever used twice, so a reader with an old listing fails rather than
//! reading merged rows on top of old ones.

use std::borrow::Cow;
use std::collections::hash_map::RandomState;
use std::hash::BuildHasher;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use chrono::Utc;
use layoutbench_storage::{DataFile, Destination};
use regex::Regex;

/// The most bytes in a name on Linux's file systems and in HDFS.
const LONGEST_NAME: usize = 255;
const SEPARATORS: [char; 3] = ['.', '-', '_'];

static MARK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)[-._]merged-\d{8}T\d{6}-[[:xdigit:]]{8}-\d{5,}").expect("the pattern is valid"));

/// `000003_0` or `000003_0_copy_1`, which are the only forms that Hive takes everywhere.
static HIVE_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(0[0-9]{4,5}_[0-9]+)(?:_copy_[0-9]+)?(\..+)?$").expect("the pattern is valid"));

/// The name of the file that a merged file was named after, or the name itself.
pub(super) fn without_mark(name: &str) -> Cow<'_, str> {
    if name.contains("merged-") { MARK.replace(name, "") } else { name.into() }
}

/// `.parquet`, `.pq`, `.gzip` and so on, or nothing.
pub(crate) fn extension(name: &str) -> &str {
    let ending = name.rfind('.').map_or("", |dot| &name[dot..]);
    let is_word = ending.chars().nth(1).is_some_and(char::is_alphabetic) && !ending.contains(['-', '_']);
    if is_word { ending } else { "" }
}

/// Names the outputs of one partition.
pub(crate) struct Namer<'a> {
    files: &'a [DataFile],
    run: String,
    first_copy: u64,
    next: AtomicU64,
}

/// The names of the outputs of one set of inputs, apart from their numbers.
enum Form {
    Marked { start: String, end: String },
    HiveCopy { start: String, end: String },
}

impl<'a> Namer<'a> {
    /// `files` are all of the partition's, in order of name.
    pub fn new(files: &'a [DataFile]) -> Self {
        let now = Utc::now();
        let copy_number = |name: &str| name.rsplit_once("_copy_")?.1.split('.').next()?.parse::<u32>().ok();
        let highest_copy = files.iter().filter_map(|file| copy_number(&file.name)).max().unwrap_or(0);
        Self {
            files,
            run: format!("{}-{:08x}", now.format("%Y%m%dT%H%M%S"), RandomState::new().hash_one(now) as u32),
            // Far from the small numbers that Hive will pick for its next files.
            first_copy: (u64::from(highest_copy) + 1).max(now.timestamp().unsigned_abs() / 60),
            next: AtomicU64::new(0),
        }
    }

    /// Names `count` files that replace those at the ascending positions `inputs`.
    pub fn names(&self, inputs: &[usize], count: usize, destination: Destination) -> Vec<String> {
        let first = inputs[0];
        let number = self.next.fetch_add(count as u64, Ordering::Relaxed);
        let before = first.checked_sub(1).map(|position| &*self.files[position].name);
        let run = inputs.iter().zip(first..).take_while(|(input, position)| *input == position).count();
        let after = self.files.get(first + run).map(|file| &*file.name);
        let keeps_place = |form: &&Form| {
            let name = self.name(form, number);
            before.is_none_or(|before| before < name.as_str()) && after.is_none_or(|after| name.as_str() < after)
        };
        let forms = self.forms(inputs);
        let form = forms.iter().find(keeps_place).unwrap_or(&forms[0]);
        let mut names: Vec<_> = (number..number + count as u64).map(|number| self.name(form, number)).collect();
        // Only in a copy is a single file's name free. Beside marked names it would be out of order.
        if destination == Destination::Copy && inputs.len() == 1 && count == 1 {
            names[0] = self.files[first].name.to_string();
        }
        names
    }

    /// The best first.
    fn forms(&self, inputs: &[usize]) -> Vec<Form> {
        let first = &*self.files[inputs[0]].name;
        let mut forms = Vec::new();
        if let Some(parts) = HIVE_NAME.captures(first) {
            let end = parts.get(2).map_or("", |ending| ending.as_str());
            // With a zero, it comes before `_copy_1`.
            let copy = |zero| Form::HiveCopy { start: format!("{}_copy_{zero}", &parts[1]), end: end.to_owned() };
            forms.extend(["", "0"].map(copy));
        }
        let plain = without_mark(first);
        let others = inputs.iter().map(|&input| without_mark(&self.files[input].name));
        let (start, end) = plain.split_at(start_of_shared_end(&plain, others));
        let separator = end.chars().next().unwrap_or('-');
        forms.push(Form::Marked { start: format!("{start}{separator}"), end: end.to_owned() });
        // The names of Spark's buckets differ only after the place of that mark.
        let stem = plain.split('.').next().unwrap_or_default();
        if stem.len() > start.len() {
            forms.push(Form::Marked { start: format!("{stem}{separator}"), end: end.to_owned() });
        }
        // Hardly any name can lie between a whole name and this.
        forms.push(Form::Marked { start: format!("{plain}."), end: end.to_owned() });
        forms
    }

    fn name(&self, form: &Form, number: u64) -> String {
        match form {
            Form::HiveCopy { start, end } => format!("{start}{}{end}", self.first_copy + number),
            Form::Marked { start, end } => {
                let mark = format!("merged-{}-{number:05}", self.run);
                let end = &end[end.ceil_char_boundary(end.len().saturating_sub(LONGEST_NAME / 2))..];
                let start = &start[..start.floor_char_boundary(LONGEST_NAME - mark.len() - end.len())];
                format!("{start}{mark}{end}")
            }
        }
    }
}

/// The separator in `name` from which on all `others` end as it does, or its length.
///
/// What they all start with stays before it, up to the first dot.
fn start_of_shared_end<'a>(name: &str, others: impl Iterator<Item = Cow<'a, str>>) -> usize {
    let (mut shared_start, mut shared_end) = (name.find('.').unwrap_or(name.len()), name.len());
    for other in others {
        let agree = |(a, b): &(u8, u8)| a == b;
        shared_start = name.bytes().zip(other.bytes()).take(shared_start).take_while(agree).count();
        shared_end = name.bytes().rev().zip(other.bytes().rev()).take(shared_end).take_while(agree).count();
    }
    let earliest = shared_start.max(name.len() - shared_end).max(1);
    name.match_indices(SEPARATORS).map(|(at, _)| at).find(|at| *at >= earliest).unwrap_or(name.len())
}
