//! `inspect`, `consolidate` and `purge`.

use std::fs;

use crate::support::{Sandbox, assert_has};

const TABLE: &str = "data/events";

fn fragmented() -> Sandbox {
    let sandbox = Sandbox::new();
    let layout = ["--partition-by", "date", "--files-per-partition", "3"];
    sandbox.expect(0, &[&["generate", "events", "--scale", "0.0003", "--out", "data"], &layout[..]].concat());
    sandbox
}

fn inspect(sandbox: &Sandbox, table: &str) -> serde_json::Value {
    sandbox.json(0, &["inspect", table])
}

#[test]
fn orc_gets_bloom_filters_and_loses_them() {
    let sandbox = Sandbox::new();
    sandbox.expect(0, &["generate", "events", "--scale", "0.0003", "--out", "data", "--format", "orc"]);
    let bytes = |columns: &str| {
        let summary = sandbox.json(0, &["consolidate", TABLE, "--rewrite-all", "--bloom-filters", columns]);
        summary["bytes_after"].as_u64().unwrap()
    };
    let (with, without) = (bytes("EVENT_ID"), bytes(""));
    assert!(with > without + 2000, "{with} against {without}");
    let refused = sandbox.expect(2, &["consolidate", TABLE, "--rewrite-all", "--bloom-filters", "id", "--dry-run"]);
    assert_has(&refused.stderr, &["a bloom filter for `id`", "event_id"]);
}

#[test]
fn a_codec_that_takes_a_newer_reader_says_so() {
    let sandbox = fragmented();
    let printed = |flags: &[&str]| sandbox.expect(0, &[&["consolidate", TABLE], flags].concat()).stdout;
    assert!(!printed(&["--codec", "gzip", "--dry-run"]).contains("codec: "));
    assert_has(&printed(&["--codec", "lz4", "--dry-run"]), &["codec: ", "Trino 434"]);
    assert_has(&printed(&["--codec", "zstd"]), &["codec: ", "parquet-mr 1.10"]);
    assert!(!printed(&["--codec", "zstd"]).contains("codec: "), "the table has that codec now");
}

#[test]
fn a_query_gives_the_same_answer_from_the_new_files() {
    let sandbox = fragmented();
    let answer = |data| sandbox.expect(0, &["sql", data, "SELECT count(*), sum(amount) FROM events", "--csv"]).stdout;
    let (expected, before) = (answer("data"), inspect(&sandbox, TABLE));
    assert_has(
        &sandbox.expect(0, &["inspect", TABLE]).stdout,
        &["row groups", "under 16 KiB", "amount", "would merge"],
    );
    assert_has(&sandbox.expect(0, &["consolidate", TABLE, "--dry-run"]).stdout, &["3 files -> about 1"]);
    sandbox.expect(0, &["consolidate", TABLE, "--out", "copy/events"]);
    assert_eq!(inspect(&sandbox, TABLE), before);

    assert_has(&sandbox.expect(0, &["consolidate", TABLE]).stdout, &["Merged"]);
    assert_has(&sandbox.expect(0, &["consolidate", TABLE]).stdout, &["Nothing merged"]);
    for data in ["data", "copy"] {
        assert_eq!(answer(data), expected);
        assert_eq!(inspect(&sandbox, &format!("{data}/events"))["files"], before["files_after"]);
    }
}

#[test]
fn a_damaged_file_is_a_finding() {
    let sandbox = Sandbox::new();
    sandbox.write("t/a.parquet", "PAR1 and no more");
    sandbox.write("t/b.parquet", "PAR1 and no more");
    for command in ["inspect", "consolidate"] {
        assert_has(&sandbox.expect(1, &[command, "t"]).stdout, &["damaged", "a.parquet", "b.parquet"]);
    }
}

#[test]
fn every_command_refuses_a_folder_inside_a_delta_table() {
    let sandbox = Sandbox::new();
    sandbox.write("t/_delta_log/0.json", "{}");
    sandbox.write("t/day=2001-01-01/a.parquet", "PAR1");
    let inside = "t/day=2001-01-01";
    for args in [
        &["inspect", inside][..],
        &["consolidate", inside],
        &["consolidate", inside, "--out", "out"],
        &["purge", inside, "--older-than", "1d", "--yes"],
        &["sql", inside, "SELECT 1"],
    ] {
        assert_has(&sandbox.expect(2, args).stderr, &["Delta Lake", "log names the live files"]);
    }
}

#[test]
fn purge_deletes_only_on_confirmation() {
    let sandbox = Sandbox::new();
    sandbox.write("t/day=2001-01-01/a.parquet", "PAR1");
    let args = ["purge", "t", "--older-than", "90d", "--table-name", "db.t"];
    assert_has(&sandbox.expect(2, &args).stdout, &["expired  day=2001-01-01"]);
    sandbox.expect(0, &[&args[..], &["--yes", "--dry-run"]].concat());
    assert!(sandbox.path("t/day=2001-01-01/a.parquet").exists());

    sandbox.write("answer", "y\n");
    let output = sandbox.command(&args).stdin(fs::File::open(sandbox.path("answer")).unwrap()).output().unwrap();
    let statement = "ALTER TABLE `db`.`t` DROP IF EXISTS PARTITION (`day`='2001-01-01');";
    assert_has(&String::from_utf8(output.stdout).unwrap(), &[statement]);
    assert!(!sandbox.path("t/day=2001-01-01").exists());
}

#[test]
fn a_purge_deletes_what_an_interrupted_one_took_out() {
    let sandbox = Sandbox::new();
    sandbox.write("t/day=2999-01-01/a.parquet", "PAR1");
    sandbox.write(".t.layoutbench-work/scratch/0/expired.parquet", "PAR1");
    let args = ["purge", "t", "--older-than", "90d", "--yes"];
    sandbox.expect(0, &[&args[..], &["--dry-run"]].concat());
    assert!(sandbox.path(".t.layoutbench-work/scratch/0/expired.parquet").exists());
    assert_has(&sandbox.expect(0, &args).stdout, &["interrupted run"]);
    assert!(!sandbox.path(".t.layoutbench-work").exists());
}

#[test]
fn a_catalogs_files_are_read_and_merged_only_on_the_owners_word() {
    let sandbox = fragmented();
    sandbox.write("data/events/_symlink_format_manifest/manifest", "file:/elsewhere/part-00000.parquet");
    for args in [&["sql", "data", "SELECT count(*) FROM events"][..], &["inspect", TABLE], &["consolidate", TABLE]] {
        assert_has(&sandbox.expect(2, args).stderr, &["_symlink_format_manifest", "--copied-from-catalog"]);
        sandbox.expect(0, &[args, &["--copied-from-catalog"]].concat());
    }
}
