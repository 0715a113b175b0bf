//! Which steps to take, and how far along the search each one is.

use std::ops::Range;

use anyhow::Result;
use itertools::Itertools;
use layoutbench_spec::LoadStudy;

use super::arrivals::least_requests;
use super::limit::{RATE_PRECISION, USERS_PRECISION, ceiling, peak};
use super::verdict::requests_for_proof;
use super::{Figures, Load};

/// The most steps of each of the two searches.
const PROBES: usize = 12;
/// The steps that a search usually has left while it is still doubling.
const USUALLY_LEFT: f64 = 7.0;
/// With so few queries in flight they hardly meet, so less load would be no faster.
const IDLE: f64 = 0.2;

/// Calls `take` for the closed loops, and then for the open ones. With each load goes its part of the way from 0 to 1.
pub fn sweep(settings: &LoadStudy, take: impl FnMut(Load, Range<f64>) -> Result<Figures>) -> Result<()> {
    let end = match (&settings.users, &settings.rates) {
        (Some(users), _) if users.is_empty() => 0.0,
        (_, Some(rates)) if rates.is_empty() => 1.0,
        _ => 0.5,
    };
    let mut search = Search { settings, take, done: 0.0, end };
    let closed = match &settings.users {
        Some(users) => search.each(users.iter().sorted().dedup().map(|users| Load::Users(users.get())).collect())?,
        None => {
            // Fewer users who think would take longer than `duration` to ask enough.
            let first =
                settings.think.div_duration_f64(settings.duration) * requests_for_proof(settings.percentile) as f64;
            search.bisect(first.clamp(1.0, 1000.0), None, USERS_PRECISION, |size| Load::Users(size.ceil() as usize))?
        }
    };
    (search.done, search.end) = (end, 1.0);
    if let Some(rates) = &settings.rates {
        return search
            .each(rates.iter().copied().sorted_by(f64::total_cmp).dedup().map(Load::Rate).collect())
            .map(drop);
    }
    let closed = closed.iter().collect_vec();
    // What one user cannot get, no rate can.
    let is_hopeless = closed.iter().any(|figures| figures.step.load == Load::Users(1) && !figures.meets_target);
    let Some(peak) = peak(&closed).filter(|_| !is_hopeless) else { return Ok(()) };
    search.bisect(peak, ceiling(&closed), RATE_PRECISION, Load::Rate).map(drop)
}

/// Whether a step has gone on to more than twice the length of a clear pass.
fn is_long(figures: &Figures, settings: &LoadStudy) -> bool {
    let clear = figures.throughput * settings.duration.as_secs_f64();
    let clear =
        clear.max(least_requests(figures.step.load, settings).max(requests_for_proof(settings.percentile)) as f64);
    figures.requests as f64 > 2.5 * clear
}

struct Search<'a, F> {
    settings: &'a LoadStudy,
    take: F,
    /// How far the sweep has come, and how far it will be after this kind of loop.
    done: f64,
    end: f64,
}

impl<F: FnMut(Load, Range<f64>) -> Result<Figures>> Search<'_, F> {
    /// Takes one of about so many steps that are `left`.
    fn step(&mut self, load: Load, left: f64) -> Result<Figures> {
        let start = self.done;
        self.done += (self.end - start) / left.max(1.0);
        (self.take)(load, start..self.done)
    }

    fn each(&mut self, loads: Vec<Load>) -> Result<Vec<Figures>> {
        loads.iter().enumerate().map(|(index, &load)| self.step(load, (loads.len() - index) as f64)).collect()
    }

    /// Doubles from `first` until a load is too `high`, and then halves the gap. An open step counts as too high.
    fn bisect(
        &mut self,
        first: f64,
        mut high: Option<f64>,
        precision: f64,
        load: impl Fn(f64) -> Load,
    ) -> Result<Vec<Figures>> {
        let (mut low, mut steps) = (0.0_f64, Vec::<Figures>::new());
        while steps.len() < PROBES {
            let next = load(high.map_or(first.max(2.0 * low), |high| low.midpoint(high)));
            // Steps grow long near the limit, and each one nearer to it would take longer still.
            let is_near = steps.iter().any(|figures| is_long(figures, self.settings));
            let precision = if is_near { 2.0 * precision } else { precision };
            if high.is_some_and(|high| high - low <= precision * high || next.size() >= high) {
                break;
            }
            let left = high.map_or(USUALLY_LEFT, |high| ((high - low) / (precision * high)).log2() + 1.0);
            let figures = self.step(next, left.min((PROBES - steps.len()) as f64))?;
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
}
