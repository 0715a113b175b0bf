//! One heat: a few layouts are written, and raced against the best so far.

use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;
use layoutbench_results::median;
use layoutbench_spec::Layout;
use layoutbench_writer::MEMORY_BUDGET;

use crate::advice::{Files, Obstacle, Outcome, TableAdvice, Trial, Untried};
use crate::mix::{Mix, Task};
use crate::objective::Usage;
use crate::projection::{Outlook, Size};
use crate::propose::Candidate;
use crate::race::race;
use crate::scratch::{Watched, Written};
use crate::search::{Entrant, Search, Searched, halfway_to};
use crate::subject::Subject;
use crate::timing::Timing;

/// A layout overtakes one that was proposed before it only with this share of its score, or less. Noise would otherwise
/// pick among near equals, and each run give other advice.
const CLEAR_LEAD: f64 = 0.96;

/// The search of one table within one scope.
pub struct Stage<'a> {
    pub table: &'a Searched<'a>,
    /// What the winner has to be worth a rewrite against.
    pub start: Entrant,
    /// The position among the table's trials of the one that leads.
    pub leader: Option<usize>,
    /// The raced statements that read the table.
    pub tasks: Vec<Task>,
}

impl Search<'_> {
    /// Races `waiting` in as few heats as the budgets allow. Tells whether all fitted.
    pub fn run_heats(
        &mut self,
        stage: &mut Stage,
        advice: &mut TableAdvice,
        waiting: &mut Vec<Candidate>,
    ) -> Result<bool> {
        while !waiting.is_empty() {
            if let Some(obstacle) = self.obstacle(stage.table.subject, advice, &waiting[..1]) {
                let untried = |it: Candidate| Untried { layout: it.layout, obstacle: obstacle.clone() };
                advice.untried.extend(waiting.drain(..).map(untried));
                return Ok(false);
            }
            let fits = |count: &usize| self.obstacle(stage.table.subject, advice, &waiting[..*count]).is_none();
            let count = (2..=waiting.len()).rfind(fits).unwrap_or(1);
            self.heat(stage, advice, &waiting.drain(..count).map(|it| it.layout).collect_vec())?;
        }
        Ok(true)
    }

    /// The budget that a heat of `candidates` would overrun, by estimate.
    fn obstacle(&self, subject: &Subject, advice: &TableAdvice, candidates: &[Candidate]) -> Option<Obstacle> {
        let (count, rows) = (candidates.len() as f64, subject.table.rows as f64 / subject.scale());
        let spilled = (count * rows * subject.row_bytes - MEMORY_BUDGET as f64).max(0.0);
        if candidates.iter().map(|it| it.bytes).sum::<f64>() / subject.scale() * 1.2 + spilled
            > self.scratch.room() as f64
        {
            return Some(Obstacle::Disk);
        }
        if advice.trials.is_empty() && candidates.len() == 1 && Instant::now() < self.deadline {
            return None;
        }
        let seconds = count * self.trial_seconds(subject, advice) + self.lap.as_secs_f64();
        (seconds > self.deadline.saturating_duration_since(Instant::now()).as_secs_f64()).then_some(Obstacle::Time)
    }

    /// About what it takes to write and to race one layout.
    pub fn trial_seconds(&self, subject: &Subject, advice: &TableAdvice) -> f64 {
        let slowest = advice.trials.iter().map(|trial| trial.rewrite_seconds).reduce(f64::max);
        let writing = slowest.unwrap_or(subject.rewrite_seconds(subject.table.rows) / subject.scale());
        writing + self.lap.as_secs_f64() / 2.0
    }

    fn heat(&mut self, stage: &mut Stage, advice: &mut TableAdvice, layouts: &[Layout]) -> Result<()> {
        let first = advice.trials.len();
        self.bar.set_message(format!("{}: layouts {} to {}", advice.name, first + 1, first + layouts.len()));
        let (source, _) = stage.table.subject.raced(self.bench.study.plan().source());
        // A part lies in plain folders, whatever the table's format.
        let table_format = self.best.tables.manifest(&advice.name).layout.table_format;
        let raced = layouts.iter().map(|layout| Layout { table_format, ..layout.clone() }).collect_vec();
        match (
            self.scratch.write(&Watched { source, deadline: self.deadline }, &self.best.tables, &advice.name, &raced),
            layouts,
        ) {
            (Ok(written), _) => self.race(stage, advice, layouts, written),
            (Err(error), [layout]) => {
                layoutbench_session::interrupt::check()?;
                let is_late = Instant::now() >= self.deadline;
                let obstacle = if is_late { Obstacle::Time } else { Obstacle::Error(format!("{error:#}")) };
                advice.untried.push(Untried { layout: layout.clone(), obstacle });
                Ok(())
            }
            // One layout that cannot be written, as with a value too long for a folder's name, must not cost the others.
            (Err(_), _) => layouts.chunks(1).try_for_each(|layout| self.heat(stage, advice, layout)),
        }
    }

    fn race(
        &mut self,
        stage: &mut Stage,
        advice: &mut TableAdvice,
        layouts: &[Layout],
        written: Vec<Written>,
    ) -> Result<()> {
        let (first, timing, mut entrants) = (advice.trials.len(), self.timing(), vec![self.best.clone()]);
        for (layout, Written { tables, seconds }) in layouts.iter().zip(written) {
            let name = format!("{} {}", advice.name, advice.trials.len() + 1);
            let config = self.bench.add(&name, Layout { storage: self.storage.clone(), ..layout.clone() }, &tables)?;
            let mut entrant = Entrant { config, tables, ..self.best.clone() };
            entrant.outlook.0.insert(advice.name.clone(), stage.table.predictors.forecast(layout)?);
            let predicted = entrant.outlook.usage(&timing, &stage.tasks, Size::Raced);
            advice.trials.push(Trial::new(
                name,
                layout,
                self.bench.files(&entrant.config, &advice.name),
                seconds,
                predicted,
            ));
            entrants.push(entrant);
        }
        let layouts = [stage.layout(advice)].into_iter().chain(layouts).cloned().collect_vec();
        let queries = stage.tasks.iter().map(|task| self.mix.position(task)).collect_vec();
        let weight = self.mix.weight();
        let Self { bench, mix, goal, .. } = self;
        let score = |lane: usize, seconds: &[f64]| {
            let usage = estimate(&entrants[lane].outlook, &timing, mix, &stage.tasks, seconds);
            goal.score(&usage, &layouts[lane], weight)
        };
        let configs = entrants.iter().map(|entrant| &entrant.config);
        let (lanes, mut problems) =
            bench.with(configs, halfway_to(self.deadline), |experiment| race(experiment, &queries, score))?;
        // A trial that times out has only lost.
        problems[1..].iter_mut().for_each(|own| own.retain(|problem| !problem.is_timeout));

        // The holder's times show how much the machine has changed its pace since the last heat.
        let held = total(&stage.tasks, &stage.seconds_of(&entrants[0]));
        let pace = lanes[0].as_ref().map_or(1.0, |seconds| total(&stage.tasks, seconds) / held);
        advice.baseline_seconds.get_or_insert(held);
        for (entrant, seconds) in entrants.iter_mut().zip(&lanes).filter_map(|(it, lane)| Some((it, lane.as_ref()?))) {
            for (task, seconds) in stage.tasks.iter().zip(seconds) {
                entrant.seconds.insert(task.statement, seconds / pace);
                self.observations.push(entrant.outlook.observation(task, seconds / pace));
            }
        }
        let counted = entrants.iter().map(|entrant| self.counted_bytes(entrant, &stage.tasks)).collect_vec();
        for (lane, trial) in (1..).zip(&mut advice.trials[first..]) {
            trial.outcome = if problems[lane].is_empty() { Outcome::Lost } else { Outcome::Failed };
            if lanes[lane].is_some() {
                trial.seconds = Some(total(&stage.tasks, &stage.seconds_of(&entrants[lane])));
                counted[lane].iter().for_each(|read| trial.note_bytes(read, &entrants[lane].outlook, &stage.tasks));
            }
        }
        self.problems.extend(problems.into_iter().flatten());

        let timing = self.timing();
        let usage = |entrant: &Entrant, read: Option<Vec<f64>>| {
            let usage = estimate(&entrant.outlook, &timing, &self.mix, &stage.tasks, &stage.seconds_of(entrant));
            let predicted = entrant.outlook.usage(&timing, &stage.tasks, Size::Raced).scanned_bytes;
            let counted = read.map_or(predicted, |read| total(&stage.tasks, &read));
            Usage { scanned_bytes: usage.scanned_bytes * (counted + 1.0) / (predicted + 1.0), ..usage }
        };
        let start = usage(&stage.start, self.counted_bytes(&stage.start, &stage.tasks));
        let usages = entrants.iter().zip(counted).map(|(entrant, read)| usage(entrant, read)).collect_vec();
        let can_win = |&lane: &usize| lanes[lane].is_some() && self.goal.is_worthwhile(&start, &usages[lane], weight);
        let score = |lane: usize| self.goal.score(&usages[lane], &layouts[lane], weight);
        let overtake = |leader, lane| if score(lane) < CLEAR_LEAD * score(leader) { lane } else { leader };
        let winner = (1..entrants.len()).filter(can_win).fold(0, overtake);
        // Until a trial leads, the holder's files of this table are what the winner will be confirmed against.
        let ours = entrants.iter().enumerate().filter(|(lane, _)| *lane > 0 || stage.leader.is_some());
        for (_, loser) in ours.filter(|(lane, _)| *lane != winner) {
            self.scratch.remove(&loser.tables, &advice.name)?;
        }
        if winner > 0 {
            stage.leader = Some(first + winner - 1);
        }
        self.best = entrants.swap_remove(winner);
        Ok(())
    }

    /// For each of `tasks`, if the engine counts them.
    fn counted_bytes(&self, entrant: &Entrant, tasks: &[Task]) -> Option<Vec<f64>> {
        let counters = self.bench.counters(&entrant.config);
        tasks.iter().map(|task| counters[self.mix.position(task)].bytes).collect()
    }
}

impl Stage<'_> {
    /// That of the table in the best layout so far.
    pub fn layout<'a>(&'a self, advice: &'a TableAdvice) -> &'a Layout {
        let leader = self.leader.map(|trial| &advice.trials[trial]).or(advice.chosen.as_ref());
        leader.map_or(&self.table.plain, |trial| &trial.layout)
    }

    fn seconds_of(&self, entrant: &Entrant) -> Vec<f64> {
        self.tasks.iter().map(|task| entrant.seconds[&task.statement]).collect()
    }
}

impl Trial {
    fn new(name: String, layout: &Layout, files: Files, rewrite_seconds: f64, predicted: Usage) -> Self {
        let (seconds, scanned_bytes, median_bytes_error) = Default::default();
        let (predicted_seconds, predicted_bytes) = (predicted.seconds, predicted.scanned_bytes);
        let (layout, outcome) = (layout.clone(), Outcome::Lost);
        Self {
            name,
            layout,
            files,
            rewrite_seconds,
            seconds,
            scanned_bytes,
            predicted_seconds,
            predicted_bytes,
            median_bytes_error,
            outcome,
        }
    }

    /// Holds the bytes that the engine has `read` against those that were predicted before the trial was written.
    fn note_bytes(&mut self, read: &[f64], outlook: &Outlook, tasks: &[Task]) {
        let error = |(task, read): (&Task, &f64)| (outlook.reads(task, Size::Raced).bytes - read).abs() / read.max(1.0);
        self.scanned_bytes = Some(total(tasks, read));
        self.median_bytes_error = median(tasks.iter().zip(read).map(error));
    }
}

/// The usage at full size of all statements on paper, corrected by how far the paper was off for the raced ones.
fn estimate(outlook: &Outlook, timing: &Timing, mix: &Mix, raced: &[Task], seconds: &[f64]) -> Usage {
    let (usage, predicted) =
        (outlook.usage(timing, &mix.on_paper, Size::Full), outlook.usage(timing, raced, Size::Raced));
    let others = mix.racing.iter().filter(|task| raced.iter().all(|it| it.statement != task.statement));
    let rest = outlook.usage(timing, &others.copied().collect_vec(), Size::Raced).seconds;
    Usage { seconds: usage.seconds * (total(raced, seconds) + rest) / (predicted.seconds + rest), ..usage }
}

fn total(tasks: &[Task], figures: &[f64]) -> f64 {
    tasks.iter().zip(figures).map(|(task, figure)| task.weight * figure).sum()
}
