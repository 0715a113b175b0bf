//! From a search's winner to a verdict: what fresh samples show of it, and what that means at full size.

use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;
use layoutbench_results::{Interval, Speedup};

use crate::advice::{Change, Confirmed, Figures, Projection, ShapeChange, Verdict};
use crate::bench::Counters;
use crate::confirm::{Confirmation, FAIR_CHANCE, MOST_PAIRS, Weighted};
use crate::mix::{Mix, Task};
use crate::objective::{Objective, Usage};
use crate::projection::{self, Size};
use crate::search::{Entrant, Search};
use crate::timing::Timing;

pub struct Conclusion {
    pub verdict: Verdict,
    /// `None` if a statement failed.
    pub confirmed: Option<Confirmed>,
    /// Of tables that were raced in part.
    pub projection: Option<Projection>,
    /// By shape.
    pub shapes: Vec<Option<ShapeChange>>,
}

/// Holds the best layout against `start`. `scale` is the most times that a table which changes exceeds its part.
pub fn conclude(search: &mut Search, start: &Entrant, scale: f64, end: Instant) -> Result<Conclusion> {
    let Search { bench, mix, best, goal, .. } = search;
    let (all, sides) = (weighted(mix, &mix.confirming), [start, &*best]);
    // Otherwise these times do not decide, and a few pairs show them well enough.
    let is_decisive = goal.objective == Objective::Time && scale == 1.0;
    let most = if is_decisive { MOST_PAIRS } else { FAIR_CHANCE };
    let (taken, problems) =
        bench.with(sides.map(|it| &it.config), end, |experiment| Confirmation::take(experiment, &all, most))?;
    search.problems.extend(problems.into_iter().flatten());
    for ((side, entrant), task) in sides.into_iter().enumerate().cartesian_product(&mix.confirming) {
        let seconds = taken.seconds(side, mix.position(task));
        search.observations.extend(seconds.map(|seconds| entrant.outlook.observation(task, seconds)));
    }
    let counters = sides.map(|it| bench.counters(&it.config));
    let (timing, search) = (search.timing(), &*search);
    let evidence = Evidence { search, sides: [start, &search.best], taken, counters, timing };
    let Some(confirmed) = evidence.confirmed() else {
        return Ok(Conclusion { verdict: Verdict::Undecided, confirmed: None, projection: None, shapes: Vec::new() });
    };
    let projection = (scale > 1.0).then(|| evidence.projection(&confirmed, scale));
    let of_shape = |shape| match &projection {
        Some(projection) => evidence.projected_shape(shape, projection),
        None => evidence.measured_shape(shape),
    };
    let shapes = (0..search.mix.shapes.len()).map(of_shape).collect();
    Ok(Conclusion {
        verdict: evidence.verdict(&confirmed, projection.as_ref()),
        confirmed: Some(confirmed),
        projection,
        shapes,
    })
}

/// Each pair is before and after.
struct Evidence<'a> {
    search: &'a Search<'a>,
    sides: [&'a Entrant; 2],
    taken: Confirmation<'a>,
    counters: [Vec<Counters>; 2],
    timing: Timing,
}

impl Evidence<'_> {
    fn verdict(&self, confirmed: &Confirmed, projection: Option<&Projection>) -> Verdict {
        let Search { goal, mix, .. } = self.search;
        let (change, figures) = confirmed.at_full_size(projection);
        let [before, after] = figures.map(|it| it.usage);
        let is_worthwhile = |factor: f64| {
            goal.is_worthwhile(&before, &Usage { seconds: before.seconds / factor, ..after }, mix.weight())
        };
        let is_proven = match (goal.objective, change.speedup.interval) {
            (Objective::Time, Some(interval)) if projection.is_some() => interval.low > 1.0,
            (Objective::Time, _) => self.taken.verdict() != Verdict::Undecided,
            _ => true,
        };
        let is_ruled_out = change.speedup.interval.is_some_and(|it| !is_worthwhile(it.high));
        match is_proven {
            true if is_worthwhile(change.speedup.factor) => Verdict::Rewrite,
            true => Verdict::Keep,
            false if is_ruled_out && confirmed.pairs >= FAIR_CHANCE as usize => Verdict::Keep,
            false => Verdict::Undecided,
        }
    }

    fn confirmed(&self) -> Option<Confirmed> {
        let tasks = &self.search.mix.confirming;
        let workload = self.taken.change(&weighted(&self.search.mix, tasks)).filter(|_| !self.taken.has_failed())?;
        let figures = [0, 1].map(|side| {
            let Entrant { outlook, tables, .. } = self.sides[side];
            let predicted = outlook.usage(&self.timing, tasks, Size::Raced);
            self.priced(Usage {
                seconds: [workload.before_seconds, workload.after_seconds][side],
                scanned_bytes: self.counted(side, tasks, |it| it.bytes).unwrap_or(predicted.scanned_bytes),
                requests: self.counted(side, tasks, |it| it.requests).unwrap_or(predicted.requests),
                stored_bytes: outlook.0.keys().map(|table| tables.manifest(table).bytes() as f64).sum(),
            })
        });
        Some(Confirmed {
            workload,
            pairs: self.taken.pairs(),
            statements: tasks.len(),
            unseen_statements: tasks.iter().filter(|task| !self.search.mix.is_seen(task)).count(),
            first_query_seconds: self.taken.first_query_seconds(),
            figures,
            counts_bytes: self.counted(0, tasks, |it| it.bytes).is_some(),
        })
    }

    fn projection(&self, confirmed: &Confirmed, scale: f64) -> Projection {
        let Search { mix, guess, observations, .. } = self.search;
        let [before, after] = self.sides.map(|it| it.outlook.usage(&self.timing, &mix.confirming, Size::Raced).seconds);
        let misfit = confirmed.workload.speedup.factor / (before / after);
        let spread =
            projection::spread(self.sides.map(|it| &it.outlook), &mix.on_paper, guess, observations, scale, misfit);
        let usage = self.at_full_size(&mix.on_paper);
        Projection {
            workload: change(usage.map(|it| it.seconds), spread),
            figures: usage.map(|it| self.priced(it)),
            scale,
        }
    }

    fn measured_shape(&self, shape: usize) -> Option<ShapeChange> {
        let tasks = alone(&self.search.mix.confirming, shape)?;
        let [before, after] = [0, 1].map(|side| self.counted(side, &tasks, |it| it.bytes));
        let change = self.taken.change(&weighted(&self.search.mix, &tasks))?;
        Some(ShapeChange { change, scanned_bytes: before.zip(after).map(Into::into), is_projected: false })
    }

    /// What was measured on a part says little of one shape: a range of dates can miss the part altogether.
    fn projected_shape(&self, shape: usize, all: &Projection) -> Option<ShapeChange> {
        let usage = self.at_full_size(&alone(&self.search.mix.on_paper, shape)?);
        let spread = all.workload.speedup.interval?.high / all.workload.speedup.factor;
        let change = change(usage.map(|it| it.seconds), spread);
        Some(ShapeChange { change, scanned_bytes: Some(usage.map(|it| it.scanned_bytes)), is_projected: true })
    }

    fn at_full_size(&self, tasks: &[Task]) -> [Usage; 2] {
        self.sides.map(|it| it.outlook.usage(&self.timing, tasks, Size::Full))
    }

    fn counted(&self, side: usize, tasks: &[Task], figure: fn(&Counters) -> Option<f64>) -> Option<f64> {
        tasks.iter().map(|task| Some(task.weight * figure(&self.counters[side][self.search.mix.position(task)])?)).sum()
    }

    fn priced(&self, usage: Usage) -> Figures {
        Figures { dollars: self.search.goal.dollars(&usage), usage }
    }
}

fn weighted(mix: &Mix, tasks: &[Task]) -> Vec<Weighted> {
    tasks.iter().map(|task| (mix.position(task), task.weight)).collect()
}

/// The tasks of one shape, if it has any, with weights that add up to 1.
fn alone(tasks: &[Task], shape: usize) -> Option<Vec<Task>> {
    let own = tasks.iter().filter(|task| task.shape == shape);
    let weight: f64 = own.clone().map(|task| task.weight).sum();
    (weight > 0.0).then(|| own.map(|task| Task { weight: task.weight / weight, ..*task }).collect())
}

/// `spread` is the factor by which it could be off either way.
fn change([before_seconds, after_seconds]: [f64; 2], spread: f64) -> Change {
    let factor = before_seconds / after_seconds;
    let interval = Some(Interval { low: factor / spread, high: factor * spread });
    Change { before_seconds, after_seconds, speedup: Speedup { factor, interval } }
}
