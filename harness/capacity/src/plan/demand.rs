//! What each query asks of a machine, at the measured scales and at the target.

use itertools::Itertools;
use layoutbench_document::name;
use layoutbench_results::{Cells, Config, Outcome as Ending, Run};
use serde::Serialize;

use super::queue::{Cost, Mix};
use super::trial::{Kind, Outcome};
use crate::scale::{LEAST_CPU_SECONDS, Prediction, Target, of_queries};

/// Of one configuration.
pub struct Demand {
    pub config: Config,
    /// From the smallest.
    pub scales: Vec<f64>,
    /// At least one.
    pub queries: Vec<QueryDemand>,
    /// The queries that ran at no scale.
    pub left_out: Vec<String>,
    /// At each scale, the most that the engine held for one query alone.
    pub memory_alone: Vec<Option<f64>>,
    pub cores: usize,
    pub machine_memory: Option<f64>,
}

#[derive(Debug, Clone, Serialize)]
pub struct QueryDemand {
    pub query: String,
    pub weight: f64,
    /// Alone, at the target scale.
    pub seconds: Prediction,
    /// The same as `seconds` where the engine does not tell.
    pub cpu_seconds: Prediction,
    /// A model of it was declined, so it counts with wide bounds.
    pub is_bounded: bool,
    /// The seconds and the CPU seconds at each scale.
    pub measured: Vec<(f64, f64)>,
}

/// How long a query occupies all of a saturated machine.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Machine {
    /// Sending the query and its answer, which the engine does not time.
    pub per_request: f64,
    /// One over the cores, if they are used perfectly.
    pub per_cpu_second: f64,
}

/// In the order of the runs' configurations. An error says why one has no plan.
pub fn of_configs(runs: &[Run], target: &Target) -> Vec<Result<Demand, String>> {
    let Some(record) = runs.first().map(|run| &run.record) else { return Vec::new() };
    let cells = runs.iter().map(Cells::new).collect_vec();
    let of_config = |config: usize| {
        let (mut queries, mut left_out) = (Vec::new(), Vec::new());
        for (index, (query, found)) in record.queries.iter().zip(of_queries(runs, &cells, target, config)).enumerate() {
            let (time, cpu) = (found.forecast, found.cpu);
            if let Some((seconds, cpu_seconds)) = time.at_target().zip(cpu.at_target()) {
                let measured = time.points.iter().zip(&cpu.points).map(|(time, cpu)| (time.1, cpu.1)).collect();
                let is_bounded = time.declined.is_some() || cpu.declined.is_some();
                let (query, weight) = (query.name.clone(), query.weight);
                queries.push(QueryDemand { query, weight, seconds, cpu_seconds, is_bounded, measured });
            } else if cells.iter().all(|cells| cells.get(config, index).outcome == Ending::Unsupported) {
                left_out.push(query.name.clone());
            } else {
                return Err(format!("{} has no time at some of the measured scales", name(&query.name)));
            }
        }
        if queries.is_empty() {
            return Err("it runs none of the queries".into());
        }
        let peak = |cells: &Cells| cells.of(config).iter().filter_map(|cell| cell.peak_memory_bytes).reduce(f64::max);
        Ok(Demand {
            config: record.configs[config].config.clone(),
            scales: runs.iter().map(|run| run.record.workload.scale).collect(),
            queries,
            left_out,
            memory_alone: cells.iter().map(peak).collect(),
            cores: record.machine.cores,
            machine_memory: record.machine.memory_bytes.map(|bytes| bytes as f64),
        })
    };
    (0..record.configs.len()).map(of_config).collect()
}

impl Demand {
    /// From the saturated trials at the smallest and the largest scale. An error says why they tell nothing.
    pub fn machine(&self, trials: &[Outcome]) -> Result<Machine, String> {
        let saturated = trials.iter().filter(|outcome| outcome.trial.kind == Kind::Saturated).collect_vec();
        let [smallest, largest] = saturated[..] else { return Err("its load steps have not been taken".into()) };
        smallest.require_answers()?;
        largest.require_answers()?;
        if largest.took_turns {
            return Err("its adapter runs one query at a time".into());
        }
        let [(small_work, small_cpu), (work, cpu)] =
            [smallest, largest].map(|outcome| (1.0 / outcome.throughput, self.mean_cpu_seconds(outcome)));
        // Solving for both terms would be exact, but two scales of a like cost would make much of a little noise.
        let per_request = (small_work - small_cpu * work / cpu).clamp(0.0, work / 2.0);
        Ok(Machine { per_request, per_cpu_second: (work - per_request) / cpu })
    }

    /// Of the requests that a trial had, which in a short one are not quite the weighted mix.
    fn mean_cpu_seconds(&self, outcome: &Outcome) -> f64 {
        let scale = self.index_of(outcome.trial.scale);
        let requests = |query: &QueryDemand| outcome.requests.get(&query.query).copied().unwrap_or(0) as f64;
        let total: f64 = self.queries.iter().map(|query| requests(query) * query.measured[scale].1).sum();
        (total / self.queries.iter().map(requests).sum::<f64>().max(1.0)).max(LEAST_CPU_SECONDS)
    }

    /// The mix's CPU time at each measured scale, and then at the target. Memory grows with that and not with the scale,
    /// since a longer history adds nothing to most queries.
    pub fn work(&self) -> (Vec<f64>, f64) {
        let total = |cpu: &dyn Fn(&QueryDemand) -> f64| self.queries.iter().map(|it| it.weight * cpu(it)).sum::<f64>();
        let measured = (0..self.scales.len()).map(|scale| total(&|query| query.measured[scale].1)).collect_vec();
        (measured, total(&|query| query.cpu_seconds.value))
    }

    pub fn index_of(&self, scale: f64) -> usize {
        self.scales.iter().position(|&known| known == scale).unwrap_or(0)
    }

    /// At the measured scale with this index.
    pub fn at_scale(&self, machine: Machine, scale: usize) -> Mix {
        Mix(self.queries.iter().map(|query| machine.cost(query.weight, query.measured[scale])).collect())
    }

    /// With every query at the same `end` of its interval, since their errors mostly have one cause.
    pub fn at_target(&self, machine: Machine, end: fn(Prediction) -> f64) -> Mix {
        let cost = |query: &QueryDemand| machine.cost(query.weight, (end(query.seconds), end(query.cpu_seconds)));
        Mix(self.queries.iter().map(cost).collect())
    }
}

impl Machine {
    fn cost(self, weight: f64, (seconds, cpu_seconds): (f64, f64)) -> Cost {
        Cost { weight, alone: seconds + self.per_request, work: self.per_request + self.per_cpu_second * cpu_seconds }
    }
}
