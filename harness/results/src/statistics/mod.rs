//! From samples to latencies and ratios. `docs/internals/statistics.md` describes the method.
//!
//! [`Times`] holds each process's times. An [`Aggregate`] makes one value of them for each configuration and round, and
//! an [`Estimate`] of a ratio comes from the rounds that two configurations shared. [`Comparisons`] shares the risk of a
//! false finding among all the ratios of a run.

mod aggregate;
mod average;
mod cell;
mod cells;
mod comparisons;
mod estimate;
mod percentiles;
mod ratio;
mod summed;
mod tally;
#[cfg(test)]
mod tests;
mod times;

pub use aggregate::{Aggregate, Average};
pub use average::{geometric_mean, mean, median};
pub use cell::{Cell, Outcome, SPREAD_PROCESSES, Spread};
pub use cells::Cells;
pub use comparisons::{Comparisons, PART_RISK};
pub use estimate::{Estimate, Interval, USUAL_RISK};
pub use percentiles::{Percentile, histogram, percentile_of, percentiles, samples_for};
pub use ratio::{SMALLEST_DIFFERENCE, Speedup, Verdict};
pub use summed::SummedRun;
pub use times::{Execution, Measure, Processes, Series, Times};
