//! One machine under load, simulated. The queries in flight share it, and all slow down alike once it is full.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use itertools::Itertools;
use layoutbench_results::percentile_of;
use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;
use rand_pcg::Pcg64;
use serde::Serialize;

use crate::load::Load;

const REQUESTS: usize = 20_000;
/// These first requests find the machine emptier than it will be.
const WARM_UP: usize = 2_000;
const MOST_USERS: f64 = 1e7;
const SEED: u64 = 1;
/// A search halves its range, or the logarithm of it, this often.
const HALVINGS: usize = 14;
/// The percentile of the queries in flight that stands for a step's busiest moments. The maximum is too erratic.
pub const CROWD_PERCENTILE: f64 = 99.0;
/// No measured step corrects the speed by more than this factor.
const MOST_CORRECTION: f64 = 4.0;

/// What one query of the mix costs.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Cost {
    pub weight: f64,
    /// Its seconds on an idle machine.
    pub alone: f64,
    /// The seconds for which it would occupy all of a saturated machine.
    pub work: f64,
}

/// The queries of a load, at one scale. There is at least one.
#[derive(Debug, Clone)]
pub struct Mix(pub Vec<Cost>);

/// How users ask, and which of their latencies counts.
#[derive(Debug, Clone, Copy)]
pub struct Traffic {
    pub load: Load,
    pub think: f64,
    pub percentile: f64,
}

#[derive(Debug, Clone, Copy)]
pub struct Simulated {
    /// At the traffic's percentile.
    pub latency: f64,
    pub throughput: f64,
    /// The queries in flight at the busiest moments.
    pub crowd: f64,
    /// As an arriving request finds them.
    pub mean_in_flight: f64,
}

impl Mix {
    pub fn mean(&self, of: impl Fn(&Cost) -> f64) -> f64 {
        self.0.iter().map(|cost| cost.weight * of(cost)).sum::<f64>() / self.total_weight()
    }

    pub fn work(&self) -> f64 {
        self.mean(|cost| cost.work)
    }

    /// The same on a machine that takes `factor` times as long.
    pub fn slowed(&self, factor: f64) -> Self {
        Self(self.0.iter().map(|cost| Cost { alone: cost.alone * factor, work: cost.work * factor, ..*cost }).collect())
    }

    /// The latency at a percentile when no two queries meet.
    pub fn latency_alone(&self, percentile: f64) -> f64 {
        let mut allowed = self.total_weight() * (1.0 - percentile / 100.0) * (1.0 + 1e-9);
        let mut slowest_first = self.0.iter().sorted_by(|a, b| b.alone.total_cmp(&a.alone));
        let decisive = slowest_first.find(|cost| {
            allowed -= cost.weight;
            allowed < 0.0
        });
        decisive.map_or(0.0, |cost| cost.alone)
    }

    pub fn simulate(&self, traffic: Traffic) -> Simulated {
        let mut random = Pcg64::seed_from_u64(SEED);
        let mut machine = Machine::default();
        let (mut latencies, mut crowds, mut warm_at) = (Vec::new(), Vec::new(), 0.0);
        while latencies.len() < REQUESTS {
            // Exponential pauses have no memory, so the next arrival can be drawn anew after every event.
            let pause = random.sample::<f64, _>(Exp1);
            let arrival = match traffic.load {
                Load::Rate(rate) => pause / rate,
                Load::Users(users) => match users.max(1) - machine.flights.len() {
                    0 => f64::INFINITY,
                    thinking => pause * traffic.think / thinking as f64,
                },
            };
            // A load far above the capacity would otherwise pile up millions of queries.
            let is_swamped = machine.flights.len() >= REQUESTS;
            if let Some(latency) = machine.run_for(if is_swamped { f64::INFINITY } else { arrival }) {
                latencies.push(latency);
                if latencies.len() == WARM_UP {
                    warm_at = machine.now;
                    crowds.clear();
                }
            } else {
                machine.admit(self.pick(random.random()));
                crowds.push(machine.flights.len() as f64);
            }
        }
        Simulated {
            latency: percentile_of(&mut latencies[WARM_UP..], traffic.percentile),
            // A crowd that started together also ends together, faster than the machine could go on.
            throughput: ((REQUESTS - WARM_UP) as f64 / (machine.now - warm_at)).min(1.0 / self.work()),
            mean_in_flight: crowds.iter().map(|crowd| crowd - 1.0).sum::<f64>() / crowds.len().max(1) as f64,
            crowd: percentile_of(&mut crowds, CROWD_PERCENTILE),
        }
    }

    /// The highest load of the kind of `traffic` whose latency is within `target`, and that `fits` otherwise.
    ///
    /// It is at least one user, or a trickle of requests. Whether even those meet the target is for the caller to say.
    pub fn highest_load(&self, traffic: Traffic, target: f64, fits: impl Fn(&Simulated) -> bool) -> Load {
        let load = |size: f64| if traffic.load.is_closed() { Load::Users(size as usize) } else { Load::Rate(size) };
        // By Little's law, more users than this would wait longer than the target on average.
        let (least, most) = match traffic.load {
            Load::Users(_) => (1.0, ((traffic.think + target) / self.work()).clamp(1.0, MOST_USERS) + 1.0),
            Load::Rate(_) => (0.01 / self.work(), 1.0 / self.work()),
        };
        load(last_true(least, most, |size| {
            let simulated = self.simulate(Traffic { load: load(size), ..traffic });
            simulated.latency <= target && fits(&simulated)
        }))
    }

    /// By what factor the mix must be slowed for its simulation to have the `latency` that a real step had.
    pub fn correction(&self, traffic: Traffic, latency: f64) -> f64 {
        let is_faster = |factor| self.slowed(factor).simulate(traffic).latency <= latency;
        last_true(1.0 / MOST_CORRECTION, MOST_CORRECTION, is_faster)
    }

    fn total_weight(&self) -> f64 {
        self.0.iter().map(|cost| cost.weight).sum()
    }

    /// `place` is from 0 to 1.
    fn pick(&self, place: f64) -> Cost {
        let mut left = place * self.total_weight();
        let found = self.0.iter().find(|cost| {
            left -= cost.weight;
            left < 0.0
        });
        *found.unwrap_or(&self.0[0])
    }
}

/// The highest number between two positive ones that `holds`, or else the lower of them.
fn last_true(mut low: f64, mut high: f64, holds: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..HALVINGS {
        let middle = (low * high).sqrt();
        if holds(middle) {
            low = middle;
        } else {
            high = middle;
        }
    }
    low
}

#[derive(Default)]
struct Machine {
    now: f64,
    /// A clock that runs at the speed of the queries: as `now` while there is room, and slower when there is none.
    progress: f64,
    /// The shares of the machine that the queries in flight would take alone, added up.
    demand: f64,
    /// Each query's `progress` at its end, its start and its share. The bits of positive floats sort as they do.
    flights: BinaryHeap<Reverse<[u64; 3]>>,
}

impl Machine {
    fn admit(&mut self, cost: Cost) {
        let alone = cost.alone.max(cost.work).max(f64::MIN_POSITIVE);
        let share = cost.work / alone;
        self.demand += share;
        self.flights.push(Reverse([self.progress + alone, self.now, share].map(f64::to_bits)));
    }

    /// Runs for so many seconds, or until a query ends. Then it gives that query's latency.
    fn run_for(&mut self, seconds: f64) -> Option<f64> {
        let slowdown = self.demand.max(1.0);
        if let Some([end, start, share]) = self.flights.peek().map(|flight| flight.0.map(f64::from_bits)) {
            let left = (end - self.progress).max(0.0) * slowdown;
            if left <= seconds {
                self.flights.pop();
                (self.now, self.progress, self.demand) = (self.now + left, end, self.demand - share);
                return Some(self.now - start);
            }
        }
        self.now += seconds;
        self.progress += seconds / slowdown;
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one(alone: f64, work: f64) -> Mix {
        Mix(vec![Cost { weight: 1.0, alone, work }])
    }

    fn users(users: usize, think: f64) -> Traffic {
        Traffic { load: Load::Users(users), think, percentile: 95.0 }
    }

    #[track_caller]
    fn assert_near(found: f64, expected: f64) {
        assert!((found / expected - 1.0).abs() < 0.03, "{found} is not near {expected}");
    }

    #[test]
    fn queries_slow_down_only_once_they_fill_the_machine() {
        let quarter = one(0.4, 0.1);
        assert_near(quarter.simulate(users(4, 0.0)).latency, 0.4);
        let full = quarter.simulate(users(12, 0.0));
        assert_near(full.latency, 1.2);
        assert_near(full.throughput, 10.0);
        assert_eq!(full.crowd, 12.0);
    }

    #[test]
    fn users_who_think_have_the_throughput_of_the_repairman_model() {
        // With three users and a pause of two service times, the machine is idle 4/19 of the time.
        assert_near(one(1.0, 1.0).simulate(users(3, 2.0)).throughput, 15.0 / 19.0);
    }

    #[test]
    fn the_highest_load_meets_the_target_and_fits() {
        let mix = one(0.1, 0.1);
        assert_eq!(mix.highest_load(users(1, 0.0), 1.05, |_| true), Load::Users(10));
        assert_eq!(mix.highest_load(users(1, 0.0), 1.05, |step| step.crowd <= 4.0), Load::Users(4));
        let rate = mix.highest_load(Traffic { load: Load::Rate(1.0), ..users(1, 0.0) }, 1.0, |_| true).size();
        assert!((6.0..8.5).contains(&rate), "{rate}");
    }

    #[test]
    fn a_slower_machine_is_recognised_by_its_latency() {
        let (mix, traffic) = (one(0.2, 0.1), users(20, 2.0));
        assert_near(mix.correction(traffic, mix.slowed(1.3).simulate(traffic).latency), 1.3);
    }

    #[test]
    fn a_slow_query_decides_only_if_it_is_frequent_enough() {
        let mix =
            |weight| Mix(vec![Cost { weight, alone: 9.0, work: 1.0 }, Cost { weight: 95.0, ..one(1.0, 1.0).0[0] }]);
        assert_eq!([5.0, 6.0].map(|weight| mix(weight).latency_alone(95.0)), [1.0, 9.0]);
    }
}
