//! `advise` on tables small enough that only gross differences are certain.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use itertools::Itertools;
use layoutbench_results::Run;
use layoutbench_tables::Manifest;
use serde_json::Value;
use walkdir::WalkDir;

use crate::support::{BINARY, Sandbox, assert_has};

const TOYS: &str = "-- weight: 20\nselect sum(amount) from events where category = 'toys'";

/// With 3,000 events in `it's mine`, in so many files.
fn with_events(files: &str, queries: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with_workload(queries, "");
    sandbox
        .expect(0, &["generate", "events", "--scale", "0.0003", "--files-per-partition", files, "--out", "it's mine"]);
    sandbox
}

fn advise(sandbox: &Sandbox, status: i32, more: &[&str]) -> crate::support::Output {
    sandbox.expect(status, &[&["advise", "it's mine", "--queries", "queries"], more].concat())
}

fn snapshot(folder: PathBuf) -> Vec<(PathBuf, Option<Vec<u8>>)> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    entries.map(|entry| (entry.path().to_owned(), fs::read(entry.path()).ok())).collect()
}

#[test]
fn small_files_are_merged_by_the_printed_command() {
    let sandbox = with_events("300", &[("toys", TOYS), ("broken", "select nothing from events")]);
    let before = snapshot(sandbox.path("it's mine"));
    let advice: Value = serde_json::from_str(&advise(&sandbox, 1, &["--out", "out", "--json"]).stdout).unwrap();
    assert_eq!(advice["verdict"], "rewrite", "{advice:#}");
    assert!(advice["confirmation"]["workload"]["speedup"]["low"].as_f64().unwrap() > 1.0);
    assert!(advice["cost"]["break_even_queries"].as_f64().unwrap() > 0.0);
    assert_eq!((&advice["problems"][0]["query"], &advice["queries"][1]["weight"]), (&"broken".into(), &20.0.into()));
    assert_has(&sandbox.read("out/advice.md"), &["Rewrite", "is left out of the advice", "paid for itself"]);
    assert_eq!(snapshot(sandbox.path("it's mine")), before);
    assert!(snapshot(sandbox.path("out")).iter().all(|(path, _)| !path.to_string_lossy().contains("/out/trials-")));
    assert!(Run::load(&sandbox.path("out")).unwrap().record.finished.is_some());

    assert_eq!(written_by_command(&sandbox, &advice, "events").bytes(), advice["tables"][0]["chosen"]["bytes"]);
}

#[test]
fn nothing_is_advised_when_most_of_the_weight_did_not_run() {
    let sandbox = with_events("300", &[("toys", TOYS), ("broken", "-- weight: 980\nselect nothing from events")]);
    let output = advise(&sandbox, 1, &["--out", "out"]);
    assert_has(&output.stdout, &["Undecided: only 2.0% of the queries' weight"]);
    let advice: Value = serde_json::from_str(&sandbox.read("out/advice.json")).unwrap();
    assert_eq!((&advice["verdict"], advice["commands"].as_array().unwrap().len()), (&"undecided".into(), 0));
    assert_eq!(advice["tables"][0]["keys"], Value::Array(Vec::new()), "the table need not be sampled");
}

#[test]
fn a_query_that_is_left_out_is_not_timed_and_a_table_that_refuses_commits_gets_no_command_in_place() {
    let old = "select count(city) from events where event_date > current_date - 7";
    let sandbox = Sandbox::with_workload(&[("old", old), ("toys", TOYS)], "");
    let layout = ["--table-format", "delta", "--files-per-partition", "200", "--out", "it's mine"];
    sandbox.expect(0, &[&["generate", "events", "--scale", "0.0003"], &layout[..]].concat());
    sandbox.write("it's mine/events/metadata/v1.metadata.json", "{}");
    let advice: Value = serde_json::from_str(&advise(&sandbox, 1, &["--out", "out", "--json"]).stdout).unwrap();
    assert_eq!(
        (&advice["verdict"], &advice["confirmation"]["statements"]),
        (&"rewrite".into(), &1.into()),
        "{advice:#}"
    );
    assert!((advice["measured_weight"].as_f64().unwrap() - 20.0 / 21.0).abs() < 1e-9);
    let samples = Run::load(&sandbox.path("out")).unwrap().samples;
    assert!(samples.iter().all(|sample| sample.query != "old" || sample.config.layout == "baseline"));
    assert_eq!(advice["in_place_commands"], Value::Array(Vec::new()));
    let applied = Command::new("sh").arg(sandbox.path("out/apply.sh")).output().unwrap();
    assert_has(
        &String::from_utf8_lossy(&applied.stderr),
        &["The gain includes `events`, which the commands in place leave out"],
    );
}

#[test]
fn each_statement_of_a_log_quotes_its_table_as_each_engine_does() {
    let sandbox = Sandbox::new();
    sandbox.write("it's mine/my orders.csv", "k,paid\n1,1\n2,4\n");
    let reads = (0..12).map(|k| format!("select sum(paid) from shop.`my orders` where k = {k}\n"));
    sandbox.write("log.csv", &format!("query\n{}", reads.format("")));
    // With times this short, any verdict can come.
    sandbox.command(&["advise", "it's mine", "--queries", "log.csv", "--out", "out"]).output().unwrap();
    let queries = Run::load(&sandbox.path("out")).unwrap().record.queries;
    assert_eq!(queries.len(), 12);
    for query in queries {
        assert_has(&query.sql, &["\"my orders\""]);
        assert_eq!(query.sql_for("spark"), query.sql.replace('"', "`"));
    }
}

/// 980 statements by date that only Snowflake runs, with `since` as their bound, and 20 by category.
fn write_log(sandbox: &Sandbox, since: &str) {
    let heavy = (0..980).map(|n| {
        format!(
            "select zeroifnull(sum(amount)) from db.web.events where event_date >= {}",
            since.replace('#', &(n % 9).to_string())
        )
    });
    let light = (0..20).map(|_| "select sum(amount) from events where category = 'toys'".to_owned());
    let lines = heavy.chain(light).map(|sql| serde_json::json!({"QUERY_TEXT": sql}).to_string());
    sandbox.write("log.jsonl", &lines.collect_vec().join("\n"));
}

#[test]
fn a_heavy_query_that_the_engine_cannot_run_counts_through_a_scan_or_leaves_the_advice_undecided() {
    let sandbox = with_events("1", &[]);
    let advise = |status, out| {
        let args =
            ["advise", "it's mine", "--queries", "log.jsonl", "--objective", "bytes", "--budget", "2m", "--json"];
        serde_json::from_str::<Value>(&sandbox.expect(status, &[&args[..], &["--out", out]].concat()).stdout).unwrap()
    };
    write_log(&sandbox, "dateadd(day, -#, '2024-01-20'::date)");
    let advice = advise(0, "out");
    assert_eq!((&advice["queries"][0]["has_stand_in"], &advice["queries"][0]["weight"]), (&true.into(), &980.0.into()));
    assert_eq!(advice["tables"][0]["keys"][0]["column"], "event_date", "{advice:#}");
    assert_has(&sandbox.read("out/advice.md"), &["weight was measured, 98% through scans"]);

    write_log(&sandbox, "start_of_fiscal_quarter(#)");
    assert_eq!(advise(2, "lost")["commands"], Value::Array(Vec::new()));
    assert_has(&sandbox.read("lost/advice.md"), &["Undecided: only 2.0% of the queries' weight"]);

    write_log(&sandbox, "dateadd(day, -#, current_date)");
    assert_eq!(advise(2, "old")["commands"], Value::Array(Vec::new()));
    assert_has(&sandbox.read("old/advice.md"), &["only 2.0%", "give a table that is up to date"]);
}

#[test]
fn bytes_are_predicted_and_the_command_in_place_leaves_a_table_that_its_writer_can_append_to() {
    let sandbox = Sandbox::with_workload(&[("few", "select sum(cents) from t where shop = 7 and day = 1")], "");
    let rows = |days: std::ops::Range<u64>| {
        let row = |(day, n): (u64, u64)| format!("{day},{},{}\n", n * 7919 % 50, n * 104_729 % 100_003);
        format!("day,shop,cents\n{}", days.cartesian_product(0..100_000).map(row).join(""))
    };
    for (days, folder) in [(0..2, "it's mine"), (2..3, "next")] {
        sandbox.write("t.csv", &rows(days));
        sandbox.expect(0, &["generate", "t.csv", "--partition-by", "day", "--out", folder]);
    }
    fs::remove_file(sandbox.path("it's mine/t/_layoutbench.json")).unwrap();
    let advice: Value =
        serde_json::from_str(&advise(&sandbox, 0, &["--objective", "bytes", "--json", "--out", "out"]).stdout).unwrap();
    let chosen = &advice["tables"][0]["chosen"];
    assert_eq!(
        (&chosen["layout"]["partition_by"][0], &chosen["layout"]["sort_by"][0]),
        (&"day".into(), &"shop".into())
    );
    assert!(chosen["median_bytes_error"].as_f64().unwrap() < 0.15, "{advice:#}");
    assert_eq!(advice["tables"][0]["statements"][0]["system"], "Spark");

    run_in_shell(&serde_json::json!([format!(". {}", sandbox.path("out/apply.sh").display())]));
    fs::rename(sandbox.path("next/t/day=2"), sandbox.path("it's mine/t/day=2")).unwrap();
    let counts =
        sandbox.expect(0, &["sql", "it's mine", "select count(*), count(distinct day) from t", "--csv"]).stdout;
    assert_has(&counts, &["300000,3"]);
    let first = ["sql", "it's mine", "select max(shop) from t where day = 1 and file_row_index() < 2000", "--csv"];
    assert_has(&sandbox.expect(0, &first).stdout, &["\n0"]);

    // The nightly script sorts the day that came in two files, and leaves the others alone.
    let files = |day| fs::read_dir(sandbox.path(&format!("it's mine/t/day={day}"))).unwrap().map(|file| file.unwrap());
    let written = || files(0).map(|file| (file.path(), file.metadata().unwrap().modified().unwrap())).collect_vec();
    let (before, arrived) = (written(), sandbox.path("it's mine/t/day=2"));
    fs::copy(arrived.join("part-00000.parquet"), arrived.join("part-00001.parquet")).unwrap();
    run_in_shell(&serde_json::json!([format!(". {}", sandbox.path("out/nightly.sh").display())]));
    assert_eq!((written(), files(2).count()), (before, 1));
    let first = ["sql", "it's mine", "select max(shop) from t where day = 2 and file_row_index() < 4000", "--csv"];
    assert_has(&sandbox.expect(0, &first).stdout, &["\n0"]);
}

#[test]
fn the_first_answer_keeps_the_partition_keys_and_the_second_says_what_changes() {
    let sandbox = Sandbox::with_workload(&[("toys", TOYS)], "");
    let layout = ["--partition-by", "event_date,event_hour", "--files-per-partition", "2", "--out", "it's mine"];
    sandbox.expect(0, &[&["generate", "events", "--scale", "0.00002"], &layout[..]].concat());
    sandbox.command(&["advise", "it's mine", "--queries", "queries", "--out", "out"]).output().unwrap();
    let advice: Value = serde_json::from_str(&sandbox.read("out/advice.json")).unwrap();
    for command in advice["commands"].as_array().unwrap() {
        assert_has(command.as_str().unwrap(), &["--partition-by", "event_date,event_hour"]);
    }
    assert!(advice["repartitioning"]["layouts"]["events"]["partition_by"].is_null(), "{advice:#}");
    assert_eq!(advice["repartitioning"]["commands"].as_array().unwrap().len(), 1, "{advice:#}");
    assert_has(&sandbox.read("out/advice.md"), &["Its writers must then stop partitioning by"]);
}

fn run_in_shell(commands: &Value) {
    for command in commands.as_array().unwrap() {
        let script = format!("layoutbench() {{ \"$0\" \"$@\"; }}; {}", command.as_str().unwrap());
        assert!(Command::new("sh").args(["-c", &script, BINARY]).output().unwrap().status.success(), "{script}");
    }
}

/// Runs the printed commands, and gives the manifest of `table`.
fn written_by_command(sandbox: &Sandbox, advice: &Value, table: &str) -> Manifest {
    run_in_shell(&advice["commands"]);
    Manifest::load(&sandbox.path("out/tables").join(table)).unwrap().unwrap()
}

#[test]
fn text_is_measured_as_plain_parquet_and_names_stay_text() {
    let join = r#"select count(*) from "<i> t" join cities using (city) where "a ""b""" = 7"#;
    let sandbox = Sandbox::with_workload(&[("<i>", join)], "");
    let rows = (0..500).map(|row| format!("{row},{}\n", row % 2)).join("");
    sandbox.write("it's mine/<i> t.csv", &format!("\"a \"\"b\"\"\",city\n{rows}"));
    sandbox.write("it's mine/cities.csv", "city,name\n0,Oslo\n1,Rome\n");
    // With times this short, any verdict can come.
    let arguments = ["advise", "it's mine", "--queries", "queries", "--out", "out", "--json"];
    let advice: Value = serde_json::from_slice(&sandbox.command(&arguments).output().unwrap().stdout).unwrap();
    assert_eq!(advice["problems"], Value::Array(Vec::new()));
    assert_eq!(advice["tables"][0]["keys"][0]["column"], "a \"b\"", "{advice:#}");
    let page = sandbox.read("out/advice.html");
    assert_has(&page, &["is a plain Parquet copy", "&lt;i&gt; t"]);
    assert!(!page.contains("<i>"));
    assert_eq!(["<i> t", "cities"].map(|table| written_by_command(&sandbox, &advice, table).rows), [500, 2]);
}

#[test]
fn a_layout_that_changes_an_answer_is_ruled_out() {
    let first = "select sum(event_id * file_row_index()) from events where amount > 0";
    let advice: Value =
        serde_json::from_str(&advise(&with_events("100", &[("first", first)]), 1, &["--json"]).stdout).unwrap();
    let outcomes = advice["tables"][0]["trials"].as_array().unwrap().iter().map(|trial| &trial["outcome"]);
    assert_eq!(outcomes.dedup().collect_vec(), ["failed"], "{advice:#}");
    assert_eq!(advice["verdict"], "undecided");
}

#[test]
fn a_column_that_the_present_order_serves_stays_a_key() {
    let day = "-- weight: 20\nselect sum(amount) from events where event_date = date '2024-01-09'";
    let sandbox = with_events("30", &[("day", day), ("toys", TOYS)]);
    let advice: Value = serde_json::from_str(&advise(&sandbox, 2, &["--disk-budget", "1KB", "--json"]).stdout).unwrap();
    let key = advice["tables"][0]["keys"].as_array().unwrap().iter().find(|key| key["column"] == "event_date");
    assert!(key.unwrap()["promise"].as_f64().unwrap() > 0.2, "{advice:#}");
}

#[test]
fn without_room_nothing_is_tried_and_nothing_is_advised() {
    let sandbox = with_events("1", &[("toys", TOYS)]);
    let output = advise(&sandbox, 2, &["--disk-budget", "1KB"]);
    assert_has(&output.stdout, &["Undecided", "raise --disk-budget"]);
}

#[test]
fn a_mistake_is_refused_before_anything_is_written() {
    let sandbox = with_events("1", &[("toys", TOYS)]);
    let before = snapshot(sandbox.path(""));
    assert_has(&advise(&sandbox, 2, &["--out", "it's mine/out"]).stderr, &["only read"]);
    assert_has(&advise(&sandbox, 2, &["--budget", "1us"]).stderr, &["raise --budget"]);
    assert_has(&advise(&sandbox, 2, &["--engine", "duckbd"]).stderr, &["did you mean `duckdb`"]);
    assert_eq!(snapshot(sandbox.path("")), before);
}
