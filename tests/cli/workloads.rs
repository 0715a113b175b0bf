//! Mistakes in a workload are found before any work starts.

use layoutbench_runner::Plan;
use layoutbench_spec::WorkloadFile;

use crate::support::{Sandbox, assert_has};

#[test]
fn every_built_in_workload_is_valid() {
    let builtins = layoutbench::builtins();
    let names = builtins.names("workloads");
    assert!(["quickstart", "pruning", "small-files", "formats"].iter().all(|name| names.contains(name)));
    for name in names {
        let plan = Plan::new(&WorkloadFile::open(name, &builtins).unwrap(), &builtins).unwrap();
        assert!(!plan.configs.is_empty() && plan.workload.name == name, "{name}");
    }
}

#[test]
fn tpch_fits_the_scale_and_has_answers_only_at_scale_1() {
    let suite_at = |scale| {
        let builtins = layoutbench::builtins();
        let mut file = WorkloadFile::open("tpch", &builtins).unwrap();
        file.workload.scale = scale;
        let plan = Plan::new(&file, &builtins).unwrap();
        plan.check_names(&file).unwrap();
        plan.suite
    };
    let [usual, larger] = [1.0, 10.0].map(suite_at);
    assert_eq!((usual.queries.len(), usual.answers.len(), larger.answers.len()), (22, 22, 0));
    assert!(usual.queries.iter().all(|query| !query.sql.contains(" :") && !query.sql.contains("':")));
    assert!(usual.queries[10].sql.contains("* 0.0001\n") && larger.queries[10].sql.contains("* 0.00001\n"));
}

#[test]
fn a_built_in_name_that_hides_a_folder_is_noted() {
    let sandbox = Sandbox::new();
    sandbox.write("tpch/q06.sql", "select count(*) from orders");
    sandbox.write("w.yaml", "dataset: tpch\nscale: 0.01\nqueries: tpch/q06");
    assert_has(&sandbox.expect(0, &["run", "w.yaml", "--dry-run"]).stderr, &["built-in queries", "write ./tpch"]);
}

#[test]
fn a_mistake_gets_its_line_and_the_likely_remedy() {
    let cases: [(&str, &[&str]); 15] = [
        ("layout:\n  a: {}", &["line 4", "did you mean `layouts`"]),
        ("layouts:\n  a: {}\n  b: {partiton_by: date}", &["line 6", "did you mean `partition_by`"]),
        ("layouts:\n  a:\n    codec: snapy", &["line 6", "did you mean `snappy`"]),
        ("layouts:\n  a: {}\n  b: {sort_by: amont}", &["line 6", "did you mean `amount`"]),
        ("layouts:\n  a: {files_per_partition: 2, file_size: 1MB}", &["line 5", "keep one"]),
        ("layouts:\n  small: {}\n  b: {consolidates: smal}", &["line 6", "did you mean `small`"]),
        ("variants:\n  a: {runtime_filters: prun}", &["line 5", "did you mean `prune`"]),
        ("variants:\n  a: {settings: {datafusion.execution.batch_sise: 1}}", &["line 5", "batch_sise"]),
        ("engines: [datafusoin]", &["line 4", "did you mean `datafusion`"]),
        ("tables: [event]", &["line 4", "did you mean `events`"]),
        ("runs: 0", &["line 4", "`runs` must be"]),
        ("runs: many", &["line 4", "expected a whole number"]),
        ("seed: 1\ntimeout: 5\nruns: 2", &["line 5", "with its unit"]),
        ("variants:\n  a: {memory: 512}", &["line 5", "needs a unit"]),
        ("variants:\n  a: {settings: 1}", &["line 5", "expected a map"]),
    ];
    for (mistake, expected) in cases {
        let sandbox = Sandbox::with_workload(&[("q", "select count(*) from events")], mistake);
        let stderr = sandbox.expect(2, &["run", "w.yaml"]).stderr;
        assert_has(&stderr, expected);
        assert!(!sandbox.path("data").exists() && !sandbox.path("reports").exists(), "{mistake}");
    }
}

#[test]
fn unknown_names_get_the_likely_one() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.expect(2, &["run", "quickstrat"]).stderr, &["did you mean `quickstart`"]);
    assert_has(&sandbox.expect(2, &["run", "w.yaml"]).stderr, &["no file w.yaml", "layoutbench init"]);
    sandbox.write("w.yaml", "dataset: tpcds\nqueries: stra");
    assert_has(&sandbox.expect(2, &["run", "w.yaml"]).stderr, &["line 2", "did you mean `star`"]);
}

#[test]
fn a_key_that_applies_to_none_of_the_tables_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("w.yaml", "dataset: tpcds\nqueries: star/q01\nlayouts: {a: {partition_by: sr_returned_date_sk}}");
    assert_has(&sandbox.expect(2, &["run", "w.yaml"]).stderr, &["line 3", "applies to none"]);
}

#[test]
fn an_expected_answer_without_its_query_is_refused() {
    let sandbox = Sandbox::with_workload(&[("count", "select count(*) from events")], "");
    sandbox.write("queries/answers/Count.csv", "n\n1\n");
    assert_has(&sandbox.expect(2, &["run", "w.yaml"]).stderr, &["Count.csv", "did you mean `count`"]);
}

#[test]
fn a_suite_that_would_write_is_refused() {
    let sandbox = Sandbox::with_workload(&[("q", "drop table events")], "");
    assert_has(&sandbox.expect(2, &["run", "w.yaml"]).stderr, &["q.sql", "is not a query"]);
}

#[test]
fn too_little_disk_is_reported_before_generating() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.expect(2, &["run", "--scale", "100000"]).stderr, &["free"]);
    assert!(walkdir::WalkDir::new(sandbox.path("")).into_iter().all(|entry| !entry.unwrap().file_type().is_file()));
}

#[test]
fn a_weight_comes_from_the_workload_or_else_from_the_file() {
    let queries = [
        ("a", "-- weight: 2.5\nselect count(*) from events"),
        ("b", "-- Weight: 2 kg a parcel\nselect 1"),
        ("c", "-- weight: 3\n-- param n: 1, 2\nselect ${n}"),
    ];
    let weights = |more| {
        let (sandbox, builtins) = (Sandbox::with_workload(&queries, more), layoutbench::builtins());
        let suite = WorkloadFile::open(sandbox.path("w.yaml").to_str().unwrap(), &builtins)?.suite(&builtins)?;
        anyhow::Ok(suite.queries.iter().map(|query| query.weight).collect::<Vec<_>>())
    };
    assert_eq!(weights("").unwrap(), [2.5, 1.0, 3.0, 3.0]);
    assert_eq!(weights("weights: {c: 7, c@n=2: 9}").unwrap(), [2.5, 1.0, 7.0, 9.0]);
    assert_has(&format!("{:#}", weights("weights: {a: 0}").unwrap_err()), &["line 4", "how often"]);
    assert_has(&format!("{:#}", weights("weights: {d: 1}").unwrap_err()), &["unknown query `d`"]);
}
