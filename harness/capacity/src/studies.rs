//! Running the studies that a workload asks for.

use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use chrono::Utc;
use indicatif::ProgressBar;
use layoutbench_runner::Plan;
use layoutbench_spec::{Builtins, Capacity, Variant, Workload, WorkloadFile};
use layoutbench_storage::disk_path;

use crate::bench::Bench;
use crate::folder::Folder;
use crate::planner::Planner;
use crate::{load, memory, plan, scale};

/// A checked workload with the folder for its studies.
pub struct Studies<'a>(Bench<'a>);

impl<'a> Studies<'a> {
    /// Checks the workload, and takes `out`. Of the workload's studies, those in `only` are run; all if it is empty.
    pub fn new(
        mut file: WorkloadFile,
        only: &[String],
        builtins: &'a Builtins,
        (data, out): (&'a Path, &Path),
        progress: &'a ProgressBar,
    ) -> Result<Self> {
        let plan = Plan::new(&file, builtins)?;
        plan.suite.logs.iter().for_each(|log| progress.suspend(|| eprintln!("note: {log}")));
        plan.try_embedded_settings(&file)?;
        disk_path(out).context("--out must be a folder on this machine")?;
        plan.require_apart(out)?;
        let mut capacity = chosen(file.workload.capacity.take(), only);
        ensure!(
            capacity.plan.is_some() || !only.iter().any(|study| study == "plan"),
            "a plan needs its load and its target: under `capacity`, add one such as \
             `plan: {{scale: 10, users: 200, think: 10s, target: 2s}}`"
        );
        ensure!(capacity != Capacity::default(), "`capacity` names no study: add `plan`, `load`, `memory` or `scale`");
        let planner = Planner { file, builtins };
        if let Some(study) = &capacity.plan {
            let implied = plan::scale_study(study, capacity.scale.take(), planner.workload());
            capacity.scale = Some(planner.file.at(&["capacity", "plan"], implied)?);
        }
        if capacity.memory.is_some() {
            let set =
                |variant: &mut Variant, size: NonZeroUsize| variant.memory = Some(ByteSize::gib(size.get() as u64));
            planner.file.at(&["capacity", "memory"], planner.check_switch("memory", set))?;
        }
        if let Some(study) = &mut capacity.scale {
            planner.file.at(&["capacity", "scale"], scale::complete(study, &planner))?;
        }
        let Workload { engines, variants, .. } = plan.recorded_workload()?;
        let workload = Workload { capacity: Some(capacity), engines, variants, ..planner.workload().clone() };
        Ok(Self(Bench { planner, folder: Folder::take(out, workload, plan.suite.queries)?, data, progress }))
    }

    /// Takes every sample that the folder still lacks. Until then, its report gives `resume` as the command to go on.
    pub fn run(self, resume: String) -> Result<()> {
        let Self(mut bench) = self;
        bench.folder.record.resume = Some(resume);
        bench.folder.save()?;
        let Capacity { plan, load, memory, scale } = bench.folder.record.workload.capacity.clone().unwrap_or_default();
        load.map(|study| load::run(&mut bench, &study).context("load")).transpose()?;
        memory.map(|study| memory::run(&mut bench, &study).context("memory")).transpose()?;
        scale.as_ref().map(|study| scale::run(&mut bench, study).context("scale")).transpose()?;
        plan.zip(scale).map(|(study, scale)| plan::run(&mut bench, &study, &scale).context("plan")).transpose()?;
        (bench.folder.record.finished, bench.folder.record.resume) = (Some(Utc::now()), None);
        bench.folder.save()
    }
}

/// A workload that names no studies gets load, memory and scale.
fn chosen(given: Option<Capacity>, only: &[String]) -> Capacity {
    match given {
        Some(given) if only.is_empty() => given,
        given => {
            let wanted = |name: &str| only.is_empty() || only.iter().any(|study| study == name);
            let Capacity { plan, load, memory, scale } = given.unwrap_or_default();
            let plan = if wanted("plan") { plan } else { None };
            let scale = match (wanted("scale"), &plan) {
                (true, _) => Some(scale.unwrap_or_default()),
                // A plan takes the scales that the workload gives, without its sweeps.
                (false, Some(_)) => scale.map(plan::without_sweeps),
                (false, None) => None,
            };
            Capacity {
                plan,
                load: wanted("load").then(|| load.unwrap_or_default()),
                memory: wanted("memory").then(|| memory.unwrap_or_default()),
                scale,
            }
        }
    }
}
