//! Rewriting every file in place.

use super::*;

fn rewriting(files: &[&str]) -> Fixture {
    let mut fixture = Fixture::with(files);
    fixture.options.rewrite_all = true;
    fixture
}

#[test]
fn lone_and_large_files_are_rewritten_under_names_that_were_never_used() {
    let mut fixture = rewriting(&["k=1/a.parquet"]);
    fixture.write("k=2/large.parquet", 2..5000);
    (fixture.options.target_size, fixture.options.row_group_rows) = (16_000, 100.try_into().ok());
    for _ in 0..2 {
        let before = fixture.contents();
        assert_eq!(fixture.run().partitions_merged, 2);
        for path in fixture.contents().keys() {
            assert!(!before.contains_key(path), "{path:?}");
            let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).unwrap();
            assert!(reader.metadata().row_groups().iter().all(|group| group.num_rows() <= 100));
        }
        assert_eq!(fixture.ids(), upto(5000));
    }
    fixture.assert_no_work_left();
}

#[test]
fn a_killed_rewrite_of_a_lone_file_loses_nothing() {
    for step in [Step::Merged, Step::Swapped] {
        let fixture = rewriting(&["k=1/a.parquet"]);
        fixture.kill_after(step);
        assert_eq!(fixture.ids(), upto(2));
        fixture.run();
        assert_eq!((fixture.ids(), fixture.names("k=1").len()), (upto(2), 1));
        fixture.assert_no_work_left();
    }
}

#[test]
fn a_lone_file_that_is_replaced_meanwhile_stays_as_its_writer_left_it() {
    let fixture = rewriting(&["k=1/a.parquet"]);
    fixture.run_meddling(Step::Merged, || fixture.write("k=1/a.parquet", 0..7)).unwrap();
    assert_eq!((fixture.ids(), fixture.names("k=1")), (upto(7), vec!["a.parquet".to_owned()]));
}

#[test]
fn a_lone_file_stays_in_its_bucket() {
    let fixture = rewriting(&["part-00000-x_00001.c000.parquet", "part-00000-x_00002.c000.parquet"]);
    fixture.run();
    fixture.run();
    let buckets: Vec<_> = fixture.names("").iter().map(|name| crate::names::Bucket::of(name)).collect();
    assert_eq!(buckets, [1, 2].map(crate::names::Bucket::Spark));
}

#[test]
fn files_whose_names_others_rely_on_are_left_with_a_note() {
    let fixture = rewriting(&["clicks+0+0+1.parquet"]);
    assert_eq!(notes(&fixture.run()), [(NoteKind::Unsupported, "clicks+0+0+1.parquet")]);
    assert_eq!(fixture.names(""), ["clicks+0+0+1.parquet"]);

    let fixture = rewriting(&["orders.parquet", "part-0.parquet"]);
    assert_eq!(fixture.run().notes[0].kind, NoteKind::Apart);
    assert!(matches!(&fixture.names("")[..], [stray, part] if stray == "orders.parquet" && part.contains("merged")));
}

#[test]
fn bloom_filters_are_kept_unless_others_are_asked_for() {
    let mut fixture = rewriting(&["part-0.parquet"]);
    let mut has_filter = |columns: Option<&[&str]>| {
        fixture.options.bloom_filters = columns.map(|names| names.iter().map(|name| (*name).to_owned()).collect());
        fixture.run_with(PASS)?;
        let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(fixture.path(&fixture.names("")[0]))?)?;
        anyhow::Ok(reader.metadata().row_group(0).column(0).bloom_filter_offset().is_some())
    };
    assert!(!has_filter(None).unwrap());
    assert!(has_filter(Some(&["ID"])).unwrap());
    assert!(has_filter(None).unwrap());
    assert!(!has_filter(Some(&[])).unwrap());
    assert_has(&format!("{:#}", has_filter(Some(&["di"])).unwrap_err()), "a bloom filter for `di`: choose among id");
}
