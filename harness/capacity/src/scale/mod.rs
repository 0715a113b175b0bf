//! More data, more threads and more files: a run for each scale, and one for each of the two sweeps.

mod bounds;
mod crossover;
mod curve;
mod latency;
mod line;
mod model;
mod reads;
mod storage;
mod sweeps;
mod target;

use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Context, Result, ensure};
pub use crossover::Crossover;
use itertools::Itertools;
pub use latency::{LEAST_CPU_SECONDS, Latency, of_queries};
use layoutbench_results::Run;
use layoutbench_spec::{Layout, ScaleStudy, Variant, Workload};
pub use line::Line;
pub use model::{Forecast, POOR_ERROR, Prediction};
pub use reads::Basis;
use serde::Serialize;
pub use storage::{Quantity, Storage};
pub use sweeps::Sweep;
pub use target::Target;

use crate::bench::Bench;
use crate::folder::finished_run;
use crate::planner::Planner;
use crate::variation::vary;

const THREADS_FOLDER: &str = "threads";
const FILES_FOLDER: &str = "files";

fn folder_of(scale: f64) -> String {
    format!("scale-{scale}")
}

/// Fills in the defaults, and checks every scale.
pub fn complete(study: &mut ScaleStudy, planner: &Planner) -> Result<()> {
    let own = planner.workload().scale;
    let scales = study.scales.get_or_insert_with(|| vec![own / 8.0, own / 4.0, own / 2.0, own]);
    scales.sort_by(f64::total_cmp);
    scales.dedup();
    if let Some(largest) = scales.last() {
        ensure!(scales.len() >= 3, "a fit needs two scales and its check a third: add to `scales`");
        let predict = *study.predict.get_or_insert(10.0 * largest);
        ensure!(predict > *largest, "`predict` must be above the largest of `scales`");
        let (workload, configs) = (planner.workload(), planner.plan(|_| ())?.configs);
        ensure!(
            configs.iter().any(|config| workload.layouts[&config.layout].existing.is_none()),
            "`existing` files cannot be written at other scales: add a layout that describes them by its keys, such \
             as `partition_by`, or pass `--studies load,memory`"
        );
        let mut rows_before = 0;
        for &scale in scales.iter() {
            let remedy = || format!("scale {scale} cannot be studied, so change `scales` or leave this study out");
            let plan = planner.plan_at(scale).with_context(remedy)?;
            let rows = plan.source().tables().iter().map(|table| table.rows).sum();
            ensure!(
                workload.growth.is_rows() || rows > rows_before,
                "the history is too short for scale {scale} to have more days than the one below it: give `scales` \
                 that lie further apart, or a longer history"
            );
            rows_before = rows;
        }
    }
    let cores = std::thread::available_parallelism()?.get();
    let counts =
        |counts: &[usize]| -> Vec<_> { counts.iter().copied().filter_map(NonZeroUsize::new).dedup().collect() };
    if study.threads.get_or_insert_with(|| counts(&[cores / 8, cores / 4, cores / 2, cores])).len() > 1 {
        planner.check_switch("threads", |variant, count| variant.threads = Some(count))?;
    }
    study.files.get_or_insert_with(|| counts(&[1, 30, 300, 1000]));
    Ok(())
}

pub fn run(bench: &mut Bench, settings: &ScaleStudy) -> Result<()> {
    // Measured one after another, a machine that slows down for a minute would look like a bend in the curve.
    let open = |&scale: &f64| bench.open(&folder_of(scale), bench.planner.plan_at(scale)?);
    bench.complete(settings.scales.iter().flatten().map(open).flatten_ok().collect::<Result<Vec<_>>>()?)?;
    let runs = Runs::load(&bench.folder.path, settings)?;
    if let ([.., before, last], Some(scale)) = (&runs.scales[..], settings.predict) {
        bench.folder.record.target = Some(Target::new(scale, [before, last], &bench.planner)?);
        bench.folder.save()?;
    }
    let measure =
        |name: &str, change: &dyn Fn(&mut Workload)| bench.complete(bench.open(name, bench.planner.plan(change)?)?);
    if let Some(counts @ [_, _, ..]) = settings.threads.as_deref() {
        measure(THREADS_FOLDER, &|workload| vary_threads(workload, counts))?;
    }
    if let Some(counts @ [_, _, ..]) = settings.files.as_deref() {
        measure(FILES_FOLDER, &|workload| vary_files(workload, counts))?;
    }
    Ok(())
}

fn vary_threads(workload: &mut Workload, counts: &[NonZeroUsize]) {
    vary(workload, |_, _, variant| {
        counts
            .iter()
            .map(|&count| (format!("threads: {count}"), Variant { threads: Some(count), ..variant.clone() }))
            .collect()
    });
}

/// The first layout that has keys of its own, without partitions, so that the count is exactly the one asked for.
fn vary_files(workload: &mut Workload, counts: &[NonZeroUsize]) {
    let has_keys = |layout: &&Layout| layout.consolidates.is_none() && layout.existing.is_none();
    let first = workload.layouts.values().find(has_keys).cloned().unwrap_or_default();
    let cut = |count| Layout {
        partition_by: Vec::new(),
        files_per_partition: Some(count),
        file_size: None,
        ingest: None,
        ..first.clone()
    };
    workload.layouts = counts.iter().map(|&count| (format!("files-{count}"), cut(count))).collect();
    workload.engines.values_mut().for_each(|options| options.layouts.clear());
}

/// The runs of a scale study that are finished.
pub struct Runs {
    /// From the smallest scale.
    pub scales: Vec<Run>,
    pub threads: Option<Run>,
    pub files: Option<Run>,
}

impl Runs {
    pub fn load(folder: &Path, settings: &ScaleStudy) -> Result<Self> {
        let run = |name: &str| finished_run(&folder.join(name));
        let scales = settings.scales.iter().flatten().filter_map(|&scale| run(&folder_of(scale)).transpose());
        Ok(Self { scales: scales.try_collect()?, threads: run(THREADS_FOLDER)?, files: run(FILES_FOLDER)? })
    }

    /// With the names of their folders.
    pub fn all(&self) -> impl Iterator<Item = (String, &Run)> {
        let sweeps = [(THREADS_FOLDER, &self.threads), (FILES_FOLDER, &self.files)];
        let sweeps = sweeps.into_iter().filter_map(|(name, run)| Some((name.to_owned(), run.as_ref()?)));
        self.scales.iter().map(|run| (folder_of(run.record.workload.scale), run)).chain(sweeps)
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Figures {
    pub scales: Vec<f64>,
    pub target_scale: Option<f64>,
    pub latency: Vec<Latency>,
    pub storage: Vec<Storage>,
    pub crossovers: Vec<Crossover>,
    pub threads: Vec<Sweep>,
    pub files: Vec<Sweep>,
}

impl Figures {
    pub fn new(runs: &Runs, target: Option<&Target>) -> Self {
        let mut figures = Self {
            scales: runs.scales.iter().map(|run| run.record.workload.scale).collect(),
            threads: runs.threads.iter().flat_map(sweeps::threads).collect(),
            files: runs.files.iter().flat_map(sweeps::files).collect(),
            ..Self::default()
        };
        if let Some(target) = target.filter(|_| runs.scales.len() >= 3) {
            figures.target_scale = Some(target.scale);
            figures.latency = latency::predict(&runs.scales, target);
            figures.storage = storage::predict(&runs.scales, target);
            figures.crossovers = crossover::find(&figures.latency, &runs.scales, &figures.scales, target.scale);
        }
        figures
    }
}
