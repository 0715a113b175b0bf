//! How rows lie in files.

use std::fmt;
use std::num::NonZeroUsize;

use anyhow::{Result, bail, ensure};
use bytesize::ByteSize;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::Storage;
use crate::existing::Existing;
use crate::list::{keys, one_or_many};

const MAX_CLUSTER_WEIGHT: u32 = 1024;

/// A layout: the keys of a workload's `layouts` entry, and the flags of `generate`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[command(next_help_heading = "Layout")]
pub struct Layout {
    /// File format
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub format: Format,
    /// What names the table's files: its folders, or the log of Delta Lake or Iceberg
    #[arg(long, value_enum, default_value_t, ignore_case = true, value_name = "FORMAT")]
    #[serde(skip_serializing_if = "TableFormat::is_hive")]
    pub table_format: TableFormat,
    /// How many commits add the files to a Delta Lake or Iceberg table [default: 1]
    #[arg(long, value_name = "N")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commits: Option<NonZeroUsize>,
    /// Compression [default: snappy for Parquet, zlib for ORC]
    #[arg(long, value_enum, ignore_case = true)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub codec: Option<Codec>,
    /// Partition keys, outermost first: `date`, a column, a grain such as `month(column)`, or `bucket(column, 16)`
    #[arg(long, value_delimiter = ',', value_name = "KEYS")]
    #[serde(deserialize_with = "keys", skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::names"))]
    pub partition_by: Vec<String>,
    /// Split each partition into this many files
    #[arg(long, value_name = "N", conflicts_with = "file_size")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files_per_partition: Option<NonZeroUsize>,
    /// Start a new file at about this size, such as 64MiB
    #[arg(long, value_name = "SIZE", value_parser = crate::parse_size)]
    #[serde(with = "crate::units::size", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::optional_size"))]
    pub file_size: Option<ByteSize>,
    /// Instead, the files that a streaming job would write
    #[arg(long, value_name = "consumers=N,flush=TIME,…")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ingest: Option<crate::Ingest>,
    /// Rows in each Parquet row group or ORC stripe
    #[arg(long, value_name = "N")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row_group_rows: Option<NonZeroUsize>,
    /// Columns to sort by, across each partition's files; `date` is the table's date column
    #[arg(long, value_delimiter = ',', value_name = "COLUMNS")]
    #[serde(deserialize_with = "keys", skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::names"))]
    pub sort_by: Vec<String>,
    /// Instead, two to four columns to cluster by, so that a filter on any of them skips most of the rows
    #[arg(long, value_delimiter = ',', value_name = "COLUMNS", conflicts_with = "sort_by")]
    #[serde(deserialize_with = "keys", skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::names"))]
    pub cluster_by: Vec<String>,
    /// A weight from 1 to 1024 for each column to cluster by: twice the weight cuts its range into twice as many parts
    #[arg(long, value_delimiter = ',', value_name = "WEIGHTS")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schema", schemars(inner(range(min = 1, max = MAX_CLUSTER_WEIGHT))))]
    pub cluster_weights: Vec<u32>,
    /// Columns that get a bloom filter
    #[arg(long, value_delimiter = ',', value_name = "COLUMNS")]
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::names"))]
    pub bloom_filters: Vec<String>,
    /// How files are named: `hashed` spreads them over 256 prefixes
    #[arg(long, value_enum, default_value_t, ignore_case = true, value_name = "NAMING")]
    #[serde(skip_serializing_if = "KeyNaming::is_sequential")]
    pub key_naming: KeyNaming,
    /// The simulated store through which engines read the files. It changes nothing in them.
    #[arg(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage: Option<Storage>,
    /// Another layout of the workload, of which this one is the result of `consolidate`.
    #[arg(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub consolidates: Option<String>,
    // In a stored run, the other keys say what those files showed.
    /// Files that are there already: `true` for the dataset's own, or the path of others with the same rows.
    #[arg(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "crate::schema::existing"))]
    pub existing: Option<Existing>,
}

impl Layout {
    /// The keys that decide the files.
    pub fn without_storage(&self) -> Self {
        Self { storage: None, ..self.clone() }
    }

    /// The codec in effect.
    pub fn codec(&self) -> Codec {
        self.codec.unwrap_or(match self.format {
            Format::Parquet => Codec::Snappy,
            Format::Orc => Codec::Zlib,
        })
    }
}

/// Fails unless rows can be clustered by these columns with these weights, or are not to be.
pub fn check_clustering(sort_by: &[String], cluster_by: &[String], weights: &[u32]) -> Result<()> {
    if cluster_by.is_empty() {
        ensure!(weights.is_empty(), "cluster_weights has no columns to weigh; name them in cluster_by");
        return Ok(());
    }
    ensure!(sort_by.is_empty(), "sort_by and cluster_by both decide the order of the rows; keep one");
    ensure!(cluster_by.len() > 1, "cluster_by takes two to four columns; for one, use sort_by");
    ensure!(cluster_by.len() <= 4, "cluster_by takes two to four columns; keep those that queries filter by most");
    ensure!(
        weights.is_empty() || weights.len() == cluster_by.len(),
        "cluster_by has {} columns and cluster_weights has {}; give one weight for each column",
        cluster_by.len(),
        weights.len()
    );
    if let Some(weight) = weights.iter().find(|weight| !(1..=MAX_CLUSTER_WEIGHT).contains(weight)) {
        bail!("cluster_weights has {weight}; give whole numbers from 1 to {MAX_CLUSTER_WEIGHT}");
    }
    let repeated = cluster_by.iter().enumerate().find(|(position, column)| cluster_by[..*position].contains(column));
    repeated.map_or(Ok(()), |(_, column)| bail!("cluster_by names `{column}` twice; name each column once"))
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Parquet,
    Orc,
}

impl Format {
    /// The one of `formats` that decides whether an engine can read them all. Every engine reads Parquet.
    pub fn least_supported(formats: impl IntoIterator<Item = Self>) -> Self {
        formats.into_iter().find(|format| *format != Self::Parquet).unwrap_or(Self::Parquet)
    }

    /// The format's name in a sentence.
    pub fn title(self) -> &'static str {
        match self {
            Self::Parquet => "Parquet",
            Self::Orc => "ORC",
        }
    }
}

impl fmt::Display for Format {
    /// The format's name, which is also its files' extension.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_name(self, f)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ValueEnum)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum TableFormat {
    #[default]
    Hive,
    Delta,
    Iceberg,
}

impl TableFormat {
    pub fn is_hive(&self) -> bool {
        *self == Self::Hive
    }

    /// The format's name in a sentence.
    pub fn title(self) -> &'static str {
        match self {
            Self::Hive => "Hive folders",
            Self::Delta => "Delta Lake",
            Self::Iceberg => "Iceberg",
        }
    }
}

impl fmt::Display for TableFormat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_name(self, f)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum KeyNaming {
    /// TABLE/key=value/FILE
    #[default]
    Sequential,
    /// TABLE/HASH/key=value/FILE
    Hashed,
}

impl KeyNaming {
    pub fn is_sequential(&self) -> bool {
        *self == Self::Sequential
    }
}

/// `Gzip` and `Zlib` are Parquet's and ORC's names for deflate; each format accepts both.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ValueEnum)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Codec {
    None,
    Snappy,
    Zstd,
    Gzip,
    Zlib,
    Lz4,
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_name(self, f)
    }
}

fn write_name(value: &impl ValueEnum, f: &mut fmt::Formatter) -> fmt::Result {
    f.pad(value.to_possible_value().ok_or(fmt::Error)?.get_name())
}
