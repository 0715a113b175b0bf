//! What the studies add their findings and sections to.

use itertools::Itertools;
use layoutbench_document::chart::series::{Series, lines};
use layoutbench_document::chart::{Chart, Lines, Plot, Point, Unit};
use layoutbench_document::notes::{machine, partly_checked, tpc_notice};
use layoutbench_document::{Block, Document, Finding, Section, name};
use layoutbench_results::{Config, Run, Sample, Status};
use layoutbench_spec::Workload;
use layoutbench_spec::format::{counted, list};

use crate::folder::Record;

pub struct Page<'a> {
    pub workload: &'a Workload,
    pub findings: Vec<Finding>,
    pub sections: Vec<Section>,
    pub has_failures: bool,
}

impl Page<'_> {
    pub fn finding(&mut self, section: &'static str, headline: String, evidence: impl IntoIterator<Item = String>) {
        self.findings.push(Finding { section: Some(section), ..Finding::new(headline, evidence) });
    }

    pub fn alarm(&mut self, headline: String, evidence: impl IntoIterator<Item = String>) {
        self.findings.push(Finding { alarm: true, ..Finding::new(headline, evidence) });
    }

    pub fn section(&mut self, id: &'static str, title: &str, blocks: Vec<Block>) {
        self.sections.push(Section::new(id, title, blocks));
    }

    /// The parts in which the workload's configurations differ.
    pub fn label(&self, config: &Config) -> String {
        // A sweep of files has the first layout's store, under other names.
        let layout = Some(&config.layout).filter(|layout| !layout.is_empty()).or(self.workload.layouts.keys().next());
        let is_simulated = layout.is_some_and(|layout| self.workload.storage(layout).is_some());
        let parts = [
            (&config.engine, true),
            (&config.layout, self.workload.layouts.len() > 1 && !config.layout.is_empty()),
            (&config.variant, self.workload.variants.len() > 1),
        ];
        parts.iter().filter(|(_, differs)| *differs).map(|(part, _)| part).join(" / ")
            + if is_simulated { " (simulated store)" } else { "" }
    }

    /// The label, for a sentence.
    pub fn name(&self, config: &Config) -> String {
        name(&self.label(config))
    }

    /// A line for each configuration, with a colour for each engine and a pattern for each layout and variant.
    pub fn lines<'a>(
        &self,
        (x_title, y_title, y_unit): (&str, &str, Unit),
        all: impl IntoIterator<Item = (&'a Config, Vec<Option<Point>>)>,
    ) -> Lines {
        let series = all.into_iter().map(|(config, points)| Series {
            label: self.label(config),
            family: config.engine.clone(),
            kind: format!("{} {}", config.layout, config.variant),
            points,
        });
        let lines = lines(&series.collect_vec());
        Lines { x_title: x_title.into(), x_logarithmic: true, y_title: y_title.into(), y_unit, lines }
    }

    /// Raises an alarm for a run's wrong answers, and for the failures of configurations that have no `excuse`.
    pub fn failures(&mut self, run: &Run, subfolder: &str, excuse: impl Fn(&Config) -> bool) {
        let bad = run.samples.iter().filter(|sample| {
            sample.withheld_seconds.is_some()
                || (matches!(sample.status, Status::Error | Status::Timeout) && !excuse(&sample.config))
        });
        let causes = bad.into_group_map_by(|sample| (&sample.config, sample.message.as_deref().unwrap_or_default()));
        let cause = |((config, message), samples): ((&Config, &str), Vec<&Sample>)| {
            let queries = list(samples.iter().map(|sample| &sample.query).unique().map(|query| name(query)), 3);
            format!("{} on {queries}: {message}", name(&config.to_string()))
        };
        if !causes.is_empty() {
            let evidence = causes.into_iter().sorted_by_key(|(cause, _)| *cause).take(4).map(cause);
            let remedy = format!("Running layoutbench report on the subfolder {} shows all.", name(subfolder));
            self.alarm(
                format!("Queries failed or gave wrong answers in {}.", name(subfolder)),
                evidence.chain([remedy]),
            );
            self.has_failures = true;
        }
        let unsupported = run.samples.iter().filter(|sample| sample.status == Status::Unsupported);
        let reasons = unsupported
            .filter_map(|sample| Some(format!("{}: {}", name(&sample.config.engine), sample.message.as_ref()?)));
        let evidence = reasons.unique().take(4).collect_vec();
        if !evidence.is_empty() && !self.findings.iter().any(|finding| finding.evidence == evidence) {
            self.alarm("Some configurations are unsupported.".into(), evidence);
        }
    }

    pub fn document(self, record: &Record, runs: &[&Run]) -> Document {
        let (workload, computer) = (self.workload, runs.first().map(|run| &run.record.machine));
        let configs = runs.iter().flat_map(|run| &run.record.configs);
        let versions = configs
            .filter_map(|entry| Some(format!("{} {}", name(&entry.config.engine), entry.engine_version.as_ref()?)));
        let versions = list(versions.unique(), usize::MAX - 1);
        let engines = if versions.is_empty() { versions } else { format!(" Engines: {versions}.") };
        let mut setup = Vec::from_iter(computer.map(|it| Block::Paragraph(format!("{}{engines}", machine(it)))));
        setup.push(Block::Note("Each subfolder is an ordinary run, with its samples, settings and plans.".into()));
        let unchecked = runs.iter().flat_map(|run| &run.record.unchecked);
        setup.extend(unchecked.filter_map(|(query, parts)| partly_checked(query, parts)).unique().map(Block::Note));
        let mut facts = vec![workload.data_title(), counted(record.queries.len(), "query")];
        facts.extend(computer.map(|it| counted(it.cores, "core")));
        facts.push(record.started.format("%Y-%m-%d %H:%M UTC").to_string());
        let origin =
            format!("layoutbench {}: workload {}, {}.", record.layoutbench_version, workload.name, facts.join(", "));
        let findings = Section::new("findings", "Findings", vec![Block::Findings(self.findings)]);
        let setup = Section::new("setup", "Setup", setup);
        Document {
            title: workload.name.clone(),
            summary: workload.description.clone(),
            facts,
            source: [origin].into_iter().chain(tpc_notice(workload)).join(" "),
            sections: [findings].into_iter().chain(self.sections).chain([setup]).collect(),
        }
    }
}

pub fn point(x: f64, y: f64) -> Option<Point> {
    Some(Point { x, y, interval: None })
}

/// A chart, unless it would be empty.
pub fn chart(id: &str, title: &str, subtitle: String, lines: Lines, x_unit: Option<Unit>) -> Option<Block> {
    lines.lines.iter().flat_map(|line| &line.points).flatten().next()?;
    let plot = match x_unit {
        Some(unit) => Plot::Curves(lines, unit),
        None => Plot::Lines(lines),
    };
    Some(Block::Chart(Chart { id: id.into(), title: title.into(), subtitle, plot }))
}
