"""Delta Lake and Iceberg through the connectors of DuckDB, ClickHouse, Spark and Trino."""

import csv
import hashlib
import io

import pytest
from engine_fixtures import failures, workload

LOGS = ["delta", "iceberg"]
DAILY = {"partition_by": "date", "files_per_partition": 2}

# The first shows that a derived key stays hidden, and the second is pruned.
EVENTS = """
SELECT * FROM events WHERE event_id % 100 = 0;
SELECT event_date, count(*) AS n, sum(amount) AS paid FROM events
WHERE event_date BETWEEN DATE '2024-01-02' AND DATE '2024-01-03' GROUP BY event_date
"""


@pytest.fixture
def events(tmp_path):
    (tmp_path / "events.sql").write_text(EVENTS)
    return {"dataset": "events", "scale": 0.0003, "queries": "./events.sql"}


@pytest.fixture
def engines(connectors, trino):
    return {"datafusion": {}, **connectors, "trino": {"connection": trino["plain"], "analyze": True}}


def contents(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*") if path.is_file()}


def test_star_agrees_across_the_table_formats(run):
    layouts = {name: {"table_format": name, "partition_by": "year"} for name in ["hive", *LOGS]}
    measured, _ = run(layouts=layouts, queries="star")
    assert len(measured) == 3 * 25 and not failures(measured)


def test_a_join_on_dates_reads_the_same_few_files_in_each(run):
    layouts = {name: {"table_format": name, "partition_by": "date"} for name in ["hive", *LOGS]}
    measured, _ = run(layouts=layouts, variants={level: {"runtime_filters": level} for level in ["none", "prune"]})
    assert not failures(measured)
    off, on = ({s["files_read"] for s in measured if s["variant"] == level} for level in ["none", "prune"])
    assert len(off) == len(on) == 1 and on.pop() * 20 < off.pop()


@pytest.mark.slow
def test_every_connector_reads_generated_and_consolidated_layouts(run, engines, events):
    layouts = {"hive": {}}
    for name in LOGS:
        layouts[name] = DAILY | {"table_format": name, "commits": 3}
        layouts[f"{name}-merged"] = {"consolidates": name}
        layouts[f"{name}-derived"] = {"table_format": name, "partition_by": ["month", "bucket(customer_id, 2)"]}
    # Each layout starts a JVM. The acceptance checks give Spark the others.
    engines["spark"] = engines["spark"] | {"layouts": [f"{name}-derived" for name in LOGS]}
    measured, _ = run(engines=engines, layouts=layouts, **events)
    assert len(measured) == 2 * (4 * 7 + 2) and not failures(measured)
    pruned = [s for s in measured if s["layout"] in LOGS and s["rows"] == 2 and s["engine"] != "trino"]
    assert [sample["files_read"] for sample in pruned] == [4] * 6


@pytest.mark.slow
def test_every_connector_reads_our_commit_and_changes_no_file(layoutbench, written, engines, trino, tmp_path):
    tables = [written(name) for name in ["delta_spark_vectors", "iceberg_spark_partition_deletes"]]
    lake = tables[0].folder.parent
    for table in tables:
        layoutbench("consolidate", table.folder)
    query = " UNION ALL ".join(f"SELECT '{table.name}' AS t, id, amount FROM {table.name}" for table in tables)
    expected = {(table.name, row["id"], float(row["amount"])) for table in tables for row in table.rows.to_pylist()}
    file, before = workload(tmp_path, engines=engines), contents(lake)
    for engine in engines:
        done = layoutbench("sql", lake, query, "--engine", engine, "--workload", file, "--csv")
        _, *rows = csv.reader(io.StringIO(done.stdout))
        assert sorted((name, int(id), float(amount)) for name, id, amount in rows) == sorted(expected), engine
        assert contents(lake) == before, engine
    assert not list(trino["folder"].glob("metastore/layoutbench_*"))


def test_data_and_logs_come_through_the_meter(run, connectors, events):
    duckdb = connectors["duckdb"] | {"settings": {"enable_external_file_cache": False}}
    layouts = {name: DAILY | {"table_format": name, "storage": "instant"} for name in LOGS}
    measured, _ = run(engines={"datafusion": {}, "clickhouse": {}, "duckdb": duckdb}, layouts=layouts, **events)
    assert len(measured) == 2 * 6 and not failures(measured)
    for sample in measured:
        assert sample["traffic"]["get"] >= sample["files_read"] == (4 if sample["rows"] == 2 else 60), sample


@pytest.mark.slow
def test_an_engine_without_a_connector_is_unsupported_and_names_the_remedy(run, trino, events, tmp_path):
    remedies = {
        "duckdb": "install_extension",
        "spark": "spark.jars.packages",
        "trino": "_catalog` in `connection`",
        "hive": "`table_formats`",
    }
    engines = {
        "datafusion": {},
        "duckdb": {"connection": {"extension_directory": str(tmp_path / "none")}},
        "spark": {},
        "trino": {"connection": trino["plain"] | {"delta_catalog": "absent", "iceberg_catalog": "absent"}},
        "hive": {},
    }
    measured, _ = run(engines=engines, layouts={name: {"table_format": name} for name in LOGS}, **events)
    refused = failures(measured)
    assert len(refused) == 2 * 2 * len(remedies)
    for _, engine, _, status, message in refused:
        assert status == "unsupported" and remedies[engine] in message, message
    assert not list(trino["folder"].glob("metastore/layoutbench_*"))
