//! Keeping a run's folder current: samples as they arrive, each with the ruling on its answer.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use chrono::Utc;
use itertools::Itertools;
use layoutbench_engines::Launch;
use layoutbench_protocol::Opened;
use layoutbench_results::{ConfigRecord, LayoutRecord, Run, SAMPLES_FILE, Sample};
use layoutbench_spec::Query;

use crate::judge::{Judge, Ruling};
use crate::{Plan, RunFolder};

/// Holds the distinct answers, text and all, of a run that is unfinished or can go on to settle a dispute.
const ANSWERS_FOLDER: &str = ".answers";

pub struct Ledger {
    pub folder: RunFolder,
    /// One for each query, in the plan's order, with the ruling that the stored samples follow.
    judges: Vec<(Judge, Option<Ruling>)>,
    /// By engine.
    dialects: Rc<HashMap<String, String>>,
    samples: File,
}

impl Ledger {
    pub fn open(mut folder: RunFolder, plan: &Plan, layouts: indexmap::IndexMap<String, LayoutRecord>) -> Result<Self> {
        let Run { record, samples } = &mut folder.run;
        let files_of = |layout: &LayoutRecord| layout.tables.clone();
        ensure!(
            samples.is_empty() || record.layouts.values().map(files_of).eq(layouts.values().map(files_of)),
            "{} holds an unfinished run, but the data changed since: choose another --out, or delete it",
            folder.path.display()
        );
        record.layouts = layouts;
        let answers = folder.path.join(ANSWERS_FOLDER);
        if !answers.exists() && samples.iter().all(|sample| sample.withheld_seconds.is_none()) {
            // The run had finished with all answers agreed. Its new ones are numbered afresh.
            samples.iter_mut().for_each(|sample| sample.answer = None);
        }
        let by_query = samples.iter().into_group_map_by(|sample| &sample.query);
        let dialects = plan.configs.iter().filter_map(|config| Some((config.engine.clone(), plan.dialect(config)?)));
        let dialects = Rc::new(dialects.collect::<HashMap<_, _>>());
        let judges = plan.suite.queries.iter().enumerate().map(|(index, query)| {
            let earlier = by_query.get(&query.name).into_iter().flatten().copied();
            let stem = answers.join(index.to_string());
            let mut judge = Judge::new(query, plan.suite.answers.get(&query.name), dialects.clone(), stem, earlier)?;
            judge.unchecked = record.unchecked.get(&query.name).cloned().unwrap_or_default();
            Ok((judge, None))
        });
        let judges = judges.collect::<Result<_>>()?;
        let samples = rewrite_samples(&folder)?;
        folder.run.record.save(&folder.path)?;
        fs::create_dir_all(answers)?;
        Ok(Self { folder, judges, dialects, samples })
    }

    /// Adds a query that has no samples yet.
    pub fn add_query(&mut self, query: &Query, expected_csv: Option<&String>) -> Result<()> {
        let stem = self.folder.path.join(ANSWERS_FOLDER).join(self.judges.len().to_string());
        self.judges.push((Judge::new(query, expected_csv, self.dialects.clone(), stem, std::iter::empty())?, None));
        self.folder.run.record.queries.push(query.clone());
        Ok(())
    }

    pub fn judge(&mut self, query: usize) -> &mut Judge {
        &mut self.judges[query].0
    }

    pub fn config(&mut self, config: usize) -> &mut ConfigRecord {
        &mut self.folder.run.record.configs[config]
    }

    /// Records what an engine said of itself, which must not change within a run.
    pub fn note_engine(&mut self, config: usize, opened: &Opened, launch: &Launch) -> Result<()> {
        let record = self.config(config);
        if let Some(earlier) = &record.engine_version {
            let (engine, now) = (&record.config.engine, &opened.engine_version);
            ensure!(
                earlier == now,
                "`{engine}` was version {earlier} earlier in this run, and is {now}: start a new run"
            );
            return Ok(());
        }
        (record.engine_version, record.settings) = (Some(opened.engine_version.clone()), opened.settings.clone());
        (record.cores, record.memory_bytes) = (launch.share().cores, launch.share().memory_bytes);
        record.has_loaded_rows = launch.loads_into_server();
        self.save_record()
    }

    /// Appends a sample of `query`. If its answer turns the majority, the earlier ones are ruled on again.
    pub fn append(&mut self, query: usize, mut sample: Sample) -> Result<Sample> {
        let (judge, last) = &mut self.judges[query];
        let ruling = judge.ruling();
        judge.rule_on(&mut sample, ruling);
        self.samples.write_all(&sample.to_line()?).with_context(|| format!("writing {SAMPLES_FILE}"))?;
        self.folder.run.samples.push(sample.clone());
        let has_turned = last.replace(ruling) != Some(ruling);
        if has_turned {
            self.rule_again(query)?;
        }
        let recorded = self.folder.run.record.unchecked.get(&sample.query).map_or(0, Vec::len);
        let has_new_diff = sample.withheld_seconds.is_some() && (has_turned || sample.warmup);
        if has_new_diff || recorded < self.judges[query].0.unchecked.len() {
            self.save_record()?;
        }
        Ok(sample)
    }

    fn rule_again(&mut self, query: usize) -> Result<()> {
        let (Run { record, samples }, (judge, _)) = (&mut self.folder.run, &self.judges[query]);
        let ruling = judge.ruling();
        let of_query = samples.iter_mut().filter(|sample| sample.query == record.queries[query].name);
        if of_query.fold(false, |changed, sample| judge.rule_on(sample, ruling) | changed) {
            self.samples = rewrite_samples(&self.folder)?;
        }
        Ok(())
    }

    pub fn save_record(&mut self) -> Result<()> {
        let mismatches = self.judges.iter_mut().map(|(judge, _)| judge.mismatches());
        let record = &mut self.folder.run.record;
        record.mismatches = mismatches.flatten_ok().collect::<Result<_>>()?;
        let judged = record.queries.iter().zip(&self.judges).filter(|(_, (judge, _))| !judge.unchecked.is_empty());
        record.unchecked = judged.map(|(query, (judge, _))| (query.name.clone(), judge.unchecked.clone())).collect();
        record.save(&self.folder.path)
    }

    pub fn finish(mut self) -> Result<Run> {
        for query in 0..self.judges.len() {
            if self.judges[query].1.is_none() {
                self.rule_again(query)?;
            }
        }
        self.samples.sync_all()?;
        let record = &mut self.folder.run.record;
        // A continued run keeps what it had of the queries that it did not ask again.
        for (position, (judge, _)) in self.judges.iter().enumerate().filter(|(_, (judge, _))| judge.has_answers()) {
            judge.store(&self.folder.path, position)?;
            let name = &record.queries[position].name;
            record.answers.shift_remove(name);
            record.answers.extend(judge.right_answer_digest().map(|digest| (name.clone(), digest)));
        }
        record.finished = Some(Utc::now());
        self.save_record()?;
        let record = &self.folder.run.record;
        if record.shortfall.is_none() || record.mismatches.is_empty() {
            fs::remove_dir_all(self.folder.path.join(ANSWERS_FOLDER))?;
        }
        Ok(std::mem::take(&mut self.folder.run))
    }
}

/// Writes all samples anew, which also drops a line that a kill cut short, and opens the file for more.
fn rewrite_samples(folder: &RunFolder) -> Result<File> {
    folder.run.save_samples(&folder.path)?;
    Ok(File::options().append(true).open(folder.path.join(SAMPLES_FILE))?)
}
