use arrow::datatypes::{DataType, Field, Schema, TimeUnit};

use crate::stand_in;

/// The stand-in without the quotes around its names.
fn scan(sql: &str) -> Option<String> {
    let field = |name: &str, data_type| Field::new(name, data_type, true);
    let events = Schema::new(vec![
        field("id", DataType::Int64),
        field("ts", DataType::Timestamp(TimeUnit::Microsecond, None)),
        field("day", DataType::Date32),
        field("Kind", DataType::Utf8),
        field("amount", DataType::Float64),
        field("ok", DataType::Boolean),
        field("tags", DataType::new_list(DataType::Utf8, true)),
        field("geo", DataType::Struct(vec![field("city", DataType::Utf8), field("zip", DataType::Int32)].into())),
    ]);
    let users = Schema::new(vec![field("id", DataType::Int64), field("country", DataType::Utf8)]);
    let scan = stand_in(sql, &[("events", &events), ("users", &users)], '"')?;
    println!("{scan}");
    Some(scan.replace('"', ""))
}

#[test]
fn conditions_become_plain_filters() {
    let march = "day >= DATE '2024-03-01'";
    let one_day = "(ts >= TIMESTAMP '2024-03-01 00:00:00' AND ts < TIMESTAMP '2024-03-02 00:00:00')";
    let cases = [
        ("day >= DATEADD(day, -7, '2024-03-08'::date)", march),
        ("day >= date_add('month', 1, DATE '2024-02-01')", march),
        ("day >= date_sub('2024-03-08', 7)", march),
        ("day >= DATE_SUB(DATE('2024-03-08'), INTERVAL 1 WEEK)", march),
        ("day >= toDate('2024-03-02') - INTERVAL '1' DAY", march),
        ("PARSE_DATE('%Y-%m-%d', \"2024-03-01\") <= DAY", march),
        ("NOT day < from_iso8601_date('2024-03-01')", march),
        ("day > toDateTime('2024-02-29 10:00:00')", march),
        ("DATE_TRUNC(day, MONTH) > TO_DATE('2024-02-01')", march),
        ("toYYYYMM(day) >= 202403", march),
        ("year(day) <= 2023", "day < DATE '2024-01-01'"),
        ("DATE(ts) = '2024-03-01'", one_day),
        ("ts::date IN (CAST('2024-03-01' AS DATE))", one_day),
        ("date_trunc('day', ts) = TIMESTAMP '2024-03-01 00:00:00'", one_day),
        (
            "ts > TIMESTAMP_SUB(TIMESTAMP('2024-03-01T03:00:00+01:00'), INTERVAL 1 HOUR)",
            "ts > TIMESTAMP '2024-03-01 01:00:00'",
        ),
        ("kind IN (\"a\", 'it''s') AND ok", "Kind IN ('a', 'it''s') AND ok = true"),
        ("id = '7' OR (id < -2 AND f(kind))", "(id = 7 OR id < -2)"),
        ("geo.city LIKE 'Os%' AND id <> 3 AND amount > id AND hour(ts) = 3", "geo.city LIKE 'Os%'"),
        ("1 = 1 AND regexp_like(kind, 'a') AND (id = 1 OR kind:a.b = 2) AND id IS NULL", "id IS NULL"),
    ];
    for (condition, filter) in cases {
        let scan = scan(&format!("SELECT f(id) FROM Events WHERE {condition}")).unwrap_or_default();
        assert!(scan.ends_with(&format!("FROM events WHERE {filter}) s0")), "{condition}: {scan}");
    }
}

#[test]
fn statements_keep_their_tables_columns_and_joins() {
    // A statement, what its stand-in has, and what it lacks.
    let cases: &[(&str, &[&str], &[&str])] = &[
        ("SELECT * FROM events", &["id %", "tags IS", "geo.zip", "amount - amount"], &["WHERE"]),
        ("SELECT * EXCEPT (tags) FROM events LIMIT 5", &["LIMIT 5"], &["tags"]),
        (
            "SELECT uniq(id) FROM events PREWHERE ts < now() AND day < today() - 1 LIMIT 5",
            &["ts < T", "day < D"],
            &["LIMIT"],
        ),
        ("WITH e AS (SELECT *, id AS n FROM events) SELECT kind FROM e WHERE n = 1", &["WHERE id = 1"], &["amount"]),
        ("WITH p AS (SELECT 4 AS n) SELECT kind FROM events, p WHERE id > n", &["WHERE id > 4"], &[]),
        (
            "SELECT toDate(ts) d, sum(id) id FROM events WHERE d > '2024-01-01' GROUP BY d HAVING id > 3",
            &["ts >="],
            &["id >"],
        ),
        (
            "SELECT id FROM events QUALIFY row_number() OVER (PARTITION BY kind ORDER BY ts) = 1",
            &["Kind", "FROM ts"],
            &["WHERE"],
        ),
        ("SELECT kind FROM events JOIN users u USING (id) WHERE u.country = 'NO'", &["s0 JOIN", "country = 'NO'"], &[]),
        (
            "SELECT kind FROM events e LEFT JOIN users u ON e.id = u.id AND e.ok WHERE u.id IS NULL",
            &["LEFT JOIN"],
            &["WHERE"],
        ),
        ("SELECT kind FROM events e LEFT JOIN users u ON e.id = u.id WHERE country = 'NO'", &["s0 JOIN"], &[]),
        ("SELECT kind FROM users u RIGHT JOIN events e ON e.id = u.id", &["s1 LEFT JOIN"], &[]),
        (
            "SELECT kind FROM events WHERE id IN (SELECT id FROM users WHERE country = 'NO')",
            &["s0 JOIN", "GROUP BY id"],
            &[],
        ),
        (
            "SELECT 1 FROM users u WHERE NOT EXISTS (SELECT * FROM events e JOIN users v ON v.id = e.id WHERE e.id = u.id)",
            &["LEFT JOIN (("],
            &["tags"],
        ),
        (
            "SELECT * FROM (SELECT id FROM events UNION ALL SELECT id FROM users) WHERE id = 2",
            &["events WHERE id = 2", "users WHERE id = 2"],
            &[],
        ),
        ("SELECT t FROM events CROSS JOIN UNNEST(tags) AS x(t) WHERE t = 'a'", &["tags"], &["WHERE"]),
        ("SELECT f.value FROM events, LATERAL FLATTEN(input => tags) f", &["tags"], &[]),
        ("SELECT t FROM events ARRAY JOIN tags AS t", &["tags"], &[]),
        (
            "SELECT filter(tags, x -> x > kind), e.tags[1], e.geo.city FROM events e",
            &["tags", "Kind", "geo.city"],
            &["zip"],
        ),
    ];
    for (sql, present, absent) in cases {
        let scan = scan(sql).unwrap_or_default();
        assert!(present.iter().all(|part| scan.contains(part)), "{sql}: {scan}");
        assert!(!absent.iter().any(|part| scan.contains(part)), "{sql}: {scan}");
    }
}

#[test]
fn what_would_read_more_has_no_stand_in() {
    let conditions = [
        "id = ?",
        "id IN (1, f(2))",
        "day = (SELECT max(day) FROM events)",
        "day > fiscal_start()",
        "DATE(ts, 'Asia/Tokyo') = '2024-03-01'",
        "datediff(day, ts, now()) < 7",
        "day > DATEADD(year, 999999999999, current_date)",
        "id = '1 OR true'",
        r"kind = 'a\\'",
        "(id, kind) IN ((1, 'a'))",
        "has([1, 2], id)",
        "\"nothing\" = 1",
        "1 = 0",
    ];
    let statements = [
        "select nothing from events",
        "SELECT 1",
        "SELECT id FROM elsewhere",
        "SELECT FROM WHERE",
        "DELETE FROM events",
        "SELECT id FROM events TABLESAMPLE (1 PERCENT)",
        "SELECT sum(id) FROM (SELECT id FROM events LIMIT 5)",
        "SELECT iff(id > 0, 1, 2) FROM events ORDER BY ts DESC LIMIT 10",
        "SELECT id FROM events, (SELECT max(ts) AS newest FROM events) WHERE ts >= newest",
        "SELECT kind FROM events e JOIN users u ON e.kind = lower(u.country)",
    ];
    let filtered = conditions.map(|condition| format!("SELECT id FROM events WHERE {condition}"));
    for sql in filtered.iter().map(String::as_str).chain(statements) {
        assert_eq!(scan(sql), None, "{sql}");
    }
}
