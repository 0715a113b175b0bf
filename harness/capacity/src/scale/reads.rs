//! What a query's cost is modelled by. Its reads have no timing noise, so they tell best how its work grows.

use serde::Serialize;

use super::line::Line;
use super::model::{Forecast, Knowledge, Prediction, Series, reach};

/// Reads within this share of each other are the same work.
const SAME_WORK: f64 = 0.2;
/// Reads that miss the line through the earlier ones by more than this share may not keep their slope.
const UNSTEADY: f64 = 0.15;
/// A time that is carried on unchanged can still be this share of what was measured.
const LOWEST_LEVEL: f64 = 0.7;

/// A query at one scale.
#[derive(Debug, Clone, Copy)]
pub struct Measured {
    /// Of its tables that grow.
    pub rows: f64,
    /// Of its tables.
    pub files: f64,
    pub bytes_read: Option<f64>,
    pub files_read: Option<f64>,
    pub cost: f64,
}

/// Its tables at the target scale.
#[derive(Debug, Clone, Copy)]
pub struct Size {
    pub rows: f64,
    pub files: f64,
}

/// What the line of a forecast has a cost for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// Each row of the tables that grow.
    Rows,
    /// Each byte that the query reads.
    BytesRead,
    /// Each file of the tables, read or not.
    Files,
}

/// How one query's cost is to be carried on.
pub struct Approach {
    pub basis: Basis,
    pub known: Knowledge,
    /// At the target, where the engine counts them.
    pub bytes_read: Option<f64>,
    /// By what share a line through the earlier reads overshot the last.
    reads_error: f64,
}

impl Approach {
    /// `points` are from the smallest scale.
    pub fn choose(points: &[Measured], target: Size) -> (Self, Series) {
        let by_rows = Self { basis: Basis::Rows, known: Knowledge::default(), bytes_read: None, reads_error: 0.0 };
        let &[.., before, last] = points else { return (by_rows, series(points, |it| it.rows, target.rows)) };
        let known = Knowledge { reach: Some(reach(before.rows, last.rows, target.rows)), ..Knowledge::default() };
        // A few partitions that were empty before do not count.
        let has_more_files = last.files / before.files > (last.rows / before.rows).sqrt();
        let bytes = Reads::of(points, |point| point.bytes_read, target.rows);
        // The same number of files is the same work only if the new rows went into other files.
        let files = if has_more_files { Reads::of(points, |point| point.files_read, target.rows) } else { None };
        let bytes_read = bytes.as_ref().map(|bytes| bytes.at_target);

        if let Some(level) = bytes.as_ref().or(files.as_ref()).map(Reads::level_points).filter(|&count| count >= 2) {
            let (same_work, known) = (&points[points.len() - level..], Knowledge { is_level: true, ..known });
            return if has_more_files {
                let approach = Self { basis: Basis::Files, known, bytes_read, ..by_rows };
                (approach, series(same_work, |point| point.files, target.files))
            } else {
                (Self { known, bytes_read, ..by_rows }, series(same_work, |point| point.rows, target.rows))
            };
        }
        match bytes {
            Some(bytes) if bytes.is_growing() => {
                let approach = Self { basis: Basis::BytesRead, known, bytes_read, reads_error: bytes.held_out_error() };
                (approach, bytes.against(points))
            }
            _ => (by_rows, series(points, |point| point.rows, target.rows)),
        }
    }

    /// Reads that grew over twice as fast as a history did belong to dates that only the largest scale reached. Such a
    /// query will most likely read no more of a longer history, though its dates could go further back.
    pub fn allow_for_fixed_dates(&mut self, points: &[Measured], forecast: &mut Forecast) {
        let (&[.., before, last], Some(found)) = (points, forecast.at_target()) else { return };
        let reads = |point: Measured| point.bytes_read.or(point.files_read);
        let Some((earlier, latest)) = reads(before).zip(reads(last)) else { return };
        if 2.0 * earlier / before.rows < latest / last.rows {
            forecast.bounds =
                Some(Prediction { value: last.cost, low: LOWEST_LEVEL * last.cost, high: found.high.max(last.cost) });
            (forecast.prediction, forecast.declined) = (None, Some("only the largest scale holds its dates"));
            self.bytes_read = last.bytes_read;
        }
    }

    /// Reads that have changed their slope may stop growing, as at the start of a query's dates, or rise further.
    pub fn allow_for_unsteady_reads(&self, forecast: &mut Forecast) {
        let (Some(found), Some(bounds)) = (forecast.at_target(), forecast.bounds) else { return };
        if self.reads_error.abs() > UNSTEADY {
            let rise = (1.0 + self.reads_error.clamp(-0.5, 0.0)).powf(-self.known.reach.unwrap_or(1.0));
            forecast.cover(Prediction { low: bounds.low, high: found.value * rise, ..found });
        }
    }
}

fn series(points: &[Measured], size: fn(&Measured) -> f64, target: f64) -> Series {
    Series { points: points.iter().map(|point| (size(point), point.cost)).collect(), target }
}

/// Bytes or files that were read, against the rows.
struct Reads {
    earlier: Vec<(f64, f64)>,
    last: (f64, f64),
    at_target: f64,
}

impl Reads {
    /// `None` if the engine does not count them, or if the tables did not grow in the last step.
    fn of(points: &[Measured], read: fn(&Measured) -> Option<f64>, target_rows: f64) -> Option<Self> {
        let mut earlier: Vec<_> = points.iter().map(|point| Some((point.rows, read(point)?))).collect::<Option<_>>()?;
        let (last, before) = (earlier.pop()?, *earlier.last()?);
        // The same rows can take one row group more or less, which is no growth.
        let most = earlier.iter().map(|point| point.1).fold(0.0, f64::max);
        let at_target = Line::through((before.0, most), last).at(target_rows);
        (last.1 > 0.0 && last.0 > before.0).then_some(Self { earlier, last, at_target })
    }

    /// How many of the last points read as much as the target will.
    fn level_points(&self) -> usize {
        let reads = self.earlier.iter().chain([&self.last]).map(|point| point.1);
        reads.rev().take_while(|read| (read / self.at_target - 1.0).abs() <= SAME_WORK).count()
    }

    fn is_growing(&self) -> bool {
        self.at_target > self.last.1 && self.earlier.is_sorted_by_key(|point| point.1)
    }

    fn held_out_error(&self) -> f64 {
        let &[.., first, before] = &self.earlier[..] else { return 0.0 };
        Line::through(first, before).at(self.last.0) / self.last.1 - 1.0
    }

    /// What is read at any scale, such as a dimension, is left to the fixed cost. It may be cheaper than the rest.
    fn against(&self, points: &[Measured]) -> Series {
        let always = self.earlier.first().map_or(0.0, |&first| Line::through(first, self.last).fixed.max(0.0));
        let sizes = self.earlier.iter().chain([&self.last]).map(|point| point.1 - always);
        Series { points: sizes.zip(points.iter().map(|point| point.cost)).collect(), target: self.at_target - always }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scale::model::forecasts_knowing;

    /// At scale 40, from a history of scales 1 to 8 with 30 files at scale 1.
    fn predict(read: impl Fn(f64) -> [Option<f64>; 2], cost: impl Fn(f64) -> f64) -> (Basis, Prediction) {
        let points = [1.0, 2.0, 4.0, 8.0].map(|scale| {
            let [bytes_read, files_read] = read(scale);
            Measured { rows: 1000.0 * scale, files: 30.0 * scale, bytes_read, files_read, cost: cost(scale) }
        });
        let (approach, series) = Approach::choose(&points, Size { rows: 40_000.0, files: 1200.0 });
        let mut forecast =
            forecasts_knowing(vec![(series, Knowledge { noise: Some(0.05), ..approach.known })]).remove(0);
        approach.allow_for_unsteady_reads(&mut forecast);
        (approach.basis, forecast.prediction.unwrap())
    }

    #[track_caller]
    fn assert_near((basis, found): (Basis, Prediction), expected: (Basis, f64)) {
        assert!(basis == expected.0 && (found.value / expected.1 - 1.0).abs() < 0.05, "{basis:?}: {found:?}");
    }

    #[test]
    fn a_query_of_recent_days_stays_flat_apart_from_the_cost_of_files() {
        for read in [[Some(500.0), Some(3.0)], [None, Some(3.0)]] {
            assert_near(predict(|_| read, |scale| if scale < 8.0 { 1.0 } else { 1.08 }), (Basis::Files, 1.0));
            assert_near(predict(|_| read, |scale| 1.0 + scale / 2.0), (Basis::Files, 21.0));
        }
    }

    #[test]
    fn a_query_stops_growing_once_the_history_holds_its_dates() {
        let days = |scale: f64| scale.min(4.0);
        assert_near(predict(|scale| [Some(100.0 * days(scale)), None], days), (Basis::Files, 4.0));
        let days = |scale: f64| scale.min(5.0);
        let (basis, found) = predict(|scale| [Some(100.0 * days(scale)), None], days);
        assert!(basis == Basis::BytesRead && found.low <= 5.0 && found.value < 15.0, "{found:?}");
    }

    #[test]
    fn a_scan_follows_its_bytes_or_else_its_rows() {
        assert_near(predict(|scale| [Some(9000.0 + 100.0 * scale), None], |scale| scale), (Basis::BytesRead, 40.0));
        for read in [[None, None], [Some(0.0), None]] {
            assert_near(predict(|_| read, |scale| scale), (Basis::Rows, 40.0));
        }
    }

    #[test]
    fn the_same_number_of_larger_files_is_more_work() {
        let points = [(1.0, 28.0), (2.0, 29.0), (4.0, 30.0)].map(|(rows, files)| Measured {
            rows,
            files,
            bytes_read: None,
            files_read: Some(3.0),
            cost: rows,
        });
        let (approach, _) = Approach::choose(&points, Size { rows: 40.0, files: 33.0 });
        assert!(approach.basis == Basis::Rows && !approach.known.is_level);
    }

    #[test]
    fn a_query_of_the_oldest_dates_grows_no_further_than_a_full_scan_does() {
        let predicted = |bytes: [f64; 3]| {
            let point = |(days, bytes): (f64, f64)| Measured {
                rows: days * 1e5,
                files: days,
                bytes_read: Some(bytes),
                files_read: None,
                cost: 0.001 + bytes / 1e9,
            };
            let points: Vec<_> = [8.0, 16.0, 32.0].into_iter().zip(bytes).map(point).collect();
            let (mut approach, series) = Approach::choose(&points, Size { rows: 160e5, files: 160.0 });
            let mut forecast = crate::scale::model::forecasts_knowing(vec![(series, approach.known)]).remove(0);
            approach.allow_for_fixed_dates(&points, &mut forecast);
            (forecast.at_target().unwrap().value * 1e3).round()
        };
        assert_eq!([predicted([0.0, 0.0, 32e6]), predicted([8e6, 16e6, 32e6])], [33.0, 161.0]);
    }
}
