//! A scale below 1 as the newest days of a table.

use anyhow::Result;
use layoutbench_import::{Dataset, OwnData};
use layoutbench_spec::Growth;
use layoutbench_tables::Source;

use crate::support::{Folder, Imported, assert_has, rows};

fn newest_half(folder: &Folder, name: &str) -> Result<OwnData> {
    Dataset::find(&folder.path(name), &[])?.open_at(0.5, Growth::History)
}

#[test]
fn half_a_history_is_the_newest_half_of_the_days_that_have_rows() {
    for days in [
        ["2024-01-03", "1970-01-01", "2024-01-04", "2024-01-02", "2024-01-03"],
        [
            "2024-01-03 00:00:00",
            "1969-12-31 10:00:00",
            "2024-01-04 12:00:00",
            "2024-01-02 23:59:59",
            "2024-01-03 09:00:00",
        ],
        ["20240103", "19700101", "20240104", "20240102", "20240103"],
    ] {
        let lines: Vec<_> = days.iter().enumerate().map(|(id, day)| format!("{id},{day}")).collect();
        let csv = format!("id,day\n{}\n", lines.join("\n"));
        let folder = Folder::with(&[("t.csv", csv.as_str()), ("d.yaml", "tables: {t: {path: t.csv, date: day}}")]);
        let data = newest_half(&folder, "d.yaml").unwrap();
        assert_eq!(Imported { rows: rows(&data, 0).unwrap(), notes: String::new() }.values(0), ["0", "2", "4"]);
        assert_eq!(data.tables()[0].rows, 3);
        assert_ne!(data.identity(), folder.open("d.yaml", 0.5).unwrap().identity());
    }
}

#[test]
fn a_table_without_a_history_is_refused() {
    for (csv, message) in [
        ("id,name\n1,a\n2,b\n", "needs its date column"),
        ("id,day\n1,2024-01-01\n2,2024-01-01\n", "fewer than two days"),
    ] {
        let error = newest_half(&Folder::with(&[("t.csv", csv)]), "t.csv").err().unwrap();
        assert_has(&format!("{error:#}"), &["table `t`", message]);
    }
}
