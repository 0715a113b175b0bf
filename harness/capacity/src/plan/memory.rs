//! An engine's peak memory under load, at the target scale.

use itertools::Itertools;
use layoutbench_results::mean;

use crate::scale::{Line, Prediction};

/// A peak is one moment's, and differs by about this factor from one step to the next.
const NOISE: f64 = 1.25;
/// A power that is this small grows like its logarithm.
const LEAST_POWER: f64 = 0.01;
/// Work that rises by less from one scale to the next is too little to show how memory follows it.
const LEAST_RISE: f64 = 1.3;
/// Work that rises this many times as fast as the scale is that of other queries, whose dates the smaller one lacks.
const JUMP: f64 = 2.0;
/// Of the work: how the memory of a mix of scans and groupings has grown, on DataFusion and DuckDB.
const USUAL_POWER: f64 = 0.25;

/// The peaks at one measured scale.
#[derive(Debug, Clone, Copy)]
pub struct Peaks {
    pub scale: f64,
    /// The mix's CPU time.
    pub work: f64,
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

/// For a mix that takes `work`, with a `crowd` of queries in flight. The scales of `measured` rise.
pub fn predict(measured: &[Peaks], work: f64, crowd: f64) -> Option<Prediction> {
    let points = measured.iter().map(|peaks| (peaks.work, peaks.with_crowd(crowd).max(1.0))).collect_vec();
    let is_steady = |(before, after): (&Peaks, &Peaks)| {
        (LEAST_RISE..=JUMP * after.scale / before.scale).contains(&(after.work / before.work))
    };
    if measured.len() >= 2 && measured.iter().tuple_windows().all(is_steady) {
        return extend(&points, work);
    }
    let &(last_work, bytes) = points.last()?;
    let times = (work / last_work).max(1.0);
    Some(Prediction { value: bytes * times.powf(USUAL_POWER), low: bytes / NOISE, high: bytes * times * NOISE })
}

/// Memory that has grown in proportion to the data, as a join's does, will go on so. Memory that has grown more slowly
/// is levelling off, since scans stream and groups repeat. So the measured power of the work is squared, which leaves a
/// proportion as it is. The interval reaches from levelling off sooner to keeping the slope of the last step.
fn extend(points: &[(f64, f64)], work: f64) -> Option<Prediction> {
    let [.., before, last] = points[..] else { return None };
    let fit = |transform: &dyn Fn(f64, f64) -> (f64, f64)| {
        least_squares(&points.iter().map(|&(size, bytes)| transform(size / last.0, bytes)).collect_vec())
    };
    let power = fit(&|size, bytes| (size.ln(), bytes.ln()))?.each;
    let with_power = |power: f64| {
        let power = power.max(LEAST_POWER);
        Some(fit(&|size, bytes| (size.powf(power), bytes))?.at((work / last.0).powf(power)))
    };
    let value = with_power(power * power.min(1.0))?;
    let low = with_power((2.0 * power - 1.0).min(1.0))?.min(value) / NOISE;
    Some(Prediction { value, low, high: Line::through(before, last).at(work).max(value * NOISE) })
}

/// Level where the points fall.
fn least_squares(points: &[(f64, f64)]) -> Option<Line> {
    let (mean_x, mean_y) = (mean(points.iter().map(|(x, _)| *x))?, mean(points.iter().map(|(_, y)| *y))?);
    let covariance = mean(points.iter().map(|(x, y)| (x - mean_x) * (y - mean_y)))?;
    let each = (covariance / mean(points.iter().map(|(x, _)| (x - mean_x).powi(2)))?).max(0.0);
    Some(Line { fixed: mean_y - each * mean_x, each })
}

#[cfg(test)]
mod tests {
    use itertools::izip;

    use super::*;

    fn at_five(loaded: impl Fn(f64) -> f64, crowd: f64) -> Prediction {
        let peaks = |scale| Peaks { scale, work: scale, alone: loaded(scale) / 2.0, loaded: loaded(scale), crowd: 5.0 };
        predict(&[0.25, 0.5, 1.0].map(peaks), 5.0, crowd).unwrap()
    }

    #[test]
    fn a_level_a_proportion_and_a_square_go_on() {
        for power in [0.0, 1.0, 2.0] {
            let found = at_five(|scale| 1e9 * scale.powf(power), 5.0);
            assert!((found.value / (1e9 * 5_f64.powf(power)) - 1.0).abs() < 1e-6, "{found:?}");
        }
    }

    /// DataFusion and DuckDB on `events` under eight users, in MB: at the scales 0.25, 0.5 and 1, and then at 5.
    #[test]
    fn slower_growth_levels_off() {
        for (measured, real) in [([434.0, 571.0, 836.0], 1571.0), ([265.0, 392.0, 562.0], 1022.0)] {
            let found = at_five(|scale| measured[(scale * 4.0).log2().round() as usize], 5.0);
            assert!((found.value / real - 1.0).abs() < 0.1 && found.low < real && real < found.high, "{found:?}");
        }
    }

    #[test]
    fn scales_that_lack_the_dates_of_queries_or_add_little_work_show_no_growth() {
        for work in [[0.04, 0.06, 0.4], [0.32, 0.35, 0.4]] {
            let peaks = izip!([0.25, 0.5, 1.0], work, [200.0, 210.0, 900.0]).map(|(scale, work, loaded)| Peaks {
                scale,
                work,
                alone: 100.0,
                loaded,
                crowd: 5.0,
            });
            let Prediction { value, low, high } = predict(&peaks.collect_vec(), 0.8, 5.0).unwrap();
            assert_eq!([value, low, high].map(f64::round), [1070.0, 720.0, 2250.0]);
        }
    }

    #[test]
    fn a_straight_line_above_an_idle_process_is_inside_the_interval() {
        let found = at_five(|scale| 2e8 + 1e8 * scale, 5.0);
        assert!(found.low < 3.1e8 && found.high > 6.99e8, "{found:?}");
    }

    #[test]
    fn each_query_in_flight_adds_as_much() {
        assert_eq!([1.0, 5.0, 9.0].map(|crowd| at_five(|_| 800.0, crowd).value.round()), [400.0, 800.0, 1200.0]);
    }
}
