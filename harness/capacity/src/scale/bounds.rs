//! What can be said of a cost without a model.

use super::curve::USUAL_STEEPEST;
use super::line::Line;
use super::model::Prediction;

/// From no growth to the steepest that was seen, continued. The value continues the last step.
///
/// `None` if there are no points, or if the target lies before the last.
pub fn bounds(points: &[(f64, f64)], target: f64) -> Option<Prediction> {
    let (&last, earlier) = points.split_last()?;
    if target < last.0 {
        return None;
    }
    let times = if last.0 > 0.0 { target / last.0 } else { 1.0 };
    let Some(&before) = earlier.iter().rfind(|point| point.0 < last.0) else {
        // Nothing has grown yet, so the cost may stay or follow the size.
        return Some(Prediction { value: last.1 * times.sqrt(), low: last.1, high: last.1 * times });
    };
    let steps = points.iter().zip(&points[1..]).filter(|(from, to)| 0.0 < from.0 && from.0 < to.0);
    let power = steps.map(|(from, to)| (to.1 / from.1).log(to.0 / from.0)).fold(0.0, f64::max);
    let by_power = last.1 * times.powf(power.min(USUAL_STEEPEST));
    let high = earlier.iter().map(|&point| Line::through(point, last).at(target)).fold(by_power, f64::max);
    // The last point may itself be a disturbed one.
    Some(Prediction { value: Line::through(before, last).at(target), low: last.1.min(before.1), high })
}
