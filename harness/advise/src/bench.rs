//! Experiments on the layouts of a search. The baseline must be the first to run each query, which makes its answers the
//! right ones.

use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;
use layoutbench_experiment::Experiment;
use layoutbench_results::{Config, Sample, Status, mean};
use layoutbench_runner::{LiveEngines, Study};
use layoutbench_spec::{Layout, Query};

use crate::advice::{Files, Problem};
use crate::scratch::Tables;

pub struct Bench {
    pub study: Study,
    /// That of the next processes.
    round: u32,
}

/// `None` where the engine does not count.
pub struct Counters {
    pub bytes: Option<f64>,
    pub requests: Option<f64>,
}

impl Bench {
    pub fn new(study: Study) -> Self {
        Self { study, round: 0 }
    }

    pub fn add(&mut self, name: &str, layout: Layout, tables: &Tables) -> Result<Config> {
        self.study.add_layout(name, layout, tables.folder.clone(), tables.manifests.clone())
    }

    pub fn files(&self, config: &Config, table: &str) -> Files {
        (&self.study.run().record.layouts[&config.layout].tables[table]).into()
    }

    /// By the position of each query: the means of its measured samples.
    pub fn counters(&self, config: &Config) -> Vec<Counters> {
        let samples = self.study.run().samples.iter().filter(|it| it.config == *config && !it.warmup);
        let by_query = samples.into_group_map_by(|sample| &sample.query);
        let of_query = |query: &Query| {
            let own = by_query.get(&query.name).map_or(&[][..], Vec::as_slice);
            let mean_of = |count: fn(&Sample) -> Option<u64>| mean(own.iter().filter_map(|it| Some(count(it)? as f64)));
            Counters { bytes: mean_of(|it| it.bytes_read), requests: mean_of(|it| it.requests) }
        };
        self.study.plan().suite.queries.iter().map(of_query).collect()
    }

    /// Lets `work` time these layouts, and ends their processes. Also gives each layout's failures.
    pub fn with<'a, T>(
        &mut self,
        configs: impl IntoIterator<Item = &'a Config>,
        deadline: Instant,
        work: impl FnOnce(&mut Experiment<LiveEngines>) -> Result<T>,
    ) -> Result<(T, Vec<Vec<Problem>>)> {
        let seed = self.study.plan().workload.seed;
        let engines = LiveEngines::of_some(&mut self.study, configs.into_iter().cloned()).strict();
        let (times, budget) = (engines.no_times(), deadline.saturating_duration_since(Instant::now()));
        let mut experiment =
            Experiment::new(engines, times, seed).with_budget(Some(budget.as_secs_f64())).starting_at(self.round);
        let result = work(&mut experiment)?;
        experiment.end_round()?;
        self.round = experiment.round();
        Ok((result, (0..experiment.times().configs()).map(|config| problems(&experiment, config)).collect()))
    }
}

fn problems(experiment: &Experiment<LiveEngines>, config: usize) -> Vec<Problem> {
    let failed = experiment.times().of(config).iter().enumerate().filter(|(_, cell)| cell.has_failed());
    let failures = failed.filter_map(|(query, _)| experiment.engines().last_failure(config, query));
    failures
        .map(|sample| Problem {
            layout: sample.config.layout.clone(),
            query: sample.query.clone(),
            message: match sample.status {
                Status::Wrong => "the answer is not the baseline's, as when it depends on the order of the rows".into(),
                _ => sample.message.clone().unwrap_or_default(),
            },
            is_timeout: sample.status == Status::Timeout,
        })
        .collect()
}
