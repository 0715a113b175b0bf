use std::fs;

use layoutbench_gate::Comparison;

use crate::{QUERIES, compared, run, scale};

/// The files with these extensions.
fn written<const N: usize>(comparison: &Comparison, extensions: [&str; N]) -> [String; N] {
    let folder = tempfile::tempdir().unwrap();
    comparison.write(folder.path()).unwrap();
    extensions.map(|extension| fs::read_to_string(folder.path().join("compare").with_extension(extension)).unwrap())
}

#[test]
fn every_format_names_the_regression() {
    let mut new = run(&QUERIES);
    scale(&mut new, "c", 1.25);
    new.record.configs[0].plans["c"] = format!("Join\n  Scan: files={}, filter=none", "f".repeat(200));
    let [markdown, xml, json, csv, html] =
        written(&compared([run(&QUERIES), new]), ["md", "xml", "json", "csv", "html"]);
    assert!(markdown.starts_with("### Fail: `day2` regresses against `day1`."), "{markdown}");
    assert!(markdown.contains("| `c` | slower | 100 ms | 125 ms | +25.0% |"), "{markdown}");
    assert!(xml.contains(r#"tests="5""#) && xml.contains(r#"failures="1" errors="0""#), "{xml}");
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json["version"], 1);
    assert_eq!((&json["format_version"], &json["suites"][0]["queries"][2]["verdict"]), (&1.into(), &"slower".into()));
    assert!(csv.lines().count() == 6 && csv.contains(",c,slower,1.2"), "{csv}");
    assert!(html.contains("<svg") && html.contains("+      filter=none"));
}

#[test]
fn a_name_stays_text() {
    let queries = ["=1|<script>\u{7}"];
    let mut new = run(&queries);
    scale(&mut new, queries[0], 2.0);
    let [markdown, xml, csv, html] =
        written(&compared([run(&queries), run(&queries), new]), ["md", "xml", "csv", "html"]);
    assert!(markdown.contains("| `=1\\|<script> ` |"), "{markdown}");
    assert!(csv.contains(",'=1|"));
    assert!([xml, html].iter().all(|text| !text.contains("|<script>") && !text.contains('\u{7}')));
}

#[test]
fn a_comment_on_hundreds_of_queries_fits() {
    let names: Vec<String> = (0..800).map(|index| format!("{index:0>60}")).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let mut new = run(&names);
    names[..400].iter().for_each(|name| scale(&mut new, name, 2.0));
    let [markdown] = written(&compared([run(&names), new]), ["md"]);
    assert!(markdown.len() < 65_536 && markdown.contains("more in `compare.html`."));
}

#[test]
fn only_an_earlier_comparison_is_overwritten() {
    let comparison = compared([run(&QUERIES), run(&QUERIES)]);
    let folder = tempfile::tempdir().unwrap();
    let notes = folder.path().join("compare.md");
    fs::write(&notes, "mine").unwrap();
    assert!(comparison.write(folder.path()).unwrap_err().to_string().contains("choose another --out"));
    assert_eq!(fs::read_to_string(&notes).unwrap(), "mine");
    fs::remove_file(notes).unwrap();
    comparison.write(folder.path()).and_then(|()| comparison.write(folder.path())).unwrap();
}
