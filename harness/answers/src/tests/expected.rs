use super::*;

fn is_expected(item: &str, result: &ArrowRows, csv: &str) -> bool {
    let (case, answer) = (Case::of(&format!("select {item} from t")), Answer::new(result).unwrap());
    case.with_witnesses(result, |[witness, _]| check_expected(&answer, witness, csv).unwrap()) != Agreement::Differ
}

#[test]
fn an_expected_answer_takes_the_types_of_the_result() {
    let result = result(&[Text, Exact, Exact, Date], "007,12.50,0.333333,2024-01-02;NULL,NULL,1,NULL");
    let expect = |csv: &str| is_expected("a, b, avg(c), d", &result, csv);
    assert!(expect("a,b,c,d\n007,12.5,0.3333333333333333,2024-01-02\n,,1.0,\n"));
    assert!(expect("a|b|c|d\r\n007|12.5|0.333333|2024-01-02\r\nNULL|NULL|1|NULL\r\n\r\n"));
    assert!(expect("a\tb\tc\td\n007\t12.5\t0.33\t2024-01-02\n\\N\t\\N\t1\t\\N"));
    assert!(expect("a;b;c;d\n007;12,5;0,33;2024-01-02\n;;1;\n"));
    assert!(expect("a   |b    |c   |d\n007 | 12.5|0.33|2024-01-02\n    |     |   1|\n"));
    assert!(!expect("a,b,c,d\n7,12.5,0.333333,2024-01-02\n,,1,\n"));
}

#[test]
fn a_number_counts_to_the_digits_that_it_shows() {
    let cases = [
        ("115.898138", Float, "115.8981375", true),
        ("115.898138", Float, "115.8981374", false),
        ("115.898138", Exact, "115.898137", true),
        ("115.898138", Exact, "115.898136", false),
        ("0.13", Exact, "0.125", true),
        ("1.2e3", Float, "1249", true),
        ("1.2e3", Float, "1251", false),
        ("5000000004.75", Exact, "5000000000", false),
        ("5000000000004.75", Exact, "5000000000000", false),
        ("56586554400.7800", Exact, "56586554400.73", false),
        ("1700000000001000.0", Exact, "1700000000000000", false),
        ("1234.5600000000004", Exact, "1234.56", true),
        ("1e-07", Float, "1.04e-7", true),
        ("0,33", Float, "0.333", true),
        ("null", Float, "NULL", true),
        ("1\n\n", Exact, "1", true),
        ("1200..1299", Exact, "1200", true),
        ("1200..1299", Exact, "1299", true),
        ("1200..1299", Exact, "1300", false),
        ("6", Float, "6.4", false),
        ("12345678901234567891", Exact, "12345678901234567890", false),
    ];
    for (shown, text_type, value, expected) in cases {
        assert_eq!(
            is_expected("avg(a)", &result(&[text_type], value), &format!("a\n{shown}")),
            expected,
            "{shown}: {value}"
        );
    }
}

#[test]
fn padding_hides_the_blanks_at_the_end_of_a_text() {
    let expect = |rows| is_expected("a, b", &result(&[Text, Exact], rows), "a    |b\n x y |1\n");
    assert!(expect(" x y,1") && expect(" x y ,1"));
    assert!(!expect(" x y  ,1") && !expect("x y,1") && !expect(" x,1"));
}

#[test]
fn an_empty_text_is_not_null() {
    let expect = |rows, csv| is_expected("a, b", &result(&[Exact, Text], rows), csv);
    assert!(expect("1,;2,NULL", "a,b\r\n1,\"\"\r\n2,\r\n") && expect("1,;2,NULL", "a|b\n1|\n2|NULL\n"));
    assert!(!expect("1,", "a,b\n1,\n") && !expect("1,NULL", "a,b\n1,\"\"\n") && !expect("1,NULL", "a,b\n1,\"NULL\"\n"));
    assert!(is_expected("b, a", &result(&[Text, Exact], ",1;NULL,2"), "b,a\r\n\"\",1\r\n,2\r\n"));
}

#[test]
fn an_expected_answer_can_have_separators_in_its_header_and_null_on_an_empty_line() {
    assert!(is_expected("a, b", &result(&[Text, Exact], "x,1"), "city || category,n\nx,1\n"));
    assert!(is_expected("a", &result(&[Exact], "NULL"), "m\n\n"));
    assert!(is_expected("a, b", &result(&[Text, Exact], "x,1"), "a|round(b, 2)\nx|1\n"));
}

#[test]
fn an_expected_answer_is_checked_without_a_result() {
    for good in ["a,b\n", "round(a, 2)\n1.5\n", "round(a, 2)|b\n1|2", "a\nx,y\n\n5\" disk", "a;b\r\n1,5;\"x\ny\"\r\n"] {
        assert!(check_csv(good).is_ok(), "{good}");
    }
    for (bad, cause) in [
        ("\n", "empty"),
        ("a,b\n1,2\n3\n", "line 3 has 1 field,"),
        ("a|b\n1|2|3\n", "line 2 has 3 fields"),
        ("a\n\"x\ny\n", "quote on line 2"),
        ("PAR1\0", "not text"),
    ] {
        assert!(check_csv(bad).unwrap_err().to_string().contains(cause), "{bad}");
    }
}

#[test]
fn nested_numbers_count_to_their_digits_and_the_date_excuses_nothing() {
    let thirds = of_array(arrow::array::ListArray::from_iter_primitive::<arrow::datatypes::Float64Type, _, _>([Some(
        [Some(1.0 / 3.0)],
    )]));
    assert!(is_expected("a", &thirds, "a\n[0.333333]") && !is_expected("a", &thirds, "a\n[0.333334]"));
    assert!(!is_expected("count(*) filter (where d < current_date)", &result(&[Exact], "1500"), "n\n7"));
}
