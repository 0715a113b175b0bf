//! A workload's logs, from their files to the queries of its suite.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use layoutbench_spec::{Catalog, LogSummary, Suite};

use crate::log::Log;
use crate::queries::{Dialects, Spread};
use crate::select::{Selection, select};
use crate::skip::Skip;
use crate::tally::{Access, Shape, Tally};
use crate::{sample, tables};

const MOST_SHAPES: usize = 100;

/// Logs whose statements are counted by shape. A shape that is in several logs is one shape.
pub struct History {
    logs: Vec<Log>,
    /// One for each log.
    tallies: Vec<Tally>,
    accesses: IndexSet<Access>,
}

impl History {
    pub fn read(files: &[PathBuf]) -> Result<Self> {
        let logs: Vec<Log> = files.iter().map(|file| Log::open(file)).try_collect()?;
        let mut accesses = IndexSet::new();
        let tallies = logs.iter().map(|log| Tally::of(log, &mut accesses)).try_collect()?;
        Ok(Self { logs, tallies, accesses })
    }

    /// Every name that may be that of a table which the queries will read.
    pub fn possible_tables(&self) -> Vec<String> {
        let reads = self.accesses.iter().filter(|access| access.flaw.is_none());
        let paths = reads.flat_map(|access| &access.tables);
        paths.flat_map(|path| tables::endings(path)).unique().collect()
    }

    /// Adds the queries, spreads and summaries. `usable` has the tables that may be read, and `local` renames them.
    pub fn add_to(mut self, suite: &mut Suite, usable: &Catalog, local: &Catalog) -> Result<Dialects> {
        let mut dialects = Dialects::new();
        if self.logs.is_empty() {
            return Ok(dialects);
        }
        let reasons = tables::judge(&self.accesses, &self.shapes(), usable);
        self.tallies.iter_mut().for_each(|tally| tally.skip_shapes(|shape| reasons[shape.access]));

        let kept = self.keep(local)?;
        let ids: HashSet<u64> = kept.iter().map(|kept| kept.id).collect();
        suite.logs = self.logs.iter().zip(&self.tallies).map(|(log, tally)| summary(log, tally, &ids)).collect();
        ensure!(
            !kept.is_empty(),
            "{}. Name a log of finished reads of this dataset's tables, with their whole text and their values",
            suite.logs.iter().join("; ")
        );
        let taken: HashSet<String> = suite.queries.iter().map(|query| query.template.clone()).collect();
        for (Kept { spread, weight, .. }, number) in kept.into_iter().zip(1..) {
            let name = format!("shape-{number:02}");
            if taken.iter().any(|other| other.split('.').next() == Some(&name)) {
                bail!("a query and a shape of the log are both called `{name}`: rename the query's file");
            }
            dialects.extend(spread.add_to(suite, name, weight));
        }
        Ok(dialects)
    }

    /// Those of all logs together.
    fn shapes(&self) -> Vec<Shape> {
        let mut shapes = IndexMap::<u64, Shape>::new();
        for shape in self.tallies.iter().flat_map(|tally| tally.shapes.values()) {
            let sum = shapes.entry(shape.id).or_insert(Shape { count: 0, ..*shape });
            (sum.count, sum.longest) = (sum.count.saturating_add(shape.count), sum.longest.max(shape.longest));
        }
        shapes.into_values().collect()
    }

    /// Heaviest first. Only now are statements parsed, so a chosen shape can still be refused.
    fn keep(&mut self, catalog: &Catalog) -> Result<Vec<Kept>> {
        let Selection { heavy, tail, tail_reads } = select(self.shapes(), MOST_SHAPES);
        let samples = sample::draw(&self.logs, heavy.iter().chain(&tail))?;
        let prepare = |shape: &Shape| match Spread::new(&samples[&shape.id], catalog) {
            Some(spread) => Ok(Kept { id: shape.id, weight: shape.count as f64, spread }),
            None => Err(*shape),
        };
        let (mut kept, refused): (Vec<_>, Vec<_>) = heavy.iter().map(prepare).partition_result();
        let (drawn, refused_draws): (Vec<_>, Vec<_>) = tail.iter().map(prepare).partition_result();

        let refused: HashSet<u64> = refused.iter().chain(&refused_draws).map(|shape| shape.id).collect();
        let is_refused = |shape: &Shape| {
            let lacks_a_draw = drawn.is_empty() && heavy.iter().all(|other| other.id != shape.id);
            lacks_a_draw || refused.contains(&shape.id)
        };
        self.tallies.iter_mut().for_each(|tally| tally.skip_shapes(|it| is_refused(it).then_some(Skip::Refused)));

        let reads = tail_reads.saturating_sub(refused_draws.iter().map(|shape| shape.count).sum());
        let weight = reads as f64 / drawn.len() as f64;
        kept.extend(drawn.into_iter().map(|drawn| Kept { weight, ..drawn }));
        kept.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        Ok(kept)
    }
}

struct Kept {
    id: u64,
    weight: f64,
    spread: Spread,
}

fn summary(log: &Log, tally: &Tally, kept: &HashSet<u64>) -> LogSummary {
    let reads = tally.shapes.values().map(|shape| shape.count).fold(0, u64::saturating_add);
    let unusable = tally.skipped.iter().filter(|(skip, _)| skip.is_unusable_read());
    LogSummary {
        file: log.path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        statements: tally.skipped.values().copied().fold(reads, u64::saturating_add),
        reads,
        shapes: tally.shapes.len() as u64,
        kept_shapes: kept.iter().filter(|id| tally.shapes.contains_key(*id)).count() as u64,
        skipped: tally.skipped.iter().map(|(skip, count)| (skip.reason().to_owned(), *count)).collect(),
        unusable_reads: unusable.map(|(_, count)| *count).fold(0, u64::saturating_add),
    }
}
