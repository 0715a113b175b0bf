//! Consolidating into another folder.

use super::*;
use crate::{Destination, consolidate_into};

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
fn a_copy_to_a_partition_clears_what_a_killed_copy_left_beside_its_table() {
    let fixture = Fixture::with(&["a.parquet", "b.parquet", "../.merged.layoutbench-work/scratch/table/a.parquet"]);
    copy(&fixture, "../merged/day=1").unwrap();
    assert_eq!(fixture.names(".."), ["merged", "t"]);
}

#[test]
fn the_names_of_files_that_are_cut_from_one_are_in_the_order_of_their_rows() {
    let fixture = Fixture::with(&["part-0.parquet"]);
    let table = layoutbench_tables::Table::discover(&fixture.path("")).unwrap();
    let namer = crate::names::Namer::new(&table.partitions[0].files);
    assert_eq!(namer.names(&[0], 1, Destination::Copy), ["part-0.parquet"]);
    assert!(namer.names(&[0], 3, Destination::Copy).is_sorted());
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
