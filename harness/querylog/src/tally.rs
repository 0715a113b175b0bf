//! The first pass: how often each shape ran, and what it reads.

use std::collections::BTreeMap;

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use layoutbench_spec::table_paths;
use rayon::prelude::*;

use crate::log::{Entry, Log};
use crate::skip::Skip;
use crate::statement::Statement;

/// What decides whether a shape can become queries. Many shapes share one.
#[derive(PartialEq, Eq, Hash)]
pub struct Access {
    /// The levels of each table's name.
    pub tables: Vec<Vec<String>>,
    pub flaw: Option<Skip>,
}

impl Access {
    fn of(statement: &Statement) -> Self {
        match table_paths(&statement.text()) {
            Ok(tables) => Self { tables: tables.into_iter().sorted().dedup().collect(), flaw: statement.flaw() },
            Err(_) => Self { tables: Vec::new(), flaw: Some(Skip::Refused) },
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub id: u64,
    pub count: u64,
    /// Its position among the accesses.
    pub access: usize,
    /// The bytes of its longest statement.
    pub longest: usize,
}

/// Of one log.
#[derive(Default)]
pub struct Tally {
    pub shapes: IndexMap<u64, Shape>,
    pub skipped: BTreeMap<Skip, u64>,
}

impl Tally {
    pub fn of(log: &Log, accesses: &mut IndexSet<Access>) -> Result<Self> {
        let mut tally = Self::default();
        log.read(|entries| tally.add(entries, accesses))?;
        Ok(tally)
    }

    fn add(&mut self, entries: &[Entry], accesses: &mut IndexSet<Access>) {
        let identify = |entry: &Entry| entry.statement().map(|statement| (statement.shape_id(), statement.bytes()));
        let identified: Vec<_> = entries.par_iter().map(identify).collect();
        let mut firsts = Vec::new();
        for (entry, identified) in entries.iter().zip(identified) {
            match identified {
                Err(skip) => self.skip(skip, entry.count),
                Ok((id, bytes)) => {
                    let shape = self.shapes.entry(id).or_insert_with(|| {
                        firsts.push((id, entry));
                        Shape { id, count: 0, access: 0, longest: 0 }
                    });
                    shape.count = shape.count.saturating_add(entry.count);
                    shape.longest = shape.longest.max(bytes);
                }
            }
        }
        let examine = |(id, entry): (u64, &Entry)| Some((id, Access::of(&entry.statement().ok()?)));
        for (id, access) in firsts.into_par_iter().filter_map(examine).collect::<Vec<_>>() {
            self.shapes[&id].access = accesses.insert_full(access).0;
        }
    }

    /// Counts the shapes that have a `reason` as skipped.
    pub fn skip_shapes(&mut self, reason: impl Fn(&Shape) -> Option<Skip>) {
        let skipped = self.shapes.values().filter_map(|shape| Some((reason(shape)?, shape.count))).collect_vec();
        skipped.into_iter().for_each(|(skip, count)| self.skip(skip, count));
        self.shapes.retain(|_, shape| reason(shape).is_none());
    }

    fn skip(&mut self, skip: Skip, count: u64) {
        let sum = self.skipped.entry(skip).or_default();
        *sum = sum.saturating_add(count);
    }
}
