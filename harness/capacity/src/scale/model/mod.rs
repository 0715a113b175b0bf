//! A measured cost carried on to a target: a line, checked against a held-out point and tested for curvature.

use layoutbench_results::{mean, median};
use serde::Serialize;

use super::bounds::bounds;
use super::curve::{Bend, scatter};
use super::line::Line;

/// A fit that misses the held-out point by more than this share predicts nothing.
pub const POOR_ERROR: f64 = 0.5;
/// 90% of a normal distribution lies within this many standard deviations.
const Z_90: f64 = 1.645;
/// Half of it lies within this many.
const Z_50: f64 = 0.674;
/// A time that is predicted better than this is so by luck.
const LEAST_ERROR: f64 = 0.05;
/// Points that agree better than this do so by luck.
const LEAST_NOISE: f64 = 0.01;
/// Errors are relative, so a cost of 0 counts as this.
const LEAST_COST: f64 = 1e-9;

/// A value with its 90% interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Prediction {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Prediction {
    /// `error` is the logarithm of what the model missed by over one step, and `reach` the distance in such steps.
    ///
    /// A bend that the model lacks goes the same way in each step, so the misses add up, and do not average out.
    pub fn new(value: f64, error: f64, reach: f64) -> Self {
        let margin = (Z_90 * error.abs() * reach).exp();
        Self { value, low: value / margin, high: value * margin }
    }

    /// The same value, in an interval that also holds `other`'s.
    pub fn covering(self, other: Self) -> Self {
        Self { value: self.value, low: self.low.min(other.low), high: self.high.max(other.high) }
    }
}

/// How many times as far as the step to the held-out point the `target` lies beyond that point, and at least once.
pub fn reach(before: f64, held_out: f64, target: f64) -> f64 {
    let steps = (target / held_out).ln() / (held_out / before).ln();
    if steps.is_finite() { steps.max(1.0) } else { 1.0 }
}

/// Whether a prediction is too far off, in either direction, when it is `1 + error` times the truth.
pub fn is_poor(error: f64) -> bool {
    error.ln_1p().abs() > POOR_ERROR.ln_1p()
}

/// Measured costs at some sizes, and the size to predict for. The last point is the nearest to it.
pub struct Series {
    pub points: Vec<(f64, f64)>,
    pub target: f64,
}

/// What is known of a series beyond its points.
#[derive(Debug, Clone, Copy, Default)]
pub struct Knowledge {
    /// The relative standard error of a point, from its samples.
    pub noise: Option<f64>,
    /// The distance to the target in steps, if the sizes do not tell it.
    pub reach: Option<f64>,
    /// The work is the same at every size, so a slope counts only as far as it stands out from the noise.
    pub is_level: bool,
}

/// What a series comes to at its target.
///
/// [`Forecast::at_target`] gives the `value`, `low` and `high` there: the `prediction`, or the wider `bounds` if the
/// model was `declined`. It is `None` only for a series without points, or a declined one whose sizes fall.
#[derive(Debug, Clone, Serialize)]
pub struct Forecast {
    /// Each is the rows, the files or one over the threads, and the cost.
    pub points: Vec<(f64, f64)>,
    pub target: f64,
    /// Fitted to all points.
    pub line: Option<Line>,
    /// The power of the size that the cost follows, if it is clearly not 1.
    pub power: Option<f64>,
    /// By what share a fit to the other points overshot the last.
    pub held_out_error: Option<f64>,
    pub prediction: Option<Prediction>,
    /// Why there is no prediction.
    pub declined: Option<&'static str>,
    /// From no growth to the steepest that was seen, continued. They hold the prediction's interval.
    pub bounds: Option<Prediction>,
}

impl Forecast {
    pub fn at_target(&self) -> Option<Prediction> {
        self.prediction.or(self.bounds)
    }

    /// Widens the interval and the bounds to hold `other`.
    pub fn cover(&mut self, other: Prediction) {
        self.prediction = self.prediction.map(|found| found.covering(other));
        self.bounds = self.bounds.map(|found| found.covering(other));
    }
}

/// The series are of one configuration. One held-out point says little, so no interval is narrower than all suggest.
pub fn forecasts(all: Vec<Series>) -> Vec<Forecast> {
    forecasts_knowing(all.into_iter().map(|series| (series, Knowledge::default())).collect())
}

pub fn forecasts_knowing(mut all: Vec<(Series, Knowledge)>) -> Vec<Forecast> {
    all.iter_mut().flat_map(|(series, _)| &mut series.points).for_each(|point| point.1 = point.1.max(LEAST_COST));
    let usual_noise = median(all.iter().filter_map(|(series, _)| scatter(&series.points))).map(|half| half / Z_50);
    let noise = |known: &Knowledge| {
        known.noise.into_iter().chain(usual_noise).reduce(f64::max).unwrap_or(LEAST_ERROR).max(LEAST_NOISE)
    };
    let errors = all.iter().filter_map(|(series, known)| series.held_out_error(known.is_level, noise(known)));
    let squares = errors.filter(|&error| !is_poor(error)).map(|error| error.ln_1p().powi(2));
    let usual_error = mean(squares).unwrap_or(0.0).sqrt().max(LEAST_ERROR);
    all.into_iter().map(|(series, known)| series.forecast(known, usual_error, noise(&known))).collect()
}

/// A level line is turned towards the horizontal by the share of its slope that the `noise` explains.
fn fit(points: &[(f64, f64)], is_level: bool, noise: f64) -> Line {
    let fitted = Line::fit(points);
    let middle = mean(points.iter().map(|point| point.0)).unwrap_or(0.0);
    let spread: f64 = points.iter().map(|point| (point.0 - middle).powi(2)).sum();
    if !is_level || fitted.each <= 0.0 || spread <= 0.0 {
        return fitted;
    }
    let slope_error = noise * fitted.at(middle) / spread.sqrt();
    let each = fitted.each * (1.0 - (Z_90 * slope_error / fitted.each).powi(2)).max(0.0);
    Line { fixed: fitted.at(middle) - each * middle, each }
}

impl Series {
    fn held_out_error(&self, is_level: bool, noise: f64) -> Option<f64> {
        let (&(x, y), others) = self.points.split_last().filter(|(_, others)| others.len() >= 2)?;
        Some(fit(others, is_level, noise).at(x) / y - 1.0)
    }

    fn forecast(self, known: Knowledge, usual_error: f64, noise: f64) -> Forecast {
        let held_out_error = self.held_out_error(known.is_level, noise);
        let bend = Bend::find(&self.points, noise);
        let line = (self.points.len() >= 2).then(|| fit(&self.points, known.is_level, noise));
        let is_missed = held_out_error.is_some_and(is_poor);
        // Reads that stay the same are a check of their own.
        let is_checked = held_out_error.is_some() || known.is_level;
        let outcome = match (&self.points[..], line) {
            ([], _) => Err("it did not complete at every point"),
            ([.., before, last], _) if before.0 == last.0 && last.0 != self.target => {
                Err("its tables grow only beyond the measured scales")
            }
            _ if is_missed && bend.is_some_and(|bend| bend.is_upward()) => Err("its cost rises faster than its data"),
            _ if is_missed => Err("the fit missed the held-out point"),
            (&[.., before, last], Some(line)) if is_checked => {
                let error = held_out_error.unwrap_or(0.0).ln_1p().abs().max(usual_error);
                let reach = known.reach.unwrap_or_else(|| reach(before.0, last.0, self.target));
                Ok(self.predict(line, bend, [before, last], error, reach))
            }
            _ => Err("a check needs a third point"),
        };
        let (prediction, declined) = (outcome.ok(), outcome.err());
        let bounds = bounds(&self.points, self.target).map(|found| {
            let high = bend.map_or(found.high, |bend| bend.strongest.at(self.target).max(found.high));
            let margin = (Z_90 * usual_error).exp();
            let found = Prediction { value: found.value, low: found.low / margin, high: high * margin };
            prediction.map_or(found, |prediction| prediction.covering(found))
        });
        let Self { points, target } = self;
        let power = bend.map(|bend| bend.best.power);
        Forecast { points, target, line, power, held_out_error, prediction, declined, bounds }
    }

    fn predict(&self, line: Line, bend: Option<Bend>, ends: [(f64, f64); 2], error: f64, reach: f64) -> Prediction {
        let [before, last] = ends;
        let around = |value: f64| Prediction::new(value, error, reach);
        let mut straight = around(line.at(self.target));
        // A slope too small to show through the error still adds up over a long way.
        let spans = ((self.target - last.0) / (last.0 - self.points[0].0).abs().max(1.0)).max(0.0);
        straight.high = straight.high.max(Line::fit(&self.points).at(self.target) + Z_90 * error * last.1 * spans);
        let Some(bend) = bend else { return straight };
        let value = if bend.is_upward() {
            bend.mildest.at(self.target)
        } else {
            // A cost bends down while threads and batches fill up. Once they are full, it goes on straight.
            Line::through(before, last).at(self.target)
        };
        around(value).covering(straight).covering(Prediction::new(bend.strongest.at(self.target), error, 1.0))
    }
}

#[cfg(test)]
mod tests;
