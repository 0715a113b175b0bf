"""Real engines for the service and acceptance tiers. conftest.py loads these as a plug-in."""

import contextlib
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

ROOT = Path(__file__).parents[1]
PASSWORD = "open-sesame-4711"


def slow(parameter):
    """Leaves one case of a test to scripts/acceptance."""
    return pytest.param(parameter, marks=pytest.mark.slow)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def server(name, folder, **variables):
    """Runs a server of scripts/server, and gives its port and a function that kills it."""
    port, environment = free_port(), os.environ | variables | {"SERVER_DIR": str(folder)}

    def stop():
        subprocess.run([ROOT / "scripts/server", "stop", name], env=environment, check=True)

    try:
        subprocess.run([ROOT / "scripts/server", "start", name, str(port)], env=environment, check=True)
        yield port, stop
    finally:
        stop()


def workload(folder, **keys):
    """Writes a workload. JSON is YAML."""
    path = folder / "workload.yaml"
    defaults = {"dataset": "tpcds", "scale": 0.01, "layouts": {"flat": {}}, "queries": "star/q02", "runs": 1}
    path.write_text(json.dumps(defaults | keys))
    return path


def recorded(run):
    """All that a run's folder holds as one text, with its stored answers unpacked."""
    files = (path for path in run.rglob("*") if path.is_file())
    return b"".join(pa.input_stream(path).read() for path in files).decode(errors="replace")


def failures(measured):
    failed = (sample for sample in measured if sample["status"] != "ok")
    return [tuple(sample.get(key) for key in ["layout", "engine", "query", "status", "message"]) for sample in failed]


def samples(run):
    measured = map(json.loads, (run / "samples.jsonl").read_text().splitlines())
    return [sample for sample in measured if not sample["warmup"]]


@pytest.fixture(scope="module")
def installed(layoutbench):
    """Installs the clients as a user does. They stay in the cache folder, so only the first run waits for them."""
    layoutbench("engines", "install", "duckdb", "clickhouse", "spark", "trino", "hive", "jdbc")


@pytest.fixture(scope="module")
def trino(installed, tmp_path_factory):
    """A server's folder, and the connections to it without and with TLS and a password."""
    folder, tls_port = tmp_path_factory.mktemp("servers"), free_port()
    with server("trino", folder, TRINO_PASSWORD=PASSWORD, TRINO_TLS_PORT=str(tls_port)) as (port, stop):
        secure = {"host": f"https://127.0.0.1:{tls_port}", "verify": str(folder / "trino/server.pem")}
        yield {"folder": folder / "trino", "plain": {"port": port}, "secure": secure, "stop": stop}


@pytest.fixture(scope="module")
def connectors(installed, tmp_path_factory):
    """The options of the local engines with which they read Delta Lake and Iceberg."""
    python, extensions = os.environ["LAKE_PYTHON"], tmp_path_factory.mktemp("extensions")
    # Users' DuckDB downloads its extensions. These are the same signed files, from PyPI.
    platform = duckdb.execute("PRAGMA platform").fetchall()[0][0]
    for file in Path(python).parents[1].glob("lib/*/site-packages/duckdb_extension_*/extensions/*/*.duckdb_extension"):
        (extensions / file.parent.name / platform).mkdir(parents=True, exist_ok=True)
        (extensions / file.parent.name / platform / file.name).symlink_to(file)
    # On tables of a few rows, compiling and many tasks take longer than running.
    spark = {
        "spark.driver.extraClassPath": os.environ["LAKE_SPARK_JARS"].replace(",", os.pathsep),
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.sql.shuffle.partitions": 2,
        "spark.databricks.delta.snapshotPartitions": 1,
    }
    return {
        "duckdb": {"python": python, "connection": {"extension_directory": str(extensions)}},
        "clickhouse": {},
        "spark": {"python": python, "settings": spark},
    }


@pytest.fixture
def run(layoutbench, tmp_path):
    """Runs a workload of these keys, and gives its measured samples and the finished process."""

    def run(status=0, env=None, **keys):
        arguments = [workload(tmp_path, **keys), "--data", tmp_path / "data", "--out", tmp_path / "run"]
        done = layoutbench("run", *arguments, status=status, env=os.environ | (env or {}))
        return samples(tmp_path / "run"), done

    return run


def scripted(*arguments):
    """The keys of a workload on scripted_engine.py."""
    command = [sys.executable, str(ROOT / "tests/scripted_engine.py"), *map(str, arguments)]
    return {"dataset": "events", "scale": 0.0003, "queries": "events/q01", "engines": {"script": {"command": command}}}


@pytest.fixture
def capacity(layoutbench, tmp_path):
    """Runs a capacity study of these keys, and gives its summary and the finished process."""

    def run(status=0, **keys):
        arguments = [workload(tmp_path, **keys), "--data", tmp_path / "data", "--out", tmp_path / "study"]
        done = layoutbench("capacity", *arguments, status=status)
        return json.loads((tmp_path / "study/summary.json").read_text()), done

    return run
