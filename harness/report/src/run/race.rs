//! Who is fastest, as far as the data can tell.

use itertools::Itertools;
use layoutbench_results::Verdict;
use layoutbench_spec::format::{counted, list, seconds};

use super::analysis::{Analysis, Comparison};
use super::ranking::latency_bar;
use super::wording::{bounds, change, interval};
use super::{Weight, finding};
use crate::document::Finding;

/// First queries have no interval, so only a gap as gross as this is mentioned.
const SLOW_START: f64 = 2.0;

pub struct Race<'a> {
    pub analysis: &'a Analysis<'a>,
    /// Not empty, and fastest first.
    pub ranked: &'a [usize],
    pub noun: &'a str,
    pub name: &'a dyn Fn(usize) -> String,
}

impl Race<'_> {
    pub fn finding(&self) -> (Weight, Finding) {
        let best = self.ranked[0];
        let gaps = self.ranked[1..].iter().map(|&other| self.analysis.compare(other, best)).collect::<Option<Vec<_>>>();
        let (headline, evidence) = match gaps {
            None => (format!("Cold and warm {}s cannot be ranked together.", self.noun), vec![self.range()]),
            Some(gaps) if gaps.is_empty() => self.alone(),
            Some(gaps) if gaps.iter().any(|gap| gap.speedup.verdict() == Verdict::Untested) => (
                "One round cannot tell a difference from noise.".into(),
                vec![self.range(), "That is no finding until each has completed at least two rounds.".into()],
            ),
            Some(gaps) if gaps.iter().any(|gap| gap.speedup.is_measurable()) => self.lead(&gaps),
            Some(gaps) => self.tie(&gaps),
        };
        finding(Weight::Winner, headline, evidence.into_iter().chain(self.quickest_start()))
    }

    /// The leader of the steady state can be the wrong choice for short-lived processes.
    fn quickest_start(&self) -> Option<String> {
        let start = |&config: &usize| Some((self.analysis.first_query(config)?, config));
        let (own, best) = start(&self.ranked[0])?;
        let (least, other) = self.ranked.iter().filter_map(start).min_by(|a, b| a.0.total_cmp(&b.0))?;
        let [own_time, least_time] = [own, least].map(seconds);
        let (best, other) = ((self.name)(best), (self.name)(other));
        (own > least * SLOW_START).then(|| {
            format!("But a new process's first query takes {own_time} on {best}, and {least_time} on {other}.")
        })
    }

    /// The headline's time.
    fn per_query(&self) -> String {
        let best = self.ranked[0];
        format!("{} per query{}", self.time(best), self.analysis.on_storage(best))
    }

    fn time(&self, config: usize) -> String {
        latency_bar(self.analysis, config).text
    }

    fn range(&self) -> String {
        let ends = [self.ranked[0], self.ranked[self.ranked.len() - 1]];
        let [fastest, slowest] = ends.map(|config| format!("{} for {}", self.time(config), (self.name)(config)));
        format!("Latency ranges from {fastest} to {slowest}.")
    }

    fn margin(&self, gap: &Comparison) -> String {
        format!("{} than {} ({})", change(gap.speedup.factor), (self.name)(gap.base), bounds(&gap.speedup))
    }

    fn alone(&self) -> (String, Vec<String>) {
        let only = self.ranked[0];
        let interval = self.analysis.latency(only).and_then(|latency| interval(&latency));
        let evidence =
            interval.map_or("One round gives no interval.".into(), |text| format!("The 95% interval is {text}."));
        (format!("{} takes {}.", (self.name)(only), self.per_query()), vec![evidence])
    }

    fn lead(&self, gaps: &[Comparison]) -> (String, Vec<String>) {
        let (best, time) = ((self.name)(self.ranked[0]), self.per_query());
        let (behind, level): (Vec<&Comparison>, Vec<_>) = gaps.iter().partition(|gap| gap.speedup.is_measurable());
        let noisy = level.iter().any(|gap| gap.speedup.verdict() == Verdict::TooNoisy);
        let level = list(level.iter().map(|gap| (self.name)(gap.base)), 2);
        let headline = if level.is_empty() {
            format!("{best} is the fastest {}, at {time}.", self.noun)
        } else if noisy {
            format!("{best} leads at {time}, but the run is too noisy to tell it from {level}.")
        } else {
            format!("{best} leads at {time}, with no measurable difference from {level}.")
        };
        let mut margins = behind.first().into_iter().chain(behind.last()).map(|gap| self.margin(gap)).dedup();
        (headline, vec![format!("It is {}.", margins.join(", and "))])
    }

    /// The lowest latency can be too noisy to beat any other, while two others do differ.
    fn tie(&self, gaps: &[Comparison]) -> (String, Vec<String>) {
        let widest = &gaps[gaps.len() - 1];
        let pairs =
            self.ranked.iter().array_combinations().filter_map(|[&fast, &slow]| self.analysis.compare(slow, fast));
        let measurable = pairs.filter(|gap| gap.speedup.is_measurable());
        let all = counted(self.ranked.len(), self.noun);
        match measurable.max_by(|a, b| a.speedup.factor.total_cmp(&b.speedup.factor)) {
            Some(gap) => (
                format!("No {} is clearly the fastest.", self.noun),
                vec![
                    self.range(),
                    format!(
                        "The largest measurable difference: {} is {}.",
                        (self.name)(gap.candidate),
                        self.margin(&gap)
                    ),
                ],
            ),
            None if gaps.iter().any(|gap| gap.speedup.verdict() == Verdict::TooNoisy) => (
                format!("The run is too noisy to rank the {all}."),
                vec![self.range(), "The rounds disagree too much: use a quieter machine, or more runs.".into()],
            ),
            None => (
                format!("No measurable difference between the {all}."),
                vec![self.range(), format!("The former could be anything from {}.", bounds(&widest.speedup))],
            ),
        }
    }
}
