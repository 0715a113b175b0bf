//! How many machines a load needs at a larger scale.
//!
//! The scale study predicts what each query will cost alone. Saturated steps turn its CPU time into time of the whole
//! machine, and a simulation finds the highest load within the target. Rehearsals of that load on the measured scales
//! then correct the simulation, and show the memory.

mod demand;
mod memory;
mod queue;
mod sizing;
mod trial;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use demand::Demand;
pub use demand::QueryDemand;
use layoutbench_results::Config;
use layoutbench_spec::{Cache, PlanStudy, ScaleStudy, Workload};
use queue::Traffic;
pub use sizing::{Bottleneck, Range, Rehearsal, Sizing};
pub use trial::{Outcome, Trial};

use crate::bench::Bench;
use crate::folder::Record;
use crate::load::Load;
use crate::scale::{Figures, Prediction, Runs, Storage};

/// The largest scales on which the load is rehearsed.
const REHEARSALS: usize = 3;

/// The scale study that a plan needs, from the one that the workload gives.
pub fn scale_study(plan: &PlanStudy, given: Option<ScaleStudy>, workload: &Workload) -> Result<ScaleStudy> {
    ensure!(workload.cache == Cache::Warm, "a plan is for an engine that keeps running: remove `cache: cold`");
    let mut study = given.unwrap_or_else(|| without_sweeps(ScaleStudy::default()));
    ensure!(
        study.predict.is_none_or(|scale| scale == plan.scale),
        "the scale study predicts for the plan's `scale`: remove `predict`"
    );
    study.predict = Some(plan.scale);
    if let Some(scales) = &study.scales {
        ensure!(!scales.is_empty(), "a plan needs at least three `scales`: add them, or leave the key out");
        ensure!(scales.iter().all(|&scale| scale < plan.scale), "the plan's `scale` must be above all of `scales`");
    } else if plan.scale <= workload.scale {
        study.scales = Some([8.0, 4.0, 2.0].map(|part| plan.scale / part).into());
    }
    Ok(study)
}

pub fn without_sweeps(study: ScaleStudy) -> ScaleStudy {
    ScaleStudy { threads: Some(Vec::new()), files: Some(Vec::new()), ..study }
}

/// The load to plan for.
pub fn wanted_load(plan: &PlanStudy) -> Load {
    plan.users.map_or(Load::Rate(plan.rate.unwrap_or_default()), |users| Load::Users(users.get()))
}

fn traffic(plan: &PlanStudy) -> Traffic {
    Traffic { load: wanted_load(plan), think: plan.think.as_secs_f64(), percentile: plan.percentile }
}

/// Takes the trials of each configuration, once the scale study is finished.
pub fn run(bench: &mut Bench, plan: &PlanStudy, scales: &ScaleStudy) -> Result<()> {
    let runs = Runs::load(&bench.folder.path, scales)?.scales;
    let target = bench.folder.record.target.clone().context("the scale study predicts nothing")?;
    for (index, demand) in demand::of_configs(&runs, &target).into_iter().enumerate() {
        let Ok(demand) = demand else { continue };
        let Some(largest) = demand.scales.len().checked_sub(1) else { continue };
        let mut saturated = Vec::new();
        for scale in [0, largest] {
            saturated.extend(Trial::saturated(&demand, index, scale).take(bench, plan)?);
        }
        let Ok(machine) = demand.machine(&saturated) else { continue };
        let at_target = demand.at_target(machine, |prediction| prediction.value);
        if at_target.latency_alone(plan.percentile) > plan.target.as_secs_f64() {
            continue;
        }
        let load = at_target.highest_load(traffic(plan), plan.target.as_secs_f64(), |_| true);
        for scale in demand.scales.len().saturating_sub(REHEARSALS)..=largest {
            let mixes = (&demand.at_scale(machine, scale), &at_target);
            Trial::rehearsal(&demand, index, scale, mixes, Traffic { load, ..traffic(plan) }).take(bench, plan)?;
        }
    }
    Ok(())
}

/// The trials that have been taken.
pub fn outcomes(folder: &Path, record: &Record, plan: &PlanStudy) -> Result<Vec<Outcome>> {
    record.trials.iter().filter_map(|trial| trial.outcome(folder, record, plan).transpose()).collect()
}

/// One for each configuration of the scale study.
pub fn sizings(record: &Record, plan: &PlanStudy, (runs, scale): (&Runs, &Figures), trials: &[Outcome]) -> Vec<Sizing> {
    let (Some(target), Some(first)) = (&record.target, runs.scales.first()) else { return Vec::new() };
    let configs = first.record.configs.iter().map(|entry| &entry.config);
    let size = |(config, demand): (&Config, Result<Demand, String>)| {
        let storage = scale.storage.iter().find(|storage| storage.layout == config.layout);
        let own: Vec<_> = trials.iter().filter(|outcome| outcome.trial.config == *config).cloned().collect();
        let sizing = demand.and_then(|demand| Sizing::new(&demand, &own, plan));
        let sizing = sizing.unwrap_or_else(|reason| Sizing::declined(config.clone(), reason));
        sizing.with_storage(storage.map(|storage| storage_bytes(storage, &scale.scales, plan.scale)), plan)
    };
    configs.zip(demand::of_configs(&runs.scales, target)).map(size).collect()
}

/// Tables whose model is declined lie between today's size and a size in proportion to the scale.
fn storage_bytes(storage: &Storage, scales: &[f64], target: f64) -> Prediction {
    storage.bytes.prediction.unwrap_or_else(|| {
        let today = storage.bytes.measured.last().copied().unwrap_or_default();
        let grown = today * target / scales.last().copied().unwrap_or(target);
        Prediction { value: grown, low: today, high: grown }
    })
}
