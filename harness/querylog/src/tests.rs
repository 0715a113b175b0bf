use std::fs;
use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use arrow::array::{ArrayRef, BinaryArray, Int8Array, RecordBatch};
use itertools::Itertools;
use layoutbench_spec::{Catalog, Suite};
use parquet::arrow::ArrowWriter;
use serde_json::json;

use crate::History;
use crate::export::System;
use crate::statement::Statement;

const READ: &str = "SELECT sum(paid) FROM orders WHERE k = 1";

fn load_all(files: &[(&str, &[u8])]) -> Result<Suite> {
    let folder = tempfile::tempdir()?;
    let paths = files.iter().map(|(name, _)| folder.path().join(name)).collect_vec();
    paths.iter().zip(files).try_for_each(|(path, (_, bytes))| fs::write(path, bytes))?;
    let (mut suite, catalog) = (Suite::default(), Catalog::new(["orders".to_owned(), "customers".to_owned()]));
    History::read(&paths)?.add_to(&mut suite, &catalog, &catalog)?;
    Ok(suite)
}

fn load(name: &str, bytes: impl AsRef<[u8]>) -> Suite {
    load_all(&[(name, bytes.as_ref())]).unwrap_or_else(|error| panic!("{name}: {error:#}"))
}

fn refusal(name: &str, text: &str) -> String {
    format!("{:#}", load_all(&[(name, text.as_bytes())]).unwrap_err())
}

fn of_statements(statements: impl IntoIterator<Item = impl AsRef<str>>) -> Suite {
    load("log.jsonl", statements.into_iter().map(|sql| json!({"sql": sql.as_ref()})).join("\n"))
}

fn weight(suite: &Suite, shape: &str) -> f64 {
    suite.queries.iter().filter(|query| query.template.starts_with(shape)).map(|query| query.weight).sum()
}

fn shape(sql: &str) -> String {
    Statement::new(sql, System::Unknown.syntax()).unwrap().shape()
}

#[test]
fn a_shape_ignores_literals_lists_comments_spaces_and_case() {
    for sql in [
        "select count(*) from t where a in (1) and b >= 'x' and c = 2",
        "/* a /* b */ */ SELECT COUNT ( * )\nFROM \"T\" -- c\nWHERE a IN (-1, 2.5e-3,NULL) AND b>='it''s' AND c=-.5;",
        "# tool\nselect count(*) from `t` where a in (date '2020-01-01', date '2020-01-02') and b >= 'it\\'s' and c = true",
    ] {
        assert_eq!(shape(sql), "select count(*) from t where a in (?) and b >= ? and c = ?");
    }
    let others = ["a - 1", "a + 1", "a1", "a2", "a in (b)", "a in (select 1)", "a in (1)", "a = ?", "a = 1"];
    assert!(others.iter().map(|tail| shape(&format!("select {tail}"))).all_unique());
}

#[test]
fn every_prefix_of_a_statement_can_be_examined() {
    let sql =
        "/*é*/ select é, '''a''', \"\"\"b\\\"\"\", r'\\', e'\\é', $$é$$, `é`, \"É\", 1e+…, x in ((1, 'a')) format X";
    for system in [System::Unknown, System::Spark, System::Snowflake, System::BigQuery, System::ClickHouse] {
        for (end, _) in sql.char_indices() {
            let _ = Statement::new(&sql[..end], system.syntax()).map(|it| (it.shape(), it.text(), it.flaw()));
        }
    }
}

#[test]
fn each_export_has_one_read_and_one_failure() {
    let trino = |state| json!({"metadata": {"query": READ, "queryState": state}});
    let athena = |state| json!({"QueryExecutionId": "a", "Query": READ, "Status": {"State": state}});
    let spark = |status| json!({"id": 1, "status": status, "description": READ, "planDescription": "== Plan =="});
    let (good, bad) = (json!({"QueryExecution": athena("SUCCEEDED")}), json!({"QueryExecution": athena("CANCELLED")}));
    for (name, text) in [
        ("trino.csv", format!("query_id,state,query\na,FINISHED,{READ}\nb,FAILED,{READ}\n")),
        ("semicolons.csv", format!("\u{feff}Text;Status\r\n\"{READ};\";ok\r\n{READ};Cancelled\r\n")),
        ("events.jsonl", ["QUEUED", "FINISHED", "QUEUED", "FAILED"].map(trino).iter().join("\n")),
        ("athena.json", format!("{good:#}\n{bad:#}\n")),
        ("batch.json", format!("{:#}", json!({"QueryExecutions": [athena("SUCCEEDED"), athena("FAILED")]}))),
        ("spark.json", format!("{:#}", json!([spark("COMPLETED"), spark("FAILED")]))),
        ("databricks.tsv", format!("statement_text\texecution_status\n{READ}\tFINISHED\n{READ}\tCANCELED\n")),
        ("snowflake.csv", format!("QUERY_TEXT,EXECUTION_STATUS,ERROR_CODE\n{READ},SUCCESS,\n{READ},FAIL,002003\n")),
        (
            "bigquery.jsonl",
            [json!(null), json!({"reason": "stopped"})]
                .map(|error| json!({"job_id": "a", "state": "DONE", "query": READ, "error_result": error}))
                .iter()
                .join("\n"),
        ),
        (
            "clickhouse.tsv",
            ["QueryStart", "QueryFinish", "QueryStart", "ExceptionWhileProcessing"]
                .iter()
                .fold("type\tquery\n".to_owned(), |text, kind| format!("{text}{kind}\t-- a\\n{READ} FORMAT TSV\n")),
        ),
    ] {
        let suite = load(name, text);
        let summary = format!("{name} has 2 statements: 1 read in 1 shape, and 1 skipped (failed or cancelled: 1)");
        assert_eq!((suite.logs[0].to_string(), suite.queries[0].sql.as_str()), (summary, READ));
    }
}

#[test]
fn parquet_and_gzip_are_read() {
    let columns: [(&str, ArrayRef); 3] = [
        ("type", Arc::new(Int8Array::from(vec![1, 2, 3]))),
        ("query", Arc::new(BinaryArray::from_iter_values([READ; 3]))),
        ("is_initial_query", Arc::new(Int8Array::from(vec![1; 3]))),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    let log = load("log.parquet", writer.into_inner().unwrap()).logs.remove(0);
    assert_eq!((log.statements, log.reads), (2, 1));

    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    write!(gzip, "anything\n{READ}\n{READ}\n").unwrap();
    assert_eq!(load("log.csv.gz", gzip.finish().unwrap()).logs[0].reads, 2);
}

#[test]
fn names_and_quotes_become_the_engines() {
    let bigquery = r#"SELECT k FROM `my-proj.ds.orders` WHERE a = "it's" AND b = 'a\'b' # ann:hunter2"#;
    let query = load("log.jsonl", json!({"job_id": "a", "query": bigquery}).to_string()).queries.remove(0);
    assert_eq!(query.sql, "SELECT k FROM orders WHERE a = 'it''s' AND b = 'a''b'");
    let snowflake = r#"SELECT "PAID", "ORDER" FROM "LAKE"."SHOP"."ORDERS" // ann"#;
    let query = load("log.jsonl", json!({"QUERY_TAG": "", "QUERY_TEXT": snowflake}).to_string()).queries.remove(0);
    assert_eq!(query.sql, r#"SELECT PAID, "ORDER" FROM ORDERS"#);
    let query = load("log.tsv", "type\tquery\nQueryFinish\tSELECT \\'a\\' FROM\\ndefault.orders\n").queries.remove(0);
    assert_eq!(query.sql, "SELECT 'a' FROM orders");
}

#[test]
fn what_is_skipped_is_counted_by_reason() {
    let skipped = [
        ("INSERT INTO t SELECT * FROM orders", "not a read"),
        ("CREATE TABLE t AS SELECT * FROM orders", "not a read"),
        ("WITH a AS (SELECT * FROM orders) INSERT INTO t SELECT * FROM a", "not a read"),
        ("SELECT * FROM orders; DROP TABLE orders", "not a read"),
        ("SELECT 1", "reads none of the dataset's tables"),
        ("SELECT * FROM staging.orders", "reads none of the dataset's tables"),
        ("WITH orders AS (SELECT 1) SELECT * FROM orders", "reads none of the dataset's tables"),
        ("SELECT * FROM orders JOIN returns USING (k)", "also reads a table that the dataset lacks"),
        ("SELECT * FROM orders, read_csv('returns.csv')", "also reads a table that the dataset lacks"),
        ("SELECT * FROM orders WHERE city = 'Os", "truncated"),
        ("SELECT * FROM orders WHERE k IN (1, 2", "truncated"),
        ("SELECT * FROM orders WHERE k = 12...", "truncated"),
        ("SELECT * FROM orders WHERE k = 1 AND", "truncated"),
        ("SELECT * FROM orders WHERE k = $1", "placeholders without values"),
        ("SELECT * FROM orders; SELECT 1", "several statements in one text"),
        (&format!("SELECT {}1{} FROM orders", "(".repeat(300), ")".repeat(300)), "too complex or ambiguous to run"),
        ("-- nothing", "no text"),
    ];
    let reads = ["SELECT * FROM shop.orders", "SELECT * FROM lake.shop.orders", "SELECT * FROM shop.orders", READ];
    let suite = of_statements(skipped.iter().map(|(sql, _)| *sql).chain(reads));
    let expected = skipped.iter().counts_by(|(_, reason)| reason.to_string());
    assert_eq!(suite.logs[0].skipped, expected.into_iter().map(|(reason, count)| (reason, count as u64)).collect());
    assert_eq!((suite.logs[0].reads, suite.logs[0].unusable_reads, weight(&suite, "")), (4, 9, 4.0));
}

#[test]
fn a_damaged_row_costs_only_itself() {
    let row = json!({"query": READ});
    let log = load("log.jsonl", format!("{row}\nnonsense\n{row}\n{{\"query\": \"SELECT")).logs.remove(0);
    assert_eq!((log.reads, log.skipped["unreadable row"]), (2, 2));
    let csv =
        [format!("id,query\n1,{READ}\n2,").as_bytes(), b"\xff\n", format!("3,{READ}\n4,\"SELECT").as_bytes()].concat();
    let log = load("log.csv", csv).logs.remove(0);
    assert_eq!((log.statements, log.reads), (4, 2));
}

#[test]
fn errors_list_columns_and_quote_no_statement() {
    assert!(refusal("log.csv", &format!("id,before,after\n1,{READ},{READ}\n")).contains("(`before`, `after`)"));
    assert!(refusal("log.csv", "id,city\n1,Oslo\n").contains("Its columns are `id`, `city`"));
    for text in [format!("{READ}\n{READ}\n"), "query\nDELETE FROM t WHERE paid = 1\n".into(), String::new()] {
        assert!(!refusal("log.csv", &text).contains("paid"));
    }
    assert_eq!(load("log.csv", format!("query,rewritten\n{READ},SELECT 1 FROM orders\n")).queries[0].sql, READ);
}

#[test]
fn a_count_is_honoured_if_it_is_the_only_one() {
    let other = "SELECT sum(paid) FROM orders WHERE k = 2";
    let suite = load("log.csv", format!("query,calls\n{READ},900000\n{other},100000\n"));
    let repeats = suite.spreads["shape-01"].iter().filter(|sql| *sql == READ).count();
    assert!(weight(&suite, "") == 1e6 && (215..245).contains(&repeats), "{repeats}");
    assert_eq!(load("log.csv", format!("query,calls,count\n{READ},9,7\n")).logs[0].reads, 1);
}

#[test]
fn a_spread_is_a_shuffled_uniform_sample() {
    let log =
        || (0..2000).map(|k| format!("SELECT paid /* ann */ FROM shop.orders WHERE k = {k}")).chain([READ.into()]);
    let suite = of_statements(log());
    let key = |sql: &String| sql.strip_prefix("SELECT paid FROM orders WHERE k = ").unwrap().parse().unwrap();
    let keys: Vec<u32> = suite.spreads["shape-01"].iter().map(key).collect();
    assert!(keys.len() == 256 && keys.iter().all_unique());
    assert!(keys.chunks(128).all(|half| (850..1150).contains(&(half.iter().sum::<u32>() / 128))));
    let names = suite.queries.iter().map(|query| query.name.as_str()).collect_vec();
    assert_eq!(names, ["shape-01.1", "shape-01.2", "shape-01.3", "shape-01.4", "shape-02"]);
    assert_eq!((weight(&suite, "shape-01"), weight(&suite, "shape-02")), (2000.0, 1.0));
    assert_eq!(suite.queries[0].title.as_deref(), Some("select paid from shop.orders where k = ?"));
    assert_eq!(suite.spreads, of_statements(log()).spreads);
}

#[test]
fn a_sample_of_the_long_tail_carries_its_weight() {
    let table = |number: usize| if number.is_multiple_of(4) { "customers" } else { "orders" };
    let tail = (0..1000).map(|number| format!("SELECT c{number} FROM {}", table(number)));
    let suite = of_statements(tail.chain(vec![READ.to_owned(); 500]));
    assert_eq!((suite.logs[0].shapes, suite.logs[0].kept_shapes, weight(&suite, "shape-01")), (1001, 100, 500.0));
    assert!((weight(&suite, "") - 1500.0).abs() < 1e-6);
    let customers: f64 = suite.queries.iter().filter(|it| it.tables == ["customers"]).map(|it| it.weight).sum();
    assert!((customers - 250.0).abs() < 11.0, "{customers}");
}

#[test]
fn logs_share_their_shapes() {
    let text = format!("query\n{READ}\n");
    let suite = load_all(&[("a.csv", text.as_bytes()), ("b.csv", text.as_bytes())]).unwrap();
    assert_eq!((suite.logs.len(), suite.queries.len(), weight(&suite, "")), (2, 1, 2.0));
}
