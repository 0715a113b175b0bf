//! Sentences on the conditions of a measurement, which every kind of report needs.

use itertools::Itertools;
use layoutbench_results::{Contention, Machine, Part, Unchecked};
use layoutbench_spec::Workload;
use layoutbench_spec::format::{bytes, counted, list, percent};

use crate::name;

const TPC_BENCHMARKS: [(&str, &str); 2] = [("tpcds", "TPC-DS"), ("tpch", "TPC-H")];

/// A smaller share is not worth a clause.
const MENTIONED: f64 = 0.02;

/// What a report must say if the workload derives from a benchmark of the TPC.
pub fn tpc_notice(workload: &Workload) -> Option<String> {
    let is_named = |word: &str| workload.queries.iter().chain([&workload.dataset]).any(|name| name.contains(word));
    let origin = TPC_BENCHMARKS.iter().filter(|(word, _)| is_named(word)).map(|(_, name)| name).join(" and ");
    (!origin.is_empty()).then(|| {
        format!("Derived from {origin}: these are not official TPC results, and are not comparable with them.")
    })
}

/// The sentence that says what a run ran on.
pub fn machine(machine: &Machine) -> String {
    let memory = machine.memory_bytes.map(|size| format!(", {} of memory", bytes(size as f64))).unwrap_or_default();
    format!("Run on {}, {}{memory}, {}.", machine.cpu, counted(machine.cores, "core"), machine.os)
}

/// Sentences for a verdict's notes, if the machine was busy.
pub fn busy_machine(contention: Option<Contention>) -> Option<String> {
    let sentences =
        format!("The machine was busy. {} {}", contention_causes(contention)?, contention_correction(contention));
    Some(sentences.trim_end().to_owned())
}

/// What kept the machine busy, if it was.
pub fn contention_causes(contention: Option<Contention>) -> Option<String> {
    let Contention { other_cpu, steal, memory_pressure, .. } = contention.filter(Contention::is_busy)?;
    let causes = [
        (other_cpu, format!("other programs used {} of the cores", percent(other_cpu))),
        (steal, format!("the hypervisor took {} of the cores", percent(steal))),
        (memory_pressure, format!("programs waited for memory {} of the time", percent(memory_pressure))),
    ];
    let causes = causes.into_iter().filter(|(share, _)| *share >= MENTIONED).map(|(_, clause)| clause);
    Some(list(causes, 3)).filter(|causes| !causes.is_empty()).map(|causes| format!("While the queries ran, {causes}."))
}

/// How the figures allow for that.
pub fn contention_correction(contention: Option<Contention>) -> String {
    let lost = contention.map(|contention| contention.lost).filter(|lost| *lost >= MENTIONED);
    let sentence = |lost| {
        format!("The figures allow for the engines' waiting for cores, which was {} of their time.", percent(lost))
    };
    lost.map(sentence).unwrap_or_default()
}

/// What was not checked in the answer to a query, if anything.
pub fn partly_checked(query: &str, unchecked: &[Unchecked]) -> Option<String> {
    let parts = list(unchecked.iter().map(|it| unchecked_part(&it.part)), 3);
    let reasons = list(unchecked.iter().map(|it| name(&it.reason)).unique(), 3);
    let sentence =
        format!("Not checked in the answer to {}: {parts}. It may rightly vary with {reasons}.", name(query));
    (!unchecked.is_empty()).then_some(sentence)
}

pub fn unchecked_part(part: &Part) -> String {
    match part {
        Part::Rows => "all rows".into(),
        Part::SomeRows => "whether some rows belong".into(),
        Part::Order => "the order of the rows".into(),
        Part::Column(column) => format!("the column {}", name(column)),
        Part::SomeValues(column) => format!("some values of the column {}", name(column)),
        Part::ItemOrder(column) => format!("the order within the column {}", name(column)),
    }
}
