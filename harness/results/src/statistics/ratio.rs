//! Whether one latency differs from another.

use super::{Estimate, Interval};

/// A factor below this is no difference, however sure: builds and machines differ by as much.
pub const SMALLEST_DIFFERENCE: f64 = 1.03;
/// A run that could have missed a factor this large cannot say that there is no difference.
const UNMISTAKABLE: f64 = 2.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Faster,
    Slower,
    NoMeasurableDifference,
    /// The interval allows no difference, and also a twofold one.
    TooNoisy,
    /// One side has a single round, so its noise is unknown.
    Untested,
}

/// A base's latency divided by a candidate's: above 1 when the candidate is faster.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Speedup {
    pub factor: f64,
    pub interval: Option<Interval>,
}

impl Speedup {
    /// `risk` is this comparison's share of the chance that noise passes for a difference.
    pub fn new(base: &Estimate, candidate: &Estimate, risk: f64) -> Self {
        let ratio = base.over(candidate);
        Self { factor: ratio.value(), interval: ratio.interval_at(risk) }
    }

    pub fn verdict(&self) -> Verdict {
        match self.interval {
            None => Verdict::Untested,
            Some(interval) if interval.low > 1.0 && self.factor >= SMALLEST_DIFFERENCE => Verdict::Faster,
            Some(interval) if interval.high < 1.0 && self.factor <= 1.0 / SMALLEST_DIFFERENCE => Verdict::Slower,
            Some(interval) if interval.high.max(interval.low.recip()) > UNMISTAKABLE => Verdict::TooNoisy,
            Some(_) => Verdict::NoMeasurableDifference,
        }
    }

    pub fn is_measurable(&self) -> bool {
        matches!(self.verdict(), Verdict::Faster | Verdict::Slower)
    }

    /// The factor in whichever direction, so at least 1.
    pub fn size(&self) -> f64 {
        self.factor.max(self.factor.recip())
    }
}
