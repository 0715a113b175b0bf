//! From a difference to a decision.

use serde::Serialize;

use super::Difference;

/// The share of comparisons without a real change that may report one, in any query or suite.
pub(super) const FALSE_ALARMS: f64 = 0.01;

/// A sequential test calls nothing unchanged on fewer pairs, because a few can agree by luck.
pub const MIN_PAIRS: u32 = 6;

/// Past this many processes, more of them are no remedy.
const MAX_PROCESSES: u32 = 10_000;

/// What counts as a change. Sizes are fractions: 0.03 is 3%.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Rules {
    /// A smaller change is none, however certain it is.
    pub threshold: f64,
    /// A query is unchanged only once a change of this size is ruled out, and a suite at half of it.
    pub resolution: f64,
    #[serde(flatten)]
    pub design: Design,
}

/// How the samples came about.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(tag = "design", rename_all = "lowercase")]
pub enum Design {
    /// Interleaved pairs, judged after each one.
    Sequential,
    /// A number of processes that was set beforehand. The sides may lie `drift` apart without any cause.
    Fixed { drift: f64 },
}

/// What is judged, and among how many of its kind: each is a chance of a false alarm.
#[derive(Debug, Clone, Copy)]
pub enum Scope {
    Query { among: usize },
    Suite { among: usize },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Slower,
    Faster,
    Unchanged,
    Undecided,
}

/// The candidate's time over the base's, with its 95% interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Change {
    pub ratio: f64,
    pub low: f64,
    pub high: f64,
    /// On each side.
    pub processes: u32,
    /// For an undecided change: the processes on each side that would decide it, if any number would.
    pub processes_needed: Option<u32>,
    /// False when only the question whether it is faster remains, or none.
    #[serde(skip)]
    pub may_be_slower: bool,
}

impl Rules {
    pub const DEFAULT_THRESHOLD: f64 = 0.03;

    /// The rules with the finest resolution that the design reaches on a shared machine.
    pub fn new(threshold: f64, design: Design) -> Self {
        let finest: f64 = match design {
            Design::Sequential => 0.1,
            Design::Fixed { drift } => (5.0 * drift).max(0.5),
        };
        Self { threshold, resolution: finest.max(3.0 * threshold), design }
    }

    pub fn decide(&self, difference: &Difference, scope: Scope) -> Decision {
        let size = difference.mean.abs();
        let matters = size > self.threshold.ln_1p();
        if matters && self.is_significant(difference, scope) {
            return if difference.mean > 0.0 { Decision::Slower } else { Decision::Faster };
        }
        // A change that matters and looks real is pursued even below the resolution.
        let margin = self.margin(difference);
        let suspect = matters && size > margin;
        if !suspect && self.rules_out(size + margin, difference, scope) {
            Decision::Unchanged
        } else {
            Decision::Undecided
        }
    }

    /// The ratio of a query's `mean` times, if they show a slowdown beyond the resolution that its `fastest` do not.
    pub fn hidden_slowdown(&self, fastest: &Difference, mean: &Difference) -> Option<f64> {
        (mean.mean - fastest.mean.max(0.0) > self.resolution.ln_1p() && mean.mean > self.margin(mean))
            .then(|| mean.mean.exp())
    }

    /// The figures behind a decision.
    pub fn change(&self, difference: &Difference, scope: Scope) -> Change {
        let (mean, margin) = (difference.mean, self.margin(difference));
        let decision = self.decide(difference, scope);
        let undecided = decision == Decision::Undecided;
        let cleared = mean <= 0.0 && self.rules_out(mean + margin, difference, scope);
        Change {
            ratio: mean.exp(),
            low: (mean - margin).exp(),
            high: (mean + margin).exp(),
            processes: difference.processes,
            processes_needed: undecided.then(|| self.processes_needed(difference, scope)).flatten(),
            may_be_slower: decision == Decision::Slower || (undecided && !cleared),
        }
    }

    /// How far the sides may lie apart without a cause, as a logarithm.
    pub(super) fn drift(&self) -> f64 {
        match self.design {
            Design::Sequential => 0.0,
            Design::Fixed { drift } => drift.ln_1p(),
        }
    }

    fn margin(&self, difference: &Difference) -> f64 {
        difference.margin().hypot(self.drift())
    }

    /// Half of the allowed false alarms go to the queries, and half to the suites.
    fn is_significant(&self, difference: &Difference, scope: Scope) -> bool {
        let (Scope::Query { among } | Scope::Suite { among }) = scope;
        let p_value = match self.design {
            Design::Sequential => difference.sequential_p_value(),
            Design::Fixed { .. } => difference.p_value(self.drift()),
        };
        p_value <= FALSE_ALARMS / 2.0 / among as f64
    }

    /// Whether an interval that ends at `bound` stays short of the resolution.
    fn rules_out(&self, bound: f64, difference: &Difference, scope: Scope) -> bool {
        let resolution = match scope {
            Scope::Query { .. } => self.resolution,
            Scope::Suite { .. } => self.resolution / 2.0,
        };
        bound < resolution.ln_1p() && (self.design != Design::Sequential || difference.processes >= MIN_PAIRS)
    }

    fn processes_needed(&self, difference: &Difference, scope: Scope) -> Option<u32> {
        std::iter::successors(Some(difference.processes + 1), |processes| Some(processes + processes.div_ceil(10)))
            .take_while(|&processes| processes <= MAX_PROCESSES)
            .find(|&processes| self.decide(&difference.projected(processes), scope) != Decision::Undecided)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUERY: Scope = Scope::Query { among: 18 };

    /// Pairs whose ratios lie `noise` to either side of `ratio`.
    fn difference(ratio: f64, noise: f64, pairs: u32) -> Difference {
        let ratios = (0..pairs).map(|pair| ratio.ln() + if pair % 2 == 0 { noise } else { -noise }).collect();
        Difference::paired(&ratios).unwrap()
    }

    fn sequential() -> Rules {
        Rules::new(0.03, Design::Sequential)
    }

    #[test]
    fn a_change_must_be_significant_and_above_the_threshold() {
        let decide = |ratio, noise| sequential().decide(&difference(ratio, noise, 20), QUERY);
        assert_eq!(decide(1.05, 0.01), Decision::Slower);
        assert_eq!(decide(0.95, 0.01), Decision::Faster);
        assert_eq!(decide(1.02, 0.001), Decision::Unchanged);
        assert_eq!(decide(1.3, 0.5), Decision::Undecided);
    }

    #[test]
    fn noise_and_few_pairs_are_never_unchanged() {
        assert_eq!(sequential().decide(&difference(1.0, 0.5, 20), QUERY), Decision::Undecided);
        assert_eq!(sequential().decide(&difference(1.0, 0.001, 4), QUERY), Decision::Undecided);
    }

    #[test]
    fn a_likely_change_below_the_resolution_is_pursued() {
        let change = sequential().change(&difference(1.06, 0.03, 6), QUERY);
        assert!(change.high < 1.1 && change.may_be_slower);
        let needed = change.processes_needed.unwrap();
        assert_eq!(sequential().decide(&difference(1.06, 0.03, needed.next_multiple_of(2)), QUERY), Decision::Slower);
    }

    #[test]
    fn a_likely_gain_is_undecided_but_no_risk() {
        let change = sequential().change(&difference(0.9, 0.08, 8), QUERY);
        assert!(change.processes_needed.is_some() && !change.may_be_slower);
    }

    #[test]
    fn means_show_a_hidden_slowdown_only_beyond_their_noise() {
        let hidden = |noise| sequential().hidden_slowdown(&difference(1.0, 0.01, 6), &difference(2.0, noise, 6));
        assert_eq!([hidden(0.2).map(f64::round), hidden(2.0)], [Some(2.0), None]);
    }

    #[test]
    fn drift_explains_a_small_change_however_steady() {
        let rules = Rules::new(0.03, Design::Fixed { drift: 0.1 });
        assert_eq!(rules.decide(&difference(1.08, 0.001, 6), QUERY), Decision::Unchanged);
        assert_eq!(rules.decide(&difference(1.15, 0.001, 6), QUERY), Decision::Slower);
    }
}
