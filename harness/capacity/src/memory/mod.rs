//! Less and less memory: one cold run, with a variant for each limit, so that all answers are compared.

mod figures;

use anyhow::Result;
use bytesize::ByteSize;
pub use figures::{Ending, Kind, Sweep, Trial, sweeps};
use indexmap::IndexMap;
use itertools::Itertools;
use layoutbench_engines::engine_memory;
use layoutbench_results::LayoutRecord;
use layoutbench_session::cgroup::Cgroup;
use layoutbench_spec::{Cache, EngineOptions, MemoryStudy, Variant, Workload};

use crate::bench::Bench;
use crate::planner::launch;
use crate::variation::{split_variant, vary};

pub const FOLDER: &str = "memory";
const NO_LIMIT: &str = "no limit";

pub fn run(bench: &mut Bench, settings: &MemoryStudy) -> Result<()> {
    // All layouts get the same limits, and a quarter is at most a quarter of each.
    let layouts = bench.planner.plan(|_| ())?.write_layouts(bench.data, bench.progress)?;
    let data_bytes = layouts.iter().map(data_bytes).min().unwrap_or(0);
    let limits = settings.limits.iter().map(|limit| limit.bytes(data_bytes)).sorted().rev().dedup().collect_vec();
    let no_cgroup = match settings.cgroup {
        true => Cgroup::probe().err().map(|error| format!("{error:#}")),
        false => Some("the workload says `cgroup: false`".into()),
    };
    let plan = bench.planner.plan(|workload| {
        (workload.cache, workload.runs, workload.rounds) = (Cache::Cold, Some(settings.runs), None);
        add_limits(workload, &limits, no_cgroup.is_none());
    })?;
    let Some(mut study) = bench.open(FOLDER, plan)? else { return Ok(()) };
    bench.progress.suspend(|| eprintln!("note: queries will fail as the limit falls; the report says where"));
    bench.folder.record.no_cgroup = no_cgroup;
    bench.folder.save()?;
    for config in study.plan().configs.iter().positions(|config| is_limited(&config.variant)).collect_vec() {
        study.trust_row_counts(config);
    }
    bench.complete([study])
}

pub fn is_limited(variant: &str) -> bool {
    split_variant(variant).1 != NO_LIMIT
}

pub fn data_bytes(layout: &LayoutRecord) -> u64 {
    layout.tables.values().map(|table| table.bytes).sum()
}

fn add_limits(workload: &mut Workload, limits: &[u64], has_cgroup: bool) {
    vary(workload, |engine, options, variant| {
        let unlimited = Variant { memory: None, total_memory: None, ..variant.clone() };
        let limited = limits.iter().map(|&bytes| limited(engine, options, &unlimited, bytes, has_cgroup));
        IndexMap::from_iter([(NO_LIMIT.to_owned(), unlimited.clone())].into_iter().chain(limited))
    });
}

/// The strictest kind of limit that the engine takes, with its name.
fn limited(engine: &str, options: &EngineOptions, base: &Variant, bytes: u64, has_cgroup: bool) -> (String, Variant) {
    let (whole, share) = (Some(ByteSize(bytes)), Some(engine_memory(bytes)));
    let named =
        |kind, memory, total_memory| (format!("{bytes} B {kind}"), Variant { memory, total_memory, ..base.clone() });
    let is_supported = |(_, variant): &(String, Variant)| has_cgroup && launch(engine, options, variant).is_some();
    let in_cgroup = [named("cgroup", share, whole), named("cgroup alone", None, whole)];
    in_cgroup.into_iter().find(is_supported).unwrap_or_else(|| named("own limit", whole, None))
}
