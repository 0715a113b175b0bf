//! Size, write time and latency by format and codec.

use itertools::Itertools;
use layoutbench_document::chart::{Chart, Panel, Plot, Row, Rows, Unit, theme};
use layoutbench_document::speedup::verdict;
use layoutbench_document::{Block, Finding, name};
use layoutbench_spec::format::{bytes, factor, seconds};

use crate::analysis::{Analysis, bar};
use crate::topic::{Topic, Weight, finding};
use crate::wording::latency_bar;

struct Stored<'a> {
    layout: &'a str,
    /// The fastest on this layout.
    config: usize,
    bytes: f64,
    write_seconds: Option<f64>,
}

pub fn topic(analysis: &Analysis) -> Topic {
    let stored = |config: usize| {
        let layout = analysis.config(config).layout.as_str();
        let write_seconds = analysis.record.layouts.get(layout)?.write_seconds;
        Some(Stored { layout, config, bytes: analysis.stored(layout, |table| table.bytes)?, write_seconds })
    };
    let layouts = analysis.order().into_iter().filter_map(stored).unique_by(|stored| stored.layout);
    let layouts = layouts.sorted_by(|a, b| a.bytes.total_cmp(&b.bytes)).collect_vec();
    if layouts.iter().map(|stored| analysis.encoding(stored.layout)).all_equal() {
        return Topic::default();
    }
    Topic::new("formats", "Formats", vec![chart(analysis, &layouts)]).with([smallest(analysis, &layouts)])
}

/// `layouts` has at least two, from small to large.
fn smallest(analysis: &Analysis, layouts: &[Stored]) -> (Weight, Finding) {
    let (small, large) = (&layouts[0], &layouts[layouts.len() - 1]);
    let ratio = large.bytes / small.bytes.max(1.0);
    let headline = format!("{} is the smallest layout, at {}.", name(small.layout), bytes(small.bytes));
    let mut evidence = vec![format!(
        "The largest, {}, takes {} as much space: {}.",
        name(large.layout),
        factor(ratio),
        bytes(large.bytes)
    )];
    let same_engine = |&&config: &&usize| analysis.config(config).engine == analysis.config(small.config).engine;
    let fastest = analysis.ranking.iter().find(same_engine).filter(|&&fastest| fastest != small.config);
    if let Some(gap) = fastest.and_then(|&fastest| analysis.compare(fastest, small.config)) {
        let (own, fastest) = (analysis.name(gap.candidate), analysis.name(gap.base));
        evidence.push(format!("Queries on {own} against the fastest, {fastest}: {}.", verdict(&gap.speedup)));
    }
    let written = layouts.iter().filter_map(|stored| Some((stored.write_seconds?, stored.layout)));
    if let itertools::MinMaxResult::MinMax(quick, slow) = written.minmax_by(|a, b| a.0.total_cmp(&b.0)) {
        let time = |(time, layout)| format!("{} for {}", seconds(time), name(layout));
        evidence.push(format!("Writing, timed once, took from {} to {}.", time(quick), time(slow)));
    }
    finding(Weight::Difference(ratio), headline, evidence)
}

fn chart(analysis: &Analysis, layouts: &[Stored]) -> Block {
    let row = |stored: &Stored| {
        let (label, encoding) = (analysis.label(stored.config), analysis.encoding(stored.layout));
        let says_it = encoding.split(' ').all(|word| label.to_lowercase().contains(word));
        let color = theme::color(analysis.layout(stored.layout).format as usize);
        Row { label: if says_it { label.into() } else { format!("{label} ({encoding})") }, color }
    };
    let panel = |title: &str, unit, datum: &dyn Fn(&Stored) -> _| Panel {
        title: title.into(),
        unit,
        data: layouts.iter().map(datum).collect(),
    };
    let panels = vec![
        panel("Size", Unit::Bytes, &|stored| bar(Some(stored.bytes), bytes)),
        panel("Write time", Unit::Seconds, &|stored| bar(stored.write_seconds, seconds)),
        panel("Latency", Unit::Seconds, &|stored| latency_bar(analysis, stored.config)),
    ];
    let choice = if analysis.configs().len() > layouts.len() {
        " Each layout is shown in its fastest configuration."
    } else {
        ""
    };
    Block::Chart(Chart {
        id: "formats".into(),
        title: "Size, write time and latency by format and codec".into(),
        subtitle: format!(
            "Shorter is better. Writing was timed once. {} Whiskers are 95% intervals.{choice}",
            analysis.aggregate()
        ),
        plot: Plot::Rows(Rows { rows: layouts.iter().map(row).collect(), panels }),
    })
}
