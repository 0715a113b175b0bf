//! Which of a configuration's steps is the highest load that meets the target.

use itertools::Itertools;

use super::{Figures, Load, Verdict};

/// A limit is known once the loads that pass and fail are this close.
pub const RATE_PRECISION: f64 = 0.07;
pub const USERS_PRECISION: f64 = 0.15;
/// An engine is saturated when throughput grows with the users to less than this power.
const SATURATED_GROWTH: f64 = 0.2;

/// The closed loops or the open ones, from the least load. A miss comes before a pass at the same load.
pub fn rising<'a>(steps: &[&'a Figures], closed: bool) -> Vec<&'a Figures> {
    let order =
        |a: &&Figures, b: &&Figures| a.step.load.size().total_cmp(&b.step.load.size()).then(a.verdict.cmp(&b.verdict));
    steps.iter().copied().filter(|figures| figures.step.load.is_closed() == closed).sorted_by(order).collect()
}

/// The highest throughput of the closed loops.
pub fn peak(steps: &[&Figures]) -> Option<f64> {
    rising(steps, true).iter().filter(|figures| figures.failed == 0).map(|figures| figures.throughput).reduce(f64::max)
}

/// The most that the engine completes, if the closed loops reached that. A short step above it can pass on the slack
/// in the target, and no long one would.
pub fn ceiling(steps: &[&Figures]) -> Option<f64> {
    let mut falling = rising(steps, true).into_iter().rev().filter(|figures| figures.failed == 0);
    let most = falling.next()?;
    let half = falling.find(|figures| 2.0 * figures.step.load.size() <= most.step.load.size())?;
    let growth = (most.throughput / half.throughput).log(most.step.load.size() / half.step.load.size());
    peak(steps).filter(|_| growth < SATURATED_GROWTH)
}

/// Of one configuration's closed loops or open ones, the highest load that meets the target with no miss below it.
pub struct Limit<'a> {
    pub met: Option<&'a Figures>,
    /// The loads above that, and below the first miss, which are neither proven nor ruled out.
    pub open: Vec<&'a Figures>,
    /// The lowest that misses the target.
    pub missed: Option<&'a Figures>,
    /// Of open loops.
    pub ceiling: Option<f64>,
    /// Other programs slowed a step that the limit rests on, so a quiet machine may serve more.
    pub is_disturbed: bool,
}

impl<'a> Limit<'a> {
    pub fn new(steps: &[&'a Figures], closed: bool) -> Self {
        let (rising, ceiling) = (rising(steps, closed), ceiling(steps).filter(|_| !closed));
        let missed = rising.iter().copied().find(|figures| figures.verdict == Verdict::Missed);
        let is_possible = |figures: &&Figures| {
            figures.verdict != Verdict::Missed && ceiling.is_none_or(|most| figures.step.load.size() <= most)
        };
        let mut below = rising.into_iter().take_while(is_possible).collect_vec();
        let open = below.split_off(below.iter().rposition(|figures| figures.meets_target).map_or(0, |last| last + 1));
        let met = below.last().copied();

        let sets_ceiling = |figures: &&Figures| Some(figures.throughput) == ceiling;
        let deciding = met.into_iter().chain(missed).chain(open.iter().copied());
        let is_disturbed = deciding.chain(steps.iter().copied().filter(sets_ceiling)).any(|figures| figures.disturbed);
        Self { met, open, missed, ceiling, is_disturbed }
    }

    /// The least load that is known to be too much.
    pub fn too_much(&self) -> Option<Load> {
        let known = self.missed.map(|missed| missed.step.load).into_iter().chain(self.ceiling.map(Load::Rate));
        known.min_by(|a, b| a.size().total_cmp(&b.size())).filter(|_| !self.is_disturbed)
    }

    /// Whether no clearly higher load could meet the target.
    pub fn is_precise(&self) -> bool {
        match (self.met.map(|met| met.step.load), self.too_much()) {
            (Some(Load::Users(low)), Some(Load::Users(high))) => {
                high == low + 1 || low as f64 >= (1.0 - USERS_PRECISION) * high as f64
            }
            (Some(Load::Rate(low)), Some(Load::Rate(high))) => low >= (1.0 - RATE_PRECISION) * high,
            _ => false,
        }
    }
}
