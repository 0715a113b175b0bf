use std::collections::HashMap;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::{cast, concat_batches, max, min};
use arrow::datatypes::{DataType, Date32Type, Int32Type, Int64Type, TimestampMicrosecondType};
use layoutbench_datasets::open_tables;
use layoutbench_formats::Fingerprint;
use layoutbench_spec::{Builtins, Growth};
use layoutbench_tables::{Source, SourceTable};

/// Also takes the text of a dataset file.
fn try_open(dataset: &'static str, scale: f64) -> anyhow::Result<Box<dyn Source>> {
    try_grow(dataset, scale, Growth::Rows)
}

fn try_grow(dataset: &'static str, scale: f64, growth: Growth) -> anyhow::Result<Box<dyn Source>> {
    let files = [("tpcds", "{generator: tpcds, dates: {inventory: inv_date_sk}}"), ("own", dataset)];
    let builtins: Builtins = files.into_iter().map(|(name, text)| (format!("datasets/{name}.yaml"), text)).collect();
    open_tables(if dataset.contains(':') { "own" } else { dataset }, scale, growth, &builtins, &[])
}

fn rows(source: &dyn Source, table: &SourceTable) -> RecordBatch {
    let chunks = (0..table.chunks).flat_map(|index| source.chunk(table, index).unwrap());
    concat_batches(&table.schema, &chunks.map(Result::unwrap).collect::<Vec<_>>()).unwrap()
}

fn events(definition: &'static str) -> RecordBatch {
    let source = try_open(definition, 1.0).unwrap();
    rows(&*source, &source.tables()[0])
}

#[test]
fn tpcds_has_24_tables_with_plain_strings_and_julian_dates() {
    let source = try_open("tpcds", 1.0).unwrap();
    let tables = source.tables();
    assert_eq!(tables.len(), 24);
    let dated =
        |table: &&SourceTable| table.date_column.as_ref().is_some_and(|date| table.julian_columns.contains(date));
    assert_eq!(tables.iter().filter(dated).count(), 1);
    assert!(
        tables.iter().flat_map(|table| table.schema.fields()).all(|field| *field.data_type() != DataType::Utf8View)
    );
}

#[test]
fn tpcds_rows_do_not_depend_on_the_chunks() {
    let source = try_open("tpcds", 0.001).unwrap();
    for table in source.tables().iter().filter(|table| table.rows < 5000) {
        let whole = rows(&*source, table);
        assert!(whole.num_rows() > 0, "{}", table.name);
        assert_eq!(whole, rows(&*source, &SourceTable { chunks: 7, ..table.clone() }), "{}", table.name);
    }
}

#[test]
fn tpch_rows_do_not_depend_on_the_chunks() {
    let source = try_open("generator: tpch", 0.001).unwrap();
    assert_eq!(source.tables().len(), 8);
    for table in source.tables().iter().filter(|table| table.rows >= 100) {
        assert_eq!(
            rows(&*source, table),
            rows(&*source, &SourceTable { chunks: 7, ..table.clone() }),
            "{}",
            table.name
        );
    }
    assert!(format!("{:#}", try_grow("generator: tpch", 1.0, Growth::History).err().unwrap()).contains("growth: rows"));
}

#[test]
fn events_arrive_in_order_with_skew_and_some_late() {
    let rows = events("{generator: events, rows: 140000, days: 10}");
    assert!(rows["event_id"].as_primitive::<Int64Type>().values().iter().copied().eq(1..=140_000));
    let dates = rows["event_date"].as_primitive::<Date32Type>();
    assert_eq!((min(dates), max(dates)), (Some(19_723), Some(19_732)));

    let times = |name: &str| rows[name].as_primitive::<TimestampMicrosecondType>().values().clone();
    let (happened, arrived) = (times("event_time"), times("arrival_time"));
    assert!(arrived.is_sorted() && happened.iter().zip(&arrived).all(|(happened, arrived)| happened <= arrived));
    let late = happened.iter().zip(&arrived).filter(|(happened, arrived)| *arrived - *happened > 60_000_000).count();
    assert!((2000..3200).contains(&late), "{late}");
    let hours = dates.values().iter().zip(rows["event_hour"].as_primitive::<Int32Type>().values());
    assert!(hours.map(|(day, hour)| i64::from(day * 24 + hour)).eq(happened.iter().map(|time| time / 3_600_000_000)));
    assert!((2000..3600).contains(&rows["quantity"].null_count()));

    let mut counts = HashMap::<_, u32>::new();
    let texts = ["category", "city"].into_iter().flat_map(|name| rows[name].as_string::<i32>().iter().flatten());
    texts.for_each(|text| *counts.entry(text).or_default() += 1);
    assert!(["toys", "books", "garden", "Pont-l'Évêque"].iter().all(|text| counts.contains_key(text)));
    assert!(counts["clothing"] > 3 * counts["tools"] && counts["London"] > 5 * counts["Accra"]);
}

#[test]
fn the_seed_decides_the_events_and_their_identity() {
    let definitions = ["{generator: events, rows: 99}", "{generator: events, rows: 99, seed: 2}"];
    let [first, second] = definitions.map(|definition| Fingerprint::of(&events(definition)).unwrap());
    assert_eq!(first, Fingerprint::of(&events(definitions[0])).unwrap());
    assert_ne!(first, second);
    let [first, second] = definitions.map(|definition| try_open(definition, 1.0).unwrap().identity());
    assert_ne!(first, second);
}

#[test]
fn a_longer_history_of_events_ends_in_the_same_rows() {
    let definition = "{generator: events, rows: 20000, days: 20}";
    let sources = [0.25, 1.0, 2.5].map(|scale| try_grow(definition, scale, Growth::History).unwrap());
    assert_ne!(sources[1].identity(), try_open(definition, 1.0).unwrap().identity());
    let [short, usual, long] = sources.map(|source| rows(&*source, &source.tables()[0]));
    assert_eq!(usual, events(definition));
    for (rows, days) in [(short, 5), (long, 50)] {
        assert_eq!(rows.num_rows(), 1000 * days as usize);
        let dates = rows["event_date"].as_primitive::<Date32Type>();
        assert_eq!((min(dates), max(dates)), (Some(19_743 - days), Some(19_742)));
        assert!(rows["arrival_time"].as_primitive::<TimestampMicrosecondType>().values().is_sorted());
        assert_eq!(rows.slice(rows.num_rows() - 3000, 3000), usual.slice(17_000, 3000));
    }
}

#[test]
fn a_history_of_tpcds_repeats_the_facts_back_in_time() {
    let source = try_grow("tpcds", 1.5, Growth::History).unwrap();
    let table = |name| source.tables().iter().find(|table| table.name == name).unwrap();
    assert_eq!(table("item").rows, 18_000);
    let first_batch = |chunk| source.chunk(table("store_sales"), chunk).unwrap().next().unwrap().unwrap();
    let [older, newer] = [0, table("store_sales").chunks / 2].map(first_batch);
    let range = |rows: &RecordBatch, name: &str| {
        let values = cast(&rows[name], &DataType::Int64).unwrap();
        let values = values.as_primitive::<Int64Type>();
        min(values).unwrap()..=max(values).unwrap()
    };
    let [older_days, newer_days] = [&older, &newer].map(|rows| range(rows, "ss_sold_date_sk"));
    assert!(*older_days.start() >= 2_450_816 - 914 && *older_days.end() < 2_450_816, "{older_days:?}");
    assert!(*newer_days.start() >= 2_450_816 && *newer_days.end() <= 2_452_642, "{newer_days:?}");
    assert!(*range(&older, "ss_ticket_number").start() > 240_000);
    assert!((0.4..0.65).contains(&(older.num_rows() as f64 / newer.num_rows() as f64)));
    assert!(format!("{:#}", try_grow("tpcds", 21.0, Growth::History).err().unwrap()).contains("starts in 1900"));
}

#[test]
fn a_mistake_is_named() {
    for (dataset, scale, message) in [
        ("tpcs", 1.0, "did you mean `tpcds`?"),
        ("src", 1.0, "holds no Parquet"),
        ("missing.yaml", 1.0, "missing.yaml"),
        ("tpcds", f64::NAN, "above 0"),
        ("tpcds", 1e-9, "from 0.001"),
        ("generator: tpch", 20_000.0, "from 0.001 to 10000"),
        ("generator: event", 1.0, "did you mean `events`?"),
        ("generator: events\nsed: 1", 1.0, "line 2: unknown key `sed`; did you mean `seed`?"),
        ("{generator: events, days: 0}", 1.0, "days must be"),
        ("{generator: tpcds, dates: {item: i_rec_start_dat}}", 1.0, "`i_rec_start_date`?"),
    ] {
        let error = format!("{:#}", try_open(dataset, scale).err().unwrap());
        assert!(error.contains(message), "{error}");
    }
}
