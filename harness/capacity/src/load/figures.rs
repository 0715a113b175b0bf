//! What a step's requests say.

use std::collections::HashMap;

use itertools::Itertools;
use layoutbench_results::{Percentile, Status, histogram};
use layoutbench_spec::LoadStudy;
use serde::Serialize;

use super::verdict::{Timing, judge, queue_grew};
use super::{Load, Request, Step, Verdict};

const PERCENTS: [f64; 12] = [50.0, 60.0, 70.0, 80.0, 90.0, 95.0, 98.0, 99.0, 99.5, 99.8, 99.9, 99.99];

#[derive(Debug, Clone, Serialize)]
pub struct Figures {
    #[serde(flatten)]
    pub step: Step,
    pub requests: usize,
    /// Errors, time-outs and wrong answers.
    pub failed: usize,
    pub errors: usize,
    pub wrong: usize,
    /// The query and the message of the gravest failure.
    pub failure: Option<(String, String)>,
    /// Right answers a second.
    pub throughput: f64,
    /// Those that the number of requests supports. None after a failure, since the survivors are the fast ones.
    pub percentiles: Vec<Percentile>,
    /// The latency at the target's percentile.
    pub latency: Option<f64>,
    /// The queue of an open loop grew, so a longer step would have been slower still.
    pub falls_behind: bool,
    pub verdict: Verdict,
    /// Whether the verdict is `met`.
    pub meets_target: bool,
    /// Other programs disturbed even its last attempt.
    pub disturbed: bool,
    /// How many queries had been sent and not answered, on average.
    pub in_flight: f64,
    /// How many the engine was timing, on average. The rest waited in its adapter.
    pub in_engine: f64,
}

impl Figures {
    pub fn new(step: &Step, requests: &[Request], settings: &LoadStudy) -> Self {
        let failures = requests.iter().filter(|request| request.status != Status::Ok);
        let failed = failures.clone().count();
        let gravest = failures.clone().min_by_key(|request| request.status);
        let span = match step.load {
            Load::Rate(rate) => requests.len() as f64 / rate,
            Load::Users(_) => 0.0,
        };
        let elapsed = requests.iter().map(|request| request.ended).fold(span.max(1e-9), f64::max);
        let latencies = histogram(requests.iter().filter(|_| failed == 0).map(Request::latency));
        let latency = Percentile::of(&latencies, settings.percentile).map(|percentile| percentile.seconds);
        let (timings, is_open_loop) = (timings(requests), !step.load.is_closed());
        let falls_behind = is_open_loop && queue_grew(&timings);
        let verdict = if failed > 0 { Verdict::Missed } else { judge(&timings, is_open_loop, settings) };
        Self {
            step: step.clone(),
            requests: requests.len(),
            failed,
            errors: failures.clone().filter(|request| request.status == Status::Error).count(),
            wrong: failures.filter(|request| request.status == Status::Wrong).count(),
            failure: gravest.map(|request| (request.query.clone(), request.message.clone().unwrap_or_default())),
            throughput: (requests.len() - failed) as f64 / elapsed,
            percentiles: PERCENTS.into_iter().filter_map(|percent| Percentile::of(&latencies, percent)).collect(),
            latency,
            falls_behind,
            verdict,
            meets_target: verdict == Verdict::Met,
            disturbed: step.is_disturbed(),
            in_flight: requests.iter().map(|request| request.ended - request.sent).sum::<f64>() / elapsed,
            in_engine: requests.iter().filter_map(|request| request.seconds).sum::<f64>() / elapsed,
        }
    }

    pub fn percentile(&self, percent: f64) -> Option<f64> {
        self.percentiles.iter().find(|found| found.percent == percent).map(|found| found.seconds)
    }

    /// Whether several queries were waiting, and yet the engine never had more than one.
    pub fn took_turns(&self) -> bool {
        self.failed == 0 && self.in_flight > 1.5 && !self.overlapped()
    }

    pub fn overlapped(&self) -> bool {
        self.in_engine > 1.05
    }
}

fn timings(requests: &[Request]) -> Vec<Timing> {
    let indices: HashMap<_, _> = requests.iter().map(|request| &request.query).unique().zip(0..).collect();
    requests.iter().map(|it| Timing { query: indices[&it.query], due: it.due, latency: it.latency() }).collect()
}
