//! From a search's winner to a verdict: what fresh samples show of it, and what that means at full size.

use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;
use layoutbench_results::Speedup;

use crate::advice::{Change, Confirmed, Figures, Projection, ShapeChange, Verdict};
use crate::bench::Counters;
use crate::confirm::{Confirmation, FAIR_CHANCE, MOST_PAIRS, Weighted};
use crate::mix::Task;
use crate::objective::{Objective, Usage};
use crate::projection::{self, Size};
use crate::search::{Entrant, Search};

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
    let (tasks, sides) = (&mix.confirming, [start, &*best]);
    let weighted =
        |tasks: &[Task]| tasks.iter().map(|task| (mix.position(task), task.weight)).collect::<Vec<Weighted>>();
    let (all, is_timed) = (weighted(tasks), goal.objective == Objective::Time);
    let most = if is_timed { MOST_PAIRS } else { FAIR_CHANCE };
    let (taken, problems) =
        bench.with(sides.map(|it| &it.config), end, |experiment| Confirmation::take(experiment, &all, most))?;
    search.problems.extend(problems.into_iter().flatten());
    let Some(workload) = taken.change(&all).filter(|_| !taken.has_failed()) else {
        return Ok(Conclusion { verdict: Verdict::Undecided, confirmed: None, projection: None, shapes: Vec::new() });
    };
    for ((side, entrant), task) in sides.into_iter().enumerate().cartesian_product(tasks) {
        let seconds = taken.seconds(side, mix.position(task));
        search.observations.extend(seconds.map(|seconds| entrant.outlook.observation(task, seconds)));
    }
    let timing = search.guess.calibrated(&search.observations);

    let counters = sides.map(|it| bench.counters(&it.config));
    let sum = |side: usize, queries: &[Weighted], figure: fn(&Counters) -> Option<f64>| {
        queries.iter().map(|&(query, weight)| Some(weight * figure(&counters[side][query])?)).sum::<Option<f64>>()
    };
    let measured = [0, 1].map(|side| {
        let predicted = sides[side].outlook.usage(&timing, tasks, Size::Raced);
        let searched = sides[side].outlook.0.keys().map(|table| sides[side].tables.manifest(table).bytes());
        Usage {
            seconds: [workload.before_seconds, workload.after_seconds][side],
            scanned_bytes: sum(side, &all, |it| it.bytes).unwrap_or(predicted.scanned_bytes),
            requests: sum(side, &all, |it| it.requests).unwrap_or(predicted.requests),
            stored_bytes: searched.sum::<u64>() as f64,
        }
    });
    let figures = |usage: Usage| Figures { dollars: goal.dollars(&usage), usage };
    let confirmed = Confirmed {
        workload,
        pairs: taken.pairs(),
        statements: tasks.len(),
        first_query_seconds: taken.first_query_seconds(),
        figures: measured.map(figures),
        counts_bytes: sum(0, &all, |it| it.bytes).is_some(),
    };
    let projected = sides.map(|it| it.outlook.usage(&timing, &mix.on_paper, Size::Full));
    let projection = (scale > 1.0).then(|| {
        let speedup =
            projection::gain(sides.map(|it| &it.outlook), &mix.on_paper, &search.guess, &search.observations, scale);
        Projection { workload: change(projected, speedup), figures: projected.map(figures), scale }
    });

    let of_shape = |shape: usize| {
        let own = |tasks: &[Task]| tasks.iter().filter(|task| task.shape == shape).copied().collect_vec();
        let queries = weighted(&own(tasks));
        let weight = queries.iter().map(|(_, weight)| weight).sum::<f64>();
        let Change { before_seconds, after_seconds, speedup } = taken.change(&queries)?;
        let [before, after] = [0, 1].map(|side| Some(sum(side, &queries, |it| it.bytes)? / weight));
        let at_full_size = sides.map(|it| it.outlook.usage(&timing, &own(&mix.on_paper), Size::Full));
        Some(ShapeChange {
            change: Change { before_seconds: before_seconds / weight, after_seconds: after_seconds / weight, speedup },
            scanned_bytes: before.zip(after).map(Into::into),
            projected_seconds: (scale > 1.0).then(|| at_full_size.map(|usage| usage.seconds / weight)),
            projected_bytes: (scale > 1.0).then(|| at_full_size.map(|usage| usage.scanned_bytes / weight)),
        })
    };
    let [before, after] = if scale > 1.0 { projected } else { measured };
    let is_in_doubt = projection.as_ref().and_then(|it| it.workload.speedup.interval).is_some_and(|it| it.low <= 1.0);
    let verdict = match taken.verdict() {
        Verdict::Undecided if is_timed => Verdict::Undecided,
        _ if !goal.is_worthwhile(&before, &after, mix.weight()) => Verdict::Keep,
        // The part and the projection disagree.
        Verdict::Keep if is_timed && scale > 1.0 => Verdict::Undecided,
        _ if is_timed && is_in_doubt => Verdict::Undecided,
        _ if goal.cost(&measured[1]) >= goal.cost(&measured[0]) => Verdict::Undecided,
        _ => Verdict::Rewrite,
    };
    Ok(Conclusion {
        verdict,
        confirmed: Some(confirmed),
        projection,
        shapes: (0..mix.shapes.len()).map(of_shape).collect(),
    })
}

fn change([before, after]: [Usage; 2], speedup: Speedup) -> Change {
    Change { before_seconds: before.seconds, after_seconds: after.seconds, speedup }
}
