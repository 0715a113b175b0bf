//! Consolidating in shards, each of which has the partitions whose values hash to it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use itertools::Itertools;
use layoutbench_storage as storage;
use layoutbench_storage::{Draft, Part, Scope, Shard, Transaction, WORK_FOLDER, is_hidden};
use layoutbench_tables::discover::{real_table, whole_table};
use serde_json::{Value, json};

use crate::copy;
use crate::options::Options;
use crate::select::EmptyShard;
use crate::summary::Summary;

/// In each shard's part of a copy and in the whole copy: the job that made it.
const MARK: &str = "_layoutbench-shards.json";

/// Gives a shard that has no partitions a summary of nothing.
pub(crate) fn or_nothing(summary: Result<Summary>) -> Result<Summary> {
    summary.or_else(|error| if error.is::<EmptyShard>() { Ok(Summary::default()) } else { Err(error) })
}

/// A copy that shards make in hidden parts. Whichever finds all of them there puts them together.
struct Job<'a> {
    table: PathBuf,
    out: PathBuf,
    /// Holds the parts.
    folder: PathBuf,
    mark: Value,
    shard: Shard,
    progress: &'a ProgressBar,
}

pub(crate) fn copy(
    table: &Path,
    out: &Path,
    options: &Options,
    shard: Shard,
    progress: &ProgressBar,
) -> Result<Summary> {
    let table = real_table(table)?;
    let out = copy::real_destination(out, whole_table(&table))?;
    let folder = storage::parts_folder(&out)?;
    let Options { target_size, partitions, sort_by, codec, bucketed, .. } = options;
    let mut mark = json!({
        "version": 1, "table": table.to_string_lossy(), "shards": shard.count, "target_size": target_size,
        "partitions": partitions.iter().join(" "), "sort_by": sort_by, "codec": codec, "bucketed": bucketed,
    });
    if !options.cluster_by.is_empty() || options.row_group_rows.is_some() {
        mark["layout"] = json!({"cluster_by": options.cluster_by, "row_group_rows": options.row_group_rows});
    }
    if !options.cluster_weights.is_empty() {
        mark["cluster_weights"] = json!(options.cluster_weights);
    }
    if options.bloom_filters.is_some() {
        mark["bloom_filters"] = json!(options.bloom_filters);
    }
    if options.rewrite_all {
        mark["rewrite_all"] = json!(true);
    }
    let job = Job { table, out, folder, mark, shard, progress };

    let (mut summary, own) = (Summary::default(), job.part(shard));
    if job.gather()?.contains(&shard.number) {
        let mark = |folder: &Path| job.write_mark(folder);
        summary = or_nothing(copy::copy(&job.table, &own, options, progress, mark))?;
        if summary.partitions == 0 {
            mark(&own)?;
        }
    }
    Ok(Summary { missing_shards: job.gather()?, ..summary })
}

impl Job<'_> {
    fn part(&self, shard: Shard) -> PathBuf {
        self.folder.join(shard.folder_name())
    }

    fn write_mark(&self, folder: &Path) -> Result<()> {
        storage::replace_json(&folder.join(MARK), &folder.join(format!("{MARK}.draft")), &self.mark)
    }

    /// Fails if another job made `folder`.
    fn has_made(&self, folder: &Path) -> Result<bool> {
        let Some(json) = storage::read(&folder.join(MARK))? else { return Ok(false) };
        let is_ours = serde_json::from_slice::<Value>(&json).is_ok_and(|mark| mark == self.mark);
        ensure!(is_ours, "{} is of a job with other arguments; delete it, or name a new --out", folder.display());
        Ok(true)
    }

    /// Publishes the copy if it has all of its parts, and otherwise gives the shards that it lacks.
    fn gather(&self) -> Result<Vec<usize>> {
        let transaction = Transaction::begin(&self.out, Scope::Parts, self.progress)?;
        let parts = self.shard.all().map(|shard| self.part(shard)).collect_vec();
        if !self.has_made(&self.out)? {
            let names = if storage::is_dir(&self.out)? { storage::names(&self.out)? } else { Vec::new() };
            ensure!(names.iter().all(|name| name == WORK_FOLDER), copy::not_empty(&self.out));
            let made: Vec<bool> = parts.iter().map(|part| self.has_made(part)).try_collect()?;
            if made.contains(&false) {
                return Ok(made.iter().positions(|made| !made).map(|index| index + 1).collect());
            }
            self.join(&parts, &transaction)
                .with_context(|| format!("cannot move the result to {}", self.out.display()))?;
        }
        transaction.end_shards(&parts)?;
        Ok(Vec::new())
    }

    fn join(&self, folders: &[PathBuf], transaction: &Transaction) -> Result<()> {
        let part = |folder: &PathBuf| {
            let files = storage::files_below(folder)?.into_iter().filter(|file| !file.name.split('/').any(is_hidden));
            anyhow::Ok(Part {
                folder: folder.clone(),
                files: files.map(|file| (file.name.into(), file.size)).collect(),
            })
        };
        let parts: Vec<_> = folders.iter().map(part).try_collect()?;
        let paths = parts.iter().flat_map(|part| &part.files).map(|(path, _)| Path::new(path));
        let folders = paths.flat_map(|path| path.ancestors().skip(1)).unique().collect_vec();
        let draft = transaction.stage("table")?;
        self.write_mark(&draft)?;
        transaction
            .publish(&Draft { folder: &draft, parts: &parts, original: Some((&self.table, &folders)) }, &self.out)
    }
}
