//! What a history shows as a whole. It leads every output.

use layoutbench_document::name;
use layoutbench_results::change::{Course, Step};
use layoutbench_spec::format::{counted, list, seconds};

use super::words::change;
use crate::{Comparison, History, Trend};

/// The configurations, and the steps of each, that are named.
const LISTED: usize = 3;

pub fn sentence(comparison: &Comparison) -> Option<String> {
    let history = comparison.history.as_ref()?;
    let runs = counted(history.runs.len(), "run");
    let moves = history.trends.iter().filter_map(|trend| {
        let place = if history.trends.len() > 1 {
            format!(" on {}", name(&trend.suite.config.to_string()))
        } else {
            String::new()
        };
        Some(format!("{}{place}", movement(history, trend, comparison.rules.threshold)?))
    });
    let moves = list(moves, LISTED);
    let changed = history.series.iter().filter(|series| series.changes() > 0).count();
    Some(match (moves.is_empty(), changed) {
        (false, _) => format!("Over {runs}, the suite's time {moves}."),
        (true, _) => {
            let only = history.trends.first().filter(|_| history.trends.len() == 1);
            let span = only.and_then(span).map(|span| format!(", which went {span}")).unwrap_or_default();
            let queries = if changed > 0 { format!(", but {} changed", counted(changed, "query")) } else { "".into() };
            format!("Over {runs}, no trend is proven in the suite's time{span}{queries}.")
        }
    })
}

fn span(trend: &Trend) -> Option<String> {
    let mut times = trend.suite.seconds.iter().flatten();
    Some(format!("from {} to {}", seconds(*times.next()?), seconds(*times.next_back()?)))
}

fn movement(history: &History, trend: &Trend, threshold: f64) -> Option<String> {
    let verb = |ratio: f64| if ratio > 1.0 { "rose" } else { "fell" };
    let Course { steps, drift } = &trend.suite.course;
    if !steps.is_empty() {
        let step = |step: &Step| {
            let doubt = if step.may_be_drift { "gradually or " } else { "" };
            format!("{} {doubt}at {} ({})", verb(step.ratio), name(&history.runs[step.run].name), change(step.ratio))
        };
        let drift = drift.map(|ratio| format!("{} gradually ({})", verb(ratio), change(ratio)));
        return Some(list(drift.into_iter().chain(steps.iter().map(step)), LISTED));
    }
    let ratio = drift.or(trend.ratio)?;
    let is_proven = drift.is_some() || trend.low? > 1.0 || trend.high? < 1.0;
    (is_proven && ratio.ln().abs() > threshold.ln_1p()).then_some(format!("{} gradually {}", verb(ratio), span(trend)?))
}
