//! A fixed cost, plus a cost for each row, byte or file, or one that threads share.

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Line {
    pub fixed: f64,
    pub each: f64,
}

impl Line {
    /// Least squares with neither term below 0. The large points count most, since they are nearest to the target.
    pub fn fit(points: &[(f64, f64)]) -> Self {
        Self::fit_weighted(points, f64::recip)
    }

    /// The same with the `weight` that a point has for its cost.
    pub fn fit_weighted(points: &[(f64, f64)], weight: fn(f64) -> f64) -> Self {
        let sum = |term: &dyn Fn(f64, f64) -> f64| points.iter().map(|&(x, y)| term(x, y) * weight(y)).sum::<f64>();
        let total = sum(&|_, _| 1.0);
        let (mean_x, mean_y) = (sum(&|x, _| x) / total, sum(&|_, y| y) / total);
        let spread = sum(&|x, _| (x - mean_x).powi(2));
        let each = sum(&|x, y| (x - mean_x) * (y - mean_y)) / spread;
        if spread <= 1e-12 * total * mean_x * mean_x || each <= 0.0 {
            Self { fixed: mean_y, each: 0.0 }
        } else if each * mean_x > mean_y {
            Self { fixed: 0.0, each: sum(&|x, y| x * y) / sum(&|x, _| x * x) }
        } else {
            Self { fixed: mean_y - each * mean_x, each }
        }
    }

    /// Through `last`, at the slope from `before`, or level if that does not rise.
    pub fn through(before: (f64, f64), last: (f64, f64)) -> Self {
        let each = if last.0 > before.0 { ((last.1 - before.1) / (last.0 - before.0)).max(0.0) } else { 0.0 };
        Self { fixed: last.1 - each * last.0, each }
    }

    pub fn at(&self, x: f64) -> f64 {
        self.fixed + self.each * x
    }
}
