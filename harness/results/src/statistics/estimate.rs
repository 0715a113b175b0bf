//! A geometric mean with its uncertainty.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::mean;

/// How many degrees of freedom the noise of other configurations can add to an estimate's own. With more, false
/// findings exceed their allowance where an engine's configurations are unequally noisy.
const BORROWED_FREEDOM: f64 = 4.0;
/// Chance alone often puts the variance of a few rounds this many times above the truth.
const ALIKE: f64 = 3.0;
/// Rounds that agree to better than half a percent do so by luck, or by a coarse clock.
const LEAST_VARIANCE: f64 = 0.005 * 0.005;
/// Student's t is as good as normal from here on.
const MOST_FREEDOM: f64 = 1000.0;
/// A factor of a million: wider intervals say no more, and would overflow.
const WIDEST_MARGIN: f64 = 13.8;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

/// A positive quantity. Timing noise is multiplicative, so all arithmetic is on logarithms.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    log: f64,
    /// `None` after one round.
    noise: Option<Noise>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Noise {
    variance: f64,
    freedom: f64,
}

/// How logarithms scatter, each around the mean of its own group.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Scatter {
    squares: f64,
    freedom: f64,
}

impl Estimate {
    /// The geometric mean of one value for each round.
    pub fn of_rounds(rounds: &[f64]) -> Option<Self> {
        Self::among(rounds, Scatter::default())
    }

    /// Three rounds say little about their own noise, so it is blended with that of `peers`: the same quantity in
    /// other configurations. The blend only ever raises the variance.
    pub(super) fn among(rounds: &[f64], peers: Scatter) -> Option<Self> {
        let log = mean(rounds.iter().map(|value| value.ln()))?;
        let noise = Scatter::of(rounds).noise().map(|own| {
            let round = peers.noise().map_or(own, |peers| own.blend(peers));
            Noise { variance: round.variance.max(LEAST_VARIANCE) / rounds.len() as f64, ..round }
        });
        Some(Self { log, noise })
    }

    pub fn value(&self) -> f64 {
        self.log.exp()
    }

    /// The 95% confidence interval.
    pub fn interval(&self) -> Option<Interval> {
        self.interval_at(0.05)
    }

    /// The interval that misses the true value with probability `risk`.
    pub fn interval_at(&self, risk: f64) -> Option<Interval> {
        let noise = self.noise?;
        let student = StudentsT::new(0.0, 1.0, noise.freedom.min(MOST_FREEDOM)).ok()?;
        let margin = (-student.inverse_cdf(risk / 2.0) * noise.variance.sqrt()).min(WIDEST_MARGIN);
        Some(Interval { low: (self.log - margin).exp(), high: (self.log + margin).exp() })
    }

    /// This estimate divided by an independent one, with Welch's degrees of freedom.
    pub fn over(&self, other: &Self) -> Self {
        let noise = self.noise.zip(other.noise).map(|(a, b)| {
            let variance = a.variance + b.variance;
            let freedom = variance.powi(2) / (a.variance.powi(2) / a.freedom + b.variance.powi(2) / b.freedom);
            Noise { variance, freedom }
        });
        Self { log: self.log - other.log, noise }
    }
}

impl Scatter {
    fn of(group: &[f64]) -> Self {
        let logs = group.iter().map(|value| value.ln());
        let centre = mean(logs.clone()).unwrap_or(0.0);
        Self { squares: logs.map(|log| (log - centre).powi(2)).sum(), freedom: group.len().saturating_sub(1) as f64 }
    }

    pub fn with(self, group: &[f64]) -> Self {
        let own = Self::of(group);
        Self { squares: self.squares + own.squares, freedom: self.freedom + own.freedom }
    }

    pub fn without(self, group: &[f64]) -> Self {
        let own = Self::of(group);
        Self { squares: self.squares - own.squares, freedom: self.freedom - own.freedom }
    }

    fn noise(self) -> Option<Noise> {
        (self.freedom > 0.0).then(|| Noise { variance: self.squares / self.freedom, freedom: self.freedom })
    }
}

impl Noise {
    fn blend(self, peers: Self) -> Self {
        let borrowed = peers.freedom.min(BORROWED_FREEDOM);
        let blended = (self.variance * self.freedom + peers.variance * borrowed) / (self.freedom + borrowed);
        // Much quieter peers know that much less about this configuration's noise.
        let likeness = (ALIKE * peers.variance.max(LEAST_VARIANCE) / self.variance).min(1.0).powi(2);
        Self { variance: blended.max(self.variance), freedom: self.freedom + borrowed * likeness }
    }
}
