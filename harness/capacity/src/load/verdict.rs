//! Whether a step's latencies prove that the target is met, or that it is missed.
//!
//! Two tests must agree. One counts the slow requests: it is exact for independent requests however often it is
//! asked, and so guards against rare slow ones. The other compares consecutive batches, whose spread shows how much
//! requests that share a queue rise and fall together.

use std::collections::HashMap;

use itertools::Itertools;
use layoutbench_results::{mean, median, percentile_of};
use layoutbench_spec::LoadStudy;
use serde::Serialize;

/// The chance of calling a missed target met. A search has at most 24 steps, which together stay under 5%.
const RISK_OF_MET: f64 = 0.002;
/// A false miss only understates the capacity.
const RISK_OF_MISSED: f64 = 0.05;
/// The shares of slow requests that the count bets on, as multiples of the allowed share, each with its stake.
const FEWER_SLOW: [(f64, f64); 3] = [(0.0, 0.6), (0.25, 0.2), (0.5, 0.2)];
const MORE_SLOW: [(f64, f64); 3] = [(1.4, 0.3), (1.9, 0.4), (4.0, 0.3)];
const BATCHES: usize = 8;
/// Student's t with 7 degrees of freedom. The first is for a quarter of `RISK_OF_MET`, as a step has four lengths to
/// pass at; the second is for `RISK_OF_MISSED`.
const T_OF_MET: f64 = 5.41;
const T_OF_MISSED: f64 = 1.89;
/// A request found no queue if it took at most this many times its query's best, plus this share of the target.
const UNQUEUED_FACTOR: f64 = 2.0;
const UNQUEUED_SLACK: f64 = 0.01;
/// An open loop has settled if a request found no queue in each of so many parts of it.
const SETTLED_PARTS: usize = 2 * BATCHES;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Missed,
    /// Neither is proven.
    Open,
    Met,
}

/// One request, in seconds.
#[derive(Debug, Clone, Copy)]
pub struct Timing {
    pub query: usize,
    pub due: f64,
    pub latency: f64,
}

/// The fewest requests that can prove the target met: that many, and none of them slow.
pub fn requests_for_proof(percentile: f64) -> usize {
    let (_, stake) = FEWER_SLOW[0];
    ((RISK_OF_MET * stake).log(percentile / 100.0).ceil() as usize).max(BATCHES)
}

pub fn judge(timings: &[Timing], is_open_loop: bool, settings: &LoadStudy) -> Verdict {
    if timings.len() < BATCHES {
        return Verdict::Open;
    }
    if is_open_loop && queue_grew(timings) {
        return Verdict::Missed;
    }
    let (target, allowed) = (settings.target.as_secs_f64(), 1.0 - settings.percentile / 100.0);
    let slow = timings.iter().filter(|timing| timing.latency > target).count();
    let evidence = |bets| likelihood_ratio(slow, timings.len() - slow, allowed, bets);

    let timings = timings.iter().copied().sorted_by(|a, b| a.due.total_cmp(&b.due)).collect_vec();
    let edge = |batch: usize| batch * timings.len() / BATCHES;
    let batches = (0..BATCHES).map(|batch| &timings[edge(batch)..edge(batch + 1)]).collect_vec();
    let latency = percentile(&timings, settings.percentile);
    let squares: f64 = batches.iter().map(|batch| (percentile(batch, settings.percentile) - latency).powi(2)).sum();
    let error = (squares / (BATCHES * (BATCHES - 1)) as f64).sqrt();

    // Batches that one long queue runs through are not independent, and their spread is too small.
    let best = best_latencies(&timings);
    let is_unqueued = |it: &Timing| it.latency <= UNQUEUED_FACTOR * best[&it.query] + UNQUEUED_SLACK * target;
    let mut parts = timings.chunks_exact((timings.len() / SETTLED_PARTS).max(BATCHES));
    let is_settled = !is_open_loop || parts.all(|part| part.iter().any(is_unqueued));

    if evidence(FEWER_SLOW) >= 1.0 / RISK_OF_MET && latency + T_OF_MET * error <= target && is_settled {
        Verdict::Met
    } else if evidence(MORE_SLOW) >= 1.0 / RISK_OF_MISSED && latency - T_OF_MISSED * error > target {
        Verdict::Missed
    } else {
        Verdict::Open
    }
}

/// How much likelier the counts are under the `bets` than with the `allowed` share of slow requests. If the truth is
/// not on the side of the bets, this ever reaches 1/α with a chance of at most α (Ville's inequality).
fn likelihood_ratio(slow: usize, fast: usize, allowed: f64, bets: [(f64, f64); 3]) -> f64 {
    let log_of_power = |base: f64, count: usize| if count == 0 { 0.0 } else { count as f64 * base.ln() };
    let winnings = |(multiple, stake): (f64, f64)| {
        let share = (multiple * allowed).min(1.0);
        stake * (log_of_power(share / allowed, slow) + log_of_power((1.0 - share) / (1.0 - allowed), fast)).exp()
    };
    bets.into_iter().map(winnings).sum()
}

fn percentile(timings: &[Timing], percent: f64) -> f64 {
    percentile_of(&mut timings.iter().map(|timing| timing.latency).collect_vec(), percent)
}

fn best_latencies(timings: &[Timing]) -> HashMap<usize, f64> {
    timings.iter().map(|timing| (timing.query, timing.latency)).into_grouping_map().reduce(|a, _, b| a.min(b))
}

/// Under 5% too much load, each second adds 50 ms to the latency, and the later half waits three times as long as the
/// earlier. Asking for both that pace and half that ratio keeps passing bursts from counting.
pub fn queue_grew(timings: &[Timing]) -> bool {
    let Some(middle) = mean(timings.iter().map(|timing| timing.due)) else { return false };
    // What a request took beyond the best of its query, so that the mix in each half does not matter.
    let best = best_latencies(timings);
    let wait = |timing: &Timing| timing.latency - best[&timing.query];
    let half = |later| median(timings.iter().filter(|timing| (timing.due > middle) == later).map(wait));
    half(false).zip(half(true)).is_some_and(|(earlier, later)| later > 1.5 * earlier && later - earlier > 0.05 * middle)
}
