//! The settings of a streaming job, and who reads which partition.

use std::num::NonZeroU64;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use clap::ValueEnum;
use serde::{Deserialize, Serialize, Serializer};

const MAX_CONSUMERS: usize = 1000;
const MAX_PARTITIONS: usize = 1_000_000;
const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

/// A consumer group that writes topics into a table: a layout's `ingest` key, and the flags of `ingest`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, clap::Args)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[command(next_help_heading = "Consumers")]
pub struct Ingest {
    /// Members of the consumer group, each of which writes its own files
    #[arg(long, value_name = "N", default_value_t = Self::default().consumers)]
    pub consumers: usize,
    /// How partitions are shared among the consumers
    #[arg(long, value_enum, default_value_t)]
    pub assignment: Assignment,
    /// A consumer writes its files at each multiple of this time
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = crate::parse_time)]
    #[serde(with = "crate::units::time")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::time"))]
    pub flush: Duration,
    /// A consumer also writes its files when its rows take this much memory
    #[arg(long, value_name = "SIZE", default_value = "128MiB", value_parser = crate::parse_size)]
    #[serde(serialize_with = "in_bytes")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::size"))]
    pub flush_size: ByteSize,
    /// A consumer also writes its files when it holds this many records
    #[arg(long, value_name = "N")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flush_rows: Option<NonZeroU64>,
    /// The column that tells when a record arrived [default: arrival_time for events, else Kafka's timestamp]
    #[arg(long, value_name = "COLUMN")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clock: Option<String>,
    /// The number of topics, where there is no broker to ask.
    #[arg(skip = 1_usize)]
    pub topics: usize,
    /// The partitions of each such topic. By default, one for each consumer.
    #[arg(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partitions: Option<usize>,
}

fn in_bytes<S: Serializer>(size: &ByteSize, output: S) -> Result<S::Ok, S::Error> {
    crate::units::size::serialize(&Some(*size), output)
}

impl Default for Ingest {
    fn default() -> Self {
        let (flush, assignment) = (Duration::from_secs(300), Assignment::default());
        Self {
            consumers: 1,
            assignment,
            flush,
            flush_size: ByteSize::mib(128),
            flush_rows: None,
            clock: None,
            topics: 1,
            partitions: None,
        }
    }
}

/// Reads `consumers=3,flush=5m`.
impl FromStr for Ingest {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        crate::yaml::parse(&format!("{{{}}}", text.replace('=', ": ")), "--ingest")
    }
}

impl Ingest {
    pub fn check(&self) -> Result<()> {
        ensure!((1..=MAX_CONSUMERS).contains(&self.consumers), "consumers must be from 1 to {MAX_CONSUMERS}");
        ensure!((Duration::from_millis(1)..=YEAR).contains(&self.flush), "flush must be from 1ms to 365d");
        ensure!(self.flush_size >= ByteSize::kib(1), "flush_size is under 1KiB; add a unit: 64MiB");
        ensure!(
            (1..=MAX_PARTITIONS).contains(&self.topics.saturating_mul(self.partitions.unwrap_or(self.consumers))),
            "topics times partitions must be from 1 to {MAX_PARTITIONS}"
        );
        Ok(())
    }

    /// The consumer of each partition of [`Self::topics`], topic by topic.
    pub fn owners(&self) -> Vec<usize> {
        self.assignment.owners(&vec![self.partitions.unwrap_or(self.consumers); self.topics], self.consumers)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "schema", schemars(transform = crate::schema::also("roundrobin")))]
pub enum Assignment {
    /// Each consumer gets a stretch of each topic, and the first ones get the partitions that are left over
    #[default]
    Range,
    /// The partitions of all topics are dealt in turn
    #[value(alias = "roundrobin")]
    #[serde(alias = "roundrobin")]
    RoundRobin,
}

impl Assignment {
    /// The consumer of each partition, topic by topic. `topics` are their partition counts, in order of their names.
    ///
    /// ```
    /// use layoutbench_spec::Assignment;
    ///
    /// assert_eq!(Assignment::Range.owners(&[5, 5], 3), [0, 0, 1, 1, 2, 0, 0, 1, 1, 2]);
    /// assert_eq!(Assignment::RoundRobin.owners(&[5, 5], 3), [0, 1, 2, 0, 1, 2, 0, 1, 2, 0]);
    /// ```
    pub fn owners(self, topics: &[usize], consumers: usize) -> Vec<usize> {
        let stretches = |&partitions: &usize| {
            let share = move |consumer| partitions / consumers + usize::from(consumer < partitions % consumers);
            (0..consumers).flat_map(move |consumer| std::iter::repeat_n(consumer, share(consumer)))
        };
        match self {
            Self::Range => topics.iter().flat_map(stretches).collect(),
            Self::RoundRobin => (0..consumers).cycle().take(topics.iter().sum()).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn range_leaves_consumers_idle_that_round_robin_uses() {
        assert_eq!(Assignment::Range.owners(&[2, 1], 3), [0, 1, 0]);
        assert_eq!(Assignment::RoundRobin.owners(&[2, 1], 3), [0, 1, 2]);
    }
}
