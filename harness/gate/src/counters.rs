//! Lost pruning: a candidate that reads more than the counters' own spread explains.

use itertools::Itertools;
use layoutbench_results::{Sample, TableRecord};
use layoutbench_spec::Query;
use layoutbench_spec::format;

use crate::side::{Observed, Side};

/// Fewer processes than this say too little of a counter's spread.
const MIN_PROCESSES: usize = 5;

/// With fewer executions, a query that races to its limit cannot be told from one that reads more.
const MIN_EXECUTIONS: usize = 3;

/// The growth that counts as lost pruning where a smaller one could have another cause.
const GROSS: f64 = 2.0;

struct Counter {
    read: fn(&Sample) -> Option<u64>,
    stored: fn(&TableRecord) -> u64,
    words: fn(f64) -> String,
}

const COUNTERS: [Counter; 3] = [
    Counter {
        read: |sample| sample.files_read,
        stored: |table| table.files,
        words: |files| format::counted(files as usize, "file"),
    },
    Counter { read: |sample| sample.bytes_read, stored: |table| table.bytes, words: format::bytes },
    Counter {
        read: |sample| sample.traffic.map(|traffic| traffic.requests() - traffic.throttled),
        stored: |table| table.files,
        words: |requests| format!("with {}", format::counted(requests as usize, "request")),
    },
];

/// A sentence on what the candidate reads, if it has lost pruning.
pub fn lost_pruning<'a>(
    sides: &[Side<'a>; 2],
    observed: [&Observed; 2],
    query: &'a Query,
    threshold: f64,
) -> Option<String> {
    let [base, candidate] = sides;
    let is_exact = base.layout() == candidate.layout()
        && base.shares_machine(candidate)
        && observed.iter().all(|side| side.processes.len() >= MIN_PROCESSES);
    let factor = if is_exact { 1.0 + threshold } else { GROSS.max(1.0 + threshold) };
    let losses = COUNTERS.iter().filter_map(|counter| {
        let (usual, now) = (counter.readings(observed[0])?, counter.readings(observed[1])?);
        // The lower quartile, since a runtime filter that arrives late now and then adds to what is read.
        let (least, most, now) = (usual[0], usual[usual.len() - 1], now[(now.len() - 1) / 4]);
        // A layout of more files or bytes reads more of them with the same pruning.
        let [before, after] = [base, candidate].map(|side| side.tables(query).map(counter.stored).sum::<u64>().max(1));
        let growth = (after as f64 / before as f64).max(1.0);
        let allowed = (most * factor + (most - least)) * growth;
        (now > allowed).then(|| format!("{} instead of {}", (counter.words)(now), (counter.words)(most)))
    });
    let losses = losses.collect_vec();
    (!losses.is_empty()).then(|| format!("Reads {}.", losses.join(", and ")))
}

impl Counter {
    /// In order: each process's median, or with few processes, each execution's count.
    fn readings(&self, observed: &Observed) -> Option<Vec<f64>> {
        let sorted = |samples: &Vec<&Sample>| samples.iter().filter_map(|it| (self.read)(it)).sorted().collect_vec();
        let processes = observed.processes.values().map(sorted).filter(|counts| !counts.is_empty()).collect_vec();
        let readings = match processes.len() {
            MIN_PROCESSES.. => processes.iter().map(|counts| counts[(counts.len() - 1) / 2]).collect(),
            _ => processes.concat(),
        };
        (readings.len() >= MIN_EXECUTIONS).then(|| readings.into_iter().sorted().map(|count| count as f64).collect())
    }
}
