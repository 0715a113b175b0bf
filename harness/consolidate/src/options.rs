//! What a consolidation is asked to do.

use std::num::NonZeroUsize;

use layoutbench_formats::rewrite::Rewrite;
use layoutbench_spec::Codec;
use layoutbench_storage::Destination;
use layoutbench_tables::shard::Shard;

use crate::{Selector, merge};

#[derive(Debug, Clone)]
pub struct Options {
    /// The size of merged files, in bytes.
    pub target_size: u64,
    /// The partitions to work on; all of them if empty.
    pub partitions: Vec<Selector>,
    pub row_group_rows: Option<NonZeroUsize>,
    pub sort_by: Vec<String>,
    pub cluster_by: Vec<String>,
    /// One for each column to cluster by, or none if they count alike.
    pub cluster_weights: Vec<u32>,
    /// The columns that get a bloom filter; those that have one if `None`.
    pub bloom_filters: Option<Vec<String>>,
    /// Also rewrites large files, and those that have nothing to be merged with.
    pub rewrite_all: bool,
    /// The codec of merged files; that of their inputs if `None`.
    pub codec: Option<Codec>,
    /// Whether file names tell buckets; `None` goes by the names, and fails where they cannot tell.
    pub bucketed: Option<bool>,
    /// The user states that the files of a folder are parts of one table, whatever their names.
    pub one_table: bool,
    /// The user states that nothing reads the table, so it may be changed in several steps where one is impossible.
    pub no_readers: bool,
    /// Only this shard's share of the partitions.
    pub shard: Option<Shard>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            target_size: merge::Options::default().target_size,
            partitions: Vec::new(),
            row_group_rows: None,
            sort_by: Vec::new(),
            cluster_by: Vec::new(),
            cluster_weights: Vec::new(),
            bloom_filters: None,
            rewrite_all: false,
            codec: None,
            bucketed: None,
            one_table: false,
            no_readers: false,
            shard: None,
        }
    }
}

impl Options {
    /// The columns to sort or to cluster by.
    pub(crate) fn keys(&self) -> &[String] {
        if self.cluster_by.is_empty() { &self.sort_by } else { &self.cluster_by }
    }

    /// A copy that is asked for an order, a codec, row groups or bloom filters has them throughout. In place, that
    /// would rewrite the whole table on every run, so it has to be asked for.
    pub fn rewrites_all(&self, destination: Destination) -> bool {
        let changes_layout = self.codec.is_some()
            || self.row_group_rows.is_some()
            || self.bloom_filters.is_some()
            || !self.keys().is_empty();
        self.rewrite_all || (destination == Destination::Copy && changes_layout)
    }

    /// Files of three quarters of the target size or more are left as they are.
    pub(crate) fn is_small(&self, bytes: u64) -> bool {
        bytes < self.target_size / 4 * 3
    }

    pub fn for_merge(&self, destination: Destination) -> merge::Options {
        merge::Options {
            target_size: self.target_size,
            row_group_rows: self.row_group_rows,
            rewrite: Rewrite {
                codec: self.codec,
                keys: self.keys().iter().map(|column| column.as_str().into()).collect(),
                is_clustered: !self.cluster_by.is_empty(),
                cluster_weights: self.cluster_weights.clone(),
                bloom_filters: self.bloom_filters.clone(),
            },
            rewrite_lone: self.rewrites_all(destination),
            fingerprint: destination == Destination::InPlace,
            ..merge::Options::default()
        }
    }
}
