//! A user's own tables in `generate`, `sql` and `run`.

use layoutbench_results::Status;

use crate::support::{Sandbox, assert_has};

fn shop() -> Sandbox {
    let sandbox = Sandbox::new();
    let orders = (0..200).map(|id| format!("{id},2024-01-0{} 0{}:30:00,{}.50\n", id % 3 + 1, id % 2, id % 7));
    sandbox.write("own/Orders.csv", &format!("Id,At,Price\n{}", orders.collect::<String>()));
    sandbox.write("own/names/part-0.jsonl", "{\"id\": 1, \"name\": \"Ada\"}\n");
    sandbox.write("q.sql", "select At, sum(price) from orders group by at");
    sandbox
}

fn workload(sandbox: &Sandbox, dataset: &str, layouts: &str) {
    sandbox.write("w.yaml", &format!("dataset: {dataset}\nqueries: q.sql\nruns: 1\nlayouts: {layouts}\n"));
}

#[test]
fn sql_reads_text_tables_and_leaves_the_others_unopened() {
    let sandbox = shop();
    sandbox.write("own/broken.csv", "a,b\n1,2\n3\n");
    let sql = "select name, Price from Orders o join names n on o.Id = n.id";
    assert_eq!(sandbox.expect(0, &["sql", "own", sql, "--csv"]).stdout, "name,Price\nAda,1.50\n");
    assert_has(&sandbox.expect(0, &["sql", "own/names", "select * from names"]).stdout, &["Ada"]);
    assert_has(&sandbox.expect(2, &["sql", "own", "select * from broken"]).stderr, &["broken.csv, line 3"]);
}

#[test]
fn derived_keys_make_folders_and_a_changed_file_is_imported_anew() {
    let sandbox = shop();
    let args = ["generate", "own", "--out", "out", "--partition-by", "day(At),hour(At),bucket(Id, 2)"];
    assert_has(&sandbox.expect(0, &args).stdout, &["Orders", " 200 ", " 12 ", "names"]);
    assert!(sandbox.path("out/Orders/At_day=2024-01-02/At_hour=1/Id_bucket=1/part-00000.parquet").is_file());
    sandbox.write("own/names/part-1.jsonl", "{\"id\": 2}\n");
    let again = sandbox.expect(0, &args).stdout;
    assert!(again.lines().all(|line| line.contains("reused") == line.contains("Orders")), "{again}");
}

#[test]
fn nothing_is_written_over_or_among_the_input() {
    let sandbox = shop();
    sandbox.expect(0, &["generate", "own", "--out", "out"]);
    for (dataset, out) in [("out", "out"), ("out/Orders", "out"), ("own", "own/new"), ("own", "own/names/new")] {
        assert_has(&sandbox.expect(2, &["generate", dataset, "--out", out, "--format", "orc"]).stderr, &["only read"]);
    }
    workload(&sandbox, "own", "{flat: {}}");
    assert_has(&sandbox.expect(2, &["run", "w.yaml", "--out", "own/new"]).stderr, &["only read"]);
    assert!(sandbox.path("out/Orders/part-00000.parquet").is_file() && !sandbox.path("own/new").exists());
}

#[test]
fn existing_files_are_a_layout_if_they_have_the_datasets_rows() {
    let sandbox = shop();
    sandbox.expect(0, &["generate", "own", "--out", "mine", "--format", "orc", "--partition-by", "Price"]);
    std::fs::remove_file(sandbox.path("mine/Orders/_layoutbench.json")).unwrap();
    workload(&sandbox, "own", "{mine: {existing: mine}, spread: {partition_by: [bucket(Id, 3)]}}");
    let (run, _) = sandbox.run(0, "run");
    let (mine, spread) = (&run.record.layouts["mine"], &run.record.layouts["spread"]);
    assert_eq!((mine.tables["Orders"].files, spread.tables["Orders"].files, mine.write_seconds), (7, 3, None));
    assert_eq!(mine.tables["Orders"].fingerprint, spread.tables["Orders"].fingerprint);
    assert_has(&sandbox.read("run/report.md"), &["orc zlib"]);

    std::fs::rename(sandbox.path("mine/Orders/Price=0.50"), sandbox.path("mine/Orders/Price=0.51")).unwrap();
    workload(&sandbox, "own", "{mine: {existing: mine}}");
    assert_has(&sandbox.expect(2, &["run", "w.yaml"]).stderr, &["mine/Orders", "same rows"]);
}

#[test]
fn an_existing_layout_can_mix_file_formats_and_table_formats() {
    let sandbox = Sandbox::new();
    let tables = [
        ("a", "--format=parquet"),
        ("b", "--format=orc"),
        ("c", "--table-format=delta"),
        ("d", "--table-format=iceberg"),
    ];
    for (table, flag) in tables {
        sandbox.write(&format!("{table}.csv"), "id\n1\n2\n");
        sandbox.expect(0, &["generate", &format!("{table}.csv"), "--out", "lake", flag]);
    }
    sandbox.write("q.sql", "select count(*) from a, b, c, d");
    workload(&sandbox, "lake", "{present: {existing: true}, flat: {}}");
    let (run, _) = sandbox.run(0, "run");
    assert!(run.samples.iter().all(|sample| sample.status == Status::Ok), "{:?}", run.samples);
    assert_has(
        &sandbox.read("run/report.md"),
        &["Hive folders + Delta Lake + Iceberg, parquet + orc", "parquet snappy"],
    );
}

#[test]
fn a_generated_table_is_the_same_data_after_it_is_consolidated() {
    let sandbox = Sandbox::new();
    let layout = ["--partition-by", "date", "--files-per-partition", "2"];
    sandbox.expect(0, &[&["generate", "events", "--scale", "0.0001", "--out", "mine"], &layout[..]].concat());
    sandbox.write("q.sql", "select count(*) from events");
    workload(&sandbox, "mine", "{present: {existing: true}}");
    let events = |out| sandbox.run(0, out).0.record.layouts["present"].tables["events"].clone();
    let before = events("before");
    sandbox.expect(0, &["consolidate", "mine/events"]);
    let after = events("after");
    assert_eq!((before.files, after.files, after.fingerprint), (60, 30, before.fingerprint));
}

#[test]
fn a_period_without_a_date_column_is_told_to_name_one() {
    let sandbox = Sandbox::new();
    sandbox.write("trips.csv", "start,end\n2024-01-01,2024-01-02\n");
    for key in ["day", "date"] {
        let error = sandbox.expect(2, &["generate", "trips.csv", "--out", "out", "--partition-by", key]).stderr;
        assert_has(&error, &["no table declares", "`day(COLUMN)`"]);
    }
}

#[test]
fn what_cannot_be_honoured_is_refused() {
    let sandbox = shop();
    sandbox.expect(0, &["generate", "own", "--out", "mine"]);
    for (dataset, layouts, scale, cause) in [
        ("own", "{a: {existing: true}}", "1", "not in Parquet or ORC"),
        ("mine", "{a: {existing: true}}", "0.5", "takes a sample"),
        ("mine", "{a: {existing: true, codec: zstd}}", "1", "remove the other keys"),
        ("mine", "{a: {}}", "2", "cannot be scaled up"),
        ("mine", "{a: {partition_by: bucket(Id)}}", "1", "bucket(id, 16)"),
    ] {
        workload(&sandbox, dataset, layouts);
        assert_has(&sandbox.expect(2, &["run", "w.yaml", "--scale", scale]).stderr, &["w.yaml, line", cause]);
    }
}
