//! From samples to latencies and ratios. `docs/reports.md` describes the method.

mod average;
mod cell;
mod cells;
mod estimate;
mod percentiles;
mod ratio;
mod tally;
#[cfg(test)]
mod tests;

pub use average::{geometric_mean, mean, median};
pub use cell::{Cell, Outcome, Process, SPREAD_PROCESSES, Spread};
pub use cells::Cells;
pub use estimate::{Estimate, Interval};
pub use percentiles::{Percentile, histogram, percentiles, samples_for};
pub use ratio::{SMALLEST_DIFFERENCE, Speedup, Verdict};
