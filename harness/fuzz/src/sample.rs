//! A small table with a column of each kind, from which seeds are made.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use arrow::json::ReaderBuilder;
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use serde_json::json;

/// With runs, steps, outliers and NULLs, so that every integer encoding has a part.
pub fn json_rows() -> Vec<String> {
    let row = |n: i64| {
        let at = format!("19{}-12-31T23:59:{:02}.{:06}", 60 + n / 3, n, n * n * 500);
        json!({
            "long": if n % 17 == 3 { 1 << 40 } else { n * n % 13 }, "int": n / 8 - 2, "flag": n % 3 == 0,
            "float": n as f64 / 4.0, "price": format!("{n}.25"), "day": "2024-02-29", "at": format!("{at}Z"), "local": at,
            "text": "né".repeat(n as usize % 4), "bytes": format!("{n:04x}"), "list": vec![n; n as usize % 3],
            "record": {"a": n}, "map": {"k": n, "none": null}, "clock": "12:30:00.250",
        })
    };
    (0..40).map(|n| if n % 11 == 5 { json!({}) } else { row(n) }.to_string()).collect()
}

pub fn table() -> RecordBatch {
    use DataType::*;
    let field = |name, data_type| Field::new(name, data_type, true);
    let schema = Schema::new(vec![
        field("long", Int64),
        field("int", Int32),
        field("flag", Boolean),
        field("float", Float64),
        field("price", Decimal128(20, 2)),
        field("day", Date32),
        field("at", Timestamp(TimeUnit::Microsecond, Some("UTC".into()))),
        field("local", Timestamp(TimeUnit::Nanosecond, None)),
        field("text", Utf8),
        field("bytes", Binary),
        field("list", DataType::new_list(Int64, true)),
        Field::new_struct("record", vec![field("a", Int16)], true),
        Field::new_map("map", "entries", Field::new("key", Utf8, false), field("value", Int64), false, true),
        field("clock", Time32(TimeUnit::Millisecond)),
    ]);
    let text = json_rows().join("\n");
    let mut batches = ReaderBuilder::new(Arc::new(schema)).build(text.as_bytes()).expect("JSON has these types");
    batches.next().expect("there are rows").expect("the rows fit")
}

/// Each column as a table of its own, since a change to a small file is likelier to reach its values.
pub fn columns() -> Vec<RecordBatch> {
    let table = table();
    (0..table.num_columns()).map(|column| table.project(&[column]).expect("the column exists")).collect()
}

pub fn parquet_file(rows: &RecordBatch, properties: WriterProperties) -> Vec<u8> {
    let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), Some(properties)).expect("Parquet has the types");
    writer.write(rows).and_then(|()| writer.into_inner()).expect("the rows are written")
}
