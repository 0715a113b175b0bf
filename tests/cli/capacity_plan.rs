//! The plan of a capacity study, on tiny data.

use serde_json::Value;

use crate::support::{Sandbox, assert_has};

const QUERIES: [(&str, &str); 1] = [("cities", "select count(city) from events")];
const SCALES: &str = "scale: {scales: [0.000075, 0.00015, 0.0003], threads: [], files: []}";
const STUDY: [&str; 4] = ["capacity", "w.yaml", "--out", "out"];

fn with_plan(keys: &str, more: &str) -> Sandbox {
    let plan = format!("plan: {{scale: 0.0006, percentile: 50, duration: 20ms, {keys}}}");
    Sandbox::with_workload(&QUERIES, &format!("runs: 1\ncapacity:\n  {plan}\n  {more}"))
}

fn summary(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.read("out/summary.json")).unwrap()
}

#[test]
fn a_plan_gives_machines_and_their_cost_first() {
    let sandbox = with_plan("users: 1, target: 1h, price: 100", SCALES);
    let first = sandbox.expect(0, &STUDY).stdout;
    assert!(first.trim_start().starts_with("1. At scale 0.0006, `datafusion` needs 1 machine"), "{first}");
    let plan = &summary(&sandbox)["plan"][0];
    assert_eq!(plan["machines"], serde_json::json!({"value": 1, "low": 1, "high": 1}));
    assert_eq!(plan["dollars"]["value"], 100.0);
    for key in ["users", "throughput", "storage_bytes"] {
        let [low, value, high] = ["low", "value", "high"].map(|end| plan[key][end].as_f64().unwrap());
        assert!(0.0 < low && low <= value && value <= high, "{key}: {plan}");
    }
    assert_eq!(sandbox.expect(0, &["report", "out"]).stdout, first);

    sandbox.mark_unfinished("out/capacity.json");
    assert_has(&sandbox.expect(0, &["report", "out"]).stdout, &["Finished: `scale`.", "Interrupted: `plan`."]);
}

#[test]
fn no_machines_meet_a_target_that_one_query_misses() {
    let sandbox = with_plan("rate: 5, target: 1us", &format!("{SCALES}\n  memory:"));
    let output = sandbox.expect(0, &[&STUDY[..], &["--studies", "plan"]].concat());
    assert_has(&output.stdout, &["More machines will not help", "cities"]);
    let summary = summary(&sandbox);
    assert!(summary["plan"][0]["machines"].is_null() && summary["plan"][0]["limit"] == "latency", "{summary}");
    assert!(!sandbox.path("out/memory").exists());
}

#[test]
fn the_summary_says_in_plain_text_why_there_is_no_plan() {
    let sandbox = with_plan("rate: 5, target: 1s", SCALES);
    sandbox.write("queries/cities.sql", "select no_such_function(city) from events");
    sandbox.expect(1, &STUDY);
    assert_eq!(summary(&sandbox)["plan"][0]["declined"], "cities has no time at some of the measured scales");
}

#[test]
fn a_mistake_in_a_plan_is_found_before_any_work() {
    let cases = [
        ("target: 1s", "", "give either `users`"),
        ("target: 1s, users: 2, rate: 2", "", "give either `users`"),
        ("target: 1s, rate: 2, think: 1s", "", "with `rate`, remove it"),
        ("target: 1s, users: 2, price: -1", "", "`price`"),
        ("users: 2", "", "target"),
        ("target: 1s, users: 2", "scale: {predict: 7}", "remove `predict`"),
        ("target: 1s, users: 2", "scale: {scales: []}", "three `scales`"),
    ];
    for (keys, more, expected) in cases {
        let sandbox = with_plan(keys, more);
        assert_has(&sandbox.expect(2, &STUDY).stderr, &[expected]);
        assert!(!sandbox.path("data").exists() && !sandbox.path("out").exists(), "{keys}");
    }
    let without = Sandbox::with_workload(&QUERIES, "");
    assert_has(&without.expect(2, &["capacity", "w.yaml", "--studies", "plan"]).stderr, &["plan: {scale: 10"]);
}
