//! `init`, and the list of built-in workloads.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_has};

fn layouts(sandbox: &Sandbox, file: &str) -> Value {
    let plan = sandbox.json(0, &["run", file, "--dry-run"]);
    plan["configs"].as_array().unwrap().iter().map(|config| config["layout"].clone()).collect()
}

#[test]
fn the_workload_names_the_schema_beside_it_and_nothing_is_overwritten() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.expect(0, &["init"]).stdout, &["layoutbench run workload.yaml"]);
    assert!(sandbox.read("workload.yaml").starts_with("# yaml-language-server: $schema=./workload.schema.json\n"));
    assert_eq!(sandbox.read("workload.schema.json"), sandbox.expect(0, &["workloads", "schema"]).stdout);
    assert_eq!(layouts(&sandbox, "workload.yaml"), json!(["flat", "zstd", "monthly"]));
    assert_eq!(sandbox.path("").read_dir().unwrap().count(), 2, "a dry run writes nothing");

    sandbox.write("workload.yaml", "mine");
    sandbox.write("workload.schema.json", "mine");
    assert_has(&sandbox.expect(2, &["init"]).stderr, &["exists already"]);
    assert_has(&sandbox.expect(0, &["init", "other.yaml"]).stderr, &["is kept"]);
    assert_eq!([sandbox.read("workload.yaml"), sandbox.read("workload.schema.json")], ["mine", "mine"]);
}

#[test]
fn a_copy_is_the_built_in_workload_under_its_own_name() {
    let sandbox = Sandbox::new();
    let listed = sandbox.json(0, &["workloads"]);
    let mut original =
        listed["workloads"].as_array().unwrap().iter().find(|it| it["name"] == "capacity").unwrap().clone();
    let next = sandbox.expect(0, &["init", "new/my own.yaml", "--from", "capacity"]).stdout;
    assert_has(&next, &["layoutbench capacity 'new/my own.yaml'"]);
    original["name"] = "my own".into();
    assert_eq!(sandbox.json(0, &["run", "new/my own.yaml", "--dry-run"])["workload"], original);

    assert_has(&sandbox.expect(2, &["init", "--from", "prunning"]).stderr, &["did you mean `pruning`"]);
    assert_has(&sandbox.expect(2, &["init", "pruning"]).stderr, &["--from"]);
}

#[test]
fn own_tables_get_the_layouts_that_suit_them_and_run() {
    let sandbox = Sandbox::new();
    let (text, queries) = ("it's: \"mine\" #1", "{{ sql }}, all");
    sandbox.write(&format!("{text}/orders.csv"), "id,ordered\n1,2024-01-31\n2,2024-02-01\n");
    sandbox.write(&format!("{queries}/count.sql"), "select count(*) from orders");
    sandbox.expect(0, &["init", "text.yaml", "--dataset", text, "--queries", queries]);
    assert_eq!(layouts(&sandbox, "text.yaml"), json!(["flat", "zstd", "monthly"]));

    sandbox.write("plain/orders.csv", "id\n1\n");
    sandbox.expect(0, &["generate", "plain", "--out", "events/2024"]);
    sandbox.expect(0, &["init", "elsewhere/w.yaml", "--dataset", "events/2024", "--queries", queries]);
    assert_eq!(layouts(&sandbox, "elsewhere/w.yaml"), json!(["present", "flat", "zstd"]));
    let ran = sandbox.command(&["run", "w.yaml"]).current_dir(sandbox.path("elsewhere")).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));

    let inside = sandbox.expect(2, &["init", "plain/w.yaml", "--dataset", "plain", "--queries", queries]);
    assert_has(&inside.stderr, &["among the tables"]);
    assert_eq!(sandbox.path("plain").read_dir().unwrap().count(), 1);
}
