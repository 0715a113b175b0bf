//! Removing old partitions.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use chrono::{Days, Local};
use indicatif::ProgressBar;
use layoutbench_purge::{Purge, parse_age};
use layoutbench_storage::{names, names_below};

/// A table `t`, alone in a temporary folder. Purging goes by names alone.
struct Fixture(tempfile::TempDir);

impl Fixture {
    fn with(files: &[&str]) -> Self {
        let fixture = Self(tempfile::tempdir().unwrap());
        for file in files.iter().map(|file| fixture.path(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "PAR1").unwrap();
        }
        fixture
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join("t").join(relative).components().collect()
    }

    fn files(&self) -> Vec<String> {
        itertools::sorted(names_below(&self.path("")).unwrap()).collect()
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in: {text}");
}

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
    assert_eq!(fixture.files(), files[1..]);
    assert_eq!(names(fixture.0.path()).unwrap(), ["t"]);
}

#[test]
fn no_partition_goes_without_its_statement() {
    let fixture = Fixture::with(&["day=2001-01-01/a.parquet"]);
    let plan = Purge::plan(&fixture.path(""), parse_age("1y").unwrap(), None).unwrap();
    assert!(plan.delete(None, &ProgressBar::hidden(), |_| anyhow::bail!("the pipe is closed")).is_err());
    assert_eq!(fixture.files(), ["day=2001-01-01/a.parquet"]);
}

#[test]
fn statements_name_every_key_and_empty_parents_go() {
    let fixture = Fixture::with(&["r=d%27or%5C/year=2001/month=2/a.parquet", "r=eu/year=2001/month=2/a.parquet"]);
    let statements = purge(&fixture, "r=d%27or%5C", "1y").unwrap();
    assert_eq!(statements, [r"ALTER TABLE `t` DROP IF EXISTS PARTITION (`r`='d\'or\\', `year`='2001', `month`='2');"]);
    assert!(names(&fixture.path("r=d%27or%5C")).unwrap().is_empty());
    assert_eq!(fixture.files(), ["r=eu/year=2001/month=2/a.parquet"]);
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
        ("ordered=2001-01-01/shipped=2001-01-02/a.parquet", "1d", "--date-key"),
        ("signup=2001-01-01/dt=__HIVE_DEFAULT_PARTITION__/a.parquet", "1d", "--date-key"),
        ("other_table/day=2001-01-01/a.parquet", "1d", "one table's folder"),
        ("day=2001-01-01/a.parquet", "6m", "minutes or months"),
    ] {
        let fixture = Fixture::with(&[file]);
        assert_has(&purge(&fixture, "", age).unwrap_err().to_string(), reason);
        assert_eq!(fixture.files(), [file]);
    }
}

#[test]
fn another_key_that_could_be_a_time_needs_a_choice() {
    for other in [
        "day=2999-1-2",
        "y=2999/m=1/d=2",
        "month=3/day=4",
        "seen=1798761600",
        "seen=1798761600000",
        "end=20991231",
        "end=31.12.2099",
        "end=Dec-2099",
        "fiscal=FY2099",
        "end=__HIVE_DEFAULT_PARTITION__",
        "eventDate=latest",
    ] {
        let fixture = Fixture::with(&[&format!("signup=2001-01-01/{other}/a.parquet")]);
        assert_has(&purge(&fixture, "", "1d").unwrap_err().to_string(), "--date-key: signup or");
    }
    let files = ["2001-02-01", "open", "unknown"].map(|end| format!("start=2001-01-01/end={end}/a.parquet"));
    let fixture = Fixture::with(&files.each_ref().map(String::as_str));
    assert_has(&purge(&fixture, "", "1d").unwrap_err().to_string(), "--date-key");
    assert_eq!(fixture.files(), files);
}

#[test]
fn keys_that_are_no_times_need_none() {
    for partitions in [
        ["dt=2001-01-01/hour=3", "dt=2001-01-01/hour=__HIVE_DEFAULT_PARTITION__", "dt=2001-01-01/hour=23"],
        ["dt=2001-01-01/shop=7", "dt=2001-01-01/shop=512", "dt=2001-01-01/shop=2001"],
        ["dt=2001-01-01/is_holiday=true", "dt=2001-01-02/is_holiday=false", "dt=2001-01-03/is_holiday=false"],
        ["region=eu/dt=2001-01-01", "region=us/dt=2001-01-01", "region=__HIVE_DEFAULT_PARTITION__/dt=2001-01-01"],
        ["year=2001/month=Jan", "year=2001/month=2", "year=2001/month=__HIVE_DEFAULT_PARTITION__"],
    ] {
        let files = partitions.map(|partition| format!("{partition}/a.parquet"));
        assert_eq!(purge(&Fixture::with(&files.each_ref().map(String::as_str)), "", "1d").unwrap().len(), 3);
    }
}

#[test]
fn a_chosen_key_is_not_replaced_by_the_year() {
    let fixture = Fixture::with(&["year=2001/day=2999-1-2/a.parquet"]);
    let error = Purge::plan(&fixture.path(""), parse_age("1d").unwrap(), Some("day")).err().unwrap();
    assert_has(&error.to_string(), "plainly a date");
}

fn with_partitions(partitions: &[&str]) -> Fixture {
    let files: Vec<_> = partitions.iter().map(|partition| format!("{partition}/a.parquet")).collect();
    Fixture::with(&files.iter().map(String::as_str).collect::<Vec<_>>())
}

#[test]
fn plain_date_folders_go_and_no_statement_names_only_some_keys() {
    for (pattern, said) in [
        ("%Y/%m/%d", "-- deleted  2001/02/03"),
        ("%Y/%m/%d/10", "-- deleted  2001/02/03"),
        ("%Y/%m/day=%d", "-- deleted  2001/02/day=03"),
        ("%F/%F", "-- deleted  2001-02-03"),
        ("%F", "-- deleted  2001-02-03"),
        ("%F--10", "-- deleted  2001-02-03--10"),
        ("region=eu/%Y/%m/%d/10/kind=a", "-- deleted  region=eu/2001/02/03/10/kind=a"),
        ("%F/hour=10", "-- deleted  2001-02-03/hour=10"),
        ("dt=%F/10/kind=a", "-- deleted  dt=2001-02-03/10/kind=a"),
        ("dt=%F/10", "PARTITION (`dt`='2001-02-03');"),
        ("dt=%F/hour=10", "PARTITION (`dt`='2001-02-03', `hour`='10');"),
        ("dt=%F/hour=%F-10", "PARTITION (`dt`='2001-02-03', `hour`='2001-02-03-10');"),
    ] {
        let days = ["2001-02-03".parse().unwrap(), Local::now().date_naive()];
        let [old, recent] = days.map(|day| day.format(pattern).to_string());
        let fixture = with_partitions(&[&old, &recent]);
        let statements = purge(&fixture, "", "90d").unwrap();
        assert!(matches!(&statements[..], [only] if only.ends_with(said)), "{statements:?}");
        assert_eq!(fixture.files(), [format!("{recent}/a.parquet")]);
    }
}

#[test]
fn numbers_that_may_be_ids_are_not_purged() {
    for (partitions, reason) in [
        (&["2001", "2002"][..], "plainly a date"),
        (&["20010203"], "plainly a date"),
        (&["2001/1/2"], "plainly a date"),
        (&["orders/2001/02/03", "refunds/2001/02/03"], "plainly a date"),
        (&["2001/01", "1017/01"], "may be ids"),
        (&["2001/01", "2001/13"], "may be ids"),
        (&["2001/01", "2002"], "may be ids"),
        (&["2001/01", "2002/01"], "may be ids"),
        (&["2001/02/03", "2001/02/30"], "may be ids"),
        (&["2001/10/11", "2001/10/9"], "may be ids"),
        (&["r=a/2001/02", "r=b/77/02"], "may be ids"),
        (&["signup=2001-01-01/2099/01/01"], "--date-key"),
        (&["2001-01-01/2099-12-31"], "--date-key day"),
        (&["2001-01-01/2001-01-01/2099-12-31"], "--date-key day"),
        (&["day=2001-01-01/2099-12-31"], "--date-key day"),
        (&["day=2001-01-01/2099/12/31"], "--date-key day"),
        (&["2001/01/15/2099/12/31"], "--date-key day"),
        (&["2001/01/15/10/until/2099-12-31"], "--date-key day"),
        (&["2001/01/01/seen=1798761600"], "--date-key"),
    ] {
        let fixture = with_partitions(partitions);
        assert_has(&purge(&fixture, "", "1d").unwrap_err().to_string(), reason);
        assert_eq!(fixture.files().len(), partitions.len());
    }
}

#[test]
fn other_folders_beside_plain_dates_are_kept_and_listed() {
    let fixture = with_partitions(&["2001/02/03", "errors/2001/02/03", "latest"]);
    fs::create_dir(fixture.path("2002")).unwrap();
    let plan = Purge::plan(&fixture.path(""), parse_age("1d").unwrap(), None).unwrap().to_string();
    ["kept     errors:", "kept     latest:"].into_iter().for_each(|line| assert_has(&plan, line));
    purge(&fixture, "", "1d").unwrap();
    assert_eq!(fixture.files(), ["errors/2001/02/03/a.parquet", "latest/a.parquet"]);
}

#[test]
fn a_chosen_key_takes_the_dated_folders_below_it_along() {
    let fixture = with_partitions(&["dt=2001-01-01/2001-01-02T03:00"]);
    let plan = Purge::plan(&fixture.path(""), parse_age("1d").unwrap(), Some("dt")).unwrap().to_string();
    assert_has(&plan, "expired  dt=2001-01-01: 1 file");
}

#[test]
fn a_chosen_key_vouches_for_plain_months_and_for_the_first_of_two_dates() {
    for (partition, key, expired) in [("2001/02", "month", "2001/02"), ("2001-01-01/2099-12-31", "day", "2001-01-01")] {
        let plan = Purge::plan(&with_partitions(&[partition]).path(""), parse_age("1d").unwrap(), Some(key));
        assert_has(&plan.unwrap().to_string(), &format!("expired  {expired}: 1 file"));
    }
}
