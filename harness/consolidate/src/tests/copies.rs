//! Consolidating into another folder.

use layoutbench_spec::Codec;

use super::*;
use crate::{consolidate_into, inspect, preview};

fn copy(fixture: &Fixture, out: &str) -> Result<Summary> {
    consolidate_into(&fixture.path(""), &fixture.path(out), &fixture.options, &ProgressBar::hidden())
}

#[test]
fn a_copy_has_every_row_and_nothing_that_describes_the_old_files() {
    let fixture = Fixture::with(&["k=a%2Fb/j=1/a.parquet", "k=a%2Fb/j=1/b.parquet", "k=../j=1/alone.parquet"]);
    fixture.write_bytes("_layoutbench.json", b"{}");
    fixture.write_bytes("k=../j=1/cut.parquet", b"PAR1");
    let before = fixture.contents();
    let summary = copy(&fixture, "../new/out").unwrap();
    assert_eq!((summary.files_before, summary.files_after), (4, 2));
    assert_eq!(notes(&summary), [(NoteKind::Damaged, "cut.parquet")]);
    assert_eq!(fixture.names("../new"), ["out"]);
    assert_eq!(fixture.names("../new/out"), ["k=..", "k=a%2Fb"]);
    assert_eq!(ids_in(&fixture.path("../new/out")), upto(6));
    assert_eq!(fixture.contents(), before);
}

#[test]
fn a_copy_with_a_new_codec_has_it_throughout() {
    let mut fixture = Fixture::with(&["k=1/a.parquet", "k=1/b.parquet", "k=2/alone.parquet"]);
    fixture.options.codec = Some(Codec::Zstd);
    copy(&fixture, "../out").unwrap();
    let schemas = inspect(&fixture.path("../out"), &fixture.options, &ProgressBar::hidden()).unwrap().schemas;
    assert!(matches!(&schemas[..], [only] if only.files == 2 && only.codec == "zstd"), "{schemas:?}");
}

#[test]
fn nothing_is_overwritten_and_a_failed_copy_leaves_nothing() {
    let mut fixture = Fixture::with(&["a.parquet", "b.parquet", "../taken/mine.parquet"]);
    assert_has(&copy(&fixture, "../taken").unwrap_err().to_string(), "not empty");
    assert_has(&copy(&fixture, "inner").unwrap_err().to_string(), "lies in the table");
    fixture.options.sort_by = vec!["typo".to_owned()];
    assert_has(&format!("{:#}", copy(&fixture, "../out").unwrap_err()), "typo");
    assert_eq!(fixture.names(".."), ["t", "taken"]);
}

#[test]
fn a_table_that_a_killed_run_left_incomplete_is_not_copied() {
    let fixture = Fixture::with(&["a.parquet", "b.parquet"]);
    fixture.kill_after(Step::Swapped);
    assert_has(&copy(&fixture, "../out").unwrap_err().to_string(), "run it again");
}

#[test]
fn a_dry_run_refuses_what_the_run_would_and_writes_nothing() {
    let mut fixture = Fixture::with(&["a.parquet", "b.parquet", "../taken/mine.parquet"]);
    let dry_run = |fixture: &Fixture, out: Option<&str>| {
        let out = out.map(|out| fixture.path(out));
        let preview = preview(&fixture.path(""), out.as_deref(), &fixture.options, &ProgressBar::hidden());
        preview.map_or_else(|error| format!("{error:#}"), |preview| preview.to_string())
    };
    for (out, expected) in [
        ("../taken", "not empty"),
        ("inner", "lies in the table"),
        ("../taken/mine.parquet", "is a file"),
        ("../taken/mine.parquet/below", "cannot create"),
        ("../new/out", "would merge 2 files"),
    ] {
        assert_has(&dry_run(&fixture, Some(out)), expected);
    }
    for (column, expected) in [("id", "would merge 2 files"), ("typo", "cannot sort by `typo`: choose among id")] {
        fixture.options.sort_by = vec![column.to_owned()];
        [None, Some("../out")].into_iter().for_each(|out| assert_has(&dry_run(&fixture, out), expected));
    }
    assert_eq!(fixture.names(".."), ["t", "taken"]);
}

#[test]
fn a_dry_run_foresees_that_a_new_codec_joins_two() {
    let mut fixture = Fixture::with(&["a.parquet"]);
    fixture.options.codec = Some(Codec::Zstd);
    copy(&fixture, "../out").unwrap();
    fs::rename(fixture.path("../out").join(&fixture.names("../out")[0]), fixture.path("b.parquet")).unwrap();
    let foreseen = preview(&fixture.path(""), None, &fixture.options, &ProgressBar::hidden()).unwrap().0.total;
    assert_eq!((foreseen.files_after, fixture.run().files_after), (1, 1));
}
