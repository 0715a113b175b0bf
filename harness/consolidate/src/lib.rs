//! Crash-safe consolidation of small Parquet and ORC files.
//!
//! `select` lists the chosen partitions, `plan` groups their small files, and `stage` has [`merge`] write new ones.
//! `in_place` then has `swap` or `journaled` commit those, or `copy` publishes them elsewhere. A table
//! whose log names its files takes the way through `logged`.

mod apart;
mod batch;
mod checkpoint;
mod copy;
mod enclosing;
mod in_place;
mod journaled;
mod logged;
pub mod merge;
mod names;
mod obstacles;
mod options;
mod plan;
mod select;
mod shard;
mod stage;
mod summary;
mod swap;
#[cfg(test)]
mod tests;
mod transfer;

use std::path::Path;

pub use in_place::LockedTable;
use layoutbench_lake as lake;
use layoutbench_storage::Destination;
pub use obstacles::refuse_file_index;
pub use options::Options;
pub use select::Selector;
pub use summary::{Note, NoteKind, Summary};

/// The steps of a consolidation that write nothing, for those who foretell one.
pub mod dry_run {
    pub use crate::apart::between_kinds;
    pub use crate::copy::check_copy;
    pub use crate::logged::{Chosen, refusal, why_unwritable};
    pub use crate::obstacles::Surroundings;
    pub use crate::plan::{Group, Plan, plan};
    pub use crate::select::{chosen_table, walk_chosen};
    pub use crate::swap::unfinished_work;
}

/// Merges the small files of the chosen partitions in place, after finishing what an interrupted run left.
pub fn consolidate(table: &Path, options: &Options, progress: &indicatif::ProgressBar) -> anyhow::Result<Summary> {
    if let Some(table) = lake::Table::open(table)? {
        return logged::in_place(table, options, progress);
    }
    shard::or_nothing(in_place::consolidate_with(table, options, progress, checkpoint::PASS))
}

/// Writes the chosen partitions of `table` to `out`, which must be absent or empty. On disk, it appears only when
/// complete.
///
/// Data files that are not merged are copied, except damaged ones. Hidden files, which describe the old files, are not.
pub fn consolidate_into(
    table: &Path,
    out: &Path,
    options: &Options,
    progress: &indicatif::ProgressBar,
) -> anyhow::Result<Summary> {
    consolidate_into_draft(table, (out, out), options, progress)
}

/// The same for a copy at `out` that the caller will move to `location`.
pub fn consolidate_into_draft(
    table: &Path,
    (out, location): (&Path, &Path),
    options: &Options,
    progress: &indicatif::ProgressBar,
) -> anyhow::Result<Summary> {
    if let Some(table) = lake::Table::open(table)? {
        return logged::copy(table, (out, location), options, progress);
    }
    match options.shard {
        Some(shard) => shard::copy(table, out, options, shard, progress),
        None => copy::copy(table, out, options, progress, |_| Ok(())),
    }
}
