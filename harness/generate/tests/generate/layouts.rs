use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow::array::{
    AsArray, BooleanArray, Decimal128Array, Float64Array, Int8Array, Int64Array, ListArray, RecordBatch, StringArray,
    TimestampMicrosecondArray,
};
use arrow::datatypes::{DataType, Int32Type};
use indicatif::ProgressBar;
use itertools::Itertools;
use layoutbench_generate::{check_layout, write_layouts, write_layouts_within};
use layoutbench_tables::{Manifest, verify};
use parquet::basic::Type;
use tempfile::tempdir;

use crate::support::{Memory, batch, first_file, ids, layout, open, paths, read};

const LAYOUTS: [&str; 9] = [
    "",
    "row_group_rows: 100",
    "files_per_partition: 3",
    "sort_by: [city, price]",
    "sort_by: customer, file_size: 4KiB, row_group_rows: 150",
    "partition_by: month, cluster_by: [customer, price, city], row_group_rows: 50, files_per_partition: 2",
    "partition_by: date, files_per_partition: 2, codec: zstd",
    "partition_by: [month, city], sort_by: customer, bloom_filters: [id, customer]",
    "partition_by: date, format: orc, row_group_rows: 200, bloom_filters: customer",
];

#[test]
fn all_layouts_come_from_one_pass_and_do_not_depend_on_threads_or_memory() {
    let write = |threads, memory| {
        let (dir, source) = (tempdir().unwrap(), Memory::shop(3000));
        let layouts = (0..).zip(LAYOUTS).map(|(n, keys)| (dir.path().join(format!("{n}")), layout(keys))).collect_vec();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let write = || write_layouts_within(memory, &source, &["sales".into()], &layouts, &ProgressBar::hidden());
        let manifests = pool.install(write).unwrap().concat();
        assert_eq!(source.chunks_made.load(Ordering::Relaxed), 5);
        layouts.iter().for_each(|(dir, _)| verify(&dir.join("sales")).unwrap());
        assert!(manifests.iter().all(|manifest| manifest.rows == 3000 && manifest.write_seconds > 0.0));
        assert!(manifests.iter().map(|manifest| manifest.fingerprint).all_equal());
        manifests.into_iter().flat_map(|manifest| manifest.files).map(|file| (file.path, file.checksum)).collect_vec()
    };
    let in_memory = write(1, 1 << 30);
    assert_eq!(in_memory, write(4, 0));
    assert_eq!(in_memory, write(3, 150_000));
}

#[test]
fn every_type_survives_every_format_and_codec() {
    let decimals = |precision, value: i128| {
        let values = Decimal128Array::from(vec![Some(value), None, Some(-value)]);
        Arc::new(values.with_precision_and_scale(precision, 1).unwrap())
    };
    let lists = [Some(vec![Some(1), None]), None, Some(vec![])];
    let rows = batch([
        ("id", Arc::new(Int64Array::from(vec![i64::MAX, i64::MIN, 0]))),
        ("flag", Arc::new(BooleanArray::from(vec![Some(true), None, Some(false)]))),
        ("tiny", Arc::new(Int8Array::from(vec![Some(-128), None, Some(127)]))),
        ("float", Arc::new(Float64Array::from(vec![Some(f64::NAN), None, Some(-0.5)]))),
        (
            "time",
            Arc::new(TimestampMicrosecondArray::from(vec![Some(-2_000_001), None, Some(253_402_300_799_999_999)])),
        ),
        ("text", Arc::new(StringArray::from(vec![Some("é".repeat(900)), None, Some(String::new())]))),
        ("nothing", Arc::new(StringArray::new_null(3))),
        ("list", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists))),
        ("d1", decimals(1, 9)),
        ("d9", decimals(9, 999_999_999)),
        ("d18", decimals(18, 10_i128.pow(18) - 1)),
        ("d38", decimals(38, 10_i128.pow(38) - 1)),
    ]);
    let (dir, source) = (tempdir().unwrap(), Memory::new([("t", rows.clone())]));
    for codec in ["none", "snappy", "zstd", "gzip", "zlib", "lz4"] {
        source.write(dir.path(), &format!("format: orc, codec: {codec}, sort_by: [flag, d9, text]"));
        let manifest = source.write(dir.path(), &format!("codec: {codec}, bloom_filters: [tiny, text]"));
        assert_eq!(read(dir.path(), &manifest).columns(), rows.columns());
    }
}

#[test]
fn sorting_is_stable_and_puts_nulls_last() {
    let (dir, source) = (tempdir().unwrap(), Memory::shop(2000));
    let rows = read(dir.path(), &source.write(dir.path(), "sort_by: [city, customer], files_per_partition: 3"));
    let customers = rows["customer"].as_primitive::<Int32Type>().iter().map(|customer| customer.unwrap_or(i32::MAX));
    assert!(itertools::izip!(rows["city"].as_string::<i32>(), customers, ids(&rows)).is_sorted());
    assert_eq!(ids(&read(dir.path(), &source.write(dir.path(), "row_group_rows: 7"))), (0..2000).collect_vec());
}

#[test]
fn only_the_fact_table_is_split_and_no_file_is_empty() {
    let (dir, source) = (tempdir().unwrap(), Memory::shop(10));
    let rows = |manifest: &Manifest| manifest.files.iter().map(|file| file.rows).collect_vec();
    let split = |keys| source.try_write(dir.path(), keys).unwrap().iter().map(rows).collect_vec();
    assert_eq!(split("files_per_partition: 4"), [vec![3, 3, 2, 2], vec![3]]);
    assert_eq!(split("files_per_partition: 99"), [vec![1; 10], vec![3]]);
}

#[test]
fn files_are_near_the_size_asked_for() {
    let (dir, source) = (tempdir().unwrap(), Memory::shop(8000));
    for keys in ["format: parquet", "format: orc, codec: none", "row_group_rows: 200"] {
        let manifest = source.write(dir.path(), &format!("file_size: 16KiB, {keys}"));
        let sizes = manifest.files.iter().map(|file| file.bytes).dropping_back(1).collect_vec();
        assert!(sizes.len() > 1 && sizes.iter().all(|size| size.abs_diff(16_384) < 2000), "{keys}: {sizes:?}");
    }
}

#[test]
fn parquet_files_are_ordinary_and_obey_the_layout() {
    let dir = tempdir().unwrap();
    let manifest = Memory::shop(2500).write(dir.path(), "row_group_rows: 1000, bloom_filters: id, codec: gzip");
    let file = open(&first_file(dir.path(), &manifest));
    assert_eq!(file.metadata().row_groups().iter().map(|group| group.num_rows()).collect_vec(), [1000, 1000, 500]);
    assert_eq!(file.schema().field(4).data_type(), &DataType::Decimal128(7, 2));
    let columns = file.metadata().row_group(1).columns();
    assert_eq!(columns[4].column_type(), Type::INT32);
    assert!(columns.iter().all(|column| column.statistics().unwrap().min_bytes_opt().is_some()));
    assert!(columns.iter().all(|column| column.compression().to_string().starts_with("GZIP")));
    let has_dictionary = |column: usize| columns[column].dictionary_page_offset().is_some();
    assert!(!has_dictionary(0) && has_dictionary(1) && has_dictionary(3));
    let filter = file.get_row_group_column_bloom_filter(1, 0).unwrap().unwrap();
    assert!((1000..2000_i64).all(|id| filter.check(&id)));
    assert!((0..1000_i64).filter(|id| filter.check(id)).count() < 50);
    assert!(columns[1].bloom_filter_offset().is_none());
}

#[test]
fn a_table_without_rows_is_one_empty_file() {
    let dir = tempdir().unwrap();
    let schema = Memory::shop(1).tables[0].schema.clone();
    let source = Memory::new([("sales", RecordBatch::new_empty(schema))]);
    for keys in ["", "sort_by: date", "file_size: 1MiB", "files_per_partition: 2"] {
        assert_eq!(paths(&source.write(dir.path(), keys)), ["part-00000.parquet"]);
    }
    assert_eq!(paths(&source.write(dir.path(), "format: orc")), ["part-00000.orc"]);
    let partitioned = source.write(dir.path(), "partition_by: date");
    assert_eq!(paths(&partitioned), ["sold=__HIVE_DEFAULT_PARTITION__/part-00000.parquet"]);
}

#[test]
fn a_mistake_is_named_with_its_remedy() {
    let source = Memory::shop(1);
    for (keys, message) in [
        ("partition_by: custmer", "partition_by: unknown column `custmer`; did you mean `customer`?"),
        ("sort_by: mnth", "did you mean `month`?"),
        ("partition_by: mont(sold)", "unknown grain `mont`; did you mean `month`?"),
        ("partition_by: month(sld)", "did you mean `sold`?"),
        ("partition_by: hour", "`sold` holds days"),
        ("partition_by: year(city)", "not a date"),
        ("partition_by: shop", "leaves no column of shops"),
        ("bloom_filters: month", "cannot have a bloom filter"),
        ("file_size: 1MiB, files_per_partition: 2", "keep one"),
        ("files_per_partition: 5000001", "over the limit"),
        ("file_size: 64", "add a unit"),
        ("cluster_by: city", "for one, use sort_by"),
        ("cluster_by: [city, prize]", "cluster_by: unknown column `prize`"),
        ("cluster_weights: [1, 2]", "name them in cluster_by"),
        ("cluster_by: [city, price], cluster_weights: [1]", "one weight for each column"),
        ("cluster_by: [city, price], cluster_weights: [1, 0]", "from 1 to 1024"),
        ("cluster_by: [city, price], cluster_weights: [1025, 1]", "from 1 to 1024"),
        ("cluster_by: [city, city]", "names `city` twice"),
        ("cluster_by: [city, price], sort_by: id", "keep one"),
    ] {
        let error = format!("{:#}", check_layout(&source, &[], &layout(keys)).unwrap_err());
        assert!(error.contains(message), "{keys}: {error}");
    }
    assert!(check_layout(&source, &["sale".into()], &layout("")).unwrap_err().to_string().contains("`sales`?"));
}

#[test]
fn what_a_format_lacks_is_known_before_any_work() {
    let source = Memory::new([("t", batch([("flag", Arc::new(BooleanArray::from(vec![true])))]))]);
    let error = check_layout(&source, &[], &layout("format: orc, bloom_filters: flag")).unwrap_err();
    assert!(format!("{error:#}").contains("ORC has no bloom filter"));
}

#[test]
fn two_layouts_cannot_share_a_folder() {
    let dir = tempdir().unwrap();
    let layouts = [(dir.path().join("a"), layout("")), (dir.path().join("a/../a"), layout("codec: zstd"))];
    let error = write_layouts(&Memory::shop(1), &[], &layouts, &ProgressBar::hidden()).unwrap_err();
    assert!(error.to_string().contains("two layouts have the folder"));
}
