//! `gate` and `compare`. No test depends on what the clock says.

use layoutbench_results::Run;
use serde_json::Value;

use crate::support::{Sandbox, assert_has};

const COUNT: (&str, &str) = ("count", "SELECT count(*) FROM events WHERE amount > 0");

/// Gates `w.yaml` with a budget that ends after the first pair.
fn gate_once(sandbox: &Sandbox, status: i32, base: &str, candidate: &str) -> (Value, String) {
    let arguments = ["gate", "w.yaml", "--base", base, "--candidate", candidate, "--budget", "0s", "--out", "out"];
    let output = sandbox.expect(status, &arguments);
    (serde_json::from_str(&sandbox.read("out/gate.json")).unwrap(), output.stdout)
}

#[test]
fn a_build_against_itself_is_undecided_after_one_interleaved_pair() {
    let sandbox = Sandbox::with_workload(&[COUNT], "layouts: {flat: {}, unused: {codec: zstd}}");
    let (json, stdout) = gate_once(&sandbox, 2, "flat", "flat");
    assert_eq!(json["verdict"], "undecided");
    assert_has(&stdout, &["Undecided", "--budget"]);
    assert_has(&sandbox.read("out/gate.xml"), &[r#"errors="2""#]);

    let run = Run::load(&sandbox.path("out")).unwrap();
    let order: Vec<_> = run.samples.iter().map(|it| (it.config.variant == "default", it.warmup)).collect();
    assert!(order.len() == 8 && order.chunks(2).all(|turns| turns[0].0 != turns[1].0), "{order:?}");
    assert!(order[..2].iter().all(|(_, is_warm_up)| *is_warm_up));
    assert_eq!(run.record.layouts.keys().collect::<Vec<_>>(), ["flat"]);
}

#[test]
fn a_wrong_answer_and_a_new_failure_fail_at_once() {
    let queries = [COUNT, ("most", "SELECT max(amount) FROM events")];
    let sandbox = Sandbox::with_workload(&queries, "engines: {datafusion: {}, broken: {command: [sh, ./faulty.sh]}}");
    let rewrite = |from, to| format!(r#"*'{from}'*) line=$(printf '%s' "$line" | sed 's/{from}/{to}/');;"#);
    sandbox.write_faulty_engine(&(rewrite("amount > 0", "amount < 0") + &rewrite("max(", "nonsense(")));
    let (json, stdout) = gate_once(&sandbox, 1, "datafusion", "broken");
    let queries = &json["suites"][0]["queries"];
    assert_eq!([&queries[0]["verdict"], &queries[1]["verdict"]], ["wrong_answer", "new_failure"]);
    assert!(queries[0]["answer_diff"].is_string() && queries[0]["change"].is_null());
    assert_has(&stdout, &["Fail", "nonsense"]);
}

/// Gates a candidate with this script against a base that takes a second.
fn gate_scripted(status: i32, script: &str) -> Value {
    let sandbox = Sandbox::with_workload(&[COUNT], "");
    let engines = [("a", "seconds=1"), ("b", script)].map(|(name, script)| sandbox.write_scripted_engine(name, script));
    sandbox.write("w.yaml", &format!("{}engines: {{{}}}", sandbox.read("w.yaml"), engines.join(", ")));
    sandbox.json(status, &["gate", "w.yaml", "--base", "a", "--candidate", "b", "--budget", "1h"])["suites"][0].take()
}

#[test]
fn an_equal_candidate_passes() {
    assert_eq!(gate_scripted(0, "seconds=1.01")["overall"]["verdict"], "unchanged");
}

#[test]
fn a_slowdown_of_only_some_executions_fails() {
    let suite = gate_scripted(1, "seconds=$((earlier == 2 ? 10 : 1))");
    assert_eq!(suite["queries"][0]["verdict"], "slower");
}

#[test]
fn a_stall_fails_although_the_other_executions_are_faster() {
    let query = &gate_scripted(1, "seconds=0.5; [ $earlier = 1 ] && seconds=4")["queries"][0];
    assert_eq!(query["verdict"], "stalls");
    assert_has(query["reason"].as_str().unwrap(), &["stalls included, goes from 1.00 s to 1.67 s"]);
}

#[test]
fn a_slow_first_execution_fails() {
    let query = &gate_scripted(1, "seconds=$((earlier == 0 ? 50 : 1))")["queries"][0];
    assert_eq!(query["verdict"], "slower_start");
    assert_has(query["reason"].as_str().unwrap(), &["first execution", "50.0 s"]);
}

#[test]
fn much_more_memory_fails() {
    assert_eq!(gate_scripted(1, "seconds=1 memory=3000000000")["queries"][0]["verdict"], "more_memory");
}

#[test]
fn runtime_filters_switched_off_fail_on_counters() {
    let query = "SELECT count(*), max(ss_quantity) FROM date_dim JOIN store_sales ON ss_sold_date_sk = d_date_sk \
                 WHERE d_year = 2000 AND d_moy = 12";
    let sandbox = Sandbox::new();
    sandbox.write("queries/december.sql", query);
    let variants = "variants: {on: {runtime_filters: prune}, off: {runtime_filters: none}}";
    let layouts = "layouts: {monthly: {partition_by: month}}";
    sandbox.write("w.yaml", &format!("dataset: tpcds\nscale: 0.001\nqueries: ./queries\n{layouts}\n{variants}\n"));
    let (json, stdout) = gate_once(&sandbox, 1, "on", "off");
    assert_eq!(json["suites"][0]["queries"][0]["verdict"], "lost_pruning");
    assert_has(&stdout, &["files instead of", "enable_join_dynamic_filter_pushdown"]);
    assert_has(&sandbox.read("out/gate.html"), &["DynamicFilter"]);
}

#[test]
fn bad_arguments_are_refused_before_any_work() {
    let sandbox = Sandbox::with_workload(&[COUNT], "");
    let refused = |more: &[&str]| sandbox.expect(2, &[&["gate", "w.yaml", "--base", "flat"], more].concat()).stderr;
    assert_has(&refused(&["--candidate", "flta"]), &["did you mean `flat`"]);
    assert_has(&refused(&["--candidate", "flat", "--threshold", "0.05"]), &["add the % sign"]);
    assert_has(&refused(&["--candidate", "flat", "--resolution", "2%"]), &["above --threshold"]);
    sandbox.write("w.yaml", &(sandbox.read("w.yaml") + "variants: {a: {settings: {datafusion.batch_sise: 1}}}"));
    assert_has(&refused(&["--candidate", "flat"]), &["line 5", "batch_sise"]);
    assert!(!sandbox.path("data").exists() && !sandbox.path("reports").exists());
}

#[test]
fn compare_judges_stored_runs() {
    let sandbox = Sandbox::with_workload(&[COUNT], "runs: 2");
    let (mut run, _) = sandbox.run(0, "before");
    for (folder, seconds) in [("before", 0.1), ("same", 0.105), ("after", 0.2)] {
        std::fs::create_dir_all(sandbox.path(folder)).unwrap();
        run.samples.iter_mut().for_each(|sample| (sample.seconds, sample.contention) = (Some(seconds), None));
        run.record.save(&sandbox.path(folder)).unwrap();
        run.save_samples(&sandbox.path(folder)).unwrap();
    }
    assert_has(&sandbox.expect(0, &["compare", "before", "same"]).stdout, &["Pass", "1 unchanged"]);
    assert_has(&sandbox.expect(1, &["compare", "before", "same", "after"]).stdout, &["1 slower", "Changed in run"]);
    assert_eq!(sandbox.json(1, &["compare", "before", "after"])["verdict"], "fail");
    assert_has(&sandbox.expect(2, &["compare", "before", "queries"]).stderr, &["not a run's folder"]);
}

#[test]
fn the_help_gives_all_that_the_default_resolution_depends_on() {
    let sandbox = Sandbox::new();
    let help =
        |command: &str| Vec::from_iter(sandbox.expect(0, &[command, "--help"]).stdout.split_whitespace()).join(" ");
    assert_has(&help("compare"), &["the largest of 50%, five times --drift and three times --threshold"]);
    assert_has(&help("gate"), &["the larger of 10% and three times --threshold"]);
}
