//! What a run leaves behind, and the statistics and verdicts derived from it.

pub mod change;
mod contention;
mod run;
mod sample;
mod sample_file;
mod statistics;
mod store;
mod traffic;

pub use contention::Contention;
pub use run::{
    AnswerDigest, Config, ConfigRecord, Consolidation, FORMAT_VERSION, LayoutRecord, Machine, Mismatch, Part,
    RunRecord, Shortfall, TableRecord, Unchecked,
};
pub use sample::{Sample, Status};
pub use sample_file::SAMPLES_FILE;
pub use statistics::{
    Aggregate, Average, Cell, Cells, Comparisons, Estimate, Execution, Interval, Measure, Outcome, PART_RISK,
    Percentile, Processes, SMALLEST_DIFFERENCE, SPREAD_PROCESSES, Series, Speedup, Spread, SummedRun, Times,
    USUAL_RISK, Verdict, geometric_mean, histogram, mean, median, percentile_of, percentiles, samples_for,
};
pub use store::{DRAFT_FILE, RECORD_FILE, Run, replace_file};
pub use traffic::Traffic;
