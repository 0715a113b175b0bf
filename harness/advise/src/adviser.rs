//! The whole job: the baseline, a search for each table that matters, and the two answers.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use itertools::Itertools;
use layoutbench_document::notes::{partly_checked, tpc_notice};
use layoutbench_runner::{Plan, RunFolder, Study, new_path_below};
use layoutbench_spec::{Builtins, Layout, Storage, Workload, WorkloadFile, format};
use layoutbench_storage::split_scheme;

use crate::advice::{Advice, BASELINE, FORMAT_VERSION};
use crate::bench::Bench;
use crate::mix::Mix;
use crate::objective::{Goal, Objective};
use crate::projection::Outlook;
use crate::scratch::{Scratch, Watched};
use crate::search::{Entrant, Search, halfway_to};
use crate::subject::Subject;
use crate::timing::Timing;
use crate::{answers, baseline, survey};

/// A clear gain is confirmed in five pairs of processes, of which the winner's are the shorter. It gets at most half the time.
const LAPS_TO_CONFIRM: f64 = 10.0;
/// A query has lost if it takes this much longer than twice all queries took on the baseline.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Request {
    /// A folder of tables, one table, or a dataset file.
    pub dataset: PathBuf,
    /// Each as in a workload's `queries`.
    pub queries: Vec<String>,
    pub engine: String,
    pub storage: Option<Storage>,
    pub goal: Goal,
    pub budget: Duration,
    pub disk_budget: Option<u64>,
    /// The folder for the samples and the reports; a new one in `reports` if `None`.
    pub out: Option<PathBuf>,
    /// Where the trials are written; in `out` if `None`.
    pub data: Option<PathBuf>,
}

/// A request that has been checked. Making one writes nothing.
pub struct Adviser {
    request: Request,
    plan: Plan,
    out: PathBuf,
    started: Instant,
    subjects: Vec<Subject>,
}

impl Adviser {
    pub fn new(mut request: Request, builtins: &Builtins) -> Result<Self> {
        let started = Instant::now();
        // As an absolute path, a folder called `events` is not taken for the built-in dataset.
        if split_scheme(&request.dataset.to_string_lossy()).is_none() {
            request.dataset = std::path::absolute(&request.dataset)?;
            ensure!(
                request.dataset.exists(),
                "{} does not exist: name a folder of your tables",
                request.dataset.display()
            );
        }
        request.budget = request.budget.min(Duration::from_secs(u32::MAX.into()));
        ensure!(!request.budget.is_zero(), "--budget must be above 0, such as 10m");
        let workload = Workload {
            name: "advice".into(),
            description: Some("The samples of `advise`, in which most layouts dropped out early.".into()),
            dataset: request.dataset.to_str().context("the tables' path is not UTF-8")?.to_owned(),
            queries: request.queries.clone(),
            engines: [(request.engine.clone(), Default::default())].into(),
            timeout: request.budget,
            ..Workload::default()
        };
        request.storage.as_ref().map(Storage::profile).transpose()?;
        let mut plan = Plan::new(&WorkloadFile::of(workload, "cannot advise")?, builtins)?;
        (plan.workload.layouts, plan.configs) = Default::default();
        if let Some(name) = plan.tables.iter().find(|name| name.contains(',')) {
            bail!("`generate --tables` could not name the table `{name}`: rename it without the comma");
        }
        let out = request.out.clone().unwrap_or_else(|| new_path_below("reports".as_ref(), &plan.workload.name));
        request.data.iter().chain([&out]).try_for_each(|folder| plan.require_apart(folder))?;

        let tables = plan.source().tables().iter().filter(|table| plan.tables.contains(&table.name));
        let subjects = tables.map(|table| Subject::new(plan.source(), table)).try_collect()?;
        let adviser = Self { request, plan, out, started, subjects };
        adviser.check_budgets().map(|()| adviser)
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn out(&self) -> &Path {
        &self.out
    }

    /// A table of text is converted whole, where one of Parquet or ORC can be raced in part.
    fn check_budgets(&self) -> Result<()> {
        let text = || self.subjects.iter().filter(|it| self.plan.source().stored(&it.table.name).is_none());
        let needed = self.started.elapsed() + text().map(Subject::whole_budget).sum::<Duration>() / 3;
        ensure!(
            needed < self.request.budget,
            "opening the tables and converting those of text leaves no time for a trial: raise --budget to {}",
            format::duration(answers::rounded_up(2 * needed))
        );
        let copies: f64 = text().map(|it| it.table.rows as f64 * it.row_bytes).sum();
        ensure!(
            self.request.disk_budget.is_none_or(|budget| copies <= budget as f64),
            "the baseline is a Parquet copy of up to {}: raise --disk-budget",
            format::bytes(copies)
        );
        Ok(())
    }

    pub fn run(self, bar: &ProgressBar) -> Result<Advice> {
        let Self { request, plan, out, started, mut subjects } = self;
        let (end, logs) = (started + request.budget, plan.suite.logs.clone());
        bar.set_message("the baseline");
        let mut search = start(&request, plan, &out, &mut subjects, end, bar)?;
        let mut advice = Advice {
            version: FORMAT_VERSION,
            goal: request.goal,
            logs,
            dataset: request.dataset,
            engine: request.engine,
            storage: request.storage.map(|storage| storage.to_string()),
            ..Advice::default()
        };
        advice.note_shapes(&search.mix.shapes);
        bar.set_message("sampling the tables");
        let searched = survey::tables(&mut search, &subjects, &mut advice)?;
        answers::find(&mut advice, &mut search, &searched, &std::path::absolute(&out)?, (started, end))?;

        advice.problems = search.problems;
        let record = search.bench.study.finish()?.record;
        advice.engine_version = record.configs.into_iter().find_map(|config| config.engine_version);
        advice.notices.extend(record.unchecked.iter().filter_map(|(query, parts)| partly_checked(query, parts)));
        advice.notices.extend(tpc_notice(&record.workload));
        advice.machine = record.machine;
        advice.seconds = started.elapsed().as_secs_f64();
        Ok(advice)
    }
}

/// Sets up the baseline, and times the statements on it.
fn start<'a>(
    request: &Request,
    mut plan: Plan,
    out: &Path,
    subjects: &mut [Subject],
    end: Instant,
    bar: &'a ProgressBar,
) -> Result<Search<'a>> {
    let mut mix = Mix::new(&mut plan);
    let folder = RunFolder::at(out, &plan)?;
    let mut scratch = Scratch::new(request.data.as_deref().unwrap_or(out), request.disk_budget)?;
    for subject in subjects.iter_mut() {
        subject.cut_if_needed(plan.source(), request.budget, scratch.room(), &scratch.new_folder())?;
    }
    let sources = subjects
        .iter()
        .map(|it| it.raced(plan.source()))
        .map(|(source, table)| (Watched { source, deadline: end }, table));
    let tables = scratch.baseline(&sources.collect_vec())?;
    let mut bench = Bench::new(Study::open(plan, out, folder, &ProgressBar::hidden())?);
    let storage = request.storage.clone();
    let config = bench.add(BASELINE, Layout { storage: storage.clone(), ..Layout::default() }, &tables)?;

    let schemas = subjects.iter().map(|subject| subject.table.clone()).collect_vec();
    let baseline::Baseline { seconds, problems, lap } = baseline::run(&mut bench, &config, &mut mix, &schemas, end)?;
    ensure!(
        request.goal.objective == Objective::Time || bench.counters(&config).iter().any(|it| it.bytes.is_some()),
        "`{}` does not count the bytes that it reads: add --storage instant, which counts them for any engine",
        request.engine
    );
    bench.study.set_timeout(request.budget.min(PATIENCE + 2 * lap));
    Ok(Search {
        bench,
        scratch,
        goal: request.goal,
        best: Entrant { config, tables, outlook: Outlook::default(), seconds },
        guess: Timing::guess(mix.shapes.len(), storage.as_ref().map(Storage::profile).transpose()?.as_ref()),
        observations: Vec::new(),
        storage,
        mix,
        problems,
        deadline: end.checked_sub(lap.mul_f64(LAPS_TO_CONFIRM)).unwrap_or(end).max(halfway_to(end)),
        lap,
        bar,
    })
}
