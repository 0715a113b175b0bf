//! An engine's peak memory under load, at the target scale.

use layoutbench_results::mean;

use crate::scale::Prediction;

/// A peak is one moment's, and differs by about this factor from one step to the next.
const NOISE: f64 = 1.25;
/// Predictions from rehearsals have been up to half too high, against real loads at five times the scale.
const OVERSTATEMENT: f64 = 1.6;

/// The peaks at one measured scale.
#[derive(Debug, Clone, Copy)]
pub struct Peaks {
    pub scale: f64,
    /// With one query at a time.
    pub alone: f64,
    /// With `crowd` queries in flight at the busiest moments.
    pub loaded: f64,
    pub crowd: f64,
}

impl Peaks {
    fn with_crowd(&self, crowd: f64) -> f64 {
        let each = (self.loaded - self.alone).max(0.0) / (self.crowd - 1.0).max(1.0);
        self.alone.min(self.loaded) + each * (crowd - 1.0).max(0.0)
    }
}

/// At `scale`, with a `crowd` of queries in flight. `None` without two `measured` scales, which rise.
///
/// Memory mostly grows more slowly than the data, since scans stream and groups repeat, so it is taken for a power of
/// the scale. The interval reaches from growing no further to keeping the slope between the two largest scales.
pub fn predict(measured: &[Peaks], scale: f64, crowd: f64) -> Option<Prediction> {
    let points: Vec<_> = measured.iter().map(|peaks| (peaks.scale, peaks.with_crowd(crowd).max(1.0))).collect();
    let [.., before, last] = points[..] else { return None };
    let logs = || points.iter().map(|(scale, bytes)| (scale.ln(), bytes.ln()));
    let (mean_x, mean_y) = (mean(logs().map(|(x, _)| x))?, mean(logs().map(|(_, y)| y))?);
    let covariance = mean(logs().map(|(x, y)| (x - mean_x) * (y - mean_y)))?;
    let power = (covariance / mean(logs().map(|(x, _)| (x - mean_x).powi(2)))?).max(0.0);
    let value = (mean_y + power * (scale.ln() - mean_x)).exp();
    let straight = last.1 + (last.1 - before.1) / (last.0 - before.0) * (scale - last.0);
    // What grows in proportion to the data will not stop at once.
    let slowest = last.1 * (scale / last.0).powf((2.0 * power - 1.0).clamp(0.0, 1.0));
    Some(Prediction { value, low: (slowest / NOISE).min(value / OVERSTATEMENT), high: straight.max(value * NOISE) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at_five(loaded: impl Fn(f64) -> f64, crowd: f64) -> Prediction {
        let peaks = |scale| Peaks { scale, alone: loaded(scale) / 2.0, loaded: loaded(scale), crowd: 5.0 };
        predict(&[0.25, 0.5, 1.0].map(peaks), 5.0, crowd).unwrap()
    }

    #[test]
    fn a_power_of_the_scale_is_recovered() {
        for power in [0.0, 0.5, 1.0] {
            let found = at_five(|scale| 1e9 * scale.powf(power), 5.0);
            assert!((found.value / (1e9 * 5_f64.powf(power)) - 1.0).abs() < 1e-6, "{found:?}");
        }
    }

    #[test]
    fn a_straight_line_above_an_idle_process_is_inside_the_interval() {
        let found = at_five(|scale| 2e8 + 1e8 * scale, 5.0);
        assert!(found.low < 3e8 && found.high > 6.99e8, "{found:?}");
    }

    #[test]
    fn each_query_in_flight_adds_as_much() {
        assert_eq!([1.0, 5.0, 9.0].map(|crowd| at_five(|_| 800.0, crowd).value.round()), [400.0, 800.0, 1200.0]);
    }
}
