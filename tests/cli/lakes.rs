//! Delta Lake and Iceberg tables of our own. The service tests have those of other writers, and other readers.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Arc;

use layoutbench_lake::{Detail, NewFile, Rewrite, Snapshot, Table};
use layoutbench_results::Status;
use walkdir::WalkDir;

use crate::support::{Sandbox, assert_has, measured};

const FORMATS: [&str; 2] = ["delta", "iceberg"];
const TOTALS: &str = "SELECT count(*), sum(event_id), sum(amount), min(event_time), max(city) FROM events";

/// 3,000 events in `t/events`, with three files for each of 30 days.
fn generated(format: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let layout = ["--table-format", format, "--partition-by", "day", "--files-per-partition", "3", "--commits", "12"];
    sandbox.expect(0, &[&["generate", "events", "--scale", "0.0003", "--out", "t"], &layout[..]].concat());
    sandbox
}

fn totals(sandbox: &Sandbox, folder: &str) -> String {
    sandbox.expect(0, &["sql", folder, TOTALS, "--csv"]).stdout
}

fn files(sandbox: &Sandbox) -> BTreeSet<std::path::PathBuf> {
    WalkDir::new(sandbox.path("t/events")).into_iter().map(|entry| entry.unwrap().into_path()).collect()
}

fn snapshot(sandbox: &Sandbox) -> Snapshot {
    Arc::new(Table::open(&sandbox.path("t/events")).unwrap().unwrap()).snapshot(Detail::Files).unwrap()
}

/// Replaces the first file of a partition with a copy of it.
fn rewrite(snapshot: &Snapshot, partition: usize) -> Rewrite {
    let input = snapshot.partitions()[partition][0];
    let (file, relative) = (&snapshot.files[input], format!("copy-{partition}.parquet"));
    let path = snapshot.table.root.join(&relative);
    fs::copy(&file.path, &path).unwrap();
    let output = NewFile { path, relative, size: file.size, partition: file.partition.clone(), is_foreign: true };
    Rewrite { inputs: vec![input], outputs: vec![output] }
}

#[test]
fn a_join_on_dates_reads_the_same_files_in_each_table_format() {
    let join = "SELECT sum(amount) FROM (VALUES (DATE '2024-01-02')) AS days(day) JOIN events ON day = event_date";
    let one_customer = "SELECT count(*), sum(amount) FROM events WHERE customer_id = 1";
    let layouts = "layouts:
  hive: {partition_by: day, files_per_partition: 3}
  delta: {partition_by: day, files_per_partition: 3, table_format: delta, commits: 12}
  iceberg: {partition_by: day, files_per_partition: 3, table_format: iceberg, commits: 12, storage: instant}
  merged-delta: {consolidates: delta}
  merged-iceberg: {consolidates: iceberg}
  buckets: {partition_by: ['bucket(customer_id, 8)', month, 'hour(event_time)'], table_format: iceberg}
runs: 1";
    let sandbox = Sandbox::with_workload(&[("join", join), ("customer", one_customer)], layouts);
    let (run, _) = sandbox.run(0, "out");
    assert!(run.samples.iter().all(|sample| sample.status == Status::Ok));
    let files_read = |layout: &str| {
        let samples = measured(&run).into_iter();
        samples.filter(|it| it.config.layout == layout && it.query.ends_with("join")).find_map(|it| it.files_read)
    };
    let layouts = ["hive", "delta", "iceberg", "merged-delta", "merged-iceberg"];
    assert_eq!(layouts.map(files_read), [3, 3, 3, 1, 1].map(Some));
}

#[test]
fn a_filter_on_a_bucketed_column_reads_one_bucket() {
    let query = ("customer", "SELECT sum(amount) FROM events WHERE item_id = 500");
    let sandbox = Sandbox::with_workload(
        &[query],
        "layouts: {flat: {}, buckets: {partition_by: 'bucket(item_id, 4)', table_format: iceberg}}\nruns: 1",
    );
    let (run, _) = sandbox.run(0, "out");
    assert!(measured(&run).iter().all(|sample| sample.status == Status::Ok && sample.files_read == Some(1)));
}

#[test]
fn consolidating_commits_once_and_deletes_nothing() {
    for format in FORMATS {
        let sandbox = generated(format);
        let (rows, before) = (totals(&sandbox, "t"), files(&sandbox));
        sandbox.expect(0, &["consolidate", "t/events", "--dry-run"]);
        assert_eq!(files(&sandbox), before);

        let summary = sandbox.json(0, &["consolidate", "t/events", "--sort-by", "customer_id"]);
        assert_eq!([&summary["files_before"], &summary["files_after"]], [90, 30]);
        assert_eq!(summary["committed"].as_array().unwrap().len(), 1);
        assert!(files(&sandbox).is_superset(&before));
        assert_eq!(totals(&sandbox, "t"), rows);
        let inspection = sandbox.json(0, &["inspect", "t/events"]);
        assert_eq!([&inspection["files"], &inspection["rows"], &inspection["log"]["dead_files"]], [30, 3000, 90]);
        assert_has(&sandbox.expect(0, &["consolidate", "t/events"]).stdout, &["Nothing merged"]);
    }
}

#[test]
fn a_rewrite_whose_input_is_gone_is_left_out_of_the_commit() {
    for format in FORMATS {
        let sandbox = generated(format);
        let (rows, stale) = (totals(&sandbox, "t"), snapshot(&sandbox));
        let mut transaction = stale.begin().unwrap();
        sandbox.expect(0, &["consolidate", "t/events", "--partition", "2024-01-01"]);
        let outcome = transaction.commit(&[rewrite(&stale, 0), rewrite(&stale, 1)]).unwrap();
        assert_eq!(outcome.is_committed, [false, true], "{format}");
        assert_eq!((totals(&sandbox, "t"), snapshot(&sandbox).files.len()), (rows, 88));
    }
}

#[test]
fn nothing_is_committed_to_a_table_that_was_made_anew() {
    for format in FORMATS {
        let (sandbox, other) = (generated(format), generated(format));
        let stale = snapshot(&sandbox);
        let mut transaction = stale.begin().unwrap();
        fs::remove_dir_all(sandbox.path("t")).unwrap();
        fs::rename(other.path("t"), sandbox.path("t")).unwrap();
        assert_eq!(transaction.commit(&[rewrite(&stale, 0)]).unwrap().version, None, "{format}");
    }
}

#[test]
fn a_copy_is_a_table_of_its_own() {
    for format in FORMATS {
        let sandbox = generated(format);
        let rows = totals(&sandbox, "t");
        sandbox.expect(0, &["consolidate", "t/events", "--out", "copy/events"]);
        fs::remove_dir_all(sandbox.path("t")).unwrap();
        assert_eq!(totals(&sandbox, "copy"), rows);
        let inspection = sandbox.json(0, &["inspect", "copy/events"]);
        assert_eq!(inspection["files"], 30);
        assert_eq!(inspection["log"]["table_format"], format);
    }
}

#[test]
fn a_moved_iceberg_table_is_read_and_not_committed_to() {
    let sandbox = generated("iceberg");
    let rows = totals(&sandbox, "t");
    fs::rename(sandbox.path("t"), sandbox.path("moved")).unwrap();
    assert_eq!(totals(&sandbox, "moved/events/metadata/v1.metadata.json"), rows);
    assert_has(&sandbox.expect(1, &["consolidate", "moved/events"]).stdout, &["is a copy", "rewrite_data_files"]);
}

#[test]
fn purge_prints_the_statement_and_deletes_nothing() {
    for format in FORMATS {
        let sandbox = generated(format);
        let before = files(&sandbox);
        let output = sandbox.expect(0, &["purge", "t/events", "--older-than", "1d", "--yes", "--table-name", "a.b"]);
        assert_has(&output.stdout, &["DELETE FROM `a`.`b` WHERE `event_date` < DATE '"]);
        assert_eq!(files(&sandbox), before);
    }
}

#[test]
fn layouts_that_a_table_format_cannot_have_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "key,value\n\"\",1\nb,2\n");
    for (flags, words) in [
        (&["--commits", "2"][..], "table_format"),
        (&["--table-format", "delta", "--format", "orc"], "Parquet alone"),
        (&["--table-format", "iceberg", "--shard", "1/2"], "leave out --shard"),
        (&["--table-format", "delta", "--partition-by", "key"], "reads as NULL"),
    ] {
        assert_has(&sandbox.expect(2, &[&["generate", "t.csv", "--out", "out"], flags].concat()).stderr, &[words]);
    }
}

#[test]
fn credentials_in_a_catalogs_url_are_refused_and_not_shown() {
    let sandbox = Sandbox::new();
    for url in [
        "http://me:hunter2@127.0.0.1:1/v1/namespaces/a/tables/b",
        "http://127.0.0.1:1/v1/namespaces/a/tables/b?token=hunter2",
    ] {
        for args in [
            &["inspect", url][..],
            &["sql", url, "SELECT 1"],
            &["generate", url, "--out", "out"],
            &["advise", url, "--queries", "events"],
        ] {
            let error = sandbox.expect(2, args).stderr;
            assert!(error.contains("ICEBERG_REST_TOKEN") && !error.contains("hunter2"), "{error}");
        }
    }
}

#[test]
fn advice_keeps_the_table_format() {
    let sandbox = generated("delta");
    sandbox.write("queries/all.sql", TOTALS);
    sandbox.command(&["advise", "t", "--queries", "queries", "--budget", "20s", "--out", "out"]).output().unwrap();
    let advice: serde_json::Value = serde_json::from_str(&sandbox.read("out/advice.json")).unwrap();
    let table = &advice["tables"][0];
    let proposed = ["trials", "untried"].iter().flat_map(|list| table[list].as_array().unwrap());
    let formats: BTreeSet<_> = proposed.map(|trial| trial["layout"]["table_format"].as_str()).collect();
    assert_eq!(formats, [Some("delta")].into());
}

#[test]
fn a_table_is_found_below_a_folder_that_looks_escaped() {
    for format in FORMATS {
        let sandbox = generated(format);
        let rows = totals(&sandbox, "t");
        sandbox.expect(0, &["generate", "t", "--out", "a%20b", "--table-format", format, "--files-per-partition", "2"]);
        sandbox.expect(0, &["consolidate", "a%20b/events"]);
        assert_eq!(totals(&sandbox, "a%20b"), rows);
    }
}

#[test]
fn an_older_metadata_file_is_inspected_and_not_committed_to() {
    let (sandbox, first) = (generated("iceberg"), "t/events/metadata/v1.metadata.json");
    sandbox.expect(0, &["consolidate", "t/events"]);
    assert_eq!(sandbox.json(0, &["inspect", first])["files"], 90);
    assert_has(&sandbox.expect(1, &["consolidate", first]).stdout, &["not its current metadata file"]);
    let inside = sandbox.expect(2, &["consolidate", first, "--out", "t/events/data/copy"]).stderr;
    assert_has(&inside, &["lies in the table"]);
}

#[test]
fn rewriting_all_replaces_lone_files_and_keeps_the_rows() {
    for format in FORMATS {
        let sandbox = generated(format);
        sandbox.expect(0, &["consolidate", "t/events"]);
        let (before, rows) = (snapshot(&sandbox), totals(&sandbox, "t"));
        let order = ["--cluster-by", "event_date,CUSTOMER_ID,item_id", "--cluster-weights", "2,1,4"];
        let blocks = ["--row-group-rows", "10", "--bloom-filters", "Event_Id,event_date"];
        let command = [&["consolidate", "t/events", "--rewrite-all"], &order[..], &blocks].concat();
        assert_eq!(sandbox.json(0, &[&command[..], &["--dry-run"]].concat())["files_to_merge"], 30);
        assert_eq!(sandbox.json(0, &command)["partitions_merged"], 30);
        assert!(snapshot(&sandbox).files.iter().all(|file| before.files.iter().all(|old| old.path != file.path)));
        assert!(sandbox.json(0, &["inspect", "t/events"])["row_groups"].as_u64() >= Some(300));
        assert_eq!(totals(&sandbox, "t"), rows);
    }
}
