use std::path::PathBuf;

use anyhow::Result;
use clap::value_parser;
use layoutbench_kafka::record::Records;
use layoutbench_kafka::{Connection, ReplayOptions, client};
use layoutbench_spec::{Builtins, parse_scale};

use crate::output::Output;
use crate::{Ending, progress};

/// Publish a dataset's rows, or the lines of a CSV file, to a Kafka topic
#[derive(clap::Args)]
#[command(after_help = "Examples:
  layoutbench replay events --scale 0.1 --brokers localhost:9092 --topic events
  layoutbench replay orders.csv --brokers localhost:9092 --topic orders \\
    --key-column customer --rate 5000")]
pub struct Args {
    /// A dataset, whose rows become JSON objects, or a CSV file, whose lines are sent as they are
    dataset: String,
    /// The dataset's table, if it has several
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// The dataset's scale: 1 is a gigabyte of TPC-DS or TPC-H, ten million events, or all of your own rows
    #[arg(long, value_name = "N", default_value_t = 1.0, value_parser = parse_scale)]
    scale: f64,
    /// The column whose value is a record's key, and chooses the partition [default: none, and partitions take turns]
    #[arg(long, alias = "key", value_name = "COLUMN")]
    key_column: Option<String>,
    /// The most records to send in a second
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    rate: Option<u64>,
    /// Partitions of a topic that has to be created [default: 6]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    partitions: Option<u16>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    kafka: Kafka,
}

/// Where the topics are.
#[derive(clap::Args)]
#[command(next_help_heading = "Kafka")]
pub struct Kafka {
    /// Brokers to start from [default: bootstrap.servers of the properties]
    #[arg(long, value_name = "HOST:PORT,…", required_unless_present = "properties")]
    brokers: Option<String>,
    /// The topic, or several that share the records
    #[arg(long, value_delimiter = ',', value_name = "NAMES", required = true)]
    topic: Vec<String>,
    /// A file of client properties, such as those for TLS and SASL
    #[arg(long, value_name = "FILE")]
    properties: Option<PathBuf>,
}

impl Kafka {
    pub fn connection(self) -> Connection {
        Connection { brokers: self.brokers, topics: self.topic, properties: self.properties }
    }
}

impl Args {
    pub fn run(self, builtins: &Builtins) -> Result<Ending> {
        let client = client()?;
        let key = self.key_column.as_deref();
        let open = || Records::open(&self.dataset, self.table.as_deref(), self.scale, key, builtins);
        let records = progress::during("Opening", open)?;
        let partitions = self.partitions.map(usize::from);
        let options = ReplayOptions { connection: self.kafka.connection(), partitions, rate: self.rate };
        let replayed = (client.replay)(records, &options, &progress::bar("Publishing"))?;
        self.output.print(&replayed, || replayed.json())?;
        Ok(Ending::Success)
    }
}
