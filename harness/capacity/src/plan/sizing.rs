//! The plan of one configuration: what one machine serves at the target scale, and so how many it takes.

use itertools::Itertools;
use layoutbench_results::{Config, mean};
use layoutbench_spec::{LoadStudy, PlanStudy};
use serde::Serialize;

use super::demand::{Demand, Machine, QueryDemand};
use super::memory::{self, Peaks};
use super::queue::{Cost, Mix, Simulated, Traffic};
use super::trial::{Kind, Outcome};
use super::{REHEARSALS, traffic, wanted_load};
use crate::load::Load;
use crate::scale::Prediction;

/// The rehearsals at this many of the largest scales correct the simulation. Smaller ones are mostly fixed costs.
const CORRECTING: usize = 2;
/// A rehearsal is short, so even corrections that agree leave this factor open.
const LEAST_DOUBT: f64 = 1.05;
/// The rest is the system's.
const USABLE_MEMORY: f64 = 0.9;
/// Queries that take this share of the target alone leave too little of it for sharing a machine.
const LITTLE_SLACK: f64 = 0.7;
const BYTES_PER_GB: f64 = 1e9;

/// What keeps one machine from serving more.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Bottleneck {
    Cores,
    Memory,
    /// Of one query alone.
    Latency,
}

/// `high` is `None` if at the slow end of the predictions no number of machines meets the target.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Range<T> {
    pub value: T,
    pub low: T,
    pub high: Option<T>,
}

/// A real step beside its simulation.
#[derive(Debug, Clone, Serialize)]
pub struct Rehearsal {
    pub scale: f64,
    pub load: Load,
    pub think: f64,
    pub requests: usize,
    pub percentile: f64,
    pub latency: f64,
    pub simulated_latency: f64,
    /// The simulation has the real latency if all queries take this many times as long.
    pub correction: f64,
    /// At the busiest moments.
    pub in_flight: f64,
    pub peak_memory_bytes: Option<f64>,
}

#[derive(Debug, Default, Serialize)]
pub struct Sizing {
    #[serde(flatten)]
    pub config: Config,
    /// `None` if the plan is `declined`, or if queries miss the target even alone.
    pub machines: Option<Range<u64>>,
    pub limit: Option<Bottleneck>,
    /// Why there is no plan.
    pub declined: Option<String>,
    /// What one machine serves: one of the two, as the plan asks.
    pub users: Option<Prediction>,
    pub rate: Option<Prediction>,
    /// This and the memory are one machine's, at that load.
    pub throughput: Option<Prediction>,
    pub peak_memory_bytes: Option<Prediction>,
    pub in_flight: Option<f64>,
    /// One copy of the tables.
    pub storage_bytes: Option<Prediction>,
    /// A month, of what has a price.
    pub dollars: Option<Range<f64>>,
    /// At the target's percentile, when no two queries meet.
    pub latency_alone: Option<Prediction>,
    pub queries: Vec<QueryDemand>,
    pub left_out: Vec<String>,
    /// Other programs disturbed a step that it rests on, so a quiet machine serves more.
    pub disturbed: bool,
    pub saturated: Option<Machine>,
    pub rehearsals: Vec<Rehearsal>,
}

/// One machine at its highest load.
#[derive(Clone, Copy)]
struct Served {
    load: f64,
    simulated: Simulated,
    is_short_of_memory: bool,
}

impl Sizing {
    pub(super) fn declined(config: Config, reason: String) -> Self {
        Self { config, declined: Some(reason), ..Self::default() }
    }

    /// `trials` are the configuration's own. An error says why there is no plan.
    pub(super) fn new(demand: &Demand, trials: &[Outcome], plan: &PlanStudy) -> Result<Self, String> {
        let machine = demand.machine(trials)?;
        let rehearsed = trials.iter().filter(|outcome| outcome.trial.kind == Kind::Rehearsal).collect_vec();
        rehearsed.iter().try_for_each(|outcome| outcome.require_answers())?;
        let rehearsals = rehearsed.iter().map(|outcome| Rehearsal::new(outcome, demand, machine)).collect_vec();
        let alone = |end| demand.at_target(machine, end).latency_alone(plan.percentile);
        let latency_alone =
            Prediction { value: alone(|it| it.value), low: alone(|it| it.low), high: alone(|it| it.high) };
        let mut sizing = Self {
            config: demand.config.clone(),
            limit: Some(Bottleneck::Latency),
            latency_alone: Some(latency_alone),
            queries: demand.queries.clone(),
            left_out: demand.left_out.clone(),
            disturbed: trials.iter().any(|outcome| outcome.disturbed),
            saturated: Some(machine),
            rehearsals,
            ..Self::default()
        };
        if latency_alone.value > plan.target.as_secs_f64() {
            return Ok(sizing);
        }
        let is_rehearsed = sizing.rehearsals.len() >= REHEARSALS.min(demand.scales.len());
        let correction = correction(&sizing.rehearsals).filter(|_| is_rehearsed);
        let correction = correction.ok_or("some of its load steps have not been taken, so resume the study")?;
        // What real steps took longer than their simulation, even the least load will.
        let corrected = |end: fn(Prediction) -> f64| end(latency_alone) * end(correction).max(1.0);
        let latency_alone =
            Prediction { value: corrected(|it| it.value), low: corrected(|it| it.low), high: corrected(|it| it.high) };
        sizing.latency_alone = Some(latency_alone);

        let (work, target_work) = demand.work();
        let peaks = sizing.rehearsals.iter().filter_map(|rehearsal| {
            let Rehearsal { scale, in_flight: crowd, peak_memory_bytes, .. } = *rehearsal;
            Some(Peaks {
                scale,
                work: work[demand.index_of(scale)],
                alone: demand.memory_alone[demand.index_of(scale)]?,
                loaded: peak_memory_bytes?,
                crowd,
            })
        });
        let peaks = peaks.collect_vec();
        let connections = LoadStudy::default().connections.get() as f64;
        let memory = |crowd: f64| memory::predict(&peaks, target_work, crowd.min(connections));
        let serve = |end: fn(Prediction) -> f64| {
            let fits = |crowd: f64| {
                let both = memory(crowd).zip(demand.machine_memory);
                both.is_none_or(|(needed, there)| end(needed) <= USABLE_MEMORY * there)
            };
            Served::new(&demand.at_target(machine, end), end(correction), plan, fits)
        };
        // The least that one machine serves comes from the highest costs.
        let (usual, least, most) = (serve(|it| it.value), serve(|it| it.high), serve(|it| it.low));

        let Some(usual) = usual else { return Ok(sizing) };
        let interval = |of: fn(Served) -> f64| Prediction {
            value: of(usual),
            low: least.map_or(0.0, of).min(of(usual)),
            high: most.map_or(0.0, of).max(of(usual)),
        };
        let (wanted, served) = (wanted_load(plan), interval(|served| served.load));
        let machines = |each: f64| (wanted.size() / each).ceil().max(1.0) as u64;
        let high = least.map(|_| machines(served.low));
        sizing.machines = Some(Range { value: machines(served.value), low: machines(served.high), high });
        if wanted.is_closed() {
            sizing.users = Some(served);
        } else {
            sizing.rate = Some(served);
        }
        sizing.throughput = Some(interval(|served| served.simulated.throughput));
        sizing.in_flight = Some(usual.simulated.crowd);
        sizing.peak_memory_bytes = memory(usual.simulated.crowd);
        if usual.is_short_of_memory {
            sizing.limit = Some(Bottleneck::Memory);
        } else if latency_alone.value < LITTLE_SLACK * plan.target.as_secs_f64() {
            sizing.limit = Some(Bottleneck::Cores);
        }
        Ok(sizing)
    }

    /// Adds the storage, and with it the cost.
    pub(super) fn with_storage(self, storage_bytes: Option<Prediction>, plan: &PlanStudy) -> Self {
        let cost = |machines: u64, end: fn(Prediction) -> f64| {
            let gigabytes = storage_bytes.map_or(0.0, end) / BYTES_PER_GB;
            machines as f64 * plan.price.unwrap_or(0.0) + gigabytes * plan.storage_price.unwrap_or(0.0)
        };
        let has_price = plan.price.is_some() || plan.storage_price.is_some();
        let dollars = self.machines.map(|machines| Range {
            value: cost(machines.value, |it| it.value),
            low: cost(machines.low, |it| it.low),
            high: match plan.price {
                Some(_) => machines.high.map(|high| cost(high, |it| it.high)),
                // The storage alone costs the same for any number of machines.
                None => Some(cost(0, |it| it.high)),
            },
        });
        Self { storage_bytes, dollars: if has_price { dollars } else { None }, ..self }
    }
}

impl Served {
    /// `None` if the queries miss the target even alone. `fits` says whether so many in flight fit the memory.
    fn new(mix: &Mix, correction: f64, plan: &PlanStudy, fits: impl Fn(f64) -> bool) -> Option<Self> {
        let (traffic, target) = (traffic(plan), plan.target.as_secs_f64());
        if mix.latency_alone(plan.percentile) * correction.max(1.0) > target {
            return None;
        }
        let mix = mix.slowed(correction);
        let at = |load| mix.simulate(Traffic { load, ..traffic });
        let mut load = mix.highest_load(traffic, target, |_| true);
        let is_short_of_memory = !fits(at(load).crowd);
        // If not even one query fits, less load is no remedy, and the plan asks for more memory.
        if is_short_of_memory && fits(1.0) {
            load = mix.highest_load(traffic, target, |simulated| fits(simulated.crowd));
        }
        Some(Self { load: load.size(), simulated: at(load), is_short_of_memory })
    }
}

impl Rehearsal {
    fn new(outcome: &Outcome, demand: &Demand, machine: Machine) -> Self {
        let Outcome { ref trial, latency, percentile, .. } = *outcome;
        let as_asked = |(query, cost): (&QueryDemand, Cost)| Cost {
            weight: trial.weights.get(&query.query).copied().unwrap_or(cost.weight),
            ..cost
        };
        let costs = demand.at_scale(machine, demand.index_of(trial.scale)).0;
        let mix = Mix(demand.queries.iter().zip(costs).map(as_asked).collect());
        let traffic = Traffic { load: trial.load, think: trial.think, percentile };
        Self {
            scale: trial.scale,
            load: trial.load,
            think: trial.think,
            requests: outcome.requests.values().sum(),
            percentile,
            latency,
            simulated_latency: mix.simulate(traffic).latency,
            correction: mix.correction(traffic, latency),
            in_flight: outcome.crowd,
            peak_memory_bytes: outcome.peak_memory_bytes,
        }
    }
}

fn correction(rehearsals: &[Rehearsal]) -> Option<Prediction> {
    let factors = rehearsals.iter().rev().take(CORRECTING).map(|rehearsal| rehearsal.correction);
    let value = mean(factors.clone().map(f64::ln))?.exp();
    let (low, high) = (factors.clone().fold(value, f64::min), factors.fold(value, f64::max));
    Some(Prediction { value, low: low.min(value / LEAST_DOUBT), high: high.max(value * LEAST_DOUBT) })
}

#[cfg(test)]
mod tests {
    use super::super::Trial;
    use super::*;

    const SCALES: [f64; 3] = [0.25, 0.5, 1.0];

    /// One query that fills both cores, and takes 10 ms for each unit of scale. The target is scale 10.
    fn demand(doubt: f64, machine_memory: f64) -> Demand {
        let around = |value: f64| Prediction { value, low: value / doubt, high: value * doubt };
        let query = QueryDemand {
            query: "q".into(),
            weight: 1.0,
            seconds: around(0.1),
            cpu_seconds: around(0.2),
            is_bounded: false,
            measured: SCALES.map(|scale| (0.01 * scale, 0.02 * scale)).into(),
        };
        Demand {
            config: Config::default(),
            scales: SCALES.into(),
            queries: vec![query],
            left_out: Vec::new(),
            memory_alone: vec![Some(1e9); 3],
            cores: 2,
            machine_memory: Some(machine_memory),
        }
    }

    /// Eight users who do not think, on an engine that holds 1 GB for each, and has `tail` times the ideal latency.
    fn trials(demand: &Demand, tail: f64) -> Vec<Outcome> {
        let outcome = |(kind, scale): (Kind, usize)| Outcome {
            trial: Trial { kind, ..Trial::saturated(demand, 0, scale) },
            requests: [("q".to_owned(), 500)].into(),
            throughput: 100.0 / SCALES[scale],
            latency: 0.08 * SCALES[scale] * tail,
            percentile: 95.0,
            crowd: 8.0,
            peak_memory_bytes: Some(8e9),
            took_turns: false,
            failure: None,
            has_faults: false,
            disturbed: false,
        };
        let rehearsals = (0..3).map(|scale| (Kind::Rehearsal, scale));
        [(Kind::Saturated, 0), (Kind::Saturated, 2)].into_iter().chain(rehearsals).map(outcome).collect()
    }

    fn plan(target: &str) -> PlanStudy {
        let keys = serde_json::json!({"scale": 10, "users": 100, "target": target, "price": 50, "storage_price": 2});
        serde_json::from_value(keys).unwrap()
    }

    fn size(demand: &Demand, tail: f64, target: &str) -> Sizing {
        let storage = Prediction { value: 5e9, low: 4e9, high: 6e9 };
        Sizing::new(demand, &trials(demand, tail), &plan(target)).unwrap().with_storage(Some(storage), &plan(target))
    }

    #[test]
    fn the_machines_follow_from_what_one_serves() {
        let sizing = size(&demand(1.2, 1e12), 1.0, "2050ms");
        assert_eq!(sizing.users, Some(Prediction { value: 20.0, low: 16.0, high: 25.0 }));
        assert_eq!(sizing.machines, Some(Range { value: 5, low: 4, high: Some(7) }));
        assert_eq!(sizing.dollars, Some(Range { value: 260.0, low: 208.0, high: Some(362.0) }));
        assert_eq!(sizing.limit, Some(Bottleneck::Cores));
        assert_eq!((sizing.peak_memory_bytes.unwrap().value / 1e9).round(), 20.0);
    }

    #[test]
    fn a_rehearsal_that_is_slower_than_its_simulation_takes_more_machines() {
        assert_eq!(size(&demand(1.2, 1e12), 2.0, "2050ms").machines.unwrap().value, 10);
    }

    #[test]
    fn memory_can_be_the_limit() {
        let sizing = size(&demand(1.2, 5e9), 1.0, "2050ms");
        assert_eq!((sizing.limit, sizing.machines.unwrap().value), (Some(Bottleneck::Memory), 25));
    }

    #[test]
    fn no_machines_make_one_query_faster() {
        let sizing = size(&demand(1.2, 1e12), 1.0, "90ms");
        assert_eq!((sizing.limit, sizing.machines, sizing.dollars), (Some(Bottleneck::Latency), None, None));
    }

    #[test]
    fn nor_one_that_only_its_correction_makes_too_slow() {
        assert_eq!(size(&demand(1.2, 1e12), 2.0, "150ms").machines, None);
    }

    #[test]
    fn an_interrupted_study_has_no_plan_and_a_disturbed_one_is_marked() {
        let demand = demand(1.2, 1e12);
        let mut trials = trials(&demand, 1.0);
        assert!(Sizing::new(&demand, &trials[..3], &plan("2s")).unwrap_err().contains("resume"));
        trials[0].disturbed = true;
        assert!(Sizing::new(&demand, &trials, &plan("2s")).unwrap().disturbed);
    }

    #[test]
    fn wide_bounds_open_the_interval_and_leave_the_plan() {
        let machines = size(&demand(30.0, 1e12), 1.0, "2050ms").machines;
        assert_eq!(machines, Some(Range { value: 5, low: 1, high: None }));
    }

    #[test]
    fn the_cost_of_storage_alone_has_an_upper_end_where_the_machines_have_none() {
        let sizing = size(&demand(30.0, 1e12), 1.0, "2050ms");
        assert_eq!(sizing.dollars.unwrap().high, None);
        let (storage, unpriced) = (sizing.storage_bytes, PlanStudy { price: None, ..plan("2050ms") });
        let dollars = sizing.with_storage(storage, &unpriced).dollars;
        assert_eq!(dollars, Some(Range { value: 10.0, low: 8.0, high: Some(12.0) }));
    }

    #[test]
    fn a_failure_under_load_leaves_no_plan() {
        let demand = demand(1.2, 1e12);
        let mut trials = trials(&demand, 1.0);
        trials[4].failure = Some(("q".into(), "out of memory".into()));
        assert!(Sizing::new(&demand, &trials, &plan("2s")).unwrap_err().contains("out of memory"));
    }
}
