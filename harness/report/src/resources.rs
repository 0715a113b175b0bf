//! What a query costs beside its steady-state latency.

use itertools::Itertools;
use layoutbench_document::Block;
use layoutbench_document::chart::{Chart, Panel, Plot, Rows, Unit};
use layoutbench_spec::format::{bytes, seconds};

use crate::analysis::{Analysis, bar};
use crate::topic::Topic;

pub fn topic(analysis: &Analysis) -> Topic {
    let panel = |title: &str, unit: Unit, figure: &dyn Fn(usize) -> Option<f64>| {
        let format = if unit == Unit::Bytes { bytes } else { seconds };
        let data = analysis.ranking.iter().map(|&config| bar(figure(config), format)).collect_vec();
        data.iter().any(|datum| !datum.mark.is_absent()).then(|| Panel { title: title.into(), unit, data })
    };
    let greatest = |config: usize| {
        analysis.shared.iter().filter_map(|&query| analysis.cells.get(config, query).peak_memory_bytes).reduce(f64::max)
    };
    let chart = |id: &str, title: &str, subtitle: String, panels: [Option<Panel>; 2]| {
        let panels = panels.into_iter().flatten().collect_vec();
        (!panels.is_empty()).then(|| {
            let plot = Plot::Rows(Rows { rows: analysis.rows(&analysis.ranking), panels });
            Block::Chart(Chart { id: id.into(), title: title.into(), subtitle, plot })
        })
    };
    let queries = analysis.shared_queries();
    let start = chart(
        "first-query",
        "First query and planning",
        format!(
            "First query is the latency plus what a new process adds: registering the tables, and a first execution. \
             Planning is part of latency; it is the geometric mean over {queries}."
        ),
        [
            panel("First query, with registration", Unit::Seconds, &|config| analysis.first_query(config)),
            panel("Planning time", Unit::Seconds, &|config| analysis.typical(config, |cell| cell.planning_seconds)),
        ],
    );
    let usage = chart(
        "cpu-and-memory",
        "CPU time and peak memory",
        format!("Over {queries}: the geometric mean of CPU time on all threads, and the highest peak."),
        [
            panel("CPU time", Unit::Seconds, &|config| analysis.typical(config, |cell| cell.cpu_seconds)),
            panel("Peak memory", Unit::Bytes, &greatest),
        ],
    );
    Topic::new("resources", "Other costs", start.into_iter().chain(usage).collect())
}
