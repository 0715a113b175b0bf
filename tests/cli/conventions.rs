//! What all commands do alike with their output.

use serde_json::json;

use crate::support::{Sandbox, assert_has};

const GENERATE: [&str; 8] = ["generate", "events", "--scale", "0.0003", "--out", "d", "--files-per-partition", "3"];

#[test]
fn commands_on_tables_print_one_json_document() {
    let sandbox = Sandbox::new();
    let table = &sandbox.json(0, &GENERATE)["tables"][0];
    assert_eq!(json!([table["table"], table["rows"], table["files"]]), json!(["events", 3000, 3]));
    let rows = sandbox.json(0, &["sql", "d", "select count(*) as n, null as nothing, ['é'] as list from events"]);
    assert_eq!(rows, json!([{"n": 3000, "nothing": null, "list": ["é"]}]));
    assert_eq!(sandbox.json(0, &["sql", "d", "select * from events where false"]), json!([]));
    assert_eq!(sandbox.json(0, &["consolidate", "d/events", "--dry-run"])["files_to_merge"], 3);
    let merged = sandbox.json(0, &["consolidate", "d/events"]);
    assert_eq!(json!([merged["version"], merged["files_before"], merged["files_after"]]), json!([1, 3, 1]));

    let metered = sandbox.expect(0, &["meter", "d", "--json", "--", "echo", "its own words"]);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&metered.stdout).unwrap()["requests"], 0);
    assert_has(&metered.stderr, &["its own words"]);
}

#[test]
fn commands_that_measure_print_one_json_document_also_with_a_finding() {
    let queries = [("bad", "select nothing from events"), ("good", "select count(*) from events")];
    let sandbox = Sandbox::with_workload(&queries, "runs: 1");
    let ran = sandbox.expect(1, &["run", "w.yaml", "--out", "out", "--json"]);
    assert_has(&ran.stderr, &["Preparing 1 layout in", "2 queries × 1 configuration × 1 run\n", "out/report.html"]);
    let summary = sandbox.json(1, &["report", "out"]);
    assert_eq!(summary, serde_json::from_str::<serde_json::Value>(&ran.stdout).unwrap());
    let record: serde_json::Value = serde_json::from_str(&sandbox.read("out/run.json")).unwrap();
    for result in [&summary, &record] {
        assert_eq!(json!([result["version"], result["format_version"]]), json!([1, 1]));
    }
    assert!(summary["cells"][0]["seconds"].is_null() && summary["cells"][1]["seconds"].is_number(), "{summary}");

    let gate = ["gate", "w.yaml", "--base", "flat", "--candidate", "flat", "--budget", "0s"];
    assert_eq!(sandbox.json(2, &gate)["verdict"], "undecided");
    let engines = sandbox.json(0, &["engines"]);
    assert!(
        engines["engines"].as_array().unwrap().iter().any(|it| it["name"] == "datafusion" && it["installed"] == true)
    );
}

#[test]
fn a_closed_pipe_ends_a_command_without_a_word() {
    let sandbox = Sandbox::with_workload(&[("q", "select count(*) from events")], "runs: 1");
    let closed = || std::io::pipe().unwrap().1;
    let all = "select * from events";
    for args in [
        &GENERATE[..],
        &["inspect", "d/events"],
        &["sql", "d", all],
        &["sql", "d", all, "--csv"],
        &["sql", "d", all, "--json"],
        &["workloads"],
        &["completions", "bash"],
    ] {
        let output = sandbox.command(args).stdout(closed()).output().unwrap();
        assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(2), ""), "{args:?}");
    }
    let unwatched = sandbox.command(&["run", "w.yaml"]).stderr(closed()).output().unwrap();
    assert!(unwatched.status.success());
}
