//! The plan's findings and tables.

use itertools::Itertools;
use layoutbench_document::{Block, Column, Entry, Table, Tone, name};
use layoutbench_results::Machine;
use layoutbench_spec::PlanStudy;
use layoutbench_spec::format::{bytes, count, counted, dollars, factor, list, seconds, significant};

use super::page::Page;
use super::scale::with_interval;
use crate::load::Load;
use crate::plan::{Bottleneck, Outcome, QueryDemand, Range, Rehearsal, Sizing, wanted_load};
use crate::scale::Prediction;

const ID: &str = "plan";

/// Puts the plan before the other studies, and the configuration with the fewest machines first.
pub fn add(page: &mut Page, plan: &PlanStudy, (sizings, trials): (&[Sizing], &[Outcome]), machine: &Machine) {
    let (findings, sections) = (std::mem::take(&mut page.findings), std::mem::take(&mut page.sections));
    let rank = |sizing: &&Sizing| {
        let served = sizing.throughput.map_or(0.0, |throughput| throughput.value);
        (sizing.machines.map_or(u64::MAX, |machines| machines.value), std::cmp::Reverse(served.to_bits()))
    };
    let sizings = sizings.iter().sorted_by_key(rank).collect_vec();
    for outcome in trials.iter().filter(|outcome| outcome.has_faults) {
        let headline = format!("{} failed or gave wrong answers under load.", page.name(&outcome.trial.config));
        let place = format!("The requests are in {}.", name(&outcome.trial.folder));
        page.alarm(headline, outcome.require_answers().err().into_iter().chain([place]));
        page.has_failures = true;
    }
    sizings.iter().for_each(|sizing| finding(page, sizing, plan, machine));
    if !sizings.is_empty() {
        section(page, &sizings, plan);
    }
    page.findings.extend(findings);
    page.sections.extend(sections);
}

fn target(plan: &PlanStudy) -> String {
    format!("p{} within {}", plan.percentile, seconds(plan.target.as_secs_f64()))
}

fn finding(page: &mut Page, sizing: &Sizing, plan: &PlanStudy, machine: &Machine) {
    let (engine, scale) = (page.name(&sizing.config), plan.scale);
    let busy = if sizing.disturbed { ", as measured on a busy machine" } else { "" };
    let (headline, mut evidence) = match (&sizing.declined, sizing.machines) {
        (Some(reason), _) => (format!("There is no plan for {engine} at scale {scale}: {reason}."), Vec::new()),
        (None, None) if sizing.latency_alone.is_some_and(|alone| alone.low <= plan.target.as_secs_f64()) => (
            format!(
                "More machines may not help: at scale {scale}, {engine} is predicted to miss {} even when idle{busy}.",
                target(plan)
            ),
            remedies(sizing, plan, machine),
        ),
        (None, None) => (
            format!(
                "More machines will not help: at scale {scale}, {engine} misses {} even when idle{busy}.",
                target(plan)
            ),
            remedies(sizing, plan, machine),
        ),
        (None, Some(machines)) => (
            format!("At scale {scale}, {engine} needs {}{busy}.", purchase(sizing, machines, plan)),
            reasons(sizing, machines, plan, machine),
        ),
    };
    if sizing.disturbed {
        let hope = if sizing.machines.is_some() { "fewer machines may do" } else { "the engine may be faster" };
        evidence
            .push(format!("Other programs took cores during its steps, so {hope}. Run it again on a quiet machine."));
    }
    let bounded = list(sizing.queries.iter().filter(|query| query.is_bounded).map(|query| name(&query.query)), 5);
    if !bounded.is_empty() {
        evidence.push(format!(
            "No model fits {bounded}, which widens the intervals. To narrow them, take more runs or measure larger scales."
        ));
    }
    if !sizing.left_out.is_empty() {
        let queries = list(sizing.left_out.iter().map(|query| name(query)), 5);
        evidence.push(format!("The plan leaves out {queries}, which the engine does not support."));
    }
    page.finding(ID, headline, evidence);
}

/// What follows a value, if its ends differ.
fn ends(low: String, high: Option<String>) -> Option<String> {
    match high {
        Some(high) if high == low => None,
        Some(high) => Some(format!("{low} to {high}")),
        None => Some(format!("at least {low}, with no known upper end")),
    }
}

fn machine_ends(machines: Range<u64>) -> Option<String> {
    ends(count(machines.low as f64), machines.high.map(|high| count(high as f64)))
}

fn cost_ends(cost: Range<f64>) -> Option<String> {
    ends(dollars(cost.low), cost.high.map(dollars))
}

/// Of what one machine serves. That is nothing if queries miss the target even alone at the slow end of the predictions.
fn served_ends(served: Prediction, unit: fn(f64) -> String) -> Option<String> {
    if served.low > 0.0 {
        ends(unit(served.low), Some(unit(served.high)))
    } else {
        Some(format!("up to {}, but perhaps none", unit(served.high)))
    }
}

/// What one machine serves, for a sentence.
fn served(sizing: &Sizing) -> String {
    let users = sizing.users.map(|users| {
        format!("{}{}", counted(users.value.round() as usize, "user"), bracketed(served_ends(users, count)))
    });
    let rate = sizing.rate.or(sizing.throughput).map(|rate| {
        format!("{} queries a second{}", significant(rate.value), bracketed(served_ends(rate, significant)))
    });
    users.into_iter().chain(rate).join(", at ")
}

fn bracketed(text: Option<String>) -> String {
    text.map(|text| format!(" ({text})")).unwrap_or_default()
}

fn purchase(sizing: &Sizing, machines: Range<u64>, plan: &PlanStudy) -> String {
    let number = counted(machines.value as usize, "machine");
    let mut text = format!("{number}{} like this one", bracketed(machine_ends(machines)));
    if let Some(memory) = sizing.peak_memory_bytes {
        let each = if machines.value == 1 { "" } else { " each" };
        text += &format!(", with {} of memory{each} at full load", with_interval(memory, bytes));
    }
    if let Some(storage) = sizing.storage_bytes {
        text += &format!(", and {} of storage", with_interval(storage, bytes));
    }
    if let Some(cost) = sizing.dollars {
        let part = if plan.price.is_none() { " for the storage alone" } else { "" };
        text += &format!(", at {}{} a month{part}", dollars(cost.value), bracketed(cost_ends(cost)));
    }
    text
}

fn reasons(sizing: &Sizing, machines: Range<u64>, plan: &PlanStudy, machine: &Machine) -> Vec<String> {
    let wanted = match wanted_load(plan) {
        load @ Load::Rate(_) => load.to_string(),
        load if plan.think.is_zero() => format!("{load} with no pauses"),
        load => format!("{load} with pauses of {}", seconds(plan.think.as_secs_f64())),
    };
    let memory = machine.memory_bytes.unwrap_or(0) as f64;
    let limit = match sizing.limit {
        Some(Bottleneck::Memory) => {
            format!("Memory limits it: this machine has {}, and its cores could take more queries.", bytes(memory))
        }
        Some(Bottleneck::Latency) => format!(
            "The latency of one query limits it: p{} is {} on an idle machine, which leaves little room for sharing.",
            plan.percentile,
            sizing.latency_alone.map(|alone| with_interval(alone, seconds)).unwrap_or_default()
        ),
        _ => format!("The cores limit it: this machine has {}.", machine.cores),
    };
    let mut evidence =
        vec![format!("That is for {wanted}, and {}. One machine serves {}.", target(plan), served(sizing)), limit];
    if sizing.peak_memory_bytes.is_some_and(|needed| memory > 0.0 && needed.value > memory) {
        evidence
            .push("Even one query needs more than that: take machines with the memory above, or let it spill.".into());
    }
    if sizing.peak_memory_bytes.is_none() {
        evidence.push("The engine's memory could not be measured from here.".into());
    }
    if machines.high.is_none() {
        evidence.push(format!(
            "No upper end is known because, at the slow end of the predictions, queries miss the target even alone, and \
             then no number of machines will do. Before you buy, add a scale nearer to {} to capacity.scale.scales.",
            plan.scale
        ));
    }
    evidence
}

/// For queries that miss the target alone.
fn remedies(sizing: &Sizing, plan: &PlanStudy, machine: &Machine) -> Vec<String> {
    let (Some(alone), target) = (sizing.latency_alone, plan.target.as_secs_f64()) else { return Vec::new() };
    let slowest_first = sizing.queries.iter().sorted_by(|a, b| b.seconds.value.total_cmp(&a.seconds.value));
    let overhead = sizing.saturated.map_or(0.0, |machine| machine.per_request);
    let is_slow = |(rank, query): &(usize, &QueryDemand)| *rank == 0 || query.seconds.value + overhead > target;
    let slow = slowest_first.enumerate().filter(is_slow).map(|(_, query)| query).collect_vec();
    let times =
        slow.iter().map(|query| format!("{} takes {}", name(&query.query), with_interval(query.seconds, seconds)));
    let speedup = alone.value / target;
    // A query that leaves half of these cores idle would leave more of them idle too.
    let uses_cores = |query: &&QueryDemand| 2.0 * query.cpu_seconds.value > query.seconds.value * machine.cores as f64;
    let cores = if slow.iter().all(uses_cores) {
        format!("at least {} cores in one machine", count((machine.cores as f64 * speedup).ceil()))
    } else {
        "faster cores or storage".into()
    };
    let mut evidence = vec![
        format!(
            "Alone, {}. By the load steps, which include sending the query and its answer, p{} is then {}.",
            list(times, 3),
            plan.percentile,
            with_interval(alone, seconds)
        ),
        format!(
            "What would help is {} the speed for one query: a layout that lets it read less, {cores}, or shards that \
             split it. Or raise the target above {}.",
            factor(speedup),
            seconds(alone.value)
        ),
    ];
    if alone.low <= target {
        evidence.push("At the fast end of the predictions the target is met, so measure nearer to that scale.".into());
    }
    evidence
}

fn entry(prediction: Option<Prediction>, unit: fn(f64) -> String) -> Entry {
    let entry = |found: Prediction| Entry::new(unit(found.value)).note(ends(unit(found.low), Some(unit(found.high))));
    prediction.map(entry).unwrap_or_default()
}

fn served_entry(served: Option<Prediction>, unit: fn(f64) -> String) -> Entry {
    served.map(|served| Entry::new(unit(served.value)).note(served_ends(served, unit))).unwrap_or_default()
}

fn section(page: &mut Page, sizings: &[&Sizing], plan: &PlanStudy) {
    let mut blocks = vec![
        Block::Paragraph(format!(
            "The plan is for {} at scale {}, with {}. Each machine runs one engine on all of the data, and takes an \
             equal part of the load. The memory is the engine's peak on a full machine, without the page cache. The \
             storage is one copy of the tables. No machine is spare.",
            wanted_load(plan),
            plan.scale,
            target(plan)
        )),
        overview(page, sizings, plan),
    ];
    for sizing in sizings.iter().filter(|sizing| sizing.declined.is_none()) {
        let rehearsed = "One machine's load was rehearsed on the measured scales, sped up to keep it as busy. The \
                         correction makes the simulation agree with the real step.";
        let mut details = vec![queries(sizing, plan)];
        if !sizing.rehearsals.is_empty() {
            details.extend([Block::Note(rehearsed.into()), rehearsals(&sizing.rehearsals)]);
        }
        blocks.push(Block::details(page.name(&sizing.config), details));
    }
    page.section(ID, "Plan", blocks);
}

fn overview(page: &Page, sizings: &[&Sizing], plan: &PlanStudy) -> Block {
    let has_cost = sizings.iter().any(|sizing| sizing.dollars.is_some());
    let mut columns = vec![Column::text("Configuration"), Column::number("Machines"), Column::text("Limit")];
    columns.extend(plan.users.map(|_| Column::number("Users each")));
    columns.extend(["Queries a second each", "Memory each", "Storage"].map(Column::number));
    columns.extend(has_cost.then(|| Column::number("A month")));
    let row = |sizing: &&Sizing| {
        let machines = match (sizing.machines, &sizing.declined) {
            (Some(machines), _) => Entry::new(count(machines.value as f64)).note(machine_ends(machines)),
            (None, Some(_)) => Entry::new("no plan").tone(Tone::Muted),
            (None, None) => Entry::new("none will do").tone(Tone::Muted),
        };
        let limit = sizing.limit.map_or("", |limit| match limit {
            Bottleneck::Cores => "cores",
            Bottleneck::Memory => "memory",
            Bottleneck::Latency => "one query",
        });
        let mut row = vec![Entry::new(page.label(&sizing.config)), machines, Entry::new(limit)];
        row.extend(plan.users.map(|_| served_entry(sizing.users, count)));
        row.push(served_entry(sizing.rate.or(sizing.throughput), significant));
        row.extend([sizing.peak_memory_bytes, sizing.storage_bytes].map(|size| entry(size, bytes)));
        let cost = sizing.dollars.map(|cost| Entry::new(dollars(cost.value)).note(cost_ends(cost)));
        row.extend(has_cost.then(|| cost.unwrap_or_default()));
        row
    };
    Block::Table(Table::new(columns, sizings.iter().map(row)))
}

fn queries(sizing: &Sizing, plan: &PlanStudy) -> Block {
    let titles = [format!("Alone at {}", plan.scale), format!("CPU time at {}", plan.scale)];
    let row = |query: &QueryDemand| {
        let label = Entry::new(&query.query).note(query.is_bounded.then(|| "no model fits".to_owned()));
        vec![label, entry(Some(query.seconds), seconds), entry(Some(query.cpu_seconds), seconds)]
    };
    let columns = [Column::text("Query")].into_iter().chain(titles.map(Column::number));
    Block::Table(Table::new(columns, sizing.queries.iter().map(row)))
}

fn rehearsals(all: &[Rehearsal]) -> Block {
    let real = all.first().map(|first| format!("Real p{}", first.percentile)).unwrap_or_default();
    let numbers = ["Requests", &real, "Simulated", "Correction", "Most in flight", "Peak memory"].map(Column::number);
    let row = |step: &Rehearsal| {
        vec![
            Entry::new(step.scale.to_string()),
            Entry::new(step.load.to_string()),
            Entry::new(count(step.requests as f64)),
            Entry::new(seconds(step.latency)),
            Entry::new(seconds(step.simulated_latency)),
            Entry::new(factor(step.correction)),
            Entry::new(count(step.in_flight)),
            Entry::number(step.peak_memory_bytes, bytes),
        ]
    };
    Block::Table(Table::new(["Scale", "Load"].map(Column::text).into_iter().chain(numbers), all.iter().map(row)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_of_machines_says_when_it_has_no_upper_end() {
        let words = |high| machine_ends(Range { value: 5, low: 4, high }).unwrap();
        assert_eq!(words(Some(7)), "4 to 7");
        assert_eq!(words(None), "at least 4, with no known upper end");
    }

    #[test]
    fn what_a_machine_serves_says_when_it_may_be_nothing() {
        let words = |fewest_users, lowest_rate| {
            served(&Sizing {
                users: Some(Prediction { value: 50.0, low: fewest_users, high: 65.0 }),
                throughput: Some(Prediction { value: 6.0, low: lowest_rate, high: 8.0 }),
                ..Sizing::default()
            })
        };
        assert_eq!(words(20.0, 3.0), "50 users (20 to 65), at 6.00 queries a second (3.00 to 8.00)");
        assert_eq!(
            words(0.0, 0.0),
            "50 users (up to 65, but perhaps none), at 6.00 queries a second (up to 8.00, but perhaps none)"
        );
    }
}
