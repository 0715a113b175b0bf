//! What makes one layout better than another.

use std::time::Duration;

use layoutbench_spec::Layout;
use serde::Serialize;

/// A smaller gain is not worth a rewrite. Keeping the baseline takes an interval that rules out twice this.
pub const LEAST_GAIN: f64 = 0.05;
/// Nor is one of less than this for the average query, in seconds and in bytes.
pub const LEAST_SECONDS: f64 = 0.001;
const LEAST_BYTES: f64 = 65_536.0;
/// A layout of twice the size, or of twice the time if time is not the objective, has to be 19% better.
const SIDE_EXPONENT: f64 = 0.25;
/// Each key and each setting has to earn this factor.
const PER_SETTING: f64 = 1.01;

const MONTH_SECONDS: f64 = 30.0 * 86_400.0;
const TERABYTE: f64 = 1e12;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Objective {
    /// The queries' latency
    #[default]
    Time,
    /// The bytes that they scan
    Bytes,
    /// The monthly bill for scans, requests and storage
    Dollars,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Goal {
    pub objective: Objective,
    /// Dollars for scanning a terabyte, for storing one for a month, and for 1,000 requests.
    pub scan_price: f64,
    pub storage_price: f64,
    pub request_price: f64,
    /// The time in which the queries run as often as their weights say.
    pub period_seconds: f64,
}

/// What the queries take, each as often as its weight says, and what the tables take in storage.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Usage {
    pub seconds: f64,
    pub scanned_bytes: f64,
    pub requests: f64,
    pub stored_bytes: f64,
}

impl Goal {
    pub fn period(&self) -> Duration {
        Duration::from_secs_f64(self.period_seconds)
    }

    /// For 30 days.
    pub fn dollars(&self, usage: &Usage) -> f64 {
        let reading = usage.scanned_bytes / TERABYTE * self.scan_price + usage.requests / 1000.0 * self.request_price;
        reading * MONTH_SECONDS / self.period_seconds + usage.stored_bytes / TERABYTE * self.storage_price
    }

    /// The figure that is to be small.
    pub fn cost(&self, usage: &Usage) -> f64 {
        match self.objective {
            Objective::Time => usage.seconds,
            Objective::Bytes => usage.scanned_bytes,
            Objective::Dollars => self.dollars(usage),
        }
    }

    /// Whether going from `before` to `after` is worth a rewrite, for queries of this `weight` in all.
    pub fn is_worthwhile(&self, before: &Usage, after: &Usage, weight: f64) -> bool {
        let [before, after] = [before, after].map(|usage| self.cost(usage));
        before >= after * (1.0 + LEAST_GAIN) && before - after > self.least_saving() * weight
    }

    /// The lower, the better. Among layouts of about equal cost, it favours the smallest and the simplest.
    pub fn score(&self, usage: &Usage, layout: &Layout, weight: f64) -> f64 {
        let side = if self.objective == Objective::Time { usage.stored_bytes } else { usage.seconds };
        (self.cost(usage) + self.least_saving() * weight)
            * side.powf(SIDE_EXPONENT)
            * PER_SETTING.powi(settings(layout))
    }

    fn least_saving(&self) -> f64 {
        self.cost(&Usage { seconds: LEAST_SECONDS, scanned_bytes: LEAST_BYTES, ..Usage::default() })
    }
}

fn settings(layout: &Layout) -> i32 {
    let keys = layout.sort_by.len() + layout.cluster_by.len() + layout.bloom_filters.len();
    let others = [!layout.cluster_weights.is_empty(), layout.row_group_rows.is_some()];
    (keys + others.into_iter().filter(|is_set| *is_set).count()) as i32
}
