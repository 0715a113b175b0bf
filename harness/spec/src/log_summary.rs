//! What became of the statements of a query log.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::format::counted;

/// `statements` is `reads` plus all of `skipped`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LogSummary {
    pub file: String,
    pub statements: u64,
    /// The statements that the queries stand for. The queries' weights add up to it.
    pub reads: u64,
    /// Among `reads`.
    pub shapes: u64,
    pub kept_shapes: u64,
    /// By plain reason.
    pub skipped: BTreeMap<String, u64>,
    /// Those of `skipped` that read the dataset's tables. They count as weight that was not measured.
    pub unusable_reads: u64,
}

impl fmt::Display for LogSummary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let count = |number: u64, noun| counted(number as usize, noun);
        let (statements, reads) = (count(self.statements, "statement"), count(self.reads, "read"));
        write!(f, "{} has {statements}: {reads} in {}", self.file, count(self.shapes, "shape"))?;
        if self.kept_shapes < self.shapes {
            write!(f, ", measured through {} of them", self.kept_shapes)?;
        }
        if !self.skipped.is_empty() {
            let most_first = self.skipped.iter().sorted_by_key(|(_, number)| std::cmp::Reverse(**number));
            let reasons = most_first
                .map(|(reason, number)| format!("{reason}: {}", crate::format::count(*number as f64)))
                .join(", ");
            write!(f, ", and {} skipped ({reasons})", crate::format::count(self.skipped.values().sum::<u64>() as f64))?;
        }
        Ok(())
    }
}
