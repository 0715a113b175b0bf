//! Simulated storage, its cost, and key naming.

use layoutbench_results::{Consolidation, Traffic};
use serde_json::json;

use crate::script::{Script, assert_says, slow, summary, written};

#[test]
fn simulated_times_are_labelled_and_requests_priced() {
    let layouts = json!({"disk": {}, "s3": {"storage": "s3-standard"}, "express": {"storage": "s3-express"}});
    let run = Script::new(json!({"layouts": layouts})).run(|sample| {
        if sample.config.layout != "disk" {
            sample.traffic = Some(Traffic { list: 2, head: 100, get: 900, throttled: 7, bytes: 1 << 30 });
            slow(sample, 8.0);
        }
    });
    // 1,000 × $0.0004 + 2 × $0.005, and 1,000 × $0.00003 + 2 × $0.00113 + 1,000 GB × $0.0006.
    let cost = "1,000 queries cost from $0.410 to $0.632 in requests";
    assert_says(&summary(&run), &[cost, "s3 (simulated)", "are simulated: a model", "503 SlowDown"]);
    assert!(!summary(&run).contains("disk (simulated)"));
    assert_says(&written(&run).markdown, &["Against disk", "× slower", "5,500/s"]);
}

#[test]
fn a_job_on_the_disk_is_not_paid_back_by_simulated_savings() {
    let layouts = json!({"small": {"storage": "hdfs"}, "merged": {"consolidates": "small"}});
    let mut run = Script::new(json!({"layouts": layouts})).run(|sample| {
        slow(sample, if sample.config.layout == "small" { 4.0 } else { 1.0 });
    });
    run.record.layouts["merged"].consolidation = Some(Consolidation { source: "small".into(), seconds: 1.0 });
    assert_says(&summary(&run), &["Consolidating small makes simulated queries", "on the local disk"]);
    assert!(!written(&run).markdown.contains("paid"));
}

#[test]
fn hashing_pays_from_the_rate_at_which_it_relieves_throttling() {
    let layouts =
        json!({"plain": {"storage": "s3-standard"}, "spread": {"storage": "s3-standard", "key_naming": "hashed"}});
    let script = Script::new(json!({"layouts": layouts, "variants": {"1": {}, "2": {}, "4": {}}}));
    let run = |limit: f64| {
        Script { noise: 1e-6, workload: script.workload.clone(), queries: script.queries.clone(), ..script }.run(
            |sample| {
                let (asked, is_hashed) =
                    (sample.config.variant.parse::<f64>().unwrap(), sample.config.layout == "spread");
                let served = if is_hashed { asked } else { asked.min(limit) };
                let throttled = if served < asked { 200 } else { 0 };
                sample.traffic = Some(Traffic { get: 200, throttled, ..Traffic::default() });
                let listing = Traffic { list: if is_hashed { 256 } else { 1 }, ..Traffic::default() };
                sample.register_traffic = sample.register_seconds.map(|_| listing);
                slow(sample, served.recip());
            },
        )
    };
    let expected = ["start to pay between 4,000 and 8,000 reads a second", "LIST requests from 1 to 256"];
    assert_says(&summary(&run(2.5)), &expected);
    assert_says(&summary(&run(9.0)), &["no measurable relief from throttling up to 8,000"]);
    assert!(written(&run(2.5)).charts.contains(&"key-naming-1".to_owned()));
}

#[test]
fn a_rate_that_is_too_noisy_is_not_where_hashing_starts_to_pay() {
    let layouts =
        json!({"plain": {"storage": "s3-standard"}, "spread": {"storage": "s3-standard", "key_naming": "hashed"}});
    let script = Script::new(json!({"layouts": layouts, "variants": {"1": {}, "2": {}, "4": {}}}));
    let run = Script { noise: 0.0, rounds: 8, ..script }.run(|sample| {
        let (time, throttled) = match (sample.config.layout.as_str(), sample.config.variant.parse().unwrap()) {
            ("plain", 2) => ([0.4, 1.6][sample.round as usize % 2], 100),
            ("plain", 4) => (4.0, 200),
            (_, threads) => (1.0 / f64::from(threads), 0),
        };
        sample.traffic = Some(Traffic { get: 200, throttled, ..Traffic::default() });
        slow(sample, time);
    });
    assert_says(&summary(&run), &["start to pay between 2,000 and 8,000 reads a second"]);
}

#[test]
fn the_legend_of_file_counts_marks_simulated_layouts() {
    let layouts = json!({
        "few": {}, "many": {"files_per_partition": 9},
        "s3-few": {"storage": "s3-standard"}, "s3-many": {"storage": "s3-standard", "files_per_partition": 9},
    });
    let html = written(&Script::new(json!({"layouts": layouts})).run(|_| ())).html;
    assert_says(&html, &["s3-few → s3-many / datafusion / default (simulated)"]);
}
