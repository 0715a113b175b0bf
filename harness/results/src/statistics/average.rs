//! Averages, each `None` for no values.

pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0_usize), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / count as f64)
}

/// The average in which doubling any one value has the same effect, so that long queries do not drown out short ones.
pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    mean(values.into_iter().map(f64::ln)).map(f64::exp)
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    let (last, mut nth) = (values.len().checked_sub(1)?, |n| *values.select_nth_unstable_by(n, f64::total_cmp).1);
    Some(nth(last / 2).midpoint(nth(last.div_ceil(2))))
}
