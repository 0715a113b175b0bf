//! The search for one table's layout. In each heat, the best layouts on paper are written and raced against the best so
//! far, and their times calibrate the paper for the next.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::ProgressBar;
use layoutbench_generate::check_layout;
use layoutbench_results::Config;
use layoutbench_spec::{Layout, Storage};
use layoutbench_tables::{Source, hive};

use crate::advice::{Obstacle, Outcome, Problem, TableAdvice, Trial, Untried};
use crate::bench::Bench;
use crate::heat::Stage;
use crate::mix::Mix;
use crate::objective::{Goal, Usage};
use crate::projection::{Outlook, Size};
use crate::propose::{Candidate, Proposer, Scope, total_reads};
use crate::scratch::{Scratch, Tables};
use crate::subject::{Predictors, Subject};
use crate::timing::{Observation, Timing};

/// The layouts in each heat. Each has an engine process, which may be a JVM.
const HEATS: [usize; 4] = [3, 2, 2, 2];
/// A part is rewritten at most so often for the first answer, and once more for the second. That keeps all writing below
/// a tenth of a large table.
const MOST_TRIALS_OF_A_PART: usize = 4;
/// After the first heat, a layout is raced only if its score on paper is this share of the leader's, or less.
const PROMISING: f64 = 0.95;
/// The same for one that would make the table's writers change.
const WORTH_NEW_WRITERS: f64 = 0.9;

pub struct Search<'a> {
    // It ends first, while its engines' files are still there.
    pub bench: Bench,
    pub scratch: Scratch,
    pub storage: Option<Storage>,
    pub goal: Goal,
    pub mix: Mix,
    /// The best layout so far, of all tables.
    pub best: Entrant,
    pub guess: Timing,
    pub observations: Vec<Observation>,
    pub problems: Vec<Problem>,
    /// The rest of the budget is for the confirmation.
    pub deadline: Instant,
    /// What a process takes to start and to run each query twice.
    pub lap: Duration,
    pub bar: &'a ProgressBar,
}

/// One layout of every table.
#[derive(Clone)]
pub struct Entrant {
    pub config: Config,
    pub tables: Tables,
    pub outlook: Outlook,
    /// The latest time of each raced statement, by its position in the mix.
    pub seconds: HashMap<usize, f64>,
}

/// A table that takes enough of the time to be searched.
pub struct Searched<'a> {
    pub subject: &'a Subject,
    pub predictors: Predictors,
    /// The present partition keys, formats and codec.
    pub plain: Layout,
}

impl Search<'_> {
    /// Adds to the trials of `advice`. Gives the position of the one that won, which is then part of the best layout.
    pub fn improve(&mut self, table: &Searched, advice: &mut TableAdvice, scope: Scope) -> Result<Option<usize>> {
        let name = &table.subject.table.name;
        let tasks = self.mix.racing_on(name);
        let mut stage = Stage { table, start: self.best.clone(), leader: None, tasks };
        let mut known = HashMap::new();
        for (heat, size) in HEATS.into_iter().enumerate() {
            self.bar.set_message(format!("{name}: searching on paper"));
            // The baseline alone calibrates little, and its noise would make each run start from other layouts.
            let is_first = heat == 0 && scope != Scope::Writers;
            let timing = if is_first { self.guess.clone() } else { self.timing() };
            let (source, _) = table.subject.raced(self.bench.study.plan().source());
            let mut proposer = Proposer {
                predictor: &table.predictors.full,
                tasks: &self.mix.on_paper,
                keys: &advice.keys,
                plain: &table.plain,
                columns: table.subject.table.schema.fields().len(),
                scope,
                writable: &|layout| writable(source, name, layout),
                deadline: halfway_to(self.deadline),
                known: std::mem::take(&mut known),
            };
            let before = proposer.count();
            let score = self.scorer(name, &timing);
            let mut shortlist = proposer.shortlist(&score)?;
            advice.candidates += proposer.count() - before;
            known = proposer.known;

            if is_first && shortlist.is_empty() {
                advice.untried.push(Untried { layout: table.plain.clone(), obstacle: Obstacle::Time });
            }
            let leading = self.best.outlook.usage(&timing, &self.mix.on_paper, Size::Full);
            let margin = if heat == 0 { WORTH_NEW_WRITERS } else { PROMISING };
            let bar = margin * self.goal.score(&leading, stage.layout(advice), self.mix.weight());
            let is_part = table.subject.scale() > 1.0;
            shortlist.retain(|it| is_new(&it.layout, advice, is_part) && (is_first || score(it) < bar));
            drop(score);
            let allowed = if is_part {
                (MOST_TRIALS_OF_A_PART + usize::from(scope == Scope::Writers)).saturating_sub(advice.trials.len())
            } else {
                size
            };
            let mut waiting = most_telling(shortlist, size.min(allowed));
            if waiting.is_empty() || !self.run_heats(&mut stage, advice, &mut waiting)? {
                break;
            }
        }
        Ok(stage.leader)
    }

    pub fn timing(&self) -> Timing {
        self.guess.calibrated(&self.observations)
    }

    /// Scores a layout of `table` on paper, with the other tables as they are in the best layout.
    fn scorer<'a>(&'a self, table: &str, timing: &'a Timing) -> impl Fn(&Candidate) -> f64 + use<'a> {
        let all = self.best.outlook.usage(timing, &self.mix.on_paper, Size::Full);
        let held = &self.best.outlook.0[table].full;
        let (reads, bytes, weight) = (total_reads(held, &self.mix.on_paper), held.bytes, self.mix.weight());
        let goal = self.goal;
        move |candidate| {
            let usage = Usage {
                seconds: all.seconds - timing.reading_seconds(&reads) + timing.reading_seconds(&candidate.reads),
                scanned_bytes: all.scanned_bytes - reads.bytes + candidate.reads.bytes,
                requests: all.requests - reads.requests + candidate.reads.requests,
                stored_bytes: all.stored_bytes - bytes + candidate.bytes,
            };
            goal.score(&usage, &candidate.layout, weight)
        }
    }
}

/// The best of a ranked list, and after it those that differ from all before them, since they calibrate the most.
fn most_telling(mut ranked: Vec<Candidate>, count: usize) -> Vec<Candidate> {
    let mut chosen: Vec<Candidate> = Vec::new();
    while chosen.len() < count && !ranked.is_empty() {
        let differs = |it: &Candidate| match chosen.len() {
            1 => it.layout.codec() != chosen[0].layout.codec(),
            _ => chosen.iter().all(|other| other.layout.row_group_rows != it.layout.row_group_rows),
        };
        chosen.push(ranked.remove(ranked.iter().position(differs).unwrap_or(0)));
    }
    chosen
}

/// Whether a trial of `layout` could show anything that the earlier ones have not.
fn is_new(layout: &Layout, advice: &TableAdvice, is_part: bool) -> bool {
    // A part is too small to fill files of any size.
    let is_same = |other: &Layout| {
        other == layout || (is_part && Layout { file_size: layout.file_size, ..other.clone() } == *layout)
    };
    // What failed for its order would fail again with another codec.
    let has_failed = |trial: &Trial| trial.outcome == Outcome::Failed && is_same_order(&trial.layout, layout);
    !advice.trials.iter().any(|it| is_same(&it.layout) || has_failed(it))
        && !advice.untried.iter().any(|it| is_same(&it.layout))
}

fn is_same_order(a: &Layout, b: &Layout) -> bool {
    (&a.partition_by, &a.sort_by, &a.cluster_by) == (&b.partition_by, &b.sort_by, &b.cluster_by)
}

pub fn halfway_to(deadline: Instant) -> Instant {
    Instant::now() + deadline.saturating_duration_since(Instant::now()) / 2
}

/// `layout`, less a file size that does not apply to `table`. `None` unless all its keys can be written, read, and named
/// in a command.
pub fn writable(source: &dyn Source, table: &str, layout: Layout) -> Option<Layout> {
    let is_one_key = |key: &str| key.matches(',').count() <= usize::from(key.starts_with("bucket("));
    let is_plain = layout.partition_by.iter().all(|key| hive::escape(key) == *key && is_one_key(key));
    let resolved = check_layout(source, &[table.to_owned()], &layout).ok()?.pop()?;
    is_plain.then_some(Layout { file_size: resolved.file_size, ..layout })
}
