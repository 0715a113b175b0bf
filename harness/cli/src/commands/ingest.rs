use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use layoutbench_kafka::record::Schema;
use layoutbench_kafka::{IngestOptions, client};
use layoutbench_spec::{Builtins, Codec, Format, Ingest, Layout};

use super::replay::Kafka;
use crate::output::Output;
use crate::{Ending, progress, signals};

/// Write Kafka topics into a partitioned table, each record exactly once
///
/// The exit status is 1 if a record did not fit the schema, and was set aside.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  layoutbench ingest data/events --schema events --brokers localhost:9092 --topic events \\
    --consumers 3 --flush 1h
  layoutbench ingest data/orders --schema orders.csv --brokers localhost:9092 --topic orders \\
    --follow --flush 30s")]
pub struct Args {
    /// The table's folder: a new one, or one that `ingest` has written to
    table_dir: PathBuf,
    /// A dataset or a file with the records' columns. Records are CSV lines for a CSV file, and else JSON objects
    #[arg(long, value_name = "DATASET")]
    schema: String,
    /// The dataset's table, if it has several
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// Go on until Ctrl-C, instead of stopping where the topics end now
    #[arg(long)]
    follow: bool,
    /// Go on although the brokers have deleted records that the table lacks
    #[arg(long)]
    skip_expired: bool,
    /// Also write the report, with charts, to this folder
    #[arg(long, value_name = "DIR")]
    report: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    kafka: Kafka,
    #[command(flatten)]
    settings: Ingest,
    /// The consumer group [default: one that belongs to the table]
    #[arg(long, value_name = "NAME")]
    group: Option<String>,
    #[command(flatten)]
    files: Files,
}

/// The keys of a layout that flushes leave open.
#[derive(clap::Args)]
#[command(next_help_heading = "Layout")]
struct Files {
    /// File format
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// Compression [default: snappy for Parquet, zlib for ORC]
    #[arg(long, value_enum, ignore_case = true)]
    codec: Option<Codec>,
    /// Partition keys, outermost first: a column, or a grain such as `day,hour` or `day(column)`
    #[arg(long, value_delimiter = ',', value_name = "KEYS", default_value = "day")]
    partition_by: Vec<String>,
    /// Rows in each Parquet row group or ORC stripe
    #[arg(long, value_name = "N")]
    row_group_rows: Option<NonZeroUsize>,
    /// Columns to sort by, in each file
    #[arg(long, value_delimiter = ',', value_name = "COLUMNS")]
    sort_by: Vec<String>,
    /// Columns that get a bloom filter
    #[arg(long, value_delimiter = ',', value_name = "COLUMNS")]
    bloom_filters: Vec<String>,
}

impl Args {
    pub fn run(self, builtins: &Builtins) -> Result<Ending> {
        let client = client()?;
        let schema = progress::during("Opening", || Schema::open(&self.schema, self.table.as_deref(), 1.0, builtins))?;
        let Files { format, codec, partition_by, row_group_rows, sort_by, bloom_filters } = self.files;
        let options = IngestOptions {
            connection: self.kafka.connection(),
            table_dir: self.table_dir,
            layout: Layout { format, codec, partition_by, row_group_rows, sort_by, bloom_filters, ..Layout::default() },
            settings: self.settings,
            group: self.group,
            follow: self.follow,
            skip_expired: self.skip_expired,
        };
        let ingested = (client.ingest)(&schema, &options, signals::interrupted()?, &progress::bar("Ingesting"))?;
        self.output.print(ingested.terminal_summary(), || ingested.json())?;
        if let Some(folder) = &self.report {
            ingested.document().write(folder, "ingest")?;
            progress::say(format_args!("Report: {}", folder.join("ingest.html").display()));
        }
        ensure!(ingested.is_complete || self.follow, "interrupted; run the command again to go on");
        Ok(Ending::finding_if(ingested.total(|load| load.set_aside) > 0))
    }
}
