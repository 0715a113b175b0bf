//! What a run leaves behind, and the statistics and verdicts derived from it.

pub mod change;
mod run;
mod sample;
mod sample_file;
mod statistics;
mod store;
mod traffic;

pub use run::{
    AnswerDigest, Config, ConfigRecord, Consolidation, FORMAT_VERSION, LayoutRecord, Machine, Mismatch, RunRecord,
    TableRecord,
};
pub use sample::{Sample, Status};
pub use statistics::{
    Cell, Cells, Estimate, Interval, Outcome, Percentile, Process, SMALLEST_DIFFERENCE, SPREAD_PROCESSES, Speedup,
    Spread, Verdict, geometric_mean, histogram, mean, median, percentiles, samples_for,
};
pub use store::{DRAFT_FILE, RECORD_FILE, Run, SAMPLES_FILE, SummedRun, replace_file};
pub use traffic::Traffic;
