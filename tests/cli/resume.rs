//! Interrupted runs, and folders that must not be overwritten.

use std::fs;
use std::process::{Command, Stdio};

use itertools::Itertools;
use layoutbench_results::Run;

use crate::support::{FAULTY_ENGINE, Sandbox, assert_has, measured, wait_until};

/// A run without `--out` that `signal` stopped while its engine hung in the second round. Gives the run's folder.
fn interrupted_by(signal: &str) -> (Sandbox, String) {
    let queries = [("a", "select sum(amount) from events"), ("b", "select 'curse'")];
    let sandbox = Sandbox::with_workload(&queries, &format!("runs: 3\n{FAULTY_ENGINE}"));
    sandbox.write_faulty_engine(
        r#"*'"query"'*curse*) echo >> seen; if [ $(wc -l < seen) -eq 3 ]; then sleep 1000 & echo $! > p; mv p pid; wait; fi;;"#,
    );
    let mut harness = sandbox.command(&["run", "w.yaml"]).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the engine hangs", || sandbox.path("pid").exists());
    assert!(Command::new("kill").args([signal, &harness.id().to_string()]).status().unwrap().success());
    assert!(!harness.wait().unwrap().success());

    let grandchild = sandbox.read("pid");
    wait_until("the engine's child is gone", || {
        let state = Command::new("ps").args(["-o", "stat=", "-p", grandchild.trim()]).output().unwrap().stdout;
        matches!(state.trim_ascii().first(), None | Some(b'Z'))
    });
    let folder = fs::read_dir(sandbox.path("reports")).unwrap().exactly_one().unwrap().unwrap().file_name();
    (sandbox, format!("reports/{}", folder.display()))
}

#[test]
fn the_same_command_takes_only_the_missing_samples() {
    for signal in ["-INT", "-KILL"] {
        let (sandbox, folder) = interrupted_by(signal);
        let before = Run::load(&sandbox.path(&folder)).unwrap();
        assert!(before.record.finished.is_none() && measured(&before).len() == 2);
        let samples = format!("{folder}/samples.jsonl");
        sandbox.write(&samples, &(sandbox.read(&samples) + r#"{"layout": "cut sh"#));

        assert_has(&sandbox.expect(0, &["run", "w.yaml"]).stderr, &["Resuming"]);
        let after = Run::load(&sandbox.path(&folder)).unwrap();
        assert!(after.record.finished.is_some() && after.samples.starts_with(&before.samples));
        let cells = measured(&after).iter().map(|sample| (sample.round, sample.query.clone())).collect_vec();
        assert!(cells.len() == 6 && cells.iter().all_unique(), "{cells:?}");
    }
}

#[test]
fn a_changed_workload_is_not_mixed_in() {
    let (sandbox, folder) = interrupted_by("-KILL");
    let samples = sandbox.read(&format!("{folder}/samples.jsonl"));
    assert_has(
        &sandbox.expect(2, &["run", "w.yaml", "--out", &folder, "--scale", "0.0002"]).stderr,
        &["workload changed"],
    );
    sandbox.write("queries/answers/b.csv", "text\ncurse\n");
    assert_has(&sandbox.expect(2, &["run", "w.yaml", "--out", &folder]).stderr, &["a query changed"]);
    fs::remove_dir_all(sandbox.path("queries/answers")).unwrap();
    sandbox.write("queries/a.sql", "select min(amount) from events");
    assert_has(&sandbox.expect(2, &["run", "w.yaml", "--out", &folder]).stderr, &["a query changed"]);
    sandbox.expect(0, &["run", "w.yaml"]);
    assert_eq!(fs::read_dir(sandbox.path("reports")).unwrap().count(), 2);
    assert_eq!(sandbox.read(&format!("{folder}/samples.jsonl")), samples);
}

#[test]
fn a_finished_run_and_other_files_are_never_overwritten() {
    let sandbox = Sandbox::with_workload(&[("a", "select count(*) from events")], "runs: 1");
    sandbox.run(0, "out");
    let samples = sandbox.read("out/samples.jsonl");
    assert_has(&sandbox.run(2, "out").1.stderr, &["finished run", "--out"]);
    assert_eq!(sandbox.read("out/samples.jsonl"), samples);

    sandbox.write("mine/report.md", "my notes");
    assert_has(&sandbox.expect(2, &["run", "w.yaml", "--out", "mine"]).stderr, &["holds other files"]);
    assert_eq!(sandbox.read("mine/report.md"), "my notes");
}

#[test]
fn a_run_of_a_later_release_is_refused() {
    let sandbox = Sandbox::new();
    for record in [r#"{"version": 999}"#, r#"{"format_version": 999}"#] {
        sandbox.write("out/run.json", record);
        assert_has(&sandbox.expect(2, &["report", "out"]).stderr, &["format version 999", "upgrade"]);
    }
}
