use itertools::Itertools;

use super::*;

/// For each of the columns `a`, `b` and `c`: `-` if it is fixed, `o` if the order within it may vary and `v` if all of it
/// may. `rows` if those may.
fn variation(dialect: &str, sql: &str) -> String {
    let promise = Promise::new(&query(sql), dialect, &["a", "b", "c"]);
    assert!(promise.is_parsed, "{sql}");
    let sign = |lineage: &promise::Lineage| match (lineage.causes.is_empty(), lineage.may_vary()) {
        (false, _) => 'v',
        (true, true) => 'o',
        (true, false) => '-',
    };
    if promise.rows_may_vary() { "rows".into() } else { promise.columns[..3].iter().map(sign).collect() }
}

#[test]
fn what_may_vary_is_followed_through_the_statement() {
    let numbered = "(select *, row_number() over (partition by a order by b) as n from t)";
    let cases = [
        ("---", "select a, count(*), rank() over (order by a) from t group by a".to_owned()),
        ("vv-", "select now(), 1 + random(), count(*) from t".into()),
        ("-vv", "select a, approx_distinct(b), any_value(c) from t group by a".into()),
        ("-oo", "select a, array_agg(b), string_agg(c, ', ') from t group by a".into()),
        ("--v", "select array_agg(b order by b), array_sort(array_agg(b)), (array_agg(b))[1] from t".into()),
        ("ovv", "select array_to_string(array_agg(b), '|'), string_agg(b, ''), md5(string_agg(b, ',')) from t".into()),
        ("-v-", "with r(x, y) as (select a, random() from t), s as (select * from r) select x, s.y, 1 from s".into()),
        ("--v", "select t.*, random() from t".into()),
        ("-v-", "select * from t join (select k, uuid() as b from u) v using (k)".into()),
        ("--v", "select a, b, c from t union all select a, b, random() from t".into()),
        ("-v-", "select a, (select max(random()) from u), c from t".into()),
        ("--v", format!("select a, b, n from {numbered}")),
        (
            "--v",
            format!("select * from {numbered} r where r.n = 1 and a > 0")
                .replace("select * from (", "select a, b, c from ("),
        ),
        ("-v-", format!("select a, sum(c), count(*) from {numbered} where n <= 3 group by a")),
        ("rows", format!("select a, b, c from {numbered} where n = 1 and c > 0")),
        ("--v", "select a, b, c from t qualify row_number() over w = 1 window w as (partition by a order by b)".into()),
        ("--v", "select distinct on (a) a, b, c from t order by a, b".into()),
        ("-vv", "select * from (select a, b, c from t order by a limit 5)".into()),
        ("-v-", "select sum(a) over (order by b), sum(a) over (order by b rows 1 preceding), c from t".into()),
        ("---", "select a, b, c from t where exists (select 1 from u limit 1)".into()),
        ("v--", "select approx_distinct(id) as id, max(id), 1 from t".into()),
        ("---", "select a, b, count(*) from (select a, b, random() as r from t) group by all".into()),
        ("rows", "select a, b, c from t where random() < 0.5".into()),
        ("rows", "select a, b, c from t tablesample bernoulli (10)".into()),
        ("rows", "select a, 1, 2 from t group by a having approx_distinct(b) > 5".into()),
        ("vv-", "select count(*), max(a), 3 from t where d > current_date".into()),
    ];
    for (expected, sql) in cases {
        assert_eq!(variation("", &sql), expected, "{sql}");
    }
    assert_eq!(variation("clickhouse", "select any(a), median(b), groupArray(c) from t"), "vvo");
    assert_eq!(variation("clickhouse", "select anyIf(a, k), multiIf(a, 1, 2), groupArrayIf(c, k) from t"), "v-o");
    assert_eq!(variation("duckdb", "select list_transform(l, x -> x + 1), median(b), list(c) from t"), "--o");
    assert_eq!(variation("spark", "select any(a), concat_ws(',', collect_list(b)), first(c) from t"), "-ov");
}

#[test]
fn all_else_is_still_checked() {
    let (types, column) = ([Exact, Text, Exact], |name: &str| name.to_owned());
    let case = Case::of("select a, string_agg(b, '|'), approx_distinct(c) from t group by a");
    let unchecked = |rows| case.unchecked(&result(&types, "1,x|y,7;2,z,8"), &result(&types, rows));
    assert_eq!(unchecked("2,z,8;1,x|y,7"), Some(vec![]));
    assert_eq!(unchecked("2,z,9;1,y|x,7"), Some(vec![Part::Column(column("c")), Part::ItemOrder(column("b"))]));
    for wrong in ["1,x|z,7;2,y,8", "1,x|y|y,7;2,z,8", "3,x|y,7;2,z,8", "1,x|y,7"] {
        assert_eq!(unchecked(wrong), None, "{wrong}");
    }
}

#[test]
fn a_choice_is_excused_only_where_rows_tie() {
    let statements = [
        "select a, row_number() over (order by a) from t",
        "with r as (select * from t) select a, any_value(b) from r group by 1",
        "select a, max_by(b, c) from t group by a",
    ];
    for sql in statements {
        let with_ties = |ties| Case::of(sql).replying("HAVING count(*) > 1", result(&[Exact], ties));
        let [left, right] = ["1,1;2,2", "1,2;2,1"].map(|rows| result(&[Exact, Exact], rows));
        assert_eq!(with_ties("2").unchecked(&left, &right), Some(vec![Part::Column("b".into())]), "{sql}");
        assert_eq!(with_ties("").unchecked(&left, &right), None, "{sql}");
    }
    let inner = |rows| {
        Case::of("select max(a) from (select a from t order by k limit 2)")
            .replying("LIMIT 3", result(&[Exact, Exact], rows))
    };
    let [left, right] = ["5", "6"].map(|rows| result(&[Exact], rows));
    assert!(
        inner("4,1;5,2;6,2").unchecked(&left, &right).is_some()
            && inner("4,1;5,1;6,2").unchecked(&left, &right).is_none()
    );
}

#[test]
fn the_clock_is_excused_only_if_the_earlier_answer_no_longer_holds() {
    let answers = ["5", "6"].map(|rows| Answer::new(&result(&[Exact], rows)).unwrap());
    let agree = |again| {
        let case =
            Case::of("select count(*) from t where d < current_date").replying("current_date", result(&[Exact], again));
        case.with_witnesses(&result(&[Exact], again), |it| check(answers.each_ref(), it).unwrap()) != Agreement::Differ
    };
    assert!(agree("6") && !agree("5"));
}

#[test]
fn a_header_says_the_same_of_a_statement_that_cannot_be_parsed() {
    let unchecked = |varies: &[&str], rows| {
        let mut case = Case::of("select a, [shuffled(x) for x in l] from t order by a");
        case.query.varies = varies.iter().map(|part| part.to_string()).collect_vec();
        case.unchecked(&result(&[Exact, Text], "1,x;2,y"), &result(&[Exact, Text], rows))
    };
    assert_eq!(unchecked(&[], "1,v;2,w"), None);
    for name in ["B", "2"] {
        assert_eq!(
            [unchecked(&[name], "1,v;2,w"), unchecked(&[name], "2,w;1,v")],
            [Some(vec![Part::Column("b".into())]), None]
        );
    }
    assert_eq!([unchecked(&["order"], "2,y;1,x"), unchecked(&["order"], "2,y;1,z")], [Some(vec![Part::Order]), None]);
    assert_eq!(unchecked(&["rows"], "7,z"), Some(vec![Part::Rows]));
}

#[test]
fn only_a_call_of_a_clock_goes_by_it() {
    let goes = |bound: &str| goes_by_clock(&format!("select a from t prewhere d > {bound}"));
    for clock in ["CURRENT_DATE - 7", "curdate()", "now ()", "now64(3)", "currentDate()", "unix_timestamp()", "sysdate"]
    {
        assert!(goes(clock), "{clock}");
    }
    for other in ["current_date_key", "today", "'now()'", "snow(1)", "unix_timestamp(e)", "\"sysdate\"", "1 -- now()"] {
        assert!(!goes(other), "{other}");
    }
}
