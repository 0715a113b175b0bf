//! The load study's findings, charts and tables.

use itertools::Itertools;
use layoutbench_document::chart::theme::NEUTRAL;
use layoutbench_document::chart::{Line, Unit};
use layoutbench_document::{Block, Column, Entry, Table, Tone, name};
use layoutbench_results::{Config, Run};
use layoutbench_spec::LoadStudy;
use layoutbench_spec::format::{bytes, count, counted, list, percent, seconds, significant};

use super::page::{Page, chart, point};
use crate::load::{Figures, Limit, Load, Verdict, contestants, rising};

const ID: &str = "load";
/// Beyond this share of a lone user's latency, the adapter's own work is worth a mention.
const NOTABLE_OVERHEAD: f64 = 0.2;

type Steps<'a> = Vec<&'a Figures>;

pub fn add(page: &mut Page, run: &Run, steps: &[Figures], settings: &LoadStudy) {
    let configs = steps.iter().map(|figures| &figures.step.config).unique();
    let of = |config: &Config| steps.iter().filter(|figures| figures.step.config == *config).collect_vec();
    let configs = configs.map(|config| (config, of(config))).collect_vec();
    if configs.is_empty() && run.record.finished.is_none() {
        return page.alarm("No load step is finished yet.".into(), []);
    }
    if configs.is_empty() {
        return page.alarm("No load was applied, since no query completed in every configuration.".into(), []);
    }
    for (config, steps) in &configs {
        failures(page, config, steps);
        finding(page, config, steps, settings);
    }
    let (_, mixed) = contestants(run);
    let left_out = run.record.queries.iter().enumerate().filter(|(index, _)| !mixed.contains(index));
    let left_out = list(left_out.map(|(_, query)| name(&query.name)), 5);
    if !left_out.is_empty() {
        page.alarm(format!("The load leaves out {left_out}, which did not complete in every configuration."), []);
    }

    let mut blocks = vec![Block::Paragraph(format!(
        "Each configuration is one warm engine process, under a weighted mix of {}. A user waits for an answer and {}; \
         a rate is of random arrivals that wait for nobody. Latency counts from when a request was due.",
        counted(mixed.len(), "query"),
        pause(settings)
    ))];
    blocks.extend([true, false].into_iter().filter_map(|closed| latency(page, &configs, closed, settings)));
    blocks.extend(throughput(page, &configs, settings));
    blocks.extend(percentiles(page, &configs));
    blocks
        .extend(configs.iter().map(|(config, steps)| Block::details(page.name(config), vec![table(steps, settings)])));
    blocks.push(Block::Note(
        "A target is met or missed only where a confidence bound says so, and otherwise open. \
         A percentile is left blank where there are too few requests for it. A step with a failure has no latencies. \
         The files load/step-N.jsonl hold every request, and load/step-N.hlog are HdrHistogram logs."
            .into(),
    ));
    page.section(ID, "Load", blocks);
}

fn pause(settings: &LoadStudy) -> String {
    match settings.think.as_secs_f64() {
        0.0 => "asks again at once".into(),
        think => format!("asks again after {} on average", seconds(think)),
    }
}

fn failures(page: &mut Page, config: &Config, steps: &Steps) {
    let Some(worst) =
        steps.iter().filter(|figures| figures.errors + figures.wrong > 0).max_by_key(|figures| figures.wrong)
    else {
        return;
    };
    let what = if worst.wrong > 0 { "gave wrong answers" } else { "failed" };
    let cause = worst.failure.iter().map(|(query, message)| format!("{}: {message}", name(query)));
    let share = format!("{} of {} requests failed at {}.", worst.failed, worst.requests, worst.step.load);
    page.alarm(format!("{} {what} under load.", page.name(config)), [share].into_iter().chain(cause));
    page.has_failures = true;
}

/// How a step ended, to follow its load in a sentence.
fn outcome(figures: &Figures, settings: &LoadStudy) -> String {
    match figures.latency {
        None if figures.failed == 0 => format!("there are too few requests for p{}", settings.percentile),
        None => format!("{} failed or timed out", counted(figures.failed, "request")),
        Some(_) if figures.falls_behind => "the queue keeps growing".into(),
        Some(latency) => {
            let doubt = if figures.verdict == Verdict::Open { ", which decides nothing" } else { "" };
            format!(
                "p{} of {} is {}{doubt}",
                settings.percentile,
                counted(figures.requests, "request"),
                seconds(latency)
            )
        }
    }
}

/// The load that is served, as exactly as it is known.
fn served(limit: &Limit) -> Option<String> {
    let met = limit.met?.step.load;
    Some(match (met, limit.too_much()) {
        (_, None) => format!("at least {met}"),
        _ if limit.is_precise() => met.to_string(),
        (Load::Users(users), Some(high)) => format!("between {users} and {high}"),
        (Load::Rate(rate), Some(high)) => format!("between {} and {high}", significant(rate)),
    })
}

/// The finding's first sentence, after the configuration's name.
fn claim(steps: &[&Figures], settings: &LoadStudy) -> String {
    let limits = [false, true].map(|closed| Limit::new(steps, closed));
    let target = format!("p{} within {}", settings.percentile, seconds(settings.target.as_secs_f64()));
    let busy = if limits.iter().any(|limit| limit.is_disturbed) { ", on a busy machine" } else { "" };
    let served = limits.iter().filter_map(served).join(", or ");
    if !served.is_empty() {
        format!("serves {served}, with {target}{busy}.")
    } else if limits.iter().any(|limit| !limit.open.is_empty()) {
        format!("is not proven to keep {target} at any of the loads{busy}.")
    } else {
        format!("met {target} at none of the loads{busy}.")
    }
}

fn disturbance(steps: &Steps) -> Option<String> {
    let disturbed = steps.iter().filter(|figures| figures.disturbed).collect_vec();
    let others = disturbed.iter().filter_map(|figures| figures.step.contention).map(|it| it.other_cpu + it.steal);
    let most = others.reduce(f64::max)?;
    Some(format!(
        "The machine was busy in {} of {}, and others took up to {} of its cores. A quiet one may serve more: run the \
         study again when nothing else does.",
        disturbed.len(),
        counted(steps.len(), "step"),
        percent(most)
    ))
}

fn finding(page: &mut Page, config: &Config, steps: &Steps, settings: &LoadStudy) {
    let (users, rate) = (Limit::new(steps, true), Limit::new(steps, false));
    let headline = format!("{} {}", page.name(config), claim(steps, settings));
    let bounds = |who: String, limit: &Limit| {
        let steps = [limit.met, limit.open.last().copied(), limit.missed].into_iter().flatten();
        let steps = steps.map(|figures| format!("at {}, {}", figures.step.load, outcome(figures, settings)));
        // Without a miss, the ceiling is what ends the search.
        let ceiling = limit.ceiling.filter(|_| limit.met.is_some() && limit.missed.is_none());
        let clauses = steps.chain(ceiling.map(|most| format!("it completes at most {}", Load::Rate(most)))).join("; ");
        (!clauses.is_empty()).then(|| format!("{who}: {clauses}."))
    };
    let mut evidence = Vec::from_iter(bounds("Plan by the rate where requests wait for no other".into(), &rate));
    evidence.extend(bounds(format!("Plan by users where each waits for an answer and {}", pause(settings)), &users));
    if !rate.open.is_empty() || !users.open.is_empty() {
        evidence.push(format!("Such steps need more requests: measure again with a longer {}.", name("duration")));
    }
    evidence.extend(disturbance(steps));
    let alone = steps.iter().find(|figures| figures.step.load == Load::Users(1) && figures.failed == 0);
    let overhead = alone.map(|alone| 1.0 - alone.in_engine / alone.in_flight).filter(|&share| share > NOTABLE_OVERHEAD);
    evidence.extend(overhead.map(|share| format!("Its adapter takes {} of a lone user's latency.", percent(share))));

    if steps.iter().any(|figures| figures.took_turns()) && steps.iter().all(|figures| !figures.overlapped()) {
        let warning = format!("{} ran one query at a time, so its capacity is unknown.", page.name(config));
        let cause = "Overlapping queries took turns before the engine's timer started, as they do in an adapter with one \
                     connection. The table shows that queue.";
        page.alarm(warning, [cause.into()]);
    } else {
        page.finding(ID, headline, evidence);
    }
}

fn latency(page: &Page, configs: &[(&Config, Steps)], closed: bool, settings: &LoadStudy) -> Option<Block> {
    let points = |steps: &Steps| {
        // Older studies repeated their best rate for longer.
        let steps = rising(steps, closed);
        let loads = steps.chunk_by(|a, b| a.step.load == b.step.load);
        let longest = loads.filter_map(|same| same.iter().max_by_key(|figures| figures.requests));
        longest.map(|figures| point(figures.step.load.size(), figures.latency?)).collect()
    };
    let (id, title, axis) = match closed {
        true => ("load-users", "Latency as users are added", "Users"),
        false => ("load-rates", "Latency as arrivals quicken", "Queries that arrive each second"),
    };
    let axes = (axis, &*format!("p{} latency", settings.percentile), Unit::Seconds);
    let mut lines = page.lines(axes, configs.iter().map(|(config, steps)| (*config, points(steps))));
    let xs = lines.lines.iter().flat_map(|line| &line.points).flatten().map(|point| point.x);
    let ends = xs.minmax().into_option().map(<[f64; 2]>::from)?;
    let points = ends.map(|x| point(x, settings.target.as_secs_f64())).into();
    lines.lines.push(Line { label: "the target".into(), color: NEUTRAL, pattern: 2, points });
    let subtitle = "Lower is better. A load at which a request failed has no point.";
    chart(id, title, subtitle.into(), lines, (!closed).then_some(Unit::Number))
}

/// As points, since a line would double back where more load completes no more.
fn throughput(page: &Page, configs: &[(&Config, Steps)], settings: &LoadStudy) -> Option<Block> {
    let points = |steps: &Steps| {
        steps.iter().flat_map(|step| [step.latency.and_then(|latency| point(step.throughput, latency)), None]).collect()
    };
    let axes = ("Queries completed each second", &*format!("p{} latency", settings.percentile), Unit::Seconds);
    let lines = page.lines(axes, configs.iter().map(|(config, steps)| (*config, points(steps))));
    let subtitle = "Each point is a number of users or a rate. Where they pile up, more load only waits longer.";
    chart("load-throughput", "Throughput and latency", subtitle.into(), lines, Some(Unit::Number))
}

fn percentiles(page: &Page, configs: &[(&Config, Steps)]) -> Option<Block> {
    let shown = configs.iter().filter_map(|(_, steps)| {
        Limit::new(steps, false).met.or(Limit::new(steps, true).met).or(steps.first().copied())
    });
    let shown = shown.collect_vec();
    let points = |figures: &Figures| {
        figures.percentiles.iter().map(|at| point(100.0 / (100.0 - at.percent), at.seconds)).collect()
    };
    let axes = ("Percentile", "Latency", Unit::Seconds);
    let mut lines = page.lines(axes, shown.iter().map(|figures| (&figures.step.config, points(figures))));
    for (line, figures) in lines.lines.iter_mut().zip(shown) {
        line.label +=
            &format!(", {}{}", figures.step.load, if figures.meets_target { "" } else { " (target not met)" });
    }
    let subtitle = "At the highest load that meets the target, as far as the number of requests supports.";
    chart("load-percentiles", "Latency by percentile", subtitle.into(), lines, Some(Unit::Percentile))
}

fn table(steps: &Steps, settings: &LoadStudy) -> Block {
    let percents = [50.0, settings.percentile, 99.0].into_iter().sorted_by(f64::total_cmp).dedup().collect_vec();
    let row = |figures: &Figures| {
        let at =
            |&percent: &f64| if percent == settings.percentile { figures.latency } else { figures.percentile(percent) };
        let word = |word: &str| Entry::new(if figures.disturbed { format!("{word}, disturbed") } else { word.into() });
        let verdict = match figures.verdict {
            Verdict::Met => word("met").tone(Tone::Good),
            Verdict::Open => word("open"),
            Verdict::Missed if figures.failed > 0 || figures.falls_behind => {
                word("missed").note(outcome(figures, settings))
            }
            Verdict::Missed => word("missed"),
        };
        let memory = Entry::number(figures.step.peak_memory_bytes.map(|peak| peak as f64), bytes);
        let first = [figures.step.load.to_string(), count(figures.requests as f64), significant(figures.throughput)];
        let latencies = percents.iter().map(|percent| Entry::number(at(percent), seconds));
        first
            .map(Entry::new)
            .into_iter()
            .chain(latencies)
            .chain([memory, verdict, Entry::new(figures.step.number.to_string())])
            .collect()
    };
    let first = [Column::text("Load"), Column::number("Requests"), Column::number("Per second")];
    let latencies = percents.iter().map(|percent| Column::number(format!("p{percent}")));
    let columns = first.into_iter().chain(latencies).chain([
        Column::number("Peak memory"),
        Column::text("Target"),
        Column::number("Step"),
    ]);
    Block::Table(Table::new(columns, [true, false].into_iter().flat_map(|closed| rising(steps, closed)).map(row)))
}

#[cfg(test)]
mod tests {
    use layoutbench_results::Contention;

    use super::*;
    use crate::load::{FOLDER, Request, Step};

    /// A closed loop whose requests all take `latency`, while other programs use `other_cpu` of the cores.
    fn step(users: usize, requests: u32, latency: f64, other_cpu: f64) -> Figures {
        let request = |index: u32| {
            let (due, ended) = (index.into(), f64::from(index) + latency);
            Request {
                query: "q".into(),
                status: Default::default(),
                due,
                sent: due,
                ended,
                seconds: None,
                message: None,
            }
        };
        let contention = Some(Contention { other_cpu, ..Contention::default() });
        let step = Step { contention, ..Step::new(1, Config::default(), Load::Users(users), FOLDER) };
        Figures::new(&step, &(0..requests).map(request).collect_vec(), &LoadStudy::default())
    }

    #[test]
    fn the_claim_is_as_exact_as_the_steps() {
        let starts = |steps: &[&Figures], start: &str| {
            let claim = claim(steps, &LoadStudy::default());
            assert!(claim.starts_with(start), "{claim}");
            claim
        };
        let met = step(50, 200, 1.0, 0.0);
        starts(&[&met], "serves at least 50 users,");
        starts(&[&met, &step(56, 200, 3.0, 0.0)], "serves 50 users,");
        starts(&[&met, &step(56, 59, 1.0, 0.0), &step(200, 200, 3.0, 0.0)], "serves between 50 and 200 users,");
        starts(&[&step(50, 59, 1.0, 0.0)], "is not proven");
        assert!(starts(&[&met, &step(56, 200, 3.0, 0.5)], "serves at least 50 users,").ends_with("on a busy machine."));
    }
}
