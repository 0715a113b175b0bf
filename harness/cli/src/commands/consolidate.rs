use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use clap::builder::BoolishValueParser;
use layoutbench_consolidate::{Note, Options, Selector, consolidate, consolidate_into};
use layoutbench_inspect::preview;
use layoutbench_spec::{Codec, check_clustering, parse_size};
use layoutbench_tables::shard::Shard;

use crate::output::{Output, versioned};
use crate::{Ending, progress};

/// Merge a table's small files, in place and crash-safe, or into another folder
///
/// A Delta Lake or Iceberg table gets one commit, which also applies its deletes. None of its files is deleted.
///
/// The exit status is 1 if a file is damaged, or a partition cannot be merged until you act.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  layoutbench consolidate /warehouse/events --dry-run
  layoutbench consolidate /warehouse/events --partition day=yesterday
  layoutbench consolidate /warehouse/events --out /tmp/events --sort-by customer_id --codec zstd
  layoutbench consolidate /warehouse/events --rewrite-all --cluster-by customer_id,item_id
  layoutbench consolidate s3://lake/events --no-readers")]
pub struct Args {
    /// The table's folder, on disk or at an s3://, az://, gs:// or hdfs:// location, or its URL in an Iceberg REST catalog
    table_dir: PathBuf,
    /// Write to this new folder or location, and leave the table as it is
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    scope: Scope,
    /// Columns to sort by, in the files that are merged
    #[arg(long, value_delimiter = ',', value_name = "COLUMNS")]
    sort_by: Vec<String>,
    /// Instead, two to four columns to cluster by, so that a filter on any of them skips most of the rows
    #[arg(long, value_delimiter = ',', value_name = "COLUMNS", conflicts_with = "sort_by")]
    cluster_by: Vec<String>,
    /// A weight from 1 to 1024 for each column to cluster by: twice the weight cuts its range into twice as many parts
    #[arg(long, value_delimiter = ',', value_name = "WEIGHTS")]
    cluster_weights: Vec<u32>,
    /// Rows in each Parquet row group or ORC stripe [default: 131072]
    #[arg(long, value_name = "N")]
    row_group_rows: Option<NonZeroUsize>,
    /// Compression [default: that of the files that are merged]
    #[arg(long, value_enum, ignore_case = true)]
    codec: Option<Codec>,
    /// Columns that get a bloom filter, or '' for none [default: those that have one]
    #[arg(long, value_delimiter = ',', value_name = "COLUMNS")]
    bloom_filters: Option<Vec<String>>,
    /// Rewrite large and lone files too, so that the order, row groups and codec hold throughout
    #[arg(long)]
    rewrite_all: bool,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// State that nothing reads the table meanwhile; needed where Hive folders cannot be swapped atomically, as in S3 and HDFS
    #[arg(long, conflicts_with = "out")]
    no_readers: bool,
    /// Do one of N shares of the work. The shards divide the partitions; they can run at once, and be repeated
    #[arg(long, value_name = "I/N", conflicts_with = "dry_run")]
    shard: Option<Shard>,
    #[command(flatten)]
    output: Output,
}

/// Which files are merged.
#[derive(clap::Args)]
pub struct Scope {
    /// Size of merged files; files of three quarters of it or more are left alone
    #[arg(long, value_name = "SIZE", default_value = "128MiB", value_parser = target_size)]
    target_size: ByteSize,
    /// Only this partition: K=V, a date such as 2024-01-31 or 2024/01, `yesterday` or `today`. Repeat it for more
    #[arg(long, value_name = "K=V")]
    partition: Vec<Selector>,
    /// Whether names such as 000003_0 are buckets, which are never merged with each other
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    bucketed: Option<bool>,
    /// State that files with names such as us.parquet and eu.parquet are parts of one table
    #[arg(long)]
    one_table: bool,
}

impl Scope {
    pub fn options(self) -> Options {
        Options {
            target_size: self.target_size.as_u64(),
            partitions: self.partition,
            bucketed: self.bucketed,
            one_table: self.one_table,
            ..Options::default()
        }
    }
}

fn target_size(text: &str) -> Result<ByteSize> {
    let size = parse_size(text)?;
    ensure!(size >= ByteSize::kb(16), "that is {size}, and the least is 16 kB; give a unit, as in 128MiB");
    Ok(size)
}

impl Args {
    pub fn run(self) -> Result<Ending> {
        check_clustering(&self.sort_by, &self.cluster_by, &self.cluster_weights)?;
        let options = Options {
            row_group_rows: self.row_group_rows,
            sort_by: self.sort_by,
            cluster_by: self.cluster_by,
            cluster_weights: self.cluster_weights,
            codec: self.codec,
            bloom_filters: self.bloom_filters.map(|names| names.into_iter().filter(|name| !name.is_empty()).collect()),
            rewrite_all: self.rewrite_all,
            no_readers: self.no_readers,
            shard: self.shard,
            ..self.scope.options()
        };
        let notes = if self.dry_run {
            let preview = preview(&self.table_dir, self.out.as_deref(), &options, &progress::bar("Inspecting"))?;
            self.output.print(&preview, || Ok(serde_json::to_string_pretty(&preview.0)?))?;
            preview.0.notes
        } else {
            let bar = progress::bar("Merging");
            let summary = match &self.out {
                Some(out) => consolidate_into(&self.table_dir, out, &options, &bar)?,
                None => consolidate(&self.table_dir, &options, &bar)?,
            };
            bar.finish_and_clear();
            let waiting = super::generate::waiting(&summary.missing_shards);
            self.output.print(format_args!("{summary}{waiting}"), || versioned(&summary))?;
            summary.notes
        };
        Ok(Ending::finding_if(notes.iter().any(Note::is_finding)))
    }
}
