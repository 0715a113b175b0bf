"""Engines behind ADBC: Sail, which reads the files, and PostgreSQL, which is given a copy of the rows."""

import datetime
import json
import os
import signal
import subprocess
import time
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from engine_fixtures import PASSWORD, failures, free_port, recorded, server, workload

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
#: Neither engine counts the files or the bytes that it reads.
WITHOUT_COUNTERS = {"static pruning", "runtime filters switch"}


@pytest.fixture(scope="module", autouse=True)
def client(layoutbench):
    layoutbench("engines", "install", "postgres", "sail")


class Postgres:
    def __init__(self, port, folder):
        self.port, self.log = port, folder / "postgres/log"
        self.uri = self.address(PASSWORD)
        self.options = {"connection": {"uri": self.uri}}

    def address(self, password, port=None):
        return f"postgresql://postgres:{password}@127.0.0.1:{port or self.port}/postgres"

    def ask(self, sql):
        command = [CACHE / "layoutbench-services/postgres/bin/psql", "-XAt", self.uri, "-c", sql]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()

    def schemas(self):
        return self.ask("SELECT nspname FROM pg_namespace WHERE nspname LIKE 'layoutbench%'")

    def is_running(self, start):
        return bool(self.ask(f"SELECT 1 FROM pg_stat_activity WHERE state = 'active' AND query LIKE '{start}%'"))


@pytest.fixture(scope="module")
def postgres_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    with server("postgres", folder, POSTGRES_PASSWORD=PASSWORD) as (port, _):
        yield Postgres(port, folder)


@pytest.fixture
def postgres(postgres_server):
    yield postgres_server
    assert postgres_server.schemas() == []


@pytest.fixture(scope="module")
def sail(tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    with server("sail", folder) as (port, _):
        yield {"options": {"connection": {"uri": f"grpc://127.0.0.1:{port}"}}, "folder": folder / "sail"}


def unpassed(layoutbench, folder, name, options):
    """Runs the conformance suite, which must not fail, and gives the checks that it skipped."""
    file = workload(folder, engines={name: options})
    checks = json.loads(layoutbench("engines", "check", name, "--workload", file, "--data", folder, "--json").stdout)
    assert len(checks["checks"]) >= 8
    return {check["name"].split(": ")[-1] for check in checks["checks"] if check["status"] != "ok"}


def cpu_ticks(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]))


def own_tables(folder, query, **tables):
    """Writes tables and a query, and gives a workload's keys for them."""
    for name, table in tables.items():
        (folder / "own" / name).mkdir(parents=True)
        pq.write_table(table, folder / "own" / name / "0.parquet")
    (folder / "own.sql").write_text(query)
    return {"dataset": "./own", "scale": 1, "queries": "./own.sql"}


def test_postgres_conforms_and_stops_its_query(layoutbench, postgres, tmp_path):
    assert unpassed(layoutbench, tmp_path, "postgres", postgres.options) == WITHOUT_COUNTERS
    assert not postgres.is_running("SELECT count")


def test_sail_conforms(layoutbench, tmp_path):
    # It cannot stop the check's cross join, so this server serves no other test.
    with server("sail", tmp_path / "servers") as (port, _):
        skipped = unpassed(layoutbench, tmp_path, "sail", {"connection": {"uri": f"grpc://127.0.0.1:{port}"}})
    assert skipped == WITHOUT_COUNTERS | {"a time-out stops the query"}


def test_a_time_out_stops_a_scan_on_sail(run, sail, tmp_path):
    keys = own_tables(tmp_path, "SELECT sum(id % 7) FROM range(1000000000000)", t=pa.table({"n": [1]}))
    measured, _ = run(status=1, engines={"sail": sail["options"]}, timeout="1s", tables=["t"], **keys)
    assert [sample["status"] for sample in measured] == ["timeout"]
    pid = (sail["folder"] / "pids").read_text().strip()
    before = cpu_ticks(pid)
    time.sleep(1)
    assert cpu_ticks(pid) - before < 10


def test_star_agrees_with_datafusion(run, postgres, sail):
    engines = {"datafusion": {}, "sail": sail["options"], "postgres": postgres.options}
    measured, _ = run(engines=engines, layouts={"yearly": {"partition_by": "year"}}, queries="star", scale=0.05)
    assert failures(measured) == [] and len(measured) == 3 * 25


def test_a_null_key_matches_no_comparison(run, postgres, sail, tmp_path):
    rows = pa.table({"a": [None, 0, None, 0], "b": [None, None, "x/y", "x/y"], "n": [1, 2, 4, 8]})
    filters = ["a = 0", "a IS NULL", "b <> 'z'", "a < 1 AND b IS NULL"]
    keys = own_tables(tmp_path, ";".join(f"SELECT * FROM t WHERE {it}" for it in filters), t=rows)
    engines = {"datafusion": {}, "sail": sail["options"], "postgres": postgres.options}
    measured, _ = run(engines=engines, layouts={"keyed": {"partition_by": ["a", "b"]}}, **keys)
    assert failures(measured) == [] and sorted(sample["rows"] for sample in measured) == [1] * 3 + [2] * 9


def test_sail_takes_odd_names_except_in_a_view(run, sail, tmp_path):
    keys = own_tables(tmp_path, "SELECT * FROM t", t=pa.table({"k": [1], "a": [2], "a b": [3]}))
    layouts = {"flat": {}, "keyed": {"partition_by": "k"}}
    measured, _ = run(engines={"datafusion": {}, "sail": sail["options"]}, layouts=layouts, **keys)
    [(layout, engine, _, status, message)] = failures(measured)
    assert (layout, engine, status) == ("keyed", "sail", "unsupported") and "`a b`" in message


def test_each_of_sails_processes_reads_its_own_layout(run, sail, tmp_path):
    (tmp_path / "plan.sql").write_text("SELECT sum(ss_quantity) FROM store_sales")
    layouts = {"flat": {}, "yearly": {"partition_by": "year"}}
    measured, _ = run(engines={"sail": sail["options"]}, layouts=layouts, queries="./plan.sql", runs=2)
    configs = json.loads((tmp_path / "run/run.json").read_text())["configs"]
    assert failures(measured) == []
    assert {it["layout"]: "year=" in it["plans"]["plan"] for it in configs} == {"flat": False, "yearly": True}


def test_rows_are_loaded_once_for_all_rounds_and_variants(run, postgres, tmp_path):
    options = postgres.options | {"settings": {"log_statement": "ddl"}}
    before = postgres.log.read_text().count("CREATE TABLE")
    variants = {"one": {"threads": 1}, "two": {"threads": 2}}
    measured, _ = run(engines={"postgres": options}, variants=variants, queries="star/q08", runs=3, rounds=3)
    assert failures(measured) == [] and len(measured) == 6
    assert postgres.log.read_text().count("CREATE TABLE") - before == 1
    configs = json.loads((tmp_path / "run/run.json").read_text())["configs"]
    assert [config["settings"]["max_parallel_workers_per_gather"] for config in configs] == ["0", "1"]
    assert PASSWORD not in recorded(tmp_path / "run")


def test_an_engine_that_loads_compares_no_layouts(layoutbench, tmp_path):
    file = workload(tmp_path, engines=["postgres"], layouts={"flat": {}, "monthly": {"partition_by": "month"}})
    assert "every layout is the same to it" in layoutbench("run", file, "--dry-run", status=2).stderr


def test_odd_names_and_types_arrive_whole(run, postgres, tmp_path):
    columns = {
        'a "b"; --': ["é", "Z", "a", None],
        "Select": pa.array([2**64 - 1, 0, 1, None], pa.uint64()),
        "tiny": pa.array([-128, 0, 127, None], pa.int8()),
        "wide": pa.array([Decimal("-0.0000000001"), Decimal(10**27), Decimal(10_000), None], pa.decimal128(38, 10)),
        "bytes": [b"\0\xff", b"", b"\\", None],
        "instant": pa.array([datetime.datetime(9999, 12, 31), 0, -1, None], pa.timestamp("us", "UTC")),
        "kind": pa.array(["x", "y", "x", None]).dictionary_encode(),
        "words": [["a", None], [], ["{,}"], None],
        "prices": pa.array([[Decimal("1.50"), None], [], [Decimal("-0.01")], None], pa.list_(pa.decimal128(5, 2))),
    }
    query = """SELECT * FROM "Odd 'one'" ORDER BY 1 NULLS LAST; SELECT avg(tiny) FROM "Odd 'one'" -- the end"""
    keys = own_tables(tmp_path, query, **{"Odd 'one'": pa.table(columns)})
    measured, _ = run(engines={"datafusion": {}, "postgres": postgres.options}, **keys)
    assert failures(measured) == [] and len(measured) == 4


def test_a_type_that_postgres_lacks_is_unsupported(run, postgres, tmp_path):
    keys = own_tables(tmp_path, "SELECT count(*) FROM t", t=pa.table({"point": [{"x": 1}]}))
    measured, _ = run(engines={"datafusion": {}, "postgres": postgres.options}, **keys)
    [(_, engine, _, status, message)] = failures(measured)
    assert (engine, status) == ("postgres", "unsupported") and "point" in message


def test_any_driver_needs_no_profile_and_the_users_tables_stay(run, postgres, tmp_path):
    postgres.ask("CREATE TABLE public.a AS SELECT 'mine' AS n; CREATE TABLE public.kept AS SELECT 2 AS n")
    keys = own_tables(tmp_path, "SELECT a.n + b.n FROM a, b", a=pa.table({"n": [1]}), b=pa.table({"n": [2]}))
    [library] = CACHE.glob("layoutbench/engines/adbc/lib/*/site-packages/*/libadbc_driver_postgresql.so")
    (tmp_path / "my_driver.toml").write_text(f"manifest_version = 1\n[Driver]\nshared = '{library}'\n")
    drivers = {"package": "adbc-driver-postgresql", "library": str(library), "manifest": "my_driver"}
    engines = {
        name: {"profile": "adbc", "connection": {"driver": driver, "uri": postgres.uri}, "tables": {"b": "public.kept"}}
        for name, driver in drivers.items()
    }
    measured, _ = run(engines={"datafusion": {}} | engines, env={"ADBC_DRIVER_PATH": str(tmp_path)}, **keys)
    assert failures(measured) == [] and len(measured) == 4
    assert postgres.ask("SELECT * FROM public.a, public.kept") == ["mine|2"]


def test_what_cannot_connect_says_why_once_and_records_no_password(run, postgres, tmp_path):
    engines = {
        "datafusion": {},
        "password": {"profile": "postgres", "connection": {"uri": postgres.address("not-the-word")}},
        "port": {"profile": "postgres", "connection": {"uri": postgres.address("not-the-word", free_port())}},
        "flight": {"profile": "flight-sql", "connection": {"uri": f"grpc://127.0.0.1:{free_port()}"}},
        "driver": {"profile": "adbc", "connection": {"driver": "adbc_driver_absent"}},
    }
    _, done = run(status=1, engines=engines, runs=2)
    causes = ["password authentication failed", "Connection refused", "connection refused", "cannot find the driver"]
    assert [done.stderr.count(cause) for cause in causes] == [1, 1, 1, 1], done.stderr
    assert "Traceback" not in done.stderr
    assert "not-the-word" not in recorded(tmp_path / "run") + done.stdout + done.stderr


def test_queries_overlap(capacity, postgres, tmp_path):
    keys = own_tables(tmp_path, "SELECT n FROM t, pg_sleep(0.05)", t=pa.table({"n": [1]}))
    load = {"percentile": 50, "target": "1m", "duration": "500ms", "rates": [], "users": [4]}
    summary, _ = capacity(engines={"postgres": postgres.options}, capacity={"load": load}, **keys)
    assert [step["failed"] == 0 and step["in_engine"] > 2 for step in summary["load"]] == [True], summary


@pytest.mark.parametrize("statement", ["COPY", "SELECT max"])
def test_ctrl_c_stops_the_server_and_drops_the_schema(binary, postgres, tmp_path, statement):
    rows = pa.table({"n": pa.arange(0, 5_000_000 if statement == "COPY" else 10_000)})
    keys = own_tables(tmp_path, "SELECT max(a.n + b.n + c.n) FROM t a, t b, t c", t=rows)
    file = workload(tmp_path, engines={"postgres": postgres.options}, **keys)
    command = [binary, "run", file, "--data", tmp_path / "data", "--out", tmp_path / "run"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as running:
        while running.poll() is None and not postgres.is_running(statement):
            time.sleep(0.05)
        # As a server does with idle sessions. In the second case, one of them has the schema to drop.
        postgres.ask("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE state = 'idle'")
        running.send_signal(signal.SIGINT)
        errors = running.communicate(timeout=60)[1]
    assert "interrupted" in errors.lower() and "warning" not in errors, errors
    assert not postgres.is_running(statement)
