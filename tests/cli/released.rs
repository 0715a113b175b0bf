//! What earlier releases stored still opens whole. The files in `released/` are theirs, and never change.

use std::path::{Path, PathBuf};

use layoutbench_results::Run;
use layoutbench_tables::Manifest;
use serde_json::Value;

use crate::support::{Sandbox, assert_has};

fn first_release() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/released/0.1.0")
}

fn stored(name: &str) -> String {
    std::fs::read_to_string(first_release().join(name)).unwrap()
}

/// Later releases may add keys.
fn assert_kept(stored: &Value, now: &Value) {
    match stored {
        Value::Object(entries) => entries.iter().for_each(|(key, value)| assert_kept(value, &now[key])),
        Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| assert_kept(item, &now[index])),
        _ => assert_eq!(stored, now),
    }
}

#[test]
fn a_run_and_a_manifest_of_the_first_release_lose_nothing() {
    let (run, manifest) = (Run::load(&first_release()).unwrap(), Manifest::load(&first_release()).unwrap().unwrap());
    let json = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_kept(&json(&stored("run.json")), &serde_json::to_value(&run.record).unwrap());
    assert_kept(&stored("samples.jsonl").lines().map(json).collect(), &serde_json::to_value(&run.samples).unwrap());
    assert_kept(&json(&stored("_layoutbench.json")), &serde_json::to_value(&manifest).unwrap());
}

#[test]
fn a_run_of_the_first_release_is_reported() {
    let sandbox = Sandbox::new();
    ["run.json", "samples.jsonl"].iter().for_each(|name| sandbox.write(&format!("old/{name}"), &stored(name)));
    assert_has(&sandbox.expect(0, &["report", "old"]).stdout, &["events", "report.html"]);
}

#[test]
fn a_run_of_the_first_release_is_a_base_for_one_of_this_release() {
    let sandbox = Sandbox::new();
    ["run.json", "samples.jsonl"].iter().for_each(|name| sandbox.write(&format!("old/{name}"), &stored(name)));
    sandbox.write("q/count.sql", "SELECT count(*) FROM events");
    sandbox.write("w.yaml", "dataset: events\nscale: 0.00001\nqueries: ./q\nruns: 2\n");
    sandbox.expect(0, &["run", "w.yaml", "--out", "new"]);
    let [old, new] = ["old", "new"].map(|folder| Run::load(&sandbox.path(folder)).unwrap().record);
    assert_eq!(old.layouts["flat"].tables["events"].fingerprint, new.layouts["flat"].tables["events"].fingerprint);

    // The verdict depends on the machine.
    let compared = sandbox.command(&["compare", "old", "new", "--json"]).output().unwrap();
    let comparison: Value = serde_json::from_slice(&compared.stdout).unwrap();
    assert_eq!(comparison["suites"][0]["queries"][0]["query"], "count");
    assert_has(&comparison["notes"].to_string(), &["layoutbench goes from", "0.1.0"]);
}
