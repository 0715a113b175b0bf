//! The findings that give the two answers.

use std::time::Duration;

use layoutbench_document::{Finding, name, speedup};
use layoutbench_spec::format::{count, counted, dollars, duration, factor, percent, seconds};

use super::tables;
use super::words::{finding, layout, names};
use crate::advice::{Advice, Confirmed, Projection, Repartitioning, Verdict};
use crate::answers::had_fair_trial;
use crate::objective::{LEAST_GAIN, LEAST_SECONDS, Objective};

pub fn first(advice: &Advice) -> Finding {
    let all_converted = advice.tables.iter().all(|table| table.is_converted);
    let baseline = if all_converted { "plain Parquet" } else { "the present layout" };
    let storage = advice.storage.as_ref().map_or(String::new(), |profile| format!(" with simulated {}", name(profile)));
    let on = format!("on {}{storage}", name(&advice.engine));
    let measured = advice.confirmation.as_ref();
    let headline = match (advice.verdict, measured) {
        (Verdict::Rewrite, Some(measured)) => {
            let tables = names(advice.tables.iter().filter(|table| table.chosen.is_some()).map(|table| &table.name));
            let gain = gain(advice, measured, advice.projection.as_ref());
            format!("Rewrite {tables}: {on} the queries {gain} than on {baseline}. {}", share_measured(advice))
        }
        (Verdict::Keep, _) if advice.tables.iter().all(|table| table.baseline.rows == 0) => {
            "Keep what you have: the tables have no rows.".to_owned()
        }
        (Verdict::Keep, _) => format!(
            "{}: of {} predicted and {} raced {on}, none{} {}. {}",
            if all_converted { "Plain Parquet is enough" } else { "Keep what you have" },
            counted(advice.layouts_predicted, "layout"),
            advice.layouts_raced,
            if advice.repartitioning.is_some() { " that suits the present writers" } else { "" },
            least_gain(advice.goal.objective),
            share_measured(advice)
        ),
        _ if !advice.has_enough_weight() => format!(
            "Undecided: only {} of the queries' weight could be measured {on}. Mend the queries that fail, or choose \
             an engine that runs them.",
            percent(advice.measured_weight)
        ),
        _ if !advice.tables.iter().all(had_fair_trial) => {
            let tables = names(advice.tables.iter().filter(|table| !had_fair_trial(table)).map(|table| &table.name));
            format!("Undecided: no layout of {tables} could be measured.")
        }
        _ => {
            let remedy = match advice.needed_budget_seconds {
                Some(needed) => format!("Raise --budget to {}", duration(Duration::from_secs_f64(needed))),
                None if advice.projection.is_some() => "Raise --budget to race the whole table".to_owned(),
                None => "It is small for this machine's noise, so keep what you have".to_owned(),
            };
            format!("Undecided: the winner's gain is neither proven nor ruled out. {remedy}, or use a quieter machine.")
        }
    };
    let chosen = advice
        .tables
        .iter()
        .filter_map(|table| Some(format!("{}: {}.", name(&table.name), layout(&table.chosen.as_ref()?.layout))));
    let evidence = chosen.chain(measured.into_iter().flat_map(|measured| confirmation(advice, measured)));
    let evidence = evidence.chain(measured.map(|_| parts(advice)).unwrap_or_default());
    let table = measured.filter(|_| advice.verdict == Verdict::Rewrite).map(|measured| match &advice.projection {
        Some(projection) => tables::figures(advice, &projection.figures, false),
        None => tables::figures(advice, &measured.figures, measured.counts_bytes),
    });
    Finding { table, ..finding(if measured.is_some() { "queries" } else { "trials" }, headline, evidence) }
}

pub fn second(advice: &Advice, second: &Repartitioning) -> Finding {
    let first = if advice.verdict == Verdict::Rewrite { "that rewrite" } else { "the present layout" };
    let headline = format!(
        "If the writers of {} change too, the queries {} than on {first}.",
        names(second.layouts.keys()),
        gain(advice, &second.confirmation, second.projection.as_ref())
    );
    let changes = advice.tables.iter().filter_map(|table| {
        let new = second.layouts.get(&table.name)?;
        let format = format!("write {}", new.format.title());
        let partition = match (&table.partition_by[..], &new.partition_by[..]) {
            (old, []) => format!("stop partitioning by {}", names(old)),
            ([], new) => format!("partition by {}", names(new)),
            (old, new) => format!("partition by {} in place of {}", names(new), names(old)),
        };
        let duty = match (new.partition_by == table.partition_by, new.format == table.format) {
            (true, _) => format,
            (false, true) => partition,
            (false, false) => format!("{format}, and {partition}"),
        };
        Some(format!(
            "{}: {}. Its writers must then {duty}, or the files that they add will not fit the table.",
            name(&table.name),
            layout(new)
        ))
    });
    let worse = [("Slower then", &second.slower), ("Reading more then", &second.reading_more)];
    let worse = worse
        .into_iter()
        .filter(|(_, queries)| !queries.is_empty())
        .map(|(words, queries)| format!("{words}: {}.", names(queries)));
    finding("trials", headline, changes.chain(worse))
}

/// `are then 2.3× faster (2.0–2.6×)`, by the objective.
fn gain(advice: &Advice, measured: &Confirmed, projection: Option<&Projection>) -> String {
    let (change, [before, after]) = measured.at_full_size(projection);
    let [be, then] =
        if projection.is_some() { ["are projected to be", "are projected to"] } else { ["are then", "then"] };
    match advice.goal.objective {
        Objective::Time => format!("{be} {}", speedup::verdict(&change.speedup)),
        Objective::Bytes => {
            format!("{then} scan {} less", percent(1.0 - after.usage.scanned_bytes / before.usage.scanned_bytes))
        }
        Objective::Dollars => format!("{then} cost {} a month less", dollars(before.dollars - after.dollars)),
    }
}

fn least_gain(objective: Objective) -> String {
    let share = percent(LEAST_GAIN).replace(".0", "");
    match objective {
        Objective::Time => format!("saves {share} and {} ms a query, and is worth its size", LEAST_SECONDS * 1e3),
        Objective::Bytes => format!("saves {share} of the scanned bytes, and is worth its time"),
        Objective::Dollars => format!("saves {share} of the dollars, and is worth its time"),
    }
}

fn share_measured(advice: &Advice) -> String {
    let share = if advice.measured_weight > 1.0 - 1e-9 { "All".to_owned() } else { percent(advice.measured_weight) };
    let scans = format!(", {} through scans that stand in", percent(advice.stand_in_weight));
    format!("{share} of the queries' weight was measured{}.", if advice.stand_in_weight > 0.0 { &scans } else { "" })
}

/// The statements of the log on which the winner was measured again, `unseen` of which are new to the search.
fn on_statements(statements: usize, unseen: usize) -> String {
    let on = format!(", on {} of the log", counted(statements, "statement"));
    match unseen {
        0 => format!("{on} that the search had already seen"),
        _ if unseen == statements => format!("{on} that the search had not seen"),
        _ => format!("{on}, {} of which the search had not seen", count(unseen as f64)),
    }
}

fn confirmation(advice: &Advice, measured: &Confirmed) -> Vec<String> {
    let unseen = on_statements(measured.statements, measured.unseen_statements);
    // The test that decides is stricter than this interval, since it may stop after any pair.
    let gain = match advice.verdict {
        Verdict::Undecided => format!("{} so far", speedup::change(measured.workload.speedup.factor)),
        _ => speedup::verdict(&measured.workload.speedup),
    };
    let mut sentences = vec![format!(
        "Of {} predicted, {} raced. The winner was measured again in {} of fresh processes{}{}: {}.",
        counted(advice.layouts_predicted, "layout"),
        if advice.layouts_raced == 1 { "1 was".to_owned() } else { format!("{} were", advice.layouts_raced) },
        counted(measured.pairs, "pair"),
        if advice.logs.is_empty() { "" } else { &unseen },
        if advice.projection.is_some() { ", and only on a part" } else { "" },
        gain
    )];
    sentences.extend(measured.first_query_seconds.map(|first| {
        let [before, after] = first.map(seconds);
        format!("That is with warm caches. A new process's first query goes from {before} to {after}.")
    }));
    sentences
}

fn parts(advice: &Advice) -> Vec<String> {
    let parts = advice.tables.iter().filter_map(|table| Some((table, table.part?, table.whole_budget_seconds?)));
    parts
        .map(|(table, part, budget)| {
            format!(
                "{} is {} as large as the {} rows that were raced, so the figures for all of it are predicted. To race \
                 it whole, give --budget {} and room on disk for three copies.",
                name(&table.name),
                factor(table.scale),
                count(part.rows as f64),
                duration(Duration::from_secs_f64(budget))
            )
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn none_some_or_all_of_the_statements_are_new_to_the_search() {
        assert_eq!(on_statements(3, 0), ", on 3 statements of the log that the search had already seen");
        assert_eq!(on_statements(3, 2), ", on 3 statements of the log, 2 of which the search had not seen");
        assert_eq!(on_statements(1, 1), ", on 1 statement of the log that the search had not seen");
    }
}
