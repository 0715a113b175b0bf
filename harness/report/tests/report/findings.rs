use layoutbench_results::{Consolidation, Sample, Status};
use layoutbench_spec::Query;
use serde_json::{Map, Value, json};

use crate::script::{Script, assert_says, fail, query, slow, summary, written};

/// Without noise, so that the figures are exact.
fn exact(workload: Value) -> Script {
    Script { noise: 0.0, ..Script::new(workload) }
}

fn on_and_off() -> Value {
    json!({"off": {"runtime_filters": "none"}, "on": {"runtime_filters": "prune"}})
}

fn prune(sample: &mut Sample, speedup: f64) {
    slow(sample, 1.0 / speedup);
    sample.files_read = Some(4);
}

#[test]
fn pruning_fragmentation_and_the_unpartitioned_winner() {
    let layouts = json!({"flat": {}, "daily": {"partition_by": "date"}, "tiny": {"partition_by": "date", "files_per_partition": 8}});
    let run = exact(json!({"layouts": layouts, "variants": on_and_off()})).run(|sample| {
        match sample.config.layout.as_str() {
            "daily" => slow(sample, 6.0),
            "tiny" => slow(sample, 24.0),
            _ => return,
        }
        if sample.config.variant == "on" {
            prune(sample, if sample.config.layout == "daily" { 3.0 } else { 2.0 });
        }
    });
    assert_says(
        &summary(&run),
        &[
            "1. flat / off leads at 100 ms per query, equal to flat / on to within 1%.",
            "2. Fragmentation makes queries 6.0× slower. From daily (100 files) to tiny (800 files) with on, latency goes from 200 ms",
            "3. Runtime filters make daily 3.0× faster.",
            "100 → 4",
            "(no effect)",
            "4. The unpartitioned layout wins at this scale.",
        ],
    );
    assert_eq!(
        written(&run).charts,
        ["distributions", "file-count-1", "first-query", "latency", "runtime-filters", "skipped"]
    );
}

#[test]
fn chance_makes_few_findings_among_many_configurations() {
    let variants: Map<_, _> = (1..=12).map(|threads| (format!("v{threads}"), json!({"threads": threads}))).collect();
    let script = |seed| Script {
        rounds: 3,
        noise: 0.08,
        seed,
        queries: vec![query("q")],
        ..Script::new(json!({"variants": variants}))
    };
    let finds = |&seed: &u64| {
        let text = summary(&script(seed).run(|_| ()));
        assert_says(&text, &["11 changes"]);
        text.contains("faster than") || text.contains("largest effect")
    };
    assert!((0..60).filter(finds).count() <= 3);
}

#[test]
fn a_noisy_leader_does_not_hide_a_difference_between_others() {
    let layouts = json!({"erratic": {}, "quick": {}, "slow": {}, "slow-2": {}, "slow-3": {}, "slow-4": {}});
    let run = exact(json!({"layouts": layouts})).run(|sample| {
        let erratic = [0.5, 1.6][sample.round as usize % 2];
        slow(
            sample,
            match sample.config.layout.as_str() {
                "erratic" => erratic,
                "quick" => 1.0,
                _ => 2.5,
            },
        );
    });
    assert_says(&summary(&run), &["No configuration is clearly the fastest.", "against slow-4, quick is 2.5× faster"]);
}

#[test]
fn a_noisy_run_does_not_say_that_there_is_no_difference() {
    let layouts = json!({"flat": {}, "daily": {"partition_by": "date"}, "tiny": {"partition_by": "date", "files_per_partition": 8}});
    let run = Script { noise: 1.0, ..Script::new(json!({"layouts": layouts, "variants": on_and_off()})) }.run(|_| ());
    let text = summary(&run);
    assert_says(&text, &["Which of the 6 configurations is the fastest is still open."]);
    assert!(!text.contains("equal"), "{text}");
}

#[test]
fn one_round_makes_no_claim() {
    let script = Script {
        rounds: 1,
        ..Script::new(json!({"layouts": {"flat": {}, "daily": {"partition_by": "date"}}, "variants": on_and_off()}))
    };
    let text = summary(&script.run(|sample| slow(sample, if sample.config.variant == "off" { 9.0 } else { 1.0 })));
    assert_says(&text, &["One round cannot tell a difference from noise."]);
    assert!(!text.contains("faster") && !text.contains("slower") && !text.contains("wins"), "{text}");
}

#[test]
fn a_gain_on_one_label_is_found_when_the_whole_hides_it() {
    let mut script = exact(json!({"variants": on_and_off()}));
    script.queries[0].labels.push("dynamic-pruning".into());
    script.queries[1].labels.push("row-filter".into());
    let run = script.run(|sample| match (sample.config.variant.as_str(), sample.query.as_str()) {
        ("on", "q1") => slow(sample, 0.25),
        ("on", _) => slow(sample, 2.0),
        _ => {}
    });
    assert_says(
        &summary(&run),
        &[
            "Runtime filters speed up only some queries.",
            "labelled dynamic-pruning on on: 4.0× faster",
            "loss is for the 1 query labelled row-filter on on: 2.0× slower",
        ],
    );
}

#[test]
fn engines_are_ranked_on_what_all_completed() {
    let engines = json!({"clickhouse": {}, "duckdb": {}, "missing": {}});
    let workload = json!({"dataset": "tpcds", "layouts": {"daily": {"partition_by": "date"}}, "engines": engines, "variants": on_and_off()});
    let run = exact(workload).run(|sample| match (sample.config.engine.as_str(), sample.query.as_str()) {
        ("missing", _) => fail(sample, Status::Error, "not installed"),
        ("clickhouse", "q3") => fail(sample, Status::Unsupported, "no such function"),
        // This must not count against it.
        ("duckdb", "q3") => slow(sample, 1000.0),
        ("duckdb", _) if sample.config.variant == "on" => prune(sample, 4.0),
        _ => {}
    });
    assert_says(
        &summary(&run),
        &[
            "duckdb is the fastest engine, at 25.0 ms per query.",
            "That is over the 2 queries that all of them completed",
            "Not ranked, for completing too few queries: missing.",
            "Runtime filters speed up duckdb by up to 4.0× overall.",
            "clickhouse / on equal to within 2%",
            "clickhouse read every file.",
            "not official TPC results",
        ],
    );
}

#[test]
fn tuning_ranks_the_settings() {
    let variants = json!({
        "default": {}, "no-filters": {"runtime_filters": "none"}, "one-thread": {"threads": 1},
        "batch": {"settings": {"batch_size": 100}}, "no-skipping": {"min_max_skipping": false},
    });
    let mut run = exact(json!({"variants": variants})).run(|sample| match sample.config.variant.as_str() {
        "one-thread" => slow(sample, 2.0),
        "batch" => slow(sample, 0.8),
        _ => {}
    });
    run.record.configs.sort_by_key(|entry| entry.config.variant != "default");
    assert_says(
        &summary(&run),
        &[
            "Of 4 changes, one-thread has the largest effect: 2.0× slower.",
            "1.25× faster 100 ms → 80.0 ms",
            "No effect on what was read: no-filters and no-skipping.",
        ],
    );
}

#[test]
fn consolidation_pays_after_its_cost_in_savings() {
    let script = exact(
        json!({"layouts": {"parts": {"partition_by": "date", "files_per_partition": 50}, "merged": {"consolidates": "parts"}}}),
    );
    let report = |slowdown: f64| {
        let mut run = script.run(|sample| slow(sample, if sample.config.layout == "parts" { slowdown } else { 1.0 }));
        run.record.layouts["merged"].consolidation = Some(Consolidation { source: "parts".into(), seconds: 9.9 });
        summary(&run)
    };
    assert_says(&report(5.0), &["pays for itself after about 25 queries", "parts (5,000 files", "saves 400 ms"]);
    assert_says(&report(1.0), &["Consolidating parts leaves latency equal to within 1%."]);
}

#[test]
fn flush_intervals_are_charted_before_and_after_consolidation() {
    let script = exact(json!({"layouts": {
        "often": {"partition_by": "date", "ingest": {"consumers": 3, "flush": "5m"}},
        "seldom": {"partition_by": "date", "ingest": {"consumers": 3, "flush": "24h"}},
        "a": {"consolidates": "often"},
        "b": {"consolidates": "seldom"},
    }}));
    let run = script.run(|sample| slow(sample, if sample.config.layout == "often" { 4.0 } else { 1.0 }));
    assert_says(&summary(&run), &["Flushing every 5m instead of every 24h makes queries 4.0× slower."]);
    assert_says(
        &written(&run).html,
        &["Latency against flush interval", "as ingested: often → seldom", "consolidated: a → b"],
    );
}

#[test]
fn formats_show_size_write_time_and_latency() {
    let mut run = exact(json!({"layouts": {"hive": {"format": "orc"}, "impala": {}}})).run(|_| ());
    run.record.layouts["hive"].tables[0].bytes /= 2;
    assert_says(&summary(&run), &["hive is the smallest layout, at 4.00 MB.", "takes 2.0× as much space"]);
    assert_says(&written(&run).html, &["hive (orc zlib)", "Write time"]);
}

#[test]
fn a_sweep_is_charted_and_says_where_the_winner_changes() {
    let step = |days: u32| Query {
        template: "span".into(),
        parameters: [("days".into(), days.to_string())].into(),
        ..query(&days.to_string())
    };
    let layouts = json!({"flat": {}, "daily": {"partition_by": "date"}});
    let script = Script { queries: [1000, 1, 5, 100].map(step).into(), ..exact(json!({"layouts": layouts})) };
    let run = script.run(|sample| {
        if sample.config.layout == "daily" {
            slow(sample, sample.query.parse::<f64>().unwrap() / 10.0);
        }
    });
    assert_says(
        &summary(&run),
        &["The unpartitioned layout wins", "But daily is faster on span where days is 1 and 5."],
    );
    assert!(written(&run).charts.contains(&"selectivity-1".into()));
}

#[test]
fn engines_that_disagree_each_get_their_own_layout_and_filters() {
    let layouts = json!({"flat": {}, "daily": {"partition_by": "date"}});
    let script = exact(json!({"layouts": layouts, "engines": {"a": {}, "b": {}, "c": {}}, "variants": on_and_off()}));
    let run = script.run(|sample| {
        let config = sample.config.clone();
        match (config.engine.as_str(), config.layout.as_str(), config.variant.as_str()) {
            ("a", "daily", _) => slow(sample, 2.0),
            ("b", "flat", "on") => slow(sample, 1.5),
            ("b", "daily", "on") => prune(sample, 4.0),
            ("c", "daily", "on") => prune(sample, 2.0),
            _ => {}
        }
        sample.register_seconds = sample.register_seconds.map(|_| if config.engine == "b" { 9.0 } else { 0.1 });
    });
    assert_says(
        &summary(&run),
        &[
            "1. b is the fastest engine, at 25.0 ms per query.",
            "But a new process's first query takes 9.0",
            "2. The fastest layout depends on the engine.",
            "a flat 100 ms daily 2.0× slower (",
            "Runtime filters speed up b by up to 4.0× and c by up to 2.0× overall.",
            "1.50× slower",
        ],
    );
}

#[test]
fn one_erratic_configuration_keeps_a_tie_from_being_called() {
    let run = exact(json!({"layouts": {"a": {}, "erratic": {}, "b": {}}, "engines": {"one": {}}})).run(|sample| {
        let erratic = [0.5, 2.02][sample.round as usize % 2];
        slow(
            sample,
            [("erratic", erratic), ("b", 1.02)].iter().find(|it| it.0 == sample.config.layout).map_or(1.0, |it| it.1),
        );
    });
    assert_says(&summary(&run), &["is the fastest is still open"]);
}

#[test]
fn layouts_that_share_the_lead_are_set_against_those_behind_on_every_engine() {
    let script = exact(json!({"layouts": {"x": {}, "y": {}, "z": {}}, "engines": {"a": {}, "b": {}}}));
    let run = script.run(|sample| match (sample.config.engine.as_str(), sample.config.layout.as_str()) {
        ("a", "y") | ("b", "x") => slow(sample, 1.01),
        (_, "z") => slow(sample, 3.0),
        _ => {}
    });
    assert_says(&summary(&run), &["comes first, measurably ahead of z.", "a x 100 ms y equal to within 3%"]);
}

#[test]
fn a_counter_that_one_query_lacks_is_the_mean_of_the_others_on_all_engines() {
    let run = Script::new(json!({"engines": {"one": {}, "other": {}}})).run(|sample| {
        sample.files_read = match (sample.config.engine.as_str(), sample.query.as_str()) {
            ("one", "q3") => None,
            (_, "q3") => Some(9000),
            _ => Some(777),
        };
    });
    let text = summary(&run);
    assert_eq!(text.matches("777").count(), 2, "{text}");
    assert!(text.contains("leave that query out: 1 query for files read."), "{text}");
}

#[test]
fn an_engine_that_reads_no_files_is_marked() {
    let mut run = Script::new(json!({"engines": {"files": {}, "server": {}}})).run(|_| ());
    run.record.configs[1].has_loaded_rows = true;
    assert_says(&summary(&run), &["server (loaded rows, no files)"]);
}
