//! The test for curvature: whether a fixed cost plus a power of the size fits clearly better than a line.

use super::line::Line;

/// The powers that are tried, in twentieths: from a fourth root to a cube.
const TWENTIETHS: std::ops::RangeInclusive<u8> = 5..=60;
/// A power is ruled out if it misfits by this many variances more than the best: two standard deviations.
const RULED_OUT: f64 = 4.0;
/// A join can be quadratic. A steeper cost is only reckoned with if it fits best.
pub const USUAL_STEEPEST: f64 = 2.0;
/// The power that fits best can be too low by this much.
const POWER_DOUBT: f64 = 0.25;

#[derive(Debug, Clone, Copy)]
pub struct Curve {
    pub power: f64,
    /// Sizes count in this unit, so that their powers stay near 1.
    unit: f64,
    line: Line,
    /// The sum of the squared relative errors.
    misfit: f64,
}

impl Curve {
    pub fn at(&self, x: f64) -> f64 {
        self.line.at((x / self.unit).powf(self.power))
    }
}

/// The curves that the points allow, when a line is not among them.
#[derive(Debug, Clone, Copy)]
pub struct Bend {
    pub best: Curve,
    /// The nearest to a line.
    pub mildest: Curve,
    /// The furthest from one.
    pub strongest: Curve,
}

impl Bend {
    /// `noise` is the relative standard error of a point.
    pub fn find(points: &[(f64, f64)], noise: f64) -> Option<Self> {
        let mut curves = curves(points);
        let best = best_of(&curves)?;
        curves.retain(|curve| curve.misfit <= best.misfit + RULED_OUT * noise * noise);
        curves.retain(|curve| curve.power <= (best.power + POWER_DOUBT).max(USUAL_STEEPEST));
        match (*curves.first()?, *curves.last()?) {
            (least, most) if least.power > 1.0 => Some(Self { best, mildest: least, strongest: most }),
            (least, most) if most.power < 1.0 => Some(Self { best, mildest: most, strongest: least }),
            _ => None,
        }
    }

    pub fn is_upward(&self) -> bool {
        self.best.power > 1.0
    }
}

/// The relative scatter of the points around the best curve. Three points lie on one, so it takes a fourth.
pub fn scatter(points: &[(f64, f64)]) -> Option<f64> {
    let spare_points = points.len().saturating_sub(3);
    let best = best_of(&curves(points))?;
    (spare_points > 0).then(|| (best.misfit / spare_points as f64).sqrt())
}

fn best_of(curves: &[Curve]) -> Option<Curve> {
    curves.iter().copied().min_by(|a, b| a.misfit.total_cmp(&b.misfit))
}

/// One for each power, from the lowest. There are none unless the sizes grow.
fn curves(points: &[(f64, f64)]) -> Vec<Curve> {
    let &[(first, _), _, .., (unit, _)] = points else { return Vec::new() };
    if first < 0.0 || unit <= first {
        return Vec::new();
    }
    let fit = |twentieths: u8| {
        let power = f64::from(twentieths) / 20.0;
        let raised: Vec<_> = points.iter().map(|&(x, y)| ((x / unit).powf(power), y)).collect();
        let line = Line::fit_weighted(&raised, |y| y.powi(-2));
        Curve { power, unit, line, misfit: raised.iter().map(|&(x, y)| (line.at(x) / y - 1.0).powi(2)).sum() }
    };
    TWENTIETHS.map(fit).collect()
}
