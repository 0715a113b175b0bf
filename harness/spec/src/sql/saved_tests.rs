use std::fs;

use super::{Catalog, Schemas, check_names, check_query, fold_script, possible_tables, queries_of};
use crate::{Builtins, Suite};

fn catalog() -> Catalog {
    Catalog::new(["orders", "items", "order", "tables", "a.sales", "b.sales"].map(str::to_owned))
}

fn localized(sql: &str) -> String {
    catalog().localize(&fold_script(sql).unwrap(), "", "here").unwrap().replace('\n', " ")
}

fn refusal(script: &str) -> String {
    let queries = queries_of("", script).and_then(|queries| queries.iter().try_for_each(|sql| check_query(sql)));
    format!("{:#}", queries.expect_err(script))
}

#[test]
fn a_qualified_name_becomes_the_tables_own() {
    for name in ["shop.orders", "lake . shop.orders", r#""shop"."orders""#, "`my-lake.shop.orders`", "[dbo].[orders]"] {
        let sql = format!("SELECT 'é', {name}.id, {name}.* /* shop.orders */ FROM {name} WHERE orders.id > 1");
        assert_eq!(
            localized(&sql),
            "SELECT 'é', orders.id, orders.* /* shop.orders */ FROM orders WHERE orders.id > 1"
        );
    }
    for sql in [
        "SELECT 1 FROM @orders o, @items JOIN (@orders p JOIN @items q ON p.a = q.a) USING (a, b), @orders r",
        "SELECT (SELECT max(id) FROM @orders) FROM unnest(a, b) WITH ORDINALITY AS u (a, b), @items",
        "FROM @orders SELECT [x FOR x IN ids] UNION ALL BY NAME FROM @items",
        "PIVOT @orders ON a, o.items USING sum(b)",
        "SELECT DISTINCT * EXCEPT (a) FROM @orders FINAL ARRAY JOIN o.items SETTINGS a = 1",
        "DESCRIBE TABLE @orders",
        "EXPLAIN SELECT @orders.address.city FROM @orders",
    ] {
        assert_eq!(localized(&sql.replace('@', "shop.")), sql.replace('@', ""));
    }
    assert_eq!(localized("FROM shop.orders o, items orders.*"), "FROM orders o, items orders_2.*");
    assert_eq!(localized("SELECT 1 FROM`shop.orders`o"), "SELECT 1 FROM orders o");
    assert_eq!(possible_tables("FROM shop.orders").unwrap(), ["FROM", "shop.orders", "orders"]);
}

#[test]
fn other_names_stay_as_they_are() {
    for sql in [
        "select  *\tfrom orders -- shop.orders",
        "SELECT * FROM information_schema.tables, system.tables, shop.others, parquet.`/data/x.orders`",
        "SELECT extract(day FROM o.orders), trim(FROM o.items), a IS DISTINCT FROM o.items FROM t o ORDER BY a, o.items",
        "SELECT 1 FROM orders o, o.items LATERAL VIEW explode(o.items) x AS a, b",
        "SELECT 1 FROM \"a.sales\", shop.orders(1)",
        "(SELECT 1) ORDER BY 1 DESC, o.items",
    ] {
        assert_eq!(localized(sql), sql);
    }
}

#[test]
fn a_qualified_name_is_never_a_named_query_or_an_alias() {
    assert_eq!(
        localized("WITH orders AS (SELECT * FROM shop.orders) SELECT orders.id FROM orders"),
        "WITH orders_3 AS (SELECT * FROM orders) SELECT orders.id FROM orders_3 AS orders"
    );
    assert_eq!(
        localized("WITH orders AS (FROM orders) FROM shop.orders JOIN orders ON shop.orders.id = orders.id"),
        "WITH orders_4 AS (FROM orders) FROM orders AS orders_2 JOIN orders_4 AS orders_3 ON orders_2.id = orders_3.id"
    );
    assert_eq!(
        localized("SELECT orders.a, o.a FROM shop.orders o, (FROM items) AS orders"),
        "SELECT orders_3.a, o.a FROM orders o, (FROM items) AS orders_3"
    );
    assert_eq!(
        localized("SELECT orders.a FROM shop.orders WHERE EXISTS (FROM items orders WHERE orders.a = shop.orders.a)"),
        "SELECT orders_1.a FROM orders AS orders_1 WHERE EXISTS (FROM items orders WHERE orders.a = orders_1.a)"
    );
}

#[test]
fn a_table_with_a_dot_or_a_keyword_is_quoted_as_the_engine_needs() {
    assert_eq!(localized("SELECT sales.id FROM lake.a.sales"), r#"SELECT sales.id FROM "a.sales" AS sales"#);
    assert_eq!(
        localized("FROM a.sales JOIN b.sales ON a.sales.id = b.sales.id"),
        r#"FROM "a.sales" AS sales_1 JOIN "b.sales" AS sales_2 ON sales_1.id = sales_2.id"#
    );
    assert_eq!(localized("USE b; FROM sales s"), r#"FROM "b.sales" s"#);
    assert_eq!(catalog().localize("FROM a.sales s, shop.order", "spark", "").unwrap(), "FROM `a.sales` s, `order`");
}

#[test]
fn two_schemas_do_not_share_a_table() {
    let mut tables = catalog();
    tables.localize("FROM prod.orders, orders o, lake.PROD.orders p", "", "one.sql").unwrap();
    let error = tables.localize(&fold_script("USE staging; FROM orders").unwrap(), "", "two.sql").unwrap_err();
    assert!(error.to_string().starts_with("`prod.orders` in one.sql and `staging.orders` in two.sql"), "{error}");

    tables.add_synonym("staging.orders", "items");
    assert_eq!(tables.localize("FROM staging.orders", "", "").unwrap(), r#"FROM "items" AS orders"#);
}

#[test]
fn views_become_a_with_clause() {
    for (script, query) in [
        (
            "CREATE VIEW v (a, b COMMENT 'x') AS SELECT 1, 2; FROM v; DROP VIEW v",
            "WITH v (a, b) AS ( SELECT 1, 2 ) FROM v",
        ),
        (
            "DROP VIEW IF EXISTS v; create temp view v AS FROM orders; CREATE VIEW unused AS FROM items;
             CREATE VIEW w AS FROM v; EXPLAIN WITH RECURSIVE x AS (FROM w) FROM x; DROP VIEW w, v CASCADE;",
            "EXPLAIN WITH RECURSIVE v AS ( FROM orders ), w AS ( FROM v ), x AS (FROM w) FROM x",
        ),
        (
            "CREATE VIEW v AS SELECT 1; CREATE VIEW w AS FROM v; CREATE OR REPLACE VIEW v AS SELECT 2;
             CREATE VIEW IF NOT EXISTS v AS SELECT 3; (FROM w) UNION (FROM v)",
            "WITH v AS ( SELECT 2 ), w AS ( FROM v ) (FROM w) UNION (FROM v)",
        ),
        (
            "USE lake.shop; CREATE VIEW shop.v AS FROM orders; SELECT v.a, shop.v.b FROM shop.v",
            "WITH v_view_1 AS ( FROM orders ) SELECT v.a, v.b FROM v_view_1 AS v",
        ),
        (
            "CREATE TEMPORARY VIEW orders AS FROM shop.orders; FROM orders",
            "WITH orders_view_1 AS ( FROM orders ) FROM orders_view_1 AS orders",
        ),
        (
            "CREATE VIEW v AS SELECT 1; WITH v AS (FROM v) FROM v",
            "WITH v_view_1 AS ( SELECT 1 ) ,v AS (FROM v_view_1 AS v) FROM v",
        ),
        ("CREATE VIEW orders AS SELECT 1; DROP VIEW orders; FROM orders", "FROM orders"),
    ] {
        assert_eq!(localized(script).replace(' ', ""), query.replace(' ', ""), "{script}");
    }
}

#[test]
fn a_script_still_cannot_write() {
    for script in [
        "CREATE VIEW v AS SELECT 1",
        "USE shop; DROP VIEW theirs; SELECT 1",
        "CREATE MATERIALIZED VIEW v AS SELECT 1; FROM v",
        "CREATE TEMP TABLE v AS SELECT 1; FROM v",
        "CREATE VIEW v AS DELETE FROM t; SELECT 1",
        "CREATE VIEW v AS SELECT 1; INSERT INTO t FROM v",
        "USE shop SELECT 1",
    ] {
        assert!(refusal(script).contains("only statements that read"), "{script}");
    }
    let twice = "CREATE VIEW v AS SELECT 1; CREATE VIEW w AS FROM v;";
    assert!(refusal(&format!("{twice} CREATE VIEW v AS SELECT 2; FROM v")).contains("exists already"));
    assert!(refusal(&format!("{twice} CREATE OR REPLACE VIEW v AS FROM v; FROM v")).contains("that it replaces"));
    assert!(refusal(&format!("{twice} CREATE OR REPLACE VIEW v AS FROM w; FROM v")).contains("reads itself"));
}

#[test]
fn a_suite_reads_only_sql_files_and_quotes_for_each_dialect() {
    let folder = std::env::temp_dir().join(format!("layoutbench-suite-{}", std::process::id()));
    fs::create_dir_all(&folder).unwrap();
    for name in ["x.sql", "x.csv", "x"] {
        fs::write(folder.join(name), "USE a;\nCREATE VIEW v AS FROM sales s;\nFROM v;\nDROP VIEW v;").unwrap();
    }
    let load = |entry: &str| Suite::load(&[entry.to_owned()], Some(&folder), &Builtins::default());
    let (csv, bare, suite) = (load("x.csv"), load("x"), load("x.sql"));
    fs::remove_dir_all(&folder).unwrap();
    assert!(csv.is_ok_and(|log| log.queries.is_empty() && log.log_files.len() == 1));
    assert!(bare.unwrap_err().to_string().contains("is not a .sql file"));

    let mut suite = suite.unwrap();
    suite.localize(&mut catalog()).unwrap();
    let [query] = &suite.queries[..] else { panic!("{suite:?}") };
    assert_eq!(query.name, "x");
    assert!(query.sql_for("duckdb").contains("\"a.sales\"") && query.sql_for("spark").contains("`a.sales`"));
    assert!(query.tables.contains(&"a.sales".to_owned()));
}

fn check(sql: &str, dialect: &str) -> Result<(), String> {
    let table = |name: &str, columns: &str| (name.to_owned(), Some(columns.split(' ').map(str::to_owned).collect()));
    let schemas = Schemas::from([table("orders", "id Amount at tags address"), table("items", "id price")]);
    check_names(sql, dialect, &schemas).map_err(|error| format!("{error:#}"))
}

#[test]
fn an_unknown_name_is_found() {
    for (sql, words) in [
        ("SELECT 1 FROM ordrs", "table `ordrs`; did you mean `orders`"),
        ("PIVOT shop.ordrs ON id", "table `ordrs`; did you mean `orders`"),
        ("SELECT sum(amont) AS amont FROM orders", "column `amont`; did you mean `Amount`"),
        ("SELECT strftime(at, '%Y') FROM orders WHERE price > 1", "column `price`"),
        ("SELECT o.price FROM orders o JOIN items USING (id)", "`o.price`: unknown column"),
        ("SELECT 1 FROM orders JOIN items USING (idd)", "column `idd`"),
        ("SELECT * EXCLUDE (amont) FROM orders", "column `amont`"),
        ("SELECT x.id FROM orders o", "table `x`"),
        ("SELECT amont FROM (SELECT amont FROM orders)", "column `amont`"),
        ("WITH a AS (SELECT amont FROM orders) SELECT amont FROM a", "column `amont`"),
        ("WITH a AS (SELECT id FROM orders) SELECT amount FROM a", "column `amount`"),
        ("WITH a AS (SELECT * FROM orders) SELECT id FROM a ORDER BY month", "column `month`"),
        ("SELECT price FROM items UNION SELECT price FROM orders", "column `price`"),
    ] {
        for dialect in ["datafusion", "duckdb"] {
            let error = check(sql, dialect).expect_err(sql);
            assert!(error.contains(words), "{sql}: {error}");
        }
    }
}

#[test]
fn what_some_engine_knows_is_not_unknown() {
    for (dialect, sql) in [
        (
            "duckdb",
            "SELECT amount * 2 AS twice, twice + 1, o, address.city, o.address.city FROM orders o WHERE twice > 1",
        ),
        ("duckdb", "SELECT list_transform(tags, x -> x + 1), list_reduce(tags, (a, b) -> a + b), rowid FROM orders"),
        ("duckdb", "SELECT struct_pack(a := id), {'b': id}.b, o.tags[1].name FROM orders o GROUP BY ALL ORDER BY ALL"),
        ("duckdb", "SELECT address.* EXCLUDE (city) FROM orders"),
        ("duckdb", "SELECT twice: amount * 2 FROM orders ORDER BY twice"),
        ("duckdb", "SELECT \"count_star()\", col0 FROM (SELECT count(*) FROM orders), (VALUES (1))"),
        ("duckdb", "SELECT range, a FROM range(3), 'f.csv', g.parquet, duckdb_tables, information_schema.tables"),
        ("duckdb", "SELECT id, b FROM (SELECT * RENAME (amount AS b) FROM orders ORDER BY b)"),
        ("duckdb", "SELECT id_1 FROM (SELECT * FROM orders, items)"),
        ("datafusion", "WITH orders AS (SELECT id FROM orders WHERE amount > 1) SELECT id FROM orders"),
        ("datafusion", "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"),
        ("datafusion", "SELECT id AS a FROM orders UNION SELECT price FROM items ORDER BY a"),
        ("datafusion", "(SELECT id AS a FROM orders) UNION (SELECT price FROM items) ORDER BY a"),
        (
            "datafusion",
            "SELECT (SELECT max(price) FROM items WHERE price < amount) AS price FROM orders ORDER BY price",
        ),
        ("datafusion", "SELECT b FROM orders, LATERAL (SELECT amount AS b) x"),
        ("datafusion", "SHOW TABLES FROM public"),
        ("clickhouse", "WITH 2 AS two SELECT two, _file, tag FROM orders ARRAY JOIN tags AS tag"),
        ("clickhouse", "SELECT arrayMap(x -> x + 1, tags), (amount AS a) + a, dateDiff(day, at, at) FROM orders"),
        ("clickhouse", "SELECT id FROM orders ORDER BY id WITH FILL FROM amount TO 9"),
        ("duckdb", "WITH RECURSIVE r (a) USING KEY (a) AS (FROM o: orders SELECT o.id) FROM r"),
        ("spark", "SELECT \"text\", tag, current_user FROM orders LATERAL VIEW explode(tags) t AS tag"),
        ("spark", "SELECT \"text\", timestampadd(DAY, 1, at), transform(tags, x -> x.name) FROM orders"),
        ("trino", "SELECT \"$path\", t, filter(tags, x -> x > 1) FROM orders CROSS JOIN UNNEST(tags) AS u (t)"),
        ("trino", "SELECT filter(tags, x -> x > 1), reduce(tags, 0, (s, x) -> s + x, s -> s) FROM orders"),
        ("trino", "SELECT name FROM orders JOIN crm.people USING (id)"),
        ("postgres", "SELECT ctid FROM theirs"),
    ] {
        assert_eq!(check(sql, dialect), Ok(()), "{sql}");
    }
}
