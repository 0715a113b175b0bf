//! The forest plot of a suite, and the history of a query.

use layoutbench_document::chart::theme::{self, BETTER, INK, NEUTRAL, WORSE};
use layoutbench_document::chart::{self, Chart, Datum, Line, Lines, Mark, Panel, Plot, Point, Rows, Unit};
use layoutbench_document::plain;
use layoutbench_results::Interval;
use layoutbench_results::change::Decision;

use super::words;
use crate::{Row, Series, Suite, Verdict};

/// The pattern of lines whose marker is a diamond.
const DIAMOND: usize = 3;

pub fn forest(suite: &Suite, index: usize) -> Chart {
    let label = |row: &Row| {
        let color = match row.verdict {
            verdict if verdict.is_regression() => WORSE,
            Verdict::Faster => BETTER,
            _ if row.latency == Some(Decision::Undecided) => INK,
            _ => NEUTRAL,
        };
        chart::Row { label: plain(&words::query(row)), color }
    };
    let datum = |row: &Row| match row.change {
        Some(change) => {
            let interval =
                words::has_interval(&change).then(|| Interval { low: change.high.recip(), high: change.low.recip() });
            Datum::new(Mark::Point(change.ratio.recip(), interval), words::change(change.ratio))
                .note(row.verdict.words())
        }
        None => Datum::new(Mark::Absent, row.verdict.words()),
    };
    let panel = Panel { title: String::new(), unit: Unit::Speedup, data: suite.rows().map(datum).collect() };
    Chart {
        id: format!("forest-{index}"),
        title: words::configuration(suite),
        subtitle:
            "The candidate against the base, with the intervals that decide. The figures are the change in time taken."
                .into(),
        plot: Plot::Rows(Rows { rows: suite.rows().map(label).collect(), panels: vec![panel] }),
    }
}

/// One query, or the suite, in each configuration. A line breaks at each of its steps.
pub fn history(subject: String, configurations: &[&Series], index: usize) -> Chart {
    let point =
        |series: &Series, run: usize| Some(Point { x: (run + 1) as f64, y: series.seconds[run]?, interval: None });
    let line = |(index, series): (usize, &&Series)| {
        let gap = |run| series.course.steps.iter().any(|step| step.run == run).then_some(None);
        let points = (0..series.seconds.len()).flat_map(|run| gap(run).into_iter().chain([point(series, run)]));
        Line {
            label: series.config.to_string(),
            color: theme::color(index),
            pattern: index % DIAMOND,
            points: points.collect(),
        }
    };
    let mut lines: Vec<Line> = configurations.iter().enumerate().map(line).collect();
    let steps = configurations.iter().flat_map(|series| series.course.steps.iter().map(|step| point(series, step.run)));
    let points: Vec<_> = steps.flat_map(|point| [point, None]).collect();
    if !points.is_empty() {
        lines.push(Line { label: "first run after a change".into(), color: INK, pattern: DIAMOND, points });
    }
    Chart {
        id: format!("history-{index}"),
        title: format!("History of {subject}"),
        subtitle:
            "A run has no point if the query failed in it, or its machine, data or SQL differ from the last run's."
                .into(),
        plot: Plot::Lines(Lines {
            x_title: "Run, from the oldest".into(),
            x_logarithmic: false,
            y_title: "Latency".into(),
            y_unit: Unit::Seconds,
            lines,
        }),
    }
}
