//! The two answers: the best layout that leaves a table's writers as they are, and a better one that does not.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;

use crate::advice::{
    Advice, Cost, Obstacle, Outcome, Repartitioning, ShapeChange, TableAdvice, Trial, Untried, Verdict,
};
use crate::command::{commands, in_place};
use crate::conclusion::{Conclusion, conclude};
use crate::confirm::MOST_PAIRS;
use crate::propose::Scope;
use crate::search::{Search, Searched, writable};
use crate::statements::statements;

/// Each table that is searched, with its position in the advice.
type Tables<'a> = [(usize, Searched<'a>)];

/// Fills in both answers. Their commands write below `out`.
pub fn find(
    advice: &mut Advice,
    search: &mut Search,
    tables: &Tables,
    out: &Path,
    (started, end): (Instant, Instant),
) -> Result<()> {
    if advice.has_enough_weight() {
        first(advice, search, tables, end)?;
    }
    advice.commands = commands(&advice.dataset, &out.join("tables"), &advice.tables, |table| table.chosen.as_ref())?;
    for (position, table) in tables {
        let own = &mut advice.tables[*position];
        let files = search.bench.study.plan().source().stored(&own.name);
        let mut applied = None;
        if let (Some(trial), Some(files)) = (&own.chosen, files) {
            let columns = files.columns.iter().map(|column| column.name.clone()).collect_vec();
            own.statements = statements(&own.name, &files.table.root.to_string_lossy(), &columns, &trial.layout);
            if !own.refuses_commits {
                applied = in_place(&files.table.root, &trial.layout)?;
            }
        }
        if let Some(commands) = applied {
            advice.in_place_commands.push(commands.once);
            advice.nightly_commands.push(commands.nightly);
        } else if own.chosen.is_some() {
            advice.not_in_place.push(own.name.clone());
        }
        own.whole_budget_seconds = own.part.map(|_| rounded_up(table.subject.whole_budget()).as_secs_f64());
    }
    if advice.verdict != Verdict::Undecided {
        second(advice, search, tables, &out.join("repartitioned"), end)?;
    }
    let is_late = |untried: &&Untried| untried.obstacle == Obstacle::Time;
    let late = advice.tables.iter().flat_map(|table| &table.untried).filter(is_late).count();
    let was_cut_short = advice.confirmation.as_ref().is_some_and(|it| it.pairs < MOST_PAIRS as usize)
        && Instant::now() + 3 * search.lap > end;
    if late > 0 || (advice.verdict == Verdict::Undecided && was_cut_short) {
        let trials =
            tables.iter().map(|(position, table)| search.trial_seconds(table.subject, &advice.tables[*position]));
        let more = Duration::from_secs_f64(2.0 * late as f64 * trials.fold(0.0, f64::max)) + 20 * search.lap;
        advice.needed_budget_seconds =
            Some(rounded_up((started.elapsed() + more).max((end - started) * 3 / 2)).as_secs_f64());
    }
    Ok(())
}

fn first(advice: &mut Advice, search: &mut Search, tables: &Tables, end: Instant) -> Result<()> {
    let baseline = search.best.clone();
    let mut winners = BTreeMap::new();
    for (position, table) in tables {
        let own = &mut advice.tables[*position];
        if writable(search.bench.study.plan().source(), &own.name, table.plain.clone()).is_none() {
            let reason = "its partition keys cannot be written as they are".to_owned();
            own.untried.push(Untried { layout: table.plain.clone(), obstacle: Obstacle::Error(reason) });
            continue;
        }
        let scope = if own.is_converted { Scope::Free } else { Scope::InPlace };
        winners.extend(search.improve(table, own, scope)?.map(|trial| (*position, trial)));
    }
    advice.verdict = Verdict::Keep;
    if !winners.is_empty() {
        search.bar.set_message("confirming the winner");
        let Conclusion { verdict, confirmed, projection, shapes } =
            conclude(search, &baseline, scale(tables, &winners), end)?;
        (advice.verdict, advice.confirmation, advice.projection) = (verdict, confirmed, projection);
        advice.queries.iter_mut().zip(shapes).for_each(|(query, change)| query.outcome = change);
    }
    let lacks_trials = advice.verdict == Verdict::Keep && !advice.tables.iter().all(had_fair_trial);
    if lacks_trials {
        advice.verdict = Verdict::Undecided;
    }
    advice.layouts_raced = advice.tables.iter().map(|table| table.trials.len()).sum();
    advice.layouts_predicted = advice.tables.iter().map(|table| table.candidates).sum();
    for (position, trial) in winners {
        let table = &mut advice.tables[position];
        table.trials[trial].outcome = Outcome::Won;
        table.chosen = (advice.verdict == Verdict::Rewrite).then(|| table.trials[trial].clone());
    }
    if advice.verdict == Verdict::Rewrite {
        advice.cost = cost(advice, search);
    } else {
        search.best = baseline;
    }
    Ok(())
}

/// Searches on from the first answer, and confirms the winner against it.
fn second(advice: &mut Advice, search: &mut Search, tables: &Tables, out: &Path, end: Instant) -> Result<()> {
    let (first, mut winners) = (search.best.clone(), BTreeMap::new());
    for (position, table) in tables {
        let own = &mut advice.tables[*position];
        if !own.is_converted {
            winners.extend(search.improve(table, own, Scope::Writers)?.map(|trial| (*position, trial)));
        }
    }
    if winners.is_empty() {
        return Ok(());
    }
    search.bar.set_message("confirming the new partition keys");
    let Conclusion { verdict: Verdict::Rewrite, confirmed: Some(confirmation), projection, shapes } =
        conclude(search, &first, scale(tables, &winners), end)?
    else {
        return Ok(());
    };
    winners.iter().for_each(|(&position, &trial)| advice.tables[position].trials[trial].outcome = Outcome::Won);
    let won: BTreeMap<&String, &Trial> = winners
        .iter()
        .map(|(&position, &trial)| (&advice.tables[position].name, &advice.tables[position].trials[trial]))
        .collect();
    let named = |is_meant: fn(&ShapeChange) -> bool| {
        let changes = advice.queries.iter().zip(&shapes);
        changes
            .filter(|(_, change)| change.as_ref().is_some_and(is_meant))
            .map(|(query, _)| query.name.clone())
            .collect()
    };
    advice.repartitioning = Some(Repartitioning {
        commands: commands(&advice.dataset, out, &advice.tables, |table| {
            won.get(&table.name).copied().or(table.chosen.as_ref())
        })?,
        confirmation,
        projection,
        layouts: won.iter().map(|(name, trial)| (String::clone(name), trial.layout.clone())).collect(),
        slower: named(|change| change.is_slower()),
        reading_more: named(|change| change.reads_more()),
    });
    Ok(())
}

/// The most times that a table with a winner exceeds its part.
fn scale(tables: &Tables, winners: &BTreeMap<usize, usize>) -> f64 {
    let changed = tables.iter().filter(|(position, _)| winners.contains_key(position));
    changed.map(|(_, table)| table.subject.scale()).fold(1.0, f64::max)
}

/// A table of which no layout ran cannot be called fine.
pub fn had_fair_trial(table: &TableAdvice) -> bool {
    table.is_minor || table.trials.iter().any(|trial| trial.outcome != Outcome::Failed)
}

fn cost(advice: &Advice, search: &Search) -> Option<Cost> {
    let chosen = || advice.tables.iter().filter_map(|table| Some((table, table.chosen.as_ref()?)));
    let rewrite_seconds = chosen().map(|(table, trial)| trial.rewrite_seconds * table.scale).sum::<f64>();
    let change = advice.change()?;
    let saved = change.before_seconds - change.after_seconds;
    Some(Cost {
        before_bytes: chosen().map(|(table, _)| table.baseline.bytes).sum(),
        after_bytes: chosen()
            .map(|(table, trial)| {
                table.part.map_or(trial.files.bytes, |_| search.best.outlook.0[&table.name].full.bytes as u64)
            })
            .sum(),
        rewrite_seconds,
        break_even_queries: (saved > 0.0).then(|| rewrite_seconds / saved * search.mix.weight()),
    })
}

/// To whole minutes, or to whole hours past two of them.
pub fn rounded_up(time: Duration) -> Duration {
    let unit = if time.as_secs() > 7_200 { 3_600 } else { 60 };
    Duration::from_secs((time.as_secs() / unit + 1) * unit)
}
