"""One workload on every engine, at scale 1. ENGINES_SCALE names a smaller one, except for the 99 queries."""

import os
import shutil
import subprocess
import sys

import pytest
from engine_fixtures import ROOT, failures, samples, server

pytestmark = pytest.mark.usefixtures("installed")

SCALE = float(os.environ.get("ENGINES_SCALE", "1"))
BY_DATE = {"partition_by": "date"}


def test_star_agrees_on_five_engines_in_each_format(run, trino):
    engines = {"datafusion": {}, "duckdb": {"layouts": "parquet"}, "clickhouse": {}, "spark": {}}
    engines["trino"] = {"connection": trino["plain"]}
    layouts = {name: {"format": name, "partition_by": "year"} for name in ["parquet", "orc"]}
    measured, done = run(engines=engines, layouts=layouts, queries="star", scale=SCALE)
    print(done.stdout)
    assert len(measured) == 9 * 25 and not failures(measured)


def test_star_agrees_on_a_spark_cluster_of_two_workers(run, tmp_path):
    with server("spark", tmp_path / "servers") as (port, _):
        spark = {"connection": {"master": f"spark://127.0.0.1:{port}"}}
        env = {"SPARK_LOCAL_IP": "127.0.0.1"}
        measured, _ = run(engines={"datafusion": {}, "spark": spark}, queries="star", scale=SCALE, env=env)
    assert len(measured) == 2 * 25 and not failures(measured)
    assert all(any((tmp_path / f"servers/spark/worker-{worker}").iterdir()) for worker in (1, 2))


def test_counters_show_dynamic_pruning(run, trino, tmp_path):
    levels = {"datafusion": "prune", "duckdb": "full", "clickhouse": "full", "spark": "prune", "trino": "prune"}
    engines = {name: {"variants": ["none", level]} for name, level in levels.items()}
    engines["trino"] |= {"connection": trino["plain"], "analyze": True}
    variants = {level: {"runtime_filters": level} for level in ["none", "prune", "full"]}
    measured, _ = run(engines=engines, variants=variants, layouts={"daily": BY_DATE}, scale=SCALE)
    read = {(s["engine"], s["variant"]): s["files_read"] or s["bytes_read"] for s in measured}
    for name, level in levels.items():
        off, on = read[name, "none"], read[name, level]
        print(f"{name}: {off} -> {on} {'bytes' if name == 'trino' else 'files'}")
        assert on == off if name == "clickhouse" else on * 5 < off
    assert "no effect" in (tmp_path / "run/report.md").read_text()


def test_the_99_queries_give_the_published_answers(layoutbench, run, shared, tmp_path):
    # Users' DuckDB downloads its extension. This takes the same signed file from PyPI, with its version of DuckDB.
    packages = ["duckdb==2.0.0", "duckdb-extension-tpcds==2.0.0"]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--target", tmp_path / "lib", *packages], check=True)
    extension = next((tmp_path / "lib").rglob("tpcds.duckdb_extension"))
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "PYTHONPATH": str(tmp_path / "lib")}
    layoutbench("engines", "export-tpcds", "--python", sys.executable, "--extension", extension, env=env)
    suite = tmp_path / "layoutbench/queries/tpcds"
    (suite / "answers").mkdir()
    for answer in (shared / "tpcds-answers/sf1").glob("*.csv"):
        shutil.copy(answer, suite / f"answers/q{answer.name}")
    assert len(list(suite.glob("*.sql"))) == len(list(suite.glob("answers/*"))) == 99

    layouts = {"monthly": {"partition_by": "month"}}
    measured, done = run(status=1, engines=["datafusion", "duckdb"], layouts=layouts, queries=str(suite), scale=1)
    print(done.stdout, *failures(measured), sep="\n")
    # DataFusion cuts a decimal quotient short, and these queries multiply or sum one.
    assert {failure[:3] for failure in failures(measured)} == {("datafusion", f"q{n}", "wrong") for n in (58, 61, 66)}


def test_hive_vs_impala_runs_with_spark_and_trino_in_their_places(layoutbench, trino, tmp_path):
    text = (ROOT / "workloads/hive-vs-impala.yaml").read_text().replace("hive:   {", "hive: {profile: spark, ")
    text = text.replace("impala: {", f"impala: {{profile: trino, connection: {trino['plain']}, ")
    text = text.replace("queries: star", "queries: [star/q02, star/q03]").replace("runs: 3", "runs: 1")
    (tmp_path / "w.yaml").write_text(text)
    layoutbench("run", tmp_path / "w.yaml", "--scale", SCALE, "--data", tmp_path / "data", "--out", tmp_path / "run")
    pairs = {(sample["engine"], sample["layout"], sample["status"]) for sample in samples(tmp_path / "run")}
    assert pairs == {("hive", "orc-zlib", "ok"), ("impala", "parquet-snappy", "ok")}


def test_tuning_runs_on_datafusion_and_spark(layoutbench, tmp_path):
    text = (ROOT / "workloads/tuning.yaml").read_text().split("queries:")[0].replace("by: date", "by: year")
    (tmp_path / "w.yaml").write_text(f"{text}queries: star/q02\nruns: 1\n")
    folders = ["--data", tmp_path / "data", "--out", tmp_path / "run"]
    print(layoutbench("run", tmp_path / "w.yaml", "--engines", "datafusion,spark", "--scale", SCALE, *folders).stdout)
    assert not failures(samples(tmp_path / "run"))


def test_star_agrees_on_a_datafusion_cli(run):
    program = os.environ.get("DATAFUSION_CLI") or shutil.which("datafusion-cli")
    assert program, "run `cargo install datafusion-cli`, or set DATAFUSION_CLI"
    engines = {"datafusion": {}, "datafusion-cli": {"path": program}}
    measured, _ = run(engines=engines, layouts={"daily": BY_DATE}, queries="star", scale=SCALE)
    assert len(measured) == 2 * 25 and not failures(measured)
