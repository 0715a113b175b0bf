//! A query history in the place of `.sql` files.

use crate::support::{Sandbox, assert_has};

const NOTE: &str = "note: history.csv has 13 statements: 10 reads in 1 shape, and 3 skipped";

fn shop(more_rows: &str, more_keys: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("shop/orders.csv", "k,paid\n1,1\n1,2\n2,4\n");
    sandbox.write("shop/customers.csv", "k,city\n1,Oslo\n");
    let read = |k| format!("FINISHED,/* hunter2 */ SELECT sum(PAID) FROM LAKE.SHOP.ORDERS WHERE k = {}\n", k % 2);
    let reads: String = (0..10).map(read).collect();
    let skipped = "FAILED,SELECT hunter2 FROM orders\nFINISHED,ALTER USER ann PASSWORD 'hunter2'\n\
                   FINISHED,SELECT hunter2 FROM orders JOIN returns USING (k)\n";
    sandbox.write("history.csv", &format!("state,query\n{reads}{skipped}{more_rows}"));
    sandbox.write("w.yaml", &format!("dataset: ./shop\nqueries: history.csv\nruns: 1\n{more_keys}"));
    sandbox
}

#[test]
fn a_log_runs_as_weighted_shapes_without_its_comments() {
    let (run, output) = shop("", "").run(0, "out");
    assert_has(&output.stderr, &[NOTE]);
    let queries = &run.record.queries;
    let weights: Vec<_> = queries.iter().map(|query| (query.name.as_str(), query.weight)).collect();
    assert_eq!(weights, [("shape-01.1", 5.0), ("shape-01.2", 5.0)]);
    assert!(queries.iter().all(|query| query.tables == ["orders"]));
    assert!(!format!("{queries:?}{}{}", output.stdout, output.stderr).contains("hunter2"));
}

#[test]
fn a_shape_that_the_engine_cannot_run_stops_nothing() {
    let load = "capacity:\n  load: {percentile: 50, target: 1m, duration: 20ms, users: [1], rates: [200]}";
    let sandbox = shop("FINISHED,SELECT only_on_trino(dropped) FROM orders\n", load);
    sandbox.expect(0, &["run", "w.yaml", "--dry-run"]);
    let (run, _) = sandbox.run(1, "out");
    assert!(run.samples.iter().any(|sample| sample.query == "shape-01.1" && sample.seconds.is_some()));
    assert_has(&sandbox.expect(1, &["capacity", "w.yaml", "--out", "study"]).stderr, &["11 reads in 2 shapes"]);
    assert!(sandbox.path("study/load/step-001.hlog").exists());
}

#[test]
fn the_workloads_tables_and_weights_apply() {
    let sandbox = shop("FINISHED,SELECT city FROM customers\n", "tables: [orders]\nweights: {shape-01: 3}");
    let queries = sandbox.json(0, &["run", "w.yaml", "--dry-run"])["queries"].clone();
    assert!(queries.as_array().unwrap().iter().all(|query| query["weight"] == 3.0), "{queries}");
}

#[test]
fn a_log_without_a_usable_read_says_why() {
    let sandbox = shop("", "");
    sandbox.write("history.csv", "query\nSELECT 1 FROM returns\n");
    assert_has(&sandbox.expect(2, &["run", "w.yaml"]).stderr, &["w.yaml", "reads none of the dataset's tables: 1"]);
}
