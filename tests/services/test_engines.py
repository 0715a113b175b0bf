"""The external engines, for real: the conformance suite, agreeing answers, and what users get wrong."""

import re
import subprocess
import sys
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from engine_fixtures import PASSWORD, ROOT, recorded, samples, server, workload

pytestmark = pytest.mark.usefixtures("installed")

TRINO_OVER_JDBC = """
extends: jdbc
session:
  enter: ["USE {{ schema }}"]
register:
  table: >-
    CREATE TABLE {{ source }} ({{ stored | definitions }})
    WITH (format = {{ format | literal }}, external_location = {{ url | literal }})
"""


@pytest.fixture
def check(layoutbench, tmp_path):
    """Runs the conformance suite, which must not fail, and gives the checks that it skipped."""

    def check(name, **options):
        file = workload(tmp_path, engines={name: options})
        lines = layoutbench("engines", "check", name, "--workload", file, "--data", tmp_path).stdout.splitlines()
        assert len(lines) >= 8
        return [line.split(maxsplit=1)[1].split(" (")[0] for line in lines if not line.startswith("ok")]

    return check


def statuses(measured):
    return {(sample["engine"], sample["status"]) for sample in measured}


def schemas(trino):
    return list(trino["folder"].glob("metastore/layoutbench_*"))


@pytest.mark.parametrize("name", ["duckdb", "spark"])
def test_a_local_engine_conforms(check, name):
    assert check(name) == []


def test_datafusion_conforms(check):
    # Its cross joins can run on without yielding, and then end with their process.
    assert set(check("datafusion")) <= {"a time-out stops the query"}


def test_clickhouse_conforms_but_its_joins_skip_no_files(check):
    assert check("clickhouse") == ["parquet: runtime filters switch", "orc: runtime filters switch"]


def test_trino_conforms_over_tls_and_leaves_no_schema(check, trino):
    assert check("trino", connection=trino["secure"] | {"password": PASSWORD}) == []
    assert schemas(trino) == []


def test_star_agrees_on_the_embedded_engines(run):
    layouts = {"monthly": {"partition_by": "month"}}
    measured, _ = run(engines=["datafusion", "duckdb", "clickhouse"], layouts=layouts, queries="star", scale=0.1)
    assert statuses(measured) == {("datafusion", "ok"), ("duckdb", "ok"), ("clickhouse", "ok")}
    assert len(measured) == 3 * 25 and all(sample["rows"] for sample in measured)


@pytest.mark.parametrize("engine", ["datafusion", "duckdb", "clickhouse"])
def test_a_key_whose_name_is_escaped_in_its_folders_is_found(layoutbench, tmp_path, engine):
    for key, value in [("x", 1), ("y%2Fz", 2)]:
        (tmp_path / f"t/a%3Ab={key}").mkdir(parents=True)
        pq.write_table(pa.table({"n": [value]}), tmp_path / f"t/a%3Ab={key}/0.parquet")
    done = layoutbench("sql", tmp_path, """SELECT * FROM t WHERE "a:b" = 'y/z' """, "--engine", engine, "--csv")
    assert done.stdout == "n,a:b\n2,y/z\n"


@pytest.mark.parametrize("engine", ["duckdb", "clickhouse"])
def test_results_of_no_batch_and_of_many_arrive_whole(run, tmp_path, engine):
    (tmp_path / "both.sql").write_text("SELECT * FROM events WHERE amount < 0; SELECT event_id, city FROM events")
    measured, _ = run(engines=["datafusion", engine], dataset="events", scale=0.02, queries="./both.sql")
    assert sorted(sample["rows"] for sample in measured) == [0, 0, 200_000, 200_000]


@pytest.mark.slow
def test_the_hiveserver2_adapter_agrees_on_sparks_thrift_server(run, tmp_path):
    with server("spark-thrift", tmp_path / "servers") as (port, _):
        engines = {"datafusion": {}, "spark-thrift": {"connection": {"port": port}}}
        measured, _ = run(engines=engines, layouts={"yearly": {"partition_by": "year"}}, queries="star/q07")
    assert statuses(measured) == {("datafusion", "ok"), ("spark-thrift", "ok")}


@pytest.mark.slow
def test_a_users_jdbc_profile_reads_through_the_servers_path(run, trino, tmp_path):
    artifact = ["-Dartifact=io.trino:trino-jdbc:434", f"-DoutputDirectory={tmp_path}"]
    subprocess.run(["mvn", "--quiet", "--batch-mode", "dependency:copy", *artifact], cwd=tmp_path, check=True)
    (tmp_path / "mine.yaml").write_text(TRINO_OVER_JDBC)
    (tmp_path / "mounted").symlink_to(tmp_path / "data")
    mine = {
        "profile": "mine.yaml",
        "path": "trino-jdbc-434.jar",
        "connection": {"url": f"jdbc:trino://127.0.0.1:{trino['plain']['port']}/hive", "user": "me"},
        "server_paths": {"data": str(tmp_path / "mounted")},
    }
    measured, _ = run(engines={"datafusion": {}, "mine": mine})
    assert statuses(measured) == {("datafusion", "ok"), ("mine", "ok")}
    assert schemas(trino) == []


def test_the_adapter_of_the_protocols_page_works(run, tmp_path):
    adapter = re.search(r"```python\n(.*?)```", (ROOT / "docs/internals/protocol.md").read_text(), re.DOTALL)[1]
    assert len(adapter.splitlines()) <= 50
    (tmp_path / "polars_adapter.py").write_text(adapter)
    engines = {"datafusion": {}, "polars": {"command": [sys.executable, "./polars_adapter.py"]}}
    measured, _ = run(engines=engines, layouts={"monthly": {"partition_by": "month"}}, queries="selectivity/literal")
    assert statuses(measured) == {("datafusion", "ok"), ("polars", "ok")}


def test_a_missing_engine_costs_only_its_own_samples(run, tmp_path):
    measured, done = run(status=1, engines=["datafusion", "duckdb"], runs=3, env={"XDG_CACHE_HOME": str(tmp_path)})
    assert statuses(measured) == {("datafusion", "ok"), ("duckdb", "error")}
    assert done.stderr.count("layoutbench engines install duckdb") == 1


def test_a_wrong_password_is_told_once_and_never_recorded(run, trino, tmp_path):
    engines = {"datafusion": {}, "trino": {"connection": trino["secure"] | {"password": "not-the-word"}}}
    measured, done = run(status=1, engines=engines, runs=3)
    assert statuses(measured) == {("datafusion", "ok"), ("trino", "error")}
    assert done.stderr.count("refused the login") == 1
    assert "not-the-word" not in recorded(tmp_path / "run") + done.stdout + done.stderr


# This ends the module's server, so it comes last.
def test_a_server_that_dies_costs_only_its_own_samples(binary, trino, tmp_path):
    (tmp_path / "long.sql").write_text("SELECT count(*) FROM store_sales")
    (tmp_path / "trino").mkdir()
    endless = "SELECT max(a.ss_item_sk + b.ss_item_sk * c.ss_item_sk) FROM store_sales a, store_sales b, store_sales c"
    (tmp_path / "trino/long.sql").write_text(endless)
    engines = {"datafusion": {}, "trino": {"connection": trino["plain"]}}
    file = workload(tmp_path, engines=engines, queries="./long.sql", runs=3)
    command = [binary, "run", file, "--data", tmp_path / "data", "--out", tmp_path / "run"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as running:
        while running.poll() is None and not list(trino["folder"].glob("metastore/layoutbench_*/store_sales")):
            time.sleep(0.1)
        time.sleep(2)
        trino["stop"]()
        errors = running.communicate(timeout=120)[1]
    assert running.returncode == 1
    assert statuses(samples(tmp_path / "run")) == {("datafusion", "ok"), ("trino", "error")}
    assert "cannot reach Trino" in errors and "Traceback" not in errors
