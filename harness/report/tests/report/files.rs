use std::fs;

use layoutbench_results::Status;
use serde_json::json;

use crate::script::{Script, assert_says, fail, query, terminal_summary, write, written};

#[test]
fn markup_in_a_users_text_stays_text() {
    let text = "<img src=x>\u{1b}[2J\"&|`*";
    let mut script = Script::new(json!({"name": text, "description": text, "layouts": {text: {}, "b": {}}}));
    script.queries.push(query(text));
    (script.queries[0].sql, script.queries[0].labels) = ("</pre><img src=x>".into(), vec![text.into()]);
    let run = script.run(|sample| {
        if sample.query == text {
            fail(sample, Status::Error, "<img src=x>");
        }
    });
    let report = written(&run);
    assert!(!report.html.contains("<img") && report.html.contains("&lt;img src=x&gt;"));
    assert_says(&report.markdown, &["# \\<img src=x\\> \\[2J\"\\&\\|\\`\\*"]);
    assert!([report.html, terminal_summary(&run)].iter().all(|output| !output.contains('\u{1b}')));
}

#[test]
fn redrawing_removes_its_own_stale_charts_and_no_other_file() {
    let (dir, script) = (tempfile::tempdir().unwrap(), Script::new(json!({})));
    let charts = dir.path().join("charts");
    write(&script.run(|_| ()), dir.path());
    fs::copy(charts.join("latency.svg"), charts.join("mine.svg")).unwrap();
    write(&script.run(|sample| fail(sample, Status::Wrong, "another answer")), dir.path());
    assert_eq!(["latency.svg", "mine.svg"].map(|name| charts.join(name).exists()), [false, true]);
}

#[test]
fn the_same_samples_give_the_same_report() {
    let run = Script::new(json!({"layouts": {"a": {}, "b": {"format": "orc"}}})).run(|_| ());
    assert!(written(&run).html == written(&run).html);
}

#[test]
fn the_summary_has_each_cell_and_no_time_for_a_failed_one() {
    let dir = tempfile::tempdir().unwrap();
    let run = Script { noise: 0.0, ..Script::new(json!({})) }.run(|sample| {
        if sample.query == "q2" && sample.round == 1 {
            fail(sample, Status::Timeout, "after 60 s");
        }
    });
    write(&run, dir.path());
    let summary: serde_json::Value =
        serde_json::from_slice(&fs::read(dir.path().join("summary.json")).unwrap()).unwrap();
    let (cells, first) = (&summary["cells"], &summary["findings"][0]);
    assert!((cells[0]["seconds"].as_f64().unwrap() - 0.1).abs() < 1e-9);
    assert_eq!([&cells[1]["outcome"], &cells[1]["seconds"]], [&json!("timed_out"), &json!(null)]);
    assert_eq!(first["headline"], "Time-outs of q2 on flat / datafusion / default.");
}

#[test]
fn plans_beyond_a_few_megabytes_are_left_in_the_record() {
    let mut run = Script::new(json!({"layouts": {"a": {}, "b": {}, "c": {}}})).run(|_| ());
    for entry in &mut run.record.configs {
        entry.plans.insert("q1".into(), entry.config.layout.repeat(400_000));
    }
    assert_says(&written(&run).html, &["<code>run.json</code> holds 1 more plan."]);
}
