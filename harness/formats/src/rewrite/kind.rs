//! What merging asks of a format.

use anyhow::{Context, Result, bail};
use arrow::array::RecordBatch;
use arrow::compute::{SortColumn, SortOptions};
use layoutbench_spec::{Codec, Format};
use layoutbench_storage::Reader as Source;

use super::difference::Traits;
use super::fingerprint::Fingerprint;
use crate::rows::{Rows, Slice};
use crate::types::is_same_name;
use crate::write::{ASCENDING, Group, Template};
use crate::{Signs, format_of_start};

/// How files are to differ from those that they are made of.
#[derive(Debug, Clone, Default)]
pub struct Rewrite {
    pub codec: Option<Codec>,
    /// The columns that the rows are ordered by.
    pub keys: Vec<SortKey>,
    /// The rows are clustered by the keys, and not sorted.
    pub is_clustered: bool,
    /// One for each key to cluster by, or none if they count alike.
    pub cluster_weights: Vec<u32>,
    /// The columns that get a bloom filter; those that have one if `None`.
    pub bloom_filters: Option<Vec<String>>,
}

/// A top-level column to sort by.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SortKey {
    pub column: String,
    pub direction: SortOptions,
}

impl From<&str> for SortKey {
    fn from(column: &str) -> Self {
        Self { column: column.to_owned(), direction: ASCENDING }
    }
}

/// Told by content, since Hive gives its files no extension.
pub fn format_of(source: &Source) -> Result<Format> {
    match &*source.read(0..source.size().min(4))? {
        [] => bail!("it is empty"),
        // One is encrypted and the other only begun, which reading their footers tells.
        b"PARE" => Ok(Format::Parquet),
        b"ORC" => Ok(Format::Orc),
        start => format_of_start(start).context("it is neither Parquet nor ORC"),
    }
}

/// Decides which files may be merged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    pub format: Format,
    /// A hash of the schema, and of the metadata that bears on the values.
    pub family: u128,
    /// How the rows are stored. A file without rows has none, and goes with any of its family.
    pub storage: Option<Storage>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Storage {
    /// A hash of the codecs.
    pub codec: u64,
    /// A hash of the time zone that timestamps are counted in.
    pub zone: u64,
}

impl Identity {
    /// The identity of the file once it is rewritten.
    pub fn under(mut self, rewrite: &Rewrite) -> Self {
        if let (Some(storage), Some(_)) = (&mut self.storage, rewrite.codec) {
            storage.codec = 0;
        }
        self
    }

    pub fn admits(&self, other: &Self) -> bool {
        (self.format, self.family) == (other.format, other.family)
            && (other.storage.is_none() || self.storage == other.storage)
    }

    pub fn digest(&self) -> u64 {
        self.family as u64 ^ self.storage.map_or(0, |storage| storage.codec ^ storage.zone.rotate_left(1))
    }
}

pub struct Outline {
    pub identity: Identity,
    pub rows: u64,
    /// Row groups or stripes.
    pub groups: usize,
    /// About how much memory all the rows would take.
    pub decoded_size: usize,
}

pub trait Footer: Sized + Send + Sync {
    fn read(source: &Source) -> Result<Self>;
    fn outline(&self) -> Outline;
    fn codec(&self) -> String;
    fn schema(&self) -> String;
    fn catalog_signs(&self) -> Signs;

    /// Those that the file has once it is rewritten.
    fn traits(&self, rewrite: &Rewrite) -> Traits;

    /// A sentence for the user, if some programs that read this file could not once it has `codec`.
    fn newer_reader_for(&self, codec: Codec) -> Option<&'static str>;

    /// The columns that have an order, each with the position that [`Kind::sort_keys`] finds it at.
    fn sortable_columns(&self) -> Vec<(usize, &str)>;

    /// The order that the writer declared for every row group, as far as it is by sortable columns.
    fn declared_order(&self) -> Vec<SortKey>;
}

/// Reads and writes the files of one [`Identity`].
pub trait Kind: Sized + Send + Sync {
    const FORMAT: Format;
    type Footer: Footer;
    type Rows: Rows;

    /// The kind of the file with this footer. Fails if it cannot be rewritten as asked.
    fn new(footer: &Self::Footer, rewrite: &Rewrite) -> Result<Self>;

    fn no_rows(&self) -> Self::Rows;

    /// Appends a row group to `rows`, which are of no use after a failure.
    fn read(&self, source: &Source, footer: &Self::Footer, group: usize, rows: &mut Self::Rows) -> Result<()>;

    /// What rows take in memory, also before they are sealed.
    fn memory(rows: &Self::Rows) -> usize;

    /// Prepares rows for the methods below, once nothing more will be appended.
    fn seal(&self, rows: Self::Rows) -> Result<Self::Rows>;

    fn read_group(&self, source: &Source, footer: &Self::Footer, group: usize) -> Result<Self::Rows> {
        let mut rows = self.no_rows();
        self.read(source, footer, group, &mut rows)?;
        self.seal(rows)
    }

    /// A row group without the rows that `is_deleted` picks by their position in the file.
    fn read_live(
        &self,
        _: &Source,
        _: &Self::Footer,
        _group: usize,
        _is_deleted: &dyn Fn(u64) -> bool,
    ) -> Result<Self::Rows> {
        bail!("rows can be deleted only from Parquet")
    }

    fn fingerprint(&self, rows: &Self::Rows) -> Result<Fingerprint>;

    fn template(&self) -> Result<Template>;

    fn encode(&self, slices: &[Slice<Self::Rows>]) -> Result<Group>;

    /// The stored values as Arrow's columns, in which they can be sorted.
    fn to_arrow(&self, slices: &[Slice<Self::Rows>]) -> Result<RecordBatch>;

    /// For each key, an array that sorts as it does in a batch of [`Self::to_arrow`].
    fn sort_keys(&self, rows: &RecordBatch) -> Vec<SortColumn>;

    /// Encodes batches of [`Self::to_arrow`].
    fn encode_arrow(&self, slices: &[Slice<RecordBatch>]) -> Result<Group>;
}

/// The error for a column that a kind does not have, or whose type has no order or no bloom filter.
#[derive(Debug, thiserror::Error)]
#[error("cannot {purpose} `{column}`: choose among {}", fit.join(", "))]
pub struct UnfitColumn {
    purpose: &'static str,
    column: String,
    fit: Vec<String>,
}

/// The position and the direction of each column to sort by.
pub(super) fn sort_columns(keys: &[SortKey], footer: &impl Footer) -> Result<Vec<(usize, SortOptions)>, UnfitColumn> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let sortable = footer.sortable_columns();
    keys.iter().map(|key| Ok((find_column(&key.column, &sortable, "sort by")?, key.direction))).collect()
}

/// The position that `fit` gives a column, whose name may be in another case.
pub(super) fn find_column(column: &str, fit: &[(usize, &str)], purpose: &'static str) -> Result<usize, UnfitColumn> {
    let in_another_case = || fit.iter().find(|(_, name)| is_same_name(name, column));
    let found = fit.iter().find(|(_, name)| *name == column).or_else(in_another_case);
    found.map(|(position, _)| *position).ok_or_else(|| UnfitColumn {
        purpose,
        column: column.to_owned(),
        fit: fit.iter().map(|(_, name)| (*name).to_owned()).collect(),
    })
}
