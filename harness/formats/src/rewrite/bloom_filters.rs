//! Which columns of a merged file get a bloom filter.

use std::sync::atomic::{AtomicBool, Ordering};

use itertools::Itertools;

use super::kind::{Rewrite, UnfitColumn, find_column};

pub(super) enum BloomFilters {
    /// The positions of those that were asked for.
    Chosen(Vec<usize>),
    /// By position. Spark leaves the filter out of a chunk that has a dictionary, so one input with a filter speaks
    /// for all.
    OfInputs(Vec<AtomicBool>),
}

impl BloomFilters {
    /// For a file with this many `columns`, of which those that are `fit` can have a filter.
    pub fn new(rewrite: &Rewrite, columns: usize, fit: &[(usize, &str)]) -> Result<Self, UnfitColumn> {
        let Some(names) = &rewrite.bloom_filters else {
            return Ok(Self::OfInputs((0..columns).map(|_| AtomicBool::new(false)).collect()));
        };
        names.iter().map(|name| find_column(name, fit, "make a bloom filter for")).try_collect().map(Self::Chosen)
    }

    /// Takes note that an input has a filter for this column.
    pub fn found(&self, column: usize) {
        if let Self::OfInputs(columns) = self
            && let Some(has_filter) = columns.get(column)
        {
            has_filter.store(true, Ordering::Relaxed);
        }
    }

    pub fn is_wanted(&self, column: usize) -> bool {
        match self {
            Self::Chosen(columns) => columns.contains(&column),
            Self::OfInputs(columns) => columns[column].load(Ordering::Relaxed),
        }
    }
}
