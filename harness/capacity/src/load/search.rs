//! Which steps to take, and which of them is the highest load that meets the target.

use std::iter::successors;

use anyhow::Result;
use itertools::Itertools;
use layoutbench_results::samples_for;
use layoutbench_spec::LoadStudy;

use super::arrivals::CONFIRMATION;
use super::{Figures, Load};

/// A search ends when the loads that pass and fail are this close, or after this many steps.
const RATE_PRECISION: f64 = 0.07;
const USERS_PRECISION: f64 = 0.15;
const PROBES: usize = 12;
/// An engine is saturated when throughput grows with the users to less than this power.
const SATURATED_GROWTH: f64 = 0.2;
/// With so few queries in flight they hardly meet, so less load would be no faster.
const IDLE: f64 = 0.2;
/// A short step whose percentile is above this share of the target could miss it another time.
const NEAR_TARGET: f64 = 0.7;

/// Calls `take` for the closed loops, and then for the open ones. Its flag asks for a step that confirms a rate.
pub fn sweep(settings: &LoadStudy, mut take: impl FnMut(Load, bool) -> Result<Figures>) -> Result<()> {
    let needed = samples_for(settings.percentile);
    let closed: Vec<Figures> = match &settings.users {
        Some(users) => {
            users.iter().sorted().dedup().map(|users| take(Load::Users(users.get()), false)).try_collect()?
        }
        None => {
            // Fewer users who think would take longer than `duration` to ask enough.
            let first = (settings.think.div_duration_f64(settings.duration) * needed as f64).clamp(1.0, 1000.0);
            let users = |size: f64| Load::Users(size.ceil() as usize);
            bisect(first, None, USERS_PRECISION, users, &mut take)?
        }
    };
    if let Some(rates) = &settings.rates {
        let mut rates = rates.iter().copied().sorted_by(f64::total_cmp).dedup();
        return rates.try_for_each(|rate| take(Load::Rate(rate), false).map(drop));
    }
    let closed = closed.iter().collect_vec();
    // What one user cannot get, no rate can.
    let is_hopeless = closed.iter().any(|figures| figures.step.load == Load::Users(1) && !figures.meets_target);
    let Some(peak) = peak(&closed).filter(|_| !is_hopeless) else { return Ok(()) };
    let probes = bisect(peak, ceiling(&closed), RATE_PRECISION, Load::Rate, &mut take)?;

    // A short step starts from an empty queue, and can end before that has grown to its usual length.
    let best = probes.iter().rfind(|probe| probe.meets_target).filter(|best| is_short(best, settings));
    let rates = successors(best.map(|best| best.step.load.size()), |rate| Some(rate * (1.0 - RATE_PRECISION)));
    for rate in rates.take(PROBES) {
        if take(Load::Rate(rate), true)?.meets_target {
            break;
        }
    }
    Ok(())
}

/// Whether a step had fewer requests than confirm a load.
fn is_short(figures: &Figures, settings: &LoadStudy) -> bool {
    figures.requests < CONFIRMATION * samples_for(settings.percentile)
}

/// Doubles from `first` until a load is too `high`, and then halves the gap.
fn bisect(
    first: f64,
    mut high: Option<f64>,
    precision: f64,
    load: impl Fn(f64) -> Load,
    take: &mut impl FnMut(Load, bool) -> Result<Figures>,
) -> Result<Vec<Figures>> {
    let (mut low, mut steps) = (0.0_f64, Vec::new());
    while steps.len() < PROBES {
        let next = load(high.map_or(first.max(2.0 * low), |high| low.midpoint(high)));
        if high.is_some_and(|high| high - low <= precision * high || next.size() >= high) {
            break;
        }
        let figures = take(next, false)?;
        let (meets_target, is_idle) = (figures.meets_target, figures.in_flight < IDLE);
        steps.push(figures);
        match meets_target {
            true => low = next.size(),
            false if is_idle => break,
            false => high = Some(next.size()),
        }
    }
    Ok(steps)
}

/// The closed loops or the open ones, from the least load. A miss comes before a pass at the same load.
pub fn rising<'a>(steps: &[&'a Figures], closed: bool) -> Vec<&'a Figures> {
    let order = |a: &&Figures, b: &&Figures| {
        a.step.load.size().total_cmp(&b.step.load.size()).then(a.meets_target.cmp(&b.meets_target))
    };
    steps.iter().copied().filter(|figures| figures.step.load.is_closed() == closed).sorted_by(order).collect()
}

fn peak(steps: &[&Figures]) -> Option<f64> {
    rising(steps, true).iter().filter(|figures| figures.failed == 0).map(|figures| figures.throughput).reduce(f64::max)
}

/// The most that the engine completes, if the closed loops reached that. A short step above it can pass on the slack
/// in the target, and no long one would.
fn ceiling(steps: &[&Figures]) -> Option<f64> {
    let mut falling = rising(steps, true).into_iter().rev().filter(|figures| figures.failed == 0);
    let most = falling.next()?;
    let half = falling.find(|figures| 2.0 * figures.step.load.size() <= most.step.load.size())?;
    let growth = (most.throughput / half.throughput).log(most.step.load.size() / half.step.load.size());
    peak(steps).filter(|_| growth < SATURATED_GROWTH)
}

/// Of one configuration's closed loops or open ones, the highest load that meets the target as all lower ones do.
pub struct Limit<'a> {
    pub met: Option<&'a Figures>,
    /// The lowest that does not.
    pub missed: Option<&'a Figures>,
    /// Of open loops.
    pub ceiling: Option<f64>,
}

impl<'a> Limit<'a> {
    pub fn new(steps: &[&'a Figures], closed: bool) -> Self {
        let (rising, ceiling) = (rising(steps, closed), ceiling(steps).filter(|_| !closed));
        let holds =
            |figures: &&&Figures| figures.meets_target && ceiling.is_none_or(|most| figures.step.load.size() <= most);
        let passed = rising.iter().take_while(holds).count();
        let met = rising[..passed].iter().copied().max_by_key(|figures| figures.step.confirms);
        Self { met, missed: rising[passed..].iter().copied().find(|figures| !figures.meets_target), ceiling }
    }

    /// Whether the load that met the target came near it, with too few requests to rule out luck.
    pub fn is_tentative(&self, settings: &LoadStudy) -> bool {
        self.met.is_some_and(|met| {
            is_short(met, settings)
                && met.latency.is_some_and(|latency| latency > NEAR_TARGET * settings.target.as_secs_f64())
        })
    }

    /// Whether a clearly higher load might meet the target too.
    pub fn is_open_ended(&self) -> bool {
        let met = self.met.map_or(0.0, |figures| figures.step.load.size());
        self.missed.is_none() && self.ceiling.is_none_or(|most| met < (1.0 - RATE_PRECISION) * most)
    }
}
