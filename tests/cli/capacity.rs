//! The studies of load, memory and scale, on tiny data.

use std::process::Command;

use serde_json::Value;

use crate::support::{BINARY, FAULTY_ENGINE, Sandbox, assert_has};

const QUERIES: [(&str, &str); 2] =
    [("cities", "select count(city) from events"), ("sorted", "select amount from events order by amount")];
const LOAD: &str = "load: {percentile: 50, target: 1m, duration: 20ms, users: [1, 2], rates: [200]}";
const STUDY: [&str; 4] = ["capacity", "w.yaml", "--out", "out"];

fn summary(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.read("out/summary.json")).unwrap()
}

#[test]
fn load_is_measured_and_its_report_comes_back_from_the_samples() {
    let sandbox = Sandbox::with_workload(&QUERIES, &format!("runs: 1\ncapacity:\n  {LOAD}"));
    let first = sandbox.expect(0, &STUDY).stdout;
    let steps = summary(&sandbox)["load"].as_array().unwrap().clone();
    assert!(steps.len() == 3 && steps.iter().all(|step| step["failed"] == 0 && step["latency"].is_f64()), "{steps:?}");
    assert!(steps.iter().all(|step| step["peak_memory_bytes"].as_u64() > Some(1_000_000)), "{steps:?}");
    assert_has(&sandbox.read("out/load/step-003.hlog"), &["200 queries a second", "HISTF"]);

    std::fs::remove_file(sandbox.path("out/report.html")).unwrap();
    assert_eq!(sandbox.expect(0, &["report", "out"]).stdout, first);
    assert_has(&sandbox.read("out/report.html"), &["Latency by percentile"]);
    assert_has(&sandbox.expect(2, &STUDY).stderr, &["holds a finished study"]);
}

#[test]
fn an_interrupted_load_study_shows_its_finished_steps() {
    let sandbox = Sandbox::with_workload(&QUERIES, &format!("runs: 1\ncapacity:\n  {LOAD}"));
    sandbox.expect(0, &STUDY);
    for file in ["out/capacity.json", "out/load/run.json"] {
        sandbox.mark_unfinished(file);
    }
    assert_has(&sandbox.expect(0, &["report", "out"]).stdout, &["unfinished"]);
    assert_eq!(summary(&sandbox)["load"].as_array().unwrap().len(), 3);
}

#[test]
fn a_study_without_a_finished_run_reports_its_samples_and_the_command_that_resumes_it() {
    let studies = "memory: {limits: [1GB], runs: 1, cgroup: false}\n  scale: {scales: [], threads: [], files: [1, 2]}";
    let sandbox = Sandbox::with_workload(&QUERIES[..1], &format!("runs: 1\ncapacity:\n  {studies}"));
    sandbox.write("it's data", "in the way");
    sandbox.expect(2, &["capacity", "w.yaml", "--data", "it's data"]);
    let out = std::fs::read_dir(sandbox.path("reports")).unwrap().next().unwrap().unwrap().path();
    let report = || sandbox.expect(0, &["report", out.to_str().unwrap()]).stdout;
    let first = report();
    assert_has(&first, &["Not started: `memory` and `scale`."]);

    std::fs::remove_file(sandbox.path("it's data")).unwrap();
    let command = first.lines().find(|line| line.contains("&& layoutbench")).unwrap();
    let script = format!("layoutbench() {{ \"$0\" \"$@\"; }}; {command}");
    assert!(Command::new("sh").args(["-c", &script, BINARY]).output().unwrap().status.success(), "{script}");
    assert!(!report().contains("unfinished"));

    std::fs::remove_dir_all(out.join("files")).unwrap();
    for file in ["capacity.json", "memory/run.json"] {
        sandbox.mark_unfinished(out.join(file).to_str().unwrap());
    }
    assert_has(&report(), &["Interrupted: `memory`.", "Not started: `scale`.", "repeat its command"]);
    assert_has(&std::fs::read_to_string(out.join("report.md")).unwrap(), &["interrupted with 2 samples", "no limit"]);
}

#[test]
fn an_answer_that_goes_wrong_under_load_is_a_finding_and_has_no_time() {
    let sandbox = Sandbox::with_workload(&QUERIES[..1], &format!("runs: 1\n{FAULTY_ENGINE}\ncapacity:\n  {LOAD}"));
    sandbox.write_faulty_engine(
        r#"*'"id":8,'*) mkdir struck 2>&- && line=$(echo "$line" | sed 's/(city)/(city) + 1/');;"#,
    );
    assert_has(&sandbox.expect(1, &STUDY).stdout, &["gave wrong answers under load"]);
    let step = &summary(&sandbox)["load"][0];
    assert!(step["wrong"] == 1 && step["latency"].is_null() && step["meets_target"] == false, "{step}");
    assert!(!sandbox.read("out/load/step-001.hlog").contains("HISTF"));
    assert!([1, 2].iter().all(|later| summary(&sandbox)["load"][later]["failed"] == 0));
}

#[test]
fn running_out_of_memory_is_a_result() {
    let memory = "runs: 1\ncapacity:\n  memory: {limits: [1GB, 2kB], runs: 1, cgroup: false}";
    let sandbox = Sandbox::with_workload(&QUERIES[1..], memory);
    assert_has(&sandbox.expect(0, &STUDY).stdout, &["in 1.00 GB", "none finishes", "the engine's own"]);
    let query = &summary(&sandbox)["memory"][0]["queries"][0];
    assert!(query["limited"][1]["ending"] == "out_of_memory" && query["smallest_limit"] == 1_000_000_000, "{query}");
}

#[test]
fn an_interrupted_scale_study_resumes_and_predicts_from_actual_rows() {
    let scale = "scale: {scales: [0.00005, 0.0001, 0.0002], predict: 0.003, threads: [1, 2], files: [1, 3]}";
    let sandbox = Sandbox::with_workload(&QUERIES[..1], &format!("runs: 1\ncapacity:\n  {scale}"));
    // It is the answer at the workload's own scale only.
    sandbox.write("queries/answers/cities.csv", "n\n3000\n");
    sandbox.write("queries/cities.sql", "select count(*) from events");
    sandbox.write("data/events-0.0003", "in the way");
    assert_has(&sandbox.expect(2, &STUDY).stderr, &["`--out out` resumes it"]);
    let report = sandbox.expect(0, &["report", "out"]).stdout;
    assert_has(&report, &["Interrupted: `scale`.", " && layoutbench capacity w.yaml --out out"]);
    assert_has(&sandbox.read("out/report.md"), &["scale-0.0001", "finished with 1 sample", "cities"]);

    std::fs::remove_file(sandbox.path("data/events-0.0003")).unwrap();
    let output = sandbox.expect(0, &STUDY);
    assert!(!output.stderr.contains("scale-0.0001"), "{}", output.stderr);
    // One round shows nothing of the noise.
    assert_has(&output.stdout, &["cannot tell the time with 2 threads", "cannot tell the time with 3 files"]);
    let scale = &summary(&sandbox)["scale"];
    assert_eq!(scale["latency"][0]["queries"][0]["target"], 30_000.0);
    assert_eq!(scale["storage"][0]["files"]["prediction"]["high"], 1.0);
    assert_eq!(scale["threads"][0]["declined"], "a check needs a third point");
}

#[test]
fn a_query_of_the_last_days_reads_the_same_in_a_longer_history() {
    let sandbox = Sandbox::with_workload(&QUERIES[..1], "");
    sandbox.write("short.yaml", "{generator: events, rows: 800, days: 8}");
    sandbox.write("recent/day.sql", "select sum(amount) from events where event_date = date '2024-01-08'");
    let keys =
        "dataset: short.yaml\ngrowth: history\nqueries: ./recent\nruns: 1\nlayouts: {daily: {partition_by: date}}";
    let scale = "capacity: {scale: {scales: [0.5, 1, 2], predict: 10, threads: [], files: []}}";
    sandbox.write("w.yaml", &format!("{keys}\n{scale}"));
    assert_has(&sandbox.expect(0, &STUDY).stdout, &["a longer history"]);
    let scale = &summary(&sandbox)["scale"];
    assert_eq!(scale["latency"][0]["queries"][0]["basis"], "files");
    assert!(scale["latency"][0]["mix"]["prediction"]["high"].is_number());
    assert_eq!(scale["storage"][0]["files"]["prediction"]["value"].as_f64().map(f64::round), Some(80.0));
}

#[test]
fn existing_files_are_left_out_of_the_scales() {
    let sandbox = Sandbox::with_workload(&QUERIES[..1], "");
    sandbox.expect(0, &["generate", "events", "--scale", "0.0003", "--out", "mine"]);
    let study = |layouts: &str, status| {
        let scale = "capacity: {scale: {scales: [0.25, 0.5, 1], threads: [], files: []}}";
        sandbox.write("w.yaml", &format!("dataset: mine\nqueries: ./queries\nruns: 1\nlayouts: {layouts}\n{scale}"));
        sandbox.expect(status, &STUDY)
    };
    assert_has(&study("{today: {existing: true}}", 2).stderr, &["add a layout that describes them"]);
    study("{today: {existing: true}, flat: {}}", 0);
    let latency = summary(&sandbox)["scale"]["latency"].as_array().unwrap().clone();
    assert!(latency.len() == 1 && latency[0]["layout"] == "flat", "{latency:?}");
}

#[test]
fn a_mistake_in_a_study_gets_its_line_before_any_work() {
    let cases = [
        ("load: {percentile: 100}", "`percentile` must be"),
        ("load: {users: []}", "give `users` or `rates`"),
        ("load: {rates: [1e9]}", "ten million"),
        ("lod: {}", "did you mean `load`"),
        ("memory: {limits: [25]}", "`25` is no limit"),
        ("memory:\nvariants: {a: {settings: {datafusion.runtime.memory_limit: 1G}}}", "override the switch `memory`"),
        ("scale: {scales: [1, 2]}", "a third"),
        ("scale: {scales: [1, 2, 4], predict: 3}", "`predict` must be above"),
    ];
    for (mistake, expected) in cases {
        let sandbox = Sandbox::with_workload(&QUERIES, &format!("capacity:\n  {mistake}"));
        assert_has(&sandbox.expect(2, &STUDY).stderr, &["line 5", expected]);
        assert!(!sandbox.path("data").exists() && !sandbox.path("out").exists(), "{mistake}");
    }
}

#[test]
fn the_note_on_each_sample_of_own_data_stands_once() {
    let sandbox = Sandbox::new();
    let rows: Vec<_> = (0..400).map(|row| row.to_string()).collect();
    sandbox.write("sales.csv", &format!("cents\n{}\n", rows.join("\n")));
    sandbox.write("total.sql", "select sum(cents) from sales");
    let study = "scale: {scales: [0.25, 0.5, 1], threads: [], files: []}";
    sandbox.write("w.yaml", &format!("dataset: ./sales.csv\nqueries: ./total.sql\nruns: 1\ncapacity:\n  {study}"));
    let said = sandbox.expect(0, &STUDY).stderr;
    for scale in ["0.25", "0.5"] {
        assert_eq!(said.matches(&format!("note: scale {scale} takes")).count(), 1, "{said}");
    }
}
