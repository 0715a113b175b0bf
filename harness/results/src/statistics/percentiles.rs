//! The percentiles that a number of samples supports.

use hdrhistogram::Histogram;
use serde::Serialize;

const PERCENTS: [f64; 5] = [50.0, 90.0, 95.0, 99.0, 99.9];
const NANOSECONDS: f64 = 1e9;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Percentile {
    pub percent: f64,
    pub seconds: f64,
}

/// The samples whose slowest exceeds this percentile with 95% confidence: 5, 29, 59, 299 and 2,995 for p50, p90, p95,
/// p99 and p99.9. With fewer, the true percentile may well lie beyond all of them.
pub fn samples_for(percent: f64) -> usize {
    0.05_f64.log(percent / 100.0).ceil() as usize
}

/// Latencies in nanoseconds, to three significant digits.
pub fn histogram(seconds: impl IntoIterator<Item = f64>) -> Histogram<u64> {
    let mut histogram = Histogram::new(3).expect("three significant digits are within the histogram's range");
    // Only a time of centuries is refused.
    for value in seconds {
        let _ = histogram.record((value * NANOSECONDS) as u64);
    }
    histogram
}

impl Percentile {
    /// `None` if the histogram has too few samples for it.
    pub fn of(histogram: &Histogram<u64>, percent: f64) -> Option<Self> {
        (histogram.len() >= samples_for(percent) as u64)
            .then(|| Self { percent, seconds: histogram.value_at_percentile(percent) as f64 / NANOSECONDS })
    }
}

/// By the nearest rank, and 0 for no values. It reorders them.
pub fn percentile_of(values: &mut [f64], percent: f64) -> f64 {
    // In millionths, because 99.9 is not exact as a float.
    let rank = (values.len() * (percent * 1e4).round() as usize).div_ceil(1_000_000);
    match values.len() {
        0 => 0.0,
        count => *values.select_nth_unstable_by(rank.clamp(1, count) - 1, f64::total_cmp).1,
    }
}

/// Those of p50, p90, p95, p99 and p99.9 that there are enough samples for.
pub fn percentiles(seconds: &[f64]) -> Vec<Percentile> {
    let (count, mut seconds) = (seconds.len(), seconds.to_vec());
    let percentile = |percent: f64| Percentile { percent, seconds: percentile_of(&mut seconds, percent) };
    PERCENTS.into_iter().filter(|&percent| count >= samples_for(percent)).map(percentile).collect()
}
