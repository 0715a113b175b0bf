//! The rows of the two large tables as columns. The library's own would be string views, which take a second copy.

use std::fmt::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, Date32Array, Decimal128Array, Int32Array, Int64Array, NullArray, StringBuilder};
use arrow::datatypes::DataType;
use tpchgen::dates::TPCHDate;
use tpchgen::generators::{LineItem, Order};

const CLERK_BYTES: usize = "Clerk#000000001".len();

pub fn line_items(rows: &[LineItem<'static>]) -> Vec<ArrayRef> {
    vec![
        keys(rows, |row| row.l_orderkey),
        keys(rows, |row| row.l_partkey),
        keys(rows, |row| row.l_suppkey),
        integers(rows, |row| row.l_linenumber),
        hundredths(rows, |row| row.l_quantity * 100),
        hundredths(rows, |row| row.l_extendedprice.0),
        hundredths(rows, |row| row.l_discount.0),
        hundredths(rows, |row| row.l_tax.0),
        texts(rows, |row| row.l_returnflag),
        texts(rows, |row| row.l_linestatus),
        dates(rows, |row| row.l_shipdate),
        dates(rows, |row| row.l_commitdate),
        dates(rows, |row| row.l_receiptdate),
        texts(rows, |row| row.l_shipinstruct),
        texts(rows, |row| row.l_shipmode),
        no_comments(rows),
    ]
}

pub fn orders(rows: &[Order<'static>]) -> Vec<ArrayRef> {
    let mut clerks = StringBuilder::with_capacity(rows.len(), rows.len() * CLERK_BYTES);
    for row in rows {
        write!(clerks, "{}", row.o_clerk).expect("a builder takes any text");
        clerks.append_value("");
    }
    vec![
        keys(rows, |row| row.o_orderkey),
        keys(rows, |row| row.o_custkey),
        texts(rows, |row| row.o_orderstatus.as_str()),
        hundredths(rows, |row| row.o_totalprice.0),
        dates(rows, |row| row.o_orderdate),
        texts(rows, |row| row.o_orderpriority),
        Arc::new(clerks.finish()),
        integers(rows, |row| row.o_shippriority),
        no_comments(rows),
    ]
}

fn keys<R>(rows: &[R], value: impl Fn(&R) -> i64) -> ArrayRef {
    Arc::new(Int64Array::from(rows.iter().map(value).collect::<Vec<_>>()))
}

fn integers<R>(rows: &[R], value: impl Fn(&R) -> i32) -> ArrayRef {
    Arc::new(Int32Array::from(rows.iter().map(value).collect::<Vec<_>>()))
}

fn hundredths<R>(rows: &[R], value: impl Fn(&R) -> i64) -> ArrayRef {
    let values: Vec<_> = rows.iter().map(|row| i128::from(value(row))).collect();
    Arc::new(Decimal128Array::from(values).with_data_type(DataType::Decimal128(15, 2)))
}

fn dates<R>(rows: &[R], value: impl Fn(&R) -> TPCHDate) -> ArrayRef {
    Arc::new(Date32Array::from(rows.iter().map(|row| value(row).to_unix_epoch()).collect::<Vec<_>>()))
}

fn texts<R>(rows: &[R], value: impl Fn(&R) -> &'static str) -> ArrayRef {
    let mut texts = StringBuilder::with_capacity(rows.len(), rows.iter().map(|row| value(row).len()).sum());
    rows.iter().for_each(|row| texts.append_value(value(row)));
    Arc::new(texts.finish())
}

/// The library's would be replaced.
fn no_comments<R>(rows: &[R]) -> ArrayRef {
    Arc::new(NullArray::new(rows.len()))
}
