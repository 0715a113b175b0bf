//! Sorting and clustering.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray, UInt64Array,
};
use arrow::compute::{SortColumn, SortOptions, cast, lexsort_to_indices, max, max_string, min, min_string};
use arrow::datatypes::{DataType, Int64Type};
use indicatif::ProgressBar;
use itertools::Itertools;
use layoutbench_generate::{check_layout, write_layouts_within};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::tempdir;
use xxhash_rust::xxh3::xxh3_64;

use crate::support::{Memory, batch, ids, layout, read};

fn noise(seed: u64) -> u64 {
    xxh3_64(&seed.to_le_bytes())
}

/// A column of one of the types that the sort tells apart, with about `distinct` values and some NULLs.
fn key(kind: u64, distinct: u64, rows: u64) -> ArrayRef {
    let draws = || (0..rows).map(move |row| noise(row * 9 + kind)).map(|n| (n % 17 > 0).then(|| noise(n % distinct)));
    let text = |n: u64| format!("{}{}{}", "é/".repeat(n as usize % 3 * 6), "\0".repeat(n as usize % 2), n % 1000);
    let small: ArrayRef = Arc::new(Int64Array::from_iter(draws().map(|n| n.map(|n| n as i64 % 100))));
    match kind {
        0 => {
            Arc::new(Int64Array::from_iter(draws().map(|n| n.map(|n| [i64::MIN, i64::MAX, n as i64][n as usize % 3]))))
        }
        1 => Arc::new(UInt64Array::from_iter(draws())),
        2 => Arc::new(StringArray::from_iter(
            draws().map(|n| n.map(|n| if n % 7 == 0 { String::new() } else { text(n) })),
        )),
        3 => Arc::new(Float64Array::from_iter(draws().map(|n| n.map(|n| [f64::NAN, n as i32 as f64][n as usize % 2])))),
        4 => Arc::new(BooleanArray::from_iter(draws().map(|n| n.map(|n| n % 2 == 0)))),
        5 => cast(&small, &DataType::Int8).unwrap(),
        6 => cast(&small, &DataType::Decimal128(30, 2)).unwrap(),
        _ => cast(&small, &DataType::Int32).unwrap(),
    }
}

fn write_within(memory: u64, rows: &RecordBatch, keys: &str) -> (RecordBatch, Vec<u64>) {
    let (dir, source) = (tempdir().unwrap(), Memory::new([("t", rows.clone())]));
    let layouts = [(dir.path().to_owned(), layout(keys))];
    let manifest =
        write_layouts_within(memory, &source, &[], &layouts, &ProgressBar::hidden()).unwrap().concat().remove(0);
    layoutbench_tables::verify(&dir.path().join("t")).unwrap();
    (read(dir.path(), &manifest), manifest.files.iter().map(|file| file.rows).collect())
}

fn assert_sorts(kinds: [u64; 3], distinct: u64, rows: u64, memory: u64) {
    let [a, b, c] = kinds.map(|kind| key(kind, distinct, rows));
    let id = Arc::new(Int64Array::from_iter_values(0..rows as i64));
    let rows = batch([("a", a), ("b", b), ("c", c), ("id", id)]);
    let options = Some(SortOptions { descending: false, nulls_first: false });
    let columns = rows.columns().iter().map(|values| SortColumn { values: values.clone(), options }).collect_vec();
    let expected = lexsort_to_indices(&columns, None).unwrap().values().iter().map(|&id| i64::from(id)).collect_vec();
    assert!(ids(&write_within(memory, &rows, "sort_by: [a, b, c]").0) == expected, "{kinds:?}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn the_order_is_arrows_with_nulls_last_and_ties_as_they_came(
        kinds in [0..8_u64, 0..8_u64, 0..8_u64],
        distinct in prop::sample::select(&[1, 3, 40, 100_000][..]),
        rows in 1..3000_u64,
        memory in prop::sample::select(&[0, u64::MAX][..]),
    ) {
        assert_sorts(kinds, distinct, rows, memory);
    }
}

#[test]
fn the_order_holds_across_the_windows_of_a_merge() {
    assert_sorts([7, 2, 4], 4, 170_000, 0);
}

/// An even number, and a URL that a fifth of the rows share, or NULL.
fn visits(rows: u64) -> RecordBatch {
    let url = |n: u64| match n % 10 {
        0 => None,
        1 | 2 => Some("https://example.com/".to_owned()),
        _ => Some(format!("https://example.com/page/{:08}", (n % 10_000).pow(2))),
    };
    batch([
        ("id", Arc::new(Int64Array::from_iter_values(0..rows as i64))),
        ("user", Arc::new(Int64Array::from_iter_values((0..rows).map(|row| (noise(row) % 1_000_000) as i64)))),
        ("url", Arc::new(StringArray::from_iter((0..rows).map(|row| url(noise(!row)))))),
    ])
}

/// The mean share of the blocks whose bounds admit a rare value, for `user` and for `url`.
fn shares_read(rows: &RecordBatch, block_rows: usize) -> [f64; 2] {
    let blocks = (0..rows.num_rows()).step_by(block_rows).map(|start| rows.slice(start, block_rows)).collect_vec();
    let users = blocks.iter().map(|block| block["user"].as_primitive::<Int64Type>());
    let users = users.map(|users| (min(users).unwrap(), max(users).unwrap())).collect_vec();
    let urls = blocks.iter().map(|block| block["url"].as_string::<i32>());
    let urls = urls.filter(|urls| urls.null_count() < urls.len());
    let urls = urls.map(|urls| (min_string(urls).unwrap(), max_string(urls).unwrap())).collect_vec();
    let by_user = |n: i64| users.iter().filter(|(min, max)| (*min..=*max).contains(&(n * 9973))).count();
    let by_url = |n: i64| {
        let url = format!("https://example.com/page/{:08}", (n * 99).pow(2));
        urls.iter().filter(|(min, max)| (*min..=*max).contains(&url.as_str())).count()
    };
    [(1..=100).map(by_user).sum::<usize>(), (1..=100).map(by_url).sum()]
        .map(|read| read as f64 / 100.0 / blocks.len() as f64)
}

#[test]
fn a_look_up_by_either_clustered_column_skips_most_files_and_row_groups() {
    let rows = visits(25_000);
    let (clustered, files) =
        write_within(u64::MAX, &rows, "cluster_by: [user, url], row_group_rows: 100, files_per_partition: 25");
    assert_eq!(files, [1000; 25]);
    let [by_groups, by_files] = [100, 1000].map(|rows| shares_read(&clustered, rows));
    assert!(by_groups.iter().all(|share| *share < 0.09), "{by_groups:?}");
    assert!(by_files.iter().all(|share| *share < 0.25), "{by_files:?}");
    assert!(shares_read(&write_within(u64::MAX, &rows, "sort_by: [user, url]").0, 100)[1] > 0.8);
}

#[test]
fn a_heavier_column_has_narrower_row_groups_wherever_it_stands() {
    let rows = visits(25_600);
    let shares = |weights: &str| {
        let keys = format!("cluster_by: [user, url], cluster_weights: [{weights}], row_group_rows: 100");
        shares_read(&write_within(u64::MAX, &rows, &keys).0, 100)
    };
    let [even, by_user, by_url] = ["", "4, 1", "1, 4"].map(shares);
    assert!(by_user[0] < even[0] * 0.7 && by_user[1] > even[1] * 1.5, "{by_user:?} against {even:?}");
    assert!(by_url[1] < even[1] * 0.7 && by_url[0] > even[0] * 1.5, "{by_url:?} against {even:?}");
    assert_eq!(shares("3, 3"), even);
}

#[test]
fn weights_hold_in_tiles_that_are_sorted_on_disk() {
    let keys = "cluster_by: [user, url], cluster_weights: [1, 4], row_group_rows: 5000";
    let [by_user, by_url] = shares_read(&write_within(0, &visits(320_000), keys).0, 5000);
    assert!(by_url < 0.08 && (0.2..0.3).contains(&by_user), "{by_user} and {by_url}");
}

#[test]
fn weights_follow_their_columns() {
    let weights = |keys: &str| {
        let tables = check_layout(&Memory::shop(1), &[], &layout(keys)).unwrap();
        tables.into_iter().map(|table| table.cluster_weights).collect_vec()
    };
    assert_eq!(weights("cluster_by: [shop, city, price], cluster_weights: [8, 1, 2]"), [vec![1, 2], vec![]]);
    assert_eq!(weights("partition_by: city, cluster_by: [id, city, price], cluster_weights: [4, 1, 2]")[0], [4, 2]);
    assert!(weights("cluster_by: [shop, city, price], cluster_weights: [8, 2, 2]")[0].is_empty());
}

#[test]
fn clustering_reaches_the_pages_of_tiles_that_are_sorted_on_disk() {
    let rows = visits(320_000);
    let (clustered, _) = write_within(0, &rows, "cluster_by: [user, url], row_group_rows: 320000");
    let shares = shares_read(&clustered, 20_000);
    assert!(shares.iter().all(|share| *share < 0.27), "{shares:?}");
}

#[test]
fn clustered_files_are_near_the_size_asked_for_whichever_column_comes_first() {
    let numbers = |seed: u64| (0..60_000).map(move |row| noise(row * 2 + seed) % 2000);
    let source = Memory::new([(
        "t",
        batch([
            ("user", Arc::new(UInt64Array::from_iter_values(numbers(0)))),
            ("item", Arc::new(UInt64Array::from_iter_values(numbers(1)))),
            ("name", Arc::new(StringArray::from_iter_values(numbers(0).map(|user| format!("{:x}", noise(user)))))),
        ]),
    )]);
    for keys in ["[user, item]", "[item, user]", "[user, item], cluster_weights: [1, 8]"] {
        let manifest = source.write(tempdir().unwrap().path(), &format!("cluster_by: {keys}, file_size: 16KiB"));
        let sizes = manifest.files.iter().map(|file| file.bytes).dropping_back(1).collect_vec();
        assert!(sizes.len() > 5 && sizes.iter().all(|size| (12 << 10..20 << 10).contains(size)), "{keys}: {sizes:?}");
    }
}

#[test]
fn a_table_with_one_of_the_columns_to_cluster_by_is_sorted_by_it() {
    let [sales, shops] =
        check_layout(&Memory::shop(1), &[], &layout("cluster_by: [city, price, shop]")).unwrap().try_into().unwrap();
    assert_eq!((sales.cluster_by, sales.sort_by), (vec!["city".to_owned(), "price".to_owned()], vec![]));
    assert_eq!((shops.cluster_by, shops.sort_by), (vec![], vec!["shop".to_owned()]));
}
