//! How far an interrupted study has come, and how to resume it.

use std::fs;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use layoutbench_document::{Block, Column, Entry, Table, Tone, name};
use layoutbench_results::{Cells, Outcome, Run, median};
use layoutbench_spec::format::{count, counted, list, seconds};
use layoutbench_spec::{Capacity, ScaleStudy};

use super::page::Page;
use crate::folder::{Record, started_run};
use crate::{load, memory};

#[derive(Clone, Copy, PartialEq)]
enum State {
    Finished,
    Interrupted,
    NotStarted,
}

pub struct Unfinished {
    /// Those that were asked for, in the order in which they run.
    studies: Vec<(&'static str, State)>,
    /// The runs that have started, with the names of their subfolders.
    runs: Vec<(String, Run)>,
    /// Only the `--out` flag, if the record has no command.
    pub command: String,
    is_whole_command: bool,
}

impl Unfinished {
    pub fn load(folder: &Path, record: &Record) -> Result<Self> {
        let mut runs = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            runs.extend(started_run(&entry.path())?.map(|run| (entry.file_name().to_string_lossy().into_owned(), run)));
        }
        runs.sort_by_key(|(_, run)| run.record.started);
        let state = |study: &str, wanted: usize| {
            let own = runs.iter().filter(|(subfolder, _)| study_of(subfolder) == study).collect_vec();
            match own.iter().filter(|(_, run)| run.record.finished.is_some()).count() {
                finished if finished >= wanted => State::Finished,
                _ if own.is_empty() => State::NotStarted,
                _ => State::Interrupted,
            }
        };
        let Capacity { plan, load, memory, scale } = record.workload.capacity.clone().unwrap_or_default();
        let studies = [
            load.map(|_| ("load", state("load", 1))),
            memory.map(|_| ("memory", state("memory", 1))),
            scale.map(|study| ("scale", state("scale", runs_of(&study)))),
            plan.map(|_| ("plan", if record.trials.is_empty() { State::NotStarted } else { State::Interrupted })),
        ];
        Ok(Self {
            studies: studies.into_iter().flatten().collect(),
            runs,
            command: record.resume.clone().unwrap_or_else(|| format!("--out {}", folder.display())),
            is_whole_command: record.resume.is_some(),
        })
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.runs.iter().map(|(_, run)| run)
    }

    /// The words before the command.
    pub fn how_to_resume(&self) -> &'static str {
        if self.is_whole_command {
            "To resume the study, run:"
        } else {
            "To resume the study, repeat its command with:"
        }
    }

    pub fn add_to(&self, page: &mut Page) {
        let states =
            [("Finished", State::Finished), ("Interrupted", State::Interrupted), ("Not started", State::NotStarted)];
        let sentence = |(words, state): (&str, State)| {
            let studies = list(self.studies.iter().filter(|it| it.1 == state).map(|it| name(it.0)), usize::MAX - 1);
            (!studies.is_empty()).then(|| format!("{words}: {studies}."))
        };
        page.alarm("The study is unfinished.".into(), states.into_iter().filter_map(sentence));

        let mut blocks = vec![
            Block::Paragraph(self.how_to_resume().into()),
            Block::Code { language: "sh", text: self.command.clone() },
        ];
        // The other sections have all of the load study, and of each study that is finished.
        let is_shown = |study: &str| study == "load" || self.studies.contains(&(study, State::Finished));
        for (subfolder, run) in self.runs.iter().filter(|(subfolder, _)| !is_shown(study_of(subfolder))) {
            let is_finished = run.record.finished.is_some();
            if !is_finished {
                page.failures(run, subfolder, |config| {
                    subfolder == memory::FOLDER && memory::is_limited(&config.variant)
                });
            }
            let samples = counted(run.samples.iter().filter(|sample| !sample.warmup).count(), "sample");
            let title =
                format!("{}: {} with {samples}", name(subfolder), if is_finished { "finished" } else { "interrupted" });
            blocks.push(if run.samples.is_empty() {
                Block::Paragraph(title)
            } else {
                Block::details(title, vec![times(run)])
            });
        }
        page.section("unfinished", "So far", blocks);
    }
}

fn study_of(subfolder: &str) -> &'static str {
    match subfolder {
        load::FOLDER => "load",
        memory::FOLDER => "memory",
        _ => "scale",
    }
}

/// One for each scale, and one for each sweep of at least two counts.
fn runs_of(study: &ScaleStudy) -> usize {
    let sweeps = [&study.threads, &study.files].into_iter().flatten().filter(|counts| counts.len() > 1);
    study.scales.iter().flatten().count() + sweeps.count()
}

/// Of each query that has run.
fn times(run: &Run) -> Block {
    let (cells, mut rows) = (Cells::new(run), Vec::new());
    for (config, entry) in run.record.configs.iter().enumerate() {
        let own = cells.of(config).iter().zip(&run.record.queries);
        for (cell, query) in own.filter(|(cell, _)| cell.outcome != Outcome::NotRun) {
            let time = match median(cell.seconds.iter().copied()) {
                Some(time) => Entry::new(seconds(time)),
                None => Entry::new("no time").note(cell.message.clone()).tone(Tone::Muted),
            };
            let samples = Entry::new(count(cell.seconds.len() as f64));
            rows.push(vec![Entry::new(entry.config.to_string()), Entry::new(&query.name), samples, time]);
        }
    }
    let columns =
        ["Configuration", "Query"].map(Column::text).into_iter().chain(["Samples", "Median"].map(Column::number));
    Block::Table(Table::new(columns, rows))
}
