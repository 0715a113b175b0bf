"""Each kind of report in Chromium: nothing clipped, overlapping, without units or fetched; users' names stay text.

test_streaming.py checks the report of an ingest, since it has a broker.
"""

import json
import re
import shutil
import subprocess

import pytest
from engine_fixtures import workload

MARKUP = "<b id=injected>&amp;"
LONG = "daily_partitions_with_many_small_files_as_the_streaming_job_WRITES_THEM"
EVENTS = {"dataset": "events", "scale": 0.0003, "queries": "events/q01", "runs": 2}


def sections(report):
    return set(re.findall(r'<section id="(.*?)">', report.read_text()))


@pytest.fixture(scope="module")
def run(layoutbench, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    queries = {
        "sweep": "-- labels: row-filter\n-- param least: 1, 10, 100\nSELECT count(*) FROM events WHERE amount > ${least}",
        "marked": f"-- title: {MARKUP}\nSELECT count(*), '</pre>{MARKUP}' FROM events",
        "broken": f'SELECT "{MARKUP}" FROM events',
    }
    (folder / "queries").mkdir()
    for stem, sql in queries.items():
        (folder / "queries" / f"{stem}.sql").write_text(sql)
    keys = {
        "name": MARKUP,
        "description": MARKUP,
        "dataset": "events",
        "scale": 0.001,
        "layouts": {
            MARKUP: {"codec": "zstd"},
            LONG: {"partition_by": "date", "files_per_partition": 3},
            "日ごとに統合": {"consolidates": LONG},
        },
        "variants": {
            "off": {"runtime_filters": "none"},
            "on": {"runtime_filters": "full"},
            "one thread": {"runtime_filters": "none", "threads": 1},
        },
        "queries": "./queries",
        "runs": 3,
    }
    (folder / "w.yaml").write_text(json.dumps(keys, ensure_ascii=False))
    layoutbench("run", "w.yaml", "--data", "data", "--out", "run", cwd=folder, status=1)
    return folder / "run"


@pytest.fixture
def any_verdict(binary, tmp_path):
    """Runs a command whose exit status depends on how quiet the machine is."""
    return lambda *args: subprocess.run([binary, *map(str, args)], cwd=tmp_path, check=False)


def test_the_check_finds_each_kind_of_fault(layout_faults, tmp_path):
    texts = [(-5, "start", "left"), (50, "middle", "10"), (52, "middle", "20")]
    svg = "".join(f'<text x={x} y=20 font-size=12 text-anchor="{anchor}">{text}</text>' for x, anchor, text in texts)
    (tmp_path / "bad.html").write_text(f"<figure><svg>{svg}</svg></figure><pre style='overflow: auto'>{'x' * 99}</pre>")
    faults = layout_faults(tmp_path / "bad.html")
    for fault in ["clipped: left", "overlap: 10 | 20", "no unit at 10", "overflows: xxx"]:
        assert any(found.startswith(f"phone: {fault}") for found in faults), faults


def test_a_run_with_awkward_names(layout_faults, run):
    report = run / "report.html"
    optional = {"problems", "runtime-filters", "settings", "selectivity", "file-count", "consolidation", "formats"}
    assert sections(report) >= optional | {"skipped", "resources", "distributions"}
    assert layout_faults(report) == []


def test_a_run_of_engines_and_flush_intervals(layoutbench, layout_faults, tmp_path):
    layouts = {flush: {"partition_by": "date", "ingest": {"consumers": 2, "flush": flush}} for flush in ["12h", "24h"]}
    engines = {name: {"profile": "datafusion"} for name in ["one", LONG]}
    layoutbench("run", workload(tmp_path, **EVENTS, layouts=layouts, engines=engines), "--out", "out", cwd=tmp_path)
    assert sections(tmp_path / "out/report.html") >= {"engines", "layouts", "flush-interval"}
    assert layout_faults(tmp_path / "out/report.html") == []


def test_a_run_on_simulated_storage(layoutbench, layout_faults, tmp_path):
    stored = {"files_per_partition": 8, "storage": "s3-express"}
    layouts = {"disk": {"files_per_partition": 8}, "plain": stored, "hashed": stored | {"key_naming": "hashed"}}
    variants = {f"{threads} threads": {"threads": threads} for threads in [2, 8]}
    layoutbench("run", workload(tmp_path, **EVENTS, layouts=layouts, variants=variants), "--out", "out", cwd=tmp_path)
    assert sections(tmp_path / "out/report.html") >= {"key-naming", "requests"}
    assert layout_faults(tmp_path / "out/report.html") == []


def test_a_gate(layoutbench, layout_faults, tmp_path):
    (tmp_path / f"{LONG}.sql").write_text("SELECT sum(amount) FROM events WHERE category = 'toys'")
    keys = EVENTS | {"queries": f"./{LONG}.sql", "layouts": {LONG: {"partition_by": "category"}, "flat": {}}}
    sides = ["--base", LONG, "--candidate", "flat", "--budget", "2s"]
    layoutbench("gate", workload(tmp_path, **keys), *sides, "--out", "out", cwd=tmp_path, status=1)
    assert sections(tmp_path / "out/gate.html") >= {"changes", "regressions"}
    assert layout_faults(tmp_path / "out/gate.html") == []


def test_a_comparison_with_a_history(any_verdict, layout_faults, run, tmp_path):
    slower = shutil.copytree(run, tmp_path / LONG)
    samples = map(json.loads, (run / "samples.jsonl").read_text().splitlines())
    lines = [json.dumps(sample | {"seconds": sample["seconds"] and 50 * sample["seconds"]}) for sample in samples]
    (slower / "samples.jsonl").write_text("\n".join(lines))
    any_verdict("compare", run, run, slower, "--out", "out")
    assert sections(tmp_path / "out/compare.html") >= {"changes", "history"}
    assert layout_faults(tmp_path / "out/compare.html") == []


def test_advice(layoutbench, any_verdict, layout_faults, tmp_path):
    layoutbench("generate", "events", "--scale", 0.0003, "--files-per-partition", 300, "--out", tmp_path / LONG)
    (tmp_path / "toys.sql").write_text("SELECT sum(amount) FROM events WHERE category = 'toys'")
    any_verdict("advise", LONG, "--queries", "toys.sql", "--out", "out")
    assert "layoutbench generate" in (tmp_path / "out/advice.md").read_text()
    assert layout_faults(tmp_path / "out/advice.html") == []


def test_a_study_of_load_memory_and_scale(capacity, layout_faults, tmp_path):
    studies = {
        "load": {"percentile": 50, "target": "1m", "duration": "200ms", "users": [1, 2], "rates": [20, 40]},
        "memory": {"limits": ["1GB", "200MB", "2kB"], "runs": 2, "cgroup": False},
        "scale": {"scales": [0.0001, 0.0002, 0.0003], "predict": 0.003, "threads": [1, 2], "files": [1, 3, 9]},
    }
    capacity(**EVENTS | {"runs": 1}, layouts={"flat": {}, LONG: {"partition_by": "category"}}, capacity=studies)
    assert sections(tmp_path / "study/report.html") >= {"load", "memory", "scale", "threads", "files"}
    assert layout_faults(tmp_path / "study/report.html") == []


def test_the_page_asks_for_nothing_else(page, run):
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    # A request that the page's content security policy blocks is logged instead of sent.
    page.on("console", lambda message: complaints.append(message.text))
    page.goto((run / "report.html").as_uri())
    assert (requests, complaints) == ([(run / "report.html").as_uri()], [])


def test_markup_in_names_stays_text(page, run):
    page.goto((run / "report.html").as_uri())
    assert page.locator("#injected, b, script").count() == 0
    assert page.locator("h1").inner_text() == MARKUP
    for place in ["#latency svg", "#queries th", "#queries pre", "#problems pre"]:
        assert any(MARKUP in text for text in page.locator(place).all_text_contents()), place


def test_the_grid_leads_to_a_querys_sql_and_plan(page, run):
    page.goto((run / "report.html").as_uri())
    page.get_by_role("link", name="marked").click()
    query = page.locator(":target")
    query.get_by_text("Plan on").first.click()
    sql, plan = query.locator("pre:visible").all_inner_texts()
    assert "SELECT count(*)" in sql and "Exec" in plan


def test_report_redraws_the_same_page(layoutbench, run, tmp_path):
    for name in ["run.json", "samples.jsonl"]:
        shutil.copy(run / name, tmp_path)
    layoutbench("report", tmp_path, status=1)
    assert (tmp_path / "report.html").read_text() == (run / "report.html").read_text()
