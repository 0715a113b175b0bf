use crate::support::{Sandbox, assert_has, wait_until};

#[test]
fn a_layout_is_written_once_and_then_reused() {
    let sandbox = Sandbox::new();
    sandbox.write("day.yaml", "{generator: events, days: 1, rows: 2000, start: 1969-12-31}");
    let args = ["generate", "day.yaml", "--out", "data", "--partition-by", "date,hour", "--format", "orc"];
    assert_has(&sandbox.expect(0, &args).stdout, &["events", "2,000", " 24 ", "written"]);
    assert!(sandbox.path("data/events/event_date=1969-12-31/event_hour=23/part-00000.orc").is_file());
    assert_has(&sandbox.expect(0, &args).stdout, &["reused"]);
}

#[test]
fn date_is_the_key_of_each_of_the_seven_fact_tables() {
    let source = layoutbench_datasets::open("tpcds", 1.0, &layoutbench::builtins()).unwrap();
    let dates: Vec<_> = source.tables().iter().filter_map(|table| table.date_column.as_deref()).collect();
    assert!(dates.len() == 7 && dates.iter().all(|date| date.ends_with("_date_sk")), "{dates:?}");
}

#[test]
fn mistakes_and_lack_of_room_end_with_status_2() {
    let sandbox = Sandbox::new();
    let error =
        |more: &[&str]| sandbox.expect(2, &[&["generate", "events-day", "--out", "data"], more].concat()).stderr;
    assert_has(&error(&["--sort-by", "amuont"]), &["did you mean `amount`?"]);
    assert!(!sandbox.path("data").exists());
    assert_has(&error(&["--scale", "70000", "--files-per-partition", "4000000"]), &["not enough disk space"]);
    sandbox.write("data/notes.txt", "mine");
    assert_has(&error(&[]), &["notes.txt", "left alone"]);
}

#[test]
fn an_error_about_a_key_is_about_the_chosen_tables() {
    let sandbox = Sandbox::new();
    let error = |table: &str| {
        sandbox.expect(2, &["generate", "tpch", "--out", "data", "--tables", table, "--partition-by", "hour"]).stderr
    };
    assert_has(&error("orders"), &["`o_orderdate` holds days, so it has no hour"]);
    assert_has(&error("nation"), &["`hour` applies to no chosen table"]);
}

#[test]
fn a_killed_run_leaves_no_table_and_the_next_cleans_up() {
    let sandbox = Sandbox::new();
    let mut child =
        sandbox.command(&["generate", "events", "--out", "data", "--row-group-rows", "9999"]).spawn().unwrap();
    wait_until("a file is begun", || sandbox.path("data/.layoutbench-partial/events/part-00000.parquet").exists());
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(!sandbox.path("data/events").exists());
    sandbox.expect(0, &["generate", "events", "--out", "data", "--scale", "0.0001"]);
    assert_eq!(sandbox.path("data").read_dir().unwrap().count(), 1);
}
