//! The report of a capacity study. Each study gives its findings and its sections.

mod load;
mod memory;
mod page;
mod plan;
mod scale;
mod sweeps;
mod unfinished;

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use layoutbench_document::{HTML_FILE, SUMMARY_FILE, plain, terminal};
use layoutbench_results::replace_file;
use layoutbench_spec::{Capacity, ResultVersion};
use page::Page;
use serde::Serialize;
use unfinished::Unfinished;

use crate::folder::{FORMAT_VERSION, Record, finished_run, started_run};

/// What is left to say once a report has been written.
pub struct Report {
    /// The findings, for a terminal.
    pub text: String,
    /// A wrong answer, or a failure that neither a memory limit nor too much load explains.
    pub has_failures: bool,
}

/// `summary.json`: the report's figures, for programs.
#[derive(Default, Serialize)]
struct Summary {
    #[serde(flatten)]
    version: ResultVersion,
    plan: Vec<crate::plan::Sizing>,
    load: Vec<crate::load::Figures>,
    memory: Vec<crate::memory::Sweep>,
    scale: Option<crate::scale::Figures>,
}

impl Report {
    /// Writes `report.html`, `report.md`, the charts, `summary.json` and the histogram logs of the study in `folder`.
    pub fn write(folder: &Path) -> Result<Self> {
        let record = Record::load(folder)?;
        let Capacity { plan, load, scale, .. } = record.workload.capacity.clone().unwrap_or_default();
        let mut page =
            Page { workload: &record.workload, findings: Vec::new(), sections: Vec::new(), has_failures: false };
        let mut summary = Summary { version: ResultVersion::new(FORMAT_VERSION), ..Summary::default() };
        let unfinished = record.finished.is_none().then(|| Unfinished::load(folder, &record)).transpose()?;
        unfinished.iter().for_each(|unfinished| unfinished.add_to(&mut page));

        // Each load step is whole by itself.
        let alone = started_run(&folder.join(crate::load::FOLDER))?;
        if let (Some(run), Some(settings)) = (&alone, &load) {
            for step in record.steps.iter().filter(|step| step.folder == crate::load::FOLDER) {
                let requests = step.requests(folder)?;
                step.write_log(folder, &requests)?;
                summary.load.push(crate::load::Figures::new(step, &requests, settings));
            }
            page.failures(run, crate::load::FOLDER, |_| false);
            load::add(&mut page, run, &summary.load, settings);
        }
        let limited = finished_run(&folder.join(crate::memory::FOLDER))?;
        if let Some(run) = &limited {
            summary.memory = crate::memory::sweeps(run);
            page.failures(run, crate::memory::FOLDER, |config| crate::memory::is_limited(&config.variant));
            memory::add(&mut page, run, &summary.memory, record.no_cgroup.as_deref());
        }
        let scaled = scale.map(|settings| crate::scale::Runs::load(folder, &settings)).transpose()?;
        if let Some(runs) = &scaled {
            runs.all().for_each(|(name, run)| page.failures(run, &name, |_| false));
            let figures = summary.scale.insert(crate::scale::Figures::new(runs, record.target.as_ref()));
            scale::add(&mut page, figures);
            sweeps::add(&mut page, figures);
            if let (Some(settings), Some(run)) = (&plan, runs.scales.first()) {
                for trial in &record.trials {
                    let run = finished_run(&folder.join(&trial.folder))?;
                    run.iter().for_each(|run| page.failures(run, &trial.folder, |_| false));
                }
                let trials = crate::plan::outcomes(folder, &record, settings)?;
                summary.plan = crate::plan::sizings(&record, settings, (runs, figures), &trials);
                plan::add(&mut page, settings, (&summary.plan, &trials), &run.record.machine);
                summary.plan.iter_mut().flat_map(|it| &mut it.declined).for_each(|reason| *reason = plain(reason));
            }
        }

        let runs = alone.iter().chain(&limited).chain(scaled.iter().flat_map(|runs| runs.all().map(|(_, run)| run)));
        let runs = runs.chain(unfinished.iter().flat_map(Unfinished::runs)).collect_vec();
        replace_file(&folder.join(SUMMARY_FILE), |file| Ok(serde_json::to_writer_pretty(file, &summary)?))?;
        page.findings.sort_by_key(|finding| !finding.alarm);
        let resume =
            unfinished.iter().flat_map(|it| [terminal::paragraph(it.how_to_resume()), terminal::verbatim(&it.command)]);
        let text = [terminal::findings(&page.findings)].into_iter().chain(resume).join("\n\n");
        let report = Self { text, has_failures: page.has_failures };
        page.document(&record, &runs).write(folder, HTML_FILE.trim_end_matches(".html"))?;
        Ok(report)
    }
}
