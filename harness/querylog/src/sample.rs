//! The second pass: a uniform sample of the statements of each kept shape.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rand::SeedableRng;
use rand::seq::index;
use rand_pcg::Pcg64;
use rayon::prelude::*;

use crate::log::{Entry, Log};
use crate::tally::Shape;

const MOST_STATEMENTS: usize = 256;
/// A shape with very long statements has a smaller sample.
const MOST_BYTES: usize = 4 << 20;

pub struct Sample {
    pub shape: String,
    /// Shuffled.
    pub statements: Vec<String>,
    /// The draws that are still to come, the nearest last: which run of the shape, and its place in `statements`.
    draws: Vec<(u64, usize)>,
    runs_seen: u64,
}

impl Sample {
    fn new(shape: &Shape) -> Self {
        let runs = usize::try_from(shape.count).unwrap_or(usize::MAX);
        let size = (MOST_BYTES / shape.longest.max(1)).clamp(1, MOST_STATEMENTS).min(runs);
        let drawn = index::sample(&mut Pcg64::seed_from_u64(shape.id), runs, size);
        let draws = drawn.into_iter().map(|run| run as u64).zip(0..).sorted_by_key(|&draw| Reverse(draw)).collect();
        Self { shape: String::new(), statements: vec![String::new(); size], draws, runs_seen: 0 }
    }

    fn offer(&mut self, entry: &Entry) {
        self.runs_seen = self.runs_seen.saturating_add(entry.count);
        while let Some((_, place)) = self.draws.pop_if(|(run, _)| *run < self.runs_seen)
            && let Ok(statement) = entry.statement()
        {
            self.statements[place] = statement.text();
            if place == 0 {
                self.shape = statement.shape();
            }
        }
    }
}

/// By the shape's id.
pub fn draw<'a>(logs: &[Log], shapes: impl Iterator<Item = &'a Shape>) -> Result<HashMap<u64, Sample>> {
    let mut samples: HashMap<u64, Sample> = shapes.map(|shape| (shape.id, Sample::new(shape))).collect();
    for log in logs {
        log.read(|entries| {
            let ids: Vec<_> = entries.par_iter().map(|entry| Some(entry.statement().ok()?.shape_id())).collect();
            for (entry, id) in entries.iter().zip(ids) {
                if let Some(sample) = id.and_then(|id| samples.get_mut(&id)) {
                    sample.offer(entry);
                }
            }
        })?;
    }
    let is_complete = samples.values().all(|sample| sample.draws.is_empty());
    ensure!(is_complete, "a query log changed while it was read: name a copy of it");
    Ok(samples)
}
