//! All cells of a run, and latencies over several queries.

use std::path::Path;

use anyhow::Result;
use foldhash::HashMap;
use rayon::prelude::*;

use super::estimate::Scatter;
use super::tally::Tally;
use super::{Cell, Estimate, geometric_mean};
use crate::{Config, Run, RunRecord, Sample, sample_file};

/// Configurations and queries go by their positions in the run's record.
#[derive(Debug, Clone)]
pub struct Cells {
    cells: Vec<Vec<Cell>>,
    positions: Positions,
}

#[derive(Debug, Clone)]
struct Positions {
    configs: HashMap<Config, usize>,
    queries: HashMap<String, usize>,
    /// For each configuration, the first one of its engine.
    engines: Vec<usize>,
}

impl Positions {
    fn new(record: &RunRecord) -> Self {
        let configs = || record.configs.iter().map(|entry| &entry.config);
        let mut firsts = HashMap::default();
        Self {
            configs: configs().cloned().zip(0..).collect(),
            queries: record.queries.iter().map(|query| query.name.clone()).zip(0..).collect(),
            engines: configs().zip(0..).map(|(config, index)| *firsts.entry(&config.engine).or_insert(index)).collect(),
        }
    }

    fn of(&self, sample: &Sample) -> Option<(usize, usize)> {
        Some((*self.configs.get(&sample.config)?, *self.queries.get(&sample.query)?))
    }
}

fn tallies(record: &RunRecord) -> Vec<Vec<Tally>> {
    vec![vec![Tally::default(); record.queries.len()]; record.configs.len()]
}

impl Cells {
    pub fn new(run: &Run) -> Self {
        let (positions, mut tallies) = (Positions::new(&run.record), tallies(&run.record));
        for sample in &run.samples {
            if let Some((config, query)) = positions.of(sample) {
                tallies[config][query].push(sample);
            }
        }
        Self::finish(positions, tallies)
    }

    pub(crate) fn load(folder: &Path, record: &RunRecord) -> Result<Self> {
        let (positions, mut tallies) = (Positions::new(record), tallies(record));
        let push = |(position, sample): (Option<(usize, usize)>, Sample)| {
            if let Some((config, query)) = position {
                tallies[config][query].push(&sample);
            }
        };
        sample_file::read(folder, record, |sample| (positions.of(&sample), sample), push)?;
        Ok(Self::finish(positions, tallies))
    }

    fn finish(positions: Positions, tallies: Vec<Vec<Tally>>) -> Self {
        let cells = tallies.into_par_iter().map(|row| row.into_par_iter().map(Tally::finish).collect()).collect();
        Self { cells, positions }
    }

    pub fn config(&self, config: &Config) -> Option<usize> {
        self.positions.configs.get(config).copied()
    }

    pub fn query(&self, name: &str) -> Option<usize> {
        self.positions.queries.get(name).copied()
    }

    pub fn get(&self, config: usize, query: usize) -> &Cell {
        &self.cells[config][query]
    }

    /// One configuration's cells, by query.
    pub fn of(&self, config: usize) -> &[Cell] {
        &self.cells[config]
    }

    pub fn iter(&self) -> impl Iterator<Item = &Cell> + Clone {
        self.cells.iter().flatten()
    }

    pub fn completed_by_all(&self, configs: &[usize]) -> Vec<usize> {
        (0..self.cells.first().map_or(0, Vec::len))
            .filter(|&query| configs.iter().all(|&config| self.get(config, query).is_completed()))
            .collect()
    }

    /// For each configuration, the geometric mean of the queries' latencies, unless one of them did not complete.
    pub fn latencies(&self, queries: &[usize]) -> Vec<Option<Estimate>> {
        let rounds: Vec<_> = (0..self.cells.len()).map(|config| self.rounds(config, queries)).collect();
        let mut pooled = vec![Scatter::default(); rounds.len()];
        let all = || rounds.iter().zip(&self.positions.engines);
        all().for_each(|(own, &engine)| pooled[engine] = pooled[engine].with(own));
        all().map(|(own, &engine)| Estimate::among(own, pooled[engine].without(own))).collect()
    }

    /// The geometric mean over the queries, for each round that measured all of them.
    pub fn rounds(&self, config: usize, queries: &[usize]) -> Vec<f64> {
        let Some(&first) = queries.first() else { return Vec::new() };
        let of_round = |round| {
            let seconds = queries.iter().map(|&query| self.get(config, query).rounds.get(round).copied());
            geometric_mean(seconds.collect::<Option<Vec<_>>>()?)
        };
        self.get(config, first).rounds.keys().filter_map(of_round).collect()
    }

    /// Each configuration's first-query latency, over the rounds in which all of them started with the same query.
    pub fn first_query_latencies(&self, configs: &[usize]) -> Option<Vec<f64>> {
        let first = *configs.first()?;
        let starts: Vec<(usize, &u32)> = (0..self.of(first).len())
            .flat_map(|query| self.get(first, query).first_query.keys().map(move |round| (query, round)))
            .filter(|(query, round)| {
                configs.iter().all(|&other| self.get(other, *query).first_query.contains_key(round))
            })
            .collect();
        let latency =
            |&config| geometric_mean(starts.iter().map(|&(query, round)| self.get(config, query).first_query[round]));
        configs.iter().map(latency).collect()
    }
}
