//! The commands that write what was measured: `generate` for a copy, and `consolidate` in place.

use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;
use layoutbench_spec::{Format, Layout};

use crate::advice::{TableAdvice, Trial};

type Flag = (&'static str, String);

/// One command for each layout. All write to `out`.
pub fn commands<'a>(
    dataset: &Path,
    out: &Path,
    tables: &'a [TableAdvice],
    chosen: impl Fn(&'a TableAdvice) -> Option<&'a Trial>,
) -> Result<Vec<String>> {
    let flags_of = |table: &'a TableAdvice| match chosen(table) {
        Some(trial) => Some(flags(&trial.layout)),
        None => table.is_converted.then(Vec::new),
    };
    let command = |wanted: Vec<Flag>| {
        let names = tables.iter().filter(|table| flags_of(table).as_ref() == Some(&wanted)).map(|table| &table.name);
        let place = [("out", out.to_string_lossy().into_owned()), ("tables", names.format(",").to_string())];
        line(&["generate", &dataset.to_string_lossy()], place.into_iter().chain(wanted))
    };
    tables.iter().filter_map(flags_of).unique().map(command).collect()
}

/// The commands that give a table a layout where it lies.
pub struct InPlace {
    /// Rewrites every file.
    pub once: String,
    /// Merges the small files that have arrived since.
    pub nightly: String,
}

/// `None` for a table that is a single file.
pub fn in_place(table: &Path, layout: &Layout) -> Result<Option<InPlace>> {
    // This drops the `./` of a path from a dataset file.
    let table = &layoutbench_storage::absolute(table)?;
    if layoutbench_storage::is_file(table)? {
        return Ok(None);
    }
    let within_files = flags(layout).into_iter().filter_map(|(flag, value)| match flag {
        "format" | "table-format" | "partition-by" | "codec" | "bloom-filters" => None,
        "file-size" => Some(("target-size", value)),
        _ => Some((flag, value)),
    });
    // Without these two, the files would keep what they have.
    let flags =
        within_files.chain([("codec", layout.codec().to_string()), ("bloom-filters", layout.bloom_filters.join(","))]);
    let table = table.to_string_lossy();
    Ok(Some(InPlace {
        once: line(&["consolidate", &table, "--rewrite-all"], flags.clone())?,
        nightly: line(&["consolidate", &table], flags)?,
    }))
}

fn line(start: &[&str], flags: impl Iterator<Item = Flag>) -> Result<String> {
    let mut words = ["layoutbench"].iter().chain(start).map(|word| word.to_string()).collect_vec();
    for (flag, value) in flags {
        if value.starts_with('-') {
            words.push(format!("--{flag}={value}"));
        } else {
            words.extend([format!("--{flag}"), value]);
        }
    }
    shlex::try_join(words.iter().map(String::as_str)).context("a name cannot be written in a shell")
}

/// The keys of a proposed layout that are not the defaults, as the flags of `generate` take them.
pub fn flags(layout: &Layout) -> Vec<Flag> {
    let list = |keys: &[String]| (!keys.is_empty()).then(|| keys.join(","));
    let default_codec = Layout { codec: None, ..layout.clone() }.codec();
    let flags = [
        ("format", (layout.format != Format::default()).then(|| layout.format.to_string())),
        ("table-format", (!layout.table_format.is_hive()).then(|| layout.table_format.to_string())),
        ("partition-by", list(&layout.partition_by)),
        ("sort-by", list(&layout.sort_by)),
        ("cluster-by", list(&layout.cluster_by)),
        ("cluster-weights", list(&layout.cluster_weights.iter().map(u32::to_string).collect_vec())),
        ("row-group-rows", layout.row_group_rows.map(|rows| rows.to_string())),
        ("file-size", layout.file_size.map(|size| format!("{}MiB", size.as_mib()))),
        ("codec", layout.codec.filter(|codec| *codec != default_codec).map(|codec| codec.to_string())),
        ("bloom-filters", list(&layout.bloom_filters)),
    ];
    flags.into_iter().filter_map(|(flag, value)| Some((flag, value?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_in_place_has_a_plain_path() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("./src");
        let command = in_place(&folder, &Layout::default()).unwrap().unwrap().once;
        assert!(command.contains("/advise/src") && !command.contains("/./"), "{command}");
    }
}
