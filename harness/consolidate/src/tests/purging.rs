//! Removing old partitions.

use chrono::{Days, Local};

use super::*;
use crate::{Purge, parse_age};

/// Returns the statements.
fn purge(fixture: &Fixture, folder: &str, age: &str) -> Result<Vec<String>> {
    let mut statements = Vec::new();
    Purge::plan(&fixture.path(folder), parse_age(age)?, None)?.delete(None, &ProgressBar::hidden(), |statement| {
        statements.push(statement);
        Ok(())
    })?;
    Ok(statements)
}

#[test]
fn only_days_that_are_wholly_too_old_go() {
    let [old, recent] = [32, 29].map(|days| format!("day={}", Local::now().date_naive() - Days::new(days)));
    let files = [&old, &recent, "day=__HIVE_DEFAULT_PARTITION__"].map(|folder| format!("{folder}/a.parquet"));
    let fixture = Fixture::with(&files.each_ref().map(String::as_str));
    let statements = purge(&fixture, "", "30d").unwrap();
    assert_eq!(statements, [format!("ALTER TABLE `t` DROP IF EXISTS PARTITION (`day`='{}');", &old[4..])]);
    assert_eq!(fixture.ids(), [2, 3, 4, 5]);
    fixture.assert_no_work_left();
}

#[test]
fn statements_name_every_key_and_empty_parents_go() {
    let fixture = Fixture::with(&["r=d%27or%5C/year=2001/month=2/a.parquet", "r=eu/year=2001/month=2/a.parquet"]);
    let statements = purge(&fixture, "r=d%27or%5C", "1y").unwrap();
    assert_eq!(statements, [r"ALTER TABLE `t` DROP IF EXISTS PARTITION (`r`='d\'or\\', `year`='2001', `month`='2');"]);
    assert!(fixture.names("r=d%27or%5C").is_empty());
    assert_eq!(fixture.ids(), [2, 3]);
}

#[test]
fn the_plan_names_the_key_and_counts_every_file() {
    let fixture =
        Fixture::with(&["ordered=2001-01-01/shipped=2001-01-02/a.parquet", "ordered=2001-01-01/shipped=2001-01-02/_b"]);
    let plan = Purge::plan(&fixture.path(""), parse_age("1d").unwrap(), Some("SHIPPED")).unwrap().to_string();
    assert_has(&plan, "shipped=2001-01-02: 2 files");
    assert!(plan.ends_with("by the key shipped"), "{plan}");
}

#[test]
fn what_is_unclear_is_refused() {
    for (file, age, reason) in [
        ("ss_sold_date_sk=2450816/a.parquet", "1d", "plainly a date"),
        ("a.parquet", "1d", "plainly a date"),
        ("ordered=2001-01-01/shipped=2001-01-02/a.parquet", "1d", "--key"),
        ("signup=2001-01-01/dt=__HIVE_DEFAULT_PARTITION__/a.parquet", "1d", "--key"),
        ("other_table/day=2001-01-01/a.parquet", "1d", "one table's folder"),
        ("day=2001-01-01/a.parquet", "6m", "minutes or months"),
    ] {
        let fixture = Fixture::with(&[file]);
        assert_has(&purge(&fixture, "", age).unwrap_err().to_string(), reason);
        assert_eq!(fixture.ids(), [0, 1]);
    }
}

#[test]
fn a_killed_consolidation_does_not_bring_a_purged_partition_back() {
    let fixture = Fixture::with(&["day=2001-01-01/a.parquet", "day=2001-01-01/b.parquet"]);
    fixture.kill_after(Step::Swapped);
    purge(&fixture, "", "1d").unwrap();
    assert!(fixture.names("").is_empty());
    fixture.assert_no_work_left();
}
